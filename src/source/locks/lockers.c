#include "source/locks/lockers.h"

#include "base/clock.h"
#include "engine/reader/stacks.h"
#include "engine/reader/tick_clock.h"

enum {
    POLL_NS = 10 * NS_PER_MS,
    STACK_PERIOD_NS = 50000, /* a stack takes well under a hundredth of that */
    SLOW_NS = 1000,          /* no thread sleeps and wakes in less */
};

static uint64_t ticks_in(const struct lock_source *source, uint64_t ns)
{
    return (ns << 32) / (uint64_t)MAX(source->interpreter->clock->slope, 1);
}

uint64_t lock_ticks_as_ns(const struct lock_source *source, uint64_t ticks)
{
    uint64_t ns = tick_clock_ns(source->interpreter->clock, ticks);
    return MIN(MAX(ns, source->setup->start_ns), source->interpreter->sink.time);
}

/* Sums know no fields and no stacks. */
static bool may_add_up(const struct lock_source *source)
{
    const struct tally_request *request = source->setup->tallies;
    const struct grouping_fields *fields = &request->fields;
    return request->is_confirmed && !fields->by && !fields->per && !fields->sums &&
           !fields->histogram && !source->is_closing;
}

static void update_instructions(struct lock_source *source)
{
    bool takes_every_stack = source->setup->options.stacks;
    source->slow_ticks = ticks_in(source, SLOW_NS);
    source->stack_period = takes_every_stack ? 0 : ticks_in(source, STACK_PERIOD_NS);
    source->adds_up = !takes_every_stack && may_add_up(source);
}

struct locker *locker_of(struct lock_source *source, const struct lane *lane)
{
    if (LIKELY(source->latest && source->latest->lane == lane))
        return source->latest;
    struct locker *locker = map_get_pointer(&source->threads, (uintptr_t)lane);
    if (!locker) {
        locker = NEW(struct locker);
        locker->lane = lane;
        locker->shared = lock_thread_of(lane);
        map_put_pointer(&source->threads, (uintptr_t)lane, locker);
        lock_source_instruct(source, locker->shared);
    }
    return source->latest = locker;
}

struct hold *locker_find_hold(struct locker *locker, uint64_t address)
{
    uint64_t place = map_get(&locker->hold_places, address);
    return place ? &locker->holds.items[place - 1] : NULL;
}

void locker_add_hold(struct locker *locker, struct hold hold)
{
    VECTOR_PUSH(&locker->holds, hold);
    map_put(&locker->hold_places, hold.address, locker->holds.count);
}

void locker_remove_hold(struct locker *locker, struct hold *hold)
{
    const struct hold *last = &locker->holds.items[--locker->holds.count];
    map_remove(&locker->hold_places, hold->address);
    if (hold == last)
        return;
    *hold = *last;
    map_put(&locker->hold_places, hold->address, (uint64_t)(hold - locker->holds.items) + 1);
}

static uint32_t context_of(const struct locker *locker)
{
    return locker->lane->strand->calls->current->stack.context;
}

void locker_write_hold(struct lock_source *source, const struct locker *locker,
                       const struct hold *hold, enum hold_end end, uint64_t until_ns)
{
    struct event_sink *sink = &source->interpreter->sink;
    struct buffer *payload = &sink->payloads;
    size_t start = payload->size;
    lock_write_fields(hold->lock, hold->kind, payload);
    value_write_number(payload, VALUE_UNSIGNED,
                       end == HOLD_UNTIMED ? 0 : until_ns - MIN(hold->since_ns, until_ns));
    value_write_number(payload, VALUE_UNSIGNED, hold->wait_ns);
    if (end == HOLD_UNFINISHED)
        value_write_number(payload, VALUE_BOOL, true);
    struct event *event = sink_add(sink, EVENT_POINT, source->hold_point, context_of(locker));
    event->stack = source->setup->options.stacks ? hold->stack : 0;
    sink_attach_payload(sink, start);
}

static bool was_released_by_another(const struct hold *hold)
{
    return hold->lock->foreign_release_ns >= hold->since_ns;
}

void locker_drop_hold(struct lock_source *source, struct locker *locker, struct hold *hold)
{
    locker_write_hold(source, locker, hold,
                      was_released_by_another(hold) ? HOLD_RELEASED : HOLD_UNTIMED,
                      hold->lock->foreign_release_ns);
    locker_remove_hold(locker, hold);
}

