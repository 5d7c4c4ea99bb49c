/* Which of a stream's points the place of a probe means, once there is no program to resolve it in.
 */
#ifndef SPEC_RECORDED_H
#define SPEC_RECORDED_H

#include "stream/catalog.h"

/* `place` is as it was typed, with its %return or %call, and without an OBJECT. */
bool point_is_at_place(const struct catalog *catalog, uint32_t point, const char *place);

/* How far one catalog has been searched for a point at one place that is no call. At first zero. */
struct plain_search {
    uint32_t last_point;
    bool is_found;
};

/* A recorded `f%call` stands in for `f` and for `f%return`, unless they were recorded too. */
bool point_is_call_for(const struct catalog *catalog, uint32_t point, const char *place,
                       struct plain_search *search);

#endif
