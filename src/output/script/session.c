/* Runs a script over a stream: its clauses in the order of time, and then what is left to print. */
#include "output/script/session.h"

#include "base/clock.h"
#include "base/units.h"
#include "output/script/troubles.h"
#include "run/run.h"
#include "stream/signals.h"
#include "stream/stream.h"

#include <errno.h>

#define CHORES_NS NS_PER_SECOND
#define LONGEST_REST_NS (20 * NS_PER_MS)
/* The ticks of an interval that are later than this are left out, and counted. */
#define LATEST_TICK_NS NS_PER_SECOND
/* How far the script's clock may lag behind the times of events. */
#define CLOCK_DOUBT_NS (20 * NS_PER_US)

void session_print_to(struct sonde_script *session, FILE *file)
{
    session->performer.file = file;
    session->performer.lines.is_json = session->options.json;
    session->performer.lines.is_for_terminal = !session->options.json && isatty(fileno(file));
}

static struct sonde_error *run_timed(struct sonde_script *session, struct timed_clause *clause)
{
    if (clause->compiled.place.point->is_in_kernel)
        return ebpf_call(session->kernel, clause->compiled.place.point);
    TRY(compiled_clause_update(&clause->compiled, session->script));
    compiled_clause_run(&clause->compiled, &session->source);
    return NULL;
}

static struct sonde_error *run_all(struct sonde_script *session, enum attach_kind kind)
{
    VECTOR_EACH (clause, &session->timed)
        if (clause->compiled.place.point->kind == kind)
            TRY(run_timed(session, clause));
    return NULL;
}

static int64_t live_epoch_offset(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * (int64_t)NS_PER_SECOND + now.tv_nsec - (int64_t)clock_now();
}

struct sonde_error *session_begin(struct sonde_script *session, const struct run_setup *setup,
                                  uint64_t shared_size)
{
    TRY(machine_open(&session->machine, session->script, setup->catalog, true, shared_size));
    session->machine.shared->command_pid = session->command ? (uint64_t)session->command->pid : 0;
    session->performer.decoder.epoch_offset_ns = live_epoch_offset();
    if (session->script->uses_kernel) {
        TRY(ebpf_open(&session->source, &session->points, setup, &session->kernel));
        TRY(ebpf_attach(session->naming.kernel = session->kernel));
    }
    VECTOR_EACH (item, &session->points.all)
        if (!(*item)->probe && !(*item)->point->is_in_kernel)
            script_tell_place(session->script, (*item)->point, (*item)->point->name);
    return run_all(session, ATTACH_BEGIN);
}

/* A recording tells when it began only once it has been read from. */
static struct sonde_error *begin_recording(struct sonde_script *session,
                                           const struct sonde_stream *stream)
{
    uint64_t date = catalog_number_property(stream->catalog, PROPERTY_DATE);
    TRY(machine_open(&session->machine, session->script, stream->catalog, false, 0));
    session->machine.time = session->machine.shared->start_ns = stream->start_ns;
    session->performer.decoder.epoch_offset_ns =
        (int64_t)(date * NS_PER_SECOND - stream->origin_ns);
    return run_all(session, ATTACH_BEGIN);
}

/* A clause that is for a library which has yet to be loaded counts as one. */
static uint64_t count_probes(const struct sonde_script *session)
{
    struct script_point *const *point = session->points.all.items;
    uint64_t total = 0;
    for (uint32_t i = 0; i < session->script->tree.clause_count; i++) {
        uint64_t count = 0;
        for (uint32_t left = session->script->tree.clauses[i].point_count; left; left--, point++)
            count += (*point)->point->is_in_kernel ||
                             script_is_in_program(session->script, (*point)->point)
                         ? (*point)->places
                         : 1;
        total += MAX(count, 1);
    }
    return total;
}

void session_announce(struct sonde_script *session)
{
    if (session->has_announced)
        return;
    session->has_announced = true;
    if (!session->options.quiet)
        lines_attached(&session->performer.lines, count_probes(session));
    perform_deeds(&session->performer, UINT64_MAX);
    performer_flush(&session->performer);
}

