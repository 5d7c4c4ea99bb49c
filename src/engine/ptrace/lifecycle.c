#include "engine/ptrace/lifecycle.h"

#include "engine/ptrace/deliveries.h"
#include "engine/ptrace/programs.h"

#include <linux/sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static struct process *process_fork(const struct process *parent, pid_t tid)
{
    struct process *process = process_new(tid);
    image_release(process->image);
    process->image = image_fork(parent->image);
    process->trampoline = parent->trampoline;
    process->counters_offset = parent->counters_offset;
    process->has_folds = parent->has_folds;
    process->counter_capacity = parent->counter_capacity;
    process->start_up = parent->start_up;
    process->is_static = parent->is_static;
    process->watches_loader = parent->watches_loader;
    process->awaits_change = parent->awaits_change;
    process->is_bare = parent->is_bare;
    process->stops_at_calls = parent->stops_at_calls;
    VECTOR_EACH (slab, &parent->slabs) {
        if (process->slabs.count && !slab_is_mapped(*slab, &process->memory) &&
            process->memory.fd >= 0)
            break;
        (*slab)->processes++;
        VECTOR_PUSH(&process->slabs, *slab);
    }
    return process;
}

static bool system_call_forks(long number)
{
#ifdef SYS_fork
    if (number == SYS_fork || number == SYS_vfork)
        return true;
#endif
    return number == SYS_clone || number == SYS_clone3;
}

static uint64_t clone_flags(const struct thread *parent)
{
    struct registers registers;
    if (!registers_read(parent->tid, &registers))
        return 0;
    uint64_t flags = registers_system_call_argument(&registers, 0);
    switch (registers_system_call(&registers)) {
    case SYS_clone:
        return flags;
    case SYS_clone3:
        if (parent->process &&
            memory_read(&parent->process->memory, LIVE_ADDRESS(flags), &flags, sizeof flags))
            return flags;
        return 0;
#ifdef SYS_vfork
    case SYS_vfork:
        return CLONE_VM;
#endif
    default:
        return 0;
    }
}

static bool take_early_thread(struct tracees *tracees, pid_t tid)
{
    VECTOR_EACH (early, &tracees->early_threads) {
        if (*early != tid)
            continue;
        *early = tracees->early_threads.items[--tracees->early_threads.count];
        return true;
    }
    return false;
}

/*
 * A new thread waits at its first stop for its creator to report it. At any other, it was killed
 * before that, or was let go while it could not be stopped, and nobody else will resume it.
 */
void thread_unknown_stopped(struct tracees *tracees, const struct stop *stop)
{
    take_early_thread(tracees, stop->tid);
    if (stop_is_clean(stop) && stop_collect(stop))
        VECTOR_PUSH(&tracees->early_threads, stop->tid);
    else
        stop_detach(stop);
}

/* A fork copies the memory before we hear of it, and another thread's round may come between. */
static void check_inherited_jumps(struct tracees *tracees, struct process *process, pid_t tid)
{
    for (size_t i = 0; i < process->image->modules.count; i++) {
        const struct module *module = process->image->modules.items[i];
        struct proc_status status;
        if (!module->patching || module->broken || module->is_copy ||
            patching_is_in_memory(module->patching, &process->memory) ||
            !proc_read_status(tid, &status) || status.state == 'Z')
            continue;
        catalog_warn_of_omission(
            tracees->setup->catalog,
            "a process was forked while %s was being armed, and lacks some probes in it",
            binary_path(module->binary));
        image_edit(process->image, i)->broken = SKIP_CHANGED;
    }
}

