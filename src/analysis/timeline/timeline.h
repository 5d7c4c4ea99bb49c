/*
 * Each thread's calls, system calls and events as rows of spans. It keeps every one until they
 * outgrow their room; then short neighbours are merged, but never a function's slowest call.
 */
#ifndef ANALYSIS_TIMELINE_TIMELINE_H
#define ANALYSIS_TIMELINE_TIMELINE_H

#include "analysis/flame/place_table.h"
#include "analysis/threads.h"
#include "analysis/timeline/lane.h"
#include "analysis/timeline/latencies.h"
#include "base/cursor.h"

#define TIMELINE_MOST_DEPTH 512

struct time_span {
    uint64_t start;
    uint64_t end;
    uint32_t place;      /* PLACE_MIXED if it merges spans of several */
    uint32_t count : 31; /* above 1 if merged */
    bool is_slowest : 1;
    union {
        /* Within the timeline's `remarks`: what its events had to say. */
        struct {
            uint32_t remark_offset;
            uint32_t remark_size;
        };
        uint64_t members_ns; /* of a merged one, which has gaps and no remark */
    };
};

/* The time that it stands for. */
static inline uint64_t span_busy_ns(const struct time_span *span)
{
    return span->count > 1 ? span->members_ns : span->end - span->start;
}

static inline uint32_t span_remark_size(const struct time_span *span)
{
    return span->count > 1 ? 0 : span->remark_size;
}

struct span_row {
    VECTOR(struct time_span) spans;
};

struct open_span {
    uint64_t start;
    uint32_t place;
    uint32_t remark_offset; /* within `open_remarks` */
};

struct open_row {
    struct open_span span;
    struct buffer remark;
    uint32_t outer; /* the row, plus one, of the span that its context had open before; or 0 */
    bool is_taken;
};

struct track {
    VECTOR(struct span_row) rows[LANE_COUNT]; /* by depth */
    VECTOR(struct open_span) calls;
    struct buffer open_remarks;
    /* The spans of --span overlap freely, so each takes the first row that is free. */
    VECTOR(struct open_row) open_rows;
    /* Samples in a row that share callers are drawn as one span of each. */
    VECTOR(struct open_span) sampled;
    uint64_t latest_sample;
};

struct timeline {
    struct place_table *places;
    struct threads *threads;
    VECTOR(struct track) tracks; /* by thread */
    struct map latest_rows;      /* by context: the row of its latest open span, plus one */
    struct buffer remarks;
    struct latencies latencies;
    /* Spans shorter than 2^shift ns that start in the same such step are merged; 0 is never. */
    unsigned shift;
    uint64_t too_deep;

    size_t most_spans;
    size_t most_remark_bytes;
    size_t span_count; /* without the slowest calls, which no merging could lessen */
    uint64_t first_time, latest_time;
    uint32_t charted_type;
    uint32_t first_program; /* its context, or 0 */
    double ns_per_cycle;    /* if that type counts cycles */
    struct buffer scratch;
};

/* The places and the threads are borrowed. */
struct timeline *timeline_new(struct place_table *places, struct threads *threads,
                              size_t most_spans);
void timeline_free(struct timeline *timeline);

/* The batches are those of a window. */
void timeline_add(struct timeline *timeline, const struct batch *batch);
void timeline_finish(struct timeline *timeline);

static inline uint64_t timeline_resolution(const struct timeline *timeline)
{
    return timeline->shift ? 1ULL << timeline->shift : 0;
}

/* Takes the next event from a span's remark. It has only its point, flags, stack and payload. */
struct event remark_read(struct cursor *remark);

#endif
