/* What the self-checking test programs share. */
#ifndef CHECK_H
#define CHECK_H

#include <stdio.h>
#include <stdlib.h>

/* A function that stays one function, under its own name, and is called each time. */
#ifdef __clang__
#define TRACED __attribute__((noinline, used))
#else
#define TRACED __attribute__((noipa, used))
#endif

/* After a call, keeps it from becoming a tail call; alone, keeps a function from being pure. */
#define BARRIER() __asm__ volatile("" ::: "memory")

#define CHECK(condition)                                                            \
    do {                                                                            \
        if (!(condition)) {                                                         \
            fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition); \
            _Exit(99);                                                              \
        }                                                                           \
    } while (0)

#endif
