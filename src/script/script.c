#include "script/script.h"

#include "runtime/script/bars.h"

struct sonde_error *script_open(const struct script_source *source, struct script_options options,
                                struct script **out)
{
    struct script *script = *out = NEW(struct script);
    script->options = options;
    pthread_mutex_init(&script->lock, NULL);
    TRY(script_parse(source, &script->tree));
    script->clauses = NEW_ARRAY(struct clause_facts, script->tree.clause_count + 1);
    stable_append(&script->actions, &(struct script_action){0}, sizeof(struct script_action));
    for (uint32_t i = 0; i < script->tree.clause_count; i++)
        stable_append(&script->spots, &script->tree.clauses[i].points->span, sizeof(struct span));
    TRY(script_read_settings(script));
    return script_survey(script);
}

void script_free(struct script *script)
{
    if (!script)
        return;
    for (uint32_t i = 0; script->clauses && i < script->tree.clause_count; i++) {
        VECTOR_FREE(&script->clauses[i].maps);
        VECTOR_FREE(&script->clauses[i].real_variables);
        VECTOR_FREE(&script->clauses[i].wide_variables);
    }
    free(script->clauses);
    VECTOR_FREE(&script->maps);
    stable_free(&script->actions);
    stable_free(&script->spots);
    stable_free(&script->programs);
    map_free(&script->spot_numbers);
    map_free(&script->time_formats);
    pool_free(&script->pool);
    script_tree_free(&script->tree);
    free(script);
}

struct script_map *script_map_named(const struct script *script, const char *name)
{
    VECTOR_EACH (map, &script->maps)
        if (strcmp((*map)->name, name) == 0)
            return *map;
    return NULL;
}

const struct script_map *script_map_numbered(const struct script *script, uint16_t number)
{
    size_t index = (size_t)(number % MAP_IS_PRIVATE) - HIDDEN_MAP_COUNT;
    return index < script->maps.count && script->maps.items[index]->number == number
               ? script->maps.items[index]
               : NULL;
}

const struct script_action *script_action(const struct script *script, uint64_t number)
{
    return number && number < stable_count(&script->actions)
               ? stable_at(&script->actions, (uint32_t)number, sizeof(struct script_action))
               : NULL;
}

const struct span *script_spot(const struct script *script, uint64_t number)
{
    return number < stable_count(&script->spots)
               ? stable_at(&script->spots, (uint32_t)number, sizeof(struct span))
               : NULL;
}

uint64_t script_bar_count(const struct script_map *map)
{
    if (!map->has_bars)
        return 1;
    return map->kind == MAP_HIST ? hist_bar_count(map->bars.bits)
                                 : (uint64_t)((map->bars.max - map->bars.min) / map->bars.step) + 2;
}

uint64_t script_value_bias(const struct script_map *map)
{
    bool compares = map->kind == MAP_MIN || map->kind == MAP_MAX;
    return compares && map->value && !map->value->is_signed ? 1ULL << 63 : 0;
}

enum script_addition script_addition_for(enum map_kind kind, const struct script_type *type)
{
    bool is_real = type->kind == KIND_REAL;
    if (kind == MAP_COUNT || kind >= MAP_HIST)
        return kind == MAP_COUNT ? ADD_NOTHING : ADD_TO_BAR;
    if (kind == MAP_MIN)
        return is_real ? ADD_REAL_MIN : ADD_MIN;
    if (kind == MAP_MAX)
        return is_real ? ADD_REAL_MAX : ADD_MAX;
    return is_real ? ADD_REAL_SUM : ADD_SUM;
}
