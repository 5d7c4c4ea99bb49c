/*
 * A fold is a table in which a thread adds up its own hits, and keeps its open calls. It lies in
 * the ring, just beyond the head, so the reader does not see it and the thread may change it. Any
 * plain record goes after it, and so hands it over. That is the way out of every difficulty: when
 * the table is full, or a hit is out of the ordinary, the hook writes its record as it would have
 * without a fold, and a later one begins the next.
 *
 * Entries refer to earlier ones by their offset in the fold. A fold never wraps round the ring.
 */
#ifndef RUNTIME_FOLD_H
#define RUNTIME_FOLD_H

#include "runtime/fold_offsets.h"
#include "runtime/probe.h"

#define FOLD_MOST_SUMS 4
#define FOLD_MOST_OPERANDS 12
#define FOLD_MOST_KEY_WORDS 1024

enum fold_entry_type {
    FOLD_HITS,     /* identity: a point and a reading */
    FOLD_CALLEE,   /* the same */
    FOLD_TIMES,    /* a callee, the traits of its calls, and a bucket of their durations */
    FOLD_FRAME,    /* a stack pointer */
    FOLD_ROOT,     /* of stacks: a stack note that adds nothing */
    FOLD_STACK,    /* an item; its key is the stack of the callers */
    FOLD_PRESENCE, /* a point and perhaps its caller's; of no concern to the reader */
    FOLD_SPAN,     /* the number of a definition of spans */
};

/*
 * Followed by what its type has, and then its key. The key of hits and of a callee is the values,
 * then the stack if the reading unwinds, then a callee's caller if the control page asks for that.
 */
struct fold_entry {
    uint64_t identity;
    uint64_t form; /* its upper half is where a record has its word */
};

static inline uint64_t fold_form(enum fold_entry_type type, uint64_t body_size, uint64_t key_words)
{
    uint64_t size = (body_size + key_words * sizeof(uint64_t) + RECORD_SIZE - 1) & -RECORD_SIZE;
    return (uint64_t)record_word(RECORD_FOLD_ENTRY, type) << 32 | key_words << 16 | size;
}

static inline uint32_t fold_form_size(uint64_t form)
{
    return (uint16_t)form;
}

static inline uint32_t fold_form_key_words(uint64_t form)
{
    return (uint16_t)(form >> 16);
}

static inline uint64_t fold_identity(uint32_t point, uint32_t reading)
{
    return (uint64_t)point << 32 | reading;
}

struct fold_sum {
    uint64_t low, high;
};

struct fold_hits {
    struct fold_entry entry;
    uint64_t count;
    struct fold_sum sums[];
};

/* Tells whether a call is inside another of its kind. Also the start of a callee. */
struct fold_presence {
    struct fold_entry entry;
    uint64_t outermost; /* a frame, unless that has been left since */
};

struct fold_callee {
    struct fold_presence own;
    uint32_t function; /* the presence of its point, whatever the key */
    uint32_t pair;     /* and of its point under the same caller */
};

struct fold_times {
    struct fold_entry entry;
    uint64_t count;
    uint64_t total_ns;
    uint64_t inner_ns;
    uint64_t max_ns;
    uint64_t inverted_min_ns;
};

/* There is one for each depth. Those up to the fold's `top` are open calls. */
struct fold_frame {
    struct fold_entry entry;
    uint64_t start_ticks;
    uint64_t inner_ns;
    uint64_t times; /* the identity of its struct fold_times, but for the bucket */
    uint32_t parent;
    uint32_t child;
};

/* See fold_spans.h. The callee of a span has the point of its START. */
struct fold_span {
    struct fold_entry entry;
    uint64_t start_ticks;
    uint64_t times; /* as in a frame, while a span is open; else 0 */
    /* If later than the start: the clock as the routine for an END read it, before it gave up. */
    uint64_t end_ticks;
    uint64_t padding;
};

struct fold {
    struct record record;
    struct fold_frame base; /* stands for the call, if any, that the reader has open */
    /*
     * The innermost open call's frame. With FOLD_HAS_ENDED, that frame's child has ended and is yet
     * to be added up. The next hook does that while it waits for the clock, and so for nothing.
     */
    uint64_t top;
    uint64_t ended_ticks;
    _Alignas(RECORD_SIZE)
        uint64_t first_sp; /* one at which a call with no caller here has been let in, or 0 */
};

static inline uint64_t fold_top(const struct fold *fold)
{
    return fold->top & ~(uint64_t)FOLD_HAS_ENDED;
}

static inline uint64_t fold_ticks_ns(uint64_t start, uint64_t end, uint64_t tick_ns)
{
    return end < start ? 0 : (uint64_t)((__uint128_t)(end - start) * tick_ns >> 32);
}

/* Of the call that has ended. */
static inline uint64_t fold_duration_ns(const struct fold *fold, const struct fold_frame *frame,
                                        uint64_t tick_ns)
{
    return fold_ticks_ns(frame->start_ticks, fold->ended_ticks, tick_ns);
}

/* A number that is in a register or at one. */
struct fold_operand {
    uint8_t opcode; /* one for which fetch_is_direct holds */
    uint8_t size;
    uint8_t register_number;
    bool is_signed;
    bool is_rounded;
    uint64_t offset;
};

/*
 * What a site has in place of a plain struct probe_task, which comes after this one's instructions.
 * If `is_direct`, the operands are the sums and then a word for each value of the key, and the
 * instructions only test the condition. Otherwise they put the sums, as words, and then the key.
 */
