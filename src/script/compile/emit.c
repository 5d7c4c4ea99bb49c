/* Slots and instructions, and the back end that turns trees of fetch/ir.h into them. */
#include "arch/abi.h"
#include "script/compile/compiler.h"
#include "stream/value.h"

struct term keep_error(struct clause_compiler *c, struct sonde_error *error)
{
    c->error = error_first(c->error, error);
    return term_of(script_type_of(KIND_UNKNOWN), number_of(c, 0));
}

struct term mistake(struct clause_compiler *c, const struct node *node, const char *format, ...)
{
    if (c->error)
        return keep_error(c, NULL);
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *message = text_vformat(format, arguments);
    va_end(arguments);
    return keep_error(c,
                      script_error(&c->script->tree, node ? node->span : c->span, "%s", message));
}

void add_hint(struct clause_compiler *c, bool was_right, const char *hint)
{
    if (was_right)
        c->error = error_hint(c->error, "%s", hint);
}

static uint32_t spot_of(struct clause_compiler *c)
{
    struct script *script = c->script;
    uint64_t key = (uint64_t)c->span.start << 32 | c->span.length;
    uint64_t number = map_get(&script->spot_numbers, key);
    if (!number && !c->is_trial) {
        number = stable_append(&script->spots, &c->span, sizeof c->span);
        map_put(&script->spot_numbers, key, number);
    }
    return (uint32_t)number << SPOT_SHIFT;
}

static instruction_vector *code_of(struct clause_compiler *c)
{
    return c->is_in_entry ? &c->entry_code : &c->code;
}

size_t emit(struct clause_compiler *c, struct script_instruction instruction)
{
    instruction_vector *code = code_of(c);
    if (c->code.count + c->entry_code.count == SCRIPT_MAX_INSTRUCTIONS)
        mistake(c, NULL, "this clause is too long: it needs more than %d instructions",
                SCRIPT_MAX_INSTRUCTIONS);
    instruction.spot = c->is_in_entry ? SPOT_OF_ENTRY : spot_of(c);
    VECTOR_PUSH(code, instruction);
    return code->count - 1;
}

const struct ir *compute(struct clause_compiler *c, struct script_instruction instruction)
{
    instruction.to = new_slots(c, 1);
    emit(c, instruction);
    return slot_value(c, instruction.to);
}

void emit_text(struct clause_compiler *c, uint32_t slot, const char *text, size_t length)
{
    instruction_vector *code = code_of(c);
    size_t first = EMIT(c, SCRIPT_TEXT, .to = slot, .number = length) + 1;
    for (uint64_t left = script_instructions_for(length); left; left--)
        EMIT(c, SCRIPT_END);
    memset(code->items + first, 0, (code->count - first) * sizeof *code->items);
    memcpy(code->items + first, text, length);
}

void land(struct clause_compiler *c, size_t jump)
{
    code_of(c)->items[jump].number = code_of(c)->count;
}

size_t emit_jump_if(struct clause_compiler *c, const struct ir *number, bool when)
{
    while (number->kind == IR_BINARY && number->operands[1]->kind == IR_CONSTANT &&
           !number->operands[1]->number &&
           (number->operation == FETCH_EQUAL || number->operation == FETCH_NOT_EQUAL)) {
        when ^= number->operation == FETCH_EQUAL;
        number = number->operands[0];
    }
    return EMIT(c, when ? SCRIPT_JUMP_UNLESS_ZERO : SCRIPT_JUMP_IF_ZERO, .a = lower(c, number));
}

static bool has_room(struct clause_compiler *c, uint64_t used, uint64_t words)
{
    if (used + c->lasting_slots + words <= SCRIPT_FRAME_WORDS)
        return true;
    mistake(c, NULL,
            "this clause needs more than %d KiB for its values, of which each string takes one",
            SCRIPT_FRAME_WORDS * WORD_SIZE / 1024);
    return false;
}

uint32_t new_slots(struct clause_compiler *c, uint64_t words)
{
    uint32_t first = c->next_slot;
    if (has_room(c, first, words))
        c->next_slot += (uint32_t)words;
    c->highest_slot = MAX(c->highest_slot, c->next_slot);
    return SCRIPT_SLOT_OF(frame) + first * WORD_SIZE;
}

uint32_t new_lasting_slots(struct clause_compiler *c, uint64_t words)
{
    if (has_room(c, c->highest_slot, words))
        c->lasting_slots += (uint32_t)words;
    return SCRIPT_SLOT_OF(frame) + (SCRIPT_FRAME_WORDS - c->lasting_slots) * WORD_SIZE;
}

