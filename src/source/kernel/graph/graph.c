#include "source/kernel/graph/graph.h"

#include "source/kernel/graph/buffers.h"
#include "source/kernel/graph/functions.h"
#include "source/kernel/probes/hits.h"

#include <fnmatch.h>
#include <stdatomic.h>

/* The kernel keeps this many open calls of a thread, and since Linux 6.10 more. */
#define LEAST_ROOM_FOR_CALLS 50
/* Only a kernel that can run the tracer in an instance has this function. */
#define SIGN_OF_INSTANCES "allocate_fgraph_ops"

/* The hit of a kprobe gets its time inside these, so its call could not nest among theirs. */
static const char *const around_kprobes[] = {
    "perf_*",      "__perf_*",        "*kprobe*",        "*kretprobe*",
    "*rethook*",   "*_pre_handler",   "read_hpet",       "acpi_pm_read*",
    "kvm_clock_*", "*_clocksource_*", "read_hv_clock_*",
};

/* One end of a point, in the form that the hits of kprobes are handled in. */
struct side {
    struct kernel_site site;
    struct channel channel;
    struct side *next; /* of the same function */
};

/* The exits are in the opposite order, so that the calls of two points on one function nest. */
struct hooked_function {
    struct side *entries, *exits;
};

struct graph {
    const struct target *target;
    struct kernel_symbols *symbols;
    struct tracer tracer;
    struct graph_buffers *buffers;
    struct pool pool;
    struct map functions; /* by their starts, and by the addresses of their hooks */
    struct map too_deep;  /* by thread: its last such count, plus one */
    bool has_begun;       /* a command's calls count from its exec */
    bool has_gaps, has_new_gap;
    atomic_bool was_disturbed;
    uint64_t lost, overwritten;
};

static struct catalog *catalog_of(const struct graph *graph)
{
    return graph->target->setup->catalog;
}

static struct side *new_side(struct graph *graph, const struct plain_point *point)
{
    struct side *side = POOL_NEW(&graph->pool, struct side);
    side->site = (struct kernel_site){
        .point = point->point, .is_call = point->trigger == TRIGGER_CALL, .in_kernel = true};
    side->channel = (struct channel){.point = point->point, .probe = &side->site};
    return side;
}

static void add_point(struct graph *graph, const struct plain_point *point)
{
    struct hooked_function *function = map_get_pointer(&graph->functions, point->address);
    if (!function) {
        function = POOL_NEW(&graph->pool, struct hooked_function);
        map_put_pointer(&graph->functions, point->address, function);
    }
    struct side *entry = point->trigger != TRIGGER_RETURN ? new_side(graph, point) : NULL;
    if (entry) {
        entry->site.is_remembered = entry->site.is_call;
        struct side **end = &function->entries;
        while (*end)
            end = &(*end)->next;
        *end = entry;
    }
    if (point->trigger != TRIGGER_HIT) {
        struct side *exit = new_side(graph, point);
        exit->site.entry = entry ? &entry->site : NULL;
        exit->next = function->exits;
        function->exits = exit;
    }
}

static bool has_kprobe_calls(const struct event_list *events)
{
    VECTOR_EACH (event, events) {
        if (event->probe && event->probe->is_call)
            return true;
    }
    return false;
}

static void skip_calls_around_kprobes(struct graph *graph, struct plain_point *points, size_t count)
{
    for (struct plain_point *each = points; each < points + count; each++) {
        const char *name = catalog_point(catalog_of(graph), each->point)->symbol;
        for (size_t i = 0; name && each->trigger == TRIGGER_CALL && i < COUNT_OF(around_kprobes);
             i++)
            each->is_taken |= fnmatch(around_kprobes[i], name, 0) == 0;
        if (each->is_taken)
            catalog_skip(catalog_of(graph), each->point,
                         "the kprobes of this run's other calls may run inside it");
    }
}

