/*
 * What every consumer that adds things up reads: a stream, narrowed to a range of time and to some
 * threads, in which each call and each wait has both of its ends.
 *
 * A call or a wait that crosses an end of the range, or is still open when the stream ends, is cut
 * there. It counts once, with the part of its time that is inside, and its events are marked
 * EVENT_BEGAN_EARLIER or EVENT_UNFINISHED. Each batch also lists the waits that have ended.
 */
#ifndef ANALYSIS_WINDOW_H
#define ANALYSIS_WINDOW_H

#include "stream/open_enters.h"
#include "stream/stream.h"
#include "stream/waits.h"

/* All zero chooses everything. */
struct window_options {
    /* As in sonde_reading_options. They narrow any range that the stream was opened with. */
    uint64_t from_ns, until_ns;
    /* Each list ends with 0. Threads share a heap, so `tids` leaves all of its events in. */
    const pid_t *pids, *tids;
};

/* A thread that was still off the CPU at the end. */
struct last_wait {
    uint32_t context;
    uint64_t duration;
};

#define MOST_KEPT_CRASHES 1000

struct window {
    struct sonde_stream stream; /* to read from; it shares the catalog of `whole` */
    struct sonde_stream *whole;
    struct window_options options;
    bool has_begun; /* false at the end if the stream ended before the range */

    /* For the notes: how many calls the range has cut, and the waits that the end has cut. */
    uint64_t calls_begun_earlier, calls_cut_short;
    VECTOR(struct last_wait) last_waits;
    uint64_t doubtful_waits; /* left out, since their ends may have gone unseen */
    bool has_moved_fiber;    /* between a thread that was chosen and one that was not */
    /* The first MOST_KEPT_CRASHES of each kind, whatever threads of a process were chosen. */
    event_vector bugs, other_crashes; /* as crash_is_bug tells them apart */
    uint64_t bug_count, other_crash_count;
    struct pool crash_payloads;

    uint64_t gap_ns; /* where the waits were last cut */

    struct open_enters enters;
    struct waits waits;
    event_vector events;
    event_vector unasked_crashes;
    VECTOR(struct wait) ended_waits;
    struct pool payloads; /* of the batch in hand */
};

/* Before the first read of `whole`, which it borrows. `options` may be NULL. */
struct window *window_open(struct sonde_stream *whole, const struct window_options *options);
void window_close(struct window *window);

#define SCOPED_WINDOW SCOPED(window_cleanup) struct window

static inline void window_cleanup(struct window **window)
{
    window_close(*window);
}

/* Whether the thread of an event is among those that were chosen. */
bool window_has_thread(const struct window *window, uint32_t context);

/* After the last batch: fails if the stream ended before the range began. */
struct sonde_error *window_check_range(const struct window *window);

#endif
