/*
 * A tally is one event that stands for many: the hits, or the whole calls, of one point in one
 * context that have the same key. A source gives them only to a consumer that has said what its
 * keys are, and may always give the events instead. Rows come out the same either way.
 */
#ifndef STREAM_TALLY_H
#define STREAM_TALLY_H

#include "base/buffer.h"
#include "stream/catalog.h"
#include "stream/event.h"

#define TALLY_MOST_SUMS 4

/* The fields that a consumer groups by. The lists end with NULL, and any may be NULL. */
struct grouping_fields {
    const char *const *by;
    const char *const *per; /* as `by`, and joins the points */
    const char *const *sums;
    const char *histogram;
};

/* What a run is told before it starts, since the probes are made to suit. All is borrowed. */
struct tally_request {
    struct grouping_fields fields;
    bool takes_hits;
    bool takes_calls;
    bool
        only_from_kernel; /* set by the run: what happens in the target may not be added up there */
    /* Set by the consumer, before its first read. */
    bool is_confirmed;
    bool needs_callers;
};

enum field_need {
    NEEDED_AS_KEY = 1 << 0,
    NEEDED_AS_SUM = 1 << 1,
    NEEDED_IN_HISTOGRAM = 1 << 2,
};

/* The FIELD of a name `shape(FIELD)`, which the caller frees; NULL for any other name. */
char *field_inside_shape(const char *name);

/* Fills in an enum field_need for each field of the type. */
void tally_find_needs(const struct tally_request *request, const struct event_type *type,
                      uint8_t *needs);

/*
 * How calls nest in others that the consumer has had no enter for. Whether they are also inside one
 * of its own open calls, it must see for itself.
 */
enum tally_flag {
    TALLY_IS_OUTERMOST = 1 << 0,      /* they are inside no call with their point */
    TALLY_IS_OUTERMOST_PAIR = 1 << 1, /* or none with both their point and their caller's */
    /* They are inside a call with their point whose `caller` is 0, and so may be the same pair. */
    TALLY_IS_IN_FIRST = 1 << 2,
    /* They are spans. The END's fields follow the START's, in the values and for the sums. */
    TALLY_HAS_BOTH_SIDES = 1 << 3,
};

struct tally_sum {
    __int128_t sum;
    uint32_t field;
};

/*
 * The start of the payload of an EVENT_TALLY. The values of one of the hits follow. Of those, a
 * field that is not needed may be absent, and one for a histogram is right only to its bar.
 */
struct tally {
    uint64_t count;
    /* Calls have their durations all in one bucket of base/buckets.h. */
    uint64_t total_ns;
    uint64_t self_ns;
    uint64_t min_ns;
    uint64_t max_ns;
    uint32_t caller; /* a point, if that was asked for; 0 for the context's latest open call */
    uint8_t flags;
    bool is_of_calls;
    uint8_t sum_count;  /* a field that is not among these has its value in every hit */
    uint8_t span_count; /* or 0: it is only for the spans' relay, as this enum span_count plus 1 */
    struct tally_sum sums[TALLY_MOST_SUMS];
};

/* The values are to be appended after it. */
void tally_write(struct buffer *payload, const struct tally *tally);

/* `hit` is then one of the hits, or the exit of the shortest call. It may be NULL. */
void tally_read(const struct event *event, struct tally *out, struct event *hit);

/* How many events an event stands for. */
uint64_t event_weight(const struct event *event);

#endif
