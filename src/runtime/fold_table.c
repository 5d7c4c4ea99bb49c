#include "runtime/fold_table.h"

#include "runtime/ring.h"

#define LARGEST_FOLD (1 << 20)
#define FIRST_FOLD (64 << 10)
#define SMALLEST_FOLD 512
#define SMALLEST_ENTRY 32

static uint64_t lesser(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* Half the ring is left for the record that ends the fold, and the index is at most half full. */
struct fold *fold_begin(struct thread_block *block)
{
    struct fold_index *index = fold_index_of(block);
    uint64_t start = block->head;
    uint64_t size = lesser((block->mask + 1) / 2, LARGEST_FOLD);
    /* A young thread's is smaller, so that it touches fewer new pages. */
    while (size > start && size > FIRST_FOLD)
        size /= 2;
    uint64_t last_end = lesser(start + size, (start | block->mask) + 1);
    if (start + SMALLEST_FOLD > lesser(last_end, block->limit))
        return NULL;
    struct fold *fold = ring_at(block, start);
    fold->record = record_now(block, RECORD_FOLD);
    fold->base.entry.identity = UINT64_MAX;
    fold->base.inner_ns = fold->base.times = fold->base.child = 0;
    fold->top = FOLD_BASE;
    fold->first_sp = 0;
    index->tag += 1ULL << FOLD_OFFSET_BITS;
    index->fold = fold;
    index->last_end = last_end;
    index->slot_mask = 2 * size / SMALLEST_ENTRY - 1;
    __atomic_store_n(&block->fold_end, start + sizeof *fold, __ATOMIC_RELEASE);
    return fold;
}

void *fold_add(struct thread_block *block, struct fold_entry entry, const uint64_t *key,
               uint64_t body_size, uint64_t *slot)
{
    struct fold_index *index = fold_index_of(block);
    uint64_t start = block->fold_end, size = fold_form_size(entry.form);
    if (start + size > lesser(index->last_end, block->limit))
        return NULL;
    /* Volatile, or the loops would become calls of a C library. */
    volatile uint64_t *words = ring_at(block, start);
    words[0] = entry.identity;
    words[1] = entry.form;
    for (uint64_t i = 2; i < size / sizeof *words; i++)
        words[i] = 0;
    for (uint64_t i = 0; i < fold_form_key_words(entry.form); i++)
        words[body_size / sizeof *words + i] = key[i];
    block->fold_end = start + size;
    void *added = ring_at(block, start);
    if (slot)
        __atomic_store_n(slot, index->tag + fold_offset(index->fold, added), __ATOMIC_RELEASE);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return added;
}
