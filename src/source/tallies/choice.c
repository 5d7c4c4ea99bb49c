#include "source/tallies/choice.h"

#include "source/kernel/features/features.h"
#include "source/kernel/probes/hits.h"
#include "spec/recorded.h"
#include "target/selection.h"

typedef VECTOR(struct subscription *) subscription_list;

struct chooser {
    const struct armed *armed;
    const struct run_setup *setup;
    struct kernel_symbols *symbols;
    struct tally_choice *out;
    subscription_list all;  /* that have records */
    struct map are_decided; /* by subscription */
    bool has_system_calls;
};

static struct sonde_error *check_run(const struct armed *armed)
{
    const struct event_plan *plan = &armed->plan;
    const struct sonde_run_options *options = &plan->setup->options;
    if (!options->adds_up_in_kernel)
        return error_new("eBPF is turned off");
    if (!plan->setup->tallies->takes_hits)
        return error_new("%s needs each hit", options->within ? "--within" : "this command");
    if (plan->stacks)
        return error_new("stacks are unwound in sonde");
    if (plan->beside_probes || options->source)
        return error_new("its hits must be put in order with those of probes");
    if (options->totals_interval_ns && options->totals_interval_ns < TALLY_PERIOD_NS)
        return error_new("the interval is too short for reading eBPF's maps");
    TRY(feature_check(FEATURE_BPF));
    return is_in_first_pid_namespace()
               ? NULL
               : error_new("eBPF does not have the ids of this PID namespace");
}

/* perf gives a hit of these to the task that they are about, whichever task is running. */
static bool is_about_another_task(const struct tracepoint_format *format)
{
    return strcmp(format->system, "sched") == 0 &&
           (glob_matches("sched_wak*", format->name) || glob_matches("sched_stat_*", format->name));
}

static struct sonde_error *check_event(const struct chooser *chooser,
                                       const struct subscription *subscription)
{
    const struct kernel_event *event = subscription->event;
    if (subscription->delivery != DELIVERY_RECORDS || event->heap || !event->format ||
        (event->probe ? event->in_user_code : event->format->place_count))
        return error_new("eBPF adds up only tracepoints and kernel! probes");
    if (!chooser->armed->target.system_wide && is_about_another_task(event->format))
        return error_new("it counts for a task that is not running");
    if (!event->probe && chooser->has_system_calls && tracepoint_may_be_in_interrupt(event->format))
        return error_new("eBPF would miss the hits that interrupt it at a system call");
    if (event->levels_given)
        return error_new("it has a modifier");
    VECTOR_EACH (each, &chooser->armed->plan.subscriptions)
        if ((*each)->leader && (*each == subscription || (*each)->leader == subscription))
            return error_new("it is in a group");
    return NULL;
}

static struct sonde_error *check_pair(const struct chooser *chooser, const struct tally_task *task)
{
    if (task_has_times(task) && !chooser->setup->tallies->takes_calls)
        return error_new("these options need each call and each span");
    if (chooser->setup->options.cpus)
        return error_new("it may end on a CPU that -C leaves out");
    if (chooser->out->tasks.count == MOST_TALLIED_PAIRS)
        return error_new("eBPF pairs the hits of at most %d points", MOST_TALLIED_PAIRS);
    return check_event(chooser, task->second.subscription);
}

static struct sonde_error *add_task(struct chooser *chooser, struct tally_task task,
                                    const struct span_definition *span)
{
    task.parts = (struct parts){.pool = &chooser->out->pool, .symbols = chooser->symbols};
    TRY(check_event(chooser, task.first.subscription));
    TRY(task.kind == TALLY_OF_HITS ? NULL : check_pair(chooser, &task));
    struct sonde_error *error = task_lay_out(&task, span, chooser->setup);
    if (error)
        VECTOR_FREE(&task.parts);
    else
        VECTOR_PUSH(&chooser->out->tasks, task);
    return error;
}

/* Takes the error. With one, the tasks from `first_task` on are given up. */
static void decide(struct chooser *chooser, const subscription_list *together, size_t first_task,
                   struct sonde_error *error)
{
    struct tally_choice *out = chooser->out;
    const char *reason = error ? pool_format(&out->pool, "%s", sonde_error_message(error)) : NULL;
    for (; error && out->tasks.count > first_task; out->tasks.count--)
        VECTOR_FREE(&VECTOR_LAST(&out->tasks)->parts);
    VECTOR_EACH (each, together) {
        map_put(&chooser->are_decided, (uintptr_t)*each, true);
        if (error)
            map_put_pointer(&out->obstacles, (uintptr_t)*each, reason);
    }
    sonde_error_free(error);
}

/* It may say so of more events than the spans' relay does, and those are then copied out. */
static bool may_be_side(const struct chooser *chooser, const struct subscription *subscription,
                        size_t definition, enum span_edge edge)
{
    const struct catalog *catalog = chooser->setup->catalog;
    const struct span_side *side =
        &chooser->setup->selection->spans.all.items[definition].sides[edge];
    const uint32_t point = subscription->channel.point;
    const struct event_type *type = catalog_type(catalog, catalog_point(catalog, point)->type);
    if (side->source != SIDE_OF_EVENTS)
        return type->span_side == span_side_number(definition, edge);
    return point_is_at_place(catalog, point, side->place) ||
           (subscription->event->probe && strcmp(type->name, strchr(side->place, ':') + 1) == 0);
}

static size_t count_roles(const struct chooser *chooser, const struct subscription *subscription)
{
    size_t roles = 0;
    for (size_t i = 0; i < chooser->setup->selection->spans.all.count; i++)
        for (enum span_edge edge = SPAN_START; edge < SPAN_EDGES; edge++)
            roles += may_be_side(chooser, subscription, i, edge);
    return roles;
}

