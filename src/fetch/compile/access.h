/* What expressions can do with the views of view.h. Probes and scripts both come here. */
#ifndef FETCH_COMPILE_ACCESS_H
#define FETCH_COMPILE_ACCESS_H

#include "fetch/compile/compiler.h"

#define METHODS_HINT                                                                           \
    "It knows size(), len(), empty(), front(), back(), at(), contains(), get(), use_count(), " \
    "has_value(), value(), index(), is_some(), is_ok() and unwrap(), of the standard types."

/* What a wrapper or an optional holds; a raw pointer for a smart one. Else the operand itself. */
struct operand operand_content(struct compiler *compiler, struct operand operand);
/* What `->` looks into: the content, behind one pointer of C or any number of Rust. */
struct operand operand_referent(struct compiler *compiler, struct operand operand);
/* What `*` gives for an optional or a smart pointer. False for anything else. */
bool operand_dereference(struct compiler *compiler, struct operand operand, struct operand *out);
/* A member of the referent, or else one of a wrapper on the way there. */
bool operand_select(struct compiler *compiler, struct operand outer, const char *name,
                    struct operand *out);
/* Whether an optional has a value, or the variant that was named is held. Else NULL. */
const struct ir *operand_presence(struct compiler *compiler, struct operand operand);
/* Whether an enum of Rust is the variant with that name, or an optional is `nullopt`. Else NULL. */
const struct ir *operand_is_variant(struct compiler *compiler, struct operand operand,
                                    const char *name, bool is_quoted);

/* Whether operand_subscript is for it, rather than the rules of C. */
bool operand_is_container(struct compiler *compiler, struct operand operand);
/* These two give NULL, or else a message that says what is wrong. */
const char *operand_subscript(struct compiler *compiler, struct operand whole, struct key key,
                              struct operand *out);
/* A method such as size(), computed from the object's memory. `key` is NULL without an argument. */
const char *operand_call(struct compiler *compiler, struct operand whole, const char *name,
                         const struct key *key, struct operand *out);

#endif
