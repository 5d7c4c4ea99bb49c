#include "random_expression.h"

#include "base/map.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    CONDITIONAL = 0,
    PREFIX = 11,
    PRIMARY = 12,
};

const char *const c_type_names[C_TYPES] = {
    "_Bool",    "signed char", "unsigned char", "short", "unsigned short", "int",
    "unsigned", "long",        "unsigned long", "float", "double"};

enum sign {
    OR,
    AND,
    EQUAL,
    NOT_EQUAL,
    LESS,
    LESS_EQUAL,
    GREATER,
    GREATER_EQUAL,
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    /* These need integers. */
    REMAINDER,
    BIT_OR,
    BIT_XOR,
    BIT_AND,
    SHIFT_LEFT,
    SHIFT_RIGHT,
    SIGNS,
};

static const struct {
    const char *text;
    int precedence;
} signs[SIGNS] = {{"||", 1}, {"&&", 2}, {"==", 6}, {"!=", 6}, {"<", 7},  {"<=", 7},
                  {">", 7},  {">=", 7}, {"+", 9},  {"-", 9},  {"*", 10}, {"/", 10},
                  {"%", 10}, {"|", 3},  {"^", 4},  {"&", 5},  {"<<", 8}, {">>", 8}};

uint64_t random_below(struct generator *generator, uint64_t end)
{
    return hash_number(hash_number(generator->state++)) % end;
}

static bool is_real(enum c_type type)
{
    return type >= C_FLOAT;
}

static bool is_signed(enum c_type type)
{
    return type == C_SIGNED_CHAR || type == C_SHORT || type == C_INT || type == C_LONG;
}

bool c_is_true(struct c_value value)
{
    return is_real(value.type) ? value.real != 0 : value.integer != 0;
}

/* A long double holds every value of every type, so this rounds only once. */
static long double exactly(struct c_value value)
{
    if (is_real(value.type))
        return value.real;
    return is_signed(value.type) ? (long double)(int64_t)value.integer : (long double)value.integer;
}

static struct c_value integer_of(enum c_type type, uint64_t bits)
{
    const uint64_t as[] = {bits != 0,
                           (uint64_t)(int8_t)bits,
                           (uint8_t)bits,
                           (uint64_t)(int16_t)bits,
                           (uint16_t)bits,
                           (uint64_t)(int32_t)bits,
                           (uint32_t)bits,
                           bits,
                           bits};
    return (struct c_value){type, .integer = as[type]};
}

/* C leaves a real undefined as an integer that cannot hold it. */
static bool can_convert(struct c_value from, enum c_type to)
{
    if (!is_real(from.type) || is_real(to) || to == C_BOOL)
        return true;
    if (!(from.real >= -0x1p63 && from.real < 0x1p64))
        return false;
    uint64_t bits = from.real < 0 ? (uint64_t)(int64_t)from.real : (uint64_t)from.real;
    return exactly(integer_of(to, bits)) == trunc(from.real);
}

static struct c_value convert(struct c_value from, enum c_type to)
{
    struct c_value value = {.type = to};
    if (is_real(to))
        value.real = to == C_FLOAT ? (float)exactly(from) : (double)exactly(from);
    else if (to == C_BOOL)
        value.integer = c_is_true(from);
    else if (is_real(from.type))
        value = integer_of(to, from.real < 0 ? (uint64_t)(int64_t)from.real : (uint64_t)from.real);
    else
        value = integer_of(to, from.integer);
    value.is_missing = from.is_missing;
    return value;
}

static uint64_t random_bits(struct generator *generator)
{
    static const unsigned edges[] = {7, 8, 15, 16, 24, 31, 31, 32, 53, 63, 63};
    uint64_t nearby = random_below(generator, 3) - 1;
    uint64_t edge = 1ULL << edges[random_below(generator, COUNT_OF(edges))];
    switch (random_below(generator, 8)) {
    case 0:
    case 1:
        return nearby;
    case 2:
        return random_below(generator, 70);
    case 3:
        return -edge + nearby;
    case 4:
        return random_below(generator, UINT64_MAX);
    case 5: /* about halfway between two floats */
        return edge + (edge >> 24) + nearby;
    default:
        return edge + nearby;
    }
}

