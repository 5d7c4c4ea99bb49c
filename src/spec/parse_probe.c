/* Splits a definition into its name, its place, its arguments and its condition. */
#include "spec/parser.h"

static bool follows_operator_keyword(const char *start, const char *at)
{
    while (at > start && strchr("<>=-", at[-1]))
        at--;
    return at - start >= 8 && memcmp(at - 8, "operator", 8) == 0;
}

static struct sonde_error *skip_quoted(struct parser *parser, bool has_escapes)
{
    const char *open = parser->at++;
    for (; parser->at < parser->end && *parser->at != *open; parser->at++)
        if (has_escapes && *parser->at == '\\' && parser->at + 1 < parser->end)
            parser->at++;
    if (parser->at == parser->end)
        return parser_error(parser, open, parser->end, "this quote is never closed");
    return NULL;
}

/* Takes text up to white space outside brackets and quotes. A place has <> as brackets too. */
static struct sonde_error *take_word(struct parser *parser, bool is_place, struct parser *word)
{
    *word = *parser;
    const char *open = NULL;
    int depth = 0;
    bool in_name = is_place;
    for (; parser->at < parser->end && (depth || !is_space(*parser->at)); parser->at++) {
        char c = *parser->at;
        bool angles_nest = in_name && !follows_operator_keyword(word->at, parser->at);
        if (c == '"' || (c == '\'' && !is_place)) {
            TRY(skip_quoted(parser, !is_place));
        } else if (is_place && !in_name) {
            continue;
        } else if (c == '(' || c == '[' || (c == '<' && angles_nest)) {
            open = depth++ ? open : parser->at;
        } else if (depth && (c == ')' || c == ']' || (c == '>' && angles_nest))) {
            depth--;
        } else if (c == ';' && !depth) {
            in_name = false;
        }
    }
    if (depth)
        return parser_error(parser, open, open + 1, "this '%c' is never closed", *open);
    word->end = parser->at;
    parser_skip_space(parser);
    return NULL;
}

static const char *take_event_name(struct parser *word)
{
    const char *start = word->at;
    if (!is_name_start(parser_peek(word, 0)))
        return NULL;
    while (is_name_part(parser_peek(word, 0)) || parser_sees(word, "-") || parser_sees(word, "."))
        word->at++;
    return parser_text_from(word, start);
}

static bool take_group_and_event(struct parser *word, const char *separator, const char **group,
                                 const char **event)
{
    *group = NULL;
    *event = take_event_name(word);
    if (*event && parser_accept(word, separator)) {
        *group = *event;
        *event = take_event_name(word);
    }
    return *event != NULL;
}

/* Takes [GROUP:]EVENT= if the word starts with that. */
static struct sonde_error *parse_name(struct parser *word)
{
    struct parser ahead = *word;
    const char *group;
    const char *event;
    if (take_group_and_event(&ahead, ":", &group, &event) && strcmp(event, "operator") != 0 &&
        parser_accept(&ahead, "=")) {
        word->probe->group = group;
        word->probe->event = event;
        word->at = ahead.at;
        return NULL;
    }
    size_t length = strcspn(word->at, "=\";<([");
    const char *equals = word->at + length;
    if (equals < word->end && *equals == '=' && !memmem(word->at, length, "operator", 8))
        return error_hint(parser_error(word, word->at, equals, "this is not a name for an event"),
                          "Write EVENT= or GROUP:EVENT=, each of letters, digits and _, and "
                          "starting with a letter.");
    return NULL;
}

static bool is_old_spelling(const struct parser *word)
{
    return (parser_sees(word, "p:") || parser_sees(word, "r:")) &&
           is_name_start(parser_peek(word, 2)) &&
           !memchr(word->at, '=', (size_t)(word->end - word->at));
}

static struct sonde_error *parse_old_spelling(struct parser *parser, struct parser *name)
{
    struct probe *probe = parser->probe;
    bool is_return = *name->at == 'r';
    name->at += 2;
    if (!take_group_and_event(name, "/", &probe->group, &probe->event) || name->at != name->end)
        return parser_error(name, name->at, name->end, "expected a name like EVENT or GROUP/EVENT");
    struct parser word;
    TRY(take_word(parser, true, &word));
    TRY(parse_place(&word));
    if (!is_return)
        return NULL;
    bool is_function = probe->place.kind == PLACE_FUNCTION || probe->place.kind == PLACE_ADDRESS;
    if (!is_function || probe->place.trigger == TRIGGER_CALL)
        return probe_error(probe, probe->place.span,
                           "a probe that starts with r: takes a function");
    probe->place.trigger = TRIGGER_RETURN;
    return NULL;
}

