/*
 * What stubs, the runtime and the controller share. The target can scribble on all of it, so the
 * controller trusts no value that it reads here.
 */
#ifndef RUNTIME_LAYOUT_H
#define RUNTIME_LAYOUT_H

#define CONTROL_OWNER 0
#define CONTROL_DOORBELL 4
#define CONTROL_NO_SYSTEM_CALLS 8
#define CONTROL_TICK_NS 16
#define CONTROL_FOLDS_BY_CALLER 24

/* In `owner`, a robust futex: the kernel sets it when the controller dies. */
#define CONTROL_OWNER_GONE 0x40000000

#define BLOCK_HEAD 0
#define BLOCK_CLAIMED 8
#define BLOCK_GAP 16
#define BLOCK_WAITING 24
#define BLOCK_REQUEST 28
#define BLOCK_FOLD_END 32
#define BLOCK_WAIT_BEGAN 40
#define BLOCK_LIMIT 64
#define BLOCK_RING 72
#define BLOCK_MASK 80
#define BLOCK_CONTROL 88
#define BLOCK_SELF 96
#define BLOCK_FLAGS 104
#define BLOCK_WAKE 108
#define BLOCK_FOLD_FROM 120
#define BLOCK_DROPPED 128
#define BLOCK_FRAME 256
#define BLOCK_HOOK_STATE 264
#define BLOCK_REGISTERS 272
#define BLOCK_CHANGES 544
#define BLOCK_RESULT 800
#define BLOCK_CLAIMANT 808
#define BLOCK_LOBBY 816
#define BLOCK_CLAIMED_BLOCK 824

#define SITE_WORD 16

#define BLOCK_IS_LOSSY 1       /* a full ring drops records rather than waiting */
#define BLOCK_IS_QUIET 2       /* its thread has been let go */
#define BLOCK_IS_SHARED 4      /* by threads that are not traced, or could not get their own */
#define BLOCK_HAS_STUB_FRAME 8 /* a signal frame of its thread may hold a place in a stub */
#define BLOCK_IS_SEAT 16       /* in a lobby: a mere header, until its thread claims a block */

#define LOBBY_SEATS 64

/* How far the C code of a hook has come. See runtime/effect.h. */
#define HOOK_HAS_BEGUN 1
#define HOOK_IS_DONE 2
#define HOOK_RETURNS                                                             \
    4 /* once it is done, its function is to return the block's `result` at once \
       */
#define HOOK_CHANGES_SHIFT 8

/*
 * A block is its header, the next two if any hook runs C code, the index if hits are folded, the
 * counters, and the ring.
 */
#define BLOCK_HEADER_SIZE 4096
#define BLOCK_STACK_SIZE 61440
#define BLOCK_SCRATCH_SIZE 323584
#define BLOCK_PROBE_SCRATCH_SIZE 131072 /* the first part of that */
#define BLOCK_INDEX_SIZE 634880

/* A record's word is its kind, this flag, and its point. */
#define RECORD_KIND_MASK 15
#define RECORD_HAS_DATA 16
#define RECORD_POINT_SHIFT 5

#define RECORD_SIZE 16
#define RECORD_GAP_WORD 12
#define RECORD_MAX_DATA 49148
#define RECORD_MAX_SIZE (RECORD_SIZE + 4 + RECORD_MAX_DATA)

/* A notice's word is its kind and a number. */
#define NOTICE_NUMBER_SHIFT 4

/* No wait in the target is longer: a dying controller wakes nobody. */
#define RUNTIME_WAIT_NS 20000000

#ifndef __ASSEMBLER__

#include <stddef.h>
#include <stdint.h>

/* One for a process and its forks. */
struct control {
    volatile uint32_t owner;
    volatile uint32_t doorbell;        /* some thread has a request */
    volatile uint32_t no_system_calls; /* under a seccomp filter, waiting means spinning */
    volatile uint32_t period;          /* changes about every millisecond */
    volatile uint64_t tick_ns;         /* times 2^32; 0 until threads may fold their hits */
    volatile uint32_t folds_by_caller;
    volatile uint32_t no_questions; /* a filter may forbid asking for a thread's name and ids */
    uint64_t source_memory;         /* where the process has that of inner_source's `share` */
};

