/* Writes a script with a clause for each event, runs it in the kernel, and empties its maps. */
#include "source/tallies/source.h"

#include "source/bpf/tracer.h"
#include "source/kernel/source.h"
#include "source/tallies/choice.h"
#include "source/tallies/filter.h"
#include "source/tallies/row.h"
#include "source/tallies/scope.h"

#define LONGEST_TASK_NAME 15

struct ebpf_adder {
    struct kernel_adder adder;
    struct armed *armed;
    struct perf_decoder *decoder;
    const struct run_setup *setup;
    struct pool pool;
    VECTOR(struct row_layout) layouts; /* by the number of the event */

    struct buffer text;
    size_t end_of_events; /* in the text; the clauses of the scope follow */
    struct script *script;
    struct script_points points;
    struct machine machine;
    struct script_source_state source;
    struct ebpf_tracer *tracer;
};

static struct ebpf_adder *adder_of(struct kernel_adder *adder)
{
    return CONTAINER_OF(adder, struct ebpf_adder, adder);
}

/* Tallies are stamped with this time, so the last ones of an interval come just before its end. */
static void set_due(struct ebpf_adder *own, uint64_t last)
{
    const uint64_t interval = own->setup->options.totals_interval_ns, start = own->setup->start_ns;
    const uint64_t end = interval ? start + ((last + 1 - start) / interval + 1) * interval - 1 : 0;
    const uint64_t soon = MAX(last, clock_now()) + TALLY_PERIOD_NS;
    own->adder.due = interval && end < soon + TALLY_PERIOD_NS / 2 ? end : soon;
}

static void start(struct kernel_adder *adder)
{
    struct ebpf_adder *own = adder_of(adder);
    ebpf_start(own->tracer);
    scope_add_threads(&own->armed->target, &own->machine);
    set_due(own, own->setup->start_ns);
}

static void stop(struct kernel_adder *adder)
{
    ebpf_silence(adder_of(adder)->tracer);
}

/* /proc has longer names for some of the kernel's threads, and records go by those. */
static uint32_t context_of(struct tasks *tasks, struct row_head head, const char *name)
{
    if (!head.tid)
        return tasks_context(tasks, tasks_thread(tasks, 0, 0, head.cpu));
    const struct seen_thread *seen = map_get_pointer(&tasks->threads, (uint32_t)head.tid);
    const size_t length = strlen(name);
    if ((length == LONGEST_TASK_NAME || strncmp(name, "kworker/", strlen("kworker/")) == 0) &&
        seen && seen->comm && strncmp(seen->comm, name, length) == 0)
        name = seen->comm;
    return catalog_thread_context(tasks->catalog, head.pid, head.tid, name);
}

static void give_row(struct ebpf_adder *own, struct map_item item)
{
    struct perf_decoder *decoder = own->decoder;
    struct cursor key = cursor_over(item.key, item.key_words * sizeof *item.key);
    SCOPED_FREE char *name = NULL;
    const struct row_head head = row_take_head(&key, &name);
    const struct row_layout *layout = &own->layouts.items[head.event];
    struct seen_thread thread = {.context = context_of(&decoder->tasks, head, name)};
    perf_decoder_emit(decoder, &thread, layout->has_cpu ? head.cpu : EVENT_NO_CPU, layout->point,
                      EVENT_TALLY);
    decoder->fields.narrow = head.is_narrow;
    row_take_tally(layout, &key, item.value, &decoder->fields, &decoder->payloads);
}

/* Gives how many hits are in no row. */
static uint64_t take_troubles(struct ebpf_adder *own)
{
    struct catalog *catalog = own->setup->catalog;
    uint64_t lost = 0;
    MAP_EACH (entry, &own->machine.troubles) {
        const enum script_trouble trouble = entry->key % (1 << SPOT_SHIFT);
        if (script_spot(own->script, entry->key >> SPOT_SHIFT)->start >= own->end_of_events) {
            catalog_warn_of_omission(catalog, "eBPF could not follow all the target's threads; "
                                              "--no-bpf does without it");
        } else if (trouble == TROUBLE_FULL_MAP) {
            lost += entry->value;
            catalog_warn(catalog, "hits were lost, as they had more keys than eBPF's map has room "
                                  "for; raise BPFTRACE_MAX_MAP_KEYS, or give --no-bpf");
        } else if (trouble == TROUBLE_KERNEL_BUSY) {
            lost += entry->value;
        } else {
            catalog_warn_of_omission(catalog, "eBPF could not read the values of some hits; "
                                              "--no-bpf does without it");
        }
    }
    map_free(&own->machine.troubles);
    return lost;
}

