#include "source/kernel/source.h"

#include "base/clock.h"
#include "source/background.h"
#include "source/kernel/collect/arm.h"
#include "source/kernel/collect/lookouts.h"
#include "source/kernel/decode/decoder.h"
#include "source/kernel/decode/sleepers.h"
#include "source/kernel/events/variable.h"
#include "source/kernel/features/features.h"
#include "source/kernel/graph/graph.h"
#include "source/kernel/heap/heap.h"
#include "source/kernel/images/images.h"
#include "source/kernel/probes/hits.h"
#include "source/kernel/probes/inline.h"
#include "source/kernel/system/dynamic.h"
#include "source/wall/wait_stacks.h"
#include "stream/names.h"
#include "target/selection.h"
#include "target/stub_log.h"

/*
 * A record is stamped a moment before it is in its ring. One that is later than this still keeps
 * its place among its own thread's events, since that thread does nothing until it is written.
 */
#define SLACK_NS (2 * NS_PER_MS)
#define TARGET_CHECK_NS (10 * NS_PER_MS)
#define RECORDS_A_BATCH 8192

struct kernel_source {
    struct source source;
    const struct run_setup *setup;
    struct armed armed;
    struct inline_probes *probes;
    struct graph *graph; /* NULL if every probe is a kprobe or a uprobe */
    struct perf_decoder decoder;
    struct sleepers sleepers;
    struct lookouts *lookouts; /* or NULL */
    uint32_t frames_seen;
    adder_factory *make_adder;
    struct kernel_adder *adder; /* or NULL */
    VECTOR(struct total) totals;
    uint64_t totals_read;
    uint64_t target_checked;
    _Atomic uint64_t stopped_at;
    uint64_t wall_clock_read; /* the elapsed time that totals have covered */
    atomic_bool stopped;
};

static struct kernel_source *kernel_of(struct source *source)
{
    return CONTAINER_OF(source, struct kernel_source, source);
}

static void learn_process(struct kernel_source *kernel, pid_t pid)
{
    tasks_read_names(&kernel->decoder.tasks, pid);
    if (kernel->armed.plan.needs_mappings)
        tasks_read_mappings(&kernel->decoder.tasks, pid);
    if (kernel->lookouts &&
        space_has_python(tasks_thread(&kernel->decoder.tasks, pid, pid, 0)->process->space))
        lookouts_begin(kernel->lookouts);
}

static void learn_target(struct kernel_source *kernel)
{
    if (kernel->armed.target.system_wide) {
        SCOPED_FOLDER entries = folder_list("/proc");
        for (size_t i = 0; i < entries.count; i++) {
            pid_t pid = (pid_t)strtol(entries.names[i], NULL, 10);
            if (pid)
                learn_process(kernel, pid);
        }
        return;
    }
    pid_t last = 0;
    VECTOR_EACH (task, &kernel->armed.target.tasks) {
        if (task->pid != last)
            learn_process(kernel, task->pid);
        last = task->pid;
    }
}

/*
 * A witness starts after its probe and stops before it, so that it sees no hit more. So do the
 * heap's allocations, with its frees.
 */
static void enable_all(struct kernel_source *kernel, bool enable)
{
    VECTOR_EACH (each, &kernel->armed.plan.subscriptions) {
        if (!enable && ((*each)->witnessed || (*each)->channel.samples == SAMPLES_OF_ALLOCATIONS))
            subscription_enable(*each, false);
    }
    VECTOR_EACH (each, &kernel->armed.plan.subscriptions)
        subscription_enable(*each, enable);
}

/* A program that has Python in it under another name is known by the first frame that is named. */
static struct python_stack *take_look(void *data, const struct perf_record *sample)
{
    struct kernel_source *kernel = data;
    const struct catalog *catalog = kernel->setup->catalog;
    for (; kernel->frames_seen < catalog_frame_end(catalog); kernel->frames_seen++)
        if (catalog_frame(catalog, kernel->frames_seen)->flags & FRAME_OF_INTERPRETER)
            lookouts_begin(kernel->lookouts);
    return lookouts_take(kernel->lookouts, sample);
}

