/* Expressions: the way from each kind of node to its value, with the operators that choose. */

#include "fetch/compile/access.h"
#include "script/compile/compiler.h"

#include <errno.h>
#include <inttypes.h>

struct term read_value(struct clause_compiler *c, const struct node *node, struct term term)
{
    struct span outer = c->span;
    c->span = node->span;
    term = read_place(c, node, term);
    if (term.type->kind == KIND_VOID)
        term = mistake(c, node, "this gives no value");
    c->span = outer;
    return term;
}

struct term compile_value(struct clause_compiler *c, const struct node *node)
{
    return read_value(c, node, compile_term(c, node));
}

/* For a value of which only the truth is wanted. */
static struct term compile_tested(struct clause_compiler *c, const struct node *node)
{
    return read_value(c, node, as_presence(c, compile_term(c, node)));
}

struct term compile_kept(struct clause_compiler *c, const struct node *node)
{
    struct span outer = c->span;
    c->span = node->span;
    struct term term = as_kept(c, compile_value(c, node));
    c->span = outer;
    return term;
}

struct term compile_whole_number(struct clause_compiler *c, const struct node *node)
{
    struct term term = as_number(compile_value(c, node));
    if (KNOWN(term) && !script_is_whole_number(term.type))
        return mistake(c, node, "this is %s, where an integer is needed", name_of(c, term));
    return term;
}

static const struct ir *truth_of(struct clause_compiler *c, const struct node *node,
                                 struct term term)
{
    struct pool *pool = &c->scratch;
    term = as_number(term);
    if (KNOWN(term) && !script_is_number(term.type))
        term = mistake(c, node, "this is %s, which is neither true nor false", name_of(c, term));
    if (term.type->kind == KIND_REAL)
        return ir_with(pool, FETCH_EQUAL, ir_with(pool, FETCH_REAL_EQUAL, term.ir, 0), 0);
    return ir_with(pool, FETCH_NOT_EQUAL, term.ir, 0);
}

const struct ir *compile_condition(struct clause_compiler *c, const struct node *node)
{
    return truth_of(c, node, compile_tested(c, node));
}

bool compile_constant(struct clause_compiler *c, const struct node *node, int64_t least,
                      int64_t most, int64_t *out)
{
    struct term term = compile_whole_number(c, node);
    *out = (int64_t)term.ir->number;
    if (!KNOWN(term) || term.ir->kind != IR_CONSTANT)
        mistake(c, node, "this must be a constant");
    else if (*out < least || *out > most)
        mistake(c, node, "this must be from %" PRId64 " to %" PRId64, least, most);
    return !c->error;
}

const char *compile_literal(struct clause_compiler *c, const struct node *node)
{
    if (node->kind == NODE_STRING)
        return node->text;
    const char *literal = compile_value(c, node).literal;
    if (!literal)
        mistake(c, node, "this must be a string in quotes");
    return literal ? pool_text(c->pool, literal, strlen(literal)) : NULL;
}

static struct term compile_parameter(struct clause_compiler *c, const struct node *node)
{
    if (!node->text)
        return term_of(SCRIPT_INT64, number_of(c, 0));
    char *end;
    errno = 0;
    uint64_t number = strtoull(node->text, &end, 0);
    if (errno || *end || end == node->text)
        return mistake(c, node, "$%" PRIu64 " is no number; as a string, it is str($%" PRIu64 ")",
                       node->number, node->number);
    return term_of(SCRIPT_INT64, number_of(c, number));
}

static struct term compile_unary(struct clause_compiler *c, const struct node *node)
{
    struct pool *pool = &c->scratch;
    if (node->operation == OPERATION_DEREFERENCE || node->operation == OPERATION_ADDRESS)
        return compile_indirection(c, node);
    if (node->operation == OPERATION_NOT)
        return term_of(SCRIPT_UINT64,
                       ir_with(pool, FETCH_EQUAL, compile_condition(c, node->children[0]), 0));
    struct term a = as_number(compile_value(c, node->children[0]));
    if (!KNOWN(a))
        return a;
    if (a.type->kind == KIND_REAL && node->operation == OPERATION_NEGATE)
        return term_of(a.type, ir_with(pool, FETCH_XOR, a.ir, (uint64_t)INT64_MIN));
    if (!script_is_whole_number(a.type))
        return mistake(c, node, "this operator cannot take %s", name_of(c, a));
    return term_of(script_integer(WORD_SIZE, a.type->is_signed),
                   ir_with(pool, node->operation == OPERATION_NEGATE ? FETCH_MULTIPLY : FETCH_XOR,
                           a.ir, UINT64_MAX));
}

static struct term compile_logical(struct clause_compiler *c, const struct node *node)
{
    struct term a = compile_tested(c, node->children[0]);
    const struct ir *left = truth_of(c, node->children[0], a);
    bool decides = node->operation == OPERATION_OR;
    uint32_t slot = new_slots(c, 1);
    lower_into(c, left, slot);
    size_t to_end = emit_jump_if(c, slot_value(c, slot), decides);
    struct term b = compile_tested(c, node->children[1]);
    const struct ir *right = truth_of(c, node->children[1], b);
    lower_into(c, right, slot);
    land(c, to_end);
    const struct script_type *type =
        script_integer(WORD_SIZE, a.type->is_signed && b.type->is_signed);
    if (left->kind == IR_CONSTANT && right->kind == IR_CONSTANT && KNOWN(a) && KNOWN(b))
        return term_of(type, left->number == decides ? left : right);
    return term_of(type, slot_value(c, slot));
}

