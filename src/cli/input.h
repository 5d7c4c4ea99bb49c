/* Where a command's events come from: SOURCES on a TARGET, or a recording. */
#ifndef CLI_INPUT_H
#define CLI_INPUT_H

#include "cli/command.h"

#include <sonde/sonde.h>

#define DEFAULT_RECORDING "sonde.data"

struct time_range {
    uint64_t from_ns;
    uint64_t until_ns;
};

struct input {
    struct sonde_run_options run;
    const struct sonde_report_options *report; /* that the run is for, or NULL */
    struct sonde_script *script;               /* likewise */
    FILE *script_output;
    const char *path;
    struct time_range range;
    bool strict;
    bool no_bpf;
    bool is_verbose;
    bool full_names;
    bool native;
    bool has_all_frames; /* as JSON and recordings have: an interpreter's own are not folded */
    bool quiet;          /* no progress, and no word on how to end a run */
    struct sonde_stream *stream;
};

#define STRICT_HELP "fail if anything asked for matched nothing, or was skipped, lost or undecided"

/* Groups over a struct input. */
extern const struct cli_option source_options[], target_options[], recording_options[];
extern const struct cli_option range_options[], name_options[], span_options[], way_options[];
extern const struct cli_option frame_options[];

bool input_has_sources(const struct input *input);
bool input_has_target(const struct input *input, const struct invocation *invocation);

/* Each sets input->stream. The invocation's operands are the COMMAND. */
struct sonde_error *input_start_run(struct input *input, const struct invocation *invocation);
struct sonde_error *input_open_recording(struct input *input);
/* A run if sources or a target were given, else the recording. */
struct sonde_error *input_open(struct input *input, const struct invocation *invocation);

/* For a command whose words are functions: it is an easy slip to name the recording without -i. */
struct sonde_error *input_check_function_names(const struct input *input, const char *command,
                                               char **words);

/* Fails if writing to `path`, which may be NULL, would overwrite the recording. */
struct sonde_error *input_protect(const struct input *input, const char *path);

/* As output_open with stdout for its fallback, and with that guard. */
struct sonde_error *output_open_for(const struct input *input, const char *path, FILE **out);

/* Prints the warnings, closes the stream if there is one, and sets the exit status. */
void input_close(struct input *input, struct invocation *invocation);

#endif
