/* Runs DWARF expressions on trees instead of numbers. What cannot be followed is optimized out. */
#include "arch/abi.h"
#include "fetch/site.h"
#include "object/cfi_expression.h"
#include "object/dwarf/die.h"

enum {
    STACK_SIZE = 32,
    MAX_STEPS = 4096,
    MAX_NESTING = 16, /* of branches, and of expressions that refer to others */
};

/* An integer is kept extended, and a real as a double. Size 0 is DWARF's generic type. */
struct item {
    const struct ir *ir;
    uint8_t size;
    bool is_signed, is_real;
};

struct machine {
    const struct fetch_site *site;
    struct pool *pool;
    Dwarf_Attribute *attribute; /* NULL for an expression of the unwind tables */
    const Dwarf_Op *operations;
    size_t count;
    unsigned *steps;
    int nesting;

    struct item stack[STACK_SIZE];
    size_t depth;
    bool failed;
};

static struct location evaluate(const struct machine *outer, const struct fetch_site *site,
                                Dwarf_Attribute *attribute, const struct ir *pushed);
static struct item run(struct machine machine, size_t index);
static struct location simple_location(struct machine *machine);

static void push_item(struct machine *machine, struct item item)
{
    if (machine->depth == STACK_SIZE)
        machine->failed = true;
    else
        machine->stack[machine->depth++] = item;
}

static void push(struct machine *machine, const struct ir *ir)
{
    push_item(machine, (struct item){.ir = ir});
}

static struct item peek(struct machine *machine, uint64_t below)
{
    machine->failed |= below >= machine->depth;
    return machine->failed ? (struct item){.ir = ir_optimized_out()}
                           : machine->stack[machine->depth - 1 - below];
}

static struct item pop(struct machine *machine)
{
    struct item item = peek(machine, 0);
    machine->depth -= machine->depth > 0;
    return item;
}

/* The item of a type whose representation is the low part of `bits`. */
static struct item item_of_bits(struct machine *machine, struct item type, const struct ir *bits)
{
    if (type.is_real)
        type.ir = type.size == 4 ? ir_unary(machine->pool, FETCH_REAL_FROM_FLOAT, bits) : bits;
    else
        type.ir = type.size ? ir_extend(machine->pool, bits, type.size * 8, type.is_signed) : bits;
    return type;
}

static const struct ir *bits_of_item(struct machine *machine, struct item item)
{
    bool is_float = item.is_real && item.size == 4;
    return is_float ? ir_unary(machine->pool, FETCH_REAL_TO_FLOAT, item.ir) : item.ir;
}

static struct item type_of_operation(struct machine *machine, const Dwarf_Op *operation)
{
    Dwarf_Die die;
    if (!machine->attribute || dwarf_getlocation_die(machine->attribute, operation, &die) != 0) {
        machine->failed = true;
        return (struct item){0};
    }
    const struct type *type = type_from_die(object_debug_info(machine->site->object), &die);
    machine->failed |= type->size > sizeof(uint64_t) ||
                       (type->kind == TYPE_FLOAT && !type_is_float_or_double(type));
    return (struct item){NULL, (uint8_t)type->size, type->is_signed, type->kind == TYPE_FLOAT};
}

static bool is_trusted(struct machine *machine, const struct ir *address)
{
    int64_t offset;
    const struct ir *base = ir_base(address, &offset);
    if (base->kind != IR_REGISTER)
        return base->kind == IR_ADDRESS;
    return base->number == abi_stack_pointer || !machine->attribute ||
           ir_equal(base, ir_base(site_frame_address(machine->site), &offset));
}

static const struct ir *load(struct machine *machine, uint64_t size)
{
    const struct ir *address = pop(machine).ir;
    machine->failed |= !size || size > sizeof(uint64_t);
    return ir_load(machine->pool, address, (unsigned)size, is_trusted(machine, address));
}

static const struct ir *register_value(struct machine *machine, uint64_t number)
{
    return location_read(machine->pool, abi_register(machine->pool, number), 64);
}

static const struct ir *value_of_location(struct machine *machine, struct location location)
{
    const struct ir *address = location_address(machine->pool, location, 0, NULL);
    return address ? address : location_read(machine->pool, location, 64);
}

