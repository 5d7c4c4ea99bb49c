#include "stepped_thread.h"
#include "unit.h"

#include "arch/x86_64/user_registers.h"
#include "base/page.h"
#include "runtime/fold.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

enum {
    CODE_SIZE = 1 << 17,
    STACK_SIZE = 1 << 16,
    RING_SIZE = 128 << 10,
    LOBBY_SIZE = PAGE, /* for the one seat that is used */
    TID = 1,
    /* Every function returns to a trap there. */
    RETURN_OFFSET = CODE_SIZE - 1
};

static void *map(size_t size, int protection, int flags)
{
    void *start = mmap(NULL, size, protection, flags | MAP_ANONYMOUS, -1, 0);
    assert_true(start != MAP_FAILED);
    return start;
}

void stepped_prepare(struct stepped_thread *thread, size_t room)
{
    size_t size = PAGE + BLOCK_INDEX + room + RING_SIZE + LOBBY_SIZE;
    uint8_t *shared = map(size, PROT_READ | PROT_WRITE, MAP_SHARED);
    uint8_t *code = map(CODE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE);
    *thread = (struct stepped_thread){
        .control = (struct control *)shared,
        .block = {.header = (struct thread_block *)(shared + PAGE),
                  .address = {(uintptr_t)shared + PAGE},
                  .ring = shared + PAGE + BLOCK_INDEX + room,
                  .ring_size = RING_SIZE},
        .code.start = {(uintptr_t)code},
        .stack = map(STACK_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED),
        .shared_size = size,
    };
    block_reset(&thread->block, LIVE_ADDRESS((uintptr_t)shared), 0);
    struct cursor runtime = runtime_image();
    buffer_append(&thread->code.code, runtime.at, cursor_left(&runtime));
}

void stepped_open_lobby(struct stepped_thread *thread)
{
    uint8_t *room = (uint8_t *)thread->control + thread->shared_size - LOBBY_SIZE;
    thread->lobby_block = (struct block){
        .header = (struct thread_block *)room, .address = {(uintptr_t)room}, .ring = room};
    lobby_open(&thread->lobby, &thread->lobby_block, 1);
    thread->seat = lobby_take_seat(&thread->lobby, LIVE_ADDRESS((uintptr_t)thread->control), TID);
    thread->spare.block = &thread->block;
    lobby_add_spare(&thread->lobby, &thread->spare);
}

static int await_stop(const struct stepped_thread *thread)
{
    int status;
    assert_int_equal(waitpid(thread->tid, &status, 0), thread->tid);
    assert_true(WIFSTOPPED(status));
    return WSTOPSIG(status);
}

void stepped_start(struct stepped_thread *thread)
{
    uint8_t *code = target_pointer(thread->code.start.value);
    memset(code, 0xcc, CODE_SIZE);
    memcpy(code, thread->code.code.data, thread->code.code.size);
    thread->snapshot = memory_zeroed(thread->shared_size + STACK_SIZE + thread->store_size, 1);
    thread->tid = fork();
    if (!thread->tid) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
        __asm__ volatile("int3");
        _exit(1);
    }
    assert_int_equal(await_stop(thread), SIGTRAP);
    assert_true(memory_open(&thread->memory, thread->tid));
}

void stepped_free(struct stepped_thread *thread)
{
    kill(thread->tid, SIGKILL);
    waitpid(thread->tid, NULL, 0);
    memory_close(&thread->memory);
    buffer_free(&thread->code.code);
    VECTOR_FREE(&thread->marks);
    free(thread->snapshot);
    free(thread->lobby.seats);
}

void emit_ending(struct emitter *code)
{
    const uint8_t bytes[] = {0xb8, USUAL_RESULT, 0, 0, 0, 0xc3}; /* mov eax, USUAL_RESULT; ret */
    buffer_append(&code->code, bytes, sizeof bytes);
}

static struct registers registers_of(const struct stepped_thread *thread)
{
    struct registers registers;
    assert_true(registers_read(thread->tid, &registers));
    return registers;
}

void stepped_save(struct stepped_thread *thread)
{
    memcpy(thread->snapshot, thread->control, thread->shared_size);
    memcpy(thread->snapshot + thread->shared_size, thread->stack, STACK_SIZE);
    if (thread->store)
        memcpy(thread->snapshot + thread->shared_size + STACK_SIZE, thread->store,
               thread->store_size);
    thread->snapshot_ticks = thread->ticks;
    thread->snapshot_registers = registers_of(thread);
}

