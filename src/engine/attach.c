#include "engine/attach.h"

#include "base/clock.h"
#include "engine/arming/bare.h"
#include "engine/arming/commit.h"
#include "engine/arming/leftovers.h"
#include "engine/arming/loading.h"
#include "engine/arming/modules.h"
#include "engine/arming/release.h"
#include "engine/arming/settle.h"
#include "engine/arming/tasks.h"
#include "engine/arming/thread_blocks.h"
#include "engine/inject/injector.h"
#include "engine/ptrace/filters.h"
#include "engine/ptrace/hold.h"
#include "engine/ptrace/programs.h"
#include "engine/ptrace/seize.h"
#include "engine/serve.h"
#include "process/family.h"
#include "target/scope.h"

#define PATIENCE_NS (10 * NS_PER_SECOND)
#define LONGEST_EXEC_NS (100 * NS_PER_MS)

struct attachment {
    struct tracer *tracer;
    pid_t pid;
    bool is_whole; /* otherwise only the threads of -t are wanted */
    struct process *process;
    struct round round; /* without an image until there is a plan */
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
    struct process *process = attachment->process;
    TRY(process_find_points(tracer, process));
    bool is_first = !attachment->round.image;
    if (is_first) {
        process_lay_out_blocks(tracer, process, attachment->pid);
        attachment->round = process_round(tracer, process);
    }
    TRY(process_plan(tracer, process, &attachment->round));
    process->watches_loader = attachment->round.watches_loader;
    if (is_first)
        round_arm_chosen_ifuncs(&attachment->round, &process->memory);
    return NULL;
}

/* A library may have been loaded, or unloaded, while the plans were made. */
static struct sonde_error *catch_up(struct attachment *attachment, pid_t tid)
{
    struct process *process = attachment->process;
    unsigned generation = process->image->generation;
    process_scan(attachment->tracer, process, tid, NULL);
    if (process->image->generation != generation)
        attachment->round.points.count = 0;
    if (!attachment->round.image)
        process_pin_tasks(attachment->tracer, process);
    return plan(attachment);
}

static struct sonde_error *has_gone(const struct attachment *attachment)
{
    return error_hint(
        error_new("process %d has exited, or become another program", attachment->pid),
        "If it still runs, attach again.");
}

static struct sonde_error *look_into(struct attachment *attachment, pid_t *tid)
{
    process_release(&attachment->tracer->tracees, TAKE(attachment->process));
    TRY(seize_check(attachment->pid, tid));
    struct process *process = attachment->process = process_new(*tid);
    process_retain(process);
    process->is_first = true;
    process->image->was_running = true;
    process_scan(attachment->tracer, process, *tid, NULL);
    if (!process->image->modules.count || !process->image->modules.items[0]->is_main)
        return error_new("process %d is no 64-bit program whose executable can be read",
                         attachment->pid);
    return NULL;
}

static struct sonde_error *study(struct attachment *attachment)
{
    pid_t tid;
    struct sonde_error *error;
    /* In the middle of an exec, there is no program to be seen. */
    for (uint64_t pause = NS_PER_MS; (error = look_into(attachment, &tid)); pause *= 2) {
        struct proc_status status;
        if (pause > LONGEST_EXEC_NS || !proc_read_status(attachment->pid, &status) || status.tracer)
            return error;
        sonde_error_free(error);
        clock_sleep(pause);
    }
    /* Stopping it only to refuse would cut its system calls short. */
    if (filters_are_unreadable(&attachment->tracer->tracees, tid))
        return error_hint(seccomp_refusal(attachment->pid),
                          "With sudo, sonde reads the filter, and goes on if it allows them. "
                          "Otherwise start the program under sonde.");
    struct process *process = attachment->process;
    process->is_bare = program_may_stay_bare(attachment->tracer, tid);
    if (process->is_bare)
        return NULL;
    if (process_study_tasks(process)) {
        TRY(process_find_points(attachment->tracer, process));
    } else {
        TRY(plan(attachment));
        /* Only the plans have shown which mappings are V8's copies. */
        TRY(catch_up(attachment, tid));
    }
    return leftovers_find(&attachment->leftovers, process, tid);
}

/* One that waits for the child of its vfork cannot be given a block. */
static bool any_in_vfork(const thread_list *threads)
{
    VECTOR_EACH (thread, threads)
        if ((*thread)->in_vfork)
            return true;
    return false;
}

