/* Many small allocations that are freed together. All zero is an empty pool. */
#ifndef BASE_POOL_H
#define BASE_POOL_H

#include "base/memory.h"

struct pool {
    struct pool_chunk *chunks;
    char *at;
    size_t left;
};

/* Zeroed, and aligned for any type. */
void *pool_allocate(struct pool *pool, size_t size) NEVER_NULL;
char *pool_text(struct pool *pool, const char *text, size_t length) NEVER_NULL;
void *pool_copy(struct pool *pool, const void *data, size_t size) NEVER_NULL;
char *pool_format(struct pool *pool, const char *format, ...)
    __attribute__((format(printf, 2, 3))) NEVER_NULL;
void pool_free(struct pool *pool);

#define POOL_NEW(pool, type) ((type *)pool_allocate(pool, sizeof(type)))

#endif
