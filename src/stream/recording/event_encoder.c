#include "stream/recording/chunk.h"
#include "stream/recording/event_codec.h"

enum {
    /* Room is made for this many events at a time. */
    SLICE = 1024,
    MOST_STRUCTURE_BYTES = 1 + 6 * 5,
    SHORT_PAYLOAD = 127, /* whose size is one byte */
};

void nesting_start_chunk(struct nesting *nesting)
{
    if (!nesting->calls)
        nesting->calls = NEW_ARRAY(struct chunk_call, CHUNK_MOST_EVENTS + 1);
    nesting->used = 0;
    nesting->chunk++;
}

void nesting_free(struct nesting *nesting)
{
    VECTOR_FREE(&nesting->holders);
    free(nesting->calls);
}

void event_encoder_start_chunk(struct event_encoder *encoder)
{
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        encoder->columns[i].size = 0;
    encoder->count = 0;
    encoder->has_stacks = false;
    encoder->touched.count = 0;
    encoder->base_time = encoder->time;
    encoder->context = 0;
    nesting_start_chunk(&encoder->nesting);
}

void event_encoder_free(struct event_encoder *encoder)
{
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        buffer_free(&encoder->columns[i]);
    nesting_free(&encoder->nesting);
    VECTOR_FREE(&encoder->touched);
}

size_t event_encoder_size(const struct event_encoder *encoder)
{
    size_t size = 0;
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        size += encoder->columns[i].size;
    return size;
}

static void touch_holder(struct event_encoder *encoder, uint32_t first)
{
    VECTOR_EXTEND(&encoder->nesting.holders, (size_t)first + 1);
    VECTOR_PUSH(&encoder->touched, first);
    struct holder *holder = &encoder->nesting.holders.items[first];
    holder->chunk = encoder->nesting.chunk;
    holder->top = 0;
    if (holder->depth) {
        buffer_varint(&encoder->columns[COLUMN_DEPTHS], first);
        buffer_varint(&encoder->columns[COLUMN_DEPTHS], holder->depth);
    }
}

static inline struct holder *holder_of(struct event_encoder *encoder, uint32_t context)
{
    const struct nesting *nesting = &encoder->nesting;
    uint32_t first = catalog_context(encoder->catalog, context)->first;
    if (UNLIKELY(first >= nesting->holders.count ||
                 nesting->holders.items[first].chunk != nesting->chunk))
        touch_holder(encoder, first);
    return &nesting->holders.items[first];
}

static inline bool has_place(const struct event *event)
{
    return (event->stack | event->frame | event->flags | (uint16_t)(event->cpu + 1)) != 0;
}

static inline uint8_t *write_place(uint8_t *to, const struct event *event)
{
    to = varint_write(to, event->stack);
    to = varint_write(to, event->frame);
    to = varint_write(to, (uint16_t)(event->cpu + 1));
    return varint_write(to, event->flags);
}

static void write_values(struct buffer *values, const struct event *event, unsigned parts)
{
    if (parts & PART_VALUE)
        buffer_varint(values, event->value);
    if (parts & PART_PAYLOAD) {
        buffer_varint(values, event->payload_size);
        buffer_append(values, event->payload, event->payload_size);
    }
}

static inline uint8_t *write_step(uint8_t *times, uint64_t *time, uint64_t next)
{
    uint64_t step = next > *time ? next - *time : 0;
    *time += step;
    return varint_write(times, step);
}

static uint8_t *end_of(struct buffer *column)
{
    return column->data + column->size;
}