const struct ir *slot_value(struct clause_compiler *c, uint32_t slot)
{
    return ir_leaf(&c->scratch, IR_SLOT, slot);
}

const struct ir *number_of(struct clause_compiler *c, uint64_t number)
{
    return ir_constant(&c->scratch, number);
}

uint32_t begin_at_entry(struct clause_compiler *c, uint32_t words)
{
    c->is_in_entry = true;
    return new_lasting_slots(c, words == SCRIPT_VARIABLE_SIZE ? SCRIPT_TEXT_WORDS : words);
}

/* A read that fails at the entry counts only if the clause comes to use it. */
void end_at_entry(struct clause_compiler *c, uint32_t slot, uint32_t words, bool may_fail)
{
    uint32_t trouble = may_fail ? new_lasting_slots(c, 1) : 0;
    VECTOR_PUSH(&c->kept, (struct kept_term){NULL, slot, words});
    if (may_fail) {
        EMIT(c, SCRIPT_FACT, FACT_TROUBLE, .to = trouble);
        VECTOR_PUSH(&c->kept, (struct kept_term){NULL, trouble, 1});
    }
    c->is_in_entry = false;
    if (may_fail)
        EMIT(c, SCRIPT_KEPT_TROUBLE, .a = trouble);
}

static uint32_t lower_at_entry(struct clause_compiler *c, const struct ir *ir)
{
    if (c->is_in_entry || (c->trigger == TRIGGER_HIT && site_is_entry(c->at.site)))
        return lower(c, ir);
    bool may_fail = ir_contains(ir, IR_LOAD) || ir_contains(ir, IR_UNAVAILABLE);
    VECTOR_EACH (kept, &c->kept)
        if (!may_fail && ir_equal(kept->ir, ir))
            return kept->slot;
    uint32_t slot = begin_at_entry(c, 1);
    lower_into(c, ir, slot);
    end_at_entry(c, slot, 1, may_fail);
    if (!may_fail)
        VECTOR_LAST(&c->kept)->ir = ir;
    return slot;
}

uint32_t lower(struct clause_compiler *c, const struct ir *ir)
{
    if (ir->kind == IR_SLOT)
        return (uint32_t)ir->number;
    if (ir->kind == IR_REGISTER && ir->number != abi_program_counter)
        return BLOCK_REGISTERS + (uint32_t)ir->number * WORD_SIZE;
    for (const struct bound_slot *bound = c->bound; ir->kind == IR_VARIABLE && bound;
         bound = bound->outer)
        if (bound->variable == ir->number)
            return bound->slot;
    if (ir->kind == IR_AT_ENTRY)
        return lower_at_entry(c, ir->operands[0]);
    uint32_t slot = new_slots(c, 1);
    lower_into(c, ir, slot);
    return slot;
}

static void lower_binary(struct clause_compiler *c, const struct ir *ir, uint32_t slot)
{
    uint32_t a = lower(c, ir->operands[0]);
    if (ir->kind == IR_UNARY || ir->operands[1]->kind == IR_CONSTANT)
        EMIT(c, SCRIPT_OPERATE_CONSTANT, ir->operation, .to = slot, .a = a,
             .number = ir->kind == IR_UNARY ? 0 : ir->operands[1]->number);
    else
        EMIT(c, SCRIPT_OPERATE, ir->operation, .to = slot, .a = a, .b = lower(c, ir->operands[1]));
}

static void lower_select(struct clause_compiler *c, const struct ir *ir, uint32_t slot)
{
    size_t to_second = emit_jump_if(c, ir->operands[0], false);
    lower_into(c, ir->operands[1], slot);
    size_t to_end = EMIT(c, SCRIPT_JUMP);
    land(c, to_second);
    lower_into(c, ir->operands[2], slot);
    land(c, to_end);
}

/* A read that fails gives 0 here, so only its count is sure to end a search. */
static void lower_search(struct clause_compiler *c, const struct ir *ir, uint32_t cursor)
{
    uint32_t left = lower(c, number_of(c, ir->most));
    size_t again = code_of(c)->count;
    size_t to_end = emit_jump_if(c, ir->operands[1], true);
    EMIT(c, SCRIPT_MOVE, .to = cursor, .a = lower(c, ir->operands[2]));
    EMIT(c, SCRIPT_OPERATE_CONSTANT, FETCH_SUBTRACT, .to = left, .a = left, .number = 1);
    size_t to_trouble = EMIT(c, SCRIPT_JUMP_IF_ZERO, .a = left);
    EMIT(c, SCRIPT_LOOP, .number = again);
    land(c, to_trouble);
    EMIT(c, SCRIPT_TROUBLE, TROUBLE_FAULT, .to = cursor);
    land(c, to_end);
}

