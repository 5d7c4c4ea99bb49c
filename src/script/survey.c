/* What can be told from a script's text alone: its maps, where each is kept, what clauses need. */
#include "base/nearest.h"
#include "runtime/script/thread.h"
#include "script/builtins.h"
#include "script/script.h"

/* What a clause does with a map. */
enum use {
    USE_ADDITION, /* count(), ++ and their like, whose order does not matter */
    USE_ACTION,   /* print, clear and zero, which the controller does */
    USE_BY_KEY,
};

struct survey {
    struct script *script;
    struct clause_facts *facts;
    bool is_in_target, is_in_kernel;
    bool is_beside_target; /* the controller runs it while probes fire */
    struct map other_keys; /* the maps in which a thread's entry is not that thread's alone */
    struct map read;       /* those that the clause in hand does more than add to */
    struct sonde_error *error;
};

static const char *const adding_functions[] = {
    [MAP_COUNT] = "count", [MAP_SUM] = "sum",     [MAP_MIN] = "min",   [MAP_MAX] = "max",
    [MAP_AVG] = "avg",     [MAP_STATS] = "stats", [MAP_HIST] = "hist", [MAP_LHIST] = "lhist",
};

static bool is_named(const struct node *node, enum node_kind kind, const char *name)
{
    return node->kind == kind && strcmp(node->text, name) == 0;
}

enum map_kind map_kind_of_call(const struct node *node)
{
    for (enum map_kind kind = MAP_COUNT; kind < COUNT_OF(adding_functions); kind++)
        if (is_named(node, NODE_CALL, adding_functions[kind]))
            return kind;
    return MAP_PLAIN;
}

static void fail(struct survey *survey, struct sonde_error *error)
{
    survey->error = error_first(survey->error, error);
}

static struct script_map *find_map(struct survey *survey, const struct node *node)
{
    struct script *script = survey->script;
    struct script_map *map = script_map_named(script, node->text);
    if (map)
        return map;
    map = POOL_NEW(&script->pool, struct script_map);
    *map = (struct script_map){.name = node->text, .span = node->span};
    if (script->maps.count == SCRIPT_MAX_MAPS)
        fail(survey, script_error(&script->tree, node->span, "a script may have at most %d maps",
                                  SCRIPT_MAX_MAPS));
    else
        VECTOR_PUSH(&script->maps, map);
    return map;
}

static void visit(struct survey *survey, const struct node *node, bool is_statement);

static void visit_from(struct survey *survey, const struct node *node, uint32_t first)
{
    for (uint32_t i = first; i < node->count && !survey->error; i++)
        visit(survey, node->children[i], node->kind == NODE_BLOCK);
}

/* `key` is the one part of the key, or NULL. */
static struct script_map *use_map(struct survey *survey, const struct node *node, enum use use,
                                  const struct node *key)
{
    struct script_map *map = find_map(survey, node);
    size_t known = 0;
    while (known < survey->facts->maps.count && survey->facts->maps.items[known] != map)
        known++;
    if (known == survey->facts->maps.count)
        VECTOR_PUSH(&survey->facts->maps, map);
    key = node->count == 1 ? node->children[0] : key;
    if (survey->is_in_target && use != USE_ACTION) {
        map->is_shared |= use != USE_ADDITION;
        map->is_cached = true;
        if (!key || !is_named(key, NODE_NAME, "tid"))
            map_put(&survey->other_keys, (uintptr_t)map, true);
    }
    if (survey->is_in_kernel && use != USE_ACTION) {
        map->is_in_kernel = map->is_cached = true;
        map->is_mirrored |= use != USE_ADDITION;
    }
    if (survey->is_beside_target || (survey->is_in_target && use == USE_ACTION))
        map_put(&survey->other_keys, (uintptr_t)map, true);
    if (use != USE_ADDITION)
        map_put(&survey->read, (uintptr_t)map, true);
    visit_from(survey, node, 0);
    return map;
}

static void assign(struct survey *survey, const struct node *node, enum map_kind kind, enum use use)
{
    struct script_map *map = use_map(survey, node, use, NULL);
    if (map->is_assigned && map->kind != kind)
        fail(survey, script_error(&survey->script->tree, node->span,
                                  "%s is given %s%s here, and %s%s elsewhere", map->name,
                                  kind ? adding_functions[kind] : "a value", kind ? "()" : "",
                                  map->kind ? adding_functions[map->kind] : "a value",
                                  map->kind ? "()" : ""));
    map->is_assigned = true;
    map->kind = kind;
}

