/*
 * Unwinds the running thread, inside the target. Each thread remembers its last stack and unwinds
 * only until it meets that again, so a stack is told as what it keeps and what it adds.
 */
#ifndef RUNTIME_UNWIND_H
#define RUNTIME_UNWIND_H

#include "runtime/unwind_table.h"

#define UNWIND_MAX_DEPTH 2000
#define UNWIND_MAX_MODULES 4095
#define UNWIND_CACHE_SIZE 2048
#define UNWIND_KNOWN_STACKS 4
#define UNWIND_STUB_FRAMES 16

/* The code of one object, by live addresses. `size` is 0 in a free slot, and is written last. */
struct unwind_module {
    uint64_t start;
    uint64_t size;
    uint64_t bias;
    uint64_t table;
};

/* Written by the controller, which adds to the generation after each change. */
struct unwind_map {
    uint32_t generation;
    uint32_t count;
    struct unwind_module modules[UNWIND_MAX_MODULES];
};

/* Of a frame together with its callers. */
enum remembered_trait {
    FRAME_NEEDS_FP = 1 << 0,    /* they would differ with another fp */
    FRAME_CHECKS_FP = 1 << 1,   /* some of them need it */
    FRAME_IS_REUSABLE = 1 << 2, /* they follow from the return slots and the saved fps alone */
};

struct remembered_frame {
    uint64_t sp;
    uint64_t item;
    uint64_t fp;
    int16_t fp_slot; /* where its callee saved fp, or UNWIND_UNCHANGED */
    uint16_t kind;   /* of its own rule */
    uint32_t traits;
};

struct cached_rule {
    uint64_t next_address; /* one past the rule's, as a return address is */
    struct unwind_rule rule;
};

struct readable_range {
    uint64_t low;
    uint64_t high;
};

/* A place in a stub where a signal arrived, with the place in the program that it stands for. */
struct stub_frame {
    uint64_t pc;
    uint64_t origin;
    uint64_t pushed; /* bytes between the stack pointer and the program's own */
};

/* One thread's. A new one is zero up to its cache, and is then reset. */
struct unwinder {
    uint32_t generation;
    uint32_t depth;
    uint32_t latest_stack;
    uint64_t first_root; /* the sp of its first whole stack, which is taken for the thread's own */
    bool is_too_deep;    /* the last stack has only its innermost UNWIND_MAX_DEPTH frames */
    bool cannot_ask;     /* whether a page can be read; what tables say is then believed */
    /* The latest few, from the controller. */
    uint32_t next_stub_frame;
    struct stub_frame stub_frames[UNWIND_STUB_FRAMES];
    struct readable_range stacks[UNWIND_KNOWN_STACKS]; /* fibers and handlers have their own */
    struct cached_rule cache[UNWIND_CACHE_SIZE];
    /* The last stack, from 1 at its root. The first is above all others, to end searches. */
    struct remembered_frame frames[1 + UNWIND_MAX_DEPTH];
};

/* The stack is the outermost `kept` frames of the one before, then `added` more. */
struct stack_change {
    uint16_t kept;
    uint16_t added;
    uint32_t truncated;
};

enum stack_start {
    STACK_FROM_HERE,
    STACK_FROM_ENTRY,  /* the same, where the function's frame is known to be empty */
    STACK_FROM_CALLER, /* of such a function */
};

/* Writes the added items to `items`, outermost first, at any alignment. */
struct stack_change unwinder_capture(struct unwinder *unwinder, const struct unwind_map *map,
                                     const uint64_t registers[UNWIND_REGISTERS],
                                     enum stack_start start, uint8_t *items);

/* For when the reader has missed a stack: the next one is told whole. */
static inline void unwinder_forget(struct unwinder *unwinder)
{
    unwinder->depth = 0;
}

/* Also for when a capture was abandoned halfway. */
void unwinder_reset(struct unwinder *unwinder);

/* Supplied by what the unwinder is linked into. Must not fault. */
bool unwinder_can_read(uint64_t page);

#endif
