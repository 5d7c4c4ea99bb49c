/* A script's attach points, as the probes that the engine arms. */
#ifndef SCRIPT_COMPILE_POINTS_H
#define SCRIPT_COMPILE_POINTS_H

#include "fetch/compile/point.h"
#include "script/compile/program.h"

struct script_point {
    struct point_maker maker;
    struct script *script;
    uint32_t clause;
    const struct attach_point *point;
    const struct probe *probe; /* NULL for BEGIN and the like */
    bool only_tries;           /* its clause is compiled only for the types of the maps */
    atomic_uint places;        /* that it has been compiled for */
};

/* All zero is an empty one. */
struct script_points {
    VECTOR(struct script_point *) all; /* in the order of the text */
    struct probe_list probes;
    struct probe_list uprobes; /* those that the kernel is to place, and not the engine */
};

/* Also checks the script. The points must be freed even after a failure. */
struct sonde_error *script_points_read(struct script *script, struct script_points *out);
void script_points_free(struct script_points *points);

/* What `probe` is at one of the places that the point means. `marker` is sdt_A:B, or NULL. */
const char *script_point_name(struct pool *pool, const struct script_point *point,
                              const char *function, const char *marker);

/* Tells whoever asked that the point's clause is attached to a place, and where it runs. */
void script_tell_place(const struct script *script, const struct attach_point *point,
                       const char *name);

#endif
