#include "cli/console.h"
#include "cli/limits.h"
#include "cli/options.h"
#include "cli/report_options.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define STATUS_NOT_JUDGED 2

struct diff_settings {
    struct input old, new;
    struct sonde_report_options report;
    const char *const *limits;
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

/* Leaves the byte where it is. Returns EOF if there is none, or no way to look at it. */
static int peek_at_first_byte(int fd)
{
    uint8_t byte;
    off_t offset = lseek(fd, 0, SEEK_CUR);
    if (offset >= 0)
        return pread(fd, &byte, 1, offset) == 1 ? byte : EOF;
    if (recv(fd, &byte, 1, MSG_PEEK) == 1)
        return byte;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return EOF;
    SCOPED_FD int reading_end = ends[0];
    SCOPED_FD int writing_end = ends[1];
    return tee(fd, writing_end, 1, 0) == 1 && read(reading_end, &byte, 1) == 1 ? byte : EOF;
}

/* A named pipe cannot be opened a second time once its writer is done, so only its name tells. */
static bool is_named_pipe(const char *path)
{
    struct stat status;
    struct statfs system;
    return stat(path, &status) == 0 && S_ISFIFO(status.st_mode) && statfs(path, &system) == 0 &&
           system.f_type != PIPEFS_MAGIC;
}

/* Opens a side as JSON, unless it starts as a recording or a perf.data does. */
static struct sonde_error *open_side(struct input *input, struct sonde_compared *side)
{
    bool is_stdin = strcmp(input->path, "-") == 0;
    side->name = is_stdin ? "stdin" : input->path;
    if (is_stdin || !is_named_pipe(input->path) || fnmatch("*.json*", input->path, 0) == 0) {
        SCOPED_FD int fd = is_stdin ? dup(STDIN_FILENO) : open(input->path, O_RDONLY | O_CLOEXEC);
        int first = fd < 0 ? EOF : peek_at_first_byte(fd);
        if (first != EOF && first != 0x89 && first != 'P' && first != '2') {
            side->json = fdopen(take_fd(&fd), "r");
            return side->json ? NULL : error_from_errno("cannot read %s", side->name);
        }
    }
    TRY(input_open_recording(input));
    side->stream = input->stream;
    return NULL;
}

static struct sonde_error *compare(struct diff_settings *settings, struct sonde_compared *old,
                                   struct sonde_compared *new)
{
    settings->old.native = settings->new.native;
    TRY(open_side(&settings->old, old));
    TRY(open_side(&settings->new, new));
    TRY(input_protect(&settings->old, settings->output));
    FILE *file = NULL;
    TRY(output_open_for(&settings->new, settings->output, &file));
    struct sonde_comparison comparison = {sizeof comparison, old, new, settings->limits,
                                          settings->new.strict};
    struct sonde_error *error = sonde_compare(&comparison, &settings->report, file);
    return output_close(file, settings->output, error);
}

/* As in diff(1), 1 is then a finding, and 2 is trouble. */
static int failure_status(const void *data, enum sonde_error_kind kind)
{
    const struct diff_settings *settings = data;
    return settings->limits && kind != SONDE_ERROR_ABOVE_LIMIT ? STATUS_NOT_JUDGED : EXIT_FAILURE;
}

/* The list is begun even if the text is wrong, so that the exit status is that of a gate. */
static struct sonde_error *option_limits(void *member, const char *text)
{
    struct sonde_error *error = option_comma_list(member, text);
    return error ? error_first(error, option_list(member, text)) : NULL;
}

static struct sonde_error *run_diff(struct invocation *invocation)
{
    struct diff_settings *settings = invocation->settings;
    settings->report.size = sizeof settings->report;
    TRY(name_recordings(settings, invocation->operands));
    settings->old.strict = settings->new.strict;
    settings->old.run = settings->new.run;
    limits_watch_memory(failure_status(settings, SONDE_ERROR_OTHER));
    struct sonde_compared old = {0}, new = {0};
    struct sonde_error *error = compare(settings, &old, &new);
    cleanup_file(&old.json);
    cleanup_file(&new.json);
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
    {0, "fail-above", "MEASURE=LIMIT,...", option_limits, SETTING(limits),
     "exit with 1 if a row grew by more, as in count=5%,leaked_bytes=0,p99_ns=20%+1ms; and with 2 "
     "if that cannot be told"},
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
                   "are " DEFAULT_RECORDING ".old and " DEFAULT_RECORDING
                   ". Either may instead be what stat or report printed with --json.\n"
                   "`sonde view --diff OLD` shows the change as a flame graph.",
    .groups = (const struct option_group[]){{"Options", diff_options, 0},
                                            {NULL, name_options, SETTING(new)},
                                            {NULL, frame_options, SETTING(new)},
                                            {"Spans", span_options, SETTING(new)},
                                            {0}},
    .examples =
        (const struct example[]){
            {"sonde diff", "The last two recordings"},
            {"sonde diff --sort count before.data after.data", "What is called more often now"},
            {"sonde diff --sort leaked before.data after.data", "New leaks, from -e heap"},
            {"sonde diff --fail-above count=5% baseline.json new.json", "A regression test for CI"},
            {0},
        },
    .operands = OPERANDS_WORDS,
    .settings_size = sizeof(struct diff_settings),
    .run = run_diff,
    .failure_status = failure_status,
};
