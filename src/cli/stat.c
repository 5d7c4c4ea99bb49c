#include "cli/console.h"
#include "cli/options.h"
#include "cli/report_options.h"
#include "cli/signals.h"

struct stat_settings {
    struct input input;
    struct sonde_report_options report;
    const char *output;
    bool appends;
    uint64_t repeats;
};

static struct sonde_error *measure(struct stat_settings *settings, struct invocation *invocation,
                                   FILE *file)
{
    TRY(input_start_run(&settings->input, invocation));
    struct sonde_error *error = sonde_report(settings->input.stream, &settings->report, file);
    input_close(&settings->input, invocation);
    return error;
}

static struct sonde_error *measure_repeatedly(struct stat_settings *settings,
                                              struct invocation *invocation, FILE *file)
{
    if (!invocation->operands[0])
        return error_new("-r repeats a command, and none was given");
    struct sonde_series *series = NULL;
    TRY(sonde_series_new(&settings->report, &series));
    struct sonde_error *error = NULL;
    for (uint64_t run = 0; run < settings->repeats && !error && !signals_interrupted(); run++) {
        error = input_start_run(&settings->input, invocation);
        if (!error)
            error = sonde_series_add(series, settings->input.stream);
        input_close(&settings->input, invocation);
    }
    if (!error)
        error = sonde_series_print(series, file);
    sonde_series_free(series);
    return error;
}

static struct sonde_error *run_stat(struct invocation *invocation)
{
    struct stat_settings *settings = invocation->settings;
    settings->input.has_all_frames = settings->report.json;
    TRY(report_options_settle(&settings->report));
    TRY(report_prepare_run(&settings->report, &settings->input.run));
    settings->input.report = &settings->report;
    FILE *file = NULL;
    TRY((settings->appends ? output_open_at_end : output_open)(settings->output, stderr, &file));
    struct sonde_error *error =
        (settings->repeats > 1 ? measure_repeatedly : measure)(settings, invocation, file);
    return output_close(file, settings->output, error);
}

#define SETTING(member) offsetof(struct stat_settings, member)

static const struct cli_option stat_options[] = {
    {'o', "output", "FILE", option_text, SETTING(output), "print here rather than to stderr"},
    {0, "append", NULL, option_flag, SETTING(appends), "add to the file of -o"},
    MIN_DURATION_OPTION(SETTING(report.min_duration_ns)),
    {'d', "detailed", NULL, option_flag, SETTING(input.run.cache_counters),
     "count cache loads and misses too, beside the default counters"},
    {'I', "interval-print", "MS", option_milliseconds, SETTING(report.interval_ns),
     "print a table this often"},
    {'r', "repeat", "N", option_positive, SETTING(repeats),
     "run the command N times, and print the means with their errors"},
    {'x', "field-separator", "TEXT", option_text, SETTING(report.separator),
     "print separated fields, as perf stat does"},
    {'i', NULL, NULL, option_flag, SETTING(input.run.no_inherit), NULL},
    {0},
};

const struct cli_command stat_command = {
    .name = "stat",
    .summary = "Count and time events, with no recording",
    .usage = "[SOURCES] [OPTIONS] [--] COMMAND [ARGS]\n[SOURCES] [OPTIONS] -p PID",
    .description = "Counts every hit of each probe exactly, and with %call times it too. With no "
                   "sources it counts the usual CPU and kernel counters. The table goes to stderr.",
    .groups =
        (const struct option_group[]){
            {"Sources", source_options, SETTING(input)},
            {NULL, way_options, SETTING(input)},
            {"Spans", span_options, SETTING(input)},
            {"Target", target_options, SETTING(input)},
            {"Grouping", grouping_options, SETTING(report)},
            {"Call graphs", graph_options, SETTING(report)},
            {"Output", stat_options, 0},
            {NULL, table_options, SETTING(report)},
            {NULL, name_options, SETTING(input)},
            {NULL, frame_options, SETTING(input)},
            {0},
        },
    .examples =
        (const struct example[]){
            {"sonde stat -P 'libsqlite3*!*' -- sqlite3 :memory: 'select 1'",
             "Count every function of a library"},
            {"sonde stat -P '*%call' -- ./app", "Time every function of a program"},
            {"sonde stat -P 'malloc size=$arg1' --hist size -- ./app", "The sizes of allocations"},
            {"sonde stat -P write --by stack -- ./app", "Who writes"},
            {"sonde stat -P 'lookup%call' --hist duration -p 1234", "Latency in a live process"},
            {"sonde stat --span 'accept4%return key=$retval .. close key=$arg1' -- ./server",
             "How long connections last"},
            {0},
        },
    .operands = OPERANDS_COMMAND,
    .settings_size = sizeof(struct stat_settings),
    .run = run_stat,
};
