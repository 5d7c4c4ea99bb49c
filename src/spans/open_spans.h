/*
 * The spans that have begun and not yet ended.
 *
 * They are kept on tracks, and each track is a context of its own to the consumers, so that a span
 * never disturbs the nesting of the calls that it crosses. A thread's spans without a key nest on
 * one track for each definition. A keyed span has a track to itself, which its thread uses again.
 */
#ifndef SPANS_OPEN_SPANS_H
#define SPANS_OPEN_SPANS_H

#include "spans/sides.h"

/* With more than this open, the oldest are given up. */
#define MOST_OPEN_SPANS 131072
#define MOST_OPEN_SPAN_BYTES (64 << 20)

struct open_span {
    uint64_t start;
    const struct binding *binding; /* of its START */
    uint32_t point;
    uint32_t ticket; /* by which its enter is held back, until its condition is decided */
    size_t payload_offset;
};

struct span_track {
    size_t definition;
    uint32_t context; /* 0 until the caller has given it one */
    uint64_t owner;   /* as context_owner gives it */
    bool is_keyed;
    VECTOR(struct open_span) spans;
    struct buffer payloads; /* of the events that began them */

    struct key key;         /* while a keyed span is open on it */
    struct link of_owner;   /* at any other time */
    struct link of_process; /* always */
    struct link by_age;     /* while any span is open on it */
};

struct definition_tracks {
    struct map by_owner, by_key;
};

/* All zero is none. */
struct open_spans {
    VECTOR(struct definition_tracks) definitions;
    struct map by_process, by_age;
    size_t count, payload_bytes;
};

/* The track of a thread's spans without a key, or one of its free keyed tracks; or NULL. */
struct span_track *open_spans_track_of(struct open_spans *open, size_t definition, uint64_t owner);

/* The same, but makes one if there is none. */
struct span_track *open_spans_make_track(struct open_spans *open, size_t definition,
                                         const struct context *context, bool is_keyed);

/* The track of the latest open span that has this key, or NULL. */
struct span_track *open_spans_find_key(struct open_spans *open, size_t definition,
                                       const struct key *key);

/* Copies the event's payload, and the key, which only a keyed track needs. */
void open_spans_push(struct open_spans *open, struct span_track *track, struct open_span span,
                     const struct event *start, const struct key *key);

/* Ends the track's latest span. */
void open_spans_pop(struct open_spans *open, struct span_track *track);

/* The track whose outermost span has been open for longest, or NULL. */
struct span_track *open_spans_oldest(const struct open_spans *open);

/* For a track on which no span is open. */
void open_spans_drop_track(struct open_spans *open, struct span_track *track);

void open_spans_free(struct open_spans *open);

#endif
