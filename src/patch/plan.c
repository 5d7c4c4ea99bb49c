#include "patch/plan.h"

#include "arch/emit.h"
#include "base/sort.h"
#include "object/frames.h"
#include "patch/window.h"

enum {
    FURTHEST_BACK = 8
};

struct tactic {
    enum window_kind kind;
    uint32_t size;
    unsigned liberties;
};

/* Cheapest first. */
static const struct tactic tactics[] = {
    {WINDOW_JUMP, JUMP_SIZE, 0},
    {WINDOW_HOP, HOP_SIZE, 0},
    {WINDOW_JUMP, JUMP_SIZE, MAY_SWALLOW},
    {WINDOW_DETACHED, 0, MAY_SWALLOW},
    {WINDOW_HOP, HOP_SIZE, MAY_SWALLOW},
    {WINDOW_JUMP, JUMP_SIZE, MAY_END_IN_CALL},
    {WINDOW_HOP, HOP_SIZE, MAY_END_IN_CALL},
    {WINDOW_JUMP, JUMP_SIZE, MAY_END_IN_CALL | MAY_SWALLOW},
};

static bool cover(struct plan *plan, uint32_t site, unsigned liberties);

void plan_init(struct plan *plan, struct code_map *map)
{
    *plan = (struct plan){
        .map = map,
        .end = map->size,
        .claims = memory_zeroed(map->size + INSTRUCTION_MAX_LENGTH + 1, 1),
        .jumps_function = NO_FUNCTION,
    };
}

void plan_copy(struct plan *to, const struct plan *from)
{
    plan_init(to, from->map);
    memcpy(to->claims, from->claims, from->map->size);
    to->one_instruction_a_window = from->one_instruction_a_window;
    to->start = from->start;
    to->end = from->end;
    to->islands = map_copy(&from->islands);
    to->redirects = map_copy(&from->redirects);
    to->changed_windows = from->changed_windows;
    to->changed_redirects = from->changed_redirects;
    VECTOR_UNSHARE(&to->changed_windows);
    VECTOR_UNSHARE(&to->changed_redirects);
}

void plan_destroy(struct plan *plan)
{
    free(plan->claims);
    map_free(&plan->islands);
    map_free(&plan->redirects);
    VECTOR_FREE(&plan->changed_windows);
    VECTOR_FREE(&plan->changed_redirects);
    VECTOR_FREE(&plan->jumps);
}

static void list_own_jumps(struct plan *plan, uint32_t function)
{
    const struct code_map *map = plan->map;
    if (plan->jumps_function == function)
        return;
    plan->jumps_function = function;
    plan->jumps.count = 0;
    uint32_t start = function_start(map, function);
    uint32_t end = function_end(map, function);
    for (uint32_t at = start; at < end; at++) {
        if ((!code_is_swept(map, at) && !(map->facts[at] & BYTE_CODE)) ||
            !instruction_is_direct_jump(code_decode(map, at)))
            continue;
        uint32_t to = code_offset(map, code_reference(map, at, code_decode(map, at)));
        if (to >= start && to < end)
            VECTOR_PUSH(&plan->jumps, (struct crossing){at, to});
    }
    sort_by_key(plan->jumps.items, plan->jumps.count, sizeof(struct crossing));
}

static void add_jumps_to(jump_list *found, const struct crossing *jumps, size_t count, uint32_t to)
{
    for (size_t i = crossings_first_to(jumps, count, to); i < count && jumps[i].to == to; i++)
        VECTOR_PUSH(found, jumps[i]);
}

void plan_find_jumps_into(struct plan *plan, uint32_t start, uint32_t end, jump_list *found)
{
    struct code_map *map = plan->map;
    for (uint32_t at = start; at < end; at++) {
        if (map->facts[at] & BYTE_TARGET) {
            list_own_jumps(plan, code_map_function_at(map, at));
            add_jumps_to(found, plan->jumps.items, plan->jumps.count, at);
        }
        if (map->facts[at] & BYTE_CROSSED)
            add_jumps_to(found, map->crossings.items, map->crossings.count, at);
    }
}

