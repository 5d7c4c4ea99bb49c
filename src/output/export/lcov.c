/* lcov's tracefile: how often each probed line and function ran, the unreached ones too. */
#include "analysis/line_points.h"
#include "output/export/format.h"
#include "stream/names.h"

#include <inttypes.h>

struct hit {
    const char *file;
    uint32_t line;
    uint32_t type;
    uint32_t point;
    uint64_t count;
    bool is_function;
};

typedef VECTOR(uint64_t) count_list;
typedef VECTOR(struct hit) hit_list;

static void add_count(count_list *counts, uint32_t point, uint64_t count)
{
    VECTOR_EXTEND(counts, (size_t)point + 1);
    counts->items[point] += count;
}

static void count_batch(void *counts, const struct batch *batch)
{
    for (size_t i = 0; i < batch->event_count; i++)
        add_count(counts, batch->events[i].point, batch->events[i].kind != EVENT_EXIT);
    for (size_t i = 0; i < batch->total_count; i++)
        add_count(counts, batch->totals[i].point, batch->totals[i].count);
}

static int compare_hits(const void *first, const void *second)
{
    const struct hit *a = first;
    const struct hit *b = second;
    int order = strcmp(a->file, b->file);
    order = order ? order : COMPARE(b->is_function, a->is_function);
    order = order ? order : COMPARE(a->line, b->line);
    return order ? order : COMPARE(a->type, b->type);
}

static uint64_t function_key(const struct point *point)
{
    return point->symbol ? hash_bytes(point->symbol, strlen(point->symbol)) + point->object : 0;
}

/* A function that a glob found has no file, so another probe of it stands in, or its first probed
 * line. */
static struct map first_lines(const struct catalog *catalog)
{
    struct map lines = {0};
    for (uint32_t id = 1; id < catalog_point_end(catalog); id++) {
        const struct point *point = catalog_point(catalog, id);
        bool is_entry = point->file && point->line && counts_entries(catalog, point);
        if (!point->symbol || !(is_entry || counts_a_line(catalog, point)))
            continue;
        const struct point *first = map_get_pointer(&lines, function_key(point));
        if (!first || is_entry ||
            (point->address.value < first->address.value && !counts_entries(catalog, first)))
            map_put_pointer(&lines, function_key(point), point);
    }
    return lines;
}

/* A point that could not be armed is left out: nothing is known of it. */
static hit_list collect_hits(const struct catalog *catalog, const count_list *counts)
{
    hit_list hits = {0};
    SCOPED(map_free) struct map lines = first_lines(catalog);
    for (uint32_t id = 1; id < catalog_point_end(catalog); id++) {
        const struct point *point = catalog_point(catalog, id);
        bool is_function = counts_entries(catalog, point);
        const struct point *place =
            point->file && point->line ? point : map_get_pointer(&lines, function_key(point));
        uint64_t count = id < counts->count ? counts->items[id] : 0;
        if (place && (is_function || counts_a_line(catalog, point)) &&
            !map_get(&catalog->skip_index, id))
            VECTOR_PUSH(
                &hits, (struct hit){place->file, place->line, point->type, id, count, is_function});
    }
    return hits;
}

static bool same_line(const struct hit *a, const struct hit *b)
{
    return a->is_function == b->is_function && a->line == b->line && strcmp(a->file, b->file) == 0;
}

/* The copies of a line add up within one probe; two probes of it each count the same runs. */
static void join_hits(hit_list *hits)
{
    size_t kept = 0;
    for (size_t first = 0, end; first < hits->count; first = end) {
        uint64_t most = 0, sum = 0;
        const struct hit *all = hits->items;
        for (end = first; end < hits->count && same_line(&all[first], &all[end]); end++) {
            bool same_probe = end > first && all[end].type == all[end - 1].type;
            sum = (same_probe ? sum : 0) + all[end].count;
            most = MAX(most, sum);
        }
        hits->items[kept] = all[first];
        hits->items[kept++].count = most;
    }
    hits->count = kept;
}

static const char *symbol_of(const struct catalog *catalog, const struct hit *hit)
{
    const char *symbol = catalog_point(catalog, hit->point)->symbol;
    return symbol ? symbol : "";
}

/* The same for a function and its clones. */
static uint64_t name_key(const struct catalog *catalog, const struct hit *hit)
{
    const char *symbol = symbol_of(catalog, hit);
    return hash_bytes(symbol, strcspn(symbol, ".")) ^ hash_bytes(hit->file, strlen(hit->file)) * 3;
}

/* The function that readers give a line to: the last one that starts before it. Or NULL. */
static const struct hit *function_before(const struct hit *functions, const struct hit *line)
{
    const struct hit *found = NULL;
    for (; functions->is_function && functions->line <= line->line; functions++)
        found = functions;
    return found;
}

/* The lines of a function that is only inlined must not be taken for those of one that never ran.
 */
static void add_inlined_functions(const struct catalog *catalog, hit_list *hits)
{
    SCOPED(map_free) struct map listed = {0};
    for (size_t i = 0, file = 0, count = hits->count; i < count; i++) {
        struct hit hit = hits->items[i];
        file = strcmp(hit.file, hits->items[file].file) == 0 ? file : i;
        bool is_new = !map_get(&listed, name_key(catalog, &hit));
        map_put(&listed, name_key(catalog, &hit), true);
        if (hit.is_function || !is_new || !*symbol_of(catalog, &hit))
            continue;
        const struct hit *before = function_before(&hits->items[file], &hit);
        hit.is_function = true;
        hit.count = 0;
        if (before && !before->count)
            VECTOR_PUSH(hits, hit);
    }
}

