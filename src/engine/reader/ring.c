#include "engine/reader/ring.h"

#include "arch/ticks.h"
#include "engine/reader/folds.h"
#include "fetch/decode.h"
#include "process/bell.h"

#define PERIOD_SHIFT 22 /* of ticks */
#define PREFETCH_DISTANCE 512
#define SMALL_DATA 80
#define PLACE_MASK ((1ULL << RECORD_PLACE_BITS) - 1)
#define FURTHEST_AHEAD (1ULL << 40) /* ticks */
#define LONGEST_RUN 4096U

static struct record record_at(const struct block *block, uint64_t position)
{
    struct record record;
    memcpy(&record, block->ring + (position & (block->ring_size - 1)), sizeof record);
    return record;
}

static void find_next(struct ring *ring, uint64_t now)
{
    ring->next_ticks = ring->tail == ring->head
                           ? ring->ended_ticks
                           : record_ticks(record_at(ring->lane->block, ring->tail), now);
}

uint64_t ring_look(struct ring *ring, uint64_t now)
{
    const struct block *block = ring->lane->block;
    /* What a thread writes after it has been let go is not wanted. */
    if (ring->ended_ticks)
        return 0;
    ring->ended_ticks = ring->lane->ended_ticks;
    uint32_t period = (uint32_t)(now >> PERIOD_SHIFT);
    if (!ring->ended_ticks && ring->lane->control->period != period)
        ring->lane->control->period = period;
    if (ring->ended_ticks)
        folding_take(ring->lane);
    bool awaits_fold = !folding_try_take(&ring->folding, ring->lane, now);
    uint64_t claimed = __atomic_load_n(&block->header->claimed, __ATOMIC_ACQUIRE);
    uint64_t head = __atomic_load_n(&block->header->head, __ATOMIC_ACQUIRE);
    if (head - ring->tail <= block->ring_size && head % RECORD_SIZE == 0)
        ring->head = MAX(ring->head, head);
    ring->in_flight = (claimed > head || (awaits_fold && ring->is_punctual)) && !ring->ended_ticks;
    if (!ring->in_flight && ring->tail == ring->head)
        ring->settled_ticks = now;
    find_next(ring, now);

    uint64_t lost = block_dropped_events(block) - ring->lost_events;
    ring->lost_events += lost;
    return lost;
}

uint64_t ring_end(struct ring *ring)
{
    folding_take(ring->lane);
    uint64_t lost = ring_look(ring, ticks_now());
    ring->ended_ticks = ticks_now();
    ring->in_flight = false;
    find_next(ring, ring->ended_ticks);
    return lost;
}

static struct inner_source *source_of(const struct interpreter *interpreter, struct record record)
{
    return (record.word & RECORD_KIND_MASK) == RECORD_SOURCE
               ? inner_source_of(&interpreter->inner, record.word)
               : NULL;
}

/* Returns the size of the whole record, or 0 if it makes no sense. */
static uint64_t consume_with_data(struct ring *ring, struct interpreter *interpreter,
                                  struct record record)
{
    const struct block *block = ring->lane->block;
    uint8_t copy[RECORD_MAX_SIZE];
    uint64_t start = (ring->tail + RECORD_SIZE) & (block->ring_size - 1);
    uint32_t size;
    memcpy(&size, block->ring + start, sizeof size);
    if (size > RECORD_MAX_DATA || record_size_with(size) > ring->head - ring->tail)
        return 0;
    start += sizeof size;
    size_t first = MIN(size, block->ring_size - start);
    __builtin_prefetch(block->ring + ((start + PREFETCH_DISTANCE) & (block->ring_size - 1)));
    /* A copy of a fixed size needs no call and no branch on the size. */
    if (size <= SMALL_DATA && start + SMALL_DATA <= block->ring_size)
        memcpy(copy, block->ring + start, SMALL_DATA);
    else
        memcpy(copy, block->ring + start, first);
    if (first < size)
        memcpy(copy + first, block->ring, size - first);
    struct inner_source *source = source_of(interpreter, record);
    if (source)
        interpreter->garbled += !source->operations->interpret(
            source, interpreter, ring->lane, record.word, cursor_over(copy, size));
    else
        interpret_rare_record(interpreter, ring->lane, record.word, record.place & PLACE_MASK,
                              cursor_over(copy, size));
    return record_size_with(size);
}

static void consume_fold(struct ring *ring, struct interpreter *interpreter,
                         const struct tick_clock *clock)
{
    const struct block *block = ring->lane->block;
    uint64_t start = ring->tail & (block->ring_size - 1);
    struct cursor bytes =
        cursor_over(block->ring + start, MIN(ring->head - ring->tail, block->ring_size - start));
    if (interpreter->sink.time < interpreter->overdue_ns)
        catalog_warn(interpreter->catalog,
                     "sonde was held up, so some hits count in an earlier interval than their own");
    struct fold_worth worth = interpret_fold(interpreter, ring->lane, clock, bytes);
    ring->tail += worth.size;
    folding_judge(&ring->folding, ring->lane, worth.events, worth.entries);
}

