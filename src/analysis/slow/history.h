/*
 * What all the calls of one function have held and been given. Which of them are slow is known only
 * at the end, so they are added up in bands of nearly equal duration, and the line is later drawn
 * between two bands. Memory does not grow with the number of calls.
 */
#ifndef ANALYSIS_SLOW_HISTORY_H
#define ANALYSIS_SLOW_HISTORY_H

#include "analysis/slow/ledger.h"
#include "stream/catalog.h"
#include "stream/event.h"

#define SLOWEST_CALLS 5

/* Of one part, or of one value of an argument, in some calls. */
struct part_sums {
    uint32_t id;
    uint64_t calls; /* that had it at all */
    uint64_t count, self_ns, total;
};

struct number_sums {
    uint64_t calls;
    long double sum, squares, min, max;
};

struct call_sums {
    uint64_t calls;
    uint64_t total_ns, own_ns, min_ns, max_ns;
    uint64_t crowded; /* spans that were open together with others of their thread */
};

struct sums_table {
    VECTOR(struct part_sums) all;
    struct map index;
};

struct band {
    uint32_t rank; /* a band of longer calls has a higher one */
    struct call_sums calls;
    struct sums_table parts, values;
    VECTOR(struct number_sums) numbers; /* by argument */
};

/* A field, a member of one that is a struct, or the thread or the caller. */
struct argument {
    char *name;
    size_t values; /* how many different ones were kept */
    bool has_more_values;
    bool is_number;
};

struct argument_value {
    uint32_t argument;
    uint32_t size;
    const uint8_t *bytes; /* as in a payload */
};

struct ended_call {
    uint64_t start, duration;
    uint32_t context;
    struct buffer payloads[2]; /* of its enter and of its exit */
};

struct history {
    uint32_t point;
    uint64_t above_ns;  /* a line that no band may cross; or 0 */
    size_t most_values; /* of one argument */
    bool is_given_up;   /* it then has no bands */

    struct call_sums calls;
    size_t cells;
    VECTOR(struct band) bands;
    struct map band_index;
    VECTOR(struct argument) arguments;
    VECTOR(struct argument_value) values;
    struct map argument_index, value_index;
    struct ended_call slowest[SLOWEST_CALLS]; /* the longest first */
    uint64_t cut_calls, longest_cut_ns;       /* these are in no band */
    int32_t last_tid;
    const char *last_caller;
    uint32_t value_of_tid, value_of_caller; /* each an index plus one, or 0 */
    struct pool pool;
};

struct call_facts {
    const struct account *account;
    const struct event *exit;
    const char *caller; /* lives as long as the history; or NULL */
    bool is_crowded;
};

void history_add(struct history *history, const struct catalog *catalog,
                 const struct call_facts *call);

/* Frees all that it has gathered, and marks it as given up. */
void history_give_up(struct history *history);

/* Adds the calls of one band to another. */
void band_merge(struct band *into, const struct band *from);
void band_free(struct band *band);

/* All zero if the table lacks it. */
struct part_sums sums_of(const struct sums_table *table, uint32_t id);

#endif
