#include "analysis/heap/holdings.h"

#include "base/buffer.h"

/* A stack that closes so many descriptors in a row, none of them ever open, is closing them all. */
#define SWEEP_LENGTH 4

/* The value of each of its pieces. A piece is marked while it is only reserved. */
struct holding {
    struct holding *older, *newer; /* among its site's that have a name */
    char *name;                    /* or NULL */
    uint64_t key;                  /* where it began */
    uint32_t site;
    uint32_t context;
    uint32_t pieces;
};

static struct process *process_of(const struct heap *heap, const struct event *event)
{
    return heap->threads.items[event->context].process;
}

static struct site_holdings *site_of(const struct heap *heap, const struct holding *holding)
{
    return &heap->site_holdings.items[holding->site];
}

/* Takes the name, which may be NULL. */
static void set_name(const struct heap *heap, struct holding *holding, char *name)
{
    struct site_holdings *site = site_of(heap, holding);
    if (holding->name) {
        *(holding->newer ? &holding->newer->older : &site->newest) = holding->older;
        if (holding->older)
            holding->older->newer = holding->newer;
        free(holding->name);
    }
    holding->name = name;
    if (!name)
        return;
    holding->newer = NULL;
    holding->older = site->newest;
    if (site->newest)
        site->newest->newer = holding;
    site->newest = holding;
}

static char *name_in(const struct allocation *call)
{
    return call->name_length ? text_copy_part(call->name, call->name_length) : NULL;
}

static void mark(const struct heap *heap, struct range *piece, bool is_reserved)
{
    uint64_t size = piece->end - piece->start;
    site_of(heap, piece->value)->reserved_bytes += is_reserved * size - piece->is_marked * size;
    piece->is_marked = is_reserved;
}

/* A holding counts as one block until its last piece is gone. Returns what was taken off. */
static struct weight remove_piece(struct heap *heap, struct process *process, struct range *piece)
{
    struct holding *holding = piece->value;
    struct weight weight = {--holding->pieces ? 0 : ONE_BLOCK, piece->end - piece->start};
    ledger_subtract(heap, holding->site, weight);
    ranges_remove(&process->holdings, piece);
    if (weight.count) {
        set_name(heap, holding, NULL);
        free(holding);
    }
    return weight;
}

static void split_at(struct process *process, uint64_t at)
{
    struct range *upper = ranges_split(&process->holdings, at);
    if (upper)
        ((struct holding *)upper->value)->pieces++;
}

/* False if nothing was held there. */
static bool release(struct heap *heap, struct process *process, uint64_t start, uint64_t size)
{
    if (!ranges_first(&process->holdings, start, start + size))
        return false;
    split_at(process, start);
    split_at(process, start + size);
    for (struct range *piece; (piece = ranges_first(&process->holdings, start, start + size));) {
        const struct holding *holding = piece->value;
        struct site *site = &heap->sites.items[holding->site];
        bool is_latest = heap->threads.items[holding->context].latest_key == holding->key;
        mark(heap, piece, false);
        site->temporary += remove_piece(heap, process, piece).count * is_latest;
    }
    return true;
}

/* Takes the name. What was there before is replaced. */
static void acquire(struct heap *heap, const struct event *event, const struct allocation *call,
                    char *name, bool is_reserved)
{
    struct process *process = process_of(heap, event);
    release(heap, process, call->pointer, call->size);
    struct holding *holding = NEW(struct holding);
    *holding = (struct holding){.key = call->pointer,
                                .site = site_of_stack(heap, event->stack),
                                .context = event->context,
                                .pieces = 1};
    VECTOR_EXTEND(&heap->site_holdings, heap->sites.count);
    set_name(heap, holding, name);
    const struct range whole = {call->pointer, call->pointer + call->size, holding, false};
    mark(heap, ranges_add(&process->holdings, whole), is_reserved);
    heap->threads.items[event->context].latest_key = holding->key;
    ledger_add(heap, holding->site, call->size, (struct weight){ONE_BLOCK, call->size},
               event->time);
}

static void remap(struct heap *heap, const struct event *event, const struct allocation *call)
{
    struct process *process = process_of(heap, event);
    const struct range *old =
        ranges_first(&process->holdings, call->old_pointer, call->old_pointer + 1);
    const char *old_name = old ? ((const struct holding *)old->value)->name : NULL;
    char *name = old_name ? text_copy(old_name) : NULL;
    bool is_reserved = old && old->is_marked;
    if (call->old_size && !release(heap, process, call->old_pointer, call->old_size))
        heap->summary.unseen_frees++;
    acquire(heap, event, call, name, is_reserved);
}

/* An allocator that opens its reservation a page at a time would leave a piece for each. */
static void join_with_lower(struct process *process, struct range *piece)
{
    struct range *lower = ranges_first(&process->holdings, piece->start - 1, piece->start);
    if (!lower || lower->value != piece->value || lower->is_marked != piece->is_marked)
        return;
    uint64_t end = piece->end;
    ((struct holding *)piece->value)->pieces--;
    ranges_remove(&process->holdings, piece);
    lower->end = end;
}

