#include "source/kernel/collect/arm.h"

#include "source/kernel/collect/closer.h"
#include "source/kernel/events/variable.h"
#include "source/kernel/features/features.h"
#include "target/selection.h"

#define MOST_ATTEMPTS 8
/* Each takes some tens of milliseconds to close. */
#define MOST_TRACEPOINTS_CLOSED_HERE 16

static struct catalog *catalog_of(const struct armed *armed)
{
    return armed->plan.setup->catalog;
}

/* There is a descriptor for each event, thread and CPU. */
static void raise_file_limit(struct armed *armed)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur == limit.rlim_max)
        return;
    armed->file_limit = limit.rlim_cur;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

static void restore_file_limit(const struct armed *armed)
{
    struct rlimit limit;
    if (!armed->file_limit || getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return;
    limit.rlim_cur = armed->file_limit;
    setrlimit(RLIMIT_NOFILE, &limit);
}

static void skip(struct armed *armed, struct subscription *subscription, struct sonde_error *why)
{
    event_refuse(&armed->plan.events, subscription->event, why);
    catalog_skip(catalog_of(armed), subscription->channel.point, subscription->event->refusal);
}

static bool waits_for_exec(const struct armed *armed, const struct subscription *subscription)
{
    const struct kernel_event *event = subscription->event;
    if (!event || event->refusal || !armed->plan.setup->command_is_target)
        return false;
    return event->variable || (subscription->leader && subscription->leader->event->variable);
}

/* A program that can be loaded anywhere has no addresses until its exec. */
static void arm_at_exec(void *data)
{
    struct armed *armed = data;
    VECTOR_EACH (each, &armed->plan.subscriptions) {
        struct subscription *subscription = *each;
        if (!waits_for_exec(armed, subscription))
            continue;
        struct perf_event_attr *attr = &subscription->channel.attr;
        attr->disabled = attr->enable_on_exec = 0;
        const char *variable = subscription->event->variable;
        attr->remove_on_exec = variable != NULL;
        bool is_mistake;
        struct sonde_error *error =
            variable ? variable_in_process(variable, armed->plan.setup->command->pid, attr) : NULL;
        if (!error)
            error = subscription_open(subscription, &armed->target, armed->rings, &is_mistake);
        if (error)
            skip(armed, subscription, error);
    }
}

static struct sonde_error *find_variable(struct armed *armed, struct subscription *subscription)
{
    const struct run_setup *setup = armed->plan.setup;
    const char *name = subscription->event->variable;
    struct perf_event_attr *attr = &subscription->channel.attr;
    if (setup->command_is_target) {
        setup->command->at_exec = arm_at_exec;
        setup->command->at_exec_data = armed;
        return variable_check(name, setup->command->path, *attr);
    }
    pid_t pid = armed->target.tasks.items[0].pid;
    VECTOR_EACH (task, &armed->target.tasks) {
        if (task->pid != pid)
            return error_new("%s has another address in each process: watch one at a time", name);
    }
    attr->remove_on_exec = 1;
    return variable_in_process(name, pid, attr);
}

static void skip_all(struct armed *armed, bool counted_too, struct sonde_error *why)
{
    VECTOR_EACH (each, &armed->plan.subscriptions) {
        struct subscription *subscription = *each;
        if (subscription->event && (counted_too || subscription->delivery != DELIVERY_COUNT))
            skip(armed, subscription, error_new("%s", sonde_error_message(why)));
    }
    sonde_error_free(why);
}

static void open_rings(struct armed *armed)
{
    /* A block may be freed on another CPU than the target's. */
    bool needs_all = armed->plan.setup->selection->kernel_heap;
    SCOPED_FREE struct cpu_list online = {0};
    struct sonde_error *error = needs_all ? cpu_list_online(&online) : NULL;
    const struct cpu_list *cpus = needs_all ? &online : &armed->target.cpus;
    if (!error)
        error = rings_open(cpus, event_plan_ring_size(&armed->plan, cpus->count), &armed->rings);
    if (error)
        skip_all(armed, false, error);
    else
        event_plan_fit_rings(&armed->plan, rings_size(armed->rings));
}

/* With :S the members have no samples of their own, so they need the group. */
static bool is_in_weak_group(const struct subscription *member)
{
    const struct subscription *leader = member->leader;
    return leader && (leader->event->is_weak || member->event->is_weak) &&
           !channel_reads_group(&leader->channel);
}

/* All of it: the part that fits may fill the PMU, and then never get its turn. */
static void break_up_group(struct armed *armed, const struct subscription *leader)
{
    VECTOR_EACH (each, &armed->plan.subscriptions) {
        if ((*each)->leader != leader)
            continue;
        subscription_close(*each);
        (*each)->leader = NULL;
    }
}

static struct sonde_error *open_one(struct armed *armed, struct subscription *subscription,
                                    bool *again)
{
    const struct kernel_event *event = subscription->event;
    if (event ? event->refusal || waits_for_exec(armed, subscription) : !armed->rings)
        return NULL;
    bool is_mistake;
    struct sonde_error *error =
        subscription_open(subscription, &armed->target, armed->rings, &is_mistake);
    if (!error || is_mistake)
        return error;
    if (is_in_weak_group(subscription)) {
        sonde_error_free(error);
        break_up_group(armed, subscription->leader);
        *again = true;
    } else if (event) {
        skip(armed, subscription, error);
    } else {
        skip_all(armed, false, error);
    }
    return NULL;
}

static struct sonde_error *open_each(struct armed *armed)
{
    for (bool again = true; again;) {
        again = false;
        VECTOR_EACH (each, &armed->plan.subscriptions) {
            if (!subscription_is_open(*each))
                TRY(open_one(armed, *each, &again));
        }
    }
    return NULL;
}

/*
 * A thread that starts while we open may or may not inherit an event from its parent, so it can be
 * neither opened nor left out. We start again until none has.
 */
static struct sonde_error *open_all(struct armed *armed)
{
    for (int attempt = 1;; attempt++) {
        TRY(open_each(armed));
        if (!target_refresh(&armed->target))
            return NULL;
        if (attempt == MOST_ATTEMPTS)
            break;
        for (size_t i = armed->plan.subscriptions.count; i-- > 0;)
            subscription_close(armed->plan.subscriptions.items[i]);
        target_refresh(&armed->target);
    }
    catalog_warn_of_omission(catalog_of(armed),
                             "threads kept starting while kernel events were being opened, "
                             "so one from that moment may be missing");
    return NULL;
}

/* A table can show that a counter is not supported. Anything else leaves nothing to show. */
static struct sonde_error *check_something_works(const struct armed *armed)
{
    const struct event_plan *plan = &armed->plan;
    bool only_counters = plan->setup->options.counts_suffice;
    VECTOR_EACH (event, &plan->events) {
        if (!event->refusal)
            return NULL;
        only_counters &=
            event->attr.type != PERF_TYPE_TRACEPOINT && event->attr.type != PERF_TYPE_SOFTWARE;
    }
    if (only_counters || !plan->events.count)
        return NULL;
    const struct kernel_event *first = plan->events.items;
    return error_new("cannot open %s: %s", first->name, first->refusal);
}

/* Without any one of its tracepoints, all of its figures would be wrong. */
static struct sonde_error *check_heap_is_whole(const struct armed *armed)
{
    VECTOR_EACH (event, &armed->plan.events) {
        if (event->heap && event->refusal)
            return error_new("cannot open %s: %s", event->name, event->refusal);
    }
    return NULL;
}

static void warn_of_missing_kernel(const struct armed *armed)
{
    VECTOR_EACH (each, &armed->plan.subscriptions) {
        if ((*each)->misses_kernel && !(*each)->event->refusal)
            catalog_warn(catalog_of(armed), SONDE_WARNING_OF_KERNEL_SHARE);
    }
}

/* A table lists what was skipped, but a recording or a trace would only count it. */
static void warn_of_refusals(const struct armed *armed)
{
    const char *last_reason = "";
    VECTOR_EACH (event, &armed->plan.events) {
        if (!event->refusal || strcmp(event->refusal, last_reason) == 0)
            continue;
        last_reason = event->refusal;
        catalog_warn(catalog_of(armed), "%s%s is left out: %s", event->probe ? "a point of " : "",
                     event->name, event->refusal);
    }
}

struct sonde_error *arm(struct armed *armed, bool must_give_something)
{
    raise_file_limit(armed);
    VECTOR_EACH (each, &armed->plan.subscriptions) {
        if ((*each)->event && (*each)->event->variable)
            TRY(find_variable(armed, *each));
    }
    struct sonde_error *closed = feature_check(FEATURE_PERF_EVENTS);
    if (closed)
        skip_all(armed, true, closed);
    else if (armed->plan.side_band)
        open_rings(armed);
    TRY(open_all(armed));
    TRY(check_heap_is_whole(armed));
    warn_of_missing_kernel(armed);
    TRY(must_give_something ? check_something_works(armed) : NULL);
    if (!armed->plan.setup->options.counts_suffice)
        warn_of_refusals(armed);
    return NULL;
}

struct closing {
    VECTOR(int) descriptors;
    const struct call_strings *strings;
};

static void close_and_remove(void *data)
{
    const struct closing *closing = data;
    VECTOR_EACH (fd, &closing->descriptors)
        close(*fd);
    call_strings_remove(closing->strings);
}

/* A probe cannot be removed while it is open, and a member outliving its leader would run again. */
static int start_closer(const struct armed *armed)
{
    struct closing closing = {.strings = &armed->strings};
    size_t tracepoints = 0;
    VECTOR_EACH (each, &armed->plan.subscriptions) {
        const struct tracepoint_format *format = (*each)->event ? (*each)->event->format : NULL;
        if (!format || format->place_count || (*each)->leader || !subscription_is_open(*each))
            continue;
        tracepoints++;
        VECTOR_EACH (fd, &(*each)->descriptors) {
            if (*fd >= 0)
                VECTOR_PUSH(&closing.descriptors, *fd);
        }
    }
    int closer = -1;
    if (tracepoints > MOST_TRACEPOINTS_CLOSED_HERE)
        closer = closer_start_with_chore(closing.descriptors.items, closing.descriptors.count,
                                         close_and_remove, &closing);
    VECTOR_FREE(&closing.descriptors);
    return closer;
}

void armed_free(struct armed *armed)
{
    rings_close(armed->rings);
    int closer = start_closer(armed);
    event_plan_free(&armed->plan);
    if (closer < 0)
        call_strings_remove(&armed->strings);
    cleanup_fd(&closer);
    call_strings_free(&armed->strings);
    target_free(&armed->target);
    restore_file_limit(armed);
}
