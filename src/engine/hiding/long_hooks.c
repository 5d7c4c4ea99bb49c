#include "engine/hiding/long_hooks.h"

#include "arch/detours.h"
#include "base/clock.h"
#include "engine/inject/injector.h"
#include "engine/ptrace/filters.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

/* Other threads' stops wait meanwhile. */
#define PATIENCE_NS (100 * NS_PER_MS)
/*
 * A hook that searches a large container asks about many pages, and each question is two stops
 * here. So a question renews the patience, or else the hook would start again for ever.
 */
#define MOST_QUESTIONS (1 << 18)

/* The kernel kills a thread that has one of these blocked when it raises it. */
#define RAISED_SIGNALS                                                                            \
    (1ULL << (SIGSEGV - 1) | 1ULL << (SIGBUS - 1) | 1ULL << (SIGILL - 1) | 1ULL << (SIGFPE - 1) | \
     1ULL << (SIGTRAP - 1) | 1ULL << (SIGSYS - 1))

/* Of the PC within the runtime, or NOT_IN_RUNTIME if it is elsewhere. */
static uint32_t runtime_offset(const struct thread *thread, const struct registers *registers)
{
    const struct arena *arena;
    struct live_address pc = registers_pc(registers);
    return image_stub_owner(thread->process->image, pc, &arena) ? arena_runtime_offset(arena, pc)
                                                                : NOT_IN_RUNTIME;
}

/* Resumes the thread without a signal, until its next stop. False if it is being killed. */
static bool advance(pid_t tid, uint64_t deadline_ns, struct stop *stop, struct registers *registers)
{
    stop_resume(&(struct stop){.tid = tid, .kind = STOP_INTERRUPT}, true);
    for (uint64_t start = clock_now(); !stop_peek(tid, stop); stop_pause(start)) {
        if (clock_now() < deadline_ns)
            continue;
        thread_interrupt(tid);
        if (!stop_await(tid, stop))
            return false;
        break;
    }
    return !stop_is_final(stop) && stop->kind != STOP_EXEC && registers_read(tid, registers);
}

static bool has_faulted(const struct stop *stop)
{
    siginfo_t info;
    return stop->kind == STOP_SIGNAL && ptrace(PTRACE_GETSIGINFO, stop->tid, NULL, &info) == 0 &&
           info.si_code > 0;
}

/*
 * Until the thread is in the detour, or cannot go on at once. It is then at no system call's entry,
 * and has no fault in hand. False if it is being killed.
 */
static bool run_routine(const struct thread *thread, struct registers *registers)
{
    pid_t tid = thread->tid;
    uint64_t deadline = clock_now() + PATIENCE_NS;
    uint32_t questions = 0;
    struct stop stop;
    while (advance(tid, deadline, &stop, registers)) {
        uint32_t offset = runtime_offset(thread, registers);
        if (stop.kind == STOP_SYSTEM_CALL) {
            /* The runtime asks rt_sigprocmask whether memory is readable. Other calls may sleep. */
            bool is_brief = registers_system_call(registers) == SYS_rt_sigprocmask;
            if (!is_brief)
                thread_interrupt(tid);
            else if (++questions < MOST_QUESTIONS)
                deadline = clock_now() + PATIENCE_NS;
            if (!advance(tid, deadline, &stop, registers))
                return false;
            if (!is_brief || offset == NOT_IN_RUNTIME || stop.kind != STOP_SYSTEM_CALL)
                return true;
        } else if (!has_faulted(&stop)) {
            return true;
        } else if (offset != NOT_IN_RUNTIME && runtime_fail_load(registers, offset)) {
            registers_write(tid, registers);
        } else {
            thread_interrupt(tid);
            return advance(tid, deadline, &stop, registers);
        }
    }
    return false;
}

/* Returns whether the routine's work is done. If so, `registers` are then those of the detour. */
static bool leave_routine(const struct thread *thread, struct registers *registers)
{
    uint32_t offset = runtime_offset(thread, registers);
    struct interruption end;
    if (offset == NOT_IN_RUNTIME)
        return true;
    if (!thread_unwind_hook(thread, registers, offset, &end))
        return false;
    runtime_skip_hook(registers, &end);
    return end.done;
}

/* While the thread is at `after_routine`, either mask is safe to leave it with. */
static void change_mask(pid_t tid, const struct hook_detour *detour, uint64_t mask,
                        const struct registers *next)
{
    if (registers_write(tid, &detour->after_routine) && thread_set_signal_mask(tid, mask))
        registers_write(tid, next);
}

void thread_finish_hook(struct tracees *tracees, struct thread *thread,
                        const struct registers *before, const struct interruption *hook)
{
    const struct memory *memory = &thread->process->memory;
    struct live_address code = process_place_detours(thread->process, thread->tid);
    struct registers after = *before, now;
    runtime_skip_hook(&after, hook);
    uint64_t mask;
    uint8_t call[DETOUR_CALL_SIZE];
    struct hook_detour detour;
    if (!code.value || !thread_may_inject(tracees, thread) ||
        !thread_read_signal_mask(thread->tid, &mask) ||
        !memory_read(memory, registers_pc(before), call, sizeof call) ||
        !detour_plan_hook(before, call, &after, mask, code, &detour))
        return;
    SCOPED_BUFFER frame = detour.frame;
    if (!memory_write(memory, detour.frame_place, frame.data, frame.size) ||
        !memory_write(memory, registers_sp(&detour.in_routine), &detour.return_to,
                      sizeof detour.return_to))
        return;
    change_mask(thread->tid, &detour, mask | ~RAISED_SIGNALS, &detour.in_routine);
    thread->has_run = true;
    if (!run_routine(thread, &now))
        return;
    bool is_done = leave_routine(thread, &now);
    if (is_done && memory_read(memory, detour.frame_place, frame.data, frame.size))
        detour_take_verdict(&now, code, cursor_over(frame.data, frame.size), &after);
    change_mask(thread->tid, &detour, mask, is_done ? &after : before);
}
