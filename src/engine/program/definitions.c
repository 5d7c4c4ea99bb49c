#include "engine/program/definitions.h"

#include "engine/program/wrapped.h"
#include "fetch/compile/point.h"
#include "target/selection.h"

static bool needs_home(const struct probe *probe)
{
    return !probe->object.text && probe_is_plain(probe) && !probe->place.is_import;
}

static bool needs_c_code(const struct probe *probe)
{
    return probe->argument_count || probe->condition || probe->place.kind == PLACE_MARKER;
}

static void take_probe(struct definitions *definitions, const struct probe *probe)
{
    struct definition definition = {.probe = probe};
    if (probe->object.text && !probe->object.is_glob && strchr(probe->object.text, '/'))
        definition.real_path = realpath(probe->object.text, NULL);
    VECTOR_PUSH(&definitions->list, definition);
    if (probe->place.trigger != TRIGGER_HIT && !probe->maker) {
        definitions->may_share_calls |= definitions->has_calls;
        definitions->has_calls = definitions->follow_calls = true;
    }
    /* A span belongs to its fiber or goroutine, as a call does. */
    definitions->follow_calls |= probe->span_side != 0;
    definitions->run_c_code |= needs_c_code(probe);
    definitions->may_count |=
        definitions->setup->options.counts_suffice && probe->place.trigger != TRIGGER_CALL;
}

void definitions_init(struct definitions *definitions, const struct run_setup *setup,
                      struct inner_sources inner)
{
    enum {
        MOST_ADDED = 256
    };
    bool may_change = setup->options.probes_may_change;
    *definitions = (struct definitions){
        .setup = setup,
        .inner = inner,
        .may_share_calls = may_change,
        .may_count = may_change && setup->options.counts_suffice,
        .run_c_code = setup->options.stacks || inner.count || may_change,
    };
    VECTOR_EACH (probe, &setup->probes->probes)
        if (!probe_is_for_kernel(*probe))
            take_probe(definitions, *probe);
    definitions->capacity = definitions->list.count + (may_change ? MOST_ADDED : 0);
    definitions->use_rings =
        !setup->options.counts_suffice || definitions->follow_calls || definitions->run_c_code;
    /* Each record of an inner source would end a fold, and a fold knows of no program's call. */
    definitions->folds_hits = setup->tallies->takes_hits && !setup->tallies->only_from_kernel &&
                              definitions->use_rings && !inner.count &&
                              !setup->selection->processes;
    definitions->folds_calls = definitions->folds_hits && setup->tallies->takes_calls;
    definitions->run_c_code |= definitions->folds_calls && setup->options.spans;
}

struct sonde_error *definitions_add(struct definitions *definitions, const char *text)
{
    if (definitions->list.count == definitions->capacity)
        return error_new("no more probes can be added to this run");
    TRY(probe_list_add(&definitions->added, text, NULL));
    const struct probe *probe = *VECTOR_LAST(&definitions->added.probes);
    if (probe_is_for_kernel(probe))
        return error_new("a kernel probe cannot be added to a run that has begun");
    take_probe(definitions, probe);
    return NULL;
}

bool definitions_remove_point(struct definitions *definitions, uint32_t point)
{
    uint32_t type = catalog_point(definitions->setup->catalog, point)->type;
    bool is_ours = false;
    VECTOR_EACH (definition, &definitions->list)
        MAP_EACH (entry, &definition->types)
            is_ours |= entry->value == type;
    if (!is_ours || map_get(&definitions->removed_points, point))
        return false;
    map_put(&definitions->removed_points, point, true);
    return true;
}

void definitions_free(struct definitions *definitions)
{
    VECTOR_EACH (definition, &definitions->list) {
        free(definition->real_path);
        map_free(&definition->types);
        map_free(&definition->ifunc_points);
    }
    VECTOR_FREE(&definitions->list);
    INNER_SOURCES_CALL(&definitions->inner, free);
    probe_list_free(&definitions->added);
    map_free(&definitions->removed_points);
    readings_free(&definitions->readings);
    pool_free(&definitions->pool);
}