static void add_any_event(struct event_encoder *encoder, const struct event *event)
{
    struct buffer *columns = encoder->columns;
    uint8_t *times = write_step(end_of(&columns[COLUMN_TIMES]), &encoder->time, event->time);
    uint8_t *first_byte = end_of(&columns[COLUMN_STRUCTURE]), *structure = first_byte + 1;
    unsigned parts = event->kind | PART_POINT;
    if (event->context != encoder->context) {
        encoder->context = event->context;
        structure = varint_write(structure, event->context);
        parts |= PART_CONTEXT;
    }

    struct nesting *nesting = &encoder->nesting;
    uint64_t implied_value = 0;
    if (event->kind == EVENT_ENTER) {
        nesting_enter(nesting->calls, &nesting->used, holder_of(encoder, event->context),
                      event->point, encoder->time);
    } else if (event->kind == EVENT_EXIT) {
        const struct chunk_call *call =
            nesting_exit(nesting->calls, &nesting->used, holder_of(encoder, event->context));
        parts &= call->point == event->point ? ~(unsigned)PART_POINT : ~0U;
        implied_value = encoder->time - call->start;
    }
    parts |= has_place(event) ? PART_PLACE : 0;
    parts |= event->value != implied_value ? PART_VALUE : 0;
    parts |= event->payload_size ? PART_PAYLOAD : 0;

    encoder->has_stacks |= event->stack != 0;
    *first_byte = (uint8_t)parts;
    if (parts & PART_POINT)
        structure = varint_write(structure, event->point);
    if (parts & PART_PLACE)
        structure = write_place(structure, event);
    write_values(&columns[COLUMN_VALUES], event, parts);
    columns[COLUMN_STRUCTURE].size = (size_t)(structure - columns[COLUMN_STRUCTURE].data);
    columns[COLUMN_TIMES].size = (size_t)(times - columns[COLUMN_TIMES].data);
}

_Static_assert(offsetof(struct event, frame) + sizeof(uint64_t) == sizeof(struct event),
               "an event's tail is one word");

/* The members from `frame` on, so that one comparison tests them all. */
static inline uint64_t tail_of(const struct event *event)
{
    uint64_t tail;
    memcpy(&tail, (const char *)event + offsetof(struct event, frame), sizeof tail);
    return tail;
}

static inline bool is_bare(const struct event *event, enum event_kind kind)
{
    return tail_of(event) == tail_of(&(struct event){.cpu = EVENT_NO_CPU, .kind = kind}) &&
           LIKELY(!(event->stack | event->payload_size));
}

/*
 * Nearly all events are bare enters and exits. This writes as many of those as come next, as
 * add_any_event would, but with its state in registers. Returns the first that it did not take.
 */
static const struct event *add_bare_calls(struct event_encoder *encoder, const struct event *event,
                                          const struct event *end)
{
    struct buffer *columns = encoder->columns;
    uint8_t *structure = end_of(&columns[COLUMN_STRUCTURE]),
            *times = end_of(&columns[COLUMN_TIMES]);
    struct chunk_call *calls = encoder->nesting.calls;
    uint32_t used = encoder->nesting.used, context = encoder->context;
    uint64_t time = encoder->time;
    struct holder *stored = holder_of(encoder, context), holder = *stored;

    for (; event < end && LIKELY(event->time >= time); event++) {
        const uint64_t now = event->time;
        const uint32_t point = event->point;
        uint8_t *next = structure + 1, switches = 0;
        if (UNLIKELY(event->context != context)) {
            *stored = holder;
            stored = holder_of(encoder, event->context);
            holder = *stored;
            next = varint_write(next, event->context);
            switches = PART_CONTEXT;
        }
        if (is_bare(event, EVENT_EXIT)) {
            const struct chunk_call *call = &calls[holder.top];
            if (UNLIKELY(call->point != point || now - call->start != event->value))
                break;
            nesting_exit(calls, &used, &holder);
            context = event->context;
            *structure = EVENT_EXIT | switches;
        } else {
            if (UNLIKELY(!is_bare(event, EVENT_ENTER) || event->value))
                break;
            context = event->context;
            nesting_enter(calls, &used, &holder, point, now);
            *structure = EVENT_ENTER | PART_POINT | switches;
            next = varint_write(next, point);
        }
        structure = next;
        times = varint_write(times, now - time);
        time = now;
    }

    *stored = holder;
    columns[COLUMN_STRUCTURE].size = (size_t)(structure - columns[COLUMN_STRUCTURE].data);
    columns[COLUMN_TIMES].size = (size_t)(times - columns[COLUMN_TIMES].data);
    encoder->nesting.used = used;
    encoder->context = context;
    encoder->time = time;
    return event;
}

