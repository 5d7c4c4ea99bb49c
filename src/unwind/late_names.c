#include "unwind/late_names.h"

#include "base/buffer.h"
#include "unwind/generated.h"

/* Beyond this, events get the names that there are by then. */
#define MOST_HELD_BYTES ((size_t)64 << 20)
#define EVENTS_A_BATCH 4096

struct late_names {
    struct catalog *catalog;
    atomic_bool is_allowed;
    atomic_bool has_promised;
    pthread_mutex_t lock; /* guards `maps` */
    struct map maps;      /* by the object of a process's promises: a struct jit_map */

    VECTOR(struct event) events;
    size_t given;
    struct pool payloads;
    size_t bytes;
    bool is_due;
    bool has_ended;
    uint64_t watermark; /* of the latest batch that was held */
    uint64_t given_watermark;

    struct map points; /* of named code, by a hash of each */
    uint32_t points_seen;
    struct map plain_stacks; /* those without a promise */
    VECTOR(uint32_t) path;
};

struct late_names *late_names_new(struct catalog *catalog)
{
    struct late_names *late = NEW(struct late_names);
    late->catalog = catalog;
    pthread_mutex_init(&late->lock, NULL);
    return late;
}

void late_names_free(struct late_names *late)
{
    MAP_EACH (entry, &late->maps)
        jit_map_free(map_value_pointer(entry->value));
    map_free(&late->maps);
    map_free(&late->points);
    map_free(&late->plain_stacks);
    VECTOR_FREE(&late->events);
    VECTOR_FREE(&late->path);
    pool_free(&late->payloads);
    free(late);
}

void late_names_allow(struct late_names *late)
{
    late->is_allowed = !late->is_due;
}

uint32_t late_names_promise(struct late_names *late, const struct jit_map *map, pid_t pid,
                            struct live_address address)
{
    if (!late || !late->is_allowed)
        return 0;
    SCOPED_FREE char *path = text_format("[jit of %d]", pid);
    uint32_t object = catalog_intern_object(late->catalog, path, NULL);
    pthread_mutex_lock(&late->lock);
    if (!map_get(&late->maps, object))
        map_put_pointer(&late->maps, object, jit_map_twin(map));
    pthread_mutex_unlock(&late->lock);
    late->has_promised = true;
    return catalog_intern_frame(late->catalog, &(struct frame){FILE_ADDRESS(address.value),
                                                               UNNAMED_CODE, .object = object});
}

void late_names_hold(struct late_names *late, struct batch *batch)
{
    if (!late->has_promised) {
        late->given_watermark = batch->watermark;
        return;
    }
    if (late->given == late->events.count) {
        late->given = late->events.count = 0;
        pool_free(&late->payloads);
    }
    for (size_t i = 0; i < batch->event_count; i++) {
        struct event event = batch->events[i];
        if (event.payload_size)
            event.payload = pool_copy(&late->payloads, event.payload, event.payload_size);
        late->bytes += sizeof event + event.payload_size;
        VECTOR_PUSH(&late->events, event);
    }
    late->watermark = batch->watermark;
    late->has_ended = batch->last;
    late->is_due = batch->last || late->bytes > MOST_HELD_BYTES;
    late->is_allowed = late->is_allowed && !late->is_due;
    batch->event_count = 0;
    batch->watermark = late->given_watermark;
    batch->last = false;
}

static uint32_t redeem_frame(struct late_names *late, uint32_t id, uint64_t time)
{
    const struct frame *frame = catalog_frame(late->catalog, id);
    struct jit_map *map = map_get_pointer(&late->maps, frame->object);
    if (!map)
        return id;
    uint32_t named = jit_map_frame(map, LIVE_ADDRESS(frame->address.value), time);
    return named ? named : generated_unnamed_frame(late->catalog);
}

static uint32_t redeem_stack(struct late_names *late, uint32_t stack, uint64_t time)
{
    if (map_get(&late->plain_stacks, stack))
        return stack;
    struct catalog *catalog = late->catalog;
    size_t changed = 0;
    uint32_t root = stack;
    late->path.count = 0;
    for (uint32_t at = stack; at; at = catalog_stack(catalog, at)->caller) {
        const struct stack_node *node = catalog_stack(catalog, at);
        VECTOR_PUSH(&late->path, redeem_frame(late, node->frame, time));
        if (*VECTOR_LAST(&late->path) != node->frame) {
            changed = late->path.count;
            root = node->caller;
        }
    }
    if (!changed)
        map_put(&late->plain_stacks, stack, true);
    while (changed)
        root = generated_intern_stack(catalog, late->path.items[--changed], root);
    return root;
}

static uint64_t key_of(const struct point *point)
{
    const uint64_t identity[] = {point->type, point->object, (uintptr_t)point->symbol,
                                 (uintptr_t)point->file};
    return hash_bytes(identity, sizeof identity);
}

/* A source may have made the point already, for a sample that it could name at once. */
static uint32_t point_of_frame(struct late_names *late, uint32_t type, const struct frame *frame)
{
    for (; late->points_seen < catalog_point_end(late->catalog); late->points_seen++) {
        const struct point *point = catalog_point(late->catalog, late->points_seen);
        if (point->implicit)
            map_put(&late->points, key_of(point), late->points_seen);
    }
    struct point wanted = {frame->address,          frame->symbol, frame->file,
                           .object = frame->object, .type = type,  .implicit = true};
    uint32_t id = (uint32_t)map_get(&late->points, key_of(&wanted));
    return id ? id : catalog_add_point(late->catalog, &wanted);
}

static void redeem(struct late_names *late, struct event *event)
{
    const struct point *point = catalog_point(late->catalog, event->point);
    event->stack = redeem_stack(late, event->stack, event->time);
    event->frame = redeem_frame(late, event->frame, event->time);
    if (map_get(&late->maps, point->object))
        event->point =
            point_of_frame(late, point->type, catalog_frame(late->catalog, event->frame));
}

bool late_names_give(struct late_names *late, struct batch *out)
{
    size_t left = late->events.count - late->given, count = MIN(left, EVENTS_A_BATCH);
    if (!late->is_due || (!left && !late->has_ended && late->given_watermark == late->watermark))
        return false;
    struct event *events = count ? late->events.items + late->given : NULL;
    pthread_mutex_lock(&late->lock);
    for (size_t i = 0; i < count; i++)
        redeem(late, &events[i]);
    pthread_mutex_unlock(&late->lock);
    late->given += count;
    late->given_watermark = count < left ? events[count - 1].time : late->watermark;
    *out = (struct batch){events, count, .watermark = late->given_watermark,
                          .last = late->has_ended && count == left};
    return true;
}
