#include "cli/console.h"
#include "cli/options.h"
#include "cli/report_options.h"

#include <string.h>

struct diff_settings {
    struct input old, new;
    struct sonde_report_options report;
    const char *output;
};

static struct sonde_error *name_recordings(struct diff_settings *settings, char **words)
{
    if (words[0] && (!words[1] || words[2]))
        return error_hint(error_new("diff compares two recordings"), "Usage: sonde diff OLD NEW");
    settings->old.path = words[0] ? words[0] : DEFAULT_RECORDING ".old";
    settings->new.path = words[0] ? words[1] : DEFAULT_RECORDING;
    if (strcmp(settings->old.path, "-") == 0 && strcmp(settings->new.path, "-") == 0)
        return error_new("only one of the recordings can come from stdin");
    return NULL;
}

static struct sonde_error *compare(struct diff_settings *settings)
{
    TRY(input_open_recording(&settings->old));
    TRY(input_open_recording(&settings->new));
    TRY(input_protect(&settings->old, settings->output));
    FILE *file = NULL;
    TRY(output_open_for(&settings->new, settings->output, &file));
    struct sonde_error *error =
        sonde_diff(settings->old.stream, settings->new.stream, &settings->report, file);
    return output_close(file, settings->output, error);
}

static struct sonde_error *run_diff(struct invocation *invocation)
{
    struct diff_settings *settings = invocation->settings;
    settings->report.size = sizeof settings->report;
    TRY(name_recordings(settings, invocation->operands));
    settings->old.strict = settings->new.strict;
    settings->old.run = settings->new.run;
    struct sonde_error *error = compare(settings);
    input_close(&settings->old, invocation);
    input_close(&settings->new, invocation);
    return error;
}

#define SETTING(member) offsetof(struct diff_settings, member)

static const struct cli_option diff_options[] = {
    {0, "by", "FIELD,...", option_comma_list, SETTING(report.by),
     "a row for each value of a field"},
    {0, "per", "FIELD,...", option_comma_list, SETTING(report.per),
     "the same, with all the functions of a probe or event in one row"},
    {0, "sum", "FIELD", option_list, SETTING(report.sums), "compare the sum of a field"},
    {'s', "sort", "KEY", option_text, SETTING(report.sort),
     "what to compare first: count, total, self, sum, bytes, leaked, peak or wasted"},
    {0, "limit", "N", option_limit, SETTING(report.limit),
     "at most this many rows; 0 for all (default: a screenful on a terminal, else all)"},
    WRAPPER_OPTIONS(SETTING(report.wrappers), SETTING(report.no_fold)),
    {0, "all", NULL, option_flag, SETTING(report.all), "show the rows that did not change too"},
    {0, "strict", NULL, option_flag, SETTING(new.strict), STRICT_HELP},
    {'o', "output", "FILE", option_text, SETTING(output), "print here rather than to stdout"},
    {0, "json", NULL, option_flag, SETTING(report.json), "print JSON Lines"},
    {0},
};

const struct cli_command diff_command = {
    .name = "diff",
    .summary = "Compare two recordings",
    .usage = "[OPTIONS] [OLD NEW]",
    .description = "Shows what grew and what shrank, largest change first. Rows are matched by "
                   "name, so the recordings may be of different builds. By default they "
                   "are " DEFAULT_RECORDING ".old and " DEFAULT_RECORDING ".\n"
                   "`sonde view --diff OLD` shows the change as a flame graph.",
    .groups = (const struct option_group[]){{"Options", diff_options, 0},
                                            {NULL, name_options, SETTING(new)},
                                            {"Spans", span_options, SETTING(new)},
                                            {0}},
    .examples =
        (const struct example[]){
            {"sonde diff", "The last two recordings"},
            {"sonde diff --sort count before.data after.data", "What is called more often now"},
            {"sonde diff --sort leaked before.data after.data", "New leaks, from -e heap"},
            {0},
        },
    .operands = OPERANDS_WORDS,
    .settings_size = sizeof(struct diff_settings),
    .run = run_diff,
};
