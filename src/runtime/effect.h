/*
 * How the C code of a hook takes effect exactly once, though a signal or the death of the process
 * can end it at any instruction.
 *
 * It first lists the words that it will change, with their new values. One store to the block's
 * `hook_state` then commits to them all, and only after that are they changed. So whoever finds the
 * hook cut short either runs it again from its start, or makes the listed changes, which does no
 * harm to those that were made already. Whatever else a hook writes must mean nothing until a
 * commit, or be a mere cache.
 */
#ifndef RUNTIME_EFFECT_H
#define RUNTIME_EFFECT_H

#include "base/compiler.h"
#include "runtime/layout.h"

#include <stdbool.h>

/* If the hook is cut short after a commit that is not its last, it runs again. */
static ALWAYS_INLINE void effect_commit(struct thread_block *block,
                                        const struct word_change *changes, unsigned count,
                                        bool is_last)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
#pragma GCC unroll 7
    for (unsigned i = 0; i < count; i++) {
        block->changes[i].word = changes[i].word;
        block->changes[i].value = changes[i].value;
    }
    const uint64_t before = block->hook_state;
    block->hook_state = before | count << HOOK_CHANGES_SHIFT | (is_last ? HOOK_IS_DONE : 0);
#pragma GCC unroll 7
    for (unsigned i = 0; i < count; i++)
        __atomic_store_n(changes[i].word, changes[i].value, __ATOMIC_RELEASE);
    if (!is_last)
        block->hook_state = before;
}

/* Makes it part of the hook's last commit that its function returns, and does not run. */
static inline void effect_return(struct thread_block *block, uint64_t result)
{
    block->result = result;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    block->hook_state |= HOOK_RETURNS;
}

/*
 * For the controller, which has the block and its ring at another address: makes the changes that a
 * hook has committed to. Returns whether the hook is then done.
 */
static inline bool effect_finish(struct thread_block *block, uint64_t address, uint64_t size)
{
    uint64_t state = block->hook_state;
    for (uint64_t i = 0; i < state >> HOOK_CHANGES_SHIFT && i < MOST_CHANGES; i++) {
        uint64_t offset = (uint64_t)block->changes[i].word - address;
        if (offset < size)
            ((volatile uint64_t *)block)[offset / sizeof(uint64_t)] = block->changes[i].value;
    }
    return state & HOOK_IS_DONE;
}

#endif
