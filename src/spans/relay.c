#include "spans/relay.h"

#include <inttypes.h>

void relay_init(struct relay *relay, struct sonde_stream *inner,
                const struct stream_operations *operations)
{
    struct sonde_stream *stream = &relay->stream;
    stream_init(stream, operations);
    stream->inner = inner;
    stream->live = inner->live;
    stream->tallies = inner->tallies;
    stream->start_ns = inner->start_ns;
    stream->end_ns = inner->end_ns;
    stream->is_excerpt = inner->is_excerpt;
    stream->path = inner->path;
    stream->origin_ns = inner->origin_ns;
    stream->from_ns = inner->from_ns;
    stream->until_ns = inner->until_ns;
    stream->is_pipe = inner->is_pipe;
    VECTOR_PUSH(&relay->contexts, 0);
    relay_copy_catalog(relay);
}

void relay_free(struct relay *relay)
{
    sonde_stream_close(relay->stream.inner);
    map_free(&relay->stream.inherited_depths);
    VECTOR_FREE(&relay->types);
    VECTOR_FREE(&relay->points);
    VECTOR_FREE(&relay->contexts);
    VECTOR_FREE(&relay->next_companions);
    VECTOR_FREE(&relay->events);
    VECTOR_FREE(&relay->totals);
    pool_free(&relay->payloads);
}

/* Sources add to the inner catalog meanwhile, so what refers to others is measured first. */
static void copy_code(struct catalog *to, const struct catalog *from)
{
    const uint32_t stack_end = catalog_stack_end(from), frame_end = catalog_frame_end(from);
    for (uint32_t id = catalog_object_end(to); id < catalog_object_end(from); id++)
        catalog_intern_object(to, catalog_object(from, id)->path,
                              catalog_object(from, id)->build_id);
    for (uint32_t id = catalog_frame_end(to); id < frame_end; id++)
        catalog_append_frame(to, catalog_frame(from, id));
    for (uint32_t id = catalog_stack_end(to); id < stack_end; id++)
        catalog_append_stack(to, catalog_stack(from, id)->frame, catalog_stack(from, id)->caller);
}

static uint32_t type_for(struct relay *relay, uint32_t inner_type)
{
    VECTOR_EXTEND(&relay->types, (size_t)inner_type + 1);
    if (inner_type && !relay->types.items[inner_type]) {
        uint32_t type = relay->add_type(relay, inner_type);
        relay->types.items[inner_type] = type;
    }
    return relay->types.items[inner_type];
}

uint32_t relay_add_point(struct relay *relay, uint32_t inner_point)
{
    if (!inner_point)
        return 0;
    struct point point = *catalog_point(relay_inner_catalog(relay), inner_point);
    copy_code(relay->stream.catalog, relay_inner_catalog(relay));
    point.type = type_for(relay, point.type);
    VECTOR_EXTEND(&relay->points, (size_t)inner_point + 1);
    return relay->points.items[inner_point] = catalog_add_point(relay->stream.catalog, &point);
}

static uint32_t *next_companion(struct relay *relay, uint32_t context)
{
    VECTOR_EXTEND(&relay->next_companions, (size_t)context + 1);
    return &relay->next_companions.items[context];
}

uint32_t relay_add_companion(struct relay *relay, uint32_t context, uint32_t fiber)
{
    const struct context *thread = catalog_context(relay->stream.catalog, context);
    uint32_t id = catalog_add_context(relay->stream.catalog, thread->pid, thread->tid, fiber, 0,
                                      thread->comm);
    uint32_t rest = *next_companion(relay, context);
    *next_companion(relay, id) = rest;
    *next_companion(relay, context) = id;
    return id;
}

static void copy_contexts(struct relay *relay)
{
    struct catalog *to = relay->stream.catalog;
    const struct catalog *from = relay_inner_catalog(relay);
    const uint32_t rename_end = catalog_renamed_end(from);
    for (uint32_t id = (uint32_t)relay->contexts.count; id < catalog_context_end(from); id++) {
        const struct context *context = catalog_context(from, id);
        uint32_t first = context->first == id ? 0 : relay->contexts.items[context->first];
        VECTOR_PUSH(&relay->contexts, catalog_add_context(to, context->pid, context->tid,
                                                          context->fiber, first, context->comm));
    }
    while (relay->renames_seen + 1 < rename_end) {
        const struct rename *rename = catalog_renamed(from, ++relay->renames_seen);
        for (uint32_t id = relay->contexts.items[rename->context]; id;
             id = *next_companion(relay, id))
            catalog_rename(to, id, rename->comm);
    }
}

