#include "engine/hiding/timers.h"

#include "arch/detours.h"
#include "engine/hiding/long_hooks.h"
#include "engine/inject/injector.h"
#include "engine/ptrace/filters.h"
#include "engine/ptrace/waits.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

enum {
    /* After a stall, so many ticks are helped without waiting for the next one. */
    HELPED_TICKS = 32,
    /* A hook that has been undone so often in a row is taken to be longer than the period. */
    MOST_UNDONE = 3,
    /* A handler that takes more stops than this is no longer followed. */
    MOST_HANDLER_STOPS = 256,
};

static uint64_t bit_of(int signal)
{
    return 1ULL << (signal - 1);
}

enum timer_kind {
    NO_TIMER,
    INTERVAL_TIMER,
    POSIX_TIMER, /* which counts its overruns */
};

static enum timer_kind sender_of_signal(pid_t tid)
{
    siginfo_t info;
    if (ptrace(PTRACE_GETSIGINFO, tid, NULL, &info) != 0)
        return NO_TIMER;
    if (info.si_code == SI_KERNEL &&
        (info.si_signo == SIGALRM || info.si_signo == SIGVTALRM || info.si_signo == SIGPROF))
        return INTERVAL_TIMER;
    return info.si_code == SI_TIMER ? POSIX_TIMER : NO_TIMER;
}

static bool is_needless(const struct thread *thread, const struct registers *registers, int signal)
{
    const struct ticks *ticks = &thread->ticks;
    if (signal != ticks->signal)
        return false;
    /*
     * With SA_NODEFER, ticks would pile up on a handler that never gets to start. Had the thread
     * been as late in taking the first, the kernel would have merged them.
     */
    if (registers_start_handler(registers, signal))
        return sender_of_signal(thread->tid) == INTERVAL_TIMER;
    struct proc_status status;
    return ticks->help_left && !ticks->has_handler && proc_read_status(thread->tid, &status) &&
           proc_ignores_signal(&status, signal);
}

/* The trampoline makes one call with every signal blocked, and then resumes the thread itself. */
bool thread_skip_needless_tick(struct tracees *tracees, struct thread *thread,
                               const struct registers *registers, struct stop *stop)
{
    struct ticks *ticks = &thread->ticks;
    if (thread->wait.watching || thread->handlers.open || thread->awaited_call || thread->duty ||
        !is_needless(thread, registers, stop->signal) || !thread_may_inject(tracees, thread) ||
        call_needs_help(thread, registers))
        return false;
    struct injection injection;
    thread_begin_injection(thread, &injection);
    const uint64_t timeout_and_set[] = {0, 0, bit_of(stop->signal)};
    uint64_t timeout = injection_data(&injection, timeout_and_set, sizeof timeout_and_set).value;
    struct system_call call = {SYS_rt_sigtimedwait,
                               {timeout + sizeof(struct timespec), 0, timeout, sizeof(uint64_t)}};
    if (!injection_launch(&injection, &call))
        return false;
    ticks->awaited = AWAITS_NOTHING;
    ticks->in_trampoline = true;
    ticks->last = injection.original;
    ticks->mask = injection.signal_mask;
    stop->signal = 0;
    return true;
}

void thread_note_tick(struct thread *thread, const struct registers *registers, int signal,
                      const struct interruption *undone)
{
    struct ticks *ticks = &thread->ticks;
    bool is_same = signal == ticks->signal;
    /* Another signal has come during the handler that is being followed. */
    if (ticks->awaited && !is_same && ++ticks->stops < MOST_HANDLER_STOPS)
        return;
    bool is_stalled = is_same && registers_show_no_progress(&ticks->last, registers);
    if (is_stalled && sender_of_signal(thread->tid) != NO_TIMER)
        ticks->help_left = HELPED_TICKS;
    else
        ticks->help_left = is_same && ticks->help_left ? ticks->help_left - 1 : 0;
    ticks->times_undone = is_stalled && undone ? ticks->times_undone + 1 : 0;
    if (undone)
        ticks->hook = *undone;
    ticks->last = *registers;
    ticks->signal = signal;
    /* A thread that was waiting in a system call has not been held up by us. */
    ticks->awaited = ticks->help_left && registers_system_call(registers) < 0 ? AWAITS_HANDLER_CALL
                                                                              : AWAITS_NOTHING;
    ticks->stops = 0;
    ticks->has_handler = false;
}

