/* The names of a script's stacks and addresses. */
#ifndef OUTPUT_SCRIPT_NAMING_H
#define OUTPUT_SCRIPT_NAMING_H

#include "source/bpf/tracer.h"

/* Starts as zeros, with its first member set. What it gives lives as long as it does. */
struct naming {
    struct script_source_state *source;
    struct ebpf_tracer *kernel; /* or NULL */
    struct map objects;         /* a struct named_object, by the catalog's id */
    struct map frames;          /* a struct shown, by the catalog's id and the style */
    struct map stacks;          /* likewise */
    struct pool pool;
};

/* The machine's stack for what SCRIPT_STACK gave. Equal frames make equal numbers. */
uint64_t naming_find_stack(struct naming *naming, uint64_t number);
struct shown naming_stack(struct naming *naming, uint64_t number, bool is_perf_style);

/* For usym(). NULL if no symbol has that address. It is borrowed until `scratch` is used again. */
const char *naming_symbol(struct naming *naming, uint64_t address, uint64_t space,
                          struct buffer *scratch);

void naming_free(struct naming *naming);

#endif
