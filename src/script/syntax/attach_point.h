/* Attach points, which are read from the script's text and not from tokens. */
#ifndef SCRIPT_SYNTAX_ATTACH_POINT_H
#define SCRIPT_SYNTAX_ATTACH_POINT_H

#include "script/syntax/token.h"

/* Reads the point that starts with `first`, a token of the script. Its span says where it ends. */
struct sonde_error *attach_point_parse(struct script_tree *tree, const struct token *first,
                                       struct attach_point *out);

/* Whether a word is one of the kernel's kinds of probe. */
bool attach_point_is_kernels(const struct token *name);

#endif
