#include "script/syntax/preprocessor.h"

#include "base/buffer.h"
#include "base/nearest.h"
#include "base/text.h"
#include "base/units.h"
#include "script/syntax/c_constant.h"
#include "script/syntax/literal.h"

enum {
    MAX_INCLUDE_DEPTH = 64,
    MAX_INCLUDE_COUNT = 10000,
    MAX_INCLUDED_BYTES = 32 << 20,
    MAX_LINE_TOKENS = 1 << 16,
};

/* A line that starts with #. Its tokens end with a TOKEN_END, which `count` leaves out. */
struct directive {
    struct preprocessor *preprocessor;
    struct script_tree *tree;
    struct token name; /* with the span of the whole line */
    const struct token *tokens;
    size_t count;
};

static bool is_skipping(const struct preprocessor *preprocessor)
{
    return preprocessor->conditions.count && !VECTOR_LAST(&preprocessor->conditions)->is_true;
}

static void open_header(struct preprocessor *preprocessor, struct header *header,
                        struct span origin, size_t next_folder)
{
    struct lexer lexer = {.tree = preprocessor->expander.tree,
                          .start = header->text,
                          .at = header->text,
                          .header = header,
                          .origin = origin,
                          .line = 1};
    VECTOR_PUSH(&preprocessor->files,
                (struct open_file){lexer, next_folder, preprocessor->conditions.count});
}

/* An error has no place yet. */
static struct sonde_error *include(struct preprocessor *preprocessor, struct header_search *search,
                                   struct span origin)
{
    struct header *header;
    TRY(headers_find(&preprocessor->headers, search, &header));
    /* What the kernel's own headers would bring is known without them. */
    if (!header && preprocessor->headers.tree->kernel_types && !search->beside)
        return NULL;
    if (!header)
        return error_new("cannot find the header %s; -I adds a folder to search", search->name);
    if (header->is_once)
        return NULL;
    if (preprocessor->files.count > MAX_INCLUDE_DEPTH)
        return error_new("headers include each other more than %d deep", MAX_INCLUDE_DEPTH);
    preprocessor->included_bytes += strlen(header->text);
    if (++preprocessor->include_count > MAX_INCLUDE_COUNT ||
        preprocessor->included_bytes > MAX_INCLUDED_BYTES)
        return error_new("too much is included: the limits are %s headers and %s",
                         units_count(MAX_INCLUDE_COUNT).text, units_bytes(MAX_INCLUDED_BYTES).text);
    open_header(preprocessor, header, origin, search->folder);
    return NULL;
}

static void append_spelling(struct buffer *out, const struct token *token)
{
    if (out->size && token->follows_space)
        buffer_byte(out, ' ');
    buffer_append(out, token->text, token->length);
}

/* Reads "NAME" or <NAME> into a search, which borrows `name`. */
static struct sonde_error *read_header_name(const struct directive *directive,
                                            struct token_reader *reader, struct buffer *name,
                                            struct header_search *out)
{
    const struct header *from = directive->name.header;
    if (reader->at->kind == TOKEN_STRING) {
        buffer_append(name, reader->at->text + 1, reader->at->length - 2);
        reader->at++;
        out->beside = from ? from->path : directive->tree->path ? directive->tree->path : "";
        out->is_beside_system = from && from->is_system;
    } else if (tokens_accept(reader, "<")) {
        for (; reader->at->kind != TOKEN_END && !tokens_see(reader, ">"); reader->at++)
            append_spelling(name, reader->at);
        TRY(tokens_expect(reader, ">"));
    } else {
        return tokens_expected(reader, "a header's name, as in <time.h> or \"app.h\"");
    }
    out->name = buffer_string(name);
    return NULL;
}

