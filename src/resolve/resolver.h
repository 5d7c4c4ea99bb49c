/* What the parts of resolving one probe in one object share. */
#ifndef RESOLVE_RESOLVER_H
#define RESOLVE_RESOLVER_H

#include "fetch/site.h"
#include "resolve/names.h"
#include "resolve/resolve.h"

struct import;

struct resolver {
    const struct resolve_request *request;
    const struct probe *probe;
    struct object *object;
    struct pool *pool;
    VECTOR(struct name_matcher) exclusions;
    struct map types;                    /* by the hash of their names and fields */
    const struct event_type *plain_type; /* of the points that need none of their own */
    struct sonde_error *first_failure;   /* to compile a point's values */
    size_t compiled_count;
    bool found;
    bool has_warned_of_approximation;
    bool has_warned_of_sharing;
};

typedef VECTOR(struct fetch_site) site_vector;

/* A point whose values have yet to be compiled. */
struct draft {
    struct resolved_point point; /* its place, without its sites */
    const struct fetch_site *sites;
    size_t site_count;
    const char *name; /* of its event, if neither the probe's text nor its symbol gives that */
    const struct import *import; /* or NULL. Its calls are the sites, and share the one's program */
};

void resolver_start(struct resolver *resolver, const struct resolve_request *request);
void resolver_free(struct resolver *resolver);

#define SCOPED_RESOLVER SCOPED(resolver_free) struct resolver

/* Compiles its values, names its event, and hands it to the visitor, unless it is excluded. */
void resolver_emit(struct resolver *resolver, const struct draft *draft);
void resolver_warn(struct resolver *resolver, const char *format, ...) PRINTF_LIKE(2);
/* For a warning that says that something asked for is left out. */
void resolver_warn_of_omission(struct resolver *resolver, const char *format, ...) PRINTF_LIKE(2);
/* The symbol of another function that has this very code, or NULL. */
const char *function_folded_with(struct object *object, const struct function *code);
/* Whether anything will be read at the probe's sites, so that they need their scopes. */
bool resolver_reads_values(const struct resolver *resolver);

/* A site with only its address filled in; `code` is NULL if no function is there. */
struct fetch_site resolver_site(const struct resolver *resolver, uint64_t address);
/* Adds what DWARF says. `frame` is NULL for the innermost at the address. */
void resolver_describe_site(struct fetch_site *site, const struct scope *frame);

struct instance {
    const struct debug_function *function;
    const struct scope *frame;
};

typedef VECTOR(struct instance) instance_vector;

/* The out-of-line and inlined copies of the functions that the probe names, by their DWARF. */
void resolver_find_instances(struct resolver *resolver, instance_vector *out);
/* Its symbol, or the one that it would have. */
const char *instance_symbol(struct resolver *resolver, struct instance instance);
/* Whether the object has a symbol for a function that the probe names. */
bool resolver_has_symbol(struct resolver *resolver);

struct sonde_error *resolve_functions(struct resolver *resolver);
struct sonde_error *resolve_imports(struct resolver *resolver);
/* Why FUNCTION@plt was not found in an object. */
struct sonde_error *no_import(const struct probe *probe, struct object *object)
    __attribute__((returns_nonnull));
struct sonde_error *resolve_instructions(struct resolver *resolver);
struct sonde_error *resolve_lines(struct resolver *resolver);
struct sonde_error *resolve_markers(struct resolver *resolver);

struct function_match {
    const struct function *code;
    const char *symbol; /* as asked for, and without the suffixes of a clone */
    bool is_clone, is_ifunc;
};

typedef VECTOR(struct function_match) match_vector;

/* The out-of-line functions that the probe names, by address. */
void resolver_match_functions(struct resolver *resolver, const instance_vector *instances,
                              match_vector *out);

/* One row of a line that the probe's function or source covers. */
struct line_hit {
    const struct line_row *row;
    struct unit *unit;
    const struct function *code;
    struct instance instance; /* all NULL where there is a line table and nothing more */
};

typedef VECTOR(struct line_hit) hit_vector;

/* By file and line. With `any_line`, whatever line the probe asks for. */
void resolver_find_lines(struct resolver *resolver, bool any_line, hit_vector *out);

#endif
