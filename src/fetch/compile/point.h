/* From a probe's arguments and condition to a program for each site of one point. */
#ifndef FETCH_COMPILE_POINT_H
#define FETCH_COMPILE_POINT_H

#include "fetch/program.h"
#include "fetch/site.h"
#include "spec/probe.h"

/* The entry of a function whose entry values some site needs, and that is no site itself. */
struct keeper {
    uint64_t address;
    const struct fetch_program *program;
};

/* All of it is in the sites' pool. */
struct compiled_point {
    const char **field_names;
    uint32_t field_count;
    const struct fetch_program *
        *programs; /* one for each site; NULL where there is nothing to do */
    const struct fetch_program *exit_program;
    struct keeper *keepers;
    size_t keeper_count;

    const char *lost_field;    /* a typed argument that is optimized out at every site, or NULL */
    size_t undecided_count;    /* sites at which the condition is optimized out, so never true */
    bool keeps_across_threads; /* it keeps values with the thread, in a call that may leave that */
    bool counted_registers;    /* as in struct compiler */
    bool guessed_string;       /* a variable without a type may be text, or a pointer to it */
};

struct point_draft {
    const struct fetch_site *sites;
    size_t site_count;
    const char *symbol; /* perhaps mangled; or NULL */
    const char *name;   /* of a marker, as sdt_PROVIDER:NAME; or NULL */
};

/* Makes the programs of a probe that has no arguments or condition of its own: a script's. */
struct point_maker {
    /* Whether it needs the debug information of the sites in this object. */
    bool (*needs_scopes)(const struct point_maker *maker, struct object *object);
    struct sonde_error *(*make)(const struct point_maker *maker, const struct point_draft *draft,
                                struct compiled_point *out);
    bool no_inlines;
};

/* With `drops_fields` they are checked and then left out of the programs. */
struct sonde_error *compile_point(const struct probe *probe, const struct fetch_site *sites,
                                  size_t site_count, bool drops_fields, struct compiled_point *out);

/* NULL if none of the variable's value can be had at the site. */
const struct shape *compile_variable_at(const struct fetch_site *site, Dwarf_Die *variable);
/* The same for an argument that the site's marker has, counted from 1. */
const struct shape *compile_marker_argument_at(const struct fetch_site *site, uint64_t number,
                                               const struct type **type);

#endif
