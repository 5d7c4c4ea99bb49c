/* Turns the events that begin and end spans into the enters and exits of calls. */
#include "base/units.h"
#include "engine/reader/holdback.h"
#include "fetch/compile/value_condition.h"
#include "spans/joined_tally.h"
#include "spans/open_spans.h"
#include "spans/relay.h"
#include "spans/spans.h"
#include "stream/span_counts.h"
#include "target/undecided.h"

/* The work on one definition. */
struct pairer {
    const struct span_definition *definition;
    struct condition side_conditions[SPAN_EDGES], span_condition;
    struct span_counts counts;
    uint64_t given_up, keyless;
};

struct pairing {
    struct relay relay;
    struct span_list own_definitions; /* empty if they are a run's */
    struct sides sides;
    VECTOR(struct pairer) pairers;
    struct open_spans open;
    struct map span_types; /* by the binding of their START */

    bool has_conditions; /* on spans, whose enters must therefore wait for their exits */
    struct holdback holdback;
    uint32_t last_ticket;
    struct undecided undecided;

    field_values values, start_values; /* of the event in hand, and of the START that it ends */
    struct key key;
    struct buffer payload;
};

static struct catalog *inner_catalog(const struct pairing *pairing)
{
    return relay_inner_catalog(&pairing->relay);
}

/* Spans that would have one name are told apart by their ENDs. */
static const char *label_of(const struct pairing *pairing, const struct span_definition *definition)
{
    VECTOR_EACH (other, &pairing->pairers)
        if (other->definition != definition && !strcmp(other->definition->name, definition->name))
            return definition->sides[SPAN_END].probe->text;
    return NULL;
}

static uint32_t span_type(struct pairing *pairing, const struct binding *start)
{
    uint32_t id = (uint32_t)map_get(&pairing->span_types, (uintptr_t)start);
    if (id)
        return id;
    const struct span_definition *definition = pairing->pairers.items[start->definition].definition;
    const struct probe *probe = definition->sides[SPAN_START].probe;
    const struct event_type *first = catalog_type(inner_catalog(pairing), start->type);
    SCOPED_FREE name_vector names = {0};
    sides_list_fields(&pairing->sides, start, &names);
    struct event_type type = {
        .name = probe->event ? probe->event : first->name,
        .field_names = names.items,
        .field_count = (uint32_t)names.count,
        .role = ROLE_CALL,
        .naming = probe->event ? NAMING_FIXED : first->naming,
        .has_condition =
            first->has_condition || probe->condition || definition->condition.expression,
        .is_named = first->is_named || !strpbrk(definition->sides[SPAN_START].place, "*?["),
        .place = probe->event ? NULL : first->place,
        .label = label_of(pairing, definition),
        .span = definition->text,
    };
    if (start->kind != EVENT_POINT && type.naming == NAMING_BY_SYMBOL)
        type.name = start->kind == EVENT_EXIT ? "%return" : "";
    id = catalog_add_type(pairing->relay.stream.catalog, &type);
    map_put(&pairing->span_types, (uintptr_t)start, id);
    return id;
}

/* The point of the spans that begin at `point`. It takes that one's place, if that is hidden. */
static uint32_t span_point(struct pairing *pairing, uint32_t point, struct role *role)
{
    struct relay *relay = &pairing->relay;
    if (LIKELY(role->span_point))
        return role->span_point;
    struct point item = *catalog_point(inner_catalog(pairing), point);
    relay_copy_catalog(relay);
    item.type = span_type(pairing, role->binding);
    role->span_point = catalog_add_point(relay->stream.catalog, &item);
    VECTOR_EXTEND(&relay->points, (size_t)point + 1);
    if (!role->binding->keeps_events && !relay->points.items[point])
        relay->points.items[point] = role->span_point;
    return role->span_point;
}

/* A side has no events of its own, so it must not pass for a point that never fired. */
static uint32_t add_plain_type(struct relay *relay, uint32_t inner_type)
{
    struct pairing *pairing = CONTAINER_OF(relay, struct pairing, relay);
    struct event_type type = *catalog_type(inner_catalog(pairing), inner_type);
    VECTOR_EACH (binding, &pairing->sides.bindings) {
        if ((*binding)->type != inner_type || (*binding)->keeps_events)
            continue;
        type.is_named = false;
        type.span = pairing->pairers.items[(*binding)->definition].definition->text;
    }
    type.span_side = 0;
    return catalog_add_type(relay->stream.catalog, &type);
}

static void count(struct pairing *pairing, size_t definition, enum span_count what, uint64_t time)
{
    pairing->pairers.items[definition].counts.of[what] += time >= pairing->relay.stream.from_ns;
}

