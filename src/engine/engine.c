#include "engine/arming/tracer.h"

#include <signal.h>
#include <sys/resource.h>

void tracer_announce(struct tracer *tracer, bool *milestone)
{
    pthread_mutex_lock(&tracer->lock);
    *milestone = true;
    pthread_cond_broadcast(&tracer->changed);
    pthread_mutex_unlock(&tracer->lock);
}

void tracer_report_start(struct tracer *tracer, struct sonde_error *error)
{
    if (tracer->started) {
        if (error)
            catalog_warn_of_omission(tracer->setup->catalog, "%s", sonde_error_message(error));
        sonde_error_free(error);
        return;
    }
    /* None of its own code is to run. */
    if (error && tracer->setup->command_is_target && tracer->attached)
        kill(tracer->setup->command->pid, SIGKILL);
    tracer->failed_to_start = error;
    tracer->start_error = error;
    tracer_announce(tracer, &tracer->started);
}

void tracer_report_error(struct tracer *tracer, const struct process *process,
                         struct sonde_error *error)
{
    if (error && process->is_first && !tracer->started) {
        tracer_report_start(tracer, error);
    } else if (error) {
        catalog_warn_of_omission(tracer->setup->catalog, "%s", sonde_error_message(error));
        sonde_error_free(error);
    }
}

static void do_duty(struct tracer *tracer, struct thread *thread)
{
    enum duty duty = thread->duty;
    thread->duty = DUTY_NONE;
    if (duty == DUTY_JOIN)
        thread_give_block(tracer, thread);
    else if (duty == DUTY_SET_UP_IMAGE)
        process_set_up_image(tracer, thread);
    else if (duty == DUTY_ARM_LIBRARIES)
        process_arm_libraries(tracer, thread);
    else if (duty == DUTY_LOCK_MEMORY)
        thread_finish_lock(thread);
}

static void note_name(struct tracer *tracer, const struct thread *thread)
{
    char comm[COMM_SIZE];
    if (thread->lane && proc_read_comm(thread->tid, comm))
        catalog_rename(tracer->setup->catalog, thread->lane->strand->context, comm);
}

/* Taking a thread out of the runtime needs its memory. Once it is let go, it leaves by itself. */
static bool let_go_if_beyond_help(struct tracer *tracer, struct thread *thread,
                                  const struct stop *stop)
{
    struct registers registers;
    const struct arena *arena;
    if (!thread->block || thread->process->memory.fd >= 0 ||
        (stop->kind != STOP_SIGNAL && !stop_is_clean(stop)) ||
        !registers_read(thread->tid, &registers) ||
        !image_stub_owner(thread->process->image, registers_pc(&registers), &arena))
        return false;
    catalog_warn_of_omission(
        tracer->setup->catalog,
        "process %d was let go, since it is undumpable or sonde is at its limit of open "
        "files; what it did after that is not counted",
        thread->pid);
    process_let_go(tracer, thread->process);
    return true;
}

static void handle(struct tracer *tracer, struct thread *thread, struct stop *stop)
{
    switch (stop->kind) {
    case STOP_SIGNAL:
        thread_signalled(tracer, thread, stop);
        break;
    case STOP_INTERRUPT:
    case STOP_GROUP:
        if (thread->duty)
            do_duty(tracer, thread);
        else
            thread_interrupted(tracer, thread, stop);
        break;
    case STOP_SYSTEM_CALL:
        thread_at_system_call(tracer, thread, stop);
        break;
    case STOP_CLONE:
    case STOP_VFORK:
        thread->in_vfork = stop->kind == STOP_VFORK;
        thread_cloned(tracer, thread, stop);
        break;
    case STOP_VFORK_DONE:
        thread->in_vfork = false;
        break;
    case STOP_EXEC:
        thread_execed(tracer, thread, stop);
        break;
    default:
        thread_note_ending(tracer, thread, stop_exit_status(stop));
        thread_adopt_unreported(tracer, thread);
        note_name(tracer, thread);
        thread_end_lane(thread);
    }
}

void tracer_dispatch(struct tracer *tracer, const struct stop *seen)
{
    struct stop stop = *seen;
    if (stop.kind == STOP_DEAD) {
        thread_died(tracer, &stop);
        return;
    }
    struct thread *thread = thread_find(tracer, stop.tid);
    /* A leader that had ended before we attached comes back when another thread calls exec. */
    if (!thread && stop.kind == STOP_EXEC && thread_find(tracer, stop_other_thread(&stop)))
        thread = thread_add(tracer, stop.tid, stop.tid, NULL);
    if (!thread) {
        thread_unknown_stopped(tracer, &stop);
        return;
    }
    if (let_go_if_beyond_help(tracer, thread, &stop))
        return;
    thread->has_run = false;
    handle(tracer, thread, &stop);
    /* It may have been let go. */
    thread = thread_find(tracer, stop.tid);
    if (!thread || thread->has_run)
        return;
    /* Any other stop takes the place of an interrupt that was asked for. */
    if (!stop_is_clean(&stop) && (thread->duty || (thread->lane && thread->block->header->request)))
        thread_interrupt(thread->tid);
    stop_resume(&stop, thread_watches_system_calls(thread));
}

