#include "output/script/bindings.h"

#include "runtime/script/values.h"
#include "spec/recorded.h"
#include "stream/names.h"

#include <inttypes.h>

/* One attach point, for the events of one type and one name. */
struct binding {
    const struct script_point *point;
    uint32_t type;
    enum event_kind kind; /* EVENT_POINT is for samples too */
    struct event_shape shape;
    enum script_kind *kinds;
    bool *are_signed;
    uint32_t awaited; /* how many fields have had no value yet */
    struct compiled_clause clause;
    bool is_refused;
};

struct binding_link {
    struct binding *binding;
    struct binding_link *next;
};

struct sonde_error *compiled_clause_update(struct compiled_clause *clause, struct script *script)
{
    if (clause->task &&
        (!clause->program->is_provisional || clause->discoveries == script->discoveries))
        return NULL;
    const char *lost_name;
    free(TAKE(clause->task));
    clause->discoveries = script->discoveries;
    TRY(script_compile(script, &clause->place, &clause->program, &lost_name));
    clause->task = machine_task_for(clause->program);
    return NULL;
}

void compiled_clause_run(const struct compiled_clause *clause, struct script_source_state *source)
{
    if (source->machine->script->clauses[clause->place.clause].reads_cached_map)
        script_source_gather(source);
    machine_run(source->machine, clause->task);
}

const char *script_event_name(struct pool *pool, const struct attach_point *point)
{
    if (point->kind == ATTACH_PROFILE)
        return pool_format(pool, "cpu-clock/period=%" PRIu64 "/", point->period_ns);
    return point->kind == ATTACH_EVENT ? point->definition : NULL;
}

static bool is_event_for(const struct bindings *bindings, const struct attach_point *attach,
                         uint32_t point)
{
    const struct machine *machine = bindings->source->machine;
    const struct event_type *type =
        catalog_type(machine->catalog, catalog_point(machine->catalog, point)->type);
    /* A recording has its samples at the rate that it was made with. */
    if (attach->kind == ATTACH_PROFILE && !machine->is_live)
        return type->role == ROLE_COUNTER &&
               (strstr(type->name, "-clock") || strstr(type->name, "cycles"));
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED_BUFFER scratch = {0};
    const char *wanted = script_event_name(&pool, attach);
    const char *name = point_event_name(machine->catalog, point, &scratch);
    size_t length = strlen(wanted);
    /* The kernel's share may have been left out, with :u after the name. */
    return glob_matches(wanted, name) ||
           (type->role == ROLE_COUNTER && strncmp(wanted, name, length) == 0 &&
            (wanted[length - 1] == '/' || name[length] == ':'));
}

static bool is_probe_for(const struct catalog *catalog, const struct probe *probe, uint32_t point)
{
    const char *path = catalog_object(catalog, catalog_point(catalog, point)->object)->path;
    if (probe->object.text &&
        !(path && (pattern_matches_object(&probe->object, path) ||
                   strcmp(path_file_name(path), path_file_name(probe->object.text)) == 0)))
        return false;
    SCOPED_FREE char *place =
        text_copy_part(probe->text + probe->place.span.start, probe->place.span.length);
    place[strcspn(place, "%")] = 0;
    static const char *const triggers[] = {"", "%return", "%call"};
    SCOPED_FREE char *whole =
        text_format("%s%s", place + (*place == '@'), triggers[probe->place.trigger]);
    return point_is_at_place(catalog, point, whole) || point_is_call_for(catalog, point, whole);
}

static bool has_wildcard(const struct attach_point *point)
{
    return strpbrk(point->name, "*?");
}

static struct sonde_error *compile_binding(struct bindings *bindings, struct binding *binding)
{
    struct machine *machine = bindings->source->machine;
    struct sonde_error *error = compiled_clause_update(&binding->clause, machine->script);
    binding->is_refused = error;
    if (!error || !has_wildcard(binding->point->point))
        return error;
    const char *message = sonde_error_message(error);
    catalog_warn_of_omission(machine->catalog, "%s is left out: %.*s",
                             binding->clause.place.probe_name, (int)strcspn(message, "\n"),
                             message);
    sonde_error_free(error);
    return NULL;
}

static const char *probe_name(struct bindings *bindings, const struct script_point *point,
                              uint32_t id)
{
    const struct catalog *catalog = bindings->source->machine->catalog;
    SCOPED_BUFFER scratch = {0};
    if (point->point->kind == ATTACH_EVENT)
        return pool_format(&bindings->pool, "event:%s", point_event_name(catalog, id, &scratch));
    if (point->point->kind == ATTACH_PROFILE)
        return point->point->name;
    const char *type = catalog_type(catalog, catalog_point(catalog, id)->type)->name;
    const char *function = point_symbol_name(catalog, id, &scratch);
    return script_point_name(&bindings->pool, point, function ? function : "",
                             strncmp(type, "sdt_", strlen("sdt_")) == 0 ? type : NULL);
}

