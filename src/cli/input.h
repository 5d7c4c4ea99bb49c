/* Where a command's events come from: SOURCES on a TARGET, or a recording. */
#ifndef CLI_INPUT_H
#define CLI_INPUT_H

#include "cli/command.h"

#include <sonde/sonde.h>

#define DEFAULT_RECORDING "sonde.data"

struct input {
    struct sonde_run_options run;
    const char *path;
    struct sonde_stream *stream;
    size_t warnings_shown;
};

/* Groups over a struct input. */
extern const struct cli_option source_options[], target_options[], recording_options[];

bool input_has_sources(const struct input *input);
bool input_has_target(const struct input *input, const struct invocation *invocation);

/* Each sets input->stream. The invocation's operands are the COMMAND. */
struct sonde_error *input_start_run(struct input *input, const struct invocation *invocation);
struct sonde_error *input_open_recording(struct input *input);
/* A run if sources or a target were given, else the recording. */
struct sonde_error *input_open(struct input *input, const struct invocation *invocation);

/* Prints the warnings, closes the stream if there is one, and sets the exit status. */
void input_close(struct input *input, struct invocation *invocation);

#endif