static void append_start(struct pairing *pairing, const struct binding *start,
                         const field_values *values)
{
    VECTOR_EACH (source, &start->sources)
        fields_append(&pairing->payload, fields_at(values, *source));
}

static struct value value_at(const field_values *values, uint32_t index)
{
    struct cursor value = fields_at(values, index);
    return value_read(&value);
}

/* `end` is NULL for a span that is left unfinished. The values of both are in hand. */
static struct sonde_error *test_span(struct pairing *pairing, const struct binding *start,
                                     const struct binding *end, uint64_t duration,
                                     enum verdict *out)
{
    struct condition *condition = &pairing->pairers.items[start->definition].span_condition;
    condition->values.count = 0;
    for (size_t i = 0; i < condition->source->fields.count; i++) {
        struct value value = {.kind = VALUE_ABSENT};
        if (strcmp(condition->source->fields.items[i]->text, SPAN_DURATION) == 0)
            value = (struct value){.kind = VALUE_SIGNED, .number = duration};
        else if (start->tested_by_span.items[i] != NO_FIELD)
            value = value_at(&pairing->start_values, start->tested_by_span.items[i]);
        else if (end && end->tested_by_span.items[i] != NO_FIELD)
            value = value_at(&pairing->values, end->tested_by_span.items[i]);
        else if (end)
            return field_condition_unknown(condition->source, i);
        VECTOR_PUSH(&condition->values, value);
    }
    return condition_test(condition, out);
}

/*
 * Ends a track's latest span at `time`: by the END in hand, or as unfinished if `end` is NULL.
 * `duration` is 0 unless the END has come late.
 */
static struct sonde_error *close_span(struct pairing *pairing, struct span_track *track,
                                      struct binding *end, uint64_t time, uint64_t duration)
{
    const struct open_span *span = VECTOR_LAST(&track->spans);
    struct event exit = {.time = time,
                         .value = duration ? duration : time - MIN(span->start, time),
                         .point = span->point,
                         .context = track->context,
                         .cpu = EVENT_NO_CPU,
                         .kind = EVENT_EXIT,
                         .flags = end ? 0 : EVENT_UNFINISHED};
    size_t size = track->payloads.size - span->payload_offset;
    fields_split(&pairing->start_values, size ? track->payloads.data + span->payload_offset : NULL,
                 size, span->binding->sources.count);
    pairing->payload.size = 0;
    append_start(pairing, span->binding, &pairing->start_values);
    if (end)
        sides_append_end(&pairing->sides, end, &pairing->values, &pairing->payload);
    relay_set_payload(&pairing->relay, &exit, &pairing->payload);
    if (span->ticket) {
        enum verdict verdict;
        TRY(test_span(pairing, span->binding, end, exit.value, &verdict));
        if (verdict == VERDICT_UNDECIDED && end)
            undecided_add(&pairing->undecided, span->point);
        holdback_mark(&exit, span->ticket, verdict == VERDICT_TRUE);
    }
    VECTOR_PUSH(&pairing->relay.events, exit);
    open_spans_pop(&pairing->open, track);
    return NULL;
}

/* Ends all of a track's spans as unfinished. Those that only a range cuts may yet have an END. */
static struct sonde_error *abandon(struct pairing *pairing, struct span_track *track, uint64_t time)
{
    while (track->spans.count) {
        if (time < pairing->relay.stream.until_ns)
            count(pairing, track->definition, SPAN_NEVER_ENDED, time);
        TRY(close_span(pairing, track, NULL, time, 0));
    }
    return NULL;
}

static struct sonde_error *make_room(struct pairing *pairing, uint64_t time)
{
    struct open_spans *open = &pairing->open;
    while (open->count >= MOST_OPEN_SPANS || open->payload_bytes >= MOST_OPEN_SPAN_BYTES) {
        struct span_track *oldest = open_spans_oldest(open);
        pairing->pairers.items[oldest->definition].given_up += oldest->spans.count;
        TRY(abandon(pairing, oldest, time));
    }
    return NULL;
}

/* The track on which the event's thread begins its next span. */
static struct span_track *track_for(struct pairing *pairing, size_t definition,
                                    const struct event *event, bool is_keyed)
{
    const struct context *context = catalog_context(inner_catalog(pairing), event->context);
    struct span_track *track = open_spans_make_track(&pairing->open, definition, context, is_keyed);
    if (!track->context)
        track->context = relay_add_companion(
            &pairing->relay, pairing->relay.contexts.items[event->context],
            FIBER_OF_SPANS | (is_keyed ? FIBER_OF_KEYED_SPAN : 0) | context_fiber(context));
    return track;
}

