#include "analysis/threads.h"

uint32_t threads_add(struct threads *threads, const struct catalog *catalog, uint32_t context)
{
    const struct context *item = catalog_context(catalog, context);
    bool is_fiber = item->fiber && !context_holds_spans(item);
    uint64_t key = is_fiber ? 1ULL << 63 | item->first
                            : (uint64_t)(item->pid & INT32_MAX) << 32 | (uint32_t)item->tid;
    uint32_t entry = (uint32_t)map_get(&threads->index, key);
    if (!entry) {
        VECTOR_PUSH(&threads->latest_contexts, context);
        entry = threads_count(threads);
        map_put(&threads->index, key, entry);
    } else if (!item->fiber && item->comm && *item->comm) {
        /* A wait is seen when it ends, which can be after events under a later name. */
        uint32_t *latest = &threads->latest_contexts.items[entry - 1];
        *latest = context_holds_spans(catalog_context(catalog, *latest)) ? context
                                                                         : MAX(*latest, context);
    }
    VECTOR_EXTEND(&threads->by_context, (size_t)context + 1);
    threads->by_context.items[context] = entry;
    return entry - 1;
}

void threads_free(struct threads *threads)
{
    VECTOR_FREE(&threads->latest_contexts);
    VECTOR_FREE(&threads->by_context);
    map_free(&threads->index);
    *threads = (struct threads){0};
}
