#include "fetch/compile/names.h"
#include "script/compile/compiler.h"

enum {
    MOST_ROUNDS = 64 /* of trials, each of which may learn from the one before */
};

static void begin(struct clause_compiler *c, struct script *script,
                  const struct clause_place *place, bool is_trial)
{
    *c = (struct clause_compiler){
        script,
        *place,
        &script->pool,
        .trigger = place->probe ? place->probe->place.trigger : TRIGGER_HIT,
        .is_in_target = script_is_in_program(script, place->point),
        .is_in_kernel = place->point->is_in_kernel,
        .is_trial = is_trial,
        .span = place->point->span,
    };
    c->front = place->site ? compiler_at_site(place->probe, place->site, false)
                           : (struct compiler){.scope = &c->bare_scope};
    /* The types that the front end makes may end up in a map's. */
    c->front.pool = &script->pool;
    if (script->overrides && c->is_in_target && !c->is_in_kernel && c->trigger != TRIGGER_HIT)
        c->override_slot = new_lasting_slots(c, PENDING_VALUE_WORDS);
}

static void finish(struct clause_compiler *c)
{
    VECTOR_FREE(&c->code);
    VECTOR_FREE(&c->entry_code);
    VECTOR_FREE(&c->preparations);
    VECTOR_FREE(&c->imports);
    VECTOR_FREE(&c->entry_imports);
    VECTOR_FREE(&c->inputs);
    VECTOR_FREE(&c->variables);
    VECTOR_FREE(&c->kept);
    pool_free(&c->scratch);
    sonde_error_free(c->error);
}

static void compile_clause(struct clause_compiler *c)
{
    const struct clause *clause = &c->script->tree.clauses[c->at.clause];
    size_t to_end = 0;
    if (clause->predicate) {
        note_inner_steps(c, clause->predicate);
        to_end = emit_jump_if(c, compile_condition(c, clause->predicate), false);
    }
    compile_statement(c, clause->body);
    if (clause->predicate)
        land(c, to_end);
    EMIT(c, SCRIPT_END);
}

#define KEEP(pool, vector) pool_copy(pool, (vector).items, (vector).count * sizeof *(vector).items)

/* Compiles the clause only for its mistakes and for the types of its maps. */
static struct sonde_error *try_once(struct script *script, const struct clause_place *place,
                                    bool *has_learned)
{
    SCOPED(finish) struct clause_compiler c;
    begin(&c, script, place, true);
    compile_clause(&c);
    *has_learned |= c.has_learned;
    return TAKE(c.error);
}

/* A clause may read a map before the assignment that tells its type, so one trial is not enough. */
static struct sonde_error *try_until_settled(struct script *script,
                                             const struct clause_place *place)
{
    for (unsigned round = 1;; round++) {
        bool has_learned = false;
        struct sonde_error *error = try_once(script, place, &has_learned);
        script->discoveries += has_learned;
        if (!has_learned || round == MOST_ROUNDS)
            return error;
        sonde_error_free(error);
    }
}

struct sonde_error *script_try(struct script *script, const struct clause_place *place)
{
    pthread_mutex_lock(&script->lock);
    struct sonde_error *error = try_until_settled(script, place);
    pthread_mutex_unlock(&script->lock);
    return error;
}

static bool has_unsettled_map(const struct clause_facts *facts)
{
    VECTOR_EACH (map, &facts->maps)
        if ((*map)->awaits_value && !(*map)->is_value_fixed)
            return true;
    return false;
}

static const struct script_program *keep_program(struct clause_compiler *c,
                                                 struct script_program program)
{
    struct script *script = c->script;
    script->has_fixed_sizes = true;
    program.code = KEEP(c->pool, c->code);
    program.count = (uint32_t)c->code.count;
    program.probe_name = c->is_in_kernel ? pool_format(c->pool, "%s", c->at.probe_name) : NULL;
    program.needs_entry = c->kept.count || c->duration_slot;
    program.is_provisional = c->is_provisional;
    program.imports = KEEP(c->pool, c->imports);
    program.import_count = (uint32_t)c->imports.count;
    program.inputs = KEEP(c->pool, c->inputs);
    program.input_count = (uint32_t)c->inputs.count;
    VECTOR_EACH (map, &script->clauses[program.clause].maps)
        (*map)->is_value_fixed = (*map)->value;
    return script_program_numbered(script,
                                   stable_append(&script->programs, &program, sizeof program));
}

struct sonde_error *script_compile(struct script *script, const struct clause_place *place,
                                   const struct script_program **out, const char **lost_name)
{
    SCOPED(finish) struct clause_compiler c = {0};
    pthread_mutex_lock(&script->lock);
    if (has_unsettled_map(&script->clauses[place->clause]))
        sonde_error_free(try_until_settled(script, place));
    do {
        finish(&c);
        begin(&c, script, place, false);
        compile_clause(&c);
        script->discoveries += c.has_learned;
    } while (c.must_start_again);
    struct script_program program = {stable_count(&script->programs), .clause = place->clause};
    if (!c.error)
        compile_starts(&c, program.number, program.starts);
    if (!c.error) {
        *out = keep_program(&c, program);
        *lost_name = c.lost_name;
    }
    pthread_mutex_unlock(&script->lock);
    return TAKE(c.error);
}

const struct script_program *script_program_numbered(const struct script *script, uint64_t number)
{
    return number < stable_count(&script->programs)
               ? stable_at(&script->programs, (uint32_t)number, sizeof(struct script_program))
               : NULL;
}

/* Compiles each clause for each of its points, as far as that can be done without a program. */
static struct sonde_error *try_all(struct script *script, const struct probe *const *probes,
                                   bool *has_learned)
{
    struct sonde_error *first = NULL;
    *has_learned = false;
    for (uint32_t i = 0; i < script->tree.clause_count; i++) {
        const struct clause *clause = &script->tree.clauses[i];
        for (uint32_t j = 0; j < clause->point_count; j++) {
            const struct attach_point *point = &clause->points[j];
            struct clause_place place = {i, point, *probes++, point->name, .function = ""};
            if (j && point->kind == point[-1].kind && point->kind != ATTACH_AT)
                continue;
            first = error_first(first, try_once(script, &place, has_learned));
        }
    }
    return first;
}

/* A map that is only ever given its own value, as by @a = @a + 1, holds integers. */
static bool guess_types(struct script *script)
{
    bool any = false;
    VECTOR_EACH (item, &script->maps) {
        struct script_map *map = *item;
        if (!map->value && !map->awaits_value) {
            map->value = SCRIPT_INT64;
            any = true;
        }
    }
    return any;
}

struct sonde_error *script_check(struct script *script, const struct probe *const *probes)
{

    for (unsigned round = 1;; round++) {
        bool has_learned;
        struct sonde_error *error = try_all(script, probes, &has_learned);
        if (round == MOST_ROUNDS || (!has_learned && (error || !guess_types(script))))
            return error;
        sonde_error_free(error);
    }
}