static struct sonde_error *start(struct graph *graph, struct armed *armed,
                                 const struct plain_point *points, enum hook *hooks, size_t count)
{
    if (armed->plan.stacks)
        return error_new("ftrace's graph has no stacks for -g");
    struct tracer *tracer = &graph->tracer;
    TRY(tracer_borrow(tracer, kernel_symbol_named(graph->symbols, SIGN_OF_INSTANCES) != NULL));
    TRY(tracer_follow(tracer, &armed->target));
    SCOPED(function_list_free) struct function_list list = {0};
    TRY(function_list_read(&list, tracer->root, graph->symbols));
    for (size_t i = 0; i < count; i++)
        hooks[i] =
            points[i].address ? function_list_choose(&list, points[i].address) : HOOK_IN_DOUBT;
    TRY(function_list_apply(&list, tracer));
    TRY(tracer_set(tracer, "current_tracer", "function_graph"));
    return graph_buffers_open(tracer, &armed->target.cpus, &graph->buffers);
}

struct graph *graph_take(struct armed *armed, struct kernel_symbols *symbols,
                         struct plain_point *points, size_t count)
{
    struct graph *graph = NEW(struct graph);
    *graph = (struct graph){.target = &armed->target,
                            .symbols = symbols,
                            .tracer.closer = -1,
                            .has_begun = !armed->plan.setup->command_is_target};
    SCOPED_FREE enum hook *hooks = NEW_ARRAY(enum hook, count);
    struct sonde_error *error = start(graph, armed, points, hooks, count);
    if (error) {
        const char *reason = sonde_error_message(error);
        catalog_warn(catalog_of(graph),
                     "%zu kernel functions get a kprobe each, which is slow to remove, since %.*s",
                     count, (int)strcspn(reason, "\n"), reason);
        sonde_error_free(error);
        graph_free(graph);
        return NULL;
    }
    if (has_kprobe_calls(&armed->plan.events))
        skip_calls_around_kprobes(graph, points, count);
    for (size_t i = 0; i < count; i++) {
        if (points[i].is_taken)
            continue;
        points[i].is_taken = hooks[i] != HOOK_IN_DOUBT;
        if (hooks[i] == HOOK_THERE)
            add_point(graph, &points[i]);
        else if (hooks[i] == HOOK_NONE)
            catalog_skip(catalog_of(graph), points[i].point, "ftrace has no hook in this function");
    }
    if (armed->plan.beside_probes)
        catalog_warn(catalog_of(graph), "the kernel's calls include those that sonde's own code in "
                                        "the program causes, mostly as it sets probes up");
    return graph;
}

struct sonde_error *graph_connect(struct graph *graph, struct armed *armed)
{
    if (!armed->rings || !subscription_is_open(armed->plan.side_band))
        return error_hint(error_new("cannot follow the threads that call the kernel's functions"),
                          "`sonde doctor` says what perf events lack here.");
    rings_add_feed(armed->rings, graph_buffers_drain, graph->buffers);
    return NULL;
}

void graph_enable(struct graph *graph, bool enable)
{
    if (!graph)
        return;
    SCOPED_FREE char *before = setting_text("%s/tracing_on", graph->tracer.folder);
    struct sonde_error *error = tracer_set(&graph->tracer, "tracing_on", enable ? "1" : "0");
    graph->was_disturbed |= error || (!enable && before && strcmp(before, "1") != 0);
    sonde_error_free(error);
}

/* ftrace follows all children, and shows a little of other tasks at a context switch. */
static bool is_followed(const struct target *target, const struct seen_thread *thread)
{
    const struct sonde_run_options *options = &target->setup->options;
    if (!options->tids && !options->no_inherit)
        return true;
    VECTOR_EACH (task, &target->tasks) {
        if (options->tids ? task->tid == thread->tid : task->pid == thread->process->pid)
            return true;
    }
    return false;
}

/* NULL if its calls are not to be shown. */
static struct seen_thread *thread_of(struct graph *graph, struct perf_decoder *decoder,
                                     const struct graph_record *record)
{
    const struct target *target = graph->target;
    struct seen_thread *thread =
        record->tid ? map_get_pointer(&decoder->tasks.threads, (uint32_t)record->tid) : NULL;
    if (!thread && target->system_wide) {
        pid_t pid = record->tid ? target_process_of(record->tid) : 0;
        thread = tasks_thread(&decoder->tasks, pid ? pid : record->tid, record->tid, record->cpu);
    }
    if (!thread || thread->has_ended)
        return NULL;
    if (target->system_wide)
        return thread->process->pid == decoder->quiet_pid ? NULL : thread;
    graph->has_begun |= thread->has_execed;
    return graph->has_begun && is_followed(target, thread) ? thread : NULL;
}

