/*
 * A script is parsed and checked, and its probes are compiled for FUZZ_OBJECT. The clauses that
 * need no program are run, with few turns of their loops, and what they ask for is printed.
 */
#include "fuzz.h"

#include "output/script/perform.h"
#include "resolve/resolve.h"
#include "script/compile/points.h"

enum {
    MOST_TURNS = 20,
    MOST_POINTS = 4,
};

static void check(const struct node *node, size_t size, unsigned depth)
{
    if (depth > SCRIPT_MAX_DEPTH || (size_t)node->span.start + node->span.length > size)
        abort();
    for (uint32_t i = 0; i < node->count; i++)
        check(node->children[i], size, depth + 1);
}

static void ignore_point(void *data, const struct resolved_point *point)
{
    (void)data;
    (void)point;
}

static void compile_probe(const struct probe *probe)
{
    static struct object *object;
    if (!object && (!getenv("FUZZ_OBJECT") || refused(object_open(getenv("FUZZ_OBJECT"), &object))))
        abort();
    SCOPED(pool_free) struct pool pool = {0};
    bool found;
    (void)refused(resolve_probe(
        &(struct resolve_request){probe, object, &pool, .visit = ignore_point}, &found));
}

static void run_clause(struct machine *machine, const struct script_point *point)
{
    struct clause_place place = {point->clause, point->point, .probe_name = point->point->name};
    const struct script_program *program;
    const char *lost_name;
    if (refused(script_compile(machine->script, &place, &program, &lost_name)))
        return;
    SCOPED_FREE struct script_task *task = machine_task_for(program);
    machine_run(machine, task);
}

static bool reads_files(const struct script *script)
{
    const struct script_action *action;
    for (uint64_t i = 1; (action = script_action(script, i)); i++)
        if (action->kind == ACTION_CAT)
            return true;
    return false;
}

static void print_all(struct machine *machine, bool is_json)
{
    struct script_source_state source;
    script_source_init(&source, machine->script, machine);
    struct naming naming = {.source = &source};
    struct performer performer = {machine,
                                  {.naming = &naming},
                                  {.is_json = is_json, .is_for_terminal = !is_json},
                                  .file = stdout};
    VECTOR_EACH (map, &machine->script->maps)
        machine_act(machine, (*map)->print_action, NULL, 0);
    perform_deeds(&performer, UINT64_MAX);
    buffer_free(&performer.lines.out);
    decoder_of_words_free(&performer.decoder);
    naming_free(&naming);
    script_source_free(&source);
}

static void run(struct script *script, const struct script_points *points, bool is_json)
{
    struct catalog *catalog = catalog_new();
    struct machine machine;
    if (refused(machine_open(&machine, script, catalog, false, 0)))
        abort();
    machine.thread->most_turns = MOST_TURNS;
    for (size_t i = 0; i < MIN(points->all.count, MOST_POINTS); i++) {
        const struct script_point *point = points->all.items[i];
        if (point->probe)
            compile_probe(point->probe);
        else if (point->point->kind <= ATTACH_INTERVAL)
            run_clause(&machine, point);
    }
    if (!reads_files(script))
        print_all(&machine, is_json);
    machine_free(&machine);
    catalog_free(catalog);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct script_source source = {.text = (const char *)data,
                                   .size = size,
                                   .parameters = (const char *[]){"5", "a:\"b", "", NULL},
                                   .reads_no_files = true};
    struct script *script;
    struct script_points points = {0};
    /* It is not unsafe, so system() is refused. */
    if (!refused(script_open(&source, (struct script_options){0}, &script))) {
        for (uint32_t i = 0; i < script->tree.clause_count; i++) {
            if (script->tree.clauses[i].predicate)
                check(script->tree.clauses[i].predicate, size, 1);
            check(script->tree.clauses[i].body, size, 1);
        }
        if (!refused(script_points_read(script, &points)))
            run(script, &points, size % 2);
    }
    script_points_free(&points);
    script_free(script);
    return 0;
}
