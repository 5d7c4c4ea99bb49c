/* What the programs that a recording names can add to it, where they are still the same builds. */
#ifndef OUTPUT_BUILDS_H
#define OUTPUT_BUILDS_H

#include "analysis/flame/place_table.h"

#include <time.h>

/*
 * A run does not read debug information for the functions that a glob finds, to start sooner. This
 * gives the points of the table's newer side their files and lines.
 */
void builds_locate_functions(const struct place_table *places, struct catalog *catalog);

/* NULL if the path leads to no such file. One without a build id is taken on trust. */
struct object *builds_open(const struct catalog_object *recorded);

/* When an object's file was written; 0 if it is gone, or is another build by now. */
time_t builds_time_of(const struct catalog_object *recorded);

#endif