static struct sonde_error *kernel_attach(struct source *source)
{
    struct kernel_source *kernel = kernel_of(source);
    const struct run_setup *setup = kernel->setup;
    TRY(arm(&kernel->armed, !kernel->armed.plan.beside_probes && !kernel->graph));
    if (kernel->graph)
        TRY(graph_connect(kernel->graph, &kernel->armed));
    kernel->adder = kernel->make_adder(&kernel->armed, &kernel->decoder);
    kernel->lookouts = lookouts_new(&kernel->armed);
    kernel->decoder.take_look = kernel->lookouts ? take_look : NULL;
    kernel->decoder.look_data = kernel;
    if (setup->command_is_target) {
        tasks_rename(&kernel->decoder.tasks, setup->command->pid, setup->command->pid,
                     path_file_name(setup->command->path));
        return NULL;
    }
    /* In this order, no change falls between what /proc says and what the records do. */
    if (kernel->armed.rings) {
        subscription_enable(kernel->armed.plan.side_band, true);
        learn_target(kernel);
    }
    return NULL;
}

/* The point of the departures from a CPU and the returns, or 0 if those are not events. */
static uint32_t switch_point(const struct kernel_source *kernel)
{
    VECTOR_EACH (each, &kernel->armed.plan.subscriptions)
        if ((*each)->channel.switches == SWITCHES_AS_THEY_ARE && subscription_is_open(*each))
            return (*each)->channel.switch_point;
    return 0;
}

/* A command's events are enabled by its exec. */
static void kernel_open_window(struct source *source)
{
    struct kernel_source *kernel = kernel_of(source);
    graph_enable(kernel->graph, true);
    if (kernel->adder)
        kernel->adder->operations->start(kernel->adder);
    if (kernel->setup->command_is_target)
        return;
    enable_all(kernel, true);
    if (kernel->armed.target.system_wide)
        catalog_set_property(kernel->setup->catalog, PROPERTY_SEES_RETURNS,
                             kernel->setup->options.cpus ? "0" : "1");
    if (!kernel->armed.target.system_wide && switch_point(kernel))
        VECTOR_EACH (task, &kernel->armed.target.tasks)
            sleepers_look_at(&kernel->sleepers, task->pid, task->tid);
}

/* Much of what a process had in the kernel is freed only a moment after its end. */
static void see_last_frees(struct kernel_source *kernel)
{
    const struct command *command = kernel->setup->command;
    if (!kernel->decoder.heap ||
        !(target_is_gone(&kernel->armed.target) || (command && command->ended)))
        return;
    VECTOR_EACH (each, &kernel->armed.plan.subscriptions) {
        if ((*each)->channel.samples == SAMPLES_OF_ALLOCATIONS)
            subscription_enable(*each, false);
    }
    wait_for_deferred_frees();
}

static void kernel_stop(struct source *source)
{
    struct kernel_source *kernel = kernel_of(source);
    if (!kernel->stopped) {
        graph_enable(kernel->graph, false);
        if (kernel->adder)
            kernel->adder->operations->stop(kernel->adder);
        see_last_frees(kernel);
        enable_all(kernel, false);
        kernel->stopped_at = clock_now();
    }
    kernel->stopped = true;
}

/* Returns whether all that happened up to `limit` is decoded. */
static bool decode_until(struct kernel_source *kernel, uint64_t limit)
{
    if (!kernel->armed.rings)
        return true;
    bool drained = rings_drain(kernel->armed.rings);
    struct queued_record *records[RECORDS_A_BATCH];
    uint64_t looked_at = lookouts_progress(kernel->lookouts);
    size_t count =
        rings_take(kernel->armed.rings, MIN(limit, looked_at), records, COUNT_OF(records));
    for (size_t i = 0; i < count; i++) {
        struct cursor bytes = cursor_over(records[i]->bytes, records[i]->size);
        if (records[i]->channel)
            perf_decoder_add(&kernel->decoder, records[i]->channel, bytes);
        else
            graph_decode(kernel->graph, &kernel->decoder, bytes);
        free(records[i]);
    }
    return drained && looked_at >= limit && count < COUNT_OF(records);
}

static struct total total_of(struct subscription *subscription)
{
    const struct kernel_event *event = subscription->event;
    struct reading reading = subscription_read(subscription);
    struct total total = {subscription->channel.point, reading.count, 0, 0};
    if (event->scale > 0)
        total.count = (uint64_t)((double)reading.count * event->scale);
    /* Only what competes for a PMU's counters is ever multiplexed. */
    uint32_t type = event->attr.type;
    if (type != PERF_TYPE_SOFTWARE && type != PERF_TYPE_TRACEPOINT &&
        type != PERF_TYPE_BREAKPOINT) {
        total.enabled_ns = reading.enabled_ns;
        total.running_ns = reading.running_ns;
    }
    return total;
}

