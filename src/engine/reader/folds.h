/* From the folds of runtime/fold.h to the tallies of stream/tally.h. */
#ifndef ENGINE_READER_FOLDS_H
#define ENGINE_READER_FOLDS_H

#include "engine/reader/records.h"
#include "engine/reader/tick_clock.h"

struct fold_worth {
    uint64_t size; /* in the ring */
    uint64_t events;
    uint64_t entries;
};

/* `ring` starts with a RECORD_FOLD, and goes on to the head or to the ring's end. */
struct fold_worth interpret_fold(struct interpreter *interpreter, const struct lane *lane,
                                 const struct tick_clock *clock, struct cursor ring);

#endif
