/*
 * What a type of a language's library stands for, in place of its insides. Each language recognises
 * its own types, and describes them by trees of the IR. Showing a value, indexing it and asking for
 * its size are then the same for all languages.
 */
#ifndef FETCH_COMPILE_VIEW_H
#define FETCH_COMPILE_VIEW_H

#include "fetch/compile/compiler.h"

#define TALLEST_TREE 128 /* a red-black tree of 2^64 nodes is no taller */

enum view_kind {
    VIEW_PLAIN,    /* `inner`: the operand itself, or what it wraps, such as a raw pointer */
    VIEW_SEQUENCE, /* `inner` is an array with a `length` */
    VIEW_OPTIONAL, /* `inner` if `selector` is 1, and nothing if it is 0 */
    VIEW_CHOICE,   /* the one of `parts` whose index is `selector`, or nothing if that is -1 */
    VIEW_TUPLE,    /* `parts` */
    VIEW_COLLECTION,
};

/* A container whose elements are not side by side. It is walked by a cursor of one word. */
struct collection {
    const struct ir *length;
    const struct ir *cursor; /* the variable that `next`, `element`, `left` and `right` are over */
    /* Without these two the cursor is an index. With them it is 0 at the end, and only there. */
    const struct ir *first, *next;
    const struct ir *element;       /* its address, or with `is_computed` its bits */
    const struct type *type;        /* of an element, or of a map's key */
    uint64_t offset;                /* of that, within what `element` points to */
    const struct type *mapped_type; /* NULL unless it is a map */
    uint64_t mapped_offset;
    const struct ir *mapped_element; /* in place of `element` for the value, or NULL */
    /* Of a search tree whose keys ascend by value, else NULL: the cursors on the way down. */
    const struct ir *root, *left, *right;
    bool is_computed;
    bool has_keys; /* it is a map or a set */
    bool repeats_keys;
};

struct view {
    enum view_kind kind;
    struct operand inner;
    bool is_text;
    const struct ir *selector;
    const struct ir *owners; /* how many share a smart pointer's target, or NULL */
    const struct operand *parts;
    uint32_t part_count;
    struct collection collection;
};

struct view view_of(struct compiler *compiler, struct operand operand);
/* The content of an optional, or a part of a choice. It is unavailable while it is not held. */
struct operand view_held(struct compiler *compiler, const struct view *view, uint32_t index);
/* The element at a cursor: a map's key, or with `is_mapped` its value. */
struct operand collection_at(struct compiler *compiler, const struct collection *collection,
                             const struct ir *cursor, bool is_mapped);

/* For the languages. */

/* Fills `out` and gives true, unless the type's members are not as expected. */
typedef bool view_maker(struct compiler *compiler, struct operand whole, struct view *out);

struct library_type {
    const char *name; /* without namespaces and template arguments */
    view_maker *make; /* or NULL for a type that only wraps the member at the path `wraps` */
    const char *wraps;
};

view_maker cpp_view, cpp_container_view, rust_view, go_view;

/* By the row with the type's name, if its qualified name starts with one of the `homes`. */
bool view_by_table(struct compiler *compiler, struct operand whole,
                   const struct library_type *table, size_t count, const char *const *homes,
                   struct view *out);
/* Follows the first of some paths that the type has, as in "impl.start|begin". */
bool view_part(struct compiler *compiler, struct operand whole, const char *paths,
               struct operand *out);
/* The first eight bytes of that part, or NULL if there is none. */
const struct ir *view_word(struct compiler *compiler, struct operand whole, const char *paths);
/* The same for the word that is `offset` bytes from an address. */
const struct ir *view_load(struct compiler *compiler, const struct ir *address, uint64_t offset);
/* The value if the container passes a check, which is left out if it is optimized out. */
const struct ir *view_checked(struct compiler *compiler, const struct ir *is_sound,
                              const struct ir *value);
/* Of `length` elements, to which the pointer at `pointer` leads. */
struct view view_sequence(struct compiler *compiler, const struct type *element,
                          struct location pointer, const struct ir *length, bool is_text);
/* The same from the paths of two members. Without an `element`, it is the pointer's target. */
bool view_from_members(struct compiler *compiler, struct operand whole, const char *pointer_paths,
                       const char *length_paths, const struct type *element, struct view *out);
/* Counts only the parameters that are types. NULL if the debug information does not have it. */
const struct type *template_argument(const struct type *type, unsigned index);

#endif
