/*
 * The kernel's BTF, said in DWARF. That way C expressions over a function's parameters need no
 * second compiler.
 */
#ifndef SOURCE_KERNEL_IMAGES_BTF_H
#define SOURCE_KERNEL_IMAGES_BTF_H

#include "source/kernel/images/builder.h"

/* The function of a name; NULL if there is none or more than one. `module` may be NULL. */
typedef const struct symbol *function_finder(void *data, const char *module, const char *name);

/* Adds nothing if the kernel has no BTF. */
void btf_describe(struct image_builder *builder, function_finder *find, void *data);

#endif
