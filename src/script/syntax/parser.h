/* The parsers of types, expressions and statements, which make nodes of a clause's tokens. */
#ifndef SCRIPT_SYNTAX_PARSER_H
#define SCRIPT_SYNTAX_PARSER_H

#include "base/buffer.h"
#include "script/syntax/token.h"

typedef VECTOR(const struct node *) node_list;

/* Appends the name that the reader is at, with all its parts if it is one such as a::b. */
void script_take_name(struct token_reader *reader, struct buffer *out);
struct sonde_error *script_parse_type(struct token_reader *reader, struct type_name *out);
/* Whether what starts with the token `at` can only be a type. */
bool script_is_type(const struct token_reader *reader, const struct token *at);
/* Whether the parenthesis that the reader is at opens a cast. */
bool script_sees_cast(const struct token_reader *reader);

/*
 * Copies `node` and its children's list into the tree. Its span runs from `first` to the token that
 * was last taken. Fails if the tree gets too deep.
 */
struct sonde_error *script_add_node(struct token_reader *reader, const struct token *first,
                                    struct node node, const struct node **out);

/* The members of a `struct node` for these children. */
#define CHILDREN(...)                                 \
    .children = (const struct node *[]){__VA_ARGS__}, \
    .count = sizeof((const struct node *[]){__VA_ARGS__}) / sizeof(const struct node *)

/* Stops before what cannot continue an expression, and before a slash that ends a predicate. */
struct sonde_error *script_parse_expression(struct token_reader *reader, const struct node **out);
/* Refuses anything but a variable or a map as the target of `sign`, such as = or ++. */
struct sonde_error *script_check_target(const struct token_reader *reader, const struct token *sign,
                                        const struct node *target);

struct sonde_error *script_parse_block(struct token_reader *reader, const struct node **out);

#endif
