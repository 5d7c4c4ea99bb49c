/* A run: starts the sources on a target, and decides when they stop. */
#include "run/run.h"

#include "base/clock.h"
#include "base/sized.h"
#include "base/text.h"
#include "process/family.h"
#include "run/call_order.h"
#include "run/merge.h"
#include "source/custom/custom.h"
#include "source/probes/probes.h"
#include "source/tallies/source.h"
#include "source/wall/wall.h"
#include "spans/spans.h"
#include "stream/names.h"
#include "stream/stream.h"
#include "target/scope.h"
#include "target/selection.h"
#include "target/span_sources.h"
#include "target/stop_desk.h"
#include "target/stub_log.h"
#include "unwind/late_names.h"

#include <fnmatch.h>
#include <signal.h>
#include <sys/utsname.h>
#include <time.h>

#define SHORTEST_SLEEP_NS (100 * NS_PER_US)
#define LONGEST_SLEEP_NS NS_PER_MS
/* Ctrl-C reaches the command too. This is its time to die of it, so that its status is known. */
#define INTERRUPT_GRACE_NS (300 * NS_PER_MS)
/* Asking after the command is a system call, and there can be a batch every few microseconds. */
#define COMMAND_CHECK_NS (100 * NS_PER_US)

/* They attach last to first, since probes hold their process still until the window opens. */
static source_factory *const factories[] = {
    probes_source_new,
    custom_source_new,
    wall_source_new,
    tallying_kernel_source_create,
};

struct run {
    struct sonde_stream stream;
    struct run_setup setup;
    struct selection selection;
    struct stub_log stubs;
    struct stop_desk stops;
    struct source *sources[COUNT_OF(factories)];
    size_t source_count;
    struct merge *merge;
    struct call_order
        *call_order; /* NULL unless calls of the kernel may lie among those of a program */
    /* For probes that come later: to them, even the command is a process that already runs. */
    struct run_setup late_setup;
    pid_t command_pids[2];

    uint64_t deadline; /* UINT64_MAX without one */
    uint64_t command_checked;
    uint64_t sleep_ns;
    uint64_t busy_batches; /* since the last sleep */
    uint64_t watermark;
    uint64_t closed_ns; /* the window's end, once it has stopped */
    bool stopped;
};

static void stop_sources(struct run *run)
{
    if (run->stopped)
        return;
    run->stopped = true;
    for (size_t i = run->source_count; i-- > 0;)
        if (run->sources[i]->is_attached && run->sources[i]->operations->close_window)
            run->sources[i]->operations->close_window(run->sources[i]);
    run->closed_ns = clock_now();
    for (size_t i = run->source_count; i-- > 0;)
        if (run->sources[i]->is_attached)
            run->sources[i]->operations->stop(run->sources[i]);
}

static bool command_is_over(struct run *run, uint64_t now)
{
    if (!run->setup.command || now - run->command_checked < COMMAND_CHECK_NS)
        return false;
    run->command_checked = now;
    return command_has_ended(run->setup.command);
}

/* For a run that has only its guest, and so no source that watches the target. */
static bool are_tasks_gone(const struct run *run)
{
    const pid_t *ids = run->setup.options.pids ? run->setup.options.pids : run->setup.options.tids;
    struct proc_status status;
    for (const pid_t *id = ids; id && *id; id++)
        if (process_lives(*id, &status) && (run->setup.options.pids || status.state != 'Z'))
            return false;
    return ids;
}

static bool time_to_stop(struct run *run)
{
    uint64_t now = clock_now();
    if (run->stream.stop_requested)
        run->deadline = MIN(run->deadline, now + (run->setup.command ? INTERRUPT_GRACE_NS : 0));
    if (!run->setup.command_is_target &&
        (run->source_count ? merge_target_is_gone(run->merge) : are_tasks_gone(run)))
        return true;
    return now >= run->deadline || command_is_over(run, now);
}

static void end_command(struct command *command)
{
    if (command_has_ended(command))
        return;
    kill(command->pid, SIGTERM);
    for (uint64_t start = clock_now();
         !command_has_ended(command) && clock_now() - start < INTERRUPT_GRACE_NS;)
        clock_sleep(SHORTEST_SLEEP_NS);
}

static void finish(struct run *run)
{
    stop_sources(run);
    run->stream.end_ns = run->closed_ns;
    if (!run->setup.command)
        return;
    if (run->setup.guest && run->setup.guest->ends_command)
        end_command(run->setup.command);
    if (command_has_ended(run->setup.command))
        run->stream.exit_status = run->setup.command->exit_status;
    SCOPED_FREE pid_list followed = {0};
    for (size_t i = 0; i < run->source_count; i++)
        if (run->sources[i]->operations->list_processes)
            run->sources[i]->operations->list_processes(run->sources[i], &followed);
    scope_warn_of_survivors(&run->setup, &followed);
}

