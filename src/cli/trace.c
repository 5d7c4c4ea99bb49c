#include "cli/console.h"
#include "cli/input.h"
#include "cli/options.h"

struct trace_settings {
    struct input input;
    struct sonde_trace_options trace;
    const char *output;
};

static struct sonde_error *trace_run(struct trace_settings *settings, struct invocation *invocation)
{
    FILE *file = NULL;
    TRY(output_open_for(&settings->input, settings->output, &file));
    settings->input.run.events_stand_alone = true;
    struct sonde_error *error = input_open(&settings->input, invocation);
    if (!error)
        error = sonde_trace(settings->input.stream, &settings->trace, file);
    return output_close(file, settings->output, error);
}

static struct sonde_error *trace_recording(struct trace_settings *settings)
{
    struct input *input = &settings->input;
    settings->trace.pids = input->run.pids;
    settings->trace.tids = input->run.tids;
    /* The lines themselves are the progress. */
    input->quiet = !settings->output && !settings->trace.last;
    TRY(input_open_recording(input));
    FILE *file = NULL;
    TRY(output_open_for(input, settings->output, &file));
    struct sonde_error *error = sonde_trace(input->stream, &settings->trace, file);
    return output_close(file, settings->output, error);
}

/* Without sources, -p and -t select from the recording rather than attach. */
static bool is_live(const struct input *input, const struct invocation *invocation)
{
    struct input others = *input;
    others.run.pids = others.run.tids = NULL;
    return input_has_sources(input) || input_has_target(&others, invocation);
}

static struct sonde_error *run_trace(struct invocation *invocation)
{
    struct trace_settings *settings = invocation->settings;
    settings->trace.size = sizeof settings->trace;
    settings->input.has_all_frames = settings->trace.json;
    struct sonde_error *error = is_live(&settings->input, invocation)
                                    ? trace_run(settings, invocation)
                                    : trace_recording(settings);
    input_close(&settings->input, invocation);
    return error;
}

#define SETTING(member) offsetof(struct trace_settings, member)

static const struct cli_option filter_options[] = {
    {'D', "depth", "N", option_positive, SETTING(trace.depth), "only this many levels of calls"},
    {0, "min-duration", "TIME", option_nanoseconds, SETTING(trace.min_duration_ns),
     "only calls that take at least this long, as in 50us or 2ms; a bare number is in ns"},
    {0, "last", "N", option_positive, SETTING(trace.last),
     "only the last N events, printed at the end"},
    {0},
};

static const struct cli_option output_options[] = {
    {'o', "output", "FILE", option_text, SETTING(output), "print here rather than to stdout"},
    {0, "ns", NULL, option_flag, SETTING(trace.nanoseconds), "print times to the nanosecond"},
    {0, "json", NULL, option_flag, SETTING(trace.json), "print JSON Lines"},
    {0},
};

const struct cli_command trace_command = {
    .name = "trace",
    .alias = "script",
    .summary = "Print events in time order, live or from a recording",
    .usage = "[-i FILE] [OPTIONS]\nSOURCES [OPTIONS] [--] COMMAND [ARGS]\nSOURCES [OPTIONS] -p PID",
    .description = "Prints a line for each event, with calls indented and timed. Without sources "
                   "it reads a recording, and then -p and -t select processes and threads from it.",
    .groups =
        (const struct option_group[]){
            {"Recording", recording_options, SETTING(input)},
            {NULL, range_options, SETTING(input)},
            {"Sources", source_options, SETTING(input)},
            {"Spans", span_options, SETTING(input)},
            {"Target", target_options, SETTING(input)},
            {"Filters", filter_options, 0},
            {"Output", output_options, 0},
            {NULL, name_options, SETTING(input)},
            {NULL, frame_options, SETTING(input)},
            {0},
        },
    .examples =
        (const struct example[]){
            {"sonde trace -P '*%call' --depth 3 -- ./app", "The outer calls of a program"},
            {"sonde trace -P 'parse.c:285 name len if len > 4096' -p 1234",
             "A printf without a rebuild"},
            {"sonde trace -P '*%call' --last 20 -- ./app", "What ran before a crash"},
            {"sonde trace --min-duration 1ms --tid 1235", "The slow calls of one recorded thread"},
            {"sonde trace --time 1.5,2 --json", "Half a second of a recording, for a script"},
            {0},
        },
    .operands = OPERANDS_COMMAND,
    .settings_size = sizeof(struct trace_settings),
    .run = run_trace,
};