static const struct ir *frame_base(struct machine *machine)
{
    const struct fetch_site *site = machine->site;
    Dwarf_Attribute attribute;
    Dwarf_Die function = site->function ? site->function->root->die : (Dwarf_Die){0};
    if (!site->function || !dwarf_attr_integrate(&function, DW_AT_frame_base, &attribute))
        return ir_optimized_out();
    const struct ir *base = value_of_location(machine, evaluate(machine, site, &attribute, NULL));
    /* In an epilogue the frame pointer is already the caller's. */
    return base->kind == IR_REGISTER && !is_trusted(machine, base) ? ir_optimized_out() : base;
}

static const struct ir *entry_value(struct machine *machine, const Dwarf_Op *operation,
                                    struct item *type)
{
    Dwarf_Attribute inner;
    Dwarf_Op *first;
    size_t count;
    if (!machine->site->function || dwarf_getlocation_attr(machine->attribute, operation, &inner) ||
        dwarf_getlocation(&inner, &first, &count) != 0 || !count)
        return ir_optimized_out();
    struct fetch_site entry = *machine->site;
    entry.address = entry.function->root->entry;
    struct machine nested = {&entry,
                             machine->pool,
                             machine->attribute,
                             first,
                             count,
                             machine->steps,
                             .nesting = machine->nesting + 1};
    bool names_register =
        first->atom == DW_OP_regx || (first->atom >= DW_OP_reg0 && first->atom <= DW_OP_reg31);
    *type = names_register
                ? (struct item){.ir = location_read(machine->pool, simple_location(&nested), 64)}
                : run(nested, 0);
    const struct ir *value = bits_of_item(machine, *type);
    return site_is_entry(machine->site) ? value : ir_at_entry(machine->pool, value);
}

static const struct ir *indexed_value(struct machine *machine, const Dwarf_Op *operation)
{
    Dwarf_Attribute attribute;
    uint64_t value;
    if (dwarf_getlocation_attr(machine->attribute, operation, &attribute) != 0)
        return ir_optimized_out();
    if (dwarf_formaddr(&attribute, &value) == 0)
        return ir_leaf(machine->pool, IR_ADDRESS, value);
    Dwarf_Block block;
    if (dwarf_formblock(&attribute, &block) == 0)
        return location_read(machine->pool,
                             location_of_bytes(machine->pool, block.data, block.length), 64);
    return attribute_constant(&attribute, &value) ? ir_constant(machine->pool, value)
                                                  : ir_optimized_out();
}

static const struct ir *variable_value(struct machine *machine, const Dwarf_Op *operation)
{
    Dwarf_Die die;
    Dwarf_Attribute attribute;
    if (dwarf_getlocation_die(machine->attribute, operation, &die) != 0 ||
        !dwarf_attr_integrate(&die, DW_AT_location, &attribute))
        return ir_optimized_out();
    return location_read_integer(machine->pool, evaluate(machine, machine->site, &attribute, NULL),
                                 type_of(object_debug_info(machine->site->object), &die));
}

static const struct ir *removed_parameter(struct machine *machine, const Dwarf_Op *operation)
{
    Dwarf_Die die;
    /* A call's own value is evaluated without a scope, so that this does not recurse. */
    if (!machine->site->scope || dwarf_getlocation_die(machine->attribute, operation, &die) != 0)
        return ir_optimized_out();
    return site_removed_parameter(machine->site, &die);
}

static void convert(struct machine *machine, const Dwarf_Op *operation, bool keeps_bits)
{
    struct item from = pop(machine);
    struct item to = operation->number ? type_of_operation(machine, operation) : (struct item){0};
    const struct ir *value = from.ir;
    if (keeps_bits) {
        value = bits_of_item(machine, from);
    } else if (to.is_real) {
        bool is_word = !from.is_real && (!from.size || from.size == 8);
        if (is_word && to.size == 4)
            value = ir_float_from_word(machine->pool, value, from.is_signed);
        else if (is_word && !from.is_signed)
            value = ir_real_from_unsigned(machine->pool, value);
        else if (!from.is_real)
            value = ir_unary(machine->pool, FETCH_REAL_FROM_SIGNED, value);
        to.ir = value;
        value = bits_of_item(machine, to);
    } else if (from.is_real) {
        value = to.size == 8 && !to.is_signed
                    ? ir_real_to_unsigned(machine->pool, value)
                    : ir_unary(machine->pool, FETCH_REAL_TO_SIGNED, value);
    }
    push_item(machine, item_of_bits(machine, to, value));
}