static void answer_doorbells(struct tracer *tracer)
{
    bell_cancel(&tracer->bell);
    VECTOR_EACH (slab, &tracer->controls)
        __atomic_store_n(&slab_control(*slab)->doorbell, 0, __ATOMIC_SEQ_CST);
    MAP_EACH (entry, &tracer->threads) {
        const struct thread *thread = map_value_pointer(entry->value);
        if (thread->block && thread->block->header->request)
            thread_interrupt(thread->tid);
    }
    MAP_EACH (entry, &tracer->threads) {
        const struct thread *thread = map_value_pointer(entry->value);
        if (thread->block && !thread->lane)
            thread->block->header->request = false;
    }
}

static void answer_summons(struct tracer *tracer)
{
    __atomic_store_n(&tracer->summons, 0, __ATOMIC_SEQ_CST);
    struct change *change = atomic_exchange(&tracer->change, NULL);
    if (!change)
        return;
    tracer_make_change(tracer, change);
    tracer_announce(tracer, &change->done);
}

static struct sonde_error *set_bell(struct tracer *tracer)
{
    SCOPED_VECTOR(volatile uint32_t *) words = {0};
    VECTOR_PUSH(&words, &tracer->summons);
    VECTOR_EACH (slab, &tracer->controls)
        VECTOR_PUSH(&words, &slab_control(*slab)->doorbell);
    if (!bell_set(&tracer->bell, words.items, words.count))
        return error_from_errno("cannot start a helper process");
    return NULL;
}

void tracer_dispatch_each(struct tracer *tracer, const pid_list *tids)
{
    struct stop stop;
    VECTOR_EACH (tid, tids)
        if (stop_peek(*tid, &stop))
            tracer_dispatch(tracer, &stop);
}

/* The kernel reports the newest stopped thread first, so a few busy ones would starve the rest. */
static void give_each_a_turn(struct tracer *tracer)
{
    SCOPED_FREE pid_list tids = {0};
    MAP_EACH (entry, &tracer->threads)
        VECTOR_PUSH(&tids, (pid_t)entry->key);
    tracer_dispatch_each(tracer, &tids);
}

static bool has_wanted_threads(const struct tracer *tracer)
{
    MAP_EACH (entry, &tracer->threads) {
        const struct thread *thread = map_value_pointer(entry->value);
        if (!thread->muted && (!thread->exiting || !tracer->setup->options.tids))
            return true;
    }
    return false;
}

static struct sonde_error *follow(struct tracer *tracer)
{
    enum {
        FEWEST_STOPS_IN_TURN = 32
    };
    for (size_t stops = 0; has_wanted_threads(tracer) && !tracer->must_stop; stops++) {
        if (stops >= FEWEST_STOPS_IN_TURN + tracer->threads.count) {
            give_each_a_turn(tracer);
            stops = 0;
            continue;
        }
        struct stop stop;
        if (!tracer->bell.pid)
            TRY(set_bell(tracer));
        if (!stop_await_any(&stop))
            return error_from_errno("cannot wait for the traced threads");
        if (stop.tid != tracer->bell.pid) {
            tracer_dispatch(tracer, &stop);
            continue;
        }
        answer_doorbells(tracer);
        answer_summons(tracer);
    }
    return NULL;
}

static struct sonde_error *seize_command(struct tracer *tracer)
{
    struct command *command = tracer->setup->command;
    if (!thread_seize(command->pid, true))
        return error_hint(error_from_errno("cannot trace %s with ptrace", command->path),
                          "Probes need ptrace. It is forbidden when kernel.yama.ptrace_scope is 2 "
                          "or 3, by some sandboxes, and under another tracer or a debugger.");
    command->traced = true;
    thread_add(tracer, command->pid, command->pid, NULL);
    return NULL;
}

/* Each process takes a few files. The command was forked before, and keeps the user's limit. */
static struct rlimit raise_file_limit(void)
{
    struct rlimit before = {0};
    getrlimit(RLIMIT_NOFILE, &before);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){before.rlim_max, before.rlim_max});
    return before;
}

static void resume_when_window_opens(struct tracer *tracer, const struct process *process)
{
    pthread_mutex_lock(&tracer->lock);
    while (!tracer->may_resume)
        pthread_cond_wait(&tracer->changed, &tracer->lock);
    pthread_mutex_unlock(&tracer->lock);
    process_resume(tracer, process);
}

void *tracer_main(void *data)
{
    struct tracer *tracer = data;
    proc_read_status(gettid(), &tracer->own_status);
    controls_begin(tracer);
    struct rlimit file_limit = raise_file_limit();
    bool launches = tracer->setup->command_is_target;
    struct process *held = NULL;
    struct sonde_error *error = launches ? seize_command(tracer) : tracer_attach(tracer, &held);
    if (error || !launches)
        tracer_report_start(tracer, error);
    tracer_announce(tracer, &tracer->attached);
    if (!error && held)
        resume_when_window_opens(tracer, held);
    process_release(tracer, held);
    if (!error)
        tracer_report_start(tracer, follow(tracer));

    MAP_EACH (entry, &tracer->threads) {
        const struct thread *thread = map_value_pointer(entry->value);
        if (!thread->exiting)
            VECTOR_PUSH(&tracer->survivors, thread->pid);
    }
    tracer_let_go(tracer);
    controls_end(tracer);
    bell_cancel(&tracer->bell);
    if (file_limit.rlim_cur < file_limit.rlim_max)
        setrlimit(RLIMIT_NOFILE, &file_limit);
    if (!tracer->failed_to_start)
        definitions_warn(&tracer->definitions);
    tracer->handover->finished = true;
    tracer_announce(tracer, &tracer->ended);
    return NULL;
}
