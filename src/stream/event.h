/* What every source yields and every consumer reads. The ids are those of stream/catalog.h. */
#ifndef STREAM_EVENT_H
#define STREAM_EVENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * Within a context, calls nest: an exit ends the latest open enter and has the same point. A
 * source ends every call that it began; only a cut recording leaves some open.
 */
enum event_kind {
    EVENT_POINT,
    EVENT_ENTER,
    EVENT_EXIT,
    EVENT_SAMPLE,
    /* Only for a consumer that has asked for them: see stream/tally.h. */
    EVENT_TALLY,
    EVENT_INNER_TIME, /* the context's latest open call has spent `value` ns in tallied calls */
    /*
     * Only on its way to the pairing of spans: the context's thread has exited or executed another
     * program. If that was the end of its process's program too, `value` is the pid.
     */
    EVENT_THREAD_END,
};

enum event_flag {
    /* How a call ended, if not by returning. */
    EVENT_TAIL = 1 << 0,       /* at a tail jump that could not be followed */
    EVENT_UNWOUND = 1 << 1,    /* by an exception or a longjmp */
    EVENT_UNFINISHED = 1 << 2, /* still open when its thread, its program or the run ended */

    /* Of the heap: since its last event, the thread has made allocations that were left out. */
    EVENT_AFTER_OTHERS = 1 << 3,

    /* A call or a wait that was under way when the run, or the chosen range of time, began. */
    EVENT_BEGAN_EARLIER = 1 << 4,
    /* A thread that has exited leaves its CPU for good, so this departure begins no wait. */
    EVENT_FINAL_SWITCH = 1 << 5,
};

#define EVENT_NO_CPU (-1)

struct event {
    uint64_t time; /* ns of CLOCK_MONOTONIC */
    /*
     * An exit's duration in ns, or a sample's period. Among tallies, an enter or the START of a
     * span has its `time` less the true one. Otherwise 0.
     */
    uint64_t value;
    /* One value of stream/value.h for each field of the point's type; the last may be left out. */
    const uint8_t *payload;
    uint32_t payload_size;
    uint32_t point;
    uint32_t context;
    uint32_t stack; /* 0 without one */
    uint32_t frame; /* exactly where it happened, if the point does not say; else 0 */
    int16_t cpu;
    uint8_t kind;
    uint8_t flags;
};

/* What a source added up by itself since its last total for this point. */
struct total {
    uint32_t point;
    uint64_t count;
    /* For a multiplexed counter, whose count is not yet scaled; otherwise both are 0. */
    uint64_t enabled_ns;
    uint64_t running_ns;
};

/* What a multiplexed counter would have counted, had it run all the time. */
static inline uint64_t total_scaled(const struct total *total)
{
    if (!total->running_ns)
        return total->count;
    return (uint64_t)((__uint128_t)total->count * total->enabled_ns / total->running_ns);
}

/* Borrowed, with the payloads, until the next read from the same stream or source. */
struct batch {
    const struct event *events; /* in time order */
    size_t event_count;
    const struct total *totals;
    size_t total_count;
    /* Only from a window (analysis/window.h): the waits that have ended since the last batch. */
    const struct wait *waits;
    size_t wait_count;
    /* Only from a window: the crashes that were not asked for, which it takes out of `events`. */
    const struct event *crashes;
    size_t crash_count;
    uint64_t lost;      /* events dropped since the last batch */
    uint64_t watermark; /* no later batch has an earlier event */
    bool last;
};

#endif
