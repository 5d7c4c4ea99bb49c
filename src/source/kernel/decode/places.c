#include "source/kernel/decode/places.h"

#include "unwind/narrow.h"
#include "unwind/python_names.h"

void places_free(struct places *places)
{
    map_free(&places->function_points);
    map_free(&places->source_points);
    narrow_unwinder_free(places->narrow);
    VECTOR_FREE(&places->items);
}

static bool is_in_kernel(const struct sample *sample)
{
    return record_mode(sample->record) == PERF_RECORD_MISC_KERNEL;
}

/* The name for code that is not in the process's mappings, or NULL. */
static const char *name_of_elsewhere(const struct sample *sample)
{
    if (record_mode(sample->record) > PERF_RECORD_MISC_USER)
        return "[guest]";
    return sample->has_no_place && !is_in_kernel(sample) ? "[sonde]" : NULL;
}

static struct function_place function_of(struct places *places, const struct sample *sample)
{
    uint64_t ip = sample->ip;
    if (is_in_kernel(sample))
        return kernel_function(places->kernel, ip);
    if (name_of_elsewhere(sample))
        return (struct function_place){
            .symbol = name_of_elsewhere(sample),
            .object = catalog_intern_object(places->tasks->catalog, "[unknown]", NULL)};
    return space_function(sample->process->space, LIVE_ADDRESS(ip));
}

static uint32_t point_of_function(struct places *places, const struct point *point)
{
    struct catalog *catalog = places->tasks->catalog;
    if (!point->symbol || !point->file)
        return catalog_add_point(catalog, point);
    const uint64_t identity[] = {point->type, point->object, (uintptr_t)point->symbol,
                                 (uintptr_t)point->file};
    uint64_t key = hash_bytes(identity, sizeof identity);
    if (!map_get(&places->source_points, key))
        map_put(&places->source_points, key, catalog_add_point(catalog, point));
    return (uint32_t)map_get(&places->source_points, key);
}

uint32_t places_point(struct places *places, const struct sample *sample, uint32_t type)
{
    struct function_place place = function_of(places, sample);
    const uint64_t identity[] = {type, place.object, place.address.value, (uintptr_t)place.symbol,
                                 (uintptr_t)place.file};
    uint64_t key = hash_bytes(identity, sizeof identity);
    uint32_t id = (uint32_t)map_get(&places->function_points, key);
    if (id)
        return id;
    struct point point = {place.address, place.symbol,           place.file,
                          .type = type,  .object = place.object, .implicit = true};
    if (!is_in_kernel(sample) && !name_of_elsewhere(sample) &&
        space_has_code(sample->process->space, LIVE_ADDRESS(sample->ip), 1))
        space_describe_function(sample->process->space, LIVE_ADDRESS(sample->ip), &point);
    id = point_of_function(places, &point);
    map_put(&places->function_points, key, id);
    return id;
}

uint32_t places_frame(struct places *places, const struct sample *sample)
{
    if (name_of_elsewhere(sample))
        return 0;
    if (!is_in_kernel(sample))
        return space_frame(sample->process->space, LIVE_ADDRESS(sample->ip));
    const struct frame_list *list = kernel_frames(places->kernel, sample->ip, true);
    return list->frames[list->count - 1];
}

/* A call chain has a part for each level, and each part starts with a marker. */
static struct cursor part_of_chain(struct cursor chain, uint64_t marker)
{
    while (cursor_left(&chain) && cursor_u64(&chain) != marker)
        continue;
    struct cursor rest = chain;
    size_t size = 0;
    while (cursor_left(&rest) && cursor_u64(&rest) < (uint64_t)PERF_CONTEXT_MAX)
        size += sizeof(uint64_t);
    return cursor_part(&chain, size);
}

struct cursor places_kernel_chain(const struct sample *sample)
{
    return part_of_chain(sample->record->chain, PERF_CONTEXT_KERNEL);
}

static size_t chain_length(struct cursor part)
{
    return cursor_left(&part) / sizeof(uint64_t);
}

static void read_items(struct places *places, struct cursor part)
{
    places->items.count = 0;
    while (cursor_left(&part))
        VECTOR_PUSH(&places->items, cursor_u64(&part));
}

static uint32_t unwind(struct places *places, const struct sample *sample)
{
    struct space *space = sample->process->space;
    struct cursor stack = sample->stack;
    struct python_stack *python = sample->is_on_our_stack ? NULL : sample->python;
    if (sample->registers.word == sizeof(uint64_t))
        return space_unwind_with_python(space, sample->registers.values, stack.at,
                                        cursor_left(&stack), python);
    if (!places->narrow)
        places->narrow = narrow_unwinder_new();
    return narrow_unwind(places->narrow, space, &sample->registers, stack);
}

static uint32_t user_stack(struct places *places, const struct sample *sample)
{
    bool is_deferred = record_deferral(sample->record);
    read_items(places, is_deferred ? sample->record->deferred_chain
                                   : part_of_chain(sample->record->chain, PERF_CONTEXT_USER));
    if (sample->has_no_place || (is_deferred && !places->items.count))
        return namer_truncated(places->tasks->namer);
    if (!places->items.count)
        return sample->has_registers ? unwind(places, sample) : 0;
    places->items.items[0] |= STACK_EXACT;
    size_t count = places->items.count;
    size_t before = is_deferred ? 0 : chain_length(places_kernel_chain(sample));
    return space_stack(sample->process->space, places->items.items, count,
                       before + count == sample->record->chain_limit);
}

static uint32_t push_kernel_frames(struct places *places, struct cursor part, size_t hidden,
                                   uint32_t stack)
{
    read_items(places, part);
    for (size_t i = places->items.count; i-- > hidden;) {
        const struct frame_list *list = kernel_frames(places->kernel, places->items.items[i], !i);
        for (uint32_t j = 0; j < list->count; j++)
            stack = catalog_intern_stack(places->tasks->catalog, list->frames[j], stack);
    }
    return stack;
}

uint32_t places_stack(struct places *places, const struct sample *sample)
{
    struct cursor part = places_kernel_chain(sample);
    bool is_cut = chain_length(part) && chain_length(part) == sample->record->chain_limit;
    return push_kernel_frames(places, part, sample->hidden_frames,
                              is_cut ? namer_truncated(places->tasks->namer)
                                     : user_stack(places, sample));
}
