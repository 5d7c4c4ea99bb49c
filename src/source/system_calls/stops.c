#include "source/system_calls/stops.h"

#include "arch/system_calls.h"
#include "base/kernel_names.h"
#include "source/system_calls/fallback.h"
#include "source/system_calls/sites.h"
#include "source/system_calls/stopped_records.h"

#include <errno.h>

enum {
    MOST_SUSPENDED = 4,
    /* After so many stops without a handler's return, its signal shows whether it still runs. */
    PATIENCE_WITH_HANDLER = 256,
};

struct call_place {
    uint64_t instruction;
    uint64_t sp;
};

/* What the tracer knows of a thread. It is in the thread's block, so none of it is an index. */
struct notes {
    /* The call whose end the tracer is to record, if it has an instruction. */
    uint64_t instruction;
    struct call_entry open;
    int64_t interruption; /* its result, while that may yet turn into a restart */

    /* Calls that a running handler has interrupted, and that the kernel may make again. */
    struct suspended_call {
        struct call_place place;
        uint32_t number;
    } suspended[MOST_SUSPENDED];
    uint32_t suspensions;

    uint32_t handlers; /* that are yet to return */
    uint32_t stops;    /* since the latest began */
    uint8_t signal;
    bool is_attaching;
};

_Static_assert(sizeof(struct notes) <= sizeof((struct call_thread){0}.tracer_notes), "notes fit");

static struct call_thread *shared_of(const struct thread *thread)
{
    return call_thread_of(thread->lane->block->header);
}

static struct notes *notes_of(const struct thread *thread)
{
    return (struct notes *)shared_of(thread)->tracer_notes;
}

static uint64_t instruction_size(void)
{
    struct cursor code = system_call_instruction();
    return cursor_left(&code);
}

static struct call_entry entry_in(const struct registers *registers, long number)
{
    struct call_entry entry = {registers_sp(registers).value, .number = (uint32_t)number};
    for (unsigned i = 0; i < CALL_ARGUMENTS; i++)
        entry.arguments[i] = registers_system_call_argument(registers, i);
    return entry;
}

static bool is_interruption(int64_t result)
{
    return result == -EINTR || result_is_restart_code(result);
}

static void choose_stops(struct thread *thread)
{
    const struct notes *notes = notes_of(thread);
    thread->stops_at_calls =
        notes->handlers || notes->instruction || (shared_of(thread)->granted & CALL_STOP_ONCE);
}

/* For a call that the thread is in, or about to make again, and that has passed any hook before it.
 */
static void take_up_call(const struct call_source *source, struct thread *thread,
                         const struct registers *registers, uint64_t instruction, long number,
                         uint32_t flags)
{
    struct notes *notes = notes_of(thread);
    const struct call_entry entry = entry_in(registers, number);
    const enum call_cover cover = call_cover_at(thread->process, LIVE_ADDRESS(instruction));
    if (cover == COVER_OURS || !source->plan.modes[call_slot(entry.number)])
        return;
    stopped_write_entry(source, thread, registers, &entry, flags);
    if (cover == COVER_BOTH)
        return call_thread_open(shared_of(thread), instruction, &entry);
    notes->instruction = instruction;
    notes->open = entry;
    notes->interruption = -EINTR;
}

static void end_open_call(const struct call_source *source, struct thread *thread, int64_t result)
{
    struct notes *notes = notes_of(thread);
    stopped_write_exit(source, thread, &notes->open, result);
    notes->instruction = 0;
    if (notes->open.number != __NR_rt_sigreturn)
        shared_of(thread)->granted &= ~(uint32_t)CALL_STOP_ONCE;
}

static bool is_narrow_call(const struct thread *thread, uint64_t instruction)
{
    struct cursor narrow = narrow_system_call_instruction();
    uint64_t found;
    return cursor_left(&narrow) &&
           memory_read(&thread->process->memory, LIVE_ADDRESS(instruction), &found,
                       cursor_left(&narrow)) &&
           memcmp(&found, narrow.at, cursor_left(&narrow)) == 0;
}

