/* The back end for the target's own runtime: trees to bytecode. */
#include "arch/abi.h"
#include "fetch/program.h"
#include "runtime/fetch.h"
#include "stream/value.h"

struct assembler {
    const struct fetch_program *program;
    VECTOR(struct fetch_instruction) code;
    VECTOR(struct fetch_import) imports;
    unsigned pushed;
    uint64_t variables[FETCH_STACK_SIZE]; /* the one that each word of the stack is, or 0 */
    unsigned nesting;
};

static void compute(struct assembler *assembler, const struct ir *ir);

static size_t emit(struct assembler *assembler, enum fetch_opcode opcode, uint64_t small,
                   uint64_t operand)
{
    VECTOR_PUSH(&assembler->code,
                (struct fetch_instruction){opcode, (uint8_t)small, .operand = operand});
    return assembler->code.count - 1;
}

static void land_here(struct assembler *assembler, size_t jump)
{
    assembler->code.items[jump].operand = assembler->code.count;
}

static void emit_text(struct assembler *assembler, enum fetch_opcode opcode, const struct ir *ir)
{
    size_t size = sizeof(struct fetch_instruction);
    size_t first = emit(assembler, opcode, ir->is_counted, ir->number) + 1;
    VECTOR_EXTEND(&assembler->code, first + align_up(ir->number, size) / size);
    memcpy(assembler->code.items + first, ir->text, ir->number);
}

/* Leaves the first on the stack, for the next instruction to pop. */
static void compute_pair(struct assembler *assembler, const struct ir *first,
                         const struct ir *second)
{
    compute(assembler, first);
    emit(assembler, FETCH_PUSH, 0, 0);
    assembler->pushed++;
    compute(assembler, assembler->pushed < FETCH_STACK_SIZE - 1 ? second : ir_optimized_out());
    assembler->pushed--;
}

static void compute_binary(struct assembler *assembler, const struct ir *ir)
{
    int64_t offset;
    const struct ir *base = ir_base(ir, &offset);
    if (base->kind == IR_REGISTER) {
        emit(assembler, FETCH_REGISTER, base->number, (uint64_t)offset);
    } else if (ir->operands[1]->kind == IR_CONSTANT) {
        compute(assembler, ir->operands[0]);
        emit(assembler, FETCH_OPERATE_CONSTANT, ir->operation, ir->operands[1]->number);
    } else {
        compute_pair(assembler, ir->operands[0], ir->operands[1]);
        emit(assembler, FETCH_OPERATE, ir->operation, 0);
    }
}

static void compute_select(struct assembler *assembler, const struct ir *ir)
{
    compute(assembler, ir->operands[0]);
    size_t to_second = emit(assembler, FETCH_JUMP_IF_ZERO, 0, 0);
    compute(assembler, ir->operands[1]);
    size_t to_end = emit(assembler, FETCH_JUMP, 0, 0);
    land_here(assembler, to_second);
    compute(assembler, ir->operands[2]);
    land_here(assembler, to_end);
}

static void compute_variable(struct assembler *assembler, const struct ir *ir)
{
    unsigned above = assembler->pushed;
    while (above && assembler->variables[above - 1] != ir->number)
        above--;
    if (above)
        emit(assembler, FETCH_PICK, 0, above - 1);
    else
        emit(assembler, FETCH_FAIL, FETCH_OPTIMIZED_OUT, 0);
}

/* The variable of an IR_LET or an IR_FIND lives on the stack, and a search's count above it. */
static void compute_bound(struct assembler *assembler, const struct ir *ir)
{
    unsigned place = assembler->pushed;
    if (place + 3 >= FETCH_STACK_SIZE) {
        compute(assembler, ir_optimized_out());
        return;
    }
    compute(assembler, ir->operands[0]);
    emit(assembler, FETCH_PUSH, 0, 0);
    assembler->variables[assembler->pushed++] = ir->number;
    if (ir->kind == IR_FIND) {
        emit(assembler, FETCH_CONSTANT, 0, ir->most);
        size_t again = emit(assembler, FETCH_PUSH, 0, 0) + 1;
        assembler->pushed++;
        compute(assembler, ir->operands[1]);
        size_t to_end = emit(assembler, FETCH_JUMP_IF_FOUND, 0, 0);
        compute(assembler, ir->operands[2]);
        emit(assembler, FETCH_STEP, 0, again);
        land_here(assembler, to_end);
        emit(assembler, FETCH_PICK, 0, place);
    } else {
        compute(assembler, ir->operands[1]);
    }
    emit(assembler, FETCH_DROP, assembler->pushed - place, 0);
    assembler->variables[place] = 0;
    assembler->pushed = place;
}

