/*
 * A call or a span that has been open in the kernel for long is told of as an enter, so that `top`
 * shows it while it lasts. Its end is then an exit, and not a part of a tally.
 */
#ifndef SOURCE_TALLIES_OPEN_PAIRS_H
#define SOURCE_TALLIES_OPEN_PAIRS_H

#include "source/tallies/row.h"

struct open_pairs {
    const tally_tasks *tasks;
    struct perf_decoder *decoder;
    struct machine *machine;
    struct map told; /* each struct told_pair, by its identity */
};

/* Gives the ends of those that have been told of, and leaves their rows with no count. */
void open_pairs_end(struct open_pairs *pairs, struct rows *rows);

/*
 * Tells of those that began long before `time`, at which the rows were gathered, and ends the calls
 * of threads that are gone. At the end of a run it tells of all, and ends all the calls.
 */
void open_pairs_begin(struct open_pairs *pairs, uint64_t time, bool is_last);

void open_pairs_free(struct open_pairs *pairs);

#endif