static const struct arithmetic {
    uint8_t atom;
    enum fetch_operation if_signed, if_unsigned, if_real;
    bool swaps_reals;
} arithmetic[] = {
    {DW_OP_plus, FETCH_ADD, FETCH_ADD, FETCH_REAL_ADD, false},
    {DW_OP_minus, FETCH_SUBTRACT, FETCH_SUBTRACT, FETCH_REAL_SUBTRACT, false},
    {DW_OP_mul, FETCH_MULTIPLY, FETCH_MULTIPLY, FETCH_REAL_MULTIPLY, false},
    {DW_OP_div, FETCH_DIVIDE_SIGNED, FETCH_DIVIDE, FETCH_REAL_DIVIDE, false},
    {DW_OP_mod, FETCH_REMAINDER_SIGNED, FETCH_REMAINDER, FETCH_REMAINDER, false},
    {DW_OP_and, FETCH_AND, FETCH_AND, FETCH_AND, false},
    {DW_OP_or, FETCH_OR, FETCH_OR, FETCH_OR, false},
    {DW_OP_xor, FETCH_XOR, FETCH_XOR, FETCH_XOR, false},
    {DW_OP_shl, FETCH_SHIFT_LEFT, FETCH_SHIFT_LEFT, FETCH_SHIFT_LEFT, false},
    {DW_OP_shr, FETCH_SHIFT_RIGHT, FETCH_SHIFT_RIGHT, FETCH_SHIFT_RIGHT, false},
    {DW_OP_shra, FETCH_SHIFT_RIGHT_SIGNED, FETCH_SHIFT_RIGHT_SIGNED, FETCH_SHIFT_RIGHT, false},
    {DW_OP_eq, FETCH_EQUAL, FETCH_EQUAL, FETCH_REAL_EQUAL, false},
    {DW_OP_ne, FETCH_NOT_EQUAL, FETCH_NOT_EQUAL, FETCH_REAL_EQUAL, false},
    {DW_OP_lt, FETCH_LESS_SIGNED, FETCH_LESS, FETCH_REAL_LESS, false},
    {DW_OP_le, FETCH_LESS_EQUAL_SIGNED, FETCH_LESS_EQUAL, FETCH_REAL_LESS_EQUAL, false},
    {DW_OP_gt, FETCH_GREATER_SIGNED, FETCH_GREATER, FETCH_REAL_LESS, true},
    {DW_OP_ge, FETCH_GREATER_EQUAL_SIGNED, FETCH_GREATER_EQUAL, FETCH_REAL_LESS_EQUAL, true},
};

static void calculate(struct machine *machine, const struct arithmetic *rule)
{
    struct pool *pool = machine->pool;
    struct item right = pop(machine);
    struct item left = pop(machine);
    /* The generic type is signed, except that its remainder is not. */
    bool is_signed = left.size ? left.is_signed : rule->atom != DW_OP_mod;
    if (left.size && (rule->atom == DW_OP_shr || rule->atom == DW_OP_shra))
        left.ir = ir_extend(pool, left.ir, left.size * 8, rule->atom == DW_OP_shra);
    enum fetch_operation operation = left.is_real ? rule->if_real
                                     : is_signed  ? rule->if_signed
                                                  : rule->if_unsigned;
    bool swaps = left.is_real && rule->swaps_reals;
    left.ir = ir_binary(pool, operation, swaps ? right.ir : left.ir, swaps ? left.ir : right.ir);
    if (left.is_real && rule->atom == DW_OP_ne)
        left.ir = ir_with(pool, FETCH_EQUAL, left.ir, 0);
    if (fetch_is_comparison(operation))
        push(machine, left.ir);
    else
        push_item(machine, item_of_bits(machine, left, bits_of_item(machine, left)));
}

static void change_sign(struct machine *machine, uint8_t atom)
{
    struct pool *pool = machine->pool;
    struct item item = pop(machine);
    if (item.is_real) {
        item.ir = atom == DW_OP_abs ? ir_with(pool, FETCH_AND, item.ir, INT64_MAX)
                                    : ir_with(pool, FETCH_XOR, item.ir, (uint64_t)INT64_MIN);
        push_item(machine, item);
        return;
    }
    if (atom == DW_OP_abs && item.size && !item.is_signed) {
        push_item(machine, item);
        return;
    }
    const struct ir *result = atom == DW_OP_not
                                  ? ir_with(pool, FETCH_XOR, item.ir, UINT64_MAX)
                                  : ir_with(pool, FETCH_MULTIPLY, item.ir, UINT64_MAX);
    if (atom == DW_OP_abs)
        result = ir_select(pool, ir_with(pool, FETCH_LESS_SIGNED, item.ir, 0), result, item.ir);
    push_item(machine, item_of_bits(machine, item, result));
}

