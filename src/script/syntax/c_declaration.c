#include "script/syntax/c_declaration.h"

#include "base/buffer.h"
#include "base/nearest.h"
#include "script/syntax/c_constant.h"
#include "script/syntax/c_layout.h"

enum {
    MAX_ALIGNMENT = 1 << 28
};

struct c_parser {
    struct token_reader reader;
    uint64_t pack;
};

/* What a declaration says before its names, and then also what it says of one of them. */
struct declared {
    const struct type *type;
    struct attributes attributes;
    const struct token *name; /* or NULL */
    bool is_typedef;
    bool is_untagged; /* a struct or a union that is defined here, without a name */
};

typedef VECTOR(struct field) field_list;

static const struct type function_type = {.kind = TYPE_FUNCTION, .name = "function"};

static type_parser parse_type_name;
static struct sonde_error *parse_specifiers(struct token_reader *reader, struct declared *out);
static struct sonde_error *parse_declarator(struct token_reader *reader, struct declared *out);

static bool is_plain_name(const struct token *token)
{
    return token->identifier && token->identifier->keyword == C_NONE;
}

static struct sonde_error *parse_count(struct token_reader *reader, uint64_t *out)
{
    const struct token *first = reader->at;
    struct constant value;
    TRY(constant_parse(reader, parse_type_name, &value));
    *out = value.bits;
    return !value.is_unsigned && (int64_t)value.bits < 0
               ? token_error(reader->tree, first, "this must not be negative")
               : NULL;
}

/* (N) or (TYPE), for `aligned`, _Alignas and `vector_size`. It never lessens `*out`. */
static struct sonde_error *parse_alignment(struct token_reader *reader, uint64_t *out)
{
    TRY(tokens_expect(reader, "("));
    const struct token *first = reader->at;
    const struct type *type;
    uint64_t bytes = 0;
    TRY(parse_type_name(reader, &type));
    if (type)
        bytes = layout_alignment(reader->tree, type);
    else
        TRY(parse_count(reader, &bytes));
    if ((bytes & (bytes - 1)) || bytes > MAX_ALIGNMENT)
        return token_error(reader->tree, first, "this must be a power of two, up to 2^28");
    *out = MAX(*out, bytes);
    return tokens_expect(reader, ")");
}

/* An attribute may be spelt with two underscores on either side. */
static bool is_attribute_word(const struct token *token, const char *word)
{
    struct token bare = *token;
    if (bare.length > 4 && strncmp(bare.text, "__", 2) == 0) {
        bare.text += 2;
        bare.length -= 4;
    }
    return token_is(&bare, word);
}

