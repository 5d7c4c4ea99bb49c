#include "object/cfi.h"

#include <dwarf.h>

/* Three instructions keep an operand in the low bits of their opcode. */
#define PACKED_OPCODE 0xc0
#define PACKED_OPERAND 0x3f

static int32_t checked_offset(struct cursor *code, uint64_t value, int64_t factor)
{
    int32_t offset;
    if (__builtin_mul_overflow((int64_t)value, factor, &offset))
        cursor_fail(code);
    return offset;
}

static int32_t read_factored(const struct cfi_rows *rows, struct cursor *code, bool is_signed)
{
    return checked_offset(code, cursor_leb128(code, is_signed), rows->fde.cie->data_alignment);
}

static uint8_t read_column(struct cursor *code)
{
    uint64_t column = cursor_varint(code);
    return (uint8_t)MIN(column, UINT8_MAX);
}

static struct cfi_rule read_expression(struct cursor *code, enum cfi_rule_kind kind)
{
    uint64_t size = cursor_varint(code);
    if (size > UINT16_MAX)
        cursor_fail(code);
    const uint8_t *bytes = cursor_take(code, size);
    return (struct cfi_rule){.kind = kind, .expression = bytes, .expression_size = (uint16_t)size};
}

static struct cfi_rule read_register_rule(const struct cfi_rows *rows, struct cursor *code,
                                          uint8_t opcode, uint8_t column)
{
    switch (opcode) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        return (struct cfi_rule){
            .kind = CFI_AT_OFFSET,
            .offset = read_factored(rows, code, opcode == DW_CFA_offset_extended_sf)};
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        return (struct cfi_rule){.kind = CFI_IS_OFFSET,
                                 .offset =
                                     read_factored(rows, code, opcode == DW_CFA_val_offset_sf)};
    case DW_CFA_restore_extended:
        return rows->initial.registers[column % CFI_COLUMNS];
    case DW_CFA_undefined:
        return (struct cfi_rule){.kind = CFI_UNDEFINED};
    case DW_CFA_same_value:
        return (struct cfi_rule){.kind = CFI_SAME};
    case DW_CFA_register:
        return (struct cfi_rule){.kind = CFI_IN_REGISTER, .column = read_column(code)};
    case DW_CFA_expression:
        return read_expression(code, CFI_AT_EXPRESSION);
    case DW_CFA_val_expression:
        return read_expression(code, CFI_IS_EXPRESSION);
    default:
        cursor_fail(code);
        return (struct cfi_rule){.kind = CFI_UNDEFINED};
    }
}

static void set_register(struct cfi_rows *rows, struct cursor *code, uint8_t opcode, uint8_t column)
{
    struct cfi_rule rule = read_register_rule(rows, code, opcode, column);
    if (column < CFI_COLUMNS)
        rows->state.registers[column] = rule;
}

/* False if the opcode is not about the CFA. */
static bool set_cfa(struct cfi_rows *rows, struct cursor *code, uint8_t opcode)
{
    struct cfi_rule *cfa = &rows->state.cfa;
    bool names_register = opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf ||
                          opcode == DW_CFA_def_cfa_register;
    if (names_register) {
        cfa->kind = CFI_IN_REGISTER;
        cfa->column = read_column(code);
    }
    if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset) {
        cfa->offset = checked_offset(code, cursor_varint(code), 1);
    } else if (opcode == DW_CFA_def_cfa_sf || opcode == DW_CFA_def_cfa_offset_sf) {
        cfa->offset = read_factored(rows, code, true);
    } else if (opcode == DW_CFA_def_cfa_expression) {
        /* Hand-written code goes back to a register and expects the old offset, as in libgcc. */
        int32_t offset = cfa->offset;
        *cfa = read_expression(code, CFI_IS_EXPRESSION);
        cfa->offset = offset;
    } else {
        return names_register;
    }
    return true;
}

static void remember(struct cfi_rows *rows, struct cursor *code)
{
    if (rows->remembered_count == CFI_MAX_REMEMBERED)
        cursor_fail(code);
    else
        rows->remembered[rows->remembered_count++] = rows->state;
}

