/* Which definitions apply to which objects, and the points that they mean there. */
#ifndef ENGINE_PROGRAM_DEFINITIONS_H
#define ENGINE_PROGRAM_DEFINITIONS_H

#include "engine/program/image.h"
#include "engine/program/inner_source.h"
#include "engine/program/readings.h"
#include "target/setup.h"

struct definition {
    const struct probe *probe;
    char *real_path; /* of an OBJECT that is a path to an existing file */
    bool object_seen;
    bool found;
    bool is_reported;        /* as missing */
    bool withdrawn;          /* it was added while the run went on, and was a mistake */
    struct map types;        /* a resolved type's address, to its id */
    struct map ifunc_points; /* an implementation's place, to its point */
};

struct definitions {
    const struct run_setup *setup;
    VECTOR(struct definition) list;
    struct inner_sources inner;
    size_t capacity; /* how many there can ever be */
    struct probe_list added;
    struct map removed_points;
    struct pool pool;
    struct readings readings;
    bool has_calls;
    bool follow_calls;
    bool may_share_calls; /* two of them may follow the calls of one function */
    bool run_c_code;
    bool use_rings;
    bool may_count;  /* some hook may add to a counter, whoever's block it finds */
    bool folds_hits; /* as in runtime/fold.h */
    bool folds_calls;
};

/* Takes the inner sources. */
void definitions_init(struct definitions *definitions, const struct run_setup *setup,
                      struct inner_sources inner);
/* These two are for a run whose probes may change. The second is false for a point that is none. */
struct sonde_error *definitions_add(struct definitions *definitions, const char *text);
bool definitions_remove_point(struct definitions *definitions, uint32_t point);
void definitions_free(struct definitions *definitions);

/*
 * Looks for each plain name that has no home in the image yet, in its modules in turn. Until the
 * image is `complete`, the loader is left out: it may hold a name that a library has too.
 */
struct sonde_error *definitions_settle(struct definitions *definitions, struct image *image,
                                       bool complete);

/*
 * Once the start-up libraries are armed: a plain name must have been found, unless it is in a
 * program that the command's words name, and an OBJECT that is there must have the name asked for.
 */
struct sonde_error *definitions_check(const struct definitions *definitions,
                                      const struct image *image);

bool definitions_apply(const struct definitions *definitions, size_t index,
                       const struct image *image, const struct module *module);

/* Gives the module's binary the wants, and the catalog the points, of each that applies to it. */
struct sonde_error *definitions_resolve(struct definitions *definitions, const struct image *image,
                                        const struct module *module);

/* The point of an IFUNC's implementation, or 0 if the definition has that function already. */
uint32_t definitions_ifunc_point(struct definitions *definitions, size_t index,
                                 const struct point *template, struct binary *binary,
                                 uint32_t function);

/* At the end: of each definition that matched nothing. */
void definitions_warn(const struct definitions *definitions);

#endif