static void change(struct heap *heap, struct process *process, const struct allocation *call)
{
    const uint64_t end = call->pointer + call->size;
    struct range *piece;
    for (uint64_t at = call->pointer; (piece = ranges_first(&process->holdings, at, end));) {
        if (call->name_length)
            set_name(heap, piece->value, name_in(call));
        if (piece->is_marked == call->is_reserved) {
            at = piece->end;
        } else if (piece->start < at || piece->end > end) {
            split_at(process, at);
            split_at(process, end);
        } else {
            at = piece->end;
            mark(heap, piece, call->is_reserved);
            join_with_lower(process, piece);
        }
    }
}

static void close_descriptor(struct heap *heap, const struct event *event, uint64_t key)
{
    struct process *process = process_of(heap, event);
    const struct range *piece = ranges_first(&process->holdings, key, key + 1);
    uint32_t opening =
        piece ? heap->sites.items[((const struct holding *)piece->value)->site].stack : 0;
    map_put(&process->closes, key, (event->stack + 1ULL) << 32 | opening);
    heap->summary.unseen_frees += !release(heap, process, key, 1);
}

static void withdraw_misuses(struct heap *heap, uint32_t stack)
{
    size_t kept = 0;
    map_free(&heap->misuse_index);
    VECTOR_EACH (misuse, &heap->misuses) {
        if (misuse->stack == stack) {
            heap->summary.needless_closes += misuse->count;
            continue;
        }
        heap->misuses.items[kept++] = *misuse;
        map_put(&heap->misuse_index, misuse_identity(misuse), kept);
    }
    heap->misuses.count = kept;
}

/* Whether the stack is a loop that closes every number, as daemons and shells have. */
static bool is_sweep(struct heap *heap, uint32_t stack, uint32_t key, bool was_open)
{
    uint64_t known = map_get(&heap->sweeps, stack);
    uint32_t last = (uint32_t)(known >> 32), length = (uint32_t)known;
    if (length == SWEEP_LENGTH || was_open)
        return length == SWEEP_LENGTH;
    length = key == last + 1 || key == last - 1 ? length + 1 : 1;
    map_put(&heap->sweeps, stack, (uint64_t)key << 32 | length);
    if (length == SWEEP_LENGTH)
        withdraw_misuses(heap, stack);
    return length == SWEEP_LENGTH;
}

static void note_failed_close(struct heap *heap, const struct event *event, uint64_t key)
{
    const struct process *process = process_of(heap, event);
    uint64_t earlier = map_get(&process->closes, key);
    if (is_sweep(heap, event->stack, (uint32_t)key, earlier) || (!earlier && process->inherits)) {
        heap->summary.needless_closes++;
        return;
    }
    ledger_add_misuse(heap, (struct heap_misuse){
                                .is_double_free = earlier,
                                .stack = event->stack,
                                .allocation_stack = (uint32_t)earlier,
                                .first_free_stack = earlier ? (uint32_t)(earlier >> 32) - 1 : 0,
                                .context = event->context,
                                .pointer = descriptor_of_key(key),
                            });
}

void holdings_apply(struct heap *heap, const struct event *event, const struct allocation *call)
{
    struct process *process = process_of(heap, event);
    if (call->resource != heap->resource)
        return;
    if (call->action == HEAP_FREE && heap->resource == RESOURCE_DESCRIPTORS)
        (call->has_failed ? note_failed_close : close_descriptor)(heap, event, call->pointer);
    else if (call->has_failed)
        heap->summary.failed++;
    else if (call->action == HEAP_FREE)
        heap->summary.unseen_frees += !release(heap, process, call->pointer, call->size);
    else if (call->action == HEAP_CHANGE)
        change(heap, process, call);
    else if (call->size && call->action == HEAP_REALLOCATE)
        remap(heap, event, call);
    else if (call->size)
        acquire(heap, event, call, name_in(call), call->is_reserved);
}

void holdings_abandon(struct heap *heap, struct process *process)
{
    for (struct range *piece; (piece = ranges_first(&process->holdings, 0, UINT64_MAX));) {
        const struct holding *holding = piece->value;
        struct site *site = &heap->sites.items[holding->site];
        if (holding->name && !site_of(heap, holding)->abandoned_name)
            site_of(heap, holding)->abandoned_name = text_copy(holding->name);
        weight_add(&site->abandoned, remove_piece(heap, process, piece));
    }
    map_free(&process->closes);
}

void holdings_describe_row(const struct heap *heap, size_t index, struct heap_row *row)
{
    if (index >= heap->site_holdings.count)
        return;
    const struct site_holdings *site = &heap->site_holdings.items[index];
    row->reserved_bytes = site->reserved_bytes;
    row->example = site->newest ? site->newest->name : site->abandoned_name;
}

void holdings_free(struct heap *heap)
{
    VECTOR_EACH (site, &heap->site_holdings)
        free(site->abandoned_name);
    VECTOR_FREE(&heap->site_holdings);
    map_free(&heap->sweeps);
}
