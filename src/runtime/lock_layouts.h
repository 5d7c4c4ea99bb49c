/*
 * What the words of a lock say in glibc and in musl. Programs compile these layouts in, and share
 * them between processes, so they stay as they are. A lock is only ever read.
 */
#ifndef RUNTIME_LOCK_LAYOUTS_H
#define RUNTIME_LOCK_LAYOUTS_H

#include "base/compiler.h"

#include <linux/futex.h>
#include <stdbool.h>
#include <stdint.h>

/* Recordings hold these numbers. */
enum lock_kind {
    LOCK_MUTEX,
    LOCK_READ, /* the two sides of a rwlock */
    LOCK_WRITE,
    LOCK_SEMAPHORE,
    LOCK_FUTEX,
    LOCK_KIND_COUNT,
};

enum lock_library {
    LOCK_OF_GLIBC,
    LOCK_OF_MUSL,
};

/* The 32-bit words of each kind of lock. */
enum {
    GLIBC_MUTEX_STATE = 0,
    GLIBC_MUTEX_OWNER = 2,
    GLIBC_MUTEX_TYPE = 4,
    GLIBC_RWLOCK_STATE = 0,
    GLIBC_RWLOCK_PHASE_FUTEX = 2,
    GLIBC_RWLOCK_WRITERS_FUTEX = 3,
    GLIBC_RWLOCK_OWNER = 6,
    GLIBC_RWLOCK_IS_SHARED = 7,
    MUSL_MUTEX_TYPE = 0,
    MUSL_MUTEX_STATE = 1,
    MUSL_MUTEX_WAITERS = 2,
    MUSL_RWLOCK_STATE = 0,
    MUSL_RWLOCK_WAITERS = 1,
    MUSL_RWLOCK_IS_SHARED = 2,
    SEMAPHORE_VALUE = 0,
    SEMAPHORE_WAITERS = 1,
    SEMAPHORE_PRIVACY = 2,
    LOCK_WORDS = 8, /* every lock has so many */
};

enum {
    GLIBC_MUTEX_CONTENDED = 2, /* the state of a plain one that was slept on */
    GLIBC_TYPE_BASIC_MASK = 3,
    GLIBC_TYPE_ADAPTIVE = 3,
    GLIBC_TYPE_HAS_OWNER_IN_STATE = 16 | 32, /* robust, or inheriting priority */
    GLIBC_TYPE_PROTECTS = 64,                /* the state has a priority ceiling in it */
    GLIBC_CEILING_SHIFT = 19,
    GLIBC_RWLOCK_HAS_WRITER = 2,
    GLIBC_RWLOCK_READERS_SLEEP = 4,
    GLIBC_RWLOCK_READER_SHIFT = 3,
    GLIBC_RWLOCK_WRITE_PHASE = 1,
    GLIBC_RWLOCK_FUTEX_IN_USE = 2,
    MUSL_TYPE_HAS_OWNER = 15,
    MUSL_RWLOCK_WRITTEN = INT32_MAX,
    MUTEX_TYPE_SHARED = 128,
};

/* Which word of a rwlock a thread sleeps on, by the address and the value in its futex call. */
static inline unsigned glibc_rwlock_futex_word(uint64_t futex, uint32_t expected)
{
    if (futex % sizeof(uint64_t))
        return GLIBC_RWLOCK_WRITERS_FUTEX;
    return expected & GLIBC_RWLOCK_READERS_SLEEP ? GLIBC_RWLOCK_STATE : GLIBC_RWLOCK_PHASE_FUTEX;
}

/* Gives one of a lock's words, from wherever the caller has them. */
typedef uint32_t lock_word_reader(uint64_t lock, unsigned index);

struct lock_view {
    lock_word_reader *read;
    uint64_t lock;
    enum lock_kind kind;
    enum lock_library library;
};

static ALWAYS_INLINE uint32_t lock_word(struct lock_view view, unsigned index)
{
    return view.read(view.lock, index);
}

static ALWAYS_INLINE uint32_t glibc_mutex_state(struct lock_view view)
{
    uint32_t state = lock_word(view, GLIBC_MUTEX_STATE);
    if (state >> GLIBC_CEILING_SHIFT && (lock_word(view, GLIBC_MUTEX_TYPE) & GLIBC_TYPE_PROTECTS))
        return state & ((1U << GLIBC_CEILING_SHIFT) - 1);
    return state;
}

