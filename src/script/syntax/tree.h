/* A script, parsed. Macros have been expanded and positional parameters put in. */
#ifndef SCRIPT_SYNTAX_TREE_H
#define SCRIPT_SYNTAX_TREE_H

#include "base/error.h"
#include "base/vector.h"
#include "object/dwarf/types.h"
#include "script/syntax/kernel_types.h"
#include "spec/expression.h"

#define SCRIPT_MAX_SIZE (1 << 20) /* bytes of its own text */
#define SCRIPT_MAX_DEPTH 200      /* of the tree of one clause */
#define SCRIPT_MAX_CLAUSES 4096
#define SCRIPT_MAX_STARS 16 /* in the name of one type */

/* A type as a cast, `let`, `sizeof` or `offsetof` spells it. */
struct type_name {
    const char *text; /* without qualifiers or stars: "uint32", "struct foo", "unsigned long" */
    uint32_t stars;
    bool is_array;  /* as in int8[4] or int8[] */
    uint64_t count; /* of that array; 0 for [] */
    struct span span;
};

enum node_kind {
    /* Expressions. */
    NODE_INTEGER,   /* number; also a character, a time such as 5ms, and $# */
    NODE_REAL,      /* real */
    NODE_STRING,    /* text, of `number` bytes */
    NODE_PARAMETER, /* $1: `number`, with the word that was given as `text`, or NULL */
    NODE_NAME,      /* text: a builtin, an enumerator or a variable of the program, as in ns::v */
    NODE_VARIABLE,  /* text, with its $ */
    NODE_MAP,       /* text, with its @; the children are the parts of the key, if it has any */
    NODE_CALL,      /* text(children) */
    NODE_TUPLE,     /* (children) */
    NODE_MEMBER,    /* children[0].text, or with `is_arrow` ->; a tuple's .0 has the text "0" */
    NODE_METHOD,    /* the same with parentheses, which may have children[1] in them */
    NODE_INDEX,     /* children[0][children[1]] */
    NODE_CAST,      /* (type) children[0] */
    /* Of `type` if its text is set, else of children[0], which may be a name that is a type's. */
    NODE_SIZEOF,
    NODE_OFFSETOF,    /* the same, and the member `text`, as in a.b */
    NODE_UNARY,       /* operation children[0] */
    NODE_BINARY,      /* children[0] operation children[1] */
    NODE_CONDITIONAL, /* children[0] ? children[1] : children[2] */
    NODE_STEP,        /* ++ (OPERATION_ADD) or -- of a variable or a map, perhaps `is_postfix` */

    /* Statements. Any expression is one too. */
    NODE_BLOCK,     /* { children } */
    NODE_ASSIGN,    /* children[0] = children[1], or with `is_compound` operation=; to $x or @x */
    NODE_LET,       /* let text [: type] [= children[0]]; the text of `type` may be NULL */
    NODE_IF,        /* if children[0], the block children[1] [else the block children[2]] */
    NODE_WHILE,     /* while children[0], the block children[1] */
    NODE_UNROLL,    /* unroll(children[0]) the block children[1] */
    NODE_FOR_MAP,   /* for (text : children[0]) the block children[1] */
    NODE_FOR_RANGE, /* for (text : children[0]..children[1]) the block children[2] */
    NODE_BREAK,
    NODE_CONTINUE,
    NODE_RETURN,
};

struct node {
    enum node_kind kind;
    enum operation operation;
    struct span span; /* in the script's text; that of the macro's use for what a macro gave */
    const struct node *const *children;
    uint32_t count;
    const char *text;
    uint64_t number;
    double real;
    struct type_name type;
    bool is_arrow, is_postfix, is_compound;
};

enum attach_kind {
    ATTACH_BEGIN,
    ATTACH_END,
    ATTACH_INTERVAL,  /* period_ns */
    ATTACH_PROFILE,   /* period_ns */
    ATTACH_UPROBE,    /* object, and function [+ offset], or address, or file and line */
    ATTACH_URETPROBE, /* object, and function or address */
    ATTACH_USDT,      /* object, provider, and the marker's name as `function` */
    ATTACH_AT,        /* at:"definition" */
    ATTACH_EVENT,     /* event:"definition" */