static struct sonde_error *start_intervals(struct sonde_script *session)
{
    session->next_tick = UINT64_MAX;
    VECTOR_EACH (clause, &session->timed) {
        const struct attach_point *point = clause->compiled.place.point;
        /* Mistakes that depend on the program's types can be told by now. */
        if (!point->is_in_kernel)
            TRY(script_try(session->script, &clause->compiled.place));
        clause->due = point->kind == ATTACH_INTERVAL
                          ? machine_now(&session->machine) + point->period_ns
                          : UINT64_MAX;
        session->next_tick = MIN(session->next_tick, clause->due);
    }
    return NULL;
}

static struct sonde_error *tick(struct sonde_script *session, uint64_t time)
{
    const uint64_t due = session->machine.time = session->next_tick;
    session->next_tick = UINT64_MAX;
    VECTOR_EACH (clause, &session->timed) {
        uint64_t period = clause->compiled.place.point->period_ns;
        if (clause->due == due && !session->machine.shared->exit_status) {
            TRY(run_timed(session, clause));
            uint64_t missed =
                session->machine.is_live && time - due > LATEST_TICK_NS ? (time - due) / period : 0;
            session->missed_ticks += missed;
            clause->due += (missed + 1) * period;
        }
        session->next_tick = MIN(session->next_tick, clause->due);
    }
    return NULL;
}

/* Does what threads have asked for, and the intervals, up to a time. */
static struct sonde_error *advance(struct sonde_script *session, uint64_t time)
{
    for (;;) {
        bool ticks = session->next_tick <= time && !session->machine.shared->exit_status;
        if (session->kernel)
            ebpf_serve(session->kernel, ticks ? session->next_tick : time);
        while (script_source_serve_hit(&session->source, ticks ? session->next_tick : time))
            continue;
        if (!ticks)
            return NULL;
        TRY(tick(session, time));
        if (!session->machine.is_live)
            perform_deeds(&session->performer, UINT64_MAX);
    }
}

static void tell_warnings(struct sonde_script *session, const struct sonde_stream *stream)
{
    troubles_warn_of_skips(stream->catalog, &session->next_skip);
    size_t count = catalog_warning_end(stream->catalog);
    if (count != session->warnings_told && session->options.has_warned)
        session->options.has_warned(session->options.data, stream);
    session->warnings_told = count;
}

static void tell_lost_lines(struct sonde_script *session)
{
    uint64_t lost = troubles_total(&session->machine, TROUBLE_LOST_LINE);
    if (lost > session->lost_lines)
        lines_lost(&session->performer.lines, lost - session->lost_lines);
    session->lost_lines = lost;
}

static void tend_threads(struct sonde_script *session, uint64_t watermark)
{
    struct machine *machine = &session->machine;
    machine->shared->served_ns = watermark - MIN(watermark, CLOCK_DOUBT_NS);
    machine_steer_clock(machine);
    script_source_relieve(&session->source);
    if (watermark < session->chores_due)
        return;
    session->chores_due = watermark + CHORES_NS;
    session->performer.decoder.epoch_offset_ns = live_epoch_offset();
    script_source_gather_threads(&session->source);
    troubles_warn_of_loops(machine);
    tell_lost_lines(session);
}

/* Each time that sonde wakes shows in what the kernel's probes see, so it sleeps as long as it can.
 */
static void poll_kernel(struct sonde_script *session)
{
    const bool is_busy = ebpf_poll(session->kernel) || session->script->names_user_code;
    const uint64_t now = clock_now();
    session->guest.rest_ns =
        is_busy ? 0 : MIN(LONGEST_REST_NS, session->next_tick - MIN(now, session->next_tick));
}

static struct sonde_error *serve_batch(struct sonde_script *session,
                                       const struct sonde_stream *stream, const struct batch *batch)
{
    TRY(bindings_update(&session->bindings));
    if (session->kernel)
        poll_kernel(session);
    for (size_t i = 0; stream->crashes && i < batch->event_count; i++)
        if (event_is_unasked_crash(stream->catalog, &batch->events[i]))
            crash_warn(stream->catalog, &batch->events[i]);
    for (size_t i = 0; i < batch->event_count && session->bindings.first.count; i++) {
        TRY(advance(session, batch->events[i].time));
        TRY(bindings_serve(&session->bindings, &batch->events[i]));
    }
    uint64_t reached = batch->last ? stream->end_ns : batch->watermark;
    TRY(advance(session, reached));
    if (stream->live)
        tend_threads(session, reached);
    perform_deeds(&session->performer, reached);
    if (batch->lost)
        lines_lost(&session->performer.lines, batch->lost);
    if (!session->options.holds_output && (stream->live || !batch->event_count))
        performer_flush(&session->performer);
    tell_warnings(session, stream);
    return NULL;
}

