/* What each export format implements. */
#ifndef OUTPUT_EXPORT_FORMAT_H
#define OUTPUT_EXPORT_FORMAT_H

#include "analysis/notes.h"
#include "output/destination.h"

#include <sonde/export.h>

struct export_job {
    const struct window *window;
    struct sonde_stream *stream; /* the window's */
    struct notes *notes;         /* for the exporter to set, once it has read the stream */
    struct destination *destination;
    struct printer *printer; /* the destination's */
    const struct sonde_export_options *options;
};

typedef struct sonde_error *exporter(const struct export_job *job);

exporter export_perfetto, export_chrome, export_pprof, export_folded, export_callgrind, export_lcov;

#endif