static uint64_t read_wall_clock(struct kernel_source *kernel)
{
    uint64_t now = kernel->stopped ? kernel->stopped_at : clock_now();
    uint64_t before = kernel->wall_clock_read;
    kernel->wall_clock_read = MAX(before, now - MIN(now, kernel->setup->start_ns));
    return kernel->wall_clock_read - before;
}

static void read_totals(struct kernel_source *kernel)
{
    uint64_t elapsed = read_wall_clock(kernel);
    VECTOR_EACH (each, &kernel->armed.plan.subscriptions) {
        struct channel *channel = &(*each)->channel;
        if (!subscription_is_open(*each) || (*each)->witnessed)
            continue;
        if ((*each)->event && (*each)->event->is_wall_clock) {
            VECTOR_PUSH(&kernel->totals, (struct total){.point = channel->point, .count = elapsed});
        } else if ((*each)->delivery == DELIVERY_COUNT) {
            VECTOR_PUSH(&kernel->totals, total_of(*each));
        } else if (channel->tallies) {
            VECTOR_PUSH(&kernel->totals,
                        (struct total){.point = channel->point, .count = channel->tally});
            channel->tally = 0;
        }
    }
}

static bool totals_are_due(struct kernel_source *kernel, uint64_t time)
{
    uint64_t interval = kernel->setup->options.totals_interval_ns, start = kernel->setup->start_ns;
    if (!interval || time < start || (time - start) / interval <= kernel->totals_read)
        return false;
    kernel->totals_read = (time - start) / interval;
    return true;
}

/* Since Linux 6.0. */
static bool events_count_losses(const struct event_plan *plan)
{
    return plan->side_band && (plan->side_band->channel.attr.read_format & PERF_FORMAT_LOST);
}

/* A ring's note of a loss covers all its events and comes late; an event's own count is exact. */
static uint64_t count_losses(struct kernel_source *kernel)
{
    const struct event_plan *plan = &kernel->armed.plan;
    uint64_t recorded = kernel->decoder.lost, lost = kernel->decoder.lost_samples;
    kernel->decoder.lost = kernel->decoder.lost_samples = 0;
    if (!events_count_losses(plan))
        return recorded + lost;
    VECTOR_EACH (each, &plan->subscriptions) {
        uint64_t own = (*each)->delivery == DELIVERY_COUNT ? 0 : subscription_read(*each).lost;
        if ((*each)->event)
            lost += own;
        else if (own)
            catalog_warn_of_omission(
                kernel->setup->catalog,
                "the kernel dropped some records that name threads, code and stacks");
    }
    return lost;
}

/* At the end of a run: the hits that a witness counted and its probe did not. */
static uint64_t count_oversized_hits(const struct kernel_source *kernel)
{
    uint64_t lost = 0;
    VECTOR_EACH (each, &kernel->armed.plan.subscriptions) {
        struct subscription *witness = *each, *probe = witness->witnessed;
        if (!probe || !subscription_is_open(probe))
            continue;
        subscription_read(probe);
        uint64_t hits = subscription_read(witness).count;
        if (hits <= probe->reported.count)
            continue;
        lost += hits - probe->reported.count;
        catalog_warn(kernel->setup->catalog,
                     "the kernel dropped hits of %s: their strings were too long for a record",
                     probe->event->name);
    }
    return lost;
}

static void skip_unscheduled(const struct kernel_source *kernel)
{
    VECTOR_EACH (each, &kernel->armed.plan.subscriptions) {
        const struct reading *seen = &(*each)->reported;
        if ((*each)->delivery == DELIVERY_COUNT && !seen->running_ns &&
            (seen->enabled_ns || (*each)->channel.attr.pinned) && !kernel->setup->options.cgroup)
            catalog_skip(kernel->setup->catalog, (*each)->channel.point,
                         "not counted: the PMU never had a counter free for it. Ask for fewer "
                         "events, or: sysctl kernel.nmi_watchdog=0");
    }
}

static void watch_target(struct kernel_source *kernel, uint64_t now)
{
    if (kernel->stopped || now - kernel->target_checked < TARGET_CHECK_NS)
        return;
    kernel->target_checked = now;
    if (target_is_gone(&kernel->armed.target))
        kernel_stop(&kernel->source);
}

