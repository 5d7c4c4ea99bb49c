/*
 * Events as the columns of a chunk. Each chunk stands alone, so that a reader can start at any:
 * an exit leaves out its point and its duration only when its enter is in the same chunk.
 */
#ifndef STREAM_RECORDING_EVENT_CODEC_H
#define STREAM_RECORDING_EVENT_CODEC_H

#include "base/cursor.h"
#include "stream/catalog.h"
#include "stream/event.h"

#define CHUNK_MOST_EVENTS (1U << 18)

enum column {
    COLUMN_DEPTHS,    /* how many calls were open in each context before this chunk */
    COLUMN_STRUCTURE, /* what happened where, which repeats */
    COLUMN_TIMES,
    COLUMN_VALUES,
    COLUMN_COUNT,
};

/* An event starts with its kind, and these bits for the parts that it has. */
enum event_part {
    PART_KIND_MASK = 3,
    PART_CONTEXT = 1 << 2,
    PART_POINT = 1 << 3,
    PART_VALUE = 1 << 4,
    PART_PLACE = 1 << 5,
    PART_PAYLOAD = 1 << 6,
    PART_UNKNOWN = 1 << 7,
};

struct chunk_call {
    uint64_t start;
    uint32_t point;
    uint32_t below; /* the call that made it, or 0 if that began in an earlier chunk */
};

struct holder {
    uint32_t top;   /* its innermost call that began in this chunk, or 0 */
    uint32_t chunk; /* the last that it was seen in, counting from 1 */
    uint64_t depth;
};

/* The open calls as both sides of the codec follow them. All zero is the start. */
struct nesting {
    VECTOR(struct holder) holders; /* by the `first` of their contexts */
    struct chunk_call *calls;      /* from index 1 */
    uint32_t used;
    uint32_t chunk;
};

void nesting_start_chunk(struct nesting *nesting);
void nesting_free(struct nesting *nesting);

static inline void nesting_enter(struct chunk_call *calls, uint32_t *used, struct holder *holder,
                                 uint32_t point, uint64_t time)
{
    calls[++*used] = (struct chunk_call){time, point, holder->top};
    holder->top = *used;
    holder->depth++;
}

/* Returns the call that ends, which is calls[0], all zero, if it began before this chunk. */
static inline const struct chunk_call *nesting_exit(const struct chunk_call *calls, uint32_t *used,
                                                    struct holder *holder)
{
    const struct chunk_call *call = &calls[holder->top];
    /* Taking the last slot back keeps one thread's calls within a few cache lines. */
    *used -= holder->top && holder->top == *used;
    holder->top = call->below;
    holder->depth -= holder->depth > 0;
    return call;
}

struct event_encoder {
    const struct catalog *catalog;
    struct buffer columns[COLUMN_COUNT];
    uint32_t count;
    bool has_stacks;
    uint64_t base_time; /* what the chunk's first time is measured from */
    uint64_t time;
    uint32_t context;
    struct nesting nesting;
    VECTOR(uint32_t) touched; /* the holders in this chunk */
    size_t most_bytes;        /* a chunk is full at about this size, if that is not 0 */
};

size_t event_encoder_size(const struct event_encoder *encoder);

/* Empties the columns. Due before the first event too. */
void event_encoder_start_chunk(struct event_encoder *encoder);

/* Takes events until the chunk is full, and returns how many. */
size_t event_encoder_add(struct event_encoder *encoder, const struct event *events, size_t count);
void event_encoder_free(struct event_encoder *encoder);

struct event_decoder {
    const struct catalog *catalog;
    struct cursor columns[COLUMN_COUNT];
    uint32_t left;
    uint64_t time;
    uint64_t last_time; /* that the chunk may hold */
    uint32_t context;
    uint64_t open_calls;
    bool failed;
    struct event bare; /* copying one takes fewer stores than filling in its members */
    struct nesting nesting;
};

/* Once the columns are set. Adds the depths of contexts that are new to it to `depths`. */
void event_decoder_start_chunk(struct event_decoder *decoder, uint64_t count, uint64_t base_time,
                               uint64_t last_time, struct map *depths);

/* Returns how many sound events it gave; their ids are all in the catalog. */
size_t event_decoder_take(struct event_decoder *decoder, struct event *out, size_t most);

#endif
