#include "source/kernel/heap/heap.h"

#include "fetch/compile/filter.h"
#include "source/kernel/heap/callers.h"
#include "source/kernel/system/settings.h"
#include "target/selection.h"

#include <inttypes.h>
#include <limits.h>

/* In place of a block's context: its allocation was no event, so its free is none either. */
#define LEFT_OUT UINT64_MAX
/* The `op` of a free that is known only because the block's address was given out again. */
#define UNREPORTED_FREE "unreported_free"
/* A call chain of this length reaches from the page allocator to its caller. */
#define FEWEST_FRAMES 6

struct kernel_heap {
    struct heap_handler handler;
    struct heap_callers callers;
    struct map blocks;       /* the context that allocated each live one, by its address */
    struct map after_others; /* the contexts whose latest allocation the filter left out */
    struct pool pool;        /* for the filter */
    const struct ir *filter; /* or NULL */
    uint32_t unreported_point;
    bool keeps_pairs;          /* a block's free is an event if its allocation was one */
    bool gives_stacks;         /* to frees too */
    bool sees_all_allocations; /* so a block that is not known is from before the run */
    uint64_t slab_bytes, unreported_frees;
};

static const struct event_fields filter_fields = {
    (const char *const[]){"size", "allocated", "ptr", NULL}, "op",
    "It has the numbers size, allocated and ptr, and op, as in op == \"kmalloc\"."};

static struct kernel_heap *heap_of(const struct perf_decoder *decoder)
{
    return CONTAINER_OF(decoder->heap, struct kernel_heap, handler);
}

static bool passes_filter(struct perf_decoder *decoder, const char *op, uint32_t point,
                          const struct allocation *call)
{
    const struct kernel_heap *heap = heap_of(decoder);
    if (!heap->filter || (call->action == HEAP_FREE && heap->keeps_pairs))
        return true;
    const uint64_t numbers[] = {call->size, call->allocated, call->pointer};
    struct ir_inputs inputs = event_filter_inputs(numbers, op);
    struct ir_result truth = ir_interpret(heap->filter, &inputs);
    if (truth.status != FETCH_OK)
        undecided_add(&decoder->undecided, point);
    return truth.status == FETCH_OK && truth.number;
}

/* With the fields up to `allocated`. */
static struct event *emit(struct perf_decoder *decoder, uint32_t context, int32_t cpu,
                          uint32_t point, const char *op, const struct allocation *call)
{
    struct event *event = perf_decoder_emit(decoder, &(struct seen_thread){.context = context}, cpu,
                                            point, EVENT_POINT);
    allocation_write_of_kernel(&decoder->payloads, op, call);
    return event;
}

static void write_call_site(struct buffer *payload, const struct heap_caller *caller)
{
    if (caller->name)
        value_write(payload, &(struct value){.kind = VALUE_NAME,
                                             .number = caller->address,
                                             .text = caller->name,
                                             .length = strlen(caller->name)});
    else
        value_write_number(payload, caller->address ? VALUE_HEX : VALUE_ABSENT, caller->address);
}

/* The kernel's bulk interfaces have no tracepoints, and an event may have been lost. */
static void free_if_live(struct perf_decoder *decoder, uint64_t pointer)
{
    struct kernel_heap *heap = heap_of(decoder);
    uint64_t owner = map_remove(&heap->blocks, pointer);
    if (!owner || owner == LEFT_OUT)
        return;
    struct allocation call = {.pointer = pointer, .action = HEAP_FREE};
    heap->unreported_frees++;
    if (passes_filter(decoder, UNREPORTED_FREE, heap->unreported_point, &call))
        emit(decoder, (uint32_t)owner, -1, heap->unreported_point, UNREPORTED_FREE, &call);
}

static void take_allocation(struct perf_decoder *decoder, const struct channel *channel,
                            struct seen_thread *thread, const struct sample *sample, bool is_ours)
{
    struct kernel_heap *heap = heap_of(decoder);
    const struct heap_tracepoint *tracepoint = channel->heap;
    struct heap_hit hit;
    if (!heap_tracepoint_read(tracepoint, sample->record->raw, &hit))
        return;
    uint64_t pointer = hit.call.pointer;
    free_if_live(decoder, pointer);
    const struct heap_caller *caller = heap_caller_find(&heap->callers, sample, hit.call_site);
    bool is_slab = tracepoint->is_of_pages && caller->is_slab_allocator;
    heap->slab_bytes += is_slab && pointer && !is_ours ? hit.call.size : 0;
    uint32_t context = is_ours || is_slab ? 0 : tasks_context(&decoder->tasks, thread);
    bool passes = context && passes_filter(decoder, tracepoint->name, tracepoint->point, &hit.call);
    /* Where frees are filtered by themselves, they need their block's thread all the same. */
    if (pointer)
        map_put(&heap->blocks, pointer,
                passes || (context && !heap->keeps_pairs) ? context : LEFT_OUT);
    if (!passes) {
        if (context)
            map_put(&heap->after_others, context, true);
        return;
    }
    struct event *event =
        emit(decoder, context, sample->record->cpu, tracepoint->point, tracepoint->name, &hit.call);
    write_call_site(&decoder->payloads, caller);
    if (heap->keeps_pairs || heap->gives_stacks)
        event->stack = heap_caller_stack(&heap->callers, sample, caller);
    if (map_remove(&heap->after_others, context))
        event->flags = EVENT_AFTER_OTHERS;
}

