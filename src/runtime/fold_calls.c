/*
 * A fold takes the calls that nest plainly: each begins below its caller, or where the caller
 * jumped to it, and ends where it began. The reader has the rules for all else
 * (engine/reader/calls.c).
 *
 * To tell the reader of a call is to write its plain record. Calls that were told of may still be
 * open, so a call with no caller in the fold is taken only where it cannot end or continue one of
 * those. That is below the latest, if the latest record was its entry (`told_sp`), or at a clear
 * place: a stack pointer where an entry and its exit were told with nothing between. All of that is
 * forgotten, by a new `generation`, when the ring gets any other record.
 */
#include "runtime/fold_calls.h"

#include "base/buckets.h"
#include "runtime/ring.h"

/* In a clear place's stack pointer: it is known only that a return there ends nothing. */
#define FOR_RETURNS_ONLY (1ULL << 63)

static inline uint64_t current_sp(const struct thread_block *block)
{
    return block->registers[SP_REGISTER];
}

static inline struct clear_place *clear_place_of(struct fold_index *index, uint64_t sp)
{
    return &index->clear_places[(sp >> 4 ^ sp >> 16) % FOLD_CLEAR_PLACES];
}

static void forget_told(struct fold_index *index)
{
    index->generation++;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    index->told_sp = 0;
}

/* `told_end` is inverted, so that a new thread knows nothing. */
static inline void note_head(struct thread_block *block)
{
    __atomic_store_n(&block->told_end, ~block->head, __ATOMIC_RELEASE);
}

static inline void check_told(struct thread_block *block)
{
    if (LIKELY(block->told_end == ~block->head))
        return;
    forget_told(fold_index_of(block));
    note_head(block);
}

/* `ignored` is 0, or FOR_RETURNS_ONLY. */
static inline bool is_clear(struct thread_block *block, uint64_t ignored)
{
    struct fold_index *index = fold_index_of(block);
    uint64_t sp = current_sp(block);
    check_told(block);
    if (index->told_sp)
        return sp < index->told_sp;
    const struct clear_place *place = clear_place_of(index, sp);
    return (place->sp & ~ignored) == sp && place->generation == index->generation;
}

/* The innermost call that the fold has open, or NULL. */
static inline struct fold_frame *open_frame(struct thread_block *block)
{
    struct fold *fold = fold_index_of(block)->fold;
    return fold_is_open(block) && fold_top(fold) != FOLD_BASE ? fold_at(fold, fold_top(fold))
                                                              : NULL;
}

void fold_before_telling(struct thread_block *block)
{
    check_told(block);
    if (open_frame(block))
        forget_told(fold_index_of(block));
}

void fold_after_telling_entry(struct thread_block *block)
{
    struct fold_index *index = fold_index_of(block);
    if (!(block->hook_state & HOOK_IS_DONE))
        return;
    if (index->told_sp)
        forget_told(index);
    index->told_sp = current_sp(block);
    note_head(block);
}

OUT_OF_LINE static void tell_entry(struct thread_block *block, uint32_t word)
{
    fold_before_telling(block);
    ring_write(block, word, NULL, 0);
    fold_after_telling_entry(block);
}

OUT_OF_LINE static void tell_exit(struct thread_block *block, uint32_t word)
{
    struct fold_index *index = fold_index_of(block);
    uint64_t sp = current_sp(block);
    fold_before_telling(block);
    if (!ring_write(block, word, NULL, 0))
        return;
    bool is_whole = index->told_sp == sp;
    if (index->told_sp && !is_whole)
        forget_told(index);
    index->told_sp = 0;
    *clear_place_of(index, sp) =
        (struct clear_place){is_whole ? sp : sp | FOR_RETURNS_ONLY, index->generation};
    note_head(block);
}

static ALWAYS_INLINE bool may_enter(struct thread_block *block)
{
    const struct fold_frame *caller = open_frame(block);
    if (!caller)
        return is_clear(block, 0);
    return current_sp(block) < caller->entry.identity ||
           (current_sp(block) == caller->entry.identity && (caller->times & CALL_MAY_JUMP));
}

bool fold_may_enter(struct thread_block *block)
{
    return may_enter(block);
}

static inline struct fold_callee *callee_of(struct fold *fold, const struct fold_frame *frame)
{
    return fold_at(fold, frame->times >> 32);
}

static inline uint64_t caller_point(struct fold *fold)
{
    if (fold_top(fold) == FOLD_BASE)
        return 0;
    return callee_of(fold, fold_at(fold, fold_top(fold)))->own.entry.identity >> 32;
}

static uint32_t find_presence(struct thread_block *block, uint64_t identity)
{
    void *presence = fold_find(block, FOLD_PRESENCE, sizeof(struct fold_presence), identity,
                               (struct fold_key){0});
    return presence ? fold_offset(fold_index_of(block)->fold, presence) : 0;
}

