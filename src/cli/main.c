#include "cli/console.h"
#include "cli/help.h"
#include "cli/limits.h"
#include "cli/options.h"
#include "cli/signals.h"

#include <fcntl.h>
#include <string.h>

extern const struct cli_command stat_command;
extern const struct cli_command record_command;
extern const struct cli_command report_command;
extern const struct cli_command annotate_command;
extern const struct cli_command trace_command;
extern const struct cli_command run_command;
extern const struct cli_command top_command;
extern const struct cli_command stack_command;
extern const struct cli_command diff_command;
extern const struct cli_command view_command;
extern const struct cli_command export_command;
extern const struct cli_command probe_command;
extern const struct cli_command list_command;
extern const struct cli_command doctor_command;
extern const struct cli_command help_command;

// clang-format off
const struct cli_command *const cli_commands[] = {
    &stat_command,
    &record_command,
    &report_command,
    &annotate_command,
    &trace_command,
    &run_command,
    &top_command,
    &stack_command,
    &diff_command,
    &view_command,
    &export_command,
    &probe_command,
    &list_command,
    &doctor_command,
    &help_command,
    NULL,
};
// clang-format on

/* As in env(1) and the shells, so that they differ from what a command is likely to give. */
enum {
    STATUS_FAILED_WITH_COMMAND = 125,
    STATUS_NOT_EXECUTABLE = 126,
    STATUS_NOT_FOUND = 127,
};

static int report_failure(struct sonde_error *error, bool has_command)
{
    enum sonde_error_kind kind = sonde_error_kind(error);
    console_error(error);
    sonde_error_free(error);
    if (kind == SONDE_ERROR_COMMAND_NOT_FOUND)
        return STATUS_NOT_FOUND;
    if (kind == SONDE_ERROR_COMMAND_NOT_EXECUTABLE)
        return STATUS_NOT_EXECUTABLE;
    return has_command ? STATUS_FAILED_WITH_COMMAND : EXIT_FAILURE;
}

static int invoke(const struct cli_command *command, char **words)
{
    /* Static, because what the options allocate is in use until the process ends. */
    static struct invocation invocation;
    invocation.settings = memory_zeroed(1, command->settings_size);
    bool wants_help = false;
    struct sonde_error *error = options_parse(command, words, &invocation, &wants_help);
    bool has_command = command->operands >= OPERANDS_COMMAND && invocation.operands[0];
    if (!error && has_command)
        limits_watch_memory(STATUS_FAILED_WITH_COMMAND);
    if (!error && wants_help)
        help_for_command(command);
    else if (!error)
        error = command->run(&invocation);
    error = output_close(stdout, "-", error);

    /* A reader such as head(1) that has seen enough is no failure. */
    if (error && sonde_error_kind(error) == SONDE_ERROR_OUTPUT_CLOSED)
        sonde_error_free(TAKE(error));
    error = error_first(error, TAKE(invocation.failure));
    if (!error)
        return invocation.exit_status;
    enum sonde_error_kind kind = sonde_error_kind(error);
    int status = report_failure(error, has_command);
    return command->failure_status ? command->failure_status(invocation.settings, kind) : status;
}

/* Else a file that we open would take the place of a closed one, and get our messages. */
static void hold_standard_descriptors(void)
{
    int fd;
    while ((fd = open("/dev/null", O_RDWR | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
        continue;
    cleanup_fd(&fd);
}

static int run_words(void *data)
{
    char **argv = data;
    if (!argv[0] || !argv[1]) {
        help_overview(stderr);
        return EXIT_FAILURE;
    }
    const char *name = argv[1];
    if (strcmp(name, "--version") == 0 || strcmp(name, "version") == 0) {
        printf("sonde %s\n", SONDE_VERSION);
        struct sonde_error *error = output_close(stdout, "-", NULL);
        return error ? report_failure(error, false) : EXIT_SUCCESS;
    }
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0)
        name = "help";
    const struct cli_command *command = NULL;
    struct sonde_error *error = command_find(name, &command);
    return error ? report_failure(error, false) : invoke(command, argv + 2);
}

int main(int argc, char **argv)
{
    (void)argc;
    hold_standard_descriptors();
    signals_init();
    limits_watch_memory(EXIT_FAILURE);
    return limits_run_with_stack(run_words, argv);
}
