/* The place in a program at which values are looked for, and the variables that it can see. */
#ifndef FETCH_SITE_H
#define FETCH_SITE_H

#include "arch/abi.h"
#include "spec/pattern.h"

/* The sites of FUNCTION@plt are the instructions that go to it, and share one fetch_site. */
enum import_way {
    NO_IMPORT,
    IMPORT_BY_CALL, /* which has yet to push its return address */
    IMPORT_BY_JUMP,
    IMPORT_BY_BOTH,
};

struct fetch_site {
    struct object *object;
    struct pool *pool;
    uint64_t address;
    const struct function *code;           /* the function that contains it, or NULL */
    const struct debug_function *function; /* NULL without DWARF */
    const struct scope *scope;             /* the innermost; NULL without DWARF */
    uint32_t line;                         /* 0 if unknown */
    bool starts_frame;                     /* it is the entry of a function or of an inlined copy */
    const char *marker_arguments;          /* of a USDT marker, as its note has them; or NULL */
    struct object *const *neighbours;      /* all of the process, ended by NULL; may be NULL */
    enum import_way import_way;
};

/* Whether the debug information says what variables there are. */
bool site_has_variables(const struct fetch_site *site);
/* Whether no instruction of the function has run yet. */
bool site_is_entry(const struct fetch_site *site);
/* Integer argument `index`, from 0, by the usual convention, as at the function's entry. */
struct location site_integer_argument(const struct fetch_site *site, struct pool *pool,
                                      uint64_t index);
/* That of the function which is really called, also for a site in an inlined one. */
uint64_t site_function_entry(const struct fetch_site *site);
/* Where the function has made its frame and stored its parameters there. */
uint64_t site_prologue_end(const struct fetch_site *site);
/* The canonical frame address. */
const struct ir *site_frame_address(const struct fetch_site *site);

/* False if the function's calling convention is not one that arch/abi.h knows. Needs DWARF. */
bool site_signature(const struct fetch_site *site, struct signature *out);
/* Whether DWARF shows that it has another convention than the usual one. Needs DWARF. */
bool site_has_foreign_convention(const struct fetch_site *site);
/* Whether the function is a clone, whose parameters are not those of its source. */
bool site_has_changed_signature(const struct fetch_site *site);
/* Go has a calling convention of its own, with DWARF or without. */
bool site_is_go(const struct fetch_site *site);
/* Whether its DWARF is the assembler's, which knows no types. Needs DWARF. */
bool site_is_assembly(const struct fetch_site *site);

/* Runs the expression that an attribute has for the site. `pushed` may be NULL. */
struct location site_evaluate(const struct fetch_site *site, Dwarf_Attribute *attribute,
                              const struct ir *pushed);
struct location site_locate(const struct fetch_site *site, Dwarf_Die *variable);
/* Whether the variable's place is one that the prologue has yet to fill. */
bool site_awaits_prologue(const struct fetch_site *site, Dwarf_Die *variable);
/* What the caller would have passed for a parameter that a clone lacks. Needs DWARF. */
const struct ir *site_removed_parameter(const struct fetch_site *site, Dwarf_Die *parameter);
/* The number of elements of an array whose type does not have it, or NULL. */
const struct ir *site_array_length(const struct fetch_site *site, const struct type *array);

/* Where static data is, also when the executable has taken it over by a copy relocation. */
struct location site_static_location(const struct fetch_site *site, uint64_t address);
const struct ir *site_thread_local(const struct fetch_site *site, uint64_t offset);
struct location site_symbol_location(const struct fetch_site *site, const struct symbol *symbol);
/* Of a variable that the site's object uses and another defines, if the loader says where. */
struct location site_imported_location(const struct fetch_site *site, const char *symbol);

struct variable {
    const char *name;
    Dwarf_Die die;
    bool is_parameter;
};

typedef VECTOR(struct variable) variable_vector;

/* Go has a pointer, &NAME, in place of a variable that outlives its call. It is listed as NAME. */
bool variable_is_on_heap(Dwarf_Die *variable);
/* Appends the parameters in their order, then the locals from the outermost block inwards. */
void site_list_variables(const struct fetch_site *site, variable_vector *out);
/* The parameters that a frame has in fact, which may be fewer than in its source. */
void frame_list_parameters(const struct scope *frame, variable_vector *out);
bool site_find_local(const struct fetch_site *site, const char *name, Dwarf_Die *out);
/* A local of the same function whose block does not cover the site. */
bool site_find_elsewhere(const struct fetch_site *site, const char *name, Dwarf_Die *out);

enum global_search {
    GLOBAL_MISSING,
    GLOBAL_FOUND,
    GLOBAL_AMBIGUOUS, /* static in several other files */
};

/* A variable or an enumerator. `source` may be absent. */
enum global_search site_find_global(const struct fetch_site *site, const char *name,
                                    const struct pattern *source, Dwarf_Die *out);

struct neighbour_variable {
    struct location location;
    const struct type *type; /* NULL without DWARF; there is then a size */
    uint64_t size;
};

/* A global of the first other object that has it; or a static, if the name says whose it is. */
bool site_find_in_neighbours(const struct fetch_site *site, const char *name,
                             const struct pattern *source, struct neighbour_variable *out);

/* By `struct tag` or a plain name; NULL if there is none. */
const struct type *site_find_type(const struct fetch_site *site, const char *name);

#endif
