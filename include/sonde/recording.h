/* Recordings: streams kept in files. docs/format.md describes their bytes. */
#ifndef SONDE_RECORDING_H
#define SONDE_RECORDING_H

#include <sonde/stream.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sonde_reading_options {
    size_t size;      /* set to sizeof(struct sonde_reading_options) */
    const char *path; /* "-" is the standard input */

    /*
     * Only events from and until these times, both included; 0 for no bound. A time before the
     * recording's start counts from that start. A call may then lack its enter or its exit.
     */
    uint64_t from_ns;
    uint64_t until_ns;

    /* Told how far the reading has come; then with NULL at the end. */
    void (*progress)(void *progress_data, const char *text);
    void *progress_data;
};

/* A cut or damaged recording reads as far as it is good, then warns and is not `complete`. */
SONDE_API struct sonde_error *sonde_recording_open(const struct sonde_reading_options *options,
                                                   struct sonde_stream **out);

#ifdef __cplusplus
}
#endif

#endif
