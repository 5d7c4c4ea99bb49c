#include "engine/reader/fibers.h"

void thread_calls_identify(struct thread_calls *calls, const struct strand *strand)
{
    calls->own.stack.context = calls->own.first_context = strand->context;
    calls->own.tid = strand->tid;
}

struct thread_calls *thread_calls_new(struct fibers *fibers, const struct strand *strand)
{
    struct thread_calls *calls = NEW(struct thread_calls);
    calls->fibers = fibers;
    thread_calls_identify(calls, strand);
    calls->own.base = UINT64_MAX;
    calls->current = &calls->own;
    fibers->strands++;
    return calls;
}

static void wake(struct fibers *fibers, struct fiber *fiber)
{
    if (map_get_pointer(&fibers->suspended, fiber->resume_sp) == fiber)
        map_remove(&fibers->suspended, fiber->resume_sp);
    fiber->resume_sp = 0;
}

static void clear(struct fibers *fibers, struct fiber *fiber, struct event_sink *sink)
{
    wake(fibers, fiber);
    calls_end_all(&fiber->stack, sink);
    VECTOR_FREE(&fiber->stack.calls);
    map_free(&fiber->contexts);
}

void thread_calls_end(struct thread_calls *calls, struct event_sink *sink)
{
    struct fibers *fibers = calls->fibers;
    calls_end_all(&calls->current->stack, sink);
    clear(fibers, &calls->own, sink);
    free(calls);
    if (--fibers->strands)
        return;
    MAP_EACH (entry, &fibers->by_base) {
        clear(fibers, map_value_pointer(entry->value), sink);
        free(map_value_pointer(entry->value));
    }
    map_free(&fibers->by_base);
    map_free(&fibers->suspended);
}

void thread_calls_forget(struct thread_calls *calls, struct event_sink *sink)
{
    calls_end_all(&calls->own.stack, sink);
    MAP_EACH (entry, &calls->fibers->by_base)
        calls_end_all(&((struct fiber *)map_value_pointer(entry->value))->stack, sink);
}

/* A new fiber on the stack of an earlier one takes its place, and its context. */
static struct fiber *start_fiber(struct fibers *fibers, struct event_sink *sink, uint64_t sp)
{
    struct fiber *fiber = map_get_pointer(&fibers->by_base, sp);
    if (fiber) {
        wake(fibers, fiber);
        calls_end_all(&fiber->stack, sink);
        return fiber;
    }
    fiber = NEW(struct fiber);
    fiber->number = ++fibers->last_number;
    fiber->base = sp;
    map_put_pointer(&fibers->by_base, sp, fiber);
    return fiber;
}

static bool holds(const struct fiber *fiber, uint64_t sp)
{
    const struct begun_calls *stack = &fiber->stack;
    return stack->calls.count && sp >= VECTOR_LAST(&stack->calls)->sp &&
           sp <= stack->calls.items->sp;
}

/* After a longjmp: the stack that starts nearest above, unless it is plainly the current one. */
static struct fiber *owner_of(struct thread_calls *calls, uint64_t sp)
{
    enum {
        LARGEST_STACK = 8 << 20
    };
    if (holds(calls->current, sp))
        return calls->current;
    struct fiber *nearest = &calls->own;
    if (holds(nearest, sp))
        return nearest;
    MAP_EACH (entry, &calls->fibers->by_base)
        if (entry->key >= sp && entry->key - sp < LARGEST_STACK && entry->key < nearest->base)
            nearest = map_value_pointer(entry->value);
    return nearest;
}

/* setcontext both starts fibers and goes back to where getcontext was. */
static bool is_new_stack(const struct thread_calls *calls, uint64_t sp)
{
    const struct begun_calls *own = &calls->own.stack;
    return map_get(&calls->fibers->by_base, sp) ||
           (calls->current == &calls->own && own->calls.count && sp < VECTOR_LAST(&own->calls)->sp);
}

static void run_on(struct fiber *fiber, const struct strand *strand, struct catalog *catalog)
{
    if (fiber->tid == strand->tid)
        return;
    fiber->tid = strand->tid;
    uint32_t context = (uint32_t)map_get(&fiber->contexts, strand->context);
    if (!context) {
        context = catalog_add_context(catalog, strand->pid, strand->tid, fiber->number,
                                      fiber->first_context,
                                      catalog_context(catalog, strand->context)->comm);
        map_put(&fiber->contexts, strand->context, context);
    }
    if (!fiber->first_context)
        fiber->first_context = context;
    fiber->stack.context = context;
}

void thread_calls_land(struct thread_calls *calls, const struct strand *strand,
                       struct catalog *catalog, struct event_sink *sink, uint64_t sp,
                       bool may_be_new)
{
    struct fibers *fibers = calls->fibers;
    bool switches = calls->leaving_sp;
    if (switches) {
        calls->current->resume_sp = calls->leaving_sp;
        map_put_pointer(&fibers->suspended, calls->leaving_sp, calls->current);
        calls->leaving_sp = 0;
    }
    struct fiber *next = map_get_pointer(&fibers->suspended, sp);
    /* A thread's own stack goes with it, so no other thread may hold on to it. */
    if (next && !next->number && next != &calls->own)
        next = NULL;
    bool resumes = next;
    if (!next && (switches || (may_be_new && is_new_stack(calls, sp))))
        next = start_fiber(fibers, sink, sp);
    else if (!next)
        next = owner_of(calls, sp);
    wake(fibers, next);
    calls->current = next;
    run_on(next, strand, catalog);
    /* The function that suspended it is still to return. */
    if (!resumes)
        calls_land(&next->stack, sink, sp);
}

/* A stack is only ever moved while its task is not running. */
static void resume_task(struct fiber *task, struct event_sink *sink, uint64_t sp, uint64_t top)
{
    if (top != task->base)
        VECTOR_EACH (call, &task->stack.calls)
            call->sp += top - task->base;
    task->base = top;
    calls_exit(&task->stack, sink, sp - sizeof(uint64_t), 0);
    calls_land(&task->stack, sink, sp);
}

void thread_calls_follow_scheduler(struct thread_calls *calls, struct strand *strand,
                                   struct catalog *catalog, struct event_sink *sink,
                                   enum schedule_step step, uint64_t sp, uint64_t value)
{
    if (step == SCHEDULE_LEAVE) {
        calls->current = &calls->own;
    } else if (step == SCHEDULE_CHOOSE) {
        calls->chosen = map_get_pointer(&calls->fibers->by_base, value);
        if (!calls->chosen)
            calls->chosen = start_fiber(calls->fibers, sink, value);
    } else if (calls->chosen) {
        /* The scheduler never returns, and a task borrows its stack as a handler would. */
        while (calls->own.stack.calls.count)
            calls_end_top(&calls->own.stack, sink, EVENT_UNWOUND);
        strand->had_signal = true;
        calls->current = TAKE(calls->chosen);
        run_on(calls->current, strand, catalog);
        resume_task(calls->current, sink, sp, value);
    }
}