static void see_entry(const struct call_source *source, struct thread *thread,
                      const struct registers *registers)
{
    struct notes *notes = notes_of(thread);
    const uint64_t instruction = registers_pc(registers).value - instruction_size();
    const struct call_entry entry = entry_in(registers, registers_system_call(registers));
    enum call_cover cover = entry.number == __NR_rt_sigreturn
                                ? COVER_NONE
                                : call_cover_at(thread->process, LIVE_ADDRESS(instruction));
    /* After a stop of sonde's own, or a signal without a handler, it is still the same call. */
    if (cover == COVER_OURS || (notes->instruction == instruction && notes->open.sp == entry.sp))
        return;
    if (notes->instruction)
        end_open_call(source, thread, notes->interruption);
    if (cover == COVER_BOTH)
        return;
    if (cover == COVER_NONE && is_narrow_call(thread, instruction))
        return catalog_warn_of_omission(source->setup->catalog,
                                        "process %d makes 32-bit system calls, which are not shown",
                                        thread->pid);
    if (cover == COVER_NONE)
        stopped_write_entry(source, thread, registers, &entry, 0);
    notes->instruction = instruction;
    notes->open = entry;
    notes->interruption = -EINTR;
}

/* A handler has returned to a call that it interrupted, or to the instruction that repeats it. */
static void resume_suspended(const struct call_source *source, struct thread *thread,
                             const struct registers *registers)
{
    const uint64_t pc = registers_pc(registers).value;
    for (unsigned i = 0; i < MOST_SUSPENDED; i++) {
        struct suspended_call *call = &notes_of(thread)->suspended[i];
        const struct call_place place = call->place;
        const bool repeats = pc == place.instruction;
        if (place.sp != registers_sp(registers).value ||
            (!repeats && pc != place.instruction + instruction_size()))
            continue;
        call->place.sp = 0;
        const struct call_entry entry = entry_in(registers, call->number);
        stopped_write_exit(source, thread, &entry, repeats ? -RESTART_IF_HANDLER_ALLOWS : -EINTR);
        if (repeats)
            take_up_call(source, thread, registers, pc, call->number, 0);
    }
}

static void see_exit(const struct call_source *source, struct thread *thread,
                     const struct registers *registers)
{
    struct notes *notes = notes_of(thread);
    const int64_t result = (int64_t)registers_result(registers);
    if (notes->instruction && notes->open.number == __NR_rt_sigreturn) {
        end_open_call(source, thread, result);
        notes->handlers -= notes->handlers > 0;
        resume_suspended(source, thread, registers);
    } else if (notes->instruction + instruction_size() != registers_pc(registers).value) {
        return;
    } else if (is_interruption(result)) {
        notes->interruption = result;
    } else {
        end_open_call(source, thread, result);
    }
}

/* A handler that has left by siglongjmp no longer has its signal blocked. */
static void doubt_handlers(const struct thread *thread)
{
    struct notes *notes = notes_of(thread);
    uint64_t blocked;
    if (notes->handlers && ++notes->stops % PATIENCE_WITH_HANDLER == 0 &&
        thread_read_signal_mask(thread->tid, &blocked) &&
        !(blocked >> (notes->signal - 1) % 64 & 1))
        notes->handlers = 0;
}

/* The call that the signal found the thread leaving is ended now, before any of its handler's. */
static void see_signal(const struct call_source *source, struct thread *thread,
                       const struct registers *registers, int signal)
{
    struct notes *notes = notes_of(thread);
    struct proc_status status;
    const bool is_handled =
        proc_read_status(thread->tid, &status) && status.caught_signals >> (signal - 1) & 1;
    if (is_handled) {
        notes->handlers++;
        notes->stops = 0;
        notes->signal = (uint8_t)signal;
    }
    const uint64_t instruction = registers_pc(registers).value - instruction_size();
    const long number = registers_system_call(registers);
    const int64_t result = (int64_t)registers_result(registers);
    const bool is_pending = result_is_restart_code(result);
    if (number < 0 || (is_pending && !is_handled) ||
        call_cover_at(thread->process, LIVE_ADDRESS(instruction)) == COVER_OURS) {
        /* The thread was about to make a call that has been taken up, and is still to make it. */
        if (is_handled && notes->instruction == registers_pc(registers).value) {
            notes->suspended[notes->suspensions++ % MOST_SUSPENDED] =
                (struct suspended_call){{notes->instruction, notes->open.sp}, notes->open.number};
            notes->instruction = 0;
        }
        return;
    }
    struct call_entry entry = entry_in(registers, number);
    notes->instruction = 0;
    if (result == -RESTART_IF_HANDLER_ALLOWS || result == -RESTART_ALWAYS)
        notes->suspended[notes->suspensions++ % MOST_SUSPENDED] =
            (struct suspended_call){{instruction, entry.sp}, entry.number};
    else
        stopped_write_exit(source, thread, &entry, is_pending ? -EINTR : result);
}