    /* These are the kernel's. For the first four, `object` is a module. */
    ATTACH_KPROBE, /* function [+ offset] */
    ATTACH_KRETPROBE,
    ATTACH_FENTRY,
    ATTACH_FEXIT,
    ATTACH_TRACEPOINT,     /* provider, and its name as `function` */
    ATTACH_RAW_TRACEPOINT, /* the same name */
    ATTACH_SOFTWARE,       /* the event's name as `function`, and `count` or 0 */
    ATTACH_HARDWARE,
    ATTACH_WATCHPOINT, /* address, the length as `count`, and the mode as `definition` */
};

static inline bool attach_is_at_function(enum attach_kind kind)
{
    return kind >= ATTACH_KPROBE && kind <= ATTACH_FEXIT;
}

/* Of those that are not in a program. */
static inline bool attach_has_registers(enum attach_kind kind)
{
    return kind == ATTACH_PROFILE || kind == ATTACH_KPROBE || kind == ATTACH_KRETPROBE ||
           kind >= ATTACH_SOFTWARE;
}

struct attach_point {
    enum attach_kind kind;
    const char
        *name; /* as bpftrace's `probe` would give it: uprobe:./app:parse, for u:./app:parse */
    struct span span;
    /* NULL where there is none. Each may have wildcards, and has lost its quotes. */
    const char *object, *provider, *function, *file;
    const char *definition;
    uint64_t offset, address, line, period_ns, count;
    bool is_in_kernel; /* the clause runs there, as BPF; the survey decides that */
};

static inline bool attach_has_wildcard(const struct attach_point *point)
{
    return strpbrk(point->name, "*?");
}

struct clause {
    struct attach_point *points;
    uint32_t point_count;
    const struct node *predicate; /* or NULL */
    const struct node *body;      /* a block */
};

/* From `config = { name = value; ... }`. The name is in lower case, without any BPFTRACE_. */
struct script_setting {
    const char *name;
    const struct node *value; /* an integer, a string or a name */
    struct span span;
};

/* What a script is made from. All of it is borrowed while it is parsed. */
struct script_source {
    const char *text; /* may have a byte-order mark, a #! line and CRLF */
    size_t size;
    const char *path;                   /* NULL for the text of -e */
    const char *const *parameters;      /* the lists end with NULL, and may be NULL */
    const char *const *include_folders; /* -I */
    const char *const *includes;        /* --include */
    bool reads_no_files;                /* then #include finds only the built-in headers */
};

/* All of it is in its pool. */
struct script_tree {
    const char *text; /* that spans refer to */
    const char *path;
    const struct clause *clauses;
    uint32_t clause_count;
    const struct script_setting *settings;
    uint32_t setting_count;
    const char *const *parameters;
    uint32_t parameter_count;
    struct declarations *declarations;
    struct kernel_types *kernel_types; /* NULL unless the script is about the kernel */
    struct pool pool;
};

/* Fills a zeroed tree, which must be freed even after a failure. */
struct sonde_error *script_parse(const struct script_source *source, struct script_tree *out);
void script_tree_free(struct script_tree *tree);

/* A type of C, of bpftrace (uint32) or of the script's own declarations, without stars; or NULL. */
const struct type *script_find_type(const struct script_tree *tree, const char *name);
/* An enumerator of its declarations. */
bool script_find_constant(const struct script_tree *tree, const char *name, uint64_t *out);
/* Whether it is a builtin or a function that only a clause in the kernel can have. */
bool script_word_is_kernels(const char *name);
/* Offers the names of its types, or else those of its enumerators and macros. */
struct nearest;
void script_offer_names(const struct script_tree *tree, bool of_types, struct nearest *nearest);

/* FILE:LINE:COLUMN, for a message about a part of the script. The caller frees it. */
char *script_place(const struct script_tree *tree, struct span span);
/* That place and the message, and then the line with `span` underlined. */
struct sonde_error *script_error(const struct script_tree *tree, struct span span,
                                 const char *format, ...) PRINTF_LIKE(3)
    __attribute__((returns_nonnull));

#endif
