/* Tells what went wrong in a script's clauses, as warnings of its stream. */
#ifndef OUTPUT_SCRIPT_TROUBLES_H
#define OUTPUT_SCRIPT_TROUBLES_H

#include "source/script/machine.h"

/* How often this kind of trouble has come up, in all places of the script together. */
uint64_t troubles_total(const struct machine *machine, enum script_trouble kind);

/* Warns of each clause that has been switched off. Calling it again repeats no warning. */
void troubles_warn_of_loops(const struct machine *machine);

/* Warns of all troubles, with their counts. To be called once, at the end. */
void troubles_warn(const struct machine *machine);

/* Warns of the points that could not be armed, from `*next` on in the catalog's list. */
void troubles_warn_of_skips(struct catalog *catalog, uint32_t *next);

#endif
