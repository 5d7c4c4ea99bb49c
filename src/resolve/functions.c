/* Probes on whole functions, with their clones and inlined copies. */
#include "object/dwarf/die.h"
#include "object/relocations.h"
#include "resolve/flow.h"
#include "resolve/resolver.h"

/* All the code that stands for one function of the source. */
struct group {
    struct resolved_point point;
    const struct scope *declaration; /* any of its frames, or NULL */
    site_vector sites;
};

typedef VECTOR(struct group) group_vector;

static bool awaits_prologue(const struct fetch_site *site)
{
    SCOPED_FREE variable_vector parameters = {0};
    frame_list_parameters(site->function->root, &parameters);
    VECTOR_EACH (parameter, &parameters)
        if (site_awaits_prologue(site, &parameter->die) &&
            !site_locate(site, &parameter->die).count)
            return true;
    return false;
}

static inline struct fetch_site bare_entry(const struct resolver *resolver,
                                           const struct function *code)
{
    return (struct fetch_site){resolver->object,     resolver->pool,
                               code->address.value,  code,
                               .starts_frame = true, .neighbours = resolver->request->neighbours};
}

static struct fetch_site entry_site(struct resolver *resolver, const struct function *code,
                                    bool has_scope)
{
    struct fetch_site site = bare_entry(resolver, code);
    if (has_scope)
        resolver_describe_site(&site, NULL);
    if (site.function && !site_is_entry(&site))
        return bare_entry(resolver, code);
    /* Where the calling convention is not known, parameters can be had once they are stored. */
    if (site.function && !site.function->is_optimized && resolver_reads_values(resolver) &&
        resolver->probe->place.trigger == TRIGGER_HIT && awaits_prologue(&site))
        site.address = site_prologue_end(&site);
    return site;
}

static struct resolved_point point_of(const struct fetch_site *site, const char *symbol)
{
    return (struct resolved_point){.address = site->scope && site->scope->parent
                                                  ? FILE_ADDRESS(site->address)
                                                  : site->code->address,
                                   .symbol = symbol,
                                   .file = site->scope ? site->scope->file : NULL,
                                   .line = site->scope ? site->scope->line : 0};
}

static void emit_alone(struct resolver *resolver, struct function_match match, bool has_scope)
{
    struct fetch_site site = has_scope && !match.is_ifunc ? entry_site(resolver, match.code, true)
                                                          : bare_entry(resolver, match.code);
    struct draft draft = {point_of(&site, match.symbol), &site, .site_count = 1};
    draft.point.is_ifunc = match.is_ifunc;
    resolver_emit(resolver, &draft);
}

static void resolve_everything(struct resolver *resolver)
{
    size_t count;
    const struct function *functions = object_functions(resolver->object, &count);
    bool has_scopes = resolver_reads_values(resolver);
    for (size_t i = 0; i < count; i++) {
        const char *name = object_function_name(resolver->object, &functions[i]);
        if (!name || !name_is_cold_part(name))
            emit_alone(resolver, (struct function_match){&functions[i], .symbol = name},
                       has_scopes);
    }
}

static bool is_same_function(const struct scope *a, const struct scope *b)
{
    if (!a || !b)
        return a == b;
    Dwarf_Die first = a->die;
    Dwarf_Die second = b->die;
    const char *name = dwarf_diename(&first);
    const char *other = dwarf_diename(&second);
    return a->file == b->file && a->line == b->line && name && other && strcmp(name, other) == 0;
}

static struct group *start_group(group_vector *groups, const struct fetch_site *site,
                                 const char *symbol)
{
    VECTOR_PUSH(groups, (struct group){point_of(site, symbol), .declaration = site->scope});
    return VECTOR_LAST(groups);
}

static struct group *find_group(group_vector *groups, const struct scope *declaration)
{
    VECTOR_EACH (group, groups)
        if (is_same_function(group->declaration, declaration))
            return group;
    return NULL;
}

static void add_out_of_line(struct resolver *resolver, struct function_match match,
                            group_vector *groups)
{
    bool has_scope = !resolver->request->no_inlines || resolver_reads_values(resolver);
    struct fetch_site site = entry_site(resolver, match.code, has_scope);
    struct group *group = match.is_clone ? find_group(groups, site.scope) : NULL;
    if (!group)
        group = start_group(groups, &site, match.symbol);
    VECTOR_PUSH(&group->sites, site);
}

/* gcc names one entry for each copy, and marks those that unrolling has made of it with a row. */
static void add_marked_entries(struct instance instance, address_vector *out)
{
    const struct debug_function *function = instance.function;
    const struct scope *frame = instance.frame;
    VECTOR_PUSH(out, frame->entry);
    for (size_t i = 0; i < function->range_count; i++) {
        size_t count;
        const struct line_row *rows = unit_rows_in(function->unit, function->ranges[i], &count);
        for (const struct line_row *row = rows; count--; row++)
            if (row->is_statement && row->line == frame->line && row->column == frame->column &&
                row->file == frame->file && row->address != frame->entry &&
                row->address != *VECTOR_LAST(out) && frame_of_row(function, row) == frame)
                VECTOR_PUSH(out, row->address);
    }
}

