/*
 * The flight recorder's memory: the latest chunks of events. It follows the calls that are open
 * where it drops a chunk, so that a recording with gaps still nests.
 */
#ifndef STREAM_RECORDING_FLIGHT_H
#define STREAM_RECORDING_FLIGHT_H

#include "stream/recording/event_codec.h"
#include "stream/waits.h"

struct stack_of_calls {
    VECTOR(struct chunk_call) calls;
};

/* What a chunk does to one context's open calls. */
struct stack_change {
    uint32_t holder;
    uint32_t opened; /* how many of the chunk's `opened` it leaves on top */
    uint64_t kept;
};

struct held_chunk {
    struct held_chunk *next;
    struct buffer bytes; /* not yet sealed */
    uint64_t time;
    uint32_t event_count;
    size_t weight; /* its events' size before compression */
    VECTOR(struct stack_change) changes;
    VECTOR(struct chunk_call) opened; /* for each change in turn, innermost first */
};

struct event_list {
    VECTOR(struct event) events;
};

/* All zero is an empty one. */
struct flight {
    struct held_chunk *oldest, *newest;
    size_t weight;
    uint64_t overwritten;

    /* By holder: the calls open before `oldest`, and those open at the end of the file. */
    VECTOR(struct stack_of_calls) before_oldest, in_file;
    uint64_t file_time;
    uint64_t
        overwritten_time; /* of the latest chunk that was; after `file_time` if there is a gap */

    /* Every point whose events ask for a snapshot lies in this range. */
    uint32_t first_trigger, last_trigger;
    uint32_t points_examined;
};

/* Keeps a copy of `bytes`, the chunk that the encoder has just finished, of `weight` bytes. */
void flight_hold(struct flight *flight, const struct buffer *bytes,
                 const struct event_encoder *encoder, size_t weight);

/* Forgets the oldest chunk, which has gone to the file or else counts as overwritten. */
void flight_release(struct flight *flight, bool was_written);

/*
 * What must come between the end of the file and the oldest chunk: exits for the calls that ended
 * in the gap, enters for those that began in it, and the beginnings of the older `waits` that are
 * still under way, whose payloads it borrows. Readies `encoder` for them.
 */
struct event_list flight_bridge(struct flight *flight, const struct waits *waits,
                                struct event_encoder *encoder);

static inline bool flight_has_gap(const struct flight *flight)
{
    return flight->overwritten_time > flight->file_time;
}

/* Due once every chunk has been written and released. */
void flight_note_written(struct flight *flight, uint64_t time);

/* Whether one of the events, other than an enter, has a type of this name. */
bool flight_is_triggered(struct flight *flight, const struct catalog *catalog, const char *name,
                         const struct batch *batch);

void flight_free(struct flight *flight);

#endif