void stepped_restore(struct stepped_thread *thread)
{
    memcpy(thread->control, thread->snapshot, thread->shared_size);
    memcpy(thread->stack, thread->snapshot + thread->shared_size, STACK_SIZE);
    if (thread->store)
        memcpy(thread->store, thread->snapshot + thread->shared_size + STACK_SIZE,
               thread->store_size);
    thread->ticks = thread->snapshot_ticks;
    assert_true(registers_write(thread->tid, &thread->snapshot_registers));
}

static void call(struct stepped_thread *thread, struct registers registers,
                 struct live_address function, uint64_t sp)
{
    uint64_t return_address = thread->code.start.value + RETURN_OFFSET;
    memcpy(target_pointer(sp), &return_address, sizeof return_address);
    registers_set_sp(&registers, LIVE_ADDRESS(sp));
    registers_set_pc(&registers, function);
    assert_true(registers_write(thread->tid, &registers));
}

void stepped_enter(struct stepped_thread *thread, struct live_address function, uint64_t first,
                   uint64_t second)
{
    struct registers registers = registers_of(thread);
    /* The general registers come first. */
    for (size_t i = 0; i < offsetof(user_registers, orig_rax) / sizeof(uint64_t); i++)
        registers.words[i] = 0x0101010101010101 * (i + 1);
    registers_set_argument(&registers, 0, first);
    registers_set_argument(&registers, 1, second);
    registers_set_thread_block(&registers, thread->block.address);
    thread->at_call = registers;
    if (thread->lobby.block && thread->block.header->claimant != TID)
        registers_set_thread_block(&registers, thread->seat->address);
    call(thread, registers, function, (uintptr_t)thread->stack + STACK_SIZE - 8);
}

/* Returns whether the function has returned. */
static bool resume(struct stepped_thread *thread, enum __ptrace_request how)
{
    assert_int_equal(ptrace(how, thread->tid, NULL, NULL), 0);
    int signal = await_stop(thread);
    struct registers registers = registers_of(thread);
    user_registers *user = USER(&registers);
    if (signal == SIGTRAP)
        return user->rip >= thread->code.start.value + RETURN_OFFSET;
    assert_memory_equal(target_pointer(user->rip), "\x0f\x31", 2); /* rdtsc */
    thread->ticks += TICKS_A_READING;
    user->rax = thread->ticks;
    user->rdx = 0;
    user->rip += 2;
    assert_true(registers_write(thread->tid, &registers));
    return false;
}

bool stepped_advance(struct stepped_thread *thread, unsigned instructions)
{
    while (instructions--)
        if (resume(thread, PTRACE_SINGLESTEP))
            return false;
    return true;
}

void stepped_interrupt(struct stepped_thread *thread)
{
    struct registers registers = registers_of(thread);
    uint32_t offset = marks_runtime_offset(
        &thread->marks, (uint32_t)(registers_pc(&registers).value - thread->code.start.value));
    struct interruption interruption;
    bool is_in_lobby = thread->lobby.block && thread->block.header->claimant != TID;
    if (offset != NOT_IN_RUNTIME) {
        struct shared_block block = block_shared(is_in_lobby ? thread->seat : &thread->block);
        assert_true(runtime_unwind(&registers, offset, &thread->memory, block, &interruption));
        if (thread->settle)
            thread->settle(thread, interruption.done);
        if (interruption.done)
            runtime_skip_hook(&registers, &interruption);
    }
    if (is_in_lobby)
        lobby_claim_for(&thread->lobby, TID);
    registers_set_thread_block(&registers, thread->block.address);
    assert_true(registers_write(thread->tid, &registers));
}

void stepped_run_handler(struct stepped_thread *thread, struct live_address function)
{
    struct registers interrupted = registers_of(thread);
    call(thread, thread->at_call, function, (uintptr_t)thread->stack + (STACK_SIZE / 2) - 8);
    while (!resume(thread, PTRACE_CONT))
        continue;
    assert_true(registers_write(thread->tid, &interrupted));
}

uint64_t stepped_finish(struct stepped_thread *thread)
{
    while (!resume(thread, PTRACE_CONT))
        continue;
    struct registers registers = registers_of(thread);
    uint64_t result = registers_result(&registers);
    registers_set_result(&registers, registers_result(&thread->at_call));
    assert_memory_equal(&registers, &thread->at_call, offsetof(user_registers, orig_rax));
    assert_int_equal(registers_sp(&registers).value, (uintptr_t)thread->stack + STACK_SIZE);
    return result;
}