enum record_kind {
    RECORD_POINT,
    RECORD_ENTER,
    RECORD_ENTER_OPEN,   /* another call may begin at the same stack pointer, inside this one */
    RECORD_ENTER_UNSEEN, /* the same, and only the return makes an event */
    RECORD_EXIT,         /* a return: ends the calls that began at this stack pointer */
    /*
     * A jump that may leave the function. Its data, if any, is the target. Its point is 1 if a
     * target that the loader has yet to bind will be a function whose exits are armed.
     */
    RECORD_TAIL,
    RECORD_RESULT,   /* the values for the point's call, just before its exit */
    RECORD_SUSPEND,  /* the entry of a function that switches stacks */
    RECORD_RESUME,   /* its exit, by a return */
    RECORD_LAND,     /* a jump with a new stack pointer, as at the end of longjmp */
    RECORD_SCHEDULE, /* by a language's own scheduler; the point is an enum schedule_step */
    RECORD_SOURCE,   /* for a source built on probes, which alone knows what it means */
    /* Records were dropped here. A ring's limit always leaves room for this one. */
    RECORD_GAP = RECORD_GAP_WORD,
    RECORD_FOLD, /* these two are described in runtime/fold.h */
    RECORD_FOLD_ENTRY,
};

enum schedule_step {
    SCHEDULE_LEAVE,  /* the task, for the thread's own stack */
    SCHEDULE_CHOOSE, /* its data is the next task */
    SCHEDULE_RESUME, /* its data is the top of that one's stack, which may have moved */
};

/*
 * With RECORD_HAS_DATA, a 32-bit size and that many bytes follow, padded to a multiple of
 * RECORD_SIZE. They may wrap round the ring's end.
 */
struct record {
    uint64_t place; /* 48 bits of the stack pointer, under bits 32 to 47 of the ticks */
    uint32_t ticks;
    uint32_t word;
};

#define RECORD_PLACE_BITS 48

static inline uint32_t record_word(enum record_kind kind, uint32_t point)
{
    return point << RECORD_POINT_SHIFT | kind;
}

/* Those of engine/program/inner_source.h. */
enum inner_source_id {
    INNER_SOURCE_HEAP,
    INNER_SOURCE_SCRIPT,
    INNER_SOURCE_LOCKS,
    INNER_SOURCE_SYSTEM_CALLS,
    INNER_SOURCE_COUNT,
};

/* In place of a point, a RECORD_SOURCE has its source, and a number for that source's use. */
#define SOURCE_NUMBER_BITS 24

static inline uint32_t source_word(enum inner_source_id id, uint32_t number)
{
    return record_word(RECORD_SOURCE, id << SOURCE_NUMBER_BITS | number);
}

static inline uint32_t source_word_id(uint32_t word)
{
    return word >> RECORD_POINT_SHIFT >> SOURCE_NUMBER_BITS;
}

static inline uint32_t source_word_number(uint32_t word)
{
    return word >> RECORD_POINT_SHIFT & ((1U << SOURCE_NUMBER_BITS) - 1);
}

static inline uint64_t record_size_with(uint32_t data_size)
{
    return RECORD_SIZE +
           ((sizeof data_size + data_size + RECORD_SIZE - 1) & -(uint64_t)RECORD_SIZE);
}

#define SAVED_REGISTER_COUNT 32
#define MOST_CHANGES 16

/* A word of the thread's block or ring, and the value that a hook gives it. */
struct word_change {
    volatile uint64_t *word;
    uint64_t value;
};

/* One for each thread. Ring positions count bytes and never wrap. */
struct thread_block {
    /* Written by the thread. */
    volatile uint64_t head;
    volatile uint64_t claimed; /* beyond `head` from before the clock is read until the commit */
    volatile uint64_t gap;     /* the end of the latest RECORD_GAP */
    volatile uint32_t waiting;
    volatile uint32_t request;
    volatile uint64_t fold_end;   /* while this is beyond `head`, a fold lies between the two */
    volatile uint64_t wait_began; /* in ticks, while `waiting` */

    /* Written by the controller. The addresses are the target's. */
    _Alignas(64) volatile uint64_t limit;
    uint64_t ring;
    uint64_t mask;
    uint64_t control;
    uint64_t self;
    volatile uint32_t flags;
    volatile uint32_t wake;
    volatile uint32_t has_faulted; /* in unwinding; the thread clears it with each whole stack */
    volatile uint32_t knows_jumps; /* the jumps of its fold_index are for this thread */
    volatile uint64_t fold_from;   /* while `head` is less, the thread leaves its fold alone */

