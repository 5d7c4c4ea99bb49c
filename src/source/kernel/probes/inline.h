/* The kprobes and uprobes that one run puts in the kernel, and takes out at its end. */
#ifndef SOURCE_KERNEL_PROBES_INLINE_H
#define SOURCE_KERNEL_PROBES_INLINE_H

#include "source/kernel/events/event.h"
#include "source/kernel/system/kernel_symbols.h"
#include "source/source.h"
#include "spec/probe.h"

struct inline_probes;

/* The entry, return or calls of a kernel function, with nothing to read and no condition. */
struct plain_point {
    uint32_t point;
    enum trigger trigger;
    uint64_t address; /* in the running kernel; 0 if it is not known */
    bool is_taken;    /* by another mechanism, so that it needs no kprobe */
};

/* Is offered all the plain points of a run at once, with symbols that last as long as the probes.
 */
typedef void plain_point_taker(void *data, struct kernel_symbols *symbols,
                               struct plain_point *points, size_t count);

/*
 * Adds the points of the run's probes to the catalog, and an event for each site. If the plain
 * points are many, `take` may have them first. Sets `*out` even on failure.
 */
struct sonde_error *inline_probes_add(const struct run_setup *setup, struct event_list *events,
                                      plain_point_taker *take, void *data,
                                      struct inline_probes **out);

/* Warns of hits that the kernel could not handle. Accepts NULL. */
void inline_probes_report_misses(const struct inline_probes *probes);

/* Once their events are closed. Accepts NULL. */
void inline_probes_free(struct inline_probes *probes);

#endif
