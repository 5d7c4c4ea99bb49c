#include "cli/conversion.h"
#include "cli/options.h"

struct export_settings {
    struct input input;
    struct sonde_export_options export;
};

static struct sonde_error *run_export(struct invocation *invocation)
{
    struct export_settings *settings = invocation->settings;
    struct sonde_export_options *options = &settings->export;
    options->size = sizeof *options;
    TRY(sonde_export_check(options));
    struct sonde_error *error = conversion_open(&settings->input, invocation, options->path);
    if (!error)
        error = sonde_export(settings->input.stream, options);
    input_close(&settings->input, invocation);
    return error;
}

#define EXPORT(member) offsetof(struct export_settings, export.member)

static const struct cli_option export_options[] = {
    {'f', "format", "FORMAT", option_text, EXPORT(format),
     "perfetto, chrome, pprof, folded, callgrind or lcov"},
    {'o', "output", "FILE", option_text, EXPORT(path), "write here (default: stdout)"},
    {0, "measure", "NAME", option_text, EXPORT(measure),
     "what folded, pprof and callgrind weigh, such as time, calls or inuse_space"},
    WRAPPER_OPTIONS(EXPORT(wrappers), EXPORT(no_fold)),
    {0},
};

const struct cli_command export_command = {
    .name = "export",
    .summary = "Convert a recording for other tools",
    .usage = "--format FORMAT [-i FILE] [-o FILE]\n"
             "--format FORMAT -o FILE SOURCES TARGET",
    .description =
        "perfetto and chrome hold every event on a timeline. pprof, folded and callgrind "
        "hold totals by stack. lcov holds how often each probed line ran.",
    .groups =
        (const struct option_group[]){
            {"Options", export_options, 0},
            {NULL, frame_options, offsetof(struct export_settings, input)},
            {"Recording", recording_options, offsetof(struct export_settings, input)},
            {"Range", range_options, offsetof(struct export_settings, input)},
            {"Sources", source_options, offsetof(struct export_settings, input)},
            {"Spans", span_options, offsetof(struct export_settings, input)},
            {"Target", target_options, offsetof(struct export_settings, input)},
            {0},
        },
    .examples =
        (const struct example[]){
            {"sonde export --format perfetto -o trace.pftrace", "For ui.perfetto.dev"},
            {"sonde export --format pprof -o profile.pb.gz", "For go tool pprof"},
            {"sonde export --format lcov -o lines.info -P '*.c:*' -- ./tests",
             "Line coverage with no rebuild"},
            {0},
        },
    .operands = OPERANDS_COMMAND,
    .settings_size = sizeof(struct export_settings),
    .run = run_export,
};
