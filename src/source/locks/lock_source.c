#include "source/locks/lock_source.h"

struct lock_mapping lock_mapping_at(pid_t tid, uint64_t address)
{
    SCOPED_PROCESS_MAPS maps = {0};
    const struct process_mapping *mapping =
        process_maps_read(&maps, tid) ? process_maps_find(&maps, LIVE_ADDRESS(address)) : NULL;
    if (!mapping)
        return (struct lock_mapping){address, 1, 0};
    uint64_t start = mapping->range.start.value;
    uint64_t file = hash_number(hash_number(mapping->device) ^ mapping->inode);
    return (struct lock_mapping){start, mapping->range.end.value - start,
                                 mapping->shared ? file + mapping->offset : 0};
}

void lock_source_instruct(const struct lock_source *source, struct lock_thread *thread)
{
    thread->slow_ticks = source->slow_ticks;
    thread->stack_period = source->stack_period;
    thread->adds_up = source->adds_up;
}

bool lock_source_find_waiting_function(struct lock_source *source, uint32_t *stack,
                                       struct waiting_function *out)
{
    enum {
        DEEPEST = 16
    };
    const struct catalog *catalog = source->setup->catalog;
    bool is_found = false;
    uint32_t at = *stack;
    pthread_mutex_lock(&source->mutex);
    for (unsigned depth = 0; at && depth < DEEPEST; depth++) {
        const struct frame *frame = catalog_frame(catalog, catalog_stack(catalog, at)->frame);
        at = catalog_stack(catalog, at)->caller;
        VECTOR_EACH (function, &source->waiting_functions) {
            if (function->object == frame->object &&
                frame->address.value - function->start.value - 1 < function->size) {
                is_found = true;
                *out = *function;
                *stack = at;
            }
        }
    }
    pthread_mutex_unlock(&source->mutex);
    return is_found;
}
