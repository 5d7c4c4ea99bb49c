/* Where the names in an expression are looked up. The front end knows a scope only by this. */
#ifndef FETCH_COMPILE_SCOPE_H
#define FETCH_COMPILE_SCOPE_H

#include "base/error.h"
#include "fetch/location.h"
#include "spec/expression.h"

struct compiler;
struct member;
struct operand;

/* Each kind of scope has this as its first member, and finds itself in `compiler->scope`. */
struct name_scope {
    /* What a name stands for, or anything that starts with $, % or @. */
    struct sonde_error *(*find_value)(struct compiler *compiler, const struct expression *name,
                                      struct operand *out);
    /* The type that a cast names, without its stars. */
    struct sonde_error *(*find_type)(struct compiler *compiler, const struct expression *cast,
                                     const struct type **out);
    /* An integer without a suffix is a long, rather than an int. */
    bool has_long_literals;

    /* The rest is needed only by a scope that gives values or types from an object's file. */
    struct object *object;
    /* What `a.b` stands for where that is one name, as of a package's variable in Go. */
    bool (*find_dotted)(struct compiler *compiler, const struct expression *member,
                        struct operand *out);
    /* The number of elements of an array whose type does not have it, or NULL. */
    const struct ir *(*array_length)(struct compiler *compiler, const struct type *array);
    /* Where a member without a fixed offset is, given the address of what it is part of. */
    struct location (*locate_member)(struct compiler *compiler, const struct member *member,
                                     const struct ir *outer);
};

#endif
