/* What threads wait for in a hook. */
#include "source/probes/tracer/tracer.h"

#include "arch/runtime.h"

#include <sys/prctl.h>
#include <sys/syscall.h>

static void prepare_for_filter(struct tracer *tracer, struct thread *thread)
{
    struct control *control = slab_control(thread->process->slabs.items[0]);
    if (control->no_system_calls)
        return;
    sonde_error_free(process_add_slab(tracer, thread));
    control->no_system_calls = true;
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
    struct cursor runtime = runtime_image();
    struct interruption interruption;
    if (!module || pc.value - arena->start.value >= cursor_left(&runtime) ||
        !runtime_unwind(registers, (uint32_t)(pc.value - arena->start.value), &process->memory,
                        thread->block->header, &interruption))
        return;
    if (interruption.done || interruption.is_notice)
        runtime_skip_hook(registers, &interruption);
    registers_write(thread->tid, registers);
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
        catalog_warn(tracer->setup->catalog,
                     "process %d was let go when its leak checker began, which cannot run under "
                     "ptrace; what it did after that is not counted",
                     thread->pid);
        process_let_go(tracer, process);
        break;
    default:
        if (number != SYS_prctl || registers_argument(registers, 1) == PR_SET_SECCOMP)
            prepare_for_filter(tracer, thread);
    }
}
