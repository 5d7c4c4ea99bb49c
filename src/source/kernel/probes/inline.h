/* The kprobes and uprobes that one run puts in the kernel, and takes out at its end. */
#ifndef SOURCE_KERNEL_PROBES_INLINE_H
#define SOURCE_KERNEL_PROBES_INLINE_H

#include "source/kernel/events/event.h"
#include "source/source.h"

struct inline_probes;

/*
 * Adds the points of the run's probes to the catalog, and an event for each site. Sets `*out` even
 * on failure.
 */
struct sonde_error *inline_probes_add(const struct run_setup *setup, struct event_list *events,
                                      struct inline_probes **out);

/* Warns of hits that the kernel could not handle. Accepts NULL. */
void inline_probes_report_misses(const struct inline_probes *probes);

/* Once their events are closed. Accepts NULL. */
void inline_probes_free(struct inline_probes *probes);

#endif
