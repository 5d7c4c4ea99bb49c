/*
 * The reader works in sweeps. Each looks at every ring once, and then merges their records up to a
 * horizon that no record still to come can be earlier than.
 */
#include "engine/reader/reader.h"

#include "arch/runtime.h"
#include "arch/ticks.h"
#include "base/clock.h"
#include "engine/reader/counters.h"
#include "engine/reader/holdback.h"
#include "engine/reader/incidents.h"
#include "engine/reader/ring.h"
#include "process/proc.h"

#include <inttypes.h>

/* In ticks, which are about a third of a nanosecond. */
#define STORE_DELAY 100000ULL       /* before a thread's claim is certain to be seen */
#define LONGEST_FLIGHT 500000000ULL /* a frozen thread holds the others up no longer */
#define NAME_INTERVAL 3000000ULL    /* between two readings of threads' names */

#define CHORES_NS (100 * NS_PER_MS)
#define LATE_NS (100 * NS_PER_MS)
#define LONGEST_FOLD_NS (10 * NS_PER_SECOND)

/* Looking at a ring takes its cache line from the thread, so a thin sweep is followed by a rest. */
enum {
    BATCH_EVENTS = 2048,
    WORTHWHILE_SWEEP = 8192 * RECORD_SIZE
};

struct reader {
    const struct run_setup *setup;
    struct handover *handover;
    struct tick_clock clock;
    struct interpreter interpreter;
    struct map fibers; /* by image */
    struct harvest harvest;
    struct holdback holdback;
    struct incident_reader incidents;
    VECTOR(struct ring *) rings;

    VECTOR(struct ring *) queue; /* a heap of those with something in this sweep, earliest first */
    uint64_t sweep_ticks;
    uint64_t horizon;
    bool sweep_is_last;
    bool should_rest;

    bool has_backlog;
    bool times_calls; /* and has yet to say what that costs */
    uint64_t lost;
    uint64_t waited_ticks; /* by all threads, for room in their rings */
    uint64_t chores_due;
    uint64_t harvest_due;
    bool allows_folds;
    uint64_t folds_due;
};

struct reader *reader_new(const struct run_setup *setup, struct handover *handover,
                          const struct definitions *definitions)
{
    struct reader *reader = NEW(struct reader);
    reader->times_calls = definitions->follow_calls;
    reader->interpreter.has_folds = definitions->folds_hits;
    reader->setup = setup;
    reader->handover = handover;
    reader->interpreter.catalog = setup->catalog;
    reader->interpreter.clock = &reader->clock;
    reader->interpreter.inner = definitions->inner;
    reader->interpreter.readings = handover->readings;
    reader->incidents = (struct incident_reader){&handover->incidents, setup->catalog,
                                                 .sink = &reader->interpreter.sink};
    tick_clock_start(&reader->clock);
    return reader;
}

static void adopt_lane(struct reader *reader, struct lane *lane)
{
    struct ring *ring = NEW(struct ring);
    ring->lane = lane;
    ring->settled_ticks = reader->horizon;
    ring->is_punctual = reader->setup->options.totals_interval_ns;
    VECTOR_PUSH(&reader->rings, ring);
    if (lane->strand->calls)
        return;
    struct fibers *fibers = map_get_pointer(&reader->fibers, (uintptr_t)lane->image);
    if (!fibers) {
        fibers = NEW(struct fibers);
        map_put_pointer(&reader->fibers, (uintptr_t)lane->image, fibers);
    }
    lane->strand->calls = thread_calls_new(fibers, lane->strand);
}

static void take_news(struct reader *reader)
{
    struct handover *handover = reader->handover;
    if (!handover->has_news)
        return;
    pthread_mutex_lock(&handover->lock);
    handover->has_news = false;
    VECTOR_EACH (lane, &handover->lanes)
        adopt_lane(reader, *lane);
    VECTOR_EACH (slab, &handover->slabs)
        VECTOR_PUSH(&reader->harvest.slabs, *slab);
    handover->lanes.count = handover->slabs.count = 0;
    pthread_mutex_unlock(&handover->lock);
}

