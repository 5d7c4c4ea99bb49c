#include "base/json.h"
#include "base/units.h"
#include "cli/console.h"
#include "cli/conversion.h"
#include "cli/options.h"

#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/stat.h>

#define DEFAULT_PAGE "sonde.html"

struct view_settings {
    struct input input;
    struct input baseline;
    struct sonde_view_options view;
    bool no_open;
    bool json;
};

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* A browser must not run as root, and its messages do not belong in the user's terminal. */
static bool open_in_browser(const char *path)
{
    const char *browser = setting("BROWSER");
    bool has_desktop = (setting("DISPLAY") || setting("WAYLAND_DISPLAY")) && geteuid() != 0;
    SCOPED_FREE char *page = realpath(path, NULL);
    if (!isatty(STDOUT_FILENO) || !page || !(browser || has_desktop))
        return false;
    char *arguments[] = {(char *)(browser ? browser : "xdg-open"), page, NULL};

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    pid_t pid;
    int failure = posix_spawnp(&pid, arguments[0], &actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return !failure;
}

static void announce_as_json(const char *path, uint64_t size)
{
    SCOPED_BUFFER line = {0};
    json_open_line(&line, "summary");
    json_string(&line, "path", path);
    json_unsigned(&line, "bytes", size);
    json_close_line(&line);
    (void)fputs(buffer_string(&line), stderr);
}

static void announce(const struct view_settings *settings)
{
    const char *path = settings->view.path;
    struct stat status;
    if (strcmp(path, "-") == 0 || stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return;
    bool opened = !settings->no_open && open_in_browser(path);
    if (settings->json)
        announce_as_json(path, (uint64_t)status.st_size);
    else if (!settings->input.quiet)
        console_note("wrote %s (%s)%s", path, units_bytes((uint64_t)status.st_size).text,
                     opened ? "" : "; open it in a browser");
}

static struct sonde_error *write_page(struct view_settings *settings,
                                      const struct invocation *invocation)
{
    struct sonde_view_options *options = &settings->view;
    options->size = sizeof *options;
    options->path = options->path ? options->path : DEFAULT_PAGE;
    if (settings->baseline.path) {
        TRY(input_protect(&settings->baseline, options->path));
        settings->baseline.run.spans = settings->input.run.spans;
        settings->baseline.run.within = settings->input.run.within;
        settings->baseline.native = settings->input.native;
        TRY(input_open_recording(&settings->baseline));
        options->baseline = settings->baseline.stream;
    }
    TRY(conversion_open(&settings->input, invocation, options->path));
    return sonde_view(settings->input.stream, options);
}

static struct sonde_error *run_view(struct invocation *invocation)
{
    struct view_settings *settings = invocation->settings;
    struct sonde_error *error = write_page(settings, invocation);
    input_close(&settings->input, invocation);
    input_close(&settings->baseline, invocation);
    if (!error)
        announce(settings);
    return error;
}

#define SETTING(member) offsetof(struct view_settings, member)

static const struct cli_option view_options[] = {
    {'o', "output", "FILE", option_text, SETTING(view.path),
     "write the page here (default " DEFAULT_PAGE "; - is stdout)"},
    {0, "diff", "OLD", option_text, SETTING(baseline.path),
     "compare with an older recording, over the same part of it"},
    {0, "detail", "BARS", option_positive, SETTING(view.detail),
     "merge short calls once the timeline has this many (default 1000000)"},
    {0, "no-source", NULL, option_flag, SETTING(view.no_source),
     "leave the text of source files out of the page"},
    WRAPPER_OPTIONS(SETTING(view.wrappers), SETTING(view.no_fold)),
    {0, "no-open", NULL, option_flag, SETTING(no_open), "do not start a browser"},
    {'q', "quiet", NULL, option_flag, SETTING(input.quiet), "print only warnings and errors"},
    {0, "json", NULL, option_flag, SETTING(json), "print the closing line as JSON"},
    {0},
};

const struct cli_command view_command = {
    .name = "view",
    .summary = "Show a recording in a browser",
    .usage = "[-i FILE] [-o FILE]\n"
             "[-o FILE] SOURCES TARGET",
    .description =
        "Writes one HTML file that needs no network and no server, with a flame graph, a "
        "timeline, a table of functions, the heap and source lines. In a terminal it "
        "then opens the file with $BROWSER, or on a desktop with xdg-open.",
    .groups =
        (const struct option_group[]){
            {"Options", view_options, 0},
            {NULL, frame_options, SETTING(input)},
            {"Recording", recording_options, SETTING(input)},
            {"Range", range_options, SETTING(input)},
            {"Sources", source_options, SETTING(input)},
            {"Spans", span_options, SETTING(input)},
            {"Target", target_options, SETTING(input)},
            {0},
        },
    .examples =
        (const struct example[]){
            {"sonde view", "The latest recording"},
            {"sonde view --time 1.2,1.25", "Every call in a stretch of a long one"},
            {"sonde view --diff sonde.data.old", "What has changed since the one before"},
            {"sonde view -P '*%call' -- ./app", "Run and look, with no recording"},
            {0},
        },
    .operands = OPERANDS_COMMAND,
    .settings_size = sizeof(struct view_settings),
    .run = run_view,
};
