/* From a definition and an object to the points that it means there. */
#ifndef RESOLVE_RESOLVE_H
#define RESOLVE_RESOLVE_H

#include "fetch/program.h"
#include "object/object.h"
#include "spec/probe.h"
#include "stream/catalog.h"

struct fetch_site;

enum site_kind {
    SITE_INSTRUCTION, /* whenever the instruction is about to run */
    SITE_ENTRY,       /* once a call, even if the first instruction is the head of a loop */
};

struct resolved_site {
    struct file_address address;
    const struct function *function; /* the one that contains it */
    enum site_kind kind;
    /* Never makes an event: its program only keeps entry values for the point's other sites. */
    bool is_silent;
    const struct fetch_program *program; /* NULL without fields or a condition */
    /* Of FUNCTION@plt: the instruction calls, or jumps to, what this slot holds. Otherwise 0. */
    struct file_address import_slot;
};

/*
 * One function or one line. The point and its array of sites are borrowed during the visit; all
 * else lives as long as both the object and the request's pool.
 */
struct resolved_point {
    /* With a trigger other than TRIGGER_HIT there is exactly one site, the function's entry, unless
     * they have an `import_slot`. */
    enum trigger trigger;
    /* The same pointer for all the points of a request that have the same name and fields. */
    const struct event_type *type;
    struct file_address address;
    const char *symbol; /* perhaps mangled; NULL for code without one */
    const char *file;   /* or NULL */
    uint32_t line;
    /* Its one site is the resolver; what is meant is the function that the resolver chooses. */
    bool is_ifunc;
    /* The compiler left no way to fire exactly once each time that the source runs. */
    bool is_approximate;
    const char *skip_reason; /* if it cannot be armed; there may then be no sites */
    const struct resolved_site *sites;
    size_t site_count;
    const struct fetch_program *exit_program; /* for the function's exits, or NULL */
    struct file_address semaphore;            /* of a USDT marker: a 16-bit count; or 0 */
};

struct resolve_request {
    const struct probe *probe;
    struct object *object;
    struct pool *pool;
    /* Those of its process in the order of loading, for their variables. Ended by NULL; or NULL. */
    struct object *const *neighbours;
    const char *const *excludes; /* ended by NULL; may be NULL */
    bool no_inlines;
    /* Nobody reads the fields, so they are checked and then left out of the programs. */
    bool counts_suffice;
    bool may_hook_calls; /* the visitor knows of `import_slot` */

    void (*visit)(void *data, const struct resolved_point *point);
    void (*warn)(void *data, const char *text, bool is_omission); /* optional */
    /* For exploring: called instead of `visit`, and given the scopes of the point's own sites. */
    void (*inspect)(void *data, const struct resolved_point *point, const struct fetch_site *sites,
                    size_t site_count);
    void *data;
};

/*
 * Visits each point, without looking at the probe's OBJECT. `*found` is false if the object has
 * nothing of that name; that is no error, since another may. An error means that the place is here
 * and cannot be probed as asked: a line without code, an unknown variable.
 */
struct sonde_error *resolve_probe(const struct resolve_request *request, bool *found);

/* For a probe that was found in none of the objects: says why, and offers the nearest names. */
struct sonde_error *resolve_not_found(const struct probe *probe, struct object *const *objects,
                                      size_t count) __attribute__((returns_nonnull));

#endif
