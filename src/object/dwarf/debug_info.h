/*
 * An object's DWARF: its units, their line tables and the scopes of their functions. Each part is
 * read on first use, and all that is returned lives as long as the object.
 */
#ifndef OBJECT_DWARF_DEBUG_INFO_H
#define OBJECT_DWARF_DEBUG_INFO_H

#include "base/buffer.h"
#include "object/object.h"

#include <dwarf.h>

struct debug_info;

/* Each starts with a key, for base/sort.h. */
struct code_range {
    uint64_t start;
    uint64_t end;
};

struct line_row {
    uint64_t address;
    const char *file; /* interned: the same path is the same pointer */
    uint32_t line;
    uint16_t column;
    bool is_statement : 1;
    bool ends_sequence : 1;
    bool ends_prologue : 1;
};

struct unit {
    struct debug_info *info;
    Dwarf_Die head; /* has the line table; the skeleton of a split unit */
    Dwarf_Die die;  /* has the children; see unit_die */
    bool has_code;
    bool is_skeleton;               /* until its split half is found */
    bool keeps_variables_in_frames; /* as unoptimised code does */

    VECTOR(const char *) files;
    VECTOR(struct line_row) rows;
    VECTOR(struct function_range) functions;
    struct {
        bool die, files, rows, functions, instances, habit;
    } loaded;
};

/* A function, an inlined copy of one, or a block. */
struct scope {
    Dwarf_Die die;
    const struct scope *parent;
    const struct scope *frame; /* the function or inlined copy that it is, or is in */
    struct scope *first_child, *next;
    const struct code_range *ranges;
    size_t range_count;

    /* Of a frame. */
    uint64_t entry; /* 0 if unknown */
    const char *file;
    uint32_t line, column; /* of the function's name in its definition */
    uint32_t last_line;    /* known only of a lambda, whose text lies within another's */
    /* The tail that gcc split off a function and then inlined again: no call of its own. */
    bool is_part;
};

/* An out-of-line function. */
struct debug_function {
    struct unit *unit;
    const struct scope *root;
    const struct scope *const *frames; /* the root, then every inlined copy in it */
    size_t frame_count;
    const struct code_range *ranges; /* by address */
    size_t range_count;
    bool is_from_gcc;
    bool is_optimized;
    /* As gcc does when it optimises: a row is a statement only where one of the source begins. */
    bool marks_statements;
};

/* NULL if the object has no DWARF. */
struct debug_info *object_debug_info(struct object *object);

/* If it has none and DEBUGINFOD_URLS is set, waits for the servers there. */
void object_download_debug_info(struct object *object);
/* Adds to an error how the object's debug information can be had, if it lacks any. */
struct sonde_error *hint_debug_information(struct sonde_error *error, struct object *object);

/* The units that have code. */
struct unit *const *debug_units(struct debug_info *info, size_t *count);
struct unit *debug_unit_at(struct debug_info *info, uint64_t address);
struct unit *debug_unit_of(struct debug_info *info, Dwarf_Die *die);
/* The name of a .dwo file that was needed and not found, or NULL. */
const char *debug_missing_split_file(const struct debug_info *info);

/* Looks for the split half of a skeleton, and falls back on the skeleton. */
Dwarf_Die *unit_die(struct unit *unit);
/* Some may be NULL. */
const char *const *unit_files(struct unit *unit, size_t *count);
/* By address, and at one address in the order of execution. */
const struct line_row *unit_rows(struct unit *unit, size_t *count);
const struct line_row *unit_rows_in(struct unit *unit, struct code_range range, size_t *count);
/* The row of the instruction at an address, or NULL. */
const struct line_row *unit_row_at(struct unit *unit, uint64_t address);

/* NULL if no function with DWARF covers the address. */
const struct debug_function *debug_function_at(struct debug_info *info, uint64_t address);
bool scope_contains(const struct scope *scope, uint64_t address);
bool scope_is_within(const struct scope *scope, const struct scope *outer);
/* The innermost scope at an address; with `same_frame`, outside any further inlined copy. */
const struct scope *scope_at(const struct scope *outer, uint64_t address, bool same_frame);
/*
 * The frame whose source a row is from. It need not contain the row's address: the instruction
 * there may belong to the next statement, or to a function that this one inlines.
 */
const struct scope *frame_of_row(const struct debug_function *function, const struct line_row *row);

#endif
