/* The inside of a debug_info, for the files of this folder. */
#ifndef OBJECT_DWARF_INTERNAL_H
#define OBJECT_DWARF_INTERNAL_H

#include "base/map.h"
#include "base/pool.h"
#include "object/dwarf/die.h"

struct unit_range {
    struct code_range range;
    struct unit *unit;
};

struct function_range {
    struct code_range range;
    Dwarf_Die die;
};

struct indexed_die {
    uint64_t key; /* the hash of its name */
    Dwarf_Die die;
};

typedef VECTOR(struct indexed_die) die_index;

struct debug_info {
    struct object *object;
    Dwarf *dwarf;
    struct pool pool;
    VECTOR(struct unit *) units; /* with code */
    VECTOR(struct unit *) all_units;
    VECTOR(struct unit_range) ranges;
    struct map unit_of_cu, paths, functions, types, layouts;
    unsigned open_layouts; /* being read, each for a member of the one before */
    die_index instances, globals;
    unsigned instance_searches;
    struct package *package;
    const char *missing_split_file;
    struct {
        bool instances, globals, package;
    } loaded;
};

/* Finds a skeleton's other half in the object's .dwp file. */
bool package_find_unit(struct debug_info *info, Dwarf_Die *skeleton, Dwarf_Die *out);
void package_free(struct package *package);

#endif
