/*
 * Binary operators, by bpftrace's rules: integers are widened to 64 bits, and an operation is
 * signed only if both of its operands are.
 */
#include "base/nearest.h"
#include "script/compile/compiler.h"

enum {
    HEAVIEST_TREE = 48 /* a larger one is computed into a slot, which bounds the recursion */
};

static const struct ir *values_differ(struct clause_compiler *c, struct term a, struct term b)
{
    uint32_t first = script_is_text(a.type) ? a.slot : pack_terms(c, &a, 1, true).slot;
    uint32_t second = script_is_text(a.type) ? b.slot : pack_terms(c, &b, 1, true).slot;
    return COMPUTE(c, SCRIPT_TEXTS_DIFFER, .a = first, .b = second,
                   .c = lower(c, number_of(c, UINT64_MAX)));
}

/* For strings, tuples and all else that is no number. */
static struct term compare_whole(struct clause_compiler *c, const struct node *node,
                                 enum operation operation, struct term a, struct term b)
{
    a = b.type->kind == KIND_STRING ? as_kept(c, a) : a;
    b = a.type->kind == KIND_STRING ? as_kept(c, b) : b;
    if (!script_type_fits(b.type, a.type) || !script_type_fits(a.type, b.type)) {
        bool was_right = !c->error && (a.type->kind == KIND_STRING || b.type->kind == KIND_STRING);
        mistake(c, node, "%s cannot be compared with %s", name_of(c, a), name_of(c, b));
        add_hint(c, was_right, "str(POINTER) reads the string at an address.");
        return keep_error(c, NULL);
    }
    if (operation != OPERATION_EQUAL && operation != OPERATION_NOT_EQUAL)
        return mistake(c, node, "only == and != can take %s", name_of(c, a));
    const struct ir *differ =
        c->is_in_kernel ? fixed_values_differ(c, a, b) : values_differ(c, a, b);
    return term_of(SCRIPT_UINT64, operation == OPERATION_EQUAL
                                      ? ir_with(&c->scratch, FETCH_EQUAL, differ, 0)
                                      : differ);
}

static struct term move_pointer(struct clause_compiler *c, enum operation operation, struct term a,
                                struct term b)
{
    struct pool *pool = &c->scratch;
    struct term pointer = a.type->kind == KIND_POINTER ? a : b;
    struct term other = a.type->kind == KIND_POINTER ? b : a;
    uint64_t stride = MAX(completed(c, type_complete(pointer.type->c_type->target))->size, 1);
    if (other.type->kind == KIND_POINTER)
        return term_of(SCRIPT_INT64, ir_with(pool, FETCH_DIVIDE_SIGNED,
                                             ir_binary(pool, FETCH_SUBTRACT, a.ir, b.ir), stride));
    return term_of(pointer.type,
                   ir_binary(pool, operation == OPERATION_ADD ? FETCH_ADD : FETCH_SUBTRACT,
                             pointer.ir, ir_with(pool, FETCH_MULTIPLY, other.ir, stride)));
}

static struct term operate(struct clause_compiler *c, const struct node *node,
                           enum operation operation, struct term a, struct term b)
{
    struct pool *pool = &c->scratch;
    bool compares = operation >= OPERATION_LESS && operation <= OPERATION_NOT_EQUAL;
    bool is_shift = operation == OPERATION_SHIFT_LEFT || operation == OPERATION_SHIFT_RIGHT;
    if (a.type->kind == KIND_REAL || b.type->kind == KIND_REAL) {
        const struct script_type *real = script_type_of(KIND_REAL);
        const struct ir *ir = operate_as(pool, operation, &type_double, convert(c, a, real).ir,
                                         convert(c, b, real).ir);
        return ir ? term_of(compares ? SCRIPT_INT64 : real, ir)
                  : mistake(c, node, "this operator needs integers");
    }
    const struct script_type *type =
        script_integer(WORD_SIZE, a.type->is_signed && (is_shift || b.type->is_signed));
    const struct type *c_type = type->is_signed ? &type_long : &type_unsigned_long;
    bool divides = operation == OPERATION_DIVIDE || operation == OPERATION_REMAINDER;
    if (is_shift)
        b.ir = ir_with(pool, FETCH_AND, b.ir, 63);
    /* A division that may be by zero is made now, so that it is counted for this operator. */
    bool may_fail = divides && (b.ir->kind != IR_CONSTANT || !b.ir->number);
    const struct ir *ir =
        operate_as(pool, operation, c_type, a.ir, may_fail ? slot_value(c, lower(c, b.ir)) : b.ir);
    return term_of(type, may_fail || ir->weight > HEAVIEST_TREE ? settle_number(c, ir) : ir);
}

