/* Matching the names that people type against those that were printed. */
#ifndef OUTPUT_NAME_GLOBS_H
#define OUTPUT_NAME_GLOBS_H

#include <stdbool.h>

/* A name that was printed with its template arguments shortened can be typed back. `name` may be
 * NULL. */
bool printed_name_matches(const char *glob, const char *name);

#endif
