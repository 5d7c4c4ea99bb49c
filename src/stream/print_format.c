#include "stream/print_format.h"

#include "base/buffer.h"
#include "base/vector.h"

#include <ctype.h>

/* These bound the recursion, here and where the tree is evaluated. */
#define DEEPEST_NESTING 100
#define MOST_OPERATIONS 1000

struct parser {
    struct pool *pool;
    const char *at;
    unsigned depth;
    unsigned operations;
    bool failed;
};

static const struct print_node unknown = {.kind = PRINT_UNKNOWN};

static const struct print_node *parse_expression(struct parser *parser);

static const struct print_node *fail(struct parser *parser)
{
    parser->failed = true;
    parser->at = "";
    return &unknown;
}

static char peek(struct parser *parser)
{
    while (isspace((unsigned char)*parser->at))
        parser->at++;
    return *parser->at;
}

static bool take(struct parser *parser, const char *token)
{
    if (!peek(parser) || strncmp(parser->at, token, strlen(token)) != 0)
        return false;
    parser->at += strlen(token);
    return true;
}

static void expect(struct parser *parser, const char *token)
{
    if (!take(parser, token))
        fail(parser);
}

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

/* Empty if there is none. */
static const char *take_word(struct parser *parser)
{
    peek(parser);
    const char *start = parser->at;
    while (is_word_character(*parser->at))
        parser->at++;
    return pool_text(parser->pool, start, (size_t)(parser->at - start));
}

static const struct print_node *keep(struct parser *parser, struct print_node node)
{
    if (node.operands[0] && ++parser->operations > MOST_OPERATIONS)
        return fail(parser);
    return pool_copy(parser->pool, &node, sizeof node);
}

static const struct print_node *constant(struct parser *parser, uint64_t value, bool is_signed)
{
    return keep(parser, (struct print_node){PRINT_NUMBER, .is_signed = is_signed, .number = value});
}

static const struct print_node *number(struct parser *parser, uint64_t value)
{
    return constant(parser, value, value <= INT64_MAX);
}

/* The sizes of fields are not known here, so only a number too large to be signed is unsigned. */
struct print_number print_operate(enum fetch_operation operation, struct print_number left,
                                  struct print_number right)
{
    static const enum fetch_operation when_signed[] = {
        [FETCH_SHIFT_RIGHT] = FETCH_SHIFT_RIGHT_SIGNED,     [FETCH_DIVIDE] = FETCH_DIVIDE_SIGNED,
        [FETCH_REMAINDER] = FETCH_REMAINDER_SIGNED,         [FETCH_LESS] = FETCH_LESS_SIGNED,
        [FETCH_LESS_EQUAL] = FETCH_LESS_EQUAL_SIGNED,       [FETCH_GREATER] = FETCH_GREATER_SIGNED,
        [FETCH_GREATER_EQUAL] = FETCH_GREATER_EQUAL_SIGNED,
    };
    bool is_signed =
        (left.is_signed || left.bits <= INT64_MAX) && (right.is_signed || right.bits <= INT64_MAX);
    if (is_signed && operation < COUNT_OF(when_signed) && when_signed[operation])
        operation = when_signed[operation];
    return (struct print_number){fetch_operate(operation, left.bits, right.bits),
                                 left.is_signed && right.is_signed};
}

static const struct print_node *binary(struct parser *parser, enum fetch_operation operation,
                                       const struct print_node *left,
                                       const struct print_node *right)
{
    if (left->kind != PRINT_NUMBER || right->kind != PRINT_NUMBER)
        return keep(parser,
                    (struct print_node){PRINT_BINARY, operation, .operands = {left, right}});
    struct print_number result =
        print_operate(operation, (struct print_number){left->number, left->is_signed},
                      (struct print_number){right->number, right->is_signed});
    return constant(parser, result.bits, result.is_signed);
}

static const struct print_node *truth(struct parser *parser, const struct print_node *node)
{
    return binary(parser, FETCH_NOT_EQUAL, node, number(parser, 0));
}

static char take_character(struct parser *parser)
{
    static const char letters[] = "nt0", meanings[] = "\n\t";
    bool escaped = *parser->at == '\\';
    parser->at += escaped;
    char character = *parser->at;
    if (!character) {
        fail(parser);
        return 0;
    }
    parser->at++;
    const char *letter = escaped ? strchr(letters, character) : NULL;
    return (char)(letter ? meanings[letter - letters] : character);
}