static struct thread *adopt(struct tracees *tracees, const struct thread *parent, pid_t tid,
                            uint64_t flags)
{
    struct process *process = parent->process;
    if (process && !(flags & CLONE_VM)) {
        process = process_fork(process, tid);
        if (parent->process->thread_count > 1 && process->memory.fd >= 0)
            check_inherited_jumps(tracees, process, tid);
    }
    struct thread *child =
        thread_add(tracees, tid, flags & CLONE_THREAD ? parent->pid : tid, process);
    child->filters = parent->filters;
    child->creator = parent->tid;
    child->parent = flags & CLONE_THREAD ? parent->parent : parent->pid;
    child->muted = parent->muted || tracees->setup->options.no_inherit;
    child->duty = DUTY_JOIN;
    /* Its stop has been collected, so it is brought to another. */
    if (take_early_thread(tracees, tid)) {
        thread_interrupt(tid);
        stop_resume(&(struct stop){.tid = tid, .kind = STOP_INTERRUPT}, false);
    }
    return child;
}

/* A thread that is killed while it forks never reports its child. It is at its last stop. */
static void thread_adopt_unreported(struct tracees *tracees, const struct thread *parent)
{
    struct registers registers;
    if (!registers_read(parent->tid, &registers))
        return;
    long call = registers_system_call(&registers);
    pid_t tid = (pid_t)registers_result(&registers);
    struct proc_status status;
    if (system_call_forks(call) && tid > 0 && !thread_find(tracees, tid) &&
        proc_read_status(tid, &status) && status.tracer == gettid() && status.pid == tid &&
        status.parent == parent->pid)
        adopt(tracees, parent, tid, clone_flags(parent));
}

/* Far quicker than reading a new thread's files in /proc. */
static bool is_in_group(pid_t pid, pid_t tid)
{
    return syscall(SYS_tgkill, pid, tid, 0) == 0;
}

/* For a creator that has not left its call yet, and so still has the name that it passed on. */
static struct thread *adopt_thread(struct tracees *tracees, const struct thread *creator, pid_t tid)
{
    struct thread *child = adopt(tracees, creator, tid, CLONE_VM | CLONE_THREAD);
    comm_file_read(&tracees->creator_name, creator->tid, child->first_name);
    return child;
}

struct thread *thread_adopt_early(struct tracees *tracees, const struct stop *stop)
{
    const struct thread *likely = thread_find(tracees, tracees->creator_name.tid);
    if (!likely || likely->exiting || stop->kind != STOP_INTERRUPT ||
        !is_in_group(likely->pid, stop->tid))
        return NULL;
    bool is_certain = true;
    MAP_EACH (entry, &tracees->threads) {
        const struct thread *other = map_value_pointer(entry->value);
        if (other->pid != likely->pid || other == likely || other->exiting)
            continue;
        if (other->filters != likely->filters || other->muted != likely->muted)
            return NULL;
        is_certain = false;
    }
    return is_certain ? adopt_thread(tracees, likely, stop->tid)
                      : adopt(tracees, likely, stop->tid, CLONE_VM | CLONE_THREAD);
}

struct thread *thread_cloned(struct tracees *tracees, struct thread *parent,
                             const struct stop *stop)
{
    pid_t tid = stop_other_thread(stop);
    struct proc_status status;
    if (thread_find(tracees, tid))
        return NULL;
    if (tid && is_in_group(parent->pid, tid) && thread_is_traced(tid))
        return adopt_thread(tracees, parent, tid);
    if (!tid || !proc_read_status(tid, &status) || status.tracer != gettid()) {
        /* It may have been killed since, and be at its last stop already. */
        thread_adopt_unreported(tracees, parent);
        return NULL;
    }
    return adopt(tracees, parent, tid,
                 status.pid != tid ? CLONE_VM | CLONE_THREAD : clone_flags(parent));
}

