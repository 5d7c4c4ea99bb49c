#include "arch/x86_64/routines.h"
#include "process/memory.h"
#include "runtime/effect.h"

#include "arch/instruction.h"
#include "arch/ticks.h"
#include "arch/x86_64/guarded.h"
#include "arch/x86_64/user_registers.h"

#include <asm/hwcap2.h>
#include <asm/prctl.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

extern const uint8_t runtime_start[], runtime_end[];

struct cursor runtime_image(void)
{
    return cursor_over(runtime_start, (size_t)(runtime_end - runtime_start));
}

const struct runtime_header *runtime_header(void)
{
    return (const struct runtime_header *)runtime_start;
}

uint32_t runtime_routine_offset(enum routine routine)
{
    return runtime_header()->routines[routine].start;
}

const struct routine_stages *routine_around(uint32_t offset)
{
    const struct runtime_header *header = runtime_header();
    const struct routine_stages *found = header->routines;
    for (size_t i = 0; i < COUNT_OF(header->routines); i++)
        if (header->routines[i].start <= offset && header->routines[i].start > found->start)
            found = &header->routines[i];
    return found;
}

static void leave_private_stack(user_registers *user, const struct thread_block *block)
{
    unsigned long long *by_dwarf_number[] = {
        &user->rax, &user->rdx, &user->rcx, &user->rbx, &user->rsi, &user->rdi,
        &user->rbp, &user->rsp, &user->r8,  &user->r9,  &user->r10, &user->r11,
        &user->r12, &user->r13, &user->r14, &user->r15,
    };
    for (size_t i = 0; i < COUNT_OF(by_dwarf_number); i++)
        *by_dwarf_number[i] = block->registers[i];
    user->rsp = block->frame;
}

static void restore_flags(user_registers *user, uint64_t slot)
{
    enum {
        LAHF_FLAGS = 0xd5,
        OVERFLOW = 0x800
    };
    user->eflags &= ~(uint64_t)(LAHF_FLAGS | OVERFLOW);
    user->eflags |= (slot >> 8 & LAHF_FLAGS) | (slot & 1 ? OVERFLOW : 0);
}

static bool restore_slots(user_registers *user, const struct routine_stages *routine,
                          uint32_t offset, const struct memory *memory)
{
    uint64_t slots[SLOT_COUNT];
    size_t count = routine->traits & SAVES_ALL ? SLOT_COUNT : -SLOT_FLAGS / sizeof *slots;
    bool has_flags = (routine->traits & SAVES_FLAGS) && offset >= routine->flags_saved;
    if (!has_flags && !(routine->traits & SAVES_ALL))
        count--;
    if (!memory_read(memory, LIVE_ADDRESS(user->rsp - count * sizeof *slots),
                     slots + SLOT_COUNT - count, count * sizeof *slots))
        return false;
#define SLOT(name) slots[SLOT_COUNT + (name) / (int)sizeof *slots]
    user->rax = SLOT(SLOT_RAX);
    user->rdx = SLOT(SLOT_RDX);
    user->rcx = SLOT(SLOT_RCX);
    if (has_flags)
        restore_flags(user, SLOT(SLOT_FLAGS));
    if (routine->traits & SAVES_ALL) {
        user->rdi = SLOT(SLOT_RDI);
        user->rsi = SLOT(SLOT_RSI);
        user->r10 = SLOT(SLOT_R10);
        user->r11 = SLOT(SLOT_R11);
    }
    return true;
}

static uint64_t stack_slot(const struct thread_block *block, size_t offset)
{
    return ((const volatile uint64_t *)block)[offset / sizeof(uint64_t)];
}

bool runtime_find_hook(struct registers *registers, uint32_t offset, const struct memory *memory,
                       const struct thread_block *block)
{
    bool in_function = offset >= runtime_header()->c_code;
    const struct routine_stages *routine = routine_around(offset);
    user_registers user = *USER(registers);
    if (in_function || (offset >= routine->in_c_code && offset < routine->done))
        leave_private_stack(&user, block);
    uint64_t return_address;
    if (!memory_read(memory, LIVE_ADDRESS(user.rsp), &return_address, sizeof return_address))
        return false;
    user.rip = return_address - HOOK_CALL_SIZE;
    user.rsp += sizeof return_address;
    user.orig_rax = NO_SYSTEM_CALL;
    *USER(registers) = user;
    return true;
}

