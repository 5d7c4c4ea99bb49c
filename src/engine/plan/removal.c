/* Removing points. Their windows stay, and so do exits, which other points may rely on. */
#include "engine/plan/round.h"

static uint32_t point_of(const struct round *round, const struct hook *hook)
{
    if (hook->action == HOOK_COUNT)
        return (hook->word - round->counters_offset) / sizeof(uint64_t);
    enum record_kind kind = hook->word & RECORD_KIND_MASK;
    bool names_point = (hook->action == HOOK_RECORD || hook->action == HOOK_PROBE) &&
                       (kind <= RECORD_ENTER_UNSEEN || kind == RECORD_RESULT);
    return names_point ? hook->word >> RECORD_POINT_SHIFT : 0;
}

void round_disarm_removed(struct round *round, size_t index)
{
    const struct module *module = round->image->modules.items[index];
    for (size_t i = module->patching ? module->patching->hooks.count : 0; i-- > 0;) {
        uint32_t point = point_of(round, &module->patching->hooks.items[i]);
        if (!map_get(&round->definitions->removed_points, point))
            continue;
        module = image_edit(round->image, index);
        patching_remove_hook(module->patching, i);
    }
}
