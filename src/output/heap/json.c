#include "base/json.h"
#include "output/heap/report.h"
#include "output/places.h"
#include "stream/allocation.h"

/* A few thousand frames make up millions of lines of stacks, so each is formatted once. */
struct frame_texts {
    const struct catalog *catalog;
    struct map places; /* by frame: its offset in `texts`, above its length */
    struct buffer texts;
};

static void append_frame(struct buffer *out, struct frame_texts *known, uint32_t frame)
{
    uint64_t place = map_get(&known->places, frame);
    if (!place) {
        size_t start = known->texts.size;
        buffer_byte(&known->texts, '{');
        frame_as_json(&known->texts, known->catalog, frame);
        json_close_object(&known->texts);
        place = (uint64_t)start << 32 | (known->texts.size - start);
        map_put(&known->places, frame, place);
    }
    json_key(out, NULL);
    buffer_append(out, known->texts.data + (place >> 32), (uint32_t)place);
}

/* The keys that only some resources have. */
static void extras_as_json(struct buffer *out, const struct heap *heap, const struct heap_row *row)
{
    if (heap_resource(heap) == RESOURCE_DESCRIPTORS) {
        json_string(out, "unit", DESCRIPTORS_UNIT);
        json_unsigned(out, "peak_count", row->peak_bytes);
    }
    if (heap_resource(heap) == RESOURCE_MAPPINGS)
        json_unsigned(out, "reserved_bytes", row->reserved_bytes);
    if (!heap_is_of_kernel(heap))
        return;
    json_unsigned(out, "allocated_bytes", row->bytes + row->wasted_bytes);
    json_unsigned(out, "wasted_bytes", row->wasted_bytes);
}

static void print_row(struct printer *printer, struct frame_texts *known, const struct heap *heap,
                      const struct heap_row *row)
{
    struct buffer *out = &printer->text;
    json_open_line(out, "row");
    json_string(out, "event", heap_event_name(known->catalog, heap_resource(heap)));
    json_unsigned(out, "count", row->count);
    json_unsigned(out, "bytes", row->bytes);
    extras_as_json(out, heap, row);
    json_unsigned(out, "leaked_count", row->leaked_count);
    json_unsigned(out, "leaked_bytes", row->leaked_bytes);
    json_unsigned(out, "peak_bytes", row->peak_bytes);
    json_unsigned(out, "temporary", row->temporary);
    if (row->example)
        json_string(out, "example", row->example);
    json_open_array(out, "stack");
    for (uint32_t at = row->stack; at; at = catalog_stack(known->catalog, at)->caller)
        append_frame(out, known, catalog_stack(known->catalog, at)->frame);
    json_close_array(out);
    json_close_line(out);
    printer_end_line(printer);
}

static void print_misuse(struct printer *printer, const struct catalog *catalog,
                         enum resource resource, const struct heap_misuse *misuse)
{
    struct buffer *out = &printer->text;
    json_open_line(out, "heap_error");
    SCOPED_FREE char *error = text_format("%s %s", misuse->is_double_free ? "double" : "invalid",
                                          resource_words(resource)->free);
    json_string(out, "event", heap_event_name(catalog, resource));
    json_string(out, "error", error);
    json_unsigned(out, "count", misuse->count);
    if (resource == RESOURCE_DESCRIPTORS)
        json_unsigned(out, "fd", misuse->pointer);
    else
        json_hex(out, "ptr", misuse->pointer);
    json_signed(out, "pid", catalog_context(catalog, misuse->context)->pid);
    json_signed(out, "tid", catalog_context(catalog, misuse->context)->tid);
    stack_as_json(out, "stack", catalog, misuse->stack);
    if (misuse->is_double_free)
        stack_as_json(out, "allocation_stack", catalog, misuse->allocation_stack);
    if (misuse->first_free_stack)
        stack_as_json(out, "first_close_stack", catalog, misuse->first_free_stack);
    json_close_line(out);
    printer_end_line(printer);
}

void print_heap_as_json(struct printer *printer, const struct heap_report *report)
{
    SCOPED(wrappers_free)
    struct wrappers wrappers = heap_report_wrappers(report);
    struct heap_rows rows = heap_folded_rows(report->heap, &wrappers);
    struct frame_texts known = {.catalog = report->catalog};
    for (size_t i = 0; i < rows.all.count && (!report->limit || i < report->limit); i++)
        print_row(printer, &known, report->heap, &rows.all.items[i]);
    VECTOR_FREE(&rows.all);
    map_free(&known.places);
    buffer_free(&known.texts);

    size_t count;
    const struct heap_misuse *misuses = heap_misuses(report->heap, &count);
    for (size_t i = 0; i < count; i++)
        print_misuse(printer, report->catalog, heap_resource(report->heap), &misuses[i]);
}

static void sizes_as_json(struct buffer *out, const struct heap *heap)
{
    json_open_array(out, "sizes");
    for (unsigned i = 0; i < HEAP_SIZE_CLASSES; i++) {
        struct heap_size_class sizes = heap_size_class(heap, i);
        if (!sizes.count || heap_resource(heap) == RESOURCE_DESCRIPTORS)
            continue;
        json_open_object(out, NULL);
        json_unsigned(out, "low", sizes.low);
        json_unsigned(out, "high", sizes.high);
        json_unsigned(out, "count", sizes.count);
        json_unsigned(out, "bytes", sizes.bytes);
        json_close_object(out);
    }
    json_close_array(out);
}

static void timeline_as_json(struct buffer *out, const struct heap_timeline *timeline)
{
    json_open_object(out, "timeline");
    json_unsigned(out, "start", timeline->start);
    json_unsigned(out, "step_ns", timeline->step_ns);
    json_open_array(out, "bytes");
    for (size_t i = 0; i < timeline->count; i++)
        json_unsigned(out, NULL, timeline->bytes[i]);
    json_close_array(out);
    json_close_object(out);
}

void heap_summary_as_json(struct buffer *out, const struct catalog *catalog,
                          const struct heap *heap)
{
    struct heap_summary summary = heap_summary(heap);
    json_open_object(out, resource_event(heap_resource(heap)));
    json_unsigned(out, "allocations", summary.all.count);
    json_unsigned(out, "bytes", summary.all.bytes);
    extras_as_json(out, heap, &summary.all);
    json_unsigned(out, "peak_bytes", summary.all.peak_bytes);
    json_unsigned(out, "leaked_count", summary.all.leaked_count);
    json_unsigned(out, "leaked_bytes", summary.all.leaked_bytes);
    json_unsigned(out, "temporary", summary.all.temporary);
    json_unsigned(out, "failed", summary.failed);
    json_unsigned(out, "unseen_frees", summary.unseen_frees);
    json_unsigned(out, "peak_time", summary.peak_time);
    if (summary.collected)
        json_unsigned(out, "collected", summary.collected);
    if (summary.sample_bytes)
        json_unsigned(out, "sample_bytes", summary.sample_bytes);
    if (heap_resource(heap) == RESOURCE_DESCRIPTORS)
        json_unsigned(out, "needless_closes", summary.needless_closes);
    if (heap_is_of_kernel(heap)) {
        json_unsigned(out, "slab_page_bytes",
                      catalog_number_property(catalog, PROPERTY_HEAP_SLAB_BYTES));
        json_unsigned(out, "unreported_frees",
                      catalog_number_property(catalog, PROPERTY_HEAP_UNREPORTED_FREES));
    }
    sizes_as_json(out, heap);
    timeline_as_json(out, heap_timeline(heap));
    json_close_object(out);
}
