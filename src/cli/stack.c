#include "cli/console.h"
#include "cli/options.h"

#include <sonde/sonde.h>

static void warn(void *unused, const char *text)
{
    (void)unused;
    console_note("warning: %s", text);
}

static struct sonde_error *run_stack(struct invocation *invocation)
{
    struct sonde_stack_options *options = invocation->settings;
    options->size = sizeof *options;
    options->warn = warn;
    for (char **word = invocation->operands; *word; word++)
        TRY(error_prefix(option_ids(&options->pids, *word), "%s", *word));
    return sonde_stack(options, stdout);
}

#define STACK(member) offsetof(struct sonde_stack_options, member)

static const struct cli_option stack_options[] = {
    {'p', "pid", "PID,...", option_ids, STACK(pids), "the processes to look at"},
    {0, "descendants", NULL, option_flag, STACK(descendants), "also the processes below those"},
    {0, "locals", NULL, option_flag, STACK(locals),
     "show the parameters and local variables of each frame"},
    {0, "native", NULL, option_flag, STACK(native),
     "native stacks alone, without the frames of Python"},
    {0, "json", NULL, option_flag, STACK(json), "print JSON Lines"},
    {0},
};

static const struct example examples[] = {
    {"sonde stack -p 1234", "Why does it hang?"},
    {"sonde stack -p 1234 --locals", "The same, with the values of variables"},
    {"sonde stack -p 1234 --descendants", "A server and its workers, or a build and its commands"},
    {0},
};

const struct cli_command stack_command = {
    .name = "stack",
    .summary = "Show where every thread is now, what it waits for, and any deadlock",
    .usage = "-p PID [OPTION]...",
    .description = "Threads with equal stacks are shown together. A thread that sleeps is read "
                   "without waking it, and one that runs is stopped for a moment.",
    .groups = (const struct option_group[]){{"Options", stack_options, 0}, {0}},
    .examples = examples,
    .operands = OPERANDS_WORDS,
    .settings_size = sizeof(struct sonde_stack_options),
    .run = run_stack,
};
