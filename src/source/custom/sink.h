/* Turns the events of a program's own source into batches. */
#ifndef SOURCE_CUSTOM_SINK_H
#define SOURCE_CUSTOM_SINK_H

#include "stream/catalog.h"
#include "stream/event.h"

#include <sonde/source.h>

struct sonde_error *sink_new(const struct sonde_source *source, struct catalog *catalog,
                             struct sonde_sink **out);
void sink_free(struct sonde_sink *sink);

/*
 * Asks the source once, and fills a zeroed batch. The source is then taken to have said all that
 * happened before `horizon`. With `stopping` the batch is the last.
 */
struct sonde_error *sink_read(struct sonde_sink *sink, uint64_t horizon, bool stopping,
                              struct batch *out);

#endif
