/* Each line starts as those of `perf script` do; samples and tracepoints go on as they do too. */
#include "base/clock.h"
#include "base/units.h"
#include "output/fields.h"
#include "output/places.h"
#include "output/trace/lines.h"
#include "output/trace/system_call_text.h"
#include "output/trace/tracepoint_text.h"
#include "spec/span.h"
#include "stream/names.h"
#include "stream/signals.h"

#include <inttypes.h>

enum {
    DURATION_WIDTH = 8,
    LONGEST_COMM = 15,
    DEEPEST_INDENT = 64,
    FIELDS_IN_A_MASK = 64,
};

static const struct event_type *type_of(const struct lines *lines, const struct event *event)
{
    return catalog_type(lines->catalog, catalog_point(lines->catalog, event->point)->type);
}

static size_t digits_of(uint64_t number)
{
    size_t digits = 1;
    for (; number >= 10; number /= 10)
        digits++;
    return digits;
}

static void append_padded(struct buffer *out, uint64_t number, size_t width, char filler)
{
    text_append_repeated(out, filler, width - MIN(digits_of(number), width));
    text_append_unsigned(out, number);
}

/* A counter or a tracepoint, as against a probe or an allocation. */
static bool is_kernel_event(const struct catalog *catalog, uint32_t id)
{
    const struct point *point = catalog_point(catalog, id);
    enum type_role role = catalog_type(catalog, point->type)->role;
    return role == ROLE_COUNTER || role == ROLE_SWITCH || (role == ROLE_PLAIN && !point->object);
}

/* The catalog runs ahead of the events, so the columns seldom have to move. */
static void widen_for_catalog(struct lines *lines)
{
    while (lines->points_seen + 1 < catalog_point_end(lines->catalog))
        lines->has_cpu |= is_kernel_event(lines->catalog, ++lines->points_seen);
    while (lines->contexts_seen + 1 < catalog_context_end(lines->catalog)) {
        const struct context *context = catalog_context(lines->catalog, ++lines->contexts_seen);
        const char *comm = context->comm;
        lines->comm_width = MAX(lines->comm_width, MIN(text_width(comm ? comm : ""), LONGEST_COMM));
        lines->tid_width = MAX(lines->tid_width, digits_of((uint32_t)context->tid));
    }
}

static void append_prefix(struct lines *lines, const struct event *event)
{
    struct buffer *out = &lines->printer->text;
    const struct context *context = catalog_context(lines->catalog, event->context);
    const char *comm = context->comm;
    widen_for_catalog(lines);
    printer_style(lines->printer, STYLE_FAINT);
    size_t start = out->size;
    text_append_safe(out, comm && *comm ? comm : "?");
    size_t width = text_width(buffer_string(out) + start);
    lines->comm_width = MAX(lines->comm_width, MAX(width, 2));
    text_append_repeated(out, ' ', lines->comm_width - width + 1);
    append_padded(out, (uint32_t)context->tid, lines->tid_width, ' ');

    lines->has_cpu |= event->cpu != EVENT_NO_CPU;
    if (event->cpu != EVENT_NO_CPU) {
        buffer_text(out, " [");
        append_padded(out, (uint16_t)event->cpu, 3, '0');
        buffer_byte(out, ']');
    } else if (lines->has_cpu) {
        text_append_repeated(out, ' ', strlen(" [000]"));
    }
    buffer_byte(out, ' ');
    text_append_unsigned(out, event->time / NS_PER_SECOND);
    buffer_byte(out, '.');
    uint64_t fraction = event->time % NS_PER_SECOND;
    append_padded(out, lines->nanoseconds ? fraction : fraction / NS_PER_US,
                  lines->nanoseconds ? 9 : 6, '0');
    buffer_text(out, ": ");
    printer_style(lines->printer, STYLE_PLAIN);
}

/* `exit` is the event whose duration is shown, or NULL. */
static void append_margin(struct lines *lines, const struct event *event, const struct event *exit,
                          size_t depth)
{
    struct buffer *out = &lines->printer->text;
    struct short_text duration = exit ? units_time(exit->value) : (struct short_text){""};
    text_append_repeated(out, ' ', DURATION_WIDTH - MIN(strlen(duration.text), DURATION_WIDTH));
    buffer_text(out, duration.text);
    text_append_repeated(out, ' ', 2 + 2 * MIN(depth, DEEPEST_INDENT));
    if (depth > DEEPEST_INDENT)
        buffer_format(out, "[depth %zu] ", depth);
    uint32_t fiber = context_fiber(catalog_context(lines->catalog, event->context));
    if (fiber)
        buffer_format(out, "[fiber %" PRIu32 "] ", fiber);
}

