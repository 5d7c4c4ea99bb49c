#include "engine/arming/notices.h"

#include "arch/runtime.h"
#include "engine/arming/commit.h"
#include "engine/arming/copies.h"
#include "engine/arming/loading.h"
#include "engine/arming/release.h"
#include "engine/arming/thread_blocks.h"
#include "engine/hiding/handlers.h"
#include "engine/ptrace/filters.h"

#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

/* If the filter will forbid mapping memory, the blocks for later threads are mapped now. */
static void expect_filter(struct tracer *tracer, struct thread *thread, bool is_strict,
                          struct live_address program)
{
    struct process *process = thread->process;
    const struct filter *filters =
        filter_read(&tracer->tracees.filters, thread->filters, &process->memory, program);
    if (!is_strict && !filters_allow_sharing(filters) && filters_allow_sharing(thread->filters))
        sonde_error_free(process_add_slab(tracer, thread));
    if (is_strict)
        slab_control(process->slabs.items[0])->no_system_calls = true;
    thread_expect_filters(&tracer->tracees, thread, filters);
}

/* prctl(PR_SET_SECCOMP, mode, program) or seccomp(operation, flags, program), from `first` on. */
static void examine_filter_call(struct tracer *tracer, struct thread *thread,
                                const struct registers *registers, long call, unsigned first)
{
    uint32_t what = (uint32_t)registers_argument(registers, first);
    uint32_t how = (uint32_t)registers_argument(registers, first + 1);
    struct live_address program = {registers_argument(registers, first + 2)};
    const struct filter *before = thread->filters;
    if (call == SYS_prctl && what == PR_SET_SECCOMP)
        expect_filter(tracer, thread, how == SECCOMP_MODE_STRICT, program);
    else if (call == SYS_seccomp && what <= SECCOMP_SET_MODE_FILTER)
        expect_filter(tracer, thread, what == SECCOMP_SET_MODE_STRICT && !how, program);
    if (thread->filters != before) {
        thread->awaited_call = call;
        thread->announced_filter = thread->filters;
    }
}

static void trace_child_anyway(const struct thread *thread, struct registers *registers,
                               unsigned flags)
{
    registers_set_argument(registers, flags,
                           registers_argument(registers, flags) & ~(uint64_t)CLONE_UNTRACED);
    registers_write(thread->tid, registers);
}

static void arm_ifunc(struct tracer *tracer, struct thread *thread, const struct module *module,
                      uint32_t detail, struct live_address implementation)
{
    struct process *process = thread->process;
    SCOPED_ROUND round = process_round(tracer, process);
    round_arm_ifunc(&round, image_module_at(process->image, module->range.start), detail,
                    implementation);
    process_commit(tracer, thread, &round);
}

void thread_serve_notice(struct tracer *tracer, struct thread *thread, struct registers *registers)
{
    struct process *process = thread->process;
    const struct arena *arena;
    struct live_address pc = registers_pc(registers);
    const struct module *module = image_stub_owner(process->image, pc, &arena);
    uint32_t offset = module ? arena_runtime_offset(arena, pc) : NOT_IN_RUNTIME;
    struct interruption interruption;
    if (offset == NOT_IN_RUNTIME || !thread_unwind_hook(thread, registers, offset, &interruption))
        return;
    if (interruption.done || interruption.is_notice)
        runtime_skip_hook(registers, &interruption);
    thread_leave_lobby(&tracer->tracees, thread, registers);
    registers_write(thread->tid, registers);
    /* It was looking for a spare, and there is none. */
    if (thread->seat) {
        thread_give_block(tracer, thread);
        registers_set_thread_block(registers, thread->block->address);
    }
    if (interruption.in_c_code && thread->lane) {
        INNER_SOURCES_CALL(&tracer->definitions.inner, answer, tracer, thread);
    }
    if (!interruption.is_notice)
        return;

    uint32_t number = interruption.word >> NOTICE_NUMBER_SHIFT;
    switch (interruption.word - (number << NOTICE_NUMBER_SHIFT)) {
    case NOTICE_LOADER:
        process_loader_changed(tracer, thread);
        break;
    case NOTICE_IFUNC:
        arm_ifunc(tracer, thread, module, number, LIVE_ADDRESS(registers_result(registers)));
        break;
    case NOTICE_SANITIZER:
        catalog_warn_of_omission(
            tracer->setup->catalog,
            "process %d was let go when its leak checker began, which cannot run under "
            "ptrace; what it did after that is not counted",
            thread->pid);
        process_let_go(tracer, process);
        break;
    case NOTICE_COPY:
        process_mend_copy(tracer, thread, module, LIVE_ADDRESS(registers_result(registers)));
        process_loader_changed(tracer, thread);
        break;
    case NOTICE_UNWIND:
        thread_will_unwind(thread, registers);
        break;
    case NOTICE_CLONE:
        trace_child_anyway(thread, registers, 2);
        break;
    case NOTICE_PRCTL:
        examine_filter_call(tracer, thread, registers, SYS_prctl, 0);
        break;
    case NOTICE_LOCK:
        thread->awaited_call = SYS_mlockall;
        break;
    default:
        if (number == SYS_mlockall)
            thread->awaited_call = SYS_mlockall;
        else if (number == SYS_clone)
            trace_child_anyway(thread, registers, 1);
        else
            examine_filter_call(tracer, thread, registers, number, 1);
    }
}
