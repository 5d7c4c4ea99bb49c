#include "source/kernel/collect/closer.h"

#include "base/memory.h"
#include "base/sort.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static int compare_descriptors(const void *left, const void *right)
{
    return COMPARE(*(const int *)left, *(const int *)right);
}

/* Without the handlers of pthread_atfork, and without a SIGCHLD for the library's caller. */
static pid_t fork_quietly(void)
{
    return (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);
}

static bool keep_only(const int *sorted, size_t count)
{
    unsigned first = 0;
    for (size_t i = 0; i < count; first = (unsigned)sorted[i++] + 1) {
        if (first < (unsigned)sorted[i] && syscall(SYS_close_range, first, sorted[i] - 1, 0) < 0)
            return false;
    }
    return syscall(SYS_close_range, first, UINT_MAX, 0) == 0;
}

/* The caller waits for the first child alone, which has let go of all else by then. */
static void run_children(const int *kept, size_t count, int release)
{
    if (!keep_only(kept, count) || setsid() < 0 || chdir("/") < 0 || fork_quietly() != 0)
        _exit(0);
    prctl(PR_SET_NAME, "sonde-closer");
    char unused;
    _exit(read(release, &unused, sizeof unused) != 0);
}

int closer_start(const int *descriptors, size_t count)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    SCOPED_FD int release = ends[0];
    SCOPED_FREE int *kept = NEW_ARRAY(int, count + 1);
    memcpy(kept, descriptors, count * sizeof *kept);
    kept[count++] = release;
    qsort(kept, count, sizeof *kept, compare_descriptors);

    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    pid_t child = fork_quietly();
    if (child == 0)
        run_children(kept, count, release);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, __WALL));
    return ends[1];
}