/* Whether the frame that the thread is about to return to is the tick's, and lets the next one in.
 */
static bool ends_tick(const struct thread *thread, const struct registers *registers)
{
    const struct memory *memory = &thread->process->memory;
    const struct ticks *ticks = &thread->ticks;
    struct live_address frame = registers_signal_return_pc(registers), sp;
    uint64_t mask;
    return memory_read(memory, signal_frame_sp(frame), &sp, sizeof sp) &&
           sp.value == registers_sp(&ticks->last).value &&
           memory_read(memory, LIVE_ADDRESS(frame.value + signal_frame_mask_distance()), &mask,
                       sizeof mask) &&
           !(mask & bit_of(ticks->signal));
}

static void repeat_handler(struct tracees *tracees, struct thread *thread,
                           struct registers *registers)
{
    const struct ticks *ticks = &thread->ticks;
    uint64_t mask = ticks->mask;
    /* The handler must start with the mask that the kernel would give it. */
    if (!(mask & bit_of(ticks->signal)) ||
        (ticks->stops > 1 && (!thread_read_signal_mask(thread->tid, &mask) || mask != ticks->mask)))
        return;
    struct live_address code = process_place_detours(thread->process, thread->tid);
    struct system_call asking = {SYS_rt_sigaction,
                                 {(uint64_t)ticks->signal, 0, 1, sizeof(uint64_t)}};
    if (!code.value || !thread_may_call(tracees, thread, &asking) ||
        !FILTER_ALLOWS(thread->filters, SYS_rt_sigtimedwait, 1, 1, 1, sizeof(uint64_t)))
        return;
    if (tracees->incident_points.signals)
        catalog_warn_of_omission(tracees->setup->catalog,
                                 "a timer of process %d ticks faster than sonde can stop it, so "
                                 "some of its signals have no event",
                                 thread->pid);
    detour_repeat_handler(registers, code, ticks->signal);
    registers_write(thread->tid, registers);
}

void thread_follow_tick(struct tracees *tracees, struct thread *thread, const struct stop *stop)
{
    struct ticks *ticks = &thread->ticks;
    struct registers registers;
    if (!registers_read(thread->tid, &registers) || ++ticks->stops > MOST_HANDLER_STOPS ||
        thread->awaited_call) {
        ticks->awaited = AWAITS_NOTHING;
        return;
    }
    if (ticks->awaited == AWAITS_HOOK) {
        ticks->awaited = AWAITS_NOTHING;
        ticks->times_undone = 0;
        if (registers_show_no_progress(&ticks->last, &registers))
            thread_finish_hook(tracees, thread, &registers, &ticks->hook);
        return;
    }
    /* Only a system call changes the mask, so until its first the handler has what it was given. */
    if (ticks->awaited == AWAITS_HANDLER_CALL && thread_read_signal_mask(thread->tid, &ticks->mask))
        ticks->awaited = AWAITS_HANDLER_RETURN;
    if (registers_system_call(&registers) != SYS_rt_sigreturn ||
        ticks->awaited != AWAITS_HANDLER_RETURN || !stop_is_system_call_entry(stop) ||
        !ends_tick(thread, &registers))
        return;
    ticks->has_handler = true;
    ticks->awaited = ticks->times_undone >= MOST_UNDONE ? AWAITS_HOOK : AWAITS_NOTHING;
    if (!ticks->awaited)
        repeat_handler(tracees, thread, &registers);
}