/* Leaves the event's key in hand. False, with the event counted, if it has none. */
static bool read_key(struct pairing *pairing, const struct event *event,
                     const struct binding *binding)
{
    int32_t pid = catalog_context(inner_catalog(pairing), event->context)->pid;
    if (key_read(&pairing->key, pid, fields_at(&pairing->values, binding->key)))
        return true;
    pairing->pairers.items[binding->definition].keyless++;
    return false;
}

/*
 * Among tallies, the events of a span that was open in a thread or in the kernel come late, and
 * have been tested and counted there. This is how long before the event the span began; or 0.
 */
static uint64_t lateness_of(const struct event *event)
{
    return event->kind == EVENT_POINT ? event->value : 0;
}

static struct sonde_error *begin_span(struct pairing *pairing, const struct event *event,
                                      struct role *role)
{
    const struct binding *start = role->binding;
    const size_t definition = start->definition;
    uint64_t earlier = lateness_of(event);
    struct open_span span = {event->time - earlier, start,
                             .point = span_point(pairing, event->point, role)};
    if (shape_is_keyed(&pairing->sides.shapes[definition])) {
        if (start->may_fail &&
            key_is_failure(fields_at(&pairing->values, start->key), start->is_of_system_call)) {
            count(pairing, definition, SPAN_FAILED_STARTS, event->time);
            return NULL;
        }
        if (!read_key(pairing, event, start))
            return NULL;
        if (!earlier && open_spans_find_key(&pairing->open, definition, &pairing->key))
            count(pairing, definition, SPAN_REUSED_KEYS, event->time);
    }
    TRY(make_room(pairing, event->time));
    struct span_track *track =
        track_for(pairing, definition, event, shape_is_keyed(&pairing->sides.shapes[definition]));
    struct event enter = {
        event->time,           earlier,           .point = span.point, .context = track->context,
        .stack = event->stack, .cpu = event->cpu, .kind = EVENT_ENTER};
    pairing->payload.size = 0;
    append_start(pairing, start, &pairing->values);
    relay_set_payload(&pairing->relay, &enter, &pairing->payload);
    if (pairing->pairers.items[definition].span_condition.source->expression) {
        span.ticket = pairing->last_ticket = pairing->last_ticket % UINT32_MAX + 1;
        holdback_mark(&enter, span.ticket, true);
    }
    VECTOR_PUSH(&pairing->relay.events, enter);
    open_spans_push(&pairing->open, track, span, event, &pairing->key);
    return NULL;
}

static struct sonde_error *end_span(struct pairing *pairing, const struct event *event,
                                    struct binding *end)
{
    struct span_track *track;
    if (!shape_is_keyed(&pairing->sides.shapes[end->definition]))
        track = open_spans_track_of(
            &pairing->open, end->definition,
            context_owner(catalog_context(inner_catalog(pairing), event->context)));
    else if (read_key(pairing, event, end))
        track = open_spans_find_key(&pairing->open, end->definition, &pairing->key);
    else
        return NULL;
    if (track && track->spans.count)
        return close_span(pairing, track, end, event->time, lateness_of(event));
    count(pairing, end->definition, SPAN_UNMATCHED_ENDS, event->time);
    return NULL;
}

static struct sonde_error *play_role(struct pairing *pairing, const struct event *event,
                                     struct role *role)
{
    struct binding *binding = role->binding;
    struct pairer *pairer = &pairing->pairers.items[binding->definition];
    if (event->kind != binding->kind || pairing->sides.shapes[binding->definition].is_recorded ||
        (event->flags & (EVENT_UNWOUND | EVENT_UNFINISHED | EVENT_BEGAN_EARLIER)))
        return NULL;
    fields_split(&pairing->values, event->payload, event->payload_size, binding->sources.count);
    struct condition *condition = &pairer->side_conditions[binding->edge];
    enum verdict verdict = VERDICT_TRUE;
    if (condition->source->expression && !lateness_of(event) &&
        pairer->definition->sides[binding->edge].source != SIDE_OF_OWN_PROBE) {
        condition->values.count = 0;
        VECTOR_EACH (source, &binding->tested)
            VECTOR_PUSH(&condition->values, value_at(&pairing->values, *source));
        TRY(condition_test(condition, &verdict));
    }
    if (verdict == VERDICT_UNDECIDED)
        undecided_add(&pairing->undecided, binding->edge == SPAN_START
                                               ? span_point(pairing, event->point, role)
                                               : relay_point(&pairing->relay, event->point));
    if (verdict != VERDICT_TRUE)
        return NULL;
    return binding->edge == SPAN_START ? begin_span(pairing, event, role)
                                       : end_span(pairing, event, binding);
}

