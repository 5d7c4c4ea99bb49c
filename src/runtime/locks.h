/*
 * The hooks on the C library's locks, and what they share with the controller.
 *
 * A thread tells the controller of a hold by two records, the first with a stack. One that takes
 * locks in quick succession leaves the stack out. If totals are enough, it then leaves the records
 * out too, and adds such a quiet hold up in a slot. Waits, and holds that cause them, are always
 * told.
 */
#ifndef RUNTIME_LOCKS_H
#define RUNTIME_LOCKS_H

#include "runtime/layout.h"
#include "runtime/lock_layouts.h"

#define LOCK_SLOT_BITS 9
#define LOCK_EPOCH_BITS 12
#define LOCK_MAPPINGS 32
/* After a rest, a thread takes so many stacks before it keeps to its pace. */
#define LOCK_STACK_BURST 32

enum lock_site_action {
    LOCK_SITE_TAKE,
    LOCK_SITE_TRY,
    LOCK_SITE_RETURN, /* from either of those */
    LOCK_SITE_RELEASE,
    LOCK_SITE_RENEW, /* the memory stops being a lock, or becomes a new one */
    LOCK_SITE_UNMAP,
};

/* Follows a struct probe_site. */
struct lock_site {
    uint32_t thread_offset; /* of the struct lock_thread in a block */
    uint8_t action;
    uint8_t kind;
    uint8_t library;
    uint8_t argument; /* that is the lock, from 0 */
};

enum lock_record_action {
    LOCK_RECORD_WAIT, /* the lock was busy when the thread asked for it */
    LOCK_RECORD_TAKEN,
    LOCK_RECORD_FAILED,
    LOCK_RECORD_RELEASE,
    LOCK_RECORD_RENEW,
    LOCK_RECORD_COUNT,
};

enum lock_flag {
    LOCK_WAS_BUSY = 1 << 0, /* a LOCK_RECORD_WAIT has been written */
    LOCK_WAS_SLOW = 1 << 1, /* it seemed free, but another thread may have been quicker */
    LOCK_IS_TRIED = 1 << 2, /* by a function that never waits */
    LOCK_IS_REENTERED = 1 << 3,
    LOCK_MAY_BE_OWN = 1 << 4, /* it is reentered if the owner is this thread */
    LOCK_HAS_WAITERS = 1 << 5,
    LOCK_WAS_QUIET = 1 << 6,   /* the hold that is released began in a slot */
    LOCK_CLAIMS_SLOT = 1 << 7, /* a struct lock_claim follows the record */
    LOCK_IS_FOREIGN = 1 << 8,  /* released by another thread than its owner */
    /* The thread was asleep in a futex when sonde attached, and `lock` is that futex. */
    LOCK_IS_INHERITED = 1 << 9,
    LOCK_IS_GIL = 1 << 10, /* Python's */
};

/* A stack note may come last. */
struct lock_record {
    uint8_t action;
    uint8_t kind;
    uint16_t flags;
    uint32_t owner;
    uint64_t lock;
    uint64_t place; /* the same in every process for a lock in shared memory; otherwise 0 */
    uint64_t sp;
    uint64_t since;  /* in ticks: the start of the attempt, or of a quiet hold */
    uint64_t caller; /* the return address of the hooked function */
    union {
        uint64_t taker; /* of a release: the same where its quiet hold began */
        uint64_t taken; /* in ticks, before the thread took its stack or waited for room */
    };
};

/* A slot is this lock's from now on. The sums so far are those of the locks that had it before. */
struct lock_claim {
    uint64_t serial;
    uint64_t count;
    uint64_t ticks;
};

struct lock_slot {
    _Alignas(64) uint64_t lock;
    uint64_t renewals;       /* of its epoch, as it was claimed */
    volatile uint64_t since; /* in ticks, during a quiet hold; otherwise 0 */
    volatile uint64_t depth; /* how often that has been entered again */
    volatile uint64_t count; /* these two only grow, and the controller notes how far it has read */
    volatile uint64_t ticks;
    uint64_t taker;
    volatile uint32_t serial; /* of its claim */
    uint16_t heat;            /* for so many more holds it counts as contended */
    uint8_t kind;
    bool has_stack; /* the controller has that of the present hold */
};

/* The outermost open call that takes a lock. */
struct lock_attempt {
    volatile uint64_t sp; /* 0 for none */
    uint64_t lock;
    uint64_t since;
    uint64_t caller;
    uint64_t inner_sp;  /* of an inherited one: the latest call inside it */
    uint32_t handovers; /* of its epoch, as it began */
    uint32_t word;
    uint16_t flags;
    uint8_t kind;
    uint8_t library;
};

/* A mapping that holds a lock which may be shared. `place` is that of its start, or 0. */
struct lock_mapping {
    uint64_t start;
    uint64_t size;
    uint64_t place;
};

/* What has happened to the locks whose addresses have one hash. */
struct lock_epoch {
    uint32_t renewals;
    uint32_t handovers; /* releases that others waited for */
};

/* One for a process. */
struct lock_epochs {
    uint32_t unmappings;  /* of memory that a thread has a struct lock_mapping for */
    uint32_t gil_waiters; /* never too few; it changes under the GIL's own mutex */
    struct lock_epoch all[1 << LOCK_EPOCH_BITS];
};

enum gil_use {
    GIL_UNKNOWN,
    GIL_AWAITED,
    GIL_HELD,
    GIL_RELEASED,
};

/* One thread's. All zero is a new one. */
struct lock_thread {
    struct lock_attempt attempt;
    volatile uint64_t gil_use;
    uint64_t stack_due; /* in ticks */
    uint32_t tid;       /* as its locks name it; 0 until it has owned one */
    bool is_used;

    /* Written by the controller. */
    volatile bool adds_up;
    uint64_t epochs;                /* the address of the process's */
    volatile uint64_t stack_period; /* in ticks; 0 takes every stack */
    volatile uint64_t slow_ticks;   /* an attempt that takes longer may have been a wait */
    uint32_t unmappings;            /* of the process, when `mappings` was last emptied */
    uint32_t next_mapping;
    struct lock_mapping mappings[LOCK_MAPPINGS];
    volatile uint64_t wanted_mapping; /* an address for which the thread waits to be told one */

    struct lock_slot slots[1 << LOCK_SLOT_BITS];
};

static inline uint32_t lock_hash(uint64_t lock, unsigned bits)
{
    return (uint32_t)(lock * 0x9e3779b97f4a7c15 >> (64 - bits));
}

/* For a site whose word is that of INNER_SOURCE_LOCKS. */
void lock_hook(struct thread_block *block, const struct probe_site *site);

#endif
