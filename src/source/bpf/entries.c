/*
 * Brings the entries of the kernel's maps to the controller. What programs only add to is moved
 * there. Any other map is copied for each clause that uses it, and the changes are written back.
 */
#include "source/bpf/state.h"

#include <errno.h>
#include <sched.h>

enum {
    WORD = sizeof(uint64_t),
    BATCH_BYTES = 256 << 10,
    LEAST_BATCH = 64, /* entries; it must hold the fullest bucket */
};

static struct ebpf_tracer *tracer_of(struct machine_partner *partner)
{
    return CONTAINER_OF(partner, struct ebpf_tracer, partner);
}

/*
 * A CPU skips hits while a system call there is using a map, even if the kernel has preempted that
 * call to run the target. A real-time thread is not preempted so. Gives the policy to go back to,
 * or -1.
 */
static int keep_cpu(const struct ebpf_tracer *tracer)
{
    const int policy = tracer->is_started ? sched_getscheduler(0) : -1;
    const bool is_usual = policy == SCHED_OTHER || policy == SCHED_BATCH;
    return is_usual && sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}) == 0 ? policy
                                                                                        : -1;
}

static void share_cpu(const int *policy)
{
    if (*policy >= 0)
        sched_setscheduler(0, *policy, &(struct sched_param){0});
}

#define KEEP_CPU_IN_SCOPE(tracer) \
    SCOPED(share_cpu) __attribute__((unused)) const int policy_before_ = keep_cpu(tracer)

static size_t key_words_of(const struct ebpf_map *own)
{
    return own->shape.has_head + own->shape.key_words;
}

static void read_array(const struct ebpf_map *own, uint32_t side, size_t value_words,
                       word_vector *out)
{
    VECTOR_EXTEND(out, 1 + 2 * value_words);
    out->items[0] = side;
    bpf_map_lookup_elem(own->fd, &side, out->items + 1);
    bpf_map_update_elem(own->fd, &side, out->items + 1 + value_words, BPF_ANY);
    out->count = 1 + value_words;
}

/* Appends each key and its value. It goes by buckets, so it ends even if programs change the map.
 */
static void read_hash(struct ebpf_tracer *tracer, const struct ebpf_map *own, int fd,
                      size_t value_words, word_vector *out)
{
    const size_t key_words = key_words_of(own);
    const size_t room = MAX(BATCH_BYTES / WORD / (key_words + value_words), LEAST_BATCH);
    SCOPED_FREE uint64_t *keys = memory_resize(NULL, room * (key_words + value_words), WORD);
    uint64_t *values = keys + room * key_words, place = 0;
    for (int result = 0, round = 0; !result; round++) {
        uint32_t count = (uint32_t)room;
        result =
            bpf_map_lookup_batch(fd, round ? &place : NULL, &place, keys, values, &count, NULL);
        if (result && result != -ENOENT)
            return catalog_warn_of_omission(tracer->machine->catalog,
                                            "a map could not be read from the kernel: %s",
                                            strerror(-result));
        VECTOR_RESERVE(out, count * (key_words + value_words));
        for (size_t i = 0; i < count; i++, out->count += key_words + value_words) {
            memcpy(out->items + out->count, keys + i * key_words, key_words * WORD);
            memcpy(out->items + out->count + key_words, values + i * value_words,
                   value_words * WORD);
        }
    }
}

/* The controller's entry for one of the kernel's keys. */
static struct map_item make_entry(struct ebpf_tracer *tracer, const struct script_map *map,
                                  const struct ebpf_map *own, const uint64_t *key,
                                  size_t value_words)
{
    SCOPED_FREE word_vector packed = {0};
    const uint16_t bar = own->shape.has_head ? (uint16_t)(*key++ / 2) : 0;
    if (map->key)
        ebpf_pack(map->key, &key, &packed);
    struct map_item item =
        store_make(tracer->machine->thread,
                   &(struct map_key){map->number, bar, (uint32_t)packed.count, packed.items},
                   (uint32_t)value_words);
    if (!item.head)
        machine_count_trouble(tracer->machine, map->spot | TROUBLE_FULL_MAP, 1);
    return item;
}

static void add_cells(struct ebpf_tracer *tracer, const struct script_map *map,
                      const struct ebpf_map *own, const uint64_t *key)
{
    const uint32_t words = own->shape.value_words;
    const uint64_t *cell = key + key_words_of(own);
    struct map_item item = {0};
    for (unsigned cpu = 0; cpu < tracer->cpu_count; cpu++, cell += words) {
        if (!cell[0] && (words > 1 || item.head || own->shape.is_array))
            continue;
        if (!item.head && !(item = make_entry(tracer, map, own, key, words)).head)
            return;
        store_add(tracer->machine->thread, item, script_addition_for(map->kind, map->value),
                  cell[0], cell[words - 1] ^ ebpf_extreme_mask(map->kind));
    }
}

static void move_side(struct ebpf_tracer *tracer, size_t index, int fd, uint32_t side)
{
    const struct ebpf_map *own = &tracer->maps[index];
    const size_t value_words = (size_t)own->shape.value_words * tracer->cpu_count;
    SCOPED_FREE word_vector all = {0};
    KEEP_CPU_IN_SCOPE(tracer);
    if (own->shape.is_array)
        read_array(own, side, value_words, &all);
    else
        read_hash(tracer, own, fd, value_words, &all);
    for (size_t at = 0; at < all.count; at += key_words_of(own) + value_words) {
        if (all.items[at] % 2 != side)
            continue;
        add_cells(tracer, tracer->script->maps.items[index], own, all.items + at);
        if (!own->shape.is_array)
            bpf_map_delete_elem(fd, all.items + at);
    }
}

