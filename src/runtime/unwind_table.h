/* An object's unwind rules as one flat block without pointers, fit to be copied into a target. */
#ifndef RUNTIME_UNWIND_TABLE_H
#define RUNTIME_UNWIND_TABLE_H

#include "arch/unwind.h"

/* Marks an address in a stack as the very instruction, rather than a return address. */
#define STACK_EXACT (1ULL << 63)
/* An item of a stack that stands for frames which are left out, or could not be read. */
#define STACK_GAP (1ULL << 62)

/* A row lasts until the next one starts. */
struct unwind_row {
    uint32_t start; /* from the table's base */
    struct unwind_rule rule;
};

struct unwind_table {
    uint64_t base; /* a file address */
    uint64_t row_count;
    struct unwind_row rows[];
};

static inline uint64_t unwind_table_size(const struct unwind_table *table)
{
    return sizeof *table + table->row_count * sizeof table->rows[0];
}

static inline struct unwind_rule unwind_table_find(const struct unwind_table *table,
                                                   uint64_t file_address)
{
    uint64_t offset = file_address - table->base;
    if (!table->row_count || offset > UINT32_MAX || offset < table->rows[0].start)
        return unwind_rule_by_frame_pointer();
    const struct unwind_row *row = table->rows;
    for (uint64_t count = table->row_count; count > 1; count -= count / 2)
        row += row[count / 2].start <= offset ? count / 2 : 0;
    return row->rule;
}

/* A call may be the last instruction of its function, so its return address says too little. */
static inline uint64_t unwind_lookup_address(const struct unwind_frame *frame)
{
    return frame->pc - !unwind_is_exact(frame);
}

/* The frame as an item of a stack. No call precedes the address that a handler returns to. */
static inline uint64_t unwind_stack_item(const struct unwind_frame *frame, struct unwind_rule rule)
{
    bool exact = unwind_is_exact(frame) || rule.kind == UNWIND_SIGNAL;
    return exact ? frame->pc | STACK_EXACT : frame->pc & ~STACK_EXACT;
}

#endif
