/* The page's flames, the durations of its calls, and its heap over time. */
#include "base/json.h"
#include "output/view/column.h"
#include "output/view/page.h"

static void write_nodes(struct page *page, const struct flame *flame)
{
    struct column nodes[] = {{"parent", .as_differences = true},
                             {.name = "place"},
                             {.name = "count"},
                             {.name = "value"}};
    VECTOR_EACH (node, &flame->nodes)
        TABLE_ADD(nodes, node->parent, node->place, node->own.count, node->own.value);
    TABLE_WRITE(&page->json, "nodes", nodes);
    if (!page->baseline) {
        json_string(&page->json, "baseline", NULL);
        return;
    }
    struct column baseline[] = {{.name = "count"}, {.name = "value"}};
    VECTOR_EACH (node, &flame->nodes)
        TABLE_ADD(baseline, node->baseline.count, node->baseline.value);
    TABLE_WRITE(&page->json, "baseline", baseline);
}

static void write_cells(struct page *page, const struct subject *subject)
{
    json_unsigned(&page->json, "resolution", cells_resolution(&subject->cells));
    if (!subject->timed) {
        json_string(&page->json, "cells", NULL);
        return;
    }
    struct column cells[] = {
        {"start", .as_differences = true}, {.name = "length"}, {.name = "thread"},
        {"node", .as_differences = true},  {.name = "count"},  {.name = "value"},
    };
    VECTOR_EACH (cell, &subject->cells.cells)
        TABLE_ADD(cells, page_time(page, cell->start), cell->end - cell->start, cell->thread,
                  cell->node, cell->weight.count, cell->weight.value);
    TABLE_WRITE(&page->json, "cells", cells);
}

static void write_subject(struct page *page, const struct subject *subject)
{
    static const char *const kinds[] = {
        [SUBJECT_CALLS] = "calls",   [SUBJECT_SAMPLES] = "samples", [SUBJECT_HEAP] = "heap",
        [SUBJECT_EVENTS] = "events", [SUBJECT_WAITING] = "waiting", [SUBJECT_LINES] = "lines",
    };
    const struct subject_heading *heading = &subject->heading;
    struct buffer *out = &page->json;
    json_open_object(out, NULL);
    json_string(out, "kind", kinds[heading->kind]);
    json_string(out, "countName", heading->count.title ? heading->count.title : "");
    json_string(out, "valueName", heading->value.title ? heading->value.title : "");
    json_string(out, "unit", heading->unit);
    write_nodes(page, &subject->flame);
    write_cells(page, subject);
    json_close_object(out);
}

/* The page shows powers of two, which is coarser than what is kept. Returns how many it added. */
static uint64_t add_buckets(struct column buckets[static 2], const struct durations *durations)
{
    uint64_t counts[65] = {0}, added = 0;
    for (uint32_t bucket = duration_bucket(durations->min);
         bucket <= duration_bucket(durations->max); bucket++) {
        uint64_t low = duration_bucket_low(bucket);
        counts[low ? 64 - __builtin_clzll(low) : 0] += durations_in_bucket(durations, bucket);
    }
    for (unsigned bits = 0; bits < COUNT_OF(counts); bits++) {
        if (!counts[bits])
            continue;
        columns_add(buckets, 2, (uint64_t[]){bits ? 1ULL << (bits - 1) : 0, counts[bits]});
        added++;
    }
    return added;
}

static void write_latencies(struct page *page)
{
    struct column latencies[] = {{"place", .as_differences = true},
                                 {.name = "min"},
                                 {.name = "p50"},
                                 {.name = "p99"},
                                 {.name = "max"},
                                 {.name = "size"}};
    struct column buckets[] = {{.name = "low"}, {.name = "count"}};
    VECTOR_EACH (durations, &page->durations)
        if (durations->count)
            TABLE_ADD(latencies, (uint64_t)(durations - page->durations.items), durations->min,
                      durations_percentile(durations, 50), durations_percentile(durations, 99),
                      durations->max, add_buckets(buckets, durations));
    TABLE_WRITE(&page->json, "latencies", latencies);
    TABLE_WRITE(&page->json, "buckets", buckets);
}

static void write_heap(struct page *page)
{
    const struct heap *heap = page->flames->input.heap;
    if (!heap) {
        json_string(&page->json, "heap", NULL);
        return;
    }
    const struct heap_timeline *steps = heap_timeline(heap);
    struct column series[] = {{.name = "time"}, {.name = "bytes"}};
    for (size_t i = 0; i < steps->count; i++)
        TABLE_ADD(series, page_time(page, steps->start + i * steps->step_ns), steps->bytes[i]);
    TABLE_ADD(series, page_time(page, steps->start + steps->count * steps->step_ns),
              heap_live_bytes(heap));
    TABLE_WRITE(&page->json, "heap", series);
}

void write_profiles(struct page *page)
{
    json_open_array(&page->json, "profiles");
    VECTOR_EACH (subject, &page->flames->subjects)
        write_subject(page, *subject);
    json_close_array(&page->json);
    write_latencies(page);
    write_heap(page);
}
