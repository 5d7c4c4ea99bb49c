#include "cli/options.h"

#include <sonde/sonde.h>

static struct sonde_error *run_list(struct invocation *invocation)
{
    struct sonde_list_options *options = invocation->settings;
    options->size = sizeof *options;
    options->patterns = (const char *const *)invocation->operands;
    return sonde_list(options, stdout);
}

#define LIST(member) offsetof(struct sonde_list_options, member)

static const struct cli_option list_options[] = {
    {'v', "details", NULL, option_flag, LIST(details), "show the fields of tracepoints and probes"},
    {0, "encode", "EVENT,...", option_text, LIST(encode),
     "show how events are encoded for the kernel"},
    {0, "json", NULL, option_flag, LIST(json), "print JSON Lines"},
    {0},
};

static const struct example examples[] = {
    {"sonde list", "Everything"},
    {"sonde list -v 'sched:*'", "The scheduler's tracepoints, with their fields"},
    {"sonde list --encode L1-dcache-load-misses:u", "What an event's name stands for"},
    {0},
};

const struct cli_command list_command = {
    .name = "list",
    .summary = "Show the events that this machine offers to this user",
    .usage = "[GLOB]...",
    .description = "A word without * or ? is a part of a name, or a kind: software, hardware, "
                   "cache, pmu, breakpoint, tracepoint or probe.",
    .groups = (const struct option_group[]){{"Options", list_options, 0}, {0}},
    .examples = examples,
    .operands = OPERANDS_WORDS,
    .settings_size = sizeof(struct sonde_list_options),
    .run = run_list,
};
