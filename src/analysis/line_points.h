/* Which points count the runs of a source line, and which the entries of a function. */
#ifndef ANALYSIS_LINE_POINTS_H
#define ANALYSIS_LINE_POINTS_H

#include "stream/catalog.h"

static inline bool counts_entries(const struct catalog *catalog, const struct point *point)
{
    const struct event_type *type = catalog_type(catalog, point->type);
    return !type->span &&
           (type->role == ROLE_CALL || (type->naming == NAMING_BY_SYMBOL && !*type->name));
}

static inline bool counts_a_line(const struct catalog *catalog, const struct point *point)
{
    const struct event_type *type = catalog_type(catalog, point->type);
    return point->file && point->line && type->role == ROLE_PLAIN &&
           !counts_entries(catalog, point) && !strstr(type->name, "%return");
}

#endif