static struct sonde_error *do_include(const struct directive *directive)
{
    struct preprocessor *preprocessor = directive->preprocessor;
    struct token_reader reader = tokens_read(directive->tree, directive->tokens);
    token_list expanded SCOPED_FREE = {0};
    if (reader.at->identifier) {
        TRY(expander_expand(&preprocessor->expander, reader.at, directive->count, &expanded));
        VECTOR_PUSH(&expanded, directive->tokens[directive->count]);
        reader.at = expanded.items;
    }
    SCOPED_BUFFER name = {0};
    struct header_search search = {0};
    TRY(read_header_name(directive, &reader, &name, &search));
    if (token_is(&directive->name, "include_next")) {
        search.beside = NULL;
        search.folder = VECTOR_LAST(&preprocessor->files)->next_folder;
    }
    struct sonde_error *error = include(preprocessor, &search, directive->name.span);
    if (!error)
        return NULL;
    struct sonde_error *placed =
        token_error(directive->tree, &directive->name, "%s", sonde_error_message(error));
    sonde_error_free(error);
    return placed;
}

/* Copies a condition, with 1 or 0 for each __has_include(NAME). */
static struct sonde_error *answer_has_include(const struct directive *directive, token_list *out)
{
    struct token_reader reader = tokens_read(directive->tree, directive->tokens);
    while (reader.at->kind != TOKEN_END) {
        struct token token = *reader.at++;
        if (token_is(&token, "__has_include") && tokens_accept(&reader, "(")) {
            SCOPED_BUFFER name = {0};
            struct header_search search = {0};
            struct header *found;
            TRY(read_header_name(directive, &reader, &name, &search));
            TRY(tokens_expect(&reader, ")"));
            sonde_error_free(headers_find(&directive->preprocessor->headers, &search, &found));
            token.kind = TOKEN_NUMBER;
            token.text = found ? "1" : "0";
            token.length = 1;
            token.identifier = NULL;
        }
        VECTOR_PUSH(out, token);
    }
    return NULL;
}

static struct sonde_error *evaluate(const struct directive *directive, bool *out)
{
    const struct token *name = &directive->name;
    if (!token_is(name, "if") && !token_is(name, "elif")) {
        const struct identifier *identifier = directive->tokens[0].identifier;
        if (!identifier)
            return token_unexpected(directive->tree, directive->tokens, "the name of a macro");
        *out =
            (identifier->macro != NULL) == (token_is(name, "ifdef") || token_is(name, "elifdef"));
        return NULL;
    }
    struct expander *expander = &directive->preprocessor->expander;
    token_list answered SCOPED_FREE = {0}, expanded SCOPED_FREE = {0};
    TRY(answer_has_include(directive, &answered));
    bool was_in_clause = expander->is_in_clause;
    expander->is_in_clause = false;
    expander->is_in_condition = true;
    TRY(expander_expand(expander, answered.items, answered.count, &expanded));
    expander->is_in_condition = false;
    expander->is_in_clause = was_in_clause;
    VECTOR_PUSH(&expanded, directive->tokens[directive->count]);

    struct token_reader reader = tokens_read(directive->tree, expanded.items);
    struct constant value;
    TRY(constant_parse(&reader, NULL, &value));
    *out = value.bits != 0;
    return reader.at->kind == TOKEN_END ? NULL : tokens_expected(&reader, "an operator");
}

static struct sonde_error *do_if(const struct directive *directive)
{
    struct condition condition = {.directive = directive->name, .is_finished = true};
    if (!is_skipping(directive->preprocessor)) {
        TRY(evaluate(directive, &condition.is_true));
        condition.is_finished = condition.is_true;
    }
    if (directive->preprocessor->conditions.count == SCRIPT_MAX_DEPTH)
        return token_too_deep(directive->tree, &directive->name);
    VECTOR_PUSH(&directive->preprocessor->conditions, condition);
    return NULL;
}

/* #elif, #else or #endif. */
static struct sonde_error *do_branch(const struct directive *directive)
{
    struct preprocessor *preprocessor = directive->preprocessor;
    const struct token *name = &directive->name;
    if (preprocessor->conditions.count == VECTOR_LAST(&preprocessor->files)->outer_conditions)
        return token_error(directive->tree, name, "this #%s has no #if", name->identifier->name);
    if (token_is(name, "endif")) {
        preprocessor->conditions.count--;
        return NULL;
    }
    struct condition *condition = VECTOR_LAST(&preprocessor->conditions);
    if (condition->has_else)
        return token_error(directive->tree, name, "expected #endif, since there was an #else");
    condition->has_else = token_is(name, "else");
    condition->is_true = !condition->is_finished;
    if (condition->is_true && !condition->has_else)
        TRY(evaluate(directive, &condition->is_true));
    condition->is_finished |= condition->is_true;
    return NULL;
}

