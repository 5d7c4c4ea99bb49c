#include "spans/sides.h"

#include "stream/names.h"

#define MOST_EVENTS_LISTED 12

static const struct span_side *side_of(const struct sides *sides, const struct binding *binding)
{
    return &sides->definitions->all.items[binding->definition].sides[binding->edge];
}

static void add_end_name(struct sides *sides, size_t definition, const char *name)
{
    struct span_shape *shape = &sides->shapes[definition];
    if (names_find(shape->end_names.items, shape->end_names.count, name) != NO_FIELD)
        return;
    if (shape->is_settled)
        catalog_warn_of_omission(sides->catalog,
                                 "the spans of %s lack the field %s of their END, which was found "
                                 "only after the first of them had begun",
                                 sides->definitions->all.items[definition].name, name);
    else
        VECTOR_PUSH(&shape->end_names, name);
}

/* The arguments that a side lists are fields even before its probe has been found anywhere. */
static void expect_arguments(struct sides *sides, size_t definition, enum span_edge edge)
{
    const struct span_side *side = &sides->definitions->all.items[definition].sides[edge];
    for (size_t i = 0; i < side->probe->argument_count; i++) {
        const struct argument *argument = &side->probe->arguments[i];
        if (argument->kind != ARGUMENT_EXPRESSION ||
            (!argument->is_named && side->source != SIDE_OF_OWN_PROBE))
            continue;
        sides->shapes[definition].has_key[edge] |= strcmp(argument->name, SPAN_KEY) == 0;
        if (edge == SPAN_END)
            add_end_name(sides, definition, argument->name);
    }
}

void sides_init(struct sides *sides, const struct span_list *definitions, struct catalog *catalog)
{
    *sides = (struct sides){.definitions = definitions, .catalog = catalog};
    sides->shapes = NEW_ARRAY(struct span_shape, definitions->all.count);
    VECTOR_PUSH(&sides->roles, NULL);
    for (size_t i = 0; i < definitions->all.count; i++) {
        expect_arguments(sides, i, SPAN_START);
        expect_arguments(sides, i, SPAN_END);
    }
}

void sides_free(struct sides *sides)
{
    VECTOR_EACH (each, &sides->bindings) {
        struct binding *binding = *each;
        VECTOR_FREE(&binding->names);
        VECTOR_FREE(&binding->sources);
        VECTOR_FREE(&binding->tested);
        VECTOR_FREE(&binding->tested_by_span);
        VECTOR_FREE(&binding->end_fields);
    }
    for (size_t i = 0; i < sides->definitions->all.count; i++)
        VECTOR_FREE(&sides->shapes[i].end_names);
    free(sides->shapes);
    VECTOR_FREE(&sides->roles);
    VECTOR_FREE(&sides->bindings);
    pool_free(&sides->pool);
}

/* The place in the payload of what a condition calls `name`: a field, or an argument as typed. */
static uint32_t find_source(const struct binding *binding, const struct span_side *side,
                            const char *name)
{
    const struct event_type fields = {.field_names = binding->names.items,
                                      .field_count = (uint32_t)binding->names.count};
    const struct argument *argument = span_side_argument(side, name);
    uint32_t index;
    if (type_find_field(&fields, name, &index) ||
        (argument && type_find_field(&fields, argument->name, &index)))
        return binding->sources.items[index];
    return NO_FIELD;
}

static struct sonde_error *with_known_fields(struct sonde_error *error,
                                             const struct event_type *type)
{
    SCOPED_BUFFER list = {0};
    for (uint32_t i = 0; i < type->field_count; i++)
        buffer_format(&list, "%s%s", i ? ", " : "", type->field_names[i]);
    return list.size ? error_hint(error, "Its fields are: %s.", buffer_string(&list))
                     : error_hint(error, "It has no fields.");
}

