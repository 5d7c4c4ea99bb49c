#include "source/wall/wait_stacks.h"

#include "base/clock.h"
#include "base/units.h"
#include "source/wall/naming.h"
#include "stream/value.h"

#define PERIOD_NS NS_PER_MS
/* A departure is stamped a moment before its thread is off the CPU, so one round may not do. */
#define ROUNDS_HELD 3

/* A sleeping thread's stack at some moment; or, with a tid of 0, the end of a round. */
struct glimpse {
    uint64_t time;
    pid_t tid;
    uint32_t stack;
};

struct held_event {
    struct event event;
    uint8_t *payload;
};

struct wait_stacks {
    struct source source;
    struct source *inner;
    const struct run_setup *setup;
    struct sampler *sampler; /* NULL if the target's memory may not be read */
    struct sighting_namer namer;
    bool has_sampled_all, has_read_all;
    uint64_t sampled_until, read_until;

    VECTOR(struct glimpse) glimpses; /* in time order */
    VECTOR(struct held_event) held;
    size_t given;          /* the first of them are in the batch that is out */
    size_t matched;        /* and so many have been compared with the glimpses */
    uint64_t dropped;      /* how many came before them */
    struct map departures; /* by tid: the number of the one that has had no return, plus one */
    uint64_t rounds[ROUNDS_HELD]; /* the latest first */
    VECTOR(struct event) events;
    uint64_t waits, stackless;
};

static struct wait_stacks *stacks_of(struct source *source)
{
    return CONTAINER_OF(source, struct wait_stacks, source);
}

static void take_glimpses(struct wait_stacks *stacks)
{
    SCOPED(sightings_free) sighting_list sightings = {0};
    uint64_t lost;
    stacks->has_sampled_all = !stacks->sampler || sampler_take(stacks->sampler, &sightings, &lost);
    VECTOR_EACH (sighting, &sightings) {
        sighting_namer_add(&stacks->namer, sighting);
        if (sighting->kind == SIGHTING_ROUND)
            stacks->sampled_until = sighting->time;
        if (sighting->kind == SIGHTING_ROUND || sighting->snapshot)
            VECTOR_PUSH(&stacks->glimpses,
                        (struct glimpse){sighting->time, sighting->tid, stacks->namer.stack.id});
    }
}

static void forget_given(struct wait_stacks *stacks)
{
    struct held_event *held = stacks->held.items;
    for (size_t i = 0; i < stacks->given; i++)
        free(held[i].payload);
    stacks->held.count -= stacks->given;
    if (stacks->given)
        memmove(held, held + stacks->given, stacks->held.count * sizeof *held);
    stacks->matched -= stacks->given;
    stacks->dropped += stacks->given;
    stacks->given = 0;
}

static bool is_switch(const struct catalog *catalog, const struct event *event, bool *departs)
{
    if (catalog_type(catalog, catalog_point(catalog, event->point)->type)->role != ROLE_SWITCH)
        return false;
    struct cursor payload = cursor_over(event->payload, event->payload_size);
    *departs = value_read(&payload).number && !(event->flags & EVENT_FINAL_SWITCH);
    return true;
}

static void match_events_until(struct wait_stacks *stacks, uint64_t time)
{
    const struct catalog *catalog = stacks->setup->catalog;
    for (; stacks->matched < stacks->held.count; stacks->matched++) {
        const struct event *event = &stacks->held.items[stacks->matched].event;
        bool departs;
        if (event->time > time)
            return;
        if (!is_switch(catalog, event, &departs))
            continue;
        uint64_t tid = (uint64_t)catalog_context(catalog, event->context)->tid;
        if (departs)
            map_put(&stacks->departures, tid, stacks->dropped + stacks->matched + 1);
        else
            map_remove(&stacks->departures, tid);
    }
}

/* Gives the glimpses up to a time to the departures that they followed. */
static void match_until(struct wait_stacks *stacks, uint64_t time)
{
    size_t used = 0;
    for (; used < stacks->glimpses.count && stacks->glimpses.items[used].time <= time; used++) {
        const struct glimpse *glimpse = &stacks->glimpses.items[used];
        match_events_until(stacks, glimpse->time);
        uint64_t number = map_get(&stacks->departures, (uint64_t)glimpse->tid);
        if (!glimpse->tid) {
            memmove(stacks->rounds + 1, stacks->rounds, sizeof stacks->rounds - sizeof(uint64_t));
            stacks->rounds[0] = glimpse->time;
        } else if (number > stacks->dropped) {
            stacks->held.items[number - 1 - stacks->dropped].event.stack = glimpse->stack;
        }
    }
    stacks->glimpses.count -= used;
    if (used)
        memmove(stacks->glimpses.items, stacks->glimpses.items + used,
                stacks->glimpses.count * sizeof *stacks->glimpses.items);
}

