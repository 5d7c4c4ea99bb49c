#include "spec/labels.h"

#include "base/text.h"

/* Whether all that `narrow` matches is matched by `wide`, as far as their texts show. */
static bool pattern_covers(const struct pattern *wide, const struct pattern *narrow)
{
    if (!wide->text || !narrow->text)
        return wide->text == narrow->text;
    return strcmp(wide->text, narrow->text) == 0 ||
           (wide->is_glob && pattern_matches(wide, narrow->text));
}

static bool place_covers(const struct place *wide, const struct place *narrow)
{
    bool is_one_of_its_lines =
        wide->kind == PLACE_EVERY_LINE && wide->source.text && narrow->kind == PLACE_SOURCE_LINE;
    return wide->trigger == narrow->trigger &&
           (is_one_of_its_lines ||
            (wide->kind == narrow->kind && wide->number == narrow->number)) &&
           pattern_covers(&wide->function, &narrow->function) &&
           pattern_covers(&wide->source, &narrow->source) &&
           pattern_covers(&wide->text, &narrow->text) &&
           pattern_covers(&wide->provider, &narrow->provider) &&
           pattern_covers(&wide->marker, &narrow->marker);
}

static bool covers(const struct probe *wide, const struct probe *narrow)
{
    return place_covers(&wide->place, &narrow->place) &&
           (!wide->object.text || !narrow->object.text ||
            pattern_covers(&wide->object, &narrow->object));
}

/* Its arguments and its condition, as they were typed. */
static const char *text_after_place(const struct probe *probe)
{
    const char *rest = probe->text + probe->place.span.start + probe->place.span.length;
    return rest + strspn(rest, " \t");
}

/* `position` counts the run's definitions from 1. */
static void give_label(struct probe_list *list, struct probe *probe, size_t position,
                       const struct probe *other)
{
    const char *rest = text_after_place(probe);
    SCOPED_FREE char *number = text_format("#%zu", position);
    if (probe->event && !(other->event && strcmp(probe->event, other->event) == 0))
        probe->label = probe->label ? probe->label : probe->event;
    else if (*rest && strcmp(rest, text_after_place(other)) != 0)
        probe->label = probe->label ? probe->label : rest;
    else
        probe->label = pool_text(&list->pool, number, strlen(number));
}

static void compare_with(struct probe_list *list, size_t index, struct probe *probe)
{
    struct probe *earlier = (struct probe *)list->probes.items[index];
    bool is_narrower = covers(earlier, probe);
    if (!is_narrower && !covers(probe, earlier))
        return;
    if (is_narrower || probe->event)
        give_label(list, probe, list->probes.count + 1, earlier);
    if (!is_narrower || earlier->event)
        give_label(list, earlier, index + 1, probe);
}

static bool is_wide(const struct place *place)
{
    return place->kind == PLACE_EVERY_LINE || place->function.is_glob || place->source.is_glob ||
           place->provider.is_glob || place->marker.is_glob;
}

/* A file may have thousands of definitions, so those for one place each are found by its text. */
void label_overlapping_probes(struct probe_list *list, struct probe *probe)
{
    const struct place *place = &probe->place;
    if (is_wide(place)) {
        for (size_t i = 0; i < list->probes.count; i++)
            compare_with(list, i, probe);
        VECTOR_PUSH(&list->wide, list->probes.count);
        return;
    }
    VECTOR_EACH (index, &list->wide)
        compare_with(list, *index, probe);
    uint64_t key = hash_bytes(probe->text + place->span.start, place->span.length);
    for (uint64_t position; (position = map_get(&list->by_place, key)); key++)
        compare_with(list, position - 1, probe);
    map_put(&list->by_place, key, list->probes.count + 1);
}
