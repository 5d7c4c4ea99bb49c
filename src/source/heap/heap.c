#include "source/heap/heap.h"

#include "runtime/stacks.h"
#include "source/heap/heap_source.h"
#include "source/heap/hooks.h"
#include "source/heap/records.h"

/* Holds what a thread that does nothing but allocate writes while the recorder compresses. */
#define RING_SIZE (8 << 20)

static const struct inner_source_operations operations = {
    .plan_module = heap_plan_module,
    .prepare_area = heap_write_settings,
    .forget_code = heap_forget_tails,
    .answer = heap_follow_tail,
    .warn = heap_source_warn,
    .interpret = heap_interpret,
    .consume = heap_consume,
    .end_image = heap_end_image,
    .free = heap_source_free,
};

struct sonde_error *heap_add_source(const struct run_setup *setup, struct inner_sources *sources)
{
    struct heap_source *heap;
    TRY(heap_source_new(setup, &heap));
    if (!heap)
        return NULL;
    heap->inner = (struct inner_source){&operations, INNER_SOURCE_HEAP, sizeof(struct stack_area),
                                        .ring_size = RING_SIZE};
    sources->all[heap->inner.id] = &heap->inner;
    sources->count++;
    return NULL;
}
