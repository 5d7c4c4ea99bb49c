#include "analysis/flame/place_table.h"

#include "stream/names.h"

#include <inttypes.h>

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

/* Places come in runs from one object and file, which then share a copy. */
static const char *keep_text(struct place_table *table, const char *text, const char *previous)
{
    if (same_text(text, previous))
        return previous;
    return text ? pool_text(&table->pool, text, strlen(text)) : NULL;
}

static const char *object_identity(const struct place_table *table, const struct flame_place *place)
{
    if (!table->one_program || !place->object)
        return place->object;
    return place->kind == CODE_PROGRAM ? "" : path_file_name(place->object);
}

/* Two builds have their functions at other addresses, and perhaps in other files. */
static bool are_twins(const struct place_table *table, const struct flame_place *a,
                      const struct flame_place *b)
{
    if (table->one_program)
        return false;
    return a->home && b->home ? strcmp(a->home, b->home) != 0
                              : a->entry && b->entry && a->entry != b->entry;
}

static bool same_place(const struct place_table *table, const struct flame_place *a,
                       const struct flame_place *b, bool is_line)
{
    return a->inlined == b->inlined && strcmp(a->name, b->name) == 0 &&
           same_text(object_identity(table, a), object_identity(table, b)) &&
           (!is_line || (a->line == b->line && same_text(a->file, b->file)));
}

/* A function keeps the first file and line that it was seen with. */
static uint32_t intern(struct place_table *table, struct flame_place place, bool is_line)
{
    uint64_t key = hash_bytes(place.name, strlen(place.name));
    if (is_line)
        key = hash_number(key + place.line);
    bool has_twin = false;
    for (uint32_t id; (id = (uint32_t)map_get(&table->index, key)); key++) {
        if (!same_place(table, place_at(table, id), &place, is_line))
            continue;
        if (is_line || !are_twins(table, place_at(table, id), &place))
            return id;
        has_twin = true;
    }
    /* Other tools know a function by its name and its file. */
    SCOPED_FREE char *address = has_twin && !place.file && place.object
                                    ? text_format("%s[+0x%" PRIx64 "]", place.object, place.entry)
                                    : NULL;
    place.file = address ? address : place.file;

    uint32_t id = (uint32_t)table->places.count;
    const struct flame_place *previous = VECTOR_LAST(&table->places);
    place.name = keep_text(table, place.name, previous->name);
    place.object = keep_text(table, place.object, previous->object);
    place.file = keep_text(table, place.file, previous->file);
    place.home = place.home ? place.file : NULL;
    place.function = place.function ? place.function : id;
    VECTOR_PUSH(&table->places, place);
    map_put(&table->index, key, id);
    return id;
}

uint32_t place_named(struct place_table *table, const char *name, enum code_kind kind)
{
    return intern(table, (struct flame_place){.name = name, .kind = kind}, false);
}

void place_table_init(struct place_table *table)
{
    *table = (struct place_table){0};
    VECTOR_PUSH(&table->places, (struct flame_place){.name = "all"});
    place_named(table, "[rare paths]", CODE_OTHER);
}

void place_table_use(struct place_table *table, const struct catalog *catalog)
{
    place_cache *caches[] = {&table->frames, &table->frame_lines, &table->functions, &table->events,
                             &table->lines};
    for (size_t i = 0; i < COUNT_OF(caches); i++)
        VECTOR_FREE(caches[i]);
    table->catalog = catalog;
}

void place_table_free(struct place_table *table)
{
    place_table_use(table, NULL);
    VECTOR_FREE(&table->places);
    map_free(&table->index);
    buffer_free(&table->scratch);
    pool_free(&table->pool);
}

static enum code_kind kind_of_object(const char *path)
{
    if (!path)
        return CODE_OTHER;
    const char *name = path_file_name(path);
    if (strstr(name, ".so") || strcmp(name, "[vdso]") == 0)
        return CODE_LIBRARY;
    bool kernel = *name == '[' || strcmp(path, "kernel") == 0 || strstr(name, "vmlinux") ||
                  strstr(name, ".ko");
    return kernel ? CODE_KERNEL : CODE_PROGRAM;
}

