/* From a script's points to hooks with loaded programs, and what becomes of those that fail. */
#include "base/units.h"
#include "source/bpf/state.h"

enum {
    MOST_SKIPS_NAMED = 5,
    MOST_HOOKS = 4096,
};

void ebpf_skip(struct ebpf_tracer *tracer, const char *place, struct sonde_error *why)
{
    const char *message = sonde_error_message(why);
    if (++tracer->skipped <= MOST_SKIPS_NAMED)
        catalog_warn_of_omission(tracer->machine->catalog, "%s is left out: %.*s", place,
                                 (int)strcspn(message, "\n"), message);
    sonde_error_free(why);
}

/* A script may name a function in several ways, of which each kernel has some. */
bool ebpf_is_needed(const struct ebpf_tracer *tracer, const struct script_point *point)
{
    return tracer->script->tree.clauses[point->clause].point_count == 1 &&
           !attach_has_wildcard(point->point);
}

static struct sonde_error *unless_optional(struct ebpf_tracer *tracer,
                                           const struct script_point *point, const char *place,
                                           struct sonde_error *error)
{
    if (!error || ebpf_is_needed(tracer, point))
        return error;
    if (!tracer->first_failure)
        tracer->first_failure = error_new("%s", sonde_error_message(error));
    ebpf_skip(tracer, place, error);
    return NULL;
}

static uint64_t find_symbol(void *data, const char *name)
{
    const struct kernel_symbol *symbol = kernel_symbol_named(data, name);
    return symbol ? symbol->address : 0;
}

static struct sonde_error *add_hooks(struct ebpf_tracer *tracer, struct script_point *point)
{
    SCOPED_FREE ebpf_place_list places = {0};
    TRY(unless_optional(tracer, point, point->point->name,
                        ebpf_find_places(point, false, &tracer->pool, &places)));
    if (tracer->hooks.count + places.count > MOST_HOOKS)
        return error_hint(script_error(&tracer->script->tree, point->point->span,
                                       "this makes %s probes in the kernel, and the most is %s",
                                       units_count(tracer->hooks.count + places.count).text,
                                       units_count(MOST_HOOKS).text),
                          "`sonde stat -P 'kernel!PATTERN'` counts the calls of more.");
    VECTOR_EACH (place, &places) {
        place->known.find_symbol = find_symbol;
        place->known.data = tracer->hosts.symbols;
        VECTOR_PUSH(&tracer->hooks, (struct ebpf_hook){*place, .fd = -1});
    }
    return NULL;
}

static struct clause_place place_of(const struct ebpf_hook *hook)
{
    const struct ebpf_place *place = &hook->place;
    return (struct clause_place){place->point->clause, place->point->point,
                                 .probe_name = place->name, .function = place->function,
                                 .kernel = &place->known};
}

/* Whether it has the program of the hook before it. */
static bool is_like_last(const struct ebpf_tracer *tracer, const struct ebpf_hook *hook)
{
    const struct script_point *point = hook->place.point;
    return hook > tracer->hooks.items && hook[-1].place.point == point &&
           !tracer->script->clauses[point->clause].names_place &&
           point->point->kind != ATTACH_FENTRY && point->point->kind != ATTACH_FEXIT;
}

/* Any clause may tell the type of a map that another reads, or lengthen its strings. */
static void settle_types(struct ebpf_tracer *tracer, const struct script_points *points)
{
    struct script *script = tracer->script;
    for (unsigned before = script->discoveries - 1; before != script->discoveries;) {
        before = script->discoveries;
        VECTOR_EACH (hook, &tracer->hooks) {
            const struct clause_place place = place_of(hook);
            if (!is_like_last(tracer, hook))
                sonde_error_free(script_try(script, &place));
        }
        VECTOR_EACH (item, &points->all) {
            struct script_point *point = *item;
            const struct clause_place place = {point->clause, point->point,
                                               .probe_name = point->point->name};
            if (point->probe && point->point->is_in_kernel)
                sonde_error_free(ebpf_add_uprobes(tracer, point, true));
            else if (point->point->kind <= ATTACH_INTERVAL && !point->point->is_in_kernel)
                sonde_error_free(script_try(script, &place));
        }
    }
}

static struct sonde_error *compile_hook(struct ebpf_tracer *tracer, struct ebpf_hook *hook)
{
    const struct clause_place place = place_of(hook);
    const char *lost_name;
    if (is_like_last(tracer, hook) && hook[-1].program)
        hook->program = hook[-1].program;
    else
        TRY(script_compile(tracer->script, &place, &hook->program, &lost_name));
    hook->start = hook->program->starts[START_HIT];
    return NULL;
}