static void visit_assignment(struct survey *survey, const struct node *node)
{
    enum map_kind kind = node->is_compound ? MAP_PLAIN : map_kind_of_call(node->children[1]);
    bool adds = kind || (node->is_compound && (node->operation == OPERATION_ADD ||
                                               node->operation == OPERATION_SUBTRACT));
    assign(survey, node->children[0], kind, adds ? USE_ADDITION : USE_BY_KEY);
    visit_from(survey, node, 1);
}

static void visit_call(struct survey *survey, const struct node *node)
{
    const struct node *first = node->count ? node->children[0] : NULL;
    bool has_bare_map = first && first->kind == NODE_MAP && !first->count;
    const char *name = node->text;
    survey->facts->takes_stacks |= strcmp(name, "ustack") == 0;
    survey->facts->asks_for_kernel |= script_word_is_kernels(name);
    survey->script->names_code |= strcmp(name, "usym") == 0;
    survey->script->names_user_code |= strcmp(name, "usym") == 0;
    if (strcmp(name, "override") == 0)
        survey->script->overrides = survey->facts->overrides = true;
    if (has_bare_map && (!strcmp(name, "print") || !strcmp(name, "clear") || !strcmp(name, "zero")))
        use_map(survey, first, USE_ACTION, NULL);
    else if (has_bare_map && node->count == 2 &&
             (!strcmp(name, "delete") || !strcmp(name, "has_key")))
        use_map(survey, first, USE_BY_KEY, node->children[1]);
    else if (first && strcmp(name + 1, "stack") == 0 && first->kind == NODE_NAME)
        ; /* its mode */
    else if (first)
        visit(survey, first, false);
    visit_from(survey, node, 1);
}

static void visit_name(struct survey *survey, const struct node *node)
{
    uint64_t constant;
    const char *name = node->text;
    survey->facts->takes_stacks |= strcmp(name, "ustack") == 0;
    survey->facts->asks_for_kernel |= script_word_is_kernels(name);
    survey->facts->names_place |=
        !strcmp(name, "probe") || !strcmp(name, "func") || !strcmp(name, "args");
    survey->facts->uses_result |= strcmp(name, "retval") == 0;
    survey->script->asks_for_comm |= survey->is_in_target && strcmp(name, "comm") == 0;
    survey->script->asks_for_cgroup |= strcmp(name, "cgroup") == 0;
    survey->facts->names_variables |=
        strcmp(name, "args") == 0 ||
        (builtin_named(name, &constant) == BUILTIN_NONE &&
         !script_find_constant(&survey->script->tree, name, &constant));
}

static void visit(struct survey *survey, const struct node *node, bool is_statement)
{
    const struct type *type =
        node->type.text ? script_find_type(&survey->script->tree, node->type.text) : &type_void;
    survey->facts->names_variables |= !type || type->is_incomplete;
    if (node->kind == NODE_MAP)
        use_map(survey, node, USE_BY_KEY, NULL);
    else if (node->kind == NODE_ASSIGN && node->children[0]->kind == NODE_MAP)
        visit_assignment(survey, node);
    else if (node->kind == NODE_STEP && node->children[0]->kind == NODE_MAP)
        assign(survey, node->children[0], MAP_PLAIN, is_statement ? USE_ADDITION : USE_BY_KEY);
    else if (node->kind == NODE_CALL)
        visit_call(survey, node);
    else if (node->kind == NODE_NAME)
        visit_name(survey, node);
    else
        visit_from(survey, node, 0);
}

static void visit_clause(struct survey *survey, const struct clause *clause)
{
    survey->is_in_target = survey->is_in_kernel = survey->is_beside_target = false;
    for (const struct attach_point *point = clause->points;
         point < clause->points + clause->point_count; point++) {
        survey->is_in_kernel |= point->is_in_kernel;
        if (script_runs_in_target(survey->script, point))
            survey->is_in_target = true;
        else if (point->kind != ATTACH_BEGIN && point->kind != ATTACH_END)
            survey->is_beside_target = true;
    }
    if (clause->predicate)
        visit(survey, clause->predicate, false);
    visit(survey, clause->body, true);
    survey->script->names_code |= survey->is_in_target && survey->facts->takes_stacks;
    survey->script->names_user_code |= survey->facts->takes_stacks;
}