static uint64_t size_of_mode(const struct token *mode)
{
    static const char *const names[] = {"QI", "HI", "SI", "DI", "TI"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (is_attribute_word(mode, names[i]))
            return 1U << i;
    return is_attribute_word(mode, "byte") ? 1 : sizeof(long);
}

static struct sonde_error *parse_one_attribute(struct token_reader *reader, struct attributes *out)
{
    if (!reader->at->identifier)
        return NULL;
    const struct token *name = reader->at++;
    out->is_packed |= is_attribute_word(name, "packed");
    if (!tokens_see(reader, "(")) {
        if (is_attribute_word(name, "aligned"))
            out->alignment = MAX(out->alignment, _Alignof(max_align_t));
        return NULL;
    }
    if (is_attribute_word(name, "aligned"))
        return parse_alignment(reader, &out->alignment);
    if (is_attribute_word(name, "vector_size"))
        return parse_alignment(reader, &out->vector_size);
    if (is_attribute_word(name, "mode"))
        out->mode_size = size_of_mode(reader->at + 1);
    return tokens_skip_brackets(reader);
}

/* Takes any attributes, and with `takes_qualifiers` also words such as const. */
static struct sonde_error *parse_attributes(struct token_reader *reader, bool takes_qualifiers,
                                            struct attributes *out)
{
    for (;;) {
        if (takes_qualifiers && token_keyword(reader->at) == C_QUALIFIER) {
            reader->at++;
        } else if (token_keyword(reader->at) != C_ATTRIBUTE) {
            return NULL;
        } else if (tokens_accept(reader, "_Alignas")) {
            TRY(parse_alignment(reader, &out->alignment));
        } else if (tokens_accept(reader, "__asm__") || tokens_accept(reader, "__asm")) {
            TRY(tokens_see(reader, "(") ? tokens_skip_brackets(reader) : NULL);
        } else {
            reader->at++;
            TRY(tokens_expect(reader, "("));
            TRY(tokens_expect(reader, "("));
            do
                TRY(parse_one_attribute(reader, out));
            while (tokens_accept(reader, ","));
            TRY(tokens_expect(reader, ")"));
            TRY(tokens_expect(reader, ")"));
        }
    }
}

static struct sonde_error *parse_field(struct token_reader *reader, struct declared declared,
                                       field_list *fields)
{
    const struct token *first = reader->at;
    TRY(parse_declarator(reader, &declared));
    const struct type *type = declared.type;
    struct field field = {.name = declared.name ? declared.name->identifier->name : NULL,
                          .type = type};
    if (type->is_incomplete || type->kind == TYPE_VOID || type->kind == TYPE_FUNCTION)
        return token_error(reader->tree, first, "the size of %s is not known here", type->name);
    field.is_bit_field = tokens_accept(reader, ":");
    if (field.is_bit_field) {
        uint64_t width;
        TRY(parse_count(reader, &width));
        TRY(parse_attributes(reader, false, &declared.attributes));
        if (!type_is_integral(type) || width > type->size * 8 || (!width && field.name))
            return token_error(reader->tree, first,
                               "a bit-field must be an integer, of 1 bit up to all of its type's");
        field.width = (uint32_t)width;
    } else if (!field.name) {
        return tokens_expected(reader, "the name of a member");
    }
    field.attributes = declared.attributes;
    VECTOR_PUSH(fields, field);
    return NULL;
}

static struct sonde_error *parse_fields(struct token_reader *reader, field_list *fields)
{
    while (!tokens_accept(reader, "}")) {
        if (tokens_accept(reader, ";"))
            continue;
        if (tokens_accept(reader, "_Static_assert") || tokens_accept(reader, "static_assert")) {
            TRY(tokens_see(reader, "(") ? tokens_skip_brackets(reader) : NULL);
            continue;
        }
        struct declared base = {0};
        TRY(parse_specifiers(reader, &base));
        if (!tokens_see(reader, ";") && !tokens_see(reader, "}")) {
            do
                TRY(parse_field(reader, base, fields));
            while (tokens_accept(reader, ","));
        } else if (base.is_untagged) {
            VECTOR_PUSH(fields, (struct field){.type = base.type, .attributes = base.attributes});
        }
        if (!tokens_see(reader, "}"))
            TRY(tokens_expect(reader, ";"));
    }
    return NULL;
}

/* An enumerator is an int if it fits in one. */
static struct constant enumerator_of(__int128_t value)
{
    bool is_long = value < INT32_MIN || value > UINT32_MAX;
    return (struct constant){(uint64_t)value, value > (is_long ? INT64_MAX : INT32_MAX), is_long};
}

static struct sonde_error *parse_enumerators(struct token_reader *reader,
                                             struct attributes attributes, struct type *out)
{
    __int128_t next = 0, least = 0, greatest = 0;
    while (!tokens_accept(reader, "}")) {
        if (!is_plain_name(reader->at))
            return tokens_expected(reader, "the name of an enumerator");
        struct identifier *identifier = reader->at++->identifier;
        TRY(parse_attributes(reader, false, &(struct attributes){0}));
        if (tokens_accept(reader, "=")) {
            struct constant value;
            TRY(constant_parse(reader, parse_type_name, &value));
            next = value.is_unsigned ? (__int128_t)value.bits : (int64_t)value.bits;
        }
        identifier->is_enumerator = true;
        identifier->value = enumerator_of(next);
        least = MIN(least, next);
        greatest = MAX(greatest, next);
        next++;
        if (!tokens_accept(reader, ",") && !tokens_see(reader, "}"))
            return tokens_expected(reader, "',' or '}'");
    }
    TRY(parse_attributes(reader, false, &attributes));
    out->is_signed = least < 0;
    out->is_incomplete = false;
    __int128_t magnitude = MAX(greatest, -least - 1) << out->is_signed;
    out->size = attributes.is_packed ? 1 : 4;
    while (out->size < 8 && magnitude >> (out->size * 8))
        out->size *= 2;
    return NULL;
}

/* The struct, union or enum with this tag, which is declared if it is new. `tag` may be NULL. */
static struct sonde_error *find_tagged(struct script_tree *tree, const struct token *keyword,
                                       const struct token *tag, struct type **out)
{
    enum type_kind kind = token_is(keyword, "struct")  ? TYPE_STRUCT
                          : token_is(keyword, "union") ? TYPE_UNION
                                                       : TYPE_ENUM;
    *out = tag ? tag->identifier->tagged : NULL;
    if (*out)
        return (*out)->kind == kind ? NULL
                                    : token_error(tree, tag, "this is already %s", (*out)->name);
    *out = POOL_NEW(&tree->pool, struct type);
    **out = (struct type){.kind = kind, .is_incomplete = true};
    (*out)->name = pool_format(&tree->pool, "%s %s", keyword->identifier->name,
                               tag ? tag->identifier->name : "{...}");
    if (tag)
        tag->identifier->tagged = *out;
    return NULL;
}

static struct sonde_error *parse_tagged(struct token_reader *reader, struct declared *out)
{
    const struct token *keyword = reader->at++;
    struct attributes attributes = {0};
    TRY(parse_attributes(reader, false, &attributes));
    const struct token *tag = is_plain_name(reader->at) ? reader->at++ : NULL;
    const struct token *place = tag ? tag : keyword;
    if (!tag && !tokens_see(reader, "{"))
        return tokens_expected(reader, "a name or '{'");
    struct type *type;
    TRY(find_tagged(reader->tree, keyword, tag, &type));
    out->type = type;
    if (!tokens_accept(reader, "{")) {
        struct kernel_types *kernel = reader->tree->kernel_types;
        bool needs_size =
            kernel && type->is_incomplete && is_plain_name(reader->at) && !place->header;
        const struct type *whole = needs_size ? kernel_type_named(kernel, type->name) : NULL;
        out->type = whole ? whole : type;
        return NULL;
    }
    field_list fields SCOPED_FREE = {0};
    if (type->kind != TYPE_ENUM) {
        TRY(parse_fields(reader, &fields));
        TRY(parse_attributes(reader, false, &attributes));
    }
    if (!type->is_incomplete)
        return token_error(reader->tree, place, "%s is defined twice", type->name);
    if (type->kind == TYPE_ENUM)
        return parse_enumerators(reader, attributes, type);
    out->is_untagged = !tag;
    uint64_t pack = CONTAINER_OF(reader, struct c_parser, reader)->pack;
    return layout_aggregate(reader->tree, place, fields.items, fields.count, attributes, pack,
                            type);
}

/* A type that is spelt with C's keywords, which may have qualifiers between them. */
static struct sonde_error *parse_basic(struct token_reader *reader, struct declared *out)
{
    struct script_tree *tree = reader->tree;
    const struct token *first = reader->at;
    SCOPED_BUFFER words = {0};
    bool is_complex = false;
    while (token_keyword(reader->at) == C_BASIC) {
        if (tokens_accept(reader, "_Complex"))
            is_complex = true;
        else
            buffer_format(&words, "%s%s", words.size ? " " : "", reader->at++->identifier->name);
        TRY(parse_attributes(reader, true, &out->attributes));
    }
    const char *name = buffer_string(&words);
    out->type = script_find_type(tree, strcmp(name, "signed __int128") == 0 ? "__int128" : name);
    if (!out->type)
        return token_error(tree, first, "'%.60s' is not a type", name);
    if (strstr(name, "char") && !out->type->is_text) {
        struct type *text = pool_copy(&tree->pool, out->type, sizeof *text);
        text->is_text = true;
        out->type = text;
    }
    return is_complex ? layout_array(tree, first, 2, &out->type) : NULL;
}

static struct sonde_error *parse_named(struct token_reader *reader, struct declared *out)
{
    if (!is_plain_name(reader->at))
        return tokens_expected(reader, "a type");
    const char *name = reader->at->identifier->name;
    out->type = script_find_type(reader->tree, name);
    if (!out->type && reader->tree->kernel_types)
        out->type = kernel_type_named(reader->tree->kernel_types, name);
    if (out->type) {
        reader->at++;
        return NULL;
    }
    struct nearest nearest = {.wanted = name};
    if (!reader->at->header || !reader->at->header->is_system)
        script_offer_names(reader->tree, true, &nearest);
    return nearest_hint(&nearest, token_error(reader->tree, reader->at, "unknown type '%s'", name));
}

static struct sonde_error *parse_specifiers(struct token_reader *reader, struct declared *out)
{
    TOKENS_DESCEND(reader);
    TRY(parse_attributes(reader, true, &out->attributes));
    out->is_typedef = tokens_accept(reader, "typedef");
    TRY(parse_attributes(reader, true, &out->attributes));
    /* The parentheses of _Atomic(TYPE), whose first word was taken as a qualifier. */
    if (reader->at > reader->first && token_is(reader->at - 1, "_Atomic") &&
        tokens_accept(reader, "(")) {
        TRY(parse_type_name(reader, &out->type));
        TRY(out->type ? tokens_expect(reader, ")") : tokens_expected(reader, "a type"));
    } else if (token_keyword(reader->at) == C_TAG) {
        TRY(parse_tagged(reader, out));
    } else if (token_keyword(reader->at) == C_BASIC) {
        TRY(parse_basic(reader, out));
    } else {
        TRY(parse_named(reader, out));
    }
    TRY(parse_attributes(reader, true, &out->attributes));
    out->is_typedef |= tokens_accept(reader, "typedef");
    return NULL;
}

/* The brackets of arrays, or the parameters of a function, after a name. */
static struct sonde_error *parse_suffixes(struct token_reader *reader, const struct type **type)
{
    TOKENS_DESCEND(reader);
    if (tokens_see(reader, "(")) {
        *type = &function_type;
        return tokens_skip_brackets(reader);
    }
    const struct token *bracket = reader->at;
    if (!tokens_accept(reader, "["))
        return NULL;
    uint64_t count = 0;
    if (!tokens_see(reader, "]"))
        TRY(parse_count(reader, &count));
    TRY(tokens_expect(reader, "]"));
    TRY(parse_suffixes(reader, type));
    return layout_array(reader->tree, bracket, count, type);
}

/* Derives the type of one name from the type in `out`. The name may be missing. */
static struct sonde_error *parse_derivation(struct token_reader *reader, struct declared *out)
{
    TOKENS_DESCEND(reader);
    TRY(parse_attributes(reader, true, &out->attributes));
    for (unsigned stars = 0; tokens_see(reader, "*"); stars++) {
        if (stars == SCRIPT_MAX_STARS)
            return token_error(reader->tree, reader->at, "a type may have at most %d stars",
                               SCRIPT_MAX_STARS);
        reader->at++;
        out->type = type_pointer_to(&reader->tree->pool, out->type);
        TRY(parse_attributes(reader, true, &out->attributes));
    }
    if (!tokens_see(reader, "(")) {
        out->name = is_plain_name(reader->at) ? reader->at++ : NULL;
        return parse_suffixes(reader, &out->type);
    }
    /* In `int (*name)[4]`, what follows the parentheses applies before what is in them. */
    const struct token *inside = reader->at + 1;
    TRY(tokens_skip_brackets(reader));
    TRY(parse_suffixes(reader, &out->type));
    const struct token *after = reader->at;
    reader->at = inside;
    TRY(parse_derivation(reader, out));
    TRY(tokens_expect(reader, ")"));
    reader->at = after;
    return NULL;
}

static struct sonde_error *parse_declarator(struct token_reader *reader, struct declared *out)
{
    const struct token *first = reader->at;
    TRY(parse_derivation(reader, out));
    TRY(parse_attributes(reader, false, &out->attributes));
    return layout_resize(reader->tree, first, out->attributes, &out->type);
}

static struct sonde_error *parse_type_name(struct token_reader *reader, const struct type **out)
{
    TOKENS_DESCEND(reader);
    const struct identifier *first = reader->at->identifier;
    *out = NULL;
    if (!first || first->is_enumerator ||
        (first->keyword == C_NONE && !script_find_type(reader->tree, first->name)))
        return NULL;
    struct declared declared = {0};
    TRY(parse_specifiers(reader, &declared));
    TRY(parse_declarator(reader, &declared));
    *out = declared.type;
    return NULL;
}

static struct sonde_error *parse_typedef(struct token_reader *reader, struct declared declared)
{
    TRY(parse_declarator(reader, &declared));
    if (!declared.name)
        return tokens_expected(reader, "a name for the type");
    struct identifier *identifier = declared.name->identifier;
    identifier->alias =
        layout_alias(reader->tree, identifier->name, declared.type, declared.attributes.alignment);
    return NULL;
}

/* Most of a header is prototypes, whose types need not even be known. */
static bool declares_types(const struct token *tokens)
{
    for (const struct token *at = tokens; at->kind != TOKEN_END && !token_is(at, "="); at++)
        if (token_keyword(at) == C_TYPEDEF || token_is(at, "{"))
            return true;
    return token_keyword(tokens) == C_TAG;
}

struct sonde_error *declaration_parse(struct script_tree *tree, const struct token *tokens,
                                      uint64_t pack)
{
    if (!declares_types(tokens))
        return NULL;
    struct c_parser parser = {tokens_read(tree, tokens), pack};
    struct token_reader *reader = &parser.reader;
    struct declared base = {0};
    TRY(parse_specifiers(reader, &base));
    if (base.is_typedef) {
        do
            TRY(parse_typedef(reader, base));
        while (tokens_accept(reader, ","));
    } else {
        TRY(parse_declarator(reader, &base));
        if (base.name && (tokens_see(reader, "=") || tokens_see(reader, ",")))
            return NULL;
    }
    return reader->at->kind == TOKEN_END ? NULL : tokens_expect(reader, ";");
}
