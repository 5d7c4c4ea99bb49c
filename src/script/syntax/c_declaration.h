/* C's declarations of types, in a script or in its headers. */
#ifndef SCRIPT_SYNTAX_C_DECLARATION_H
#define SCRIPT_SYNTAX_C_DECLARATION_H

#include "script/syntax/token.h"

/*
 * Adds the types and enumerators of one declaration to the tree's identifiers. The variables and
 * functions that it may declare are passed over. `pack` is that of #pragma pack, or 0.
 */
struct sonde_error *declaration_parse(struct script_tree *tree, const struct token *tokens,
                                      uint64_t pack);

#endif
