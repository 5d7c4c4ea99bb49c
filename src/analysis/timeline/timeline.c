#include "analysis/timeline/timeline.h"

#include "base/clock.h"
#include "base/units.h"
#include "stream/signals.h"

#define REMARK_BYTES_PER_SPAN 12
#define MOST_IN_A_SPAN (UINT32_MAX >> 1)

/* The period of a sample of cycles is no time, so the CPU's speed is learnt from the samples. */
#define FIRST_NS_PER_CYCLE 0.33
#define LEAST_NS_PER_CYCLE 0.15
#define MOST_NS_PER_CYCLE 2.5
#define SLOWING_PER_SAMPLE 1.02

static void remark_write(struct buffer *out, const struct event *event)
{
    if (!event->payload_size && !event->flags && !event->stack)
        return;
    buffer_varint(out, event->point);
    buffer_varint(out, event->flags);
    buffer_varint(out, event->stack);
    buffer_varint(out, event->payload_size);
    buffer_append(out, event->payload, event->payload_size);
}

struct event remark_read(struct cursor *remark)
{
    struct event event = {.point = (uint32_t)cursor_leb128(remark, false)};
    event.flags = (uint8_t)cursor_leb128(remark, false);
    event.stack = (uint32_t)cursor_leb128(remark, false);
    event.payload_size = (uint32_t)cursor_leb128(remark, false);
    event.payload = cursor_take(remark, event.payload_size);
    return event;
}

static inline bool is_short(const struct timeline *timeline, const struct time_span *span)
{
    return span->count > 1 ||
           (!span->is_slowest && (span->end - span->start) >> timeline->shift == 0);
}

static inline bool merge(const struct timeline *timeline, struct time_span *last,
                         const struct time_span *next)
{
    if (!timeline->shift || last->start >> timeline->shift != next->start >> timeline->shift ||
        !is_short(timeline, last) || !is_short(timeline, next) ||
        next->count > MOST_IN_A_SPAN - last->count)
        return false;
    last->members_ns = span_busy_ns(last) + span_busy_ns(next);
    last->place = last->place == next->place ? last->place : PLACE_MIXED;
    last->end = MAX(last->end, next->end);
    last->count += next->count;
    return true;
}

static inline void append(struct timeline *timeline, struct span_row *row, struct time_span span,
                          const uint8_t *remark)
{
    if (row->spans.count && merge(timeline, VECTOR_LAST(&row->spans), &span))
        return;
    if (span.count == 1) {
        span.remark_offset = (uint32_t)timeline->remarks.size;
        buffer_append(&timeline->remarks, remark, span.remark_size);
    }
    VECTOR_PUSH(&row->spans, span);
    timeline->span_count += !span.is_slowest;
}

static inline void add_span(struct timeline *timeline, struct track *track, enum lane lane,
                            size_t depth, struct time_span span, const uint8_t *remark)
{
    if (UNLIKELY(depth >= TIMELINE_MOST_DEPTH)) {
        timeline->too_deep++;
        return;
    }
    VECTOR_EXTEND(&track->rows[lane], depth + 1);
    span.count = 1;
    append(timeline, &track->rows[lane].items[depth], span, remark);
}

static inline const struct catalog *catalog_of(const struct timeline *timeline)
{
    return place_functions(timeline->places)->catalog;
}

static inline struct track *track_of(struct timeline *timeline, const struct event *event)
{
    size_t thread = thread_of(timeline->threads, catalog_of(timeline), event->context);
    VECTOR_EXTEND(&timeline->tracks, thread + 1);
    return &timeline->tracks.items[thread];
}

static void begin_call(struct timeline *timeline, const struct event *event)
{
    struct track *track = track_of(timeline, event);
    VECTOR_PUSH(&track->calls,
                (struct open_span){event->time, place_of_point(timeline->places, event->point),
                                   (uint32_t)track->open_remarks.size});
    remark_write(&track->open_remarks, event);
}

