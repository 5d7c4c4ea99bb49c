#include "script/syntax/c_constant.h"

#include "script/syntax/c_layout.h"
#include "script/syntax/literal.h"

struct evaluator {
    struct token_reader *reader;
    type_parser *parse_type;
    unsigned unused; /* how many of &&, || and ?: discard the part that is being read */
};

static struct sonde_error *parse_conditional(struct evaluator *evaluator, struct constant *out);
static struct sonde_error *parse_unary(struct evaluator *evaluator, struct constant *out);

static uint64_t extend(uint64_t bits, uint64_t size, bool is_signed)
{
    if (size >= sizeof bits)
        return bits;
    uint64_t sign = 1ULL << (size * 8 - 1);
    bits &= 2 * sign - 1;
    return is_signed ? (bits ^ sign) - sign : bits;
}

static struct constant of_type(struct constant type, uint64_t bits)
{
    type.bits = extend(bits, type.is_long ? 8 : 4, !type.is_unsigned);
    return type;
}

static struct constant truth(const struct evaluator *evaluator, bool value)
{
    return (struct constant){value, .is_long = !evaluator->parse_type};
}

/* A constant with the type to which C converts both. */
static struct constant common_type(struct constant a, struct constant b)
{
    if (a.is_long != b.is_long)
        return a.is_long ? a : b;
    return a.is_unsigned ? a : b;
}

static struct sonde_error *parse_size(struct evaluator *evaluator, struct constant *out)
{
    struct token_reader *reader = evaluator->reader;
    const struct token *keyword = reader->at++;
    const struct type *type;
    TRY(tokens_expect(reader, "("));
    TRY(evaluator->parse_type(reader, &type));
    if (!type)
        return tokens_expected(reader, "a type");
    if (type->is_incomplete)
        return token_error(reader->tree, keyword, "%s is not defined yet", type->name);
    uint64_t size = token_is(keyword, "sizeof") ? type->size : layout_alignment(reader->tree, type);
    *out = (struct constant){size, true, true};
    return tokens_expect(reader, ")");
}

static struct sonde_error *parse_offset(struct evaluator *evaluator, struct constant *out)
{
    struct token_reader *reader = evaluator->reader;
    const struct type *type;
    TRY(tokens_expect(reader, "("));
    TRY(evaluator->parse_type(reader, &type));
    if (!type)
        return tokens_expected(reader, "a type");
    TRY(tokens_expect(reader, ","));
    uint64_t bits = 0;
    do {
        const struct identifier *name = reader->at->identifier;
        type = name ? layout_find_member(type, name->name, &bits) : NULL;
        if (!type)
            return tokens_expected(reader, "one of its members");
        reader->at++;
    } while (tokens_accept(reader, "."));
    *out = (struct constant){bits / 8, true, true};
    return tokens_expect(reader, ")");
}

static struct sonde_error *parse_name(struct evaluator *evaluator, struct constant *out)
{
    struct token_reader *reader = evaluator->reader;
    if (!evaluator->parse_type) {
        *out = truth(evaluator, false);
        reader->at++;
        /* A question to the compiler, such as __has_feature(x), is answered with no. */
        return tokens_see(reader, "(") ? tokens_skip_brackets(reader) : NULL;
    }
    if (tokens_see(reader, "sizeof") || tokens_see(reader, "_Alignof") ||
        tokens_see(reader, "__alignof__") || tokens_see(reader, "__alignof"))
        return parse_size(evaluator, out);
    if (tokens_accept(reader, "__builtin_offsetof") || tokens_accept(reader, "offsetof"))
        return parse_offset(evaluator, out);
    const struct identifier *identifier = reader->at->identifier;
    if (!identifier->is_enumerator)
        return token_error(reader->tree, reader->at, "'%s' is not a constant", identifier->name);
    *out = identifier->value;
    reader->at++;
    return NULL;
}

/* A cast or a part in parentheses, after its opening one. */
static struct sonde_error *parse_parentheses(struct evaluator *evaluator, struct constant *out)
{
    struct token_reader *reader = evaluator->reader;
    const struct token *first = reader->at;
    const struct type *type = NULL;
    if (evaluator->parse_type)
        TRY(evaluator->parse_type(reader, &type));
    if (!type) {
        TRY(parse_conditional(evaluator, out));
        return tokens_expect(reader, ")");
    }
    if (!type_is_integral(type) || type->is_incomplete)
        return token_error(reader->tree, first, "a constant can be cast only to an integer");
    TRY(tokens_expect(reader, ")"));
    TRY(parse_unary(evaluator, out));
    out->bits =
        type->kind == TYPE_BOOL ? out->bits != 0 : extend(out->bits, type->size, type->is_signed);
    out->is_unsigned = type->size >= 4 && !type->is_signed;
    out->is_long = type->size > 4;
    return NULL;
}