struct graph_cache {
    const struct debug_function *function;
    struct flow_graph *graph;
};

/* Returns whether their count is approximate. */
static bool find_entries(struct resolver *resolver, struct instance instance,
                         struct graph_cache *cache, address_vector *out)
{
    Dwarf_Die die = instance.frame->die;
    const struct function *code = resolver_site(resolver, instance.function->root->entry).code;
    if (code && cache->function != instance.function) {
        flow_graph_free(cache->graph);
        *cache = (struct graph_cache){
            instance.function,
            flow_graph_new(resolver->object, instance.function->unit, instance.function, code)};
    }
    if (dwarf_hasattr(&die, DW_AT_entry_pc) || !code)
        add_marked_entries(instance, out);
    else
        flow_choose_entries(cache->graph, instance.frame, out);
    return code && instance.function->is_optimized &&
           flow_entries_are_doubtful(cache->graph, instance.frame, out);
}

static bool is_inlined_call(struct instance instance)
{
    return instance.frame->parent && !instance.frame->is_part;
}

static void add_inlined(struct resolver *resolver, const instance_vector *instances,
                        group_vector *groups)
{
    struct graph_cache cache = {0};
    VECTOR_EACH (instance, instances) {
        SCOPED_FREE address_vector entries = {0};
        bool is_approximate =
            is_inlined_call(*instance) && find_entries(resolver, *instance, &cache, &entries);
        VECTOR_EACH (entry, &entries) {
            struct fetch_site site = resolver_site(resolver, *entry);
            site.starts_frame = true;
            resolver_describe_site(&site, instance->frame);
            if (!site.code || !site.scope)
                continue;
            struct group *group = find_group(groups, instance->frame);
            if (!group)
                group = start_group(groups, &site, instance_symbol(resolver, *instance));
            VECTOR_PUSH(&group->sites, site);
            group->point.is_approximate |= is_approximate;
        }
    }
    flow_graph_free(cache.graph);
}

static void resolve_entries(struct resolver *resolver, const match_vector *matches,
                            const instance_vector *instances)
{
    SCOPED_FREE group_vector groups = {0};
    for (int clones = 0; clones <= 1; clones++) {
        VECTOR_EACH (match, matches) {
            if (match->is_clone == clones && match->is_ifunc)
                emit_alone(resolver, *match, false);
            else if (match->is_clone == clones)
                add_out_of_line(resolver, *match, &groups);
        }
    }
    add_inlined(resolver, instances, &groups);
    VECTOR_EACH (group, &groups) {
        resolver_emit(resolver, &(struct draft){group->point, group->sites.items,
                                                .site_count = group->sites.count});
        VECTOR_FREE(&group->sites);
    }
}

static struct sonde_error *resolve_calls(struct resolver *resolver, const match_vector *matches,
                                         const instance_vector *instances)
{
    const struct pattern *name = &resolver->probe->place.function;
    size_t inlined = 0;
    VECTOR_EACH (instance, instances)
        inlined += is_inlined_call(*instance);
    if (inlined && !matches->count)
        return error_hint(
            probe_error(resolver->probe, resolver->probe->place.span,
                        "%s is inlined wherever it is called, so it never returns as such",
                        name->text),
            "Probe its entry, or one of its lines (`sonde probe -L` lists them).");
    if (inlined)
        resolver_warn_of_omission(
            resolver, "%s also has %zu inlined cop%s, which %%return and %%call do not cover",
            name->text, inlined, inlined == 1 ? "y" : "ies");
    VECTOR_EACH (match, matches)
        emit_alone(resolver, *match, instances->count || resolver_reads_values(resolver));
    return NULL;
}

struct import_search {
    const char *name;
    bool found;
};

static void consider_import(void *data, const struct relocation *relocation)
{
    struct import_search *search = data;
    search->found |= relocation->is_undefined && relocation->symbol &&
                     strcmp(relocation->symbol, search->name) == 0;
}

/* Then the name means a library's function, whatever a header has wrapped it in. */
static bool is_imported(struct resolver *resolver)
{
    struct import_search search = {resolver->probe->place.function.text, false};
    if (!resolver->probe->object.text && !resolver_has_symbol(resolver))
        object_each_relocation(resolver->object, consider_import, &search);
    return search.found;
}

struct sonde_error *resolve_functions(struct resolver *resolver)
{
    const struct place *place = &resolver->probe->place;
    if (pattern_matches_everything(&place->function) && !place->source.text) {
        resolve_everything(resolver);
        return NULL;
    }
    if (!place->function.is_glob && is_imported(resolver))
        return NULL;
    SCOPED_FREE instance_vector instances = {0};
    SCOPED_FREE match_vector matches = {0};
    if (!place->function.is_glob &&
        (!resolver->request->no_inlines || !resolver_has_symbol(resolver)))
        resolver_find_instances(resolver, &instances);
    resolver_match_functions(resolver, &instances, &matches);
    if (place->function.is_glob || place->trigger != TRIGGER_HIT)
        return resolve_calls(resolver, &matches, &instances);
    resolve_entries(resolver, &matches, &instances);
    return NULL;
}