/* `remarks` ends with that of the call's enter. */
static inline void add_call(struct timeline *timeline, struct track *track, enum lane lane,
                            size_t depth, struct open_span call, struct buffer *remarks,
                            const struct event *event)
{
    remark_write(remarks, event);
    struct time_span span = {call.start, event->time, call.place,
                             .remark_size = (uint32_t)remarks->size - call.remark_offset};
    span.is_slowest = latencies_add(&timeline->latencies, call.place, span.end - span.start);
    add_span(timeline, track, lane, depth, span,
             span.remark_size ? remarks->data + call.remark_offset : NULL);
    remarks->size = call.remark_offset;
}

static void end_call(struct timeline *timeline, struct track *track, const struct event *event)
{
    if (!track->calls.count)
        return;
    size_t depth = --track->calls.count;
    add_call(timeline, track, LANE_CALLS, depth, track->calls.items[depth], &track->open_remarks,
             event);
}

/* Rows beyond the deepest are not drawn, so no free one is looked for among them. */
static void begin_span(struct timeline *timeline, struct track *track, const struct event *event)
{
    size_t row = 0, count = track->open_rows.count;
    while (row < count && track->open_rows.items[row].is_taken)
        row = row + 1 < TIMELINE_MOST_DEPTH ? row + 1 : count;
    VECTOR_EXTEND(&track->open_rows, row + 1);
    struct open_row *open = &track->open_rows.items[row];
    open->span = (struct open_span){event->time, place_of_point(timeline->places, event->point), 0};
    open->outer = (uint32_t)map_get(&timeline->latest_rows, event->context);
    open->is_taken = true;
    remark_write(&open->remark, event);
    map_put(&timeline->latest_rows, event->context, row + 1);
}

static void end_span(struct timeline *timeline, struct track *track, const struct event *event)
{
    size_t row = map_remove(&timeline->latest_rows, event->context);
    if (!row--)
        return;
    struct open_row *open = &track->open_rows.items[row];
    add_call(timeline, track, LANE_SPANS, row, open->span, &open->remark, event);
    open->is_taken = false;
    if (open->outer)
        map_put(&timeline->latest_rows, event->context, open->outer);
    while (track->open_rows.count && !VECTOR_LAST(&track->open_rows)->is_taken)
        buffer_free(&track->open_rows.items[--track->open_rows.count].remark);
}

/* A build has thousands of programs. As spans of the first, they take a row for each that overlap.
 */
static void add_program(struct timeline *timeline, const struct event *event)
{
    if (!timeline->first_program)
        timeline->first_program = event->context;
    struct track *track = track_of(timeline, &(struct event){.context = timeline->first_program});
    (event->kind == EVENT_ENTER ? begin_span : end_span)(timeline, track, event);
}

static void add_mark(struct timeline *timeline, enum lane lane, const struct event *event)
{
    timeline->scratch.size = 0;
    remark_write(&timeline->scratch, event);
    struct time_span span = {event->time, event->time,
                             place_of_event(timeline->places, event->point),
                             .remark_size = (uint32_t)timeline->scratch.size};
    add_span(timeline, track_of(timeline, event), lane, 0, span, timeline->scratch.data);
}

/* A return to the CPU with no departure before it is how each new thread starts: no news. */
static void add_wait(struct timeline *timeline, const struct wait *wait)
{
    if (!wait->name) {
        if (wait->kind != WAIT_OFF_CPU)
            add_mark(timeline, lane_of_wait(wait), &wait->begin);
        return;
    }
    timeline->scratch.size = 0;
    remark_write(&timeline->scratch, &wait->begin);
    if (wait->kind != WAIT_OFF_CPU || wait->end.flags)
        remark_write(&timeline->scratch, &wait->end);
    struct time_span span = {wait->begin.time, wait->end.time,
                             place_named(timeline->places, wait->name, CODE_KERNEL),
                             .remark_size = (uint32_t)timeline->scratch.size};
    add_span(timeline, track_of(timeline, &wait->end), lane_of_wait(wait), 0, span,
             timeline->scratch.data);
    timeline->first_time = MIN(timeline->first_time, wait->begin.time);
}

