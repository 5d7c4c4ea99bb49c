/* Writes the record that the runtime would have written, so that both have one decoder. */
#include "fetch/evaluate.h"

#include "fetch/decode.h"

struct evaluation {
    const struct ir_inputs *given;
    struct ir_inputs inputs; /* the same, with the elements of the arrays in hand */
    uint64_t elements[FETCH_MAX_NESTING + 1];
    unsigned nesting;
    uint32_t steps;
    uint64_t spare_room;
    struct buffer record;
};

static bool value_of(const void *data, const struct ir *node, struct ir_result *out)
{
    const struct evaluation *evaluation = data;
    if (node->kind != IR_ELEMENT)
        return evaluation->given->value(evaluation->given->data, node, out);
    *out = IR_KNOWN(evaluation->elements[node->number]);
    return true;
}

static struct cursor bytes_at(const void *data, const struct ir *pointer, uint64_t address)
{
    const struct ir_inputs *given = ((const struct evaluation *)data)->given;
    return given->bytes(given->data, pointer, address);
}

static struct ir_result load_at(const void *data, const struct ir *load, uint64_t address)
{
    const struct ir_inputs *given = ((const struct evaluation *)data)->given;
    return given->load(given->data, load, address);
}

static bool put_status(struct evaluation *evaluation, enum fetch_status status)
{
    buffer_byte(&evaluation->record, status);
    return status == FETCH_OK;
}

static void put_length(struct evaluation *evaluation, uint64_t length, bool is_cut)
{
    uint16_t word = (uint16_t)(is_cut ? length | FETCH_CUT : length);
    buffer_append(&evaluation->record, &word, sizeof word);
}

static void put_number(struct evaluation *evaluation, const struct ir *tree, uint64_t size)
{
    if (!tree || ir_is_known(tree))
        return;
    struct ir_result result = ir_interpret(tree, &evaluation->inputs);
    if (put_status(evaluation, result.status))
        buffer_append(&evaluation->record, &result.number, MIN(size, sizeof result.number));
}

static enum fetch_status find_extent(struct evaluation *evaluation, const struct shape *shape,
                                     uint64_t *address, uint64_t *length)
{
    struct ir_result start = ir_interpret(shape->value, &evaluation->inputs);
    struct ir_result most =
        shape->length ? ir_interpret(shape->length, &evaluation->inputs) : IR_KNOWN(UINT64_MAX);
    *address = start.number;
    *length = most.number;
    return start.status != FETCH_OK ? start.status : most.status;
}

static void put_string(struct evaluation *evaluation, const struct shape *shape)
{
    uint64_t address, length;
    enum fetch_status status = find_extent(evaluation, shape, &address, &length);
    if (status != FETCH_OK || (!address && length)) {
        put_status(evaluation, status != FETCH_OK ? status : FETCH_NULL);
        return;
    }
    struct cursor bytes = bytes_at(evaluation, shape->value, address);
    size_t size = MIN(length, cursor_left(&bytes));
    if (size && shape->kind == SHAPE_STRING)
        size = strnlen((const char *)bytes.at, size);
    bool runs_off = size < length && size == cursor_left(&bytes) && size <= FETCH_MAX_STRING;
    if (!put_status(evaluation, runs_off ? FETCH_FAULT : FETCH_OK))
        return;
    put_length(evaluation, MIN(size, FETCH_MAX_STRING), size > FETCH_MAX_STRING);
    buffer_append(&evaluation->record, bytes.at, MIN(size, FETCH_MAX_STRING));
}

static void put_shape(struct evaluation *evaluation, const struct shape *shape);

static void put_array(struct evaluation *evaluation, const struct shape *shape)
{
    uint64_t length;
    uint64_t *cursor = &evaluation->elements[evaluation->nesting];
    size_t start = evaluation->record.size;
    if (!put_status(evaluation, find_extent(evaluation, shape, cursor, &length)))
        return;
    uint64_t left =
        fetch_take_elements(length, shape->limit, shape_spare_size(shape), &evaluation->spare_room);
    bool is_cut = (int64_t)length > (int64_t)left;
    put_length(evaluation, left, is_cut);
    evaluation->nesting++;
    while (left--) {
        put_shape(evaluation, shape->members[0]);
        struct ir_result next = shape->next ? ir_interpret(shape->next, &evaluation->inputs)
                                            : IR_KNOWN(*cursor + shape->size);
        *cursor = next.number;
        if (shape->next && (next.status != FETCH_OK || (left || is_cut) != (*cursor != 0))) {
            evaluation->record.size = start;
            put_status(evaluation, next.status != FETCH_OK ? next.status : FETCH_FAULT);
            break;
        }
    }
    evaluation->nesting--;
}

static void put_choice(struct evaluation *evaluation, const struct shape *shape)
{
    struct ir_result choice = ir_interpret(shape->value, &evaluation->inputs);
    if (choice.status == FETCH_OK && choice.number >= shape->count)
        choice.status = FETCH_FAULT;
    if (!put_status(evaluation, choice.status))
        return;
    buffer_byte(&evaluation->record, (uint8_t)choice.number);
    put_shape(evaluation, shape->members[choice.number]);
}

static void put_shape(struct evaluation *evaluation, const struct shape *shape)
{
    if (shape->kind == SHAPE_CHOICE)
        return put_choice(evaluation, shape);
    if (shape->kind == SHAPE_STRING || shape->kind == SHAPE_TEXT)
        return put_string(evaluation, shape);
    if (shape->kind == SHAPE_ARRAY)
        return put_array(evaluation, shape);
    put_number(evaluation, shape->value, shape->size);
    put_number(evaluation, shape->high, sizeof(uint64_t));
    for (uint32_t i = 0; shape->members && i < shape->count; i++)
        put_shape(evaluation, shape->members[i]);
}

void shape_evaluate(const struct shape *shape, const struct ir_inputs *inputs,
                    struct buffer *payload)
{
    struct evaluation evaluation = {.given = inputs};
    evaluation.spare_room = FETCH_FIXED_ROOM - MIN(shape_record_size(shape), FETCH_FIXED_ROOM);
    evaluation.inputs = (struct ir_inputs){&evaluation, value_of, load_at, .bytes = bytes_at,
                                           .steps = &evaluation.steps};
    put_shape(&evaluation, shape);
    struct fetch_program program = {.fields = &shape, .field_count = 1};
    fetch_decode(&(struct fetch_record){&program, .bytes = cursor_over(evaluation.record.data,
                                                                       evaluation.record.size)},
                 payload);
    buffer_free(&evaluation.record);
}
