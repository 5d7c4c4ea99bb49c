#include "source/probes/reader/stacks.h"

#include "runtime/stacks.h"
#include "source/heap/heap_source.h"
#include "source/probes/reader/records.h"

static inline uint32_t interpret_stack(struct interpreter *interpreter, const struct lane *lane,
                                       struct cursor *data)
{
    struct strand *strand = lane->strand;
    struct stack_note note = stack_note_unpack(cursor_u64(data));
    const uint8_t *items = cursor_take(data, note.added * sizeof(uint64_t));
    if (data->failed || note.kept > strand->stack.count ||
        note.kept + note.added > UNWIND_MAX_DEPTH) {
        cursor_fail(data);
        return 0;
    }
    uint32_t stack = note.kept ? strand->stack.items[note.kept - 1] : 0;
    strand->stack.count = note.kept;
    if (!note.added)
        return stack;

    if (UNLIKELY(!interpreter->namer))
        interpreter->namer = namer_new(interpreter->catalog);
    if (note.truncated)
        stack = namer_truncated(interpreter->namer);
    struct space *space =
        code_history_space(lane->image, interpreter->namer, strand->pid, note.generation);
    VECTOR_RESERVE(&strand->stack, note.added);
    for (size_t i = 0; i < note.added; i++) {
        uint64_t item;
        memcpy(&item, items + i * sizeof item, sizeof item);
        stack = space_push(space, item, stack);
        strand->stack.items[strand->stack.count++] = stack;
    }
    return stack;
}

uint32_t interpret_last_stack(struct interpreter *interpreter, const struct lane *lane,
                              struct cursor *data)
{
    struct cursor rest = *data;
    cursor_take(&rest, cursor_left(data) - sizeof(uint16_t));
    size_t size = cursor_u16(&rest) + sizeof(uint16_t);
    rest = *data;
    *data = cursor_part(&rest, cursor_left(&rest) - size);
    uint32_t stack = interpret_stack(interpreter, lane, &rest);
    data->failed |= rest.failed;
    return stack;
}

static inline struct event *add_event(struct event_sink *sink, uint32_t point, uint32_t context,
                                      size_t payload_start)
{
    struct event *event = sink_add(sink, EVENT_POINT, point, context);
    event->payload = map_value_pointer(payload_start);
    event->payload_size = (uint32_t)(sink->payloads.size - payload_start);
    return event;
}

static void add_process_event(struct interpreter *interpreter, uint32_t context, const char *op,
                              enum heap_action action)
{
    struct event_sink *sink = &interpreter->sink;
    size_t start = sink->payloads.size;
    if (!interpreter->heap->keeps_pairs)
        return;
    allocation_write_op(&sink->payloads, op, action, false);
    add_event(sink, interpreter->heap->process_point, context, start);
}

/* An ended process matters only to the size of what comes after, so it is told of only then. */
static void tell_of_processes(struct interpreter *interpreter, const struct lane *lane)
{
    VECTOR_EACH (context, &interpreter->ended_heaps)
        add_process_event(interpreter, *context, "exit", HEAP_EXIT);
    interpreter->ended_heaps.count = 0;
    struct code_history *history = &lane->image->history;
    if (history->heap_context)
        return;
    history->heap_context = lane->strand->context;
    if (history->is_inherited || lane->image->was_running)
        add_process_event(interpreter, history->heap_context, "inherit", HEAP_INHERIT);
}

void interpret_end_of_heap(struct interpreter *interpreter, const struct image *image)
{
    if (image->history.heap_context)
        VECTOR_PUSH(&interpreter->ended_heaps, image->history.heap_context);
}

/* What is left of a call that was not selected. False if nothing is. */
static bool select_call(const struct heap_source *heap, const struct heap_function *function,
                        bool is_old_only, struct allocation *call)
{
    if (call->action == HEAP_FREE && heap->keeps_pairs)
        return true;
    if (!is_old_only && heap_filter_passes(&heap->filter, function->op, call))
        return true;
    bool frees_old = call->old_pointer && (call->pointer || !call->size);
    call->pointer = call->size = 0;
    return frees_old && heap->keeps_pairs;
}

bool interpret_heap_record(struct interpreter *interpreter, const struct lane *lane, uint32_t word,
                           const uint8_t *bytes, size_t size)
{
    const struct heap_source *heap = interpreter->heap;
    uint32_t number = word >> RECORD_POINT_SHIFT;
    if (!heap || number >= stable_count(&heap->functions))
        return false;
    const struct heap_function *function = heap_source_function(heap, number);
    struct cursor data = cursor_over(bytes, size);
    uint16_t serial = cursor_u16(&data);
    uint16_t flags = cursor_u16(&data);
    struct allocation call = {.action = function->action, .pointer = cursor_u64(&data)};
    call.size = call.action == HEAP_FREE ? 0 : cursor_u64(&data);
    call.old_pointer = call.action == HEAP_REALLOCATE ? cursor_u64(&data) : 0;
    uint32_t stack = cursor_left(&data) ? interpret_stack(interpreter, lane, &data) : 0;
    if (data.failed)
        return false;

    struct strand *strand = lane->strand;
    if (UNLIKELY(flags & HEAP_RECORD_REPEATED) && serial == strand->heap_serial)
        return true;
    strand->heap_serial = call.action == HEAP_FREE ? strand->heap_serial : serial;
    if (UNLIKELY(heap->filter.condition || (flags & HEAP_RECORD_OLD_ONLY)) &&
        !select_call(heap, function, flags & HEAP_RECORD_OLD_ONLY, &call))
        return true;
    if (UNLIKELY(interpreter->ended_heaps.count || !lane->image->history.heap_context))
        tell_of_processes(interpreter, lane);

    struct buffer *payloads = &interpreter->sink.payloads;
    size_t start = payloads->size;
    uint8_t *to = buffer_reserve(payloads, function->op_field.size + ALLOCATION_MAX_REST);
    to = mempcpy(to, function->op_field.data, function->op_field.size);
    payloads->size = (size_t)(allocation_write_rest(to, &call) - payloads->data);
    add_event(&interpreter->sink, function->point, strand->context, start)->stack = stack;
    return true;
}
