/* Stacks in records, and the memory that hooks keep for them and for the heap. */
#ifndef RUNTIME_STACKS_H
#define RUNTIME_STACKS_H

#include "base/compiler.h"
#include "runtime/heap.h"
#include "runtime/layout.h"
#include "runtime/locks.h"
#include "runtime/python_note.h"
#include "runtime/unwind.h"

/* How a stack differs from its thread's last. Packed in a word; `added` items follow, outermost
 * first. */
struct stack_note {
    uint32_t generation; /* of the unwind map */
    uint32_t kept;
    uint32_t added;
    bool truncated;
    bool has_names; /* of Python's functions, after the items: see runtime/python_note.h */
};

#define STACK_NOTE_HAS_NAMES (1U << 15)

static inline uint64_t stack_note_pack(struct stack_note note)
{
    return (uint64_t)note.generation << 32 | note.kept << 16 | note.added << 1 | note.truncated |
           note.has_names * STACK_NOTE_HAS_NAMES;
}

static inline struct stack_note stack_note_unpack(uint64_t word)
{
    return (struct stack_note){(uint32_t)(word >> 32), (uint16_t)(word >> 16),
                               word % STACK_NOTE_HAS_NAMES >> 1, word & 1,
                               word & STACK_NOTE_HAS_NAMES};
}

#define STACK_NOTE_MAX_SIZE ((1 + UNWIND_MAX_DEPTH) * sizeof(uint64_t))

/* One for an address space. It is private, so that a fork copies it. */
struct stack_area {
    _Alignas(64) char label[64];
    struct python_interpreter python; /* `runtime` is written last, and only once */
    struct unwind_map map;
    /* These are mapped only as far as the run's sources need them. */
    struct lock_epochs locks;
    struct heap_state heap;
};

/* One for a thread, at the end of its block's scratch. It starts with zero up to the cache. */
struct stack_scratch {
    uint64_t area;
    volatile bool is_sound; /* the unwinder was not abandoned, and the reader has its last stack */
    uint64_t listener;      /* the tag of the fold that has that stack instead, or 0 */
    struct heap_thread heap;
    struct python_notes python;
    struct unwinder unwinder;
    uint8_t record[sizeof(struct heap_record) + STACK_NOTE_MAX_SIZE + RECORD_SIZE];
    struct python_scratch python_scratch;
};

#define STACK_SCRATCH_SIZE (176 << 10)
_Static_assert(sizeof(struct stack_scratch) <= STACK_SCRATCH_SIZE, "stack_scratch");

static inline struct stack_scratch *stack_scratch_of(struct thread_block *block)
{
    char *end = (char *)block + BLOCK_HEADER_SIZE + BLOCK_STACK_SIZE + BLOCK_SCRATCH_SIZE;
    return (struct stack_scratch *)(end - STACK_SCRATCH_SIZE);
}

enum stack_frames {
    FRAMES_NATIVE,
    FRAMES_ALREADY_NAMED, /* with Python's; there is no note if the reader lacks a name for one */
    FRAMES_ALL,
};

/*
 * Writes the note for the stack of the hook's thread, and returns its end, or NULL if there is
 * none. Unless it starts from the caller, the block's registers must have the hook's place in the
 * program as their pc.
 */
static inline uint8_t *stack_note_write_for(uint64_t listener, uint8_t *to,
                                            struct thread_block *block, enum stack_start start,
                                            enum stack_frames frames)
{
    struct stack_scratch *scratch = stack_scratch_of(block);
    struct unwinder *unwinder = &scratch->unwinder;
    const struct stack_area *area = target_pointer(scratch->area);
    const struct control *control = target_pointer(block->control);
    if (!scratch->is_sound)
        unwinder_reset(unwinder);
    scratch->is_sound = false;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (scratch->listener != listener) {
        unwinder_forget(unwinder);
        scratch->listener = listener;
    }

    unwinder->cannot_ask = control->no_system_calls;
    if (UNLIKELY(__atomic_load_n(&area->python.runtime, __ATOMIC_ACQUIRE)) &&
        frames != FRAMES_NATIVE)
        return python_write_note(to, block, start, frames == FRAMES_ALL);
    struct stack_change change =
        unwinder_capture(unwinder, &area->map, block->registers, start, to + sizeof(uint64_t));
    uint64_t note = stack_note_pack((struct stack_note){unwinder->generation, change.kept,
                                                        change.added, change.truncated, false});
    __builtin_memcpy(to, &note, sizeof note);
    return to + (1 + change.added) * sizeof(uint64_t);
}

/* The same for a record. */
static inline uint8_t *stack_note_write(uint8_t *to, struct thread_block *block,
                                        enum stack_start start)
{
    return stack_note_write_for(0, to, block, start, FRAMES_ALL);
}

/* Due after the record that holds a note has been written, or dropped. */
static inline void stack_note_done(struct thread_block *block, bool written)
{
    struct stack_scratch *scratch = stack_scratch_of(block);
    if (!written)
        unwinder_forget(&scratch->unwinder);
    else
        scratch->python.is_telling = false;
    if (UNLIKELY(block->has_faulted))
        block->has_faulted = false;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    scratch->is_sound = true;
}

/* For a site whose word is of the kind RECORD_SOURCE. A struct heap_site follows it. */
void heap_hook(struct thread_block *block, const struct probe_site *site);

#endif
