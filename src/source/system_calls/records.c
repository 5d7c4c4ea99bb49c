#include "source/system_calls/records.h"

#include "base/kernel_names.h"
#include "engine/reader/stacks.h"
#include "engine/reader/values.h"
#include "source/system_calls/arguments.h"
#include "source/system_calls/stopped_records.h"
#include "stream/system_calls.h"

#include <linux/sched.h>

/* One record's surroundings. */
struct reading_of_call {
    struct call_source *source;
    struct interpreter *interpreter;
    const struct lane *lane;
    struct descriptors *descriptors;
    struct begun_calls *calls;
};

/* The notes of a strand, each true or false. */
enum {
    NOTE_USES_DESCRIPTORS, /* it is counted among the users of its process's */
    NOTE_IS_IN_GAP,
};

static uint16_t *note_of(struct strand *strand, unsigned note)
{
    return &strand->source_notes[INNER_SOURCE_SYSTEM_CALLS][note];
}

static struct descriptors *descriptors_of(struct call_source *source, struct strand *strand)
{
    uint16_t *is_user = note_of(strand, NOTE_USES_DESCRIPTORS);
    struct descriptors *descriptors = map_get_pointer(&source->descriptors, (uint32_t)strand->pid);
    if (UNLIKELY(!descriptors)) {
        descriptors = NEW(struct descriptors);
        map_put_pointer(&source->descriptors, (uint32_t)strand->pid, descriptors);
    }
    descriptors->users += !*is_user;
    *is_user = true;
    return descriptors;
}

static struct reading_of_call reading_of(struct call_source *source,
                                         struct interpreter *interpreter, const struct lane *lane)
{
    return (struct reading_of_call){source, interpreter, lane, descriptors_of(source, lane->strand),
                                    &lane->strand->calls->current->stack};
}

/* The function that makes a call may have begun at the very same stack pointer, and a listener's
 * just below. */
static uint64_t nesting_sp(uint64_t sp)
{
    return (sp - 2) & ((1ULL << RECORD_PLACE_BITS) - 1);
}

static uint32_t point_of(struct call_source *source, const struct made_call *call)
{
    uint32_t point = (uint32_t)map_get(&source->points, call->number);
    if (LIKELY(point))
        return point;
    struct catalog *catalog = source->setup->catalog;
    SCOPED_FREE char *unknown = text_format("syscall_%u", call->number);
    point = catalog_add_point(
        catalog,
        &(struct point){
            .symbol = catalog_string(catalog, call->kind->name ? call->kind->name : unknown),
            .type = source->choices.types[call->kind->name ? call->number : CALL_NUMBERS - 1],
            .implicit = true});
    map_put(&source->points, call->number, point);
    return point;
}

/* `entry` is a struct call_entry and its pieces, which the call borrows. */
static bool read_entry(const struct call_source *source, struct cursor entry, uint64_t *sp,
                       struct made_call *out)
{
    *sp = out->sp = cursor_u64(&entry);
    for (unsigned i = 0; i < CALL_ARGUMENTS; i++)
        out->arguments[i] = cursor_u64(&entry);
    out->number = cursor_u32(&entry);
    out->kind = &source->kinds.all[call_slot(out->number)];
    return !entry.failed && pieces_read(entry, out->before);
}

static void write_path(const struct reading_of_call *reading, struct buffer *payload, uint64_t fd)
{
    const char *path = descriptors_find(reading->descriptors, fd);
    if (path)
        value_write_text(payload, VALUE_STRING, path, strlen(path));
    else
        buffer_byte(payload, VALUE_ABSENT);
}

static void write_entry_fields(const struct reading_of_call *reading, const struct made_call *call,
                               struct buffer *out)
{
    struct value_writer writer = {out, &reading->source->scratch};
    for (unsigned i = 0; i < SYSTEM_CALL_FIRST_ARGUMENT; i++)
        buffer_byte(writer.payload, VALUE_ABSENT);
    for (size_t i = 0; i < call->kind->parameter_count; i++) {
        const struct parameter *parameter = &call->kind->parameters[i];
        if (parameter->is_at_exit)
            buffer_byte(writer.payload, VALUE_ABSENT);
        else
            argument_write(writer, call, parameter);
        if (parameter->form->kind == FORM_DESCRIPTOR)
            write_path(reading, writer.payload, call->arguments[parameter->index]);
    }
}

