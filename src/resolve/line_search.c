/* Finding the rows of the lines that a probe covers. */
#include "object/dwarf/sieve.h"
#include "resolve/resolver.h"
#include "stream/names.h"

struct line_search {
    struct resolver *resolver;
    struct debug_info *info;
    bool any_line;
    hit_vector *out;
};

static void add_hit(struct line_search *search, struct line_hit hit)
{
    hit.code = object_function_at(search->resolver->object, FILE_ADDRESS(hit.row->address));
    bool is_inlined = hit.instance.frame && hit.instance.frame->parent;
    if (hit.code && !(is_inlined && search->resolver->request->no_inlines))
        VECTOR_PUSH(search->out, hit);
}

static void search_unit(struct line_search *search, struct unit *unit)
{
    const struct place *place = &search->resolver->probe->place;
    struct map wanted = {0};
    size_t count;
    const char *const *files = unit_files(unit, &count);
    for (size_t i = 0; i < count; i++)
        if (files[i] && pattern_matches_source(&place->source, files[i]))
            map_put(&wanted, (uintptr_t)files[i], true);
    count = 0;
    const struct line_row *row = wanted.count ? unit_rows(unit, &count) : NULL;
    for (; count--; row++) {
        if (!row->line || (!search->any_line && row->line != place->number) ||
            !map_get(&wanted, (uintptr_t)row->file) ||
            debug_unit_at(search->info, row->address) != unit)
            continue;
        const struct debug_function *function = debug_function_at(search->info, row->address);
        add_hit(search, (struct line_hit){
                            row, unit,
                            .instance = {function, function ? frame_of_row(function, row) : NULL}});
    }
    map_free(&wanted);
}

/* `instances` are all in one function. */
static void search_function(struct line_search *search, const struct instance *instances,
                            size_t instance_count)
{
    const struct debug_function *function = instances->function;
    uint64_t distance = search->resolver->probe->place.number;
    for (size_t i = 0; i < function->range_count; i++) {
        size_t count;
        for (const struct line_row *row = unit_rows_in(function->unit, function->ranges[i], &count);
             count--; row++) {
            const struct scope *owner = NULL;
            for (size_t j = 0; j < instance_count; j++) {
                const struct scope *frame = instances[j].frame;
                if (!row->line || row->file != frame->file || row->line < frame->line ||
                    (!search->any_line && row->line != frame->line + distance))
                    continue;
                owner = owner ? owner : frame_of_row(function, row);
                if (owner == frame)
                    add_hit(search,
                            (struct line_hit){row, function->unit, .instance = instances[j]});
            }
        }
    }
}

/* An alias has a symbol, but the DWARF is under another name. */
static void add_aliases(struct line_search *search, instance_vector *instances)
{
    SCOPED_FREE match_vector matches = {0};
    resolver_match_functions(search->resolver, instances, &matches);
    VECTOR_EACH (match, &matches) {
        const struct debug_function *function =
            debug_function_at(search->info, match->code->address.value);
        if (function && !match->is_ifunc)
            VECTOR_PUSH(instances, (struct instance){function, function->root});
    }
}

static void search_instances(struct line_search *search)
{
    SCOPED_FREE instance_vector instances = {0};
    resolver_find_instances(search->resolver, &instances);
    if (!instances.count)
        add_aliases(search, &instances);
    for (size_t start = 0, end = 0; start < instances.count; start = end) {
        while (end < instances.count &&
               instances.items[end].function == instances.items[start].function)
            end++;
        search_function(search, instances.items + start, end - start);
    }
}

static int compare_hits(const void *first, const void *second)
{
    const struct line_row *a = ((const struct line_hit *)first)->row;
    const struct line_row *b = ((const struct line_hit *)second)->row;
    if (a->file != b->file)
        return strcmp(a->file, b->file);
    return a->line != b->line ? COMPARE(a->line, b->line) : COMPARE(a->address, b->address);
}

void resolver_find_lines(struct resolver *resolver, bool any_line, hit_vector *out)
{
    struct line_search search = {resolver, object_debug_info(resolver->object), any_line, out};
    if (!search.info)
        return;
    if (resolver->probe->place.function.text) {
        search_instances(&search);
    } else {
        size_t count;
        struct unit *const *units = debug_units(search.info, &count);
        const struct pattern *source = &resolver->probe->place.source;
        SCOPED_SIEVE sieve = sieve_for(search.info, SIEVE_FILES,
                                       source->is_glob ? NULL : path_file_name(source->text));
        for (size_t i = 0; i < count; i++)
            if (sieve_passes(&sieve, units[i]))
                search_unit(&search, units[i]);
    }
    VECTOR_SORT(out, compare_hits);
}