static const char *parse_string(struct parser *parser)
{
    SCOPED_BUFFER text = {0};
    while (take(parser, "\"")) {
        while (*parser->at && *parser->at != '"')
            buffer_byte(&text, (uint8_t)take_character(parser));
        expect(parser, "\"");
    }
    return pool_text(parser->pool, buffer_string(&text), text.size);
}

/* The words of a type and the closing parenthesis. The bits are 0 for a type that is not known. */
static bool take_type(struct parser *parser, struct print_node *cast)
{
    static const struct {
        const char *word;
        unsigned bits;
    } sizes[] = {{"char", 8}, {"u8", 8},   {"s8", 8},   {"short", 16}, {"u16", 16}, {"s16", 16},
                 {"int", 32}, {"u32", 32}, {"s32", 32}, {"long", 64},  {"u64", 64}, {"s64", 64}};
    *cast = (struct print_node){PRINT_CAST, .is_signed = true};
    bool has_words = false;
    for (; is_word_character(peek(parser)) && !isdigit((unsigned char)*parser->at);
         has_words = true) {
        const char *word = take_word(parser);
        word += strspn(word, "_");
        cast->is_signed &= *word != 'u';
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            if (strcmp(word, sizes[i].word) == 0 && !cast->number)
                cast->number = sizes[i].bits;
        }
    }
    while (take(parser, "*"))
        *cast = (struct print_node){PRINT_CAST, .number = 64};
    return has_words && take(parser, ")");
}

/* A name whose number is not known is left out, so that its value is printed as a number. */
static void parse_names(struct parser *parser, struct print_node *node)
{
    SCOPED_VECTOR(struct print_name) names = {0};
    while (take(parser, ",") && take(parser, "{")) {
        if (take(parser, "}"))
            continue;
        const struct print_node *value = parse_expression(parser);
        expect(parser, ",");
        const struct print_node *name = parse_expression(parser);
        expect(parser, "}");
        if (value->kind == PRINT_NUMBER && name->kind == PRINT_TEXT)
            VECTOR_PUSH(&names, (struct print_name){value->number, name->text});
    }
    if (names.count)
        node->names = pool_copy(parser->pool, names.items, names.count * sizeof *names.items);
    node->name_count = names.count;
}

static const struct print_node *parse_field(struct parser *parser)
{
    return keep(parser, (struct print_node){PRINT_FIELD, .text = take_word(parser)});
}

static const struct print_node *parse_call(struct parser *parser, const char *name)
{
    static const struct helper {
        const char *name;
        enum print_kind kind;
        size_t operand_count; /* 0 for the bare name of a field */
    } helpers[] = {
        {"__builtin_expect", PRINT_CAST, 2},
        {"__get_str", PRINT_FIELD, 0},
        {"__get_rel_str", PRINT_FIELD, 0},
        {"__get_dynamic_array", PRINT_FIELD, 0},
        {"__get_rel_dynamic_array", PRINT_FIELD, 0},
        {"__get_dynamic_array_len", PRINT_LENGTH, 0},
        {"__print_flags", PRINT_FLAGS, 2},
        {"__print_flags_u64", PRINT_FLAGS, 2},
        {"__print_symbolic", PRINT_SYMBOLIC, 1},
        {"__print_symbolic_u64", PRINT_SYMBOLIC, 1},
        {"__print_hex", PRINT_HEX, 2},
        {"__print_hex_str", PRINT_HEX_STRING, 2},
        {"__print_dynamic_array", PRINT_BYTES, 0},
        {"__print_array", PRINT_ARRAY, 3},
    };
    const struct helper *helper = helpers;
    while (strcmp(name, helper->name) != 0) {
        if (++helper == helpers + COUNT_OF(helpers))
            return fail(parser);
    }
    struct print_node node = {.kind = helper->kind, .number = 64};
    if (!helper->operand_count)
        node.text = take_word(parser);
    for (size_t i = 0; i < helper->operand_count; i++) {
        if (i)
            expect(parser, ",");
        node.operands[i] = parse_expression(parser);
    }
    if (node.kind == PRINT_BYTES && !(take(parser, ",") && take(parser, "1")))
        return fail(parser);
    if (node.kind == PRINT_FLAGS || node.kind == PRINT_SYMBOLIC)
        parse_names(parser, &node);
    expect(parser, ")");
    return keep(parser, node);
}

