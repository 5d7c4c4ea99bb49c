#include "cli/console.h"
#include "cli/input.h"
#include "cli/options.h"

#include <string.h>

struct run_settings {
    struct input input;
    struct sonde_script_options script;
    const char *output;
    const char *command; /* of -c */
    bool lists;
    bool is_verbose;
    bool hides_warnings;
};

static void show_warnings(void *unused, const struct sonde_stream *stream)
{
    (void)unused;
    console_warnings(stream, true);
}

static void show_probe(void *unused, const char *probe, enum sonde_script_side side)
{
    static const char *const sides[] = {"sonde", "the program", "the kernel"};
    (void)unused;
    console_note("attaching %s, which runs in %s", probe, sides[side]);
}

/* As in bpftrace, there is no shell and no quoting. */
static struct sonde_error *split_command(const char *text, struct invocation *invocation)
{

    const char *const *words = NULL;
    for (char *rest = text_copy(text), *word; (word = strsep(&rest, " \t"));)
        if (*word)
            TRY(option_list(&words, word));
    invocation->operands = words ? (char **)words : invocation->operands;
    return words ? NULL : error_new("-c needs a command");
}

/* With -c, `--` only ends the options, as in bpftrace: the words after it are like those before. */
static struct sonde_error *join_words(struct invocation *invocation)
{
    const char *const *words = NULL;
    for (char **word = invocation->words; *word; word++)
        TRY(option_list(&words, *word));
    for (; *invocation->operands; invocation->operands++)
        TRY(option_list(&words, *invocation->operands));
    invocation->words = words ? (char **)words : invocation->words;
    return NULL;
}

static struct sonde_error *open_script(struct run_settings *settings, struct invocation *invocation)
{
    if (settings->command)
        TRY(join_words(invocation));
    struct sonde_script_options *options = &settings->script;
    char **words = invocation->words;
    if (!options->text && !words[0])
        return error_hint(
            error_new("there is no script"),
            "Give its file, or the script itself after -e. `sonde run -l` lists those "
            "that come with sonde.");
    if (settings->command)
        TRY(split_command(settings->command, invocation));
    if (settings->input.path && input_has_target(&settings->input, invocation))
        return error_new("-i reads a recording, so it cannot go with a target");
    if (!settings->input.path && (settings->input.range.from_ns || settings->input.range.until_ns))
        return error_new("--time selects part of a recording, which -i names");
    options->size = sizeof *options;
    options->path = options->text ? NULL : *words++;
    options->parameters = (const char *const *)words;
    options->over_recording = settings->input.path;
    const struct sonde_run_options *run = &settings->input.run;
    options->system_wide =
        !settings->input.path && (run->all_cpus || run->cpus || run->cgroup ||
                                  !input_has_target(&settings->input, invocation));
    options->ends_command = settings->command;
    options->has_warned = show_warnings;
    options->has_attached = settings->is_verbose ? show_probe : NULL;
    return sonde_script_open(options, &settings->input.script);
}

static struct sonde_error *follow_script(struct run_settings *settings,
                                         struct invocation *invocation)
{
    struct input *input = &settings->input;
    input->quiet = true;
    if (input->path)
        TRY(input_open_recording(input));
    TRY(input->path ? output_open_for(input, settings->output, &input->script_output)
                    : output_open(settings->output, stdout, &input->script_output));
    struct sonde_error *error = input->path ? NULL : input_start_run(input, invocation);
    if (!error)
        error = sonde_script_run(input->script, input->stream, input->script_output);
    return output_close(input->script_output, settings->output, error);
}

static struct sonde_error *run_script(struct invocation *invocation)
{
    struct run_settings *settings = invocation->settings;
    if (settings->lists && invocation->words[0] && invocation->words[1])
        return error_new("-l takes one pattern; put it in quotes");
    if (settings->lists && settings->script.text)
        return error_new("-l takes a pattern such as 'uprobe:./app:*', and no script; -v names a "
                         "script's probes as it runs");
    if (settings->lists)
        return sonde_script_list(invocation->words[0], settings->is_verbose, stdout);
    if (settings->hides_warnings)
        console_hide_warnings();
    TRY(open_script(settings, invocation));
    struct sonde_error *error = follow_script(settings, invocation);
    input_close(&settings->input, invocation);
    int status = sonde_script_exit_status(settings->input.script);
    if (status >= 0 || settings->command)
        invocation->exit_status = MAX(status, 0);
    sonde_script_close(TAKE(settings->input.script));
    return error;
}

