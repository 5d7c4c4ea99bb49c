#include "source/locks/waits.h"

#include "base/sort.h"
#include "engine/reader/records.h"

/* A wait that the thread was too quick to announce must still find the turns that it waited for. */
#define TURNS_KEPT ((size_t)256)

static void add_blame(struct lock_wait *wait, const struct turn *turn, uint64_t until_ns)
{
    if (until_ns <= wait->settled_ns)
        return;
    uint64_t ns = until_ns - wait->settled_ns;
    wait->settled_ns = until_ns;
    struct blame *blames = wait->blames.items;
    /* They stay in the order of their latest turns. */
    for (size_t i = wait->blames.count; i-- > 0;) {
        if (blames[i].stack == turn->stack && blames[i].tid == turn->tid) {
            ns += blames[i].ns;
            memmove(&blames[i], &blames[i + 1], (--wait->blames.count - i) * sizeof *blames);
            break;
        }
    }
    VECTOR_PUSH(&wait->blames, (struct blame){turn->stack, turn->tid, ns});
}

/* Where the blame passes from one turn to the next. */
static uint64_t handover_ns(const struct turn *turn, const struct turn *next)
{
    return MAX(turn->until_ns, next->from_ns);
}

/* Of the turns before `end`, each of which has one after it. */
static void settle(struct lock_wait *wait, size_t end)
{
    const struct turn *turns = wait->start.lock->contention->turns.items;
    for (size_t i = COUNT_LEADING(end, at, turns[at].until_ns < wait->start.since_ns); i < end; i++)
        add_blame(wait, &turns[i], handover_ns(&turns[i], &turns[i + 1]));
}

void lock_add_turn(struct lock_source *source, struct lock *lock, struct turn turn)
{
    struct contention *contention = lock_contention(&source->table, lock);
    if (contention->turns.count == 2 * TURNS_KEPT) {
        VECTOR_EACH (wait, &contention->waits)
            settle(*wait, TURNS_KEPT);
        memcpy(contention->turns.items, contention->turns.items + TURNS_KEPT,
               TURNS_KEPT * sizeof turn);
        contention->turns.count = TURNS_KEPT;
    }
    VECTOR_PUSH(&contention->turns, turn);
}

bool lock_had_turn_since(const struct lock *lock, uint64_t since_ns)
{
    return lock->contention && lock->contention->turns.count &&
           VECTOR_LAST(&lock->contention->turns)->until_ns >= since_ns;
}

static void settle_all(struct lock_wait *wait, const struct turn *holder, uint64_t now)
{
    const struct contention *contention = wait->start.lock->contention;
    const struct turn *last = contention->turns.count ? VECTOR_LAST(&contention->turns) : NULL;
    if (last)
        settle(wait, contention->turns.count - 1);
    /* A holder says that it releases the lock a moment before it does. */
    if (last &&
        (last->until_ns >= wait->start.since_ns || (!holder && last->tid == wait->start.owner)))
        add_blame(wait, last, holder ? MIN(handover_ns(last, holder), now) : now);
    if (holder)
        add_blame(wait, holder, now);
}

static void write_blames(struct lock_source *source, const struct lock_wait *wait, uint32_t context)
{
    struct event_sink *sink = &source->interpreter->sink;
    VECTOR_EACH (blame, &wait->blames) {
        size_t start = sink->payloads.size;
        lock_write_fields(wait->start.lock, wait->start.kind, &sink->payloads);
        value_write_number(&sink->payloads, VALUE_SIGNED, (uint64_t)blame->tid);
        value_write_number(&sink->payloads, VALUE_UNSIGNED, blame->ns);
        sink_add(sink, EVENT_POINT, source->holder_point, context)->stack = blame->stack;
        sink_attach_payload(sink, start);
    }
}

/* Each lock that is waited for has a point of its own, by which timelines and flames name it. */
static uint32_t wait_point(struct lock_table *table, struct lock *lock)
{
    struct contention *contention = lock_contention(table, lock);
    if (!contention->wait_point) {
        SCOPED_FREE char *symbol = text_format("wait for %s", lock->name);
        struct point point = {.symbol = catalog_string(table->catalog, symbol),
                              .type = table->wait_type,
                              .implicit = true};
        contention->wait_point = catalog_add_point(table->catalog, &point);
    }
    return contention->wait_point;
}

