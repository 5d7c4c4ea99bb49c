#include "script/compile/points.h"

#include "base/demangle.h"
#include "stream/names.h"

#include <gnu/libc-version.h>
#include <inttypes.h>

/* In a script only * and ? are wildcards, so all else is quoted. */
static void append_pattern(struct buffer *text, const char *pattern)
{
    while (*pattern) {
        size_t length = strcspn(pattern, "*?");
        if (length)
            buffer_format(text, "\"%.*s\"", (int)length, pattern);
        else
            buffer_byte(text, (uint8_t)pattern[length++]);
        pattern += length;
    }
}

static void append_plain(struct buffer *text, const char *pattern)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_*?./-";
    if (pattern[strspn(pattern, plain)])
        append_pattern(text, pattern);
    else
        buffer_text(text, pattern);
}

static void append_object(struct buffer *text, const char *object)
{
    /* Since glibc 2.34 these are empty, and their functions are in libc. */
    static const char *const merged[] = {"libpthread", "libdl", "librt", "libutil"};
    if (!object || !*object)
        object = "*";
    for (size_t i = 0; i < COUNT_OF(merged); i++)
        if (strcmp(object, merged[i]) == 0 && strverscmp(gnu_get_libc_version(), "2.34") >= 0)
            object = "libc";
    append_plain(text, object);
    buffer_byte(text, '!');
}

static void append_definition(struct buffer *text, const struct attach_point *point)
{
    if (point->kind == ATTACH_AT)
        return buffer_text(text, point->definition);
    append_object(text, point->object);
    if (point->kind == ATTACH_USDT) {
        buffer_text(text, "sdt_");
        append_plain(text, point->provider && *point->provider ? point->provider : "*");
        buffer_byte(text, ':');
        append_plain(text, point->function);
    } else if (point->file) {
        buffer_byte(text, '@');
        append_plain(text, point->file);
        buffer_format(text, ":%" PRIu64, point->line);
    } else if (point->function) {
        append_plain(text, point->function);
    } else {
        buffer_format(text, "0x%" PRIx64, point->address);
    }
    if (point->offset)
        buffer_format(text, "+%" PRIu64, point->offset);
    if (point->kind == ATTACH_URETPROBE)
        buffer_text(text, "%return");
}

static struct sonde_error *script_point_parse(struct script_point *point, struct probe_list *probes)
{
    const struct script_tree *tree = &point->script->tree;
    SCOPED_BUFFER text = {0};
    append_definition(&text, point->point);
    SCOPED_FREE char *origin = script_place(tree, point->point->span);
    TRY(probe_list_add(probes, buffer_string(&text), origin));
    const struct probe *probe = point->probe = *VECTOR_LAST(&probes->probes);
    if (probe_is_for_kernel(probe))
        return script_error(tree, point->point->span,
                            "at: is for a program; for the kernel there are kprobe and fentry");
    if (probe->argument_count || probe->condition)
        return script_error(tree, point->point->span,
                            "at: takes only the point; name the variables in the clause itself, "
                            "and put the condition between slashes");
    return NULL;
}

const char *script_point_name(struct pool *pool, const struct script_point *point,
                              const char *function, const char *marker)
{
    static const char *const triggers[] = {"", "%return", "%call"};
    const struct attach_point *attach = point->point;
    const struct place *place = &point->probe->place;
    const char *object = attach->object ? attach->object : "";
    if (attach->kind == ATTACH_USDT && marker)
        return pool_format(pool, "usdt:%s:%s", object, marker + strlen("sdt_"));
    if (place->kind != PLACE_FUNCTION || !place->function.is_glob)
        return attach->name;
    if (attach->kind == ATTACH_AT)
        return pool_format(pool, "at:%s%s", function, triggers[place->trigger]);
    return pool_format(pool, "%s:%s:%s", attach->kind == ATTACH_UPROBE ? "uprobe" : "uretprobe",
                       object, function);
}

