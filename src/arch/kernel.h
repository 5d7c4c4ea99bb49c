/* What the kernel's tracing interfaces say in a way that depends on the CPU. */
#ifndef ARCH_KERNEL_H
#define ARCH_KERNEL_H

#include "arch/unwind.h"
#include "base/buffer.h"
#include "base/cursor.h"

/* For sample_regs_user: the pc alone, and all that unwinding needs. */
uint64_t arch_sampled_pc_mask(void);
uint64_t arch_sampled_registers_mask(void);

/* A thread's registers by their DWARF numbers, which differ for 32-bit code. */
struct sampled_registers {
    uint64_t values[UNWIND_REGISTERS];
    unsigned sp, pc; /* indexes */
    unsigned word;   /* in bytes */
};

/* From a sample's registers; those outside `mask` are zero. */
void arch_read_sampled_registers(uint64_t mask, struct cursor sampled, bool narrow,
                                 struct sampled_registers *out);

/* The caller frees it. NULL for a number that is not known. */
char *arch_system_call_name(int number, bool narrow);

/* An expression for a script in the kernel: whether the system call in hand is a 32-bit one. */
const char *arch_narrow_call_test(void);

/* The #define lines by which C headers know this CPU. */
const char *arch_c_definitions(void);

/* Where _text is in vmlinux, before the kernel is moved at boot. */
uint64_t arch_kernel_text(void);

/* As a fetch argument names the register with a DWARF number; NULL if it cannot. */
const char *arch_fetch_register(unsigned number);

/* Where a register with a DWARF number is in the kernel's struct pt_regs; -1 if nowhere. */
int arch_saved_register_offset(unsigned number);

/* What comes before a system call's name in that of the kernel's function for it. */
const char *arch_system_call_prefix(void);

/* Where one of a call's six arguments is in the struct pt_regs that this function is given. */
int arch_call_argument_offset(unsigned index);

/* Appends a DWARF expression for a parameter of at most a word, at its function's entry. */
void arch_locate_parameter(unsigned index, struct buffer *expression);

uint16_t arch_elf_machine(void);

#endif
