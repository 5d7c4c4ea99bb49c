/* What the reading of values needs from the CPU, inside the target. */
#ifndef ARCH_X86_64_GUARDED_H
#define ARCH_X86_64_GUARDED_H

#include "arch/x86_64/inline.h"

#include <asm/prctl.h>
#include <asm/unistd.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * mov (%rdx), %rax, then a nop that marks it. If it faults, the controller clears %rcx and moves
 * the PC past both.
 */
#define GUARDED_LOAD_BYTES 0x48, 0x8b, 0x02, 0x0f, 0x1f, 0x40, 0x5a
#define GUARDED_TEXT_OF(...) #__VA_ARGS__
#define GUARDED_TEXT(...) GUARDED_TEXT_OF(__VA_ARGS__)

static inline bool guarded_load(uint64_t address, uint64_t *out)
{
    uint64_t survived = 1;
    __asm__ volatile(".byte " GUARDED_TEXT(GUARDED_LOAD_BYTES)
                     : "=&a"(*out), "+c"(survived)
                     : "d"(address));
    return survived;
}

/* Not through %fs:0, which faults before the C library has set the thread up. */
static inline uint64_t guarded_thread_pointer(bool has_instruction)
{
    uint64_t pointer = 0;
    if (has_instruction)
        __asm__ volatile("rdfsbase %0" : "=r"(pointer));
    else
        raw_system_call(__NR_arch_prctl, ARCH_GET_FS, (uint64_t)&pointer, 0, 0, 0, 0);
    return pointer;
}

/* Where a function leaves a float or a double that it returns. */
static inline void guarded_set_real_result(uint64_t bits)
{
    __asm__ volatile("movq %0, %%xmm0" : : "r"(bits));
}

#define GUARDED_XMM(number)                                                          \
    case number:                                                                     \
        if (word < 2)                                                                \
            __asm__ volatile("movups %%xmm" #number ", %0" : "=m"(words));           \
        else                                                                         \
            __asm__ volatile("vextractf128 $1, %%ymm" #number ", %0" : "=m"(words)); \
        return words[word % 2];

/* Of the registers ymm0 to ymm15, and then st0 to st7. Only with AVX may `word` be 2 or 3. */
static inline uint64_t guarded_wide_register(unsigned number, unsigned word)
{
    enum {
        XMM_COUNT = 16,
        FIRST_X87_WORD = 4
    };
    uint64_t words[2];
    switch (number) {
        // clang-format off
    GUARDED_XMM(0) GUARDED_XMM(1) GUARDED_XMM(2) GUARDED_XMM(3)
    GUARDED_XMM(4) GUARDED_XMM(5) GUARDED_XMM(6) GUARDED_XMM(7)
    GUARDED_XMM(8) GUARDED_XMM(9) GUARDED_XMM(10) GUARDED_XMM(11)
    GUARDED_XMM(12) GUARDED_XMM(13) GUARDED_XMM(14) GUARDED_XMM(15)
            // clang-format on
            default : break;
    }
    _Alignas(16) uint64_t state[64];
    __asm__ volatile("fxsave %0" : "=m"(state));
    return state[FIRST_X87_WORD + 2 * (number - XMM_COUNT) + word];
}

#endif
