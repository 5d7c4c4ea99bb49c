/* The hooks on allocators, and what they share with the controller. */
#ifndef RUNTIME_HEAP_H
#define RUNTIME_HEAP_H

#include "arch/jump_operand.h"

#define HEAP_MAX_ARGUMENTS 6
#define HEAP_MAX_SAMPLE_BYTES (1ULL << 40)
#define HEAP_TAG_BITS 19
#define HEAP_SELECTED_BITS 17
#define HEAP_TAILS 512
#define HEAP_TAIL_IS_LOST (1ULL << 63)

enum heap_function_flag {
    HEAP_IS_OWN = 1 << 0,     /* named by the user */
    HEAP_IS_LEAF = 1 << 1,    /* it frees, and calls no other allocator; its exits have no hooks */
    HEAP_PASSES_ON = 1 << 2,  /* to malloc or free, and only knows better what was asked for */
    HEAP_IS_ALIGNED = 1 << 3, /* with HEAP_PASSES_ON: the second argument is an alignment */
    HEAP_RESIZES_IN_PLACE = 1 << 4, /* the result is the size that the block now has room for */
    HEAP_COPIES_TEXT = 1 << 5, /* `size` is a string, and `count` the most of it that is copied */
};

/* Which argument is what: each is a number from 1, or 0 if there is none. */
struct heap_signature {
    uint8_t size;
    uint8_t count;   /* multiplies the size */
    uint8_t pointer; /* that is freed */
    uint8_t out;     /* where the new pointer is stored, if the result is 0 */
    uint8_t flags;
    uint8_t zeros[3]; /* make it a word */
};

enum heap_site_kind {
    HEAP_SITE_ENTRY,
    HEAP_SITE_RETURN,
    HEAP_SITE_RETURN_ARGUMENT, /* a jump to a function that returns its first argument */
    HEAP_SITE_JUMP,            /* to where `operand` says */
    HEAP_SITE_COLLECTED,       /* the entry of a collector's allocator, whose exits have no hooks */
    HEAP_SITE_RESTART,         /* a jump from within a function that frees, back to its entry */
};

struct heap_site {
    uint8_t kind;
    uint8_t size_register;           /* of HEAP_SITE_COLLECTED */
    struct heap_signature signature; /* of an entry */
    /* Calls from this code, by file addresses, are the allocator's own business. */
    uint64_t inner_start, inner_size;
    struct jump_operand operand;
};

struct heap_settings {
    uint64_t min_size;
    uint64_t max_size;
    uint64_t sample_bytes; /* or 0 */
    bool selective;        /* by any of the above, or by the controller */
    bool has_own;
    bool no_frees;
    bool allocation_stacks;
    bool free_stacks;
    /* A free that may be a bad one has a stack. */
    bool doubtful_stacks;
    bool are_usual; /* all the above are as below, for which the hooks have quicker code */
};

#define HEAP_USUAL_SETTINGS                                                         \
    {                                                                               \
        .max_size = UINT64_MAX, .allocation_stacks = true, .doubtful_stacks = true, \
        .are_usual = true                                                           \
    }

#define HEAP_REDIRECTIONS 8

/* A pointer to a function, which hooks replace whenever it is `from`: see source/heap/python.h. */
struct heap_redirection {
    uint64_t slot;
    uint64_t from, to;
};

/* One for a process, in memory that a fork copies. */
struct heap_state {
    struct heap_settings settings;
    volatile bool redirects;
    struct heap_redirection redirections[HEAP_REDIRECTIONS];
    /* The targets of jumps out of allocators that the controller has looked at. */
    uint64_t tails[HEAP_TAILS];
    /* Live blocks, by a hash of their address. */
    _Alignas(64) union {
        /* A byte of each. A block that is still here is not being freed twice. */
        uint8_t tags[1 << HEAP_TAG_BITS];
        /* Where allocations are selected, only these need their frees. */
        uint64_t selected[1 << HEAP_SELECTED_BITS];
    };
};

/* The slot that has a target, else a free one, else one to give up. */
static inline uint64_t *heap_tail_slot(uint64_t *tails, uint64_t target)
{
    const unsigned tries = 8;
    uint64_t *slot = &tails[(target >> 4) % (HEAP_TAILS - tries)];
    for (unsigned i = 0; i < tries && *slot && (*slot & ~HEAP_TAIL_IS_LOST) != target; i++)
        slot++;
    return slot;
}

enum heap_record_flag {
    HEAP_RECORD_REPEATED = 1 << 0, /* the one before with this serial may be the same call's */
    HEAP_RECORD_OLD_ONLY = 1 << 1, /* a realloc that was not selected, of a block that was */
};

/* A free ends after `pointer`, and an allocation after `size`. A stack note may follow. */
struct __attribute__((packed)) heap_record {
    uint32_t serial_and_flags; /* 16 bits each, the serial lower */
    uint64_t pointer;
    uint64_t size;
    uint64_t old_pointer;
};

#define HEAP_FREE_RECORD_SIZE offsetof(struct heap_record, size)

static inline uint32_t heap_record_size(const struct heap_signature *signature)
{
    if (!signature->size)
        return HEAP_FREE_RECORD_SIZE;
    return signature->pointer ? sizeof(struct heap_record)
                              : offsetof(struct heap_record, old_pointer);
}

/* Where a call began, to tell later whether it is still on the stack. */
struct call_mark {
    uint64_t sp; /* 0 for none */
    uint64_t return_address;
    uint32_t word;
};

/* One thread's. All zero is a new one. */
struct heap_thread {
    /* The outermost call of an allocator. Those inside it are its own business. */
    struct call_mark open;
    uint32_t entered_word; /* of its own function, where the mark may have the passing one's */
    struct heap_signature signature;
    bool selected;
    bool old_was_noted;
    uint16_t serial;
    uint64_t size;
    uint64_t old_pointer;
    uint64_t out;
    uint64_t closing_sp; /* while its record is being written */
    uint64_t closing_result;
    uint64_t restart_sp;  /* between a HEAP_SITE_RESTART and the entry that it leads to */
    uint64_t wanted_tail; /* a jump's target that the thread waits to have hooked */

    /* The latest call of a function with HEAP_PASSES_ON. */
    struct call_mark passing;
    uint64_t passed; /* a size or a pointer */
    uint64_t passed_slack;

    int64_t until_sample;
    uint64_t random;
};

#endif
