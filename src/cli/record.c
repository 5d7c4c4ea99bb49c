#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/console.h"
#include "cli/input.h"
#include "cli/options.h"
#include "cli/signals.h"

#define TRIGGER_EVENT "snapshot"
#define USUAL_FLIGHT_BYTES (64U << 20)

struct record_settings {
    struct input input;
    const char *output;
    uint64_t flight_bytes;
    const char *const *triggers;
    bool quiet;
    bool json;
};

static void conclude_as_json(const char *path, uint64_t size, const struct sonde_summary *summary)
{
    SCOPED_BUFFER line = {0};
    json_open_line(&line, "summary");
    json_string(&line, "path", path);
    json_unsigned(&line, "bytes", size);
    json_unsigned(&line, "points", summary->points);
    json_unsigned(&line, "armed", summary->armed);
    json_unsigned(&line, "skipped", summary->skipped);
    json_unsigned(&line, "events", summary->events);
    json_unsigned(&line, "lost", summary->lost);
    json_bool(&line, "complete", summary->complete);
    json_close_line(&line);
    (void)fputs(buffer_string(&line), stderr);
}

static void conclude(const char *path, uint64_t size, const struct sonde_summary *summary)
{
    bool is_pipe = strcmp(path, "-") == 0;
    SCOPED_BUFFER text = {0};
    buffer_format(&text, "wrote %s event%s to %s (%s); ", units_count(summary->events).text,
                  plural(summary->events), is_pipe ? "stdout" : path, units_bytes(size).text);
    buffer_format(&text, "%s point%s armed, %s skipped; %s lost", units_count(summary->armed).text,
                  plural(summary->armed),
                  summary->skipped ? units_count(summary->skipped).text : "none",
                  summary->lost ? units_count(summary->lost).text : "nothing");
    if (summary->crashes)
        buffer_format(&text, "; %s process%s killed by a signal",
                      units_count(summary->crashes).text,
                      summary->crashes == 1 ? " was" : "es were");
    buffer_text(&text, is_pipe ? "" : "\nNext: sonde report");
    if (!is_pipe && strcmp(path, DEFAULT_RECORDING) != 0) {
        buffer_text(&text, " -i ");
        text_append_shell_word(&text, path);
    }
    buffer_text(&text, is_pipe ? "" : "  (or trace, or view)");
    console_note("%s", buffer_string(&text));
}

static struct sonde_error *prepare_flight(struct record_settings *settings,
                                          struct sonde_recorder *recorder)
{
    if (!settings->flight_bytes && !settings->triggers)
        return NULL;
    struct sonde_run_options *run = &settings->input.run;
    for (const char *const *trigger = settings->triggers; trigger && *trigger; trigger++)
        TRY(option_list(text_find_dots(*trigger) ? &run->spans : &run->probes,
                        text_format(TRIGGER_EVENT "=%s", *trigger)));
    sonde_recorder_keep_latest(recorder,
                               settings->flight_bytes ? settings->flight_bytes : USUAL_FLIGHT_BYTES,
                               settings->triggers ? TRIGGER_EVENT : NULL);
    signals_set_recorder(recorder);
    return NULL;
}

static struct sonde_error *record(struct record_settings *settings, struct invocation *invocation,
                                  struct sonde_recorder *recorder)
{
    /* What the command prints would land in the middle of the recording. */
    if (strcmp(settings->output, "-") == 0 && dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        return error_from_errno("cannot send the command's output to stderr");
    TRY(prepare_flight(settings, recorder));
    settings->input.has_all_frames = true;
    TRY(input_start_run(&settings->input, invocation));
    struct sonde_error *error = sonde_recorder_write(recorder, settings->input.stream);
    struct sonde_summary summary = {.size = sizeof summary};
    sonde_stream_summary(settings->input.stream, &summary);
    summary.events = sonde_recorder_events(recorder);
    input_close(&settings->input, invocation);
    if (!error && !settings->quiet)
        (settings->json ? conclude_as_json : conclude)(settings->output,
                                                       sonde_recorder_size(recorder), &summary);
    return error;
}

static struct sonde_error *run_record(struct invocation *invocation)
{
    struct record_settings *settings = invocation->settings;
    if (!settings->output)
        settings->output = DEFAULT_RECORDING;
    struct sonde_recorder *recorder = NULL;
    TRY(error_hint(sonde_recorder_open(settings->output, &recorder), "Name another file with -o."));
    struct sonde_error *error = record(settings, invocation, recorder);
    signals_set_recorder(NULL);
    sonde_recorder_close(recorder);
    return error;
}

#define SETTING(member) offsetof(struct record_settings, member)

static const struct cli_option record_options[] = {
    {'o', "output", "FILE", option_text, SETTING(output),
     "the recording (default " DEFAULT_RECORDING "); one that is there becomes FILE.old. With - "
     "it goes to stdout, and the command's stdout to stderr"},
    {'q', "quiet", NULL, option_flag, SETTING(quiet), "print only warnings and errors"},
    {0, "json", NULL, option_flag, SETTING(json), "print the closing summary as JSON"},
    {'i', NULL, NULL, option_flag, SETTING(input.run.no_inherit), NULL},
    {'f', "force", NULL, option_ignored, 0, NULL},
    {0},
};

static const struct cli_option flight_options[] = {
    {0, "flight", "SIZE", option_bytes, SETTING(flight_bytes),
     "hold only the latest events, in this much memory (as in 64M; a call takes about 6 bytes), "
     "and write them at the end, on SIGUSR2 and on --snapshot-on"},
    {0, "snapshot-on", "PROBE", option_list, SETTING(triggers),
     "write them whenever this probe fires, which for %call or a span, 'START .. END', is at its "
     "end"},
    {0},
};

const struct cli_command record_command = {
    .name = "record",
    .summary = "Write events to a recording",
    .usage = "[SOURCES] [OPTIONS] [--] COMMAND [ARGS]\n[SOURCES] [OPTIONS] -p PID",
    .description = "Writes every event to a file for report, trace, view, export and diff, which "
                   "need neither the program nor this machine. With no sources it samples the CPU "
                   "with stacks.",
    .groups =
        (const struct option_group[]){
            {"Sources", source_options, SETTING(input)},
            {"Spans", span_options, SETTING(input)},
            {"Target", target_options, SETTING(input)},
            {"Output", record_options, 0},
            {NULL, frame_options, SETTING(input)},
            {"Flight recorder", flight_options, 0},
            {0},
        },
    .examples =
        (const struct example[]){
            {"sonde record -P '*%call' -- ./app", "Every call of a program"},
            {"sonde record -- ./app", "A CPU profile"},
            {"sonde record -e heap -- ./app", "Every allocation, with its stack"},
            {"sonde record -e wall -p 1234", "Where the time goes, waiting included"},
            {"sonde record -a -e kernel-heap --duration 10", "The same for the kernel"},
            {"sonde record -g -e page-faults -P 'load_*%call' -p 1234 --duration 10",
             "Ten seconds of a live process, from two sources"},
            {"sonde record --flight 64M --snapshot-on 'serve%call if duration > 5000000' "
             "-P '*%call' -p 1234",
             "What led up to each request that took over 5 ms"},
            {0},
        },
    .operands = OPERANDS_COMMAND,
    .settings_size = sizeof(struct record_settings),
    .run = run_record,
};
