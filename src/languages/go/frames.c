/* Unwind rules from the frame sizes in Go's table of functions. */
#include "base/sort.h"
#include "languages/go/go.h"
#include "object/go_module.h"

static struct unwind_rule rule_for(const struct go_function *function, int32_t frame_size)
{
    /* On another stack than its frame's, only the frame pointer leads back. */
    if (frame_size < 0 || frame_size > INT32_MAX / 2 || (function->flags & GO_SWITCHES_STACK))
        return unwind_rule_by_frame_pointer();
    struct unwind_rule rule = unwind_rule_for_go_frame(frame_size);
    if (strcmp(function->name, "runtime.asyncPreempt") == 0 ||
        strcmp(function->name, "runtime.sigpanic") == 0)
        rule.kind = UNWIND_INTERRUPTS;
    return rule;
}

void go_describe_frames(struct object *object, struct file_address start, size_t size,
                        inferred_rule_visitor *visit, void *data)
{
    const struct go_module *module = object_go_module(object);
    if (!module)
        return;
    const struct go_table *table = &module->table;
    uint64_t end = start.value + size;
    struct go_function function;
    size_t first = COUNT_LEADING(table->function_count, i,
                                 go_function_read(table, (uint32_t)i, &function) &&
                                     function.end <= start.value);
    for (size_t i = first; i < table->function_count; i++) {
        if (!go_function_read(table, (uint32_t)i, &function))
            continue;
        if (function.start >= end)
            return;
        /* Padding keeps the rule before it, which saves a row. */
        struct unwind_rule rule = unwind_rule_by_frame_pointer();
        visit(data, FILE_ADDRESS(function.start), rule);
        for (struct go_run run = go_runs(table, &function, GO_FRAME_SIZE); go_run_next(&run);) {
            rule = rule_for(&function, run.value);
            visit(data, FILE_ADDRESS(MIN(run.end, end)), rule);
        }
        visit(data, FILE_ADDRESS(MIN(function.end, end)), rule);
    }
}
