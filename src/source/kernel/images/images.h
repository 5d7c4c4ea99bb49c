/* The kernel and its modules as objects, so that probes resolve in them as in any program. */
#ifndef SOURCE_KERNEL_IMAGES_IMAGES_H
#define SOURCE_KERNEL_IMAGES_IMAGES_H

#include "script/syntax/kernel_types.h"
#include "source/kernel/system/kernel_symbols.h"

/* All zero is the running kernel, wherever its files are. */
struct kernel_choice {
    const char *vmlinux;
    const char *release;
    const char *module; /* a name or a path */
    bool may_differ;    /* nothing will be armed, so it need not be the kernel that runs */
};

/* A vmlinux with DWARF. */
struct sonde_error *kernel_image_open(const struct kernel_choice *choice, struct object **out);

/* A module with DWARF, linked at made-up addresses. Its path is the module's name in brackets. */
struct sonde_error *kernel_module_open(const struct kernel_choice *choice, const char *module,
                                       struct object **out);

/*
 * What the running kernel tells of itself and its modules: symbols, at their addresses less the
 * slide, and `with_types` the parameters of its functions. With a `module`, of that one alone.
 */
struct sonde_error *kernel_running_open(struct kernel_symbols *symbols, const char *module,
                                        bool with_types, struct object **out);

/* As the kernel calls the module in a file, or with this name. The caller frees it. */
char *kernel_module_name(const char *path);

/* In hex, for the caller to free; NULL if not known. `module` is NULL for the kernel itself. */
char *kernel_running_build_id(const char *module);

#endif
