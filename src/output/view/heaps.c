/* What the page has of each resource beside its flames: its size over time, errors and examples. */
#include "base/json.h"
#include "output/view/column.h"
#include "output/view/page.h"

#define MOST_ERRORS 100

static void write_series(struct page *page, const struct heap *heap)
{
    if (!heap_row_count(heap))
        return json_string(&page->json, "series", NULL);
    const struct heap_timeline *steps = heap_timeline(heap);
    struct column series[] = {{.name = "time"}, {.name = "bytes"}};
    for (size_t i = 0; i < steps->count; i++)
        TABLE_ADD(series, page_time(page, steps->start + i * steps->step_ns), steps->bytes[i]);
    TABLE_ADD(series, page_time(page, steps->start + steps->count * steps->step_ns),
              heap_live_bytes(heap));
    TABLE_WRITE(&page->json, "series", series);
    json_unsigned(&page->json, "peakTime", page_time(page, heap_summary(heap).peak_time));
}

/* The notes count them all. */
static void write_errors(struct page *page, const struct heap *heap)
{
    struct buffer *out = &page->json;
    size_t count;
    const struct heap_misuse *misuses = heap_misuses(heap, &count);
    json_open_array(out, "errors");
    for (size_t i = 0; i < MIN(count, MOST_ERRORS); i++) {
        json_open_object(out, NULL);
        json_bool(out, "isDouble", misuses[i].is_double_free);
        json_unsigned(out, "count", misuses[i].count);
        json_string(out, "subject", misuse_subject(heap_resource(heap), &misuses[i]).text);
        json_signed(out, "tid", catalog_context(page->stream->catalog, misuses[i].context)->tid);
        json_unsigned(out, "stack", page_stack(page, misuses[i].stack));
        json_unsigned(out, "firstStack", page_stack(page, misuses[i].first_free_stack));
        json_unsigned(out, "allocationStack", page_stack(page, misuses[i].allocation_stack));
        json_close_object(out);
    }
    json_close_array(out);
    json_unsigned(out, "moreErrors", count - MIN(count, MOST_ERRORS));
}

/* One for each site that has leaked, by the site's place. */
static void write_examples(struct page *page, const struct heap *heap)
{
    struct buffer *out = &page->json;
    struct wrappers *wrappers = &page->flames->input.wrappers;
    SCOPED(map_free) struct map places = {0};
    wrappers->resource = heap_resource(heap);
    json_open_array(out, "examples");
    for (size_t i = 0; i < heap_row_count(heap); i++) {
        const struct heap_row row = heap_row(heap, i);
        if (!row.example || !row.stack)
            continue;
        uint32_t site = wrappers_find_site(wrappers, row.stack);
        uint32_t place = place_of_frame(&page->flames->places,
                                        catalog_stack(page->stream->catalog, site)->frame);
        if (map_get(&places, place))
            continue;
        map_put(&places, place, true);
        json_open_object(out, NULL);
        json_unsigned(out, "place", place);
        json_string(out, "text", row.example);
        json_close_object(out);
    }
    json_close_array(out);
}

void write_heaps(struct page *page)
{
    struct buffer *out = &page->json;
    json_open_array(out, "heaps");
    HEAPS_EACH (heap, &page->flames->input.heaps) {
        const struct resource_words *words = resource_words(heap_resource(heap));
        json_open_object(out, NULL);
        json_string(out, "resource", resource_event(heap_resource(heap)));
        json_string(out, "title", words->title);
        json_string(out, "unit", heap_resource(heap) == RESOURCE_DESCRIPTORS ? "" : "bytes");
        json_string(out, "blocks", words->blocks);
        json_string(out, "allocated", words->allocated);
        json_string(out, "free", words->free);
        json_string(out, "freed", words->freed);
        write_series(page, heap);
        write_errors(page, heap);
        write_examples(page, heap);
        json_close_object(out);
    }
    json_close_array(out);
}
