/* The names most like a mistyped one. */
#ifndef BASE_NEAREST_H
#define BASE_NEAREST_H

#include "base/error.h"

#include <stddef.h>

#define NEAREST_COUNT 5

/* Start with {.wanted = name}, offer every candidate, and end with nearest_hint. */
struct nearest {
    const char *wanted;
    size_t count;
    char *names[NEAREST_COUNT];
    size_t distances[NEAREST_COUNT];
};

void nearest_offer(struct nearest *nearest, const char *name);

/* Adds "Did you mean: a, b?" to the error if any name was near, and frees the names. */
struct sonde_error *nearest_hint(struct nearest *nearest, struct sonde_error *error);

#endif
