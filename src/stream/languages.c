#include "stream/languages.h"

#include <sonde/event.h>

static const struct {
    const char *name;
    const char *path;
} languages[] = {
    {LANGUAGE_PYTHON, "[" LANGUAGE_PYTHON "]"},
    {LANGUAGE_JAVA, "[" LANGUAGE_JAVA "]"},
    {LANGUAGE_JAVASCRIPT, "[" LANGUAGE_JAVASCRIPT "]"},
};

const char *language_of_path(const char *path)
{
    for (size_t i = 0; path && i < COUNT_OF(languages); i++)
        if (strcmp(path, languages[i].path) == 0)
            return languages[i].name;
    return NULL;
}

const char *sonde_place_language(const struct sonde_place *place)
{
    return language_of_path(place->object);
}

uint32_t catalog_language_object(struct catalog *catalog, const char *language)
{
    for (size_t i = 0; i < COUNT_OF(languages); i++)
        if (strcmp(language, languages[i].name) == 0)
            return catalog_intern_object(catalog, languages[i].path, NULL);
    return 0;
}

uint32_t catalog_language_frame(struct catalog *catalog, const char *language, const char *function,
                                const char *file, uint32_t line)
{
    return catalog_intern_frame(
        catalog, &(struct frame){.symbol = function,
                                 .file = file,
                                 .line = line,
                                 .object = catalog_language_object(catalog, language),
                                 .flags = FRAME_AT_HOME});
}

uint32_t stack_language_frame(const struct catalog *catalog, uint32_t stack)
{
    for (; stack && catalog->has_languages; stack = catalog_stack(catalog, stack)->caller)
        if (frame_language(catalog, catalog_stack(catalog, stack)->frame))
            return catalog_stack(catalog, stack)->frame;
    return 0;
}

static uint64_t hash_text(const char *text)
{
    return text ? hash_bytes(text, strlen(text)) : 0;
}

static uint64_t point_key(const struct point *point)
{
    const uint64_t identity[] = {point->type, point->object, hash_text(point->symbol),
                                 hash_text(point->file)};
    return hash_bytes(identity, sizeof identity);
}

/* The point for the samples of a frame's function; 0 if a recording has none. */
static uint32_t find_point(struct language_view *view, struct catalog *catalog, enum view_use use,
                           uint32_t type, const struct frame *frame)
{
    for (; view->points_seen < catalog_point_end(catalog); view->points_seen++) {
        const struct point *point = catalog_point(catalog, view->points_seen);
        if (catalog_object(catalog, point->object)->language)
            map_put(&view->points, point_key(point), view->points_seen);
    }
    struct point wanted = {.symbol = frame->symbol,
                           .file = frame->file,
                           .object = frame->object,
                           .type = type,
                           .implicit = true};
    uint32_t id = (uint32_t)map_get(&view->points, point_key(&wanted));
    return id || use == VIEW_OF_RECORDING ? id : catalog_add_point(catalog, &wanted);
}

static void move_sample(struct language_view *view, struct catalog *catalog, enum view_use use,
                        struct event *event)
{
    const struct point *point = catalog_point(catalog, event->point);
    uint32_t frame =
        catalog_stack(catalog, catalog_stack_without_interpreter(catalog, event->stack))->frame;
    if (!frame_language(catalog, frame) || catalog_object(catalog, point->object)->language)
        return;
    uint32_t moved = find_point(view, catalog, use, point->type, catalog_frame(catalog, frame));
    if (moved) {
        event->point = moved;
        event->frame = frame;
    }
}

void language_view_apply(struct language_view *view, struct catalog *catalog, enum view_use use,
                         struct batch *batch)
{
    view->events.count = 0;
    VECTOR_RESERVE(&view->events, batch->event_count);
    for (size_t i = 0; i < batch->event_count; i++) {
        struct event *event = &view->events.items[i];
        *event = batch->events[i];
        event->stack = catalog_stack_in_view(catalog, event->stack);
        if (event->kind == EVENT_SAMPLE)
            move_sample(view, catalog, use, event);
    }
    if (use != VIEW_FOR_RECORDER)
        batch->events = view->events.items;
}

void language_view_free(struct language_view *view)
{
    map_free(&view->points);
    VECTOR_FREE(&view->events);
}
