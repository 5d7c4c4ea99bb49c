/* An object that some process has mapped: its unwind rules, and names for its addresses. */
#ifndef UNWIND_MODULE_H
#define UNWIND_MODULE_H

#include "object/object.h"
#include "runtime/unwind_table.h"
#include "stream/catalog.h"

struct module;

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
};

/* Takes `object`, which is NULL if the file could not be had: its code then has no names. */
struct module *module_new(struct catalog *catalog, const char *path, struct object *object);
void module_free(struct module *module);

struct object *module_object(const struct module *module);
struct unwind_rule module_rule(struct module *module, struct file_address address);

/* `exact` is false for a return address. Owned by the module. */
const struct frame_list *module_frames(struct module *module, struct file_address address,
                                       bool exact);
struct function_place module_function(struct module *module, struct file_address address);

#endif
