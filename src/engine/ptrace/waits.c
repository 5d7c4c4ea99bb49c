#include "engine/ptrace/waits.h"

#include "base/kernel_names.h"
#include "engine/ptrace/filters.h"
#include "object/relocations.h"
#include "process/short_calls.h"
#include "stream/names.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>

/*
 * Takes a thread that is stopped in a remainder back to the program's own call, with the result so
 * far, so that a handler, a core dump or a new plan sees that. Returns whether it was in one.
 */
static bool leave_remainder(const struct thread *thread, struct registers *registers,
                            uint64_t *deadline_ns)
{
    const struct memory *memory = &thread->process->memory;
    if (!registers_end_system_call(registers) ||
        !injection_is_in_remainder(memory, registers_pc(registers)))
        return false;
    SCOPED_FREE uint8_t *frame = memory_zeroed(remainder_frame_size(), 1);
    struct registers own = *registers;
    struct remainder rest;
    const struct remainder_step *step =
        memory_read(memory, registers_sp(registers), frame, remainder_frame_size())
            ? remainder_leave(&own, frame, &rest)
            : NULL;
    long result = (long)registers_result(registers);
    bool was_broken = result == -EINTR || result_is_restart_code(result);
    if (!step || (!was_broken && (result < 0 || step->is_prelude)))
        return false;
    if (rest.done)
        result = (long)rest.done + MAX(result, 0);
    else if (result == -RESTART_UNLESS_HANDLED)
        result = -EINTR;
    *registers = own;
    registers_set_result(registers, (uint64_t)result);
    *deadline_ns = rest.deadline_ns;
    return true;
}

/*
 * Cancelling unwinds from a signal's frame, and the remainder has no unwind rules. While sonde is
 * there, it takes the thread out first; later, the thread's destructors would be skipped.
 */
static bool may_be_cancelled_later(const struct thread *thread)
{
    bool cancels = false, unwinds = false;
    VECTOR_EACH (module, &thread->process->image->modules) {
        struct object *object = (*module)->binary->object;
        bool is_main = (*module)->is_main;
        cancels |= object_imports(object, "pthread_cancel") ||
                   (is_main && object_find_symbol(object, "pthread_cancel"));
        unwinds |= object_imports(object, "_Unwind_Resume") ||
                   (is_main && object_find_symbol(object, "_Unwind_Resume"));
    }
    return cancels && unwinds;
}

static bool enter_remainder(struct tracees *tracees, struct thread *thread,
                            struct registers *registers, const struct remainder *rest,
                            bool is_leaving)
{
    struct memory *memory = &thread->process->memory;
    for (size_t i = 0; i < rest->step_count; i++)
        if (!thread_may_call(tracees, thread, &rest->steps[i].call))
            return false;
    if (is_leaving && may_be_cancelled_later(thread))
        return false;
    SCOPED_PROCESS_MAPS maps = {0};
    if (!thread->process->remainder.value && process_maps_read(&maps, thread->tid))
        thread->process->remainder = injection_place_remainder(memory, &maps);
    struct registers inside = *registers;
    SCOPED_BUFFER frame = {0};
    remainder_enter(&inside, thread->process->remainder, rest, &frame);
    if (!thread->process->remainder.value ||
        !memory_write(memory, registers_sp(&inside), frame.data, frame.size))
        return false;
    *registers = inside;
    return true;
}

/* An ignored SIGPIPE comes from the call itself, which has then truly failed. */
static bool is_only_ours(const struct stop *stop)
{
    struct proc_status status;
    int signal = stop->signal;
    if (stop->kind != STOP_SIGNAL)
        return true;
    if (signal == SIGPIPE || signal == SIGXFSZ || !proc_read_status(stop->tid, &status))
        return false;
    return proc_ignores_signal(&status, signal);
}

static bool finish_short_call(struct tracees *tracees, struct thread *thread,
                              struct registers *registers, uint64_t deadline_ns, bool is_leaving)
{
    struct short_call call = {thread->pid, thread->tid,   &thread->process->memory,
                              registers,   &thread->wait, .rest.deadline_ns = deadline_ns};
    enum shortness verdict = short_call_plan(&call);
    if (verdict == CALL_HAS_PLAN &&
        enter_remainder(tracees, thread, registers, &call.rest, is_leaving))
        return true;
    if (verdict != CALL_IS_WHOLE)
        catalog_warn_of_omission(
            tracees->setup->catalog,
            "sonde interrupted a system call in process %d as a signal would, and could "
            "not finish it: %s",
            thread->pid,
            (long)registers_result(registers) < 0
                ? "its timeout has started afresh"
                : "it may have returned early, or with less than it asked for");
    return false;
}

static bool restart_wait(struct tracees *tracees, struct thread *thread,
                         struct registers *registers, const struct stop *stop, bool is_leaving)
{
    uint64_t deadline_ns = 0;
    bool has_left = leave_remainder(thread, registers, &deadline_ns);
    if (call_may_be_short(registers) && is_only_ours(stop) &&
        finish_short_call(tracees, thread, registers, deadline_ns, is_leaving))
        return true;
    if (wait_needs_restart_call(registers) &&
        !thread_may_call(tracees, thread, &(struct system_call){.number = SYS_restart_syscall}))
        wait_break(registers);
    return wait_restart(&thread->wait, thread->tid, registers, &thread->process->memory,
                        deadline_ns) ||
           has_left;
}

bool thread_restart_wait(struct tracees *tracees, struct thread *thread,
                         struct registers *registers, const struct stop *stop)
{
    return restart_wait(tracees, thread, registers, stop, false);
}

bool call_needs_help(const struct thread *thread, const struct registers *registers)
{
    if (registers_system_call(registers) < 0)
        return false;
    if (injection_is_in_remainder(&thread->process->memory, registers_pc(registers)))
        return true;
    if (wait_needs_restart_call(registers))
        return !FILTER_ALLOWS(thread->filters, SYS_restart_syscall, 0);
    return call_may_be_short(registers) || wait_is_interrupted(registers);
}

void thread_leave_trampoline(struct thread *thread, const struct stop *stop)
{
    struct registers registers;
    size_t size;
    trampoline_code(&size);
    if (!thread->ticks.in_trampoline)
        return;
    thread->ticks.in_trampoline = false;
    if ((stop->kind == STOP_SIGNAL || stop_is_clean(stop)) &&
        registers_read(thread->tid, &registers) &&
        registers_pc(&registers).value - thread->process->trampoline.value < size &&
        thread_set_signal_mask(thread->tid, thread->ticks.mask))
        registers_write(thread->tid, &thread->ticks.last);
}

/* Its wrappers use no argument after the call, and a cancelled thread can be unwound from them. */
static bool is_in_c_library(const struct thread *thread, const struct registers *registers)
{
    const struct image *image = thread->process->image;
    size_t index = image_module_at(image, registers_pc(registers));
    return index != NO_MODULE &&
           object_find_symbol(image->modules.items[index]->binary->object, "__libc_start_main") &&
           !image->modules.items[index]->is_main;
}

void thread_leave_wait(struct tracees *tracees, struct thread *thread, struct registers *registers,
                       const struct stop *stop)
{
    restart_wait(tracees, thread, registers, stop, true);
    if (is_in_c_library(thread, registers) && wait_shorten_for_good(&thread->wait, registers))
        return;
    struct remainder rest;
    if (is_only_ours(stop) &&
        wait_plan_rest(&thread->wait, registers, &thread->process->memory, &rest))
        enter_remainder(tracees, thread, registers, &rest, true);
}
