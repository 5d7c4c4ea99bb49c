/* The probes and events that a run needs for its spans, and for --within. */
#ifndef TARGET_SPAN_SOURCES_H
#define TARGET_SPAN_SOURCES_H

#include "target/selection.h"

/* Parses the spans, and adds a source for each side. Due once -P and -e have been read. */
struct sonde_error *selection_add_spans(struct selection *selection,
                                        const struct sonde_run_options *options);

/* Whether spans or --within need some of the kernel's events one by one, rather than as counts. */
bool spans_need_all_events(const struct selection *selection,
                           const struct sonde_run_options *options);

#endif
