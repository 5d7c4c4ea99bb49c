#include "engine/serve.h"

#include "engine/arming/bare.h"
#include "engine/arming/loading.h"
#include "engine/arming/notices.h"
#include "engine/arming/release.h"
#include "engine/arming/thread_blocks.h"
#include "engine/hiding/locking.h"
#include "engine/hiding/signals.h"
#include "engine/hiding/system_calls.h"
#include "engine/hiding/timers.h"
#include "engine/ptrace/deliveries.h"
#include "engine/ptrace/waits.h"

static void do_duty(struct tracer *tracer, struct thread *thread, const struct stop *stop)
{
    enum duty duty = thread->duty;
    thread->duty = DUTY_NONE;
    if (duty == DUTY_ARM_LIBRARIES)
        thread_show_stop(thread, stop);
    if (duty == DUTY_JOIN)
        thread_welcome(tracer, thread);
    else if (duty == DUTY_SET_UP_IMAGE)
        process_set_up_image(tracer, thread);
    else if (duty == DUTY_ARM_LIBRARIES)
        process_arm_libraries(tracer, thread);
    else if (duty == DUTY_LOCK_MEMORY)
        thread_finish_lock(thread);
}

/* Taking a thread out of the runtime needs its memory. Once it is let go, it leaves by itself. */
static bool let_go_if_beyond_help(struct tracer *tracer, struct thread *thread,
                                  const struct stop *stop)
{
    struct registers registers;
    const struct arena *arena;
    if (!thread->block || thread->process->memory.fd >= 0 || stop->kind == STOP_SYSTEM_CALL ||
        !registers_read(thread->tid, &registers) ||
        !image_stub_owner(thread->process->image, registers_pc(&registers), &arena))
        return false;
    catalog_warn_of_omission(
        tracer->setup->catalog,
        "process %d was let go, since it is undumpable or sonde is at its limit of open "
        "files; what it did after that is not counted",
        thread->pid);
    process_let_go(tracer, thread->process);
    return true;
}

static void serve_interrupt(struct tracer *tracer, struct thread *thread, const struct stop *stop)
{
    struct registers registers;
    if (!thread->process || !registers_read(thread->tid, &registers))
        return;
    if (stop->kind == STOP_INTERRUPT &&
        thread_restart_wait(&tracer->tracees, thread, &registers, stop))
        registers_write(thread->tid, &registers);
    if (thread->lane)
        thread->block->header->request = false;
    if (thread->block)
        thread_serve_notice(tracer, thread, &registers);
}

static void serve_system_call(struct tracees *tracees, struct thread *thread,
                              const struct stop *stop)
{
    /* A handler's return to a place in a stub must be seen as what it is. */
    if (thread->handlers.open)
        thread->ticks.awaited = AWAITS_NOTHING;
    thread_at_system_call(tracees, thread, stop);
    if (thread->ticks.awaited)
        thread_follow_tick(tracees, thread, stop);
}

static void serve_signal(struct tracer *tracer, struct thread *thread, struct stop *stop)
{
    thread_prepare_bare(tracer, thread, stop->signal);
    thread_signalled(&tracer->tracees, thread, stop);
    thread_note_delivery(&tracer->tracees, thread, stop->signal);
}

void serve_event(struct tracer *tracer, struct tracee_event *event)
{
    struct thread *thread = event->thread;
    if (let_go_if_beyond_help(tracer, thread, &event->stop))
        return;
    if (event->kind == TRACEE_SIGNALLED)
        serve_signal(tracer, thread, &event->stop);
    else if (event->kind == TRACEE_AT_SYSTEM_CALL)
        serve_system_call(&tracer->tracees, thread, &event->stop);
    else if (thread->duty)
        do_duty(tracer, thread, &event->stop);
    else
        serve_interrupt(tracer, thread, &event->stop);
    if (event->kind != TRACEE_AT_CLEAN_STOP)
        thread_show_stop(thread, &event->stop);
    tracee_resume(&tracer->tracees, &event->stop);
}

void process_resume(struct tracer *tracer, const struct process *process)
{
    SCOPED_FREE pid_list tids = {0};
    MAP_EACH (entry, &tracer->tracees.threads) {
        const struct thread *thread = map_value_pointer(entry->value);
        if (thread->process == process || !thread->process)
            VECTOR_PUSH(&tids, thread->tid);
    }
    struct tracee_event event;
    VECTOR_EACH (tid, &tids)
        if (tracee_take_event(&tracer->tracees, *tid, &event))
            serve_event(tracer, &event);
}

/* Arming a program, a notice and letting a process go all use what the planner may be changing. */
static bool may_need_planning(const struct thread *thread, const struct stop *stop)
{
    if (!thread->process || stop_is_final(stop))
        return false;
    if (thread->process->memory.fd < 0)
        return true;
    if (!stop_is_clean(stop) || thread->duty == DUTY_JOIN)
        return false;
    struct registers registers;
    const struct arena *arena;
    return thread->duty || thread->ticks.in_trampoline ||
           !registers_read(thread->tid, &registers) ||
           (image_stub_owner(thread->process->image, registers_pc(&registers), &arena) &&
            arena_runtime_offset(arena, registers_pc(&registers)) != NOT_IN_RUNTIME);
}

bool serve_bystanders(struct tracer *tracer, const struct process *busy)
{
    struct tracees *tracees = &tracer->tracees;
    SCOPED_FREE pid_list tids = {0};
    MAP_EACH (entry, &tracees->threads) {
        const struct thread *thread = map_value_pointer(entry->value);
        if (thread->process != busy)
            VECTOR_PUSH(&tids, thread->tid);
    }
    bool any = false;
    VECTOR_EACH (tid, &tids) {
        const struct thread *thread = thread_find(tracees, *tid);
        struct stop stop;
        struct tracee_event event;
        if (!thread || !stop_peek(*tid, &stop) || may_need_planning(thread, &stop))
            continue;
        any = true;
        if (tracee_make_event(tracees, &stop, &event))
            serve_event(tracer, &event);
    }
    return any;
}
