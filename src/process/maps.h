/* The mappings of a process at one moment. */
#ifndef PROCESS_MAPS_H
#define PROCESS_MAPS_H

#include "base/address.h"
#include "base/buffer.h"

#include <sys/types.h>

struct memory_range {
    struct live_address start;
    struct live_address end;
};

static inline bool range_holds(struct memory_range range, struct live_address address)
{
    return address.value >= range.start.value && address.value < range.end.value;
}

struct process_mapping {
    struct memory_range range;
    uint64_t offset;
    uint64_t device;
    uint64_t inode;
    const char *path; /* "" for anonymous memory; without " (deleted)" */
    bool writable;
    bool executable;
    bool shared;
    bool deleted;
};

/* All zero is an empty one. */
struct process_maps {
    VECTOR(struct process_mapping) mappings; /* by address */
    struct buffer text;
};

/* Replaces the contents. */
bool process_maps_read(struct process_maps *maps, pid_t tid);
/* The same for a process whose first thread may have exited. Returns the thread it asked, or 0. */
pid_t process_maps_read_living(struct process_maps *maps, pid_t pid);
/* Notes an anonymous mapping that has been made since they were read. */
void process_maps_add(struct process_maps *maps, struct memory_range range);
void process_maps_free(struct process_maps *maps);

#define SCOPED_PROCESS_MAPS SCOPED(process_maps_free) struct process_maps

const struct process_mapping *process_maps_find(const struct process_maps *maps,
                                                struct live_address address);

/* Whether they are those of a 32-bit program. */
static inline bool process_maps_are_narrow(const struct process_maps *maps)
{
    return maps->mappings.count && VECTOR_LAST(&maps->mappings)->range.start.value <= UINT32_MAX;
}

/*
 * A free place for `size` bytes with all of them within `reach` of all of `near`, out of the way of
 * the heap and the stack where possible. False if there is none.
 */
bool process_maps_find_room(const struct process_maps *maps, struct memory_range near,
                            uint64_t size, uint64_t reach, struct live_address *out);

/* Where the memory of brk ends, to the page. 0 if that cannot be read. */
uint64_t process_break(pid_t tid);

#endif
