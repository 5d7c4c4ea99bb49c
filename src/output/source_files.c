#include "output/source_files.h"

#include "spec/pattern.h"

#include <sys/stat.h>

enum source_reading source_file_read(const char *path, size_t room, struct buffer *text,
                                     time_t *modified)
{
    struct stat status;
    text->size = 0;
    if (!has_source_suffix(path, strlen(path)))
        return SOURCE_NOT_CODE;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return SOURCE_MISSING;
    if ((size_t)status.st_size > room)
        return SOURCE_TOO_LARGE;
    *modified = status.st_mtime;
    return buffer_read_file(text, path) ? SOURCE_READ : SOURCE_UNREADABLE;
}

/* A recording of the first release has no date, but its file's is that of the end of the run. */
time_t date_of_run(const struct sonde_stream *stream)
{
    struct stat status;
    time_t date = (time_t)catalog_number_property(stream->catalog, PROPERTY_DATE);
    if (date || !stream->path || strcmp(stream->path, "-") == 0 || stat(stream->path, &status) < 0)
        return date;
    return status.st_mtime;
}

const char *doubt_about_text(time_t modified, time_t built, time_t run)
{
    if (built && modified > built)
        return "This file was changed after the program was built, so the figures may be on the "
               "wrong lines.";
    /* The date is in whole seconds, so in that second a new build is the only sign. */
    if (run && (modified > run || (!built && modified == run)))
        return "This file was changed after the run, so the figures may be on the wrong lines.";
    return NULL;
}
