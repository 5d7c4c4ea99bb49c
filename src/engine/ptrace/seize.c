#include "engine/ptrace/seize.h"

#include "base/clock.h"
#include "base/thread.h"

#include <errno.h>
#include <sys/wait.h>

#define REAPING_INTERVAL_NS (20 * NS_PER_MS)

static bool is_dead(const struct proc_status *status)
{
    return status->state == 'Z' || status->state == 'X';
}

/* The leader may have exited before the others. 0 if none lives. */
static pid_t live_thread(pid_t pid, struct proc_status *status)
{
    SCOPED_FREE pid_list tids = {0};
    proc_list_threads(pid, &tids);
    VECTOR_EACH (tid, &tids)
        if (proc_read_status(*tid, status) && !is_dead(status))
            return *tid;
    return 0;
}

static long yama_scope(void)
{
    SCOPED_BUFFER text = {0};
    return buffer_read_file(&text, "/proc/sys/kernel/yama/ptrace_scope")
               ? strtol(buffer_string(&text), NULL, 10)
               : 0;
}

/* From errno, unless there is a better reason. */
static struct sonde_error *access_refusal(pid_t pid, const struct proc_status *status)
{
    int cause = errno;
    if (pid == getpid())
        return error_new("a process cannot trace itself");
    if (geteuid() != 0 && status->user != geteuid())
        return error_hint(
            error_new("process %d belongs to another user (uid %u)", pid, status->user),
            "Run sonde as that user, or with sudo.");
    long scope = yama_scope();
    if (scope == 3)
        return error_hint(error_new("kernel.yama.ptrace_scope is 3, which forbids attaching"),
                          "Only a restart of the machine can lower it.");
    if (scope && geteuid() != 0)
        return error_hint(error_new("kernel.yama.ptrace_scope is %ld, which forbids attaching to "
                                    "process %d",
                                    scope, pid),
                          "Use sudo, or allow it with: sudo sysctl kernel.yama.ptrace_scope=0");
    errno = cause;
    return error_hint(error_from_errno("cannot attach to process %d", pid),
                      "It may have changed its user, or made itself undumpable. That takes "
                      "CAP_SYS_PTRACE: use sudo, or give a container that capability.");
}

static struct sonde_error *seize_refusal(pid_t pid)
{
    int cause = errno;
    struct proc_status status;
    if (!live_thread(pid, &status))
        return error_new("process %d has exited", pid);
    struct proc_status tracer;
    char name[COMM_SIZE];
    if (status.tracer && status.tracer != gettid() && proc_read_status(status.tracer, &tracer) &&
        proc_read_comm(tracer.pid, name))
        return error_hint(
            error_new("process %d is already being traced, by %s (process %d)", pid, name,
                      tracer.pid),
            "A process can have one tracer or debugger at a time. End that one first.");
    errno = cause;
    return access_refusal(pid, &status);
}

struct sonde_error *seize_check_reading(pid_t pid)
{
    struct proc_status status;
    pid_t tid = live_thread(pid, &status);
    if (!tid)
        return error_new("process %d has exited", pid);
    SCOPED(memory_close) struct memory memory = {.fd = -1};
    return pid != getpid() && memory_open(&memory, tid) ? NULL : access_refusal(pid, &status);
}

struct sonde_error *seize_check(pid_t pid, pid_t *tid)
{
    struct proc_status status;
    *tid = live_thread(pid, &status);
    struct memory memory = {.fd = -1};
    bool open = *tid && !status.tracer && pid != getpid() && memory_open(&memory, *tid);
    struct sonde_error *error = open ? NULL : seize_refusal(pid);
    memory_close(&memory);
    return error;
}

static struct sonde_error *seize_each(struct tracees *tracees, struct process *process, pid_t pid)
{
    /* A thread that is not seized yet can make another. */
    for (bool again = true; again;) {
        again = false;
        SCOPED_FREE pid_list tids = {0};
        proc_list_threads(pid, &tids);
        VECTOR_EACH (tid, &tids) {
            struct proc_status status;
            if (thread_find(tracees, *tid))
                continue;
            if (thread_seize(*tid, false)) {
                thread_add(tracees, *tid, pid, process);
                again = true;
                continue;
            }
            int cause = errno;
            if (!proc_read_status(*tid, &status) || is_dead(&status) || status.tracer == gettid())
                continue;
            errno = cause;
            return seize_refusal(pid);
        }
    }
    return NULL;
}

static void *reap(void *data)
{
    struct reaper *reaper = data;
    for (;;) {
        struct timespec until = timespec_of(clock_now() + REAPING_INTERVAL_NS);
        if (sem_clockwait(&reaper->dismissal, CLOCK_MONOTONIC, &until) == 0)
            return NULL;
        SCOPED_FREE pid_list tids = {0};
        proc_list_threads(reaper->pid, &tids);
        struct proc_status status;
        VECTOR_EACH (tid, &tids)
            if (*tid != reaper->pid && proc_read_status(*tid, &status) && is_dead(&status) &&
                status.tracer == reaper->tracer)
                waitpid(*tid, NULL, WNOHANG | __WALL);
    }
}

struct sonde_error *reaper_start(struct reaper *reaper, pid_t pid)
{
    *reaper = (struct reaper){.pid = pid, .tracer = gettid()};
    sem_init(&reaper->dismissal, false, 0);
    return thread_start(&reaper->thread, reap, reaper);
}

void reaper_stop(struct reaper *reaper)
{
    sem_post(&reaper->dismissal);
    pthread_join(reaper->thread, NULL);
}

struct sonde_error *seize_threads(struct tracees *tracees, struct process *process, pid_t pid)
{
    struct reaper reaper;
    TRY(reaper_start(&reaper, pid));
    struct sonde_error *error = seize_each(tracees, process, pid);
    reaper_stop(&reaper);

    SCOPED_FREE thread_list threads = {0};
    process_list_threads(tracees, process, &threads);
    VECTOR_EACH (thread, &threads)
        if (!thread_is_traced((*thread)->tid))
            thread_remove(tracees, *thread);
    return error;
}
