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
     * recording's start counts from that start. To a reader or a trace, a call may then lack its
     * enter or its exit; whatever adds calls up cuts them at the ends of the range.
     */
    uint64_t from_ns;
    uint64_t until_ns;

    /* Told how far the reading has come; then with NULL at the end. */
    void (*progress)(void *progress_data, const char *text);
    void *progress_data;

    /* As in sonde_run_options. Each side of a span names events that the recording has. */
    const char *const *spans;
    const char *within;

    uint64_t frames; /* an enum sonde_frames */
};

/* A cut or damaged recording reads as far as it is good, then warns and is not `complete`. */
SONDE_API struct sonde_error *sonde_recording_open(const struct sonde_reading_options *options,
                                                   struct sonde_stream **out);

struct sonde_recorder;

/*
 * Finds out whether `path` can be written ("-" is the standard output), but leaves a file that is
 * there alone until sonde_recorder_write, which renames it to PATH.old. The mode is 0600.
 */
SONDE_API struct sonde_error *sonde_recorder_open(const char *path, struct sonde_recorder **out);

/*
 * Before sonde_recorder_write, makes it a flight recorder: it holds the latest `bytes` of events in
 * memory, and adds them to the file only for a snapshot. One is taken at the end, on request, and
 * after each event named `trigger`, which may be NULL.
 */
SONDE_API void sonde_recorder_keep_latest(struct sonde_recorder *recorder, uint64_t bytes,
                                          const char *trigger);

/* Asks a flight recorder for a snapshot. Safe in a signal handler. */
SONDE_API void sonde_recorder_snapshot(struct sonde_recorder *recorder);

/* Writes the stream to its end. After a failure, what was written is a cut recording. */
SONDE_API struct sonde_error *sonde_recorder_write(struct sonde_recorder *recorder,
                                                   struct sonde_stream *stream);

/* What has been written so far, in events and in bytes. */
SONDE_API uint64_t sonde_recorder_events(const struct sonde_recorder *recorder);
SONDE_API uint64_t sonde_recorder_size(const struct sonde_recorder *recorder);

/* Accepts NULL. */
SONDE_API void sonde_recorder_close(struct sonde_recorder *recorder);

#ifdef __cplusplus
}
#endif

#endif