/* A long jump is changed where it is; a short one has to move to a stub. */
static bool make_redirectable(struct plan *plan, uint32_t from, unsigned liberties)
{
    struct code_map *map = plan->map;
    code_map_trace(map, code_map_function_at(map, from));
    if (!(map->facts[from] & BYTE_CODE))
        return false;
    uint32_t window = window_around(plan, from);
    /* A thread may be in a stub of an earlier round, about to take the jump as it was. */
    if (window != NO_OFFSET)
        return (plan->claims[window] & CLAIM_NEW) || window_kind(plan, window) == WINDOW_TENTATIVE;
    struct instruction instruction = code_decode(map, from);
    if (instruction.reference == REFERENCE_LONG_BRANCH && !(instruction.traits & TRAIT_FIXED) &&
        patch_fits_page(map, from, instruction.length))
        return true;
    return cover(plan, from, liberties);
}

static void add_redirect(struct plan *plan, uint32_t from, uint32_t to)
{
    map_put(&plan->redirects, from, (uint64_t)to + 1);
    VECTOR_PUSH(&plan->changed_redirects, (struct redirect){from, to});
}

/* A call leaves the frame as it was, so one after which the frame is gone never returns. */
static bool never_returns(const struct code_map *map, uint32_t call, uint32_t next)
{
    bool known;
    return object_frame_is_empty_at(map->object, code_address(map, next), &known) &&
           !object_frame_is_empty_at(map->object, code_address(map, call), &known) && known;
}

static bool nothing_falls_into(const struct code_map *map, uint32_t at)
{
    if (!at || (map->facts[at] & (BYTE_PINNED | BYTE_ROOT)))
        return false;
    uint32_t previous = code_map_previous(map, at);
    if (previous == NO_OFFSET)
        return map->facts[at - 1] & BYTE_DEAD;
    struct instruction instruction = code_decode(map, previous);
    return !instruction_falls_through(instruction) ||
           (instruction_is_call(instruction) && never_returns(map, previous, at));
}

/* Completes a tentative window. */
static bool settle(struct plan *plan, struct extent extent, const struct tactic *tactic)
{
    bool has_jump = extent.joined == NO_OFFSET && tactic->kind != WINDOW_DETACHED;
    SCOPED_FREE jump_list jumps = {0};
    if (tactic->liberties & MAY_SWALLOW)
        plan_find_jumps_into(plan, extent.start + has_jump, extent.end, &jumps);
    VECTOR_EACH (jump, &jumps)
        if (!make_redirectable(plan, jump->from, tactic->liberties & MAY_END_IN_CALL))
            return false;
    if (has_jump && tactic->kind == WINDOW_HOP) {
        uint32_t island = island_claim(plan, extent.start);
        if (island == NO_OFFSET)
            return false;
        map_put(&plan->islands, extent.start, (uint64_t)island + 1);
    }
    VECTOR_EACH (jump, &jumps)
        add_redirect(plan, jump->from, jump->to);
    window_set_kind(plan, extent.start, extent.joined == NO_OFFSET ? tactic->kind : WINDOW_NONE);
    if (jumps.count)
        plan->claims[window_around(plan, extent.start)] |= CLAIM_SWALLOWS;
    return true;
}

static bool attempt(struct plan *plan, uint32_t site, unsigned back, const struct tactic *tactic)
{
    struct extent extent;
    if (!window_find(plan, site, back, tactic->size, tactic->liberties, &extent))
        return false;
    if (tactic->kind == WINDOW_DETACHED && extent.joined == NO_OFFSET &&
        !nothing_falls_into(plan->map, extent.start))
        return false;
    window_claim(plan, extent, WINDOW_TENTATIVE);
    if (settle(plan, extent, tactic))
        return true;
    window_release(plan, extent);
    return false;
}