/* What is forked meanwhile must not take the plans for jumps that are not in its memory. */
static bool settle(struct attachment *attachment, unsigned earlier_tries)
{
    struct process *process = attachment->process;
    struct image *planned = process->image;
    process->image = image_new();
    if (earlier_tries) {
        process_resume(attachment->tracer, process);
        /* After any fixed time, a program with a quick timer would always be at its signal. */
        clock_sleep(NS_PER_MS >> (earlier_tries - 1) % 8);
    }
    bool held = process_settle(&attachment->tracer->tracees, process);
    image_release(process->image);
    process->image = planned;
    return held;
}

static struct sonde_error *hold_for_writing(struct attachment *attachment, thread_list *threads,
                                            struct thread **injector)
{
    struct tracer *tracer = attachment->tracer;
    struct process *process = attachment->process;
    uint64_t deadline = clock_now() + PATIENCE_NS;
    for (unsigned tries = 0; clock_now() < deadline && settle(attachment, tries); tries++) {
        threads->count = 0;
        process_list_threads(&tracer->tracees, process, threads);
        if (!threads_find_living(threads) || memory_is_gone(&process->memory))
            return has_gone(attachment);
        *injector = threads_find_injector(threads);
        if (!*injector || any_in_vfork(threads))
            continue;
        process->memory.stopped_thread = (*injector)->tid;
        TRY(leftovers_remove_jumps(&attachment->leftovers, tracer, process));
        if (!leftovers_are_in_use(&attachment->leftovers, tracer, process))
            return NULL;
    }
    return error_hint(error_new("a thread of process %d does not come to a place where it can be "
                                "probed",
                                attachment->pid),
                      "It may be in an uninterruptible wait, stopped in the stubs of an earlier "
                      "run, or without a stack that can be read. Let it run, and try again.");
}

/* Another process with the same memory will meet the probes too, and so needs blocks. */
static struct sonde_error *seize_sharers(struct attachment *attachment, pid_t tid, bool *found)
{
    SCOPED_FREE pid_list sharers = {0};
    family_list_sharers(tid, &sharers);
    size_t before = attachment->process->thread_count;
    VECTOR_EACH (pid, &sharers)
        if (*pid != attachment->pid && !thread_find(&attachment->tracer->tracees, *pid))
            TRY(seize_threads(&attachment->tracer->tracees, attachment->process, *pid));
    *found = attachment->process->thread_count > before;
    return NULL;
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
        struct proc_status status;
        if (proc_read_status((*thread)->tid, &status) && status.has_shadow_stack)
            return error_hint(error_new("process %d has a hardware shadow stack, which would kill "
                                        "it at a call that a probe has moved",
                                        attachment->pid),
                              "Start it under sonde, or without shadow stacks in GLIBC_TUNABLES.");
        if (thread_has_strange_filters(&attachment->tracer->tracees, *thread) ||
            !thread_may_inject(&attachment->tracer->tracees, *thread))
            return error_hint(seccomp_refusal(attachment->pid),
                              "Start the program under sonde. This attempt has interrupted its "
                              "blocking calls, as a signal would.");
    }
    return NULL;
}

static void choose_threads(const struct attachment *attachment, const thread_list *threads)
{
    const struct sonde_run_options *options = &attachment->tracer->setup->options;
    VECTOR_EACH (item, threads) {
        struct thread *thread = *item;
        bool is_wanted = thread->pid == attachment->pid
                             ? attachment->is_whole
                             : options->descendants || lists(options->pids, thread->pid);
        thread->muted = !is_wanted && !lists(options->tids, thread->tid);
        thread->duty = DUTY_NONE;
    }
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
    choose_threads(attachment, threads);
    VECTOR_EACH (thread, threads)
        thread_give_block(tracer, *thread);
    return NULL;
}

/* For a process that stays bare. */
static struct sonde_error *watch(struct attachment *attachment)
{
    struct tracees *tracees = &attachment->tracer->tracees;
    TRY(seize_threads(tracees, attachment->process, attachment->pid));
    settle(attachment, 0);
    SCOPED_FREE thread_list threads = {0};
    process_list_threads(tracees, attachment->process, &threads);
    if (!threads_find_living(&threads))
        return has_gone(attachment);
    VECTOR_EACH (thread, &threads)
        thread_stop_at_exit((*thread)->tid);
    choose_threads(attachment, &threads);
    program_begin_earlier(tracees, &threads);
    return NULL;
}