void script_tell_place(const struct script *script, const struct attach_point *point,
                       const char *name)
{
    const struct script_options *options = &script->options;
    if (options->has_attached)
        options->has_attached(options->data, name,
                              point->is_in_kernel                    ? SONDE_SCRIPT_IN_KERNEL
                              : script_runs_in_target(script, point) ? SONDE_SCRIPT_IN_PROGRAM
                                                                     : SONDE_SCRIPT_IN_SONDE);
}

static struct script_point *point_of(const struct point_maker *maker)
{
    return CONTAINER_OF(maker, struct script_point, maker);
}

/* Reading debug information takes time, so a script as bpftrace would run it mostly does without.
 */
static bool needs_scopes(const struct point_maker *maker, struct object *object)
{
    const struct script_point *point = point_of(maker);
    const struct clause_facts *facts = &point->script->clauses[point->clause];
    GElf_Shdr header;
    return facts->names_variables || facts->overrides || point->point->kind == ATTACH_AT ||
           point->point->line ||
           (facts->uses_result && object_section(object, ".debug_info", &header));
}

static const struct fetch_program *wrap(struct pool *pool, const struct script_program *program)
{
    return pool_copy(pool, &(struct fetch_program){.script = program},
                     sizeof(struct fetch_program));
}

static struct sonde_error *make_point(const struct point_maker *maker,
                                      const struct point_draft *draft, struct compiled_point *out)
{
    struct script_point *point = point_of(maker);
    struct pool *pool = draft->sites->pool;
    SCOPED_BUFFER scratch = {0};
    const char *function = draft->symbol ? demangle(draft->symbol, &scratch)
                                         : pool_format(pool, "0x%" PRIx64, draft->sites->address);
    struct clause_place place = {point->clause, point->point, point->probe,
                                 script_point_name(pool, point, function, draft->name),
                                 .function = function};
    *out = (struct compiled_point){
        .programs = pool_allocate(pool, draft->site_count * sizeof(struct fetch_program *)),
        .keepers = pool_allocate(pool, draft->site_count * sizeof(struct keeper))};
    struct sonde_error *first = NULL;
    for (size_t i = 0; i < draft->site_count && !first; i++) {
        const struct script_program *program;
        const char *lost_name;
        place.site = &draft->sites[i];
        if (point->only_tries) {
            sonde_error_free(script_try(point->script, &place));
            continue;
        }
        first = script_compile(point->script, &place, &program, &lost_name);
        if (first)
            break;
        out->programs[i] = wrap(pool, program);
        out->lost_field = i && !out->lost_field ? NULL : lost_name;
        if (program->needs_entry && point->probe->place.trigger == TRIGGER_HIT)
            out->keepers[out->keeper_count++] =
                (struct keeper){site_function_entry(place.site), out->programs[i]};
    }
    if (first || point->only_tries)
        return first;
    script_tell_place(point->script, point->point, place.probe_name);
    point->places += point->point->kind == ATTACH_USDT ? (unsigned)draft->site_count : 1;
    return NULL;
}

struct sonde_error *script_points_read(struct script *script, struct script_points *out)
{
    SCOPED_VECTOR(const struct probe *) probes = {0};
    for (uint32_t i = 0; i < script->tree.clause_count; i++) {
        const struct clause *clause = &script->tree.clauses[i];
        for (const struct attach_point *attach = clause->points;
             attach < clause->points + clause->point_count; attach++) {
            struct script_point *point = POOL_NEW(&script->pool, struct script_point);
            *point =
                (struct script_point){{needs_scopes, make_point,
                                       .no_inlines = attach->kind != ATTACH_AT && !attach->line},
                                      script,
                                      i,
                                      .point = attach};
            VECTOR_PUSH(&out->all, point);
            if (attach->kind >= ATTACH_UPROBE && attach->kind <= ATTACH_AT) {
                TRY(script_point_parse(point, attach->is_in_kernel ? &out->uprobes : &out->probes));
                ((struct probe *)point->probe)->maker = &point->maker;
            }
            VECTOR_PUSH(&probes, point->probe);
        }
    }
    return script_check(script, probes.items);
}

void script_points_free(struct script_points *points)
{
    VECTOR_FREE(&points->all);
    probe_list_free(&points->probes);
    probe_list_free(&points->uprobes);
}
