/*
 * What one thread has for running scripts, at the end of its block. The controller has a block of
 * its own for that.
 *
 * A hit is a transaction. It locks each part of a map that it touches, and notes the old value of
 * each word that it changes. So a hit that cannot go on, because it meets a lock or a full ring, is
 * undone and tried again, and nobody waits while holding a lock. The controller undoes one that a
 * signal or its thread's death has cut short.
 */
#ifndef RUNTIME_SCRIPT_THREAD_H
#define RUNTIME_SCRIPT_THREAD_H

#include "runtime/script/code.h"
#include "runtime/script/offsets.h"

#define SCRIPT_FRAME_WORDS 32768
#define SCRIPT_MOST_OWN_MAPS 32
#define SCRIPT_MOST_LOCKS 1024
#define SCRIPT_MOST_CHANGES 65536
#define SCRIPT_MOST_TURNS 100000 /* of all the loops of one hit in the target */
#define SCRIPT_TOLD_STACKS 4096
#define SCRIPT_LIMBO_SIZE 32
#define SCRIPT_KNOWN_CALL_BITS 9
#define SCRIPT_RANDOM_MASK 0xd1b54a32d192ed03

#define CACHE_SLOT_BITS 14
#define CACHE_SLOTS (1 << CACHE_SLOT_BITS)
#define CACHE_WORDS 49152
#define CACHE_HASH_FACTOR 0x9e3779b97f4a7c15

/*
 * Where a thread adds up the maps that no probe reads, with no lock. An entry is its identity, the
 * two words of an enum script_addition, and its key. One whose count is 0 means nothing.
 */
struct script_cache {
    uint32_t used; /* words */
    uint32_t entries;
    uint32_t slots[CACHE_SLOTS]; /* the index of an entry's count, or 0 */
    uint64_t words[CACHE_WORDS];
};

enum {
    CACHE_ENTRY_HEAD = 3
};

static inline uint64_t cache_identity(uint16_t map, enum script_addition addition,
                                      uint32_t key_words, uint32_t bar)
{
    return (uint64_t)bar << 32 | (uint64_t)map << 16 | key_words << 4 | addition;
}

static inline uint16_t cache_entry_map(uint64_t identity)
{
    return (uint16_t)(identity >> 16);
}

static inline uint16_t cache_entry_bar(uint64_t identity)
{
    return (uint16_t)(identity >> 32);
}

static inline uint32_t cache_entry_key_words(uint64_t identity)
{
    return (uint16_t)identity >> 4;
}

static inline enum script_addition cache_entry_addition(uint64_t identity)
{
    return identity & 15;
}

/* One store of runtime/script/store.h, as one process has it. */
struct script_store {
    struct store_header *header;
    uint64_t size;
};

/* Why a hit has not reached its end. */
enum script_obstacle {
    OBSTACLE_NONE,
    OBSTACLE_LOCK,
    OBSTACLE_FULL_CACHE,
    OBSTACLE_FULL_RING,
    OBSTACLE_DELAY,
    OBSTACLE_UNKNOWN_TAIL,
    OBSTACLE_LIMIT,
};

/* What a hit has asked for that cannot be undone. */
enum script_wish {
    WISH_ERRNO = 1 << 0,
    WISH_RETURN = 1 << 1,
    WISH_REAL_RETURN = 1 << 2,
    WISH_SERVICE = 1 << 3, /* to wait until the controller has done its actions */
};

/* For SCRIPT_FOLLOW. The thread fills in the question, and the tracer the answer. */
struct tail_question {
    uint64_t target, program, reloads, bias, entry;
    volatile uint64_t answer; /* an enum tail_state, or 0 */
};

/*
 * Asking for its name costs a thread as much as a uprobe would. So one that asks very often keeps
 * the answer, until a hook sees a function that renames threads or the control's period changes.
 */
struct known_name {
    volatile bool may_be_kept; /* those functions have their hooks */
    uint32_t questions;        /* in this period */
    uint32_t period;
    uint64_t renames; /* the store's, when it asked */
    uint64_t words[2];
};

struct freed_memory {
    struct stripe *stripe;
    uint64_t offset;
    uint64_t words;
};

struct script_thread {
    /* Set by the controller. Its addresses are those of whoever runs the script. */
    struct script_store stores[2]; /* the shared one, and the controller's own */
    struct script_cache *volatile cache;
    uint32_t pid, tid; /* a thread that has claimed its block fills in its id by itself */
    uint64_t space;
    uint64_t cgroup;
    uint64_t random;
    uint64_t most_turns;
    /* NULL in the target. The controller's hits are never undone, since it locks beforehand. */
    struct machine *controller;

    /* The controller may empty a cache once the thread has begun a hit with the other. */
    _Alignas(64) struct script_cache *volatile cache_in_use;
    volatile uint64_t change_count;
    volatile uint64_t lock_count;
    volatile bool wants_other_cache;
    volatile bool is_waiting; /* with nothing changed, and it will look at `cache` again */

    /* What the clock said when the hit first asked, or 0. It stands if the hit is tried again. */
    uint64_t hit_ns;