static void append_name(struct lines *lines, const struct event *event)
{
    struct buffer *out = &lines->printer->text;
    const char *name = map_get_pointer(&lines->point_texts, event->point);
    if (!name) {
        size_t start = out->size;
        buffer_text(out, catalog_point(lines->catalog, event->point)->approximate ? "~" : "");
        text_append_safe(out, point_shown_name(lines->catalog, event->point, &lines->scratch));
        printer_shorten_names(lines->printer, out, start);
        name = lines_remember(lines, &lines->point_texts, event->point, start);
    }
    printer_style(lines->printer, event->kind == EVENT_EXIT ? STYLE_FAINT : STYLE_ACCENT);
    buffer_text(out, name);
    printer_style(lines->printer, STYLE_PLAIN);
}

static void append_perf_frame(struct lines *lines, uint32_t id)
{
    struct buffer *out = &lines->printer->text;
    const char *text = map_get_pointer(&lines->frame_texts, id);
    if (!text) {
        const struct frame *frame = catalog_frame(lines->catalog, id);
        const char *path = catalog_object(lines->catalog, frame->object)->path;
        size_t start = out->size;
        buffer_format(out, "%16" PRIx64 " ", frame->address.value);
        text_append_safe(out, frame_symbol_name(lines->catalog, id, true, &lines->scratch));
        buffer_text(out, " (");
        text_append_safe(out, frame->flags & FRAME_INLINED ? "inlined" : path ? path : "[unknown]");
        buffer_byte(out, ')');
        text = lines_remember(lines, &lines->frame_texts, id, start);
    }
    buffer_text(out, text);
}

static void end_with_stack(struct lines *lines, const struct event *event)
{
    struct buffer *out = &lines->printer->text;
    buffer_byte(out, '\n');
    if (is_kernel_event(lines->catalog, event->point)) {
        for (uint32_t at = event->stack; at; at = catalog_stack(lines->catalog, at)->caller) {
            buffer_byte(out, '\t');
            append_perf_frame(lines, catalog_stack(lines->catalog, at)->frame);
            buffer_byte(out, '\n');
        }
    } else {
        size_t start = out->size;
        (event->stack && event_is_crash(lines->catalog, event)
             ? deep_stack_as_text
             : stack_as_text)(out, lines->catalog, event->stack, "\t");
        printer_shorten_names(lines->printer, out, start);
    }
    if (event->stack)
        printer_blank_line(lines->printer);
    printer_end_line(lines->printer);
}

static void append_fields(struct lines *lines, const struct event *event)
{
    static const struct print_piece no_format;
    struct buffer *out = &lines->printer->text;
    const struct event_type *type = type_of(lines, event);
    const struct print_piece *format = map_get_pointer(&lines->print_formats, (uintptr_t)type);
    if (!format) {
        format = tracepoint_text_format(&lines->pool, lines->catalog, type);
        format = format ? format : &no_format;
        map_put_pointer(&lines->print_formats, (uintptr_t)type, format);
    }
    struct cursor payload = cursor_over(event->payload, event->payload_size);
    if (format == &no_format || !tracepoint_text_append(out, format, type, payload))
        fields_as_text(out, type, payload, " ");
}

static void print_single(struct lines *lines, const struct event *event, size_t depth)
{
    struct buffer *out = &lines->printer->text;
    append_prefix(lines, event);
    if (depth || (lines->has_calls && !is_kernel_event(lines->catalog, event->point)))
        append_margin(lines, event, NULL, depth);
    if (event->kind == EVENT_SAMPLE) {
        append_padded(out, event->value, depth ? 0 : 10, ' ');
        buffer_byte(out, ' ');
    }
    append_name(lines, event);
    if (event->payload_size || is_kernel_event(lines->catalog, event->point))
        buffer_text(out, ": ");
    if (event->kind == EVENT_SAMPLE && event->frame && !event->stack) {
        buffer_byte(out, ' ');
        append_perf_frame(lines, event->frame);
        buffer_text(out, event->payload_size ? " " : "");
    }
    append_fields(lines, event);
    buffer_text(out, event->flags & EVENT_BEGAN_EARLIER ? " [began earlier]" : "");
    end_with_stack(lines, event);
}

static uint64_t *exit_fields_of(struct lines *lines, const struct event *event)
{
    uint32_t type = catalog_point(lines->catalog, event->point)->type;
    VECTOR_EXTEND(&lines->exit_fields, (size_t)type + 1);
    return &lines->exit_fields.items[type];
}

