#include "source/kernel/collect/closer.h"

#include "base/memory.h"
#include "base/sort.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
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

/* Returns only in the closer. The caller waits for the first child, which lets go of all else. */
static void become_closer(const int *kept, size_t count, int release)
{
    if (!keep_only(kept, count) || setsid() < 0 || chdir("/") < 0 || fork_quietly() != 0)
        _exit(0);
    prctl(PR_SET_NAME, "sonde-closer");
    char byte = 0;
    if (write(release, &byte, sizeof byte) < 0 || read(release, &byte, sizeof byte) > 0)
        _exit(1);
}

int closer_start_with_chore(const int *descriptors, size_t count, closer_chore *chore, void *data)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    SCOPED_FD int ours = ends[1];
    SCOPED_FREE int *kept = NEW_ARRAY(int, count + 1);
    memcpy(kept, descriptors, count * sizeof *kept);
    kept[count++] = ends[0];
    qsort(kept, count, sizeof *kept, compare_descriptors);

    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    pid_t child = fork_quietly();
    if (child == 0) {
        become_closer(kept, count, ends[0]);
        if (chore)
            chore(data);
        _exit(0);
    }
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    close(ends[0]);
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, __WALL));
    char greeting;
    return TEMP_FAILURE_RETRY(read(ours, &greeting, sizeof greeting)) > 0 ? take_fd(&ours) : -1;
}

void closer_finish(int *socket)
{
    char unused;
    if (*socket >= 0 && shutdown(*socket, SHUT_WR) == 0)
        (void)TEMP_FAILURE_RETRY(read(*socket, &unused, sizeof unused));
    cleanup_fd(socket);
}