static struct sonde_error *option_format(void *member, const char *text)
{
    *(bool *)member = strcmp(text, "json") == 0;
    return *(bool *)member || strcmp(text, "text") == 0
               ? NULL
               : error_new("the formats are text and json");
}

static struct sonde_error *option_buffering(void *member, const char *text)
{
    *(bool *)member = strcmp(text, "full") == 0;
    return *(bool *)member || strcmp(text, "line") == 0 || strcmp(text, "none") == 0
               ? NULL
               : error_new("the modes are line, none and full");
}

#define SETTING(member) offsetof(struct run_settings, member)

static const struct cli_option script_options[] = {
    {'e', "program", "PROGRAM", option_text, SETTING(script.text),
     "the script itself, in place of a file"},
    {'I', "include-dir", "FOLDER", option_list, SETTING(script.include_folders),
     "where #include looks too"},
    {0, "include", "FILE", option_list, SETTING(script.includes), "read this header first"},
    {0, "unsafe", NULL, option_flag, SETTING(script.unsafe),
     "allow override, set_errno, delay, signal and system"},
    {'l', "list", NULL, option_flag, SETTING(lists),
     "list the scripts that come with sonde, or the probes that a PATTERN matches"},
    {'c', "command", "'COMMAND'", option_text, SETTING(command),
     "as a command after --, but split at spaces, and ended with SIGTERM if the script ends first"},
    {0, "usdt-file-activation", NULL, option_ignored, 0, NULL},
    {'k', NULL, NULL, option_ignored, 0, NULL},
    {0},
};

static const struct cli_option output_options[] = {
    {'f', "format", "text|json", option_format, SETTING(script.json), "how to print"},
    {0, "json", NULL, option_flag, SETTING(script.json), "the same as -f json"},
    {'o', "output", "FILE", option_text, SETTING(output), "print here rather than to stdout"},
    {'B', "buffering", "line|none|full", option_buffering, SETTING(script.holds_output),
     "with full, write only in large pieces"},
    {'q', "quiet", NULL, option_flag, SETTING(script.quiet),
     "leave out the line that counts the probes"},
    {'v', "verbose", NULL, option_flag, SETTING(is_verbose),
     "name each probe, and where it runs; with -l, show arguments, or a script's text"},
    {0, "no-warnings", NULL, option_flag, SETTING(hides_warnings), "print no warnings"},
    {0},
};

static const struct cli_option script_recording_options[] = {
    {'i', "input", "FILE", option_text, offsetof(struct input, path),
     "run over this recording (- is stdin)"},
    {0},
};

const struct cli_command run_command = {
    .name = "run",
    .summary = "Run a script in bpftrace's language, on a program or over a recording",
    .usage = "FILE [ARG]... [OPTIONS] [-- COMMAND [ARGS]]\n-e PROGRAM [ARG]... [OPTIONS] [-- "
             "COMMAND [ARGS]]\n"
             "-l [PATTERN]",
    .description =
        "Probes run inside the target, need no root, and can name its variables. FILE may "
        "be the name of a script that comes with sonde. The ARGs are the script's $1, $2 "
        "and so on. sonde-scripts(7) teaches the language.",
    .groups =
        (const struct option_group[]){
            {"Script", script_options, 0},
            {"Target", target_options, SETTING(input)},
            {"Recording", script_recording_options, SETTING(input)},
            {NULL, range_options, SETTING(input)},
            {"Spans", span_options, SETTING(input)},
            {"Output", output_options, 0},
            {0},
        },
    .examples =
        (const struct example[]){
            {"sonde run -e 'uprobe:libc:malloc { @[ustack(3)] = hist(arg0); }' -- ./app",
             "The sizes that each caller allocates"},
            {"sonde run -e 'at:\"handle%call\" /duration > 5ms/ { @[request->path] = count(); }' "
             "-p 1234",
             "Which requests are slow, by the program's own variables"},
            {"sonde run -e 'event:\"heap\" { @[args.op] = sum(args.size); }' -i sonde.data",
             "The same language over a recording"},
            {"sonde run latency parse -- ./app", "One of the scripts that come with sonde"},
            {0},
        },
    .operands = OPERANDS_WORDS_AND_COMMAND,
    .settings_size = sizeof(struct run_settings),
    .run = run_script,
};
