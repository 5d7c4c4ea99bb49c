#include "source/heap/filter.h"

#include "fetch/compile/filter.h"

enum {
    FIELD_SIZE,
    FIELD_POINTER,
    FIELD_OLD_POINTER
};

static const struct event_fields fields = {
    (const char *const[]){"size", "ptr", "old_ptr", NULL}, "op",
    "It has the numbers size, ptr and old_ptr, and op, as in op == \"calloc\"."};

/* From each part of the form `size > 100`, among those that && joins. */
static void narrow_sizes(struct heap_filter *filter, const struct ir *part)
{
    const struct ir *const *sides = part->operands;
    if (part->kind == IR_SELECT && sides[2]->kind == IR_CONSTANT && !sides[2]->number) {
        narrow_sizes(filter, sides[0]);
        narrow_sizes(filter, sides[1]);
    }
    if (part->kind != IR_BINARY || sides[0]->kind != IR_REGISTER ||
        sides[0]->number != FIELD_SIZE || sides[1]->kind != IR_CONSTANT)
        return;
    enum fetch_operation operation = part->operation;
    uint64_t bound = sides[1]->number;
    bool equal = operation == FETCH_EQUAL;
    if (equal || operation == FETCH_GREATER || operation == FETCH_GREATER_EQUAL)
        filter->min_size = MAX(filter->min_size, bound + (operation == FETCH_GREATER));
    if (equal || operation == FETCH_LESS || operation == FETCH_LESS_EQUAL)
        filter->max_size = MIN(filter->max_size, bound - (operation == FETCH_LESS));
}

struct sonde_error *heap_filter_parse(const char *text, struct heap_filter *out)
{
    *out = (struct heap_filter){.max_size = UINT64_MAX};
    if (!text)
        return NULL;
    TRY(event_filter_compile(&out->pool, text, &fields, &out->condition));
    narrow_sizes(out, out->condition);
    return NULL;
}

void heap_filter_free(struct heap_filter *filter)
{
    pool_free(&filter->pool);
}

bool heap_filter_passes(const struct heap_filter *filter, const char *op,
                        const struct allocation *call, bool *is_undecided)
{
    const uint64_t numbers[] = {[FIELD_SIZE] = call->size,
                                [FIELD_POINTER] = call->pointer,
                                [FIELD_OLD_POINTER] = call->old_pointer};
    struct ir_inputs inputs = event_filter_inputs(numbers, op);
    struct ir_result truth = ir_interpret(filter->condition, &inputs);
    *is_undecided = truth.status != FETCH_OK;
    return truth.number;
}