static void end_ring(struct reader *reader, struct ring *ring)
{
    struct lane *lane = ring->lane;
    struct event_sink *sink = &reader->interpreter.sink;
    sink->time = MAX(sink->time, tick_clock_ns(&reader->clock, ring->ended_ticks));
    INNER_SOURCES_CALL(&reader->interpreter.inner, end_lane, lane);
    if (!lane->strand_goes_on) {
        struct fibers *fibers = lane->strand->calls->fibers;
        thread_calls_end(lane->strand->calls, sink);
        if (reader->setup->options.spans)
            sink_add(sink, EVENT_THREAD_END, 0, lane->strand->context)->value =
                fibers->strands ? 0 : (uint64_t)lane->strand->pid;
        VECTOR_FREE(&lane->strand->stack);
        free(lane->strand);
        if (!fibers->strands) {
            free(map_value_pointer(map_remove(&reader->fibers, (uintptr_t)lane->image)));
            INNER_SOURCES_CALL(&reader->interpreter.inner, end_image, lane->image);
        }
    }
    image_release(lane->image);
    lane->block->taken = false;
    lane->first_slab->lanes--;
    free(TAKE(ring->lane));
}

static void sift_down(struct reader *reader, size_t at)
{
    struct ring **heap = reader->queue.items;
    for (size_t child; (child = 2 * at + 1) < reader->queue.count; at = child) {
        child += child + 1 < reader->queue.count &&
                 heap[child + 1]->next_ticks < heap[child]->next_ticks;
        if (heap[at]->next_ticks <= heap[child]->next_ticks)
            return;
        struct ring *later = heap[at];
        heap[at] = heap[child];
        heap[child] = later;
    }
}

static void wait_for_flight(struct reader *reader, const struct ring *ring)
{
    if (ring->in_flight && ring->tail == ring->head &&
        ring->settled_ticks + LONGEST_FLIGHT > reader->sweep_ticks)
        reader->horizon = MIN(reader->horizon, ring->settled_ticks);
}

/* For a ring with records, which may have been a spare. The tracer may have seen the claim first.
 */
static void identify_thread(const struct reader *reader, const struct lane *lane)
{
    struct strand *strand = lane->strand;
    struct catalog *catalog = reader->setup->catalog;
    if (strand->calls->own.first_context)
        return;
    if (!strand->context) {
        pid_t tid = (pid_t)lane->block->header->claimant;
        uint32_t context = catalog_latest_context(catalog, strand->pid, tid), none = 0;
        strand->tid = tid;
        atomic_compare_exchange_strong(
            &strand->context, &none,
            context ? context : catalog_thread_context(catalog, strand->pid, tid, ""));
    }
    thread_calls_identify(strand->calls, strand);
}

/* Threads name themselves without a stop, often just before their first event. */
static void read_name(struct reader *reader, struct ring *ring)
{
    const struct strand *strand = ring->lane->strand;
    char comm[COMM_SIZE];
    ring->name_due = reader->sweep_ticks + NAME_INTERVAL * reader->rings.count;
    if (!ring->lane->ended_ticks && proc_read_comm(strand->tid, comm) && !ring->lane->ended_ticks)
        catalog_rename(reader->setup->catalog, strand->context, comm);
}

static void note_if_late(struct reader *reader, uint64_t now)
{
    uint64_t interval = reader->setup->options.totals_interval_ns;
    if (interval && reader->folds_due && now >= reader->folds_due + MAX(interval, LATE_NS))
        reader->interpreter.overdue_ns = now - interval;
}

/* A fold is asked for at the end of each interval, and before its start is too long ago to tell. */
static bool are_folds_due(struct reader *reader)
{
    uint64_t interval = reader->setup->options.totals_interval_ns;
    uint64_t now = tick_clock_ns(&reader->clock, reader->sweep_ticks);
    if (!reader->allows_folds || now < reader->folds_due)
        return false;
    note_if_late(reader, now);
    uint64_t step = interval ? interval : LONGEST_FOLD_NS;
    uint64_t since_start = now - MIN(reader->setup->start_ns, now);
    reader->folds_due = now + MIN(step - since_start % step, LONGEST_FOLD_NS);
    return true;
}