static void restore(struct cfi_rows *rows, struct cursor *code)
{
    if (rows->remembered_count == 0)
        cursor_fail(code);
    else
        rows->state = rows->remembered[--rows->remembered_count];
}

/* By how many units of code DW_CFA_set_loc advances. Only an FDE may have it, and not go back. */
static uint64_t read_location(struct cfi_rows *rows, struct cursor *code)
{
    const struct cie *cie = rows->fde.cie;
    if (code == &rows->fde.instructions.cursor && cie->code_alignment) {
        uint64_t address = placed_bytes_pointer(&rows->fde.instructions, cie->address_encoding);
        if (address >= rows->end.value)
            return (address - rows->end.value) / cie->code_alignment;
    }
    cursor_fail(code);
    return 0;
}

/* Runs one instruction, and returns by how many units of code it advances. */
static uint64_t execute(struct cfi_rows *rows, struct cursor *code)
{
    uint8_t opcode = cursor_u8(code);
    switch (opcode & PACKED_OPCODE ? opcode & PACKED_OPCODE : opcode) {
    case DW_CFA_advance_loc:
        return opcode & PACKED_OPERAND;
    case DW_CFA_advance_loc1:
        return cursor_u8(code);
    case DW_CFA_advance_loc2:
        return cursor_u16(code);
    case DW_CFA_advance_loc4:
        return cursor_u32(code);
    case DW_CFA_set_loc:
        return read_location(rows, code);
    case DW_CFA_offset:
        set_register(rows, code, DW_CFA_offset_extended, opcode & PACKED_OPERAND);
        break;
    case DW_CFA_restore:
        set_register(rows, code, DW_CFA_restore_extended, opcode & PACKED_OPERAND);
        break;
    case DW_CFA_remember_state:
        remember(rows, code);
        break;
    case DW_CFA_restore_state:
        restore(rows, code);
        break;
    case DW_CFA_GNU_args_size:
        cursor_varint(code);
        break;
    case DW_CFA_nop:
        break;
    default:
        if (!set_cfa(rows, code, opcode))
            set_register(rows, code, opcode, read_column(code));
    }
    return 0;
}

void cfi_rows_start(struct cfi_rows *rows, const struct fde *fde)
{
    rows->fde = *fde;
    rows->start = rows->end = fde->address;
    rows->remembered_count = 0;
    rows->initial = rows->state = (struct cfi_state){.cfa.kind = CFI_UNDEFINED};
    struct cursor code = fde->cie->instructions;
    while (cursor_left(&code))
        execute(rows, &code);
    if (code.failed || fde->cie->return_column >= CFI_COLUMNS)
        cursor_fail(&rows->fde.instructions.cursor);
    rows->initial = rows->state;
}

bool cfi_rows_next(struct cfi_rows *rows)
{
    struct cursor *code = &rows->fde.instructions.cursor;
    uint64_t left = rows->fde.address.value + rows->fde.size - rows->end.value;
    uint64_t advance = 0;
    while (!advance && cursor_left(code))
        advance = execute(rows, code) * rows->fde.cie->code_alignment;
    rows->start = rows->end;
    rows->end.value += advance ? MIN(advance, left) : left;
    return left && !code->failed;
}

bool cfi_rows_find(struct cfi_rows *rows, const struct eh_frame *frames,
                   struct file_address address)
{
    struct fde fde;
    if (!eh_frame_find(frames, address, &fde))
        return false;
    cfi_rows_start(rows, &fde);
    while (cfi_rows_next(rows)) {
        if (address.value < rows->end.value)
            return true;
    }
    return false;
}

bool cfi_rows_find_in_object(struct cfi_rows *rows, struct object *object,
                             struct file_address address)
{
    return cfi_rows_find(rows, object_eh_frame(object), address) ||
           cfi_rows_find(rows, object_debug_frame(object), address);
}

const struct cfi_rule *cfi_return_address(const struct cfi_rows *rows)
{
    return &rows->state.registers[rows->fde.cie->return_column];
}