static struct sonde_error *do_define(const struct directive *directive)
{
    return macro_define(directive->tree, directive->tokens);
}

static struct sonde_error *do_undef(const struct directive *directive)
{
    if (!directive->tokens[0].identifier)
        return token_unexpected(directive->tree, directive->tokens, "the name of a macro");
    directive->tokens[0].identifier->macro = NULL;
    return NULL;
}

static struct sonde_error *do_error(const struct directive *directive)
{
    SCOPED_BUFFER text = {0};
    for (size_t i = 0; i < directive->count; i++)
        append_spelling(&text, &directive->tokens[i]);
    return token_error(directive->tree, &directive->name, "#error %.300s", buffer_string(&text));
}

/* pack(), pack(N), pack(push), pack(push, N) or pack(pop). */
static struct sonde_error *do_pack(struct preprocessor *preprocessor, struct token_reader *reader)
{
    TRY(tokens_expect(reader, "("));
    if (tokens_accept(reader, "pop")) {
        size_t *count = &preprocessor->outer_packs.count;
        preprocessor->pack = *count ? preprocessor->outer_packs.items[--*count] : 0;
        return NULL;
    }
    if (tokens_accept(reader, "push")) {
        VECTOR_PUSH(&preprocessor->outer_packs, preprocessor->pack);
        if (!tokens_accept(reader, ","))
            return NULL;
    }
    struct number number = {0};
    if (reader->at->kind == TOKEN_NUMBER)
        TRY(literal_number(reader->tree, reader->at, &number));
    uint64_t pack = number.integer.bits;
    if ((!pack && !tokens_see(reader, ")")) || pack > 16 || (pack & (pack - 1)))
        return tokens_expected(reader, "1, 2, 4, 8 or 16");
    preprocessor->pack = pack;
    return NULL;
}

static struct sonde_error *do_pragma(const struct directive *directive)
{
    struct token_reader reader = tokens_read(directive->tree, directive->tokens);
    struct header *header = VECTOR_LAST(&directive->preprocessor->files)->lexer.header;
    if (header && tokens_see(&reader, "once"))
        header->is_once = true;
    return tokens_accept(&reader, "pack") ? do_pack(directive->preprocessor, &reader) : NULL;
}

static const struct directive_kind {
    const char *name;
    struct sonde_error *(*run)(const struct directive *); /* NULL if it means nothing here */
    bool is_conditional;                                  /* it counts within a false #if too */
} directive_kinds[] = {
    {"define", do_define, false},   {"if", do_if, true},
    {"ifdef", do_if, true},         {"ifndef", do_if, true},
    {"endif", do_branch, true},     {"else", do_branch, true},
    {"elif", do_branch, true},      {"elifdef", do_branch, true},
    {"elifndef", do_branch, true},  {"undef", do_undef, false},
    {"include", do_include, false}, {"include_next", do_include, false},
    {"error", do_error, false},     {"pragma", do_pragma, false},
    {"warning", NULL, false},       {"line", NULL, false},
    {"ident", NULL, false},
};

static struct sonde_error *unknown_directive(const struct directive *directive)
{
    SCOPED_FREE char *name = text_copy_part(directive->name.text, directive->name.length);
    struct nearest nearest = {.wanted = name};
    for (size_t i = 0; i < COUNT_OF(directive_kinds); i++)
        nearest_offer(&nearest, directive_kinds[i].name);
    struct sonde_error *error =
        token_error(directive->tree, &directive->name, "unknown directive '#%.40s'", name);
    return error_hint(nearest_hint(&nearest, error), "A comment starts with //.");
}

