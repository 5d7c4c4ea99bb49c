#include "analysis/window.h"

#include "spec/pattern.h"
#include "stream/allocation.h"
#include "stream/signals.h"

static const uint8_t *keep_payload(struct window *window, const struct event *event)
{
    return event->payload_size ? pool_copy(&window->payloads, event->payload, event->payload_size)
                               : NULL;
}

/* A fiber goes with the thread that it began on, so that its calls stay whole. */
bool window_has_thread(const struct window *window, uint32_t context)
{
    const struct catalog *catalog = window->stream.catalog;
    return context_is_among(catalog_context(catalog, catalog_context(catalog, context)->first),
                            window->options.pids, window->options.tids);
}

static bool is_chosen(struct window *window, const struct event *event)
{
    const struct catalog *catalog = window->stream.catalog;
    if (catalog_type(catalog, catalog_point(catalog, event->point)->type)->role == ROLE_ALLOCATION)
        return context_is_among(catalog_context(catalog, event->context), window->options.pids,
                                NULL);
    bool has_thread = window_has_thread(window, event->context);
    const struct context *context = catalog_context(catalog, event->context);
    window->has_moved_fiber |=
        context_fiber(context) &&
        has_thread != context_is_among(context, window->options.pids, window->options.tids);
    return has_thread;
}

static void take_wait(void *data, const struct wait *found)
{
    struct window *window = data;
    uint64_t from = window->stream.from_ns;
    if (found->end.time < from || !window_has_thread(window, found->begin.context))
        return;
    struct wait wait = *found;
    if (wait.begin.time < from) {
        wait.begin.time = from;
        wait.begin.flags |= EVENT_BEGAN_EARLIER;
    }
    wait.begin.payload = keep_payload(window, &wait.begin);
    wait.end.payload = keep_payload(window, &wait.end);
    VECTOR_PUSH(&window->ended_waits, wait);
}

static void follow(struct window *window, const struct event *events, size_t count)
{
    /* A source ends each call that it began, so only a range or a cut file leaves any open. */
    if (!window->stream.live || window->stream.is_excerpt)
        open_enters_add(&window->enters, events, count);
    waits_add(&window->waits, events, count);
}

static void begin_range(struct window *window)
{
    window->has_begun = true;
    SCOPED_FREE event_vector open = {0};
    open_enters_list(&window->enters, &open);
    VECTOR_EACH (enter, &open) {
        if (!window_has_thread(window, enter->context))
            continue;
        enter->time = window->stream.from_ns;
        enter->flags |= EVENT_BEGAN_EARLIER;
        enter->payload = keep_payload(window, enter);
        VECTOR_PUSH(&window->events, *enter);
        window->calls_begun_earlier++;
    }
}

static void keep_crash(struct window *window, struct event crash)
{
    bool is_bug = crash_is_bug(&crash);
    if (++*(is_bug ? &window->bug_count : &window->other_crash_count) > MOST_KEPT_CRASHES)
        return;
    if (crash.payload_size)
        crash.payload = pool_copy(&window->crash_payloads, crash.payload, crash.payload_size);
    VECTOR_PUSH(is_bug ? &window->bugs : &window->other_crashes, crash);
}

/* Returns whether the event is a crash that stands apart from the others. */
static bool take_crash(struct window *window, const struct event *event)
{
    const struct catalog *catalog = window->stream.catalog;
    if (!catalog_has_role(catalog, ROLE_CRASH) || !event_is_crash(catalog, event))
        return false;
    if (context_is_among(catalog_context(catalog, event->context), window->options.pids, NULL))
        keep_crash(window, *event);
    if (!event_is_unasked_crash(catalog, event))
        return false;
    if (window_has_thread(window, event->context))
        VECTOR_PUSH(&window->unasked_crashes, *event);
    return true;
}

static void add_event(struct window *window, struct event event)
{
    uint64_t from = window->stream.from_ns;
    if (event.kind == EVENT_EXIT && from && event.value > event.time - from) {
        event.value = event.time - from;
        event.flags |= EVENT_BEGAN_EARLIER;
    }
    if ((!window->options.pids && !window->options.tids) || is_chosen(window, &event))
        VECTOR_PUSH(&window->events, event);
}