static void give_until(struct wait_stacks *stacks, uint64_t time, struct batch *out)
{
    match_events_until(stacks, time);
    stacks->events.count = 0;
    for (; stacks->given < stacks->matched; stacks->given++) {
        const struct event *event = &stacks->held.items[stacks->given].event;
        bool departs;
        if (event->time > time)
            break;
        if (is_switch(stacks->setup->catalog, event, &departs) && departs) {
            stacks->waits++;
            stacks->stackless += !event->stack;
        }
        VECTOR_PUSH(&stacks->events, *event);
    }
    out->events = stacks->events.items;
    out->event_count = stacks->events.count;
    out->watermark = MIN(time, stacks->read_until);
}

static struct sonde_error *read_inner(struct wait_stacks *stacks, struct batch *out)
{
    TRY(stacks->inner->operations->read(stacks->inner, out));
    for (size_t i = 0; i < out->event_count; i++) {
        struct held_event held = {out->events[i], NULL};
        if (held.event.payload_size)
            held.event.payload = held.payload =
                memory_copy(held.event.payload, held.event.payload_size);
        VECTOR_PUSH(&stacks->held, held);
    }
    stacks->read_until = MAX(stacks->read_until, out->watermark);
    stacks->has_read_all = out->last;
    return NULL;
}

static struct sonde_error *stacks_read(struct source *source, struct batch *out)
{
    struct wait_stacks *stacks = stacks_of(source);
    forget_given(stacks);
    if (!stacks->has_read_all)
        TRY(read_inner(stacks, out));
    take_glimpses(stacks);
    /* Only a later round can add to a departure, and none will come once the target is gone. */
    bool is_sampled = stacks->has_sampled_all ||
                      (stacks->has_read_all && stacks->sampled_until > stacks->read_until);
    out->last = stacks->has_read_all && is_sampled;
    match_until(stacks, stacks->has_read_all ? UINT64_MAX : stacks->read_until);
    give_until(stacks,
               out->last                               ? UINT64_MAX
               : is_sampled && !stacks->glimpses.count ? stacks->read_until
                                                       : stacks->rounds[ROUNDS_HELD - 1],
               out);
    if (out->last && stacks->stackless && stacks->sampler)
        catalog_warn(stacks->setup->catalog,
                     "%s of %s waits have no stack: without root, sonde gets one only by finding "
                     "the thread asleep, so not of a wait for a CPU, and seldom of one under 1 ms; "
                     "-e wall gives those their share",
                     units_count(stacks->stackless).text, units_count(stacks->waits).text);
    return NULL;
}

static struct sonde_error *stacks_attach(struct source *source)
{
    struct wait_stacks *stacks = stacks_of(source);
    TRY(error_hint(stacks->inner->operations->attach(stacks->inner),
                   "-e wall shows where threads wait too, and needs no perf events."));
    struct sonde_error *error =
        sampler_new(stacks->setup, SAMPLE_NEW_SLEEPS, PERIOD_NS, &stacks->sampler);
    if (error)
        catalog_warn_of_omission(stacks->setup->catalog, "waits have no stacks: %s",
                                 sonde_error_message(error));
    sonde_error_free(error);
    return NULL;
}

static void stacks_open_window(struct source *source)
{
    stacks_of(source)->inner->operations->open_window(stacks_of(source)->inner);
}

static struct sonde_error *stacks_await_start(struct source *source)
{
    return stacks_of(source)->sampler ? sampler_start(stacks_of(source)->sampler) : NULL;
}

static void stacks_stop(struct source *source)
{
    stacks_of(source)->inner->operations->stop(stacks_of(source)->inner);
    if (stacks_of(source)->sampler)
        sampler_stop(stacks_of(source)->sampler);
}

static void stacks_list_processes(struct source *source, pid_list *out)
{
    stacks_of(source)->inner->operations->list_processes(stacks_of(source)->inner, out);
}

static void stacks_destroy(struct source *source)
{
    struct wait_stacks *stacks = stacks_of(source);
    sampler_free(stacks->sampler);
    stacks->inner->operations->destroy(stacks->inner);
    sighting_namer_free(&stacks->namer);
    VECTOR_EACH (held, &stacks->held)
        free(held->payload);
    VECTOR_FREE(&stacks->held);
    VECTOR_FREE(&stacks->glimpses);
    VECTOR_FREE(&stacks->events);
    map_free(&stacks->departures);
    free(stacks);
}

struct source *source_with_wait_stacks(struct source *inner, const struct run_setup *setup)
{
    static const struct source_operations operations = {
        .attach = stacks_attach,
        .open_window = stacks_open_window,
        .await_start = stacks_await_start,
        .read = stacks_read,
        .close_window = stacks_stop,
        .stop = stacks_stop,
        .list_processes = stacks_list_processes,
        .destroy = stacks_destroy,
    };
    struct wait_stacks *stacks = NEW(struct wait_stacks);
    stacks->source.operations = &operations;
    stacks->inner = inner;
    stacks->setup = setup;
    sighting_namer_init(&stacks->namer, setup->catalog);
    return &stacks->source;
}
