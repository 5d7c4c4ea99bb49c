/* Hits that made no event because their condition needed a value that could not be had. */
#ifndef TARGET_UNDECIDED_H
#define TARGET_UNDECIDED_H

#include "base/map.h"
#include "stream/catalog.h"

/* All zero is an empty one. */
struct undecided {
    struct map hits; /* by point */
};

void undecided_add(struct undecided *undecided, uint32_t point);
void undecided_add_many(struct undecided *undecided, uint32_t point, uint64_t hits);
/* As the source ends: warns of them, adds them to the run's total, and forgets them. */
void undecided_report(struct undecided *undecided, struct catalog *catalog);
void undecided_free(struct undecided *undecided);

#endif
