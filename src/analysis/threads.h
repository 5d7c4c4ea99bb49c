/*
 * Numbers the threads and fibers from 0, as they appear. One thread can have several contexts: one
 * from each source, another after an exec, and those of its spans. All zero is an empty table.
 */
#ifndef ANALYSIS_THREADS_H
#define ANALYSIS_THREADS_H

#include "stream/catalog.h"

struct threads {
    VECTOR(uint32_t) latest_contexts;
    VECTOR(uint32_t) by_context; /* a thread plus one */
    struct map index;
};

uint32_t threads_add(struct threads *threads, const struct catalog *catalog, uint32_t context);

static inline uint32_t thread_of(struct threads *threads, const struct catalog *catalog,
                                 uint32_t context)
{
    if (LIKELY(context < threads->by_context.count && threads->by_context.items[context]))
        return threads->by_context.items[context] - 1;
    return threads_add(threads, catalog, context);
}

static inline uint32_t threads_count(const struct threads *threads)
{
    return (uint32_t)threads->latest_contexts.count;
}

/* The context that has the thread's latest name. */
static inline const struct context *thread_context(const struct threads *threads,
                                                   const struct catalog *catalog, uint32_t thread)
{
    return catalog_context(catalog, threads->latest_contexts.items[thread]);
}

void threads_free(struct threads *threads);

#endif