static void tend_fold(const struct reader *reader, struct ring *ring, bool is_due)
{
    const struct lane *lane = ring->lane;
    if (!reader->allows_folds || ring->ended_ticks)
        return;
    if (lane->control->tick_ns != (uint64_t)reader->clock.slope) {
        lane->control->folds_by_caller = reader->interpreter.folds_by_caller;
        __atomic_store_n(&lane->control->tick_ns, reader->clock.slope, __ATOMIC_RELEASE);
    }
    lane_check_jumps(lane);
    if (is_due && lane_has_fold(lane))
        folding_ask(&ring->folding, lane, 1);
}

static void begin_sweep(struct reader *reader)
{
    reader->sweep_is_last = reader->handover->finished;
    reader->sweep_ticks = ticks_now();
    take_news(reader);
    uint64_t passable = incidents_take(&reader->handover->incidents, &reader->incidents.waiting);
    reader->horizon =
        reader->sweep_is_last ? UINT64_MAX : MIN(reader->sweep_ticks - STORE_DELAY, passable);
    tick_clock_update(&reader->clock, reader->sweep_ticks);
    reader->should_rest = true;
    bool folds_are_due = are_folds_due(reader);
    size_t kept = 0;
    VECTOR_EACH (item, &reader->rings) {
        struct ring *ring = *item;
        if (!ring->lane) {
            free(ring);
            continue;
        }
        reader->rings.items[kept++] = ring;
        tend_fold(reader, ring, folds_are_due);
        reader->lost += ring_look(ring, reader->sweep_ticks - STORE_DELAY);
        wait_for_flight(reader, ring);
        if (ring->tail != ring->head)
            identify_thread(reader, ring->lane);
        if (ring_has_next(ring))
            VECTOR_PUSH(&reader->queue, ring);
        if (reader->sweep_ticks >= ring->name_due &&
            (ring->tail != ring->head || folding_has_gone_on(&ring->folding, ring->lane))) {
            ring->was_active = true;
            identify_thread(reader, ring->lane);
            read_name(reader, ring);
        }
        if (ring->head - ring->tail >= MIN(WORTHWHILE_SWEEP, ring->lane->block->ring_size / 4))
            reader->should_rest = false;
    }
    reader->rings.count = kept;
    reader->interpreter.point_end = catalog_point_end(reader->setup->catalog);
    for (size_t i = reader->queue.count / 2; i-- > 0;)
        sift_down(reader, i);
}

static uint64_t second_earliest(const struct reader *reader)
{
    uint64_t ticks = UINT64_MAX;
    for (size_t i = 1; i < MIN(reader->queue.count, 3); i++)
        ticks = MIN(ticks, reader->queue.items[i]->next_ticks);
    return ticks;
}

static void continue_sweep(struct reader *reader, size_t most_events)
{
    struct interpreter *interpreter = &reader->interpreter;
    while (reader->queue.count && interpreter->sink.events.count < most_events) {
        struct ring *ring = reader->queue.items[0];
        /* A time far ahead is garbage, which must not block its ring. */
        bool is_garbage = ring->next_ticks > reader->sweep_ticks + 100 * LONGEST_FLIGHT;
        if (is_garbage && ring->tail != ring->head) {
            interpreter->garbled += (ring->head - ring->tail) / RECORD_SIZE;
            ring->tail = ring->head;
            ring->next_ticks = ring->ended_ticks;
        } else if (ring->next_ticks > reader->horizon) {
            reader->queue.count = 0;
            break;
        } else if (incident_reader_next(&reader->incidents) < ring->next_ticks) {
            incident_reader_release(&reader->incidents, &reader->clock, ring->next_ticks - 1);
        } else if (ring->tail == ring->head) {
            end_ring(reader, ring);
        } else {
            uint64_t others =
                MIN(second_earliest(reader), incident_reader_next(&reader->incidents));
            ring_consume(ring, interpreter, &reader->clock, reader->sweep_ticks,
                         MIN(reader->horizon, others), most_events);
            wait_for_flight(reader, ring);
        }
        if (!ring->lane || !ring_has_next(ring))
            reader->queue.items[0] = reader->queue.items[--reader->queue.count];
        sift_down(reader, 0);
    }
    if (!reader->queue.count)
        incident_reader_release(&reader->incidents, &reader->clock, reader->horizon);
    if (!reader->queue.count && reader->sweep_is_last)
        incident_reader_finish(&reader->incidents, &reader->clock);
    VECTOR_EACH (item, &reader->rings) {
        struct ring *ring = *item;
        if (ring->lane)
            ring_release(ring);
        reader->waited_ticks += ring->waited_ticks;
        ring->waited_ticks = 0;
    }
}