    _Alignas(64) volatile uint64_t dropped[RECORD_KIND_MASK + 1];

    /* While a probe's C code runs. */
    uint64_t frame;
    volatile uint64_t hook_state;
    uint64_t registers[SAVED_REGISTER_COUNT]; /* the program's general ones, by DWARF number */
    uint32_t has_scratch; /* what an earlier thread left there has been put aside */
    uint64_t told_end;    /* see fold_calls.c */
    volatile struct word_change changes[MOST_CHANGES];
    uint64_t result;

    /* A seat has its thread's id. A spare has its lobby's address, until a thread swaps the two. */
    volatile uint64_t claimant;
    /* Of a seat. A lobby starts with the addresses of LOBBY_SEATS spares, or zeros. */
    uint64_t lobby;
    volatile uint64_t claimed_block;
};

/* Where the thread's next record goes. Writing it ends the fold, if there is one. */
static inline uint64_t block_next_position(const struct thread_block *block)
{
    uint64_t head = block->head, fold_end = block->fold_end;
    return fold_end > head ? fold_end : head;
}

/* What a hook hands to the probe's C code. `size` bytes of its own follow. */
struct probe_site {
    uint64_t address; /* in the target */
    uint64_t bias;
    uint32_t word;
    uint32_t size;
};

#define CHECK_OFFSET(type, member, offset) \
    _Static_assert(offsetof(struct type, member) == (offset), #member)

CHECK_OFFSET(control, owner, CONTROL_OWNER);
CHECK_OFFSET(control, doorbell, CONTROL_DOORBELL);
CHECK_OFFSET(control, no_system_calls, CONTROL_NO_SYSTEM_CALLS);
CHECK_OFFSET(control, folds_by_caller, CONTROL_FOLDS_BY_CALLER);
CHECK_OFFSET(control, tick_ns, CONTROL_TICK_NS);
CHECK_OFFSET(thread_block, changes, BLOCK_CHANGES);
CHECK_OFFSET(thread_block, result, BLOCK_RESULT);
CHECK_OFFSET(thread_block, claimant, BLOCK_CLAIMANT);
CHECK_OFFSET(thread_block, lobby, BLOCK_LOBBY);
CHECK_OFFSET(thread_block, claimed_block, BLOCK_CLAIMED_BLOCK);
CHECK_OFFSET(thread_block, wait_began, BLOCK_WAIT_BEGAN);
CHECK_OFFSET(probe_site, word, SITE_WORD);
CHECK_OFFSET(thread_block, head, BLOCK_HEAD);
CHECK_OFFSET(thread_block, claimed, BLOCK_CLAIMED);
CHECK_OFFSET(thread_block, gap, BLOCK_GAP);
CHECK_OFFSET(thread_block, waiting, BLOCK_WAITING);
CHECK_OFFSET(thread_block, request, BLOCK_REQUEST);
CHECK_OFFSET(thread_block, limit, BLOCK_LIMIT);
CHECK_OFFSET(thread_block, ring, BLOCK_RING);
CHECK_OFFSET(thread_block, mask, BLOCK_MASK);
CHECK_OFFSET(thread_block, control, BLOCK_CONTROL);
CHECK_OFFSET(thread_block, self, BLOCK_SELF);
CHECK_OFFSET(thread_block, flags, BLOCK_FLAGS);
CHECK_OFFSET(thread_block, wake, BLOCK_WAKE);
CHECK_OFFSET(thread_block, dropped, BLOCK_DROPPED);
CHECK_OFFSET(thread_block, frame, BLOCK_FRAME);
CHECK_OFFSET(thread_block, hook_state, BLOCK_HOOK_STATE);
CHECK_OFFSET(thread_block, fold_end, BLOCK_FOLD_END);
CHECK_OFFSET(thread_block, fold_from, BLOCK_FOLD_FROM);
CHECK_OFFSET(thread_block, registers, BLOCK_REGISTERS);
_Static_assert(RECORD_GAP > RECORD_SOURCE, "record_kind");
_Static_assert(sizeof(struct record) == RECORD_SIZE, "record");
_Static_assert(sizeof(struct thread_block) <= BLOCK_HEADER_SIZE, "thread_block");

#endif
#endif