struct c_value random_value(struct generator *generator, enum c_type type)
{
    static const double odd[] = {0.1, -0.0, 2.5, -0.75, 1e30, 1e-40, 1e300, INFINITY, NAN};
    if (is_real(type) && random_below(generator, 2))
        return convert(
            (struct c_value){C_DOUBLE, .real = odd[random_below(generator, COUNT_OF(odd))]}, type);
    return convert(integer_of(C_LONG, random_bits(generator)), type);
}

static struct c_value truth(bool holds)
{
    return integer_of(C_INT, holds);
}

static enum c_type common_type(enum c_type a, enum c_type b)
{
    enum c_type larger = MAX(a, b);
    return MAX(larger, C_INT);
}

static bool compare(enum sign sign, long double a, long double b)
{
    const bool holds[] = {[EQUAL] = a == b,      [NOT_EQUAL] = a != b, [LESS] = (a < b),
                          [LESS_EQUAL] = a <= b, [GREATER] = (a > b),  [GREATER_EQUAL] = a >= b};
    return holds[sign];
}

#define ARITHMETIC(sign, a, b)        \
    ((sign) == ADD        ? (a) + (b) \
     : (sign) == SUBTRACT ? (a) - (b) \
     : (sign) == MULTIPLY ? (a) * (b) \
                          : (a) / (b))

/* Where C says nothing, sonde keeps the low bits of the true result. */
static struct c_value calculate_integer(enum sign sign, struct c_value a, struct c_value b)
{
    __int128_t x = (__int128_t)exactly(a), y = (__int128_t)exactly(b);
    unsigned count = (unsigned)MIN(b.integer, 64);
    switch (sign) {
    case DIVIDE:
    case REMAINDER:
        if (!y)
            return (struct c_value){a.type, .is_missing = true};
        return integer_of(a.type, (uint64_t)(sign == DIVIDE ? x / y : x % y));
    case BIT_OR:
        return integer_of(a.type, a.integer | b.integer);
    case BIT_XOR:
        return integer_of(a.type, a.integer ^ b.integer);
    case BIT_AND:
        return integer_of(a.type, a.integer & b.integer);
    case SHIFT_LEFT:
        return integer_of(a.type, (uint64_t)((__uint128_t)x << count));
    case SHIFT_RIGHT:
        return integer_of(a.type, (uint64_t)(x >> count));
    case MULTIPLY:
        return integer_of(a.type, a.integer * b.integer);
    default:
        return integer_of(a.type, (uint64_t)(sign == ADD ? x + y : x - y));
    }
}

static struct c_value calculate(enum sign sign, struct c_value a, struct c_value b)
{
    bool is_logical = sign == OR || sign == AND;
    bool is_shift = sign == SHIFT_LEFT || sign == SHIFT_RIGHT;
    if (is_logical && !a.is_missing && c_is_true(a) == (sign == OR))
        return truth(sign == OR);
    struct c_value value = {.type = common_type(a.type, is_shift ? C_INT : b.type)};
    struct c_value x = convert(a, value.type), y = is_shift ? b : convert(b, value.type);
    if (is_logical)
        value = truth(c_is_true(b));
    else if (sign <= GREATER_EQUAL)
        value = truth(compare(sign, exactly(x), exactly(y)));
    else if (value.type == C_FLOAT)
        value.real = ARITHMETIC(sign, (float)x.real, (float)y.real);
    else if (value.type == C_DOUBLE)
        value.real = ARITHMETIC(sign, x.real, y.real);
    else
        value = calculate_integer(sign, x, y);
    value.is_missing |= a.is_missing || b.is_missing;
    return value;
}

/* In parentheses only if it needs them, so that the parser's precedences are tested. */
static const char *as_operand(struct generator *generator, struct c_expression operand, int least)
{
    return operand.precedence < least ? pool_format(generator->pool, "(%s)", operand.text)
                                      : operand.text;
}

static struct c_expression binary(struct generator *generator, enum sign sign,
                                  struct c_expression a, struct c_expression b)
{
    if (sign >= REMAINDER && (is_real(a.value.type) || is_real(b.value.type)))
        sign = ADD + sign % 4;
    int precedence = signs[sign].precedence;
    return (struct c_expression){pool_format(generator->pool, "%s %s %s",
                                             as_operand(generator, a, precedence), signs[sign].text,
                                             as_operand(generator, b, precedence + 1)),
                                 precedence, calculate(sign, a.value, b.value)};
}

