#include "cli/console.h"
#include "cli/options.h"
#include "cli/report_options.h"

struct report_settings {
    struct input input;
    struct sonde_report_options report;
    const char *output;
};

static struct sonde_error *print_report(struct report_settings *settings)
{
    FILE *file = NULL;
    TRY(output_open_for(&settings->input, settings->output, &file));
    struct sonde_error *error = sonde_report(settings->input.stream, &settings->report, file);
    return output_close(file, settings->output, error);
}

static struct sonde_error *run_report(struct invocation *invocation)
{
    struct report_settings *settings = invocation->settings;
    settings->report.functions = (const char *const *)invocation->operands;
    TRY(input_check_function_names(&settings->input, "report", invocation->operands));
    TRY(report_options_settle(&settings->report));
    settings->input.has_all_frames = settings->report.json;
    TRY(input_open_recording(&settings->input));
    struct sonde_error *error = print_report(settings);
    input_close(&settings->input, invocation);
    return error;
}

#define SETTING(member) offsetof(struct report_settings, member)

static const struct cli_option selection_options[] = {
    {'p', "pid", "PID,...", option_ids, SETTING(report.pids), "only the events of these processes"},
    {'t', "tid", "TID,...", option_ids, SETTING(report.tids), "only those of these threads"},
    MIN_DURATION_OPTION(SETTING(report.min_duration_ns)),
    {0},
};

static struct sonde_error *option_above(void *member, const char *text)
{
    TRY(option_nanoseconds(member, text));
    return *(uint64_t *)member ? NULL : error_new("every call is above 0");
}

static const struct cli_option slow_options[] = {
    {0, "slow", "FUNC", option_text, SETTING(report.slow),
     "how the slow calls of a %call probe or a span differ from its usual ones"},
    {0, "above", "TIME", option_above, SETTING(report.slow_above_ns),
     "which calls are slow, as in 5ms; a bare number is in ns (default: those beyond p99)"},
    {0},
};

static const struct cli_option report_options[] = {
    {'o', "output", "FILE", option_text, SETTING(output), "print here rather than to stdout"},
    {0, "strict", NULL, option_flag, SETTING(input.strict), STRICT_HELP},
    {'g', NULL, NULL, option_tree, SETTING(report.view), NULL},
    /* What perf has to be asked for is always so here. */
    {'f', "force", NULL, option_ignored, 0, NULL},
    {0, "stdio", NULL, option_ignored, 0, NULL},
    {0, "no-children", NULL, option_ignored, 0, NULL},
    {'n', "show-nr-samples", NULL, option_ignored, 0, NULL},
    {0},
};

const struct cli_command report_command = {
    .name = "report",
    .summary = "Summarise a recording",
    .usage = "[-i FILE] [OPTIONS] [FUNCTION...]",
    .description = "Adds a recording up as a table, a call tree, or each function with its "
                   "callers. Each FUNCTION is a glob that selects rows, or roots of the tree.",
    .groups =
        (const struct option_group[]){
            {"Input", recording_options, SETTING(input)},
            {NULL, range_options, SETTING(input)},
            {NULL, selection_options, 0},
            {"Spans", span_options, SETTING(input)},
            {"Grouping", grouping_options, SETTING(report)},
            {"Call graphs", graph_options, SETTING(report)},
            {"Slow calls", slow_options, 0},
            {"Output", report_options, 0},
            {NULL, table_options, SETTING(report)},
            {NULL, name_options, SETTING(input)},
            {NULL, frame_options, SETTING(input)},
            {0},
        },
    .examples =
        (const struct example[]){
            {"sonde report --slow handle_request", "What is different about the slow ones"},
            {"sonde report --min-duration 5ms", "Where the slow calls spend their time"},
            {"sonde report --tree --depth 5", "The top of the call tree"},
            {"sonde report --callers 'mem*'", "Who calls these functions"},
            {"sonde report --hist duration parse", "How long one function takes"},
            {"sonde report --per object", "Samples or calls by library"},
            {0},
        },
    .operands = OPERANDS_WORDS,
    .settings_size = sizeof(struct report_settings),
    .run = run_report,
};