/* Programs are sent to the other side of each map first, so that no addition is lost. */
static void gather(struct machine_partner *partner)
{
    struct ebpf_tracer *tracer = tracer_of(partner);
    const uint32_t side = (uint32_t)tracer->control->side;
    bool has_turned = false;
    for (size_t i = 0; i < tracer->script->maps.count; i++) {
        if (tracer->maps[i].fd < 0 || tracer->script->maps.items[i]->is_mirrored)
            continue;
        if (!has_turned) {
            __atomic_store_n(&tracer->control->side, side ^ 1, __ATOMIC_SEQ_CST);
            ebpf_await_programs(tracer);
        }
        has_turned = true;
        move_side(tracer, i, tracer->maps[i].fd, side);
        if (tracer->maps[i].reserve_fd >= 0)
            move_side(tracer, i, tracer->maps[i].reserve_fd, side);
    }
    ebpf_read_ring(tracer);
}

static struct ebpf_map *mirror_of(struct ebpf_tracer *tracer, const struct script_map *map)
{
    if (!map || !map->is_mirrored)
        return NULL;
    struct ebpf_map *own = &tracer->maps[map->number % MAP_IS_PRIVATE - HIDDEN_MAP_COUNT];
    return own->fd >= 0 ? own : NULL;
}

static void pull(struct machine_partner *partner, const struct script_map *map)
{
    struct ebpf_tracer *tracer = tracer_of(partner);
    struct ebpf_map *own = mirror_of(tracer, map);
    if (!own || own->is_pulled)
        return;
    own->is_pulled = true;
    own->copy.count = 0;
    machine_empty_map(tracer->machine, map->number, false);
    const int policy = keep_cpu(tracer);
    read_hash(tracer, own, own->fd, own->shape.value_words, &own->copy);
    share_cpu(&policy);
    SCOPED_FREE word_vector value = {0};
    for (size_t at = 0; at < own->copy.count; at += key_words_of(own) + own->shape.value_words) {
        const uint64_t *flat = own->copy.items + at + key_words_of(own);
        value.count = 0;
        if (map->kind == MAP_PLAIN) {
            ebpf_pack(map->value, &flat, &value);
        } else {
            VECTOR_PUSH(&value, flat[0]);
            VECTOR_PUSH(&value, flat[0] ? flat[1] ^ ebpf_extreme_mask(map->kind) : 0);
        }
        struct map_item item = make_entry(tracer, map, own, own->copy.items + at, value.count);
        if (item.head)
            memcpy(item.value, value.items, value.count * WORD);
    }
    ebpf_read_ring(tracer);
}

/* Gives false if a text was cut. */
static bool flatten_entry(const struct script_map *map, const struct ebpf_map *own,
                          struct map_item item, word_vector *out)
{
    const uint64_t *key = item.key, *value = item.value;
    out->count = 0;
    if (own->shape.has_head)
        VECTOR_PUSH(out, item.bar * 2ULL);
    bool is_whole = !map->key || ebpf_flatten(map->key, &key, key + item.key_words, out);
    if (map->kind == MAP_PLAIN)
        return ebpf_flatten(map->value, &value, value + item.value_words, out) && is_whole;
    VECTOR_PUSH(out, value[0]);
    VECTOR_PUSH(out, value[0] ? value[1] ^ ebpf_extreme_mask(map->kind) : 0);
    return is_whole;
}

static void push(struct machine_partner *partner, const struct script_map *map)
{
    struct ebpf_tracer *tracer = tracer_of(partner);
    struct ebpf_map *own = mirror_of(tracer, map);
    if (!own || !own->is_pulled)
        return;
    own->is_pulled = false;
    const size_t key_size = key_words_of(own) * WORD;
    const size_t words = key_words_of(own) + own->shape.value_words;
    SCOPED(map_free) struct map pulled = {0};
    for (size_t at = 0; at < own->copy.count; at += words)
        map_put_pointer(&pulled, hash_bytes(own->copy.items + at, key_size), own->copy.items + at);
    SCOPED_FREE word_vector entry = {0};
    KEEP_CPU_IN_SCOPE(tracer);
    struct map_item item;
    for (uint64_t place = 0;
         (item = store_next(tracer->machine->thread, map->number, &place)).head;) {
        if (!flatten_entry(map, own, item, &entry))
            machine_count_trouble(tracer->machine, map->spot | TROUBLE_CUT, 1);
        const uint64_t *old =
            map_value_pointer(map_remove(&pulled, hash_bytes(entry.items, key_size)));
        if ((!old || memcmp(old, entry.items, words * WORD) != 0) &&
            bpf_map_update_elem(own->fd, entry.items, entry.items + key_words_of(own), BPF_ANY) !=
                0)
            machine_count_trouble(tracer->machine, map->spot | TROUBLE_FULL_MAP, 1);
    }
    MAP_EACH (gone, &pulled)
        bpf_map_delete_elem(own->fd, map_value_pointer(gone->value));
}

const struct machine_partner ebpf_partner = {gather, pull, push};
