#include "cli/help.h"

#include "base/json.h"
#include "base/nearest.h"
#include "cli/options.h"

enum {
    HELP_WIDTH = 80,
    OPTION_HELP_COLUMN = 28,
};

struct sonde_error *command_find(const char *name, const struct cli_command **out)
{
    for (const struct cli_command *const *each = cli_commands; *each; each++) {
        *out = *each;
        if (strcmp((*out)->name, name) == 0 || ((*out)->alias && strcmp((*out)->alias, name) == 0))
            return NULL;
    }
    struct nearest nearest = {.wanted = name};
    for (const struct cli_command *const *each = cli_commands; *each; each++)
        nearest_offer(&nearest, (*each)->name);
    struct sonde_error *error = error_new("there is no command '%s'", name);
    if (nearest.count)
        return nearest_hint(&nearest, error);
    return error_hint(error, "`sonde --help` lists the commands.");
}

/* Prints from column `indent`, where the cursor already is, and ends the line. */
static void print_wrapped(const char *text, int indent)
{
    int column = indent;
    while (*text) {
        int length = (int)strcspn(text + 1, " \n") + 1;
        if (*text == '\n' || (*text == ' ' && column + length > HELP_WIDTH)) {
            printf("\n%*s", indent, "");
            column = indent;
            text++;
            continue;
        }
        column += printf("%.*s", length, text);
        text += length;
    }
    putchar('\n');
}

static void print_option(const struct cli_option *option)
{
    int column = option->letter ? printf("  -%c%s", option->letter, option->name ? ", " : "")
                                : printf("      ");
    if (option->name)
        column += printf("--%s", option->name);
    if (option->argument)
        column += printf(" %s", option->argument);
    if (column + 2 > OPTION_HELP_COLUMN) {
        putchar('\n');
        column = 0;
    }
    printf("%*s", OPTION_HELP_COLUMN - column, "");
    print_wrapped(option->help, OPTION_HELP_COLUMN);
}

static void print_usage(const struct cli_command *command)
{
    const char *label = "Usage:";
    for (const char *form = command->usage ? command->usage : "";; label = "") {
        int length = (int)strcspn(form, "\n");
        printf("%-6s sonde %s %.*s\n", label, command->name, length, form);
        if (!form[length])
            return;
        form += length + 1;
    }
}

void help_for_command(const struct cli_command *command)
{
    print_usage(command);
    putchar('\n');
    print_wrapped(command->description ? command->description : command->summary, 0);
    for (const struct option_group *group = command->groups; group && group->options; group++) {
        if (group->title)
            printf("\n%s:\n", group->title);
        for (const struct cli_option *option = group->options; option->parse; option++)
            if (option->help)
                print_option(option);
    }
    if (command->examples)
        printf("\nExamples:\n");
    for (const struct example *example = command->examples; example && example->command; example++)
        printf("  # %s\n  %s\n", example->purpose, example->command);
}

void help_overview(FILE *file)
{
    (void)fputs("Usage: sonde COMMAND [OPTIONS]\n\n"
                "Count, time and trace any function or line of an unmodified program, along with\n"
                "its allocations and the kernel's events.\n\nCommands:\n",
                file);
    for (const struct cli_command *const *each = cli_commands; *each; each++)
        (void)fprintf(file, "  %-8s %s\n", (*each)->name, (*each)->summary);
    (void)fputs("\nExamples:\n"
                "  sonde stat -P '*' -- ./app                          count every function\n"
                "  sonde record -P '*%call' -- ./app; sonde report     time every call\n"
                "  sonde trace -P 'parse.c:285 name len' -p 1234       print variables at a line\n"
                "\n`sonde COMMAND --help` has the options and more examples.\n",
                file);
}

static void describe_options(struct buffer *out, const struct option_group *group)
{
    json_open_array(out, "options");
    for (const struct cli_option *option = group->options; option->parse; option++) {
        if (!option->help)
            continue;
        json_open_object(out, NULL);
        json_string(out, "letter", option->letter ? (char[]){option->letter, 0} : NULL);
        json_string(out, "name", option->name);
        json_string(out, "argument", option->argument);
        json_string(out, "help", option->help);
        json_close_object(out);
    }
    json_close_array(out);
}

static void print_as_json(const struct cli_command *command)
{
    SCOPED_BUFFER out = {0};
    json_open_line(&out, "command");
    json_string(&out, "name", command->name);
    json_string(&out, "alias", command->alias);
    json_string(&out, "summary", command->summary);
    json_string(&out, "usage", command->usage);
    json_string(&out, "description", command->description);
    json_open_array(&out, "groups");
    for (const struct option_group *group = command->groups; group && group->options; group++) {
        json_open_object(&out, NULL);
        json_string(&out, "title", group->title);
        describe_options(&out, group);
        json_close_object(&out);
    }
    json_close_array(&out);
    json_open_array(&out, "examples");
    for (const struct example *each = command->examples; each && each->command; each++) {
        json_open_object(&out, NULL);
        json_string(&out, "command", each->command);
        json_string(&out, "purpose", each->purpose);
        json_close_object(&out);
    }
    json_close_array(&out);
    json_close_line(&out);
    (void)fputs(buffer_string(&out), stdout);
}

struct help_settings {
    bool json;
};

static struct sonde_error *run_help(struct invocation *invocation)
{
    const struct help_settings *settings = invocation->settings;
    if (invocation->operands[0]) {
        const struct cli_command *command = NULL;
        TRY(command_find(invocation->operands[0], &command));
        (settings->json ? print_as_json : help_for_command)(command);
    } else if (settings->json) {
        for (const struct cli_command *const *each = cli_commands; *each; each++)
            print_as_json(*each);
    } else {
        help_overview(stdout);
    }
    return NULL;
}

static const struct cli_option help_options[] = {
    {0, "json", NULL, option_flag, offsetof(struct help_settings, json),
     "describe the commands and their options as JSON Lines"},
    {0},
};

const struct cli_command help_command = {
    .name = "help",
    .summary = "Show how a command is used",
    .usage = "[COMMAND]",
    .groups = (const struct option_group[]){{"Options", help_options, 0}, {0}},
    .examples = (const struct example[]){{"sonde help stat", "The options of stat"}, {0}},
    .operands = OPERANDS_WORDS,
    .settings_size = sizeof(struct help_settings),
    .run = run_help,
};
