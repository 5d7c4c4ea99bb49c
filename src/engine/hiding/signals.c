#include "engine/hiding/signals.h"

#include "arch/runtime.h"
#include "engine/hiding/handlers.h"
#include "engine/hiding/timers.h"
#include "engine/ptrace/pcs.h"
#include "engine/ptrace/waits.h"

#include <signal.h>
#include <sys/ptrace.h>

enum {
    MOST_RUNTIME_FAULTS = 3
};

static bool stops_process(pid_t tid, int signal)
{
    struct proc_status status;
    return (signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU) &&
           !(proc_read_status(tid, &status) && status.ignored_signals >> (signal - 1) & 1);
}

/*
 * glibc's is 32 and musl's 33. Their handlers ask whether the thread is about to make its system
 * call, and glibc's unwinds the stack with a library that it may have loaded too late.
 */
static bool may_cancel(int signal)
{
    return signal == 32 || signal == 33;
}

static bool may_be_fault(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE;
}

static bool is_fault(const siginfo_t *info)
{
    return info->si_code > 0 && may_be_fault(info->si_signo);
}

/* A page that a probe had found readable has gone. The probe runs again, and asks this time. */
static bool gives_up_on_probe(struct tracees *tracees, struct thread *thread)
{
    struct thread_block *header = thread->block->header;
    bool is_same_hit = header->has_faulted && header->head == thread->runtime_fault_head;
    thread->runtime_faults = is_same_hit ? thread->runtime_faults + 1 : 1;
    thread->runtime_fault_head = header->head;
    header->has_faulted = true;
    if (thread->runtime_faults <= MOST_RUNTIME_FAULTS)
        return false;
    thread->runtime_faults = 0;
    thread->block->header->dropped[RECORD_POINT]++;
    catalog_warn_of_omission(tracees->setup->catalog,
                             "a probe kept faulting, and that event is lost");
    return true;
}

/*
 * Returns whether the signal was our own doing, which the program is not to see. Fills `undone` if
 * the hook will start again.
 */
static bool leave_runtime(struct tracees *tracees, struct thread *thread,
                          struct registers *registers, uint32_t offset, bool faulted,
                          struct interruption *undone)
{
    if (faulted &&
        (runtime_emulate_clock(registers, offset) || runtime_fail_load(registers, offset)))
        return true;
    struct interruption interruption;
    if (!thread_unwind_hook(thread, registers, offset, &interruption))
        return false;
    bool ours = faulted && interruption.in_c_code;
    if (interruption.done || (ours && gives_up_on_probe(tracees, thread)))
        runtime_skip_hook(registers, &interruption);
    else if (!interruption.is_notice)
        *undone = interruption;
    return ours;
}

/* A program that sets the trap flag is to see no step of ours, and would never get past one. */
static bool is_step(const siginfo_t *info)
{
    return info->si_signo == SIGTRAP && info->si_code == TRAP_TRACE;
}

static void show_fault(struct thread *thread, struct registers *registers, siginfo_t *info)
{
    struct live_address pc = registers_pc(registers);
    if (thread_show_origin(thread, registers) && (uintptr_t)info->si_addr == pc.value) {
        info->si_addr = map_value_pointer(registers_pc(registers).value);
        ptrace(PTRACE_SETSIGINFO, thread->tid, NULL, info);
    }
}

/* An island lies in another function's bytes, whose unwind rules would mislead a handler. */
static bool leave_island(const struct thread *thread, struct registers *registers)
{
    struct live_address pc = registers_pc(registers);
    if (!process_leave_island(thread->process, &pc))
        return false;
    registers_set_pc(registers, pc);
    return true;
}

/* Returns whether it changed the registers. Takes away a signal that the program is not to see. */
static bool leave_our_code(struct tracees *tracees, struct thread *thread,
                           struct registers *registers, struct stop *stop,
                           struct interruption *undone)
{
    const struct arena *arena;
    struct live_address pc = registers_pc(registers);
    struct registers outside = *registers;
    bool in_arena = thread->block && image_stub_owner(thread->process->image, pc, &arena);
    siginfo_t info = {.si_signo = stop->signal};
    if ((!in_arena && !leave_island(thread, &outside)) ||
        ((may_be_fault(stop->signal) || stop->signal == SIGTRAP) &&
         ptrace(PTRACE_GETSIGINFO, thread->tid, NULL, &info) != 0)) {
        thread_note_signal(thread, registers);
        return false;
    }
    uint32_t offset = in_arena ? arena_runtime_offset(arena, pc) : NOT_IN_RUNTIME;
    bool in_runtime = offset != NOT_IN_RUNTIME;
    if (is_fault(&info) && shortcut_is_at_work(offset) && pc.value != arena->start.value + offset) {
        registers_set_pc(registers, LIVE_ADDRESS(arena->start.value + offset));
        stop->signal = 0;
        return true;
    }
    if (is_step(&info) && (in_runtime || !in_arena)) {
        stop->signal = 0;
        return false;
    }
    *registers = outside;
    if (in_runtime && leave_runtime(tracees, thread, registers, offset, is_fault(&info), undone)) {
        stop->signal = 0;
        return true;
    }
    thread_leave_lobby(tracees, thread, registers);
    thread_note_signal(thread, registers);
    if (in_arena && is_fault(&info))
        show_fault(thread, registers, &info);
    else if (in_arena && may_cancel(stop->signal))
        thread_show_origin(thread, registers);
    else if (in_arena)
        thread_defer_origin(thread, registers);
    thread_note_stub_frame(thread, registers);
    return true;
}

void thread_signalled(struct tracees *tracees, struct thread *thread, struct stop *stop)
{
    struct registers registers;
    if (!thread->process || !registers_read(thread->tid, &registers) ||
        thread_skip_needless_tick(tracees, thread, &registers, stop))
        return;
    struct interruption undone = {0};
    bool changed = leave_our_code(tracees, thread, &registers, stop, &undone);
    if (thread->lane)
        thread->lane->strand->had_signal = true;
    if (!stops_process(thread->tid, stop->signal))
        changed |= thread_restart_wait(tracees, thread, &registers, stop);
    if (changed)
        registers_write(thread->tid, &registers);
    if (stop->signal)
        thread_note_tick(thread, &registers, stop->signal, undone.pushed ? &undone : NULL);
}

/* An interrupt overtakes it. One that is blocked was sent, since a fault unblocks its signal. */
static bool has_queued_fault(pid_t tid)
{
    siginfo_t info;
    uint64_t blocked;
    for (struct __ptrace_peeksiginfo_args next = {.nr = 1};
         ptrace(PTRACE_PEEKSIGINFO, tid, &next, &info) > 0; next.off++)
        if (is_fault(&info))
            return thread_read_signal_mask(tid, &blocked) && !(blocked >> (info.si_signo - 1) & 1);
    return false;
}

bool thread_finish_fault(struct tracees *tracees, struct thread *thread, struct stop *stop)
{
    while (stop->kind == STOP_INTERRUPT && has_queued_fault(thread->tid)) {
        stop_resume(stop, false);
        if (!stop_await(thread->tid, stop))
            return false;
    }
    siginfo_t info;
    if (stop->kind == STOP_SIGNAL && ptrace(PTRACE_GETSIGINFO, thread->tid, NULL, &info) == 0 &&
        is_fault(&info))
        thread_signalled(tracees, thread, stop);
    return true;
}
