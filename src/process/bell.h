/*
 * Wakes a tracer that waits for its children when a futex word is set. A library can install no
 * signal handler, so the bell is a child that watches the words, and exits.
 */
#ifndef PROCESS_BELL_H
#define PROCESS_BELL_H

#include "base/memory.h"

#include <sys/types.h>

/* All zero is one that is not set. */
struct bell {
    pid_t pid;
    pid_t owner;
    void *stack;
    volatile uint32_t **words;
    size_t word_count;
};

/* The words must stay mapped until bell_cancel. False, with errno set, on failure. */
bool bell_set(struct bell *bell, volatile uint32_t *const *words, size_t count);
/* Also after it has rung. */
void bell_cancel(struct bell *bell);

/* For any thread. */
void bell_ring(volatile uint32_t *word);
void futex_wake_all(volatile uint32_t *word);

#endif
