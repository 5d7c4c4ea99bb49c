/* An object that some process has mapped: its unwind rules, and names for its addresses. */
#ifndef UNWIND_CODE_FILE_H
#define UNWIND_CODE_FILE_H

#include "object/object.h"
#include "runtime/unwind_table.h"
#include "stream/catalog.h"

struct code_file;

/* The catalog's frames for one address: its function's, then those inlined there. */
struct frame_list {
    uint32_t count;
    uint32_t frames[];
};

/* The function that holds an address. */
struct function_place {
    struct file_address address; /* of its start; the address itself where none is known */
    const char *symbol;          /* perhaps mangled, or NULL; lives as long as the catalog */
    uint32_t object;
    const char *file; /* only for generated code, whose address does not tell functions apart */
};

/* Takes `object`, which is NULL if the file could not be had: its code then has no names. */
struct code_file *code_file_new(struct catalog *catalog, const char *path, struct object *object);
/* Notes that the object was put together from memory, and so lacks most symbols. */
void code_file_set_rebuilt(struct code_file *file);
void code_file_free(struct code_file *file);

const char *code_file_path(const struct code_file *file);
struct object *code_file_object(const struct code_file *file);
/* Whether it is a Python whose frames can be read. */
bool code_file_has_python(struct code_file *file);
struct unwind_rule code_file_rule(struct code_file *file, struct file_address address);

/* `exact` is false for a return address. Owned by the file. */
const struct frame_list *code_file_frames(struct code_file *file, struct file_address address,
                                          bool exact);
struct function_place code_file_function(struct code_file *file, struct file_address address);

#endif
