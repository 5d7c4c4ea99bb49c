/* Adding and removing probes while the targets run. */
#include "source/probes/tracer/tracer.h"

typedef struct sonde_error *change_planner(struct tracer *tracer, struct process *process,
                                           struct round *round);

/* Holds the process. A thread that is about to take a signal cannot make system calls for us. */
static struct thread *find_injector(struct tracer *tracer, struct process *process)
{
    enum {
        TRIES = 100
    };
    for (unsigned i = 0; i < TRIES && process_settle(tracer, process); i++) {
        SCOPED_FREE thread_list threads = {0};
        process_list_threads(tracer, process, &threads);
        struct stop stop;
        VECTOR_EACH (thread, &threads)
            if (!(*thread)->duty && stop_peek((*thread)->tid, &stop) && stop_is_clean(&stop))
                return *thread;
        if (!threads.count)
            break;
        if (stop_peek(threads.items[0]->tid, &stop))
            tracer_dispatch(tracer, &stop);
    }
    return NULL;
}

static struct sonde_error *change_process(struct tracer *tracer, struct process *process,
                                          change_planner *plan)
{
    struct thread *injector = find_injector(tracer, process);
    if (!injector)
        return process->thread_count > 1 ? error_new("a thread would not stop") : NULL;
    process_scan(tracer, injector, NULL);
    SCOPED_ROUND round = process_round(tracer, process);
    TRY(plan(tracer, process, &round));
    process_commit(tracer, injector, &round);
    return NULL;
}

static struct sonde_error *change_all(struct tracer *tracer, change_planner *plan)
{
    SCOPED_VECTOR(struct thread) keepers = {0};
    struct map seen = {0};
    MAP_EACH (entry, &tracer->threads) {
        struct process *process = ((struct thread *)map_value_pointer(entry->value))->process;
        if (!process || !process->slabs.count || map_get(&seen, (uintptr_t)process))
            continue;
        map_put(&seen, (uintptr_t)process, true);
        process->thread_count++;
        VECTOR_PUSH(&keepers, (struct thread){.process = process});
    }
    map_free(&seen);
    struct sonde_error *error = NULL;
    VECTOR_EACH (keeper, &keepers) {
        error = error_first(error, change_process(tracer, keeper->process, plan));
        thread_leave_process(tracer, keeper);
    }
    return error;
}

static struct sonde_error *plan_addition(struct tracer *tracer, struct process *process,
                                         struct round *round)
{
    TRY(process_find_points(tracer, process));
    /* The first probe that follows calls needs more of them. */
    for (size_t i = 0; i < process->image->modules.count; i++)
        image_edit(process->image, i)->has_watchers = false;
    TRY(process_plan(tracer, process, round));
    round_arm_chosen_ifuncs(round, &process->memory);
    return NULL;
}

static struct sonde_error *plan_removal(struct tracer *tracer, struct process *process,
                                        struct round *round)
{
    (void)tracer;
    for (size_t i = 0; i < process->image->modules.count; i++)
        round_disarm_removed(round, i);
    return NULL;
}

/* Names are looked up in the oldest process, before anything is stopped. */
static struct sonde_error *check_addition(struct tracer *tracer)
{
    const struct thread *oldest = NULL;
    MAP_EACH (entry, &tracer->threads) {
        const struct thread *thread = map_value_pointer(entry->value);
        if (thread->process && (!oldest || !thread_find(tracer, thread->creator)))
            oldest = thread;
    }
    if (!oldest)
        return error_new("the program has ended");
    const struct image *image = oldest->process->image;
    TRY(definitions_settle(&tracer->definitions, image, true));
    VECTOR_EACH (module, &image->modules)
        TRY(definitions_resolve(&tracer->definitions, image, *module));
    return definitions_check(&tracer->definitions, image);
}

static struct sonde_error *add(struct tracer *tracer, const char *text)
{
    TRY(definitions_add(&tracer->definitions, text));
    struct sonde_error *error = check_addition(tracer);
    if (error) {
        VECTOR_LAST(&tracer->definitions.list)->withdrawn = true;
        return error;
    }
    return change_all(tracer, plan_addition);
}

void tracer_make_change(struct tracer *tracer, struct change *change)
{
    if (change->definition) {
        change->error = add(tracer, change->definition);
        return;
    }
    for (size_t i = 0; i < change->point_count; i++)
        change->removed += definitions_remove_point(&tracer->definitions, change->points[i]);
    if (change->removed)
        change->error = change_all(tracer, plan_removal);
}