/*
 * Readers refuse a function that did not run while its lines did, as when each call was inlined,
 * and one that ran while none of its lines did, or that has none. The first is
 * given one call. The second is given its first line, or is left out if that is known not to have
 * run.
 */
static void reconcile(struct catalog *catalog, hit_list *hits)
{
    size_t count = hits->count, line = 0;
    for (size_t i = 0; i < count; i++) {
        struct hit function = hits->items[i];
        if (!function.is_function)
            continue;
        const struct hit *next = i + 1 < count ? &hits->items[i + 1] : &function;
        bool is_last = next == &function || !next->is_function || strcmp(next->file, function.file);
        uint32_t end = is_last ? UINT32_MAX : next->line;
        bool has_lines = false, any_ran = false, starts_at_probe = false;
        for (line = MAX(line, i); line < count; line++) {
            const struct hit *hit = &hits->items[line];
            if (strcmp(hit->file, function.file) != 0 || (!hit->is_function && hit->line >= end))
                break;
            if (hit->is_function || hit->line < function.line)
                continue;
            has_lines = true;
            any_ran |= hit->count > 0;
            starts_at_probe |= hit->line == function.line;
        }
        function.is_function = false;
        if (any_ran)
            hits->items[i].count = MAX(function.count, 1);
        else if (function.count && starts_at_probe)
            hits->items[i].line = 0;
        else if (function.count || !has_lines)
            VECTOR_PUSH(hits, function);
    }
    size_t kept = 0;
    VECTOR_EACH (hit, hits)
        if (hit->line)
            hits->items[kept++] = *hit;
    if (kept < hits->count)
        catalog_warn(catalog,
                     "functions that ran, though none of their probed lines did, are left out: %zu",
                     hits->count - kept);
    hits->count = kept;
}

static void sort_and_join(hit_list *hits)
{
    VECTOR_SORT(hits, compare_hits);
    join_hits(hits);
}

/* Mangled where it can be, as gcov's are; a comma would end it. */
static const char *function_name(const struct catalog *catalog, const struct hit *hit,
                                 struct buffer *name)
{
    SCOPED_BUFFER scratch = {0};
    const char *symbol = catalog_point(catalog, hit->point)->symbol;
    name->size = 0;
    for (const char *at = symbol ? symbol : point_event_name(catalog, hit->point, &scratch); *at;
         at++)
        buffer_append(name, *at == ',' ? "，" : at, *at == ',' ? strlen("，") : 1);
    return buffer_string(name);
}

static void write_functions(struct printer *printer, const struct catalog *catalog,
                            const struct hit *hits, size_t count)
{
    SCOPED_BUFFER name = {0};
    size_t reached = 0;
    for (const struct hit *hit = hits; hit < hits + count; hit++)
        printer_line(printer, STYLE_PLAIN, "FN:%" PRIu32 ",%s", hit->line,
                     function_name(catalog, hit, &name));
    for (const struct hit *hit = hits; hit < hits + count; hit++) {
        printer_line(printer, STYLE_PLAIN, "FNDA:%" PRIu64 ",%s", hit->count,
                     function_name(catalog, hit, &name));
        reached += hit->count > 0;
    }
    buffer_format(&printer->text, "FNF:%zu\nFNH:%zu\n", count, reached);
}

static void write_lines(struct printer *printer, const struct hit *hits, size_t count)
{
    size_t reached = 0;
    for (const struct hit *hit = hits; hit < hits + count; hit++) {
        printer_line(printer, STYLE_PLAIN, "DA:%" PRIu32 ",%" PRIu64, hit->line, hit->count);
        reached += hit->count > 0;
    }
    buffer_format(&printer->text, "LF:%zu\nLH:%zu\n", count, reached);
}

static void write_file(struct printer *printer, const struct catalog *catalog,
                       const struct hit *hits, size_t count)
{
    size_t functions = 0;
    while (functions < count && hits[functions].is_function)
        functions++;
    printer_line(printer, STYLE_PLAIN, "TN:");
    printer_line(printer, STYLE_PLAIN, "SF:%s", hits->file);
    write_functions(printer, catalog, hits, functions);
    write_lines(printer, hits + functions, count - functions);
    printer_line(printer, STYLE_PLAIN, "end_of_record");
}

struct sonde_error *export_lcov(const struct export_job *job)
{
    const struct catalog *catalog = job->stream->catalog;
    SCOPED_FREE count_list counts = {0};
    TRY(destination_consume(job->destination, job->stream, count_batch, &counts));
    *job->notes = notes_of(job->window, NULL);
    SCOPED_FREE hit_list hits = collect_hits(catalog, &counts);
    if (!hits.count)
        return error_hint(error_new("the recording has no probes on source lines"),
                          "Probe every line of a program built with -g: -P '*.c:*'");
    sort_and_join(&hits);
    add_inlined_functions(catalog, &hits);
    sort_and_join(&hits);
    reconcile(job->stream->catalog, &hits);
    sort_and_join(&hits);
    for (size_t first = 0, end = 0; first < hits.count; first = end) {
        const char *file = hits.items[first].file;
        while (end < hits.count && strcmp(hits.items[end].file, file) == 0)
            end++;
        write_file(job->printer, catalog, &hits.items[first], end - first);
    }
    return NULL;
}
