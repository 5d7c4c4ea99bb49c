/* Folding the hits of a probe that has a condition, values or a stack. */
#include "runtime/fold_calls.h"
#include "runtime/fold_spans.h"

enum outcome {
    FOLDED,
    UNWANTED, /* its condition is false */
    NEEDS_RECORD,
};

/* What a hit adds to a fold. The key has room for its stack and its caller. */
struct hit {
    uint64_t *key;
    uint64_t key_words;
    uint64_t sums[FOLD_MOST_SUMS];
};

static ALWAYS_INLINE bool read_operand(struct thread_block *block,
                                       const struct fold_operand *operand, uint64_t *out)
{
    uint64_t value = block->registers[operand->register_number] + operand->offset;
    if (operand->opcode != FETCH_PUT_REGISTER) {
        uint64_t skipped = value % sizeof value, word = value - skipped;
        bool is_read = operand->opcode == FETCH_PUT_TRUSTED
                           ? guarded_load(word, &value)
                           : safe_read_word(&probe_prepare_reading(block)->reader, word, &value);
        if (!is_read || skipped + operand->size > sizeof value)
            return false;
        value >>= skipped * 8;
    }
    value = fetch_extend(value, operand->size * 8, operand->is_signed);
    *out = operand->is_rounded ? fetch_round(value, operand->is_signed) : value;
    return true;
}

static bool read_operands(struct thread_block *block, const struct fold_task *task, struct hit *hit)
{
    hit->key_words = task->operand_count - task->sum_count;
    for (unsigned i = 0; i < task->operand_count; i++)
        if (!read_operand(block, &task->operands[i],
                          i < task->sum_count ? &hit->sums[i] : &hit->key[i - task->sum_count]))
            return false;
    return true;
}

/* The instructions have put the sums just before the key. */
static bool take_put_values(const struct fold_task *task, const uint8_t *put, int32_t size,
                            struct hit *hit)
{
    const uint64_t zero = 0;
    __builtin_memcpy((uint8_t *)put + size, &zero, sizeof zero);
    hit->key_words = (uint64_t)(put + size - (uint8_t *)hit->key + 7) / sizeof zero;
    for (unsigned i = 0; i < task->sum_count; i++, put += 1 + sizeof zero) {
        if (*put != FETCH_OK)
            return false;
        __builtin_memcpy(&hit->sums[i], put + 1, sizeof zero);
    }
    return hit->key_words <= FOLD_MOST_KEY_WORDS;
}

static enum outcome read_values(struct thread_block *block, const struct fold_task *task,
                                struct hit *hit)
{
    uint8_t *put = (uint8_t *)hit->key - task->sum_count * (1 + sizeof(uint64_t));
    int32_t size = 0;
    if (task->has_instructions) {
        struct fetch_input input = {(const void *)(task->operands + task->operand_count),
                                    block->registers, task->task.bias, probe_prepare_reading(block),
                                    NULL};
        size = fetch_run(&input, put);
    }
    if (size < 0)
        return size == FETCH_NO_RECORD ? UNWANTED : NEEDS_RECORD;
    bool is_read =
        task->is_direct ? read_operands(block, task, hit) : take_put_values(task, put, size, hit);
    return is_read ? FOLDED : NEEDS_RECORD;
}

/* Each frame is an entry, so only those that differ from the last stack's are looked for. */
static uint32_t find_stack(struct thread_block *block, uint32_t flags)
{
    struct fold_index *index = fold_index_of(block);
    uint8_t *bytes = stack_scratch_of(block)->record;
    if (!stack_note_write_for(index->tag, bytes, block, probe_stack_start(flags),
                              FRAMES_ALREADY_NAMED)) {
        stack_note_done(block, false);
        return 0;
    }
    struct stack_note note = stack_note_unpack(stack_word_at((uint64_t)bytes));
    void *entry = fold_at(index->fold, index->stacks[note.kept]);
    bool is_truncated = note.truncated && note.added;
    if (!note.kept || is_truncated) {
        uint64_t root =
            stack_note_pack((struct stack_note){note.generation, .truncated = is_truncated});
        entry = fold_find(block, FOLD_ROOT, sizeof(struct fold_entry), root, (struct fold_key){0});
    }
    for (uint32_t i = 0; entry && i < note.added; i++) {
        uint64_t callers = fold_offset(index->fold, entry);
        uint64_t item = stack_word_at((uint64_t)bytes + (1 + i) * sizeof item);
        entry = fold_find(block, FOLD_STACK, sizeof(struct fold_entry), item,
                          (struct fold_key){&callers, 1});
        index->stacks[note.kept + i + 1] = entry ? fold_offset(index->fold, entry) : 0;
    }
    stack_note_done(block, entry);
    return entry ? fold_offset(index->fold, entry) : 0;
}

