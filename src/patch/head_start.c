/*
 * The part of planning that concerns one function alone, done for many of them on every core.
 * Whatever is left out here is done later, one function at a time.
 */
#include "patch/plan.h"
#include "patch/shares.h"
#include "patch/window.h"

#include "arch/emit.h"

/* The work on a function reaches the next one's first instruction, and no further. */
#define MARGIN (2 * INSTRUCTION_MAX_LENGTH)

struct head_start {
    struct share share;
    struct plan plan; /* with the real one's claims */
    const uint8_t *needs;
    offset_list far_pins;
};

static enum function_need need_of(const struct head_start *work, uint32_t function)
{
    const struct share *share = &work->share;
    bool is_at_edge = function + 1 == share->end_function ||
                      function_start(&share->map, function + 1) + MARGIN > share->end;
    return is_at_edge ? NEED_NOTHING : work->needs[function];
}

static void *trace_share(void *data)
{
    struct head_start *work = data;
    struct share *share = &work->share;
    share->map.far_pins = &work->far_pins;
    for (uint32_t function = share->first_function; function < share->end_function; function++)
        if (need_of(work, function))
            code_map_trace(&share->map, function);
    return NULL;
}

static void *cover_share(void *data)
{
    struct head_start *work = data;
    const struct share *share = &work->share;
    const struct code_map *map = &share->map;
    for (uint32_t function = share->first_function; function < share->end_function; function++) {
        struct extent extent;
        if (need_of(work, function) == NEED_ENTRY &&
            !(map->function_facts[function] & (FUNCTION_UNTOUCHABLE | FUNCTION_UNDECODABLE)) &&
            window_find(&work->plan, function_entry(map, function), 0, JUMP_SIZE, 0, &extent))
            window_claim(&work->plan, extent, WINDOW_JUMP);
    }
    return NULL;
}

void plan_head_start(struct plan *plan, const uint8_t *needs)
{
    struct code_map *map = plan->map;
    if (map->lacks_landing_pads)
        return;
    SCOPED(shares_free) struct shares shares = shares_divide(map, sizeof(struct head_start));
    SHARES_EACH (struct head_start, work, &shares) {
        work->needs = needs;
        work->plan = (struct plan){&work->share.map, plan->start, plan->end,
                                   plan->one_instruction_a_window, .claims = plan->claims};
    }
    shares_run(&shares, trace_share);
    SHARES_EACH (struct head_start, work, &shares) {
        VECTOR_EACH (at, &work->far_pins)
            map->facts[*at] |= BYTE_PINNED;
        VECTOR_FREE(&work->far_pins);
    }
    shares_run(&shares, cover_share);
    SHARES_EACH (struct head_start, work, &shares)
        VECTOR_MOVE_ALL(&plan->changed_windows, &work->plan.changed_windows);
}
