/* Where a Rust function leaves a small struct, tuple or enum. */
#ifndef FETCH_RUST_RESULT_H
#define FETCH_RUST_RESULT_H

#include "fetch/site.h"

/* As the function returns. Nowhere, unless its type and its code leave no doubt. Needs DWARF. */
struct location site_rust_result(const struct fetch_site *site, const struct type *type);

#endif