static ALWAYS_INLINE struct fold_hits *find_hits(struct thread_block *block,
                                                 const struct probe_site *site, uint64_t sum_count,
                                                 struct fold_key key)
{
    const struct fold_task *task = (const struct fold_task *)(site + 1);
    return fold_find(block, FOLD_HITS,
                     sizeof(struct fold_hits) + sum_count * sizeof(struct fold_sum),
                     fold_identity(site->word >> RECORD_POINT_SHIFT, task->task.reading), key);
}

static bool add_hit(struct thread_block *block, const struct probe_site *site,
                    const struct hit *hit)
{
    const struct fold_task *task = (const struct fold_task *)(site + 1);
    struct fold_hits *hits =
        find_hits(block, site, task->sum_count, (struct fold_key){hit->key, hit->key_words});
    if (!hits)
        return false;
    struct word_change changes[1 + 2 * FOLD_MOST_SUMS];
    unsigned count = 0;
    changes[count++] = (struct word_change){&hits->count, hits->count + 1};
    for (unsigned i = 0; i < task->sum_count; i++) {
        struct fold_sum *sum = &hits->sums[i];
        uint64_t low = sum->low + hit->sums[i];
        bool is_negative = task->operands[i].is_signed && (int64_t)hit->sums[i] < 0;
        uint64_t high = sum->high + (low < sum->low) - is_negative;
        changes[count++] = (struct word_change){&sum->low, low};
        if (high != sum->high)
            changes[count++] = (struct word_change){&sum->high, high};
    }
    effect_commit(block, changes, count, true);
    return true;
}

static enum outcome fold_hit(struct thread_block *block, const struct probe_site *site)
{
    enum {
        ROOM_FOR_SUMS = 64
    };
    const struct fold_task *task = (const struct fold_task *)(site + 1);
    bool is_entry = (site->word & RECORD_KIND_MASK) != RECORD_POINT;
    struct hit hit;
    hit.key = (uint64_t *)(probe_scratch_of(block)->record + ROOM_FOR_SUMS);
    block->registers[PC_REGISTER] = site->address;
    enum outcome outcome = read_values(block, task, &hit);
    if (outcome != FOLDED)
        return outcome;
    if (task->task.flags & TASK_ENDS_SPAN)
        return fold_end_span(block, site) ? FOLDED : NEEDS_RECORD;
    if ((is_entry && !fold_may_enter(block)) || !fold_open(block))
        return NEEDS_RECORD;
    if (task->task.flags & TASK_UNWINDS) {
        hit.key[hit.key_words] = find_stack(block, task->task.flags);
        if (!hit.key[hit.key_words++])
            return NEEDS_RECORD;
    }
    if (task->task.flags & TASK_BEGINS_SPAN)
        return fold_begin_span(block, site, hit.key, hit.key_words) ? FOLDED : NEEDS_RECORD;
    bool is_folded = is_entry
                         ? fold_enter(block, site->word, task->task.reading, hit.key, hit.key_words)
                         : add_hit(block, site, &hit);
    return is_folded ? FOLDED : NEEDS_RECORD;
}

OUT_OF_LINE static void fold_or_record(struct thread_block *block, const struct probe_site *site)
{
    const struct fold_task *task = (const struct fold_task *)(site + 1);
    const struct probe_task *plain = fold_plain_task(task);
    if (!fold_tick_ns(block))
        return probe_record(block, site, plain);
    if (fold_hit(block, site) != NEEDS_RECORD)
        return;
    if ((site->word & RECORD_KIND_MASK) == RECORD_POINT)
        return probe_record(block, site, plain);
    fold_before_telling(block);
    probe_record(block, site, plain);
    fold_after_telling_entry(block);
}

void fold_probe(struct thread_block *block, const struct probe_site *site)
{
    const struct fold_task *task = (const struct fold_task *)(site + 1);
    uint64_t number;
    struct fold_hits *hits = NULL;
    if ((task->task.flags & TASK_COUNTS_BY_NUMBER) && fold_tick_ns(block) && fold_is_open(block) &&
        read_operand(block, task->operands, &number))
        hits = find_hits(block, site, 0, (struct fold_key){&number, 1});
    if (LIKELY(hits))
        effect_commit(block, &(struct word_change){&hits->count, hits->count + 1}, 1, true);
    else
        fold_or_record(block, site);
}
