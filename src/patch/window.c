#include "patch/window.h"

#include "arch/emit.h"
#include "base/page.h"

bool patch_fits_page(const struct code_map *map, uint32_t at, uint32_t size)
{
    return code_address(map, at).value % PAGE + size <= PAGE;
}

static bool is_movable(const struct plan *plan, uint32_t at, struct instruction instruction)
{
    for (uint32_t i = at; i < at + instruction.length; i++)
        if (plan->claims[i] || (plan->map->facts[i] & BYTE_DATA))
            return false;
    return at >= plan->start && at + instruction.length <= plan->end &&
           instruction_can_move(instruction);
}

/* Whether the place may be inside a window, rather than at its start. */
static bool can_pass(const struct plan *plan, uint32_t at, unsigned liberties)
{
    unsigned facts = plan->map->facts[at];
    if (facts & (BYTE_PINNED | BYTE_ROOT | (plan->one_instruction_a_window ? BYTE_CODE : 0)))
        return false;
    return (liberties & MAY_SWALLOW) || !(facts & (BYTE_TARGET | BYTE_CROSSED));
}

/* The new window that ends here and can go on, or NO_OFFSET. */
static uint32_t window_to_join(const struct plan *plan, uint32_t at)
{
    uint32_t window = at ? window_around(plan, at - 1) : NO_OFFSET;
    if (window == NO_OFFSET || !(plan->claims[window] & CLAIM_NEW) ||
        window_kind(plan, window) == WINDOW_TENTATIVE)
        return NO_OFFSET;
    uint32_t last = code_map_previous(plan->map, at);
    return last != NO_OFFSET && !instruction_is_call(code_decode(plan->map, last)) ? window
                                                                                   : NO_OFFSET;
}

static bool grow_backwards(const struct plan *plan, unsigned back, unsigned liberties,
                           struct extent *extent)
{
    for (; back; back--) {
        if (!can_pass(plan, extent->start, liberties))
            return false;
        extent->joined = window_to_join(plan, extent->start);
        if (extent->joined != NO_OFFSET)
            return back == 1;
        uint32_t previous = code_map_previous(plan->map, extent->start);
        if (previous == NO_OFFSET)
            return false;
        struct instruction instruction = code_decode(plan->map, previous);
        if (instruction_is_call(instruction) || !is_movable(plan, previous, instruction))
            return false;
        extent->start = previous;
    }
    return true;
}

/* Takes in the instruction or the byte of padding at the end. A call must be the last. */
static bool grow_forwards(const struct plan *plan, unsigned liberties, uint32_t size,
                          struct extent *extent)
{
    const struct code_map *map = plan->map;
    uint32_t at = extent->end;
    if ((map->facts[at] & BYTE_DEAD) && !plan->claims[at]) {
        extent->end++;
        return true;
    }
    if (!(map->facts[at] & BYTE_CODE))
        return false;
    struct instruction instruction = code_decode(map, at);
    extent->end += instruction.length;
    if (instruction_is_call(instruction) &&
        (!(liberties & MAY_END_IN_CALL) || extent->end - extent->start < size))
        return false;
    return is_movable(plan, at, instruction);
}

bool window_find(const struct plan *plan, uint32_t site, unsigned back, uint32_t size,
                 unsigned liberties, struct extent *out)
{
    *out = (struct extent){site, site, NO_OFFSET};
    if (!grow_backwards(plan, back, liberties, out))
        return false;
    if (out->joined != NO_OFFSET)
        size = 0;
    if (!grow_forwards(plan, liberties, size, out))
        return false;
    while (out->end - out->start < size)
        if (!can_pass(plan, out->end, liberties) || !grow_forwards(plan, liberties, size, out))
            return false;
    return patch_fits_page(plan->map, out->start, MIN(size, JUMP_SIZE));
}

void window_mark_changed(struct plan *plan, uint32_t window)
{
    if (!(plan->claims[window] & CLAIM_CHANGED))
        VECTOR_PUSH(&plan->changed_windows, window);
    plan->claims[window] |= CLAIM_CHANGED;
}

void window_set_kind(struct plan *plan, uint32_t window, enum window_kind kind)
{
    plan->claims[window] = (plan->claims[window] & ~CLAIM_KIND) | kind;
    if (kind == WINDOW_NONE || kind == WINDOW_TENTATIVE)
        return;
    plan->claims[window] |= CLAIM_NEW;
    window_mark_changed(plan, window);
}

