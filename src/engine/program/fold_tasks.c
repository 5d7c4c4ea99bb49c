#include "engine/program/fold_tasks.h"

#include "runtime/fold.h"
#include "stream/names.h"
#include "target/selection.h"

_Static_assert(FOLD_MOST_SUMS <= TALLY_MOST_SUMS, "a tally has room for a fold's sums");

/* A field that the consumer needs. */
struct part {
    const struct shape *shape;
    uint32_t field;
    bool is_rounded;
};

/* The sums come first, and then the values of the key, in the order of the fields. */
struct parts {
    VECTOR(struct part) all;
    uint8_t sum_count;
};

static void parts_free(struct parts *parts)
{
    VECTOR_FREE(&parts->all);
}

/* By the time that a fold is read, another library may be at the address. */
static bool names_addresses(const struct shape *shape)
{
    for (uint32_t i = 0; shape->members && i < shape->count; i++)
        if (names_addresses(shape->members[i]))
            return true;
    return shape->kind == SHAPE_SYMBOL;
}

static bool is_plain_integer(const struct shape *shape)
{
    return shape->kind <= SHAPE_HEX && !shape->high && !ir_is_known(shape->value);
}

static bool is_signed(const struct shape *shape)
{
    return shape->kind == SHAPE_SIGNED || shape->is_signed;
}

/*
 * Any field can be part of the key, at the price of more entries. But reals do not add up to the
 * same in another order.
 */
static bool choose_parts(const struct fold_order *order, struct parts *parts)
{
    const struct fetch_program *program = order->reading.program;
    if (!program || !program->field_count)
        return true;
    SCOPED_FREE uint8_t *needs = NEW_ARRAY(uint8_t, order->type->field_count);
    SCOPED_VECTOR(struct part) key = {0};
    tally_find_needs(order->request, order->type, needs);
    for (uint32_t i = 0; i < program->field_count; i++) {
        const struct shape *shape = program->fields[i];
        bool is_summed = needs[i] & NEEDED_AS_SUM;
        if (!needs[i] || !shape)
            continue;
        if (names_addresses(shape) || (is_summed && shape->kind == SHAPE_FLOAT))
            return false;
        bool is_exact = order->is_entry || (needs[i] & NEEDED_AS_KEY) || !is_plain_integer(shape) ||
                        (is_summed && parts->all.count == FOLD_MOST_SUMS);
        if (is_exact || (needs[i] & NEEDED_IN_HISTOGRAM))
            VECTOR_PUSH(&key, (struct part){shape, i, !is_exact});
        if (!is_exact && is_summed)
            VECTOR_PUSH(&parts->all, (struct part){shape, i, false});
    }
    parts->sum_count = (uint8_t)parts->all.count;
    VECTOR_EACH (part, &key)
        VECTOR_PUSH(&parts->all, *part);
    return true;
}

/* False unless the value is in a register or at one. */
static bool find_operand(struct pool *pool, struct part part, struct fold_operand *out)
{
    *out = (struct fold_operand){.is_signed = is_signed(part.shape), .is_rounded = part.is_rounded};
    if (part.shape->kind > SHAPE_FLOAT || part.shape->high)
        return false;
    struct fetch_program alone = {.fields = &part.shape, .field_count = 1};
    fetch_assemble(pool, &alone);
    const struct fetch_instruction *code = alone.code;
    out->opcode = code->opcode;
    out->size = code->small;
    out->register_number = (uint8_t)code->second;
    out->offset = code->operand;
    return fetch_is_direct(code) && code[1].opcode == FETCH_END;
}

static const struct shape *shape_to_put(struct pool *pool, struct part part, bool is_sum)
{
    if (!is_sum && !part.is_rounded)
        return part.shape;
    struct shape *shape = pool_copy(pool, part.shape, sizeof *shape);
    shape->value = ir_extend(pool, shape->value, (unsigned)shape->size * 8, is_signed(shape));
    if (is_sum)
        shape->size = sizeof(uint64_t);
    else
        shape->value =
            ir_unary(pool, is_signed(shape) ? FETCH_ROUND_SIGNED : FETCH_ROUND, shape->value);
    return shape;
}

/* What the target runs: the condition, and unless there are operands, the parts. */
static const struct fetch_program *target_program(struct pool *pool,
                                                  const struct fetch_program *plain,
                                                  const struct parts *parts, bool is_direct)
{
    if (!plain || (is_direct && !plain->condition && !plain->keeps))
        return NULL;
    const struct shape **shapes = pool_allocate(pool, parts->all.count * sizeof(struct shape *));
    struct fetch_program *program = pool_copy(pool, plain, sizeof *plain);
    program->fields = shapes;
    program->field_count = is_direct ? 0 : (uint32_t)parts->all.count;
    for (uint32_t i = 0; i < program->field_count; i++)
        shapes[i] = shape_to_put(pool, parts->all.items[i], i < parts->sum_count);
    fetch_assemble(pool, program);
    return program;
}

