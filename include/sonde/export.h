/* Streams in the formats of other tools, and as a page for a browser. */
#ifndef SONDE_EXPORT_H
#define SONDE_EXPORT_H

#include <sonde/stream.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sonde_export_options {
    size_t size;         /* set to sizeof(struct sonde_export_options) */
    const char *format;  /* perfetto, chrome, pprof, folded, callgrind or lcov */
    const char *path;    /* NULL or "-" is the standard output */
    const char *measure; /* what folded, pprof and callgrind weigh; NULL is the usual */
    /* A range of time as in sonde_reading_options. Calls that cross its ends are cut there. */
    uint64_t from_ns;
    uint64_t until_ns;
    const char *const *wrappers; /* these two as in sonde_report_options */
    bool no_fold;
};

/* Says now, with no stream, whether the format is known and can go where it is sent. */
SONDE_API struct sonde_error *sonde_export_check(const struct sonde_export_options *options);

/* Reads the stream to its end. On failure the path is left as it was. */
SONDE_API struct sonde_error *sonde_export(struct sonde_stream *stream,
                                           const struct sonde_export_options *options);

struct sonde_view_options {
    size_t size;                   /* set to sizeof(struct sonde_view_options) */
    const char *path;              /* NULL or "-" is the standard output */
    struct sonde_stream *baseline; /* an older stream to compare with, or NULL */
    uint64_t detail;               /* how many spans to keep before merging; 0 is the usual */
    uint64_t from_ns;              /* as for an export */
    uint64_t until_ns;
    bool no_source;              /* leaves the text of source files out */
    const char *const *wrappers; /* these two as in sonde_report_options */
    bool no_fold;
};

/* The same, for one self-contained HTML page. */
SONDE_API struct sonde_error *sonde_view(struct sonde_stream *stream,
                                         const struct sonde_view_options *options);

#ifdef __cplusplus
}
#endif

#endif