static void end_sampled(struct timeline *timeline, struct track *track, size_t kept)
{
    while (track->sampled.count > kept) {
        struct open_span open = track->sampled.items[--track->sampled.count];
        add_span(timeline, track, LANE_SAMPLES, track->sampled.count,
                 (struct time_span){open.start, track->latest_sample, .place = open.place}, NULL);
    }
}

/* Two samples in a row show the speed of the CPU, unless the thread slept between them. */
static uint64_t length_of_cycles(struct timeline *timeline, uint64_t cycles, uint64_t gap)
{
    double seen = (double)gap / (double)MAX(cycles, 1);
    double speed = MIN(seen, timeline->ns_per_cycle * SLOWING_PER_SAMPLE);
    timeline->ns_per_cycle = MIN(MAX(speed, LEAST_NS_PER_CYCLE), MOST_NS_PER_CYCLE);
    return (uint64_t)MIN((double)cycles * timeline->ns_per_cycle, (double)NS_PER_SECOND);
}

/* A sample stands for its period. After a longer gap the thread was off the CPU. */
static void chart_sample(struct timeline *timeline, const struct event *event, bool is_clock)
{
    struct track *track = track_of(timeline, event);
    struct function_table *functions = place_functions(timeline->places);
    function_table_trace(functions, event->point, event->stack);
    uint64_t gap = event->time - track->latest_sample;
    uint64_t length = is_clock ? event->value : length_of_cycles(timeline, event->value, gap);
    bool adjacent = gap <= length + length / 2;
    uint64_t start = adjacent ? track->latest_sample : event->time - MIN(length, event->time);
    if (!adjacent)
        end_sampled(timeline, track, 0);
    for (size_t depth = 0; depth < functions->path.count; depth++) {
        uint32_t function = functions->path.items[functions->path.count - 1 - depth].function;
        uint32_t place = place_of_function(timeline->places, function);
        if (depth < track->sampled.count && track->sampled.items[depth].place == place)
            continue;
        end_sampled(timeline, track, depth);
        VECTOR_PUSH(&track->sampled, (struct open_span){start, .place = place});
    }
    end_sampled(timeline, track, functions->path.count);
    track->latest_sample = event->time;
}

/* The first counter that follows time is drawn as calls are; the samples of others are marks. */
static void add_sample(struct timeline *timeline, const struct event *event)
{
    const struct catalog *catalog = catalog_of(timeline);
    uint32_t id = catalog_point(catalog, event->point)->type;
    const struct event_type *type = catalog_type(catalog, id);
    bool is_clock = unit_is_time(type->unit);
    if (!timeline->charted_type && (is_clock || strstr(type->name, "cycles")))
        timeline->charted_type = id;
    if (id == timeline->charted_type)
        chart_sample(timeline, event, is_clock);
    else
        add_mark(timeline, LANE_MARKS, event);
}

static void append_again(struct timeline *timeline, struct span_row *row, struct time_span span,
                         const struct buffer *remarks)
{
    span.is_slowest = span.is_slowest &&
                      latencies_is_longest(&timeline->latencies, span.place, span.end - span.start);
    append(timeline, row, span,
           span_remark_size(&span) ? remarks->data + span.remark_offset : NULL);
}

static void merge_again(struct timeline *timeline)
{
    SCOPED_BUFFER remarks = timeline->remarks;
    timeline->remarks = (struct buffer){0};
    timeline->span_count = 0;
    VECTOR_EACH (track, &timeline->tracks) {
        for (size_t lane = 0; lane < LANE_COUNT; lane++) {
            VECTOR_EACH (row, &track->rows[lane]) {
                SCOPED_FREE struct span_row old = *row;
                *row = (struct span_row){0};
                VECTOR_EACH (span, &old.spans)
                    append_again(timeline, row, *span, &remarks);
            }
        }
    }
}

static bool is_fuller_than(const struct timeline *timeline, unsigned percent)
{
    return timeline->span_count * 100 > timeline->most_spans * percent ||
           timeline->remarks.size * 100 > timeline->most_remark_bytes * percent;
}