/* Threads name themselves, and install filters, without a stop. */
static void do_chores(struct reader *reader)
{
    VECTOR_EACH (item, &reader->rings) {
        struct ring *ring = *item;
        struct proc_status status;
        if (!ring->lane || !ring->was_active || ring->lane->ended_ticks)
            continue;
        ring->was_active = false;
        const struct strand *strand = ring->lane->strand;
        read_name(reader, ring);
        if (proc_read_status(strand->tid, &status) &&
            status.seccomp_filters > strand->known_filters)
            ring->lane->control->no_system_calls = true;
    }
}

void reader_read_ahead(struct reader *reader)
{
    reader->has_backlog = true;
    begin_sweep(reader);
    continue_sweep(reader, SIZE_MAX);
}

void reader_open_window(struct reader *reader)
{
    struct event_sink *sink = &reader->interpreter.sink;
    begin_sweep(reader);
    continue_sweep(reader, SIZE_MAX);
    VECTOR_EACH (ring, &reader->rings)
        if ((*ring)->lane)
            thread_calls_forget((*ring)->lane->strand->calls, sink);
    VECTOR_EACH (slab, &reader->harvest.slabs)
        counters_forget(*slab);
    undecided_free(&sink->undecided);
    sink->events.count = sink->payloads.size = reader->lost = 0;
    sink->time = MAX(sink->time, reader->setup->start_ns);
    incident_reader_open_window(&reader->incidents);
    INNER_SOURCES_CALL(&reader->interpreter.inner, open_window, &reader->interpreter);
    reader->has_backlog = true;
}

/* A thread that is in a hook gets a moment to leave it. */
static void stop_folds(struct reader *reader)
{
    uint64_t start = ticks_now();
    note_if_late(reader, clock_now());
    VECTOR_EACH (ring, &reader->rings)
        if ((*ring)->lane)
            folding_ask(&(*ring)->folding, (*ring)->lane, INT64_MAX);
    VECTOR_EACH (item, &reader->rings) {
        const struct ring *ring = *item;
        while (ring->lane && !ring->lane->ended_ticks && ticks_now() - start < LONGEST_FLIGHT &&
               !folding_try_take(&ring->folding, ring->lane, ticks_now() - STORE_DELAY))
            clock_sleep(STORE_DELAY / 2);
    }
}

void reader_close_window(struct reader *reader)
{
    reader->incidents.closed_ticks = ticks_now();
    INNER_SOURCES_CALL(&reader->interpreter.inner, close_window);
    take_news(reader);
    if (reader->allows_folds)
        stop_folds(reader);
    reader->queue.count = 0;
    VECTOR_EACH (item, &reader->rings) {
        struct ring *ring = *item;
        if (!ring->lane || ring->lane->ended_ticks)
            continue;
        counters_freeze(ring->lane->block);
        reader->lost += ring_end(ring);
    }
}

static void read_counters(struct reader *reader, uint64_t now, struct batch *out)
{
    struct harvest *harvest = &reader->harvest;
    uint64_t interval = reader->setup->options.totals_interval_ns;
    if (!reader->harvest_due)
        reader->harvest_due = reader->setup->start_ns + interval;
    if (!harvest->under_way && interval && now >= reader->harvest_due) {
        reader->harvest_due += (now - reader->harvest_due) / interval * interval + interval;
        harvest_begin(harvest, true);
    } else if (!harvest->under_way && harvest_has_leftovers(harvest)) {
        harvest_begin(harvest, false);
    }
    if (!harvest->under_way)
        return;
    harvest_continue(harvest, reader->handover, reader->setup->catalog);
    out->totals = harvest->totals.items;
    out->total_count = harvest->totals.count;
    out->lost += harvest->lost;
    harvest->lost = 0;
}

