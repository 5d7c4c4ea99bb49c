#include "source/kernel/heap/tracepoints.h"

#include "source/kernel/system/kernel_symbols.h"
#include "source/kernel/system/tracefs.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>

#define SYSTEM "kmem"
/* What kmalloc gives for no bytes. */
#define ZERO_SIZE_POINTER 16
#define LARGEST_ORDER 32
/* The callback that frees one block may leave another to RCU, as a task's does. */
#define GRACE_PERIODS 3
#define WAIT_FOR_CALLBACKS_US 4000

/*
 * mm_page_free_batched is not here, since mm_page_free fires for those pages too. The two for a
 * NUMA node were merged into the plain ones in Linux 6.1.
 */
static const struct known_tracepoint {
    const char *name;
    bool frees;
    bool is_of_pages;
    bool may_be_absent;
} known_tracepoints[] = {
    {"kfree", .frees = true},
    {"kmem_cache_free", .frees = true},
    {"mm_page_free", .frees = true, .is_of_pages = true},
    {.name = "kmalloc"},
    {"kmalloc_node", .may_be_absent = true},
    {.name = "kmem_cache_alloc"},
    {"kmem_cache_alloc_node", .may_be_absent = true},
    {"mm_page_alloc", .is_of_pages = true},
};

static struct sonde_error *find_fields(struct heap_tracepoint *tracepoint,
                                       const struct tracepoint_format *format)
{
    tracepoint->block = tracepoint_field_named(format, tracepoint->is_of_pages ? "pfn" : "ptr");
    tracepoint->order = tracepoint_field_named(format, "order");
    tracepoint->requested = tracepoint_field_named(format, "bytes_req");
    tracepoint->allocated = tracepoint_field_named(format, "bytes_alloc");
    tracepoint->call_site = tracepoint_field_named(format, "call_site");
    bool has_size = tracepoint->is_of_pages ? tracepoint->order != NULL
                                            : tracepoint->requested && tracepoint->allocated;
    if (tracepoint->block && (tracepoint->frees || has_size))
        return NULL;
    return error_new("in this kernel, " SYSTEM ":%s lacks a block's address or size", format->name);
}

static struct sonde_error *add_if_present(void *list, const char *system, const char *name)
{
    return event_list_add_tracepoint(list, system, name);
}

static struct sonde_error *add_known(struct event_list *list, struct catalog *catalog,
                                     uint32_t type, const struct known_tracepoint *known)
{
    size_t before = list->count;
    TRY(tracefs_each(SYSTEM, known->name, add_if_present, list));
    if (list->count == before)
        return known->may_be_absent
                   ? NULL
                   : error_new("this kernel has no tracepoint " SYSTEM ":%s", known->name);
    struct point point = {.symbol = catalog_string(catalog, known->name),
                          .type = type,
                          .object = catalog_intern_object(catalog, KERNEL_OBJECT, NULL)};
    struct heap_tracepoint *tracepoint = POOL_NEW(&list->pool, struct heap_tracepoint);
    *tracepoint = (struct heap_tracepoint){known->name, catalog_add_point(catalog, &point),
                                           known->frees, .is_of_pages = known->is_of_pages};
    struct kernel_event *event = VECTOR_LAST(list);
    event->name = KERNEL_HEAP_EVENT;
    event->heap = tracepoint;
    /* Many calls of kfree are for NULL, and would only fill the rings. */
    event->filter = known->frees && !known->is_of_pages ? "ptr != 0" : NULL;
    return find_fields(tracepoint, event->format);
}

struct sonde_error *heap_tracepoints_add(struct event_list *list, struct catalog *catalog)
{
    static const char *const fields[] = {"op", "ptr", "size", "allocated", "call_site", "freed_by"};
    uint32_t type = catalog_add_type(
        catalog, &(struct event_type){KERNEL_HEAP_EVENT, .field_names = fields,
                                      .field_count = COUNT_OF(fields), .role = ROLE_ALLOCATION});
    for (size_t i = 0; i < COUNT_OF(known_tracepoints); i++)
        TRY(add_known(list, catalog, type, &known_tracepoints[i]));
    return NULL;
}

bool heap_tracepoint_read(const struct heap_tracepoint *tracepoint, struct cursor raw,
                          struct heap_hit *out)
{
    uint64_t block = tracepoint_number(tracepoint->block, raw);
    *out = (struct heap_hit){
        .call = {.pointer = block,
                 .size = tracepoint_number(tracepoint->requested, raw),
                 .allocated = tracepoint_number(tracepoint->allocated, raw),
                 .action = tracepoint->frees ? HEAP_FREE : HEAP_ALLOCATE},
        .call_site = tracepoint_number(tracepoint->call_site, raw),
    };
    if (!tracepoint->is_of_pages)
        return block != ZERO_SIZE_POINTER && (block || !tracepoint->frees);
    uint64_t page_size = (uint64_t)getpagesize();
    out->call.pointer = block == UINT64_MAX ? 0 : block * page_size;
    if (!tracepoint->frees)
        out->call.size = out->call.allocated =
            page_size << MIN(tracepoint_number(tracepoint->order, raw), LARGEST_ORDER);
    return true;
}

/* This kind of barrier waits for a grace period, except with one CPU or under nohz_full. */
void wait_for_deferred_frees(void)
{
    for (int i = 0; i < GRACE_PERIODS; i++) {
        (void)syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0);
        usleep(WAIT_FOR_CALLBACKS_US);
    }
}
