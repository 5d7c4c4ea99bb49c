#include "source/heap/records.h"

#include "engine/reader/ring.h"
#include "engine/reader/stacks.h"
#include "source/heap/heap_source.h"

/* A strand's notes. */
enum {
    LAST_SERIAL, /* of its latest allocation with a record */
    TOLD_SERIAL, /* and of the latest that its events account for */
};

static inline struct heap_source *heap_of(const struct interpreter *interpreter)
{
    return heap_source_of(interpreter->inner.all[INNER_SOURCE_HEAP]);
}

/* An image's note is the context of its first heap event, or 0. */
static inline uint32_t first_context(const struct image *image)
{
    return (uint32_t)image->source_notes[INNER_SOURCE_HEAP];
}

static void add_process_event(struct interpreter *interpreter, uint32_t context, const char *op,
                              enum heap_action action)
{
    struct event_sink *sink = &interpreter->sink;
    size_t start = sink->payloads.size;
    if (!heap_of(interpreter)->keeps_pairs)
        return;
    allocation_write_op(&sink->payloads, op, action, false);
    sink_add(sink, EVENT_POINT, heap_of(interpreter)->process_point, context);
    sink_attach_payload(sink, start);
}

/* An ended process matters only to the size of what comes after, so it is told of only then. */
static void tell_of_processes(struct interpreter *interpreter, const struct lane *lane)
{
    VECTOR_EACH (context, &heap_of(interpreter)->ended)
        add_process_event(interpreter, *context, "exit", HEAP_EXIT);
    heap_of(interpreter)->ended.count = 0;
    if (first_context(lane->image))
        return;
    lane->image->source_notes[INNER_SOURCE_HEAP] = lane->strand->context;
    if (lane->image->history.is_inherited || lane->image->was_running)
        add_process_event(interpreter, lane->strand->context, "inherit", HEAP_INHERIT);
}

void heap_end_image(struct inner_source *source, const struct image *image)
{
    if (first_context(image))
        VECTOR_PUSH(&heap_source_of(source)->ended, first_context(image));
}

/* What is left of a call that was not selected. False if nothing is. */
static ALWAYS_INLINE bool select_call(struct interpreter *interpreter,
                                      const struct heap_function *function, bool is_old_only,
                                      struct allocation *call)
{
    const struct heap_source *heap = heap_of(interpreter);
    if ((call->action == HEAP_FREE && heap->keeps_pairs) ||
        (!is_old_only && !heap->filter.condition))
        return true;
    const struct allocation copy = *call; /* leaves the caller's in registers */
    bool is_undecided = false;
    if (!is_old_only && heap_filter_passes(&heap->filter, function->op, &copy, &is_undecided))
        return true;
    if (is_undecided)
        undecided_add(&interpreter->sink.undecided, function->point);
    bool frees_old = call->old_pointer && (call->pointer || !call->size);
    call->pointer = call->size = 0;
    return frees_old && heap->keeps_pairs;
}

static ALWAYS_INLINE struct event *add_call(struct event_sink *sink,
                                            const struct heap_function *function,
                                            const struct allocation *call, uint32_t context,
                                            uint32_t stack)
{
    const size_t start = sink->payloads.size, op_size = function->op_field.size;
    uint8_t *payload = buffer_reserve(&sink->payloads, op_size + ALLOCATION_MAX_REST);
    struct event *event = sink_add(sink, EVENT_POINT, function->point, context);
    memcpy(payload, function->op_field.data, SHORT_OP_FIELD);
    if (UNLIKELY(op_size > SHORT_OP_FIELD))
        memcpy(payload, function->op_field.data, op_size);
    size_t size = (size_t)(allocation_write_rest(payload + op_size, call) - payload);
    event->payload = map_value_pointer(start);
    event->payload_size = (uint32_t)size;
    event->stack = stack;
    sink->payloads.size = start + size;
    return event;
}

/* A serial counts the thread's allocations, this call's included. */
static void mark_gap(struct strand *strand, struct event *event, uint16_t serial, bool allocates,
                     bool is_told)
{
    if ((uint16_t)(serial - allocates) != strand->source_notes[INNER_SOURCE_HEAP][TOLD_SERIAL])
        event->flags |= EVENT_AFTER_OTHERS;
    strand->source_notes[INNER_SOURCE_HEAP][TOLD_SERIAL] = serial - (allocates && !is_told);
}

