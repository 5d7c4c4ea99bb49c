/* Writes a script with a clause for each event, runs it in the kernel, and empties its maps. */
#include "source/tallies/source.h"

#include "source/bpf/tracer.h"
#include "source/kernel/probes/hits.h"
#include "source/kernel/source.h"
#include "source/tallies/clauses.h"
#include "source/tallies/open_pairs.h"
#include "source/tallies/scope.h"

#include <inttypes.h>

/* While sonde reads a map, its CPU skips hits. So between intervals it waits for this many. */
#define MOST_UNREAD_KEYS 4096

struct ebpf_adder {
    struct kernel_adder adder;
    struct armed *armed;
    struct perf_decoder *decoder;
    const struct run_setup *setup;
    struct tally_choice choice;
    struct open_pairs pairs;
    struct map thread_ends;
    uint64_t keys_read;
    uint64_t skipped_by_kprobes;

    struct tally_script written;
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

static enum clause_role role_at(const struct ebpf_adder *own, size_t offset)
{
    enum clause_role role = CLAUSE_OF_SCOPE;
    VECTOR_EACH (clause, &own->written.clauses)
        role = clause->offset <= offset ? clause->role : role;
    return role;
}

/* Gives how many hits are in no row. */
static uint64_t take_trouble(struct ebpf_adder *own, uint32_t key, uint64_t count)
{
    struct catalog *catalog = own->setup->catalog;
    const enum script_trouble trouble = key % (1 << SPOT_SHIFT);
    const size_t offset = script_spot(own->script, key >> SPOT_SHIFT)->start;
    const char *statement = (const char *)own->written.text.data + offset;
    const enum clause_role role = role_at(own, offset);
    if (role == CLAUSE_OF_SCOPE) {
        catalog_warn_of_omission(catalog, "eBPF could not follow all the target's threads; "
                                          "--no-bpf does without it");
    } else if (trouble == TROUBLE_FULL_MAP) {
        catalog_warn_of_omission(catalog,
                                 "hits were lost, as they had more keys than eBPF's map has room "
                                 "for; raise BPFTRACE_MAX_MAP_KEYS, or give --no-bpf");
        return strncmp(statement, MORE_MAP, strlen(MORE_MAP)) == 0 ? 0 : count;
    } else if (trouble == TROUBLE_KERNEL_BUSY) {
        own->skipped_by_kprobes += role == CLAUSE_OF_KPROBE ? count : 0;
        return role == CLAUSE_OF_EVENT ? count : 0;
    } else {
        catalog_warn_of_omission(catalog, "eBPF could not read the values of some hits; "
                                          "--no-bpf does without it");
    }
    return 0;
}

static void give_span_count(struct ebpf_adder *own, const struct tally_task *task,
                            enum span_count what, uint64_t count)
{
    struct perf_decoder *decoder = own->decoder;
    perf_decoder_emit(decoder, tasks_thread(&decoder->tasks, 0, 0, 0), EVENT_NO_CPU,
                      side_channel(&task->first)->point, EVENT_TALLY);
    tally_write(&decoder->payloads, &(struct tally){count, .span_count = (uint8_t)(what + 1)});
}

/* Gives how many hits are lost. */
static uint64_t take_note(struct ebpf_adder *own, const struct tally_task *task, unsigned note,
                          uint64_t count)
{
    static const char *const omissions[] = {
        [NOTE_KEYLESS] =
            "the key of a span was unavailable in some events, which began or ended none",
        [NOTE_UNWOUND] = "the returns of some calls were not seen, so eBPF has no times for them",
        [NOTE_TOO_DEEP] =
            "calls or spans nest too deeply for eBPF, so a total may count some time twice",
        [NOTE_OUT_OF_SIGHT] = "eBPF missed a part of an exec that a process's second thread made",
    };
    if (note < SPAN_COUNT_KINDS)
        give_span_count(own, task, note, count);
    else if (note == NOTE_SKIPPED)
        catalog_warn(own->setup->catalog, "hits were lost, as they interrupted eBPF on their CPU; "
                                          "--no-bpf does without it");
    else if (note == NOTE_UNDECIDED)
        undecided_add_many(&own->decoder->undecided, side_channel(&task->first)->point, count);
    else
        catalog_warn_of_omission(own->setup->catalog, "%s", omissions[note]);
    return note == NOTE_SKIPPED || note == NOTE_UNWOUND ? count : 0;
}

static uint64_t take_notes_and_troubles(struct ebpf_adder *own)
{
    struct machine *machine = &own->machine;
    const struct script_map *notes = script_map_named(own->script, NOTE_MAP);
    uint64_t lost = 0;
    struct map_item item;
    for (uint64_t place = 0;
         notes && (item = store_next(machine->thread, notes->number, &place)).head;)
        lost += take_note(own, &own->choice.tasks.items[item.key[0]], (unsigned)item.key[1],
                          *item.value);
    if (notes)
        machine_empty_map(machine, notes->number, false);
    MAP_EACH (entry, &machine->troubles)
        lost += take_trouble(own, (uint32_t)entry->key, entry->value);
    map_free(&machine->troubles);
    return lost;
}

static bool must_read(const struct ebpf_adder *own)
{
    const uint64_t interval = own->setup->options.totals_interval_ns;
    const uint64_t room =
        own->script->has_key_limit ? own->script->most_keys / 8 : MOST_UNREAD_KEYS;
    return (interval && (own->adder.due + 1 - own->setup->start_ns) % interval == 0) ||
           ebpf_count_new_keys(own->tracer) - own->keys_read >= MIN(room, MOST_UNREAD_KEYS) ||
           own->thread_ends.count >= MOST_UNREAD_KEYS;
}

/* A consumer must be out of the long calls that have ended before it gets those that followed. */
static uint64_t read_maps(struct ebpf_adder *own, bool is_last)
{
    SCOPED(rows_free) struct rows rows = {0};
    const uint64_t time = clock_now();
    own->keys_read = ebpf_count_new_keys(own->tracer);
    own->machine.partner->gather(own->machine.partner);
    ebpf_poll(own->tracer);
    rows_take(&rows, &own->machine, &own->choice.tasks);
    open_pairs_end(&own->pairs, &rows);
    VECTOR_EACH (row, &rows.all)
        if ((*row)->tally.count)
            row_give(*row, &own->choice.tasks, own->decoder);
    open_pairs_begin(&own->pairs, time, is_last);
    return take_notes_and_troubles(own);
}

static struct sonde_error *give(struct kernel_adder *adder, bool is_last, uint64_t *lost)
{
    struct ebpf_adder *own = adder_of(adder);
    if (!own->setup->tallies->is_confirmed)
        return error_new("a run that adds up in the kernel is only for the report that started it");
    if (is_last)
        ebpf_stop(own->tracer);
    if (is_last || must_read(own))
        *lost += read_maps(own, is_last);
    if (is_last && own->skipped_by_kprobes)
        catalog_warn_of_omission(own->setup->catalog,
                                 "the kernel skipped %" PRIu64 " hits of its probes, in any task: "
                                 "they interrupted eBPF; --no-bpf does without it",
                                 own->skipped_by_kprobes);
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
    own->decoder->thread_ends = NULL;
    map_free(&own->thread_ends);
    open_pairs_free(&own->pairs);
    buffer_free(&own->written.text);
    VECTOR_FREE(&own->written.clauses);
    tally_choice_free(&own->choice);
    free(own);
}

static struct sonde_error *load(struct ebpf_adder *own)
{
    struct buffer *text = &own->written.text;
    clauses_write(&own->choice.tasks, &own->armed->target, &own->written);
    const struct script_source source = {buffer_string(text), .size = text->size};
    TRY(script_open(&source, (struct script_options){.is_system_wide = true, .is_generated = true},
                    &own->script));
    own->script->string_size = LONGEST_FETCHED_STRING + 1;
    TRY(script_points_read(own->script, &own->points));
    TRY(machine_open(&own->machine, own->script, own->setup->catalog, false, 0));
    script_source_init(&own->source, own->script, &own->machine);
    TRY(ebpf_open(&own->source, &own->points, own->setup, &own->tracer));
    return ebpf_attach(own->tracer);
}

/* `obstacle` is what keeps the event from eBPF, or NULL. A return goes the way of its entry. */
static void tell_way(const struct ebpf_adder *own, const struct subscription *subscription,
                     const char *obstacle)
{
    const struct sonde_run_options *options = &own->setup->options;
    const struct kernel_site *site = subscription->event->probe;
    SCOPED_FREE char *way =
        subscription->delivery == DELIVERY_COUNT ? text_copy("counted by the kernel")
        : obstacle
            ? text_format("copied out hit by hit: %.*s", (int)strcspn(obstacle, "\n"), obstacle)
            : text_copy("added up in the kernel, by eBPF");
    if (options->tell_way && !(site && site->entry))
        options->tell_way(options->tell_way_data, subscription->event->name, way);
}

/* Closes the subscriptions that eBPF has taken, unless it has failed. */
static void hand_over(const struct ebpf_adder *own, const struct sonde_error *failure)
{
    VECTOR_EACH (each, &own->armed->plan.subscriptions) {
        struct subscription *subscription = *each;
        if (!subscription->event || !subscription_is_open(subscription))
            continue;
        if (subscription->witnessed) {
            if (!subscription_is_open(subscription->witnessed))
                subscription_close(subscription);
            continue;
        }
        const char *obstacle = map_get_pointer(&own->choice.obstacles, (uintptr_t)subscription);
        obstacle = !obstacle && failure ? sonde_error_message(failure) : obstacle;
        tell_way(own, subscription, obstacle);
        if (!obstacle && subscription->delivery == DELIVERY_RECORDS)
            subscription_close(subscription);
    }
}

static struct kernel_adder *make_adder(struct armed *armed, struct perf_decoder *decoder)
{
    static const struct adder_operations operations = {start, stop, give, destroy};
    struct ebpf_adder *own = NEW(struct ebpf_adder);
    *own = (struct ebpf_adder){{.operations = &operations},
                               armed,
                               decoder,
                               armed->plan.setup,
                               .pairs = {&own->choice.tasks, decoder, .machine = &own->machine}};
    tallies_choose(armed, decoder->fields.symbols, &own->choice);
    const tally_tasks *tasks = &own->choice.tasks;
    struct sonde_error *failure = tasks->count ? load(own) : NULL;
    hand_over(own, failure);
    if (tasks->count && !failure) {
        decoder->thread_ends = tasks->items[0].kind == TALLY_OF_HITS ? NULL : &own->thread_ends;
        return &own->adder;
    }
    sonde_error_free(failure);
    destroy(&own->adder);
    return NULL;
}

struct sonde_error *tallying_kernel_source_create(const struct run_setup *setup,
                                                  struct source **out)
{
    return kernel_source_create(setup, make_adder, out);
}
