#include "runtime/fold_spans.h"

#include "base/buckets.h"
#include "runtime/ring.h"

static inline const struct fold_task *task_of(const struct probe_site *site)
{
    return (const struct fold_task *)(site + 1);
}

static ALWAYS_INLINE struct fold_span *find_span(struct thread_block *block,
                                                 const struct probe_site *site)
{
    return fold_find(block, FOLD_SPAN, sizeof(struct fold_span), task_of(site)->span,
                     (struct fold_key){0});
}

bool fold_begin_span(struct thread_block *block, const struct probe_site *site, uint64_t *key,
                     uint64_t key_words)
{
    if (fold_is_by_caller(block))
        key[key_words++] = 0;
    const uint64_t ticks = raw_ticks(), end = block->fold_end;
    struct fold_span *span = find_span(block, site);
    if (UNLIKELY(!span || span->times))
        return false;
    uint64_t identity =
        fold_identity(site->word >> RECORD_POINT_SHIFT, task_of(site)->task.reading);
    struct fold_callee *callee =
        fold_find(block, FOLD_CALLEE, sizeof *callee, identity, (struct fold_key){key, key_words});
    if (UNLIKELY(!callee))
        return false;
    /* A new entry may have taken a page fault, which is no part of the span. */
    span->start_ticks = LIKELY(block->fold_end == end) ? ticks : raw_ticks();
    uint64_t times = (uint64_t)fold_offset(fold_index_of(block)->fold, callee) << 32 |
                     CALL_IS_OUTERMOST | CALL_IS_OUTERMOST_PAIR;
    effect_commit(block, &(struct word_change){&span->times, times}, 1, true);
    return true;
}

bool fold_end_span(struct thread_block *block, const struct probe_site *site)
{
    const uint64_t ticks = raw_ticks();
    struct fold_span *span = fold_is_open(block) ? find_span(block, site) : NULL;
    if (UNLIKELY(!span || !span->times))
        return false;
    const struct control *control = target_pointer(block->control);
    /* With the later reading, the shortest spans would never get the times that the routine lacks.
     */
    uint64_t end = span->end_ticks > span->start_ticks ? span->end_ticks : ticks;
    uint64_t ns = fold_ticks_ns(span->start_ticks, end, control->tick_ns);
    struct fold_times *times = fold_find(block, FOLD_TIMES, sizeof *times,
                                         span->times | duration_bucket(ns), (struct fold_key){0});
    if (UNLIKELY(!times))
        return false;
    const struct word_change changes[] = {
        {&span->times, 0},
        {&times->count, times->count + 1},
        {&times->total_ns, times->total_ns + ns},
        {&times->max_ns, ns > times->max_ns ? ns : times->max_ns},
        {&times->inverted_min_ns, ~ns > times->inverted_min_ns ? ~ns : times->inverted_min_ns},
    };
    effect_commit(block, changes, sizeof changes / sizeof *changes, true);
    return true;
}