/* Whether a thread that asks for the lock now must wait, unless it is the owner. */
static ALWAYS_INLINE bool lock_is_busy(struct lock_view view)
{
    if (view.kind == LOCK_SEMAPHORE)
        return !(lock_word(view, SEMAPHORE_VALUE) & INT32_MAX) ||
               lock_word(view, SEMAPHORE_VALUE) == UINT32_MAX;
    if (view.library == LOCK_OF_MUSL) {
        if (view.kind == LOCK_MUTEX)
            return lock_word(view, MUSL_MUTEX_STATE) & FUTEX_TID_MASK;
        uint32_t holders = lock_word(view, MUSL_RWLOCK_STATE) & INT32_MAX;
        return view.kind == LOCK_READ ? holders == MUSL_RWLOCK_WRITTEN : holders;
    }
    if (view.kind == LOCK_MUTEX)
        return glibc_mutex_state(view) & FUTEX_TID_MASK;
    uint32_t state = lock_word(view, GLIBC_RWLOCK_STATE);
    if (view.kind == LOCK_READ)
        return (state & GLIBC_RWLOCK_HAS_WRITER) && (state & GLIBC_RWLOCK_WRITE_PHASE);
    return (state & GLIBC_RWLOCK_HAS_WRITER) || state >> GLIBC_RWLOCK_READER_SHIFT;
}

/* For a thread that holds the lock. It may be true when the last waiter has just gone. */
static ALWAYS_INLINE bool lock_has_waiters(struct lock_view view)
{
    if (view.kind == LOCK_SEMAPHORE)
        return lock_word(view, SEMAPHORE_WAITERS);
    if (view.library == LOCK_OF_MUSL)
        return lock_word(view, view.kind == LOCK_MUTEX ? MUSL_MUTEX_WAITERS : MUSL_RWLOCK_WAITERS);
    if (view.kind == LOCK_MUTEX) {
        uint32_t state = lock_word(view, GLIBC_MUTEX_STATE);
        if (LIKELY(state == 1))
            return false;
        return lock_word(view, GLIBC_MUTEX_TYPE) & GLIBC_TYPE_HAS_OWNER_IN_STATE
                   ? state & FUTEX_WAITERS
                   : glibc_mutex_state(view) == GLIBC_MUTEX_CONTENDED;
    }
    uint32_t state = lock_word(view, GLIBC_RWLOCK_STATE);
    if (!(state & GLIBC_RWLOCK_WRITE_PHASE))
        return state & GLIBC_RWLOCK_HAS_WRITER;
    return state >> GLIBC_RWLOCK_READER_SHIFT ||
           (lock_word(view, GLIBC_RWLOCK_WRITERS_FUTEX) & GLIBC_RWLOCK_FUTEX_IN_USE);
}

/* The id of the thread that holds it alone, as its own process sees ids; 0 if the lock has none. */
static inline uint32_t lock_owner(struct lock_view view)
{
    if (view.kind == LOCK_SEMAPHORE)
        return 0;
    if (view.library == LOCK_OF_GLIBC)
        return lock_word(view, view.kind == LOCK_MUTEX ? GLIBC_MUTEX_OWNER : GLIBC_RWLOCK_OWNER);
    return view.kind == LOCK_MUTEX && (lock_word(view, MUSL_MUTEX_TYPE) & MUSL_TYPE_HAS_OWNER)
               ? lock_word(view, MUSL_MUTEX_STATE) & FUTEX_TID_MASK
               : 0;
}

/* Whether its owner never waits for it again, but gets it or an error. */
static inline bool lock_knows_its_owner(struct lock_view view)
{
    if (view.kind != LOCK_MUTEX)
        return view.kind != LOCK_SEMAPHORE && view.library == LOCK_OF_GLIBC;
    uint32_t type =
        lock_word(view, view.library == LOCK_OF_MUSL ? MUSL_MUTEX_TYPE : GLIBC_MUTEX_TYPE) &
        GLIBC_TYPE_BASIC_MASK;
    return type && type != GLIBC_TYPE_ADAPTIVE;
}

/* Whether other processes may use it, if it lies in memory that they share. */
static inline bool lock_may_be_shared(struct lock_view view)
{
    bool is_musl = view.library == LOCK_OF_MUSL;
    if (view.kind == LOCK_SEMAPHORE)
        return !lock_word(view, SEMAPHORE_PRIVACY) == is_musl;
    if (view.kind == LOCK_MUTEX)
        return lock_word(view, is_musl ? MUSL_MUTEX_TYPE : GLIBC_MUTEX_TYPE) & MUTEX_TYPE_SHARED;
    return lock_word(view, is_musl ? MUSL_RWLOCK_IS_SHARED : GLIBC_RWLOCK_IS_SHARED);
}

#endif
