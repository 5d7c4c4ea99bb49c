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
