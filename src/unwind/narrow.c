#include "unwind/narrow.h"

#include <dwarf.h>

#define MOST_FRAMES 8192
#define MOST_OPERANDS 16

struct narrow_unwinder {
    struct map tables; /* by module; NO_TABLE for one that has none */
    VECTOR(uint64_t) items;
};

#define NO_TABLE 1

struct walk {
    struct sampled_registers registers;
    struct cursor stack;
    uint64_t stack_start;
    uint64_t cfa;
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
    MAP_EACH (entry, &unwinder->tables) {
        if (entry->value != NO_TABLE)
            dwarf_cfi_end(map_value_pointer(entry->value));
    }
    map_free(&unwinder->tables);
    VECTOR_FREE(&unwinder->items);
    free(unwinder);
}

static Dwarf_CFI *table_of(struct narrow_unwinder *unwinder, struct code_file *module)
{
    uint64_t known = map_get(&unwinder->tables, (uintptr_t)module);
    if (!known) {
        struct object *object = code_file_object(module);
        Dwarf_CFI *table = object ? dwarf_getcfi_elf(object_elf(object)) : NULL;
        known = table ? (uintptr_t)table : NO_TABLE;
        map_put(&unwinder->tables, (uintptr_t)module, known);
    }
    return known == NO_TABLE ? NULL : map_value_pointer(known);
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
    if (op->atom == DW_OP_call_frame_cfa)
        *out = walk->cfa;
    else if (op->atom == DW_OP_bregx && op->number <= walk->registers.pc)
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

static bool evaluate(const struct walk *walk, const Dwarf_Op *ops, size_t count, uint64_t *out)
{
    uint64_t operands[MOST_OPERANDS];
    size_t depth = 0;
    for (const Dwarf_Op *op = ops; op < ops + count; op++) {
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
static bool restore(struct walk *walk, Dwarf_Frame *frame, unsigned number, uint64_t *out)
{
    Dwarf_Op room[3], *ops;
    size_t count;
    if (dwarf_frame_register(frame, (int)number, room, &ops, &count) != 0)
        return false;
    if (!count) {
        walk->at_root = number == walk->registers.pc;
        return !walk->at_root;
    }
    if (ops[0].atom == DW_OP_regx && ops[0].number <= walk->registers.pc) {
        *out = walk->registers.values[ops[0].number];
        return true;
    }
    if (ops[count - 1].atom == DW_OP_stack_value)
        return evaluate(walk, ops, count - 1, out);
    uint64_t address;
    return evaluate(walk, ops, count, &address) && read_stack(walk, address, out);
}

static bool step_by_frame(struct walk *walk, Dwarf_Frame *frame)
{
    Dwarf_Op *ops;
    size_t count;
    struct sampled_registers caller = walk->registers;
    if (dwarf_frame_cfa(frame, &ops, &count) != 0 || !evaluate(walk, ops, count, &walk->cfa))
        return false;
    /* Any other register is missed only if a later frame is based on it. */
    for (unsigned number = 0; number < caller.pc; number++)
        (void)restore(walk, frame, number, &caller.values[number]);
    if (!restore(walk, frame, caller.pc, &caller.values[caller.pc]))
        return false;
    dwarf_frame_info(frame, NULL, NULL, &walk->exact);
    if (!walk->exact) {
        if (walk->cfa <= walk->registers.values[caller.sp])
            return false;
        caller.values[caller.sp] = walk->cfa;
    }
    walk->registers = caller;
    walk->at_root = !caller.values[caller.pc];
    return !walk->at_root;
}

static bool step(struct narrow_unwinder *unwinder, struct space *space, struct walk *walk)
{
    struct live_address pc = {walk->registers.values[walk->registers.pc] - !walk->exact};
    struct file_address address;
    struct code_file *module = space_module(space, pc, &address);
    Dwarf_CFI *table = module ? table_of(unwinder, module) : NULL;
    SCOPED_FREE Dwarf_Frame *frame = NULL;
    return table && dwarf_cfi_addrframe(table, address.value, &frame) == 0 &&
           step_by_frame(walk, frame);
}

uint32_t narrow_unwind(struct narrow_unwinder *unwinder, struct space *space,
                       const struct sampled_registers *registers, struct cursor stack)
{
    struct walk walk = {*registers, stack, registers->values[registers->sp], .exact = true};
    unwinder->items.count = 0;
    do {
        uint64_t pc = walk.registers.values[registers->pc];
        VECTOR_PUSH(&unwinder->items, walk.exact ? pc | STACK_EXACT : pc);
    } while (unwinder->items.count < MOST_FRAMES && step(unwinder, space, &walk));
    return space_stack(space, unwinder->items.items, unwinder->items.count, !walk.at_root);
}
