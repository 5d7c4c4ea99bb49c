/* Stopping every thread of a process, so that code which runs can be changed. */
#include "engine/arming/tracer.h"

#include "base/clock.h"

#include <sys/syscall.h>

/* A thread in an uninterruptible sleep cannot stop until it wakes. */
#define PATIENCE_NS (5 * NS_PER_SECOND)

/* One that waits for the child of its vfork will stop before it runs again. */
static bool can_run(const struct thread *thread)
{
    return !thread->in_vfork && !thread->exiting;
}

/* At once, so that the wait goes on even if we are killed while the thread is held. */
static void restart_wait(struct tracer *tracer, struct thread *thread, const struct stop *stop)
{
    struct registers registers;
    if (thread->process && (stop->kind == STOP_INTERRUPT || stop->kind == STOP_SIGNAL) &&
        registers_read(thread->tid, &registers) &&
        thread_restart_wait(tracer, thread, &registers, stop))
        registers_write(thread->tid, &registers);
}

/* An exec kills the other threads, and then waits until we have seen each of them out. */
static bool exec_waits_for_us(struct tracer *tracer, const struct thread *thread)
{
    long call = proc_system_call(thread->tid);
    if (call != SYS_execve && call != SYS_execveat)
        return false;
    SCOPED_FREE pid_list tids = {0};
    proc_list_threads(thread->pid, &tids);
    VECTOR_EACH (tid, &tids) {
        struct stop stop;
        if (!stop_peek(*tid, &stop) || !stop_is_final(&stop))
            continue;
        if (thread_find(tracer, *tid))
            return true;
        tracer_dispatch(tracer, &stop);
    }
    return false;
}

static bool is_held(struct tracer *tracer, struct thread *thread, bool is_overdue)
{
    struct stop stop;
    if (!can_run(thread))
        return true;
    if (stop_peek(thread->tid, &stop)) {
        restart_wait(tracer, thread, &stop);
        return true;
    }
    thread->exiting = is_overdue && !thread_can_stop(thread->tid);
    return thread->exiting || (is_overdue && exec_waits_for_us(tracer, thread));
}

bool process_hold(struct tracer *tracer, const struct process *process)
{
    SCOPED_FREE thread_list threads = {0};
    process_list_threads(tracer, process, &threads);
    struct stop stop;
    VECTOR_EACH (item, &threads) {
        struct thread *thread = *item;
        if (can_run(thread) && !stop_peek(thread->tid, &stop)) {
            wait_note_sleep(&thread->wait, thread->tid);
            thread_interrupt(thread->tid);
        }
    }
    uint64_t start = clock_now();
    for (bool is_overdue = false;; is_overdue = stop_pause(start)) {
        bool is_too_late = clock_now() - start >= PATIENCE_NS;
        for (size_t i = threads.count; i-- > 0;)
            if (is_held(tracer, threads.items[i], is_overdue))
                threads.items[i] = threads.items[--threads.count];
        if (!threads.count || is_too_late)
            return !threads.count;
    }
}

/* Deals with a stop that changes who is in the process, or that must not be left. */
static bool settle_thread(struct tracer *tracer, struct thread *thread)
{
    struct stop stop;
    if (!stop_peek(thread->tid, &stop))
        return false;
    if (stop.kind == STOP_CLONE || stop.kind == STOP_VFORK)
        return thread_cloned(tracer, thread, &stop);
    if (stop.kind == STOP_DEAD) {
        thread_died(tracer, &stop);
    } else if (stop.kind == STOP_EXIT) {
        /* An exec, or the end of the process, may be waiting for it. */
        tracer_dispatch(tracer, &stop);
    } else if (stop.kind == STOP_EXEC) {
        thread_leave_process(tracer, thread);
    } else if (stop.kind == STOP_SYSTEM_CALL) {
        thread_at_system_call(tracer, thread, &stop);
        thread_interrupt(thread->tid);
        stop_resume(&stop, thread->wait.shortened || thread->awaited_call);
    } else {
        return false;
    }
    return true;
}

/* Returns whether anything has changed. Settling one thread can end others, so they go by id. */
static bool settle_each(struct tracer *tracer, const struct process *process)
{
    SCOPED_FREE thread_list threads = {0};
    SCOPED_FREE pid_list tids = {0};
    process_list_threads(tracer, process, &threads);
    VECTOR_EACH (thread, &threads)
        VECTOR_PUSH(&tids, (*thread)->tid);
    bool changed = false;
    VECTOR_EACH (tid, &tids) {
        struct thread *thread = thread_find(tracer, *tid);
        if (thread && thread->process == process)
            changed |= settle_thread(tracer, thread);
    }
    return changed;
}

bool process_settle(struct tracer *tracer, const struct process *process)
{
    do {
        if (!process_hold(tracer, process))
            return false;
    } while (process && settle_each(tracer, process));
    return true;
}

void process_resume(struct tracer *tracer, const struct process *process)
{
    SCOPED_FREE pid_list tids = {0};
    MAP_EACH (entry, &tracer->threads) {
        const struct thread *thread = map_value_pointer(entry->value);
        if (thread->process == process || !thread->process)
            VECTOR_PUSH(&tids, thread->tid);
    }
    tracer_dispatch_each(tracer, &tids);
}

struct thread *threads_find_living(const thread_list *threads)
{
    VECTOR_EACH (thread, threads)
        if (!(*thread)->exiting)
            return *thread;
    return NULL;
}

/* An injected call keeps the thread's registers below its stack pointer. */
static bool has_stack(const struct thread *thread)
{
    struct registers registers;
    uint64_t word;
    return registers_read(thread->tid, &registers) &&
           memory_read(&thread->process->memory, registers_sp(&registers), &word, sizeof word);
}

struct thread *threads_find_injector(const thread_list *threads)
{
    struct stop stop;
    VECTOR_EACH (thread, threads)
        if (!(*thread)->duty && stop_peek((*thread)->tid, &stop) && stop_is_clean(&stop) &&
            has_stack(*thread))
            return *thread;
    return NULL;
}
