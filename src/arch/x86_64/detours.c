#include "arch/detours.h"

#include "arch/x86_64/routines.h"
#include "arch/x86_64/user_registers.h"

#include <sys/syscall.h>

/* A hook's frame lies this much lower than the trampoline's would, to be clear of the hook's own.
 */
#define ROOM_FOR_HOOK 512
/* The kernel's struct sigaction is read to this far below the stack pointer. */
#define ACTION_DEPTH 32
/* Of the kernel's struct ucontext, which a signal frame's siginfo follows. */
#define CONTEXT_SIZE 304

_Static_assert(RETURN_DISTANCE == 2 && DETOUR_CALL_SIZE == HOOK_CALL_SIZE, "as in the code below");

extern const uint8_t detours_start[], detours_hook_return[], detours_going_on[], detours_unmask[],
    detours_end[];

__asm__(".pushsection .rodata\n"
        ".intel_syntax noprefix\n"
        ".hidden detours_start, detours_hook_return, detours_going_on\n"
        ".hidden detours_unmask, detours_end\n"
        ".set .Lroom, 512\n" /* ROOM_FOR_HOOK */
        /* rt_sigaction(rdi, NULL, rsp - 32, 8) has just returned; rsp is at the frame's context. */
        "detours_start:\n"
        "    test eax, eax\n"
        "    jnz 1f\n"
        "    cmp qword ptr [rsp - 32], 1\n" /* SIG_DFL or SIG_IGN */
        "    jbe 1f\n"
        "    cmp [rsp - 24], eax\n" /* SA_RESETHAND is the sign bit */
        "    jl 1f\n"
        "    mov [rsp - 56], rax\n" /* a timeout of zero */
        "    mov [rsp - 48], rax\n"
        "    dec edi\n"
        "    bts rax, rdi\n"
        "    mov [rsp - 40], rax\n"
        "    lea rdi, [rsp - 40]\n"
        "    lea rsi, [rsp + 304]\n" /* the frame's siginfo */
        "    lea rdx, [rsp - 56]\n"
        "    mov eax, 128\n" /* rt_sigtimedwait */
        "    syscall\n"
        "    test eax, eax\n"
        "    jle 1f\n"
        "    mov edi, eax\n"
        "    mov rdx, rsp\n"
        "    xor eax, eax\n"
        "    mov r11, [rsp - 32]\n"
        "    push qword ptr [rsp - 16]\n" /* sa_restorer */
        "    jmp r11\n"
        "1:  mov eax, 15\n" /* rt_sigreturn */
        "    syscall\n"
        /* The frame is that of trampoline_frame: twelve words below the red zone. */
        "detours_hook_return:\n"
        "    jmp detours_going_on\n"
        /* RETURN_DISTANCE further on, for a hook that makes its function return. */
        "    lea rsp, [rsp - (128 + 12 * 8 + .Lroom)]\n"
        "    add qword ptr [rsp + 11 * 8], 2\n"
        "    mov [rsp + 8], rax\n"
        "    jmp detours_unmask\n"
        "detours_going_on:\n"
        "    lea rsp, [rsp - (128 + 12 * 8 + .Lroom)]\n"
        "detours_unmask:\n" POP_TRAMPOLINE_FRAME "    ret 128 + .Lroom\n"
        "detours_end:\n"
        ".att_syntax\n"
        ".popsection\n");

const uint8_t *detour_code(size_t *size)
{
    *size = (size_t)(detours_end - detours_start);
    return detours_start;
}

bool registers_show_no_progress(const struct registers *before, const struct registers *now)
{
    return memcmp(before, now, offsetof(user_registers, orig_rax)) == 0 &&
           CONST_USER(before)->rip == CONST_USER(now)->rip &&
           CONST_USER(before)->rsp == CONST_USER(now)->rsp;
}

bool registers_start_handler(const struct registers *registers, int signal)
{
    const user_registers *user = CONST_USER(registers);
    return user->rdi == (uint64_t)signal && !user->rax &&
           user->rdx == user->rsp + sizeof(uint64_t) && user->rsi == user->rdx + CONTEXT_SIZE;
}

void detour_repeat_handler(struct registers *registers, struct live_address code, int signal)
{
    user_registers *user = USER(registers);
    user->orig_rax = SYS_rt_sigaction;
    user->rdi = (uint64_t)signal;
    user->rsi = 0;
    user->rdx = user->rsp - ACTION_DEPTH;
    user->r10 = sizeof(uint64_t);
    user->rip = code.value;
}

bool detour_plan_hook(const struct registers *before, const uint8_t call[DETOUR_CALL_SIZE],
                      const struct registers *after, uint64_t signal_mask, struct live_address code,
                      struct hook_detour *out)
{
    enum {
        DIRECT_CALL = 0xe8
    };
    if (call[0] != DIRECT_CALL)
        return false;
    int32_t distance;
    memcpy(&distance, call + 1, sizeof distance);
    *out = (struct hook_detour){
        .in_routine = *before,
        .return_to = {code.value + (uint64_t)(detours_hook_return - detours_start)},
        .after_routine = *after,
    };
    out->frame_place = trampoline_frame(after, signal_mask, &out->frame);
    out->frame_place.value -= ROOM_FOR_HOOK;
    struct live_address routine = registers_pc(before), sp = registers_sp(before);
    routine.value += DETOUR_CALL_SIZE + (uint64_t)(int64_t)distance;
    sp.value -= sizeof(uint64_t);
    registers_set_pc(&out->in_routine, routine);
    registers_set_sp(&out->in_routine, sp);
    registers_set_pc(&out->after_routine,
                     LIVE_ADDRESS(code.value + (uint64_t)(detours_unmask - detours_start)));
    registers_set_sp(&out->after_routine, out->frame_place);
    return true;
}

void detour_take_verdict(const struct registers *now, struct live_address code, struct cursor frame,
                         struct registers *after)
{
    enum {
        FRAME_RAX = 1,
        FRAME_PC = 11
    };
    const uint8_t *at = detours_start + (registers_pc(now).value - code.value);
    if (at >= detours_unmask) {
        uint64_t words[FRAME_PC + 1];
        for (size_t i = 0; i < COUNT_OF(words); i++)
            words[i] = cursor_u64(&frame);
        USER(after)->rax = words[FRAME_RAX];
        USER(after)->rip = words[FRAME_PC];
    } else if (at > detours_hook_return && at < detours_going_on) {
        USER(after)->rax = CONST_USER(now)->rax;
        USER(after)->rip += RETURN_DISTANCE;
    }
}
