#include "base/vector.h"
#include "cli/console.h"
#include "cli/options.h"

#include <sonde/sonde.h>

struct settings {
    struct sonde_probe_options options;
    bool actions[SONDE_PROBE_DEFINE + 1];
    const char *const *definitions;
    const char *const *filters;
};

static void show_warning(void *unused __attribute__((unused)), const char *text)
{
    console_note("%s", text);
}

static struct sonde_error *choose_action(struct settings *settings)
{
    size_t count = 0;
    for (size_t action = 0; action < COUNT_OF(settings->actions); action++) {
        if (settings->actions[action]) {
            settings->options.action = (enum sonde_probe_action)action;
            count++;
        }
    }
    bool takes_definitions = !count || settings->options.action >= SONDE_PROBE_VARIABLES;
    if (count > 1 ||
        (!takes_definitions && (settings->definitions || settings->options.probe_files)))
        return error_new(
            "probe does one thing at a time: -F, -L, -V, -D, -l, -d, or adding with -P");
    return NULL;
}

static struct sonde_error *run_probe(struct invocation *invocation)
{
    struct settings *settings = invocation->settings;
    TRY(choose_action(settings));
    SCOPED_VECTOR(const char *) words = {0};
    const char *const *lists[] = {settings->definitions, settings->filters,
                                  (const char *const *)invocation->operands};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const char *const *word = lists[i]; word && *word; word++)
            VECTOR_PUSH(&words, *word);
    VECTOR_PUSH(&words, NULL);

    struct sonde_probe_options options = settings->options;
    options.size = sizeof options;
    options.words = words.items;
    options.warn = show_warning;
    return sonde_probe(&options, stdout);
}

#define SETTING(member) offsetof(struct settings, member)
#define OPTION(member) SETTING(options.member)
#define ACTION(name) SETTING(actions[SONDE_PROBE_##name])

static const struct cli_option action_options[] = {
    {'F', "funcs", NULL, option_flag, ACTION(FUNCTIONS),
     "list the functions, or with 'sdt_*' the markers"},
    {'L', "line", NULL, option_flag, ACTION(LINES),
     "show which lines of a function or a file can be probed"},
    {'V', "vars", NULL, option_flag, ACTION(VARIABLES),
     "show the variables at a point, and which are available"},
    {'D', "definition", NULL, option_flag, ACTION(DEFINE), "show what definitions resolve to"},
    {'P', "probe", "PROBE", option_list, SETTING(definitions), "add a named probe"},
    {'a', "add", "PROBE", option_list, SETTING(definitions), "the same"},
    {0, "probes", "FILE", option_list, OPTION(probe_files),
     "take definitions from a file, or from stdin with -"},
    {'l', "list", NULL, option_flag, ACTION(LIST), "list the named probes"},
    {'d', "del", NULL, option_flag, ACTION(DELETE), "delete named probes"},
    {0},
};

static const struct cli_option object_options[] = {
    {'x', "exec", "OBJECT", option_text, OPTION(object),
     "a program or a library; the default is the kernel"},
    {'k', "vmlinux", "VMLINUX", option_text, OPTION(vmlinux), "the kernel's image with DWARF"},
    {'r', "release", "RELEASE", option_text, OPTION(release),
     "the installed kernel of this release"},
    {'m', "module", "MODULE", option_text, OPTION(module), "a kernel module, by name or by path"},
    {'s', "source", "FOLDER", option_text, OPTION(source_path), "where the source files are"},
    {0},
};

static const struct cli_option other_options[] = {
    {0, "filter", "GLOB", option_list, SETTING(filters), NULL},
    {0, "exclude", "GLOB", option_list, OPTION(excludes), "leave these functions out"},
    {0, "no-inlines", NULL, option_flag, OPTION(no_inlines), "leave inlined copies out"},
    {0, "no-demangle", NULL, option_flag, OPTION(no_demangle), "with -F, show symbols as they are"},
    {0, "all", NULL, option_flag, OPTION(unnamed), "with -F, list code without a symbol too"},
    {'f', "force", NULL, option_flag, OPTION(force), "replace a named probe that exists"},
    {'n', "dry-run", NULL, option_flag, OPTION(dry_run), "add and delete nothing"},
    {0, "json", NULL, option_flag, OPTION(json), "print JSON Lines"},
    {0},
};

static const struct example examples[] = {
    {"sonde probe -x ./app -F 'parse_*'", "Functions by name"},
    {"sonde probe -x ./app -L parse_value", "The lines of a function, with its source"},
    {"sonde probe -x ./app -V parse.c:285", "The variables at a line"},
    {"sonde probe -x ./app -D 'parse_value:3 tok->kind'", "Where a probe goes, and how it reads"},
    {"sonde probe -x ./app -P 'big=parse.c:285 len if len > 4096'", "Keep a probe for `-e big`"},
    {"sonde probe -d big", "Forget it"},
    {0},
};

const struct cli_command probe_command = {
    .name = "probe",
    .summary = "Explore functions, lines and variables, and keep probes under names",
    .usage = "[-x OBJECT] -F [GLOB]...\n"
             "[-x OBJECT] -L FUNC|SRC[:FIRST[-LAST|+COUNT]]...\n"
             "[-x OBJECT] -V POINT...\n"
             "[-x OBJECT] -D PROBE...\n"
             "[-x OBJECT] -P PROBE...\n"
             "-l [GLOB]...\n"
             "-d GLOB...",
    .description = "What -D and -l print is a probe file: --probes reads it back.",
    .groups = (const struct option_group[]){{"What to do", action_options, 0},
                                            {"Where", object_options, 0},
                                            {"Options", other_options, 0},
                                            {0}},
    .examples = examples,
    .operands = OPERANDS_WORDS,
    .settings_size = sizeof(struct settings),
    .run = run_probe,
};
