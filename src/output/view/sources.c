/* The text of the page's source files, and what must be said about their lines. */
#include "base/json.h"
#include "base/units.h"
#include "output/builds.h"
#include "output/source_files.h"
#include "output/view/column.h"
#include "output/view/page.h"

#define MOST_SOURCE_BYTES (8U << 20)

struct source_file {
    uint32_t path;
    uint32_t object; /* the path of one that has its code */
    bool is_of_program;
    double share; /* of all that each subject measures, added up */
};

typedef VECTOR(struct source_file) file_list;

/* A flame's leaves are often in a library, and the lines that matter are the program's own. */
static int most_wanted_first(const void *first, const void *second)
{
    const struct source_file *a = first;
    const struct source_file *b = second;
    int order = COMPARE(b->is_of_program, a->is_of_program);
    order = order ? order : COMPARE(b->share, a->share);
    return order ? order : COMPARE(a->path, b->path);
}

static void list_places(struct page *page, const struct flame *flame, file_list *files)
{
    const struct place_table *table = &page->flames->places;
    SCOPED_BUFFER scratch = {0};
    double whole = 0;
    VECTOR_EACH (node, &flame->nodes)
        whole += (double)MAX(node->own.value, node->own.count);
    VECTOR_EACH (node, &flame->nodes) {
        struct flame_place place = place_describe(table, node->place, &scratch);
        if (!place.file || !place.line || place_at(table, node->place)->side != table->side)
            continue;
        uint32_t path = page_path(page, place.file);
        VECTOR_EXTEND(files, (size_t)path + 1);
        struct source_file *file = &files->items[path];
        file->path = path;
        file->object = page_path(page, place.object);
        file->is_of_program = place.kind == CODE_PROGRAM && strncmp(place.file, "/usr/", 5) != 0;
        file->share += (double)MAX(node->own.value, node->own.count) / MAX(whole, 1);
    }
}

/* Returns why the text is left out, or NULL. */
static const char *read_source(const struct page *page, const char *path, size_t room,
                               struct buffer *text, time_t *modified)
{
    static const char *const problems[] = {
        [SOURCE_NOT_CODE] = "Its name is not that of a source file, so its text was left out.",
        [SOURCE_MISSING] = "The file was not there when the page was made.",
        [SOURCE_TOO_LARGE] = "The page had no room for its text.",
        [SOURCE_UNREADABLE] = "The file could not be read.",
    };
    if (page->options.no_source)
        return "The page was made with --no-source.";
    return problems[source_file_read(path, room, text, modified)];
}

/* `known` holds, by the number of an object's path, its time plus one. */
static time_t time_of_build(const struct page *page, uint32_t path, struct map *known)
{
    const struct catalog *catalog = page->stream->catalog;
    for (uint32_t id = 1; !map_get(known, path) && id < catalog_object_end(catalog); id++)
        if (catalog_object(catalog, id)->path == page->paths.items[path])
            map_put(known, path, (uint64_t)MAX(builds_time_of(catalog_object(catalog, id)), 0) + 1);
    return (time_t)MAX(map_get(known, path), 1) - 1;
}

static bool has_build(const struct catalog *catalog, const char *build_id)
{
    for (uint32_t id = 1; build_id && id < catalog_object_end(catalog); id++)
        if (catalog_object(catalog, id)->build_id &&
            strcmp(catalog_object(catalog, id)->build_id, build_id) == 0)
            return true;
    return false;
}

static const char *doubt_about_changes(const struct page *page, uint32_t path)
{
    const struct catalog *catalog = page->stream->catalog;
    for (uint32_t id = 1; page->options.baseline && id < catalog_object_end(catalog); id++)
        if (catalog_object(catalog, id)->path == page->paths.items[path] &&
            !has_build(page->options.baseline->catalog, catalog_object(catalog, id)->build_id))
            return "The two builds differ, and lines are paired by their numbers: a line that has "
                   "moved shows a change that may not be real. Functions is not misled by that.";
    return NULL;
}

static void write_texts(struct page *page)
{
    SCOPED_FREE file_list files = {0};
    VECTOR_EACH (subject, &page->flames->subjects)
        list_places(page, &(*subject)->flame, &files);
    list_places(page, &page->stacks, &files);
    VECTOR_SORT(&files, most_wanted_first);

    struct buffer *out = &page->json;
    SCOPED(map_free) struct map build_times = {0};
    SCOPED_BUFFER text = {0};
    size_t room = MOST_SOURCE_BYTES;
    time_t run = date_of_run(page->stream), modified = 0;
    json_open_object(out, "sources");
    VECTOR_EACH (file, &files) {
        if (!file->path)
            continue;
        const char *problem =
            read_source(page, page->paths.items[file->path], room, &text, &modified);
        SCOPED_FREE char *key = text_format("%u", file->path);
        json_open_object(out, key);
        if (!problem) {
            json_bytes(out, "text", buffer_string(&text), text.size);
            room -= MIN(room, text.size);
            problem =
                doubt_about_text(modified, time_of_build(page, file->object, &build_times), run);
        }
        if (!problem)
            problem = doubt_about_changes(page, file->object);
        json_string(out, "problem", problem ? problem : "");
        json_close_object(out);
    }
    json_close_object(out);
}

static void write_unarmed_lines(struct page *page)
{
    const struct catalog *catalog = page->stream->catalog;
    struct column lines[] = {{.name = "file"}, {.name = "line"}, {.name = "reason"}};
    SCOPED(map_free) struct map reasons = {0};
    json_open_array(&page->json, "reasons");
    for (uint32_t id = 1; id < catalog_skipped_end(catalog); id++) {
        const struct skip *skip = catalog_skipped(catalog, id);
        const struct point *point = catalog_point(catalog, skip->point);
        if (!point->file || !point->line)
            continue;
        if (!map_get(&reasons, (uintptr_t)skip->reason)) {
            map_put(&reasons, (uintptr_t)skip->reason, reasons.count + 1);
            json_string(&page->json, NULL, skip->reason);
        }
        TABLE_ADD(lines, page_path(page, point->file), point->line,
                  map_get(&reasons, (uintptr_t)skip->reason) - 1);
    }
    json_close_array(&page->json);
    TABLE_WRITE(&page->json, "unarmed", lines);
}

/* Why a probed line with no events may have run all the same; or "". */
static const char *doubt_about_silence(const struct page *page)
{
    const struct sonde_stream *stream = page->stream;
    if (stream->lost)
        return "events were lost";
    if (stream->incomplete)
        return "the recording is incomplete";
    if (stream->is_excerpt)
        return "the page has only a part of the recording";
    if (catalog_number_property(stream->catalog, PROPERTY_OMISSIONS))
        return "the run left something out";
    for (uint32_t id = 1; id < catalog_type_end(stream->catalog); id++) {
        const struct event_type *type = catalog_type(stream->catalog, id);
        if (type->has_condition && type->role == ROLE_PLAIN)
            return "a probe has a condition";
    }
    return "";
}

void write_sources(struct page *page)
{
    write_texts(page);
    write_unarmed_lines(page);
    json_string(&page->json, "silenceDoubt", doubt_about_silence(page));
}
