#include "engine/reader/values.h"

#include "base/demangle.h"
#include "base/sort.h"
#include "engine/reader/holdback.h"
#include "engine/reader/stacks.h"
#include "fetch/decode.h"
#include "runtime/probe.h"

#include <inttypes.h>

struct call_values {
    const struct reading *reading;
    struct image *image; /* for naming addresses at the exit */
    uint32_t ticket;     /* of an enter that its exit may still withdraw, else 0 */
    uint32_t stack;
    bool has_result;
    bool is_undecided; /* the condition at its exit */
    uint32_t entry_size, result_size;
    uint8_t bytes[]; /* the entry's payload, then the result as the target wrote it */
};

static bool name_in_module(const struct module *module, uint64_t address, struct buffer *name)
{
    size_t count;
    const struct symbol *symbols = object_symbols(module->binary->object, &count);
    uint64_t within = address - module->bias;
    size_t index = count_keys_up_to(symbols, count, sizeof *symbols, within);
    while (index > 1 && symbols[index - 2].address.value == symbols[index - 1].address.value)
        index--;
    if (!index)
        return false;
    const struct symbol *symbol = &symbols[index - 1];
    uint64_t offset = within - symbol->address.value;
    if (symbol->kind == SYMBOL_TLS || (offset && offset >= symbol->size))
        return false;
    SCOPED_BUFFER scratch = {0};
    buffer_text(name, demangle(symbol->name, &scratch));
    if (offset)
        buffer_format(name, "+0x%" PRIx64, offset);
    return true;
}

/* A module with watchers has had its symbols read, so this thread only looks at them. */
static bool name_address(void *data, uint64_t address, struct buffer *name)
{
    struct image *image = data;
    pthread_mutex_lock(&image->lock);
    size_t index = image_module_at(image, LIVE_ADDRESS(address));
    bool found = index != NO_MODULE && image->modules.items[index]->has_watchers &&
                 name_in_module(image->modules.items[index], address, name);
    pthread_mutex_unlock(&image->lock);
    return found;
}

static struct fetch_record record_of(const struct fetch_program *program, struct cursor bytes,
                                     struct image *image)
{
    return (struct fetch_record){program, bytes, .name_address = name_address, .data = image};
}

void interpret_entry(struct interpreter *interpreter, const struct lane *lane, uint32_t word,
                     uint64_t sp, const struct reading *reading, uint32_t callers,
                     struct cursor data)
{
    struct event_sink *sink = &interpreter->sink;
    struct begun_calls *stack = &lane->strand->calls->current->stack;
    enum record_kind kind = word & RECORD_KIND_MASK;
    calls_enter(stack, sink, kind, word >> RECORD_POINT_SHIFT, sp, lane->strand->had_signal);

    size_t start = sink->payloads.size;
    struct fetch_record record = record_of(reading->program, data, lane->image);
    if (reading->program)
        fetch_decode(&record, &sink->payloads);
    size_t size = sink->payloads.size - start;
    struct call_values *values = memory_resize(NULL, 1, sizeof *values + size);
    *values = (struct call_values){reading, .stack = callers, .entry_size = (uint32_t)size};
    if (size)
        memcpy(values->bytes, sink->payloads.data + start, size);
    VECTOR_LAST(&stack->calls)->values = values;
    if (kind == RECORD_ENTER_UNSEEN) {
        sink->payloads.size = start;
        return;
    }
    sink_attach_payload(sink, start);
    VECTOR_LAST(&sink->events)->stack = callers;
    if (reading_is_decided_late(reading)) {
        values->ticket = interpreter->last_ticket = MAX(interpreter->last_ticket + 1, 1);
        holdback_mark(VECTOR_LAST(&sink->events), values->ticket, true);
    }
}

/* That of the calls of inner sources. */
static const struct reading no_reading;

void call_keep(struct begun_call *call, uint32_t stack, struct cursor payload, struct cursor own)
{
    uint32_t size = (uint32_t)cursor_left(&payload), own_size = (uint32_t)cursor_left(&own);
    struct call_values *values = memory_resize(NULL, 1, sizeof *values + size + own_size);
    *values = (struct call_values){&no_reading, .stack = stack, .entry_size = size,
                                   .result_size = own_size};
    if (size)
        memcpy(values->bytes, payload.at, size);
    if (own_size)
        memcpy(values->bytes + size, own.at, own_size);
    call->values = values;
}

bool call_kept(const struct begun_call *call, uint32_t *stack, struct cursor *payload,
               struct cursor *own)
{
    const struct call_values *values = call->values;
    if (!values || values->reading != &no_reading)
        return false;
    *stack = values->stack;
    *payload = cursor_over(values->bytes, values->entry_size);
    *own = cursor_over(values->bytes + values->entry_size, values->result_size);
    return true;
}

