#include "source/script/source.h"

#include "base/page.h"
#include "engine/reader/stacks.h"
#include "source/script/hooks.h"
#include "source/script/spaces.h"
#include "source/script/threads.h"

#define RING_SIZE (4 << 20)

static void read_stack(struct script_source_state *source, struct interpreter *interpreter,
                       const struct lane *lane, struct cursor *words)
{
    uint64_t number = cursor_u64(words);
    /* The thread's other stacks are each told as a change to the last, so this one is kept apart.
     */
    struct strand own = {.pid = lane->strand->pid};
    struct lane apart = {.image = lane->image, .strand = &own};
    uint32_t stack = interpret_stack(interpreter, &apart, words, &(struct known_space){0});
    VECTOR_FREE(&own.stack);
    map_put(&source->stacks, number, (uint64_t)stack + 1);
}

static bool interpret(struct inner_source *inner, struct interpreter *interpreter,
                      const struct lane *lane, uint32_t word, struct cursor data)
{
    struct script_source_state *source = script_source_of(inner);
    word_vector *hits = &source->hits;
    size_t start = hits->count;
    (void)word;
    VECTOR_RESERVE(hits, 2 + cursor_left(&data) / sizeof(uint64_t));
    hits->count += 2;
    while (cursor_left(&data) && !data.failed) {
        const uint8_t *first = data.at;
        /* Each action is its number, how many words it has, and those. */
        uint32_t number = cursor_u32(&data), count = cursor_u32(&data);
        struct cursor words = cursor_part(&data, (uint64_t)count * sizeof(uint64_t));
        if (number == ACTION_OF_STACK && inner->area_size)
            read_stack(source, interpreter, lane, &words);
        else if (!script_action(source->machine->script, number))
            cursor_fail(&words);
        data.failed |= words.failed;
        if (data.failed || number == ACTION_OF_STACK)
            continue;
        memcpy(hits->items + hits->count, first, (1 + (size_t)count) * sizeof(uint64_t));
        hits->count += 1 + count;
    }
    hits->items[start] = interpreter->sink.time;
    hits->items[start + 1] = hits->count - start - 2;
    return !data.failed;
}

#define ACTIONS_EACH(at, first, end) \
    for (const uint64_t *at = (first); (at) < (end); (at) += 1 + (*(at) >> 32))

static const struct script_map *map_of(const struct machine *machine, const uint64_t *action)
{
    return script_action(machine->script, (uint32_t)*action)->map;
}

/* No other hit comes between the actions of one, so print and then clear lose nothing. */
bool script_source_serve_hit(struct script_source_state *source, uint64_t time)
{
    struct machine *machine = source->machine;
    if (source->next_hit == source->hits.count)
        source->next_hit = source->hits.count = 0;
    if (!source->hits.count || source->hits.items[source->next_hit] > time)
        return false;
    const uint64_t *first = source->hits.items + source->next_hit + 2, *end = first + first[-1];
    source->next_hit = (size_t)(end - source->hits.items);
    bool needs_caches = false;
    ACTIONS_EACH(at, first, end)
    needs_caches |= map_of(machine, at) && map_of(machine, at)->is_cached;
    if (needs_caches)
        script_source_gather(source);
    ACTIONS_EACH(at, first, end)
    if (map_of(machine, at))
        machine_lock(machine, map_of(machine, at)->number);
    ACTIONS_EACH(at, first, end)
    machine_act(machine, (uint32_t)*at, at + 1, *at >> 32);
    ACTIONS_EACH(at, first, end)
    if (map_of(machine, at))
        machine_unlock(machine, map_of(machine, at)->number);
    return true;
}

static const struct inner_source_operations operations = {
    .plan_module = script_note_module,
    .plan_want = script_plan_want,
    .share = script_share_store,
    .begin_lane = script_begin_lane,
    .settle = script_settle_hit,
    .answer = script_follow_tail,
    .interpret = interpret,
    .close_window = script_close_window,
    .end_lane = script_end_lane,
    .end_image = script_end_image,
};

void script_source_init(struct script_source_state *source, const struct script *script,
                        struct machine *machine)
{
    *source = (struct script_source_state){
        {&operations, INNER_SOURCE_SCRIPT,
         script->names_code ? offsetof(struct stack_area, heap) : 0, RING_SIZE,
         .block_size = (uint32_t)align_up(sizeof(struct script_thread), PAGE)},
        machine,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
}

void script_source_free(struct script_source_state *source)
{
    VECTOR_FREE(&source->lanes);
    VECTOR_EACH (space, &source->spaces)
        VECTOR_FREE(&space->loads);
    VECTOR_FREE(&source->spaces);
    pool_free(&source->programs);
    VECTOR_FREE(&source->hits);
    map_free(&source->stacks);
    map_free(&source->late_actions);
}