/* For the free of a block whose allocation was not seen: the thread that frees it, or 0. */
static uint32_t context_without_owner(struct perf_decoder *decoder,
                                      const struct perf_record *record)
{
    if (!heap_of(decoder)->sees_all_allocations || record->pid == decoder->quiet_pid)
        return 0;
    return tasks_context(&decoder->tasks,
                         tasks_thread(&decoder->tasks, record->pid, record->tid, record->cpu));
}

static void take_free(struct perf_decoder *decoder, const struct channel *channel,
                      const struct perf_record *record)
{
    struct kernel_heap *heap = heap_of(decoder);
    const struct heap_tracepoint *tracepoint = channel->heap;
    struct heap_hit hit;
    if (!heap_tracepoint_read(tracepoint, record->raw, &hit))
        return;
    uint64_t owner = map_remove(&heap->blocks, hit.call.pointer);
    if (!owner)
        owner = context_without_owner(decoder, record);
    if (!owner || owner == LEFT_OUT ||
        !passes_filter(decoder, tracepoint->name, tracepoint->point, &hit.call))
        return;
    const struct sample sample = {.record = record};
    const struct heap_caller *caller = heap_caller_find(&heap->callers, &sample, hit.call_site);
    struct event *event =
        emit(decoder, (uint32_t)owner, record->cpu, tracepoint->point, tracepoint->name, &hit.call);
    write_call_site(&decoder->payloads, caller);
    value_write_number(&decoder->payloads, VALUE_SIGNED, (uint64_t)(int64_t)record->tid);
    if (heap->gives_stacks)
        event->stack = heap_caller_stack(&heap->callers, &sample, caller);
}

static struct sonde_error *check_options(const struct run_setup *setup)
{
    if (setup->selection->heap)
        return error_hint(error_new("heap and " KERNEL_HEAP_EVENT " would be mixed in one report"),
                          "Trace them in two runs.");
    if (setup->options.allocators || setup->options.heap_sample_bytes)
        return error_hint(
            error_new("--allocator and --heap-sample are for heap, not for " KERNEL_HEAP_EVENT),
            "--filter keeps a part of it, as in --filter 'size >= 1024'.");
    return NULL;
}

/* The names of functions, in call chains, are all that tells a slab's pages from others. */
static void warn_if_callers_are_unknown(struct catalog *catalog)
{
    struct sonde_error *hidden = kernel_symbols_check();
    if (hidden || setting_number("/proc/sys/kernel/perf_event_max_stack", INT_MAX) < FEWEST_FRAMES)
        catalog_warn_of_omission(
            catalog, "slabs count twice, as blocks and as pages: %s",
            hidden ? "the kernel's functions have no names for this user; see `sonde doctor`"
                   : "kernel.perf_event_max_stack is too low to tell who takes a page");
    sonde_error_free(hidden);
}

struct sonde_error *kernel_heap_add(const struct run_setup *setup, struct event_list *events,
                                    struct perf_decoder *decoder)
{
    const struct sonde_run_options *options = &setup->options;
    struct catalog *catalog = setup->catalog;
    struct kernel_heap *heap = NEW(struct kernel_heap);
    *heap = (struct kernel_heap){
        .handler = {take_allocation, take_free},
        .callers.places = &decoder->places,
        .keeps_pairs = !options->events_stand_alone,
        .gives_stacks = options->stacks,
        .sees_all_allocations = run_is_system_wide(setup) && !options->cpus && !options->cgroup,
    };
    decoder->heap = &heap->handler;
    TRY(check_options(setup));
    const char *filter = setup->selection->heap_filter;
    if (filter) {
        TRY(event_filter_compile(&heap->pool, filter, &filter_fields, &heap->filter));
        catalog_set_property(catalog, PROPERTY_HEAP_FILTER, filter);
    }
    TRY(error_prefix(heap_tracepoints_add(events, catalog), "cannot open " KERNEL_HEAP_EVENT));
    struct point unreported = *catalog_point(catalog, VECTOR_LAST(events)->heap->point);
    unreported.symbol = catalog_string(catalog, UNREPORTED_FREE);
    unreported.implicit = true;
    heap->unreported_point = catalog_add_point(catalog, &unreported);
    catalog_set_property(catalog, PROPERTY_HEAP_OF_KERNEL, "yes");
    catalog_set_property(catalog, PROPERTY_HEAP_PARTIAL, "yes");
    warn_if_callers_are_unknown(catalog);
    return NULL;
}

static void set_number(struct catalog *catalog, const char *key, uint64_t number)
{
    SCOPED_FREE char *text = text_format("%" PRIu64, number);
    catalog_set_property(catalog, key, text);
}

void kernel_heap_finish(struct perf_decoder *decoder)
{
    if (!decoder->heap)
        return;
    struct catalog *catalog = decoder->tasks.catalog;
    set_number(catalog, PROPERTY_HEAP_SLAB_BYTES, heap_of(decoder)->slab_bytes);
    set_number(catalog, PROPERTY_HEAP_UNREPORTED_FREES, heap_of(decoder)->unreported_frees);
}

void kernel_heap_free(struct perf_decoder *decoder)
{
    if (!decoder->heap)
        return;
    struct kernel_heap *heap = heap_of(decoder);
    heap_callers_free(&heap->callers);
    map_free(&heap->blocks);
    map_free(&heap->after_others);
    pool_free(&heap->pool);
    free(heap);
}