static void rest(struct run *run)
{
    /* Waking takes a CPU from the program, so a trickle that one batch holds is left to gather. */
    uint64_t wanted = run->busy_batches > 1 ? run->sleep_ns / run->busy_batches : run->sleep_ns * 2;
    run->sleep_ns = MIN(MAX(wanted, SHORTEST_SLEEP_NS), LONGEST_SLEEP_NS);
    run->busy_batches = 0;
    clock_sleep(run->source_count ? run->sleep_ns : MAX(run->sleep_ns, run->setup.guest->rest_ns));
}

static struct sonde_error *run_read(struct sonde_stream *stream, struct batch *out)
{
    struct run *run = CONTAINER_OF(stream, struct run, stream);
    if (stream->can_wait)
        late_names_allow(run->setup.late_names);
    if (late_names_give(run->setup.late_names, out))
        return NULL;
    if (!run->stopped && time_to_stop(run))
        stop_sources(run);

    bool busy;
    TRY(merge_read(run->merge, out, &busy));
    if (run->call_order)
        call_order_mend(run->call_order, out);
    /* The sources can be done with a command before its exit status is there. */
    if (out->last && !run->stopped && (run->setup.command_is_target || !run->source_count)) {
        out->last = false;
        out->watermark = clock_now();
    }
    if (run->stopped) {
        if (out->event_count)
            run->closed_ns = MAX(run->closed_ns, out->events[out->event_count - 1].time);
        out->watermark = MIN(out->watermark, run->closed_ns);
    }
    out->watermark = run->watermark = MAX(run->watermark, out->watermark);

    if (out->last)
        finish(run);
    else if (busy)
        run->busy_batches++;
    else
        rest(run);
    late_names_hold(run->setup.late_names, out);
    return NULL;
}

static void destroy_sources(struct run *run)
{
    stop_sources(run);
    merge_free(TAKE(run->merge));
    call_order_free(TAKE(run->call_order));
    while (run->source_count) {
        struct source *source = run->sources[--run->source_count];
        source->operations->destroy(source);
    }
}

static void run_close(struct sonde_stream *stream)
{
    struct run *run = CONTAINER_OF(stream, struct run, stream);
    destroy_sources(run);
    command_free(run->setup.command);
    selection_free(&run->selection);
    stub_log_free(&run->stubs);
    stop_desk_free(&run->stops);
    late_names_free(run->setup.late_names);
    free(run);
}

static const struct stream_operations run_operations = {run_read, run_close};

static void describe(const struct run_setup *setup)
{
    SCOPED_FREE char *date = text_format("%lld", (long long)time(NULL));
    catalog_set_property(setup->catalog, PROPERTY_DATE, date);
    struct utsname machine;
    if (uname(&machine) == 0) {
        catalog_set_property(setup->catalog, PROPERTY_ARCHITECTURE, machine.machine);
        catalog_set_property(setup->catalog, PROPERTY_KERNEL, machine.release);
    }
    if (!setup->command)
        return;
    SCOPED_BUFFER text = {0};
    for (char *const *word = setup->options.command; *word; word++) {
        if (text.size)
            buffer_byte(&text, ' ');
        text_append_shell_word(&text, *word);
    }
    catalog_set_property(setup->catalog, PROPERTY_COMMAND, buffer_string(&text));
}

/* Makes an empty list the same as none, so that sources need only test the pointer. */
static void drop_empty_lists(struct sonde_run_options *options)
{
    if (options->command && !options->command[0])
        options->command = NULL;
    if (options->pids && !options->pids[0])
        options->pids = NULL;
    if (options->tids && !options->tids[0])
        options->tids = NULL;
    if (options->events && !options->events[0].names)
        options->events = NULL;
    if (options->probes && !options->probes[0])
        options->probes = NULL;
    if (options->probe_files && !options->probe_files[0])
        options->probe_files = NULL;
    if (options->spans && !options->spans[0])
        options->spans = NULL;
}

