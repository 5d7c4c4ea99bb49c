#include "stream/recording/chunk.h"
#include "stream/recording/event_codec.h"

enum {
    /* Room is made for this many events at a time. */
    SLICE = 1024,
    MOST_STRUCTURE_BYTES = 1 + 6 * 5,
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
    encoder->base_time = encoder->time;
    encoder->context = 0;
    nesting_start_chunk(&encoder->nesting);
}

void event_encoder_free(struct event_encoder *encoder)
{
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        buffer_free(&encoder->columns[i]);
    nesting_free(&encoder->nesting);
}

static inline struct holder *holder_of(struct event_encoder *encoder, uint32_t context)
{
    struct nesting *nesting = &encoder->nesting;
    uint32_t first = catalog_context(encoder->catalog, context)->first;
    if (UNLIKELY(first >= nesting->holders.count))
        VECTOR_EXTEND(&nesting->holders, (size_t)first + 1);
    struct holder *holder = &nesting->holders.items[first];
    if (UNLIKELY(holder->chunk != nesting->chunk)) {
        holder->chunk = nesting->chunk;
        holder->top = 0;
        if (holder->depth) {
            buffer_varint(&encoder->columns[COLUMN_DEPTHS], first);
            buffer_varint(&encoder->columns[COLUMN_DEPTHS], holder->depth);
        }
    }
    return holder;
}

static inline bool has_place(const struct event *event)
{
    return (event->stack | event->frame | event->flags | (uint16_t)(event->cpu + 1)) != 0;
}

static uint8_t *write_place(uint8_t *to, const struct event *event)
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

/* The state is in locals, since a store of a byte could otherwise change any of it. */
static size_t add_slice(struct event_encoder *encoder, const struct event *events, size_t count)
{
    struct buffer *columns = encoder->columns;
    uint8_t *structure = buffer_reserve(&columns[COLUMN_STRUCTURE], count * MOST_STRUCTURE_BYTES);
    uint8_t *times = buffer_reserve(&columns[COLUMN_TIMES], count * VARINT_MAX_SIZE);
    struct chunk_call *calls = encoder->nesting.calls;
    uint32_t used = encoder->nesting.used, context = encoder->context;
    uint64_t time = encoder->time;
    struct holder *holder = holder_of(encoder, context);

    const struct event *event = events, *end = events + count;
    for (; event < end; event++) {
        uint8_t *first_byte = structure++;
        unsigned parts = event->kind;
        uint64_t step = event->time > time ? event->time - time : 0;
        time += step;
        times = varint_write(times, step);
        if (UNLIKELY(event->context != context)) {
            context = event->context;
            holder = holder_of(encoder, context);
            structure = varint_write(structure, context);
            parts |= PART_CONTEXT;
        }

        uint64_t implied_value = 0;
        bool point_is_implied = false;
        if (event->kind == EVENT_EXIT) {
            const struct chunk_call *call = nesting_exit(calls, &used, holder);
            point_is_implied = call->point == event->point;
            implied_value = time - call->start;
        } else if (event->kind == EVENT_ENTER) {
            nesting_enter(calls, &used, holder, event->point, time);
        }
        if (!point_is_implied) {
            structure = varint_write(structure, event->point);
            parts |= PART_POINT;
        }
        if (UNLIKELY(has_place(event))) {
            structure = write_place(structure, event);
            parts |= PART_PLACE;
        }
        if (UNLIKELY(event->value != implied_value || event->payload_size)) {
            parts |= event->value != implied_value ? PART_VALUE : 0;
            parts |= event->payload_size ? PART_PAYLOAD : 0;
            write_values(&columns[COLUMN_VALUES], event, parts);
            if (columns[COLUMN_VALUES].size >= CHUNK_USUAL_BYTES)
                end = event + 1;
        }
        *first_byte = (uint8_t)parts;
    }

    columns[COLUMN_STRUCTURE].size = (size_t)(structure - columns[COLUMN_STRUCTURE].data);
    columns[COLUMN_TIMES].size = (size_t)(times - columns[COLUMN_TIMES].data);
    encoder->nesting.used = used;
    encoder->context = context;
    encoder->time = time;
    encoder->count += (uint32_t)(end - events);
    return (size_t)(end - events);
}

size_t event_encoder_add(struct event_encoder *encoder, const struct event *events, size_t count)
{
    size_t done = 0;
    while (done < count && encoder->count < CHUNK_MOST_EVENTS &&
           encoder->columns[COLUMN_VALUES].size < CHUNK_USUAL_BYTES) {
        size_t room = MIN(SLICE, CHUNK_MOST_EVENTS - encoder->count);
        done += add_slice(encoder, events + done, MIN(count - done, room));
    }
    return done;
}