/* The one callee of a point that has no key is its own presence. */
OUT_OF_LINE static bool complete_callee(struct thread_block *block, struct fold_callee *callee)
{
    struct fold *fold = fold_index_of(block)->fold;
    uint32_t point = (uint32_t)(callee->own.entry.identity >> 32);
    if (fold_is_by_caller(block)) {
        callee->pair = find_presence(block, fold_identity(point, caller_point(fold) + 1));
        if (!callee->pair)
            return false;
    }
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    callee->function = callee->own.entry.identity == fold_identity(point, 0) && !callee->pair
                           ? fold_offset(fold, callee)
                           : find_presence(block, fold_identity(point, 0));
    return callee->function;
}

/* The outermost open call that has this presence, or NULL; then the new frame will be that. */
static ALWAYS_INLINE const struct fold_frame *find_outer(struct fold *fold, uint32_t offset,
                                                         uint32_t new_frame)
{
    struct fold_presence *presence = fold_at(fold, offset);
    /* Frames lie in the order of their depth. */
    if (presence->outermost - 1 < fold->top) {
        const struct fold_frame *outer = fold_at(fold, presence->outermost);
        const struct fold_callee *callee = callee_of(fold, outer);
        if (callee->function == offset || callee->pair == offset)
            return outer;
    }
    presence->outermost = new_frame;
    return NULL;
}

/* Keys that differ here may yet be shown as the same, which only the reader can tell. */
OUT_OF_LINE static bool has_same_values(const struct thread_block *block,
                                        const struct fold_callee *a, const struct fold_callee *b)
{
    uint64_t count = fold_form_key_words(a->own.entry.form) - fold_is_by_caller(block);
    return a->own.entry.identity == b->own.entry.identity &&
           a->own.entry.form == b->own.entry.form &&
           fold_key_equals((const uint64_t *)(a + 1),
                           (struct fold_key){(const uint64_t *)(b + 1), count});
}

OUT_OF_LINE static bool add_frame(struct thread_block *block, struct fold_frame *parent)
{
    struct fold *fold = fold_index_of(block)->fold;
    struct fold_entry entry = {0, fold_form(FOLD_FRAME, sizeof(struct fold_frame), 0)};
    struct fold_frame *frame = fold_add(block, entry, NULL, sizeof *frame, NULL);
    if (!frame)
        return false;
    frame->parent = fold_offset(fold, parent);
    __atomic_store_n(&parent->child, fold_offset(fold, frame), __ATOMIC_RELEASE);
    return true;
}

/* Adds up the call that has ended, if there is one. */
static bool settle(struct thread_block *block, struct fold *fold)
{
    if (!(fold->top & FOLD_HAS_ENDED))
        return true;
    const struct control *control = target_pointer(block->control);
    struct fold_frame *parent = fold_at(fold, fold_top(fold));
    const struct fold_frame *frame = fold_at(fold, parent->child);
    uint64_t ns = fold_duration_ns(fold, frame, control->tick_ns);
    struct fold_times *times = fold_find(block, FOLD_TIMES, sizeof *times,
                                         frame->times | duration_bucket(ns), (struct fold_key){0});
    if (UNLIKELY(!times))
        return false;
    const struct word_change changes[] = {
        {&fold->top, fold_top(fold)},
        {&parent->inner_ns, parent->inner_ns + ns},
        {&times->count, times->count + 1},
        {&times->total_ns, times->total_ns + ns},
        {&times->inner_ns, times->inner_ns + (frame->inner_ns < ns ? frame->inner_ns : ns)},
        {&times->max_ns, ns > times->max_ns ? ns : times->max_ns},
        {&times->inverted_min_ns, ~ns > times->inverted_min_ns ? ~ns : times->inverted_min_ns},
    };
    effect_commit(block, changes, sizeof changes / sizeof *changes, false);
    return true;
}

static ALWAYS_INLINE bool enter(struct thread_block *block, struct fold *fold, uint32_t word,
                                uint32_t reading, struct fold_key key)
{
    const uint64_t ticks = raw_ticks(), end = block->fold_end;
    if (UNLIKELY(!settle(block, fold)))
        return false;
    struct fold_callee *callee = fold_find(block, FOLD_CALLEE, sizeof *callee,
                                           fold_identity(word >> RECORD_POINT_SHIFT, reading), key);
    struct fold_frame *parent = fold_at(fold, fold->top);
    if (UNLIKELY(!callee || (!callee->function && !complete_callee(block, callee)) ||
                 (!parent->child && !add_frame(block, parent))))
        return false;
    const uint32_t child = parent->child;
    struct fold_frame *frame = fold_at(fold, child);
    uint64_t times = (uint64_t)fold_offset(fold, callee) << 32;
    if ((word & RECORD_KIND_MASK) == RECORD_ENTER_OPEN)
        times |= CALL_MAY_JUMP;
    const struct fold_frame *outer = find_outer(fold, callee->function, child);
    if (!outer)
        times |= CALL_IS_OUTERMOST;
    else if (callee_of(fold, outer) != callee &&
             !has_same_values(block, callee_of(fold, outer), callee))
        return false;
    if (key.count && callee->pair) {
        times |= find_outer(fold, callee->pair, child) ? 0 : CALL_IS_OUTERMOST_PAIR;
        times |= outer && outer->parent == FOLD_BASE ? CALL_IS_IN_FIRST : 0;
    }
    frame->entry.identity = current_sp(block);
    frame->inner_ns = 0;
    frame->times = times;
    if (fold->top == FOLD_BASE)
        fold->first_sp = current_sp(block);
    /* A new entry may have taken a page fault, which is no part of the call. */
    frame->start_ticks = LIKELY(block->fold_end == end) ? ticks : raw_ticks();
    effect_commit(block, &(struct word_change){&fold->top, child}, 1, true);
    return true;
}

