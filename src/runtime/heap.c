/*
 * A signal makes a hook run again from its start, so each step here can be repeated, and what
 * cannot be comes after the record.
 */
#include "arch/inline.h"
#include "base/compiler.h"
#include "runtime/ring.h"
#include "runtime/stacks.h"

#include <asm/unistd.h>

#define DEEPEST_NESTING (1U << 20) /* in bytes of stack */
#define DEEPEST_PASSING 256
#define BLOCK_ALIGNMENT_BITS 4
#define OWN_BLOCK (1ULL << 63)
/* In place of two selected blocks that share a slot: every free that leads here is recorded. */
#define CROWDED 1

#define IN_ORDER() __atomic_signal_fence(__ATOMIC_SEQ_CST)

struct hook_call {
    struct thread_block *block;
    struct heap_thread *thread;
    struct heap_state *state;
    const struct heap_settings *settings;
    uint64_t sp;
};

static ALWAYS_INLINE uint64_t argument(const struct hook_call *call, unsigned number)
{
    return number ? call->block->registers[argument_register(number - 1)] : 0;
}

static ALWAYS_INLINE void mark_call(struct call_mark *mark, uint64_t sp, uint32_t word)
{
    mark->sp = 0;
    IN_ORDER();
    mark->return_address = stack_word_at(sp);
    mark->word = word;
    IN_ORDER();
    mark->sp = sp;
}

/* An exception or a longjmp leaves a call without passing its exit. */
static ALWAYS_INLINE bool is_inside(const struct call_mark *mark, uint64_t sp, uint64_t deepest)
{
    return mark->sp - sp <= deepest && stack_word_at(mark->sp) == mark->return_address;
}

static ALWAYS_INLINE uint64_t key_of(uint64_t pointer, uint8_t flags)
{
    return flags & HEAP_IS_OWN ? pointer | OWN_BLOCK : pointer;
}

static ALWAYS_INLINE uint64_t hash_region(uint64_t key, unsigned bits)
{
    return (key >> (bits + BLOCK_ALIGNMENT_BITS)) * 0x9e3779b97f4a7c15;
}

/* Neighbours stay neighbours, so that threads with arenas of their own share no cache lines. */
static ALWAYS_INLINE uint64_t index_of(uint64_t key, unsigned bits)
{
    return ((key >> BLOCK_ALIGNMENT_BITS) + (hash_region(key, bits) >> 32)) % (1U << bits);
}

static ALWAYS_INLINE uint8_t tag_of(uint64_t key)
{
    return (uint8_t)((hash_region(key, HEAP_TAG_BITS) >> 56 ^ key % 16 << 1) | 1);
}

static ALWAYS_INLINE bool is_noted(const struct hook_call *call, uint64_t key)
{
    const struct heap_state *state = call->state;
    if (!call->settings->selective)
        return __atomic_load_n(&state->tags[index_of(key, HEAP_TAG_BITS)], __ATOMIC_RELAXED) ==
               tag_of(key);
    uint64_t found =
        __atomic_load_n(&state->selected[index_of(key, HEAP_SELECTED_BITS)], __ATOMIC_RELAXED);
    return found == key || found == CROWDED;
}

static ALWAYS_INLINE void note_block(const struct hook_call *call, uint64_t key)
{
    struct heap_state *state = call->state;
    if (!call->settings->selective) {
        __atomic_store_n(&state->tags[index_of(key, HEAP_TAG_BITS)], tag_of(key), __ATOMIC_RELAXED);
        return;
    }
    uint64_t *slot = &state->selected[index_of(key, HEAP_SELECTED_BITS)];
    uint64_t found = __sync_val_compare_and_swap(slot, 0, key);
    if (found && found != key)
        __atomic_store_n(slot, CROWDED, __ATOMIC_RELAXED);
}

static ALWAYS_INLINE void drop_block(const struct hook_call *call, uint64_t key)
{
    struct heap_state *state = call->state;
    if (call->settings->selective)
        __sync_val_compare_and_swap(&state->selected[index_of(key, HEAP_SELECTED_BITS)], key, 0);
    else
        __atomic_store_n(&state->tags[index_of(key, HEAP_TAG_BITS)], 0, __ATOMIC_RELAXED);
}

