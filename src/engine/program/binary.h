/* A file that targets load, with what is known of it whichever process has it. */
#ifndef ENGINE_PROGRAM_BINARY_H
#define ENGINE_PROGRAM_BINARY_H

#include "languages/python/python.h"
#include "patch/code_map.h"
#include "process/maps.h"
#include "process/memory.h"
#include "resolve/resolve.h"
#include "unwind/code_file.h"

enum want_kind {
    WANT_INSTRUCTION,
    WANT_ENTRY,
    WANT_RETURN,
    WANT_CALL,
};

/* One site of a point. */
struct want {
    uint32_t point;
    uint32_t function;
    uint32_t more;        /* how many more there are like it, each of the next point and function */
    uint32_t offset;      /* from the function's start */
    uint32_t detail : 28; /* 0 without one */
    uint32_t kind : 2;
    uint32_t continues : 1; /* the point of the want before */
    uint32_t is_ifunc : 1;  /* the function is a resolver, and the point is not known yet */
};

/* What few wants have. */
struct want_detail {
    const struct fetch_program *program;
    const struct fetch_program *exit_program;
    bool is_silent;
    struct file_address semaphore;
    struct point ifunc_point;
    struct file_address import_slot; /* as in struct resolved_site */
};

struct want_list {
    VECTOR(struct want) wants;
    bool resolved;
    bool found;
};

struct binary {
    struct object *object;
    uint32_t catalog_object;
    uint64_t device;
    uint64_t inode;
    struct decoder *decoder;
    struct code_map *code; /* see binary_code */
    bool code_is_mapped;
    bool has_been_planned; /* in some process, so that its names have been looked up */
    bool knows_of_setting, sets_thread_register;
    struct want_list *by_definition;
    size_t definition_count;
    VECTOR(struct want_detail) details;

    /* Where hooks unwind. The names are the reader's, and so have an object of their own. */
    struct unwind_table *unwind_table;
    struct code_file *names;
    struct python_object python;
};

/* All zero is an empty one, but for the three that it is given. */
struct binaries {
    struct catalog *catalog;
    size_t definition_count;
    bool unwinds;
    VECTOR(struct binary *) known;
    struct decoder decoder;
};

/* The binary behind a mapping. NULL, without an error, if that is no object for this CPU. */
struct sonde_error *binaries_find(struct binaries *binaries, pid_t tid, const struct memory *memory,
                                  const struct process_maps *maps,
                                  const struct process_mapping *mapping, struct binary **out);
void binaries_free(struct binaries *binaries);

struct memory_range binary_range(const struct binary *binary, uint64_t bias);
uint64_t binary_code_size(const struct binary *binary);

/* Decodes all of it, the first time. NULL if it has no code. */
struct code_map *binary_code(struct binary *binary);

/* The index of the function that starts at a symbol, or NO_FUNCTION. */
uint32_t binary_function_of(struct binary *binary, const struct symbol *symbol);

static inline const char *binary_path(const struct binary *binary)
{
    return object_path(binary->object);
}

bool binary_sets_thread_register(struct binary *binary);

#endif
