/* Who asked the kernel's allocators for a block, by the call chain of a hit. */
#ifndef SOURCE_KERNEL_HEAP_CALLERS_H
#define SOURCE_KERNEL_HEAP_CALLERS_H

#include "source/kernel/decode/places.h"

/* Start with `places`, and the rest zero. */
struct heap_callers {
    struct places *places;
    struct map known; /* by return address */
    struct pool pool;
};

struct heap_caller {
    uint64_t address;       /* a return address; 0 if it is not known */
    const char *name;       /* such as vfs_read+0x1c, or NULL */
    bool is_page_allocator; /* so the caller that matters is further out */
    bool is_slab_allocator; /* which takes pages to hand them out as its own blocks */
};

/* `call_site` is 0 for a tracepoint that has none. The result is owned by `callers`. */
const struct heap_caller *heap_caller_find(struct heap_callers *callers,
                                           const struct sample *sample, uint64_t call_site);

/* The sample's stack from that caller outwards. */
uint32_t heap_caller_stack(struct heap_callers *callers, const struct sample *sample,
                           const struct heap_caller *caller);

void heap_callers_free(struct heap_callers *callers);

#endif