/* What became of a wait in a gap of a flight recording is not known. */
static void cut_waits_at_gap(struct window *window)
{
    uint64_t gap = catalog_number_property(window->stream.catalog, PROPERTY_GAP);
    if (gap == window->gap_ns || gap >= window->stream.until_ns)
        return;
    window->gap_ns = gap;
    waits_cut(&window->waits, gap);
}

/* The only sign of a system-wide run in a perf.data, or in a recording of the first release. */
static bool has_kernel_threads(const struct catalog *catalog)
{
    static const char *const names[] = {"kworker/*", "ksoftirqd/*", "migration/*", "rcu_*"};
    for (uint32_t id = 1; id < catalog_context_end(catalog); id++)
        for (size_t i = 0; catalog_context(catalog, id)->comm && i < COUNT_OF(names); i++)
            if (glob_matches(names[i], catalog_context(catalog, id)->comm))
                return true;
    return false;
}

/* A flight recording of the first release warns of its gaps, but does not say where they are. */
static bool has_unmarked_gaps(const struct catalog *catalog)
{
    if (catalog_find_property(catalog, PROPERTY_GAP))
        return false;
    for (uint32_t id = 1; id < catalog_warning_end(catalog); id++)
        if (glob_matches(GAPS_WARNING "*", *catalog_warning(catalog, id)))
            return true;
    return false;
}

/* Whether a thread that is not seen to return can be taken to be still waiting. */
static bool sees_returns(const struct catalog *catalog)
{
    if (has_unmarked_gaps(catalog))
        return false;
    if (catalog_find_property(catalog, PROPERTY_SEES_RETURNS))
        return catalog_number_property(catalog, PROPERTY_SEES_RETURNS);
    return !has_kernel_threads(catalog);
}

static void count_doubtful_wait(void *data, const struct wait *wait)
{
    struct window *window = data;
    window->doubtful_waits += wait->name && window_has_thread(window, wait->begin.context);
}

static void end_range(struct window *window)
{
    uint64_t end = window->stream.end_ns;
    SCOPED_FREE event_vector open = {0};
    open_enters_list(&window->enters, &open);
    size_t before = window->events.count;
    while (open.count) {
        const struct event *enter = &open.items[--open.count];
        add_event(window, (struct event){.time = end,
                                         .value = end - MIN(enter->time, end),
                                         .point = enter->point,
                                         .context = enter->context,
                                         .cpu = EVENT_NO_CPU,
                                         .kind = EVENT_EXIT,
                                         .flags = EVENT_UNFINISHED});
    }
    window->calls_cut_short = window->events.count - before;
    size_t first_open = window->ended_waits.count;
    waits_visit_open(&window->waits, end,
                     sees_returns(window->stream.catalog) ? take_wait : count_doubtful_wait,
                     window);
    for (size_t i = first_open; i < window->ended_waits.count; i++) {
        const struct wait *wait = &window->ended_waits.items[i];
        if (wait->kind == WAIT_OFF_CPU && (wait->end.flags & EVENT_UNFINISHED))
            VECTOR_PUSH(&window->last_waits,
                        (struct last_wait){wait->begin.context, wait_duration(wait)});
    }
}

/* Without a range or a choice of threads, a batch's events are passed on where they lie. */
static bool must_copy(const struct window *window, bool is_last, bool has_crash)
{
    return window->stream.is_excerpt || window->options.pids || window->options.tids || has_crash ||
           (is_last && window->enters.count);
}

static struct sonde_error *window_read(struct sonde_stream *stream, struct batch *out)
{
    struct window *window = CONTAINER_OF(stream, struct window, stream);
    struct sonde_stream *whole = window->whole;
    uint64_t earlier_crashes = whole->crashes;
    TRY(stream_read(whole, out));
    stream->stop_requested = whole->stop_requested;
    stream->incomplete = whole->incomplete;
    stream->exit_status = whole->exit_status;
    stream->start_ns = MAX(whole->start_ns, stream->from_ns);
    window->events.count = window->ended_waits.count = window->unasked_crashes.count = 0;
    pool_free(&window->payloads);

