/* What the parts of resolving one probe in one object share. */
#ifndef RESOLVE_RESOLVER_H
#define RESOLVE_RESOLVER_H

#include "resolve/names.h"
#include "resolve/resolve.h"

struct exclusion {
    struct pattern source;
    struct name_matcher name;
};

struct resolver {
    const struct resolve_request *request;
    const struct probe *probe;
    struct object *object;
    struct pool *pool;
    VECTOR(struct exclusion) exclusions;
    const struct event_type *plain_type; /* of the points that need none of their own */
    bool found;
};

/* Names the point's event and hands it to the visitor, unless it is excluded. */
void resolver_emit(struct resolver *resolver, struct resolved_point *point);

struct sonde_error *resolve_functions(struct resolver *resolver);

#endif