static inline bool is_plain(const struct begun_call *call)
{
    return !call->chain && !call->values && !call->on_other_stack &&
           call->kind != RECORD_ENTER_UNSEEN;
}

static inline void set_event(struct event *event, enum event_kind kind, uint64_t time,
                             uint64_t value, uint32_t point, uint32_t context)
{
    *event = (struct event){.time = time,
                            .value = value,
                            .point = point,
                            .context = context,
                            .cpu = EVENT_NO_CPU,
                            .kind = kind};
}

/*
 * Nearly all records enter a call below the latest one, or end just that one. This takes as many of
 * those as come next, as interpret_record would, but with its state in registers.
 */
static void consume_plain_calls(struct ring *ring, struct interpreter *interpreter,
                                const struct tick_clock *clock, uint64_t until, uint64_t end)
{
    enum {
        UNUSED_TICK_BITS = 16,
        AHEAD = 512
    };
    struct event_sink *sink = &interpreter->sink;
    struct begun_calls *stack = &ring->lane->strand->calls->current->stack;
    const uint8_t *records = ring->lane->block->ring;
    const uint64_t mask = ring->lane->block->ring_size - 1;
    const struct clock_pair anchor = clock->latest;
    const int64_t slope = clock->slope << UNUSED_TICK_BITS;
    const int64_t last = (int64_t)((until - anchor.ticks) << UNUSED_TICK_BITS);
    const uint32_t context = stack->context, point_end = interpreter->point_end;
    VECTOR_RESERVE(&sink->events, (end - ring->tail) / RECORD_SIZE);
    VECTOR_RESERVE(&stack->calls, 1);
    struct begun_call *const bottom = stack->calls.items, *const full =
                                                              bottom + stack->calls.capacity;
    struct begun_call *next = bottom + stack->calls.count;
    struct event *event = sink->events.items + sink->events.count;
    uint64_t tail = ring->tail, time = sink->time;
    int64_t settled = 0;

    for (; tail < end; tail += RECORD_SIZE) {
        struct record record;
        __builtin_prefetch(records + ((tail + AHEAD) & mask));
        memcpy(&record, records + (tail & mask), sizeof record);
        int64_t ticks = (int64_t)((record_low_ticks(record) - anchor.ticks) << UNUSED_TICK_BITS);
        uint64_t now = MAX(time, anchor.ns + (uint64_t)((__int128_t)ticks * slope >> 64));
        uint64_t sp = record.place & PLACE_MASK;
        uint32_t point = record.word >> RECORD_POINT_SHIFT;
        unsigned kind = record.word & (RECORD_KIND_MASK | RECORD_HAS_DATA);
        if (UNLIKELY(ticks > last))
            break;
        if (kind == RECORD_EXIT && next != bottom && next[-1].sp == sp && is_plain(&next[-1])) {
            next--;
            set_event(event++, EVENT_EXIT, now, now - MIN(next->start, now), next->point, context);
        } else if ((kind == RECORD_ENTER || kind == RECORD_ENTER_OPEN) && next != full &&
                   (next == bottom || sp < next[-1].sp) && point - 1 < point_end - 1) {
            *next++ = (struct begun_call){.sp = sp, .start = now, .point = point, .kind = kind};
            set_event(event++, EVENT_ENTER, now, 0, point, context);
        } else {
            break;
        }
        time = now;
        settled = ticks;
    }

    if (tail != ring->tail)
        ring->settled_ticks = anchor.ticks + (uint64_t)(settled >> UNUSED_TICK_BITS);
    ring->tail = tail;
    sink->time = time;
    sink->events.count = (size_t)(event - sink->events.items);
    stack->calls.count = (size_t)(next - bottom);
}

/* How the record of a point with values starts. */
struct point_with_values {
    struct record record;
    uint32_t size;
    uint32_t reading;
};

/* NULL unless the record is a point's, with plain values that are all there and no stack. */
static const struct fetch_program *plain_program(const struct interpreter *interpreter,
                                                 const struct point_with_values *start)
{
    uint32_t point = start->record.word >> RECORD_POINT_SHIFT;
    const struct reading *reading = readings_find(interpreter->readings, start->reading);
    if (start->record.word != (record_word(RECORD_POINT, point) | RECORD_HAS_DATA) ||
        point - 1 >= interpreter->point_end - 1 || !reading || !reading->program ||
        !reading->program->plain_fields)
        return NULL;
    return start->size == sizeof start->reading + reading->program->plain_size ? reading->program
                                                                               : NULL;
}

/*
 * The same for the next hits of one site whose values are plain numbers. It decodes them straight
 * from the ring, as far as the ring's end.
 */
