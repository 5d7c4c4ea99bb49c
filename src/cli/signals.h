/* What signals do to sonde. A command starts with the dispositions that sonde started with. */
#ifndef CLI_SIGNALS_H
#define CLI_SIGNALS_H

#include <sonde/recording.h>

/* Makes a closed pipe and a file size limit into errors of write(2). */
void signals_init(void);

/* From now on SIGINT, SIGTERM and SIGHUP end the run in good order, and only the third kills. */
void signals_catch(bool has_command);

/* For the reader of a pipe: Ctrl-C ends the writer, whose last events are then still read. */
void signals_outlast_writer(void);

/* The stream that they stop, at once if one of them came before; NULL before it is closed. */
void signals_set_stream(struct sonde_stream *stream);

/* The flight recorder that SIGUSR2 asks for a snapshot; NULL before it is closed. */
void signals_set_recorder(struct sonde_recorder *recorder);

bool signals_interrupted(void);

#endif