static bool keep_call_in_place(struct plan *plan, uint32_t site)
{
    struct extent extent;
    struct instruction instruction = code_decode(plan->map, site);
    if (instruction.flow != FLOW_CALL || instruction.length != JUMP_SIZE ||
        !window_find(plan, site, 0, JUMP_SIZE, MAY_END_IN_CALL, &extent))
        return false;
    window_claim(plan, extent, WINDOW_CALL);
    return true;
}

static bool cover(struct plan *plan, uint32_t site, unsigned liberties)
{
    uint32_t window = window_around(plan, site);
    if (window != NO_OFFSET) {
        window_mark_changed(plan, window);
        return true;
    }
    if (!(plan->map->facts[site] & BYTE_CODE))
        return false;
    /* Joining the window before saves two jumps. */
    if (site && plan->claims[site - 1] && attempt(plan, site, 1, &tactics[0]))
        return true;
    if (keep_call_in_place(plan, site))
        return true;
    for (const struct tactic *tactic = tactics; tactic < tactics + COUNT_OF(tactics); tactic++) {
        if (tactic->liberties & ~liberties)
            continue;
        for (unsigned back = 0; back <= FURTHEST_BACK; back++)
            if (attempt(plan, site, back, tactic))
                return true;
    }
    return false;
}

bool plan_cover(struct plan *plan, uint32_t site)
{
    return cover(plan, site, MAY_SWALLOW | MAY_END_IN_CALL);
}

bool plan_redirect(struct plan *plan, uint32_t from, uint32_t to)
{
    if (map_get(&plan->redirects, from) == (uint64_t)to + 1)
        return true;
    uint32_t window = window_around(plan, from);
    if (window != NO_OFFSET)
        window_mark_changed(plan, window);
    else if (!make_redirectable(plan, from, MAY_SWALLOW | MAY_END_IN_CALL))
        return false;
    add_redirect(plan, from, to);
    return true;
}

static bool is_in_changed_window(const struct plan *plan, uint32_t at)
{
    uint32_t window = window_around(plan, at);
    return window != NO_OFFSET && (plan->claims[window] & CLAIM_CHANGED);
}

/* A new stub needs the jumps to it, and a stub with such a jump is new in turn. */
static bool spread_changes(struct plan *plan)
{
    size_t before = plan->changed_windows.count;
    plan->changed_redirects.count = 0;
    MAP_EACH (entry, &plan->redirects) {
        struct redirect redirect = {(uint32_t)entry->key, (uint32_t)entry->value - 1};
        if (!is_in_changed_window(plan, redirect.to) && !is_in_changed_window(plan, redirect.from))
            continue;
        VECTOR_PUSH(&plan->changed_redirects, redirect);
        window_mark_changed(plan, window_around(plan, redirect.to));
        if (window_around(plan, redirect.from) != NO_OFFSET)
            window_mark_changed(plan, window_around(plan, redirect.from));
    }
    return plan->changed_windows.count != before;
}

static int compare_offsets(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* Where most of the code has changed, reading the claims is quicker than sorting. */
static void sort_changed_windows(struct plan *plan)
{
    enum {
        BYTES_PER_WINDOW = 256
    };
    if (plan->changed_windows.count < plan->map->size / BYTES_PER_WINDOW) {
        VECTOR_SORT(&plan->changed_windows, compare_offsets);
        return;
    }
    uint32_t at = 0;
    VECTOR_EACH (window, &plan->changed_windows) {
        *window = bytes_find(plan->claims, at, plan->map->size, CLAIM_CHANGED);
        at = *window + 1;
    }
}

void plan_close_round(struct plan *plan)
{
    while (spread_changes(plan))
        continue;
    sort_changed_windows(plan);
}

void plan_begin_round(struct plan *plan)
{
    VECTOR_EACH (window, &plan->changed_windows)
        plan->claims[*window] &= ~(CLAIM_NEW | CLAIM_CHANGED);
    VECTOR_FREE(&plan->changed_windows);
    VECTOR_FREE(&plan->changed_redirects);
}