/* A string in quotes that is compared with an enum stands for the enumerator of that name. */
static struct term as_enumerator(struct clause_compiler *c, const struct node *node,
                                 struct term term, const struct script_type *other)
{
    if (!term.literal || !other->enumerators)
        return term;
    struct nearest nearest = {.wanted = term.literal};
    for (uint32_t i = 0; i < other->count; i++) {
        if (strcmp(other->enumerators[i].name, term.literal) == 0)
            return term_of(other, number_of(c, other->enumerators[i].value));
        nearest_offer(&nearest, other->enumerators[i].name);
    }
    return keep_error(c, nearest_hint(&nearest, script_error(&c->script->tree, node->span,
                                                             "this enum has no %s", term.literal)));
}

/*
 * An operand has no type while its map is empty or its event has lacked it, and it is then 0. A
 * trial leaves the result open, unless the other operand makes it a real number in any case.
 */
static bool can_do_without_type(const struct clause_compiler *c, struct term known, bool compares)
{
    return compares || known.type->kind == KIND_REAL || (!c->is_trial && !c->error);
}

struct term apply_binary(struct clause_compiler *c, const struct node *node,
                         enum operation operation, struct term a, struct term b)
{
    bool compares = operation >= OPERATION_LESS && operation <= OPERATION_NOT_EQUAL;
    if (!compares || script_is_number(a.type) || script_is_number(b.type)) {
        a = as_number(a);
        b = as_number(b);
    }
    if (compares) {
        a = as_enumerator(c, node, a, b.type);
        b = as_enumerator(c, node, b, a.type);
    }
    if (!KNOWN(a) && !KNOWN(b))
        return compares
                   ? term_of(SCRIPT_UINT64, number_of(c, operation == OPERATION_EQUAL ||
                                                             operation == OPERATION_LESS_EQUAL ||
                                                             operation == OPERATION_GREATER_EQUAL))
                   : unknown_term(c, a, b);
    if (!KNOWN(a) || !KNOWN(b)) {
        if (!can_do_without_type(c, KNOWN(a) ? a : b, compares))
            return unknown_term(c, a, b);
        const struct script_type *type = KNOWN(a) ? a.type : b.type;
        type = !compares && type->kind == KIND_POINTER ? SCRIPT_INT64 : type;
        a = KNOWN(a) ? a : zero_term(c, type);
        b = KNOWN(b) ? b : zero_term(c, type);
    }
    if (!script_is_number(a.type) || !script_is_number(b.type))
        return compares ? compare_whole(c, node, operation, a, b)
                        : mistake(c, node, "this operator cannot take %s",
                                  name_of(c, script_is_number(a.type) ? b : a));
    bool is_first = a.type->kind == KIND_POINTER, is_second = b.type->kind == KIND_POINTER;
    if (script_is_whole_number(a.type) && script_is_whole_number(b.type) &&
        (operation == OPERATION_ADD ? is_first != is_second
                                    : operation == OPERATION_SUBTRACT && is_first))
        return move_pointer(c, operation, a, b);
    struct term result = operate(c, node, operation, a, b);
    if (result.ir->weight > HEAVIEST_TREE)
        result.ir = settle_number(c, result.ir);
    return result;
}
