#include "engine/ptrace/events.h"

#include "base/clock.h"
#include "engine/ptrace/lifecycle.h"
#include "engine/ptrace/waits.h"

#include <sched.h>

#define FEWEST_STOPS_IN_TURN 32
#define POLL_NS (200 * NS_PER_US)

static bool watches_system_calls(const struct thread *thread)
{
    return thread->wait.watching || thread->handlers.open || thread->awaited_call ||
           thread->ticks.awaited || thread->stops_at_calls ||
           (thread->lane && thread->process->stops_at_calls) ||
           (thread->process && thread->process->start_up == START_UP_MAPPING && !thread->duty);
}

void tracee_resume(struct tracees *tracees, const struct stop *stop)
{
    const struct thread *thread = thread_find(tracees, stop->tid);
    if (!thread || thread->has_run)
        return;
    /* Any other stop takes the place of an interrupt that was asked for. */
    if (!stop_is_clean(stop) && (thread->duty || (thread->lane && thread->block->header->request)))
        thread_interrupt(thread->tid);
    stop_resume(stop, watches_system_calls(thread));
    tracees->has_resumed_loader = thread->duty == DUTY_SET_UP_IMAGE ||
                                  (thread->process && thread->process->start_up != START_UP_OVER);
}

/* The thread of a stop. NULL once the stop of a dead or unknown one has been dealt with. */
static struct thread *thread_of_stop(struct tracees *tracees, const struct stop *stop)
{
    if (stop->kind == STOP_DEAD) {
        thread_died(tracees, stop);
        return NULL;
    }
    struct thread *thread = thread_find(tracees, stop->tid);
    /* A leader that had ended before we attached comes back when another thread calls exec. */
    if (!thread && stop->kind == STOP_EXEC && thread_find(tracees, stop_other_thread(stop)))
        thread = thread_add(tracees, stop->tid, stop->tid, NULL);
    if (!thread)
        thread = thread_adopt_early(tracees, stop);
    if (!thread)
        thread_unknown_stopped(tracees, stop);
    return thread;
}

bool tracee_make_event(struct tracees *tracees, const struct stop *stop, struct tracee_event *out)
{
    struct thread *thread = thread_of_stop(tracees, stop);
    if (!thread)
        return false;
    thread->has_run = false;
    process_note_claims(tracees, thread->process);
    thread_leave_trampoline(thread, stop);
    switch (stop->kind) {
    case STOP_SIGNAL:
        *out = (struct tracee_event){TRACEE_SIGNALLED, thread, *stop};
        return true;
    case STOP_INTERRUPT:
    case STOP_GROUP:
        *out = (struct tracee_event){TRACEE_AT_CLEAN_STOP, thread, *stop};
        return true;
    case STOP_SYSTEM_CALL:
        *out = (struct tracee_event){TRACEE_AT_SYSTEM_CALL, thread, *stop};
        return true;
    case STOP_CLONE:
    case STOP_VFORK:
        thread->in_vfork = stop->kind == STOP_VFORK;
        thread_cloned(tracees, thread, stop);
        break;
    case STOP_VFORK_DONE:
        thread->in_vfork = false;
        break;
    case STOP_EXEC:
        thread_execed(tracees, thread, stop);
        break;
    default:
        thread_exits(tracees, thread, stop);
        return false;
    }
    tracee_resume(tracees, stop);
    return false;
}

bool tracee_take_event(struct tracees *tracees, pid_t tid, struct tracee_event *out)
{
    struct stop stop;
    return stop_peek(tid, &stop) && tracee_make_event(tracees, &stop, out);
}

/* A hook that needs the tracer rings and waits. Its thread is brought to a clean stop. */
static void answer_doorbells(struct tracees *tracees)
{
    bell_cancel(&tracees->controls.bell);
    VECTOR_EACH (slab, &tracees->controls.slabs)
        __atomic_store_n(&slab_control(*slab)->doorbell, 0, __ATOMIC_SEQ_CST);
    MAP_EACH (entry, &tracees->threads) {
        const struct thread *thread = map_value_pointer(entry->value);
        process_note_claims(tracees, thread->process);
        if (thread->block && thread->block->header->request)
            thread_interrupt(thread->tid);
    }
    MAP_EACH (entry, &tracees->threads) {
        const struct thread *thread = map_value_pointer(entry->value);
        if (thread->block && !thread->lane)
            thread->block->header->request = false;
    }
}

