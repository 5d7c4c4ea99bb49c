/*
 * When a thread folds its hits (runtime/fold.h), and how the reader gets a fold that the thread
 * does not hand over. The reader never reads a fold before it is behind the ring's head.
 */
#ifndef ENGINE_READER_FOLDING_H
#define ENGINE_READER_FOLDING_H

#include "engine/memory/lane.h"

/* One for a lane. All zero at first. */
struct folding {
    uint64_t fold_from; /* as in the block */
    uint64_t asked_ticks;
    uint64_t mark; /* of its progress */
    /* What its folds have been worth lately. */
    uint64_t events;
    uint64_t entries;
    unsigned failures;
};

static inline bool lane_has_fold(const struct lane *lane)
{
    return lane->block->header->fold_end > lane->block->header->head;
}

/* Whether the thread seems to have added to a fold since this was last asked. */
bool folding_has_gone_on(struct folding *folding, const struct lane *lane);

/* The thread's next hook is to hand over the fold, and it is not to begin one for so many bytes. */
void folding_ask(struct folding *folding, const struct lane *lane, uint64_t bytes);

/* Takes a fold that was asked for, if the thread is in no hook. False if it is still to come. */
bool folding_try_take(const struct folding *folding, const struct lane *lane,
                      uint64_t settled_ticks);

/* Takes the fold as it is, from a thread that has ended or that cannot be waited for. */
void folding_take(const struct lane *lane);

/* After each fold. Where folds save nothing, the thread writes plain records for a while. */
void folding_judge(struct folding *folding, const struct lane *lane, uint64_t events,
                   uint64_t entries);

/* So that the thread can follow its next jump to this address by itself. */
void lane_learn_jump(const struct lane *lane, uint64_t address, enum jump_target target);
/* Forgets those that may have changed. */
void lane_check_jumps(const struct lane *lane);

#endif