/* Puts an event on its thread's own track for the spans of a START. */
static struct event on_track(struct pairing *pairing, const struct event *event, struct role *role,
                             const struct span_track **track)
{
    struct event own = *event;
    own.point = span_point(pairing, event->point, role);
    *track = track_for(pairing, role->binding->definition, event, false);
    own.context = (*track)->context;
    return own;
}

/* Whole spans that a thread or the kernel has added up. A thread's lay in those that are open. */
static void pass_tally(struct pairing *pairing, const struct event *event, struct role *role)
{
    struct tally tally;
    const struct span_track *track;
    tally_read(event, &tally, NULL);
    if (tally.span_count) {
        pairing->pairers.items[role->binding->definition].counts.of[tally.span_count - 1] +=
            tally.count;
        return;
    }
    struct event own = on_track(pairing, event, role, &track);
    if (tally.flags & TALLY_HAS_BOTH_SIDES) {
        const struct catalog *catalog = pairing->relay.stream.catalog;
        pairing->payload.size = 0;
        tally_join_sides(event, &pairing->sides, role->binding, &pairing->relay.stream.tallies,
                         catalog_type(catalog, catalog_point(catalog, own.point)->type),
                         &pairing->payload);
        relay_set_payload(&pairing->relay, &own, &pairing->payload);
    }
    VECTOR_PUSH(&pairing->relay.events, own);
    if (track->spans.count && !(tally.flags & TALLY_HAS_BOTH_SIDES))
        VECTOR_PUSH(&pairing->relay.events,
                    (struct event){own.time, tally.total_ns, .point = own.point,
                                   .context = own.context, .kind = EVENT_INNER_TIME});
}

/* The kernel's events go on through an exec, and so do the spans that they begin. */
static bool ends_with_program(const struct pairing *pairing, size_t definition)
{
    const struct span_side *start = &pairing->pairers.items[definition].definition->sides[0];
    return start->source != SIDE_OF_EVENTS && !probe_is_for_kernel(start->probe);
}

static struct sonde_error *end_thread(struct pairing *pairing, const struct event *event)
{
    struct open_spans *open = &pairing->open;
    uint64_t owner = context_owner(catalog_context(inner_catalog(pairing), event->context));
    for (size_t i = 0; event->context && i < pairing->pairers.count; i++) {
        for (struct span_track *track;
             ends_with_program(pairing, i) && (track = open_spans_track_of(open, i, owner));) {
            TRY(abandon(pairing, track, event->time));
            open_spans_drop_track(open, track);
        }
    }
    SCOPED_VECTOR(struct span_track *) tracks = {0};
    for (struct link *link = event->value ? chain_newest(&open->by_process, event->value) : NULL;
         link; link = chain_older(&open->by_process, link))
        VECTOR_PUSH(&tracks, CONTAINER_OF(link, struct span_track, of_process));
    VECTOR_EACH (track, &tracks) {
        if (!ends_with_program(pairing, (*track)->definition))
            continue;
        TRY(abandon(pairing, *track, event->time));
        open_spans_drop_track(open, *track);
    }
    return NULL;
}

static struct sonde_error *take_event(struct pairing *pairing, const struct event *event)
{
    if (UNLIKELY(event->kind == EVENT_THREAD_END))
        return end_thread(pairing, event);
    struct role *first = pairing->sides.roles.items[event->point];
    if (!first || first->binding->keeps_events)
        relay_pass(&pairing->relay, event);
    else if (event->kind == EVENT_TALLY)
        pass_tally(pairing, event, first);
    else if (event->kind == EVENT_INNER_TIME)
        VECTOR_PUSH(&pairing->relay.events,
                    on_track(pairing, event, first, &(const struct span_track *){NULL}));
    for (struct role *role = first; role; role = role->next)
        TRY(play_role(pairing, event, role));
    return NULL;
}

static void warn_of_doubts(struct pairing *pairing, uint64_t lost)
{
    struct catalog *catalog = pairing->relay.stream.catalog;
    if (lost || catalog_find_property(catalog, PROPERTY_GAP))
        catalog_warn(catalog, "events are missing, so a span may have the END of a later one");
    VECTOR_EACH (pairer, &pairing->pairers) {
        if (pairer->keyless)
            catalog_warn_of_omission(
                catalog,
                "the key of %s was unavailable in %s event%s, which began or ended no span",
                pairer->definition->name, units_count(pairer->keyless).text,
                plural(pairer->keyless));
        if (pairer->given_up)
            catalog_warn_of_omission(
                catalog,
                "too many spans were open at once, so the oldest %s of %s were cut short as "
                "unfinished; do their STARTs have an END?",
                units_count(pairer->given_up).text, pairer->definition->name);
    }
    undecided_report(&pairing->undecided, catalog);
}

