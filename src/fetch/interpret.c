#include "fetch/interpret.h"

struct ir_binding {
    uint64_t variable, value;
    const struct ir_binding *outer;
};

/* Reads no byte after the first that differs, so those cannot fault. */
static struct ir_result compare_string(const struct ir *node, uint64_t address, uint64_t length,
                                       const struct ir_inputs *inputs)
{
    uint64_t size = node->number;
    if ((!address && length) || length < size || (node->is_counted && length != size))
        return IR_KNOWN(false);
    struct cursor bytes = inputs->bytes ? inputs->bytes(inputs->data, node->operands[0], address)
                                        : cursor_over(NULL, 0);
    bool is_equal = true;
    for (uint64_t i = 0; i < size && is_equal; i++)
        is_equal = cursor_u8(&bytes) == (uint8_t)node->text[i];
    if (is_equal && length > size)
        is_equal = cursor_u8(&bytes) == 0;
    return bytes.failed ? IR_MISSING(FETCH_FAULT) : IR_KNOWN(is_equal);
}

static struct ir_result compare_comm(const struct ir *node, const char *comm)
{
    if (!comm)
        return IR_MISSING(FETCH_FAULT);
    return IR_KNOWN(strlen(comm) == node->number && memcmp(comm, node->text, node->number) == 0);
}

/* For a node with two operands, of which the first has been computed. */
static struct ir_result finish_pair(const struct ir *node, uint64_t first,
                                    const struct ir_inputs *inputs)
{
    struct ir_result second = ir_interpret(node->operands[1], inputs);
    if (second.status != FETCH_OK)
        return second;
    if (node->kind == IR_STRING_EQUAL)
        return compare_string(node, first, second.number, inputs);
    if (fetch_is_division(node->operation) && !second.number)
        return IR_MISSING(FETCH_FAULT);
    return IR_KNOWN(fetch_operate(node->operation, first, second.number));
}

static struct ir_result read_variable(const struct ir *node, const struct ir_binding *binding)
{
    while (binding && binding->variable != node->number)
        binding = binding->outer;
    return binding ? IR_KNOWN(binding->value) : IR_MISSING(FETCH_OPTIMIZED_OUT);
}

/* For an IR_LET or an IR_FIND, whose variable starts as `first`. */
static struct ir_result compute_bound(const struct ir *node, uint64_t first,
                                      const struct ir_inputs *outer)
{
    uint32_t own_steps = 0;
    struct ir_binding binding = {node->number, first, outer->bindings};
    struct ir_inputs inputs = *outer;
    inputs.bindings = &binding;
    inputs.steps = outer->steps ? outer->steps : &own_steps;
    for (uint32_t left = node->most;;) {
        struct ir_result result = ir_interpret(node->operands[1], &inputs);
        if (node->kind == IR_LET || result.status != FETCH_OK)
            return result;
        if (result.number)
            return IR_KNOWN(binding.value);
        result = ir_interpret(node->operands[2], &inputs);
        if (result.status != FETCH_OK)
            return result;
        if (++*inputs.steps > FETCH_MAX_STEPS)
            return IR_MISSING(FETCH_LONG_SEARCH);
        if (!--left)
            return IR_MISSING(FETCH_FAULT);
        binding.value = result.number;
    }
}

static struct ir_result compute_from_operands(const struct ir *node, const struct ir_inputs *inputs)
{
    struct ir_result first = ir_interpret(node->operands[0], inputs);
    if (first.status != FETCH_OK)
        return first;
    switch (node->kind) {
    case IR_LOAD:
        return inputs->load ? inputs->load(inputs->data, node, first.number)
                            : IR_MISSING(FETCH_FAULT);
    case IR_EXTEND:
        return IR_KNOWN(fetch_extend(first.number, (unsigned)node->number, node->is_signed));
    case IR_UNARY:
        return IR_KNOWN(fetch_operate(node->operation, first.number, 0));
    case IR_SELECT:
        return ir_interpret(node->operands[first.number ? 1 : 2], inputs);
    case IR_LET:
    case IR_FIND:
        return compute_bound(node, first.number, inputs);
    default:
        return finish_pair(node, first.number, inputs);
    }
}

struct ir_result ir_interpret(const struct ir *tree, const struct ir_inputs *inputs)
{
    struct ir_result given;
    if (tree->kind == IR_CONSTANT)
        return IR_KNOWN(tree->number);
    if (tree->kind == IR_UNAVAILABLE)
        return IR_MISSING(fetch_status_of(tree->number));
    if (tree->kind == IR_VARIABLE)
        return read_variable(tree, inputs->bindings);
    if (inputs->value && inputs->value(inputs->data, tree, &given))
        return given;
    if (tree->kind == IR_COMM_EQUAL)
        return compare_comm(tree, inputs->comm);
    if (tree->kind == IR_AT_ENTRY)
        return inputs->entry ? ir_interpret(tree->operands[0], inputs->entry)
                             : IR_MISSING(FETCH_OPTIMIZED_OUT);
    return tree->operands[0] ? compute_from_operands(tree, inputs)
                             : IR_MISSING(FETCH_OPTIMIZED_OUT);
}