static uint64_t kept_key(const struct kept_values *kept, uint32_t index)
{
    return kept->id << FETCH_KEY_SHIFT | index;
}

static void compute_kept(struct assembler *assembler, const struct ir *ir)
{
    const struct kept_values *kept = assembler->program->kept;
    uint32_t index = 0;
    while (index < kept->count && !ir_equal(kept->values[index], ir->operands[0]))
        index++;
    compute(assembler, assembler->program->frame);
    emit(assembler, FETCH_KEPT, 0, kept_key(kept, index));
}

static void compute_load(struct assembler *assembler, const struct ir *ir)
{
    int64_t offset;
    compute(assembler, ir_base(ir->operands[0], &offset));
    emit(assembler, ir->is_trusted ? FETCH_LOAD_TRUSTED : FETCH_LOAD, ir->number, (uint64_t)offset);
}

static void compute_leaf(struct assembler *assembler, const struct ir *ir)
{
    if (ir->kind == IR_REGISTER || ir->kind == IR_ELEMENT)
        emit(assembler, ir->kind == IR_REGISTER ? FETCH_REGISTER : FETCH_ELEMENT, ir->number, 0);
    else if (ir->kind == IR_THREAD_POINTER)
        emit(assembler, FETCH_THREAD_POINTER, abi_has_thread_pointer_instruction(), 0);
    else if (ir->kind == IR_COMM_EQUAL)
        emit_text(assembler, FETCH_COMM_EQUAL, ir);
    else if (ir->kind == IR_VECTOR)
        emit(assembler, FETCH_VECTOR, ir->number / IR_VECTOR_WORDS, ir->number % IR_VECTOR_WORDS);
    else if (ir->kind == IR_CONSTANT || ir->kind == IR_ADDRESS)
        emit(assembler, ir->kind == IR_CONSTANT ? FETCH_CONSTANT : FETCH_ADDRESS, 0, ir->number);
    else
        emit(assembler, FETCH_FAIL, fetch_status_of(ir->number), 0);
}

static void compute(struct assembler *assembler, const struct ir *ir)
{
    switch (ir->kind) {
    case IR_AT_ENTRY:
        compute_kept(assembler, ir);
        break;
    case IR_LOAD:
        compute_load(assembler, ir);
        break;
    case IR_BIAS:
        VECTOR_PUSH(&assembler->imports,
                    (struct fetch_import){ir->object, (uint32_t)assembler->code.count});
        emit(assembler, FETCH_FAIL, FETCH_OPTIMIZED_OUT, 0);
        break;
    case IR_EXTEND:
        compute(assembler, ir->operands[0]);
        emit(assembler, FETCH_EXTEND, ir->number, ir->is_signed);
        break;
    case IR_UNARY:
        compute(assembler, ir->operands[0]);
        emit(assembler, FETCH_OPERATE_CONSTANT, ir->operation, 0);
        break;
    case IR_BINARY:
        compute_binary(assembler, ir);
        break;
    case IR_SELECT:
        compute_select(assembler, ir);
        break;
    case IR_STRING_EQUAL:
        compute_pair(assembler, ir->operands[0], ir->operands[1]);
        emit_text(assembler, FETCH_STRING_EQUAL, ir);
        break;
    case IR_VARIABLE:
        compute_variable(assembler, ir);
        break;
    case IR_LET:
    case IR_FIND:
        compute_bound(assembler, ir);
        break;
    default:
        compute_leaf(assembler, ir);
    }
}

/* Most values are in a register or at one, and those take a single instruction. */
static bool put_directly(struct assembler *assembler, const struct ir *ir, uint64_t size)
{
    int64_t offset;
    const struct ir *base = ir_base(ir->kind == IR_LOAD ? ir->operands[0] : ir, &offset);
    if (base->kind != IR_REGISTER || base->number == abi_program_counter ||
        (ir->kind == IR_LOAD && ir->number != size))
        return false;
    enum fetch_opcode opcode = ir->kind != IR_LOAD ? FETCH_PUT_REGISTER
                               : ir->is_trusted    ? FETCH_PUT_TRUSTED
                                                   : FETCH_PUT_LOADED;
    emit(assembler, opcode, size, (uint64_t)offset);
    VECTOR_LAST(&assembler->code)->second = (uint16_t)base->number;
    return true;
}