/* Exponentially distributed, so that every byte has the same chance: -ln(u) * mean. */
OUT_OF_LINE static int64_t draw_interval(struct heap_thread *thread, uint64_t mean)
{
    const unsigned fraction_bits = 20;
    const uint64_t ln2 = 726817; /* with that many fraction bits */
    thread->random = (thread->random ? thread->random : raw_ticks()) * 6364136223846793005 + 1;
    uint64_t uniform = thread->random >> 32 | 1;
    unsigned whole = 63 - (unsigned)__builtin_clzll(uniform);
    uint64_t log2 = whole;
    /* Squaring a number between 1 and 2 shifts the next bit of its logarithm out. */
    uint64_t mantissa = uniform << (31 - whole);
    for (unsigned bit = 0; bit < fraction_bits; bit++) {
        mantissa = mantissa * mantissa >> 31;
        log2 = log2 << 1 | mantissa >> 32;
        mantissa >>= mantissa >> 32;
    }
    __uint128_t scaled = (__uint128_t)(((32ULL << fraction_bits) - log2) * ln2) * mean;
    return (int64_t)(scaled >> 2 * fraction_bits) + 1;
}

static ALWAYS_INLINE bool selects(struct heap_thread *thread, const struct heap_settings *settings,
                                  uint64_t size)
{
    if (size < settings->min_size || size > settings->max_size)
        return false;
    if (!settings->sample_bytes)
        return true;
    if (!thread->until_sample)
        thread->until_sample = draw_interval(thread, settings->sample_bytes);
    uint64_t bytes = size ? size : 1;
    bool reached = bytes >= (uint64_t)thread->until_sample;
    thread->until_sample = reached ? 0 : thread->until_sample - (int64_t)bytes;
    return reached;
}

/* Writes the first `size` bytes of the record, straight into the ring if it has room for any stack.
 */
static ALWAYS_INLINE void write_record(const struct hook_call *call, uint32_t word,
                                       struct heap_record record, uint32_t size, bool with_stack)
{
    struct thread_block *block = call->block;
    uint8_t *in_place =
        ring_room_in_place(block, sizeof record + (with_stack ? STACK_NOTE_MAX_SIZE : 0));
    uint8_t *data = in_place ? in_place : stack_scratch_of(block)->record;
    struct heap_record *to = (struct heap_record *)data;
    to->serial_and_flags = record.serial_and_flags;
    to->pointer = record.pointer;
    if (size > offsetof(struct heap_record, size))
        to->size = record.size;
    if (size > offsetof(struct heap_record, old_pointer))
        to->old_pointer = record.old_pointer;
    if (with_stack)
        size = (uint32_t)(stack_note_write(data + size, block, STACK_FROM_CALLER) - data);

    if (in_place)
        ring_commit_in_place(block, word, data, size);
    bool written = in_place || ring_write(block, word, data, size);
    if (with_stack)
        stack_note_done(block, written);
}

static ALWAYS_INLINE void record_free(const struct hook_call *call, uint32_t word, uint64_t pointer,
                                      uint8_t flags)
{
    const struct heap_settings *settings = call->settings;
    uint64_t key = key_of(pointer, flags);
    bool noted = is_noted(call, key);
    if (!noted && settings->selective) {
        key ^= OWN_BLOCK;
        noted = settings->has_own && is_noted(call, key);
    }
    if (!pointer || settings->no_frees || (settings->selective && !noted))
        return;
    /* The block may have just come from another thread, whose allocation must be the earlier. */
    raw_finish_loads();
    write_record(call, word, (struct heap_record){call->thread->serial, .pointer = pointer},
                 HEAP_FREE_RECORD_SIZE,
                 settings->free_stacks || (settings->doubtful_stacks && !noted));
    if (noted)
        drop_block(call, key);
}

static ALWAYS_INLINE void begin_allocation(const struct hook_call *call,
                                           struct heap_signature signature, uint64_t size,
                                           bool is_repeat)
{
    struct heap_thread *thread = call->thread;
    thread->signature = signature;
    thread->size = size;
    thread->out = argument(call, signature.out);
    thread->old_pointer = argument(call, signature.pointer);
    thread->selected = selects(thread, call->settings, size);
    thread->serial++;
    if (thread->old_pointer)
        raw_finish_loads(); /* as for a free */
    /* Another thread may be given the old block before this call ends. */
    uint64_t old_key = key_of(thread->old_pointer, signature.flags);
    bool noted = thread->old_pointer && is_noted(call, old_key);
    thread->old_was_noted = noted || (is_repeat && thread->old_was_noted);
    IN_ORDER();
    if (noted)
        drop_block(call, old_key);
}

OUT_OF_LINE static uint64_t size_of_copy(uint64_t text, uint64_t longest)
{
    const volatile char *letters = target_pointer(text);
    uint64_t length = 0;
    while (text && length < longest && letters[length])
        length++;
    return text ? length + 1 : 0;
}

