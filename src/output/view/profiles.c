/* The page's flames, and the durations of its calls. */
#include "base/json.h"
#include "output/view/column.h"
#include "output/view/page.h"

/* Beside the marks of flame_mark_outermost. viewer/src/model/shape.js has the same numbers. */
#define NODE_PASSES_ON (1 << 2)

/* One line can be in several functions of a path, as that of a template is. */
static uint64_t *keys_of_lines(struct page *page, const struct flame *flame)
{
    uint64_t *keys = NEW_ARRAY(uint64_t, flame->nodes.count);
    SCOPED_BUFFER scratch = {0};
    for (size_t id = 0; id < flame->nodes.count; id++) {
        uint32_t place = flame->nodes.items[id].place;
        struct flame_place line = place_describe(&page->flames->places, place, &scratch);
        keys[id] =
            line.function == place ? place : (uint64_t)page_path(page, line.file) << 32 | line.line;
    }
    return keys;
}

/* `joined` gives each node's place in the tree of functions, or is NULL for that tree itself. */
static void write_tree(struct page *page, const char *key, const struct flame *flame,
                       const uint32_t *joined)
{
    struct column nodes[] = {{"parent", .as_differences = true},
                             {.name = "place"},
                             {.name = "flags"},
                             {"node", .as_differences = true}};
    size_t count = COUNT_OF(nodes) - !joined;
    SCOPED_FREE uint64_t *keys = joined ? keys_of_lines(page, flame) : NULL;
    SCOPED_FREE uint8_t *marks = flame_mark_outermost(flame, keys);
    for (size_t id = 0; id < flame->nodes.count; id++) {
        const struct flame_node *node = &flame->nodes.items[id];
        columns_add(nodes, count,
                    (uint64_t[]){node->parent, node->place,
                                 marks[id] | (node->passes_on ? NODE_PASSES_ON : 0),
                                 joined ? joined[id] : 0});
    }
    columns_write(&page->json, key, nodes, count);
}

static bool has_lines(const struct page *page, const struct flame *flame)
{
    VECTOR_EACH (node, &flame->nodes)
        if (place_at(&page->flames->places, node->place)->function != node->place)
            return true;
    return false;
}

static void write_trees(struct page *page, const struct flame *flame)
{
    if (!has_lines(page, flame)) {
        write_tree(page, "nodes", flame, NULL);
        json_string(&page->json, "lines", NULL);
        return;
    }
    struct flame functions;
    SCOPED_FREE uint32_t *joined = flame_join_lines(flame, &page->flames->places, &functions);
    write_tree(page, "nodes", &functions, NULL);
    write_tree(page, "lines", flame, joined);
    flame_free(&functions);
}

static void write_weights(struct page *page, const struct flame *flame)
{
    struct column own[] = {{.name = "count"}, {.name = "value"}};
    VECTOR_EACH (node, &flame->nodes)
        TABLE_ADD(own, node->own.count, node->own.value);
    TABLE_WRITE(&page->json, "own", own);
    if (!page->options.baseline) {
        json_string(&page->json, "baseline", NULL);
        return;
    }
    struct column baseline[] = {{.name = "count"}, {.name = "value"}};
    for (size_t id = 0; id < flame->nodes.count; id++)
        TABLE_ADD(baseline, flame_baseline(flame, id).count, flame_baseline(flame, id).value);
    TABLE_WRITE(&page->json, "baseline", baseline);
}

/* The length of cells that were joined is a blur anyway, and its low bits do not compress. */
static uint64_t roughly(uint64_t ns)
{
    enum {
        KEPT_BITS = 5
    };
    unsigned dropped = 64 - KEPT_BITS - (unsigned)__builtin_clzll(ns | 1U << (KEPT_BITS - 1));
    return ns >> dropped << dropped;
}

static void write_cells(struct page *page, const struct subject *subject)
{
    json_unsigned(&page->json, "resolution", cells_resolution(&subject->cells));
    json_bool(&page->json, "hasRareCells", subject->cells.rare_share > 0);
    if (!subject->timed) {
        json_string(&page->json, "cells", NULL);
        return;
    }
    /* A stretch of time is mostly as long as its value, so only the rest of it is written. */
    bool is_time =
        subject->heading.kind == SUBJECT_CALLS || subject->heading.kind == SUBJECT_WAITING;
    struct column cells[] = {
        {"start", .as_differences = true}, {.name = "length"}, {.name = "thread"},
        {"node", .as_differences = true},  {.name = "count"},  {.name = "value"},
    };
    VECTOR_EACH (cell, &subject->cells.cells) {
        uint64_t length = cell->end - cell->start, value = cell->weight.value;
        uint64_t rest = is_time ? length - MIN(value, length) : length;
        TABLE_ADD(cells, page_time(page, cell->start), subject->cells.shift ? roughly(rest) : rest,
                  cell->thread, cell->node, cell->weight.count, value);
    }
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
    json_string(out, "resource",
                heading->kind == SUBJECT_HEAP ? resource_event(heading->resource) : "");
    json_string(out, "countKey", heading->count.key ? heading->count.key : "");
    json_string(out, "valueKey", heading->value.key ? heading->value.key : "");
    json_string(out, "countName", heading->count.title ? heading->count.title : "");
    json_string(out, "valueName", heading->value.title ? heading->value.title : "");
    json_string(out, "unit", heading->unit);
    write_trees(page, &subject->flame);
    write_weights(page, &subject->flame);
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
    for (uint32_t place = 0; place < page->flames->places.places.count; place++) {
        struct durations own = latencies_of(&page->timeline->latencies, place);
        if (own.count)
            TABLE_ADD(latencies, place, own.min, durations_percentile(&own, 50),
                      durations_percentile(&own, 99), own.max, add_buckets(buckets, &own));
    }
    TABLE_WRITE(&page->json, "latencies", latencies);
    TABLE_WRITE(&page->json, "buckets", buckets);
}

void write_profiles(struct page *page)
{
    json_open_array(&page->json, "profiles");
    VECTOR_EACH (subject, &page->flames->subjects)
        write_subject(page, *subject);
    json_close_array(&page->json);
    write_latencies(page);
}
