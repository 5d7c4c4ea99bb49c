#include "output/destination.h"

#include <errno.h>

/* As private as a recording, since it holds the same values. */
#define FILE_MODE 0600

struct sonde_error *destination_open(struct destination *destination, const char *path)
{
    *destination = (struct destination){.path = "the output", .file.fd = -1};
    if (!path || strcmp(path, "-") == 0) {
        destination->printer = printer_on(stdout);
        return NULL;
    }
    destination->path = path;
    struct sonde_error *error = staged_file_open(&destination->file, path, FILE_MODE, NULL);
    FILE *file = error ? NULL : fdopen(destination->file.fd, "w");
    if (!file) {
        error = error ? error : error_from_errno("cannot write %s", path);
        staged_file_close(&destination->file);
        return error;
    }
    destination->file.fd = -1;
    destination->printer = printer_on(file);
    return NULL;
}

static struct sonde_error *write_error(const struct destination *destination)
{
    errno = destination->printer.write_errno;
    return errno ? error_from_errno("cannot write %s", destination->path) : NULL;
}

struct sonde_error *destination_close(struct destination *destination, struct sonde_error *error)
{
    struct printer *printer = &destination->printer;
    if (error)
        printer->text.size = 0;
    sonde_error_free(printer_finish(printer));
    if (printer->file != stdout && fclose(printer->file) != 0 && !printer->write_errno)
        printer->write_errno = errno;
    error = error_first(error, write_error(destination));
    if (!error)
        error = staged_file_commit(&destination->file);
    staged_file_close(&destination->file);
    return error;
}

struct sonde_error *destination_consume(struct destination *destination,
                                        struct sonde_stream *stream, batch_consumer *consume,
                                        void *data)
{
    for (struct batch batch = {0}; !batch.last;) {
        TRY(stream_read(stream, &batch));
        if (stream->stop_requested && !stream->live)
            return error_new("interrupted before the end of the recording");
        consume(data, &batch);
        TRY(write_error(destination));
    }
    return NULL;
}
