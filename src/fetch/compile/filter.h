/* The scope of an event's fields, for conditions that the controller tests. */
#ifndef FETCH_COMPILE_FILTER_H
#define FETCH_COMPILE_FILTER_H

#include "base/error.h"
#include "fetch/interpret.h"
#include "spec/probe.h"

struct event_fields {
    const char *const *numbers; /* unsigned, of 64 bits; ended by NULL. IR_REGISTER reads one */
    const char *text;
    const char *hint; /* for a name that is none of them */
};

/* `source` has nothing but the filter's text, and is what errors point into. */
struct sonde_error *event_filter_parse(struct pool *pool, struct probe *source,
                                       const struct expression **out);

struct sonde_error *event_filter_compile(struct pool *pool, const char *text,
                                         const struct event_fields *fields, const struct ir **out);

/* One event's fields, in the order of struct event_fields, for ir_interpret. Borrows them. */
struct ir_inputs event_filter_inputs(const uint64_t *numbers, const char *text);

#endif