static void write_result(struct value_writer writer, const struct made_call *call)
{
    int error = error_in_result(call->result);
    if (!error) {
        buffer_byte(writer.payload, VALUE_ABSENT);
        return number_write(writer, call->kind->result, (uint64_t)call->result);
    }
    SCOPED_FREE char *unnamed = errno_name(error) ? NULL : text_format("E%d", error);
    const char *name = unnamed ? unnamed : errno_name(error);
    value_write(writer.payload,
                &(struct value){VALUE_NAME, (uint64_t)error, .text = name, .length = strlen(name)});
    value_write_number(writer.payload, VALUE_SIGNED, (uint64_t)-1);
}

/* The entry's values stay as they were, with those that only the exit has among them. */
static void write_exit_fields(const struct reading_of_call *reading, const struct made_call *call,
                              struct cursor entry_fields)
{
    struct value_writer writer = {&reading->interpreter->sink.payloads, &reading->source->scratch};
    const struct parameter *parameters = call->kind->parameters;
    size_t count = call->kind->parameter_count;
    while (count && !parameters[count - 1].is_at_exit)
        count--;
    write_result(writer, call);
    cursor_take(&entry_fields, SYSTEM_CALL_FIRST_ARGUMENT);
    for (size_t i = 0; i < count; i++) {
        const uint8_t *start = entry_fields.at;
        value_skip(&entry_fields);
        if (parameters[i].form->kind == FORM_DESCRIPTOR)
            value_skip(&entry_fields);
        if (parameters[i].is_at_exit)
            argument_write(writer, call, &parameters[i]);
        else
            buffer_append(writer.payload, start, (size_t)(entry_fields.at - start));
    }
    buffer_append(writer.payload, entry_fields.at, cursor_left(&entry_fields));
}

static void tell_listeners(const struct reading_of_call *reading, const struct made_call *call,
                           uint64_t start_ns)
{
    const struct heard_call heard = {reading->interpreter, reading->lane, call,
                                     reading->descriptors, start_ns};
    if (reading->source->is_early)
        return;
    VECTOR_EACH (each, &reading->source->listeners) {
        struct call_listener *listener = *each;
        if (call->has_result ? listener->ended : listener->began)
            (call->has_result ? listener->ended : listener->began)(listener, &heard);
    }
}

static void tell_of_table(const struct reading_of_call *reading, uint64_t program_break)
{
    const struct heard_call heard = {reading->interpreter, reading->lane,
                                     .descriptors = reading->descriptors};
    VECTOR_EACH (listener, &reading->source->listeners)
        if ((*listener)->listed)
            (*listener)->listed(*listener, &heard, program_break);
}

static void forget_early_call(struct call_source *source, const struct lane *lane)
{
    VECTOR_EACH (early, &source->early_calls) {
        if (early->lane != lane)
            continue;
        buffer_free(&early->entry);
        *early = source->early_calls.items[--source->early_calls.count];
        return;
    }
}

static void remember_early_call(struct call_source *source, const struct lane *lane, uint32_t stack,
                                struct cursor entry)
{
    forget_early_call(source, lane);
    VECTOR_PUSH(&source->early_calls, (struct early_call){lane, .stack = stack});
    buffer_append(&VECTOR_LAST(&source->early_calls)->entry, entry.at, cursor_left(&entry));
}

static uint32_t unwind_copy(const struct reading_of_call *reading, struct piece piece)
{
    struct copied_stack head;
    if (piece.size < sizeof head)
        return 0;
    memcpy(&head, piece.bytes, sizeof head);
    return space_unwind(
        interpreter_find_space(reading->interpreter, reading->lane, (uint32_t)head.generation),
        head.registers, piece.bytes + sizeof head, piece.size - sizeof head);
}

/* A call that a handler left by a longjmp stays open until something at its depth happens. */
static void push_call(const struct reading_of_call *reading, enum record_kind kind, uint32_t point,
                      uint64_t sp)
{
    struct begun_calls *calls = reading->calls;
    struct event_sink *sink = &reading->interpreter->sink;
    if (calls->calls.count && VECTOR_LAST(&calls->calls)->sp == sp)
        calls_end_top(calls, sink, EVENT_UNWOUND);
    calls_enter(calls, sink, kind, point, sp,
                atomic_load_explicit(&reading->lane->strand->had_signal, memory_order_relaxed));
}

