#include "output/trace/lines.h"

const char *lines_remember(struct lines *lines, struct map *cache, uint64_t key, size_t start)
{
    struct buffer *out = &lines->printer->text;
    char *text = pool_text(&lines->pool, buffer_string(out) + start, out->size - start);
    out->size = start;
    map_put_pointer(cache, key, text);
    return text;
}

void lines_forget_idle_threads(struct lines *lines)
{
    struct map holding = {0};
    MAP_EACH (entry, &lines->system_calls) {
        struct held_enter *held = map_value_pointer(entry->value);
        if (held->is_holding) {
            map_put_pointer(&holding, entry->key, held);
        } else {
            buffer_free(&held->payload);
            free(held);
        }
    }
    map_free(&lines->system_calls);
    lines->system_calls = holding;
}

void lines_free(struct lines *lines)
{
    map_free(&lines->point_texts);
    map_free(&lines->frame_texts);
    map_free(&lines->print_formats);
    pool_free(&lines->pool);
    buffer_free(&lines->scratch);
    buffer_free(&lines->held.payload);
    lines_forget_idle_threads(lines);
    map_free(&lines->system_calls);
    VECTOR_FREE(&lines->exit_fields);
}