static void see_last_stop(const struct call_source *source, struct thread *thread,
                          const struct registers *registers)
{
    const uint64_t instruction = registers_pc(registers).value - instruction_size();
    if (registers_system_call(registers) == __NR_exit && !notes_of(thread)->instruction &&
        call_cover_at(thread->process, LIVE_ADDRESS(instruction)) == COVER_NONE)
        take_up_call(source, thread, registers, instruction, __NR_exit, 0);
}

void call_stops_see(struct inner_source *inner, struct thread *thread, const struct stop *stop)
{
    const struct call_source *source = call_source_of(inner);
    struct registers registers;
    if (stop->kind == STOP_EXEC)
        return stopped_end_exec(source, thread);
    if (!registers_read(thread->tid, &registers))
        return;
    if (stop->kind == STOP_EXIT) {
        see_last_stop(source, thread, &registers);
    } else if (stop->kind == STOP_SIGNAL && stop->signal) {
        see_signal(source, thread, &registers, stop->signal);
    } else if (stop_is_clean(stop)) {
        /* The time that arming takes is no part of the call after which the tracer does it. */
        const struct call_entry entry = entry_in(&registers, registers_system_call(&registers));
        stopped_write_exit(source, thread, &entry, (int64_t)registers_result(&registers));
    } else if (stop->kind == STOP_SYSTEM_CALL) {
        (stop_is_system_call_entry(stop) ? see_entry : see_exit)(source, thread, &registers);
        doubt_handlers(thread);
    }
    choose_stops(thread);
}

void call_stops_answer(struct inner_source *inner, struct tracer *tracer, struct thread *thread)
{
    struct call_thread *shared = shared_of(thread);
    const uint32_t requests = shared->requests;
    shared->requests = 0;
    shared->granted |= requests;
    choose_stops(thread);
    if ((requests & CALL_STOP_ALWAYS) && call_source_of(inner)->needs_every_call)
        fall_back_for_generated_code(tracer, thread);
}

void call_stops_begin_lane(struct inner_source *inner, const struct lane *lane)
{
    struct call_thread *shared = call_thread_of(lane->block->header);
    memset(shared, 0, offsetof(struct call_thread, plan));
    shared->plan = call_source_of(inner)->plan;
}

void call_stops_begin_thread(struct inner_source *inner, struct tracer *tracer,
                             struct thread *thread)
{
    struct call_source *source = call_source_of(inner);
    const bool is_attaching = thread->process->image->was_running && !thread->creator;
    source->must_stop = &tracer->milestones.must_stop;
    if (is_attaching ? source->attached_pid != thread->pid : thread->tid == thread->pid)
        stopped_write_descriptors(source, thread);
    if (is_attaching) {
        source->attached_pid = thread->pid;
        source->has_attached_threads = notes_of(thread)->is_attaching = true;
    } else if (source->setup->command_is_target && !source->has_shown_command) {
        source->has_shown_command = true;
        stopped_write_command(source, thread);
    }
}

/* Holding a thread interrupts its call, which it then makes again without passing the hook before.
 */
static void take_up_open_call(const struct call_source *source, struct thread *thread)
{
    struct registers registers;
    if (!registers_read(thread->tid, &registers))
        return;
    const uint64_t pc = registers_pc(&registers).value;
    const int64_t result = (int64_t)registers_result(&registers);
    struct cursor code = system_call_instruction();
    uint64_t found;
    if (registers_system_call(&registers) >= 0 && is_interruption(result))
        take_up_call(source, thread, &registers, pc - instruction_size(),
                     registers_system_call(&registers), CALL_RECORD_BEGAN_EARLIER);
    else if (memory_read(&thread->process->memory, LIVE_ADDRESS(pc), &found, instruction_size()) &&
             memcmp(&found, code.at, instruction_size()) == 0)
        take_up_call(source, thread, &registers, pc, result, CALL_RECORD_BEGAN_EARLIER);
    choose_stops(thread);
}

void call_stops_review(struct inner_source *inner, struct tracer *tracer, struct thread *thread)
{
    struct call_source *source = call_source_of(inner);
    if (source->needs_every_call)
        fall_back_if_uncovered(tracer, thread);
    else
        warn_if_uncovered(tracer, thread);
    if (!source->has_attached_threads)
        return;
    source->has_attached_threads = false;
    SCOPED_FREE thread_list threads = {0};
    process_list_threads(&tracer->tracees, thread->process, &threads);
    VECTOR_EACH (each, &threads) {
        if ((*each)->muted)
            warn_of_unseen_threads(source);
        if (!(*each)->lane || !notes_of(*each)->is_attaching)
            continue;
        notes_of(*each)->is_attaching = false;
        take_up_open_call(source, *each);
    }
}