struct collector {
    struct catalog *catalog;
    struct definition *definition;
    struct binary *binary;
    struct want_list *list;
};

static uint32_t type_id(struct collector *collector, const struct event_type *type)
{
    struct map *types = &collector->definition->types;
    uint32_t id = (uint32_t)map_get(types, (uintptr_t)type);
    if (!id) {
        struct event_type copy = *type;
        const struct probe *probe = collector->definition->probe;
        copy.is_named = probe_is_plain(probe) && probe->place.kind != PLACE_EVERY_LINE &&
                        probe->place.kind != PLACE_TEXT;
        id = catalog_add_type(collector->catalog, &copy);
        map_put(types, (uintptr_t)type, id);
    }
    return id;
}

/* Only a jump from elsewhere tells a part that has no name from a function. */
static bool is_cold_part(struct binary *binary, const struct resolved_point *point)
{
    if (point->symbol || point->site_count != 1 || point->sites->kind != SITE_ENTRY)
        return false;
    const struct code_map *code = binary_code(binary);
    return code && (code->function_facts[point->sites->function - code->functions] & FUNCTION_COLD);
}

static enum want_kind kind_of(const struct resolved_point *point, const struct resolved_site *site)
{
    if (point->trigger != TRIGGER_HIT)
        return point->trigger == TRIGGER_CALL ? WANT_CALL : WANT_RETURN;
    return site->kind == SITE_ENTRY ? WANT_ENTRY : WANT_INSTRUCTION;
}

static bool has_detail(const struct resolved_point *point, const struct resolved_site *site)
{
    return site->program || point->exit_program || point->semaphore.value || point->is_ifunc ||
           site->import_slot.value;
}

/* A glob takes functions in their order, and so needs few wants for millions of points. */
static bool extend_run(struct want_list *list, const struct resolved_point *point, uint32_t id,
                       uint32_t function)
{
    struct want *last = list->wants.count ? VECTOR_LAST(&list->wants) : NULL;
    const struct resolved_site *site = point->sites;
    if (!last || last->continues || last->detail || last->offset || point->site_count != 1 ||
        has_detail(point, site) || site->address.value != site->function->address.value ||
        last->kind != kind_of(point, site) || id != last->point + last->more + 1 ||
        function != last->function + last->more + 1)
        return false;
    last->more++;
    return true;
}

static void add_wants(struct collector *collector, const struct resolved_point *point,
                      const struct point *item, uint32_t id)
{
    struct binary *binary = collector->binary;
    size_t count;
    const struct function *functions = object_functions(binary->object, &count);
    if (point->site_count &&
        extend_run(collector->list, point, id, (uint32_t)(point->sites->function - functions)))
        return;
    for (size_t i = 0; i < point->site_count; i++) {
        const struct resolved_site *site = &point->sites[i];
        struct want want = {
            .point = id,
            .function = (uint32_t)(site->function - functions),
            .offset = (uint32_t)(site->address.value - site->function->address.value),
            .kind = kind_of(point, site),
            .continues = i > 0,
            .is_ifunc = point->is_ifunc,
        };
        if (has_detail(point, site)) {
            want.detail = binary->details.count;
            VECTOR_PUSH(&binary->details,
                        (struct want_detail){site->program, point->exit_program, site->is_silent,
                                             point->semaphore, *item, site->import_slot});
        }
        VECTOR_PUSH(&collector->list->wants, want);
    }
}

static void collect_point(void *data, const struct resolved_point *point)
{
    struct collector *collector = data;
    if (is_cold_part(collector->binary, point))
        return;
    struct point item = {
        .address = point->address,
        .symbol = point->symbol,
        .file = point->file,
        .line = point->line,
        .type = type_id(collector, point->type),
        .object = collector->binary->catalog_object,
        .approximate = point->is_approximate,
    };
    bool waits = point->is_ifunc && !point->skip_reason;
    uint32_t id = waits ? 0 : catalog_add_point(collector->catalog, &item);
    if (point->skip_reason)
        catalog_skip(collector->catalog, id, point->skip_reason);
    else
        add_wants(collector, point, &item, id);
}