static inline bool is_plain_point(const struct event *event, uint32_t context)
{
    return tail_of(event) == tail_of(&(struct event){.cpu = EVENT_NO_CPU, .kind = EVENT_POINT}) &&
           !event->value && event->context == context && event->payload_size - 1 < SHORT_PAYLOAD;
}

/* The same for the points of one context that have a short payload, and perhaps a stack. */
static const struct event *add_plain_points(struct event_encoder *encoder,
                                            const struct event *event, const struct event *end)
{
    struct buffer *columns = encoder->columns;
    uint8_t *structure = end_of(&columns[COLUMN_STRUCTURE]),
            *times = end_of(&columns[COLUMN_TIMES]);
    uint8_t *values = buffer_reserve(&columns[COLUMN_VALUES], SLICE * (1 + SHORT_PAYLOAD));
    const uint32_t context = encoder->context;
    uint64_t time = encoder->time;
    uint32_t stacks = 0;

    for (; event < end && is_plain_point(event, context); event++) {
        const struct event point = *event;
        times = write_step(times, &time, point.time);
        *structure = EVENT_POINT | PART_POINT | PART_PAYLOAD | (point.stack ? PART_PLACE : 0);
        structure = varint_write(structure + 1, point.point);
        stacks |= point.stack;
        if (point.stack)
            structure =
                write_place(structure, &(struct event){.stack = point.stack, .cpu = EVENT_NO_CPU});
        *values = (uint8_t)point.payload_size;
        memory_copy_short(values + 1, point.payload, point.payload_size);
        values += 1 + point.payload_size;
    }

    columns[COLUMN_STRUCTURE].size = (size_t)(structure - columns[COLUMN_STRUCTURE].data);
    columns[COLUMN_TIMES].size = (size_t)(times - columns[COLUMN_TIMES].data);
    columns[COLUMN_VALUES].size = (size_t)(values - columns[COLUMN_VALUES].data);
    encoder->has_stacks |= stacks != 0;
    encoder->time = time;
    return event;
}

static size_t add_slice(struct event_encoder *encoder, const struct event *events, size_t count)
{
    struct buffer *columns = encoder->columns;
    buffer_reserve(&columns[COLUMN_STRUCTURE], count * MOST_STRUCTURE_BYTES);
    buffer_reserve(&columns[COLUMN_TIMES], count * VARINT_MAX_SIZE);
    const struct event *event = events, *end = events + count;
    while (event < end && columns[COLUMN_VALUES].size < CHUNK_USUAL_BYTES) {
        if (is_bare(event, EVENT_ENTER) || is_bare(event, EVENT_EXIT))
            event = add_bare_calls(encoder, event, end);
        else if (is_plain_point(event, encoder->context))
            event = add_plain_points(encoder, event, end);
        if (event < end)
            add_any_event(encoder, event++);
    }
    encoder->count += (uint32_t)(event - events);
    return (size_t)(event - events);
}

static bool is_full(const struct event_encoder *encoder)
{
    return encoder->count == CHUNK_MOST_EVENTS ||
           encoder->columns[COLUMN_VALUES].size >= CHUNK_USUAL_BYTES ||
           (encoder->most_bytes && event_encoder_size(encoder) >= encoder->most_bytes);
}

size_t event_encoder_add(struct event_encoder *encoder, const struct event *events, size_t count)
{
    size_t done = 0;
    while (done < count && !is_full(encoder)) {
        size_t room = MIN(SLICE, CHUNK_MOST_EVENTS - encoder->count);
        done += add_slice(encoder, events + done, MIN(count - done, room));
    }
    return done;
}
