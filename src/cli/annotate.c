#include "cli/console.h"
#include "cli/input.h"
#include "cli/options.h"

struct annotate_settings {
    struct input input;
    struct sonde_annotate_options annotate;
    const char *output;
};

static struct sonde_error *print_functions(struct annotate_settings *settings)
{
    FILE *file = NULL;
    TRY(output_open_for(&settings->input, settings->output, &file));
    struct sonde_error *error = sonde_annotate(settings->input.stream, &settings->annotate, file);
    return output_close(file, settings->output, error);
}

static struct sonde_error *run_annotate(struct invocation *invocation)
{
    struct annotate_settings *settings = invocation->settings;
    settings->annotate.size = sizeof settings->annotate;
    for (char **word = invocation->operands; *word; word++)
        TRY(option_list(&settings->annotate.functions, *word));
    TRY(input_check_function_names(&settings->input, "annotate", invocation->operands));
    settings->input.native = true;
    TRY(input_open_recording(&settings->input));
    struct sonde_error *error = print_functions(settings);
    input_close(&settings->input, invocation);
    return error;
}

static struct sonde_error *option_syntax(void *member, const char *text)
{
    *(bool *)member = strcmp(text, "intel") == 0;
    return *(bool *)member || strcmp(text, "att") == 0
               ? NULL
               : error_new("'%s' is neither att nor intel", text);
}

#define SETTING(member) offsetof(struct annotate_settings, member)

static const struct cli_option selection_options[] = {
    {'e', "event", "NAME", option_text, SETTING(annotate.event), "only the samples of this event"},
    {'p', "pid", "PID,...", option_ids, SETTING(annotate.pids),
     "only the events of these processes"},
    {'t', "tid", "TID,...", option_ids, SETTING(annotate.tids), "only those of these threads"},
    {'s', "symbol", "FUNCTION", option_list, SETTING(annotate.functions), NULL},
    {0},
};

static const struct cli_option annotate_options[] = {
    {0, "no-source", NULL, option_flag, SETTING(annotate.no_source), "only the instructions"},
    {0, "no-instructions", NULL, option_flag, SETTING(annotate.no_instructions), "only the source"},
    {0, "source-dir", "DIR", option_text, SETTING(annotate.source_folder),
     "where the source is now, if the program was built elsewhere"},
    {'M', "disassembler-style", "STYLE", option_syntax, SETTING(annotate.intel_syntax),
     "att (the default) or intel"},
    {0, "all", NULL, option_flag, SETTING(annotate.all),
     "on a terminal, show the long stretches without samples too"},
    {0, "strict", NULL, option_flag, SETTING(input.strict), STRICT_HELP},
    {'o', "output", "FILE", option_text, SETTING(output), "print here rather than to stdout"},
    {0, "json", NULL, option_flag, SETTING(annotate.json), "print JSON Lines"},
    /* What perf has to be asked for is always so here. */
    {'f', "force", NULL, option_ignored, 0, NULL},
    {0, "stdio", NULL, option_ignored, 0, NULL},
    {'l', "print-line", NULL, option_ignored, 0, NULL},
    {'n', "show-nr-samples", NULL, option_ignored, 0, NULL},
    {0},
};

const struct cli_command annotate_command = {
    .name = "annotate",
    .summary = "Show a function's lines and instructions, with their samples",
    .usage = "[-i FILE] [OPTIONS] [FUNCTION...]",
    .description =
        "Lists the source and the instructions of each FUNCTION, which is a glob and may "
        "be inlined, with their shares of its samples. Lines that were probed also show "
        "how often they ran. Without a FUNCTION, it takes the one with most samples.",
    .groups =
        (const struct option_group[]){
            {"Input", recording_options, SETTING(input)},
            {NULL, range_options, SETTING(input)},
            {NULL, selection_options, 0},
            {"Spans", span_options, SETTING(input)},
            {"Output", annotate_options, 0},
            {NULL, name_options, SETTING(input)},
            {0},
        },
    .examples =
        (const struct example[]){
            {"sonde annotate", "The hottest function of the last recording"},
            {"sonde annotate -i perf.data --no-instructions parse",
             "The hot lines of one function"},
            {0},
        },
    .operands = OPERANDS_WORDS,
    .settings_size = sizeof(struct annotate_settings),
    .run = run_annotate,
};
