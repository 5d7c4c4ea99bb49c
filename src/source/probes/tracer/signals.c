/* Signals and interruptions, made to look as they would without probes and without a tracer. */
#include "source/probes/tracer/tracer.h"

#include "arch/runtime.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

/* glibc's handler for it unwinds the stack, which needs an address that has unwind rules. */
#define CANCEL_SIGNAL 32

enum {
    MOST_RUNTIME_FAULTS = 3,
    PATIENCE_WITH_HANDLER = 4096
};

static bool stops_process(int signal)
{
    return signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

static bool is_fault(const siginfo_t *info)
{
    int signal = info->si_signo;
    return info->si_code > 0 &&
           (signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE);
}

/* A page that a probe had found readable has gone. The probe runs again, and asks this time. */
static bool gives_up_on_probe(struct tracer *tracer, struct thread *thread)
{
    uint64_t head = thread->block->header->head;
    thread->runtime_faults = head == thread->runtime_fault_head ? thread->runtime_faults + 1 : 1;
    thread->runtime_fault_head = head;
    if (thread->runtime_faults <= MOST_RUNTIME_FAULTS)
        return false;
    thread->runtime_faults = 0;
    thread->block->header->dropped[RECORD_POINT]++;
    catalog_warn(tracer->setup->catalog, "a probe kept faulting, and that event is lost");
    return true;
}

/* Returns whether the signal was our own doing, which the program is not to see. */
static bool leave_runtime(struct tracer *tracer, struct thread *thread, struct registers *registers,
                          uint32_t offset, bool faulted)
{
    if (faulted &&
        (runtime_emulate_clock(registers, offset) || runtime_fail_load(registers, offset)))
        return true;
    struct interruption interruption;
    if (!runtime_unwind(registers, offset, &thread->process->memory, thread->block->header,
                        &interruption))
        return false;
    bool ours = faulted && interruption.in_c_code;
    if (interruption.done || (ours && gives_up_on_probe(tracer, thread)))
        runtime_skip_hook(registers, &interruption);
    return ours;
}

static void show_origin(struct thread *thread, const struct module *module,
                        struct registers *registers, siginfo_t *info)
{
    struct live_address pc = registers_pc(registers);
    struct stub_place place;
    if (!patching_find_origin(module->patching, pc, &place))
        return;
    if (place.in_hook)
        runtime_rewind_hook(registers, &thread->process->memory, place.within, place.hooks_size);
    struct live_address resume = registers_pc(registers);
    if (place.pushed) {
        registers_set_sp(registers, LIVE_ADDRESS(registers_sp(registers).value + sizeof(uint64_t)));
        if (!patching_find_copy(module->patching, place.origin, &resume))
            resume = place.origin;
    }
    registers_set_pc(registers, place.origin);
    thread->fault = (struct fault){place.origin, resume, registers_sp(registers),
                                   thread->fault.open_handlers + 1, 0};
    if (is_fault(info) && (uintptr_t)info->si_addr == pc.value) {
        info->si_addr = map_value_pointer(place.origin.value);
        ptrace(PTRACE_SETSIGINFO, thread->tid, NULL, info);
    }
}

/* Returns whether it changed the registers. */
static bool leave_stubs(struct tracer *tracer, struct thread *thread, struct registers *registers,
                        struct stop *stop)
{
    const struct arena *arena;
    struct live_address pc = registers_pc(registers);
    const struct module *module = image_stub_owner(thread->process->image, pc, &arena);
    siginfo_t info;
    if (!module || !thread->block || ptrace(PTRACE_GETSIGINFO, thread->tid, NULL, &info) != 0)
        return false;
    uint32_t offset = (uint32_t)(pc.value - arena->start.value);
    struct cursor runtime = runtime_image();
    if (offset < cursor_left(&runtime) &&
        leave_runtime(tracer, thread, registers, offset, is_fault(&info)))
        stop->signal = 0;
    else if (is_fault(&info) || stop->signal == CANCEL_SIGNAL)
        show_origin(thread, module, registers, &info);
    return true;
}

/* An island lies in another function's bytes, whose unwind rules would mislead a handler. */
static bool leave_island(const struct thread *thread, struct registers *registers)
{
    struct live_address pc = registers_pc(registers);
    const struct patching *patching = image_patching_at(thread->process->image, pc);
    if (!patching || !patching_leave_island(patching, pc, &pc))
        return false;
    registers_set_pc(registers, pc);
    return true;
}

void thread_signalled(struct tracer *tracer, struct thread *thread, struct stop *stop)
{
    struct registers registers;
    if (!thread->process || !registers_read(thread->tid, &registers))
        return;
    if (thread->lane)
        thread->lane->strand->had_signal = true;
    unsigned open_handlers = thread->fault.open_handlers;
    bool changed =
        leave_stubs(tracer, thread, &registers, stop) || leave_island(thread, &registers);
    if (changed && stop->signal)
        thread_note_stub_frame(thread, &registers);
    if (open_handlers && thread->fault.open_handlers == open_handlers && stop->signal)
        thread->fault.open_handlers++;
    if (!stops_process(stop->signal))
        changed |= wait_restart(&thread->wait, thread->tid, &registers, &thread->process->memory);
    if (changed)
        registers_write(thread->tid, &registers);
}

void thread_interrupted(struct tracer *tracer, struct thread *thread, const struct stop *stop)
{
    struct registers registers;
    if (!thread->process || !registers_read(thread->tid, &registers))
        return;
    if (stop->kind == STOP_INTERRUPT &&
        wait_restart(&thread->wait, thread->tid, &registers, &thread->process->memory))
        registers_write(thread->tid, &registers);
    if (thread->lane)
        thread->block->header->request = false;
    if (thread->block)
        thread_serve_notice(tracer, thread, &registers);
}

/* A handler may return to where the fault was, or to an instruction that it chose. */
static void return_to_stub(struct thread *thread, const struct registers *registers)
{
    const struct process *process = thread->process;
    struct live_address slot = registers_signal_return_pc(registers);
    struct live_address pc;
    thread->fault.open_handlers--;
    if (!memory_read(&process->memory, slot, &pc, sizeof pc))
        return;
    const struct patching *patching = image_patching_at(process->image, pc);
    if (pc.value == thread->fault.shown.value)
        memory_write(&process->memory, slot, &thread->fault.resume, sizeof pc);
    else if (patching && patching_find_copy(patching, pc, &pc))
        memory_write(&process->memory, slot, &pc, sizeof pc);
}

static void watch_handler(struct thread *thread, const struct registers *registers)
{
    struct fault *fault = &thread->fault;
    if (registers_system_call(registers) == SYS_rt_sigreturn)
        return_to_stub(thread, registers);
    else if (++fault->system_calls > PATIENCE_WITH_HANDLER &&
             registers_sp(registers).value >= fault->sp.value)
        fault->open_handlers = 0; /* it has left by a longjmp */
}

void thread_at_system_call(struct thread *thread, const struct stop *stop)
{
    struct registers registers;
    if (!thread->process || !registers_read(thread->tid, &registers))
        return;
    bool changed;
    if (stop_is_system_call_entry(stop)) {
        if (thread->process->start_up == START_UP_MAPPING && registers_set_up_tls(&registers))
            thread->duty = DUTY_ARM_LIBRARIES;
        if (thread->fault.open_handlers)
            watch_handler(thread, &registers);
        changed = wait_enter(&thread->wait, &registers, &thread->process->memory);
    } else {
        changed = wait_leave(&thread->wait, &registers);
        /* If it was our interrupt that broke the call, this stop has used it up. */
        if ((long)registers_result(&registers) == -EINTR)
            thread_interrupt(thread->tid);
    }
    if (changed)
        registers_write(thread->tid, &registers);
}

bool thread_watches_system_calls(const struct thread *thread)
{
    return thread->wait.watching || thread->fault.open_handlers ||
           (thread->process && thread->process->start_up == START_UP_MAPPING && !thread->duty);
}