static const struct print_node *parse_primary(struct parser *parser)
{
    const struct print_node *node;
    if (peek(parser) == '"')
        return keep(parser, (struct print_node){PRINT_TEXT, .text = parse_string(parser)});
    if (take(parser, "'")) {
        node = number(parser, (uint8_t)take_character(parser));
        expect(parser, "'");
        return node;
    }
    if (take(parser, "REC->") || take(parser, "(REC)->"))
        return parse_field(parser);
    if (take(parser, "(")) {
        node = parse_expression(parser);
        expect(parser, ")");
        return node;
    }
    const char *word = take_word(parser);
    if (isdigit((unsigned char)*word))
        return constant(parser, strtoull(word, NULL, 0), !strpbrk(word, "uU"));
    if (!*word)
        return fail(parser);
    if (!take(parser, "("))
        return &unknown;
    struct print_node type;
    if (strcmp(word, "sizeof") != 0)
        return parse_call(parser, word);
    if (!take_type(parser, &type))
        return fail(parser);
    return type.number ? number(parser, type.number / 8) : &unknown;
}

static bool take_cast(struct parser *parser, struct print_node *cast)
{
    const char *start = parser->at;
    if (take(parser, "(") && take_type(parser, cast) && peek(parser) &&
        strncmp(parser->at, "->", 2) != 0 &&
        (is_word_character(*parser->at) || strchr("(-~!", *parser->at)))
        return true;
    parser->at = start;
    return false;
}

static const struct print_node *parse_unary(struct parser *parser);

static const struct print_node *parse_prefixed(struct parser *parser)
{
    if (take(parser, "-"))
        return binary(parser, FETCH_SUBTRACT, number(parser, 0), parse_unary(parser));
    if (take(parser, "~"))
        return binary(parser, FETCH_XOR, parse_unary(parser), constant(parser, UINT64_MAX, true));
    if (take(parser, "!"))
        return binary(parser, FETCH_EQUAL, parse_unary(parser), number(parser, 0));
    /* What is printed through a pointer is taken from the field itself. */
    if (take(parser, "&") || take(parser, "+"))
        return parse_unary(parser);
    struct print_node cast;
    if (take_cast(parser, &cast)) {
        const struct print_node *operand = cast.operands[0] = parse_unary(parser);
        if (operand->kind == PRINT_NUMBER && cast.number)
            return constant(parser,
                            fetch_extend(operand->number, (unsigned)cast.number, cast.is_signed),
                            cast.is_signed);
        /* A field may be an array, or the name of an address. */
        return !cast.number ||
                       (cast.number == 64 && !cast.is_signed && operand->kind == PRINT_FIELD)
                   ? operand
                   : keep(parser, cast);
    }
    const struct print_node *node = parse_primary(parser);
    if (!take(parser, "["))
        return node;
    node = keep(parser,
                (struct print_node){PRINT_ELEMENT, .operands = {node, parse_expression(parser)}});
    expect(parser, "]");
    return node;
}

static const struct print_node *nested(struct parser *parser,
                                       const struct print_node *(*parse)(struct parser *parser))
{
    if (parser->depth == DEEPEST_NESTING)
        return fail(parser);
    parser->depth++;
    const struct print_node *node = parse(parser);
    parser->depth--;
    return node;
}

static const struct print_node *parse_unary(struct parser *parser)
{
    return nested(parser, parse_prefixed);
}

enum {
    LEVEL_OF_LOGICAL_AND = 2
};

/* A token comes before those that it starts with. */
static const struct infix {
    const char *token;
    unsigned level;
    enum fetch_operation operation;
} infixes[] = {
    {"||", 1, FETCH_OR},
    {"&&", LEVEL_OF_LOGICAL_AND, FETCH_AND},
    {"|", 3, FETCH_OR},
    {"^", 4, FETCH_XOR},
    {"&", 5, FETCH_AND},
    {"==", 6, FETCH_EQUAL},
    {"!=", 6, FETCH_NOT_EQUAL},
    {"<<", 8, FETCH_SHIFT_LEFT},
    {">>", 8, FETCH_SHIFT_RIGHT},
    {"<=", 7, FETCH_LESS_EQUAL},
    {">=", 7, FETCH_GREATER_EQUAL},
    {"<", 7, FETCH_LESS},
    {">", 7, FETCH_GREATER},
    {"+", 9, FETCH_ADD},
    {"-", 9, FETCH_SUBTRACT},
    {"*", 10, FETCH_MULTIPLY},
    {"/", 10, FETCH_DIVIDE},
    {"%", 10, FETCH_REMAINDER},
};

