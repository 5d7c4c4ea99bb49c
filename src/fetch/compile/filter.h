/* A condition on the fields of an event. It means what it would in a probe, but sonde tests it. */
#ifndef FETCH_COMPILE_FILTER_H
#define FETCH_COMPILE_FILTER_H

#include "base/error.h"
#include "fetch/ir.h"

struct event_fields {
    const char *const *numbers; /* unsigned, of 64 bits; ended by NULL. IR_REGISTER reads one */
    const char *text;
    const char *hint; /* for a name that is none of them */
};

struct sonde_error *event_filter_compile(struct pool *pool, const char *text,
                                         const struct event_fields *fields, const struct ir **out);

/* False if it has no value, as after a division by zero. */
bool event_filter_compute(const struct ir *ir, const uint64_t *numbers, const char *text,
                          uint64_t *out);

#endif
