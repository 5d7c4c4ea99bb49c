#include "arch/x86_64/user_registers.h"

#include "arch/x86_64/routines.h"
#include "base/kernel_names.h"

#include <asm/prctl.h>
#include <elf.h>
#include <linux/audit.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <ucontext.h>

enum {
    CODE_SEGMENT_64 = 0x33,
    STACK_SEGMENT = 0x2b,
    SYSCALL_SIZE = 2
};

bool registers_read(pid_t tid, struct registers *out)
{
    struct iovec space = {out, sizeof(user_registers)};
    return ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &space) == 0 &&
           space.iov_len == sizeof(user_registers);
}

bool registers_write(pid_t tid, const struct registers *registers)
{
    return ptrace(PTRACE_SETREGS, tid, NULL, registers) == 0;
}

struct live_address registers_pc(const struct registers *registers)
{
    return LIVE_ADDRESS(CONST_USER(registers)->rip);
}

struct live_address registers_sp(const struct registers *registers)
{
    return LIVE_ADDRESS(CONST_USER(registers)->rsp);
}

void registers_set_pc(struct registers *registers, struct live_address pc)
{
    USER(registers)->rip = pc.value;
}

void registers_set_sp(struct registers *registers, struct live_address sp)
{
    USER(registers)->rsp = sp.value;
}

void registers_for_unwinding(const struct registers *registers, uint64_t *out)
{
    const user_registers *r = CONST_USER(registers);
    const uint64_t words[] = {r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp, r->r8,
                              r->r9,  r->r10, r->r11, r->r12, r->r13, r->r14, r->r15, r->rip};
    memcpy(out, words, sizeof words);
}

struct live_address registers_thread_pointer(const struct registers *registers)
{
    return LIVE_ADDRESS(CONST_USER(registers)->fs_base);
}

struct live_address registers_thread_block(const struct registers *registers)
{
    return LIVE_ADDRESS(CONST_USER(registers)->gs_base);
}

void registers_set_thread_block(struct registers *registers, struct live_address block)
{
    USER(registers)->gs_base = block.value;
}

uint64_t registers_argument(const struct registers *registers, unsigned index)
{
    return index == 3 ? CONST_USER(registers)->rcx
                      : registers_system_call_argument(registers, index);
}

void registers_set_argument(struct registers *registers, unsigned index, uint64_t value)
{
    if (index == 3)
        USER(registers)->rcx = value;
    else
        registers_set_system_call_argument(registers, index, value);
}

uint64_t registers_result(const struct registers *registers)
{
    return CONST_USER(registers)->rax;
}

void registers_set_result(struct registers *registers, uint64_t value)
{
    USER(registers)->rax = value;
}

/* ARCH_SHSTK_LOCK, of ARCH_SHSTK_SHSTK. */
const struct system_call forbid_shadow_stack = {SYS_arch_prctl, {0x5003, 1}};

bool code_may_set_thread_register(struct cursor code)
{
    enum {
        NEAR = 48
    };
    const uint8_t *start = code.at, *end = code.end;
    /* wrgsbase, after its REX prefix. */
    for (const uint8_t *at = start; (at = memmem(at, (size_t)(end - at), "\x0f\xae", 2)); at++)
        if (at - start >= 2 && end - at > 2 && at[-2] == 0xf3 && (at[-1] & 0xfe) == 0x48 &&
            (at[2] & 0xf8) == 0xd8)
            return true;
    /* ARCH_SET_GS, near the number of arch_prctl. */
    const uint32_t operation = ARCH_SET_GS, number = SYS_arch_prctl;
    for (const uint8_t *at = start;
         (at = memmem(at, (size_t)(end - at), &operation, sizeof operation)); at++) {
        const uint8_t *from = at - MIN(at - start, NEAR), *to = at + MIN(end - at, NEAR);
        if (memmem(from, (size_t)(to - from), &number, sizeof number))
            return true;
    }
    return false;
}

uint32_t system_call_architecture(void)
{
    return AUDIT_ARCH_X86_64;
}

long registers_system_call(const struct registers *registers)
{
    return (long)CONST_USER(registers)->orig_rax;
}