static struct sonde_error *find_binding(struct bindings *bindings, const struct script_point *point,
                                        uint32_t id, struct binding **out)
{
    const struct catalog *catalog = bindings->source->machine->catalog;
    const char *name = probe_name(bindings, point, id);
    uint32_t type_id = catalog_point(catalog, id)->type;
    uint64_t key =
        hash_number(hash_number((uintptr_t)point) + type_id) + hash_bytes(name, strlen(name));
    if ((*out = map_get_pointer(&bindings->known, key)))
        return NULL;
    const struct event_type *type = catalog_type(catalog, type_id);
    bool is_entry = point->probe && point->probe->place.trigger == TRIGGER_HIT;
    struct binding *binding = *out = POOL_NEW(&bindings->pool, struct binding);
    *binding = (struct binding){
        point,
        type_id,
        type->role != ROLE_CALL ? EVENT_POINT
        : is_entry              ? EVENT_ENTER
                                : EVENT_EXIT,
        .kinds = pool_allocate(&bindings->pool, type->field_count * sizeof(enum script_kind)),
        .are_signed = pool_allocate(&bindings->pool, type->field_count),
        .awaited = type->field_count,
        .clause.place = {point->clause, point->point, point->probe, name,
                         .event = &binding->shape}};
    for (uint32_t i = 0; i < type->field_count; i++)
        binding->kinds[i] = KIND_AWAITED;
    binding->shape = (struct event_shape){type, binding->kinds, binding->are_signed,
                                          binding->kind == EVENT_EXIT};
    map_put_pointer(&bindings->known, key, binding);
    VECTOR_PUSH(&bindings->all, binding);
    return compile_binding(bindings, binding);
}

static bool takes_events(const struct script *script, const struct attach_point *point)
{
    return point->kind >= ATTACH_PROFILE && !script_runs_in_target(script, point);
}

static struct sonde_error *bind_point(struct bindings *bindings, uint32_t id)
{
    const struct machine *machine = bindings->source->machine;
    struct binding_link *first = NULL, **last = &first;
    VECTOR_EACH (item, &bindings->points->all) {
        const struct script_point *point = *item;
        if (!takes_events(machine->script, point->point) ||
            !(point->probe ? is_probe_for(machine->catalog, point->probe, id)
                           : is_event_for(bindings, point->point, id)))
            continue;
        *last = POOL_NEW(&bindings->pool, struct binding_link);
        TRY(find_binding(bindings, point, id, &(*last)->binding));
        last = &(*last)->next;
    }
    if (first)
        map_put_pointer(&bindings->first, id, first);
    return NULL;
}

struct sonde_error *bindings_update(struct bindings *bindings)
{
    const struct machine *machine = bindings->source->machine;
    for (uint32_t end = catalog_point_end(machine->catalog); bindings->point_end < end;
         bindings->point_end++) {
        uint32_t id = bindings->point_end;
        if (id)
            TRY(bind_point(bindings, id));
    }
    return NULL;
}

static enum script_kind kind_of(const struct value *value)
{
    switch (value->kind) {
    case VALUE_ABSENT:
    case VALUE_UNAVAILABLE:
        return KIND_AWAITED;
    case VALUE_UNSIGNED:
    case VALUE_SIGNED:
    case VALUE_BOOL:
    case VALUE_CHAR:
        return KIND_INTEGER;
    case VALUE_HEX:
        return KIND_POINTER;
    case VALUE_FLOAT:
    case VALUE_DOUBLE:
        return KIND_REAL;
    case VALUE_ARRAY:
    case VALUE_STRUCT:
        return KIND_RECORD;
    default:
        return KIND_STRING;
    }
}

static void read_values(struct bindings *bindings, const struct event *event, uint32_t count)
{
    struct cursor payload = cursor_over(event->payload, event->payload_size);
    bindings->values.count = 0;
    while (bindings->values.count < count) {
        struct cursor start = payload;
        VECTOR_PUSH(&bindings->values, value_read(&payload));
        if (kind_of(VECTOR_LAST(&bindings->values)) == KIND_RECORD) {
            payload = start;
            value_skip(&payload);
        }
    }
}

/* A field has the type of its first value. */
static void learn_kinds(struct binding *binding, const struct value *values)
{
    for (uint32_t i = 0; binding->awaited && i < binding->shape.type->field_count; i++) {
        if (binding->kinds[i] != KIND_AWAITED || kind_of(&values[i]) == KIND_AWAITED)
            continue;
        binding->kinds[i] = kind_of(&values[i]);
        binding->are_signed[i] = values[i].kind == VALUE_SIGNED || values[i].kind == VALUE_CHAR;
        binding->awaited--;
        for (uint32_t j = 0; j < binding->clause.program->input_count; j++)
            if (binding->clause.program->inputs[j].field == i)
                free(TAKE(binding->clause.task));
    }
}

