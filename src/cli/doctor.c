#include "cli/options.h"

#include <sonde/sonde.h>

struct doctor_settings {
    bool json;
};

static struct sonde_error *run_doctor(struct invocation *invocation)
{
    const struct doctor_settings *settings = invocation->settings;
    return sonde_doctor(settings->json, stdout);
}

static const struct cli_option doctor_options[] = {
    {0, "json", NULL, option_flag, offsetof(struct doctor_settings, json), "print JSON Lines"},
    {0},
};

const struct cli_command doctor_command = {
    .name = "doctor",
    .summary = "Show what works here, what does not, and what would mend it",
    .usage = "",
    .description = "Each feature is tried as this user. Nothing is changed.",
    .groups = (const struct option_group[]){{"Options", doctor_options, 0}, {0}},
    .examples = (const struct example[]){{"sonde doctor", "Check this machine"}, {0}},
    .settings_size = sizeof(struct doctor_settings),
    .run = run_doctor,
};