void window_claim(struct plan *plan, struct extent extent, enum window_kind kind)
{
    memset(plan->claims + extent.start, CLAIM_WINDOW, extent.end - extent.start);
    window_set_kind(plan, extent.start, kind);
}

void window_release(struct plan *plan, struct extent extent)
{
    memset(plan->claims + extent.start, 0, extent.end - extent.start);
}

/* The bytes after an exit may be needed for a jump there. */
static bool follows_unclaimed_code(const struct plan *plan, uint32_t at)
{
    for (uint32_t i = 1; i < JUMP_SIZE && i <= at; i++)
        if (!(plan->map->facts[at - i] & BYTE_DEAD))
            return !plan->claims[at - i];
    return false;
}

static bool is_free_padding(const struct plan *plan, uint32_t at)
{
    for (uint32_t i = at; i < at + JUMP_SIZE; i++)
        if (!(plan->map->facts[i] & BYTE_DEAD) || plan->claims[i])
            return false;
    return true;
}

/* What a window has beyond its own jump. */
static bool is_spare(const struct plan *plan, uint32_t at)
{
    for (uint32_t i = at; i < at + JUMP_SIZE; i++)
        if (plan->claims[i] != CLAIM_WINDOW)
            return false;
    uint32_t window = window_around(plan, at);
    return window_kind(plan, window) == WINDOW_JUMP && at >= window + JUMP_SIZE &&
           !(plan->claims[window] & CLAIM_SWALLOWS);
}

/* Moves some instructions out of the way, only to have their bytes. */
static bool displace_neighbour(struct plan *plan, uint32_t at)
{
    struct extent extent;
    if (at < JUMP_SIZE || !(plan->map->facts[at - JUMP_SIZE] & BYTE_CODE) ||
        !window_find(plan, at - JUMP_SIZE, 0, 2 * JUMP_SIZE, 0, &extent))
        return false;
    window_claim(plan, extent, WINDOW_JUMP);
    return true;
}

/* The instructions that follow a new window can join it, to the same end. */
static bool lengthen_neighbour(struct plan *plan, uint32_t at)
{
    uint32_t window = at >= JUMP_SIZE ? at - JUMP_SIZE : NO_OFFSET;
    if (window == NO_OFFSET ||
        (plan->claims[window] & ~CLAIM_CHANGED) != (CLAIM_WINDOW | WINDOW_JUMP | CLAIM_NEW))
        return false;
    uint32_t end = window_end(plan, window);
    struct extent extent = {window, end, window};
    if (end >= at + JUMP_SIZE || window_to_join(plan, end) != window)
        return false;
    while (extent.end < at + JUMP_SIZE)
        if (!can_pass(plan, extent.end, 0) || !grow_forwards(plan, 0, 0, &extent))
            return false;
    memset(plan->claims + end, CLAIM_WINDOW, extent.end - end);
    return true;
}

static uint32_t island_find(struct plan *plan, uint32_t low, uint32_t high)
{
    for (uint32_t at = low; at <= high; at++)
        if (is_spare(plan, at) || (is_free_padding(plan, at) && !follows_unclaimed_code(plan, at)))
            return at;
    for (uint32_t at = low; at <= high; at++)
        if (lengthen_neighbour(plan, at) || displace_neighbour(plan, at))
            return at;
    for (uint32_t at = low; at <= high; at++)
        if (is_free_padding(plan, at))
            return at;
    return NO_OFFSET;
}

uint32_t island_claim(struct plan *plan, uint32_t window)
{
    struct code_map *map = plan->map;
    uint32_t from = window + HOP_SIZE;
    uint32_t low = MAX(from - MIN(from, HOP_REACH), plan->start);
    uint32_t high = MIN(from + HOP_REACH - 1, plan->end - MIN(plan->end, JUMP_SIZE));
    for (uint32_t function = code_map_function_from(map, low - MIN(low, HOP_REACH / 2));
         function < map->function_count && function_start(map, function) <= high; function++)
        code_map_trace(map, function);
    uint32_t island = island_find(plan, low, high);
    for (uint32_t i = 0; island != NO_OFFSET && i < JUMP_SIZE; i++)
        plan->claims[island + i] |= CLAIM_ISLAND;
    return island;
}