/* NULL for the namesake of a function that was asked for. */
static const struct hooked_function *function_at(struct graph *graph, uint64_t hook)
{
    const struct hooked_function *function = map_get_pointer(&graph->functions, hook);
    const struct kernel_symbol *symbol = function ? NULL : kernel_symbol_at(graph->symbols, hook);
    if (symbol && (function = map_get_pointer(&graph->functions, symbol->address)))
        map_put_pointer(&graph->functions, hook, function);
    return function;
}

/* The kernel's count goes on from earlier runs, so a thread's first exit only tells where it is. */
static void count_too_deep(struct graph *graph, const struct graph_record *exit)
{
    uint64_t known = map_get(&graph->too_deep, (uint32_t)exit->tid);
    if (known == exit->too_deep + 1ULL)
        return;
    map_put(&graph->too_deep, (uint32_t)exit->tid, exit->too_deep + 1ULL);
    uint64_t before = known                                    ? known - 1
                      : exit->depth + 1 < LEAST_ROOM_FOR_CALLS ? exit->too_deep
                                                               : 0;
    if (exit->too_deep <= before)
        return;
    graph->lost += 2 * (exit->too_deep - before);
    catalog_warn(catalog_of(graph),
                 "kernel calls were lost, being nested deeper than ftrace follows");
}

/* Any thread may have returned in a gap, and its calls must not swallow what it does next. */
static void end_all_calls(struct graph *graph, struct perf_decoder *decoder)
{
    graph->has_gaps = graph->has_new_gap = true;
    MAP_EACH (entry, &decoder->tasks.threads)
        kernel_probe_handler.end_calls(decoder, map_value_pointer(entry->value));
}

void graph_decode(struct graph *graph, struct perf_decoder *decoder, struct cursor bytes)
{
    struct graph_record record;
    memcpy(&record, bytes.at, sizeof record);
    decoder->floor = MAX(decoder->floor, record.time);
    if (record.kind == GRAPH_GAP)
        return end_all_calls(graph, decoder);
    struct seen_thread *thread = thread_of(graph, decoder, &record);
    if (!thread)
        return;
    if (record.kind == GRAPH_EXIT)
        count_too_deep(graph, &record);
    const struct hooked_function *function = function_at(graph, record.address);
    if (!function)
        return;
    struct sample sample = {.record = &(struct perf_record){.cpu = record.cpu}};
    for (struct side *side = record.kind == GRAPH_ENTRY ? function->entries : function->exits; side;
         side = side->next) {
        if (graph->has_gaps && side->site.entry && !kernel_site_is_open(side->site.entry, thread))
            graph->lost++;
        else
            kernel_probe_handler.hit(decoder, &side->channel, thread, &sample);
    }
}

uint64_t graph_take_losses(struct graph *graph, bool is_last)
{
    if (!graph)
        return 0;
    uint64_t lost = graph->lost;
    graph->lost = 0;
    if (is_last || graph->has_new_gap) {
        uint64_t before = graph->overwritten;
        graph->overwritten = MAX(before, graph_buffers_lost(graph->buffers));
        graph->has_new_gap = false;
        lost += graph->overwritten - before;
    }
    if (is_last)
        graph_buffers_report(graph->buffers, catalog_of(graph));
    if (is_last && graph->was_disturbed)
        catalog_warn_of_omission(catalog_of(graph), "ftrace was turned off during the run");
    return lost;
}

void graph_free(struct graph *graph)
{
    if (!graph)
        return;
    graph_buffers_close(graph->buffers);
    tracer_give_back(&graph->tracer);
    map_free(&graph->functions);
    map_free(&graph->too_deep);
    pool_free(&graph->pool);
    free(graph);
}
