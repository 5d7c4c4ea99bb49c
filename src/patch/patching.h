/* The hooks in one object of one address space, from the plan to the bytes that are written. */
#ifndef PATCH_PATCHING_H
#define PATCH_PATCHING_H

#include "patch/stubs.h"
#include "process/memory.h"

/* Executable memory within reach of the object: the runtime, then stubs. */
struct arena {
    struct live_address start;
    uint32_t size;
    uint32_t used;
    mark_list marks; /* by stub */
};

/* What leads to the stubs of one round: the plain jumps of its marks, and its patches. */
struct jump_set {
    size_t arena;
    size_t first_mark, end_mark;
    size_t first_patch, end_patch; /* in the order of their places */
};

struct patching {
    struct plan plan;
    uint64_t bias;
    VECTOR(struct hook) hooks;
    VECTOR(struct hook_program) programs;
    VECTOR(struct arena) arenas;
    patch_list patches;
    VECTOR(struct jump_set) jump_sets;
    size_t written_sets;
    /* If set, the plan, hooks, programs and marks are that template's, and must not change. */
    const struct stub_template *lender;
};

void patching_init(struct patching *patching, struct code_map *map, uint64_t bias);
void patching_copy(struct patching *to, const struct patching *from);
void patching_free(struct patching *patching);
/* Before more is planned: copies whatever has been borrowed from a template. */
void patching_make_own(struct patching *patching);

/* Its instruction must have been covered by the plan in this round. */
void patching_add_hook(struct patching *patching, struct hook hook);
/* Its window stays, and gets a stub without it. */
void patching_remove_hook(struct patching *patching, size_t index);
/* For a hook's `data`. The bytes are borrowed for as long as the patching, or a copy, lives. */
uint32_t patching_add_program(struct patching *patching, struct hook_program program);

/*
 * A round is applied in these steps. The first returns the size of the arena that must be mapped
 * and added before the second, or 0. Threads may run until the third.
 */
uint64_t patching_close_round(struct patching *patching);
void patching_add_arena(struct patching *patching, struct live_address start, uint64_t size);
bool patching_write_stubs(struct patching *patching, const struct memory *memory);
bool patching_write_jumps(struct patching *patching, const struct memory *memory);

/* The work of patching_write_stubs, with the code going to `sink`, piece by piece and in order. */
typedef bool code_sink(void *data, struct live_address at, const void *code, size_t size);
bool patching_make_stubs(struct patching *patching, code_sink *sink, void *data);

/* Before the first stubs: whether the windows hold what the file does. Another tool may be there.
 */
bool patching_fits_memory(const struct patching *patching, const struct memory *memory);

static inline bool patching_has_work(const struct patching *patching)
{
    return patching->plan.changed_windows.count;
}

static inline bool patching_has_jumps_to_write(const struct patching *patching)
{
    return patching->written_sets < patching->jump_sets.count;
}

static inline void patching_drop_jumps(struct patching *patching)
{
    patching->jump_sets.count = patching->written_sets;
}

/* False if the code has been mapped afresh since it was patched. */
bool patching_is_in_memory(const struct patching *patching, const struct memory *memory);

/* Puts the file's bytes back. The stubs stay, and threads in them come to no harm. */
bool patching_restore(const struct patching *patching, const struct memory *memory);

/* The arena that holds an address, or NULL. */
const struct arena *patching_arena_at(const struct patching *patching, struct live_address address);

/* The one that covers an offset in the arena, or NULL. */
const struct mark *marks_find(const mark_list *marks, uint32_t offset);

#define NOT_IN_RUNTIME UINT32_MAX

/* An offset in an arena, as one in the runtime. A shortcut counts as the routine that stands for
 * it. */
uint32_t marks_runtime_offset(const mark_list *marks, uint32_t offset);

static inline uint32_t arena_runtime_offset(const struct arena *arena, struct live_address pc)
{
    return marks_runtime_offset(&arena->marks, (uint32_t)(pc.value - arena->start.value));
}

/* What a place in a stub stands for. */
struct stub_place {
    struct live_address origin;
    uint32_t within; /* its mark */
    uint32_t hooks_size;
    bool in_hook;
    bool pushed; /* the stack holds a return address that it did not at `origin` */
};

bool patching_find_origin(const struct patching *patching, struct live_address pc,
                          struct stub_place *out);

/* Where a thread must be instead, if `pc` is an instruction that a window has displaced. */
bool patching_find_copy(const struct patching *patching, struct live_address pc,
                        struct live_address *out);

/* The same before restoring, if `pc` is on an island. */
bool patching_leave_island(const struct patching *patching, struct live_address pc,
                           struct live_address *out);

#endif