/* `shown` is the event whose values stand between the brackets. */
static void append_opening(struct lines *lines, const struct event *enter,
                           const struct event *shown)
{
    const struct event_type *type = type_of(lines, enter);
    struct cursor payload = cursor_over(shown->payload, shown->payload_size);
    append_name(lines, enter);
    buffer_byte(&lines->printer->text, '(');
    if (type_is_system_call(type))
        system_call_arguments_as_text(&lines->printer->text, type, payload, UINT64_MAX, ", ");
    else
        fields_as_text(&lines->printer->text, type, payload, ", ");
    buffer_byte(&lines->printer->text, ')');
    payload = cursor_over(enter->payload, enter->payload_size);
    uint64_t absent = 0;
    for (uint32_t i = 0; i < MIN(type->field_count, FIELDS_IN_A_MASK); i++) {
        if (!cursor_left(&payload) || *payload.at == VALUE_ABSENT)
            absent |= 1ULL << i;
        value_skip(&payload);
    }
    *exit_fields_of(lines, enter) = absent;
}

static bool names_the_result(const char *name)
{
    name += *name == '$';
    return strcmp(name, "retval") == 0 || strcmp(name, "rv") == 0;
}

/* Only what the enter did not show already. */
static void append_new_fields(struct lines *lines, const struct event *exit)
{
    struct buffer *out = &lines->printer->text;
    const struct event_type *type = type_of(lines, exit);
    struct cursor payload = cursor_over(exit->payload, exit->payload_size);
    for (uint32_t i = 0; i < type->field_count && cursor_left(&payload); i++) {
        bool is_result = names_the_result(type->field_names[i]);
        bool is_new = i >= FIELDS_IN_A_MASK || (*exit_fields_of(lines, exit) >> i & 1);
        if (*payload.at == VALUE_ABSENT || !(is_result || is_new)) {
            value_skip(&payload);
            continue;
        }
        buffer_byte(out, ' ');
        text_append_safe(out, is_result ? "" : type->field_names[i]);
        buffer_text(out, is_result ? "= " : "=");
        value_as_text(out, &payload);
    }
}

/* A system call that is one line has shown all its arguments between its brackets. */
static void append_outcome(struct lines *lines, const struct event *exit, bool is_whole)
{
    struct buffer *out = &lines->printer->text;
    struct cursor payload = cursor_over(exit->payload, exit->payload_size);
    buffer_byte(out, ' ');
    size_t start = out->size;
    system_call_arguments_as_text(out, type_of(lines, exit), payload,
                                  is_whole ? 0 : *exit_fields_of(lines, exit), " ");
    out->size -= out->size == start;
    bool has_failed = exit_is_failed_system_call(lines->catalog, exit);
    if (has_failed)
        printer_style(lines->printer, STYLE_BAD);
    system_call_result_as_text(out, payload);
    if (has_failed)
        printer_style(lines->printer, STYLE_PLAIN);
}

static void append_results(struct lines *lines, const struct event *exit, bool is_whole)
{
    struct buffer *out = &lines->printer->text;
    if (type_is_system_call(type_of(lines, exit)))
        append_outcome(lines, exit, is_whole);
    else
        append_new_fields(lines, exit);
    if (!exit->flags)
        return;
    printer_style(lines->printer, STYLE_BAD);
    buffer_text(out, exit->flags & EVENT_TAIL ? " [tail call]" : "");
    buffer_text(out, exit->flags & EVENT_UNWOUND ? " [unwound]" : "");
    buffer_text(out, exit->flags & EVENT_BEGAN_EARLIER ? " [began earlier]" : "");
    buffer_text(out, exit->flags & EVENT_UNFINISHED ? " [unfinished]" : "");
    printer_style(lines->printer, STYLE_PLAIN);
}

/* Keyed spans do not nest, so the exit of one says which it is. */
static void append_key(struct lines *lines, const struct event *exit)
{
    uint32_t index;
    if (!context_holds_keyed_span(catalog_context(lines->catalog, exit->context)) ||
        !type_find_field(type_of(lines, exit), SPAN_KEY, &index) || !exit->payload_size)
        return;
    struct cursor payload = cursor_over(exit->payload, exit->payload_size);
    while (index--)
        value_skip(&payload);
    buffer_text(&lines->printer->text, " " SPAN_KEY "=");
    value_as_text(&lines->printer->text, &payload);
}

