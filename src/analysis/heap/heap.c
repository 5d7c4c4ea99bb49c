#include "analysis/heap/heap.h"

#include "analysis/heap/holdings.h"

#include <math.h>

#define OWN_ALLOCATOR_KEY (1ULL << 63)
#define RECENT_FREES (1U << 14)
#define FIRST_STEP_NS 1000

struct heap *heap_new(const struct catalog *catalog, enum resource resource)
{
    struct heap *heap = NEW(struct heap);
    heap->catalog = catalog;
    heap->resource = resource;
    if (resource == RESOURCE_HEAP)
        heap->recent_frees = NEW_ARRAY(struct recent_free, RECENT_FREES);
    return heap;
}

void heap_free(struct heap *heap)
{
    if (!heap)
        return;
    MAP_EACH (entry, &heap->processes) {
        struct process *process = map_value_pointer(entry->value);
        holdings_abandon(heap, process);
        blocks_free(&process->blocks);
        map_free(&process->overtaken);
        free(process);
    }
    map_free(&heap->processes);
    map_free(&heap->misuse_index);
    holdings_free(heap);
    VECTOR_FREE(&heap->own_points);
    VECTOR_FREE(&heap->stack_sites);
    VECTOR_FREE(&heap->sites);
    VECTOR_FREE(&heap->threads);
    VECTOR_FREE(&heap->misuses);
    free(heap->recent_frees);
    free(heap);
}

/* A sampled block stands for the inverse of the chance that it had. */
static inline struct weight weight_of(const struct heap *heap, uint64_t size)
{
    if (LIKELY(!heap->summary.sample_bytes))
        return (struct weight){ONE_BLOCK, size};
    double chance = -expm1(-(double)MAX(size, 1) / (double)heap->summary.sample_bytes);
    return (struct weight){(uint64_t)llround(ONE_BLOCK / chance),
                           (uint64_t)llround((double)size / chance)};
}

static inline struct weight subtract(struct heap *heap, const struct block *block)
{
    struct weight weight = weight_of(heap, block->size);
    ledger_subtract(heap, block->site, weight);
    return weight;
}

static inline void release(struct heap *heap, const struct block *block)
{
    struct weight weight = subtract(heap, block);
    struct thread *owner = &heap->threads.items[block->context];
    if (owner->latest_key == block->key)
        heap->sites.items[block->site].temporary += weight.count;
}

static void note_overtaken(struct process *process, uint64_t key, uint32_t context)
{
    uint64_t waiting = (uint32_t)map_get(&process->overtaken, key);
    map_put(&process->overtaken, key, (uint64_t)context << 32 | (uint32_t)(waiting + 1));
}

static bool take_overtaken(struct process *process, uint64_t key, uint32_t context)
{
    uint64_t entry = map_get(&process->overtaken, key);
    if (!entry || (entry >> 32 == context && blocks_find(&process->blocks, key)))
        return false;
    if ((uint32_t)entry == 1)
        map_remove(&process->overtaken, key);
    else
        map_put(&process->overtaken, key, entry - 1);
    return true;
}

static inline void allocate(struct heap *heap, const struct event *event, uint64_t key,
                            const struct allocation *call)
{
    uint64_t size = call->size;
    struct thread *thread = &heap->threads.items[event->context];
    struct block *block = blocks_place(&thread->process->blocks, key);
    if (UNLIKELY(block->key)) {
        release(heap, block);
        note_overtaken(thread->process, key, event->context);
    } else {
        thread->process->blocks.count++;
    }
    *block = (struct block){key, size, site_of_stack(heap, event->stack), event->context};
    thread->latest_key = key;

    ledger_add(heap, block->site, size, weight_of(heap, size), event->time)->wasted_bytes +=
        MAX(call->allocated, size) - size;
}

/* Nobody knows how long it lives, so it counts towards no peak and no leak. */
static void add_collected(struct heap *heap, const struct event *event, uint64_t size)
{
    struct weight weight = weight_of(heap, size);
    uint32_t site = site_of_stack(heap, event->stack);
    weight_add(&heap->sites.items[site].allocated, weight);
    weight_add(&heap->size_classes[size ? 64 - __builtin_clzll(size) : 0], weight);
    heap->collected += weight.count;
}

static inline struct recent_free *recent_free_of(const struct heap *heap, uint64_t key)
{
    return &heap->recent_frees[(key >> 4 ^ key >> 18) % RECENT_FREES];
}

