#include "analysis/timeline/timeline.h"

#include "base/clock.h"
#include "base/units.h"

#define REMARK_BYTES_PER_SPAN 12
/* How long a sample of cycles is drawn for at most, since its period is no time. */
#define LONGEST_CYCLES_SAMPLE_NS NS_PER_MS
/* In samples. A thread that was merely preempted is still in the calls that it was in. */
#define LONGEST_BRIDGED_GAP 16

static void remark_write(struct buffer *out, const struct event *event)
{
    if (!event->payload_size && !event->flags)
        return;
    buffer_varint(out, event->point);
    buffer_varint(out, event->flags);
    buffer_varint(out, event->payload_size);
    buffer_append(out, event->payload, event->payload_size);
}

struct event remark_read(struct cursor *remark)
{
    struct event event = {.point = (uint32_t)cursor_leb128(remark, false)};
    event.flags = (uint8_t)cursor_leb128(remark, false);
    event.payload_size = (uint32_t)cursor_leb128(remark, false);
    event.payload = cursor_take(remark, event.payload_size);
    return event;
}

static inline bool is_short(const struct timeline *timeline, const struct time_span *span)
{
    return span->count > 1 || (span->end - span->start) >> timeline->shift == 0;
}

static inline bool merge(const struct timeline *timeline, struct time_span *last,
                         const struct time_span *next)
{
    if (!timeline->shift || last->start >> timeline->shift != next->start >> timeline->shift ||
        !is_short(timeline, last) || !is_short(timeline, next) ||
        next->count > UINT32_MAX - last->count)
        return false;
    if (next->end - next->start > (last->end - last->start) / 4)
        last->place = next->place;
    last->end = MAX(last->end, next->end);
    last->count += next->count;
    last->remark_size = 0;
    return true;
}

