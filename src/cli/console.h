/* Messages on stderr, and the files that commands print to. */
#ifndef CLI_CONSOLE_H
#define CLI_CONSOLE_H

#include "base/error.h"

#include <sonde/stream.h>
#include <stdio.h>

/* One message after "sonde: ", made safe for a terminal. */
void console_note(const char *format, ...) PRINTF_LIKE(1);
void console_error(const struct sonde_error *error);

/* Prints those of the stream's warnings that have not been printed before. */
void console_warnings(const struct sonde_stream *stream, bool is_run);

/* From now on that prints nothing. */
void console_hide_warnings(void);

/* A line that replaces itself, shown only on a terminal and for long work. NULL erases it. */
void console_progress(void *unused, const char *text);

/* `fallback` if `path` is NULL, and stdout for "-". A command does not inherit the file. */
struct sonde_error *output_open(const char *path, FILE *fallback, FILE **out);
struct sonde_error *output_open_at_end(const char *path, FILE *fallback, FILE **out);

/*
 * Returns `error`, which is that of whatever printed to the file, or else that of a write that
 * failed; with the path, where a write did. The standard streams are only flushed.
 */
struct sonde_error *output_close(FILE *file, const char *path, struct sonde_error *error);

#endif
