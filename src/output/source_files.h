/* The source files that a recording names, and whether they can still be what was compiled. */
#ifndef OUTPUT_SOURCE_FILES_H
#define OUTPUT_SOURCE_FILES_H

#include "stream/stream.h"

#include <time.h>

enum source_reading {
    SOURCE_READ,
    SOURCE_NOT_CODE, /* a recording can name any file, so only source code is read */
    SOURCE_MISSING,
    SOURCE_TOO_LARGE,
    SOURCE_UNREADABLE,
};

/* Replaces `text` with the file's, if that has at most `room` bytes. */
enum source_reading source_file_read(const char *path, size_t room, struct buffer *text,
                                     time_t *modified);

/* 0 if it is not known. */
time_t date_of_run(const struct sonde_stream *stream);

/* A sentence, if the file is newer than its program or the run; else NULL. Either may be 0. */
const char *doubt_about_text(time_t modified, time_t built, time_t run);

#endif
