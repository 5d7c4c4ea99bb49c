/* The running kernel's types and constants. Its BTF is read when a script first asks for one. */
#ifndef SCRIPT_SYNTAX_KERNEL_TYPES_H
#define SCRIPT_SYNTAX_KERNEL_TYPES_H

#include "object/dwarf/types.h"

#define KERNEL_BTF_FOLDER "/sys/kernel/btf"

struct kernel_types;

struct kernel_function {
    const char *module; /* or NULL */
    uint32_t id;        /* in the BTF of the kernel, or of that module */
    const struct type *result;
    const struct member *parameters; /* the offset of each is among the words that hold them */
    uint32_t parameter_count;
    uint32_t words;
};

/* All that it gives is in the pool. */
struct kernel_types *kernel_types_new(struct pool *pool);
void kernel_types_free(struct kernel_types *types);

bool kernel_has_types(void);

/* By `struct tag` or a plain name; NULL if there is none. */
const struct type *kernel_type_named(struct kernel_types *types, const char *name);
/* An enumerator, or one of the constants that are only in the kernel's headers. */
bool kernel_constant_named(struct kernel_types *types, const char *name, uint64_t *out);
/* `module` may be NULL for any. */
bool kernel_function_named(struct kernel_types *types, const char *module, const char *name,
                           struct kernel_function *out);
/*
 * For an int of which each CPU has its own: the id of the variable that has it, and in the upper
 * half its offset there. 0 if there is none.
 */
uint64_t kernel_cpu_int_named(struct kernel_types *types, const char *name);

/* kernel_constants.c: the macros that scripts take from the kernel's headers. */
bool kernel_macro_named(const char *name, uint64_t *out);
extern const char kernel_macro_functions[];

#endif
