#include "source/resources/teller.h"

#include "engine/reader/records.h"

struct sonde_error *teller_init(struct teller *teller, const struct run_setup *setup,
                                enum resource resource)
{
    const char *name = resource_event(resource);
    if (run_is_system_wide(setup))
        return error_hint(error_new("the %s event needs a command or -p, not -a, -C or -G", name),
                          "Attach to the processes of interest with -p PID,PID.");
    struct event_type type = holding_event_type(resource);
    *teller = (struct teller){setup, resource, .type = catalog_add_type(setup->catalog, &type)};
    SCOPED_FREE char *of_process = text_format("%s:process", name);
    type.name = of_process;
    type.field_count = 1;
    teller->process_point = catalog_add_point(
        setup->catalog,
        &(struct point){.type = catalog_add_type(setup->catalog, &type), .implicit = true});
    return NULL;
}

void teller_free(struct teller *teller)
{
    map_free(&teller->points);
    VECTOR_FREE(&teller->ended);
}

static bool keeps_pairs(const struct teller *teller)
{
    return !teller->setup->options.events_stand_alone;
}

unsigned teller_mode(const struct teller *teller, bool needs_stack)
{
    bool unwinds = teller->setup->options.stacks || (needs_stack && keeps_pairs(teller));
    return CALL_IS_RECORDED | (unwinds ? CALL_UNWINDS : 0);
}

static void add_process_event(const struct teller *teller, struct event_sink *sink,
                              uint32_t context, const char *op, enum heap_action action)
{
    if (!keeps_pairs(teller))
        return;
    size_t start = sink->payloads.size;
    allocation_write_op(&sink->payloads, op, action, false);
    sink_add(sink, EVENT_POINT, teller->process_point, context);
    sink_attach_payload(sink, start);
}

static uint32_t point_of(struct teller *teller, const char *op)
{
    struct catalog *catalog = teller->setup->catalog;
    if (!map_get(&teller->points, (uintptr_t)op))
        map_put(&teller->points, (uintptr_t)op,
                catalog_add_point(catalog, &(struct point){.symbol = catalog_string(catalog, op),
                                                           .type = teller->type,
                                                           .implicit = true}));
    return (uint32_t)map_get(&teller->points, (uintptr_t)op);
}

/* An ended process matters only to the size of what comes after, so it is told of only then. */
void teller_add(struct teller *teller, struct told_process *process, const struct heard_call *heard,
                const char *op, struct holding_event event)
{
    struct event_sink *sink = &heard->interpreter->sink;
    const uint32_t context = heard->lane->strand->context;
    VECTOR_EACH (ended, &teller->ended)
        add_process_event(teller, sink, *ended, "exit", HEAP_EXIT);
    teller->ended.count = 0;
    if (!process->first_context) {
        process->first_context = context;
        if (process->inherits)
            add_process_event(teller, sink, context, "inherit", HEAP_INHERIT);
    }
    size_t start = sink->payloads.size;
    holding_event_write(&sink->payloads, teller->resource, op, &event);
    sink_add(sink, EVENT_POINT, point_of(teller, op), context)->stack =
        heard->call && (teller_mode(teller, true) & CALL_UNWINDS) ? heard->call->stack : 0;
    sink_attach_payload(sink, start);
}

void teller_end_process(struct teller *teller, const struct told_process *process)
{
    if (process->first_context)
        VECTOR_PUSH(&teller->ended, process->first_context);
}
