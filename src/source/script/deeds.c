/* What the controller does first about a script's action: the part that needs the maps. */
#include "source/script/machine.h"

static void append_words(word_vector *out, const uint64_t *words, size_t count)
{
    VECTOR_RESERVE(out, count);
    if (count)
        memcpy(out->items + out->count, words, count * sizeof *words);
    out->count += count;
}

static void copy_entries(struct machine *machine, uint16_t map)
{
    struct map_item item;
    for (uint64_t place = 0; (item = store_next(machine->thread, map, &place)).head;) {
        VECTOR_PUSH(&machine->deeds, entry_identity(item.key_words, item.bar, item.value_words));
        append_words(&machine->deeds, item.key, item.key_words + item.value_words);
    }
}

void machine_empty_map(struct machine *machine, uint16_t map, bool keeps_keys)
{
    struct map_item item;
    for (uint64_t place = 0; (item = store_next(machine->thread, map, &place)).head;) {
        if (keeps_keys)
            memset(item.value, 0, item.value_words * sizeof *item.value);
        else
            store_delete(machine->thread,
                         &(struct map_key){map, (uint16_t)item.bar, item.key_words, item.key});
    }
}

void machine_act(struct machine *machine, uint32_t action, const uint64_t *words, uint64_t count)
{
    const struct script_action *what = script_action(machine->script, action);
    if (what->kind == ACTION_CLEAR || what->kind == ACTION_ZERO)
        return machine_empty_map(machine, what->map->number, what->kind == ACTION_ZERO);
    size_t start = machine->deeds.count;
    const uint64_t head[] = {action, machine->stacks_lag ? machine_now(machine) : 0, count, 0};
    _Static_assert(sizeof head == sizeof(struct deed), "a deed's head");
    append_words(&machine->deeds, head, COUNT_OF(head));
    append_words(&machine->deeds, words, count);
    size_t first_entry = machine->deeds.count;
    if (what->map)
        copy_entries(machine, what->map->number);
    ((struct deed *)(machine->deeds.items + start))->entry_words =
        machine->deeds.count - first_entry;
}
