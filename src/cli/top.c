#include "base/clock.h"
#include "cli/options.h"
#include "cli/report_options.h"

#include <locale.h>

#define ROWS_WITHOUT_A_SCREEN 20

struct top_settings {
    struct input input;
    struct sonde_report_options report;
    bool plain;
};

static struct sonde_error *run_top(struct invocation *invocation)
{
    struct top_settings *settings = invocation->settings;
    struct sonde_report_options *report = &settings->report;
    struct sonde_run_options *run = &settings->input.run;
    bool has_screen = !settings->plain && !report->json && sonde_top_suits(stdout);
    if (!report->interval_ns)
        report->interval_ns = NS_PER_SECOND;
    if (!report->limit && !report->json && !report->all)
        report->limit = ROWS_WITHOUT_A_SCREEN;
    TRY(report_options_settle(report));
    TRY(report_prepare_run(report, run));
    /* Counters are sampled here, to show where they count. */
    run->probes_may_change = true;
    run->counts_suffice &= (input_has_sources(&settings->input) || run->spans) && !run->events;
    settings->input.report = report;
    settings->input.quiet = has_screen;
    /* All of sonde's output is UTF-8, which ncurses would spell out in any other locale. */
    if (has_screen && !setlocale(LC_CTYPE, "C.UTF-8"))
        (void)setlocale(LC_CTYPE, "");

    TRY(input_start_run(&settings->input, invocation));
    struct sonde_error *error =
        (has_screen ? sonde_top : sonde_report)(settings->input.stream, report, stdout);
    input_close(&settings->input, invocation);
    return error;
}

#define SETTING(member) offsetof(struct top_settings, member)

static const struct cli_option top_options[] = {
    {'d', "delay", "SECONDS", option_seconds, SETTING(report.interval_ns),
     "the time between refreshes (default 1)"},
    {'I', "interval-print", "MS", option_milliseconds, SETTING(report.interval_ns), NULL},
    {0, "stdio", NULL, option_flag, SETTING(plain),
     "print a table for each interval, as when stdout is not a terminal"},
    {0},
};

const struct cli_command top_command = {
    .name = "top",
    .summary = "Watch the table live, in the terminal",
    .usage = "[SOURCES] [OPTIONS] -p PID\n[SOURCES] [OPTIONS] [--] COMMAND [ARGS]",
    .description = "Shows rates and times as they happen, with sorting, search, and each row's "
                   "callers and histogram; ? lists the keys. With no sources it samples the CPU "
                   "with stacks.",
    .groups =
        (const struct option_group[]){
            {"Sources", source_options, SETTING(input)},
            {NULL, way_options, SETTING(input)},
            {"Spans", span_options, SETTING(input)},
            {"Target", target_options, SETTING(input)},
            {"Grouping", grouping_options, SETTING(report)},
            {"Output", top_options, 0},
            {NULL, table_options, SETTING(report)},
            {NULL, name_options, SETTING(input)},
            {NULL, frame_options, SETTING(input)},
            {0},
        },
    .examples =
        (const struct example[]){
            {"sonde top -p 1234", "Where a process spends its time"},
            {"sonde top -P '*%call' -p 1234", "Every function's rate and latency"},
            {"sonde top -e heap -- ./server", "Live bytes by allocation site"},
            {0},
        },
    .operands = OPERANDS_COMMAND,
    .settings_size = sizeof(struct top_settings),
    .run = run_top,
};