static struct sonde_error *parse_unary(struct evaluator *evaluator, struct constant *out)
{
    struct token_reader *reader = evaluator->reader;
    TOKENS_DESCEND(reader);
    /* A wide character, as in L'\0'. */
    reader->at += tokens_see(reader, "L") && reader->at[1].kind == TOKEN_CHARACTER;
    const struct token *token = reader->at;
    if (token->identifier)
        return parse_name(evaluator, out);
    if (token->kind == TOKEN_NUMBER || token->kind == TOKEN_CHARACTER) {
        struct number number;
        TRY(literal_number(reader->tree, token, &number));
        if (number.is_real)
            return tokens_expected(reader, "an integer");
        *out = number.integer;
        if (!evaluator->parse_type && !out->is_long) {
            out->is_long = true;
            out->is_unsigned &=
                memchr(token->text, 'u', token->length) || memchr(token->text, 'U', token->length);
        }
        reader->at++;
        return NULL;
    }
    if (tokens_accept(reader, "("))
        return parse_parentheses(evaluator, out);
    if (token->length != 1 || !strchr("+-~!", token->text[0]))
        return tokens_expected(reader, "a constant");
    reader->at++;
    TRY(parse_unary(evaluator, out));
    if (token_is(token, "!"))
        *out = truth(evaluator, !out->bits);
    else if (!token_is(token, "+"))
        *out = of_type(*out, token_is(token, "-") ? -out->bits : ~out->bits);
    return NULL;
}

/* Division by zero gives 0. */
static struct constant apply(const struct evaluator *evaluator, enum operation operation,
                             struct constant left, struct constant right)
{
    struct constant type = common_type(left, right);
    uint64_t a = of_type(type, left.bits).bits, b = of_type(type, right.bits).bits;
    __int128_t wide_a = type.is_unsigned ? (__int128_t)a : (int64_t)a;
    __int128_t wide_b = type.is_unsigned ? (__int128_t)b : (int64_t)b;
    unsigned shift = right.bits & 63;
    switch (operation) {
    case OPERATION_MULTIPLY:
        return of_type(type, a * b);
    case OPERATION_DIVIDE:
        return of_type(type, b ? (uint64_t)(wide_a / wide_b) : 0);
    case OPERATION_REMAINDER:
        return of_type(type, b ? (uint64_t)(wide_a % wide_b) : 0);
    case OPERATION_ADD:
        return of_type(type, a + b);
    case OPERATION_SUBTRACT:
        return of_type(type, a - b);
    case OPERATION_SHIFT_LEFT:
        return of_type(left, left.bits << shift);
    case OPERATION_SHIFT_RIGHT:
        return of_type(left, left.is_unsigned ? left.bits >> shift
                                              : (uint64_t)((int64_t)left.bits >> shift));
    case OPERATION_LESS:
        return truth(evaluator, wide_a < wide_b);
    case OPERATION_LESS_EQUAL:
        return truth(evaluator, wide_a <= wide_b);
    case OPERATION_GREATER:
        return truth(evaluator, wide_a > wide_b);
    case OPERATION_GREATER_EQUAL:
        return truth(evaluator, wide_a >= wide_b);
    case OPERATION_EQUAL:
        return truth(evaluator, a == b);
    case OPERATION_NOT_EQUAL:
        return truth(evaluator, a != b);
    case OPERATION_BIT_AND:
        return of_type(type, a & b);
    case OPERATION_BIT_XOR:
        return of_type(type, a ^ b);
    case OPERATION_BIT_OR:
        return of_type(type, a | b);
    case OPERATION_AND:
        return truth(evaluator, a && b);
    default:
        return truth(evaluator, a || b);
    }
}

static struct sonde_error *parse_binary(struct evaluator *evaluator, unsigned above,
                                        struct constant *out)
{
    struct token_reader *reader = evaluator->reader;
    TRY(parse_unary(evaluator, out));
    for (;;) {
        enum operation operation;
        unsigned precedence = token_precedence(reader->at, &operation);
        if (precedence <= above)
            return NULL;
        const struct token *sign = reader->at++;
        bool is_decided = operation == (out->bits ? OPERATION_OR : OPERATION_AND);
        struct constant right;
        evaluator->unused += is_decided;
        TRY(parse_binary(evaluator, precedence, &right));
        evaluator->unused -= is_decided;
        if ((operation == OPERATION_DIVIDE || operation == OPERATION_REMAINDER) && !right.bits &&
            !evaluator->unused)
            return token_error(reader->tree, sign, "this divides by zero");
        *out = apply(evaluator, operation, *out, right);
    }
}

static struct sonde_error *parse_branch(struct evaluator *evaluator, bool is_taken,
                                        struct constant *out)
{
    TOKENS_DESCEND(evaluator->reader);
    evaluator->unused += !is_taken;
    TRY(parse_conditional(evaluator, out));
    evaluator->unused -= !is_taken;
    return NULL;
}

static struct sonde_error *parse_conditional(struct evaluator *evaluator, struct constant *out)
{
    TRY(parse_binary(evaluator, 0, out));
    if (!tokens_accept(evaluator->reader, "?"))
        return NULL;
    struct constant yes, no;
    TRY(parse_branch(evaluator, out->bits, &yes));
    TRY(tokens_expect(evaluator->reader, ":"));
    TRY(parse_branch(evaluator, !out->bits, &no));
    *out = of_type(common_type(yes, no), out->bits ? yes.bits : no.bits);
    return NULL;
}

struct sonde_error *constant_parse(struct token_reader *reader, type_parser *parse_type,
                                   struct constant *out)
{
    struct evaluator evaluator = {.reader = reader, .parse_type = parse_type};
    return parse_conditional(&evaluator, out);
}