static struct sonde_error *add_span(struct chooser *chooser, size_t index,
                                    const subscription_list *sides)
{
    const struct span_definition *span = &chooser->setup->selection->spans.all.items[index];
    if (span->condition.expression)
        return error_new("its span has a condition on the duration");
    if (sides->count != SPAN_EDGES || !may_be_side(chooser, sides->items[0], index, SPAN_START) ||
        !may_be_side(chooser, sides->items[1], index, SPAN_END))
        return error_new("eBPF pairs only one event with one other");
    for (size_t i = 0; i < SPAN_EDGES; i++) {
        const struct kernel_site *site = sides->items[i]->event->probe;
        if (span->sides[i].keeps_events || count_roles(chooser, sides->items[i]) > 1)
            return error_new("an event of its span has other uses too");
        if (site && (site->entry || site->is_remembered))
            return error_new("a side of its span needs a function's entry too");
    }
    return add_task(chooser,
                    (struct tally_task){TALLY_OF_SPANS, .first.subscription = sides->items[0],
                                        .second.subscription = sides->items[1]},
                    span);
}

static void choose_span(struct chooser *chooser, size_t index)
{
    SCOPED_FREE subscription_list sides = {0};
    const size_t first_task = chooser->out->tasks.count;
    for (enum span_edge edge = SPAN_START; edge < SPAN_EDGES; edge++)
        VECTOR_EACH (each, &chooser->all)
            if (may_be_side(chooser, *each, index, edge))
                VECTOR_PUSH(&sides, *each);
    decide(chooser, &sides, first_task, add_span(chooser, index, &sides));
}

/* Adds the task of a return and its entry, and both to the list. */
static struct sonde_error *add_function(struct chooser *chooser, struct subscription *exit,
                                        subscription_list *together)
{
    const struct kernel_site *site = exit->event->probe;
    struct subscription *entry = NULL;
    VECTOR_EACH (each, &chooser->all)
        entry = (*each)->event->probe == site->entry ? *each : entry;
    VECTOR_PUSH(together, exit);
    if (!entry)
        return error_new("its entry has no probe");
    VECTOR_PUSH(together, entry);
    const struct selection *selection = chooser->setup->selection;
    if (site->is_call && (selection->system_calls.count || selection->locks))
        return error_new("it must be put in order with the program's own calls");
    if (site->is_call && chooser->armed->plan.has_graph)
        return error_new("it must be put in order with the calls of the function graph tracer");
    return add_task(chooser,
                    (struct tally_task){site->is_call ? TALLY_OF_CALLS : TALLY_OF_RETURNS,
                                        .first.subscription = entry, .second.subscription = exit},
                    NULL);
}

static bool is_decided(const struct chooser *chooser, const struct subscription *subscription)
{
    return map_get(&chooser->are_decided, (uintptr_t)subscription);
}

/* A call's own time leaves out those inside it, so eBPF takes all the calls or none. */
static void choose_calls(struct chooser *chooser)
{
    SCOPED_FREE subscription_list together = {0};
    const size_t first_task = chooser->out->tasks.count;
    struct sonde_error *error = NULL;
    VECTOR_EACH (each, &chooser->all) {
        const struct kernel_site *site = (*each)->event->probe;
        if (site && site->entry && site->is_call)
            error = error_first(error, add_function(chooser, *each, &together));
    }
    decide(chooser, &together, first_task, error);
}

static void choose_rest(struct chooser *chooser, bool as_returns)
{
    VECTOR_EACH (each, &chooser->all) {
        const struct kernel_site *site = (*each)->event->probe;
        SCOPED_FREE subscription_list together = {0};
        const size_t first_task = chooser->out->tasks.count;
        if (is_decided(chooser, *each) || (as_returns && !(site && site->entry)))
            continue;
        if (!as_returns)
            VECTOR_PUSH(&together, *each);
        struct sonde_error *error =
            as_returns ? add_function(chooser, *each, &together)
            : site && site->is_remembered
                ? error_new("its return has no probe")
                : add_task(chooser, (struct tally_task){.first.subscription = *each}, NULL);
        decide(chooser, &together, first_task, error);
    }
}

void tallies_choose(const struct armed *armed, struct kernel_symbols *symbols,
                    struct tally_choice *out)
{
    struct chooser chooser = {armed, armed->plan.setup, symbols, .out = out};
    VECTOR_EACH (each, &armed->plan.subscriptions) {
        const struct kernel_event *event = (*each)->event;
        if (!event || (*each)->delivery != DELIVERY_RECORDS || !subscription_is_open(*each))
            continue;
        VECTOR_PUSH(&chooser.all, *each);
        chooser.has_system_calls |= event->format && tracepoint_is_system_call(event->format);
    }
    struct sonde_error *obstacle = chooser.all.count ? check_run(armed) : NULL;
    if (obstacle) {
        decide(&chooser, &chooser.all, 0, obstacle);
    } else {
        for (size_t i = 0; i < chooser.setup->selection->spans.all.count; i++)
            choose_span(&chooser, i);
        choose_calls(&chooser);
        choose_rest(&chooser, true);
        choose_rest(&chooser, false);
    }
    VECTOR_FREE(&chooser.all);
    map_free(&chooser.are_decided);
}

void tally_choice_free(struct tally_choice *choice)
{
    VECTOR_EACH (task, &choice->tasks)
        VECTOR_FREE(&task->parts);
    VECTOR_FREE(&choice->tasks);
    map_free(&choice->obstacles);
    pool_free(&choice->pool);
}
