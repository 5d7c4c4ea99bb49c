#include "arch/kernel.h"

#include <asm/perf_regs.h>
#include <dwarf.h>
#include <elf.h>
#include <seccomp.h>
#include <sys/user.h>

#define BIT(name) (1ULL << PERF_REG_X86_##name)

/* In DWARF's order for each word size, with the pc last. */
static const uint8_t wide_registers[] = {
    PERF_REG_X86_AX,  PERF_REG_X86_DX,  PERF_REG_X86_CX,  PERF_REG_X86_BX,  PERF_REG_X86_SI,
    PERF_REG_X86_DI,  PERF_REG_X86_BP,  PERF_REG_X86_SP,  PERF_REG_X86_R8,  PERF_REG_X86_R9,
    PERF_REG_X86_R10, PERF_REG_X86_R11, PERF_REG_X86_R12, PERF_REG_X86_R13, PERF_REG_X86_R14,
    PERF_REG_X86_R15, PERF_REG_X86_IP,
};
static const uint8_t narrow_registers[] = {
    PERF_REG_X86_AX, PERF_REG_X86_CX, PERF_REG_X86_DX, PERF_REG_X86_BX, PERF_REG_X86_SP,
    PERF_REG_X86_BP, PERF_REG_X86_SI, PERF_REG_X86_DI, PERF_REG_X86_IP,
};

uint64_t arch_sampled_pc_mask(void)
{
    return BIT(IP);
}

uint64_t arch_sampled_registers_mask(void)
{
    uint64_t mask = 0;
    for (size_t i = 0; i < COUNT_OF(wide_registers); i++)
        mask |= 1ULL << wide_registers[i];
    return mask;
}

void arch_read_sampled_registers(uint64_t mask, struct cursor sampled, bool narrow,
                                 struct sampled_registers *out)
{
    uint64_t by_bit[PERF_REG_X86_64_MAX];
    for (unsigned bit = 0; bit < COUNT_OF(by_bit); bit++)
        by_bit[bit] = mask >> bit & 1 ? cursor_u64(&sampled) : 0;

    const uint8_t *order = narrow ? narrow_registers : wide_registers;
    unsigned count = narrow ? COUNT_OF(narrow_registers) : COUNT_OF(wide_registers);
    *out = (struct sampled_registers){.pc = count - 1, .word = narrow ? 4 : 8};
    for (unsigned i = 0; i < count; i++) {
        out->values[i] = narrow ? (uint32_t)by_bit[order[i]] : by_bit[order[i]];
        if (order[i] == PERF_REG_X86_SP)
            out->sp = i;
    }
}

char *arch_system_call_name(int number, bool narrow)
{
    /* libseccomp keeps the negative numbers for calls that an architecture lacks. */
    if (number < 0)
        return NULL;
    return seccomp_syscall_resolve_num_arch(narrow ? SCMP_ARCH_X86 : SCMP_ARCH_X86_64, number);
}

/* The bit is the kernel's TS_COMPAT. */
const char *arch_narrow_call_test(void)
{
    return "(curtask->thread_info.status & 2) != 0";
}

const char *arch_c_definitions(void)
{
    return "#define __x86_64__ 1\n";
}

uint64_t arch_kernel_text(void)
{
    return 0xffffffff81000000;
}

const char *arch_fetch_register(unsigned number)
{
    static const char *const names[] = {"ax", "dx",  "cx",  "bx",  "si",  "di",  "bp",  "sp", "r8",
                                        "r9", "r10", "r11", "r12", "r13", "r14", "r15", "ip"};
    return number < COUNT_OF(names) ? names[number] : NULL;
}

int arch_saved_register_offset(unsigned number)
{
#define AT(name) offsetof(struct user_regs_struct, name)
    static const uint8_t offsets[] = {AT(rax), AT(rdx), AT(rcx), AT(rbx), AT(rsi), AT(rdi),
                                      AT(rbp), AT(rsp), AT(r8),  AT(r9),  AT(r10), AT(r11),
                                      AT(r12), AT(r13), AT(r14), AT(r15), AT(rip)};
    return number < COUNT_OF(offsets) ? offsets[number] : -1;
}

const char *arch_system_call_prefix(void)
{
    return "__x64_sys_";
}

int arch_call_argument_offset(unsigned index)
{
    static const uint8_t offsets[] = {AT(rdi), AT(rsi), AT(rdx), AT(r10), AT(r8), AT(r9)};
    return offsets[index];
}

void arch_locate_parameter(unsigned index, struct buffer *expression)
{
    static const uint8_t registers[] = {UNWIND_RDI, UNWIND_RSI, UNWIND_RDX,
                                        UNWIND_RCX, UNWIND_R8,  UNWIND_R8 + 1};
    if (index < COUNT_OF(registers)) {
        buffer_byte(expression, DW_OP_reg0 + registers[index]);
        return;
    }
    /* Two bytes of SLEB128, which hold any offset that a parameter can have. */
    size_t offset = (index - COUNT_OF(registers) + 1) * UNWIND_WORD;
    const uint8_t on_stack[] = {DW_OP_breg0 + UNWIND_SP, (uint8_t)(offset | 0x80),
                                (uint8_t)(offset >> 7)};
    buffer_append(expression, on_stack, sizeof on_stack);
}

uint16_t arch_elf_machine(void)
{
    return EM_X86_64;
}