    const struct event *first = out->events, *end = first + out->event_count;
    while (first < end && first->time < stream->from_ns)
        first++;
    bool has_passed = first < end && end[-1].time > stream->until_ns;
    while (first < end && end[-1].time > stream->until_ns)
        end--;
    /* A recording is read to its end, where it may have more names and warnings. But a pipe may
     * never end, so a consumer that asks for a range itself is not kept waiting. */
    if (!whole->path || (whole->is_pipe && window->options.until_ns))
        out->last |= has_passed || out->watermark > stream->until_ns;
    uint64_t reached = whole->ended ? whole->end_ns : MAX(out->watermark, whole->end_ns);
    reached = has_passed ? stream->until_ns : MIN(reached, stream->until_ns);
    stream->end_ns = MAX(MAX(reached, stream->start_ns), first < end ? end[-1].time : 0);

    if (window->waits.has_halves || !window->has_begun)
        cut_waits_at_gap(window);
    follow(window, out->events, (size_t)(first - out->events));
    bool is_reached = has_passed || MAX(reached, whole->last_ns) > stream->from_ns;
    if (!window->has_begun && (first < end || (out->last && is_reached)))
        begin_range(window);
    follow(window, first, (size_t)(end - first));
    bool copies = must_copy(window, out->last, whole->crashes != earlier_crashes);
    size_t counted = (size_t)(end - first);
    for (const struct event *event = first; copies && event < end; event++) {
        if (take_crash(window, event))
            counted--;
        else
            add_event(window, *event);
    }
    if (out->last && window->has_begun)
        end_range(window);

    if (copies) {
        out->events = window->events.items;
        out->event_count = window->events.count;
        /* The summary counts the events of the range, whatever was added or left out here. */
        stream->events += counted - out->event_count;
    }
    /* Only a recording knows when its totals were taken. */
    if (stream->is_excerpt && !whole->path)
        out->total_count = 0;
    out->waits = window->ended_waits.items;
    out->wait_count = window->ended_waits.count;
    out->crashes = window->unasked_crashes.items;
    out->crash_count = window->unasked_crashes.count;
    out->watermark = MIN(out->watermark, stream->until_ns);
    return NULL;
}

struct window *window_open(struct sonde_stream *whole, const struct window_options *options)
{
    static const struct stream_operations operations = {.read = window_read};
    struct window *window = NEW(struct window);
    window->whole = whole;
    window->options = options ? *options : (struct window_options){0};
    window->enters.catalog = whole->catalog;
    window->waits = (struct waits){whole->catalog, take_wait, .data = window};

    uint64_t from = window->options.from_ns, until = window->options.until_ns;
    if (from)
        whole->from_ns = MAX(whole->from_ns, stream_absolute_time(whole, from));
    if (until)
        whole->until_ns = MIN(whole->until_ns, stream_absolute_time(whole, until));
    whole->until_ns = MAX(whole->until_ns, whole->from_ns);
    whole->gives_lead_in = whole->from_ns != 0;

    struct sonde_stream *stream = &window->stream;
    stream->operations = &operations;
    stream->catalog = whole->catalog;
    stream->live = whole->live;
    stream->tallies = whole->tallies;
    stream->path = whole->path;
    stream->derivation = whole->derivation;
    stream->origin_ns = stream_absolute_time(whole, 0);
    stream->from_ns = whole->from_ns;
    stream->until_ns = whole->until_ns;
    stream->is_excerpt = whole->from_ns || whole->until_ns != UINT64_MAX;
    stream->start_ns = stream->end_ns = MAX(whole->start_ns, stream->from_ns);
    if (stream->from_ns > stream->origin_ns)
        catalog_set_property(whole->catalog, PROPERTY_HEAP_BEGINS_LATE, "1");
    return window;
}

struct sonde_error *window_check_range(const struct window *window)
{
    if (window->has_begun || !window->stream.from_ns)
        return NULL;
    return error_hint(error_new("the recording ends before that range of time begins"),
                      "Times are in seconds from its start, as in --time 1.5,2.");
}

void window_close(struct window *window)
{
    if (!window)
        return;
    /* The lead-in is no part of what the stream's own summary tells. */
    window->whole->events = window->stream.events;
    open_enters_free(&window->enters);
    waits_free(&window->waits);
    VECTOR_FREE(&window->last_waits);
    VECTOR_FREE(&window->events);
    VECTOR_FREE(&window->ended_waits);
    VECTOR_FREE(&window->unasked_crashes);
    VECTOR_FREE(&window->bugs);
    VECTOR_FREE(&window->other_crashes);
    pool_free(&window->crash_payloads);
    pool_free(&window->payloads);
    free(window);
}
