/*
 * Where Go passes a function's arguments and results. Its DWARF does not say where results are, and
 * loses many arguments, so this follows the convention.
 */
#ifndef FETCH_GO_CALL_H
#define FETCH_GO_CALL_H

#include "fetch/site.h"

struct go_value {
    const char *name;
    Dwarf_Die die;
    const struct type *type;
    /* At the entry or at a return. It has exactly the type's size, or is empty if unknown. */
    struct location location;
    /* The integer registers that it is in, as counted by abi_go_argument. */
    unsigned first_register, register_count;
};

/* Everything is in the site's pool. */
struct go_call {
    struct go_value *parameters, *results;
    size_t parameter_count, result_count;
    bool has_all_parameters; /* otherwise none has a location */
};

/* Whether the site's function has its arguments in registers: assembly has them on the stack. */
bool go_passes_in_registers(const struct fetch_site *site);

/* False if the DWARF does not describe the site's function, or that has another convention. */
bool go_call_at(const struct fetch_site *site, struct go_call *out);

#endif
