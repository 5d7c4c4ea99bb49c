/* Defines C's macros, and replaces their uses in a stream of tokens. */
#ifndef SCRIPT_SYNTAX_MACROS_H
#define SCRIPT_SYNTAX_MACROS_H

#include "script/syntax/token.h"

struct macro {
    const struct token *body;
    uint32_t length;
    const uint8_t *parameter_at; /* for each token of the body, its parameter from 1; or 0 */
    uint32_t parameter_count;
    bool is_function, is_variadic;
    bool is_from_header;
    bool is_active; /* its expansion is being read, and so must not use it again */
};

struct expander {
    struct script_tree *tree;
    /* Gives the next token of the text, once nothing is pending. */
    struct sonde_error *(*read)(struct expander *expander, struct token *out);
    token_list pending; /* the last is the next */
    size_t work;        /* tokens copied so far */
    unsigned depth;
    bool is_in_clause;    /* where the words of the script's language are safe from macros */
    bool is_in_condition; /* where `defined` is an operator */
    bool follows_dot;     /* the token that was last given is . or -> */
};

/* `line` is what follows #define, and ends with a TOKEN_END. */
struct sonde_error *macro_define(struct script_tree *tree, const struct token *line);

/* The next token that is no macro. */
struct sonde_error *expander_next(struct expander *expander, struct token *out);
/* The next token, even if it is a macro, without taking it. */
struct sonde_error *expander_peek(struct expander *expander, struct token *out);
/* The next token that is no macro, without taking it. */
struct sonde_error *expander_peek_expanded(struct expander *expander, struct token *out);
/* Appends the expansion of some tokens, with no regard to what follows them. */
struct sonde_error *expander_expand(struct expander *expander, const struct token *tokens,
                                    size_t count, token_list *out);

#endif