void thread_execed(struct tracees *tracees, struct thread *thread, const struct stop *stop)
{
    /* The thread that called exec has taken the leader's id, and the leader is gone. */
    struct thread *caller = thread_find(tracees, stop_other_thread(stop));
    thread_show_stop(caller ? caller : thread, stop);
    if (caller && caller != thread) {
        thread->muted = caller->muted;
        thread->filters = caller->filters;
        if (caller->program) {
            thread->program = caller->program;
            thread->program_cpu_clock = caller->program_cpu_clock;
        }
        thread_remove(tracees, caller);
    }
    bool is_first =
        tracees->setup->command_is_target && !thread->process && !tracees->milestones->started;
    thread_leave_process(tracees, thread);
    *thread = (struct thread){.tid = thread->tid,
                              .pid = thread->pid,
                              .creator = thread->creator,
                              .parent = thread->parent,
                              .muted = thread->muted,
                              .filters = thread->filters,
                              .program = thread->program,
                              .program_cpu_clock = thread->program_cpu_clock,
                              .duty = DUTY_SET_UP_IMAGE};
    if (thread->muted) {
        program_abandon(tracees, thread);
        stop_detach(stop);
        thread_remove(tracees, thread);
        return;
    }
    thread_enter_process(thread, process_new(thread->tid));
    thread->process->is_first = is_first;
    program_begin(tracees, thread);
    const struct command *command = tracees->setup->command;
    if (is_first && command->at_exec)
        command->at_exec(command->at_exec_data);
}

/* For a parent that was killed while it forked, and made no last stop. */
static void adopt_orphans(struct tracees *tracees, const struct thread *dead)
{
    for (size_t i = tracees->early_threads.count; i-- > 0;) {
        struct proc_status status;
        pid_t tid = tracees->early_threads.items[i];
        if (proc_read_status(tid, &status) && status.pid == tid &&
            !thread_find(tracees, status.parent))
            adopt(tracees, dead, tid, 0);
    }
}

static void thread_note_ending(struct tracees *tracees, struct thread *thread, int wait_status)
{
    thread_note_crash(tracees, thread, wait_status);
    thread->exiting = true;
}

/* Counters name no thread, so where they suffice only a thread with records needs its name. */
static bool may_be_named_in_output(const struct tracees *tracees, const struct thread *thread)
{
    return !tracees->setup->options.counts_suffice ||
           (thread->lane && block_next_position(thread->block->header));
}

static void note_name(struct tracees *tracees, const struct thread *thread)
{
    char comm[COMM_SIZE];
    if (thread->context && proc_read_comm(thread->tid, comm))
        catalog_rename(tracees->setup->catalog, thread->context, comm);
}

void thread_exits(struct tracees *tracees, struct thread *thread, const struct stop *stop)
{
    process_note_claims(tracees, thread->process);
    int wait_status = stop_exit_status(stop);
    uint64_t crash_ticks = WIFSIGNALED(wait_status) ? incidents_hold_time(tracees->incidents) : 0;
    thread_note_ending(tracees, thread, wait_status);
    thread_show_stop(thread, stop);
    thread_adopt_unreported(tracees, thread);
    /* Any other thread keeps its name until we reap it, but an exec may take a leader's place. */
    if (thread->tid == thread->pid)
        note_name(tracees, thread);
    stop_resume(stop, false);
    if (thread->tid != thread->pid && may_be_named_in_output(tracees, thread))
        note_name(tracees, thread);
    thread_end_lane_at(thread, crash_ticks ? crash_ticks + 1 : 0);
    if (crash_ticks)
        incidents_release_time(tracees->incidents);
}

void thread_died(struct tracees *tracees, const struct stop *stop)
{
    struct thread *thread = thread_find(tracees, stop->tid);
    /* Collecting it sends SIGCHLD, which breaks a wait even where it is ignored. */
    struct thread *creator =
        thread && thread->tid == thread->pid ? thread_find(tracees, thread->creator) : NULL;
    if (creator)
        wait_note_sleep(&creator->wait, creator->tid);
    uint64_t cpu_clock = thread ? program_read_cpu_clock(thread) : 0;
    stop_collect(stop);
    take_early_thread(tracees, stop->tid);
    if (!thread)
        return;
    thread_note_ending(tracees, thread, stop->wait_status);
    adopt_orphans(tracees, thread);
    thread_leave_process(tracees, thread);
    program_note_death(tracees, thread, stop->wait_status, cpu_clock);
    struct command *command = tracees->setup->command;
    bool is_command = command && command->traced && stop->tid == command->pid;
    if (is_command)
        command_ended(command, stop->wait_status);
    thread_remove(tracees, thread);
    if (is_command)
        milestones_report_start(tracees->milestones, NULL);
}
