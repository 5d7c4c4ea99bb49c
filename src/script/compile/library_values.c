/*
 * print() of a container, or of what has one in it. A copy of its bytes would show only pointers,
 * so the clause runs the bytecode that a probe with that argument would.
 */
#include "fetch/compile/view.h"
#include "script/compile/compiler.h"

static bool has_view(struct compiler *compiler, struct operand operand, unsigned depth)
{
    while (operand.type->kind == TYPE_ARRAY)
        operand.type = operand.type->target;
    if (!operand.type->info || depth > FETCH_MAX_NESTING)
        return false;
    struct view view = view_of(compiler, operand);
    if (view.kind != VIEW_PLAIN || view.inner.type != operand.type)
        return true;
    size_t count;
    const struct member *members = type_members(operand.type, &count);
    for (size_t i = 0; i < count; i++)
        if (has_view(compiler, (struct operand){.type = members[i].type}, depth + 1))
            return true;
    return false;
}

const struct shape *read_library_value(struct clause_compiler *c, struct term term, uint32_t *pack)
{
    if (term.type || !c->at.site || c->is_in_kernel || term.is_at_entry || term.place.length)
        return NULL;
    struct view view = view_of(&c->front, term.place);
    bool is_simple =
        view.is_text || (view.kind == VIEW_PLAIN && view.inner.type->kind != TYPE_ARRAY &&
                         !type_is_aggregate(view.inner.type));
    if (is_simple || !has_view(&c->front, term.place, 0))
        return NULL;
    /* The bytecode is given the value's address, so one that is in registers is copied first. */
    const struct ir *address = operand_address(&c->front, term.place);
    if (!address) {
        struct term copy = read_record(c, NULL, term);
        address = ir_leaf(&c->scratch, IR_SLOT_ADDRESS, copy.slot);
    }
    struct compiler lasting = {.scope = c->front.scope,
                               .pool = c->is_trial ? &c->scratch : c->pool};
    term.place.location =
        location_in_memory(lasting.pool, ir_leaf(lasting.pool, IR_REGISTER, 0), false);
    const struct shape *shape = shape_of_operand(&lasting, term.place, FETCH_FIXED_ROOM / 2);
    struct fetch_program program = {.fields = &shape, .field_count = 1};
    fetch_assemble(&c->scratch, &program);
    uint32_t from = lower(c, address);
    uint32_t code = new_slots(c, 2 + program.code_size / WORD_SIZE);
    *pack = new_slots(c, 2 + FETCH_MAX_RECORD / WORD_SIZE);
    emit_text(c, code, program.code, program.code_size);
    EMIT(c, SCRIPT_FETCH, .to = *pack, .a = from, .b = code);
    return shape;
}