static bool begin_call(const struct reading_of_call *reading, struct cursor entry, uint32_t stack,
                       bool began_earlier)
{
    struct call_source *source = reading->source;
    struct event_sink *sink = &reading->interpreter->sink;
    struct made_call call = {.began_earlier = began_earlier};
    uint64_t sp;
    if (!read_entry(source, entry, &sp, &call))
        return false;
    call.stack = stack ? stack : unwind_copy(reading, call.before[SLOT_STACK]);
    if (UNLIKELY(source->is_early))
        remember_early_call(source, reading->lane, call.stack, entry);
    tell_listeners(reading, &call, sink->time);

    /* A call that is not entered now may still be shown at its end, if it has a point. */
    enum call_showing showing = source->choices.showing[call_slot(call.number)];
    uint32_t point = showing == SHOW_NEVER ? 0 : point_of(source, &call);
    struct buffer *fields = &source->entry_fields;
    fields->size = 0;
    if (point)
        write_entry_fields(reading, &call, fields);
    const struct cursor payload = cursor_over(fields->data, fields->size);
    if (showing == SHOW_BY_ENTRY &&
        !call_is_chosen(&source->choices, &call, point, payload, 0, &sink->undecided))
        point = 0;
    const bool is_entered = point && showing != SHOW_BY_EXIT;
    push_call(reading, is_entered ? RECORD_ENTER : RECORD_ENTER_UNSEEN, point, nesting_sp(sp));
    struct begun_call *begun = VECTOR_LAST(&reading->calls->calls);
    begun->began_earlier = began_earlier;
    call_keep(begun, call.stack, payload, entry);
    if (is_entered) {
        const size_t start = sink->payloads.size;
        buffer_append(&sink->payloads, fields->data, fields->size);
        sink_attach_payload(sink, start);
        VECTOR_LAST(&sink->events)->stack = source->setup->options.stacks ? call.stack : 0;
        VECTOR_LAST(&sink->events)->flags = began_earlier ? EVENT_BEGAN_EARLIER : 0;
    }
    descriptors_begin_call(reading->descriptors, &call);
    if (UNLIKELY(call.kind->effect == EFFECT_EXIT))
        calls_end_top(reading->calls, sink, is_entered ? 0 : EVENT_UNFINISHED);
    return true;
}

static void add_exit(const struct reading_of_call *reading, const struct begun_call *begun,
                     const struct made_call *call, struct cursor entry_fields)
{
    struct event_sink *sink = &reading->interpreter->sink;
    const size_t start = sink->payloads.size;
    write_exit_fields(reading, call, entry_fields);
    struct event exit = {
        .time = sink->time,
        .value = sink->time - MIN(begun->start, sink->time),
        .payload = map_value_pointer(start),
        .payload_size = (uint32_t)(sink->payloads.size - start),
        .point = begun->point,
        .context = reading->calls->context,
        .stack = reading->source->setup->options.stacks ? call->stack : 0,
        .cpu = EVENT_NO_CPU,
        .kind = EVENT_EXIT,
        .flags = begun->began_earlier ? EVENT_BEGAN_EARLIER : 0,
    };
    if (begun->kind == RECORD_ENTER_UNSEEN) {
        if (!call_is_chosen(&reading->source->choices, call, exit.point,
                            cursor_over(sink->payloads.data + start, exit.payload_size), exit.value,
                            &sink->undecided)) {
            sink->payloads.size = start;
            return;
        }
        struct event *enter = sink_add(sink, EVENT_ENTER, exit.point, exit.context);
        enter->stack = exit.stack;
        enter->flags = exit.flags;
        buffer_append(&sink->payloads, entry_fields.at, cursor_left(&entry_fields));
        sink_attach_payload(sink, start + exit.payload_size);
    }
    VECTOR_PUSH(&sink->events, exit);
}

static bool clone_shares_descriptors(const struct made_call *call)
{
    struct cursor given = cursor_over(call->before[0].bytes, call->before[0].size);
    return (call->kind->parameters->is_pointer ? cursor_u64(&given) : call->arguments[0]) &
           CLONE_FILES;
}

