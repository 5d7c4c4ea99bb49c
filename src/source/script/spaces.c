#include "source/script/spaces.h"

#include "engine/plan/round.h"

#define ENDED_SPACES_A_SWEEP 32

static void add_load(struct script_source_state *source, struct script_space *space,
                     const struct module *module)
{
    VECTOR_EACH (load, &space->loads) {
        if (load->range.end.value <= module->range.start.value ||
            load->range.start.value >= module->range.end.value)
            continue;
        /* What threads have been told of the code there no longer holds. */
        source->machine->shared->reloads++;
        if (load->binary == module->binary && load->bias == module->bias &&
            load == VECTOR_LAST(&space->loads))
            return;
    }
    VECTOR_PUSH(&space->loads, (struct code_load){module->binary, module->bias, 0, module->range});
}

uint64_t script_space_of(struct script_source_state *source, struct image *image)
{
    uint64_t *number = &image->source_notes[INNER_SOURCE_SCRIPT];
    if (*number)
        return *number;
    VECTOR_PUSH(&source->spaces, (struct script_space){0});
    VECTOR_EACH (module, &image->modules)
        if ((*module)->has_source_hooks && source->machine->script->names_code)
            add_load(source, VECTOR_LAST(&source->spaces), *module);
    return *number = source->spaces.count;
}

void script_note_load(struct script_source_state *source, struct image *image, size_t module)
{
    bool was_known = image->source_notes[INNER_SOURCE_SCRIPT];
    uint64_t space = script_space_of(source, image);
    if (was_known || !source->machine->script->names_code)
        add_load(source, &source->spaces.items[space - 1], image->modules.items[module]);
}

struct code_load script_source_find_load(struct script_source_state *source, uint64_t space,
                                         uint64_t address)
{
    struct code_load found = {0};
    pthread_mutex_lock(&source->lock);
    if (space - 1 < source->spaces.count)
        VECTOR_EACH (load, &source->spaces.items[space - 1].loads)
            found = range_holds(load->range, LIVE_ADDRESS(address)) ? *load : found;
    pthread_mutex_unlock(&source->lock);
    return found;
}

struct code_load script_source_find_object(struct script_source_state *source, uint32_t object)
{
    struct code_load found = {0};
    pthread_mutex_lock(&source->lock);
    for (size_t i = 0; i < source->spaces.count && !found.binary; i++)
        VECTOR_EACH (load, &source->spaces.items[i].loads)
            found = load->binary->catalog_object == object ? *load : found;
    pthread_mutex_unlock(&source->lock);
    return found;
}

/*
 * Deletes the entries that belong to spaces which have ended. An entry's space is the word `index`
 * of its key, shifted right by `shift`.
 */
static void sweep_map(struct script_source_state *source, enum hidden_map map, uint32_t index,
                      unsigned shift)
{
    struct machine *machine = source->machine;
    struct map_item item;
    machine_lock(machine, map);
    pthread_mutex_lock(&source->lock);
    for (uint64_t place = 0; (item = store_next_of_any(machine->thread, map, &place)).head;) {
        uint64_t space = index < item.key_words ? item.key[index] >> shift : 0;
        if (space - 1 >= source->spaces.count || !source->spaces.items[space - 1].has_ended)
            continue;
        item.head->state = ENTRY_IS_PRESENT;
        store_delete(machine->thread, &(struct map_key){map, 0, item.key_words, item.key});
    }
    pthread_mutex_unlock(&source->lock);
    machine_unlock(machine, map);
}

void script_end_image(struct inner_source *inner, const struct image *image)
{
    struct script_source_state *source = script_source_of(inner);
    /* A process that has been let go may still be in a hook. */
    if (source->has_let_go)
        return;
    pthread_mutex_lock(&source->lock);
    source->spaces.items[image->source_notes[INNER_SOURCE_SCRIPT] - 1].has_ended = true;
    pthread_mutex_unlock(&source->lock);
    if (++source->ended_spaces % ENDED_SPACES_A_SWEEP)
        return;
    sweep_map(source, MAP_OF_CALLS, 0, 32);
    sweep_map(source, MAP_OF_TAILS, 1, 0);
}
