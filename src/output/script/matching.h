/* Which of a stream's points an attach point of a script means. */
#ifndef OUTPUT_SCRIPT_MATCHING_H
#define OUTPUT_SCRIPT_MATCHING_H

#include "script/compile/points.h"
#include "spec/recorded.h"

/* What a run is to be given as an event for this attach point; or NULL if it needs none. */
const char *script_event_name(struct pool *pool, const struct attach_point *point);

/* For an attach point whose clause the controller runs. `id` is that of a point of the catalog. */
bool script_point_matches(const struct script_point *point, const struct catalog *catalog,
                          uint32_t id, bool is_live, struct plain_search *search);

#endif
