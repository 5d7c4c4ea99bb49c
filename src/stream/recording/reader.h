/* Opens a recording, or hands the file to whoever knows its format. */
#ifndef STREAM_RECORDING_READER_H
#define STREAM_RECORDING_READER_H

#include "base/cursor.h"

#include <sonde/recording.h>

struct foreign_format {
    bool (*recognises)(struct cursor start);
    /* Takes `fd`, from which `start` has been read. `name` is for messages. */
    struct sonde_error *(*open)(const struct sonde_reading_options *options, const char *name,
                                int fd, struct cursor start, struct sonde_stream **out);
};

struct sonde_error *recording_open(const struct sonde_reading_options *options,
                                   const struct foreign_format *other, struct sonde_stream **out);

#endif
