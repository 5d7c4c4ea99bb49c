#include "source/probes/probes.h"

#include "base/clock.h"
#include "base/thread.h"
#include "engine/engine.h"
#include "engine/reader/reader.h"
#include "source/heap/heap.h"
#include "source/locks/locks.h"
#include "source/resources/resources.h"
#include "source/system_calls/system_calls.h"
#include "target/selection.h"

struct probes {
    struct source source;
    struct engine engine;
    struct reader *reader;
    pthread_t thread;
    bool is_running;
};

static struct probes *probes_of(struct source *source)
{
    return CONTAINER_OF(source, struct probes, source);
}

static struct milestones *milestones_of(struct probes *probes)
{
    return &probes->engine.tracer.milestones;
}

/* A loader can fill its ring before the program starts, so the rings are read meanwhile. */
static struct sonde_error *await(struct probes *probes, const bool *flag)
{
    struct milestones *milestones = milestones_of(probes);
    pthread_mutex_lock(&milestones->lock);
    while (!*flag) {
        struct timespec until = timespec_of(clock_now() + 2 * NS_PER_MS);
        if (pthread_cond_clockwait(&milestones->changed, &milestones->lock, CLOCK_MONOTONIC,
                                   &until) != 0)
            reader_read_ahead(probes->reader);
    }
    struct sonde_error *error = milestones->started ? TAKE(milestones->start_error) : NULL;
    pthread_mutex_unlock(&milestones->lock);
    return error;
}

static void probes_stop(struct source *source)
{
    struct probes *probes = probes_of(source);
    if (!probes->is_running)
        return;
    milestones_of(probes)->must_stop = true;
    milestones_announce(milestones_of(probes), &milestones_of(probes)->may_resume);
    bell_ring(&milestones_of(probes)->summons);
    pthread_join(probes->thread, NULL);
    probes->is_running = false;
}

static struct sonde_error *probes_attach(struct source *source)
{
    struct probes *probes = probes_of(source);
    TRY(thread_start(&probes->thread, engine_main, &probes->engine));
    probes->is_running = true;
    return await(probes, &milestones_of(probes)->attached);
}

static void probes_open_window(struct source *source)
{
    struct probes *probes = probes_of(source);
    if (!probes->engine.tracer.setup->command_is_target)
        reader_open_window(probes->reader);
    milestones_announce(milestones_of(probes), &milestones_of(probes)->may_resume);
}

static void probes_close_window(struct source *source)
{
    struct probes *probes = probes_of(source);
    milestones_of(probes)->must_stop = true;
    reader_close_window(probes->reader);
}

static void probes_list_processes(struct source *source, pid_list *out)
{
    VECTOR_EACH (pid, &probes_of(source)->engine.survivors)
        VECTOR_PUSH(out, *pid);
}

static struct sonde_error *probes_await_start(struct source *source)
{
    struct probes *probes = probes_of(source);
    TRY(await(probes, &milestones_of(probes)->resumed));
    return await(probes, &milestones_of(probes)->started);
}

static struct sonde_error *probes_read(struct source *source, struct batch *out)
{
    reader_read(probes_of(source)->reader, out);
    return NULL;
}

static void ask_for(struct probes *probes, struct change *change)
{
    struct milestones *milestones = milestones_of(probes);
    pthread_mutex_lock(&milestones->lock);
    probes->engine.change = change;
    bell_ring(&milestones->summons);
    while (!change->done && !milestones->ended)
        pthread_cond_wait(&milestones->changed, &milestones->lock);
    probes->engine.change = NULL;
    pthread_mutex_unlock(&milestones->lock);
}

static struct sonde_error *probes_add(struct source *source, const char *definition)
{
    struct change change = {.definition = definition};
    ask_for(probes_of(source), &change);
    return change.done ? change.error : error_new("the program has ended");
}

static size_t probes_remove(struct source *source, const uint32_t *points, size_t count)
{
    struct change change = {.points = points, .point_count = count};
    ask_for(probes_of(source), &change);
    sonde_error_free(change.error);
    return change.error ? 0 : change.removed;
}

static void probes_destroy(struct source *source)
{
    struct probes *probes = probes_of(source);
    probes_stop(source);
    reader_free(probes->reader);
    engine_free(&probes->engine);
    free(probes);
}

static const struct source_operations probes_operations = {
    .attach = probes_attach,
    .await_start = probes_await_start,
    .open_window = probes_open_window,
    .close_window = probes_close_window,
    .list_processes = probes_list_processes,
    .read = probes_read,
    .stop = probes_stop,
    .destroy = probes_destroy,
    .add_probe = probes_add,
    .remove_points = probes_remove,
};

static struct source *source_with(const struct run_setup *setup, struct definitions definitions)
{
    struct probes *probes = NEW(struct probes);
    probes->source.operations = &probes_operations;
    engine_init(&probes->engine, setup, definitions);
    probes->reader = reader_new(setup, &probes->engine.handover, &definitions);
    return &probes->source;
}

struct sonde_error *probes_source_new(const struct run_setup *setup, struct source **out)
{
    const struct selection *selection = setup->selection;
    bool watches = selection->signals || selection->processes || selection->crashes;
    if (watches && run_is_system_wide(setup))
        return error_hint(error_new("signals, processes and crash follow a command or -p, not the "
                                    "whole system"),
                          "For that, use -e signal:signal_deliver or -e sched:sched_process_exec.");
    struct inner_sources inner = {0};
    struct sonde_error *error = heap_add_source(setup, &inner);
    error = error ? error : locks_add_source(setup, &inner);
    error = error ? error : system_calls_add_source(setup, &inner);
    error = error ? error : descriptors_add_source(setup, &inner);
    error = error ? error : mappings_add_source(setup, &inner);
    if (error) {
        INNER_SOURCES_CALL(&inner, free);
        return error;
    }
    if (setup->guest && setup->guest->source) {
        inner.all[setup->guest->source->id] = setup->guest->source;
        inner.count++;
    }
    struct definitions definitions;
    definitions_init(&definitions, setup, inner);
    if ((!definitions.list.count && !inner.count && !watches) || run_is_system_wide(setup)) {
        definitions_free(&definitions);
        return NULL;
    }
    *out = source_with(setup, definitions);
    return NULL;
}

struct source *probes_source_empty(const struct run_setup *setup)
{
    struct definitions definitions;
    definitions_init(&definitions, setup, (struct inner_sources){0});
    return source_with(setup, definitions);
}