static const struct infix *take_infix(struct parser *parser, unsigned lowest_level)
{
    peek(parser);
    for (const struct infix *infix = infixes; infix < infixes + COUNT_OF(infixes); infix++) {
        if (strncmp(parser->at, infix->token, strlen(infix->token)) == 0)
            return infix->level >= lowest_level && take(parser, infix->token) ? infix : NULL;
    }
    return NULL;
}

static const struct print_node *parse_binary(struct parser *parser, unsigned lowest_level)
{
    const struct print_node *left = parse_unary(parser);
    for (const struct infix *infix; (infix = take_infix(parser, lowest_level));) {
        const struct print_node *right = parse_binary(parser, infix->level + 1);
        if (infix->level <= LEVEL_OF_LOGICAL_AND) {
            left = truth(parser, left);
            right = truth(parser, right);
        }
        left = binary(parser, infix->operation, left, right);
    }
    return left;
}

static const struct print_node *parse_choice(struct parser *parser)
{
    const struct print_node *condition = parse_binary(parser, 1);
    if (!take(parser, "?"))
        return condition;
    const struct print_node *yes = peek(parser) == ':' ? condition : parse_expression(parser);
    expect(parser, ":");
    const struct print_node *no = parse_expression(parser);
    if (condition->kind == PRINT_NUMBER)
        return condition->number ? yes : no;
    /* Without its second operand, a choice must not make the tree's walk exponential. */
    if (yes == condition && condition->operands[0])
        return fail(parser);
    return keep(parser, (struct print_node){PRINT_CHOICE, .operands = {condition, yes, no}});
}

static const struct print_node *parse_expression(struct parser *parser)
{
    return nested(parser, parse_choice);
}

static const struct print_node *parse_argument(struct parser *parser)
{
    expect(parser, ",");
    return parse_expression(parser);
}

static const char *take_span(struct parser *parser, const char **format, size_t length)
{
    *format += length;
    return pool_text(parser->pool, *format - length, length);
}

/* A width or a precision. */
static const struct print_node *parse_amount(struct parser *parser, const char **format)
{
    if (**format == '*') {
        ++*format;
        return parse_argument(parser);
    }
    const char *digits = take_span(parser, format, strspn(*format, "0123456789"));
    return *digits ? number(parser, strtoull(digits, NULL, 10)) : NULL;
}

/* `format` is just after the percent sign. */
static void parse_conversion(struct parser *parser, const char **format, struct print_piece *piece)
{
    piece->flags = take_span(parser, format, strspn(*format, "-+ #0"));
    piece->width = parse_amount(parser, format);
    if (**format == '.') {
        ++*format;
        piece->precision = parse_amount(parser, format);
    }
    const char *size = take_span(parser, format, strspn(*format, "hlLzZt"));
    piece->bits = !*size ? 32 : *size != 'h' ? 64 : size[1] ? 8 : 16;
    piece->conversion = *take_span(parser, format, **format != 0);
    if (!piece->conversion || !strchr("diouxXcsp%", piece->conversion))
        fail(parser);
    size_t length = 0;
    while (piece->conversion == 'p' && isalnum((unsigned char)(*format)[length]))
        length++;
    piece->extension = take_span(parser, format, length);
    if (piece->conversion != '%')
        piece->argument = parse_argument(parser);
}

const struct print_piece *print_format_parse(struct pool *pool, const char *text)
{
    struct parser parser = {.pool = pool, .at = text};
    if (peek(&parser) != '"')
        return NULL;
    const char *format = parse_string(&parser);
    struct print_piece *first = POOL_NEW(pool, struct print_piece);
    for (struct print_piece *piece = first, *next; !parser.failed; piece = next) {
        piece->text = take_span(&parser, &format, strcspn(format, "%"));
        if (!*format++)
            return peek(&parser) ? NULL : first;
        parse_conversion(&parser, &format, piece);
        piece->next = next = POOL_NEW(pool, struct print_piece);
    }
    return NULL;
}

bool tracepoint_is_probe_place(const char *field_name)
{
    return strncmp(field_name, "__probe_", strlen("__probe_")) == 0;
}