static void write_tally(struct lock_source *source, const struct locker *locker,
                        struct slot_reading *reading, uint64_t count, uint64_t ticks)
{
    struct event_sink *sink = &source->interpreter->sink;
    if (count <= reading->claim.count)
        return;
    __int128_t ns =
        (__int128_t)(ticks - reading->claim.ticks) * source->interpreter->clock->slope >> 32;
    struct tally tally = {count - reading->claim.count, .sum_count = 1,
                          .sums = {{ns, LOCK_FIELD_HOLD_NS}}};
    size_t start = sink->payloads.size;
    tally_write(&sink->payloads, &tally);
    lock_write_fields(reading->lock, reading->kind, &sink->payloads);
    sink_add(sink, EVENT_TALLY, source->hold_point, context_of(locker));
    sink_attach_payload(sink, start);
    reading->claim.count = count;
    reading->claim.ticks = ticks;
}

void locker_claim_slot(struct lock_source *source, struct locker *locker, struct lock *lock,
                       const struct lock_record *record, struct lock_claim claim)
{
    uint16_t index = (uint16_t)lock_hash(record->lock, LOCK_SLOT_BITS);
    if (!map_get(&locker->slot_places, index)) {
        VECTOR_PUSH(&locker->slots, (struct slot_reading){0});
        map_put(&locker->slot_places, index, locker->slots.count);
    }
    struct slot_reading *reading = &locker->slots.items[map_get(&locker->slot_places, index) - 1];
    if (reading->lock && source->setup->tallies->is_confirmed)
        write_tally(source, locker, reading, claim.count, claim.ticks);
    *reading = (struct slot_reading){lock, claim, index, record->kind};
}

/* A slot that has been claimed again is left until the reader has come to that record. */
static bool copy_slot(const struct locker *locker, const struct slot_reading *reading,
                      struct lock_slot *out)
{
    const struct lock_slot *slot = &locker->shared->slots[reading->index];
    *out = *slot;
    atomic_thread_fence(memory_order_acquire);
    return slot->serial == reading->claim.serial;
}

static void read_sums(struct lock_source *source, struct locker *locker)
{
    struct lock_slot slot;
    VECTOR_EACH (reading, &locker->slots)
        if (source->setup->tallies->is_confirmed && copy_slot(locker, reading, &slot))
            write_tally(source, locker, reading, slot.count, slot.ticks);
}

void lockers_poll(struct lock_source *source)
{
    uint64_t now = source->interpreter->sink.time;
    if (now < source->poll_due)
        return;
    source->poll_due = now + POLL_NS;
    update_instructions(source);
    MAP_EACH (entry, &source->threads) {
        struct locker *locker = map_value_pointer(entry->value);
        lock_source_instruct(source, locker->shared);
        read_sums(source, locker);
    }
}

void lockers_close_window(struct inner_source *inner)
{
    struct lock_source *source = lock_source_of(inner);
    source->is_closing = true;
    source->adds_up = false;
    MAP_EACH (entry, &source->threads) {
        struct locker *locker = map_value_pointer(entry->value);
        locker->shared->adds_up = false;
        locker->last_attempt = locker->shared->attempt;
        locker->has_last_attempt = true;
    }
}

/* All that is known of a place for which no stack was taken. */
static uint32_t stack_of_caller(struct lock_source *source, const struct locker *locker,
                                uint64_t caller)
{
    const struct lane *lane = locker->lane;
    return space_stack(
        interpreter_find_space(source->interpreter, lane, lane->image->history.generation_read),
        &caller, 1, true);
}

static bool find_quiet_hold(struct lock_source *source, const struct locker *locker,
                            const struct slot_reading *reading, struct hold *out)
{
    struct lock_slot slot;
    if (!copy_slot(locker, reading, &slot) || !slot.since ||
        tick_clock_ns(source->interpreter->clock, slot.since) > source->interpreter->sink.time)
        return false;
    *out = (struct hold){reading->lock, slot.lock, reading->kind, .caller = slot.taker,
                         .since_ns = lock_ticks_as_ns(source, slot.since)};
    return true;
}

static struct turn turn_of(struct lock_source *source, const struct locker *locker,
                           const struct hold *hold)
{
    return (struct turn){hold->since_ns, source->interpreter->sink.time,
                         hold->stack ? hold->stack : stack_of_caller(source, locker, hold->caller),
                         locker->lane->strand->tid};
}

static bool is_held(const struct hold *hold)
{
    return hold->kind != LOCK_SEMAPHORE && !was_released_by_another(hold) && !hold->lock->has_ended;
}

static bool find_hold_of(struct lock_source *source, const struct locker *locker,
                         const struct lock *lock, struct hold *out)
{
    VECTOR_EACH (hold, &locker->holds) {
        *out = *hold;
        if (hold->lock == lock && is_held(hold))
            return true;
    }
    VECTOR_EACH (reading, &locker->slots)
        if (reading->lock == lock && find_quiet_hold(source, locker, reading, out) && is_held(out))
            return true;
    return false;
}