/* Moves the top item below the next `count`. */
static void sink(struct machine *machine, size_t count)
{
    struct item top = peek(machine, 0);
    peek(machine, count);
    if (machine->failed)
        return;
    struct item *bottom = &machine->stack[machine->depth - 1 - count];
    memmove(bottom + 1, bottom, count * sizeof *bottom);
    *bottom = top;
}

static const struct ir *thread_local_address(struct machine *machine)
{
    const struct ir *offset = pop(machine).ir;
    bool is_known = offset->kind == IR_CONSTANT || offset->kind == IR_ADDRESS;
    return is_known ? site_thread_local(machine->site, offset->number) : ir_optimized_out();
}

/* What an operation pushes, if it is one that pushes a value of the generic type; else NULL. */
static const struct ir *generic_result(struct machine *machine, const Dwarf_Op *operation)
{
    struct pool *pool = machine->pool;
    switch (operation->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return ir_constant(pool, operation->atom - DW_OP_lit0);
    case DW_OP_const1u ... DW_OP_consts:
        return ir_constant(pool, operation->number);
    case DW_OP_addr:
        return ir_leaf(pool, IR_ADDRESS, operation->number);
    case DW_OP_addrx:
    case DW_OP_constx:
    case DW_OP_GNU_addr_index:
    case DW_OP_GNU_const_index:
        return indexed_value(machine, operation);
    case DW_OP_breg0 ... DW_OP_breg31:
        return ir_with(pool, FETCH_ADD, register_value(machine, operation->atom - DW_OP_breg0),
                       operation->number);
    case DW_OP_bregx:
        return ir_with(pool, FETCH_ADD, register_value(machine, operation->number),
                       operation->number2);
    case DW_OP_fbreg:
        return ir_with(pool, FETCH_ADD, frame_base(machine), operation->number);
    case DW_OP_call_frame_cfa:
        return machine->attribute ? site_frame_address(machine->site) : NULL;
    case DW_OP_deref:
        return load(machine, sizeof(uint64_t));
    case DW_OP_deref_size:
        return load(machine, operation->number);
    case DW_OP_form_tls_address:
    case DW_OP_GNU_push_tls_address:
        return thread_local_address(machine);
    case DW_OP_GNU_parameter_ref:
        return removed_parameter(machine, operation);
    case DW_OP_GNU_variable_value:
        return variable_value(machine, operation);
    default:
        return NULL;
    }
}

/* Likewise for the operations whose result has a type: its bits. */
static const struct ir *typed_result(struct machine *machine, const Dwarf_Op *operation,
                                     struct item *type)
{
    switch (operation->atom) {
    case DW_OP_entry_value:
    case DW_OP_GNU_entry_value:
        return entry_value(machine, operation, type);
    case DW_OP_regval_type:
    case DW_OP_GNU_regval_type:
        *type = type_of_operation(machine, operation);
        return register_value(machine, operation->number);
    case DW_OP_deref_type:
    case DW_OP_GNU_deref_type:
        *type = type_of_operation(machine, operation);
        return load(machine, operation->number);
    case DW_OP_const_type:
    case DW_OP_GNU_const_type:
        *type = type_of_operation(machine, operation);
        return indexed_value(machine, operation);
    case DW_OP_plus_uconst:
        *type = pop(machine);
        return ir_with(machine->pool, FETCH_ADD, type->ir, operation->number);
    default:
        return generic_result(machine, operation);
    }
}

static void push_result(struct machine *machine, const Dwarf_Op *operation)
{
    for (size_t i = 0; i < COUNT_OF(arithmetic); i++) {
        if (arithmetic[i].atom == operation->atom) {
            calculate(machine, &arithmetic[i]);
            return;
        }
    }
    struct item type = {0};
    const struct ir *bits = typed_result(machine, operation, &type);
    if (bits)
        push_item(machine, item_of_bits(machine, type, bits));
    else
        machine->failed = true;
}

