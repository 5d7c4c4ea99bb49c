#include "unwind/narrow.h"

#include "object/cfi_expression.h"

#include <dwarf.h>

#define MOST_FRAMES 8192
#define MOST_OPERANDS 16

struct narrow_unwinder {
    dwarf_op_vector operations; /* of the rule in hand */
    VECTOR(uint64_t) items;
};

struct walk {
    struct sampled_registers registers;
    struct cursor stack;
    uint64_t stack_start;
    uint64_t cfa;
    struct cfi_rows rows; /* at the frame in hand */
    dwarf_op_vector *operations;
    bool exact;
    bool at_root;
};

struct narrow_unwinder *narrow_unwinder_new(void)
{
    return NEW(struct narrow_unwinder);
}

void narrow_unwinder_free(struct narrow_unwinder *unwinder)
{
    if (!unwinder)
        return;
    VECTOR_FREE(&unwinder->operations);
    VECTOR_FREE(&unwinder->items);
    free(unwinder);
}

static bool read_stack(const struct walk *walk, uint64_t address, uint64_t *out)
{
    struct cursor stack = walk->stack;
    cursor_take(&stack, (uint32_t)(address - walk->stack_start));
    *out = cursor_number(&stack, walk->registers.word);
    return !stack.failed;
}

/* False for an operation that pushes nothing by itself. */
static bool operand_of(const struct walk *walk, const Dwarf_Op *op, uint64_t *out)
{
    const uint64_t *registers = walk->registers.values;
    unsigned base = op->atom - DW_OP_breg0, literal = op->atom - DW_OP_lit0;
    if (op->atom == DW_OP_bregx && op->number <= walk->registers.pc)
        *out = registers[op->number] + op->number2;
    else if (base <= walk->registers.pc)
        *out = registers[base] + op->number;
    else if (literal <= DW_OP_lit31 - DW_OP_lit0)
        *out = literal;
    else
        return false;
    return true;
}

/* Those that linkers use to describe a PLT. */
static bool combine(uint8_t atom, uint64_t *left, uint64_t right)
{
    switch (atom) {
    case DW_OP_plus:
        *left += right;
        return true;
    case DW_OP_and:
        *left &= right;
        return true;
    case DW_OP_ge:
        *left = *left >= right;
        return true;
    case DW_OP_shl:
        *left <<= right & 63;
        return true;
    default:
        return false;
    }
}

/* The expression of a register's rule starts with the CFA on its stack. */
static bool evaluate(const struct walk *walk, const struct cfi_rule *rule, uint64_t *out)
{
    uint64_t operands[MOST_OPERANDS] = {walk->cfa};
    size_t depth = rule != &walk->rows.state.cfa;
    if (!cfi_rule_operations(&walk->rows, rule, walk->operations))
        return false;
    VECTOR_EACH (op, walk->operations) {
        if (depth < MOST_OPERANDS && operand_of(walk, op, &operands[depth]))
            depth++;
        else if (depth && op->atom == DW_OP_plus_uconst)
            operands[depth - 1] += op->number;
        else if (depth > 1 && combine(op->atom, &operands[depth - 2], operands[depth - 1]))
            depth--;
        else if (!depth || op->atom != DW_OP_deref ||
                 !read_stack(walk, operands[depth - 1], &operands[depth - 1]))
            return false;
    }
    *out = depth ? (uint32_t)operands[depth - 1] : 0;
    return depth > 0;
}

/* `*out` keeps its value if the frame leaves the register alone. */
static bool restore(const struct walk *walk, const struct cfi_rule *rule, uint64_t *out)
{
    uint64_t address = (uint32_t)(walk->cfa + (uint64_t)rule->offset);
    switch (rule->kind) {
    case CFI_AT_OFFSET:
        return read_stack(walk, address, out);
    case CFI_IS_OFFSET:
        *out = address;
        return true;
    case CFI_AT_EXPRESSION:
        return evaluate(walk, rule, &address) && read_stack(walk, address, out);
    case CFI_IN_REGISTER:
    case CFI_IS_EXPRESSION:
        return evaluate(walk, rule, out);
    default:
        return true;
    }
}

static bool step_by_row(struct walk *walk)
{
    const struct cfi_state *state = &walk->rows.state;
    const struct cfi_rule *return_address = cfi_return_address(&walk->rows);
    struct sampled_registers caller = walk->registers;
    if (!evaluate(walk, &state->cfa, &walk->cfa))
        return false;
    caller.values[caller.sp] = walk->cfa;
    /* Any other register is missed only if a later frame is based on it. */
    for (unsigned number = 0; number < caller.pc; number++)
        (void)restore(walk, &state->registers[number], &caller.values[number]);
    walk->at_root = return_address->kind == CFI_UNDEFINED || return_address->kind == CFI_SAME;
    if (walk->at_root || !restore(walk, return_address, &caller.values[caller.pc]))
        return false;
    walk->exact = walk->rows.fde.cie->is_signal_frame;
    if (!walk->exact) {
        if (walk->cfa <= walk->registers.values[caller.sp])
            return false;
        caller.values[caller.sp] = walk->cfa;
    }
    walk->registers = caller;
    walk->at_root = !caller.values[caller.pc];
    return !walk->at_root;
}

static bool step(struct space *space, struct walk *walk)
{
    struct live_address pc = {walk->registers.values[walk->registers.pc] - !walk->exact};
    struct file_address address;
    struct code_file *module = space_module(space, pc, &address);
    struct object *object = module ? code_file_object(module) : NULL;
    return object && cfi_rows_find_in_object(&walk->rows, object, address) && step_by_row(walk);
}

uint32_t narrow_unwind(struct narrow_unwinder *unwinder, struct space *space,
                       const struct sampled_registers *registers, struct cursor stack)
{
    struct walk walk = {*registers, stack, registers->values[registers->sp],
                        .operations = &unwinder->operations, .exact = true};
    unwinder->items.count = 0;
    do {
        uint64_t pc = walk.registers.values[registers->pc];
        VECTOR_PUSH(&unwinder->items, walk.exact ? pc | STACK_EXACT : pc);
    } while (unwinder->items.count < MOST_FRAMES && step(space, &walk));
    return space_stack(space, unwinder->items.items, unwinder->items.count, !walk.at_root);
}
