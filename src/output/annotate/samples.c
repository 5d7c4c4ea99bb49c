#include "output/annotate/samples.h"

#include "analysis/line_points.h"

void code_samples_add(struct code_samples *samples, const struct batch *batch)
{
    if (!catalog_has_role(samples->catalog, ROLE_COUNTER))
        return;
    for (size_t i = 0; i < batch->event_count; i++) {
        const struct event *event = &batch->events[i];
        if (event->kind != EVENT_SAMPLE)
            continue;
        uint64_t key = (uint64_t)event->point << 32 | event->frame;
        if (!map_get(&samples->spot_index, key)) {
            VECTOR_PUSH(&samples->spots,
                        (struct sampled_spot){event->point, .frame = event->frame});
            map_put(&samples->spot_index, key, samples->spots.count);
        }
        const struct sample_weight one = {1, MAX(event->value, 1)};
        uint32_t type = catalog_point(samples->catalog, event->point)->type;
        VECTOR_EXTEND(&samples->of_types, (size_t)type + 1);
        sample_weight_add(&samples->of_types.items[type], one);
        sample_weight_add(&samples->spots.items[map_get(&samples->spot_index, key) - 1].weight,
                          one);
    }
}

void code_samples_add_hits(struct code_samples *samples, const struct batch *batch)
{
    VECTOR_EXTEND(&samples->hits, catalog_point_end(samples->catalog));
    for (size_t i = 0; i < batch->event_count; i++)
        samples->hits.items[batch->events[i].point] += batch->events[i].kind == EVENT_POINT;
    for (size_t i = 0; i < batch->total_count; i++)
        samples->hits.items[batch->totals[i].point] += batch->totals[i].count;
}

bool point_counts_runs(const struct catalog *catalog, uint32_t point)
{
    const struct point *item = catalog_point(catalog, point);
    const struct event_type *type = catalog_type(catalog, item->type);
    return counts_a_line(catalog, item) && !type->has_condition && !type->span;
}

static uint64_t line_key(const char *file, uint32_t line)
{
    return hash_bytes(file, strlen(file)) + line;
}

/* The points of one probe on a line are its copies, and add up. Two probes count the same runs. */
void code_samples_count_lines(struct code_samples *samples)
{
    struct catalog *catalog = samples->catalog;
    SCOPED(map_free) struct map by_probe = {0};
    VECTOR_EXTEND(&samples->hits, catalog_point_end(catalog));
    for (uint32_t id = 1; id < samples->hits.count; id++) {
        const struct point *point = catalog_point(catalog, id);
        if (!point_counts_runs(catalog, id))
            continue;
        uint64_t key = line_key(point->file, point->line);
        if (!map_get(&samples->line_index, key)) {
            VECTOR_PUSH(&samples->lines, (struct line_count){0});
            map_put(&samples->line_index, key, samples->lines.count);
        }
        uint64_t index = map_get(&samples->line_index, key), probe = index << 32 | point->type;
        uint64_t times = map_get(&by_probe, probe) + samples->hits.items[id];
        if (times)
            map_put(&by_probe, probe, times);
        struct line_count *line = &samples->lines.items[index - 1];
        line->times = MAX(line->times, times);
        line->is_approximate |= point->approximate;
        line->unarmed = line->unarmed ? line->unarmed : catalog_skip_reason(catalog, id);
    }
}

const struct line_count *code_samples_line(const struct code_samples *samples, const char *file,
                                           uint32_t line)
{
    uint64_t found = file ? map_get(&samples->line_index, line_key(file, line)) : 0;
    return found ? &samples->lines.items[found - 1] : NULL;
}

void code_samples_free(struct code_samples *samples)
{
    VECTOR_FREE(&samples->spots);
    VECTOR_FREE(&samples->of_types);
    VECTOR_FREE(&samples->hits);
    VECTOR_FREE(&samples->lines);
    map_free(&samples->spot_index);
    map_free(&samples->line_index);
}
