/* The inside of a sonde_stream: what a run or a reader implements, and what consumers call. */
#ifndef STREAM_STREAM_H
#define STREAM_STREAM_H

#include "stream/catalog.h"
#include "stream/event.h"

#include <sonde/stream.h>

struct stream_operations {
    /* Fills a zeroed batch. A live stream may give an empty one, after a short wait. */
    struct sonde_error *(*read)(struct sonde_stream *stream, struct batch *out);
    /* Frees all but the catalog, and the stream itself. */
    void (*close)(struct sonde_stream *stream);
};

struct sonde_stream {
    const struct stream_operations *operations;
    struct catalog *catalog;
    bool live;
    atomic_bool stop_requested;

    /* Set by the implementation. */
    uint64_t start_ns;
    uint64_t end_ns;
    int exit_status;
    bool incomplete;
    bool is_excerpt;                  /* a range of time was chosen */
    _Atomic uint64_t latest_crash_ns; /* of a process of a live run; else 0 */
    /* Of a stream that starts part way: by a context's `first`, the calls already open in it. */
    struct map inherited_depths;

    /* Kept by stream_read. */
    uint64_t events;
    uint64_t lost;
    bool ended;
};

/* Gives the stream a new catalog. */
void stream_init(struct sonde_stream *stream, const struct stream_operations *operations);

/* The next batch. After the one marked last, only empty ones that are marked so too. */
struct sonde_error *stream_read(struct sonde_stream *stream, struct batch *out);

#endif