/*
 * The call may be one of a chain of tail calls, and under others that an exception has left.
 * `reading` is NULL if the condition could not be evaluated.
 */
static void keep_result(const struct lane *lane, uint32_t point, uint64_t sp,
                        const struct reading *reading, struct cursor data)
{
    struct begun_calls *stack = &lane->strand->calls->current->stack;
    for (size_t depth = stack->calls.count; depth-- > 0;) {
        struct begun_call *call = &stack->calls.items[depth];
        struct call_values *values = call->values;
        if (call->sp > sp && !stack->other_stacks)
            return;
        if (call->sp != sp || call->point != point || !values)
            continue;
        values->is_undecided |= !reading;
        if (!reading || values->reading->exit_program != reading->program)
            continue;
        values = call->values =
            memory_resize(values, 1, sizeof *values + values->entry_size + cursor_left(&data));
        values->image = lane->image;
        values->has_result = true;
        values->result_size = (uint32_t)cursor_left(&data);
        memcpy(values->bytes + values->entry_size, data.at, values->result_size);
    }
}

void interpret_values(struct interpreter *interpreter, const struct lane *lane, uint32_t word,
                      uint64_t sp, struct cursor data)
{
    struct event_sink *sink = &interpreter->sink;
    enum record_kind kind = word & RECORD_KIND_MASK;
    uint32_t point = word >> RECORD_POINT_SHIFT;
    uint32_t number = cursor_u32(&data);
    const struct reading *reading = readings_find(interpreter->readings, number);
    bool is_point = point - 1 < interpreter->point_end - 1;
    bool is_entry = kind != RECORD_POINT && kind != RECORD_RESULT;
    uint32_t stack =
        reading && reading->unwinds ? interpret_last_stack(interpreter, lane, &data) : 0;
    if (number == READING_UNDECIDED && is_point) {
        if (kind == RECORD_RESULT)
            keep_result(lane, point, sp, NULL, data);
        else
            undecided_add(&sink->undecided, point);
    } else if (!reading || data.failed || !is_point ||
               (kind == RECORD_RESULT && !reading->program)) {
        interpreter->garbled++;
    } else if (is_entry) {
        interpret_entry(interpreter, lane, word, sp, reading, stack, data);
    } else if (kind == RECORD_RESULT) {
        keep_result(lane, point, sp, reading, data);
    } else {
        size_t start = sink->payloads.size;
        struct fetch_record record = record_of(reading->program, data, lane->image);
        if (reading->program)
            fetch_decode(&record, &sink->payloads);
        sink_add(sink, EVENT_POINT, point, lane->strand->calls->current->stack.context)->stack =
            stack;
        sink_attach_payload(sink, start);
    }
}

/* Whether the call's condition holds. */
static bool write_exit_payload(const struct call_values *values, const struct event *exit,
                               struct event_sink *sink)
{
    struct buffer *payloads = &sink->payloads;
    const struct fetch_program *program = values->reading->exit_program;
    if (!program) {
        buffer_append(payloads, values->bytes, values->entry_size);
        return true;
    }
    struct fetch_record record =
        record_of(program, cursor_over(values->bytes + values->entry_size, values->result_size),
                  values->image);
    record.duration = exit->value;
    record.entry_payload = cursor_over(values->bytes, values->entry_size);
    if (exit->flags & (EVENT_UNWOUND | EVENT_UNFINISHED))
        return fetch_decode_missing(&record, &(struct value){.kind = VALUE_ABSENT}, payloads);
    struct value unseen = {VALUE_UNAVAILABLE, .number = UNAVAILABLE_TAIL_CALL};
    if (values->has_result ? fetch_decode(&record, payloads)
                           : fetch_decode_missing(&record, &unseen, payloads))
        return true;
    /* At a return, the target says nothing if its part of the condition is false. */
    bool is_undecided = program->condition && !values->has_result
                            ? values->is_undecided || (exit->flags & EVENT_TAIL)
                            : fetch_is_undecided(&record);
    if (is_undecided)
        undecided_add(&sink->undecided, exit->point);
    return false;
}

static void add_to_last_event(struct event_sink *sink, struct call_values *values)
{
    struct event *event = VECTOR_LAST(&sink->events);
    event->stack = values->stack;
    size_t start = sink->payloads.size;
    bool holds = write_exit_payload(values, event, sink);
    sink_attach_payload(sink, start);
    if (values->ticket)
        holdback_mark(event, values->ticket, holds);
    else if (!holds)
        sink->events.count--;
}

void calls_add_values(struct event_sink *sink, struct call_values *values, bool made_event)
{
    if (made_event)
        add_to_last_event(sink, values);
    free(values);
}
