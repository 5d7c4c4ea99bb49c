/* The functions that ftrace can hook, and the choice among them. */
#ifndef SOURCE_KERNEL_GRAPH_FUNCTIONS_H
#define SOURCE_KERNEL_GRAPH_FUNCTIONS_H

#include "source/kernel/graph/tracer.h"
#include "source/kernel/system/kernel_symbols.h"

enum hook {
    HOOK_NONE,
    HOOK_THERE,
    HOOK_IN_DOUBT, /* it cannot be told from a namesake, and only one of them has a hook */
};

struct listed_function {
    const char *text; /* NAME, or NAME [MODULE] */
    uint32_t next;    /* the line of a namesake, or 0 */
    /* In the last line with the name: how many lines have it, and how many of the symbols. */
    uint32_t lines, symbols;
    const struct kernel_symbol *only_symbol; /* NULL if the name is not unique */
    bool is_chosen;
};

/* All zero is an empty list. */
struct function_list {
    char *text;
    VECTOR(struct listed_function) lines; /* counted from 1 */
    struct map by_name, by_address;       /* the last line with the name */
};

struct sonde_error *function_list_read(struct function_list *list, const char *root,
                                       struct kernel_symbols *symbols);
void function_list_free(struct function_list *list);

/* Chooses the function that begins at an address, if it has a hook, and with it its namesakes. */
enum hook function_list_choose(struct function_list *list, uint64_t address);

/* Has the tracer hook those that were chosen. It is an error that there are none. */
struct sonde_error *function_list_apply(const struct function_list *list,
                                        const struct tracer *tracer);

#endif
