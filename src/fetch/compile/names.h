/* The scope of a site in a program: its variables and types by DWARF, and its registers. */
#ifndef FETCH_COMPILE_NAMES_H
#define FETCH_COMPILE_NAMES_H

#include "fetch/compile/compiler.h"
#include "fetch/site.h"

struct site_scope {
    struct name_scope names;
    const struct fetch_site *site;
    /* The code is for the function's exits; `site` is still its entry. */
    bool at_exit;
    /* What the expressions so far have needed, which tells at which end of a call they belong. */
    bool uses_parameters, uses_result, uses_registers;
};

/* A compiler with a new scope, in the site's pool. `probe` may be NULL if nothing can fail. */
struct compiler compiler_at_site(const struct probe *probe, const struct fetch_site *site,
                                 bool at_exit);

/* What follows is only for a compiler from compiler_at_site. */

static inline struct site_scope *site_scope_of(const struct compiler *compiler)
{
    return (struct site_scope *)compiler->scope;
}

struct operand operand_of_variable(struct compiler *compiler, Dwarf_Die *variable);

#endif
