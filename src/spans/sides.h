/* Which events begin and end the spans of each definition, and where their fields are. */
#ifndef SPANS_SIDES_H
#define SPANS_SIDES_H

#include "spans/fields.h"
#include "spec/recorded.h"
#include "spec/span.h"
#include "stream/event.h"

/* One side of one definition, as the events of one type are to it. */
struct binding {
    size_t definition;
    enum span_edge edge;
    uint32_t type;
    enum event_kind kind; /* a recorded %call offers its enters, or its exits */

    /* The side's fields: those of the type, then the other names that its arguments give them. */
    name_vector names;
    index_vector sources; /* for each, its place in the payload */

    /* These hold places in the payload too, or NO_FIELD. */
    uint32_t key;
    index_vector tested;         /* for each field of the side's own condition */
    index_vector tested_by_span; /* for each field of the span's condition */
    index_vector end_fields;     /* of an END: for each of the definition's `end_names` */

    bool keeps_events; /* they are passed on, beside the spans that they begin or end */
    bool may_fail;     /* its key is the result of a function or of a system call */
    bool is_of_system_call;
};

/* What one point is to one definition. A point's roles are a list, with its ENDs first. */
struct role {
    struct binding *binding;
    uint32_t span_point; /* of a START, in the stream of spans; 0 until it is needed */
    struct role *next;
};

/* What is known of one definition from the types so far. */
struct span_shape {
    bool is_found[SPAN_EDGES];
    bool has_key[SPAN_EDGES];
    struct plain_search searches[SPAN_EDGES];
    bool is_recorded; /* the stream has its spans already */
    /* The fields that its END adds to a span. They are settled once a type has been made of them.
     */
    name_vector end_names;
    bool is_settled;
};

struct sides {
    const struct span_list *definitions;
    struct catalog *catalog; /* of the events that are paired */
    struct span_shape *shapes;

    VECTOR(struct role *) roles; /* by point */
    VECTOR(struct binding *) bindings;
    struct pool pool;
};

void sides_init(struct sides *sides, const struct span_list *definitions, struct catalog *catalog);
void sides_free(struct sides *sides);

/* Finds the roles of the points that are new. Fails if an event lacks a field that a side names. */
struct sonde_error *sides_learn(struct sides *sides);

/* At the end of a recording: fails if it had no event for some side. */
struct sonde_error *sides_check_found(const struct sides *sides);

static inline bool shape_is_keyed(const struct span_shape *shape)
{
    return shape->has_key[SPAN_START] && shape->has_key[SPAN_END];
}

/* Lists the fields of the spans that begin with `start`: its own, then the END's. */
void sides_list_fields(struct sides *sides, const struct binding *start, name_vector *out);

/* Appends the END's part of those, from the values of one of its events. */
void sides_append_end(const struct sides *sides, struct binding *end, const field_values *values,
                      struct buffer *payload);

#endif
