#include "engine/hiding/system_calls.h"

#include "engine/hiding/handlers.h"
#include "engine/hiding/locking.h"
#include "engine/ptrace/filters.h"

#include <sys/syscall.h>

static void end_awaited_call(struct tracees *tracees, struct thread *thread,
                             struct registers *registers)
{
    if (thread->lock_flags) {
        registers_set_system_call_argument(registers, 0, thread->lock_flags);
        registers_write(thread->tid, registers);
        thread->duty = DUTY_LOCK_MEMORY;
    } else if (thread->awaited_call != SYS_mlockall && (long)registers_result(registers) < 0) {
        thread_forget_filter(tracees, thread);
    }
    thread->awaited_call = 0;
}

void thread_at_system_call(struct tracees *tracees, struct thread *thread, const struct stop *stop)
{
    struct registers registers;
    if (!thread->process || !registers_read(thread->tid, &registers))
        return;
    bool changed;
    bool is_awaited =
        thread->awaited_call && registers_system_call(&registers) == thread->awaited_call;
    if (stop_is_system_call_entry(stop)) {
        if (is_awaited && thread->awaited_call == SYS_mlockall)
            thread_begin_lock(tracees, thread, &registers);
        if (thread->process->start_up == START_UP_MAPPING && registers_set_up_tls(&registers))
            thread->duty = DUTY_ARM_LIBRARIES;
        if (thread->handlers.open)
            thread_watch_handlers(thread, &registers);
        changed = wait_enter(&thread->wait, &registers, &thread->process->memory);
    } else {
        if (is_awaited)
            end_awaited_call(tracees, thread, &registers);
        changed = wait_leave(&thread->wait, &registers);
        /* If it was our interrupt that broke the call, this stop has used it up. */
        if (wait_is_interrupted(&registers))
            thread_interrupt(thread->tid);
    }
    if (changed)
        registers_write(thread->tid, &registers);
}
