#include "output/places.h"

#include "base/json.h"
#include "stream/names.h"
#include "stream/span_counts.h"

#include <inttypes.h>

static void source_as_json(struct buffer *out, const char *file, uint32_t line)
{
    if (file)
        json_string(out, "file", file);
    if (file && line)
        json_unsigned(out, "line", line);
}

static void code_as_json(struct buffer *out, const struct catalog *catalog, uint32_t object,
                         struct file_address address)
{
    const struct catalog_object *item = catalog_object(catalog, object);
    json_string(out, "object", object ? item->path : "[unknown]");
    json_hex(out, "address", address.value);
    if (item->language)
        json_string(out, "language", item->language);
}

void marks_as_json(struct buffer *out, const struct event_type *type, bool approximate)
{
    if (type->label)
        json_string(out, "label", type->label);
    if (approximate)
        json_bool(out, "approximate", true);
}

void cut_flags_as_json(struct buffer *out, uint8_t event_flags)
{
    if (event_flags & EVENT_BEGAN_EARLIER)
        json_bool(out, "began_earlier", true);
    if (event_flags & EVENT_UNFINISHED)
        json_bool(out, "unfinished", true);
}

void point_as_json(struct buffer *out, const struct catalog *catalog, uint32_t point)
{
    const struct point *item = catalog_point(catalog, point);
    SCOPED_BUFFER scratch = {0};
    const char *symbol = point_symbol_name(catalog, point, &scratch);
    if (symbol)
        json_string(out, "symbol", symbol);
    if (item->object)
        code_as_json(out, catalog, item->object, item->address);
    source_as_json(out, item->file, item->line);
    marks_as_json(out, catalog_type(catalog, item->type), item->approximate);
}

void frame_as_json(struct buffer *out, const struct catalog *catalog, uint32_t frame)
{
    const struct frame *item = catalog_frame(catalog, frame);
    SCOPED_BUFFER scratch = {0};
    json_string(out, "symbol", frame_symbol_name(catalog, frame, false, &scratch));
    if (item->flags & FRAME_TRUNCATED)
        return;
    code_as_json(out, catalog, item->object, item->address);
    source_as_json(out, item->file, item->line);
    if (item->flags & FRAME_INLINED)
        json_bool(out, "inlined", true);
}

void exact_place_as_json(struct buffer *out, const struct catalog *catalog, uint32_t point,
                         uint32_t frame)
{
    const struct point *origin = catalog_point(catalog, point);
    marks_as_json(out, catalog_type(catalog, origin->type), origin->approximate);
    uint32_t object = origin->object;
    const struct frame *item = catalog_frame(catalog, frame);
    if (!object || object != item->object) {
        frame_as_json(out, catalog, frame);
        return;
    }
    SCOPED_BUFFER scratch = {0};
    json_string(out, "symbol", point_symbol_name(catalog, point, &scratch));
    code_as_json(out, catalog, object, item->address);
    source_as_json(out, item->file, item->line);
}

void stack_as_json(struct buffer *out, const char *key, const struct catalog *catalog,
                   uint32_t stack)
{
    json_open_array(out, key);
    for (; stack; stack = catalog_stack(catalog, stack)->caller) {
        json_open_object(out, NULL);
        frame_as_json(out, catalog, catalog_stack(catalog, stack)->frame);
        json_close_object(out);
    }
    json_close_array(out);
}

void frame_place_as_text(struct buffer *out, const struct catalog *catalog, uint32_t frame)
{
    const struct frame *item = catalog_frame(catalog, frame);
    SCOPED_BUFFER scratch = {0};
    text_append_safe(out, frame_symbol_name(catalog, frame, true, &scratch));
    if (item->file || (item->symbol && item->object)) {
        const char *path = item->file ? item->file : catalog_object(catalog, item->object)->path;
        buffer_text(out, " (");
        text_append_safe(out, path_file_name(path));
        if (item->file && item->line)
            buffer_format(out, ":%" PRIu32, item->line);
        buffer_byte(out, ')');
    }
}

void frame_as_text(struct buffer *out, const struct catalog *catalog, uint32_t frame)
{
    frame_place_as_text(out, catalog, frame);
    if (catalog_frame(catalog, frame)->flags & FRAME_INLINED)
        buffer_text(out, " [inlined]");
}

void stack_as_text(struct buffer *out, const struct catalog *catalog, uint32_t stack,
                   const char *indent)
{
    for (; stack; stack = catalog_stack(catalog, stack)->caller) {
        buffer_text(out, indent);
        frame_as_text(out, catalog, catalog_stack(catalog, stack)->frame);
        buffer_byte(out, '\n');
    }
}

/* How many frames from `frames` on repeat the `period` before them, in whole rounds. */
static size_t count_repeated(const uint32_t *frames, size_t count, size_t period)
{
    size_t repeated = 0;
    while (repeated < count && frames[repeated] == (frames - period)[repeated])
        repeated++;
    return repeated - repeated % period;
}