static size_t argument_word(unsigned index)
{
    static const size_t offsets[SYSTEM_CALL_ARGUMENTS] = {
        offsetof(user_registers, rdi), offsetof(user_registers, rsi), offsetof(user_registers, rdx),
        offsetof(user_registers, r10), offsetof(user_registers, r8),  offsetof(user_registers, r9),
    };
    return offsets[index] / sizeof(uint64_t);
}

uint64_t registers_system_call_argument(const struct registers *registers, unsigned index)
{
    return registers->words[argument_word(index)];
}

void registers_set_system_call_argument(struct registers *registers, unsigned index, uint64_t value)
{
    registers->words[argument_word(index)] = value;
}

bool registers_set_up_tls(const struct registers *registers)
{
    return CONST_USER(registers)->orig_rax == SYS_arch_prctl &&
           CONST_USER(registers)->rdi == ARCH_SET_FS;
}

#define CONTEXT_REGISTER(name) offsetof(ucontext_t, uc_mcontext.gregs[name])

struct live_address registers_signal_return_pc(const struct registers *registers)
{
    return LIVE_ADDRESS(CONST_USER(registers)->rsp + CONTEXT_REGISTER(REG_RIP));
}

struct live_address signal_frame_sp(struct live_address pc)
{
    return LIVE_ADDRESS(pc.value - CONTEXT_REGISTER(REG_RIP) + CONTEXT_REGISTER(REG_RSP));
}

size_t signal_frame_find_pc(const uint8_t *stack, size_t size, size_t from)
{
    /* cs, gs, fs and ss, as the kernel stores them two words after the PC. */
    const uint64_t segments = CODE_SEGMENT_64 | (uint64_t)STACK_SEGMENT << 48;
    const size_t distance = CONTEXT_REGISTER(REG_CSGSFS) - CONTEXT_REGISTER(REG_RIP);
    for (size_t at = from; at + distance + sizeof segments <= size; at += sizeof segments)
        if (memcmp(stack + at + distance, &segments, sizeof segments) == 0)
            return at;
    return SIZE_MAX;
}

size_t signal_frame_mask_distance(void)
{
    return offsetof(ucontext_t, uc_sigmask) - CONTEXT_REGISTER(REG_RIP);
}

extern const uint8_t trampoline_start[], trampoline_end[];

/* The frame is the signal mask, the registers in the order popped, the flags and the PC. */
__asm__(".pushsection .rodata\n"
        ".intel_syntax noprefix\n"
        ".hidden trampoline_start, trampoline_end\n"
        "trampoline_start:\n"
        "    syscall\n" POP_TRAMPOLINE_FRAME "    ret 128\n"
        "trampoline_end:\n"
        ".att_syntax\n"
        ".popsection\n");

const uint8_t *trampoline_code(size_t *size)
{
    *size = (size_t)(trampoline_end - trampoline_start);
    return trampoline_start;
}

struct live_address trampoline_frame(const struct registers *original, uint64_t signal_mask,
                                     struct buffer *frame)
{
    user_registers user = *CONST_USER(original);
    int64_t result = (int64_t)user.rax;
    if (user.orig_rax != NO_SYSTEM_CALL && result_is_restart_code(result)) {
        user.rax = result == -RESTART_BY_OTHER_CALL ? SYS_restart_syscall : user.orig_rax;
        user.rip -= SYSCALL_SIZE;
    }
    const uint64_t words[] = {signal_mask, user.rax, user.rcx, user.rdx, user.rsi,    user.rdi,
                              user.r8,     user.r9,  user.r10, user.r11, user.eflags, user.rip};
    buffer_append(frame, words, sizeof words);
    return LIVE_ADDRESS(user.rsp - RED_ZONE - sizeof words);
}

void trampoline_prepare(struct registers *registers, struct live_address code,
                        struct live_address frame, long number,
                        const uint64_t arguments[SYSTEM_CALL_ARGUMENTS])
{
    USER(registers)->rip = code.value;
    USER(registers)->rsp = frame.value;
    USER(registers)->rax = (uint64_t)number;
    USER(registers)->orig_rax = NO_SYSTEM_CALL;
    for (unsigned i = 0; i < SYSTEM_CALL_ARGUMENTS; i++)
        registers_set_system_call_argument(registers, i, arguments[i]);
}
