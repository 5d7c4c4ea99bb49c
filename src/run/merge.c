#include "run/merge.h"

#include "base/clock.h"
#include "target/borrowed_stack.h"

/* A source this far ahead of the others is not read, so that its own ring holds it back. */
#define MOST_WAITING_EVENTS (4U << 20)
/* A thread that is preempted in a hook writes its event late. */
#define LONGEST_WAIT_FOR_CALLERS_NS NS_PER_SECOND

/* A copy of one batch: its events, then their payloads. */
struct chunk {
    struct chunk *next;
    size_t count;
    size_t released;
    struct event events[];
};

struct lane {
    struct source *source;
    struct chunk *first, *last;
    size_t waiting;
    uint64_t watermark;
    bool ended;
};

struct merge {
    VECTOR(struct lane) lanes;
    struct chunk *spent; /* the batch that is out still points at their payloads */
    VECTOR(struct event) events;
    VECTOR(struct total) totals;
    struct catalog *catalog; /* NULL unless stacks are lent */
    struct map last_stacks;  /* of the first source, by thread */
};

struct merge *merge_new(struct source *const *sources, size_t count)
{
    struct merge *merge = NEW(struct merge);
    for (size_t i = 0; i < count; i++)
        merge_add(merge, sources[i]);
    return merge;
}

void merge_add(struct merge *merge, struct source *source)
{
    VECTOR_PUSH(&merge->lanes, (struct lane){.source = source});
}

void merge_lend_stacks(struct merge *merge, struct catalog *catalog)
{
    merge->catalog = catalog;
}

static void free_chunks(struct chunk *chunk)
{
    while (chunk) {
        struct chunk *next = chunk->next;
        free(chunk);
        chunk = next;
    }
}

void merge_free(struct merge *merge)
{
    if (!merge)
        return;
    VECTOR_EACH (lane, &merge->lanes)
        free_chunks(lane->first);
    map_free(&merge->last_stacks);
    free_chunks(merge->spent);
    VECTOR_FREE(&merge->lanes);
    VECTOR_FREE(&merge->events);
    VECTOR_FREE(&merge->totals);
    free(merge);
}

static struct chunk *copy_events(const struct batch *batch)
{
    size_t size = sizeof(struct chunk) + batch->event_count * sizeof(struct event);
    for (size_t i = 0; i < batch->event_count; i++)
        size += batch->events[i].payload_size;

    struct chunk *chunk = memory_resize(NULL, size, 1);
    *chunk = (struct chunk){.count = batch->event_count};
    uint8_t *payload = (uint8_t *)&chunk->events[chunk->count];
    for (size_t i = 0; i < chunk->count; i++) {
        struct event *event = &chunk->events[i];
        *event = batch->events[i];
        if (!event->payload_size)
            continue;
        event->payload = memcpy(payload, event->payload, event->payload_size);
        payload += event->payload_size;
    }
    return chunk;
}

static void lane_append(struct lane *lane, const struct batch *batch)
{
    struct chunk *chunk = copy_events(batch);
    if (lane->first)
        lane->last->next = chunk;
    else
        lane->first = chunk;
    lane->last = chunk;
    lane->waiting += chunk->count;
    lane->watermark = MAX(lane->watermark, chunk->events[chunk->count - 1].time);
}

static bool has_something(const struct batch *batch)
{
    enum {
        FEW_TOTALS = 1024 /* more are likely to be one part of many */
    };
    return batch->event_count || batch->lost || batch->total_count > FEW_TOTALS;
}

static struct sonde_error *lane_read(struct merge *merge, struct lane *lane, struct batch *out,
                                     bool *busy)
{
    struct batch batch = {0};
    TRY(lane->source->operations->read(lane->source, &batch));
    *busy |= has_something(&batch);
    out->lost += batch.lost;
    for (size_t i = 0; i < batch.total_count; i++)
        VECTOR_PUSH(&merge->totals, batch.totals[i]);
    if (batch.event_count)
        lane_append(lane, &batch);
    lane->watermark = MAX(lane->watermark, batch.watermark);
    lane->ended = batch.last;
    return NULL;
}

static uint64_t lane_next_time(const struct lane *lane)
{
    return lane->first->events[lane->first->released].time;
}

static uint32_t thread_of(const struct merge *merge, const struct event *event)
{
    return (uint32_t)catalog_context(merge->catalog, event->context)->tid;
}