/* Only the controller knows a duration, so it gets the parts, and finishes the sum itself. */
static void put_number(struct assembler *assembler, const struct ir *ir, uint64_t size)
{
    if (ir_contains(ir, IR_DURATION)) {
        for (size_t i = 0; i < COUNT_OF(ir->operands) && ir->operands[i]; i++)
            put_number(assembler, ir->operands[i], sizeof(uint64_t));
    } else if (!ir_is_known(ir)) {
        size = MIN(size, sizeof(uint64_t));
        ir = ir->kind == IR_EXTEND && ir->number >= size * 8 ? ir->operands[0] : ir;
        if (put_directly(assembler, ir, size))
            return;
        compute(assembler, ir);
        emit(assembler, FETCH_PUT, size, 0);
    }
}

static void put_shape(struct assembler *assembler, const struct shape *shape);

static void put_array(struct assembler *assembler, const struct shape *shape)
{
    compute_pair(assembler, shape->value, shape->length);
    size_t start = emit(assembler, FETCH_PUT_ARRAY, assembler->nesting++, 0);
    assembler->code.items[start].second = (uint16_t)shape->limit;
    assembler->code.items[start].third = (uint32_t)shape_spare_size(shape);
    put_shape(assembler, shape->members[0]);
    compute(assembler,
            shape->next ? shape->next : &(struct ir){IR_CONSTANT, .number = shape->size});
    emit(assembler, shape->next ? FETCH_NEXT_LINK : FETCH_NEXT_ELEMENT, --assembler->nesting,
         start + 1);
    land_here(assembler, start);
}

static void put_choice(struct assembler *assembler, const struct shape *shape)
{
    compute(assembler, shape->value);
    size_t choice = emit(assembler, FETCH_PUT_CHOICE, shape->count, 0);
    for (uint32_t i = 0; i < shape->count; i++)
        emit(assembler, FETCH_JUMP, 0, 0);
    SCOPED_VECTOR(size_t) to_end = {0};
    VECTOR_PUSH(&to_end, choice);
    for (uint32_t i = 0; i < shape->count; i++) {
        land_here(assembler, choice + 1 + i);
        put_shape(assembler, shape->members[i]);
        size_t jump = emit(assembler, FETCH_JUMP, 0, 0);
        VECTOR_PUSH(&to_end, jump);
    }
    VECTOR_EACH (jump, &to_end)
        land_here(assembler, *jump);
}

static void put_shape(struct assembler *assembler, const struct shape *shape)
{
    static const struct ir unbounded = {IR_CONSTANT, .number = UINT64_MAX};
    if (shape->kind == SHAPE_STRING || shape->kind == SHAPE_TEXT) {
        compute_pair(assembler, shape->value, shape->length ? shape->length : &unbounded);
        emit(assembler, FETCH_PUT_STRING, shape->kind == SHAPE_TEXT, 0);
    } else if (shape->kind == SHAPE_COMM) {
        emit(assembler, FETCH_PUT_COMM, 0, 0);
    } else if (shape->kind == SHAPE_ARRAY) {
        put_array(assembler, shape);
    } else if (shape->kind == SHAPE_CHOICE) {
        put_choice(assembler, shape);
    } else {
        if (shape->value)
            put_number(assembler, shape->value, shape->size);
        if (shape->high)
            put_number(assembler, shape->high, sizeof(uint64_t));
        for (uint32_t i = 0; shape->members && i < shape->count; i++)
            put_shape(assembler, shape->members[i]);
    }
}

uint64_t shape_record_size(const struct shape *shape)
{
    enum {
        WITH_LENGTH = 1 + sizeof(uint16_t),
        WORD = 1 + sizeof(uint64_t)
    };
    if (shape->kind == SHAPE_STRING || shape->kind == SHAPE_TEXT || shape->kind == SHAPE_COMM)
        return WITH_LENGTH;
    if (shape->kind == SHAPE_ARRAY)
        return WITH_LENGTH +
               (shape->length->kind == IR_CONSTANT ? shape->limit : MIN(shape->limit, 1)) *
                   shape_record_size(shape->members[0]);
    uint64_t size = shape->high ? WORD : 0;
    if (shape->kind == SHAPE_CHOICE) {
        for (uint32_t i = 0; i < shape->count; i++) {
            uint64_t own = shape_record_size(shape->members[i]);
            size = MAX(size, own);
        }
        return 2 + size;
    }
    if (shape->value)
        size += ir_contains(shape->value, IR_DURATION) ? shape->value->weight * WORD
                                                       : MIN(1 + shape->size, WORD);
    for (uint32_t i = 0; shape->members && i < shape->count; i++)
        size += shape_record_size(shape->members[i]);
    return size;
}

