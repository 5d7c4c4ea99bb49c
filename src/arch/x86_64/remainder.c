#include "arch/remainder.h"

#include "arch/x86_64/routines.h"
#include "arch/x86_64/user_registers.h"

enum {
    RESTART_WITHOUT_HANDLER = 514
};

/* Aligned as it is, the code below has its offsets. */
struct frame {
    struct remainder remainder;
    uint64_t arguments[SYSTEM_CALL_ARGUMENTS];
    uint64_t flags, pc, sp;
    uint64_t number;
};

_Static_assert(offsetof(struct frame, remainder.second) == 16 &&
                   offsetof(struct frame, remainder.done) == 80 &&
                   offsetof(struct frame, arguments) == 160,
               "the code knows these");

extern const uint8_t remainder_start[], remainder_first[], remainder_second[], remainder_end[];

/* As after any system call, rcx is left with the PC and r11 with the flags. */
__asm__(".pushsection .rodata\n"
        ".intel_syntax noprefix\n"
        ".hidden remainder_start, remainder_first, remainder_second, remainder_end\n"
        "remainder_start:\n"
        "    syscall\n"
        "remainder_first:\n"
        "    cmp rax, [rsp]\n"
        "    je 1f\n"
        "    test rax, rax\n"
        "    cmovz rax, [rsp + 8]\n"
        "    jmp remainder_second\n"
        "1:  mov rax, [rsp + 72]\n"
        "    mov [rsp + 80], rax\n"
        "    mov rax, [rsp + 16]\n"
        "    mov rdi, [rsp + 24]\n"
        "    mov rsi, [rsp + 32]\n"
        "    mov rdx, [rsp + 40]\n"
        "    mov r10, [rsp + 48]\n"
        "    mov r8, [rsp + 56]\n"
        "    mov r9, [rsp + 64]\n"
        "    syscall\n"
        "remainder_second:\n"
        "    mov rcx, [rsp + 80]\n"
        "    jrcxz 2f\n"
        "    xor edx, edx\n"
        "    test rax, rax\n"
        "    cmovs rax, rdx\n"
        "    add rax, rcx\n"
        "2:  add rsp, 160\n"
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

static uint64_t frame_place(const struct registers *registers)
{
    return (CONST_USER(registers)->rsp - RED_ZONE - sizeof(struct frame)) & ~7ULL;
}

struct live_address remainder_data_place(const struct registers *registers)
{
    return LIVE_ADDRESS(frame_place(registers) + offsetof(struct frame, remainder.data));
}

void remainder_enter(struct registers *registers, struct live_address code,
                     const struct system_call *first, const struct remainder *remainder,
                     struct buffer *frame)
{
    user_registers *user = USER(registers);
    struct frame saved = {*remainder, .flags = user->eflags, .pc = user->rip, .sp = user->rsp,
                          .number = user->orig_rax};
    for (unsigned i = 0; i < SYSTEM_CALL_ARGUMENTS; i++) {
        saved.arguments[i] = registers_system_call_argument(registers, i);
        registers_set_system_call_argument(registers, i, first->arguments[i]);
    }
    buffer_append(frame, &saved, sizeof saved);
    user->rsp = frame_place(registers);
    user->rcx = user->rip = code.value + (uint64_t)(remainder_first - remainder_start);
    user->orig_rax = first->number;
    user->rax = (uint64_t)-RESTART_WITHOUT_HANDLER;
}

unsigned remainder_call_at(uint64_t offset)
{
    return offset == (uint64_t)(remainder_first - remainder_start)    ? 1
           : offset == (uint64_t)(remainder_second - remainder_start) ? 2
                                                                      : 0;
}

size_t remainder_frame_size(void)
{
    return sizeof(struct frame);
}

void remainder_leave(struct registers *registers, const void *frame, struct remainder *out)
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
}

bool registers_end_system_call(const struct registers *registers)
{
    const user_registers *user = CONST_USER(registers);
    return user->orig_rax != NO_SYSTEM_CALL && user->rcx == user->rip;
}
