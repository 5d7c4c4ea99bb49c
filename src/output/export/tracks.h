/* For the formats that hold a timeline: a stream as slices, instants and counters on tracks. */
#ifndef OUTPUT_EXPORT_TRACKS_H
#define OUTPUT_EXPORT_TRACKS_H

#include "analysis/timeline/lane.h"
#include "output/export/format.h"

enum step_kind {
    STEP_BEGIN,
    STEP_END,
    STEP_INSTANT,
    STEP_SPAN
};

/* In LANE_SPANS, steps nest only among those of one context, so each needs a track of its own. */
struct step {
    enum step_kind kind;
    enum lane lane;
    uint32_t thread;
    const char *name; /* interned by the catalog, so one name has one address */
    const struct event *event;
    const struct event *end; /* of a span */
};

/* Steps come in time order, but for spans and what might have begun one. */
struct track_writer {
    /* Before a thread's first step, and again at the end if its name has changed. */
    void (*thread)(struct track_writer *writer, uint32_t thread, const struct context *context);
    void (*step)(struct track_writer *writer, const struct step *step);
    void (*counter)(struct track_writer *writer, const char *name, uint64_t time, uint64_t value);
};

struct sonde_error *tracks_write(const struct export_job *job, struct track_writer *writer);

#endif