static struct sonde_error *expect_end(struct parser *parser)
{
    parser_skip_space(parser);
    if (parser->at == parser->end)
        return NULL;
    if (*parser->at == '=')
        return error_hint(parser_error(parser, parser->at, parser->at + 1, "unexpected '='"),
                          "A probe changes nothing. To compare, write ==.");
    return parser_error(parser, parser->at, parser->end, "unexpected text after the expression");
}

static bool word_is(const struct parser *word, const char *text)
{
    return parser_sees(word, text) && word->at + strlen(text) == word->end;
}

static struct sonde_error *parse_argument(struct parser *word, struct argument *argument)
{
    argument->span = parser_span(word, word->at, word->end);
    if (word_is(word, "$params") || word_is(word, "$vars")) {
        argument->kind = word_is(word, "$params") ? ARGUMENT_PARAMS : ARGUMENT_VARS;
        argument->name = argument->kind == ARGUMENT_PARAMS ? "$params" : "$vars";
        return NULL;
    }
    struct parser ahead = *word;
    parser_skip_name(&ahead);
    if (is_name_start(*word->at) && parser_sees(&ahead, "=") && !parser_sees(&ahead, "==")) {
        argument->name = parser_text_from(&ahead, word->at);
        argument->is_named = true;
        word->at = ahead.at + 1;
    }
    const char *start = word->at;
    TRY(parse_expression(word, &argument->expression));
    if (!argument->is_named)
        argument->name = parser_text_from(word, start);
    if (parser_accept(word, ":"))
        TRY(parse_format(word, &argument->format));
    return expect_end(word);
}

static bool has_name(const struct argument *arguments, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(arguments[i].name, name) == 0)
            return true;
    return false;
}

/* In `x x:x8` the type tells the second from the first. */
static struct sonde_error *make_name_unique(struct parser *parser, struct argument *arguments,
                                            size_t index)
{
    struct argument *argument = &arguments[index];
    if (!argument->is_named && has_name(arguments, index, argument->name))
        argument->name = pool_text(parser->pool, parser->probe->text + argument->span.start,
                                   argument->span.length);
    if (has_name(arguments, index, argument->name))
        return error_hint(probe_error(parser->probe, argument->span,
                                      "there is already an argument named %s", argument->name),
                          "Give it another name with NAME=.");
    return NULL;
}

static bool sees_condition(const struct parser *parser)
{
    char after = parser_peek(parser, 2);
    return parser_sees(parser, "if") && (!after || is_space(after) || after == '(');
}

static struct sonde_error *parse_arguments(struct parser *parser)
{
    SCOPED_VECTOR(struct argument) arguments = {0};
    while (parser->at < parser->end && !sees_condition(parser)) {
        struct parser word;
        TRY(take_word(parser, false, &word));
        if (arguments.count == PROBE_MAX_ARGUMENTS)
            return parser_error(parser, word.at, word.end, "a probe may have at most %d arguments",
                                PROBE_MAX_ARGUMENTS);
        if (strspn(word.at, "+-*/%&|^<>=!") >= (size_t)(word.end - word.at))
            return error_hint(parser_error(parser, word.at, word.end, "expected a value"),
                              "White space separates arguments: write a+b or (a + b). A "
                              "condition starts with `if`.");
        struct argument argument = {0};
        TRY(parse_argument(&word, &argument));
        VECTOR_PUSH(&arguments, argument);
        TRY(make_name_unique(parser, arguments.items, arguments.count - 1));
    }
    if (arguments.count) {
        size_t size = arguments.count * sizeof *arguments.items;
        parser->probe->arguments = memcpy(pool_allocate(parser->pool, size), arguments.items, size);
        parser->probe->argument_count = arguments.count;
    }
    return NULL;
}

struct sonde_error *parse_probe(struct probe *probe, struct pool *pool)
{
    struct parser parser = {
        .probe = probe, .pool = pool, .at = probe->text, .end = strchr(probe->text, 0)};
    struct parser word;
    TRY(take_word(&parser, true, &word));
    if (is_old_spelling(&word)) {
        TRY(parse_old_spelling(&parser, &word));
    } else {
        TRY(parse_name(&word));
        TRY(parse_place(&word));
    }
    TRY(parse_arguments(&parser));
    if (parser_accept(&parser, "if"))
        TRY(parse_expression(&parser, &probe->condition));
    return expect_end(&parser);
}
