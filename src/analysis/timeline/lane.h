/* What a thread's rows hold, from the top. viewer/src/model/shape.js has the same numbers. */
#ifndef ANALYSIS_TIMELINE_LANE_H
#define ANALYSIS_TIMELINE_LANE_H

#include "stream/waits.h"

enum lane {
    LANE_OFF_CPU,
    LANE_SYSTEM_CALLS,
    LANE_MARKS,
    LANE_SPANS, /* those of --span */
    LANE_CALLS,
    LANE_SAMPLES,
    LANE_COUNT
};

static inline enum lane lane_of_wait(const struct wait *wait)
{
    return wait->kind == WAIT_OFF_CPU ? LANE_OFF_CPU : LANE_SYSTEM_CALLS;
}

#endif