/* Reads each byte once, so the data may be where the target can change it. */
static ALWAYS_INLINE bool interpret(const struct heap_source *heap, struct interpreter *interpreter,
                                    const struct lane *lane, uint32_t word, struct cursor data,
                                    struct known_space *known)
{
    uint32_t number = source_word_number(word);
    if (number >= stable_count(&heap->functions))
        return false;
    const struct heap_function *function = heap_source_function(heap, number);
    uint32_t serial_and_flags = cursor_u32(&data);
    uint16_t serial = (uint16_t)serial_and_flags, flags = serial_and_flags >> 16;
    struct allocation call = {.action = function->action, .pointer = cursor_u64(&data)};
    call.size = call.action == HEAP_FREE ? 0 : cursor_u64(&data);
    call.old_pointer = call.action == HEAP_REALLOCATE ? cursor_u64(&data) : 0;
    uint32_t stack = cursor_left(&data) ? interpret_stack(interpreter, lane, &data, known) : 0;
    if (data.failed)
        return false;

    struct strand *strand = lane->strand;
    if (UNLIKELY(flags & HEAP_RECORD_REPEATED) &&
        serial == strand->source_notes[INNER_SOURCE_HEAP][LAST_SERIAL])
        return true;
    strand->source_notes[INNER_SOURCE_HEAP][LAST_SERIAL] =
        call.action == HEAP_FREE ? strand->source_notes[INNER_SOURCE_HEAP][LAST_SERIAL] : serial;
    if (UNLIKELY(heap->filter.condition || (flags & HEAP_RECORD_OLD_ONLY)) &&
        !select_call(interpreter, function, flags & HEAP_RECORD_OLD_ONLY, &call))
        return true;
    if (UNLIKELY(heap->ended.count || !first_context(lane->image)))
        tell_of_processes(interpreter, lane);

    struct event *event = add_call(&interpreter->sink, function, &call, strand->context, stack);
    if (UNLIKELY(heap->settings.selective) && call.action != HEAP_COLLECTED)
        mark_gap(strand, event, serial, function->action != HEAP_FREE, call.pointer);
    return true;
}

bool heap_interpret(struct inner_source *source, struct interpreter *interpreter,
                    const struct lane *lane, uint32_t word, struct cursor data)
{
    return interpret(heap_source_of(source), interpreter, lane, word, data,
                     &(struct known_space){0});
}

void heap_consume(struct inner_source *source, struct ring *ring, struct interpreter *interpreter,
                  const struct ring_stretch *stretch)
{
    enum {
        AHEAD = 1024,
        CACHE_LINE = 64
    };
    const struct heap_source *heap = heap_source_of(source);
    const struct ring_stretch far = *stretch;
    const struct lane *lane = ring->lane;
    const uint64_t offset = ring->tail & (lane->block->ring_size - 1);
    const uint8_t *const first = lane->block->ring + offset, *at = first;
    const uint8_t *const end =
        first + MIN(ring->head - MIN(ring->tail, ring->head), lane->block->ring_size - offset);
    struct event_sink *sink = &interpreter->sink;
    struct known_space known = {0};

    while (end - at >= 2 * (ptrdiff_t)RECORD_SIZE && sink->events.count < far.most_events) {
        struct record record;
        uint32_t size;
        __builtin_prefetch(at + AHEAD);
        __builtin_prefetch(at + AHEAD + CACHE_LINE);
        memcpy(&record, at, sizeof record);
        memcpy(&size, at + sizeof record, sizeof size);
        uint64_t ticks = record_ticks(record, far.now);
        if ((record.word & (RECORD_KIND_MASK | RECORD_HAS_DATA)) !=
                (RECORD_SOURCE | RECORD_HAS_DATA) ||
            source_word_id(record.word) != INNER_SOURCE_HEAP || ticks > far.until ||
            record_size_with(size) > (uint64_t)(end - at))
            break;
        ring->settled_ticks = ticks;
        uint64_t time = tick_clock_near_ns(far.clock, ticks);
        sink->time = MAX(sink->time, time);
        const uint8_t *data = at + sizeof record + sizeof size;
        if (UNLIKELY(!interpret(heap, interpreter, lane, record.word,
                                (struct cursor){data, data + size, false}, &known)))
            interpreter->garbled++;
        at += record_size_with(size);
    }
    ring->tail += (uint64_t)(at - first);
}
