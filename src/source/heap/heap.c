#include "source/heap/heap.h"

#include "engine/ptrace/tracees.h"
#include "runtime/stacks.h"
#include "source/heap/heap_source.h"
#include "source/heap/hooks.h"
#include "source/heap/python.h"
#include "source/heap/records.h"

/* Holds what a thread that does nothing but allocate writes while the recorder compresses. */
#define RING_SIZE (8 << 20)

static void begin_lane(struct inner_source *source, const struct lane *lane)
{
    if (heap_source_of(source)->resident)
        resident_watch_begin(heap_source_of(source)->resident, lane);
}

static void see_stop(struct inner_source *source, struct thread *thread, const struct stop *stop)
{
    if (heap_source_of(source)->resident && stop->kind == STOP_EXIT && thread->tid == thread->pid)
        resident_watch_see_exit(heap_source_of(source)->resident, thread->lane->image);
}

static void poll_processes(struct inner_source *source, struct interpreter *interpreter)
{
    (void)interpreter;
    if (heap_source_of(source)->resident)
        resident_watch_poll(heap_source_of(source)->resident);
}

static void close_window(struct inner_source *source)
{
    if (heap_source_of(source)->resident)
        resident_watch_close(heap_source_of(source)->resident);
}

static void end_image(struct inner_source *source, const struct image *image)
{
    heap_end_image(source, image);
    if (heap_source_of(source)->resident)
        resident_watch_end(heap_source_of(source)->resident, image);
}

static const struct inner_source_operations operations = {
    .plan_module = heap_plan_module,
    .begin_lane = begin_lane,
    .prepare_area = heap_write_settings,
    .forget_code = heap_forget_tails,
    .answer = heap_follow_tail,
    .see_stop = see_stop,
    .committed = heap_redirect_python,
    .let_go = heap_restore_python,
    .warn = heap_source_warn,
    .interpret = heap_interpret,
    .consume = heap_consume,
    .poll = poll_processes,
    .close_window = close_window,
    .end_image = end_image,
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
