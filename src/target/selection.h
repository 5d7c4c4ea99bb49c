/* What -P, --probes, -e and --span ask for, sorted by the source that gives it. */
#ifndef TARGET_SELECTION_H
#define TARGET_SELECTION_H

#include "spec/span.h"

#include <sonde/run.h>

#define WALL_EVENT "wall"

struct selection {
    struct probe_list probes;
    struct span_list spans; /* the probes and the events of their sides are among the others */
    bool wall;
    bool heap;
    bool kernel_heap;
    bool signals, processes, crashes;
    bool locks;
    bool descriptors, mappings;
    const char *heap_filter; /* of either; or NULL */
    /* Each has one name of spec/system_calls.h. */
    VECTOR(struct sonde_event_selection) system_calls;
    /* Each -e without the names that are not the kernel's. */
    VECTOR(struct sonde_event_selection) kernel_events;
    struct pool pool;
};

/* Fills a zeroed selection, which must be freed even after a failure. */
struct sonde_error *selection_read(const struct sonde_run_options *options, struct selection *out);
void selection_free(struct selection *selection);

#endif
