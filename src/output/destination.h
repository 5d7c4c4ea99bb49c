/* Where a converted stream goes: a file that appears only when it is whole, or stdout. */
#ifndef OUTPUT_DESTINATION_H
#define OUTPUT_DESTINATION_H

#include "base/staged_file.h"
#include "output/printer.h"
#include "stream/stream.h"

struct destination {
    const char *path;
    struct staged_file file;
    struct printer printer;
};

/* NULL and "-" are stdout. After a failure there is nothing to close. */
struct sonde_error *destination_open(struct destination *destination, const char *path);

/* Keeps the file only if `error` is NULL, and returns the first error. */
struct sonde_error *destination_close(struct destination *destination, struct sonde_error *error);

typedef void batch_consumer(void *data, const struct batch *batch);

/* Reads a stream to its end, unless a write fails or a recording is asked to stop. */
struct sonde_error *destination_consume(struct destination *destination,
                                        struct sonde_stream *stream, batch_consumer *consume,
                                        void *data);

#endif
