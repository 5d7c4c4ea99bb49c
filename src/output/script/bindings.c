#include "output/script/bindings.h"

#include "output/script/inputs.h"
#include "output/script/matching.h"
#include "source/system_calls/constants.h"
#include "stream/names.h"
#include "stream/system_calls.h"

/* One attach point, for the events of one type and one name. */
struct binding {
    const struct script_point *point;
    uint32_t type;
    enum event_kind kind; /* EVENT_POINT is for samples too */
    struct event_shape shape;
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

/* With a wildcard, a clause that does not suit these events leaves them out, and the run goes on.
 */
static struct sonde_error *note_refusal(struct bindings *bindings, struct binding *binding,
                                        struct sonde_error *error)
{
    struct machine *machine = bindings->source->machine;
    binding->is_refused = error;
    if (!error || !attach_has_wildcard(binding->point->point))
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
    *binding = (struct binding){point, type_id,
                                type->role != ROLE_CALL ? EVENT_POINT
                                : is_entry              ? EVENT_ENTER
                                                        : EVENT_EXIT,
                                .shape = {.type = type, .catalog = catalog},
                                .clause.place = {point->clause, point->point, point->probe, name,
                                                 .event = &binding->shape}};
    binding->shape.find_constant = type_is_system_call(type) ? constant_find : NULL;
    binding->shape.is_exit = binding->kind == EVENT_EXIT;
    map_put_pointer(&bindings->known, key, binding);
    VECTOR_PUSH(&bindings->all, binding);
    struct sonde_error *error =
        script_try(bindings->source->machine->script, &binding->clause.place);
    if (!bindings->waits_for_events)
        return note_refusal(bindings, binding, error);
    sonde_error_free(error);
    return NULL;
}

static bool takes_events(const struct script *script, const struct attach_point *point)
{
    return point->kind >= ATTACH_PROFILE && !point->is_in_kernel &&
           !script_runs_in_target(script, point);
}

static struct sonde_error *bind_point(struct bindings *bindings, uint32_t id)
{
    const struct machine *machine = bindings->source->machine;
    struct binding_link *first = NULL, **last = &first;
    VECTOR_EXTEND(&bindings->searches, bindings->points->all.count);
    VECTOR_EACH (item, &bindings->points->all) {
        const struct script_point *point = *item;
        if (!takes_events(machine->script, point->point) ||
            !script_point_matches(point, machine->catalog, id, machine->is_live,
                                  &bindings->searches.items[item - bindings->points->all.items]))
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

/* Once a value's kind is known, the clause may turn out to need another value. */
static struct sonde_error *compile_for_event(struct script *script, struct binding *binding,
                                             const struct event *event)
{
    while (inputs_learn(&binding->shape, event)) {
        free(TAKE(binding->clause.task));
        TRY(script_try(script, &binding->clause.place));
    }
    return compiled_clause_update(&binding->clause, script);
}

static struct sonde_error *serve_binding(struct bindings *bindings, struct binding *binding,
                                         const struct event *event)
{
    struct machine *machine = bindings->source->machine;
    if (event->kind == EVENT_EXIT && (event->flags & (EVENT_UNWOUND | EVENT_UNFINISHED))) {
        machine_count_trouble(machine, binding->point->clause << SPOT_SHIFT | TROUBLE_NO_RETURN, 1);
        return NULL;
    }
    TRY(note_refusal(bindings, binding, compile_for_event(machine->script, binding, event)));
    if (binding->is_refused)
        return NULL;
    inputs_fill(machine->thread, binding->clause.program, &binding->shape, event);
    machine->event = event;
    machine->time = event->time;
    compiled_clause_run(&binding->clause, bindings->source);
    machine->event = NULL;
    return NULL;
}

struct sonde_error *bindings_serve(struct bindings *bindings, const struct event *event)
{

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
    VECTOR_EACH (binding, &bindings->all) {
        free((*binding)->clause.task);
        VECTOR_FREE(&(*binding)->shape.values);
    }
    VECTOR_FREE(&bindings->all);

    map_free(&bindings->first);
    map_free(&bindings->known);
    VECTOR_FREE(&bindings->searches);
    pool_free(&bindings->pool);
}
