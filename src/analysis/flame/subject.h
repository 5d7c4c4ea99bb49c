/* One thing that a stream measures, such as its calls or the samples of one counter. */
#ifndef ANALYSIS_FLAME_SUBJECT_H
#define ANALYSIS_FLAME_SUBJECT_H

#include "analysis/flame/cells.h"
#include "stream/allocation.h"
#include "stream/event.h"

/* In the order in which they are offered. */
enum subject_kind {
    SUBJECT_CALLS,
    SUBJECT_SAMPLES,
    SUBJECT_HEAP,
    SUBJECT_EVENTS,
    SUBJECT_WAITING,
    SUBJECT_LINES, /* its places are the lines that probes count, all just under the root */
};

/* Both are NULL for a count or a value that means nothing. */
struct measure_name {
    const char *key; /* one word, for the command line and for other tools */
    const char *title;
};

struct subject_heading {
    enum subject_kind kind;
    struct measure_name count;
    struct measure_name value;
    const char *unit;       /* of the value: "ns", "bytes" or "" */
    enum resource resource; /* of SUBJECT_HEAP */
};

struct subject {
    struct subject_heading heading;
    struct flame flame;
    size_t nodes_after_pruning;
    /* Whether `cells` has all of its weight. */
    bool timed;
    struct cells cells;
    VECTOR(uint32_t) stack_nodes;
    struct map known_nodes; /* of the samples or events so far, by their points and stacks */
};

struct subject *subject_new(const struct subject_heading *heading, bool timed);
void subject_free(struct subject *subject);

static inline void subject_add(struct subject *subject, struct cell cell)
{
    weight_add(&subject->flame.nodes.items[cell.node].own, cell.weight);
    if (subject->timed)
        cells_add(&subject->cells, cell);
}

/* For a weight that has no time, after which the subject cannot be narrowed. */
void subject_add_untimed(struct subject *subject, uint32_t node, struct weight weight);

uint32_t subject_stack_node(struct subject *subject, struct place_table *places, uint32_t stack);
uint32_t subject_sample_node(struct subject *subject, struct place_table *places,
                             const struct event *sample);

/* As flame_prune. */
uint32_t *subject_prune(struct subject *subject, size_t most_nodes);

/* Makes what it has so far the baseline, ready for another stream. */
void subject_start_over(struct subject *subject);

#endif
