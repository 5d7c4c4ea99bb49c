#include "source/wall/wall.h"

#include "base/clock.h"
#include "base/units.h"
#include "source/background.h"
#include "source/wall/naming.h"
#include "stream/value.h"
#include "target/selection.h"

/* Prime to a second, so that it does not beat with the program's own timers. */
#define DEFAULT_FREQUENCY 99
#define HIGHEST_FREQUENCY 10000

struct wall {
    struct source source;
    const struct run_setup *setup;
    uint64_t period_ns;
    uint32_t type;
    struct sampler *sampler;
    struct sighting_namer namer;
    struct map latest;   /* by tid: a struct event, as its next sample is unless it runs */
    struct map points;   /* by a hash of their functions */
    struct map payloads; /* by the state and the system call: a struct buffer */
    VECTOR(struct event) events;
    uint64_t watermark;
    uint64_t stackless, samples;
};

static struct wall *wall_of(struct source *source)
{
    return CONTAINER_OF(source, struct wall, source);
}

static const struct buffer *payload_of(struct wall *wall, const struct snapshot *snapshot)
{
    uint64_t call = snapshot->is_in_system_call ? (uint32_t)snapshot->call.number + 1ULL : 0;
    uint64_t key = call << 8 | snapshot->state;
    struct buffer *payload = map_get_pointer(&wall->payloads, key);
    if (payload)
        return payload;
    payload = NEW(struct buffer);
    const char *state = thread_state_name(snapshot->state);
    value_write_text(payload, VALUE_STRING, state, strlen(state));
    SCOPED_FREE char *name = snapshot_name_call(snapshot);
    if (name)
        value_write_text(payload, VALUE_STRING, name, strlen(name));
    map_put_pointer(&wall->payloads, key, payload);
    return payload;
}

static uint32_t point_at(struct wall *wall, struct space *space, struct live_address pc)
{
    struct catalog *catalog = wall->setup->catalog;
    struct point point = {.type = wall->type, .implicit = true};
    if (space) {
        space_describe_function(space, pc, &point);
    } else {
        point.symbol = "[no stack]";
        point.object = catalog_intern_object(catalog, "[unknown]", NULL);
    }
    bool has_source = point.symbol && point.file;
    const uint64_t identity[] = {point.object, has_source ? 0 : point.address.value,
                                 (uintptr_t)point.symbol, (uintptr_t)point.file};
    uint64_t key = hash_bytes(identity, sizeof identity);
    if (!map_get(&wall->points, key))
        map_put(&wall->points, key, catalog_add_point(catalog, &point));
    return (uint32_t)map_get(&wall->points, key);
}

static void describe(struct wall *wall, const struct sighting *sighting, struct event *event)
{
    struct catalog *catalog = wall->setup->catalog;
    const struct sighting_namer *namer = &wall->namer;
    const struct buffer *payload = payload_of(wall, sighting->snapshot);
    bool keeps_name = event->context && !sighting->comm[0];
    *event = (struct event){
        .payload = payload->data,
        .payload_size = (uint32_t)payload->size,
        .point = point_at(wall, namer->space, registers_pc(&sighting->snapshot->registers)),
        .context = keeps_name ? event->context
                              : catalog_thread_context(catalog, sighting->pid, sighting->tid,
                                                       sighting->comm),
        .stack = namer->stack.id,
        .frame = catalog_stack(catalog, namer->stack.id)->frame,
        .cpu = EVENT_NO_CPU,
        .kind = EVENT_SAMPLE,
    };
}

static void add_sample(struct wall *wall, const struct sighting *sighting, uint64_t earliest)
{
    struct event *latest = map_get_pointer(&wall->latest, (uint64_t)sighting->tid);
    if (!latest) {
        latest = NEW(struct event);
        map_put_pointer(&wall->latest, (uint64_t)sighting->tid, latest);
    }
    if (sighting->snapshot)
        describe(wall, sighting, latest);
    latest->time = MAX(sighting->time, earliest);
    latest->value = sighting->period;
    if (!latest->value)
        return;
    wall->samples++;
    wall->stackless += !latest->stack;
    VECTOR_PUSH(&wall->events, *latest);
}

static int compare_times(const void *a, const void *b)
{
    return COMPARE(((const struct event *)a)->time, ((const struct event *)b)->time);
}

