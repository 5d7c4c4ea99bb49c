/* Follows a stream, and keeps a history of the calls and spans of the points that it is to examine.
 */
#ifndef ANALYSIS_SLOW_EXAMINER_H
#define ANALYSIS_SLOW_EXAMINER_H

#include "analysis/slow/history.h"
#include "analysis/slow/parts.h"

/* So many spans of one thread are followed at once. Older ones keep what they have by then. */
#define MOST_FOLLOWED_SPANS 16

struct examiner_options {
    /* Whether to examine a point. If NULL, all are, within a budget of time and memory. */
    bool (*selects)(const void *data, uint32_t point);
    const void *selects_data;
    uint64_t above_ns; /* the duration beyond which a call is slow; 0 if that is to be found */
};

struct examiner {
    const struct catalog *catalog;
    struct examiner_options options;
    struct part_table parts;
    VECTOR(struct history *) histories;

    VECTOR(uint32_t) history_of_points; /* an index plus one, NOT_EXAMINED, or 0 if not yet known */
    size_t cells;
    struct part_slots slots;
    struct map threads; /* by context_owner */
    VECTOR(struct followed_thread *) thread_of_contexts;
    VECTOR(struct span_stack) tracks; /* by the `first` of their contexts */
};

struct examiner *examiner_new(const struct catalog *catalog,
                              const struct examiner_options *options);
void examiner_free(struct examiner *examiner);

/* The batch must come from a window. */
void examiner_add(struct examiner *examiner, const struct batch *batch);

#endif