static struct sonde_error *finish(struct pairing *pairing, const struct batch *last)
{
    struct sonde_stream *stream = &pairing->relay.stream;
    if (!stream->live)
        TRY(sides_check_found(&pairing->sides));
    uint64_t time =
        MAX(stream->end_ns, last->event_count ? last->events[last->event_count - 1].time : 0);
    for (struct span_track *track; (track = open_spans_oldest(&pairing->open));)
        TRY(abandon(pairing, track, time));
    for (uint32_t point = 1; point < pairing->sides.roles.count; point++)
        for (struct role *role = pairing->sides.roles.items[point]; role; role = role->next)
            if (role->binding->edge == SPAN_START)
                span_point(pairing, point, role);
    relay_copy_catalog(&pairing->relay);
    for (size_t i = 0; i < pairing->pairers.count; i++)
        if (!pairing->sides.shapes[i].is_recorded)
            span_counts_store(stream->catalog, &pairing->pairers.items[i].counts);
    warn_of_doubts(pairing, stream->inner->lost);
    return NULL;
}

static struct sonde_error *pairing_read(struct sonde_stream *stream, struct batch *out)
{
    struct pairing *pairing = CONTAINER_OF(stream, struct pairing, relay.stream);
    struct batch inner;
    TRY(relay_read(&pairing->relay, &inner));
    TRY(sides_learn(&pairing->sides));
    for (size_t i = 0; i < inner.event_count; i++)
        TRY(take_event(pairing, &inner.events[i]));
    if (inner.last)
        TRY(finish(pairing, &inner));
    relay_finish_batch(&pairing->relay, &inner, out);
    if (pairing->has_conditions) {
        /* A recording's watermark may lag behind its events. */
        if (out->event_count)
            out->watermark = MAX(out->watermark, out->events[out->event_count - 1].time);
        holdback_pass(&pairing->holdback, stream->catalog, out);
    }
    relay_keep_to_range(&pairing->relay, out);
    return NULL;
}

static void pairing_close(struct sonde_stream *stream)
{
    struct pairing *pairing = CONTAINER_OF(stream, struct pairing, relay.stream);
    VECTOR_EACH (pairer, &pairing->pairers) {
        for (size_t edge = 0; edge < SPAN_EDGES; edge++)
            condition_free(&pairer->side_conditions[edge]);
        condition_free(&pairer->span_condition);
    }
    VECTOR_FREE(&pairing->pairers);
    open_spans_free(&pairing->open);
    sides_free(&pairing->sides);
    span_list_free(&pairing->own_definitions);
    map_free(&pairing->span_types);
    holdback_free(&pairing->holdback);
    undecided_free(&pairing->undecided);
    VECTOR_FREE(&pairing->values);
    VECTOR_FREE(&pairing->start_values);
    buffer_free(&pairing->key.bytes);
    buffer_free(&pairing->payload);
    relay_free(&pairing->relay);
    free(pairing);
}

static struct sonde_stream *begin_pairing(struct pairing *pairing, struct sonde_stream *inner,
                                          const struct span_list *definitions)
{
    static const struct stream_operations operations = {pairing_read, pairing_close};
    pairing->relay.add_type = add_plain_type;
    relay_init(&pairing->relay, inner, &operations);
    sides_init(&pairing->sides, definitions, inner->catalog);
    VECTOR_EACH (definition, &definitions->all) {
        struct pairer pairer = {definition, .counts.name = definition->name};
        for (size_t edge = 0; edge < SPAN_EDGES; edge++)
            pairer.side_conditions[edge].source = &definition->sides[edge].condition;
        pairer.span_condition.source = &definition->condition;
        VECTOR_PUSH(&pairing->pairers, pairer);
        pairing->has_conditions |= definition->condition.expression != NULL;
    }
    return &pairing->relay.stream;
}

struct sonde_stream *spans_over_run(struct sonde_stream *inner, const struct span_list *definitions)
{
    return begin_pairing(NEW(struct pairing), inner, definitions);
}

struct sonde_stream *spans_over_recording(struct sonde_stream *inner, struct span_list *definitions)
{
    struct pairing *pairing = NEW(struct pairing);
    pairing->own_definitions = *definitions;
    *definitions = (struct span_list){0};
    return begin_pairing(pairing, inner, &pairing->own_definitions);
}
