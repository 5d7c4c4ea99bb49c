/* Turns a round of a plan into the code of its stubs, and the changes that lead to them. */
#ifndef PATCH_STUBS_H
#define PATCH_STUBS_H

#include "arch/emit.h"
#include "patch/hook.h"
#include "patch/plan.h"

enum mark_kind {
    MARK_COPY,     /* hooks, then instructions byte for byte */
    MARK_SINGLE,   /* hooks, then one instruction in another form */
    MARK_LATE,     /* more of that instruction: no place to start it */
    MARK_PUSHED,   /* the same, with a return address pushed */
    MARK_SHORTCUT, /* of arch/shortcut.h, whose `commit` is in `hooks_size` */
};

/* Ties a stretch of a stub, up to the next mark, to the program's code. */
struct mark {
    uint32_t stub; /* offset in the arena */
    uint32_t origin;
    uint16_t hooks_size;
    uint8_t copy_size;
    uint8_t kind : 7;
    uint8_t has_plain_jump : 1; /* from its origin. Most windows need no other patch than that */
};

typedef VECTOR(struct mark) mark_list;

/*
 * Written in this order, and undone in the reverse, the code is whole after every step, so that
 * the controller may die at any of them. Within a phase, a page's patches are one step.
 */
enum patch_phase {
    PHASE_PLAIN,
    PHASE_ISLAND,
    PHASE_HOP,
    PHASE_SWALLOWING,
    PHASE_SWALLOWING_HOP,
    PHASE_COUNT,
};

struct patch {
    uint32_t at;
    uint8_t size;
    uint8_t phase;
    uint8_t bytes[JUMP_SIZE];
};

typedef VECTOR(struct patch) patch_list;

struct stub_order {
    const struct plan *plan;
    const struct hook *hooks; /* by place, then in the order of running */
    size_t hook_count;
    const struct hook_program *programs;
    uint64_t bias;
    struct live_address arena; /* where the runtime is */
    /* Takes code that is finished, so that the stubs of millions of points are never held at once.
     */
    void (*flush)(void *data, const struct emitter *emitter);
    void *flush_data;
};

/* At least what stubs_emit will append. */
uint64_t stubs_size_bound(const struct stub_order *order);

/* Appends to all three, and flushes all the code. Plain jumps are left out of the patches.
 * The emitter's start lies in the arena. */
void stubs_emit(const struct stub_order *order, struct emitter *emitter, mark_list *marks,
                patch_list *patches);

#endif
