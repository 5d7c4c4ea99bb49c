#include "source/kernel/heap/callers.h"

#include "spec/pattern.h"

/* The names end in a glob for the compiler's clones, and for the _noprof of Linux 6.10. */
static const char *const page_allocators[] = {
    "*alloc_pages*",      "*alloc_frozen_pages*", "*folio_alloc*",          "vma_alloc_*folio*",
    "*get_free_pages*",   "get_zeroed_page*",     "*free_pages*",           "free_unref_*",
    "*free_frozen_page*", "free_pcp_prepare*",    "alloc_page_interleave*",
};

/* SLUB, SLAB and SLOB, and then a kmalloc that is too large for any slab. */
static const char *const slab_allocators[] = {
    "alloc_slab_page*",  "allocate_slab*",  "new_slab*",       "*__slab_alloc*", "kmem_getpages*",
    "cache_grow_begin*", "slob_new_pages*", "*kmalloc_large*", "kmalloc_order*",
};

static bool is_among(const char *const *globs, size_t count, const char *name)
{
    while (count && !glob_matches(globs[count - 1], name))
        count--;
    return count > 0;
}

static const struct heap_caller *caller_at(struct heap_callers *callers, uint64_t address)
{
    struct heap_caller *caller = map_get_pointer(&callers->known, address);
    if (LIKELY(caller))
        return caller;
    caller = POOL_NEW(&callers->pool, struct heap_caller);
    *caller = (struct heap_caller){.address = address};
    map_put_pointer(&callers->known, address, caller);
    SCOPED_BUFFER text = {0};
    if (!kernel_name_address(callers->places->kernel, address, &text))
        return caller;
    const char *name = caller->name = pool_text(&callers->pool, buffer_string(&text), text.size);
    caller->is_page_allocator = is_among(page_allocators, COUNT_OF(page_allocators), name);
    caller->is_slab_allocator = is_among(slab_allocators, COUNT_OF(slab_allocators), name);
    return caller;
}

const struct heap_caller *heap_caller_find(struct heap_callers *callers,
                                           const struct sample *sample, uint64_t call_site)
{
    if (call_site)
        return caller_at(callers, call_site);
    struct cursor chain = places_kernel_chain(sample);
    /* The first address is that of the tracepoint, whatever its function is called. */
    const struct heap_caller *caller = caller_at(callers, cursor_u64(&chain));
    while (cursor_left(&chain) && (caller = caller_at(callers, cursor_u64(&chain))) &&
           caller->is_page_allocator)
        continue;
    return caller;
}

uint32_t heap_caller_stack(struct heap_callers *callers, const struct sample *sample,
                           const struct heap_caller *caller)
{
    struct sample outer = *sample;
    for (struct cursor chain = places_kernel_chain(sample); cursor_left(&chain);
         outer.hidden_frames++) {
        if (cursor_u64(&chain) == caller->address)
            return places_stack(callers->places, &outer);
    }
    struct tasks *tasks = callers->places->tasks;
    uint32_t stack = namer_truncated(tasks->namer);
    if (!caller->address)
        return stack;
    const struct frame_list *list = kernel_frames(callers->places->kernel, caller->address, false);
    for (uint32_t i = 0; i < list->count; i++)
        stack = catalog_intern_stack(tasks->catalog, list->frames[i], stack);
    return stack;
}

void heap_callers_free(struct heap_callers *callers)
{
    map_free(&callers->known);
    pool_free(&callers->pool);
}