/* 0 if none is waiting. */
static uint32_t next_stack(const struct merge *merge, const struct lane *lane, uint32_t thread)
{
    for (const struct chunk *chunk = lane->first; chunk; chunk = chunk->next) {
        for (size_t i = chunk->released; i < chunk->count; i++) {
            if (chunk->events[i].stack && thread_of(merge, &chunk->events[i]) == thread)
                return chunk->events[i].stack;
        }
    }
    return 0;
}

/* False if the event has to wait for one that is yet to come. */
static bool pass_stack(struct merge *merge, const struct lane *lane, struct event *event)
{
    const struct lane *lender = merge->lanes.items;
    if (lane == lender && event->stack)
        map_put(&merge->last_stacks, thread_of(merge, event), event->stack);
    if (!(event->flags & EVENT_LACKS_CALLERS))
        return true;
    uint32_t thread = thread_of(merge, event), after = next_stack(merge, lender, thread);
    if (after || lender->ended)
        event->stack = borrow_callers(merge->catalog, event->stack,
                                      (uint32_t)map_get(&merge->last_stacks, thread), after);
    else if (lender->waiting < MOST_WAITING_EVENTS &&
             lender->watermark - event->time < LONGEST_WAIT_FOR_CALLERS_NS)
        return false;
    event->flags &= (uint8_t)~EVENT_LACKS_CALLERS;
    return true;
}

/* Releases what the lane's first chunk holds up to `limit`. False if it could release nothing. */
static bool lane_release(struct merge *merge, struct lane *lane, uint64_t limit)
{
    struct chunk *chunk = lane->first;
    struct event *from = &chunk->events[chunk->released];
    size_t count = 0;
    while (chunk->released + count < chunk->count && from[count].time <= limit &&
           (!merge->catalog || pass_stack(merge, lane, &from[count])))
        count++;
    if (!count)
        return false;
    VECTOR_RESERVE(&merge->events, count);
    memcpy(&merge->events.items[merge->events.count], from, count * sizeof *from);
    merge->events.count += count;
    chunk->released += count;
    lane->waiting -= count;
    if (chunk->released == chunk->count) {
        lane->first = chunk->next;
        chunk->next = merge->spent;
        merge->spent = chunk;
    }
    return true;
}

/* Returns how far it got. */
static uint64_t release_until(struct merge *merge, uint64_t watermark)
{
    for (;;) {
        struct lane *earliest = NULL;
        uint64_t limit = watermark;
        VECTOR_EACH (lane, &merge->lanes) {
            if (!lane->first || lane_next_time(lane) > limit)
                continue;
            if (earliest && lane_next_time(earliest) <= lane_next_time(lane)) {
                limit = lane_next_time(lane);
                continue;
            }
            if (earliest)
                limit = lane_next_time(earliest);
            earliest = lane;
        }
        if (!earliest)
            return watermark;
        if (!lane_release(merge, earliest, limit))
            return lane_next_time(earliest);
    }
}

static struct sonde_error *read_alone(struct lane *lane, struct batch *out, bool *busy)
{
    if (!lane->ended)
        TRY(lane->source->operations->read(lane->source, out));
    lane->ended |= out->last;
    out->last = lane->ended;
    *busy = has_something(out);
    return NULL;
}

struct sonde_error *merge_read(struct merge *merge, struct batch *out, bool *busy)
{
    if (merge->lanes.count == 1)
        return read_alone(merge->lanes.items, out, busy);

    free_chunks(TAKE(merge->spent));
    merge->events.count = merge->totals.count = 0;
    *busy = false;
    out->last = true;
    uint64_t earliest = UINT64_MAX, latest = 0;
    VECTOR_EACH (lane, &merge->lanes) {
        if (!lane->ended && lane->waiting < MOST_WAITING_EVENTS)
            TRY(lane_read(merge, lane, out, busy));
        if (!lane->ended)
            earliest = MIN(earliest, lane->watermark);
        latest = MAX(latest, lane->watermark);
        out->last &= lane->ended;
    }
    earliest = release_until(merge, earliest);

    *busy |= merge->events.count > 0;
    out->events = merge->events.items;
    out->event_count = merge->events.count;
    out->totals = merge->totals.items;
    out->total_count = merge->totals.count;
    out->watermark = MIN(earliest, latest);
    return NULL;
}

bool merge_target_is_gone(const struct merge *merge)
{
    bool gone = false;
    VECTOR_EACH (lane, &merge->lanes) {
        if (lane->source->blind_to_target)
            continue;
        if (!lane->ended)
            return false;
        gone = true;
    }
    return gone;
}
