/* Passes a value among others, both where there are registers for it and where they run out. */
#include "check.h"

#define PASS(name, type, ...)                                                                    \
    TRACED type roomy_##name(long first, type value, long after, double real)                    \
    {                                                                                            \
        __asm__("" : : "r"(&value));                                                             \
        return __VA_ARGS__;                                                                      \
    }                                                                                            \
    TRACED void crowded_##name(long first, long b, long c, long d, long e, double f, double g,   \
                               double h, double i, double j, double k, double l, struct odd odd, \
                               type value, long after, double real)                              \
    {                                                                                            \
        __asm__("" : : "r"(&value));                                                             \
    }                                                                                            \
    __attribute__((constructor)) static void call_##name(void)                                   \
    {                                                                                            \
        roomy_##name(1, __VA_ARGS__, 2, 0.5);                                                    \
        crowded_##name(1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, odd_words, __VA_ARGS__, 2, 0.5);      \
    }

/* Leaves the stack's next slot at an odd word. */
static const struct odd {
    long words[3];
} odd_words = {{0}};
