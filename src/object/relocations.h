/* What the loader, or a static program's start-up code, writes into an object. */
#ifndef OBJECT_RELOCATIONS_H
#define OBJECT_RELOCATIONS_H

#include "object/object.h"

enum relocation_kind {
    RELOCATION_RELATIVE,
    RELOCATION_IRELATIVE, /* the target is a resolver, whose result is what gets written */
    RELOCATION_SLOT,      /* a jump slot or an entry of the GOT */
    RELOCATION_OTHER,
};

struct relocation {
    struct file_address place;
    /* With `has_target`. For a symbol it is this object's definition, which another may replace. */
    struct file_address target;
    const char *symbol; /* or NULL; lives as long as the object */
    enum relocation_kind kind;
    uint32_t type; /* as the CPU numbers it */
    /* Of a thread-local variable of this object: how far into its block it is. */
    uint64_t thread_offset;
    bool is_undefined; /* its symbol is another object's */
    bool has_target;
    bool is_of_function, is_of_data; /* by its symbol's type, which may be neither */
    bool has_plt_address; /* the program takes its PLT entry for the function's address */
};

typedef void relocation_visitor(void *data, const struct relocation *relocation);

/* Visits nothing in an object for another CPU. */
void object_each_relocation(struct object *object, relocation_visitor *visit, void *data);

/* Whether a library, version or symbol that it names to the loader starts with this. */
bool object_mentions(const struct object *object, const char *prefix);

/* Whether it names a symbol for the loader that it does not define. */
bool object_imports(struct object *object, const char *name);

#endif