static void consume_plain_points(struct ring *ring, struct interpreter *interpreter,
                                 const struct tick_clock *shared_clock, uint64_t now,
                                 uint64_t until)
{
    enum {
        AHEAD = 1024
    };
    const struct block *block = ring->lane->block;
    const uint64_t end = ring->head;
    const uint64_t offset = ring->tail & (block->ring_size - 1);
    const uint64_t left = MIN(end - MIN(ring->tail, end), block->ring_size - offset - RECORD_SIZE);
    const uint8_t *const first = block->ring + offset;
    struct point_with_values model;
    if (left < sizeof model)
        return;
    memcpy(&model, first, sizeof model);
    const struct fetch_program *program = plain_program(interpreter, &model);
    if (!program)
        return;

    struct event_sink *sink = &interpreter->sink;
    const uint64_t size = record_size_with(model.size);
    const uint64_t count = MIN(left / size, LONGEST_RUN / 4);
    const uint32_t context = ring->lane->strand->calls->current->stack.context;
    const struct tick_clock clock = *shared_clock;
    VECTOR_RESERVE(&sink->events, count);
    struct event *event = sink->events.items + sink->events.count;
    uint8_t *to = buffer_reserve(&sink->payloads, count * PLAIN_PAYLOAD_ROOM(program));
    const uint8_t *const payloads = sink->payloads.data;
    const uint8_t *at = first;
    uint64_t time = sink->time, settled = ring->settled_ticks;

    for (; at < first + count * size; at += size) {
        struct point_with_values next;
        __builtin_prefetch(at + AHEAD);
        memcpy(&next, at, sizeof next);
        uint64_t ticks = record_ticks(next.record, now);
        if (next.record.word != model.record.word || next.size != model.size ||
            next.reading != model.reading || ticks > until)
            break;
        uint8_t *stop = fetch_decode_plain(program, at + sizeof next, to);
        if (!stop)
            break;
        uint64_t own_time = tick_clock_near_ns(&clock, ticks);
        time = MAX(time, own_time);
        set_event(event, EVENT_POINT, time, 0, model.record.word >> RECORD_POINT_SHIFT, context);
        event->payload = map_value_pointer((uint64_t)(to - payloads));
        event++->payload_size = (uint32_t)(stop - to);
        to = stop;
        settled = ticks;
    }
    ring->tail += (uint64_t)(at - first);
    ring->settled_ticks = settled;
    sink->time = time;
    sink->events.count = (size_t)(event - sink->events.items);
    sink->payloads.size = (size_t)(to - payloads);
}

void ring_consume(struct ring *ring, struct interpreter *interpreter,
                  const struct tick_clock *clock, uint64_t now, uint64_t until, size_t most_events)
{
    const struct lane *lane = ring->lane;
    struct thread_calls *calls = lane->strand->calls;
    struct event_sink *sink = &interpreter->sink;
    const uint64_t end = ring->head;
    ring->was_active = true;
    while (ring->tail < end && sink->events.count < most_events) {
        struct record record = record_at(lane->block, ring->tail);
        uint64_t ticks = record_ticks(record, now);
        if (ticks > until)
            break;
        uint64_t time = tick_clock_near_ns(clock, ticks);
        sink->time = MAX(sink->time, time);
        if (UNLIKELY(record.word == RECORD_FOLD && interpreter->has_folds)) {
            consume_fold(ring, interpreter, clock);
            continue;
        }
        ring->settled_ticks = ticks;
        if (LIKELY(!(record.word & RECORD_HAS_DATA))) {
            interpret_record(interpreter, lane, calls, record.word, record.place & PLACE_MASK);
            ring->tail += RECORD_SIZE;
            uint64_t room = MIN(most_events - MIN(sink->events.count, most_events), LONGEST_RUN);
            consume_plain_calls(ring, interpreter, clock, MIN(until, now + FURTHEST_AHEAD),
                                MIN(end, ring->tail + room * RECORD_SIZE));
            continue;
        }
        uint64_t size = consume_with_data(ring, interpreter, record);
        interpreter->garbled += !size;
        ring->tail += size ? size : RECORD_SIZE;
        struct inner_source *source = source_of(interpreter, record);
        if ((record.word & RECORD_KIND_MASK) == RECORD_POINT)
            consume_plain_points(ring, interpreter, clock, now, until);
        else if (source && source->operations->consume)
            source->operations->consume(source, ring, interpreter,
                                        &(struct ring_stretch){clock, now, until, most_events});
    }
    find_next(ring, now);
}

void ring_release(struct ring *ring)
{
    const struct block *block = ring->lane->block;
    struct thread_block *header = block->header;
    uint64_t limit = ring->tail + block->ring_size - RECORD_SIZE;
    /* A thread that goes on for every little bit of room would spend its time on waiting. */
    if (limit == ring->released ||
        (limit - ring->released < block->ring_size / 4 && ring->tail != ring->head))
        return;
    ring->released = limit;
    __atomic_store_n(&header->limit, limit, __ATOMIC_SEQ_CST);
    if (!header->waiting)
        return;
    uint64_t now = ticks_now(), began = header->wait_began;
    ring->waited_ticks += now - began < FURTHEST_AHEAD ? now - began : 0;
    header->waiting = false;
    header->wake++;
    futex_wake_all(&header->wake);
}
