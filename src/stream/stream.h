/* The inside of a sonde_stream: what a run or a reader implements, and what consumers call. */
#ifndef STREAM_STREAM_H
#define STREAM_STREAM_H

#include "stream/tally.h"

#include <sonde/recording.h>

struct stream_operations {
    /* Fills a zeroed batch. A live stream may give an empty one, after a short wait. */
    struct sonde_error *(*read)(struct sonde_stream *stream, struct batch *out);
    /* Frees all but the catalog, and the stream itself. */
    void (*close)(struct sonde_stream *stream);
};

struct sonde_stream {
    const struct stream_operations *operations;
    struct catalog *catalog;
    struct sonde_stream *inner; /* the one that it is made from (spans/spans.h), or NULL */
    bool live;
    atomic_bool stop_requested;
    bool keeps_names_whole;
    struct tally_request tallies; /* all zero unless a run was started for a report */

    /* Set by the implementation. */
    uint64_t start_ns;
    uint64_t end_ns;
    int exit_status;
    bool incomplete;
    bool is_excerpt;  /* a range of time was chosen */
    const char *path; /* of a recording, as it was given; else NULL */
    const char
        *derivation;    /* the --span and --within that it was read with, for a shell; or NULL */
    uint64_t origin_ns; /* the start of a recording, whatever range was chosen */
    /*
     * A recording keeps to this range, whose ends are included. Before the first read a window may
     * narrow it, and ask for a lead-in: enough earlier events to tell which calls and waits are
     * under way as the range begins.
     */
    uint64_t from_ns, until_ns;
    bool gives_lead_in;
    bool leads_in_from_start; /* the lead-in is to have every earlier event */
    bool is_pipe;
    uint64_t last_ns; /* of a recording, once it has ended: its end, whatever the range */
    _Atomic uint64_t latest_crash_ns; /* of a process of a live run; else 0 */
    /* Of a stream that starts part way: by a context's `first`, the calls already open in it. */
    struct map inherited_depths;

    /* Kept by stream_read. */
    uint64_t events;
    uint64_t lost;
    uint64_t crashes;
    bool ended;
    struct language_view *view; /* NULL for a stream that borrows its catalog */
    bool is_being_recorded;
    bool can_wait; /* its consumer shows nothing before the end */
};

/* Gives the stream a new catalog. */
void stream_init(struct sonde_stream *stream, const struct stream_operations *operations);

/* A time that counts from the start of the run, or one on its clock already, as the latter. */
uint64_t stream_absolute_time(const struct sonde_stream *stream, uint64_t time);

/* For a recording whose run started at `start_ns`: sets the range that its reader was asked for. */
void stream_set_range(struct sonde_stream *stream, uint64_t start_ns,
                      const struct sonde_reading_options *options);

/* For an event that is left out because it comes before the range: keeps `inherited_depths`. */
void stream_pass_before_range(struct sonde_stream *stream, const struct event *event);

/* The next batch. After the one marked last, only empty ones that are marked so too. */
struct sonde_error *stream_read(struct sonde_stream *stream, struct batch *out);

#endif
