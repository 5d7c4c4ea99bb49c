#include "stream/recording/event_codec.h"

#define SHORT_VARINT 3

static inline struct holder *holder_at(struct nesting *nesting, uint32_t first)
{
    if (UNLIKELY(first >= nesting->holders.count))
        VECTOR_EXTEND(&nesting->holders, (size_t)first + 1);
    return &nesting->holders.items[first];
}

static inline struct holder *holder_of(struct event_decoder *decoder, uint32_t context)
{
    struct holder *holder =
        holder_at(&decoder->nesting, catalog_context(decoder->catalog, context)->first);
    if (UNLIKELY(holder->chunk != decoder->nesting.chunk)) {
        holder->chunk = decoder->nesting.chunk;
        holder->top = 0;
    }
    return holder;
}

void event_decoder_start_chunk(struct event_decoder *decoder, uint64_t count, uint64_t base_time,
                               uint64_t last_time, struct map *depths)
{
    struct cursor *listed = &decoder->columns[COLUMN_DEPTHS];
    while (cursor_left(listed)) {
        uint64_t first = cursor_varint(listed);
        uint64_t depth = cursor_varint(listed);
        if (first >= catalog_context_end(decoder->catalog) || !depth)
            cursor_fail(listed);
        else if (!holder_at(&decoder->nesting, (uint32_t)first)->chunk)
            map_put(depths, first, depth);
    }
    decoder->failed = listed->failed || count > CHUNK_MOST_EVENTS || base_time < decoder->time ||
                      last_time < base_time;
    decoder->left = decoder->failed ? 0 : (uint32_t)count;
    decoder->time = base_time;
    decoder->last_time = last_time;
    decoder->context = 0;
    nesting_start_chunk(&decoder->nesting);
}

static bool take_place(const struct catalog *catalog, struct cursor *structure, struct event *event)
{
    uint64_t stack = cursor_varint(structure);
    uint64_t frame = cursor_varint(structure);
    event->stack = (uint32_t)stack;
    event->frame = (uint32_t)frame;
    event->cpu = (int16_t)(cursor_varint(structure) - 1);
    event->flags = (uint8_t)cursor_varint(structure);
    return stack < catalog_stack_end(catalog) && frame < catalog_frame_end(catalog);
}

static bool take_values(struct cursor *values, unsigned parts, struct event *event)
{
    if (parts & PART_VALUE)
        event->value = cursor_varint(values);
    if (parts & PART_PAYLOAD) {
        uint64_t size = cursor_varint(values);
        event->payload = cursor_take(values, size);
        event->payload_size = (uint32_t)size;
    }
    return !values->failed;
}

/* False if the event is not sound. */
static bool take_any_event(struct event_decoder *decoder, struct event *event)
{
    const struct catalog *catalog = decoder->catalog;
    struct nesting *nesting = &decoder->nesting;
    struct cursor *structure = &decoder->columns[COLUMN_STRUCTURE];
    unsigned parts = cursor_u8(structure);
    uint64_t step = cursor_varint(&decoder->columns[COLUMN_TIMES]);
    uint64_t context = parts & PART_CONTEXT ? cursor_varint(structure) : decoder->context;
    uint64_t point = parts & PART_POINT ? cursor_varint(structure) : 0;
    if ((parts & PART_UNKNOWN) || step > decoder->last_time - decoder->time ||
        context >= catalog_context_end(catalog) || point >= catalog_point_end(catalog))
        return false;
    decoder->time += step;
    decoder->context = (uint32_t)context;
    *event = (struct event){.time = decoder->time,
                            .point = (uint32_t)point,
                            .context = decoder->context,
                            .cpu = EVENT_NO_CPU,
                            .kind = parts & PART_KIND_MASK};

    struct holder *holder = holder_of(decoder, decoder->context);
    if (event->kind == EVENT_ENTER) {
        nesting_enter(nesting->calls, &nesting->used, holder, event->point, event->time);
        decoder->open_calls++;
    } else if (event->kind == EVENT_EXIT) {
        decoder->open_calls -= holder->depth > 0;
        const struct chunk_call *call = nesting_exit(nesting->calls, &nesting->used, holder);
        event->point = parts & PART_POINT ? event->point : call->point;
        event->value = event->time - call->start;
    }
    return (!(parts & PART_PLACE) || take_place(catalog, structure, event)) &&
           take_values(&decoder->columns[COLUMN_VALUES], parts, event) && event->point &&
           !structure->failed && !decoder->columns[COLUMN_TIMES].failed;
}

