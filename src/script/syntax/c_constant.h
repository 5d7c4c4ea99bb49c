/* C's constant expressions, as in #if, an array's length or an enumerator's value. */
#ifndef SCRIPT_SYNTAX_C_CONSTANT_H
#define SCRIPT_SYNTAX_C_CONSTANT_H

#include "script/syntax/token.h"

/* Reads a type as a cast spells it. Sets `out` to NULL, and takes nothing, if none starts here. */
typedef struct sonde_error *type_parser(struct token_reader *reader, const struct type **out);

/*
 * Stops before what cannot continue the expression. Without `parse_type` it is that of an #if,
 * where all numbers have 64 bits and a name stands for 0.
 */
struct sonde_error *constant_parse(struct token_reader *reader, type_parser *parse_type,
                                   struct constant *out);

#endif