static struct sonde_error *choose_target(struct run_setup *setup)
{
    const struct sonde_run_options *options = &setup->options;
    bool tasks = options->pids || options->tids;
    if (tasks && run_is_system_wide(setup))
        return error_hint(error_new("-p and -t cannot be combined with -a, -C or -G"),
                          "Trace either some processes, or all that runs on some CPUs.");
    if (!tasks && !run_is_system_wide(setup) && !options->command && !setup->guest)
        return error_hint(error_new("there is nothing to trace"),
                          "Give a command, -p PID, -t TID, -a, -C CPUS or -G CGROUP.");
    if (options->descendants && !options->pids)
        return error_hint(error_new("--descendants goes with -p"),
                          "What a command starts is traced without it.");
    setup->command_is_target = options->command && !tasks && !run_is_system_wide(setup);
    return options->command ? command_spawn(options->command, &setup->command) : NULL;
}

static bool has_calls_of_kernel(const struct run_setup *setup)
{
    VECTOR_EACH (probe, &setup->probes->probes) {
        if (probe_is_for_kernel(*probe) && (*probe)->place.trigger == TRIGGER_CALL)
            return true;
    }
    return false;
}

static struct sonde_error *create_sources(struct run *run)
{
    for (size_t i = 0; i < COUNT_OF(factories); i++) {
        struct source *source = NULL;
        TRY(factories[i](&run->setup, &source));
        if (source)
            run->sources[run->source_count++] = source;
    }
    if (!run->source_count && run->setup.guest && are_tasks_gone(run))
        return error_new("there is no such process");
    if (!run->source_count && !run->setup.guest)
        return error_hint(error_new("no probe or event was given"), "Name one with -P or -e.");
    run->merge = merge_new(run->sources, run->source_count);
    if ((run->source_count > 1 || run->setup.options.probes_may_change) &&
        has_calls_of_kernel(&run->setup))
        run->call_order = call_order_new(run->setup.catalog);
    if (run->stubs.lends_stacks)
        merge_lend_stacks(run->merge, run->setup.catalog);
    return NULL;
}

static struct sonde_error *start(struct run *run)
{
    TRY(choose_target(&run->setup));
    TRY(selection_read(&run->setup.options, &run->selection));
    if (spans_need_all_events(&run->selection, &run->setup.options))
        run->setup.options.counts_suffice = false;
    if (run->setup.options.within)
        run->stream.tallies = (struct tally_request){0};
    /* A call that its thread has added up cannot be known to hold those of the kernel. */
    run->stream.tallies.only_from_kernel = has_calls_of_kernel(&run->setup);
    describe(&run->setup);
    const struct run_guest *guest = run->setup.guest;
    if (guest) {
        VECTOR_EACH (probe, &guest->probes->probes)
            VECTOR_PUSH(&run->selection.probes.probes, *probe);
        TRY(guest->has_target(guest->data, &run->setup));
    }
    TRY(create_sources(run));

    if (run->source_count)
        scope_warn_of_descendants(&run->setup);
    for (size_t i = run->source_count; i-- > 0;) {
        TRY(run->sources[i]->operations->attach(run->sources[i]));
        run->sources[i]->is_attached = true;
    }
    run->setup.start_ns = run->stream.start_ns = clock_now();
    for (size_t i = run->source_count; i-- > 0;)
        if (run->sources[i]->operations->open_window)
            run->sources[i]->operations->open_window(run->sources[i]);
    if (guest && !guest->source)
        guest->is_armed(guest->data);
    if (run->setup.command)
        TRY(command_release(run->setup.command));
    for (size_t i = 0; i < run->source_count; i++) {
        if (run->sources[i]->operations->await_start)
            TRY(run->sources[i]->operations->await_start(run->sources[i]));
    }

    /* A command gets all of its time, however long it took to arm. */
    uint64_t from = run->setup.command_is_target ? clock_now() : run->setup.start_ns;
    uint64_t duration = run->setup.options.duration_ns;
    run->deadline = duration && duration < UINT64_MAX - from ? from + duration : UINT64_MAX;
    return NULL;
}

/* The command is killed while the sources still hold it, so that none of its code runs. */
static void abandon(struct run *run)
{
    if (run->setup.command)
        command_kill(run->setup.command);
    destroy_sources(run);
    /* A tracer that has let go leaves the corpse to us. */
    if (run->setup.command)
        command_kill(run->setup.command);
    sonde_stream_close(&run->stream);
}

