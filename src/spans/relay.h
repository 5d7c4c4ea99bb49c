/*
 * What streams that are made from an inner one have in common.
 *
 * A relay has a catalog of its own, since a recording numbers the items of its catalog itself and
 * leaves no room for others. Objects, frames and stacks keep their ids there. Types, points and
 * contexts get new ones, the first two only once they are needed: the fields that a type gains are
 * not known before then.
 */
#ifndef SPANS_RELAY_H
#define SPANS_RELAY_H

#include "spans/fields.h"
#include "stream/open_enters.h"
#include "stream/stream.h"

struct relay {
    struct sonde_stream stream; /* its `inner` is the stream that it reads */
    /* Adds what stands for one of the inner stream's types to the relay's catalog. */
    uint32_t (*add_type)(struct relay *relay, uint32_t inner_type);

    index_vector types, points, contexts; /* by the inner id; 0 until it is needed */
    index_vector next_companions;         /* by context: a list of those that share its name */
    uint32_t renames_seen, warnings_seen, properties_seen;
    uint64_t omissions_seen;

    /* The batch that is being made. */
    event_vector events;
    VECTOR(struct total) totals;
    struct pool payloads;
};

void relay_init(struct relay *relay, struct sonde_stream *inner,
                const struct stream_operations *operations);
/* Closes the inner stream too. */
void relay_free(struct relay *relay);

static inline struct catalog *relay_inner_catalog(const struct relay *relay)
{
    return relay->stream.inner->catalog;
}

/* Copies what is new in the inner catalog, but for its types and points. */
void relay_copy_catalog(struct relay *relay);

/* Reads the inner stream's next batch, and begins an empty one of the relay's own. */
struct sonde_error *relay_read(struct relay *relay, struct batch *inner);

/* Fills `out` with the events that were added, and the inner batch's totals, losses and end. */
void relay_finish_batch(struct relay *relay, const struct batch *inner, struct batch *out);

/* Leaves out the events from before the stream's range, unless the consumer wants a lead-in. */
void relay_keep_to_range(struct relay *relay, struct batch *batch);

uint32_t relay_add_point(struct relay *relay, uint32_t inner_point);

/* The relay's id for a point of the inner stream. */
static inline uint32_t relay_point(struct relay *relay, uint32_t inner_point)
{
    if (LIKELY(inner_point < relay->points.count && relay->points.items[inner_point]))
        return relay->points.items[inner_point];
    return relay_add_point(relay, inner_point);
}

/* A new context of the same thread as the relay's `context`, which follows its changes of name. */
uint32_t relay_add_companion(struct relay *relay, uint32_t context, uint32_t fiber);

/* Adds an event of the inner stream to the batch. Borrowed until the next is added. */
struct event *relay_pass(struct relay *relay, const struct event *inner);

/* Gives an event of the batch a copy of this payload. */
void relay_set_payload(struct relay *relay, struct event *event, const struct buffer *payload);

#endif
