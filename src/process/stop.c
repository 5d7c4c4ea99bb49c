#include "process/stop.h"

#include "base/clock.h"
#include "base/memory.h"
#include "process/proc.h"

#include <errno.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#define WAIT_FLAGS (WEXITED | WSTOPPED | __WALL | __WNOTHREAD)
#define SYSTEM_CALL_TRAP (SIGTRAP | 0x80)

#define OPTIONS                                                                               \
    (PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | \
     PTRACE_O_TRACEVFORKDONE | PTRACE_O_TRACEEXEC)

bool thread_seize(pid_t tid, bool stops_at_exit)
{
    long options = OPTIONS | (stops_at_exit ? PTRACE_O_TRACEEXIT : 0);
    return ptrace(PTRACE_SEIZE, tid, NULL, options) == 0;
}

bool thread_seize_briefly(pid_t tid)
{
    return ptrace(PTRACE_SEIZE, tid, NULL, NULL) == 0;
}

void thread_stop_at_exit(pid_t tid)
{
    ptrace(PTRACE_SETOPTIONS, tid, NULL, (long)(OPTIONS | PTRACE_O_TRACEEXIT));
}

void thread_interrupt(pid_t tid)
{
    ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
}

bool thread_read_signal_mask(pid_t tid, uint64_t *mask)
{
    return ptrace(PTRACE_GETSIGMASK, tid, sizeof *mask, mask) == 0;
}

bool thread_set_signal_mask(pid_t tid, uint64_t mask)
{
    return ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask) == 0;
}

static enum stop_kind kind_of(int event, int signal)
{
    switch (event) {
    case PTRACE_EVENT_STOP:
        return signal == SIGTRAP ? STOP_INTERRUPT : STOP_GROUP;
    case PTRACE_EVENT_CLONE:
    case PTRACE_EVENT_FORK:
        return STOP_CLONE;
    case PTRACE_EVENT_VFORK:
        return STOP_VFORK;
    case PTRACE_EVENT_VFORK_DONE:
        return STOP_VFORK_DONE;
    case PTRACE_EVENT_EXEC:
        return STOP_EXEC;
    case PTRACE_EVENT_EXIT:
        return STOP_EXIT;
    default:
        return signal == SYSTEM_CALL_TRAP ? STOP_SYSTEM_CALL : STOP_SIGNAL;
    }
}

/* 1 for a stop, 0 for none yet, -1 if there is no such thread. */
static int look(idtype_t type, pid_t tid, int flags, struct stop *out)
{
    siginfo_t info = {0};
    if (TEMP_FAILURE_RETRY(waitid(type, (id_t)tid, &info, WAIT_FLAGS | WNOWAIT | flags)) != 0)
        return -1;
    if (!info.si_pid)
        return 0;
    *out = (struct stop){.tid = info.si_pid, .kind = STOP_DEAD};
    if (info.si_code == CLD_EXITED) {
        out->wait_status = W_EXITCODE(info.si_status, 0);
    } else if (info.si_code == CLD_KILLED || info.si_code == CLD_DUMPED) {
        out->wait_status = W_EXITCODE(0, info.si_status);
    } else {
        out->signal = info.si_status & 0xff;
        out->kind = kind_of(info.si_status >> 8, out->signal);
    }
    return 1;
}

bool stop_await_any(struct stop *out)
{
    return look(P_ALL, 0, 0, out) > 0;
}

bool stop_peek_any(struct stop *out)
{
    return look(P_ALL, 0, WNOHANG, out) > 0;
}

bool stop_peek(pid_t tid, struct stop *out)
{
    return look(P_PID, tid, WNOHANG, out) > 0;
}

bool thread_is_traced(pid_t tid)
{
    struct stop stop;
    return look(P_PID, tid, WNOHANG, &stop) >= 0;
}

bool thread_can_stop(pid_t tid)
{
    struct proc_status status;
    return thread_is_traced(tid) && !(proc_read_status(tid, &status) && status.state == 'Z');
}

bool stop_pause(uint64_t since_ns)
{
    enum {
        SPIN_NS = 50 * NS_PER_US,
        SHORTEST_NAP_NS = 10 * NS_PER_US,
        LONGEST_NAP_NS = NS_PER_MS
    };
    uint64_t waited = clock_now() - since_ns;
    if (waited >= SPIN_NS)
        clock_sleep(MIN(MAX(waited / 8, SHORTEST_NAP_NS), LONGEST_NAP_NS));
    return waited >= LONGEST_NAP_NS;
}

/* A blocking wait could last for ever: a dead leader is not reported before its threads are. */
bool stop_await(pid_t tid, struct stop *out)
{
    for (uint64_t start = clock_now(); !stop_peek(tid, out);)
        if (stop_pause(start) && !thread_can_stop(tid))
            return stop_peek(tid, out);
    return true;
}

bool stop_is_system_call_entry(const struct stop *stop)
{
    struct __ptrace_syscall_info info = {0};
    ptrace(PTRACE_GET_SYSCALL_INFO, stop->tid, sizeof info, &info);
    return info.op == PTRACE_SYSCALL_INFO_ENTRY;
}

/* After an exec has changed a thread's id, ptrace refuses it until the stop has been collected. */
static void acknowledge_exec(const struct stop *stop)
{
    if (stop->kind == STOP_EXEC)
        stop_collect(stop);
}

static unsigned long message_of(const struct stop *stop)
{
    acknowledge_exec(stop);
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, stop->tid, NULL, &message);
    return message;
}

pid_t stop_other_thread(const struct stop *stop)
{
    return (pid_t)message_of(stop);
}

int stop_exit_status(const struct stop *stop)
{
    return (int)message_of(stop);
}

bool stop_collect(const struct stop *stop)
{
    siginfo_t info = {0};
    int kinds = stop->kind == STOP_DEAD ? WEXITED : WSTOPPED;
    waitid(P_PID, (id_t)stop->tid, &info, kinds | WNOHANG | __WALL | __WNOTHREAD);
    return stop->kind == STOP_DEAD || info.si_status >> 8 != PTRACE_EVENT_EXIT;
}

static long signal_in_hand(const struct stop *stop)
{
    return stop->kind == STOP_SIGNAL ? stop->signal : 0;
}

void stop_resume(const struct stop *stop, bool until_system_call)
{
    if (stop->kind == STOP_GROUP)
        ptrace(PTRACE_LISTEN, stop->tid, NULL, NULL);
    else
        ptrace(until_system_call ? PTRACE_SYSCALL : PTRACE_CONT, stop->tid, NULL,
               signal_in_hand(stop));
}

void stop_detach(const struct stop *stop)
{
    acknowledge_exec(stop);
    ptrace(PTRACE_DETACH, stop->tid, NULL, signal_in_hand(stop));
}
