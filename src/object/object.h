/*
 * One ELF file as it was when it was opened: its bytes, symbols and functions. Everything returned
 * is borrowed until the object is closed. Tables are built on first use, so one thread at a time
 * may use an object.
 */
#ifndef OBJECT_OBJECT_H
#define OBJECT_OBJECT_H

#include "base/address.h"
#include "base/cursor.h"
#include "base/error.h"

#include <elfutils/libdw.h>
#include <gelf.h>
#include <sys/stat.h>

struct object;

enum symbol_kind {
    SYMBOL_FUNCTION,
    SYMBOL_IFUNC, /* the address is its resolver's */
    SYMBOL_DATA,
    SYMBOL_TLS,
    SYMBOL_LABEL,
};

struct symbol {
    struct file_address address;
    const char *name; /* perhaps mangled; without a version */
    uint32_t size;
    uint8_t kind;
    bool global;
    bool weak;
    bool exported; /* what the loader binds this name to */
};

/* A run of code from a symbol, an entry of .eh_frame or both. It may be a function's cold part. */
struct function {
    struct file_address address;
    uint32_t size;
    uint32_t symbol; /* index of the best of its aliases, or NO_SYMBOL */
};

#define NO_SYMBOL UINT32_MAX
#define VDSO_PATH "[vdso]"

/* `path` is the name to show, and where to look for debug files; `fd` stays the caller's. */
struct sonde_error *object_open_fd(int fd, const char *path, struct object **out);
struct sonde_error *object_open(const char *path, struct object **out);
/* For an object that has no file. Copies the image. */
struct sonde_error *object_open_image(const void *image, size_t size, const char *name,
                                      struct object **out);
/*
 * The kernel gives every 64-bit process the same vDSO, so this is our own. A target's copy is no
 * original: it may hold the jumps of a run that was killed.
 */
struct sonde_error *object_open_vdso(struct object **out);
void object_close(struct object *object);

/* Whether the file with this status is certain to hold what the object was read from. */
bool object_is_file(const struct object *object, const struct stat *status);
/* Whether `other` has the same bytes. If so, object_is_file knows its file from now on. */
bool object_recognise(struct object *object, const struct object *other);
/* If parts were needed after the file had been changed, a sentence that says so; else NULL. */
const char *object_damage(struct object *object);
/* Copies the symbol tables now, for an object that may be asked for names much later. */
void object_keep_symbols(struct object *object);

const char *object_path(const struct object *object);
/* In hex, or NULL. */
const char *object_build_id(const struct object *object);
Elf *object_elf(const struct object *object);
const GElf_Ehdr *object_header(const struct object *object);
const GElf_Phdr *object_segments(const struct object *object, size_t *count);
/* A program rather than a library. */
bool object_is_executable(const struct object *object);
/* A dynamic loader, such as ld-linux.so or musl's libc.so. */
bool object_is_loader(struct object *object);
/* Whether Go's linker made it. It may have C in it too. */
bool object_is_go(const struct object *object);
/* The detached debug file, or NULL. */
Elf *object_debug_elf(struct object *object);
/* Its path, or NULL. */
const char *object_debug_path(struct object *object);
/* If debug information was found and refused, a sentence that says which and why; else NULL. */
const char *object_debug_refusal(struct object *object);
/*
 * The object's own DWARF, else its debug file's, else a translation of Go's table of functions,
 * else NULL. The first call decompresses it.
 */
Dwarf *object_dwarf(struct object *object);
/* Whether its DWARF is such a translation, which has neither variables nor types. */
bool object_has_only_lines(struct object *object);

/* The file's bytes from an address to the end of its segment; empty where it has none. */
struct cursor object_bytes_at(const struct object *object, struct file_address address);
/* The same, but at most `size` of them, which saves copying the rest of a large file. */
struct cursor object_bytes_in(const struct object *object, struct file_address address,
                              uint64_t size);
/* False if there is no such section. */
bool object_section(const struct object *object, const char *name, GElf_Shdr *out);
/* Whether an executable segment holds the address. */
bool object_is_code(const struct object *object, struct file_address address);
/* The address of a file offset; false if no segment loads it. */
bool object_address_of_offset(const struct object *object, uint64_t offset,
                              struct file_address *out);

/* Defined symbols, the debug file's too, by address; among aliases, the best name first. */
const struct symbol *object_symbols(struct object *object, size_t *count);
/* By its mangled name, preferring an exported one; or NULL. */
const struct symbol *object_find_symbol(struct object *object, const char *name);

/* By address, without overlaps, and without the PLT. */
const struct function *object_functions(struct object *object, size_t *count);
/* The one that contains an address, or NULL. */
const struct function *object_function_at(struct object *object, struct file_address address);
/* NULL without a symbol. */
const char *object_function_name(struct object *object, const struct function *function);

#endif
