/* Taking hold of a running process, or saying why that cannot be done. */
#include "source/probes/tracer/seize.h"

#include <errno.h>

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

struct sonde_error *seize_refusal(pid_t pid)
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
    if (pid == getpid())
        return error_new("a process cannot trace itself");
    if (geteuid() != 0 && status.user != geteuid())
        return error_hint(
            error_new("process %d belongs to another user (uid %u)", pid, status.user),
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

struct sonde_error *seize_threads(struct tracer *tracer, struct process *process, pid_t pid)
{
    /* A thread that is not seized yet can make another. */
    for (bool again = true; again;) {
        again = false;
        SCOPED_FREE pid_list tids = {0};
        proc_list_threads(pid, &tids);
        VECTOR_EACH (tid, &tids) {
            struct proc_status status;
            if (thread_find(tracer, *tid))
                continue;
            if (thread_seize(*tid)) {
                thread_add(tracer, *tid, pid, process);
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