static void lower_bound(struct clause_compiler *c, const struct ir *ir, uint32_t slot)
{
    struct bound_slot bound = {ir->number, new_slots(c, 1), c->bound};
    lower_into(c, ir->operands[0], bound.slot);
    c->bound = &bound;
    if (ir->kind == IR_FIND)
        lower_search(c, ir, bound.slot);
    lower_into(c, ir->kind == IR_FIND ? slot_value(c, bound.slot) : ir->operands[1], slot);
    c->bound = bound.outer;
}

static void lower_load(struct clause_compiler *c, const struct ir *ir, uint32_t slot)
{
    int64_t offset;
    const struct ir *base = ir_base(ir->operands[0], &offset);
    EMIT(c, SCRIPT_LOAD, (uint8_t)ir->number, .to = slot, .a = lower(c, base), .c = ir->is_trusted,
         .number = (uint64_t)offset);
}

static void lower_unavailable(struct clause_compiler *c, const struct ir *ir, uint32_t slot)
{
    struct fetch_import import = {ir->object, (uint32_t)code_of(c)->count};
    if (ir->kind == IR_BIAS && c->is_in_entry)
        VECTOR_PUSH(&c->entry_imports, import);
    else if (ir->kind == IR_BIAS)
        VECTOR_PUSH(&c->imports, import);
    bool is_fault = ir->kind == IR_UNAVAILABLE && ir->number == UNAVAILABLE_FAULT;
    EMIT(c, SCRIPT_TROUBLE, is_fault ? TROUBLE_FAULT : TROUBLE_UNAVAILABLE, .to = slot);
}

void lower_into(struct clause_compiler *c, const struct ir *ir, uint32_t slot)
{
    switch (ir->kind) {
    case IR_CONSTANT:
    case IR_ADDRESS:
        EMIT(c, ir->kind == IR_CONSTANT ? SCRIPT_CONSTANT : SCRIPT_ADDRESS, .to = slot,
             .number = ir->number);
        break;
    case IR_REGISTER:
    case IR_SLOT:
    case IR_AT_ENTRY:
    case IR_VARIABLE:
        if (ir->kind == IR_REGISTER && ir->number == abi_program_counter)
            EMIT(c, SCRIPT_FACT, FACT_PC, .to = slot);
        else
            EMIT(c, SCRIPT_MOVE, .to = slot, .a = lower(c, ir));
        break;
    case IR_SLOT_ADDRESS:
        EMIT(c, SCRIPT_SLOT_ADDRESS, .to = slot, .a = (uint32_t)ir->number);
        break;
    case IR_VECTOR:
        EMIT(c, SCRIPT_VECTOR, (uint8_t)(ir->number / IR_VECTOR_WORDS), .to = slot,
             .number = ir->number % IR_VECTOR_WORDS);
        break;
    case IR_THREAD_POINTER:
        EMIT(c, SCRIPT_FACT, FACT_THREAD_POINTER, .to = slot,
             .number = abi_has_thread_pointer_instruction());
        break;
    case IR_LOAD:
        lower_load(c, ir, slot);
        break;
    case IR_EXTEND:
        EMIT(c, SCRIPT_EXTEND, (uint8_t)ir->number, .to = slot, .a = lower(c, ir->operands[0]),
             .number = ir->is_signed);
        break;
    case IR_UNARY:
    case IR_BINARY:
        lower_binary(c, ir, slot);
        break;
    case IR_SELECT:
        lower_select(c, ir, slot);
        break;
    case IR_LET:
    case IR_FIND:
        lower_bound(c, ir, slot);
        break;
    default:
        lower_unavailable(c, ir, slot);
    }
}

const struct ir *settle_number(struct clause_compiler *c, const struct ir *ir)
{
    if (ir->kind == IR_CONSTANT || ir->kind == IR_REGISTER)
        return ir;
    uint32_t slot = new_slots(c, 1);
    lower_into(c, ir, slot);
    return slot_value(c, slot);
}
