#include "source/system_calls/system_calls.h"

#include "source/system_calls/records.h"
#include "source/system_calls/sites.h"
#include "source/system_calls/stops.h"
#include "stream/system_calls.h"
#include "target/selection.h"

#define RING_SIZE (8 << 20)
#define USUAL_BUFFER_LIMIT 64

static void free_source(struct inner_source *inner)
{
    struct call_source *source = call_source_of(inner);
    VECTOR_EACH (listener, &source->listeners)
        if ((*listener)->free)
            (*listener)->free(*listener);
    VECTOR_FREE(&source->listeners);
    call_sites_free(source);
    call_records_free(source);
    call_choices_free(&source->choices);
    call_kinds_free(&source->kinds);
    free(source);
}

static const struct inner_source_operations operations = {
    .plan_module = call_sites_plan,
    .begin_lane = call_stops_begin_lane,
    .answer = call_stops_answer,
    .committed = call_stops_review,
    .begin_thread = call_stops_begin_thread,
    .see_stop = call_stops_see,
    .interpret = call_records_interpret,
    .see_gap = call_records_see_gap,
    .open_window = call_records_open_window,
    .end_lane = call_records_end_lane,
    .end_image = call_records_end_image,
    .free = free_source,
};

static struct call_source *source_among(const struct run_setup *setup,
                                        struct inner_sources *sources)
{
    if (sources->all[INNER_SOURCE_SYSTEM_CALLS])
        return call_source_of(sources->all[INNER_SOURCE_SYSTEM_CALLS]);
    struct call_source *source = NEW(struct call_source);
    source->inner = (struct inner_source){&operations, INNER_SOURCE_SYSTEM_CALLS,
                                          .ring_size = RING_SIZE, .needs_lanes = true};
    source->setup = setup;
    source->is_early = !setup->command_is_target;
    source->plan.buffer_limit = USUAL_BUFFER_LIMIT;
    call_kinds_read(&source->kinds);
    sources->all[source->inner.id] = &source->inner;
    sources->count++;
    return source;
}

static void want_call(struct call_source *source, uint32_t number, unsigned mode)
{
    if (!mode)
        return;
    source->plan.modes[number] |= mode | CALL_IS_RECORDED;
    call_kind_order_pieces(&source->kinds.all[number], source->plan.orders[number]);
    if (mode & CALL_UNWINDS)
        source->inner.area_size = offsetof(struct stack_area, map) + sizeof(struct unwind_map);
}

void system_calls_listen(const struct run_setup *setup, struct inner_sources *sources,
                         struct call_listener *listener)
{
    struct call_source *source = source_among(setup, sources);
    VECTOR_PUSH(&source->listeners, listener);
    source->needs_every_call |= !listener->does_without_stops;
    for (uint32_t number = 0; number < CALL_NUMBERS; number++)
        want_call(source, number, listener->wants(listener, number, &source->kinds.all[number]));
}

static struct sonde_error *check_options(const struct run_setup *setup)
{
    const struct sonde_run_options *options = &setup->options;
    if (!setup->selection->system_calls.count && (options->failed_only || options->buffer_bytes))
        return error_new(
            "--failed and --buffer-size are for system calls: add -e " SYSTEM_CALLS_EVENT);
    if (setup->selection->system_calls.count && run_is_system_wide(setup))
        return error_hint(error_new(SYSTEM_CALLS_EVENT " needs a command or -p, not -a, -C or -G"),
                          "For the whole system, there is -e 'syscalls:*' or -e 'raw_syscalls:*'.");
    if (options->buffer_bytes > PIECE_BUFFER_LIMIT)
        return error_new("--buffer-size can be at most %d", PIECE_BUFFER_LIMIT);
    return NULL;
}

struct sonde_error *system_calls_add_source(const struct run_setup *setup,
                                            struct inner_sources *sources)
{
    TRY(check_options(setup));
    if (!setup->selection->system_calls.count)
        return NULL;
    struct call_source *source = source_among(setup, sources);
    source->needs_every_call = true;
    if (setup->options.buffer_bytes)
        source->plan.buffer_limit = (uint32_t)setup->options.buffer_bytes;
    TRY(call_choices_read(&source->choices, setup, &source->kinds));
    for (uint32_t number = 0; number < CALL_NUMBERS; number++) {
        bool is_shown = source->choices.showing[number] != SHOW_NEVER;
        /* Those that change descriptors are followed even if they are not shown. */
        if (is_shown || source->kinds.all[number].effect)
            want_call(source, number, CALL_IS_RECORDED);
        if (is_shown && setup->options.stacks)
            want_call(source, number, CALL_UNWINDS);
    }
    return NULL;
}
