/* The page's places, and the paths and the text of the files that they are in. */
#include "base/json.h"
#include "output/view/column.h"
#include "output/view/page.h"
#include "spec/pattern.h"

#include <sys/stat.h>

#define MOST_SOURCE_BYTES (8U << 20)
#define MOST_FILE_BYTES (2U << 20)

uint32_t page_path(struct page *page, const char *path)
{
    if (!page->paths.count)
        VECTOR_PUSH(&page->paths, "");
    if (!path)
        return 0;
    path = catalog_string(page->stream->catalog, path);
    if (!map_get(&page->path_index, (uintptr_t)path)) {
        map_put(&page->path_index, (uintptr_t)path, page->paths.count);
        VECTOR_PUSH(&page->paths, path);
    }
    return (uint32_t)map_get(&page->path_index, (uintptr_t)path);
}

void write_places(struct page *page)
{
    static const char *const kinds[] = {[CODE_OTHER] = "other",
                                        [CODE_PROGRAM] = "program",
                                        [CODE_LIBRARY] = "library",
                                        [CODE_KERNEL] = "kernel"};
    SCOPED_BUFFER places = {0};
    struct buffer *out = &places;
    json_open_array(out, NULL);
    VECTOR_EACH (place, &page->flames->places.places) {
        json_open_array(out, NULL);
        json_string(out, NULL, place->name);
        json_unsigned(out, NULL, page_path(page, place->object));
        json_unsigned(out, NULL, page_path(page, place->file));
        json_unsigned(out, NULL, place->line);
        json_string(out, NULL, kinds[place->kind]);
        if (place->approximate)
            json_bool(out, NULL, true);
        json_close_array(out);
    }
    json_close_array(out);
    write_packed(&page->json, "places", &places);
    json_open_array(&page->json, "paths");
    VECTOR_EACH (path, &page->paths)
        json_string(&page->json, NULL, *path);
    json_close_array(&page->json);
}

struct source_file {
    uint32_t path;
    bool has_lines;
    uint64_t count;
};

static int busiest_first(const void *first, const void *second)
{
    const struct source_file *a = first;
    const struct source_file *b = second;
    return a->count != b->count ? COMPARE(b->count, a->count) : COMPARE(a->path, b->path);
}

static struct source_file *files_by_count(struct page *page)
{
    struct source_file *files = NEW_ARRAY(struct source_file, page->paths.count);
    VECTOR_EACH (subject, &page->flames->subjects) {
        if ((*subject)->heading.kind != SUBJECT_LINES)
            continue;
        VECTOR_EACH (node, &(*subject)->flame.nodes) {
            uint32_t path = page_path(page, place_at(&page->flames->places, node->place)->file);
            files[path] =
                (struct source_file){path, path != 0, files[path].count + node->own.count};
        }
    }
    qsort(files, page->paths.count, sizeof *files, busiest_first);
    return files;
}

/* A recording can name any file, and the page may be passed on: so only source code goes in. */
static bool read_source(const char *path, size_t room, struct buffer *text)
{
    struct stat status;
    text->size = 0;
    return has_source_suffix(path, strlen(path)) && stat(path, &status) == 0 &&
           S_ISREG(status.st_mode) && (size_t)status.st_size <= MIN(room, MOST_FILE_BYTES) &&
           buffer_read_file(text, path);
}

void write_sources(struct page *page, bool with_text)
{
    SCOPED_FREE struct source_file *files = files_by_count(page);
    SCOPED_BUFFER text = {0};
    size_t room = MOST_SOURCE_BYTES;
    json_open_object(&page->json, "sources");
    for (size_t i = 0; with_text && i < page->paths.count; i++) {
        if (!files[i].has_lines || !read_source(page->paths.items[files[i].path], room, &text))
            continue;
        SCOPED_FREE char *key = text_format("%u", files[i].path);
        json_bytes(&page->json, key, buffer_string(&text), text.size);
        room -= MIN(room, text.size);
    }
    json_close_object(&page->json);
}
