/* The library's structs that start with their `size`, so that they can grow. */
#ifndef BASE_SIZED_H
#define BASE_SIZED_H

#include "base/error.h"

#include <stddef.h>

/*
 * Copies a caller's struct, which may be NULL, or older or newer than ours. Members that it lacks
 * become zero. It is an error to have set one that we lack.
 */
struct sonde_error *sized_copy(void *ours, size_t our_size, const void *theirs);
#define SIZED_COPY(ours, theirs) sized_copy(ours, sizeof *(ours), theirs)

/* A size of 0 hides every member. Adds that to the error of a call that was given such a struct. */
struct sonde_error *sized_explain(struct sonde_error *error, const void *theirs);

#endif
