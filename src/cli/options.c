#include "cli/options.h"

#include "base/nearest.h"

#include <ctype.h>
#include <string.h>

struct parser {
    const struct cli_command *command;
    char *settings;
    char **next;
    bool wants_help;
};

struct match {
    const struct cli_option *option; /* or NULL */
    void *member;
};

static struct match find_option(const struct parser *parser, char letter, const char *name)
{
    for (const struct option_group *group = parser->command->groups; group && group->options;
         group++)
        for (const struct cli_option *option = group->options; option->parse; option++)
            if (name ? option->name && strcmp(option->name, name) == 0 : option->letter == letter)
                return (struct match){option, parser->settings + group->offset + option->offset};
    return (struct match){0};
}

static struct sonde_error *unknown_option(const struct parser *parser, const char *spelling)
{
    const char *command = parser->command->name;
    struct nearest nearest = {.wanted = spelling};
    for (const struct option_group *group = parser->command->groups; group && group->options;
         group++) {
        for (const struct cli_option *option = group->options; option->parse; option++) {
            if (!option->name || !option->help || spelling[1] != '-')
                continue;
            SCOPED_FREE char *candidate = text_format("--%s", option->name);
            nearest_offer(&nearest, candidate);
        }
    }
    struct sonde_error *error = error_new("%s has no option %s", command, spelling);
    if (nearest.count)
        return nearest_hint(&nearest, error);
    return error_hint(error, "`sonde %s --help` lists its options.", command);
}

static struct sonde_error *apply(struct parser *parser, struct match match, const char *spelling,
                                 const char *attached)
{
    if (!match.option)
        return unknown_option(parser, spelling);
    const char *argument = match.option->argument;
    if (!argument && attached)
        return error_new("%s takes no value", spelling);
    if (argument && !attached && !*parser->next)
        return error_new("%s needs a value: %s %s", spelling, spelling, argument);
    const char *text = argument && !attached ? *parser->next++ : attached;
    return error_prefix(match.option->parse(match.member, text), "%s", spelling);
}

static struct sonde_error *parse_long(struct parser *parser, const char *word)
{
    const char *equals = strchrnul(word, '=');
    SCOPED_FREE char *spelling = text_copy_part(word, (size_t)(equals - word));
    if (strcmp(spelling, "--help") == 0) {
        parser->wants_help = true;
        return NULL;
    }
    return apply(parser, find_option(parser, 0, spelling + 2), spelling,
                 *equals ? equals + 1 : NULL);
}

static struct sonde_error *parse_letters(struct parser *parser, const char *word)
{
    for (const char *at = word + 1; *at; at++) {
        struct match match = find_option(parser, *at, NULL);
        if (!match.option && *at == 'h') {
            parser->wants_help = true;
            continue;
        }
        const char spelling[] = {'-', *at, 0};
        if (match.option && match.option->argument)
            return apply(parser, match, spelling, at[1] ? at + 1 : NULL);
        TRY(apply(parser, match, spelling, NULL));
    }
    return NULL;
}

struct sonde_error *options_parse(const struct cli_command *command, char **words,
                                  struct invocation *invocation, bool *wants_help)
{
    struct parser parser = {.command = command, .settings = invocation->settings, .next = words};
    struct sonde_error *error = NULL;
    size_t operand_count = 0;
    bool options_ended = false;
    bool has_both = command->operands == OPERANDS_WORDS_AND_COMMAND;
    while (*parser.next && !(has_both && options_ended)) {
        char *word = *parser.next++;
        if (options_ended || word[0] != '-' || !word[1] ||
            (has_both && isdigit((unsigned char)word[1]))) {
            words[operand_count++] = word;
            options_ended |= command->operands == OPERANDS_COMMAND;
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else {
            error = error_first(error, word[1] == '-' ? parse_long(&parser, word)
                                                      : parse_letters(&parser, word));
        }
    }
    words[operand_count] = NULL;
    invocation->words = words;
    invocation->operands = has_both ? parser.next : words;
    *wants_help = parser.wants_help;
    if (!error && operand_count && command->operands == OPERANDS_NONE)
        return error_hint(error_new("%s does not expect '%s'", command->name, words[0]),
                          "`sonde %s --help` shows how it is used.", command->name);
    return error;
}
