#ifndef KEPT_H
#define KEPT_H

#include "check.h"

/* Keeps the compiler from reasoning about a block, and so from leaving its calls out. */
static inline __attribute__((always_inline)) void *kept(void *pointer)
{
    __asm__ volatile("" : "+r"(pointer) : : "memory");
    return pointer;
}

#endif