/* Gives what went wrong, plus 1; or 0. */
static uint64_t put_text(uint64_t *to, const struct value *value)
{
    char digits[32];
    const char *text = value->text;
    size_t length = value->kind == VALUE_NULL ? 0 : value->length;
    if (kind_of(value) != KIND_STRING) {
        text = digits;
        length =
            (size_t)snprintf(digits, sizeof digits,
                             value->kind == VALUE_SIGNED ? "%" PRId64 : "%" PRIu64, value->number);
    }
    to[0] = length ? strnlen(text, MIN(length, SCRIPT_MAX_TEXT)) : 0;
    if (to[0]) {
        to[script_text_words(to) - 1] = 0;
        memcpy(to + 1, text, to[0]);
    }
    return value->kind == VALUE_CUT_STRING || length > SCRIPT_MAX_TEXT ? TROUBLE_CUT + 1 : 0;
}

static void put_input(uint64_t *slot, enum script_kind wanted, const struct value *value)
{
    enum script_kind kind = kind_of(value);
    bool is_whole = kind == KIND_INTEGER || kind == KIND_POINTER;
    slot[0] = slot[1] = 0;
    if (wanted == KIND_STRING && (kind == KIND_STRING || is_whole))
        slot[0] = put_text(slot + 1, value);
    else if (wanted == KIND_REAL && kind == KIND_REAL)
        memcpy(slot + 1, &value->real, sizeof *slot);
    else if ((wanted == KIND_INTEGER || wanted == KIND_POINTER) &&
             (is_whole || value->kind == VALUE_NAME))
        slot[1] = value->number;
    else if (value->kind != VALUE_ABSENT)
        slot[0] = 1 + (value->kind == VALUE_UNAVAILABLE && value->number == UNAVAILABLE_FAULT
                           ? TROUBLE_FAULT
                           : TROUBLE_UNAVAILABLE);
}

static struct sonde_error *serve_binding(struct bindings *bindings, struct binding *binding,
                                         const struct event *event)
{
    struct machine *machine = bindings->source->machine;
    if (event->kind == EVENT_EXIT && (event->flags & (EVENT_UNWOUND | EVENT_UNFINISHED))) {
        machine_count_trouble(machine, binding->point->clause << SPOT_SHIFT | TROUBLE_NO_RETURN, 1);
        return NULL;
    }
    if (binding->clause.program->input_count && !bindings->values.count)
        read_values(bindings, event, binding->shape.type->field_count);
    if (bindings->values.count)
        learn_kinds(binding, bindings->values.items);
    TRY(compile_binding(bindings, binding));
    if (binding->is_refused)
        return NULL;
    const struct script_program *program = binding->clause.program;
    for (const struct field_input *input = program->inputs;
         input < program->inputs + program->input_count; input++)
        put_input(script_slot(machine->thread, input->slot), input->kind,
                  &bindings->values.items[input->field]);
    machine->event = event;
    machine->time = event->time;
    compiled_clause_run(&binding->clause, bindings->source);
    machine->event = NULL;
    return NULL;
}

struct sonde_error *bindings_serve(struct bindings *bindings, const struct event *event)
{
    bindings->values.count = 0;
    for (const struct binding_link *link = map_get_pointer(&bindings->first, event->point);
         link && !bindings->source->machine->shared->exit_status; link = link->next)
        if (!link->binding->is_refused &&
            link->binding->kind == (event->kind == EVENT_SAMPLE ? EVENT_POINT : event->kind))
            TRY(serve_binding(bindings, link->binding, event));
    return NULL;
}

void bindings_warn(const struct bindings *bindings)
{
    const struct machine *machine = bindings->source->machine;
    VECTOR_EACH (point, &bindings->points->all) {
        bool is_bound = !takes_events(machine->script, (*point)->point);
        VECTOR_EACH (binding, &bindings->all)
            is_bound |= (*binding)->point == *point;
        if (!is_bound && !machine->is_live)
            catalog_warn_of_omission(
                machine->catalog,
                "the recording has no events for %s; `sonde report` shows those that it has",
                (*point)->point->name);
    }
}

void bindings_free(struct bindings *bindings)
{
    VECTOR_EACH (binding, &bindings->all)
        free((*binding)->clause.task);
    VECTOR_FREE(&bindings->all);
    VECTOR_FREE(&bindings->values);
    map_free(&bindings->first);
    map_free(&bindings->known);
    pool_free(&bindings->pool);
}
