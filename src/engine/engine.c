#include "engine/engine.h"

#include "engine/arming/release.h"
#include "engine/attach.h"
#include "engine/ptrace/deliveries.h"
#include "engine/samples.h"
#include "engine/serve.h"
#include "target/stop_desk.h"

#include <sched.h>
#include <sys/resource.h>

static void answer_summons(struct engine *engine)
{
    struct change *change = atomic_exchange(&engine->change, NULL);
    if (!change)
        return;
    tracer_make_change(&engine->tracer, change);
    milestones_announce(&engine->tracer.milestones, &change->done);
}

static struct sonde_error *follow(struct engine *engine)
{
    SCOPED(event_loop_free) struct event_loop loop = {.tracees = &engine->tracer.tracees};
    engine->tracer.serve_bystanders = serve_bystanders;
    SCOPED(map_free) struct map sampled = {0};
    for (;;) {
        struct tracee_event event;
        TRY(event_loop_next(&loop, &event));
        if (event.kind == TRACER_FINISHED)
            return NULL;
        if (event.kind == TRACER_SUMMONED) {
            answer_summons(engine);
            samples_interrupt(loop.tracees, &sampled);
        } else {
            samples_take(loop.tracees, &sampled, &event);
            serve_event(&engine->tracer, &event);
        }
    }
}

static struct sonde_error *seize_command(struct tracer *tracer)
{
    struct command *command = tracer->setup->command;
    if (!thread_seize(command->pid, true))
        return error_hint(error_from_errno("cannot trace %s with ptrace", command->path),
                          "Probes need ptrace. It is forbidden when kernel.yama.ptrace_scope is 2 "
                          "or 3, by some sandboxes, and under another tracer or a debugger.");
    command->traced = true;
    thread_add(&tracer->tracees, command->pid, command->pid, NULL);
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
    pthread_mutex_lock(&tracer->milestones.lock);
    while (!tracer->milestones.may_resume)
        pthread_cond_wait(&tracer->milestones.changed, &tracer->milestones.lock);
    pthread_mutex_unlock(&tracer->milestones.lock);
    process_resume(tracer, process);
}

static bool has_several_cpus(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) != 0 || CPU_COUNT(&cpus) > 1;
}

void *engine_main(void *data)
{
    struct engine *engine = data;
    struct tracer *tracer = &engine->tracer;
    proc_read_status(gettid(), &tracer->tracees.own_status);
    tracer->tracees.has_several_cpus = has_several_cpus();
    controls_begin(&tracer->tracees.controls, tracer->setup->catalog);
    struct rlimit file_limit = raise_file_limit();
    bool launches = tracer->setup->command_is_target;
    struct process *held = NULL;
    stop_desk_open(tracer->setup->stops, &tracer->milestones.summons);
    struct sonde_error *error = launches ? seize_command(tracer) : tracer_attach(tracer, &held);
    stop_desk_note_attached(tracer->setup->stops);
    if (error || !launches)
        milestones_report_start(&tracer->milestones, error);
    milestones_announce(&tracer->milestones, &tracer->milestones.attached);
    if (!error && held)
        resume_when_window_opens(tracer, held);
    milestones_announce(&tracer->milestones, &tracer->milestones.resumed);
    process_release(&tracer->tracees, held);
    if (!error)
        milestones_report_start(&tracer->milestones, follow(engine));

    MAP_EACH (entry, &tracer->tracees.threads) {
        const struct thread *thread = map_value_pointer(entry->value);
        if (!thread->exiting)
            VECTOR_PUSH(&engine->survivors, thread->pid);
    }
    stop_desk_close(tracer->setup->stops);
    tracer_let_go(tracer);
    controls_end(&tracer->tracees.controls);
    if (file_limit.rlim_cur < file_limit.rlim_max)
        setrlimit(RLIMIT_NOFILE, &file_limit);
    if (!tracer->milestones.failed_to_start)
        definitions_warn(&tracer->definitions);
    tracer->handover->finished = true;
    milestones_announce(&tracer->milestones, &tracer->milestones.ended);
    return NULL;
}

void engine_init(struct engine *engine, const struct run_setup *setup,
                 struct definitions definitions)
{
    struct tracer *tracer = &engine->tracer;
    bool unwinds = setup->options.stacks;
    INNER_SOURCES_EACH (source, &definitions.inner)
        unwinds |= source->area_size != 0;
    *engine = (struct engine){.handover = {.lock = PTHREAD_MUTEX_INITIALIZER,
                                           .readings = &tracer->definitions.readings,
                                           .incidents = INCIDENTS_INITIALIZER}};
    *tracer = (struct tracer){
        .setup = setup,
        .definitions = definitions,
        .binaries = {.catalog = setup->catalog,
                     .definition_count = definitions.capacity,
                     .unwinds = unwinds},
        .tracees = {.setup = setup,
                    .milestones = &tracer->milestones,
                    .incidents = &engine->handover.incidents},
        .milestones = {setup, .lock = PTHREAD_MUTEX_INITIALIZER,
                       .changed = PTHREAD_COND_INITIALIZER},
        .handover = &engine->handover,
    };
    deliveries_add_points(&tracer->tracees);
}

void engine_free(struct engine *engine)
{
    kept_plans_free(&engine->tracer.kept_plans);
    binaries_free(&engine->tracer.binaries);
    definitions_free(&engine->tracer.definitions);
    tracees_free(&engine->tracer.tracees);
    sonde_error_free(engine->tracer.milestones.start_error);
    VECTOR_FREE(&engine->survivors);
    VECTOR_FREE(&engine->handover.lanes);
    VECTOR_FREE(&engine->handover.slabs);
    incidents_free(&engine->handover.incidents);
    map_free(&engine->tracer.program_verdicts);
}