    /* Of the hit in hand. A hit that sets any of these sets `is_unusual`. */
    bool is_unusual;
    uint8_t obstacle;
    uint8_t wishes;
    bool is_muted;          /* its actions are counted as lost */
    bool recycles_no_more;  /* it has freed more than the limbo holds */
    uint32_t limbo_count;   /* memory is freed at the end, since undoing needs what it held */
    uint32_t last_trouble;  /* which is counted once, however many reads it spoils */
    uint32_t obstacle_spot; /* of a limit */
    uint64_t actions_size;
    uint64_t turns;
    struct stripe *busy_stripe;
    uint64_t wait_until, errno_address, errno_value, result;
    /* These follow the commit. If the thread is interrupted before they do, the tracer sees to it.
     */
    uint64_t signals;      /* a bit for each, which only the tracer sends */
    uint32_t exit_status;  /* plus 1 */
    uint32_t service_spot; /* of the action that has asked for WISH_SERVICE */

    /* The controller has kept it waiting for too long, so it does not wait until that changes. */
    uint64_t stalled_limit;
    struct script_cache *stalled_cache;
    uint64_t service_ns; /* that it has spent on WISH_SERVICE */
    struct tail_question tail;
    bool stack_is_truncated;
    bool knows_calls;                            /* `known_calls` is not all zero */
    uint64_t *own_entries[SCRIPT_MOST_OWN_MAPS]; /* once it has looked for them */

    struct known_name name;

    /* What follows is large, and mostly never touched. */
    struct freed_memory limbo[SCRIPT_LIMBO_SIZE];
    _Alignas(2048) volatile struct word_change changes[SCRIPT_MOST_CHANGES]; /* with old values */
    uint64_t *known_calls[1 << SCRIPT_KNOWN_CALL_BITS]; /* pinned entries of MAP_OF_CALLS */
    uint64_t frame[SCRIPT_FRAME_WORDS];
    struct stripe *volatile locks[SCRIPT_MOST_LOCKS];
    uint64_t told_stacks[SCRIPT_TOLD_STACKS];
    struct script_cache caches[2];
};

#define SCRIPT_SLOT_OF(member) \
    ((uint32_t)(SCRIPT_THREAD_OFFSET + offsetof(struct script_thread, member)))

_Static_assert(SCRIPT_SLOT_OF(change_count) == SCRIPT_CHANGE_COUNT, "change_count");
_Static_assert(SCRIPT_SLOT_OF(changes) == SCRIPT_CHANGES, "changes");

static inline struct script_thread *script_thread_of(struct thread_block *block)
{
    return (struct script_thread *)((char *)block + SCRIPT_THREAD_OFFSET);
}

static inline struct thread_block *script_block_of(struct script_thread *thread)
{
    return (struct thread_block *)((char *)thread - SCRIPT_THREAD_OFFSET);
}

static inline void script_obstruct(struct script_thread *thread, enum script_obstacle obstacle)
{
    thread->is_unusual = true;
    if (!thread->obstacle)
        thread->obstacle = obstacle;
}

/* Changes a word so that the hit can still be undone. */
static ALWAYS_INLINE void script_change(struct script_thread *thread, volatile uint64_t *word,
                                        uint64_t value)
{
    uint64_t count = thread->change_count;
    if (UNLIKELY(count >= SCRIPT_MOST_CHANGES)) {
        if (!thread->controller)
            return script_obstruct(thread, OBSTACLE_LIMIT);
    } else {
        thread->changes[count].word = word;
        thread->changes[count].value = *word;
        thread->change_count = count + 1;
    }
    *word = value;
}

/* Due after a hit that was unusual. */
static inline void script_forget_hit(struct script_thread *thread)
{
    thread->obstacle = thread->wishes = 0;
    thread->is_muted = thread->recycles_no_more = false;
    thread->limbo_count = thread->last_trouble = thread->obstacle_spot = 0;
    thread->actions_size = thread->turns = thread->signals = 0;
    thread->exit_status = 0;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread->is_unusual = false;
}

/* Runs instructions until the end, or until the thread has an obstacle. */
void script_interpret(struct script_thread *thread, const struct probe_site *site,
                      const struct script_task *task);

/* The target and the controller each have their own version of these. */

/* The aligned word at an address. */
bool script_read_word(struct script_thread *thread, uint64_t address, bool is_trusted,
                      uint64_t *out);
/* These two are false for what cannot be had. */
bool script_find_fact(struct script_thread *thread, const struct script_instruction *now,
                      uint64_t *out);
/* Fills the bytes of a text, with a NUL after them unless they are `*length` many. */
bool script_read_name(struct script_thread *thread, enum script_name name, char *to,
                      uint64_t *length);
void script_fetch(struct script_thread *thread, const struct script_instruction *now);
uint64_t script_take_stack(struct script_thread *thread, const struct script_instruction *now);
/* Does an action, or passes it on. False if it is counted as lost. */
bool script_act(struct script_thread *thread, const struct script_instruction *now, uint32_t action,
                const uint64_t *words, uint64_t count);
/* `trouble` is a spot, plus an enum script_trouble. */
void script_count_trouble(struct script_thread *thread, uint32_t trouble);

#endif
