/* The file system in which the kernel describes its tracepoints and takes new probes. */
#ifndef SOURCE_KERNEL_SYSTEM_TRACEFS_H
#define SOURCE_KERNEL_SYSTEM_TRACEFS_H

#include "base/error.h"

#include <stdbool.h>

/*
 * A path to it that holds for the life of this process. Where it is not mounted and we may mount
 * it, that is a mount of our own, which no other process sees.
 */
struct sonde_error *tracefs_find(const char **out);

typedef struct sonde_error *tracepoint_visitor(void *data, const char *system, const char *name);

/* Visits, in order, the tracepoints that match both globs. */
struct sonde_error *tracefs_each(const char *system_glob, const char *name_glob,
                                 tracepoint_visitor *visit, void *data);

/* Whether tracefs, or an instance in it, has the function graph tracer. */
bool tracefs_offers_graph(const char *folder);

#endif
