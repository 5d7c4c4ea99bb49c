/* Everything that a stream measures, each as a flame. Memory does not grow with the events. */
#ifndef ANALYSIS_FLAME_FLAMES_H
#define ANALYSIS_FLAME_FLAMES_H

#include "analysis/flame/subject.h"
#include "analysis/heap/sites.h"
#include "analysis/locks.h"
#include "analysis/notes.h"
#include "analysis/open_calls.h"
#include "analysis/threads.h"

enum standard_subject {
    TIME_IN_CALLS,
    HEAP_ALLOCATED,
    HEAP_AT_PEAK,
    HEAP_UNFREED,
    HEAP_WASTED,
    DESCRIPTORS_OPENED,
    DESCRIPTORS_AT_PEAK,
    DESCRIPTORS_UNCLOSED,
    MAPPINGS_MADE,
    MAPPINGS_AT_PEAK,
    MAPPINGS_LEFT,
    MAPPINGS_RESERVED,
    EVENTS_COUNTED,
    TIME_OFF_CPU,
    TIME_IN_SYSTEM_CALLS,
    LOCKS_AWAITED,
    LOCKS_KEPT_FROM_OTHERS,
    LOCKS_HELD,
    LINES_COUNTED,
    STANDARD_SUBJECT_COUNT,
};

struct flames_options {
    bool timed;        /* keeps cells, where it can */
    bool by_line;      /* a stack is a path of lines, rather than of functions */
    bool for_people;   /* has SUBJECT_LINES, and a wait's path ends with what it waits for */
    size_t most_nodes; /* of one flame; pruning leaves a third */
    size_t most_cells; /* of all together */
    const char *const *wrappers; /* more of the heap's, as globs; or NULL */
    bool keep_wrappers;
};

/* What belongs to one stream rather than to a comparison of two. */
struct flames_input {
    const struct catalog *catalog;
    uint64_t from_ns; /* for the reader to set: where its range begins, if it has one */
    struct threads threads;
    struct open_calls open;
    VECTOR(uint64_t) resumed; /* by holder: since when its innermost call has been running */
    struct heaps heaps;
    struct locks *locks; /* NULL until the stream has them */
    place_cache lock_places;
    struct wrappers wrappers;
    VECTOR(struct subject *) counters; /* by type */
    struct map line_types; /* the type that counts each line, so that two probes count it once */
    place_cache lines;     /* by point: the line that it counts, plus one */
};

struct flames {
    struct flames_options options;
    struct place_table places;
    VECTOR(struct subject *) subjects; /* by kind, once finished */
    struct subject *standard[STANDARD_SUBJECT_COUNT];
    struct flames_input input;
    struct pool names;
    size_t stubborn_cells; /* how many there were when thinning last fell short */
};

struct flames *flames_new(const struct catalog *catalog, const struct flames_options *options);
void flames_free(struct flames *flames);

/* The batches are those of a window. */
void flames_add(struct flames *flames, const struct batch *batch);

/* After the last batch. */
void flames_finish(struct flames *flames);

/* After flames_finish: makes all so far the baseline, and goes on with another stream. */
void flames_start_over(struct flames *flames, const struct catalog *catalog);

/* Adds a note for each way in which paths were shortened. */
void flames_note_shortening(const struct flames *flames, struct notes *notes);

#endif