static struct c_expression prefixed(struct generator *generator, const char *prefix,
                                    struct c_expression operand, struct c_value value)
{
    value.is_missing = operand.value.is_missing;
    return (struct c_expression){
        pool_format(generator->pool, "%s%s", prefix, as_operand(generator, operand, PREFIX)),
        PREFIX, value};
}

static struct c_expression unary(struct generator *generator, char sign, struct c_expression a)
{
    struct c_value value = convert(a.value, common_type(a.value.type, C_INT));
    if (sign == '!')
        return prefixed(generator, "!", a, truth(!c_is_true(value)));
    if (is_real(value.type))
        return prefixed(generator, "-", a, (struct c_value){value.type, .real = -value.real});
    return prefixed(generator, sign == '-' ? "-" : "~", a,
                    integer_of(value.type, sign == '-' ? -value.integer : ~value.integer));
}

static struct c_expression cast(struct generator *generator, enum c_type type,
                                struct c_expression a)
{
    type = can_convert(a.value, type) ? type : C_BOOL;
    return prefixed(generator, pool_format(generator->pool, "(%s)", c_type_names[type]), a,
                    convert(a.value, type));
}

static struct c_expression real_literal(struct generator *generator)
{
    static const struct c_expression reals[] = {
        {"0.0", PRIMARY, {C_DOUBLE, .real = 0.0}},   {"0.1", PRIMARY, {C_DOUBLE, .real = 0.1}},
        {"0.1f", PRIMARY, {C_FLOAT, .real = 0.1F}},  {"2.5f", PRIMARY, {C_FLOAT, .real = 2.5F}},
        {"1e19", PRIMARY, {C_DOUBLE, .real = 1e19}}, {"3e9f", PRIMARY, {C_FLOAT, .real = 3e9F}}};
    return reals[random_below(generator, COUNT_OF(reals))];
}

static struct c_expression integer_literal(struct generator *generator)
{
    static const char *const suffixes[] = {"", "", "", "u", "l", "UL"};
    uint64_t number = random_bits(generator);
    bool is_negative = (int64_t)number < 0 && random_below(generator, 2);
    number = is_negative ? -number : number;
    const char *suffix = suffixes[random_below(generator, COUNT_OF(suffixes))];
    bool is_hex = number > INT64_MAX || !random_below(generator, 3);
    /* The first type that holds it, among those that its spelling allows. */
    enum c_type type = strpbrk(suffix, "lL") ? C_LONG : C_INT;
    while (exactly(integer_of(type, number)) != (long double)number ||
           (strpbrk(suffix, "uU") ? is_signed(type) : !is_hex && !is_signed(type)))
        type++;
    type = type == C_INT && generator->has_long_literals ? C_LONG : type;
    struct c_expression literal = {
        pool_format(generator->pool, is_hex ? "0x%" PRIx64 "%s" : "%" PRIu64 "%s", number, suffix),
        PRIMARY, integer_of(type, number)};
    return is_negative ? unary(generator, '-', literal) : literal;
}

static struct c_expression variable(struct generator *generator)
{
    size_t first = generator->is_in_index;
    const struct c_variable *chosen =
        &generator->variables[first + random_below(generator, generator->variable_count - first)];
    return (struct c_expression){chosen->name, PRIMARY, chosen->value};
}

/* The literal's bytes must be there, and then a NUL or the end of the array. */
static struct c_value string_equals(const struct c_string *string, const char *bytes, size_t size)
{
    if (string->is_name)
        return truth(strlen(string->bytes) == size && memcmp(string->bytes, bytes, size) == 0);
    if (!string->bytes || size > string->limit)
        return truth(false);
    for (size_t i = 0; i < MIN(size + 1, string->limit); i++) {
        if (i == string->readable)
            return (struct c_value){C_INT, .is_missing = true};
        if (string->bytes[i] != bytes[i])
            return truth(false);
    }
    return truth(true);
}

