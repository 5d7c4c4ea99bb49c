/*
 * Arithmetic on the bits of doubles, for code that must leave no trace: each function puts back
 * the two vector registers that it borrows, and the floating-point mode with its exception flags.
 */
#ifndef ARCH_X86_64_REAL_H
#define ARCH_X86_64_REAL_H

#include <stdint.h>

/* Round to nearest, with every exception masked. */
#define MXCSR_DEFAULT 0x1f80

#define REAL_OPERATION(name, instructions)                                                        \
    static inline uint64_t real_##name(uint64_t a, uint64_t b)                                    \
    {                                                                                             \
        uint64_t first[2];                                                                        \
        uint64_t second[2];                                                                       \
        uint32_t their_mode;                                                                      \
        uint32_t our_mode = MXCSR_DEFAULT;                                                        \
        __asm__ volatile(                                                                         \
            "movups %%xmm0, %[first]; movups %%xmm1, %[second];"                                  \
            "stmxcsr %[theirs]; ldmxcsr %[ours];"                                                 \
            "movq %[a], %%xmm0; movq %[b], %%xmm1;" instructions ";"                              \
            "movq %%xmm0, %[a]; ldmxcsr %[theirs];"                                               \
            "movups %[first], %%xmm0; movups %[second], %%xmm1"                                   \
            : [a] "+&r"(a), [first] "=m"(first), [second] "=m"(second), [theirs] "=m"(their_mode) \
            : [b] "r"(b), [ours] "m"(our_mode));                                                  \
        return a;                                                                                 \
    }

REAL_OPERATION(add, "addsd %%xmm1, %%xmm0")
REAL_OPERATION(subtract, "subsd %%xmm1, %%xmm0")
REAL_OPERATION(multiply, "mulsd %%xmm1, %%xmm0")
REAL_OPERATION(divide, "divsd %%xmm1, %%xmm0")

/* All ones for true. */
REAL_OPERATION(equal, "cmpeqsd %%xmm1, %%xmm0")
REAL_OPERATION(less, "cmpltsd %%xmm1, %%xmm0")
REAL_OPERATION(less_equal, "cmplesd %%xmm1, %%xmm0")

/* These ignore their second operand. */
REAL_OPERATION(from_signed, "cvtsi2sdq %[a], %%xmm0")
REAL_OPERATION(to_signed, "cvttsd2siq %%xmm0, %[a]; movq %[a], %%xmm0")
REAL_OPERATION(from_float, "cvtss2sd %%xmm0, %%xmm0")
REAL_OPERATION(to_float, "cvtsd2ss %%xmm0, %%xmm0")

#endif
