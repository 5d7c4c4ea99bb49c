/* lcov's tracefile: how often each probed line and function ran, the unreached ones too. */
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

static bool counts_entries(const struct catalog *catalog, const struct point *point)
{
    const struct event_type *type = catalog_type(catalog, point->type);
    return type->role == ROLE_CALL || (type->naming == NAMING_BY_SYMBOL && !*type->name);
}

static bool counts_a_line(const struct catalog *catalog, const struct point *point)
{
    const struct event_type *type = catalog_type(catalog, point->type);
    return point->file && point->line && type->role == ROLE_PLAIN &&
           !counts_entries(catalog, point) && !strstr(type->name, "%return");
}

static uint64_t function_key(const struct point *point)
{
    return point->symbol ? hash_bytes(point->symbol, strlen(point->symbol)) + point->object : 0;
}

/* A function that a glob found has no file, so the first probed line of its code stands in. */
static struct map first_lines(const struct catalog *catalog)
{
    struct map lines = {0};
    for (uint32_t id = 1; id < catalog_point_end(catalog); id++) {
        const struct point *point = catalog_point(catalog, id);
        if (!point->symbol || !counts_a_line(catalog, point))
            continue;
        const struct point *first = map_get_pointer(&lines, function_key(point));
        if (!first || point->address.value < first->address.value)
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
    VECTOR_SORT(&hits, compare_hits);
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
    /* Readers drop a file without lines, so then each function stands for its first. */
    size_t skipped = functions < count ? functions : 0;
    write_lines(printer, hits + skipped, count - skipped);
    printer_line(printer, STYLE_PLAIN, "end_of_record");
}

struct sonde_error *export_lcov(const struct export_job *job)
{
    const struct catalog *catalog = job->stream->catalog;
    SCOPED_FREE count_list counts = {0};
    TRY(destination_consume(job->destination, job->stream, count_batch, &counts));
    SCOPED_FREE hit_list hits = collect_hits(catalog, &counts);
    if (!hits.count)
        return error_hint(error_new("the recording has no probes on source lines"),
                          "Probe every line of a program built with -g: -P '*.c:*'");
    join_hits(&hits);
    for (size_t first = 0, end = 0; first < hits.count; first = end) {
        const char *file = hits.items[first].file;
        while (end < hits.count && strcmp(hits.items[end].file, file) == 0)
            end++;
        write_file(job->printer, catalog, &hits.items[first], end - first);
    }
    return NULL;
}