/* A run is read to its end whatever happens, for what its threads have done and its status. */
static struct sonde_error *read_stream(struct sonde_script *session, struct sonde_stream *stream)
{
    struct sonde_error *error = NULL;
    for (struct batch batch = {0}; !batch.last;) {
        if (stream->live || session->machine.thread) {
            bool is_over =
                error || session->machine.shared->exit_status || session->performer.write_errno;
            if (is_over && !stream->live)
                break;
            if (is_over)
                run_end_now(stream);
        }
        struct sonde_error *failure = stream_read(stream, &batch);
        if (failure)
            return error_first(error, failure);
        if (!session->machine.thread) {
            TRY(begin_recording(session, stream));
            TRY(bindings_update(&session->bindings));
            TRY(start_intervals(session));
            session_announce(session);
        }
        error = error ? error : serve_batch(session, stream, &batch);
    }
    return error;
}

static void print_maps(struct sonde_script *session)
{
    struct machine *machine = &session->machine;
    struct performer *performer = &session->performer;
    /* bpftrace puts these lines on the terminal, and not in a file of results. */
    if (performer->file == stdout)
        lines_ending(&performer->lines);
    VECTOR_EACH (map, &session->script->maps) {
        if (!session->script->prints_maps_at_end)
            break;
        if (machine->partner)
            machine->partner->pull(machine->partner, *map);
        machine_act(machine, (*map)->print_action, NULL, 0);
        perform_deeds(performer, UINT64_MAX);
    }
}

static struct sonde_error *end(struct sonde_script *session, const struct sonde_stream *stream)
{
    if (session->kernel) {
        ebpf_stop(session->kernel);
        ebpf_serve(session->kernel, UINT64_MAX);
    }
    while (script_source_serve_hit(&session->source, UINT64_MAX))
        continue;
    if (!session->machine.shared->exit_status)
        session->machine.time = MAX(session->machine.time, stream->end_ns);
    struct sonde_error *error = run_all(session, ATTACH_END);
    if (session->kernel)
        script_source_gather(&session->source);
    perform_deeds(&session->performer, UINT64_MAX);
    tell_lost_lines(session);
    print_maps(session);
    bindings_warn(&session->bindings);
    troubles_warn(&session->machine);
    if (session->missed_ticks)
        catalog_warn_of_omission(stream->catalog,
                                 "%s interval tick%s left out, since sonde was held up",
                                 units_count(session->missed_ticks).text,
                                 session->missed_ticks == 1 ? " was" : "s were");
    if (stream->lost)
        catalog_warn(stream->catalog, "%s hit%s lost, and no clause ran for %s",
                     units_count(stream->lost).text, stream->lost == 1 ? " was" : "s were",
                     stream->lost == 1 ? "it" : "them");
    return error;
}

struct sonde_error *sonde_script_run(struct sonde_script *session, struct sonde_stream *stream,
                                     FILE *file)
{
    if (stream->live != (session->machine.thread != NULL) ||
        stream->live == session->options.over_recording)
        return error_new("a script runs once: on the stream that it has started, or over a "
                         "recording if it was opened for that");
    session_print_to(session, file);
    session->bindings.waits_for_events = stream->inner;
    if (stream->live) {
        /* With spans, the events are numbered by another catalog than that of the run itself. */
        session->machine.catalog = stream->catalog;
        TRY(bindings_update(&session->bindings));
        TRY(start_intervals(session));
        session_announce(session);
    }
    struct sonde_error *error = read_stream(session, stream);
    if (!error)
        error = end(session, stream);
    performer_flush(&session->performer);
    errno = session->performer.write_errno;
    return error_first(error, errno ? error_from_errno("cannot write the output") : NULL);
}

int sonde_script_exit_status(const struct sonde_script *session)
{
    return session->machine.shared ? (int)(session->machine.shared->exit_status & 0x1ff) - 1 : -1;
}