static struct sonde_error *kernel_read(struct source *source, struct batch *out)
{
    struct kernel_source *kernel = kernel_of(source);
    struct perf_decoder *decoder = &kernel->decoder;
    if (kernel->sleepers.all.count) {
        decoder->floor = MAX(decoder->floor, kernel->setup->start_ns);
        sleepers_emit(&kernel->sleepers, decoder, switch_point(kernel),
                      kernel->armed.plan.stacks && kernel->armed.plan.needs_mappings);
    }
    uint64_t now = clock_now();
    watch_target(kernel, now);
    uint64_t limit = kernel->armed.rings ? now - SLACK_NS : now;
    bool stopped = kernel->stopped;
    struct kernel_adder *adder = kernel->adder;
    if (adder)
        limit = MIN(limit, stopped ? kernel->stopped_at : adder->due);
    bool caught_up = decode_until(kernel, stopped ? UINT64_MAX : limit);
    if (caught_up)
        decoder->floor = MAX(decoder->floor, limit);
    out->last = stopped && caught_up;

    kernel->totals.count = 0;
    if (out->last || totals_are_due(kernel, decoder->floor))
        read_totals(kernel);
    if (out->last || decoder->lost)
        out->lost = count_losses(kernel);
    out->lost += graph_take_losses(kernel->graph, out->last);
    if (adder && caught_up && (stopped || limit == adder->due))
        TRY(adder->operations->give(adder, stopped, &out->lost));
    if (out->last) {
        out->lost += count_oversized_hits(kernel);
        if (kernel->armed.rings && !events_count_losses(&kernel->armed.plan) &&
            rings_were_full(kernel->armed.rings))
            catalog_warn_of_omission(kernel->setup->catalog,
                                     "a ring was full at the end of the run, and this kernel does "
                                     "not say how many events it dropped then");
        perf_decoder_finish(decoder);
        lookouts_warn(kernel->lookouts);
        kernel_heap_finish(decoder);
        skip_unscheduled(kernel);
        inline_probes_report_misses(kernel->probes);
    }
    perf_decoder_give(decoder, out);
    out->totals = kernel->totals.items;
    out->total_count = kernel->totals.count;
    out->watermark = decoder->floor;
    return NULL;
}

static void kernel_list_processes(struct source *source, pid_list *out)
{
    MAP_EACH (entry, &kernel_of(source)->decoder.tasks.threads) {
        const struct seen_thread *thread = map_value_pointer(entry->value);
        if (!thread->has_ended)
            VECTOR_PUSH(out, thread->process->pid);
    }
}

static void kernel_destroy(struct source *source)
{
    struct kernel_source *kernel = kernel_of(source);
    if (kernel->adder)
        kernel->adder->operations->destroy(kernel->adder);
    lookouts_free(kernel->lookouts);
    armed_free(&kernel->armed);
    graph_free(kernel->graph);
    kernel_heap_free(&kernel->decoder);
    perf_decoder_free(&kernel->decoder);
    inline_probes_free(kernel->probes);
    VECTOR_FREE(&kernel->sleepers.all);
    VECTOR_FREE(&kernel->totals);
    free(kernel);
}

static const struct source_operations kernel_operations = {
    .attach = kernel_attach,
    .open_window = kernel_open_window,
    .close_window = kernel_stop,
    .read = kernel_read,
    .stop = kernel_stop,
    .list_processes = kernel_list_processes,
    .destroy = kernel_destroy,
};

static bool names_no_source(const struct run_setup *setup)
{
    const struct sonde_run_options *options = &setup->options;
    return !options->events && !options->probes && !options->probe_files && !options->spans &&
           !options->source && !setup->guest;
}

static size_t count_our_probes(const struct run_setup *setup)
{
    size_t count = 0;
    VECTOR_EACH (probe, &setup->probes->probes)
        count += run_is_system_wide(setup) || probe_is_for_kernel(*probe);
    return count;
}

static void offer_to_graph(void *data, struct kernel_symbols *symbols, struct plain_point *points,
                           size_t count)
{
    struct kernel_source *kernel = data;
    kernel->graph = graph_take(&kernel->armed, symbols, points, count);
    kernel->armed.plan.has_graph = kernel->graph != NULL;
}

