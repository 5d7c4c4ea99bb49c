/* The part of a stack that an unwinder may read: the live one in a target, or a sample's copy. */
#ifndef RUNTIME_STACK_WINDOW_H
#define RUNTIME_STACK_WINDOW_H

#include <stdbool.h>
#include <stdint.h>

struct stack_window {
    uint64_t low;
    uint64_t size;
    uint64_t displacement; /* from an address on the stack to where its bytes are */
    /* Set by a read outside the window, for an unwinder that can widen it and try again. */
    uint64_t missed;
};

static inline void *target_pointer(uint64_t address)
{
    return (void *)address; // NOLINT(performance-no-int-to-ptr)
}

static inline uint64_t stack_word_at(uint64_t address)
{
    uint64_t word;
    __builtin_memcpy(&word, target_pointer(address), sizeof word);
    return word;
}

static inline bool stack_holds(const struct stack_window *stack, uint64_t address)
{
    uint64_t within = address - stack->low;
    return within < stack->size && stack->size - within >= sizeof(uint64_t);
}

static inline bool stack_read(struct stack_window *stack, uint64_t address, uint64_t *out)
{
    if (__builtin_expect(!stack_holds(stack, address), 0)) {
        stack->missed = address;
        return false;
    }
    *out = stack_word_at(address + stack->displacement);
    return true;
}

#endif
