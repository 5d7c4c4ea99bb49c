/*
 * The kernel skips the program of a kprobe or a tracepoint on a CPU that is in another such
 * program, or is using a map for a system call. Mostly it is an interrupt that brings a hit there.
 * Linux counts those hits from 6.7 on. Before that, a tracepoint gets a witness: a program on its
 * raw tracepoint, which is never skipped so. A kprobe can have none, so its program notes whether
 * it ever runs in an interrupt, and a warning then says that hits may be missing.
 */
#include "source/bpf/state.h"

static bool kernel_counts_skips(void)
{
    return ebpf_kernel_is_from("6.7");
}

/* The helper that finds a task's stack came with Linux 5.15. */
static bool can_tell_interrupts(void)
{
    return ebpf_kernel_is_from("5.15");
}

static bool is_uncounted_kprobe(const struct ebpf_hook *hook)
{
    return attach_is_at_function(hook->place.point->point->kind) && ebpf_is_guarded(hook) &&
           !kernel_counts_skips();
}

bool ebpf_must_note_interrupts(const struct ebpf_hook *hook)
{
    return is_uncounted_kprobe(hook) && can_tell_interrupts();
}

static void warn_of_skips(const struct ebpf_tracer *tracer, const struct ebpf_hook *hook)
{
    const bool is_generated = tracer->script->options.is_generated;
    catalog_warn(tracer->machine->catalog,
                 "%s may have missed hits: before Linux 6.7, one in an interrupt is skipped "
                 "uncounted if its CPU is busy with eBPF%s",
                 is_generated ? "a probe in the kernel" : hook->place.name,
                 is_generated ? "; --no-bpf does without it" : "");
}

static struct sonde_error *attach_witness(struct ebpf_tracer *tracer, struct ebpf_hook witness)
{
    if (!witness.busy_variable)
        return error_new("the kernel's BTF does not have it");
    TRY(ebpf_load(tracer, &witness));
    return ebpf_attach_hook(tracer, &witness);
}

/* A generated script has witnesses of its own, which know its target. */
void ebpf_attach_witnesses(struct ebpf_tracer *tracer)
{
    if (kernel_counts_skips() || tracer->script->options.is_generated)
        return;
    uint64_t busy_variable = 0;
    VECTOR_EACH (hook, &tracer->hooks) {
        if (hook->fd < 0 || !hook->place.may_be_in_interrupt)
            continue;
        if (!busy_variable)
            busy_variable =
                kernel_cpu_int_named(tracer->script->tree.kernel_types, "bpf_prog_active");
        struct ebpf_hook witness = *hook;
        witness.busy_variable = busy_variable;
        struct sonde_error *error = attach_witness(tracer, witness);
        hook->lacks_witness = error != NULL;
        sonde_error_free(error);
    }
}

static uint64_t count_misses(const struct loaded_program *program)
{
    struct bpf_prog_info info = {0};
    bpf_obj_get_info_by_fd(program->fd, &info, &(uint32_t){sizeof info});
    return info.recursion_misses;
}

void ebpf_begin_misses(struct ebpf_tracer *tracer)
{
    VECTOR_EACH (program, &tracer->programs)
        program->misses = count_misses(program);
}

static bool may_have_missed(const struct ebpf_tracer *tracer, const struct ebpf_hook *hook)
{
    if (hook->fd < 0 || !is_uncounted_kprobe(hook))
        return hook->lacks_witness;
    return !can_tell_interrupts() ||
           tracer->control->interrupting_clause == hook->program->clause + 1;
}

void ebpf_report_misses(struct ebpf_tracer *tracer)
{
    VECTOR_EACH (program, &tracer->programs) {
        const uint64_t misses = program->is_witness ? 0 : count_misses(program) - program->misses;
        if (misses)
            machine_count_trouble(tracer->machine,
                                  program->clause << SPOT_SHIFT | TROUBLE_KERNEL_BUSY, misses);
    }
    VECTOR_EACH (hook, &tracer->hooks)
        if (may_have_missed(tracer, hook))
            return warn_of_skips(tracer, hook);
}
