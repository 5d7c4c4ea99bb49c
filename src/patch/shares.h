/* An object's code, divided between the cores. */
#ifndef PATCH_SHARES_H
#define PATCH_SHARES_H

#include "patch/code_map.h"

#include <pthread.h>

/* One core's part. While the others work, it may write only to the facts of its own bytes. */
struct share {
    struct code_map map; /* a copy, with a decoder of its own */
    uint32_t first_function;
    uint32_t end_function;
    uint32_t start;
    uint32_t end;

    struct decoder decoder;
    pthread_t thread;
    bool has_thread;
};

/* Items of `size` bytes that each start with a share, and are zero after it. */
struct shares {
    char *items;
    size_t size;
    size_t count;
};

#define SHARES_EACH(type, item, shares)                                \
    for (__typeof__(type) *item = (__typeof__(type) *)(shares)->items; \
         (item) < (__typeof__(type) *)(shares)->items + (shares)->count; (item)++)

/* A small object has one share. */
struct shares shares_divide(const struct code_map *map, size_t item_size);
void shares_free(struct shares *shares);

/* Calls `work` with every item at once, and waits for them all. */
void shares_run(struct shares *shares, void *(*work)(void *item));

#endif