static ALWAYS_INLINE void enter(const struct hook_call *call, uint32_t word,
                                struct heap_signature signature)
{
    struct heap_thread *thread = call->thread;
    uint64_t value = argument(call, signature.size ? signature.size : signature.pointer);
    if (UNLIKELY(signature.flags & HEAP_COPIES_TEXT))
        value = size_of_copy(value, signature.count ? argument(call, signature.count) : UINT64_MAX);
    else if (signature.count &&
             __builtin_mul_overflow(value, argument(call, signature.count), &value))
        value = UINT64_MAX;
    if (signature.flags & HEAP_PASSES_ON) {
        thread->passed = value;
        thread->passed_slack = signature.flags & HEAP_IS_ALIGNED ? argument(call, 2) : !value;
        mark_call(&thread->passing, call->sp, word);
        return;
    }
    if (!signature.size && UNLIKELY(thread->restart_sp == call->sp)) {
        thread->restart_sp = 0;
        return;
    }
    bool is_repeat = thread->open.sp == call->sp && thread->entered_word == word;
    if (!is_repeat && is_inside(&thread->open, call->sp, DEEPEST_NESTING))
        return;

    thread->entered_word = word;
    if (is_inside(&thread->passing, call->sp, DEEPEST_PASSING) &&
        value - thread->passed <= thread->passed_slack && !(signature.size && signature.pointer)) {
        value = thread->passed;
        word = thread->passing.word;
    }
    thread->closing_sp = 0;
    if (!(signature.flags & HEAP_IS_LEAF))
        mark_call(&thread->open, call->sp, word);
    if (signature.size) {
        begin_allocation(call, signature, value, is_repeat);
    } else {
        thread->signature = signature;
        record_free(call, word, value, signature.flags);
        thread->passing.sp = 0;
    }
}

static ALWAYS_INLINE void record_allocation(const struct hook_call *call,
                                            struct heap_signature signature, uint64_t result,
                                            uint16_t flags)
{
    const struct heap_thread *thread = call->thread;
    uint64_t pointer = result;
    if (signature.out)
        pointer = (uint32_t)result ? 0 : stack_word_at(thread->out);
    else if (signature.flags & HEAP_RESIZES_IN_PLACE)
        pointer = result >= thread->size ? thread->old_pointer : 0;

    bool failed = !pointer && thread->size;
    if (failed && thread->old_was_noted)
        note_block(call, key_of(thread->old_pointer, signature.flags));
    if (!thread->selected && (failed || !thread->old_was_noted || call->settings->no_frees))
        return;
    if (failed && (signature.flags & HEAP_RESIZES_IN_PLACE))
        return;
    if (thread->selected && pointer)
        note_block(call, key_of(pointer, signature.flags));
    flags |= thread->selected ? 0 : HEAP_RECORD_OLD_ONLY;
    struct heap_record record = {thread->serial | (uint32_t)flags << 16, pointer, thread->size,
                                 thread->old_pointer};
    write_record(call, thread->open.word, record, heap_record_size(&signature),
                 thread->selected && call->settings->allocation_stacks);
}

/* The call is closed before its record is written, since nothing is sure to happen after. */
static ALWAYS_INLINE void leave(const struct hook_call *call, struct heap_signature signature,
                                uint64_t result)
{
    struct heap_thread *thread = call->thread;
    bool is_repeat = thread->closing_sp == call->sp;
    if (!is_repeat && thread->open.sp != call->sp)
        return;
    if (is_repeat && (result != thread->closing_result ||
                      stack_word_at(call->sp) != thread->open.return_address))
        return;
    thread->closing_result = result;
    IN_ORDER();
    thread->closing_sp = call->sp;
    IN_ORDER();
    thread->open.sp = thread->passing.sp = 0;
    if (signature.size)
        record_allocation(call, signature, result, is_repeat ? HEAP_RECORD_REPEATED : 0);
    IN_ORDER();
    thread->closing_sp = 0;
}

/* The call may end on another thread, and its block is never freed in sight, so it has no address.
 */
static void record_collected(const struct hook_call *call, uint32_t word, uint64_t size)
{
    if (size && selects(call->thread, call->settings, size))
        write_record(call, word, (struct heap_record){call->thread->serial, .size = size},
                     offsetof(struct heap_record, old_pointer), call->settings->allocation_stacks);
}

static uint64_t jump_target(const struct hook_call *call, const struct probe_site *site,
                            const struct jump_operand *operand)
{
    uint64_t value = jump_operand_sum(operand, call->block->registers, site->bias);
    return operand->is_in_memory ? stack_word_at(value) : value;
}