static struct c_expression string_comparison(struct generator *generator)
{
#define LITERAL(text)                 \
    {                                 \
#text, text, sizeof(text) - 1 \
    }
    static const struct {
        const char *text, *bytes;
        size_t size;
    } literals[] = {
        LITERAL(""),    LITERAL("ab"),   LITERAL("abc"),       LITERAL("abcd"),
        LITERAL("abx"), LITERAL("ab\0"), LITERAL("a\142\x63"), LITERAL("abcdefghijklmnopq")};
    const struct c_string *string =
        &generator->strings[random_below(generator, generator->string_count)];
    __auto_type literal = &literals[random_below(generator, COUNT_OF(literals))];
    enum sign sign = random_below(generator, 2) ? EQUAL : NOT_EQUAL;
    bool swaps = random_below(generator, 2);
    struct c_value value = string_equals(string, literal->bytes, literal->size);
    value.integer ^= sign == NOT_EQUAL;
    generator->reads_past_nul |=
        !string->is_name && string->bytes &&
        (strlen(literal->bytes) < literal->size || !memchr(string->bytes, 0, string->readable));
    return (struct c_expression){pool_format(generator->pool, "%s %s %s",
                                             swaps ? literal->text : string->name, signs[sign].text,
                                             swaps ? string->name : literal->text),
                                 signs[sign].precedence, value};
}

static struct c_expression element(struct generator *generator, int depth)
{
    bool was_in_index = generator->is_in_index;
    generator->is_in_index = true;
    struct c_expression index = random_expression(generator, depth);
    generator->is_in_index = was_in_index;
    if (is_real(index.value.type))
        index = cast(generator, C_INT, index);
    index = binary(generator, BIT_AND, index,
                   (struct c_expression){"7", PRIMARY, integer_of(C_INT, C_TABLE_SIZE - 1)});
    struct c_value value = integer_of(C_SHORT, (uint64_t)generator->table[index.value.integer]);
    value.is_missing = index.value.is_missing;
    if (random_below(generator, 2))
        return (struct c_expression){pool_format(generator->pool, "table[%s]", index.text), PRIMARY,
                                     value};
    return (struct c_expression){pool_format(generator->pool, "*(table + (%s))", index.text),
                                 PREFIX, value};
}

static struct c_expression conditional(struct generator *generator, int depth)
{
    struct c_expression condition = random_expression(generator, depth);
    struct c_expression a = random_expression(generator, depth);
    struct c_expression b = random_expression(generator, depth);
    struct c_value value = convert(c_is_true(condition.value) ? a.value : b.value,
                                   common_type(a.value.type, b.value.type));
    value.is_missing |= condition.value.is_missing;
    return (struct c_expression){pool_format(generator->pool, "%s ? %s : %s",
                                             as_operand(generator, condition, CONDITIONAL + 1),
                                             a.text, b.text),
                                 CONDITIONAL, value};
}

static struct c_expression leaf(struct generator *generator)
{
    uint64_t choice = random_below(generator, 20);
    return choice < 12   ? variable(generator)
           : choice < 18 ? integer_literal(generator)
           : choice < 19 ? real_literal(generator)
                         : string_comparison(generator);
}

struct c_expression random_expression(struct generator *generator, int depth)
{
    uint64_t choice = depth-- ? random_below(generator, 16) : 0;
    if (choice < 2)
        return leaf(generator);
    if (choice == 2)
        return conditional(generator, depth);
    if (choice == 3 && generator->table)
        return element(generator, depth);
    struct c_expression first = random_expression(generator, depth);
    if (choice < 6)
        return unary(generator, "-~!"[random_below(generator, 3)], first);
    if (choice < 8)
        return cast(generator, random_below(generator, C_TYPES), first);
    struct c_expression second = random_expression(generator, depth);
    return binary(generator, random_below(generator, SIGNS), first, second);
}

static struct c_expression simple_comparison(struct generator *generator)
{
    struct c_expression left = variable(generator);
    uint64_t choice = random_below(generator, 8);
    if (choice == 0)
        left = cast(generator, random_below(generator, C_FLOAT), left);
    struct c_expression right = choice == 1 ? variable(generator) : integer_literal(generator);
    if (choice == 2)
        return binary(generator, BIT_AND, left, right);
    if (choice == 3) {
        struct c_expression masked = binary(generator, BIT_AND, left, right);
        return unary(generator, '!', cast(generator, random_below(generator, C_FLOAT), masked));
    }
    if (choice == 4)
        return left;
    return binary(generator, EQUAL + random_below(generator, GREATER_EQUAL - EQUAL + 1), left,
                  right);
}

struct c_expression random_simple_condition(struct generator *generator, int depth)
{
    uint64_t choice = depth-- ? random_below(generator, 6) : 0;
    if (choice < 2)
        return simple_comparison(generator);
    struct c_expression first = random_simple_condition(generator, depth);
    if (choice == 2)
        return unary(generator, '!', first);
    return binary(generator, choice == 3 ? OR : AND, first,
                  random_simple_condition(generator, depth));
}
