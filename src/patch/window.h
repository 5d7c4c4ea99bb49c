/* Finding and claiming room, for the tactics in plan.c. */
#ifndef PATCH_WINDOW_H
#define PATCH_WINDOW_H

#include "patch/plan.h"

enum liberty {
    MAY_SWALLOW = 1 << 0,     /* hold the targets of direct jumps, to be redirected */
    MAY_END_IN_CALL = 1 << 1, /* at the price of a mispredicted return */
};

struct extent {
    uint32_t start;
    uint32_t end;
    uint32_t joined; /* the window of this round that it continues, or NO_OFFSET */
};

/*
 * The shortest window around a site that has `size` bytes and starts `back` instructions before
 * it. Where that start lies in another new window, the two are joined instead.
 */
bool window_find(const struct plan *plan, uint32_t site, unsigned back, uint32_t size,
                 unsigned liberties, struct extent *out);

void window_claim(struct plan *plan, struct extent extent, enum window_kind kind);
void window_release(struct plan *plan, struct extent extent);
void window_set_kind(struct plan *plan, uint32_t window, enum window_kind kind);
void window_mark_changed(struct plan *plan, uint32_t window);

/* Room for a jump that a hop at `window` can reach, or NO_OFFSET. */
uint32_t island_claim(struct plan *plan, uint32_t window);

/* Writing is atomic only within a page, and the controller can be killed between two. */
bool patch_fits_page(const struct code_map *map, uint32_t at, uint32_t size);

#endif