static void note_unknown_free(struct heap *heap, const struct event *event, uint64_t key)
{
    const struct recent_free *recent = recent_free_of(heap, key);
    const struct process *process = heap->threads.items[event->context].process;
    bool twice = recent->key == key && recent->pid == process->pid;
    /* Either can come to light in the middle of a run. */
    heap->partial = heap->partial || catalog_find_property(heap->catalog, PROPERTY_HEAP_PARTIAL);
    heap->has_pools = heap->has_pools || catalog_find_property(heap->catalog, PROPERTY_HEAP_POOLS);
    if (heap->partial || ((process->inherits || heap->has_pools) && !twice)) {
        heap->summary.unseen_frees++;
        return;
    }
    ledger_add_misuse(heap,
                      (struct heap_misuse){
                          .is_double_free = twice,
                          .stack = event->stack,
                          .allocation_stack = twice ? heap->sites.items[recent->site].stack : 0,
                          .context = event->context,
                          .pointer = key & ~OWN_ALLOCATOR_KEY,
                      });
}

static inline void free_block(struct heap *heap, const struct event *event, uint64_t key)
{
    struct process *process = heap->threads.items[event->context].process;
    struct blocks *blocks = &process->blocks;
    struct block *block = blocks_find(blocks, key);
    /* An allocator of the program's own may hand blocks to and from malloc. */
    if (UNLIKELY(!block))
        block = blocks_find(blocks, key ^ OWN_ALLOCATOR_KEY);
    if (UNLIKELY(!block)) {
        note_unknown_free(heap, event, key);
        return;
    }
    release(heap, block);
    *recent_free_of(heap, key) = (struct recent_free){key, block->site, process->pid};
    blocks_remove(blocks, block);
}

static void end_process(struct heap *heap, struct process *process)
{
    for (size_t i = 0; i < process->blocks.capacity; i++) {
        const struct block *block = &process->blocks.slots[i];
        if (block->key)
            weight_add(&heap->sites.items[block->site].abandoned, subtract(heap, block));
    }
    blocks_free(&process->blocks);
    map_free(&process->overtaken);
    holdings_abandon(heap, process);
    process->inherits = false;
}

static void halve_timeline(struct heap_timeline *timeline)
{
    for (size_t i = 0; i < HEAP_TIMELINE_STEPS / 2; i++)
        timeline->bytes[i] = MAX(timeline->bytes[2 * i], timeline->bytes[2 * i + 1]);
    timeline->count = HEAP_TIMELINE_STEPS / 2;
    timeline->step_ns *= 2;
}

static void start(struct heap *heap, uint64_t time)
{
    const char *sample_bytes = catalog_find_property(heap->catalog, PROPERTY_HEAP_SAMPLE_BYTES);
    if (sample_bytes && heap->resource == RESOURCE_HEAP)
        heap->summary.sample_bytes = strtoull(sample_bytes, NULL, 10);
    heap->timeline = (struct heap_timeline){.start = time, .step_ns = FIRST_STEP_NS, .count = 1};
}

static void advance_timeline(struct heap *heap, uint64_t time)
{
    struct heap_timeline *timeline = &heap->timeline;
    if (!timeline->count)
        start(heap, time);
    uint64_t elapsed = time - MIN(time, timeline->start);
    while (elapsed / timeline->step_ns >= timeline->count) {
        if (timeline->count == HEAP_TIMELINE_STEPS)
            halve_timeline(timeline);
        else
            timeline->bytes[timeline->count++] = heap->live_bytes;
    }
    heap->step_end = timeline->start + timeline->count * timeline->step_ns;
}

static void add_thread(struct heap *heap, uint32_t context)
{
    uint32_t pid = (uint32_t)catalog_context(heap->catalog, context)->pid;
    struct process *process = map_get_pointer(&heap->processes, pid);
    if (!process) {
        process = NEW(struct process);
        process->pid = pid;
        process->inherits = catalog_find_property(heap->catalog, PROPERTY_HEAP_BEGINS_LATE);
        map_put_pointer(&heap->processes, pid, process);
    }
    VECTOR_EXTEND(&heap->threads, (size_t)context + 1);
    heap->threads.items[context].process = process;
}

static inline bool is_own(struct heap *heap, uint32_t point)
{
    VECTOR_EXTEND(&heap->own_points, (size_t)point + 1);
    uint8_t *known = &heap->own_points.items[point];
    if (UNLIKELY(!*known)) {
        const struct event_type *type =
            catalog_type(heap->catalog, catalog_point(heap->catalog, point)->type);
        *known =
            1 + (type->role == ROLE_ALLOCATION && resource_of_event(type->name) == heap->resource);
    }
    return *known > 1;
}

static inline void apply(struct heap *heap, const struct event *event,
                         const struct allocation *call)
{
    struct process *process = heap->threads.items[event->context].process;
    uint64_t domain = call->own_allocator ? OWN_ALLOCATOR_KEY : 0;
    /* realloc(p, 0) may free the block and give NULL; any other NULL is a failure. */
    bool failed = !call->pointer && (call->size || !call->old_pointer);
    if (call->action == HEAP_INHERIT) {
        process->inherits = true;
    } else if (call->action == HEAP_EXIT) {
        end_process(heap, process);
    } else if (UNLIKELY(heap->resource != RESOURCE_HEAP)) {
        holdings_apply(heap, event, call);
    } else if (call->action == HEAP_FREE) {
        if (call->pointer)
            free_block(heap, event, call->pointer | domain);
    } else if (UNLIKELY(call->action == HEAP_COLLECTED)) {
        add_collected(heap, event, call->size);
    } else if (failed) {
        heap->summary.failed++;
    } else {
        uint64_t old = call->old_pointer | domain;
        bool moved = call->old_pointer != call->pointer;
        if (call->old_pointer && !(moved && take_overtaken(process, old, event->context)))
            free_block(heap, event, old);
        if (call->pointer)
            allocate(heap, event, call->pointer | domain, call);
    }
}