static struct sonde_error *give(struct kernel_adder *adder, bool is_last, uint64_t *lost)
{
    struct ebpf_adder *own = adder_of(adder);
    struct machine *machine = &own->machine;
    if (!own->setup->tallies->is_confirmed)
        return error_new("a run that adds up in the kernel is only for the report that started it");
    if (is_last)
        ebpf_stop(own->tracer);
    machine->partner->gather(machine->partner);
    ebpf_poll(own->tracer);
    VECTOR_EACH (map, &own->script->maps) {
        if (strncmp((*map)->name, ROW_MAP, strlen(ROW_MAP)) != 0)
            continue;
        struct map_item item;
        for (uint64_t place = 0; (item = store_next(machine->thread, (*map)->number, &place)).head;)
            give_row(own, item);
        machine_empty_map(machine, (*map)->number, false);
    }
    *lost += take_troubles(own);
    set_due(own, adder->due);
    return NULL;
}

static void destroy(struct kernel_adder *adder)
{
    struct ebpf_adder *own = adder_of(adder);
    ebpf_free(own->tracer);
    script_source_free(&own->source);
    machine_free(&own->machine);
    script_points_free(&own->points);
    script_free(own->script);
    buffer_free(&own->text);
    VECTOR_FREE(&own->layouts);
    pool_free(&own->pool);
    free(own);
}

static struct sonde_error *add_clause(struct ebpf_adder *own,
                                      const struct subscription *subscription)
{
    const struct kernel_event *event = subscription->event;
    struct row_layout layout;
    SCOPED_BUFFER test = {0};
    TRY(tallies_check_run(own->armed));
    TRY(tallies_check_event(own->armed, subscription));
    TRY(row_lay_out(&subscription->channel, own->setup->tallies, own->setup->catalog, &own->pool,
                    &layout));
    if (event->filter) {
        buffer_text(&test, "(");
        TRY(filter_as_script(event->filter, event->format, &test));
        buffer_text(&test, ") && ");
    }
    scope_write_test(&own->armed->target, &subscription->channel, &test);
    buffer_format(&own->text, "tracepoint:%s:%s /%s/ { ", event->format->system,
                  event->format->name, buffer_string(&test));
    row_write_statement(&layout, (uint16_t)own->layouts.count, &own->text);
    buffer_text(&own->text, " }\n");
    VECTOR_PUSH(&own->layouts, layout);
    return NULL;
}

static struct sonde_error *load(struct ebpf_adder *own)
{
    own->end_of_events = own->text.size;
    scope_write_clauses(&own->armed->target, &own->text);
    const struct script_source source = {buffer_string(&own->text), .size = own->text.size};
    TRY(script_open(&source,
                    (struct script_options){.is_system_wide = true, .has_whole_fields = true},
                    &own->script));
    own->script->string_size = TALLY_LONGEST_TEXT + 1;
    TRY(script_points_read(own->script, &own->points));
    TRY(machine_open(&own->machine, own->script, own->setup->catalog, false, 0));
    script_source_init(&own->source, own->script, &own->machine);
    TRY(ebpf_open(&own->source, &own->points, own->setup, &own->tracer));
    return ebpf_attach(own->tracer);
}

/* `obstacle` is what keeps the event from eBPF, or NULL. */
static void tell_way(const struct ebpf_adder *own, const struct subscription *subscription,
                     const struct sonde_error *obstacle)
{
    const struct sonde_run_options *options = &own->setup->options;
    const char *reason = obstacle ? sonde_error_message(obstacle) : "";
    SCOPED_FREE char *way =
        subscription->delivery == DELIVERY_COUNT ? text_copy("counted by the kernel")
        : obstacle ? text_format("copied out hit by hit: %.*s", (int)strcspn(reason, "\n"), reason)
                   : text_copy("added up in the kernel, by eBPF");
    if (options->tell_way)
        options->tell_way(options->tell_way_data, subscription->event->name, way);
}

static struct kernel_adder *make_adder(struct armed *armed, struct perf_decoder *decoder)
{
    static const struct adder_operations operations = {start, stop, give, destroy};
    struct ebpf_adder *own = NEW(struct ebpf_adder);
    *own = (struct ebpf_adder){
        {.operations = &operations}, armed, decoder, .setup = armed->plan.setup};
    SCOPED_VECTOR(struct subscription *) chosen = {0};
    VECTOR_EACH (each, &armed->plan.subscriptions) {
        if (!(*each)->event || (*each)->witnessed || !subscription_is_open(*each))
            continue;
        const bool has_records = (*each)->delivery == DELIVERY_RECORDS;
        struct sonde_error *obstacle = has_records ? add_clause(own, *each) : NULL;
        if (has_records && !obstacle)
            VECTOR_PUSH(&chosen, *each);
        else
            tell_way(own, *each, obstacle);
        sonde_error_free(obstacle);
    }
    struct sonde_error *failure = chosen.count ? load(own) : NULL;
    VECTOR_EACH (each, &chosen) {
        tell_way(own, *each, failure);
        if (!failure)
            subscription_close(*each);
    }
    if (chosen.count && !failure)
        return &own->adder;
    sonde_error_free(failure);
    destroy(&own->adder);
    return NULL;
}

struct sonde_error *tallying_kernel_source_create(const struct run_setup *setup,
                                                  struct source **out)
{
    return kernel_source_create(setup, make_adder, out);
}
