#include "base/json.h"
#include "output/fields.h"
#include "output/places.h"
#include "output/trace/lines.h"
#include "stream/names.h"

static void append_point(struct lines *lines, const struct event *event)
{
    struct buffer *out = &lines->printer->text;
    const struct catalog *catalog = lines->catalog;
    uint64_t key = (uint64_t)event->frame << 32 | event->point;
    const char *text = map_get_pointer(&lines->point_texts, key);
    if (!text) {
        size_t start = out->size;
        json_string(out, "event", point_event_name(catalog, event->point, &lines->scratch));
        if (event->frame)
            exact_place_as_json(out, catalog, event->point, event->frame);
        else
            point_as_json(out, catalog, event->point);
        text = lines_remember(lines, &lines->point_texts, key, start);
    }
    buffer_text(out, text);
}

static void append_stack(struct lines *lines, uint32_t stack)
{
    struct buffer *out = &lines->printer->text;
    json_open_array(out, "stack");
    for (; stack; stack = catalog_stack(lines->catalog, stack)->caller) {
        uint32_t frame = catalog_stack(lines->catalog, stack)->frame;
        json_open_object(out, NULL);
        const char *text = map_get_pointer(&lines->frame_texts, frame);
        if (!text) {
            size_t start = out->size;
            frame_as_json(out, lines->catalog, frame);
            text = lines_remember(lines, &lines->frame_texts, frame, start);
        }
        buffer_text(out, text);
        json_close_object(out);
    }
    json_close_array(out);
}

void lines_add_json(struct lines *lines, const struct event *event, size_t depth)
{
    static const char *const kinds[] = {[EVENT_POINT] = "point",
                                        [EVENT_ENTER] = "enter",
                                        [EVENT_EXIT] = "exit",
                                        [EVENT_SAMPLE] = "sample"};
    struct buffer *out = &lines->printer->text;
    const struct catalog *catalog = lines->catalog;
    const struct context *context = catalog_context(catalog, event->context);
    json_open_line(out, "event");
    json_unsigned(out, "time", event->time);
    json_signed(out, "pid", context->pid);
    json_signed(out, "tid", context->tid);
    if (context_fiber(context))
        json_unsigned(out, "fiber", context_fiber(context));
    if (context_holds_spans(context))
        json_unsigned(out, "track", event->context);
    json_string(out, "comm", context->comm);
    if (event->cpu != EVENT_NO_CPU)
        json_signed(out, "cpu", event->cpu);
    json_string(out, "kind", kinds[event->kind]);
    append_point(lines, event);
    if (event->kind == EVENT_ENTER || event->kind == EVENT_EXIT)
        json_unsigned(out, "depth", depth);
    if (event->kind == EVENT_EXIT || event->kind == EVENT_SAMPLE)
        json_unsigned(out, event->kind == EVENT_EXIT ? "duration" : "period", event->value);
    if (event->flags & EVENT_TAIL)
        json_bool(out, "tail", true);
    if (event->flags & EVENT_UNWOUND)
        json_bool(out, "unwound", true);
    cut_flags_as_json(out, event->flags);
    fields_as_json(out, "fields", catalog_type(catalog, catalog_point(catalog, event->point)->type),
                   cursor_over(event->payload, event->payload_size));
    if (event->stack)
        append_stack(lines, event->stack);
    json_close_line(out);
    printer_end_line(lines->printer);
}
