/* The page's places, and the paths of the objects and files that they are in. */
#include "base/json.h"
#include "output/view/column.h"
#include "output/view/page.h"

/* A place's flags, above its kind. viewer/src/model/places.js has the same numbers. */
enum {
    PLACE_IS_INLINED = 1 << 2,
    PLACE_IS_APPROXIMATE = 1 << 3,
    PLACE_IS_GONE = 1 << 4, /* only the older side of a comparison has it */
};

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
    const struct place_table *table = &page->flames->places;
    struct column places[] = {{.name = "object"},
                              {.name = "file"},
                              {.name = "line"},
                              {.name = "back"},
                              {.name = "flags"}};
    SCOPED_BUFFER names = {0};
    SCOPED_BUFFER scratch = {0};
    json_open_array(&names, NULL);
    for (uint32_t id = 0; id < table->places.count; id++) {
        const struct place_entry *entry = place_at(table, id);
        struct flame_place place = place_describe(table, id, &scratch);
        json_string(&names, NULL, place.function == id ? place.name : "");
        bool is_gone = entry->origin != ORIGIN_NAME && entry->side != table->side;
        TABLE_ADD(places, page_path(page, place.object), page_path(page, place.file), place.line,
                  id - place.function,
                  place.kind | (place.inlined ? PLACE_IS_INLINED : 0) |
                      (entry->approximate ? PLACE_IS_APPROXIMATE : 0) |
                      (is_gone ? PLACE_IS_GONE : 0));
    }
    json_close_array(&names);
    write_packed(&page->json, "names", &names);
    TABLE_WRITE(&page->json, "places", places);
    json_open_array(&page->json, "paths");
    VECTOR_EACH (path, &page->paths)
        json_string(&page->json, NULL, *path);
    json_close_array(&page->json);
}
