#include "engine/ptrace/hold.h"

#include "base/clock.h"
#include "engine/ptrace/lifecycle.h"
#include "engine/ptrace/waits.h"

#include <sys/syscall.h>

/* A thread in an uninterruptible sleep cannot stop until it wakes. */
#define PATIENCE_NS (5 * NS_PER_SECOND)

/* One that waits for the child of its vfork will stop before it runs again. */
static bool can_run(const struct thread *thread)
{
    return !thread->in_vfork && !thread->exiting;
}

/* At once, so that the wait goes on even if we are killed while the thread is held. */
static void restart_wait(struct tracees *tracees, struct thread *thread, const struct stop *stop)
{
    struct registers registers;
    process_note_claims(tracees, thread->process);
    thread_leave_trampoline(thread, stop);
    if (thread->process && (stop->kind == STOP_INTERRUPT || stop->kind == STOP_SIGNAL) &&
        registers_read(thread->tid, &registers) &&
        thread_restart_wait(tracees, thread, &registers, stop))
        registers_write(thread->tid, &registers);
}

/* An exec kills the other threads, and then waits until we have seen each of them out. */
static bool exec_waits_for_us(struct tracees *tracees, const struct thread *thread)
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
        if (thread_find(tracees, *tid))
            return true;
        if (stop.kind == STOP_DEAD)
            thread_died(tracees, &stop);
        else
            thread_unknown_stopped(tracees, &stop);
    }
    return false;
}

static bool is_held(struct tracees *tracees, struct thread *thread, bool is_overdue)
{
    struct stop stop;
    if (!can_run(thread))
        return true;
    if (stop_peek(thread->tid, &stop)) {
        restart_wait(tracees, thread, &stop);
        return true;
    }
    thread->exiting = is_overdue && !thread_can_stop(thread->tid);
    return thread->exiting || (is_overdue && exec_waits_for_us(tracees, thread));
}

bool process_hold(struct tracees *tracees, const struct process *process)
{
    SCOPED_FREE thread_list threads = {0};
    process_list_threads(tracees, process, &threads);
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
            if (is_held(tracees, threads.items[i], is_overdue))
                threads.items[i] = threads.items[--threads.count];
        if (!threads.count || is_too_late)
            return !threads.count;
    }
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
