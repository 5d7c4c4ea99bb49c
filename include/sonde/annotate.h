/* A function's source and instructions, with their shares of the samples. */
#ifndef SONDE_ANNOTATE_H
#define SONDE_ANNOTATE_H

#include <sonde/stream.h>
#include <stdio.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Zero is the default of every member. */
struct sonde_annotate_options {
    size_t size; /* set to sizeof(struct sonde_annotate_options) */

    const char *const *functions; /* globs, ended by NULL; by default the one with most samples */
    const char *event;            /* a glob for the events whose samples count; by default each */
    const pid_t *pids;            /* only the events of these; ended by 0 */
    const pid_t *tids;

    const char *source_folder; /* where to look first for source files */
    bool no_source;
    bool no_instructions;
    bool intel_syntax;
    bool all; /* on a terminal, also the long stretches without samples */
    bool json;
};

/* Reads the stream to its end, and prints each function. It is an error if none has figures. */
SONDE_API struct sonde_error *sonde_annotate(struct sonde_stream *stream,
                                             const struct sonde_annotate_options *options,
                                             FILE *file);

#ifdef __cplusplus
}
#endif

#endif
