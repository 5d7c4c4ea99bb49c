#include "output/builds.h"

#include "unwind/source_index.h"

struct object *builds_open(const struct catalog_object *recorded)
{
    struct object *object = NULL;
    if (!recorded->path || recorded->path[0] != '/')
        return NULL;
    sonde_error_free(object_open(recorded->path, &object));
    const char *build_id = object ? object_build_id(object) : NULL;
    if (object && strcmp(build_id ? build_id : "", recorded->build_id ? recorded->build_id : ""))
        object_close(TAKE(object));
    return object;
}

time_t builds_time_of(const struct catalog_object *recorded)
{
    struct object *object = builds_open(recorded);
    struct stat status;
    time_t time = object && stat(recorded->path, &status) == 0 ? status.st_mtime : 0;
    if (object)
        object_close(object);
    return time;
}

struct build {
    bool was_tried;
    struct object *object;
    struct source_index *index; /* NULL without debug information */
};

/* Without a build id, only the name at its address shows that a function is still the same. */
static bool still_has(struct object *object, const struct point *point)
{
    if (object_build_id(object))
        return true;
    const struct function *function = object_function_at(object, point->address);
    const char *name = function ? object_function_name(object, function) : NULL;
    return name && point->symbol && function->address.value == point->address.value &&
           strcmp(name, point->symbol) == 0;
}

static void locate(struct catalog *catalog, struct build *build, uint32_t id)
{
    const struct point *point = catalog_point(catalog, id);
    if (!build->was_tried) {
        build->was_tried = true;
        build->object = builds_open(catalog_object(catalog, point->object));
        if (build->object && object_dwarf(build->object))
            build->index = source_index_new(build->object);
    }
    if (!build->index || !still_has(build->object, point))
        return;
    size_t count;
    const struct source_place *start = source_index_find(build->index, point->address, &count);
    if (start->file)
        catalog_locate_point(catalog, id, start->file, start->line);
}

void builds_locate_functions(const struct place_table *places, struct catalog *catalog)
{
    uint32_t object_end = catalog_object_end(catalog);
    SCOPED_FREE struct build *builds = NEW_ARRAY(struct build, object_end);
    VECTOR_EACH (place, &places->places) {
        if (place->origin != ORIGIN_PROBED_FUNCTION || place->side != places->side)
            continue;
        const struct point *point = catalog_point(catalog, place->id);
        if (!point->line && point->object && point->object < object_end)
            locate(catalog, &builds[point->object], place->id);
    }
    for (uint32_t id = 0; id < object_end; id++) {
        if (builds[id].index)
            source_index_free(builds[id].index);
        if (builds[id].object)
            object_close(builds[id].object);
    }
}