static struct sonde_error *choose_events(struct kernel_source *kernel)
{
    const struct run_setup *setup = kernel->setup;
    struct event_plan *plan = &kernel->armed.plan;
    if (names_no_source(setup))
        TRY(event_plan_add_default_events(plan));
    if (setup->options.switches)
        TRY(event_list_parse(&plan->events, SWITCHES_EVENT, NULL));
    if (setup->selection->kernel_heap)
        TRY(kernel_heap_add(setup, &plan->events, &kernel->decoder));
    VECTOR_EACH (given, &setup->selection->kernel_events)
        TRY(event_list_parse(&plan->events, given->names, given->filter));
    VECTOR_EACH (event, &plan->events)
        TRY(variable_find_if_in_kernel(event, run_is_system_wide(setup)));
    call_strings_add(&kernel->armed.strings, plan);
    if (!count_our_probes(setup))
        return NULL;
    return inline_probes_add(setup, &plan->events, offer_to_graph, kernel, &kernel->probes);
}

static struct object *open_module(const char *module)
{
    struct object *object = NULL;
    sonde_error_free(kernel_module_open(&(struct kernel_choice){0}, module, &object));
    return object;
}

static struct sonde_error *name_frames_from_image(struct kernel_source *kernel)
{
    const char *path = kernel->setup->options.vmlinux;
    struct object *vmlinux = NULL;
    if (!path || !kernel->armed.plan.needs_mappings)
        return NULL;
    TRY(kernel_image_open(&(struct kernel_choice){.vmlinux = path}, &vmlinux));
    kernel_symbols_use_images(kernel->decoder.places.kernel, vmlinux, open_module);
    return NULL;
}

static bool every_hit_is_an_event(const struct run_setup *setup)
{
    VECTOR_EACH (probe, &setup->probes->probes) {
        if ((*probe)->condition && !probe_is_for_kernel(*probe))
            return false;
    }
    return !setup->selection->heap && !setup->options.lossy;
}

static struct channel *find_channel(void *armed, uint64_t id)
{
    return rings_channel(((struct armed *)armed)->rings, id);
}

static struct sonde_error *prepare(struct kernel_source *kernel)
{
    const struct run_setup *setup = kernel->setup;
    if (setup->options.frequency && setup->options.period)
        return error_new("-F and -c both say how often to sample: give one of them");
    TRY(target_find(setup, &kernel->armed.target));
    if (run_is_system_wide(setup)) {
        TRY(feature_check(FEATURE_SYSTEM_WIDE));
        kernel->decoder.quiet_pid = getpid();
    }
    dynamic_clear_stale();
    TRY(choose_events(kernel));
    event_plan_subscribe(&kernel->armed.plan);
    if (kernel->armed.plan.beside_probes && kernel->armed.plan.side_band) {
        kernel->decoder.stubs = setup->stubs;
        setup->stubs->has_reader = true;
        setup->stubs->lends_stacks = kernel->armed.plan.stacks && every_hit_is_an_event(setup);
    }
    return name_frames_from_image(kernel);
}

struct sonde_error *kernel_source_create(const struct run_setup *setup, adder_factory *make_adder,
                                         struct source **out)
{
    const struct selection *selection = setup->selection;
    if (selection->heap && run_is_system_wide(setup))
        return error_hint(error_new("heap cannot be traced with -a, -C or -G"),
                          "Give it a command, or processes with -p.");
    size_t our_probes = count_our_probes(setup);
    if (!names_no_source(setup) && !selection->kernel_events.count && !our_probes &&
        !setup->options.switches && !selection->kernel_heap)
        return NULL;

    struct kernel_source *kernel = NEW(struct kernel_source);
    kernel->source.operations = &kernel_operations;
    kernel->setup = setup;
    kernel->make_adder = make_adder;
    kernel->armed.plan = (struct event_plan){
        .setup = setup,
        .stacks = setup->options.stacks,
        .beside_probes = selection->heap || our_probes < setup->probes->probes.count,
    };
    perf_decoder_init(&kernel->decoder, setup->catalog, true);
    namer_wait_for_names(kernel->decoder.tasks.namer, setup->late_names);
    kernel->decoder.probes = &kernel_probe_handler;
    kernel->decoder.find_channel = find_channel;
    kernel->decoder.owner = &kernel->armed;
    struct sonde_error *error = prepare(kernel);
    if (error)
        kernel_destroy(&kernel->source);
    else if (kernel->armed.plan.lacks_wait_stacks)
        *out = source_in_background(source_with_wait_stacks(&kernel->source, setup));
    else
        *out =
            kernel->armed.plan.side_band ? source_in_background(&kernel->source) : &kernel->source;
    return error;
}