/* Of events that are there already, `key=fd` can only give one of their fields another name. */
static struct sonde_error *bind_arguments(struct binding *binding, const struct span_side *side,
                                          const struct event_type *type)
{
    for (size_t i = 0; i < side->probe->argument_count; i++) {
        const struct argument *argument = &side->probe->arguments[i];
        SCOPED_FREE char *source = span_argument_source(side, argument);
        uint32_t index = names_find(type->field_names, type->field_count, argument->name);
        if (argument->kind != ARGUMENT_EXPRESSION)
            continue;
        uint32_t own = index;
        if (!type_find_field(type, source, &index) && own == NO_FIELD)
            return with_known_fields(
                probe_error(side->probe, argument->span, "this event has no such field"), type);
        if (own == NO_FIELD && argument->is_named) {
            VECTOR_PUSH(&binding->names, argument->name);
            VECTOR_PUSH(&binding->sources, index);
        } else if (own != NO_FIELD && index < type->field_count) {
            binding->sources.items[own] = index;
        }
    }
    return NULL;
}

static bool key_is_result(const struct binding *binding, const struct span_side *side,
                          const struct event_type *type)
{
    const struct argument *key = span_side_argument(side, SPAN_KEY);
    if (binding->key == NO_FIELD)
        return false;
    if (type->ends_system_call)
        return strcmp(type->field_names[binding->key], "ret") == 0;
    if (key && key->is_named)
        return key->expression->kind == EXPRESSION_RETVAL ||
               strcmp(type->field_names[binding->key], "$retval") == 0;
    return binding->kind == EVENT_EXIT || type->has_result_as_key;
}

static struct sonde_error *bind_fields(struct sides *sides, struct binding *binding)
{
    const struct span_definition *definition = &sides->definitions->all.items[binding->definition];
    const struct span_side *side = side_of(sides, binding);
    const struct event_type *type = catalog_type(sides->catalog, binding->type);
    for (uint32_t i = 0; i < type->field_count; i++) {
        VECTOR_PUSH(&binding->names, type->field_names[i]);
        VECTOR_PUSH(&binding->sources, i);
    }
    if (side->source != SIDE_OF_OWN_PROBE) {
        TRY(bind_arguments(binding, side, type));
        VECTOR_EACH (field, &side->condition.fields) {
            VECTOR_PUSH(&binding->tested, find_source(binding, side, (*field)->text));
            if (*VECTOR_LAST(&binding->tested) == NO_FIELD)
                return with_known_fields(
                    field_condition_unknown(&side->condition, binding->tested.count - 1), type);
        }
    }
    VECTOR_EACH (field, &definition->condition.fields) {
        const char *name =
            binding->edge == SPAN_END ? span_name_at_end((*field)->text) : (*field)->text;
        VECTOR_PUSH(&binding->tested_by_span, find_source(binding, side, name));
    }

    uint32_t key = names_find(binding->names.items, binding->names.count, SPAN_KEY);
    binding->key = key == NO_FIELD ? NO_FIELD : binding->sources.items[key];
    binding->keeps_events = side->keeps_events || type->role != ROLE_PLAIN;
    binding->may_fail = key_is_result(binding, side, type);
    binding->is_of_system_call = type->ends_system_call;
    struct span_shape *shape = &sides->shapes[binding->definition];
    shape->is_found[binding->edge] = true;
    shape->has_key[binding->edge] |= key != NO_FIELD && !shape->is_settled;
    for (size_t i = 0; binding->edge == SPAN_END && i < binding->names.count; i++)
        add_end_name(sides, binding->definition, binding->names.items[i]);
    return NULL;
}

