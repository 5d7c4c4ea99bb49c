/* Bare bytes as an exception table; and as call frame information, by which a stack is unwound. */
#include "fuzz.h"

#include "arch/elf.h"
#include "object/cfi_expression.h"
#include "object/frames.h"

#define SECTION_ADDRESS 0x10000
#define STACK_ADDRESS 0x7000

/* Each takes at least four bytes of the table. */
static void count_pad(void *bytes_left, struct file_address pad)
{
    (void)pad;
    if (__builtin_sub_overflow(*(size_t *)bytes_left, 4, (size_t *)bytes_left))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint64_t registers[UNWIND_REGISTERS];
    for (unsigned i = 0; i < UNWIND_REGISTERS; i++)
        registers[i] = STACK_ADDRESS + i * sizeof(uint64_t);
    struct stack_window stack = {STACK_ADDRESS, size, (uintptr_t)data - STACK_ADDRESS, 0};

    struct eh_frame frames;
    struct placed_bytes section =
        placed_bytes_over(cursor_over(data, size), FILE_ADDRESS(SECTION_ADDRESS), sizeof(uint64_t));
    struct fde function = {.address = FILE_ADDRESS(SECTION_ADDRESS), .size = UINT16_MAX};
    (void)exception_table_each_pad(section, &function, count_pad, &(size_t){size});
    eh_frame_load(&frames, section, size % 2);
    VECTOR_EACH (entry, &frames.entries) {
        struct fde fde;
        if (!eh_frame_read(&frames, entry, &fde))
            abort();
        struct cfi_rows rows;
        for (cfi_rows_start(&rows, &fde); cfi_rows_next(&rows);) {
            if (rows.start.value >= rows.end.value || rows.end.value - fde.address.value > fde.size)
                abort();
            SCOPED_FREE dwarf_op_vector operations = {0};
            if (cfi_rule_operations(&rows, &rows.state.cfa, &operations) && !operations.count)
                abort();
            struct unwind_frame frame = unwind_first_frame(registers);
            struct unwind_rule rule = arch_unwind_rule(&rows);
            bool stepped = unwind_step(&frame, rule, &stack);
            if (!stepped || !unwind_step(&frame, rule, &stack))
                (void)unwind_is_root(&frame, rule, &stack);
        }
    }
    eh_frame_free(&frames);
    return 0;
}