/* A jump to somewhere that is known only now, whose returns must have hooks before it is made. */
OUT_OF_LINE static void jump(const struct hook_call *call, uint64_t target)
{
    uint64_t found = *heap_tail_slot(call->state->tails, target);
    if (found == target)
        return;
    if (found != (target | HEAP_TAIL_IS_LOST)) {
        call->thread->wanted_tail = target;
        ring_for_tracer(call->block);
        return;
    }
    call->thread->open.sp = 0;
    if (call->thread->signature.size && call->thread->selected)
        call->block->dropped[RECORD_SOURCE]++;
}

static ALWAYS_INLINE struct hook_call call_in(struct thread_block *block,
                                              const struct heap_settings *settings)
{
    struct stack_scratch *scratch = stack_scratch_of(block);
    struct heap_state *state = &((struct stack_area *)target_pointer(scratch->area))->heap;
    return (struct hook_call){block, &scratch->heap, state, settings ? settings : &state->settings,
                              block->registers[SP_REGISTER]};
}

OUT_OF_LINE static void hook_any(struct thread_block *block, const struct probe_site *site)
{
    const struct heap_site *own = (const struct heap_site *)(site + 1);
    struct hook_call call = call_in(block, NULL);
    if (own->kind == HEAP_SITE_ENTRY)
        enter(&call, site->word, own->signature);
    else if (own->kind == HEAP_SITE_COLLECTED)
        record_collected(&call, site->word, block->registers[own->size_register]);
    else if (own->kind == HEAP_SITE_RESTART)
        call.thread->restart_sp = call.sp;
    else if (own->kind != HEAP_SITE_JUMP)
        leave(&call, call.thread->signature,
              own->kind == HEAP_SITE_RETURN ? block->registers[RESULT_REGISTER]
                                            : argument(&call, 1));
    else if (call.thread->open.sp == call.sp)
        jump(&call, jump_target(&call, site, &own->operand));
}

/* The same three times more, compiled for malloc and free under the usual settings. */
static const struct heap_settings usual_settings = HEAP_USUAL_SETTINGS;
static const struct heap_signature like_malloc = {.size = 1};
static const struct heap_signature like_free = {.pointer = 1, .flags = HEAP_IS_LEAF};

OUT_OF_LINE static void enter_malloc(struct thread_block *block, uint32_t word)
{
    struct hook_call call = call_in(block, &usual_settings);
    enter(&call, word, like_malloc);
}

OUT_OF_LINE static void leave_malloc(struct thread_block *block)
{
    struct hook_call call = call_in(block, &usual_settings);
    leave(&call, like_malloc, block->registers[RESULT_REGISTER]);
}

OUT_OF_LINE static void enter_free(struct thread_block *block, uint32_t word)
{
    struct hook_call call = call_in(block, &usual_settings);
    enter(&call, word, like_free);
}

static ALWAYS_INLINE bool is_like(const struct heap_signature *a, const struct heap_signature *b)
{
    uint64_t words[2];
    __builtin_memcpy(&words[0], a, sizeof *a);
    __builtin_memcpy(&words[1], b, sizeof *b);
    return words[0] == words[1];
}

OUT_OF_LINE static void redirect(const struct heap_state *state)
{
    for (unsigned i = 0; i < HEAP_REDIRECTIONS; i++) {
        const struct heap_redirection *each = &state->redirections[i];
        uint64_t now;
        if (guarded_load(each->slot, &now) && UNLIKELY(now == each->from))
            __sync_val_compare_and_swap((uint64_t *)target_pointer(each->slot), now, each->to);
    }
}

void heap_hook(struct thread_block *block, const struct probe_site *site)
{
    const struct heap_site *own = (const struct heap_site *)(site + 1);
    struct hook_call call = call_in(block, NULL);
    if (own->inner_size && stack_word_at(call.sp) - site->bias - own->inner_start < own->inner_size)
        return;
    if (UNLIKELY(call.state->redirects) && own->kind == HEAP_SITE_ENTRY)
        redirect(call.state);
    bool is_usual = call.settings->are_usual;
    if (is_usual && own->kind == HEAP_SITE_RETURN && is_like(&call.thread->signature, &like_malloc))
        leave_malloc(block);
    else if (is_usual && own->kind == HEAP_SITE_ENTRY && is_like(&own->signature, &like_malloc))
        enter_malloc(block, site->word);
    else if (is_usual && own->kind == HEAP_SITE_ENTRY && is_like(&own->signature, &like_free))
        enter_free(block, site->word);
    else
        hook_any(block, site);
}