struct sonde_error *ebpf_make_hooks(struct ebpf_tracer *tracer, const struct script_points *points)
{
    VECTOR_EACH (point, &points->all)
        if ((*point)->point->is_in_kernel && !(*point)->probe)
            TRY(add_hooks(tracer, *point));
    settle_types(tracer, points);
    /* A mistake is one wherever it is, unless a wildcard has led to a place that does not suit. */
    VECTOR_EACH (hook, &tracer->hooks) {
        struct sonde_error *error = compile_hook(tracer, hook);
        TRY(attach_has_wildcard(hook->place.point->point)
                ? unless_optional(tracer, hook->place.point, hook->place.name, error)
                : error);
    }
    VECTOR_EACH (point, &points->all)
        if ((*point)->point->is_in_kernel && (*point)->probe)
            TRY(unless_optional(tracer, *point, (*point)->point->name,
                                ebpf_add_uprobes(tracer, *point, false)));
    /* A kretprobe may yet become an fexit. */
    VECTOR_EACH (hook, &tracer->hooks)
        tracer->may_nest |=
            !ebpf_is_guarded(hook) || hook->place.point->point->kind == ATTACH_KRETPROBE;
    VECTOR_EACH (hook, &tracer->hooks)
        if (hook->program)
            TRY(unless_optional(tracer, hook->place.point, hook->place.name,
                                ebpf_load(tracer, hook)));
    return NULL;
}

static void warn_of_limits(const struct ebpf_tracer *tracer)
{
    struct catalog *catalog = tracer->machine->catalog;
    const struct run_setup *setup = tracer->setup;
    const struct ebpf_hook *kretprobe = NULL, *uprobe = NULL;
    VECTOR_EACH (hook, &tracer->hooks) {
        if (hook->fd >= 0 && hook->place.point->point->kind == ATTACH_KRETPROBE && !hook->is_fexit)
            kretprobe = hook;
        uprobe = hook->fd >= 0 && hook->host ? hook : uprobe;
    }
    if (tracer->skipped > MOST_SKIPS_NAMED)
        catalog_warn_of_omission(catalog, "%s more places in the kernel are left out",
                                 units_count(tracer->skipped - MOST_SKIPS_NAMED).text);
    if (kretprobe)
        catalog_warn(catalog,
                     "%s may miss returns: the kernel follows about ten calls of it at once, and "
                     "does not count the rest",
                     kretprobe->place.name);
    if (uprobe && (setup->command_is_target || setup->options.descendants))
        catalog_warn(catalog,
                     "%s runs in the kernel, and so not in the processes that the target starts; "
                     "-a probes them all",
                     uprobe->place.name);
}

/* Whether the kernel runs the programs of one place from the newest to the oldest. */
static bool runs_newest_first(const struct ebpf_hook *hook)
{
    const enum attach_kind kind = hook->place.point->point->kind;
    return hook->host || hook->is_fexit ||
           (attach_is_at_function(kind) && kind != ATTACH_KRETPROBE);
}

static struct sonde_error *attach_if(struct ebpf_tracer *tracer, struct ebpf_hook *hook,
                                     bool is_due)
{
    struct sonde_error *error = is_due && hook->fd >= 0 ? ebpf_attach_hook(tracer, hook) : NULL;
    hook->fd = error ? -1 : hook->fd;
    return unless_optional(tracer, hook->place.point, hook->place.name, error);
}

struct sonde_error *ebpf_attach(struct ebpf_tracer *tracer)
{
    VECTOR_EACH (hook, &tracer->hooks) {
        struct ebpf_hook *from_end = VECTOR_LAST(&tracer->hooks) - (hook - tracer->hooks.items);
        TRY(attach_if(tracer, hook, !runs_newest_first(hook)));
        TRY(attach_if(tracer, from_end, runs_newest_first(from_end)));
    }
    bool any = false;
    VECTOR_EACH (hook, &tracer->hooks) {
        any |= hook->fd >= 0;
        if (hook->fd < 0 || hook->host)
            continue;
        hook->place.point->places++;
        script_tell_place(tracer->script, hook->place.point->point, hook->place.name);
    }
    if (!any)
        return tracer->first_failure
                   ? TAKE(tracer->first_failure)
                   : error_new("nothing in the kernel matches the script's probes");
    ebpf_attach_witnesses(tracer);
    warn_of_limits(tracer);
    ebpf_warn_of_namespace(tracer);
    return NULL;
}