static bool end_call(const struct reading_of_call *reading, struct cursor data)
{
    struct begun_calls *calls = reading->calls;
    struct event_sink *sink = &reading->interpreter->sink;
    const uint64_t sp = cursor_u64(&data);
    struct made_call call = {.has_result = true, .result = (int64_t)cursor_u64(&data)};
    const uint32_t number = cursor_u32(&data);
    if (data.failed || !pieces_read(data, call.after))
        return false;
    if (!calls->calls.count ||
        (sp != ANY_EXEC && VECTOR_LAST(&calls->calls)->sp != nesting_sp(sp) &&
         !calls_unwind_to_match(calls, sink, nesting_sp(sp))))
        return true;
    const struct begun_call begun = *VECTOR_LAST(&calls->calls);
    struct cursor entry_fields, entry;
    if (!call_kept(&begun, &call.stack, &entry_fields, &entry) ||
        !read_entry(reading->source, entry, &(uint64_t){0}, &call) ||
        (sp == ANY_EXEC ? call.kind->effect != EFFECT_EXEC
                        : number != call.number && number != __NR_restart_syscall))
        return true;
    call.began_earlier = begun.began_earlier;
    calls->calls.count--;
    calls->other_stacks -= begun.on_other_stack;
    if (begun.point)
        add_exit(reading, &begun, &call, entry_fields);
    if (call.kind->effect)
        descriptors_end_call(reading->descriptors, &call);
    if (call.kind->effect == EFFECT_CLONE && reading->source->setup->options.no_inherit &&
        call.result > 0 && clone_shares_descriptors(&call))
        warn_of_unseen_threads(reading->source);
    if (UNLIKELY(reading->source->is_early))
        forget_early_call(reading->source, reading->lane);
    tell_listeners(reading, &call, begun.start);
    calls_add_values(sink, begun.values, false);
    return true;
}

/* A thread whose records are dropped may close any descriptor, and open another in its place. */
static void set_gap(struct call_source *source, struct strand *strand, bool is_in_gap)
{
    uint16_t *note = note_of(strand, NOTE_IS_IN_GAP);
    if (LIKELY(*note == is_in_gap))
        return;
    struct descriptors *descriptors = descriptors_of(source, strand);
    descriptors_clear(descriptors);
    descriptors->unseen_users += is_in_gap ? 1 : -1;
    *note = is_in_gap;
}

void call_records_see_gap(struct inner_source *inner, struct interpreter *interpreter,
                          const struct lane *lane)
{
    (void)interpreter;
    set_gap(call_source_of(inner), lane->strand, true);
}

bool call_records_interpret(struct inner_source *inner, struct interpreter *interpreter,
                            const struct lane *lane, uint32_t word, struct cursor data)
{
    const struct reading_of_call reading = reading_of(call_source_of(inner), interpreter, lane);
    const uint32_t kind = source_word_number(word);
    set_gap(reading.source, lane->strand, false);
    switch (kind & CALL_RECORD_KIND) {
    case CALL_RECORD_ENTRY: {
        uint32_t stack =
            kind & CALL_RECORD_HAS_STACK ? interpret_last_stack(interpreter, lane, &data) : 0;
        return !data.failed && begin_call(&reading, data, stack, kind & CALL_RECORD_BEGAN_EARLIER);
    }
    case CALL_RECORD_EXIT:
        return end_call(&reading, data);
    case CALL_RECORD_TABLE:
        if (cursor_u8(&data))
            tell_of_table(&reading, cursor_u64(&data));
        else
            descriptors_clear(reading.descriptors);
        return true;
    default: {
        uint32_t fd = cursor_u32(&data);
        descriptors_set(reading.descriptors, fd,
                        text_copy_part((const char *)data.at, cursor_left(&data)));
        return !data.failed;
    }
    }
}

void call_records_open_window(struct inner_source *inner, struct interpreter *interpreter)
{
    struct call_source *source = call_source_of(inner);
    source->is_early = false;
    VECTOR_EACH (early, &source->early_calls) {
        const struct reading_of_call reading = reading_of(source, interpreter, early->lane);
        begin_call(&reading, cursor_over(early->entry.data, early->entry.size), early->stack, true);
        buffer_free(&early->entry);
    }
    VECTOR_FREE(&source->early_calls);
}

void call_records_end_lane(struct inner_source *inner, const struct lane *lane)
{
    struct call_source *source = call_source_of(inner);
    forget_early_call(source, lane);
    if (lane->strand_goes_on || !*note_of(lane->strand, NOTE_USES_DESCRIPTORS))
        return;
    VECTOR_EACH (listener, &source->listeners)
        if ((*listener)->end_strand)
            (*listener)->end_strand(*listener, lane);
    set_gap(source, lane->strand, false);
    struct descriptors *descriptors = descriptors_of(source, lane->strand);
    if (--descriptors->users)
        return;
    descriptors_clear(descriptors);
    free(map_value_pointer(map_remove(&source->descriptors, (uint32_t)lane->strand->pid)));
}

void call_records_end_image(struct inner_source *inner, const struct image *image)
{
    VECTOR_EACH (listener, &call_source_of(inner)->listeners)
        if ((*listener)->end_image)
            (*listener)->end_image(*listener, image);
}

void call_records_free(struct call_source *source)
{
    VECTOR_FREE(&source->early_calls);
    map_free(&source->descriptors);
    map_free(&source->points);
    buffer_free(&source->scratch);
    buffer_free(&source->entry_fields);
}