bool runtime_unwind(struct registers *registers, uint32_t offset, const struct memory *memory,
                    struct shared_block shared, struct interruption *out)
{
    struct thread_block *block = shared.header;
    const struct runtime_header *header = runtime_header();
    bool in_function = offset >= header->c_code;
    /* Its routine left the return address of its call at the top of the block's stack. */
    if (in_function)
        offset = (uint32_t)(stack_slot(block, C_CODE_RETURN_SLOT) -
                            (registers_pc(registers).value - offset)) -
                 1;
    const struct routine_stages *routine = routine_around(offset);
    user_registers user = *USER(registers);
    *out = (struct interruption){
        .done = offset >= routine->done && offset < routine->end,
        .in_c_code = in_function || (offset >= routine->in_c_code && offset < routine->done),
        .pushed = RED_ZONE + (routine->traits & PUSHES_TARGET ? 16 : 8),
    };
    out->is_notice = routine == &header->routines[ROUTINE_NOTICE] && !out->done;
    if (out->in_c_code)
        leave_private_stack(&user, block);
    if (routine->traits & RUNS_C_CODE)
        out->done |= effect_finish(block, shared.address.value, shared.size);
    uint64_t pushed[2];
    if (!memory_read(memory, LIVE_ADDRESS(user.rsp), pushed, sizeof pushed) ||
        (offset >= routine->saved && !restore_slots(&user, routine, offset, memory)))
        return false;
    if (out->in_c_code && out->done && (block->hook_state & HOOK_RETURNS)) {
        user.rax = block->result;
        pushed[0] = stack_slot(block, C_CODE_RETURN_SLOT + sizeof *pushed) + RETURN_DISTANCE;
    }
    if (routine->traits & (RUNS_C_CODE | RUNS_SCRIPT))
        block->hook_state = 0;
    if (routine->traits & CLAIMS_RECORD)
        block->claimed = block->head;
    out->word = (uint32_t)pushed[1];
    if ((routine->traits & REPEATS_HOOK) && out->done)
        pushed[0] += HOOK_CALL_SIZE;
    user.rip = pushed[0] - HOOK_CALL_SIZE;
    if (routine->traits & REPEATS_HOOK)
        *out = (struct interruption){.word = out->word};
    user.rsp += sizeof *pushed;
    user.orig_rax = NO_SYSTEM_CALL;
    *USER(registers) = user;
    return true;
}

void runtime_skip_hook(struct registers *registers, const struct interruption *interruption)
{
    USER(registers)->rip += HOOK_CALL_SIZE;
    USER(registers)->rsp += interruption->pushed;
}

void runtime_rewind_hook(struct registers *registers, const struct memory *memory, uint32_t within,
                         uint32_t hooks_size)
{
    SCOPED_FREE uint8_t *hooks = memory_resize(NULL, hooks_size, 1);
    if (!memory_read(memory, LIVE_ADDRESS(USER(registers)->rip - within), hooks, hooks_size))
        return;
    struct hook_progress progress = hook_progress(cursor_over(hooks, hooks_size), within);
    USER(registers)->rip -= progress.bytes;
    USER(registers)->rsp += progress.depth;
}

bool runtime_can_claim(void)
{
    return getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE;
}

bool runtime_emulate_clock(struct registers *registers, uint32_t offset)
{
    static const uint8_t rdtsc[] = {0x0f, 0x31};
    if (offset + sizeof rdtsc > (size_t)(runtime_end - runtime_start) ||
        memcmp(runtime_start + offset, rdtsc, sizeof rdtsc) != 0)
        return false;
    uint64_t ticks = ticks_now();
    USER(registers)->rax = (uint32_t)ticks;
    USER(registers)->rdx = ticks >> 32;
    USER(registers)->rip += sizeof rdtsc;
    return true;
}

bool runtime_fail_load(struct registers *registers, uint32_t offset)
{
    static const uint8_t load[] = {GUARDED_LOAD_BYTES};
    if (offset + sizeof load > (size_t)(runtime_end - runtime_start) ||
        memcmp(runtime_start + offset, load, sizeof load) != 0)
        return false;
    USER(registers)->rcx = false;
    USER(registers)->rip += sizeof load;
    return true;
}

static uint64_t time_records(struct thread_block *block, unsigned count)
{
    const void *routine = runtime_start + runtime_routine_offset(ROUTINE_RECORD);
    block->head = 0;
    uint64_t start = ticks_now();
    for (unsigned i = 0; i < count; i++)
        __asm__ volatile("lea -128(%%rsp), %%rsp; push $0; call *%0"
                         :
                         : "r"(routine)
                         : "memory", "cc");
    return ticks_now() - start;
}

double runtime_measure_call(void)
{
    enum {
        RECORDS = 256,
        ROUNDS = 16
    };
    struct record ring[RECORDS];
    struct thread_block block = {
        .limit = sizeof ring,
        .ring = (uintptr_t)ring,
        .mask = sizeof ring - 1,
    };
    unsigned long own_base;
    if (syscall(SYS_arch_prctl, ARCH_GET_GS, &own_base) != 0 ||
        syscall(SYS_arch_prctl, ARCH_SET_GS, &block) != 0)
        return 0;
    uint64_t best = UINT64_MAX;
    for (unsigned round = 0; round < ROUNDS; round++) {
        uint64_t ticks = time_records(&block, RECORDS);
        best = MIN(best, ticks);
    }
    syscall(SYS_arch_prctl, ARCH_SET_GS, own_base);
    return 2.0 * (double)best / RECORDS;
}