static void step(struct machine *machine, const Dwarf_Op *operation)
{
    uint8_t atom = operation->atom;
    if (atom == DW_OP_dup || atom == DW_OP_over || atom == DW_OP_pick)
        push_item(machine,
                  peek(machine, atom == DW_OP_pick ? operation->number : atom == DW_OP_over));
    else if (atom == DW_OP_drop)
        pop(machine);
    else if (atom == DW_OP_swap || atom == DW_OP_rot)
        sink(machine, atom == DW_OP_swap ? 1 : 2);
    else if (atom == DW_OP_neg || atom == DW_OP_not || atom == DW_OP_abs)
        change_sign(machine, atom);
    else if (atom == DW_OP_convert || atom == DW_OP_GNU_convert)
        convert(machine, operation, false);
    else if (atom == DW_OP_reinterpret || atom == DW_OP_GNU_reinterpret)
        convert(machine, operation, true);
    else if (atom != DW_OP_nop && atom != DW_OP_stack_value && atom != DW_OP_GNU_uninit)
        push_result(machine, operation);
}

static size_t branch_target(const struct machine *machine, const Dwarf_Op *branch)
{
    uint64_t offset = branch->offset + 3 + (uint64_t)(int16_t)branch->number;
    size_t index = 0;
    while (index < machine->count && machine->operations[index].offset < offset)
        index++;
    return index;
}

/* Runs to the end, on both sides of each branch. Gives the top of the stack. */
static struct item run(struct machine machine, size_t index)
{
    while (index < machine.count && !machine.failed) {
        const Dwarf_Op *operation = &machine.operations[index++];
        machine.failed = ++*machine.steps > MAX_STEPS || machine.nesting > MAX_NESTING;
        if (operation->atom != DW_OP_bra && operation->atom != DW_OP_skip) {
            step(&machine, operation);
            continue;
        }
        const struct ir *taken =
            operation->atom == DW_OP_bra ? pop(&machine).ir : ir_constant(machine.pool, 1);
        if (taken->kind == IR_CONSTANT) {
            index = taken->number ? branch_target(&machine, operation) : index;
            continue;
        }
        machine.nesting++;
        struct item result = run(machine, index);
        result.ir = ir_select(machine.pool, taken,
                              run(machine, branch_target(&machine, operation)).ir, result.ir);
        return result;
    }
    return peek(&machine, 0);
}

static struct location implicit_pointer(struct machine *machine, const Dwarf_Op *operation)
{
    Dwarf_Attribute attribute;
    if (dwarf_getlocation_implicit_pointer(machine->attribute, operation, &attribute) != 0)
        return (struct location){0};
    struct location *target = POOL_NEW(machine->pool, struct location);
    *target = location_advance(evaluate(machine, machine->site, &attribute, NULL),
                               operation->number2 * 8);
    return location_of_pieces(machine->pool, &(struct piece){PIECE_POINTER, 64, .target = target},
                              1);
}

/* An expression without pieces. */
static struct location simple_location(struct machine *machine)
{
    const Dwarf_Op *first = machine->operations;
    Dwarf_Block block;
    if (!machine->count || machine->operations[machine->count - 1].atom == DW_OP_GNU_uninit)
        return (struct location){0};
    if (machine->count == 1 && first->atom >= DW_OP_reg0 && first->atom <= DW_OP_reg31)
        return abi_register(machine->pool, first->atom - DW_OP_reg0);
    if (machine->count == 1 && first->atom == DW_OP_regx)
        return abi_register(machine->pool, first->number);
    if (first->atom == DW_OP_implicit_pointer || first->atom == DW_OP_GNU_implicit_pointer)
        return implicit_pointer(machine, first);
    if (first->atom == DW_OP_implicit_value &&
        dwarf_getlocation_implicit_value(machine->attribute, first, &block) == 0)
        return location_of_bytes(machine->pool, block.data, block.length);

    struct item result = run(*machine, 0);
    if (machine->operations[machine->count - 1].atom == DW_OP_stack_value)
        return location_of_value(machine->pool, bits_of_item(machine, result));
    if (result.ir->kind == IR_ADDRESS)
        return site_static_location(machine->site, result.ir->number);
    return location_in_memory(machine->pool, result.ir, is_trusted(machine, result.ir));
}

typedef VECTOR(struct piece) piece_vector;