static int compare_maps(const void *a, const void *b)
{
    return strcmp((*(struct script_map *const *)a)->name, (*(struct script_map *const *)b)->name);
}

static struct sonde_error *never_assigned(const struct script *script, const struct script_map *map)
{
    struct nearest nearest = {.wanted = map->name};
    VECTOR_EACH (other, &script->maps)
        if ((*other)->is_assigned)
            nearest_offer(&nearest, (*other)->name);
    return nearest_hint(&nearest, script_error(&script->tree, map->span,
                                               "nothing is ever assigned to %s", map->name));
}

static struct sonde_error *place_maps(const struct survey *survey)
{
    struct script *script = survey->script;
    uint8_t own_count = 0;
    VECTOR_SORT(&script->maps, compare_maps);
    for (size_t i = 0; i < script->maps.count; i++) {
        struct script_map *map = script->maps.items[i];
        if (!map->is_assigned)
            return never_assigned(script, map);
        map->number = (uint16_t)(HIDDEN_MAP_COUNT + i + (map->is_shared ? 0 : MAP_IS_PRIVATE));
        map->spot = stable_append(&script->spots, &map->span, sizeof map->span) << SPOT_SHIFT;
        struct script_action print = {ACTION_PRINT_MAP, .map = map};
        map->print_action = stable_append(&script->actions, &print, sizeof print);
        map->is_cached &= !map->is_shared && !map->is_mirrored;
        map->is_by_thread = map->is_shared && map->kind == MAP_PLAIN &&
                            own_count < SCRIPT_MOST_OWN_MAPS &&
                            !map_get(&survey->other_keys, (uintptr_t)map);
        map->own_index = map->is_by_thread ? own_count++ : 0;
    }
    return NULL;
}

static bool shares_entries_with_kernel(const struct clause_facts *facts)
{
    VECTOR_EACH (map, &facts->maps)
        if ((*map)->is_in_kernel && ((*map)->is_mirrored || (*map)->is_shared))
            return true;
    return false;
}

static bool belongs_in_kernel(const struct script *script, const struct attach_point *point,
                              const struct clause_facts *facts)
{
    if (point->kind >= ATTACH_KPROBE)
        return true;
    if (point->kind == ATTACH_EVENT || script->options.is_over_recording)
        return false;
    if (facts->asks_for_kernel || point->kind < ATTACH_PROFILE)
        return facts->asks_for_kernel;
    return script->options.is_system_wide || shares_entries_with_kernel(facts);
}

/* Gives whether any has moved there. That may draw others after it, by the maps that they share. */
static bool move_points_to_kernel(struct script *script)
{
    bool any = false;
    for (uint32_t i = 0; i < script->tree.clause_count; i++) {
        const struct clause *clause = &script->tree.clauses[i];
        for (struct attach_point *point = clause->points;
             point < clause->points + clause->point_count; point++)
            if (!point->is_in_kernel && belongs_in_kernel(script, point, &script->clauses[i]))
                any = script->uses_kernel = point->is_in_kernel = true;
    }
    return any;
}

static void visit_clauses(struct survey *survey, struct map *read)
{
    struct script *script = survey->script;
    script->names_code = script->asks_for_comm = false;
    VECTOR_EACH (map, &script->maps)
        (*map)->is_shared = false;
    for (uint32_t i = 0; i < script->tree.clause_count && !survey->error; i++) {
        survey->facts = &script->clauses[i];
        visit_clause(survey, &script->tree.clauses[i]);
        map_free(&read[i]);
        read[i] = survey->read;
        survey->read = (struct map){0};
    }
}

struct sonde_error *script_survey(struct script *script)
{
    const struct script_tree *tree = &script->tree;
    struct survey survey = {.script = script};
    SCOPED_FREE struct map *read = NEW_ARRAY(struct map, tree->clause_count + 1);
    do
        visit_clauses(&survey, read);
    while (!survey.error && move_points_to_kernel(script));
    if (!survey.error)
        survey.error = place_maps(&survey);
    for (uint32_t i = 0; i < tree->clause_count; i++) {
        VECTOR_EACH (map, &script->clauses[i].maps)
            script->clauses[i].reads_cached_map |=
                (*map)->is_cached && map_get(&read[i], (uintptr_t)*map);
        map_free(&read[i]);
    }
    map_free(&survey.other_keys);
    return survey.error;
}
