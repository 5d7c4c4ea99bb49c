/* Which tasks a run's programs are for, and how the controller numbers them. */
#include "source/bpf/state.h"
#include "source/kernel/collect/target.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#define MINOR_BITS 20 /* of a device's number in the kernel */

static void find_namespace(struct ebpf_tracer *tracer)
{
    struct ebpf_scope *scope = &tracer->scope;
    struct stat status;
    if (is_in_first_pid_namespace() || stat(OWN_PID_NAMESPACE, &status) != 0)
        return;
    scope->namespace_device = (uint64_t)major(status.st_dev) << MINOR_BITS | minor(status.st_dev);
    scope->namespace_inode = status.st_ino;
    scope->hidden_command = (pid_t)tracer->control->command_pid;
    if (scope->hidden_command)
        tracer->control->command_pid = UINT32_MAX;
}

struct sonde_error *ebpf_find_scope(struct ebpf_tracer *tracer)
{
    const struct sonde_run_options *options = &tracer->setup->options;
    struct ebpf_scope *scope = &tracer->scope;
    find_namespace(tracer);
    if (!options->cpus && !options->cgroup)
        return NULL;
    SCOPED(target_free) struct target target = {0};
    TRY(target_find(tracer->setup, &target));
    if (options->cpus)
        VECTOR_MOVE_ALL(&scope->cpus, &target.cpus);
    if (!options->cgroup)
        return NULL;
    scope->cgroup_fd = ebpf_keep(tracer, bpf_map_create(BPF_MAP_TYPE_CGROUP_ARRAY, "sonde",
                                                        sizeof(int), sizeof(int), 1, NULL));
    if (scope->cgroup_fd >= 0 &&
        bpf_map_update_elem(scope->cgroup_fd, &(uint32_t){0}, &target.cgroup, BPF_ANY) == 0)
        return NULL;
    return error_hint(error_from_errno("cannot keep the kernel's probes to %s", options->cgroup),
                      "That needs a control group of the unified hierarchy, cgroup2.");
}

static bool reads_ids(const struct script_program *program)
{
    for (const struct script_instruction *each = program->code;
         each < program->code + program->count; each++) {
        if (each->opcode == SCRIPT_FACT &&
            (each->small == FACT_PID || each->small == FACT_TID || each->small == FACT_COMMAND_PID))
            return true;
        if (each->opcode == SCRIPT_TEXT)
            each += script_instructions_for(each->number);
    }
    return false;
}

void ebpf_warn_of_namespace(const struct ebpf_tracer *tracer)
{
    VECTOR_EACH (hook, &tracer->hooks)
        if (tracer->scope.namespace_inode && hook->fd >= 0 && reads_ids(hook->program))
            return catalog_warn(tracer->machine->catalog,
                                "sonde runs in a PID namespace, but in the kernel pid and tid are "
                                "the host's numbers%s",
                                tracer->scope.hidden_command
                                    ? "; so is cpid, from the command's first hit that reads it"
                                    : "");
}
