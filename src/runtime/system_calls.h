/*
 * System calls in the target. A hook just before each `syscall` instruction records the call, and
 * one just after it the result. Where an instruction has no hooks, the tracer writes the same
 * records while the thread is stopped.
 */
#ifndef RUNTIME_SYSTEM_CALLS_H
#define RUNTIME_SYSTEM_CALLS_H

#include "runtime/call_pieces.h"
#include "runtime/probe.h"

#include <asm/unistd.h>
#include <linux/mman.h>

/* The last of these stands for every number from there on. */
#define CALL_NUMBERS 512

static inline uint32_t call_slot(uint32_t number)
{
    return number < CALL_NUMBERS ? number : CALL_NUMBERS - 1;
}

enum call_mode {
    CALL_IS_RECORDED = 1 << 0,
    CALL_UNWINDS = 1 << 1,
};

/* What a run wants of each system call. Every thread has a copy. */
struct call_plan {
    uint32_t buffer_limit; /* in bytes */
    uint8_t modes[CALL_NUMBERS];
    struct piece_order orders[CALL_NUMBERS][MOST_PIECE_ORDERS];
};

/* The number in a record's word is one of the first four, with any of the flags. */
enum call_record {
    CALL_RECORD_ENTRY,      /* a struct call_entry, pieces, and perhaps a stack note */
    CALL_RECORD_EXIT,       /* a struct call_exit, and pieces */
    CALL_RECORD_TABLE,      /* a 0 before a list of descriptors; after it, a 1 and the break */
    CALL_RECORD_DESCRIPTOR, /* a 32-bit number, and what it refers to */
    CALL_RECORD_KIND = 3,
    CALL_RECORD_HAS_STACK = 1 << 2,
    CALL_RECORD_BEGAN_EARLIER = 1 << 3,
};

struct call_entry {
    uint64_t sp;
    uint64_t arguments[CALL_ARGUMENTS];
    uint32_t number;
} __attribute__((packed));

/* It ends the call with this stack pointer and number. Where there is none, it means nothing. */
struct call_exit {
    uint64_t sp;
    int64_t result;
    uint32_t number;
} __attribute__((packed));

/* In place of that stack pointer: it ends whichever exec is open. */
#define ANY_EXEC 0

enum call_site_kind {
    CALL_SITE_BEFORE,
    CALL_SITE_BEFORE_STOP, /* no hook follows the call, so the tracer has to see it end */
    CALL_SITE_AFTER,
};

/* Follows a struct probe_site. */
struct call_site {
    int32_t distance; /* from the hook's place to the `syscall` instruction */
    uint8_t kind;
    bool is_in_loader;
};

/* What a thread waits in its hook for the tracer to do. */
enum call_request {
    CALL_STOP_ONCE = 1 << 0,   /* to stop it at its system calls, until this one is over */
    CALL_STOP_ALWAYS = 1 << 1, /* or all its process's threads, for good: it is generating code */
};

#define MOST_OPEN_CALLS 8

struct open_system_call {
    uint64_t instruction;
    struct call_entry entry;
};

/* One for a thread. */
struct call_thread {
    /*
     * For the hook after a call, which no longer has its number. Signal handlers nest their own
     * calls in it. This is a mere cache: the reader alone decides which calls are open.
     */
    uint32_t depth;
    struct open_system_call open[MOST_OPEN_CALLS];
    volatile uint32_t requests;
    volatile uint32_t granted; /* the requests that the tracer has met */
    uint64_t tracer_notes[32];
    struct call_plan plan;
};

/* It lies in the block's scratch, between the probes' part and the stacks'. */
_Static_assert(BLOCK_PROBE_SCRATCH_SIZE + sizeof(struct call_thread) + STACK_SCRATCH_SIZE <=
                   BLOCK_SCRATCH_SIZE,
               "call_thread fits");
_Static_assert(sizeof(struct call_entry) + MOST_PIECES_SIZE + STACK_NOTE_MAX_SIZE + RECORD_SIZE <=
                   RECORD_MAX_DATA,
               "a call's record fits");

static inline struct call_thread *call_thread_of(struct thread_block *block)
{
    return (struct call_thread *)((char *)probe_scratch_of(block) + BLOCK_PROBE_SCRATCH_SIZE);
}

/* A hook that runs again finds its own call on top, and leaves it there. */
static inline void call_thread_open(struct call_thread *thread, uint64_t instruction,
                                    const struct call_entry *entry)
{
    const struct open_system_call *top = &thread->open[(thread->depth - 1) % MOST_OPEN_CALLS];
    uint32_t depth =
        thread->depth + (top->instruction != instruction || top->entry.sp != entry->sp);
    thread->open[(depth - 1) % MOST_OPEN_CALLS] = (struct open_system_call){instruction, *entry};
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread->depth = depth;
}

/* Whether a call makes memory executable, other than by the loader's mapping of a library. */
static inline bool call_makes_code(const struct call_entry *entry, bool is_in_loader)
{
    enum {
        SHARED_MEMORY_EXECUTES = 0100000
    };
    if (entry->number == __NR_shmat)
        return entry->arguments[2] & SHARED_MEMORY_EXECUTES;
    if (entry->number == __NR_mmap && is_in_loader &&
        !(entry->arguments[3] & (MAP_ANONYMOUS | MAP_SHARED)))
        return false;
    return (entry->number == __NR_mmap || entry->number == __NR_mprotect ||
            entry->number == __NR_pkey_mprotect) &&
           (entry->arguments[2] & PROT_EXEC);
}

/* For a site whose word is that of INNER_SOURCE_SYSTEM_CALLS. */
void system_call_hook(struct thread_block *block, const struct probe_site *site);

#endif
