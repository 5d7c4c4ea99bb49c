/* The runtime as the controller sees it: bytes to put at the start of each arena of stubs. */
#ifndef ARCH_RUNTIME_H
#define ARCH_RUNTIME_H

#include "arch/registers.h"
#include "base/cursor.h"
#include "runtime/layout.h"

struct memory;

/* Each is given a 32-bit word. All keep the flags, but for those that have a careful twin. */
enum routine {
    ROUTINE_RECORD,
    ROUTINE_CAREFUL_RECORD,
    ROUTINE_TARGET_RECORD,
    ROUTINE_CAREFUL_COUNT,
    ROUTINE_PROBE,
    ROUTINE_FOLD,
    ROUTINE_FOLD_ENTRY, /* these two are that one, but quicker for their kinds of record */
    ROUTINE_FOLD_EXIT,
    ROUTINE_CAREFUL_FOLD,
    ROUTINE_TARGET_FOLD,
    ROUTINE_SPAN_START, /* these two are ROUTINE_PROBE, but quicker for a bare side of a span */
    ROUTINE_SPAN_END,
    ROUTINE_NOTICE,
    ROUTINE_GUARD,
    ROUTINE_BIT_GUARD,
    ROUTINE_STUB_GUARD,
    ROUTINE_SHORTCUT, /* is never called: it stands for those of arch/shortcut.h */
    ROUTINE_COUNT,
};

/* The first bytes of the runtime, by which a later run knows an arena. */
struct arena_label {
    char name[11];
    uint8_t is_spent; /* the jumps that led into it have been removed */
    uint32_t size;    /* of the arena */
};

struct cursor runtime_image(void);
uint32_t runtime_routine_offset(enum routine routine);

/* What a thread that is stopped in the runtime was doing. */
struct interruption {
    bool is_notice; /* waiting for the controller, with `word` */
    bool in_c_code;
    bool done;
    uint32_t word;
    uint32_t pushed; /* bytes between the stack pointer and the program's own; 0 in a claim */
};

/* A thread's block and ring, where the controller has them and where the thread does. */
struct shared_block {
    struct thread_block *header;
    struct live_address address;
    uint64_t size;
};

/*
 * Changes the registers to what they were at the hook's call of the routine. `offset` is the PC's
 * within the runtime. False if the thread's stack cannot be read.
 */
bool runtime_unwind(struct registers *registers, uint32_t offset, const struct memory *memory,
                    struct shared_block shared, struct interruption *out);

/* For a sample: the same for the registers that unwinding needs, and the block stays as it is. */
bool runtime_find_hook(struct registers *registers, uint32_t offset, const struct memory *memory,
                       const struct thread_block *block);

/* From there, to what they are after the hook. */
void runtime_skip_hook(struct registers *registers, const struct interruption *interruption);

/* From `within` bytes into a mark's hooks, to what they were at the start of that hook. */
void runtime_rewind_hook(struct registers *registers, const struct memory *memory, uint32_t within,
                         uint32_t hooks_size);

/* For a sample: how far a thread has moved its stack pointer, `within` bytes into some hooks. */
uint32_t runtime_hook_depth(struct cursor hooks, uint32_t within);

/*
 * For a sample in the runtime: the hook's call, from a copy of the stack. `on_own_stack` says that
 * the copy is of the runtime's private stack, and so has nothing of the program's.
 */
bool runtime_find_caller(struct live_address arena, struct live_address pc, struct cursor stack,
                         struct live_address *call, bool *on_own_stack);

/* Whether the CPU and the kernel let a thread choose its own block. */
bool runtime_can_claim(void);

/* Under strict seccomp, reading the clock faults. Does it instead, if that is where the PC is. */
bool runtime_emulate_clock(struct registers *registers, uint32_t offset);

/* If the PC is at a load that the C code is ready to see fail, makes it fail. */
bool runtime_fail_load(struct registers *registers, uint32_t offset);

/* What recording one call adds to it, in ticks, timed on this thread. 0 if it cannot be. */
double runtime_measure_call(void);

#endif