/* The relay may have warned of omissions of its own, which the inner count must not replace. */
static void copy_omissions(struct relay *relay, uint64_t inner_count)
{
    struct catalog *catalog = relay->stream.catalog;
    uint64_t own = catalog_number_property(catalog, PROPERTY_OMISSIONS) - relay->omissions_seen;
    SCOPED_FREE char *sum = text_format("%" PRIu64, own + inner_count);
    catalog_set_property(catalog, PROPERTY_OMISSIONS, sum);
    relay->omissions_seen = inner_count;
}

void relay_copy_catalog(struct relay *relay)
{
    struct catalog *to = relay->stream.catalog;
    const struct catalog *from = relay_inner_catalog(relay);
    copy_code(to, from);
    copy_contexts(relay);
    while (relay->warnings_seen + 1 < catalog_warning_end(from))
        catalog_warn(to, "%s", *catalog_warning(from, ++relay->warnings_seen));
    while (relay->properties_seen + 1 < catalog_property_end(from)) {
        const struct property *property = catalog_property(from, ++relay->properties_seen);
        if (strcmp(property->key, PROPERTY_OMISSIONS) == 0)
            copy_omissions(relay, strtoull(property->value, NULL, 10));
        else
            catalog_set_property(to, property->key, property->value);
    }
}

/* What never had an event still belongs in the results: as a row of 0, or as skipped. */
static void copy_the_rest(struct relay *relay)
{
    const struct catalog *from = relay_inner_catalog(relay);
    for (uint32_t id = 1; id < catalog_type_end(from); id++)
        type_for(relay, id);
    for (uint32_t id = 1; id < catalog_point_end(from); id++)
        relay_point(relay, id);
    for (uint32_t id = 1; id < catalog_skipped_end(from); id++)
        catalog_skip(relay->stream.catalog, relay_point(relay, catalog_skipped(from, id)->point),
                     catalog_skipped(from, id)->reason);
}

struct sonde_error *relay_read(struct relay *relay, struct batch *inner)
{
    struct sonde_stream *own = &relay->stream, *source = own->inner;
    if (own->stop_requested)
        source->stop_requested = true;
    /* A run's threads look at these, so they are written only if the consumer has changed them. */
    if (own->tallies.is_confirmed && !source->tallies.is_confirmed) {
        source->tallies.needs_callers = own->tallies.needs_callers;
        source->tallies.is_confirmed = true;
    }
    source->is_being_recorded = own->is_being_recorded;
    source->can_wait = own->can_wait;
    /* What is open at some time can be told only from all that came before it. */
    source->from_ns = own->from_ns;
    source->until_ns = own->until_ns;
    source->gives_lead_in = source->leads_in_from_start = own->from_ns != 0;
    TRY(stream_read(source, inner));

    own->end_ns = source->end_ns;
    own->last_ns = source->last_ns;
    own->exit_status = source->exit_status;
    own->incomplete = source->incomplete;
    own->latest_crash_ns = source->latest_crash_ns;
    relay->events.count = relay->totals.count = 0;
    pool_free(&relay->payloads);
    relay_copy_catalog(relay);
    return NULL;
}

void relay_finish_batch(struct relay *relay, const struct batch *inner, struct batch *out)
{
    for (size_t i = 0; i < inner->total_count; i++) {
        struct total total = inner->totals[i];
        total.point = relay_point(relay, total.point);
        VECTOR_PUSH(&relay->totals, total);
    }
    if (inner->last) {
        copy_the_rest(relay);
        relay_copy_catalog(relay);
    }
    *out = *inner;
    out->events = relay->events.items;
    out->event_count = relay->events.count;
    out->totals = relay->totals.items;
}

void relay_keep_to_range(struct relay *relay, struct batch *batch)
{
    struct sonde_stream *stream = &relay->stream;
    for (; !stream->gives_lead_in && batch->event_count && batch->events->time < stream->from_ns;
         batch->event_count--)
        stream_pass_before_range(stream, batch->events++);
}

void relay_set_payload(struct relay *relay, struct event *event, const struct buffer *payload)
{
    event->payload =
        payload->size ? pool_copy(&relay->payloads, payload->data, payload->size) : NULL;
    event->payload_size = (uint32_t)payload->size;
}

static void renumber_caller(struct relay *relay, struct event *event)
{
    struct tally tally;
    tally_read(event, &tally, NULL);
    if (!tally.caller)
        return;
    uint32_t caller = relay_point(relay, tally.caller);
    uint8_t *copy = pool_copy(&relay->payloads, event->payload, event->payload_size);
    memcpy(copy + offsetof(struct tally, caller), &caller, sizeof caller);
    event->payload = copy;
}

struct event *relay_pass(struct relay *relay, const struct event *inner)
{
    struct event event = *inner;
    event.point = relay_point(relay, inner->point);
    event.context = relay->contexts.items[inner->context];
    if (UNLIKELY(event.kind == EVENT_TALLY))
        renumber_caller(relay, &event);
    VECTOR_PUSH(&relay->events, event);
    return VECTOR_LAST(&relay->events);
}