static struct sonde_error *wall_read(struct source *source, struct batch *out)
{
    struct wall *wall = wall_of(source);
    SCOPED(sightings_free) sighting_list sightings = {0};
    out->last = sampler_take(wall->sampler, &sightings, &out->lost);
    wall->events.count = 0;
    VECTOR_EACH (sighting, &sightings) {
        sighting_namer_add(&wall->namer, sighting);
        if (sighting->kind == SIGHTING_THREAD)
            add_sample(wall, sighting, wall->watermark);
        else if (sighting->kind == SIGHTING_THREAD_END)
            free(map_value_pointer(map_remove(&wall->latest, (uint64_t)sighting->tid)));
        else if (sighting->kind == SIGHTING_ROUND)
            wall->watermark = sighting->time;
    }
    VECTOR_SORT(&wall->events, compare_times);
    out->events = wall->events.items;
    out->event_count = wall->events.count;
    out->watermark = wall->watermark;
    if (out->last && wall->stackless)
        catalog_warn_of_omission(wall->setup->catalog,
                                 "%s of %s samples of " WALL_EVENT " have no stack: their threads "
                                 "had another tracer, were undumpable or 32-bit, or ptrace is "
                                 "forbidden",
                                 units_count(wall->stackless).text,
                                 units_count(wall->samples).text);
    return NULL;
}

static struct sonde_error *wall_attach(struct source *source)
{
    struct wall *wall = wall_of(source);
    return sampler_new(wall->setup, SAMPLE_ALL, wall->period_ns, &wall->sampler);
}

/* Until its exec, a command is a copy of sonde. */
static struct sonde_error *wall_await_start(struct source *source)
{
    return sampler_start(wall_of(source)->sampler);
}

static void wall_stop(struct source *source)
{
    sampler_stop(wall_of(source)->sampler);
}

static void wall_open_window(struct source *source)
{
    wall_of(source)->watermark = wall_of(source)->setup->start_ns;
}

static void wall_list_processes(struct source *source, pid_list *out)
{
    sampler_list_processes(wall_of(source)->sampler, out);
}

static void wall_destroy(struct source *source)
{
    struct wall *wall = wall_of(source);
    sampler_free(wall->sampler);
    sighting_namer_free(&wall->namer);
    MAP_EACH (entry, &wall->latest)
        free(map_value_pointer(entry->value));
    MAP_EACH (entry, &wall->payloads) {
        buffer_free(map_value_pointer(entry->value));
        free(map_value_pointer(entry->value));
    }
    map_free(&wall->latest);
    map_free(&wall->payloads);
    map_free(&wall->points);
    VECTOR_FREE(&wall->events);
    free(wall);
}

static uint64_t choose_period(const struct run_setup *setup)
{
    const struct sonde_run_options *options = &setup->options;
    const uint64_t shortest = NS_PER_SECOND / HIGHEST_FREQUENCY;
    uint64_t period = options->period      ? options->period
                      : options->frequency ? NS_PER_SECOND / options->frequency
                                           : NS_PER_SECOND / DEFAULT_FREQUENCY;
    if (period < shortest && options->frequency != SONDE_HIGHEST_FREQUENCY)
        catalog_warn(setup->catalog, WALL_EVENT " is sampled at %d Hz, which is the most",
                     HIGHEST_FREQUENCY);
    return MIN(MAX(period, shortest), 3600 * NS_PER_SECOND);
}

struct sonde_error *wall_source_new(const struct run_setup *setup, struct source **out)
{
    static const char *const field_names[] = {"state", "syscall"};
    static const struct source_operations operations = {
        .attach = wall_attach,
        .open_window = wall_open_window,
        .await_start = wall_await_start,
        .read = wall_read,
        .close_window = wall_stop,
        .stop = wall_stop,
        .list_processes = wall_list_processes,
        .destroy = wall_destroy,
    };
    if (!setup->selection->wall)
        return NULL;
    if (run_is_system_wide(setup))
        return error_hint(error_new(WALL_EVENT " cannot be sampled with -a, -C or -G"),
                          "Give it a command, or processes with -p. As root, --off-cpu shows the "
                          "waits of the whole system.");
    if (setup->options.frequency && setup->options.period)
        return error_new("-F and -c both say how often to sample: give one of them");
    struct wall *wall = NEW(struct wall);
    wall->source.operations = &operations;
    wall->setup = setup;
    wall->period_ns = choose_period(setup);
    wall->type = catalog_add_type(setup->catalog, &(struct event_type){
                                                      .name = WALL_EVENT,
                                                      .unit = "ns",
                                                      .field_names = field_names,
                                                      .field_count = COUNT_OF(field_names),
                                                      .role = ROLE_COUNTER,
                                                  });
    sighting_namer_init(&wall->namer, setup->catalog);
    namer_wait_for_names(wall->namer.namer, setup->late_names);
    *out = source_in_background(&wall->source);
    return NULL;
}