/* A varint of up to SHORT_VARINT bytes, which must all be readable; NULL for a longer one. */
static inline const uint8_t *read_short_varint(const uint8_t *at, uint32_t *out)
{
    *out = at[0];
    if (at[0] < 0x80)
        return at + 1;
    *out = (*out & 0x7f) | (uint32_t)at[1] << 7;
    if (LIKELY(at[1] < 0x80))
        return at + 2;
    *out = (*out & 0x3fff) | (uint32_t)at[2] << 14;
    return at[2] < 0x80 ? at + 3 : NULL;
}

static inline void store_holder(struct event_decoder *decoder, struct holder *stored,
                                struct holder copy)
{
    decoder->open_calls += copy.depth - stored->depth;
    *stored = copy;
}

static inline bool is_bare_call(unsigned parts)
{
    parts &= ~(unsigned)PART_CONTEXT;
    return parts == EVENT_EXIT || parts == (EVENT_ENTER | PART_POINT);
}

/*
 * Nearly all events are bare enters and exits. This takes as many of those as come next, as
 * take_any_event would, but with its state in registers and the bounds checked beforehand.
 */
static size_t take_bare_calls(struct event_decoder *decoder, struct event *out, size_t most)
{
    struct cursor *columns = decoder->columns;
    most = MIN(most, cursor_left(&columns[COLUMN_STRUCTURE]) / (1 + 2 * SHORT_VARINT));
    most = MIN(most, cursor_left(&columns[COLUMN_TIMES]) / SHORT_VARINT);
    const uint8_t *structure = columns[COLUMN_STRUCTURE].at, *times = columns[COLUMN_TIMES].at;
    struct holder *stored = holder_of(decoder, decoder->context), holder = *stored;
    struct chunk_call *calls = decoder->nesting.calls;
    uint32_t used = decoder->nesting.used;
    const uint32_t point_count = catalog_point_end(decoder->catalog) - 1;
    decoder->bare = (struct event){.cpu = EVENT_NO_CPU};
    uint32_t context = decoder->context;
    uint64_t time = decoder->time;

    struct event *event = out;
    for (; event < out + most; event++) {
        uint32_t step, point;
        unsigned parts = *structure;
        const uint8_t *next = structure + 1, *next_time = read_short_varint(times, &step);
        if (UNLIKELY(!next_time || step > decoder->last_time - time))
            break;
        if (UNLIKELY(parts & PART_CONTEXT)) {
            uint32_t other;
            next = read_short_varint(next, &other);
            if (!next || other >= catalog_context_end(decoder->catalog))
                break;
            store_holder(decoder, stored, holder);
            context = other;
            stored = holder_of(decoder, context);
            holder = *stored;
            parts -= PART_CONTEXT;
        }
        *event = decoder->bare;
        if (parts == EVENT_EXIT && LIKELY(holder.top)) {
            const struct chunk_call *call = nesting_exit(calls, &used, &holder);
            point = call->point;
            event->value = time + step - call->start;
            event->kind = EVENT_EXIT;
        } else {
            next = read_short_varint(next, &point);
            if (UNLIKELY(parts != (EVENT_ENTER | PART_POINT) || !next || point - 1 >= point_count))
                break;
            nesting_enter(calls, &used, &holder, point, time + step);
            event->kind = EVENT_ENTER;
        }
        structure = next;
        times = next_time;
        event->time = time += step;
        event->point = point;
        event->context = context;
    }

    columns[COLUMN_STRUCTURE].at = structure;
    columns[COLUMN_TIMES].at = times;
    decoder->nesting.used = used;
    decoder->time = time;
    decoder->context = context;
    store_holder(decoder, stored, holder);
    return (size_t)(event - out);
}

size_t event_decoder_take(struct event_decoder *decoder, struct event *out, size_t most)
{
    const struct cursor *structure = &decoder->columns[COLUMN_STRUCTURE];
    size_t count = 0, wanted = MIN(most, decoder->left);
    while (count < wanted && !decoder->failed) {
        if (cursor_left(structure) && is_bare_call(*structure->at))
            count += take_bare_calls(decoder, out + count, wanted - count);
        if (count < wanted) {
            decoder->failed = !take_any_event(decoder, &out[count]);
            count += !decoder->failed;
        }
    }
    decoder->left = decoder->failed ? 0 : decoder->left - (uint32_t)count;
    return count;
}