static struct sonde_error *set_bell(struct tracees *tracees)
{
    SCOPED_VECTOR(volatile uint32_t *) words = {0};
    VECTOR_PUSH(&words, &tracees->milestones->summons);
    VECTOR_EACH (slab, &tracees->controls.slabs)
        VECTOR_PUSH(&words, &slab_control(*slab)->doorbell);
    if (!bell_set(&tracees->controls.bell, words.items, words.count))
        return error_from_errno("cannot start a helper process");
    return NULL;
}

static bool has_wanted_threads(const struct tracees *tracees)
{
    MAP_EACH (entry, &tracees->threads) {
        const struct thread *thread = map_value_pointer(entry->value);
        if (!thread->muted && (!thread->exiting || !tracees->setup->options.tids))
            return true;
    }
    return false;
}

/* The kernel reports the newest stopped thread first, so a few busy ones would starve the rest. */
static bool take_turn(struct event_loop *loop, struct tracee_event *out)
{
    const struct map *threads = &loop->tracees->threads;
    if (loop->stops >= FEWEST_STOPS_IN_TURN + threads->count) {
        loop->stops = 0;
        MAP_EACH (entry, threads)
            VECTOR_PUSH(&loop->turns, (pid_t)entry->key);
    }
    while (loop->turns.count)
        if (tracee_take_event(loop->tracees, loop->turns.items[--loop->turns.count], out))
            return true;
    return false;
}

static bool has_rung(const struct tracees *tracees)
{
    VECTOR_EACH (slab, &tracees->controls.slabs)
        if (slab_control(*slab)->doorbell)
            return true;
    return tracees->milestones->summons;
}

/*
 * A loader stops dozens of times in a row, and polling saves a wake-up and a new bell each time.
 * For signals and new threads it is slower than sleeping, which lets them run on the tracer's CPU.
 */
static bool poll_for_stop(const struct tracees *tracees, struct stop *out)
{
    if (!tracees->has_resumed_loader || !tracees->has_several_cpus)
        return false;
    for (uint64_t until = clock_now() + POLL_NS; clock_now() < until; sched_yield())
        if ((!tracees->controls.bell.pid && has_rung(tracees)) || stop_peek_any(out))
            return true;
    return false;
}

/* A stop with no thread means that a doorbell has rung, or the run's thread. */
static struct sonde_error *await_stop(struct tracees *tracees, struct stop *out)
{
    *out = (struct stop){0};
    if (poll_for_stop(tracees, out))
        return NULL;
    if (!tracees->controls.bell.pid)
        TRY(set_bell(tracees));
    return stop_await_any(out) ? NULL : error_from_errno("cannot wait for the traced threads");
}

struct sonde_error *event_loop_next(struct event_loop *loop, struct tracee_event *out)
{
    struct tracees *tracees = loop->tracees;
    while (!tracees->milestones->must_stop) {
        if (take_turn(loop, out))
            return NULL;
        if (!has_wanted_threads(tracees))
            break;
        struct stop stop;
        TRY(await_stop(tracees, &stop));
        loop->stops++;
        if (!stop.tid || stop.tid == tracees->controls.bell.pid) {
            answer_doorbells(tracees);
            __atomic_store_n(&tracees->milestones->summons, 0, __ATOMIC_SEQ_CST);
            *out = (struct tracee_event){.kind = TRACER_SUMMONED};
            return NULL;
        }
        if (tracee_make_event(tracees, &stop, out))
            return NULL;
    }
    *out = (struct tracee_event){.kind = TRACER_FINISHED};
    return NULL;
}

void event_loop_free(struct event_loop *loop)
{
    VECTOR_FREE(&loop->turns);
}