static void append_part(struct pool *pool, piece_vector *pieces, struct location part,
                        uint64_t bit_size)
{
    bool is_in_memory = location_address(pool, part, 0, NULL);
    if (is_in_memory || (part.count && part.pieces[0].kind == PIECE_POINTER)) {
        struct piece piece = part.pieces[0];
        piece.ir = is_in_memory ? location_address(pool, part, 0, NULL) : NULL;
        piece.bit_size = bit_size;
        VECTOR_PUSH(pieces, piece);
        return;
    }
    while (bit_size) {
        uint64_t bits = MIN(bit_size, 64);
        const struct ir *word = location_read(pool, part, (unsigned)bits);
        bits = word->kind == IR_UNAVAILABLE || pieces->count > MAX_STEPS ? bit_size : bits;
        VECTOR_PUSH(pieces, (struct piece){PIECE_VALUE, bits, .ir = word});
        part = location_advance(part, bits);
        bit_size -= bits;
    }
}

static struct location composite_location(struct machine *machine)
{
    SCOPED_FREE piece_vector pieces = {0};
    struct machine part = *machine;
    for (size_t i = 0; i < machine->count; i++) {
        const Dwarf_Op *end = &machine->operations[i];
        if (end->atom != DW_OP_piece && end->atom != DW_OP_bit_piece)
            continue;
        part.count = (size_t)(end - part.operations);
        bool in_bits = end->atom == DW_OP_bit_piece;
        append_part(machine->pool, &pieces,
                    location_advance(simple_location(&part), in_bits ? end->number2 : 0),
                    in_bits ? end->number : end->number * 8);
        part.operations = end + 1;
    }
    return pieces.count ? location_of_pieces(machine->pool, pieces.items, pieces.count)
                        : simple_location(machine);
}

static struct location constant_location(struct pool *pool, Dwarf_Attribute *attribute)
{
    uint64_t number;
    Dwarf_Block block;
    const char *text = dwarf_formstring(attribute);
    if (text)
        return location_of_bytes(pool, (const uint8_t *)text, strlen(text) + 1);
    if (dwarf_formblock(attribute, &block) == 0)
        return location_of_bytes(pool, block.data, block.length);
    if (!attribute_constant(attribute, &number))
        return (struct location){0};
    unsigned form = dwarf_whatform(attribute);
    bool is_negative =
        (form == DW_FORM_sdata || form == DW_FORM_implicit_const) && (int64_t)number < 0;
    const uint64_t words[] = {number, is_negative ? UINT64_MAX : 0};
    return location_of_bytes(pool, (const uint8_t *)words, sizeof words);
}

static struct location evaluate(const struct machine *outer, const struct fetch_site *site,
                                Dwarf_Attribute *attribute, const struct ir *pushed)
{
    if (dwarf_whatattr(attribute) == DW_AT_const_value)
        return constant_location(site->pool, attribute);
    struct machine machine = {site, site->pool, attribute_as_expression(attribute),
                              .steps = outer->steps, .nesting = outer->nesting + 1};
    if (pushed)
        push(&machine, pushed);
    /* gcc gives the value at an entry an empty range if no instruction runs before it changes. */
    bool takes_empty = site->starts_frame || site_is_entry(site);
    Dwarf_Addr base;
    struct code_range range;
    Dwarf_Op *operations;
    for (ptrdiff_t at = 0; machine.nesting <= MAX_NESTING &&
                           (at = dwarf_getlocations(attribute, at, &base, &range.start, &range.end,
                                                    &operations, &machine.count)) > 0;) {
        machine.operations = operations;
        if (range.start <= site->address &&
            (site->address < range.end || (takes_empty && range.start == site->address)))
            return composite_location(&machine);
    }
    return (struct location){0};
}

struct location site_evaluate(const struct fetch_site *site, Dwarf_Attribute *attribute,
                              const struct ir *pushed)
{
    return evaluate(&(struct machine){.steps = &(unsigned){0}}, site, attribute, pushed);
}

const struct ir *site_frame_address(const struct fetch_site *site)
{
    if (site_is_entry(site))
        return abi_entry_frame_address(site->pool);
    struct cfi_rows rows;
    SCOPED_FREE dwarf_op_vector operations = {0};
    if (!cfi_rows_find_in_object(&rows, site->object, FILE_ADDRESS(site->address)) ||
        !cfi_rule_operations(&rows, &rows.state.cfa, &operations))
        return ir_optimized_out();
    struct machine machine = {site, site->pool, .operations = operations.items,
                              .count = operations.count, .steps = &(unsigned){0}};
    return run(machine, 0).ir;
}
