/* A command as data. Parsing, help, manual pages and completion all come from these tables. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "base/error.h"
#include "base/memory.h"

/* Stores one use of an option in its member. `text` is NULL for an option without an argument. */
typedef struct sonde_error *option_parser(void *member, const char *text);

struct cli_option {
    char letter;          /* or 0 */
    const char *name;     /* or NULL */
    const char *argument; /* as the help calls it; NULL for a flag */
    option_parser *parse;
    size_t offset;    /* of its member, within the group's struct */
    const char *help; /* NULL hides the option */
};

struct option_group {
    const char *title;
    const struct cli_option *options; /* ended by one without a parser */
    size_t offset;                    /* of the group's struct, within the command's settings */
};

struct example {
    const char *command;
    const char *purpose;
};

struct invocation {
    void *settings;  /* zero, then filled from the options */
    char **operands; /* ended by NULL */
    char **words;    /* with OPERANDS_WORDS_AND_COMMAND, those before the command; likewise */
    int exit_status;
    struct sonde_error *failure; /* reported once the results are out */
};

enum operands {
    OPERANDS_NONE,
    OPERANDS_WORDS,             /* they may be mixed with the options */
    OPERANDS_COMMAND,           /* the first one ends the options */
    OPERANDS_WORDS_AND_COMMAND, /* the command is what follows -- */
};

struct cli_command {
    const char *name;
    const char *alias;
    const char *summary;
    const char *usage;                 /* what follows the name; one form a line */
    const char *description;           /* the help wraps each of its lines */
    const struct option_group *groups; /* ended by one without options */
    const struct example *examples;    /* ended by one without a command */
    enum operands operands;
    size_t settings_size;
    struct sonde_error *(*run)(struct invocation *invocation);
    /* The exit status after an error, for a command that does not keep to the usual; or NULL. */
    int (*failure_status)(const void *settings, enum sonde_error_kind kind);
};

/* Ended by NULL. */
extern const struct cli_command *const cli_commands[];

#endif
