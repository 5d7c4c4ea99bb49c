#include "target/span_sources.h"

#include "spec/event_names.h"
#include "spec/saved.h"

/* The -e that asks for a tracepoint already, or NULL. */
static const struct sonde_event_selection *find_asked(const struct selection *selection,
                                                      const char *tracepoint)
{
    VECTOR_EACH (given, &selection->kernel_events) {
        for (const char *rest = given->names; rest;) {
            SCOPED_FREE char *name = event_names_next(&rest);
            if (glob_matches(name, tracepoint))
                return given;
        }
    }
    return NULL;
}

/* A tracepoint is opened once, however many want it. `asked_count` of the -e are the user's. */
static struct sonde_error *add_tracepoint(struct selection *selection, struct span_side *side,
                                          size_t asked_count)
{
    const struct sonde_event_selection *asked = find_asked(selection, side->place);
    if (asked && asked->filter)
        return error_hint(probe_error(side->probe, side->probe->place.span,
                                      "this event has a --filter, which would thin the span too"),
                          "Leave the -e out, and give the side a condition after `if`.");
    side->keeps_events = asked && (size_t)(asked - selection->kernel_events.items) < asked_count;
    if (!asked)
        VECTOR_PUSH(&selection->kernel_events, (struct sonde_event_selection){side->place, NULL});
    return NULL;
}

static struct sonde_error *add_named_probes(struct selection *selection, struct span_side *side,
                                            uint16_t number)
{
    const struct probe *probe = side->probe;
    SCOPED_PROBE_LIST named = {0};
    bool is_found = false;
    if (side->names_event || (probe->place.kind == PLACE_FUNCTION && probe_is_plain(probe) &&
                              !probe->object.text && probe->place.trigger == TRIGGER_HIT))
        TRY(saved_probes_select(side->place, &named, &is_found));
    VECTOR_EACH (each, &named.probes) {
        struct probe *copy = POOL_NEW(&selection->pool, struct probe);
        TRY(probe_read(copy, &selection->pool, (*each)->text));
        if (copy->place.trigger == TRIGGER_CALL)
            return probe_error(probe, probe->place.span,
                               "this named probe is a %%call, and a side of a span is one moment");
        copy->span_side = number;
        VECTOR_PUSH(&selection->probes.probes, copy);
        side->source = SIDE_OF_NAMED_PROBE;
    }
    return NULL;
}

static struct sonde_error *add_side(struct selection *selection, size_t definition,
                                    enum span_edge edge, size_t asked_count)
{
    struct span_side *side = &selection->spans.all.items[definition].sides[edge];
    TRY(add_named_probes(selection, side, span_side_number(definition, edge)));
    if (side->source == SIDE_OF_NAMED_PROBE)
        return NULL;
    if (side->names_event)
        return add_tracepoint(selection, side, asked_count);
    side->source = SIDE_OF_OWN_PROBE;
    side->probe->span_side = span_side_number(definition, edge);
    VECTOR_PUSH(&selection->probes.probes, side->probe);
    return NULL;
}

/* A slip in the span's condition should not wait for the first END to be found. */
static struct sonde_error *check_condition(const struct span_definition *definition)
{
    const struct span_side *start = &definition->sides[SPAN_START], *end = start + 1;
    if (!span_side_lists_its_fields(start) || !span_side_lists_its_fields(end))
        return NULL;
    for (size_t i = 0; i < definition->condition.fields.count; i++) {
        const char *name = definition->condition.fields.items[i]->text;
        if (strcmp(name, SPAN_DURATION) != 0 && !span_side_argument(start, name) &&
            !span_side_argument(end, span_name_at_end(name)))
            return error_hint(
                field_condition_unknown(&definition->condition, i),
                "With `duration`, it is tested on whole spans. Make this an argument of one side.");
    }
    return NULL;
}

static bool may_be_called(const struct probe *probe, const char *name)
{
    SCOPED_FREE char *function = text_copy_part(name, strcspn(name, "%"));
    const struct pattern *own = &probe->place.function;
    if (probe->event)
        return glob_matches(name, probe->event);
    return !own->text || own->is_glob || strstr(function, own->text) ||
           glob_matches(function, own->text) || strchr(function, ':');
}

static struct sonde_error *check_within(const struct selection *selection, const char *name)
{
    VECTOR_EACH (probe, &selection->probes.probes) {
        bool starts_span = (*probe)->span_side && span_side_edge((*probe)->span_side) == SPAN_START;
        if ((starts_span || (*probe)->place.trigger == TRIGGER_CALL) && may_be_called(*probe, name))
            return NULL;
    }
    VECTOR_EACH (definition, &selection->spans.all)
        if (glob_matches(name, definition->name) || glob_matches(definition->name, name))
            return NULL;
    return error_hint(error_new("--within %s: no span or %%call probe has that name", name),
                      "Add one, as in -P '%.*s%%call' or --span '%.*s=START .. END'.",
                      (int)strcspn(name, "%"), name, (int)strcspn(name, "%"), name);
}

struct sonde_error *selection_add_spans(struct selection *selection,
                                        const struct sonde_run_options *options)
{
    const size_t asked_count = selection->kernel_events.count;
    TRY(span_list_add_all(&selection->spans, options->spans));
    for (size_t i = 0; i < selection->spans.all.count; i++) {
        const struct span_definition *definition = &selection->spans.all.items[i];
        /* Probes of one place fire in this order, and `tick .. tick` must end before it starts. */
        bool ends_first = !strcmp(definition->sides[0].place, definition->sides[1].place);
        TRY(add_side(selection, i, ends_first ? SPAN_END : SPAN_START, asked_count));
        TRY(add_side(selection, i, ends_first ? SPAN_START : SPAN_END, asked_count));
        TRY(check_condition(definition));
    }
    return options->within ? check_within(selection, options->within) : NULL;
}

bool spans_need_all_events(const struct selection *selection,
                           const struct sonde_run_options *options)
{
    bool is_system_wide = options->all_cpus || options->cpus || options->cgroup;
    VECTOR_EACH (definition, &selection->spans.all)
        for (size_t edge = 0; edge < SPAN_EDGES; edge++)
            if (is_system_wide || definition->sides[edge].source != SIDE_OF_OWN_PROBE ||
                probe_is_for_kernel(definition->sides[edge].probe))
                return true;
    return options->within != NULL;
}
