/* Timing calls in a fold. */
#ifndef RUNTIME_FOLD_CALLS_H
#define RUNTIME_FOLD_CALLS_H

#include "runtime/fold_table.h"

/*
 * Where the routines for hooks without values come in. `detail` is a jump's target if the word says
 * so, or the clock if an exit's routine has read it already, or 0.
 */
void fold_hook(struct thread_block *block, uint32_t word, uint64_t detail);

/* Whether a call that begins now can be kept in a fold, as far as its place on the stack goes. */
bool fold_may_enter(struct thread_block *block);

/* For such a call. `key` has room for one more word. False if it needs a plain record after all. */
bool fold_enter(struct thread_block *block, uint32_t word, uint32_t reading, uint64_t *key,
                uint64_t key_words);

/* Due before and after the plain record of an entry. */
void fold_before_telling(struct thread_block *block);
void fold_after_telling_entry(struct thread_block *block);

#endif
