/* Runs an FDE's instructions, which say where the caller's registers are at each address. */
#ifndef OBJECT_CFI_H
#define OBJECT_CFI_H

#include "object/eh_frame.h"

/* The general registers come first on every CPU; the rules of the others are dropped. */
#define CFI_COLUMNS 32
#define CFI_MAX_REMEMBERED 8

enum cfi_rule_kind {
    CFI_SAME,
    CFI_UNDEFINED,
    CFI_AT_OFFSET,     /* saved at the CFA + offset */
    CFI_IS_OFFSET,     /* is the CFA + offset */
    CFI_IN_REGISTER,   /* is another register + offset */
    CFI_AT_EXPRESSION, /* saved where an expression says */
    CFI_IS_EXPRESSION,
};

struct cfi_rule {
    uint8_t kind;
    uint8_t column;
    uint16_t expression_size;
    int32_t offset;
    const uint8_t *expression;
};

/* The CFA, the canonical frame address, is the stack pointer as it was before the call. */
struct cfi_state {
    struct cfi_rule cfa;
    struct cfi_rule registers[CFI_COLUMNS];
};

struct cfi_rows {
    /* The current row. */
    struct file_address start;
    struct file_address end;
    struct cfi_state state;

    struct fde fde;
    struct cfi_state initial;
    struct cfi_state remembered[CFI_MAX_REMEMBERED];
    unsigned remembered_count;
};

void cfi_rows_start(struct cfi_rows *rows, const struct fde *fde);
/* Moves to the next row. False after the last, and from the first damaged instruction on. */
bool cfi_rows_next(struct cfi_rows *rows);

/* Leaves `rows` at the row of an address; false if there is none. */
bool cfi_rows_find(struct cfi_rows *rows, const struct eh_frame *frames,
                   struct file_address address);

/* The same in an object's .eh_frame, or failing that its .debug_frame. */
bool cfi_rows_find_in_object(struct cfi_rows *rows, struct object *object,
                             struct file_address address);

/* The rule of the current row for the return address. */
const struct cfi_rule *cfi_return_address(const struct cfi_rows *rows);

#endif