struct fold_task {
    struct probe_task task;
    uint32_t plain_task; /* its offset from this one */
    uint8_t sum_count;
    uint8_t operand_count;
    bool is_direct;
    bool has_instructions;
    uint32_t span; /* the number of its definition, if it is a side of one */
    struct fold_operand operands[];
};

static inline const struct probe_task *fold_plain_task(const struct fold_task *task)
{
    return (const struct probe_task *)((const char *)task + task->plain_task);
}

#define FOLD_CLEAR_PLACES 4096
#define FOLD_JUMPS 4096

/* A stack pointer at which the reader is known to have no call open. */
struct clear_place {
    uint64_t sp;
    uint64_t generation;
};

/* What the reader has found out about the target of a jump. */
enum fold_jump {
    FOLD_JUMP_WATCHED = 1,
    FOLD_JUMP_UNWATCHED,
    FOLD_JUMP_LINKAGE,
    FOLD_JUMP_MASK = 3,
};

/*
 * How a thread finds its way in its fold. It lies after the block's scratch, and is never cleared:
 * what earlier folds and threads left there has older numbers.
 */
struct fold_index {
    uint64_t tag; /* the fold's number, above the bits of an offset */
    struct fold *fold;
    uint64_t last_end; /* the position beyond which it may not grow */
    uint64_t slot_mask;

    /* See fold_calls.c. */
    uint64_t generation;
    uint64_t told_sp;

    uint64_t slots[1 << INDEX_SLOT_BITS];  /* a hash table of the tag plus an entry's offset */
    uint32_t stacks[1 + UNWIND_MAX_DEPTH]; /* the entry for each depth of the latest stack */
    struct clear_place clear_places[FOLD_CLEAR_PLACES];
    /* Written by the reader: a target, shifted past an enum fold_jump. */
    volatile uint64_t jumps[FOLD_JUMPS];
};

_Static_assert(sizeof(struct fold_index) <= BLOCK_INDEX_SIZE, "fold_index");

static inline struct fold_index *fold_index_of(struct thread_block *block)
{
    return (struct fold_index *)((char *)block + BLOCK_INDEX);
}

static inline uint64_t fold_mix(uint64_t hash, uint64_t word)
{
    return ((hash << FOLD_HASH_TURN | hash >> (64 - FOLD_HASH_TURN)) ^ word) * FOLD_HASH_FACTOR;
}

/* A target is in this slot of `jumps` or in its neighbour, whose lowest bit differs. */
static inline uint64_t fold_jump_slot(uint64_t target)
{
    return fold_mix(0, target) >> (64 - __builtin_ctz(FOLD_JUMPS));
}

CHECK_OFFSET(fold, base, FOLD_BASE);
CHECK_OFFSET(fold, top, FOLD_TOP);
CHECK_OFFSET(fold, ended_ticks, FOLD_ENDED_TICKS);
CHECK_OFFSET(fold, first_sp, FOLD_FIRST_SP);
CHECK_OFFSET(fold_frame, start_ticks, FRAME_START_TICKS);
CHECK_OFFSET(fold_frame, inner_ns, FRAME_INNER_NS);
CHECK_OFFSET(fold_frame, times, FRAME_TIMES);
CHECK_OFFSET(fold_frame, parent, FRAME_PARENT);
CHECK_OFFSET(fold_frame, child, FRAME_CHILD);
CHECK_OFFSET(fold_presence, outermost, CALLEE_OUTERMOST);
CHECK_OFFSET(fold_callee, function, CALLEE_FUNCTION);
CHECK_OFFSET(fold_times, count, TIMES_COUNT);
CHECK_OFFSET(fold_times, total_ns, TIMES_TOTAL_NS);
CHECK_OFFSET(fold_times, inner_ns, TIMES_INNER_NS);
CHECK_OFFSET(fold_times, max_ns, TIMES_MAX_NS);
CHECK_OFFSET(fold_times, inverted_min_ns, TIMES_INVERTED_MIN_NS);
CHECK_OFFSET(fold_span, start_ticks, SPAN_START_TICKS);
CHECK_OFFSET(fold_span, times, SPAN_TIMES);
CHECK_OFFSET(fold_span, end_ticks, SPAN_END_TICKS);
CHECK_OFFSET(fold_task, task.reading, SITE_READING - sizeof(struct probe_site));
CHECK_OFFSET(fold_task, span, SITE_SPAN - sizeof(struct probe_site));
_Static_assert(SPAN_TYPE == FOLD_SPAN && SPAN_SIZE == sizeof(struct fold_span), "fold_span");
CHECK_OFFSET(fold_index, tag, INDEX_TAG - BLOCK_INDEX);
CHECK_OFFSET(fold_index, fold, INDEX_FOLD - BLOCK_INDEX);
CHECK_OFFSET(fold_index, slot_mask, INDEX_SLOT_MASK - BLOCK_INDEX);
CHECK_OFFSET(fold_index, slots, INDEX_SLOTS - BLOCK_INDEX);
_Static_assert(TIMES_TYPE == FOLD_TIMES && CALLEE_TYPE == FOLD_CALLEE, "fold_entry_type");
_Static_assert(TIMES_SIZE == sizeof(struct fold_times) + 8, "fold_times, with its padding");
_Static_assert(CALLEE_SIZE == sizeof(struct fold_callee), "fold_callee");
_Static_assert(FOLD_ENTRY_KIND == RECORD_FOLD_ENTRY && OPEN_ENTRY_KIND == RECORD_ENTER_OPEN,
               "kind");

#endif
