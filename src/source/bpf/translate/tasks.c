/* The task that hits a probe: whether the run is for it, and its number as the controller sees it.
 */
#include "source/bpf/translate/translator.h"

enum {
    BEYOND_PIDS = 1 << 22, /* the kernel's PID_MAX_LIMIT */
    TASK_STACK_SIZE = 16 << 10,
};

static void keep_to_cpus(struct translator *t)
{
    const struct cpu_list *cpus = &t->request->scope->cpus;
    SCOPED_VECTOR(size_t) matches = {0};
    put_call(t, BPF_FUNC_get_smp_processor_id);
    VECTOR_EACH (cpu, cpus)
        VECTOR_PUSH(&matches, put_jump_if(t, BPF_JEQ, R0, *cpu));
    put_return(t);
    VECTOR_EACH (match, &matches)
        land_here(t, *match);
}

static void keep_to_cgroup(struct translator *t)
{
    put_reference(t, R1, REFERENCE_CGROUP);
    put_number(t, R2, 0);
    put_call(t, BPF_FUNC_current_task_under_cgroup);
    size_t is_inside = put_jump_if(t, BPF_JEQ, R0, 1);
    put_return(t);
    land_here(t, is_inside);
}

void keep_to_scope(struct translator *t)
{
    if (t->request->scope->cpus.count)
        keep_to_cpus(t);
    if (t->request->scope->cgroup_fd >= 0)
        keep_to_cgroup(t);
}

/* Such an interrupt has a stack of its own. The task's ends with its saved registers. */
void note_interrupt(struct translator *t)
{
    put_call(t, BPF_FUNC_get_current_task_btf);
    OPERATE(t, BPF_MOV, R1, R0);
    put_call(t, BPF_FUNC_task_pt_regs);
    OPERATE(t, BPF_SUB, R0, R_STACK);
    size_t is_on_its_stack = put_jump_if(t, BPF_JLT, R0, TASK_STACK_SIZE);
    STORE_NUMBER(t, R_CONTROL, CONTROL(interrupting_clause), t->request->program->clause + 1);
    land_here(t, is_on_its_stack);
}

static void take_host_process(struct translator *t)
{
    put_call(t, BPF_FUNC_get_current_pid_tgid);
    OPERATE_WITH(t, BPF_RSH, R0, 32);
}

void take_process(struct translator *t)
{
    const struct ebpf_scope *scope = t->request->scope;
    if (!scope->namespace_inode)
        return take_host_process(t);
    put_number(t, R1, scope->namespace_device);
    put_number(t, R2, scope->namespace_inode);
    put_address(t, R3, t->spare);
    put_number(t, R4, sizeof(struct bpf_pidns_info));
    put_call(t, BPF_FUNC_get_ns_current_pid_tgid);
    LOAD_WORD(t, R0, t->spare.base, t->spare.offset);
    OPERATE_WITH(t, BPF_RSH, R0, 32);
    size_t is_inside = put_jump_if(t, BPF_JNE, R0, 0);
    take_host_process(t);
    OPERATE_WITH(t, BPF_ADD, R0, BEYOND_PIDS);
    land_here(t, is_inside);
}

/* From within a namespace, the host's number for a process shows only while that process runs. */
void take_command(struct translator *t)
{
    if (t->request->scope->hidden_command) {
        take_process(t);
        size_t is_other = put_jump_if(t, BPF_JNE, R0, t->request->scope->hidden_command);
        take_host_process(t);
        STORE_WORD(t, R_CONTROL, CONTROL(command_pid), R0);
        land_here(t, is_other);
    }
    LOAD_WORD(t, R0, R_CONTROL, CONTROL(command_pid));
}
