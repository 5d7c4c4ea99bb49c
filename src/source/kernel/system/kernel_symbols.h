/* Names for addresses in the kernel and its modules. */
#ifndef SOURCE_KERNEL_SYSTEM_KERNEL_SYMBOLS_H
#define SOURCE_KERNEL_SYSTEM_KERNEL_SYMBOLS_H

#include "unwind/code_file.h"

#define KALLSYMS_PATH "/proc/kallsyms"
/* As perf calls it. */
#define KERNEL_OBJECT "[kernel.kallsyms]"

struct kernel_symbols;

struct kernel_symbol {
    uint64_t address;
    const char *name;
    const char *module; /* or NULL */
    bool is_code;
    bool is_global;
};

/* Reads nothing until it is asked. `catalog` may be NULL if no frame or place will be. */
struct kernel_symbols *kernel_symbols_new(struct catalog *catalog);
void kernel_symbols_free(struct kernel_symbols *symbols);

/* For events of another boot: the kallsyms to read, or NULL, and where _text was, or 0. */
void kernel_symbols_use_file(struct kernel_symbols *symbols, const char *path, uint64_t text);
/* Why there is no such file, for a warning. The text is borrowed. */
void kernel_symbols_explain(struct kernel_symbols *symbols, const char *reason);
/* Where a module was at the time, whether or not its functions are known. */
void kernel_symbols_add_module(struct kernel_symbols *symbols, const char *name, uint64_t start,
                               uint64_t size);
/* A loaded module with its DWARF, for the caller to close; or NULL. */
typedef struct object *module_opener(const char *module);
/* Takes a vmlinux. It and the modules add source lines and inlined functions to the frames. */
void kernel_symbols_use_images(struct kernel_symbols *symbols, struct object *vmlinux,
                               module_opener *open_module);

/* By address. The addresses are zero where the kernel hides them. */
const struct kernel_symbol *kernel_symbols_all(struct kernel_symbols *symbols, size_t *count);
/* Each is NULL if there is none. */
const struct kernel_symbol *kernel_symbol_at(struct kernel_symbols *symbols, uint64_t address);
const struct kernel_symbol *kernel_symbol_named(struct kernel_symbols *symbols, const char *name);

/* Whether a module of this name is loaded. */
bool kernel_has_module(struct kernel_symbols *symbols, const char *module);

/* Appends a name such as vfs_read+0x1c, if there is one. */
bool kernel_name_address(struct kernel_symbols *symbols, uint64_t address, struct buffer *name);

/* How far the kernel was moved at boot. */
uint64_t kernel_symbols_slide(struct kernel_symbols *symbols);

struct function_place kernel_function(struct kernel_symbols *symbols, uint64_t address);
/* `exact` is false for a return address. Owned by the symbols. */
const struct frame_list *kernel_frames(struct kernel_symbols *symbols, uint64_t address,
                                       bool exact);

/* NULL if this user may read the running kernel's addresses; else why not. */
struct sonde_error *kernel_symbols_check(void);

#endif
