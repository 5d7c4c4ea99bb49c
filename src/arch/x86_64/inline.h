#ifndef ARCH_X86_64_INLINE_H
#define ARCH_X86_64_INLINE_H

#include <stdint.h>

/* DWARF numbers. */
#define SP_REGISTER 7
#define PC_REGISTER 16
#define RESULT_REGISTER 0
#define SYSTEM_CALL_NUMBER_REGISTER 0
#define GOROUTINE_REGISTER 14

/* The DWARF number of the register that passes an integer argument, from 0 to 5. */
static inline unsigned argument_register(unsigned index)
{
    return 0x982145U >> 4 * index & 0xf;
}

/* The same for a system call. */
static inline unsigned system_call_argument_register(unsigned index)
{
    return 0x98a145U >> 4 * index & 0xf;
}

/* The number by which instructions name a general register. */
static inline uint8_t register_encoding(uint64_t dwarf_number)
{
    static const uint8_t low_numbers[] = {0, 2, 1, 3, 6, 7, 5, 4};
    return dwarf_number < sizeof low_numbers ? low_numbers[dwarf_number] : (uint8_t)dwarf_number;
}

/* Returns a negated errno on failure, and leaves errno alone. */
static inline long raw_system_call(long number, uint64_t a, uint64_t b, uint64_t c, uint64_t d,
                                   uint64_t e, uint64_t f)
{
    register uint64_t r10 __asm__("r10") = d;
    register uint64_t r8 __asm__("r8") = e;
    register uint64_t r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

static inline uint64_t raw_ticks(void)
{
    uint32_t low;
    uint32_t high;
    __asm__ volatile("rdtsc" : "=a"(low), "=d"(high) : : "memory");
    return (uint64_t)high << 32 | low;
}

/* A microsecond or two, by that clock. */
#define TICKS_IN_A_MOMENT 4096

/* What pthread_self gives. It faults before the C library has set the thread up. */
static inline uint64_t raw_thread_pointer(void)
{
    uint64_t pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

/* As the kernel keeps them for getcpu: the node's number above the CPU's 12 bits. */
static inline uint32_t raw_cpu_and_node(void)
{
    uint32_t both;
    __asm__ volatile("rdtscp" : "=c"(both) : : "rax", "rdx");
    return both;
}

/* The clock may otherwise be read while an earlier load still waits for another CPU's store. */
static inline void raw_finish_loads(void)
{
    __asm__ volatile("lfence" ::: "memory");
}

static inline void raw_pause(void)
{
    __asm__ volatile("pause" : : : "memory");
}

#endif
