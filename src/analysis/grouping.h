/* The fields that --by, --sum and --hist name, and their values in an event. */
#ifndef ANALYSIS_GROUPING_H
#define ANALYSIS_GROUPING_H

#include "stream/tally.h"
#include "stream/value.h"

enum field_source {
    FIELD_MISSING,
    FIELD_PAYLOAD,
    FIELD_PID,
    FIELD_TID,
    FIELD_COMM, /* its value is a context, since a thread's name can arrive after its events */
    FIELD_CPU,
    FIELD_STACK, /* its value is the stack's id */
    FIELD_DURATION,
    FIELD_PERIOD,
    FIELD_OBJECT,
    FIELD_LINE,
    FIELD_ADDRESS, /* of the instruction, within its object */
};

struct field_use {
    enum field_source source;
    uint32_t index; /* within the payload */
    bool is_shaped; /* its text is taken without its literals: see runtime/text_shape.h */
};

struct grouping {
    const struct catalog *catalog;
    VECTOR(const char *) names; /* those of the key, then the sums, then the histogram's */
    size_t key_count;
    size_t sum_count;
    bool has_histogram;
    bool joins_points;               /* one row stands for all the points of a type */
    VECTOR(struct field_use *) uses; /* by type: one for each name */
};

/* The fields are borrowed. */
void grouping_init(struct grouping *grouping, const struct catalog *catalog,
                   const struct grouping_fields *fields);
void grouping_free(struct grouping *grouping);

/* What a name means where no field of the event has it; FIELD_MISSING for most names. */
enum field_source field_built_in(const char *name);

const struct field_use *grouping_uses(struct grouping *grouping, uint32_t type);

/* Appends one value, an absent one if the event has none. */
void grouping_append_value(const struct grouping *grouping, struct field_use use,
                           const struct event *event, struct buffer *out);

/* Fails if a name is a field of none of the types so far, and lists those that are. */
struct sonde_error *grouping_check(struct grouping *grouping);

#endif
