/* C++ and Rust names as people write them. */
#ifndef BASE_DEMANGLE_H
#define BASE_DEMANGLE_H

#include "base/buffer.h"

/*
 * The name without parameters or Rust's hash: `symbol` itself if it is not mangled, else text in
 * `scratch`, whose contents it replaces.
 */
const char *demangle(const char *symbol, struct buffer *scratch);

/*
 * Rewrites the text from `start` on, with an ellipsis for each long list of template arguments.
 * The innermost lists go first: `map<string, vector<…>, less<…> >::find`.
 */
void shorten_templates(struct buffer *text, size_t start);

/* How many parameters a C++ symbol says that its function has, without `this`; else 0. */
size_t mangled_parameter_count(const char *symbol);

/* Whether it is one of the functions that a compiler cuts a C++ coroutine into. */
bool symbol_is_coroutine_part(const char *symbol);

/* Whether it only adjusts `this` or a result, and goes on to a virtual method. */
bool symbol_is_thunk(const char *symbol);

#endif