static struct sonde_error *add_role(struct sides *sides, uint32_t point, struct binding wanted)
{
    struct binding *binding = NULL;
    VECTOR_EACH (known, &sides->bindings)
        if ((*known)->definition == wanted.definition && (*known)->edge == wanted.edge &&
            (*known)->type == wanted.type)
            binding = *known;
    if (!binding) {
        binding = pool_copy(&sides->pool, &wanted, sizeof wanted);
        VECTOR_PUSH(&sides->bindings, binding);
        TRY(bind_fields(sides, binding));
    }
    struct role role = {binding, .next = sides->roles.items[point]};
    sides->roles.items[point] = pool_copy(&sides->pool, &role, sizeof role);
    return NULL;
}

static bool has_plain_type_named(const struct catalog *catalog, const char *name)
{
    for (uint32_t id = 1; id < catalog_type_end(catalog); id++) {
        const struct event_type *type = catalog_type(catalog, id);
        if (type->role == ROLE_PLAIN && type->naming == NAMING_FIXED && !type->span &&
            !strcmp(type->name, name))
            return true;
    }
    return false;
}

/* A side that has an EVENT is found by that if anything has the name, and else by its place. */
static bool is_named_by(const struct catalog *catalog, uint32_t id, const struct span_side *side,
                        struct plain_search *search)
{
    const struct point *point = catalog_point(catalog, id);
    const struct event_type *type = catalog_type(catalog, point->type);
    const struct probe *probe = side->probe;
    const char *path = catalog_object(catalog, point->object)->path;
    if (type->span_side || type->role == ROLE_COUNTER || type->role == ROLE_ALLOCATION ||
        (probe->object.text && !probe_is_for_kernel(probe) &&
         !(path && pattern_matches_object(&probe->object, path))))
        return false;
    if (probe->event && !side->names_event && has_plain_type_named(catalog, probe->event))
        return type->role == ROLE_PLAIN && strcmp(type->name, probe->event) == 0;
    if (type->role == ROLE_CALL)
        return point_is_call_for(catalog, id, side->place, search);
    /* A named probe's events go by its EVENT alone. */
    return point_is_at_place(catalog, id, side->place) ||
           (side->names_event && point->object &&
            !strcmp(type->name, strchr(side->place, ':') + 1));
}

static struct sonde_error *learn_side(struct sides *sides, uint32_t point, size_t index,
                                      enum span_edge edge)
{
    const struct span_definition *definition = &sides->definitions->all.items[index];
    const struct span_side *side = &definition->sides[edge];
    struct binding binding = {index, edge, catalog_point(sides->catalog, point)->type,
                              .kind = EVENT_POINT};
    const struct event_type *type = catalog_type(sides->catalog, binding.type);
    if (sides->shapes[index].is_recorded)
        return NULL;
    if (side->source == SIDE_OF_EVENTS
            ? type->span ||
                  !is_named_by(sides->catalog, point, side, &sides->shapes[index].searches[edge])
            : type->span_side != span_side_number(index, edge))
        return NULL;
    if (type->role == ROLE_CALL)
        binding.kind = side->probe->place.trigger == TRIGGER_RETURN ? EVENT_EXIT : EVENT_ENTER;
    return add_role(sides, point, binding);
}

/* A recording may hold a definition's spans beside its sides, which must not be paired again. */
static void find_recorded(struct sides *sides, uint32_t point)
{
    const char *span =
        catalog_type(sides->catalog, catalog_point(sides->catalog, point)->type)->span;
    for (size_t i = 0; span && i < sides->definitions->all.count; i++)
        sides->shapes[i].is_recorded |= strcmp(span, sides->definitions->all.items[i].text) == 0;
}

struct sonde_error *sides_learn(struct sides *sides)
{
    for (size_t point = sides->roles.count; point < catalog_point_end(sides->catalog); point++)
        find_recorded(sides, (uint32_t)point);
    while (sides->roles.count < catalog_point_end(sides->catalog)) {
        uint32_t point = (uint32_t)sides->roles.count;
        VECTOR_PUSH(&sides->roles, NULL);
        /* Each role goes before those that were found earlier. */
        for (enum span_edge edge = SPAN_START; edge < SPAN_EDGES; edge++)
            for (size_t i = sides->definitions->all.count; i-- > 0;)
                TRY(learn_side(sides, point, i, edge));
    }
    return NULL;
}