static void collect_warning(void *data, const char *text, bool is_omission)
{
    (is_omission ? catalog_warn_of_omission : catalog_warn)(((struct collector *)data)->catalog,
                                                            "%s", text);
}

static struct sonde_error *resolve(struct definitions *definitions, size_t index,
                                   const struct image *image, struct binary *binary)
{
    struct definition *definition = &definitions->list.items[index];
    struct want_list *list = &binary->by_definition[index];
    if (list->resolved)
        return NULL;
    list->resolved = true;
    const struct sonde_run_options *options = &definitions->setup->options;
    struct collector collector = {definitions->setup->catalog, definition, binary, list};
    SCOPED_VECTOR(struct object *) neighbours = {0};
    VECTOR_EACH (module, &image->modules)
        VECTOR_PUSH(&neighbours, (*module)->binary->object);
    VECTOR_PUSH(&neighbours, NULL);
    struct resolve_request request = {
        .probe = definition->probe,
        .object = binary->object,
        .pool = &definitions->pool,
        .neighbours = neighbours.items,
        .excludes = options->excludes,
        .no_inlines = options->no_inlines ||
                      (definition->probe->maker && definition->probe->maker->no_inlines),
        .counts_suffice = options->counts_suffice && !definition->probe->span_side,
        .may_hook_calls = true,
        .visit = collect_point,
        .warn = collect_warning,
        .data = &collector,
    };
    struct sonde_error *error = resolve_probe(&request, &list->found);
    definition->found |= list->found || error;
    return error;
}

static struct sonde_error *not_found(const struct probe *probe, const struct image *image)
{
    SCOPED_VECTOR(struct object *) objects = {0};
    VECTOR_EACH (module, &image->modules)
        if (!probe->object.text ||
            pattern_matches_object(&probe->object, binary_path((*module)->binary)))
            VECTOR_PUSH(&objects, (*module)->binary->object);
    struct sonde_error *error = resolve_not_found(probe, objects.items, objects.count);
    const struct span place = probe->place.span;
    return probe->object.text || probe->place.kind == PLACE_ADDRESS || probe->place.is_import
               ? error
               : error_hint(error,
                            "For a library that is loaded later, or another program, name it or "
                            "write '*!%.*s'.",
                            (int)place.length, probe->text + place.start);
}

static const struct binary *home_of(const struct image *image, size_t definition)
{
    return map_get_pointer(&image->homes, definition + 1);
}

struct sonde_error *definitions_settle(struct definitions *definitions, struct image *image,
                                       bool complete)
{
    for (size_t index = 0; index < definitions->list.count; index++) {
        struct definition *definition = &definitions->list.items[index];
        if (!needs_home(definition->probe) || definition->withdrawn)
            continue;
        for (size_t i = 0; !home_of(image, index) && i < image->modules.count; i++) {
            const struct module *module = image->modules.items[i];
            if (!complete && (module->is_loader || !module->binary->inode))
                continue;
            TRY(resolve(definitions, index, image, module->binary));
            if (module->binary->by_definition[index].found)
                map_put_pointer(&image->homes, index + 1, module->binary);
        }
    }
    return NULL;
}

static bool is_any_found(const struct definitions *definitions)
{
    VECTOR_EACH (definition, &definitions->list)
        if (definition->found)
            return true;
    return false;
}

