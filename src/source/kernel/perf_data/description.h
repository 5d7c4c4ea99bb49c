/* What a perf.data says about its records: their events, the machine, the files that were mapped.
 */
#ifndef SOURCE_KERNEL_PERF_DATA_DESCRIPTION_H
#define SOURCE_KERNEL_PERF_DATA_DESCRIPTION_H

#include "source/kernel/decode/channel.h"

struct described_event {
    struct channel channel;
    const char *name; /* or NULL */
};

struct description {
    struct catalog *catalog;
    VECTOR(struct described_event *) events;
    struct map events_by_id;
    struct map formats;   /* by the tracepoint's id */
    struct map build_ids; /* by a hash of the path */
    size_t settled;       /* how many of the events have their points */
    struct pool pool;
};

/* Each of these is false for bytes that are damaged. */
bool description_add_event(struct description *description, struct cursor attr, struct cursor ids);
bool description_add_feature(struct description *description, uint64_t feature,
                             struct cursor bytes);
bool description_add_tracing_data(struct description *description, struct cursor bytes);
/* A whole record of the kind. */
bool description_add_build_id(struct description *description, struct cursor record);

void description_name_event(struct description *description, uint64_t id, const char *name);

/* Gives the events so far their points. Names and formats that come later are too late. */
void description_settle(struct description *description);

/* The one that wrote a record; NULL if there is no event at all. */
struct channel *description_channel(const struct description *description, struct cursor record);
/* In hex, or NULL. */
const char *description_build_id(const struct description *description, const char *path);

void description_free(struct description *description);

#endif