static struct sonde_error *arm(struct attachment *attachment)
{
    struct tracer *tracer = attachment->tracer;
    struct process *process = attachment->process;
    struct thread *injector = NULL;
    TRY(seize_threads(&tracer->tracees, process, attachment->pid));
    SCOPED_FREE thread_list threads = {0};
    for (bool has_more = true; has_more;) {
        TRY(hold_for_writing(attachment, &threads, &injector));
        TRY(seize_sharers(attachment, injector->tid, &has_more));
    }
    VECTOR_EACH (thread, &threads)
        thread_stop_at_exit((*thread)->tid);
    TRY(check_threads(attachment, &threads));
    TRY(process_place_trampoline(&tracer->tracees, process, injector->tid));
    leftovers_release(&attachment->leftovers, tracer, injector, &threads);
    TRY(catch_up(attachment, injector->tid));
    TRY(give_blocks(attachment, injector, &threads));
    program_begin_earlier(&tracer->tracees, &threads);
    VECTOR_EACH (module, &process->image->modules)
        (*module)->may_be_running = true;
    process_commit(tracer, injector, &attachment->round);
    process_unpin_tasks(process);
    return NULL;
}

/* What goes wrong with a process that is ending, or in an exec, is no mistake of the user's. */
static struct sonde_error *explain(struct attachment *attachment, struct sonde_error *error)
{
    if (!error || !attachment->process)
        return error;
    settle(attachment, 0);
    return memory_is_gone(&attachment->process->memory) ? error_first(has_gone(attachment), error)
                                                        : error;
}

/* What the processes of one run have in common while they are attached in turn. */
struct series {
    struct tracer *tracer;
    struct process *held;
    struct image *first_image; /* for saying what is there, if a name is in none */
};

static struct sonde_error *attach(struct series *series, pid_t id, bool is_whole)
{
    struct tracer *tracer = series->tracer;
    struct proc_status status;
    if (!proc_read_status(id, &status))
        return error_new("there is no %s %d: it may have exited", is_whole ? "process" : "thread",
                         id);
    if (thread_find(&tracer->tracees, id) || status.tracer == gettid())
        return NULL;
    /* It goes on while the next one is studied. */
    if (series->held)
        process_resume(tracer, series->held);
    process_release(&tracer->tracees, TAKE(series->held));

    struct attachment attachment = {.tracer = tracer, .pid = status.pid, .is_whole = is_whole};
    struct sonde_error *error = study(&attachment);
    if (!error)
        error = attachment.process->is_bare ? watch(&attachment) : arm(&attachment);
    error = explain(&attachment, error);
    if (attachment.process)
        attachment.process->is_first = false;
    round_free(&attachment.round);
    leftovers_free(&attachment.leftovers);
    if (error) {
        if (attachment.process && attachment.process->thread_count)
            process_let_go(tracer, attachment.process);
        process_release(&tracer->tracees, attachment.process);
        return error;
    }
    series->held = attachment.process;
    if (!series->first_image)
        series->first_image = image_fork(attachment.process->image);
    return NULL;
}

/* One that has not been attached yet can fork another, so the search is repeated. */
static void attach_descendants(struct series *series)
{
    const struct run_setup *setup = series->tracer->setup;
    SCOPED_FREE pid_list tried = {0};
    for (bool again = true; again;) {
        again = false;
        SCOPED_FREE pid_list descendants = {0};
        scope_list_descendants(setup, &descendants);
        VECTOR_EACH (pid, &descendants) {
            struct proc_status status;
            if (pid_list_has(&tried, *pid) || !proc_read_status(*pid, &status) ||
                status.tracer == gettid())
                continue;
            VECTOR_PUSH(&tried, *pid);
            struct sonde_error *error = attach(series, *pid, true);
            again |= !error && !series->tracer->milestones.must_stop;
            SCOPED_FREE char *name = family_describe(&(pid_list){.items = pid, .count = 1});
            if (error && name)
                catalog_warn_of_omission(setup->catalog, "the descendant %s is not probed: %s",
                                         name, sonde_error_message(error));
            sonde_error_free(error);
        }
    }
}

static struct sonde_error *attach_all(struct series *series)
{
    struct tracer *tracer = series->tracer;
    const struct sonde_run_options *options = &tracer->setup->options;
    for (const pid_t *pid = options->pids; pid && *pid; pid++)
        TRY(attach(series, *pid, true));
    if (options->descendants)
        attach_descendants(series);
    for (const pid_t *tid = options->tids; tid && *tid; tid++)
        TRY(attach(series, *tid, false));
    return definitions_check(&tracer->definitions, series->first_image);
}

struct sonde_error *tracer_attach(struct tracer *tracer, struct process **held)
{
    const struct sonde_run_options *options = &tracer->setup->options;
    tracer->has_many_programs = options->descendants || (options->pids && options->pids[1]) ||
                                (options->tids && (options->pids || options->tids[1]));
    struct series series = {.tracer = tracer};
    struct sonde_error *error = attach_all(&series);
    if (series.first_image)
        image_release(series.first_image);
    *held = series.held;
    return error;
}