static void keep_within_bounds(struct timeline *timeline)
{
    if (!is_fuller_than(timeline, 100))
        return;
    uint64_t covered = timeline->latest_time - timeline->first_time;
    if (timeline->shift)
        merge_again(timeline);
    while (is_fuller_than(timeline, 75) && covered >> timeline->shift > 1) {
        timeline->shift++;
        merge_again(timeline);
    }
    /* With this many rows, no merging is enough. */
    if (is_fuller_than(timeline, 75)) {
        timeline->most_spans = MAX(timeline->most_spans, 2 * timeline->span_count);
        timeline->most_remark_bytes = MAX(timeline->most_remark_bytes, 2 * timeline->remarks.size);
    }
}

static bool is_mark(const struct event_type *type)
{
    return type->role != ROLE_ALLOCATION && !type_is_half_of_wait(type);
}

void timeline_add(struct timeline *timeline, const struct batch *batch)
{
    const struct catalog *catalog = catalog_of(timeline);
    for (size_t i = 0; i < batch->event_count; i++) {
        const struct event *event = &batch->events[i];
        if (UNLIKELY(context_holds_spans(catalog_context(catalog, event->context))))
            (event->kind == EVENT_ENTER ? begin_span : end_span)(timeline,
                                                                 track_of(timeline, event), event);
        else if (UNLIKELY(point_is_program(catalog, event->point)))
            add_program(timeline, event);
        else if (event->kind == EVENT_ENTER)
            begin_call(timeline, event);
        else if (event->kind == EVENT_EXIT)
            end_call(timeline, track_of(timeline, event), event);
        else if (event->kind == EVENT_SAMPLE)
            add_sample(timeline, event);
        else if (is_mark(catalog_type(catalog, catalog_point(catalog, event->point)->type)))
            add_mark(timeline, LANE_MARKS, event);
    }
    for (size_t i = 0; i < batch->wait_count; i++)
        add_wait(timeline, &batch->waits[i]);
    for (size_t i = 0; i < batch->crash_count; i++)
        add_mark(timeline, LANE_MARKS, &batch->crashes[i]);
    if (!batch->event_count)
        return;
    timeline->first_time = MIN(timeline->first_time, batch->events[0].time);
    timeline->latest_time = batch->events[batch->event_count - 1].time;
    keep_within_bounds(timeline);
}

void timeline_finish(struct timeline *timeline)
{
    VECTOR_EACH (track, &timeline->tracks)
        end_sampled(timeline, track, 0);
}

struct timeline *timeline_new(struct place_table *places, struct threads *threads,
                              size_t most_spans)
{
    struct timeline *timeline = NEW(struct timeline);
    *timeline = (struct timeline){
        .places = places,
        .threads = threads,
        .most_spans = most_spans,
        .most_remark_bytes = most_spans * REMARK_BYTES_PER_SPAN,
        .first_time = UINT64_MAX,
        .ns_per_cycle = FIRST_NS_PER_CYCLE,
    };
    return timeline;
}

void timeline_free(struct timeline *timeline)
{
    if (!timeline)
        return;
    VECTOR_EACH (track, &timeline->tracks) {
        for (size_t lane = 0; lane < LANE_COUNT; lane++) {
            VECTOR_EACH (row, &track->rows[lane])
                VECTOR_FREE(&row->spans);
            VECTOR_FREE(&track->rows[lane]);
        }
        VECTOR_FREE(&track->calls);
        VECTOR_FREE(&track->sampled);
        VECTOR_EACH (open, &track->open_rows)
            buffer_free(&open->remark);
        VECTOR_FREE(&track->open_rows);
        buffer_free(&track->open_remarks);
    }
    VECTOR_FREE(&timeline->tracks);
    map_free(&timeline->latest_rows);
    latencies_free(&timeline->latencies);
    buffer_free(&timeline->remarks);
    buffer_free(&timeline->scratch);
    free(timeline);
}