static void begin_call(struct lock_source *source, const struct lane *lane, struct lock_wait *wait)
{
    struct event_sink *sink = &source->interpreter->sink;
    wait->start.since_ns = wait->settled_ns = MIN(wait->start.since_ns, sink->time);
    struct begun_calls *stack = &lane->strand->calls->current->stack;
    /* At an attach, the futex call that is part of the wait is open already, without an event. */
    struct begun_call inner = {0};
    if (stack->calls.count && VECTOR_LAST(&stack->calls)->sp < wait->start.sp &&
        VECTOR_LAST(&stack->calls)->kind == RECORD_ENTER_UNSEEN &&
        (wait->start.flags & EVENT_BEGAN_EARLIER))
        inner = stack->calls.items[--stack->calls.count];
    calls_enter(stack, sink, RECORD_ENTER, wait_point(&source->table, wait->start.lock),
                wait->start.sp, lane->strand->had_signal);
    if (inner.sp)
        VECTOR_PUSH(&stack->calls, inner);
    size_t start = sink->payloads.size;
    lock_write_fields(wait->start.lock, wait->start.kind, &sink->payloads);
    sink_attach_payload(sink, start);
    VECTOR_LAST(&sink->events)->stack = wait->start.stack;
    VECTOR_LAST(&sink->events)->flags = wait->start.flags;
}

void lock_wait_begin(struct lock_source *source, const struct lane *lane, struct lock_wait *wait)
{
    begin_call(source, lane, wait);
    VECTOR_PUSH(&wait->start.lock->contention->waits, wait);
}

/* The engine ends a call by itself when its thread goes on above it, or records are lost. */
static bool is_call_open(const struct begun_calls *stack, const struct lock_wait *wait)
{
    for (size_t i = stack->calls.count; i-- > 0;)
        if (stack->calls.items[i].sp == wait->start.sp)
            return stack->calls.items[i].point == wait->start.lock->contention->wait_point;
    return false;
}

void lock_wait_begin_again(struct lock_source *source, const struct lane *lane,
                           struct lock_wait *wait)
{
    if (is_call_open(&lane->strand->calls->current->stack, wait))
        return;
    wait->start.since_ns = source->interpreter->sink.time;
    wait->start.flags |= EVENT_BEGAN_EARLIER;
    wait->blames.count = 0;
    begin_call(source, lane, wait);
}

static void end_call(struct lock_source *source, struct begun_calls *stack,
                     const struct lock_wait *wait, enum wait_outcome outcome)
{
    struct event_sink *sink = &source->interpreter->sink;
    unsigned flags = outcome == WAIT_UNFINISHED  ? EVENT_UNFINISHED
                     : outcome == WAIT_ABANDONED ? EVENT_UNWOUND
                                                 : 0;
    while (VECTOR_LAST(&stack->calls)->sp != wait->start.sp)
        calls_end_top(stack, sink, flags ? flags : EVENT_UNWOUND);
    write_blames(source, wait, stack->context);
    calls_end_top(stack, sink, flags | wait->start.flags);
    VECTOR_LAST(&sink->events)->value = sink->time - wait->start.since_ns;
    size_t start = sink->payloads.size;
    lock_write_fields(wait->start.lock, wait->start.kind, &sink->payloads);
    value_write_number(&sink->payloads, VALUE_BOOL, outcome == WAIT_FAILED);
    sink_attach_payload(sink, start);
}

uint64_t lock_wait_end(struct lock_source *source, const struct lane *lane, struct lock_wait *wait,
                       enum wait_outcome outcome, const struct turn *holder)
{
    uint64_t now = source->interpreter->sink.time;
    struct contention *contention = wait->start.lock->contention;
    struct begun_calls *stack = &lane->strand->calls->current->stack;
    settle_all(wait, holder, now);
    if (is_call_open(stack, wait))
        end_call(source, stack, wait, outcome);
    VECTOR_EACH (open, &contention->waits) {
        if (*open == wait) {
            *open = contention->waits.items[--contention->waits.count];
            break;
        }
    }
    wait->start.lock = NULL;
    wait->blames.count = 0;
    return now - wait->start.since_ns;
}