static uint32_t find_frame(struct place_table *table, uint32_t id)
{
    const struct frame *frame = catalog_frame(table->catalog, id);
    const char *object = catalog_object(table->catalog, frame->object)->path;
    struct flame_place place = {
        .name = frame_symbol_name(table->catalog, id, false, &table->scratch),
        .object = object,
        .file = frame->file,
        .home = frame_home(frame),
        .kind = frame->flags & FRAME_KERNEL ? CODE_KERNEL : kind_of_object(object),
    };
    place.function = intern(table, place, false);
    if (!table->by_line)
        return place.function;
    place.line = frame->line;
    place.inlined = frame->flags & FRAME_INLINED;
    return intern(table, place, true);
}

static struct flame_place place_in_point(const struct place_table *table, uint32_t id,
                                         const char *name)
{
    const struct point *point = catalog_point(table->catalog, id);
    const char *object = catalog_object(table->catalog, point->object)->path;
    const struct event_type *type = catalog_type(table->catalog, point->type);
    bool is_function = type->role == ROLE_CALL || type->role == ROLE_COUNTER ||
                       (type->naming == NAMING_BY_SYMBOL && !*type->name);
    return (struct flame_place){name,
                                object,
                                point->file,
                                point->line,
                                .home = is_function ? point->file : NULL,
                                .entry = is_function ? point->address.value : 0,
                                .kind = kind_of_object(object)};
}

static uint32_t with_mark_of(struct place_table *table, uint32_t point, uint32_t place)
{
    if (place != PLACE_ROOT)
        table->places.items[place].approximate |= catalog_point(table->catalog, point)->approximate;
    return place;
}

static const char *with_label_of(struct place_table *table, uint32_t point, const char *name)
{
    uint32_t type = catalog_point(table->catalog, point)->type;
    return name_with_label(name, catalog_type(table->catalog, type), &table->scratch);
}

static uint32_t find_event(struct place_table *table, uint32_t point)
{
    const char *name = point_event_name(table->catalog, point, &table->scratch);
    name = with_label_of(table, point, name);
    return with_mark_of(table, point, intern(table, place_in_point(table, point, name), false));
}

static uint32_t find_function(struct place_table *table, uint32_t point)
{
    const char *name = point_symbol_name(table->catalog, point, &table->scratch);
    uint32_t type = catalog_point(table->catalog, point)->type;
    if (name && catalog_type(table->catalog, type)->role == ROLE_CALL)
        name = with_label_of(table, point, name);
    return name ? intern(table, place_in_point(table, point, name), false)
                : find_event(table, point);
}

static uint32_t intern_line(struct place_table *table, const char *file, uint32_t line)
{
    if (!file || !line)
        return PLACE_ROOT;
    return intern(table, (struct flame_place){.name = "", .file = file, .line = line}, true);
}

static uint32_t find_point_line(struct place_table *table, uint32_t id)
{
    const struct point *point = catalog_point(table->catalog, id);
    return with_mark_of(table, id, intern_line(table, point->file, point->line));
}

static uint32_t find_frame_line(struct place_table *table, uint32_t id)
{
    const struct frame *frame = catalog_frame(table->catalog, id);
    return intern_line(table, frame->file, frame->line);
}

static inline uint32_t cached(struct place_table *table, place_cache *cache, uint32_t id,
                              uint32_t (*find)(struct place_table *table, uint32_t id))
{
    VECTOR_EXTEND(cache, (size_t)id + 1);
    if (UNLIKELY(!cache->items[id]))
        cache->items[id] = find(table, id);
    return cache->items[id];
}

uint32_t place_of_frame(struct place_table *table, uint32_t frame)
{
    return cached(table, &table->frames, frame, find_frame);
}

uint32_t place_of_point(struct place_table *table, uint32_t point)
{
    return cached(table, &table->functions, point, find_function);
}

uint32_t place_of_event(struct place_table *table, uint32_t point)
{
    return cached(table, &table->events, point, find_event);
}

uint32_t line_of_point(struct place_table *table, uint32_t point)
{
    return cached(table, &table->lines, point, find_point_line);
}

uint32_t line_of_frame(struct place_table *table, uint32_t frame)
{
    return cached(table, &table->frame_lines, frame, find_frame_line);
}
