#include "engine/reader/folding.h"

#include "arch/ticks.h"
#include "runtime/effect.h"
#include "runtime/fold.h"

enum {
    ENTRIES_TO_JUDGE = 8192,
    FIRST_PAUSE = 256 << 10, /* bytes of records */
    MOST_DOUBLINGS = 9
};

void folding_ask(struct folding *folding, const struct lane *lane, uint64_t bytes)
{
    struct thread_block *header = lane->block->header;
    uint64_t from = header->head + bytes;
    if (from <= folding->fold_from)
        return;
    folding->fold_from = from;
    /* Such a block has no fold_index, or has turned out to be shared. */
    if (header->fold_from != UINT64_MAX)
        __atomic_store_n(&header->fold_from, from, __ATOMIC_SEQ_CST);
    folding->asked_ticks = ticks_now();
}

/* The changes that a hook lists have a count or a time among them. */
bool folding_has_gone_on(struct folding *folding, const struct lane *lane)
{
    const struct thread_block *header = lane->block->header;
    if (!lane_has_fold(lane))
        return false;
    uint64_t mark = header->fold_end + header->changes[0].value + header->changes[1].value;
    bool has_changed = mark != folding->mark;
    folding->mark = mark;
    return has_changed;
}

/* The thread may move the head meanwhile, but then only beyond the fold. */
static void move_head(struct thread_block *header, uint64_t head)
{
    uint64_t end = header->fold_end;
    if (end > head)
        __atomic_compare_exchange_n(&header->head, &head, end, false, __ATOMIC_SEQ_CST,
                                    __ATOMIC_SEQ_CST);
}

/*
 * A hook says that it has begun before it asks whether it may fold. It uses no fence between the
 * two, so its word is believed only once any store from before the request has had the time to
 * arrive.
 */
bool folding_try_take(const struct folding *folding, const struct lane *lane,
                      uint64_t settled_ticks)
{
    struct thread_block *header = lane->block->header;
    uint64_t head = header->head;
    if (head >= folding->fold_from || header->fold_end <= head)
        return true;
    if (folding->asked_ticks > settled_ticks ||
        __atomic_load_n(&header->hook_state, __ATOMIC_ACQUIRE))
        return false;
    move_head(header, head);
    return true;
}

void folding_take(const struct lane *lane)
{
    const struct block *block = lane->block;
    if (!lane_has_fold(lane))
        return;
    effect_finish(block->header, block->address.value, block_shared(block).size);
    move_head(block->header, block->header->head);
}

void folding_judge(struct folding *folding, const struct lane *lane, uint64_t events,
                   uint64_t entries)
{
    folding->events += events;
    folding->entries += entries;
    if (folding->entries < ENTRIES_TO_JUDGE)
        return;
    bool pays = folding->events >= 2 * folding->entries;
    if (!pays)
        folding_ask(folding, lane, (uint64_t)FIRST_PAUSE << folding->failures);
    folding->failures = pays ? 0 : MIN(folding->failures + 1, MOST_DOUBLINGS);
    folding->events = folding->entries = 0;
}

void lane_check_jumps(const struct lane *lane)
{
    if (lane->block->has_jumps && lane->block->jumps_generation != lane->image->generation)
        lane->block->header->knows_jumps = false;
}

void lane_learn_jump(const struct lane *lane, uint64_t address, enum jump_target target)
{
    static const enum fold_jump verdicts[] = {[TARGET_WATCHED] = FOLD_JUMP_WATCHED,
                                              [TARGET_UNWATCHED] = FOLD_JUMP_UNWATCHED,
                                              [TARGET_LINKAGE] = FOLD_JUMP_LINKAGE};
    struct block *block = lane->block;
    volatile uint64_t *jumps = fold_index_of(block->header)->jumps;
    if (!block->header->knows_jumps) {
        for (size_t i = 0; block->has_jumps && i < FOLD_JUMPS; i++)
            jumps[i] = 0;
        block->has_jumps = true;
        block->jumps_generation = lane->image->generation;
        __atomic_store_n(&block->header->knows_jumps, true, __ATOMIC_RELEASE);
    }
    uint64_t slot = fold_jump_slot(address);
    uint64_t known = address * (FOLD_JUMP_MASK + 1) + verdicts[target];
    if (jumps[slot] == known || jumps[slot ^ 1] == known)
        return;
    if (jumps[slot])
        jumps[slot ^ 1] = jumps[slot];
    jumps[slot] = known;
}
