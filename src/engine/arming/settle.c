#include "engine/arming/settle.h"

#include "engine/hiding/system_calls.h"
#include "engine/ptrace/hold.h"
#include "engine/ptrace/lifecycle.h"

/* Deals with a stop that changes who is in the process, or that must not be left. */
static bool settle_thread(struct tracees *tracees, struct thread *thread)
{
    struct stop stop;
    if (!stop_peek(thread->tid, &stop))
        return false;
    if (stop.kind == STOP_CLONE || stop.kind == STOP_VFORK)
        return thread_cloned(tracees, thread, &stop);
    if (stop.kind == STOP_DEAD) {
        thread_died(tracees, &stop);
    } else if (stop.kind == STOP_EXIT) {
        /* An exec, or the end of the process, may be waiting for it. */
        thread_exits(tracees, thread, &stop);
    } else if (stop.kind == STOP_EXEC) {
        thread_leave_process(tracees, thread);
    } else if (stop.kind == STOP_SYSTEM_CALL) {
        thread->ticks.awaited = AWAITS_NOTHING;
        thread_at_system_call(tracees, thread, &stop);
        thread_interrupt(thread->tid);
        stop_resume(&stop, thread->wait.shortened || thread->awaited_call);
    } else {
        return false;
    }
    return true;
}

/* Returns whether anything has changed. Settling one thread can end others, so they go by id. */
static bool settle_each(struct tracees *tracees, const struct process *process)
{
    SCOPED_FREE thread_list threads = {0};
    SCOPED_FREE pid_list tids = {0};
    process_list_threads(tracees, process, &threads);
    VECTOR_EACH (thread, &threads)
        VECTOR_PUSH(&tids, (*thread)->tid);
    bool changed = false;
    VECTOR_EACH (tid, &tids) {
        struct thread *thread = thread_find(tracees, *tid);
        if (thread && thread->process == process)
            changed |= settle_thread(tracees, thread);
    }
    return changed;
}

bool process_settle(struct tracees *tracees, const struct process *process)
{
    do {
        if (!process_hold(tracees, process))
            return false;
    } while (process && settle_each(tracees, process));
    return true;
}