static const struct script_type *common_type(struct term a, struct term b)
{
    if (!KNOWN(a) || b.type->kind == KIND_REAL ||
        (b.type->kind == KIND_POINTER && a.type->kind == KIND_INTEGER))
        return b.type;
    if (a.type->enumerators && b.type->enumerators)
        return a.type;
    return a.type->kind == KIND_INTEGER ? script_integer(WORD_SIZE, a.type->is_signed) : a.type;
}

static struct term compile_branch(struct clause_compiler *c, const struct node *node)
{
    struct term term = read_place(c, node, compile_term(c, node));
    return term.type->kind == KIND_VOID ? term : as_kept(c, term);
}

/* The first branch is put in its place last, once the type of both is known. */
static struct term compile_conditional(struct clause_compiler *c, const struct node *node)
{
    const struct ir *condition = compile_condition(c, node->children[0]);
    size_t to_second = emit_jump_if(c, condition, false);
    struct term a = compile_branch(c, node->children[1]);
    size_t to_first = EMIT(c, SCRIPT_JUMP);
    land(c, to_second);
    struct term b = compile_branch(c, node->children[2]);
    const struct script_type *type = common_type(a, b);
    type = c->script->uses_kernel ? script_widest(c->pool, type, b.type) : type;
    if (!script_type_fits(a.type, type) || !script_type_fits(b.type, type))
        return mistake(c, node, "one branch gives %s, and the other %s", name_of(c, a),
                       name_of(c, b));
    uint32_t slot = new_slots(c, type->words);
    put_term(c, convert(c, b, type), slot);
    size_t to_end = EMIT(c, SCRIPT_JUMP);
    land(c, to_first);
    put_term(c, convert(c, a, type), slot);
    land(c, to_end);
    if (c->is_trial && (!KNOWN(a) || !KNOWN(b)) && script_is_number(type))
        return unknown_term(c, a, b);
    return term_in(c, type, slot);
}

static struct term compile_tuple(struct clause_compiler *c, const struct node *node)
{
    struct term *members = pool_allocate(&c->scratch, node->count * sizeof *members);
    for (uint32_t i = 0; i < node->count; i++)
        members[i] = compile_kept(c, node->children[i]);
    return tuple_of(c, members, node->count);
}

static struct term compile_real(struct clause_compiler *c, double real)
{
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    return term_of(script_type_of(KIND_REAL), number_of(c, bits));
}

/* An empty optional equals no value, and what it would hold is not read. */
static struct term compare_optional(struct clause_compiler *c, const struct node *node,
                                    struct term optional)
{
    const struct node *left = node->children[0];
    uint32_t slot = new_slots(c, 1);
    lower_into(c, number_of(c, node->operation == OPERATION_NOT_EQUAL), slot);
    size_t to_end = emit_jump_if(c, read_value(c, left, as_presence(c, optional)).ir, false);
    struct term a = read_value(c, left, optional);
    struct term b = compile_value(c, node->children[1]);
    lower_into(c, apply_binary(c, node, node->operation, a, b).ir, slot);
    land(c, to_end);
    return term_of(SCRIPT_UINT64, slot_value(c, slot));
}

static struct term compile_binary(struct clause_compiler *c, const struct node *node)
{
    if (node->operation == OPERATION_AND || node->operation == OPERATION_OR)
        return compile_logical(c, node);
    const struct node *left = node->children[0], *right = node->children[1];
    if (right->kind == NODE_STRING)
        expect_string(c, left);
    struct term a = compile_term(c, left), b;
    bool is_equality = node->operation == OPERATION_EQUAL || node->operation == OPERATION_NOT_EQUAL;
    bool tests_variant = is_equality && compile_variant_test(c, right, &a);
    if (is_equality && !a.type && operand_presence(&c->front, a.place))
        return compare_optional(c, node, a);
    a = read_value(c, left, a);
    if (tests_variant)
        b = term_of(SCRIPT_UINT64, number_of(c, 1));
    else if (!is_equality || !compile_enumerator_name(c, right, a, &b))
        b = compile_value(c, right);
    return apply_binary(c, node, node->operation, a, b);
}

static struct term compile_by_kind(struct clause_compiler *c, const struct node *node)
{
    switch (node->kind) {
    case NODE_INTEGER:
        return term_of(SCRIPT_INT64, number_of(c, node->number));
    case NODE_REAL:
        return compile_real(c, node->real);
    case NODE_STRING:
        return string_term(c, node->text, node->number);
    case NODE_PARAMETER:
        return compile_parameter(c, node);
    case NODE_NAME:
        return compile_name(c, node);
    case NODE_VARIABLE:
        return compile_variable(c, node);
    case NODE_MAP:
        return compile_map_read(c, node);
    case NODE_CALL:
        return compile_call(c, node);
    case NODE_TUPLE:
        return compile_tuple(c, node);
    case NODE_MEMBER:
        return compile_member(c, node);
    case NODE_METHOD:
        return compile_method(c, node);
    case NODE_INDEX:
        return compile_index(c, node);
    case NODE_CAST:
        return compile_cast(c, node);
    case NODE_SIZEOF:
    case NODE_OFFSETOF:
        return compile_size(c, node);
    case NODE_UNARY:
        return compile_unary(c, node);
    case NODE_BINARY:
        return compile_binary(c, node);
    case NODE_CONDITIONAL:
        return compile_conditional(c, node);
    case NODE_STEP:
        return compile_step(c, node, false);
    default:
        return mistake(c, node, "this is a statement, where a value is needed");
    }
}

struct term compile_term(struct clause_compiler *c, const struct node *node)
{
    if (c->error)
        return keep_error(c, NULL);
    struct span outer = c->span;
    c->span = node->span;
    struct term term;
    if (!c->at.event || !compile_recorded(c, node, &term))
        term = compile_by_kind(c, node);
    c->is_provisional |= term.type && !KNOWN(term);
    c->span = outer;
    return term;
}
