/* Arming a process that is running. It is planned for first, and stopped only to be written to. */
#include "source/probes/tracer/leftovers.h"
#include "source/probes/tracer/seize.h"

#include "base/clock.h"

#include <elf.h>

#define PATIENCE_NS (10 * NS_PER_SECOND)

struct attachment {
    struct tracer *tracer;
    pid_t pid;
    bool is_whole; /* otherwise only the threads of -t are wanted */
    /* Stands in for the threads until they are seized, and keeps the process until the end. */
    struct thread keeper;
    struct round round;
    struct leftovers leftovers;
};

static bool lists(const pid_t *list, pid_t id)
{
    for (; list && *list; list++)
        if (*list == id)
            return true;
    return false;
}

static struct sonde_error *plan(struct attachment *attachment)
{
    struct tracer *tracer = attachment->tracer;
    struct process *process = attachment->keeper.process;
    TRY(process_find_points(tracer, process));
    if (!attachment->round.image) {
        process_size_counters(tracer, process);
        attachment->round = process_round(tracer, process);
    }
    TRY(process_plan(tracer, process, &attachment->round));
    process->watches_loader = attachment->round.watches_loader;
    return NULL;
}

static struct sonde_error *study(struct attachment *attachment)
{
    struct thread *keeper = &attachment->keeper;
    TRY(seize_check(attachment->pid, &keeper->tid));
    struct process *process = keeper->process = process_new(keeper->tid);
    process->thread_count = 1;
    process->is_static = !proc_auxiliary(keeper->tid, AT_BASE);
    process->is_first = true;
    process->image->was_running = true;
    process_scan(attachment->tracer, keeper, NULL);
    struct sonde_error *error = NULL;
    if (!process->image->modules.count || !process->image->modules.items[0]->is_main)
        error = error_new("process %d is no 64-bit program whose executable can be read",
                          attachment->pid);
    if (!error)
        error = plan(attachment);
    /* What is missing from a process that is ending is no mistake of the user's. */
    if (error)
        return error_first(seize_check(attachment->pid, &keeper->tid), error);
    round_arm_chosen_ifuncs(&attachment->round, &process->memory);
    leftovers_find(&attachment->leftovers, process, keeper->tid);
    return NULL;
}

/* A thread that can make system calls for us, if all of them can be given a block now. */
static struct thread *find_injector(const thread_list *threads)
{
    struct thread *injector = NULL;
    VECTOR_EACH (item, threads) {
        struct thread *thread = *item;
        struct stop stop;
        if (thread->in_vfork)
            return NULL;
        if (!injector && stop_peek(thread->tid, &stop) && stop_is_clean(&stop))
            injector = thread;
    }
    return injector;
}

/* What is forked meanwhile must not take the plans for jumps that are not in its memory. */
static void let_run_briefly(struct tracer *tracer, struct process *process,
                            const thread_list *threads)
{
    struct image *planned = process->image;
    process->image = image_new();
    SCOPED_FREE pid_list tids = {0};
    VECTOR_EACH (thread, threads)
        VECTOR_PUSH(&tids, (*thread)->tid);
    struct stop stop;
    VECTOR_EACH (tid, &tids)
        if (stop_peek(*tid, &stop))
            tracer_dispatch(tracer, &stop);
    image_release(process->image);
    process->image = planned;
    clock_sleep(NS_PER_MS);
}

static struct sonde_error *hold_for_writing(struct attachment *attachment, struct thread **injector)
{
    struct tracer *tracer = attachment->tracer;
    struct process *process = attachment->keeper.process;
    for (uint64_t deadline = clock_now() + PATIENCE_NS; clock_now() < deadline;) {
        if (!process_settle(tracer, process))
            break;
        SCOPED_FREE thread_list threads = {0};
        process_list_threads(tracer, process, &threads);
        bool lives = false;
        VECTOR_EACH (thread, &threads)
            lives |= !(*thread)->exiting;
        if (!lives)
            return error_new("process %d has exited, or become another program", attachment->pid);
        *injector = find_injector(&threads);
        if (*injector) {
            process->memory.stopped_thread = (*injector)->tid;
            if (!leftovers_remove_jumps(&attachment->leftovers, tracer, process))
                return error_from_errno("cannot write to process %d", attachment->pid);
            if (!leftovers_are_in_use(&attachment->leftovers, tracer, process))
                return NULL;
        }
        let_run_briefly(tracer, process, &threads);
    }
    return error_hint(error_new("a thread of process %d does not come to a place where it can be "
                                "probed",
                                attachment->pid),
                      "It may be in an uninterruptible wait, or stopped in the stubs of an earlier "
                      "run. Let it run, and try again.");
}

