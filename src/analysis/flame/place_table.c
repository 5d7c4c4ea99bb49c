#include "analysis/flame/place_table.h"

#include "stream/names.h"

struct place_name {
    const char *text;
    enum code_kind kind;
};

static const struct catalog *catalog_of(const struct place_table *table)
{
    return table->functions[table->side].catalog;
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

static struct flame_place describe_point(const struct catalog *catalog, uint32_t id,
                                         const char *name)
{
    const struct point *point = catalog_point(catalog, id);
    const char *object = catalog_object(catalog, point->object)->path;
    return (struct flame_place){name,
                                object,
                                point->file,
                                point->line,
                                .address = point->address.value,
                                .kind = kind_of_object(object)};
}

static struct flame_place describe_function(const struct function_table *functions, uint32_t id,
                                            struct buffer *scratch)
{
    const struct catalog *catalog = functions->catalog;
    const struct known_function *function = &functions->all.items[id];
    struct flame_place place =
        describe_point(catalog, function->point, function_name(functions, id, scratch));
    if (!function->frame)
        return place;
    const struct frame *frame = catalog_frame(catalog, function->frame);
    place.object = catalog_object(catalog, frame->object)->path;
    place.kind = frame->flags & FRAME_KERNEL ? CODE_KERNEL : kind_of_object(place.object);
    place.inlined = function->inlined;
    if (!place.file)
        place.file = function->home ? function->home : frame->file;
    return place;
}

static struct flame_place describe_entry(const struct place_table *table,
                                         const struct place_entry *entry, struct buffer *scratch)
{
    const struct function_table *functions = &table->functions[entry->side];
    const struct catalog *catalog = functions->catalog;
    if (entry->origin == ORIGIN_NAME) {
        const struct place_name *name = &table->names.items[entry->id];
        return (struct flame_place){name->text, .kind = name->kind};
    }
    if (entry->origin == ORIGIN_FUNCTION)
        return describe_function(functions, entry->id, scratch);
    if (entry->origin == ORIGIN_PROBED_FUNCTION || entry->origin == ORIGIN_EVENT) {
        const char *name = (entry->origin == ORIGIN_EVENT ? point_event_name : point_symbol_name)(
            catalog, entry->id, scratch);
        uint32_t type = catalog_point(catalog, entry->id)->type;
        return describe_point(catalog, entry->id,
                              name_with_label(name, catalog_type(catalog, type), scratch));
    }
    struct flame_place place = describe_entry(table, place_at(table, entry->function), scratch);
    bool of_frame = entry->origin == ORIGIN_LINE_OF_FRAME;
    place.file = of_frame ? catalog_frame(catalog, entry->id)->file
                          : catalog_point(catalog, entry->id)->file;
    place.line = of_frame ? catalog_frame(catalog, entry->id)->line
                          : catalog_point(catalog, entry->id)->line;
    return place;
}

struct flame_place place_describe(const struct place_table *table, uint32_t place,
                                  struct buffer *scratch)
{
    struct flame_place described = describe_entry(table, place_at(table, place), scratch);
    described.function = place_at(table, place)->function;
    described.line = place_at(table, place)->has_namesake ? 0 : described.line;
    return described;
}

static uint32_t add_entry(struct place_table *table, struct place_entry entry)
{
    uint32_t id = (uint32_t)table->places.count;
    entry.function = entry.function ? entry.function : id;
    entry.side = table->side;
    VECTOR_PUSH(&table->places, entry);
    return id;
}

/* A place that both sides of a comparison have is described by the newer one. */
static uint32_t intern(struct place_table *table, uint64_t key, struct place_entry entry)
{
    uint32_t id = (uint32_t)map_get(&table->index, key);
    if (!id) {
        id = add_entry(table, entry);
        map_put(&table->index, key, id);
    }
    struct place_entry *known = &table->places.items[id];
    if (known->side != table->side)
        *known = (struct place_entry){entry.id, known->function, entry.origin, table->side,
                                      .approximate = known->approximate};
    known->approximate |= entry.approximate;
    return id;
}

static uint64_t hash_text(const char *text)
{
    return hash_bytes(text, strlen(text));
}

/* For an id that has no place yet. */
static uint32_t find_place(struct place_table *table, struct place_entry entry)
{
    if (!table->by_name)
        return add_entry(table, entry);
    entry.side = table->side;
    struct flame_place place = describe_entry(table, &entry, &table->scratch);
    uint64_t identity[] = {hash_text(place.name), place.inlined, entry.origin};
    uint32_t id = intern(table, hash_bytes(identity, sizeof identity), entry);
    struct place_entry *known = &table->places.items[id];
    known->has_namesake |= describe_entry(table, known, &table->scratch).address != place.address;
    return id;
}

/* Two builds are often made in different folders. */
static uint32_t find_line(struct place_table *table, struct place_entry entry, const char *file,
                          uint32_t line)
{
    uint64_t identity[] = {entry.function, hash_text(table->by_name ? path_file_name(file) : file),
                           line, entry.origin};
    return intern(table, hash_bytes(identity, sizeof identity), entry);
}

uint32_t place_named(struct place_table *table, const char *name, enum code_kind kind)
{
    uint64_t key = hash_text(name);
    if (!map_get(&table->index, key)) {
        VECTOR_PUSH(&table->names, (struct place_name){name, kind});
        map_put(&table->index, key,
                add_entry(table, (struct place_entry){.id = (uint32_t)table->names.count - 1}));
    }
    return (uint32_t)map_get(&table->index, key);
}

void place_table_init(struct place_table *table, const struct catalog *catalog)
{
    *table = (struct place_table){0};
    function_table_init(&table->functions[0], catalog);
    VECTOR_PUSH(&table->names, (struct place_name){"all", CODE_OTHER});
    add_entry(table, (struct place_entry){0});
    place_named(table, "[rare paths]", CODE_OTHER);
    place_named(table, "[several]", CODE_OTHER);
}

static void forget_ids(struct place_table *table)
{
    VECTOR_FREE(&table->of_functions);
    VECTOR_FREE(&table->of_frames);
    VECTOR_FREE(&table->of_points);
    VECTOR_FREE(&table->of_events);
}

void place_table_turn(struct place_table *table, const struct catalog *catalog)
{
    forget_ids(table);
    table->side = 1;
    function_table_init(&table->functions[1], catalog);
}

void place_table_free(struct place_table *table)
{
    forget_ids(table);
    for (size_t side = 0; side < COUNT_OF(table->functions); side++)
        function_table_free(&table->functions[side]);
    VECTOR_FREE(&table->places);
    VECTOR_FREE(&table->names);
    map_free(&table->index);
    buffer_free(&table->scratch);
}

static inline uint32_t cached(struct place_table *table, place_cache *cache, uint32_t id,
                              uint32_t (*find)(struct place_table *table, uint32_t id))
{
    VECTOR_EXTEND(cache, (size_t)id + 1);
    if (UNLIKELY(!cache->items[id]))
        cache->items[id] = find(table, id);
    return cache->items[id];
}

static uint32_t find_function(struct place_table *table, uint32_t function)
{
    return find_place(table, (struct place_entry){function, .origin = ORIGIN_FUNCTION});
}

uint32_t place_of_function(struct place_table *table, uint32_t function)
{
    return cached(table, &table->of_functions, function, find_function);
}

uint32_t place_of_step(struct place_table *table, struct path_step step)
{
    uint32_t function = place_of_function(table, step.function);
    const struct frame *frame = catalog_frame(catalog_of(table), step.frame);
    if (!table->by_line || !frame->file || !frame->line)
        return function;
    return find_line(table,
                     (struct place_entry){step.frame, function, .origin = ORIGIN_LINE_OF_FRAME},
                     frame->file, frame->line);
}

static uint32_t find_frame(struct place_table *table, uint32_t frame)
{
    return place_of_step(
        table, (struct path_step){function_of_frame(place_functions(table), frame), frame});
}

uint32_t place_of_frame(struct place_table *table, uint32_t frame)
{
    return cached(table, &table->of_frames, frame, find_frame);
}

/* Whether the point's event is the call of its function, rather than something within that. */
static bool stands_for_function(const struct catalog *catalog, const struct point *point)
{
    const struct event_type *type = catalog_type(catalog, point->type);
    return (point->symbol || point->object) && !type->span &&
           (type->role == ROLE_CALL || (type->naming == NAMING_BY_SYMBOL && !*type->name));
}

static uint32_t find_point(struct place_table *table, uint32_t id)
{
    const struct point *point = catalog_point(catalog_of(table), id);
    if (stands_for_function(catalog_of(table), point))
        return find_place(table, (struct place_entry){id, .origin = ORIGIN_PROBED_FUNCTION,
                                                      .approximate = point->approximate});
    /* A span is no part of the function in which it happens to begin. */
    if ((!point->symbol && !point->object) || catalog_type(catalog_of(table), point->type)->span)
        return place_of_event(table, id);
    return place_of_function(table, function_of_point(place_functions(table), id));
}

uint32_t place_of_point(struct place_table *table, uint32_t point)
{
    return cached(table, &table->of_points, point, find_point);
}

static uint32_t find_event(struct place_table *table, uint32_t id)
{
    const struct point *point = catalog_point(catalog_of(table), id);
    if (stands_for_function(catalog_of(table), point))
        return place_of_point(table, id);
    return find_place(
        table, (struct place_entry){id, .origin = ORIGIN_EVENT, .approximate = point->approximate});
}

uint32_t place_of_event(struct place_table *table, uint32_t point)
{
    return cached(table, &table->of_events, point, find_event);
}

uint32_t line_of_point(struct place_table *table, uint32_t id)
{
    const struct point *point = catalog_point(catalog_of(table), id);
    if (!point->file || !point->line)
        return PLACE_ROOT;
    struct place_entry entry = {id, place_of_point(table, id), ORIGIN_LINE_OF_POINT,
                                .approximate = point->approximate};
    return find_line(table, entry, point->file, point->line);
}