/* An owner that was never seen to take the lock has had it since before sonde attached. */
static bool find_holder(struct lock_source *source, const struct wait_start *wait, struct turn *out)
{
    MAP_EACH (entry, &source->threads) {
        const struct locker *locker = map_value_pointer(entry->value);
        struct hold hold;
        if (find_hold_of(source, locker, wait->lock, &hold)) {
            *out = turn_of(source, locker, &hold);
            return true;
        }
    }
    *out = (struct turn){.stack = (uint32_t)map_get(&source->first_stacks, (uint64_t)wait->owner),
                         .tid = wait->owner};
    return out->stack && !lock_had_turn_since(wait->lock, wait->since_ns);
}

void locker_begin_wait(struct lock_source *source, struct locker *locker, struct wait_start start)
{
    locker->wait.start = start;
    lock_wait_begin(source, locker->lane, &locker->wait);
}

uint64_t locker_end_wait(struct lock_source *source, struct locker *locker,
                         enum wait_outcome outcome)
{
    struct turn holder;
    bool is_held = outcome != WAIT_SUCCEEDED && locker->wait.start.kind != LOCK_FUTEX &&
                   find_holder(source, &locker->wait.start, &holder);
    return lock_wait_end(source, locker->lane, &locker->wait, outcome, is_held ? &holder : NULL);
}

void lockers_see_gap(struct inner_source *inner, struct interpreter *interpreter,
                     const struct lane *lane)
{
    struct lock_source *source = lock_source_of(inner);
    struct locker *locker = map_get_pointer(&source->threads, (uintptr_t)lane);
    if (!locker)
        return;
    source->interpreter = interpreter;
    if (locker->wait.start.lock)
        locker_end_wait(source, locker, WAIT_ABANDONED);
    while (locker->holds.count)
        locker_drop_hold(source, locker, VECTOR_LAST(&locker->holds));
}

/* A thread that found a lock free and then lost the race for it has not said that it waits. */
static void begin_untold_wait(struct lock_source *source, struct locker *locker)
{
    struct lock_attempt attempt =
        locker->has_last_attempt ? locker->last_attempt : locker->shared->attempt;
    if (!attempt.sp || attempt.flags || attempt.kind >= LOCK_FUTEX)
        return;
    struct lock_identity identity = {locker->lane->image, attempt.lock, .kind = attempt.kind};
    struct wait_start start = {lock_table_peek(&source->table, identity), attempt.kind,
                               lock_ticks_as_ns(source, attempt.since), .sp = attempt.sp - 1};
    struct turn holder;
    if (!start.lock || source->interpreter->sink.time - start.since_ns < POLL_NS ||
        !(lock_had_turn_since(start.lock, start.since_ns) || find_holder(source, &start, &holder)))
        return;
    start.stack = locker->sleep_stack;
    if (!lock_source_find_waiting_function(source, &start.stack, &(struct waiting_function){0}))
        start.stack = stack_of_caller(source, locker, attempt.caller);
    locker_begin_wait(source, locker, start);
}

static void end_holds(struct lock_source *source, struct locker *locker)
{
    struct hold quiet;
    VECTOR_EACH (reading, &locker->slots)
        if (find_quiet_hold(source, locker, reading, &quiet) &&
            !locker_find_hold(locker, quiet.address))
            locker_add_hold(locker, quiet);
    while (locker->holds.count) {
        struct hold *hold = VECTOR_LAST(&locker->holds);
        if (!is_held(hold)) {
            locker_drop_hold(source, locker, hold);
            continue;
        }
        lock_add_turn(source, hold->lock, turn_of(source, locker, hold));
        locker_write_hold(source, locker, hold, HOLD_UNFINISHED, source->interpreter->sink.time);
        locker_remove_hold(locker, hold);
    }
}

void lockers_end_lane(struct lock_source *source, const struct lane *lane)
{
    struct locker *locker = map_get_pointer(&source->threads, (uintptr_t)lane);
    if (!locker)
        return;
    read_sums(source, locker);
    if (!locker->wait.start.lock)
        begin_untold_wait(source, locker);
    if (locker->wait.start.lock)
        locker_end_wait(source, locker, WAIT_UNFINISHED);
    end_holds(source, locker);
    map_remove(&source->threads, (uintptr_t)lane);
    source->latest = NULL;
    VECTOR_FREE(&locker->wait.blames);
    VECTOR_FREE(&locker->holds);
    VECTOR_FREE(&locker->slots);
    map_free(&locker->hold_places);
    map_free(&locker->slot_places);
    free(locker);
}
