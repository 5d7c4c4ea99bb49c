/* From places in stubs to the program's own code, and back. */
#include "arch/runtime.h"
#include "base/sort.h"
#include "patch/patching.h"

const struct arena *patching_arena_at(const struct patching *patching, struct live_address address)
{
    VECTOR_EACH (arena, &patching->arenas)
        if (address.value - arena->start.value < arena->used)
            return arena;
    return NULL;
}

const struct mark *marks_find(const mark_list *marks, uint32_t offset)
{
    size_t before = COUNT_LEADING(marks->count, i, marks->items[i].stub <= offset);
    return before ? &marks->items[before - 1] : NULL;
}

uint32_t marks_runtime_offset(const mark_list *marks, uint32_t offset)
{
    struct cursor runtime = runtime_image();
    if (offset < cursor_left(&runtime))
        return offset;
    const struct mark *mark = marks_find(marks, offset);
    return mark && mark->kind == MARK_SHORTCUT
               ? shortcut_runtime_offset(offset - mark->stub, mark->hooks_size)
               : NOT_IN_RUNTIME;
}

bool patching_find_origin(const struct patching *patching, struct live_address pc,
                          struct stub_place *out)
{
    const struct arena *arena = patching_arena_at(patching, pc);
    const struct mark *mark =
        arena ? marks_find(&arena->marks, pc.value - arena->start.value) : NULL;
    if (!mark || mark->kind == MARK_SHORTCUT)
        return false;
    uint32_t within = (uint32_t)(pc.value - arena->start.value) - mark->stub;
    *out = (struct stub_place){
        .origin = address_to_live(code_address(patching->plan.map, mark->origin), patching->bias),
        .within = within,
        .hooks_size = mark->hooks_size,
        .in_hook = within < mark->hooks_size,
        .pushed = mark->kind == MARK_PUSHED,
    };
    if (!out->in_hook)
        out->origin.value += MIN(within - mark->hooks_size, mark->copy_size);
    return true;
}

static uint32_t offset_of(const struct patching *patching, struct live_address pc)
{
    return code_offset(patching->plan.map, address_to_file(pc, patching->bias));
}

/* The newest stub has every hook. */
static bool find_newest_copy(const struct patching *patching, uint32_t at, struct live_address *out)
{
    for (size_t i = patching->arenas.count; i-- > 0;) {
        const struct arena *arena = &patching->arenas.items[i];
        for (size_t j = arena->marks.count; j-- > 0;) {
            const struct mark *mark = &arena->marks.items[j];
            uint32_t within = at - mark->origin;
            if (mark->kind > MARK_SINGLE || (within && within >= mark->copy_size))
                continue;
            out->value = arena->start.value + mark->stub + (within ? mark->hooks_size + within : 0);
            return true;
        }
    }
    return false;
}

bool patching_find_copy(const struct patching *patching, struct live_address pc,
                        struct live_address *out)
{
    const struct plan *plan = &patching->plan;
    uint32_t at = offset_of(patching, pc);
    if (at == NO_OFFSET || !(plan->claims[at] & CLAIM_WINDOW) ||
        !(plan->map->facts[at] & BYTE_CODE))
        return false;
    bool has_jump = window_kind(plan, at) && window_kind(plan, at) != WINDOW_DETACHED;
    return !has_jump && find_newest_copy(patching, at, out);
}

bool patching_leave_island(const struct patching *patching, struct live_address pc,
                           struct live_address *out)
{
    uint32_t at = offset_of(patching, pc);
    if (at == NO_OFFSET || !(patching->plan.claims[at] & CLAIM_ISLAND))
        return false;
    MAP_EACH (entry, &patching->plan.islands)
        if (entry->value - 1 == at) {
            *out = address_to_live(code_address(patching->plan.map, entry->key), patching->bias);
            return true;
        }
    return false;
}