bool heap_add(struct heap *heap, const struct event *event)
{
    struct allocation call;
    if (!is_own(heap, event->point))
        return false;
    if (!allocation_read(event->payload, event->payload_size, &call))
        return true;
    if (UNLIKELY(event->time >= heap->step_end))
        advance_timeline(heap, event->time);
    if (UNLIKELY(event->context >= heap->threads.count ||
                 !heap->threads.items[event->context].process))
        add_thread(heap, event->context);
    if (UNLIKELY(event->flags & EVENT_AFTER_OTHERS))
        heap->threads.items[event->context].latest_key = 0;
    apply(heap, event, &call);
    return true;
}

void heap_note_loss(struct heap *heap)
{
    heap->partial = true;
}

void heap_add_batch(struct heap *heap, const struct batch *batch)
{
    heap->partial |= batch->lost > 0;
    for (size_t i = 0; i < batch->event_count; i++)
        heap_add(heap, &batch->events[i]);
}

uint64_t heap_live_bytes(const struct heap *heap)
{
    return heap->live_bytes;
}

bool heap_is_sampled(const struct heap *heap)
{
    return heap->summary.sample_bytes != 0;
}

static uint64_t whole_blocks(uint64_t fractions)
{
    return (fractions + ONE_BLOCK / 2) / ONE_BLOCK;
}

size_t heap_row_count(const struct heap *heap)
{
    return heap->sites.count;
}

struct heap_row heap_row(const struct heap *heap, size_t index)
{
    const struct site *site = &heap->sites.items[index];
    struct heap_row row = {
        .stack = site->stack,
        .count = whole_blocks(site->allocated.count),
        .bytes = site->allocated.bytes,
        .leaked_count = whole_blocks(site->live.count + site->abandoned.count),
        .leaked_bytes = site->live.bytes + site->abandoned.bytes,
        .peak_bytes = site->peak_number == heap->peak_number ? site->peak_bytes : site->live.bytes,
        .wasted_bytes = site->wasted_bytes,
        .temporary = whole_blocks(site->temporary),
    };
    holdings_describe_row(heap, index, &row);
    return row;
}

void heap_row_add(struct heap_row *sum, const struct heap_row *row)
{
    sum->count += row->count;
    sum->bytes += row->bytes;
    sum->leaked_count += row->leaked_count;
    sum->leaked_bytes += row->leaked_bytes;
    sum->peak_bytes += row->peak_bytes;
    sum->wasted_bytes += row->wasted_bytes;
    sum->temporary += row->temporary;
    sum->reserved_bytes += row->reserved_bytes;
    sum->example = sum->example ? sum->example : row->example;
}

struct heap_summary heap_summary(const struct heap *heap)
{
    struct heap_summary summary = heap->summary;
    summary.collected = whole_blocks(heap->collected);
    for (size_t i = 0; i < heap->sites.count; i++) {
        struct heap_row row = heap_row(heap, i);
        heap_row_add(&summary.all, &row);
    }
    return summary;
}

struct heap_size_class heap_size_class(const struct heap *heap, unsigned index)
{
    const struct weight *weight = &heap->size_classes[index];
    uint64_t low = index ? 1ULL << (index - 1) : 0;
    uint64_t high = index < 64 ? 1ULL << index : UINT64_MAX;
    return (struct heap_size_class){low, high, whole_blocks(weight->count), weight->bytes};
}

const struct heap_timeline *heap_timeline(const struct heap *heap)
{
    return &heap->timeline;
}

const struct heap_misuse *heap_misuses(const struct heap *heap, size_t *count)
{
    *count = heap->misuses.count;
    return heap->misuses.items;
}

enum resource heap_resource(const struct heap *heap)
{
    return heap->resource;
}

bool heap_is_of_kernel(const struct heap *heap)
{
    return heap->resource == RESOURCE_HEAP && catalog_has_kernel_heap(heap->catalog);
}

bool catalog_has_kernel_heap(const struct catalog *catalog)
{
    return catalog_find_property(catalog, PROPERTY_HEAP_OF_KERNEL);
}

const char *heap_event_name(const struct catalog *catalog, enum resource resource)
{
    return resource == RESOURCE_HEAP && catalog_has_kernel_heap(catalog) ? KERNEL_HEAP_EVENT
                                                                         : resource_event(resource);
}