static struct sonde_error *read_directive(struct preprocessor *preprocessor, struct lexer *lexer,
                                          const struct token *hash)
{
    struct directive directive = {.preprocessor = preprocessor, .tree = lexer->tree};
    lexer->is_skipping = false;
    TRY(lexer_next_in_line(lexer, &directive.name));
    const struct directive_kind *kind = NULL;
    for (size_t i = 0; !kind && i < COUNT_OF(directive_kinds); i++)
        if (token_is(&directive.name, directive_kinds[i].name))
            kind = &directive_kinds[i];
    bool is_ignored = is_skipping(preprocessor) && !(kind && kind->is_conditional);
    lexer->is_skipping = is_ignored;

    token_list line SCOPED_FREE = {0};
    do {
        if (line.count > MAX_LINE_TOKENS)
            return token_error(directive.tree, hash, "a directive may have at most %s tokens",
                               units_count(MAX_LINE_TOKENS).text);
        VECTOR_RESERVE(&line, 1);
        TRY(lexer_next_in_line(lexer, &line.items[line.count++]));
    } while (VECTOR_LAST(&line)->kind != TOKEN_END);
    if (is_ignored || directive.name.kind == TOKEN_END)
        return NULL;
    if (directive.name.kind == TOKEN_STRAY)
        return token_unexpected(directive.tree, &directive.name, "a directive");
    directive.tokens = line.items;
    directive.count = line.count - 1;
    directive.name.span = span_join(hash->span, VECTOR_LAST(&line)->span);
    return !kind ? unknown_directive(&directive) : kind->run ? kind->run(&directive) : NULL;
}

static struct sonde_error *include_from_option(struct preprocessor *preprocessor)
{
    struct header_search search = {.name = *preprocessor->includes++, .beside = ""};
    return error_prefix(include(preprocessor, &search, (struct span){0}), "--include");
}

/* The next token that is outside all directives and false conditions. */
static struct sonde_error *read_token(struct expander *expander, struct token *out)
{
    struct preprocessor *preprocessor = CONTAINER_OF(expander, struct preprocessor, expander);
    for (;;) {
        while (preprocessor->files.count == 1 && preprocessor->includes && *preprocessor->includes)
            TRY(include_from_option(preprocessor));
        struct open_file *file = VECTOR_LAST(&preprocessor->files);
        file->lexer.is_skipping = is_skipping(preprocessor);
        TRY(lexer_next(&file->lexer, out));
        if (out->starts_line && token_is(out, "#")) {
            TRY(read_directive(preprocessor, &file->lexer, out));
        } else if (out->kind != TOKEN_END) {
            if (!file->lexer.is_skipping)
                return NULL;
        } else if (preprocessor->conditions.count > file->outer_conditions) {
            return token_error(expander->tree, &VECTOR_LAST(&preprocessor->conditions)->directive,
                               "this has no #endif");
        } else if (preprocessor->files.count == 1) {
            return NULL;
        } else {
            preprocessor->files.count--;
        }
    }
}

void preprocessor_start(struct preprocessor *preprocessor, struct script_tree *tree,
                        const struct script_source *source)
{
    *preprocessor = (struct preprocessor){.expander = {.tree = tree, .read = read_token},
                                          .headers = {.tree = tree, .source = source},
                                          .includes = source->includes};
    struct lexer lexer = {.tree = tree, .start = tree->text, .at = tree->text};
    if (strncmp(lexer.at, "#!", 2) == 0)
        lexer.at = strchrnul(lexer.at, '\n');
    VECTOR_PUSH(&preprocessor->files, (struct open_file){.lexer = lexer});
    open_header(preprocessor, headers_predefined(&preprocessor->headers), (struct span){0}, 0);
}

void preprocessor_resume(struct preprocessor *preprocessor, size_t offset)
{
    struct lexer *lexer = &preprocessor->files.items[0].lexer;
    preprocessor->expander.pending.count = 0;
    lexer->at = lexer->start + offset;
}

void preprocessor_free(struct preprocessor *preprocessor)
{
    VECTOR_FREE(&preprocessor->expander.pending);
    headers_free(&preprocessor->headers);
    VECTOR_FREE(&preprocessor->files);
    VECTOR_FREE(&preprocessor->conditions);
    VECTOR_FREE(&preprocessor->outer_packs);
}
