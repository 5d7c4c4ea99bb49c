/* Tells what went wrong in a script's clauses, as warnings of its stream. */
#ifndef OUTPUT_SCRIPT_TROUBLES_H
#define OUTPUT_SCRIPT_TROUBLES_H

#include "source/script/machine.h"

/* Over all places in the script. */
uint64_t troubles_total(const struct machine *machine, enum script_trouble kind);

/* Of each clause that has been switched off. A warning is not repeated, so this can be. */
void troubles_warn_of_loops(const struct machine *machine);

/* Of all the others, with their counts. Due once, at the end. */
void troubles_warn(const struct machine *machine);

/* Of the points from `*next` on in the catalog's list of those that could not be armed. */
void troubles_warn_of_skips(struct catalog *catalog, uint32_t *next);

#endif
