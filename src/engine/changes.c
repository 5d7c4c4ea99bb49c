#include "engine/changes.h"

#include "engine/arming/commit.h"
#include "engine/arming/loading.h"
#include "engine/arming/modules.h"
#include "engine/arming/settle.h"
#include "engine/arming/tasks.h"
#include "engine/ptrace/hold.h"
#include "engine/serve.h"
typedef struct sonde_error *change_planner(struct tracer *tracer, struct process *process,
                                           struct round *round);

/* Leaves `*injector` NULL if the process ends meanwhile. */
static struct sonde_error *hold(struct tracer *tracer, struct process *process,
                                struct thread **injector)
{
    enum {
        TRIES = 100
    };
    for (unsigned i = 0; i < TRIES && process_settle(&tracer->tracees, process); i++) {
        SCOPED_FREE thread_list threads = {0};
        process_list_threads(&tracer->tracees, process, &threads);
        *injector = threads_find_injector(&threads);
        if (*injector || !threads_find_living(&threads))
            return NULL;
        process_resume(tracer, process);
    }
    return error_new("a thread would not stop");
}

static struct sonde_error *change_process(struct tracer *tracer, struct process *process,
                                          change_planner *plan)
{
    struct thread *injector = NULL;
    TRY(hold(tracer, process, &injector));
    if (!injector)
        return NULL;
    process_scan(tracer, process, injector->tid, NULL);
    SCOPED_ROUND round = process_round(tracer, process);
    struct sonde_error *error = plan(tracer, process, &round);
    if (!error)
        process_commit(tracer, injector, &round);
    process_unpin_tasks(process);
    return error;
}

static struct process *next_to_change(const struct tracer *tracer)
{
    MAP_EACH (entry, &tracer->tracees.threads) {
        struct process *process = ((struct thread *)map_value_pointer(entry->value))->process;
        if (process && process->awaits_change)
            return process;
    }
    return NULL;
}

/* What a process forks before its turn awaits the change too. */
static struct sonde_error *change_all(struct tracer *tracer, change_planner *plan)
{
    MAP_EACH (entry, &tracer->tracees.threads) {
        struct process *process = ((struct thread *)map_value_pointer(entry->value))->process;
        if (process)
            process->awaits_change = process->slabs.count;
    }
    struct sonde_error *error = NULL;
    for (struct process *process; (process = next_to_change(tracer));) {
        process_retain(process);
        error = error_first(error, change_process(tracer, process, plan));
        process->awaits_change = false;
        process_resume(tracer, process);
        process_release(&tracer->tracees, process);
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
    process_pin_tasks(tracer, process);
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

/* Names are looked up in the oldest process, and its code is decoded, before anything is stopped.
 */
static struct sonde_error *check_addition(struct tracer *tracer)
{
    const struct thread *oldest = NULL;
    MAP_EACH (entry, &tracer->tracees.threads) {
        const struct thread *thread = map_value_pointer(entry->value);
        if (thread->process && (!oldest || !thread_find(&tracer->tracees, thread->creator)))
            oldest = thread;
    }
    if (!oldest)
        return error_new("the program has ended");
    struct image *image = oldest->process->image;
    TRY(definitions_settle(&tracer->definitions, image, true));
    VECTOR_EACH (module, &image->modules) {
        struct binary *binary = (*module)->binary;
        TRY(definitions_resolve(&tracer->definitions, image, *module));
        if (binary->by_definition[tracer->definitions.list.count - 1].wants.count)
            binary_code(binary);
    }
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