/* What the reader decodes a key with. */
static struct reading key_reading(struct pool *pool, const struct fold_order *order,
                                  const struct parts *parts, bool is_direct)
{
    struct reading reading = order->reading;
    if (!reading.program)
        return reading;
    uint32_t count = reading.program->field_count;
    const struct shape **shapes = pool_allocate(pool, count * sizeof(struct shape *));
    uint32_t *summed = pool_allocate(pool, parts->sum_count * sizeof *summed);
    for (size_t i = 0; i < parts->all.count; i++) {
        const struct part *part = &parts->all.items[i];
        if (i < parts->sum_count)
            summed[i] = part->field;
        else
            shapes[part->field] = part->shape;
    }
    struct fetch_program key = {.fields = shapes, .field_count = count};
    reading.program = pool_copy(pool, &key, sizeof key);
    reading.is_direct = is_direct;
    reading.sum_count = parts->sum_count;
    reading.summed_fields = summed;
    return reading;
}

/* Whether the consumer needs some field of an END, under its own name or as `end.NAME`. */
static bool needs_end_field(const struct tally_request *request, const struct event_type *type)
{
    SCOPED(pool_free) struct pool pool = {0};
    const uint32_t count = 2 * type->field_count;
    const char **names = pool_allocate(&pool, count * sizeof *names);
    uint8_t *needs = pool_allocate(&pool, count);
    for (uint32_t i = 0; i < type->field_count; i++) {
        names[i] = type->field_names[i];
        names[type->field_count + i] = pool_format(&pool, SPAN_END_PREFIX "%s", names[i]);
    }
    tally_find_needs(request, &(struct event_type){.field_names = names, .field_count = count},
                     needs);
    for (uint32_t i = 0; i < count; i++)
        if (needs[i])
            return true;
    return false;
}

/* A keyed span may end in another thread, and a condition on a whole span is sonde's to test. */
bool span_side_may_fold(const struct run_setup *setup, const struct event_type *type)
{
    const struct span_definition *definition =
        &setup->selection->spans.all.items[span_side_definition(type->span_side)];
    uint32_t key;
    return !definition->condition.expression && !type_find_field(type, SPAN_KEY, &key) &&
           definition->sides[SPAN_START].source == SIDE_OF_OWN_PROBE &&
           definition->sides[SPAN_END].source == SIDE_OF_OWN_PROBE &&
           (span_side_edge(type->span_side) == SPAN_START ||
            !needs_end_field(setup->tallies, type));
}

static enum bare_side mark_span_side(struct fold_task *task, uint16_t side)
{
    bool is_start = span_side_edge(side) == SPAN_START;
    bool unwinds = is_start && (task->task.flags & TASK_UNWINDS);
    task->span = (uint32_t)span_side_definition(side);
    task->task.flags |= is_start ? TASK_BEGINS_SPAN : TASK_ENDS_SPAN;
    if (task->has_instructions || task->operand_count || unwinds)
        return NO_BARE_SIDE;
    return is_start ? BARE_START : BARE_END;
}

struct hook_program fold_task_add(struct readings *readings, const struct fold_order *order,
                                  struct hook_program plain)
{
    SCOPED(parts_free) struct parts parts = {0};
    if (order->reading.exit_program || plain.may_return || !choose_parts(order, &parts) ||
        (order->reading.program && order->reading.program->late_condition))
        return plain;
    SCOPED(pool_free) struct pool scratch = {0};
    struct fold_operand operands[FOLD_MOST_OPERANDS];
    bool is_direct = parts.all.count <= FOLD_MOST_OPERANDS;
    for (size_t i = 0; i < MIN(parts.all.count, FOLD_MOST_OPERANDS); i++)
        is_direct &= find_operand(&scratch, parts.all.items[i], &operands[i]);
    const struct fetch_program *program =
        target_program(&scratch, order->reading.program, &parts, is_direct);

    struct fold_task task = {
        readings_add_task(readings, key_reading(&readings->pool, order, &parts, is_direct),
                          order->bias),
        .sum_count = parts.sum_count,
        .operand_count = is_direct ? (uint8_t)parts.all.count : parts.sum_count,
        .is_direct = is_direct,
        .has_instructions = program,
    };
    bool counts_by_number = !program && !order->is_entry && !order->reading.unwinds &&
                            task.operand_count == 1 && !task.sum_count;
    task.task.flags |= TASK_FOLDS | (counts_by_number ? TASK_COUNTS_BY_NUMBER : 0);
    if (order->type->span_side)
        plain.bare_side = mark_span_side(&task, order->type->span_side);
    SCOPED_BUFFER bytes = {0};
    buffer_append(&bytes, &task, sizeof task);
    buffer_append(&bytes, operands, task.operand_count * sizeof *operands);
    if (program)
        append_instructions(&bytes, program, order->image);
    ((struct fold_task *)bytes.data)->plain_task = (uint32_t)bytes.size;
    buffer_append(&bytes, plain.bytes, plain.size);
    plain.bytes = pool_copy(&readings->pool, bytes.data, bytes.size);
    plain.size = (uint32_t)bytes.size;
    return plain;
}