static struct sonde_error *not_recorded(const struct catalog *catalog, const struct span_side *side)
{
    SCOPED_BUFFER list = {0};
    SCOPED_BUFFER scratch = {0};
    SCOPED(map_free) struct map listed = {0};
    bool has_spans = false;
    for (uint32_t id = 1; id < catalog_point_end(catalog) && listed.count <= MOST_EVENTS_LISTED;
         id++) {
        if (catalog_type(catalog, catalog_point(catalog, id)->type)->span) {
            has_spans = true;
            continue;
        }
        const char *name = point_event_name(catalog, id, &scratch);
        uint64_t hash = hash_bytes(name, strlen(name));
        if (!map_get(&listed, hash))
            buffer_format(&list, "%s%s", list.size ? ", " : "",
                          listed.count < MOST_EVENTS_LISTED ? name : "and more");
        map_put(&listed, hash, true);
    }
    return error_hint(
        probe_error(side->probe, side->probe->place.span, "the recording has no such event"),
        "It has: %s.%s",
        list.size   ? buffer_string(&list)
        : has_spans ? "only spans"
                    : "nothing",
        has_spans ? "\nIts spans need no --span, and --min-duration chooses among them. To make "
                    "others, record the sides with -P."
                  : "");
}

struct sonde_error *sides_check_found(const struct sides *sides)
{
    for (size_t i = 0; i < sides->definitions->all.count; i++)
        for (size_t edge = 0; edge < SPAN_EDGES && !sides->shapes[i].is_recorded; edge++)
            if (!sides->shapes[i].is_found[edge])
                return not_recorded(sides->catalog, &sides->definitions->all.items[i].sides[edge]);
    return NULL;
}

static void settle(struct sides *sides, size_t definition)
{
    struct span_shape *shape = &sides->shapes[definition];
    if (!shape->is_settled && shape->has_key[SPAN_START] != shape->has_key[SPAN_END] &&
        shape->is_found[SPAN_END])
        catalog_warn(sides->catalog,
                     "only one side of the span %s has a field `key`, so each END closes its "
                     "thread's latest START",
                     sides->definitions->all.items[definition].name);
    shape->is_settled = true;
}

/* The two sides of a keyed span have the same key, which it needs only once. */
static bool is_end_field(const struct span_shape *shape, const char *name)
{
    return !shape_is_keyed(shape) || strcmp(name, SPAN_KEY) != 0;
}

void sides_list_fields(struct sides *sides, const struct binding *start, name_vector *out)
{
    const struct span_shape *shape = &sides->shapes[start->definition];
    settle(sides, start->definition);
    VECTOR_EACH (name, &start->names)
        VECTOR_PUSH(out, *name);
    VECTOR_EACH (name, &shape->end_names) {
        bool is_taken = names_find(start->names.items, start->names.count, *name) != NO_FIELD;
        if (is_end_field(shape, *name))
            VECTOR_PUSH(out,
                        is_taken ? pool_format(&sides->pool, SPAN_END_PREFIX "%s", *name) : *name);
    }
}

void sides_append_end(const struct sides *sides, struct binding *end, const field_values *values,
                      struct buffer *payload)
{
    const struct span_shape *shape = &sides->shapes[end->definition];
    if (!end->end_fields.items) {
        VECTOR_RESERVE(&end->end_fields, shape->end_names.count);
        VECTOR_EACH (name, &shape->end_names) {
            uint32_t index = names_find(end->names.items, end->names.count, *name);
            if (is_end_field(shape, *name))
                VECTOR_PUSH(&end->end_fields,
                            index == NO_FIELD ? index : end->sources.items[index]);
        }
    }
    VECTOR_EACH (source, &end->end_fields)
        fields_append(payload, fields_at(values, *source));
}