static void hand_out_events(struct reader *reader, struct batch *out)
{
    struct event_sink *sink = &reader->interpreter.sink;
    for (size_t i = 0; sink->payloads.size && i < sink->events.count; i++)
        sink->events.items[i].payload =
            sink->payloads.data + (uintptr_t)sink->events.items[i].payload;
    out->events = sink->events.items;
    out->event_count = sink->events.count;
    if (!reader->queue.count)
        sink->time = MAX(sink->time,
                         tick_clock_ns(&reader->clock, MIN(reader->horizon, reader->sweep_ticks)));
    out->watermark = sink->time;
    out->lost = reader->lost + reader->interpreter.garbled;
    if (reader->interpreter.garbled)
        catalog_warn(reader->setup->catalog,
                     "the program wrote over the memory that it shares with sonde");
    reader->lost = reader->interpreter.garbled = 0;
}

static void state_cost(struct reader *reader)
{
    enum {
        PS_PER_NS = 1000
    };
    struct catalog *catalog = reader->setup->catalog;
    if (!reader->times_calls || !reader->clock.slope)
        return;
    reader->times_calls = false;
    double ns = runtime_measure_call() * (double)reader->clock.slope / (double)(1ULL << 32);
    SCOPED_FREE char *text = text_format("%.0f", ns * PS_PER_NS);
    if (ns > 0)
        catalog_set_property(catalog, PROPERTY_CALL_COST, text);
}

static void state_waits(const struct reader *reader)
{
    uint64_t ns =
        (uint64_t)((__uint128_t)reader->waited_ticks * (uint64_t)reader->clock.slope >> 32);
    SCOPED_FREE char *text = text_format("%" PRIu64, ns);
    if (ns)
        catalog_set_property(reader->setup->catalog, PROPERTY_WAITED, text);
}

static void read_batch(struct reader *reader, struct batch *out)
{
    struct event_sink *sink = &reader->interpreter.sink;
    if (!reader->has_backlog)
        sink->events.count = sink->payloads.size = 0;
    reader->has_backlog = false;
    if (!reader->queue.count && reader->should_rest && !reader->handover->finished)
        reader->should_rest = false;
    else if (!reader->queue.count)
        begin_sweep(reader);
    INNER_SOURCES_CALL(&reader->interpreter.inner, poll, &reader->interpreter);
    continue_sweep(reader, BATCH_EVENTS);
    hand_out_events(reader, out);
    if (reader->queue.count)
        return;

    state_cost(reader);
    uint64_t now = clock_now();
    if (now >= reader->chores_due) {
        do_chores(reader);
        reader->chores_due = now + CHORES_NS;
    }
    read_counters(reader, now, out);
    out->last = reader->sweep_is_last && !reader->harvest.slabs.count;
    if (!out->last)
        return;
    undecided_report(&sink->undecided, reader->setup->catalog);
    state_waits(reader);
}

void reader_read(struct reader *reader, struct batch *out)
{
    reader->allows_folds = reader->interpreter.has_folds && reader->setup->tallies->is_confirmed;
    reader->interpreter.folds_by_caller = reader->setup->tallies->needs_callers;
    read_batch(reader, out);
    if (reader->interpreter.readings->any_decided_late)
        holdback_pass(&reader->holdback, reader->setup->catalog, out);
}

void reader_free(struct reader *reader)
{
    if (!reader)
        return;
    reader->queue.count = 0;
    take_news(reader);
    VECTOR_EACH (ring, &reader->rings) {
        if ((*ring)->lane)
            end_ring(reader, *ring);
        free(*ring);
    }
    VECTOR_FREE(&reader->rings);
    VECTOR_FREE(&reader->queue);
    harvest_free(&reader->harvest);
    holdback_free(&reader->holdback);
    incident_reader_free(&reader->incidents);
    map_free(&reader->fibers);
    interpreter_free(&reader->interpreter);
    free(reader);
}
