/* lcov's tracefile: how often each probed line and function ran, the unreached ones too. */
#include "output/export/format.h"
#include "stream/names.h"

#include <inttypes.h>

struct hit {
    const struct point *point;
    uint32_t id;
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
    int order = strcmp(a->point->file, b->point->file);
    order = order ? order : COMPARE(b->is_function, a->is_function);
    order = order ? order : COMPARE(a->point->line, b->point->line);
    return order ? order : COMPARE(a->point->type, b->point->type);
}

/* A point that could not be armed is left out: nothing is known of it. */
static hit_list collect_hits(const struct catalog *catalog, const count_list *counts)
{
    hit_list hits = {0};
    for (uint32_t id = 1; id < catalog_point_end(catalog); id++) {
        const struct point *point = catalog_point(catalog, id);
        const struct event_type *type = catalog_type(catalog, point->type);
        bool is_function =
            type->role == ROLE_CALL || (type->naming == NAMING_BY_SYMBOL && !*type->name);
        bool is_line = type->role == ROLE_PLAIN && !strstr(type->name, "%return");
        if (point->file && point->line && (is_function || is_line) &&
            !map_get(&catalog->skip_index, id))
            VECTOR_PUSH(&hits, (struct hit){point, id, id < counts->count ? counts->items[id] : 0,
                                            is_function});
    }
    VECTOR_SORT(&hits, compare_hits);
    return hits;
}

static bool same_line(const struct hit *a, const struct hit *b)
{
    return a->is_function == b->is_function && a->point->line == b->point->line &&
           strcmp(a->point->file, b->point->file) == 0;
}

/* The copies of a line add up within one probe; two probes of it each count the same runs. */
static void join_hits(hit_list *hits)
{
    size_t kept = 0;
    for (size_t first = 0, end; first < hits->count; first = end) {
        uint64_t most = 0, sum = 0;
        const struct hit *all = hits->items;
        for (end = first; end < hits->count && same_line(&all[first], &all[end]); end++) {
            bool same_probe = end > first && all[end].point->type == all[end - 1].point->type;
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
    const char *symbol = hit->point->symbol;
    name->size = 0;
    for (const char *at = symbol ? symbol : point_event_name(catalog, hit->id, &scratch); *at; at++)
        buffer_append(name, *at == ',' ? "，" : at, *at == ',' ? strlen("，") : 1);
    return buffer_string(name);
}

static void write_functions(struct printer *printer, const struct catalog *catalog,
                            const struct hit *hits, size_t count)
{
    SCOPED_BUFFER name = {0};
    size_t reached = 0;
    for (const struct hit *hit = hits; hit < hits + count; hit++)
        printer_line(printer, STYLE_PLAIN, "FN:%" PRIu32 ",%s", hit->point->line,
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
        printer_line(printer, STYLE_PLAIN, "DA:%" PRIu32 ",%" PRIu64, hit->point->line, hit->count);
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
    printer_line(printer, STYLE_PLAIN, "SF:%s", hits->point->file);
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
        const char *file = hits.items[first].point->file;
        while (end < hits.count && strcmp(hits.items[end].point->file, file) == 0)
            end++;
        write_file(job->printer, catalog, &hits.items[first], end - first);
    }
    return NULL;
}