static inline void append(struct timeline *timeline, struct span_row *row, struct time_span span,
                          const uint8_t *remark)
{
    if (row->spans.count && merge(timeline, VECTOR_LAST(&row->spans), &span))
        return;
    span.remark_offset = (uint32_t)timeline->remarks.size;
    buffer_append(&timeline->remarks, remark, span.remark_size);
    VECTOR_PUSH(&row->spans, span);
    timeline->span_count++;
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

static inline struct track *track_of(struct timeline *timeline, const struct event *event)
{
    size_t thread = thread_of(timeline->threads, timeline->places->catalog, event->context);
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

static void end_call(struct timeline *timeline, struct track *track, const struct event *event)
{
    if (!track->calls.count)
        return;
    struct open_span call = track->calls.items[--track->calls.count];
    struct buffer *remarks = &track->open_remarks;
    remark_write(remarks, event);
    struct time_span span = {call.start, event->time, call.place,
                             .remark_size = (uint32_t)remarks->size - call.remark_offset};
    add_span(timeline, track, LANE_CALLS, track->calls.count, span,
             span.remark_size ? remarks->data + call.remark_offset : NULL);
    remarks->size = call.remark_offset;
}

static void add_pair(void *data, const struct pair *pair)
{
    struct timeline *timeline = data;
    const struct event *end = pair->end ? pair->end : pair->begin;
    timeline->scratch.size = 0;
    remark_write(&timeline->scratch, pair->begin);
    if (pair->end && pair->lane == LANE_SYSTEM_CALLS)
        remark_write(&timeline->scratch, end);
    uint32_t place = pair->end ? place_named(timeline->places, pair->name, CODE_KERNEL)
                               : place_of_event(timeline->places, end->point);
    struct time_span span = {pair->begin->time, end->time, place,
                             .remark_size = (uint32_t)timeline->scratch.size};
    add_span(timeline, track_of(timeline, end), pair->lane, 0, span, timeline->scratch.data);
}

static void end_sampled(struct timeline *timeline, struct track *track, size_t kept)
{
    while (track->sampled.count > kept) {
        struct open_span open = track->sampled.items[--track->sampled.count];
        add_span(timeline, track, LANE_SAMPLES, track->sampled.count,
                 (struct time_span){open.start, track->latest_sample, .place = open.place}, NULL);
    }
}

/* Innermost first. As in a flame, the point stands for a frame that has no name. */
static void find_path(struct timeline *timeline, const struct event *event)
{
    const struct catalog *catalog = timeline->places->catalog;
    timeline->path.count = 0;
    for (uint32_t at = event->stack; at; at = catalog_stack(catalog, at)->caller) {
        uint32_t frame = catalog_stack(catalog, at)->frame;
        bool nameless = at == event->stack && !catalog_frame(catalog, frame)->symbol;
        VECTOR_PUSH(&timeline->path, nameless ? place_of_point(timeline->places, event->point)
                                              : place_of_frame(timeline->places, frame));
    }
    if (!event->stack)
        VECTOR_PUSH(&timeline->path, place_of_point(timeline->places, event->point));
}

static void chart_sample(struct timeline *timeline, const struct event *event, uint64_t length)
{
    struct track *track = track_of(timeline, event);
    find_path(timeline, event);
    const uint32_t *outermost = VECTOR_LAST(&timeline->path);
    uint64_t gap = event->time - track->latest_sample;
    bool adjacent = gap <= length + length / 2, continues = gap / LONGEST_BRIDGED_GAP <= length;
    size_t shared = 0;
    while (continues && shared < MIN(track->sampled.count, timeline->path.count) &&
           track->sampled.items[shared].place == *(outermost - shared))
        shared++;
    end_sampled(timeline, track, shared);
    uint64_t start = adjacent ? track->latest_sample : event->time - length;
    for (size_t depth = shared; depth < timeline->path.count; depth++)
        VECTOR_PUSH(&track->sampled, (struct open_span){start, .place = *(outermost - depth)});
    track->latest_sample = event->time;
}

/* The first counter that follows time is drawn as calls are; the samples of others are marks. */
static void add_sample(struct timeline *timeline, const struct event *event)
{
    const struct catalog *catalog = timeline->places->catalog;
    uint32_t id = catalog_point(catalog, event->point)->type;
    const struct event_type *type = catalog_type(catalog, id);
    bool is_clock = unit_is_time(type->unit);
    if (!timeline->charted_type && (is_clock || strstr(type->name, "cycles")))
        timeline->charted_type = id;
    if (id == timeline->charted_type)
        chart_sample(timeline, event, is_clock ? event->value : LONGEST_CYCLES_SAMPLE_NS);
    else
        add_pair(timeline, &(struct pair){LANE_MARKS, .begin = event});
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
                    append(timeline, row, *span,
                           span->remark_size ? remarks.data + span->remark_offset : NULL);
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

void timeline_add(struct timeline *timeline, const struct batch *batch)
{
    const struct catalog *catalog = timeline->places->catalog;
    for (size_t i = 0; i < batch->event_count; i++) {
        const struct event *event = &batch->events[i];
        if (event->kind == EVENT_ENTER)
            begin_call(timeline, event);
        else if (event->kind == EVENT_EXIT)
            end_call(timeline, track_of(timeline, event), event);
        else if (event->kind == EVENT_SAMPLE)
            add_sample(timeline, event);
        else if (catalog_type(catalog, catalog_point(catalog, event->point)->type)->role !=
                 ROLE_ALLOCATION)
            pairing_add(&timeline->pairing, event);
    }
    if (!batch->event_count)
        return;
    timeline->first_time = MIN(timeline->first_time, batch->events[0].time);
    timeline->latest_time = batch->events[batch->event_count - 1].time;
    keep_within_bounds(timeline);
}

void timeline_finish(struct timeline *timeline)
{
    pairing_finish(&timeline->pairing);
    struct event cut = {.time = timeline->latest_time, .flags = EVENT_UNFINISHED};
    VECTOR_EACH (track, &timeline->tracks) {
        end_sampled(timeline, track, 0);
        while (track->calls.count)
            end_call(timeline, track, &cut);
    }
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
        .pairing = {places->catalog, add_pair, .data = timeline},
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
        buffer_free(&track->open_remarks);
    }
    VECTOR_FREE(&timeline->tracks);
    VECTOR_FREE(&timeline->path);
    pairing_free(&timeline->pairing);
    buffer_free(&timeline->remarks);
    buffer_free(&timeline->scratch);
    free(timeline);
}
