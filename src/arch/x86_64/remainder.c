#include "arch/remainder.h"

#include "arch/x86_64/routines.h"
#include "arch/x86_64/user_registers.h"
#include "base/kernel_names.h"

/* Aligned as it is, the code below has its offsets. */
struct frame {
    struct remainder remainder;
    uint64_t arguments[SYSTEM_CALL_ARGUMENTS];
    uint64_t flags, pc, sp;
    uint64_t number;
};

_Static_assert(offsetof(struct remainder, least_hidden_error) == 24 &&
                   offsetof(struct remainder_step, call) == 24 &&
                   sizeof(struct remainder_step) == 80 && offsetof(struct frame, arguments) == 264,
               "the code knows these");

extern const uint8_t remainder_start[], remainder_called[], remainder_end[];

/* As after any system call, rcx is left with the PC and r11 with the flags. */
__asm__(".pushsection .rodata\n"
        ".intel_syntax noprefix\n"
        ".hidden remainder_start, remainder_called, remainder_end\n"
        "remainder_start:\n"
        "    syscall\n"
        "remainder_called:\n"
        "    mov rcx, [rsp]\n"
        "    add rcx, rsp\n"
        "    cmp rax, [rcx]\n"
        "    jne 1f\n"
        "    mov rax, [rcx + 8]\n"
        "    add [rsp + 8], rax\n"
        "    add qword ptr [rsp], 80\n"
        "    add rcx, 80 + 24\n"
        "    mov rax, [rcx]\n"
        "    mov rdi, [rcx + 8]\n"
        "    mov rsi, [rcx + 16]\n"
        "    mov rdx, [rcx + 24]\n"
        "    mov r10, [rcx + 32]\n"
        "    mov r8, [rcx + 40]\n"
        "    mov r9, [rcx + 48]\n"
        "    jmp remainder_start\n"
        "1:  cmp dword ptr [rcx + 16], 0\n"
        "    je 3f\n"
        "    test rax, rax\n"
        "    cmovns rax, [rsp + 16]\n"
        "3:  mov rcx, [rsp + 8]\n"
        "    jrcxz 2f\n"
        "    cmp rax, [rsp + 24]\n"
        "    jl 2f\n"
        "    xor edx, edx\n"
        "    test rax, rax\n"
        "    cmovs rax, rdx\n"
        "    add rax, rcx\n"
        "2:  add rsp, 264\n"
        "    .irp name, rdi, rsi, rdx, r10, r8, r9\n"
        "    pop \\name\n"
        "    .endr\n"
        "    mov r11, [rsp]\n"
        "    popfq\n"
        "    pop rcx\n"
        "    pop rsp\n"
        "    jmp rcx\n"
        "remainder_end:\n"
        ".att_syntax\n"
        ".popsection\n");

const uint8_t *remainder_code(size_t *size)
{
    *size = (size_t)(remainder_end - remainder_start);
    return remainder_start;
}

struct live_address remainder_place(const struct registers *registers)
{
    return LIVE_ADDRESS((CONST_USER(registers)->rsp - RED_ZONE - sizeof(struct frame)) & ~7ULL);
}

void remainder_enter(struct registers *registers, struct live_address code,
                     const struct remainder *remainder, struct buffer *frame)
{
    user_registers *user = USER(registers);
    const struct system_call *first = &remainder->steps[0].call;
    struct frame saved = {*remainder, .flags = user->eflags, .pc = user->rip, .sp = user->rsp,
                          .number = user->orig_rax};
    saved.remainder.at = offsetof(struct remainder, steps);
    for (unsigned i = 0; i < SYSTEM_CALL_ARGUMENTS; i++) {
        saved.arguments[i] = registers_system_call_argument(registers, i);
        registers_set_system_call_argument(registers, i, first->arguments[i]);
    }
    buffer_append(frame, &saved, sizeof saved);
    user->rsp = remainder_place(registers).value;
    user->rcx = user->rip = code.value + remainder_call_offset();
    user->orig_rax = first->number;
    user->rax = (uint64_t)-RESTART_UNLESS_HANDLED;
}

size_t remainder_call_offset(void)
{
    return (size_t)(remainder_called - remainder_start);
}

size_t remainder_frame_size(void)
{
    return sizeof(struct frame);
}

const struct remainder_step *remainder_leave(struct registers *registers, const void *frame,
                                             struct remainder *out)
{
    struct frame saved;
    memcpy(&saved, frame, sizeof saved);
    *out = saved.remainder;
    user_registers *user = USER(registers);
    for (unsigned i = 0; i < SYSTEM_CALL_ARGUMENTS; i++)
        registers_set_system_call_argument(registers, i, saved.arguments[i]);
    user->r11 = user->eflags = saved.flags;
    user->rcx = user->rip = saved.pc;
    user->rsp = saved.sp;
    user->orig_rax = saved.number;
    uint64_t step = (out->at - offsetof(struct remainder, steps)) / sizeof *out->steps;
    return step < REMAINDER_STEPS ? &out->steps[step] : NULL;
}

bool registers_end_system_call(const struct registers *registers)
{
    const user_registers *user = CONST_USER(registers);
    return user->orig_rax != NO_SYSTEM_CALL && user->rcx == user->rip;
}