struct sonde_error *definitions_check(const struct definitions *definitions,
                                      const struct image *image)
{
    const struct run_setup *setup = definitions->setup;
    VECTOR_EACH (definition, &definitions->list) {
        const struct probe *probe = definition->probe;
        if (definition->found || definition->withdrawn || !probe_is_plain(probe))
            continue;
        if (probe->object.text ? !definition->object_seen || probe->object.is_glob
                               : setup->command_is_target && wrapped_program_has(setup, probe))
            continue;
        struct sonde_error *error = not_found(probe, image);
        /* Scripts often list several names for one thing, of which a program has only some. */
        if (!probe->maker || !is_any_found(definitions))
            return error;
        if (!definition->is_reported)
            catalog_warn_of_omission(setup->catalog, "%s", sonde_error_message(error));
        definition->is_reported = true;
        sonde_error_free(error);
    }
    return NULL;
}

bool definitions_apply(const struct definitions *definitions, size_t index,
                       const struct image *image, const struct module *module)
{
    const struct definition *definition = &definitions->list.items[index];
    const struct pattern *object = &definition->probe->object;
    if (definition->withdrawn)
        return false;
    if (!object->text)
        return needs_home(definition->probe) ? module->binary == home_of(image, index)
                                             : module->is_main || module->copies_main;
    const char *path = binary_path(module->binary);
    if (pattern_matches_object(object, path) ||
        (definition->real_path && strcmp(definition->real_path, path) == 0))
        return true;
    /* The command may have been named by a link. */
    const struct command *command = definitions->setup->command;
    if (!module->is_main || !command || !pattern_matches_object(object, command->path))
        return false;
    SCOPED_FREE char *real_path = realpath(command->path, NULL);
    return real_path && strcmp(real_path, path) == 0;
}

struct sonde_error *definitions_resolve(struct definitions *definitions, const struct image *image,
                                        const struct module *module)
{
    struct sonde_error *error = NULL;
    for (size_t i = 0; i < definitions->list.count; i++) {
        if (module->definitions_applied[i] || !definitions_apply(definitions, i, image, module))
            continue;
        definitions->list.items[i].object_seen = true;
        error = error_first(error, resolve(definitions, i, image, module->binary));
    }
    return error;
}

uint32_t definitions_ifunc_point(struct definitions *definitions, size_t index,
                                 const struct point *template, struct binary *binary,
                                 uint32_t function)
{
    VECTOR_EACH (want, &binary->by_definition[index].wants)
        if (function - want->function <= want->more && !want->is_ifunc &&
            want->kind != WANT_INSTRUCTION)
            return 0;
    struct map *points = &definitions->list.items[index].ifunc_points;
    uint64_t key = (uint64_t)binary->catalog_object << 32 | function;
    uint32_t id = (uint32_t)map_get(points, key);
    if (id)
        return id;
    size_t count;
    struct point point = {
        .address = object_functions(binary->object, &count)[function].address,
        .symbol = template->symbol,
        .type = template->type,
        .approximate = template->approximate,
        .object = binary->catalog_object,
    };
    id = catalog_add_point(definitions->setup->catalog, &point);
    map_put(points, key, id);
    return id;
}

void definitions_warn(const struct definitions *definitions)
{
    INNER_SOURCES_CALL(&definitions->inner, warn);
    struct catalog *catalog = definitions->setup->catalog;
    VECTOR_EACH (definition, &definitions->list) {
        const struct probe *probe = definition->probe;
        if (definition->withdrawn || definition->is_reported)
            continue;
        if (probe->object.text && !definition->object_seen)
            catalog_warn_of_omission(
                catalog, "no object that matches '%s' was loaded, so '%s' probed nothing",
                probe->object.text, probe->text);
        else if (!definition->found && needs_home(probe))
            catalog_warn_of_omission(catalog, "'%s' is in none of the programs that ran",
                                     probe->text);
        else if (!definition->found && definition->object_seen)
            catalog_warn_of_omission(catalog, "'%s' matched nothing%s", probe->text,
                                     probe->object.text
                                         ? ""
                                         : " in the executable; for a library, put its name and "
                                           "'!' first, or '*!' for every object");
    }
}