static struct sonde_error *open_run(const struct sonde_run_options *options,
                                    const struct tally_request *tallies,
                                    const struct run_guest *guest, struct sonde_stream **out)
{
    struct sonde_run_options chosen;
    TRY(SIZED_COPY(&chosen, options));
    struct run *run = NEW(struct run);
    stream_init(&run->stream, &run_operations);
    run->stream.live = true;
    run->stream.catalog->view = (enum sonde_frames)chosen.frames;
    run->stream.tallies = *tallies;
    run->setup.tallies = &run->stream.tallies;
    run->setup.guest = guest;
    run->setup.catalog = run->stream.catalog;
    stub_log_init(&run->stubs);
    run->setup.latest_crash_ns = &run->stream.latest_crash_ns;
    run->setup.stubs = &run->stubs;
    stop_desk_init(&run->stops);
    run->setup.stops = &run->stops;
    run->setup.late_names = late_names_new(run->stream.catalog);
    run->setup.selection = &run->selection;
    run->setup.probes = &run->selection.probes;
    run->setup.options = chosen;
    drop_empty_lists(&run->setup.options);

    struct sonde_error *error = start(run);
    if (error) {
        abandon(run);
        return sized_explain(error, options);
    }
    *out = run->setup.options.spans ? spans_over_run(&run->stream, &run->selection.spans)
                                    : &run->stream;
    if (chosen.within)
        *out = within_over(*out, chosen.within);
    return NULL;
}

struct sonde_error *run_start(const struct sonde_run_options *options,
                              const struct tally_request *tallies, struct sonde_stream **out)
{
    return open_run(options, tallies, NULL, out);
}

struct sonde_error *run_start_with_guest(const struct sonde_run_options *options,
                                         const struct run_guest *guest, struct sonde_stream **out)
{
    return open_run(options, &(struct tally_request){0}, guest, out);
}

struct sonde_error *sonde_run_start(const struct sonde_run_options *options,
                                    struct sonde_stream **out)
{
    return run_start(options, &(struct tally_request){0}, out);
}

/* NULL unless the stream is a run that is going. */
static struct run *going_run(struct sonde_stream *stream)
{
    while (stream->inner)
        stream = stream->inner;
    if (stream->operations != &run_operations)
        return NULL;
    struct run *run = CONTAINER_OF(stream, struct run, stream);
    return run->stopped ? NULL : run;
}

static struct source *changeable_source(const struct run *run)
{
    for (size_t i = 0; run && i < run->source_count; i++)
        if (run->sources[i]->operations->add_probe)
            return run->sources[i];
    return NULL;
}

static struct sonde_error *begin_probes(struct run *run, const char *definition)
{
    struct command *target = run->setup.command_is_target ? run->setup.command : NULL;
    if (target && command_has_ended(target))
        return error_new("the program has ended");
    run->late_setup = run->setup;
    if (target) {
        run->command_pids[0] = target->pid;
        run->late_setup.options.pids = run->command_pids;
        run->late_setup.command_is_target = false;
        target->traced = true;
    }
    struct source *source = probes_source_empty(&run->late_setup);
    struct sonde_error *error = source->operations->attach(source);
    if (!error) {
        source->operations->open_window(source);
        error = source->operations->add_probe(source, definition);
    }
    if (error) {
        source->operations->destroy(source);
        if (target)
            target->traced = false;
        return error;
    }
    run->sources[run->source_count++] = source;
    source->is_attached = true;
    merge_add(run->merge, source);
    return NULL;
}

struct sonde_error *sonde_run_add_probe(struct sonde_stream *stream, const char *definition)
{
    struct run *run = going_run(stream);
    struct source *source = changeable_source(run);
    if (source)
        return source->operations->add_probe(source, definition);
    if (!run || !run->setup.options.probes_may_change || run_is_system_wide(&run->setup))
        return error_new("probes can be added only to a run that is going, on some processes");
    return begin_probes(run, definition);
}

void run_end_now(struct sonde_stream *stream)
{
    struct run *run = going_run(stream);
    if (run)
        run->deadline = 0;
}

bool run_holds_other_processes(struct sonde_stream *stream)
{
    const struct run *run = going_run(stream);
    return changeable_source(run) && !run->setup.command_is_target;
}

struct sonde_error *sonde_run_remove_probe(struct sonde_stream *stream, const char *event)
{
    struct run *run = going_run(stream);
    struct source *source = changeable_source(run);
    SCOPED_VECTOR(uint32_t) points = {0};
    SCOPED_BUFFER scratch = {0};
    for (uint32_t id = 1; source && id < catalog_point_end(run->stream.catalog); id++) {
        const char *name = point_event_name(run->stream.catalog, id, &scratch);
        if (strcmp(event, name) == 0 || fnmatch(event, name, 0) == 0)
            VECTOR_PUSH(&points, id);
    }
    if (!points.count || !source->operations->remove_points(source, points.items, points.count))
        return error_new("%s is no probe that is armed in a process", event);
    return NULL;
}