bool fold_enter(struct thread_block *block, uint32_t word, uint32_t reading, uint64_t *key,
                uint64_t key_words)
{
    struct fold *fold = fold_open(block);
    if (!fold)
        return false;
    if (fold_is_by_caller(block))
        key[key_words++] = caller_point(fold);
    return enter(block, fold, word, reading, (struct fold_key){key, key_words});
}

static ALWAYS_INLINE bool enter_without_values(struct thread_block *block, uint32_t word)
{
    uint64_t caller;
    if (!may_enter(block))
        return false;
    if (UNLIKELY(fold_is_by_caller(block) || !fold_is_open(block)))
        return fold_enter(block, word, 0, &caller, 0);
    return enter(block, fold_index_of(block)->fold, word, 0, (struct fold_key){0});
}

/* Ends the calls that began at this stack pointer, which are several after tail calls. */
static bool leave(struct thread_block *block, uint64_t known_ticks)
{
    const struct fold_frame *frame = open_frame(block);
    const uint64_t sp = current_sp(block);
    if (UNLIKELY(!frame || frame->entry.identity != sp))
        return frame ? sp < frame->entry.identity : is_clear(block, FOR_RETURNS_ONLY);
    struct fold *fold = fold_index_of(block)->fold;
    for (const uint64_t now = known_ticks ? known_ticks : raw_ticks();;) {
        if (UNLIKELY(!settle(block, fold)))
            return false;
        const uint64_t top = frame->parent | FOLD_HAS_ENDED;
        frame = fold_at(fold, frame->parent);
        const bool is_last = frame->entry.identity != sp;
        fold->ended_ticks = now;
        effect_commit(block, &(struct word_change){&fold->top, top}, 1, is_last);
        if (LIKELY(is_last))
            return true;
    }
}

/* 0 until the reader has seen a jump to there. */
static enum fold_jump known_jump(struct thread_block *block, uint64_t target)
{
    const volatile uint64_t *jumps = fold_index_of(block)->jumps;
    uint64_t slot = fold_jump_slot(target), known = jumps[slot];
    if (known / (FOLD_JUMP_MASK + 1) != target)
        known = jumps[slot ^ 1];
    return known / (FOLD_JUMP_MASK + 1) == target ? known & FOLD_JUMP_MASK : 0;
}

/* As interpret_tail does in the reader. */
OUT_OF_LINE static void jump(struct thread_block *block, uint32_t word, uint64_t target,
                             uint64_t tick_ns)
{
    enum fold_jump known = tick_ns && block->knows_jumps ? known_jump(block, target) : 0;
    if (known == FOLD_JUMP_WATCHED || (known == FOLD_JUMP_LINKAGE && word >> RECORD_POINT_SHIFT))
        return;
    const uint64_t data[RECORD_SIZE / sizeof(uint64_t)] = {target};
    if (!known)
        ring_write(block, word, data, sizeof target);
    else if (!leave(block, 0))
        tell_exit(block, record_word(RECORD_TAIL, 0));
}

OUT_OF_LINE static void count(struct thread_block *block, uint32_t word)
{
    struct fold_hits *hits = NULL;
    if (fold_open(block))
        hits = fold_find(block, FOLD_HITS, sizeof *hits,
                         fold_identity(word >> RECORD_POINT_SHIFT, 0), (struct fold_key){0});
    if (hits)
        effect_commit(block, &(struct word_change){&hits->count, hits->count + 1}, 1, true);
    else
        ring_write(block, word, NULL, 0);
}

OUT_OF_LINE static void at_entry(struct thread_block *block, uint32_t word)
{
    if (UNLIKELY(!enter_without_values(block, word)))
        tell_entry(block, word);
}

OUT_OF_LINE static void at_exit(struct thread_block *block, uint32_t word, uint64_t known_ticks)
{
    if (UNLIKELY(!leave(block, known_ticks)))
        tell_exit(block, word);
}

void fold_hook(struct thread_block *block, uint32_t word, uint64_t detail)
{
    const uint64_t tick_ns = fold_tick_ns(block);
    const enum record_kind kind = word & RECORD_KIND_MASK;
    if (UNLIKELY(word & RECORD_HAS_DATA))
        jump(block, word, detail, tick_ns);
    else if (UNLIKELY(!tick_ns))
        ring_write(block, word, NULL, 0);
    else if (kind >= RECORD_EXIT)
        at_exit(block, word, detail);
    else if (kind != RECORD_POINT)
        at_entry(block, word);
    else
        count(block, word);
}
