/*
 * Where the jumps go. A window is a run of instructions that moves to a stub, leaving a jump in
 * its place. Planning reads only the code map, and so needs no process.
 *
 * A plan grows in rounds. Windows of earlier rounds are in use, and never change their shape.
 */
#ifndef PATCH_PLAN_H
#define PATCH_PLAN_H

#include "patch/code_map.h"

enum claim {
    CLAIM_WINDOW = 1 << 0, /* every byte of one */
    CLAIM_ISLAND = 1 << 1, /* every byte of the jump that a hop leads to */
    /* The rest are on a window's first byte. */
    CLAIM_KIND = 7 << 2,
    CLAIM_NEW = 1 << 5,      /* made in this round */
    CLAIM_CHANGED = 1 << 6,  /* needs a stub in this round */
    CLAIM_SWALLOWS = 1 << 7, /* holds the target of a redirected branch */
};

enum window_kind {
    WINDOW_NONE = 0 << 2,
    WINDOW_JUMP = 1 << 2,
    WINDOW_HOP = 2 << 2,      /* a short jump to an island */
    WINDOW_CALL = 3 << 2,     /* one call, which stays where it is and calls the stub */
    WINDOW_DETACHED = 4 << 2, /* every way in is redirected, so it needs no jump */
    WINDOW_TENTATIVE = 5 << 2,
};

/* A branch that goes to its target's copy in a stub, past any hooks for a function's entry. */
struct redirect {
    uint32_t from;
    uint32_t to;
};

struct plan {
    struct code_map *map;
    uint32_t start; /* of the part of the code that the process has here */
    uint32_t end;
    bool one_instruction_a_window;
    uint8_t *claims;
    struct map islands;   /* a hop's window, to its island + 1 */
    struct map redirects; /* `from`, to `to` + 1 */

    /* The work of this round. */
    VECTOR(uint32_t) changed_windows;
    VECTOR(struct redirect) changed_redirects;

    /* The direct jumps within one function, by target. */
    VECTOR(struct crossing) jumps;
    uint32_t jumps_function;
};

void plan_init(struct plan *plan, struct code_map *map);
void plan_copy(struct plan *to, const struct plan *from);
void plan_destroy(struct plan *plan);

/*
 * Puts an instruction, of a function that has been traced, in a window. Failing may leave windows
 * that nothing needs; they do no harm.
 */
bool plan_cover(struct plan *plan, uint32_t site);

enum function_need {
    NEED_NOTHING,
    NEED_TRACE,
    NEED_ENTRY, /* a window there, as well */
};

/* Takes the easy part of the work off the calls to come. `needs` has one for each function. */
void plan_head_start(struct plan *plan, const uint8_t *needs);

typedef VECTOR(struct crossing) jump_list;

/* Appends the direct jumps that lead to a place from `start` up to `end`. */
void plan_find_jumps_into(struct plan *plan, uint32_t start, uint32_t end, jump_list *found);

/* Sends a direct jump to the copy of `to`, which must be in a window. */
bool plan_redirect(struct plan *plan, uint32_t from, uint32_t to);

/* Completes the lists of this round's work. */
void plan_close_round(struct plan *plan);
/* After the work has been applied. */
void plan_begin_round(struct plan *plan);

static inline enum window_kind window_kind(const struct plan *plan, uint32_t at)
{
    return plan->claims[at] & CLAIM_KIND;
}

/* The start of the window that holds a byte, or NO_OFFSET. */
static inline uint32_t window_around(const struct plan *plan, uint32_t at)
{
    if (!(plan->claims[at] & CLAIM_WINDOW))
        return NO_OFFSET;
    while (!window_kind(plan, at))
        at--;
    return at;
}

static inline uint32_t window_end(const struct plan *plan, uint32_t window)
{
    uint32_t at = window + 1;
    while ((plan->claims[at] & (CLAIM_WINDOW | CLAIM_KIND)) == CLAIM_WINDOW)
        at++;
    return at;
}

static inline uint32_t window_island(const struct plan *plan, uint32_t window)
{
    return (uint32_t)map_get(&plan->islands, window) - 1;
}

#endif