void deep_stack_as_text(struct buffer *out, const struct catalog *catalog, uint32_t stack,
                        const char *indent)
{
    enum {
        LONGEST_PERIOD = 32,
        WORTH_FOLDING = 4
    };
    SCOPED_VECTOR(uint32_t) frames = {0};
    for (; stack; stack = catalog_stack(catalog, stack)->caller)
        VECTOR_PUSH(&frames, catalog_stack(catalog, stack)->frame);
    for (size_t at = 0, shown = 0; at < frames.count;) {
        buffer_text(out, indent);
        frame_as_text(out, catalog, frames.items[at++]);
        buffer_byte(out, '\n');
        shown++;
        for (size_t period = 1; period <= MIN(shown, LONGEST_PERIOD); period++) {
            size_t repeated = count_repeated(frames.items + at, frames.count - at, period);
            if (repeated < WORTH_FOLDING * period)
                continue;
            buffer_format(out, period == 1 ? "%s[the last frame" : "%s[the last %zu frames", indent,
                          period);
            buffer_format(out, ", %zu more times]\n", repeated / period);
            at += repeated;
            shown = 0;
        }
    }
}

void stack_as_line(struct buffer *out, const struct catalog *catalog, uint32_t stack)
{
    SCOPED_BUFFER scratch = {0};
    while (stack) {
        const struct stack_node *node = catalog_stack(catalog, stack);
        text_append_safe(out, frame_symbol_name(catalog, node->frame, false, &scratch));
        stack = node->caller;
        buffer_text(out, stack ? " ← " : "");
    }
}

const char *skip_name(const struct catalog *catalog, uint32_t id, struct buffer *scratch)
{
    uint32_t point = catalog_skipped(catalog, id)->point;
    const struct event_type *type = catalog_type(catalog, catalog_point(catalog, point)->type);
    const char *symbol =
        type->naming == NAMING_FIXED ? point_symbol_name(catalog, point, scratch) : NULL;
    if (!symbol || strncmp(type->name, symbol, strlen(symbol)) == 0)
        return point_event_name(catalog, point, scratch);
    SCOPED_FREE char *function = text_copy(symbol);
    scratch->size = 0;
    buffer_format(scratch, "%s in %s", type->name, function);
    return buffer_string(scratch);
}

void skip_as_json(struct buffer *out, const struct catalog *catalog, uint32_t id)
{
    const struct skip *skip = catalog_skipped(catalog, id);
    SCOPED_BUFFER scratch = {0};
    json_open_line(out, "skipped");
    json_string(out, "event", point_event_name(catalog, skip->point, &scratch));
    json_string(out, "reason", skip->reason);
    point_as_json(out, catalog, skip->point);
    json_close_line(out);
}

void print_skipped_as_json(struct printer *printer, const struct catalog *catalog)
{
    for (uint32_t id = 1; id < catalog_skipped_end(catalog); id++) {
        skip_as_json(&printer->text, catalog, id);
        printer_end_line(printer);
    }
}

void summary_as_json(struct buffer *out, const struct sonde_summary *summary)
{
    json_unsigned(out, "points", summary->points);
    json_unsigned(out, "armed", summary->armed);
    json_unsigned(out, "skipped", summary->skipped);
    json_unsigned(out, "events", summary->events);
    json_unsigned(out, "lost", summary->lost);
    json_bool(out, "complete", summary->complete);
    if (summary->crashes)
        json_unsigned(out, "crashes", summary->crashes);
}

static void spans_as_json(struct buffer *out, const struct catalog *catalog,
                          const struct sonde_summary *summary)
{
    SCOPED_FREE span_counts_vector spans = span_counts_list(catalog);
    if (!spans.count)
        return;
    json_unsigned(out, "unmatched_ends", summary->unmatched_ends);
    json_unsigned(out, "unfinished_spans", summary->unfinished_spans);
    json_open_array(out, "spans");
    VECTOR_EACH (counts, &spans) {
        json_open_object(out, NULL);
        json_string(out, "event", counts->name);
        for (enum span_count kind = 0; kind < SPAN_COUNT_KINDS; kind++)
            json_unsigned(out, span_count_key(kind), counts->of[kind]);
        json_close_object(out);
    }
    json_close_array(out);
}

void open_summary_as_json(struct buffer *out, const struct sonde_stream *stream)
{
    struct sonde_summary summary = {.size = sizeof summary};
    sonde_stream_summary(stream, &summary);
    json_open_line(out, "summary");
    summary_as_json(out, &summary);
    json_unsigned(out, "undecided", catalog_number_property(stream->catalog, PROPERTY_UNDECIDED));
    json_unsigned(out, "elapsed_ns", summary.end_ns - MIN(summary.start_ns, summary.end_ns));
    uint64_t waited = catalog_number_property(stream->catalog, PROPERTY_WAITED);
    if (waited)
        json_unsigned(out, "waited_ns", waited);
    const char *cost = catalog_find_property(stream->catalog, PROPERTY_CALL_COST);
    if (cost)
        json_real(out, "call_cost_ns", (double)strtoull(cost, NULL, 10) / 1000);
    spans_as_json(out, stream->catalog, &summary);
    json_open_array(out, "warnings");
    for (size_t i = 0; sonde_stream_warning(stream, i); i++)
        json_string(out, NULL, sonde_stream_warning(stream, i));
    json_close_array(out);
}
