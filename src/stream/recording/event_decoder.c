#include "stream/recording/event_codec.h"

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

/* As cursor_varint, for a column where nearly every number is one or two bytes. */
static inline __attribute__((always_inline)) uint64_t take_small(struct cursor *column)
{
    if (LIKELY(cursor_left(column) >= 2)) {
        uint64_t low = column->at[0], high = column->at[1];
        if (LIKELY(low < 0x80)) {
            column->at++;
            return low;
        }
        if (LIKELY(high < 0x80)) {
            column->at += 2;
            return (low & 0x7f) | high << 7;
        }
    }
    /* On a copy, so that the caller's cursor can stay in registers. */
    struct cursor copy = *column;
    uint64_t number = cursor_varint(&copy);
    *column = copy;
    return number;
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

size_t event_decoder_take(struct event_decoder *decoder, struct event *out, size_t most)
{
    struct cursor structure = decoder->columns[COLUMN_STRUCTURE];
    struct cursor times = decoder->columns[COLUMN_TIMES];
    struct chunk_call *calls = decoder->nesting.calls;
    uint32_t used = decoder->nesting.used;
    const uint32_t point_end = catalog_point_end(decoder->catalog);
    const uint64_t last_time = decoder->last_time;
    uint64_t time = decoder->time, context = decoder->context, open_calls = decoder->open_calls;
    struct holder *holder = holder_of(decoder, decoder->context);

    struct event *event = out, *end = out + MIN(most, decoder->left);
    for (; event < end && LIKELY(cursor_left(&structure)); event++) {
        unsigned parts = *structure.at++;
        uint64_t step = take_small(&times);
        if (UNLIKELY(step > last_time - time))
            break;
        time += step;
        if (UNLIKELY(parts & PART_CONTEXT)) {
            context = take_small(&structure);
            if (context >= catalog_context_end(decoder->catalog))
                break;
            holder = holder_of(decoder, (uint32_t)context);
        }

        unsigned kind = parts & PART_KIND_MASK;
        uint64_t point = 0, value = 0;
        if (kind == EVENT_EXIT) {
            open_calls -= holder->depth > 0;
            const struct chunk_call *call = nesting_exit(calls, &used, holder);
            point = UNLIKELY(parts & PART_POINT) ? take_small(&structure) : call->point;
            value = time - call->start;
        } else {
            point = parts & PART_POINT ? take_small(&structure) : 0;
            if (kind == EVENT_ENTER) {
                nesting_enter(calls, &used, holder, (uint32_t)point, time);
                open_calls++;
            }
        }
        *event = (struct event){.time = time,
                                .value = value,
                                .point = (uint32_t)point,
                                .context = (uint32_t)context,
                                .cpu = EVENT_NO_CPU,
                                .kind = (uint8_t)kind};
        if (UNLIKELY(parts >= PART_VALUE)) {
            struct cursor rest = structure;
            if ((parts & PART_UNKNOWN) ||
                ((parts & PART_PLACE) && !take_place(decoder->catalog, &rest, event)) ||
                !take_values(&decoder->columns[COLUMN_VALUES], parts, event))
                break;
            structure = rest;
        }
        if (UNLIKELY(point - 1 >= point_end - 1 || structure.failed || times.failed))
            break;
    }

    decoder->failed |= event < end;
    decoder->left = decoder->failed ? 0 : decoder->left - (uint32_t)(event - out);
    decoder->columns[COLUMN_STRUCTURE] = structure;
    decoder->columns[COLUMN_TIMES] = times;
    decoder->nesting.used = used;
    decoder->time = time;
    decoder->context = (uint32_t)context;
    decoder->open_calls = open_calls;
    return (size_t)(event - out);
}