uint64_t shape_spare_size(const struct shape *array)
{
    return array->length->kind == IR_CONSTANT ? 0 : MAX(shape_record_size(array->members[0]), 1);
}

static bool has_array(const struct shape *shape)
{
    for (uint32_t i = 0; shape->members && i < shape->count; i++)
        if (has_array(shape->members[i]))
            return true;
    return shape->kind == SHAPE_ARRAY;
}

static void offer_spare_room(struct assembler *assembler)
{
    const struct fetch_program *program = assembler->program;
    const struct ir *late = program->late_condition;
    uint64_t used = late ? late->weight * (1 + sizeof(uint64_t)) : 0;
    bool is_wanted = false;
    for (uint32_t i = 0; i < program->field_count; i++) {
        used += program->fields[i] ? shape_record_size(program->fields[i]) : 0;
        is_wanted |= program->fields[i] && has_array(program->fields[i]);
    }
    if (is_wanted && used < FETCH_FIXED_ROOM)
        emit(assembler, FETCH_SPARE_ROOM, 0, FETCH_FIXED_ROOM - used);
}

static void keep_values(struct assembler *assembler, const struct kept_values *kept)
{
    compute(assembler, assembler->program->frame);
    emit(assembler, FETCH_OPEN_FRAME, 0, kept_key(kept, 0));
    for (uint32_t i = 0; i < kept->count; i++) {
        compute(assembler, kept->values[i]);
        emit(assembler, FETCH_KEEP, 0, kept_key(kept, i));
    }
}

static void find_plain_fields(struct pool *pool, struct fetch_program *program)
{
    static const enum value_kind kinds[] = {
        [SHAPE_SIGNED] = VALUE_SIGNED, [SHAPE_UNSIGNED] = VALUE_UNSIGNED, [SHAPE_HEX] = VALUE_HEX};
    struct plain_field *fields = pool_allocate(pool, program->field_count * sizeof *fields);
    for (uint32_t i = 0; i < program->field_count; i++) {
        const struct shape *shape = program->fields[i];
        if (!shape || shape->kind >= COUNT_OF(kinds) || shape->size > sizeof(uint64_t) ||
            ir_is_known(shape->value) || ir_contains(shape->value, IR_DURATION))
            return;
        fields[i] = (struct plain_field){kinds[shape->kind], (uint8_t)shape->size,
                                         shape->kind == SHAPE_SIGNED};
        program->plain_size += 1 + fields[i].size;
    }
    program->plain_fields = program->late_condition ? NULL : fields;
}

void fetch_assemble(struct pool *pool, struct fetch_program *program)
{
    struct assembler assembler = {.program = program};
    if (program->keeps)
        keep_values(&assembler, program->kept);
    if (program->condition) {
        compute(&assembler, program->condition);
        emit(&assembler, FETCH_REQUIRE, 0, 0);
    }
    if (program->result) {
        compute(&assembler, program->result);
        emit(&assembler, FETCH_RETURN, 0, 0);
    }
    offer_spare_room(&assembler);
    if (program->late_condition)
        put_number(&assembler, program->late_condition, sizeof(uint64_t));
    for (uint32_t i = 0; i < program->field_count; i++)
        if (program->fields[i])
            put_shape(&assembler, program->fields[i]);
    emit(&assembler, FETCH_END, 0, 0);

    program->code_size = (uint32_t)(assembler.code.count * sizeof *assembler.code.items);
    program->code = pool_copy(pool, assembler.code.items, program->code_size);
    program->import_count = (uint32_t)assembler.imports.count;
    program->imports = pool_copy(pool, assembler.imports.items,
                                 assembler.imports.count * sizeof *program->imports);
    VECTOR_FREE(&assembler.code);
    VECTOR_FREE(&assembler.imports);
    find_plain_fields(pool, program);
}

void fetch_link(void *code, const struct fetch_import *import, uint64_t bias)
{
    struct fetch_instruction linked = {FETCH_CONSTANT, .operand = bias};
    memcpy((uint8_t *)code + import->instruction * sizeof linked, &linked, sizeof linked);
}
