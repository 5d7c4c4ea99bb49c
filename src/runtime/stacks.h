/* Stacks in records, and the memory that hooks keep for them and for the heap. */
#ifndef RUNTIME_STACKS_H
#define RUNTIME_STACKS_H

#include "runtime/heap.h"
#include "runtime/layout.h"
#include "runtime/unwind.h"

/* How a stack differs from its thread's last. `added` items follow, outermost first. */
struct stack_note {
    uint32_t generation; /* of the unwind map */
    uint16_t kept;
    uint16_t added : 15;
    uint16_t truncated : 1;
};

#define STACK_NOTE_MAX_SIZE (sizeof(struct stack_note) + UNWIND_MAX_DEPTH * sizeof(uint64_t))

/* One for an address space. It is private, so that a fork copies it. */
struct stack_area {
    _Alignas(64) char label[64];
    struct unwind_map map;
    struct heap_state heap; /* mapped only for the heap event */
};

/* One for a thread, at the end of its block's scratch. It starts with zero up to the cache. */
struct stack_scratch {
    uint64_t area;
    volatile bool is_sound; /* the unwinder was not abandoned, and the reader has its last stack */
    struct heap_thread heap;
    struct unwinder unwinder;
    uint8_t record[sizeof(struct heap_record) + STACK_NOTE_MAX_SIZE + RECORD_SIZE];
};

#define STACK_SCRATCH_SIZE (116 << 10)
_Static_assert(sizeof(struct stack_scratch) <= STACK_SCRATCH_SIZE, "stack_scratch");

static inline struct stack_scratch *stack_scratch_of(struct thread_block *block)
{
    char *end = (char *)block + BLOCK_HEADER_SIZE + BLOCK_STACK_SIZE + BLOCK_SCRATCH_SIZE;
    return (struct stack_scratch *)(end - STACK_SCRATCH_SIZE);
}

enum stack_start {
    STACK_FROM_HERE,
    STACK_FROM_ENTRY,  /* the same, where the function's frame is known to be empty */
    STACK_FROM_CALLER, /* of such a function */
};

/*
 * Writes the note for the stack of the hook's thread, and returns its end. `pc` is the hook's
 * place in the program. The record that holds it must be written with ring_write_with_stack.
 */
uint8_t *stack_note_write(uint8_t *to, struct thread_block *block, uint64_t pc,
                          enum stack_start start);
bool ring_write_with_stack(struct thread_block *block, uint32_t word, const void *data,
                           uint32_t size);

/* For a site whose word is of the kind RECORD_SOURCE. A struct heap_site follows it. */
void heap_hook(struct thread_block *block, const struct probe_site *site);

#endif