/* Either may be NULL. With both, the call is one line. */
static void print_call(struct lines *lines, const struct event *enter, const struct event *exit,
                       size_t depth)
{
    const struct event *first = enter ? enter : exit;
    append_prefix(lines, first);
    append_margin(lines, first, exit, depth);
    if (enter) {
        /* A system call's exit has the enter's values too, and what the kernel has filled in. */
        bool shows_exit = exit && exit->payload_size && type_is_system_call(type_of(lines, exit));
        append_opening(lines, enter, shows_exit ? exit : enter);
    } else {
        buffer_text(&lines->printer->text, "} ");
        append_name(lines, exit);
        append_key(lines, exit);
    }
    if (exit)
        append_results(lines, exit, enter);
    else
        buffer_text(&lines->printer->text, " {");
    end_with_stack(lines, enter ? enter : &(struct event){.point = exit->point});
}

static void release(struct lines *lines, struct held_enter *held)
{
    if (held->is_holding)
        print_call(lines, &held->event, NULL, held->depth);
    held->is_holding = false;
}

static void hold(struct held_enter *held, const struct event *enter, size_t depth)
{
    held->payload.size = 0;
    buffer_append(&held->payload, enter->payload, enter->payload_size);
    held->event = *enter;
    held->event.payload = held->payload.data;
    held->depth = depth;
    held->is_holding = true;
}

/* False if the event is not the exit of what is held, which is then printed by itself. */
static bool join(struct lines *lines, struct held_enter *held, const struct event *event)
{
    bool is_exit =
        held->is_holding && event->kind == EVENT_EXIT && event->context == held->event.context;
    if (is_exit)
        print_call(lines, &held->event, event, held->depth);
    else
        release(lines, held);
    held->is_holding = false;
    return is_exit;
}

static int compare_times(const void *a, const void *b)
{
    return COMPARE((*(struct held_enter *const *)a)->event.time,
                   (*(struct held_enter *const *)b)->event.time);
}

static void release_system_calls(struct lines *lines, uint64_t before)
{
    SCOPED_VECTOR(struct held_enter *) due = {0};
    lines->earliest_system_call = UINT64_MAX;
    MAP_EACH (entry, &lines->system_calls) {
        struct held_enter *held = map_value_pointer(entry->value);
        if (held->is_holding && held->event.time < before)
            VECTOR_PUSH(&due, held);
        else if (held->is_holding)
            lines->earliest_system_call = MIN(lines->earliest_system_call, held->event.time);
    }
    VECTOR_SORT(&due, compare_times);
    VECTOR_EACH (held, &due)
        release(lines, *held);
    lines_forget_idle_threads(lines);
}

void lines_release(struct lines *lines, uint64_t before)
{
    if (lines->earliest_system_call < before)
        release_system_calls(lines, before);
    if (lines->held.event.time < before)
        release(lines, &lines->held);
}

static struct held_enter *system_call_of(struct lines *lines, const struct event *event,
                                         bool is_needed)
{
    uint32_t tid = (uint32_t)catalog_context(lines->catalog, event->context)->tid;
    struct held_enter *held = map_get_pointer(&lines->system_calls, tid);
    if (!held && is_needed) {
        held = NEW(struct held_enter);
        map_put_pointer(&lines->system_calls, tid, held);
    }
    return held;
}

void lines_add_lone_exit(struct lines *lines, const struct event *exit, size_t depth)
{
    lines_release(lines, UINT64_MAX);
    uint64_t usual = *exit_fields_of(lines, exit);
    *exit_fields_of(lines, exit) = UINT64_MAX;
    print_call(lines, NULL, exit, depth);
    *exit_fields_of(lines, exit) = usual;
}

void lines_add_text(struct lines *lines, const struct event *event, size_t depth)
{
    lines->has_calls |= event->kind == EVENT_ENTER || event->kind == EVENT_EXIT;
    if (join(lines, &lines->held, event))
        return;
    struct held_enter *own = lines->system_calls.count ? system_call_of(lines, event, false) : NULL;
    if (own && join(lines, own, event))
        return;
    if (lines->system_calls.count)
        lines_release(lines, event->time - MIN(event->time, LINES_HOLD_NS));
    const bool begins_system_call =
        event->kind == EVENT_ENTER && point_is_system_call(lines->catalog, event->point);
    if (begins_system_call)
        lines->earliest_system_call = MIN(lines->earliest_system_call, event->time);
    if (event->kind == EVENT_ENTER)
        hold(begins_system_call ? system_call_of(lines, event, true) : &lines->held, event, depth);
    else if (event->kind == EVENT_EXIT)
        print_call(lines, NULL, event, depth);
    else
        print_single(lines, event, depth);
}
