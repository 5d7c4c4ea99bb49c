/* Every name that a script and its headers use, with what it stands for. */
#ifndef SCRIPT_SYNTAX_IDENTIFIERS_H
#define SCRIPT_SYNTAX_IDENTIFIERS_H

#include "base/map.h"
#include "script/syntax/tree.h"

/* What a name is to the script's own language, which decides whether a macro may replace it. */
enum word_kind {
    WORD_FREE,
    WORD_RESERVED, /* a keyword, or a builtin such as pid: no macro replaces it in a clause */
    WORD_FUNCTION, /* such as max: only a macro of the script's own does */
};

/* What a name is to C's declarations. */
enum c_keyword {
    C_NONE,
    C_TYPEDEF,
    C_TAG,       /* struct, union or enum */
    C_BASIC,     /* such as unsigned or double */
    C_QUALIFIER, /* changes nothing of a layout, as const or static */
    C_ATTRIBUTE, /* followed by parentheses, as __attribute__ or _Alignas */
};

/* The value of a constant expression. One of four bytes is kept extended to eight. */
struct constant {
    uint64_t bits;
    bool is_unsigned, is_long;
};

struct identifier {
    const char *name;
    struct identifier *next; /* with the same hash */
    enum word_kind word;
    enum c_keyword keyword;
    struct macro *macro;      /* or NULL */
    const struct type *alias; /* from a typedef, or NULL */
    struct type *tagged;      /* the struct, union or enum of this name, or NULL */
    bool is_enumerator;
    struct constant value;
};

struct declarations {
    struct map identifiers; /* by the hash of the name */
    struct map layouts;     /* c_layout.c's facts about each type, by its address */
};

/* Gives the tree its table, with the words of the script's language and of C. */
void identifiers_start(struct script_tree *tree);
/* The one identifier of this name, which is added if it is new. */
struct identifier *identifier_of(struct script_tree *tree, const char *name, size_t length);

#endif