static struct sonde_error *check_threads(struct attachment *attachment, const thread_list *threads)
{
    VECTOR_EACH (thread, threads) {
        struct registers registers;
        if (!registers_read((*thread)->tid, &registers))
            continue;
        struct live_address block = registers_thread_block(&registers);
        if (block.value && !leftovers_hold_block(&attachment->leftovers, block))
            return error_new("process %d uses the " THREAD_REGISTER_NAME " register, which probes "
                             "need for themselves",
                             attachment->pid);
        if (!thread_may_inject(attachment->tracer, *thread))
            return error_hint(seccomp_refusal(attachment->pid),
                              "With sudo, sonde reads the filter, and goes on if it allows them. "
                              "Otherwise start the program under sonde.");
    }
    return NULL;
}

static void unmap_leftovers(struct attachment *attachment, struct thread *injector,
                            const thread_list *threads)
{
    VECTOR_EACH (thread, threads) {
        struct registers registers;
        if (!attachment->leftovers.slabs.count || !registers_read((*thread)->tid, &registers))
            continue;
        registers_set_thread_block(&registers, LIVE_ADDRESS(0));
        registers_write((*thread)->tid, &registers);
    }
    process_unmap(attachment->tracer, injector, &attachment->leftovers.arenas);
    process_unmap(attachment->tracer, injector, &attachment->leftovers.slabs);
}

/* Only the injector can make room, and no thread may meet a probe without a block. */
static struct sonde_error *give_blocks(struct attachment *attachment, struct thread *injector,
                                       const thread_list *threads)
{
    struct tracer *tracer = attachment->tracer;
    struct process *process = injector->process;
    for (size_t blocks = 0; blocks < threads->count;
         blocks += (*VECTOR_LAST(&process->slabs))->shape.block_count)
        TRY(process_add_slab(tracer, injector));
    VECTOR_EACH (item, threads) {
        struct thread *thread = *item;
        thread->muted = !attachment->is_whole && !lists(tracer->setup->options.tids, thread->tid);
        thread->duty = DUTY_NONE;
        thread_give_block(tracer, thread);
    }
    return NULL;
}

/* A library may have been loaded, or unloaded, while the plans were made. */
static struct sonde_error *catch_up(struct attachment *attachment, struct thread *injector)
{
    struct process *process = injector->process;
    unsigned generation = process->image->generation;
    process_scan(attachment->tracer, injector, NULL);
    if (process->image->generation != generation)
        attachment->round.points.count = 0;
    return plan(attachment);
}

static struct sonde_error *arm(struct attachment *attachment)
{
    struct tracer *tracer = attachment->tracer;
    struct process *process = attachment->keeper.process;
    struct thread *injector = NULL;
    TRY(seize_threads(tracer, process, attachment->pid));
    TRY(hold_for_writing(attachment, &injector));
    SCOPED_FREE thread_list threads = {0};
    process_list_threads(tracer, process, &threads);
    TRY(check_threads(attachment, &threads));
    TRY(process_place_trampoline(tracer, process, injector->tid));
    unmap_leftovers(attachment, injector, &threads);
    TRY(catch_up(attachment, injector));
    TRY(give_blocks(attachment, injector, &threads));
    VECTOR_EACH (module, &process->image->modules)
        (*module)->may_be_running = true;
    process_commit(tracer, injector, &attachment->round);
    return NULL;
}

/* What was stopped for writing goes on before the next process is studied. */
static void resume_all(struct tracer *tracer)
{
    SCOPED_FREE pid_list tids = {0};
    MAP_EACH (entry, &tracer->threads)
        VECTOR_PUSH(&tids, (pid_t)entry->key);
    struct stop stop;
    VECTOR_EACH (tid, &tids)
        if (stop_peek(*tid, &stop))
            tracer_dispatch(tracer, &stop);
}

static struct sonde_error *attach(struct tracer *tracer, pid_t id, bool is_whole)
{
    struct proc_status status;
    if (!proc_read_status(id, &status))
        return error_new("there is no %s %d: it may have exited", is_whole ? "process" : "thread",
                         id);
    struct thread *known = thread_find(tracer, id);
    if (known)
        return NULL;
    struct attachment attachment = {.tracer = tracer, .pid = status.pid, .is_whole = is_whole};
    struct sonde_error *error = study(&attachment);
    if (!error)
        error = arm(&attachment);
    if (error && !proc_read_status(status.pid, &status))
        error = error_first(error_new("process %d has exited", attachment.pid), error);
    if (attachment.keeper.process)
        attachment.keeper.process->is_first = false;
    round_free(&attachment.round);
    leftovers_free(&attachment.leftovers);
    thread_leave_process(tracer, &attachment.keeper);
    if (!error)
        resume_all(tracer);
    return error;
}

struct sonde_error *tracer_attach(struct tracer *tracer)
{
    const struct sonde_run_options *options = &tracer->setup->options;
    for (const pid_t *pid = options->pids; pid && *pid; pid++)
        TRY(attach(tracer, *pid, true));
    for (const pid_t *tid = options->tids; tid && *tid; tid++)
        TRY(attach(tracer, *tid, false));
    return NULL;
}
