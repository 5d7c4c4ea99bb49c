/* Finding the functions that a probe names: by their symbols, and by their DWARF. */
#include "base/demangle.h"
#include "object/dwarf/die.h"
#include "object/dwarf/index.h"
#include "resolve/resolver.h"

struct instance_search {
    struct resolver *resolver;
    struct debug_info *info;
    struct name_matcher matcher;
    struct buffer scratch;
    instance_vector *out;
};

static bool is_in_source(const struct pattern *source, struct instance instance)
{
    if (!source->text)
        return true;
    if (!instance.frame)
        return false;
    const char *unit = dwarf_diename(unit_die(instance.function->unit));
    return (instance.frame->file && pattern_matches_source(source, instance.frame->file)) ||
           (unit && pattern_matches_source(source, unit));
}

static bool has_wanted_name(struct instance_search *search, Dwarf_Die *die)
{
    const char *symbol = die_symbol_name(die, &search->scratch);
    if (name_matches(&search->matcher, symbol))
        return true;
    return symbol != (const char *)search->scratch.data &&
           name_matches(&search->matcher, die_qualified_name(die, &search->scratch));
}

/* As _FORTIFY_SOURCE puts around read and memcpy. Nobody who names those means it. */
static bool is_wrapper(Dwarf_Die *die)
{
    const char *symbol = die_text(die, DW_AT_linkage_name);
    return die_flag(die, DW_AT_artificial) && die_flag(die, DW_AT_external) &&
           (!symbol || strncmp(symbol, "_Z", 2) != 0);
}

static void consider_instance(void *data, Dwarf_Die *die)
{
    struct instance_search *search = data;
    const struct place *place = &search->resolver->probe->place;
    bool is_inlined = dwarf_tag(die) == DW_TAG_inlined_subroutine;
    if ((is_inlined && (place->function.is_glob || search->resolver->request->no_inlines)) ||
        !has_wanted_name(search, die) || (is_inlined && is_wrapper(die)))
        return;
    struct instance instance = {debug_function_at(search->info, die_entry(die)), NULL};
    for (size_t i = 0; instance.function && i < instance.function->frame_count; i++)
        if (instance.function->frames[i]->die.addr == die->addr)
            instance.frame = instance.function->frames[i];
    if (instance.frame && is_in_source(&place->source, instance))
        VECTOR_PUSH(search->out, instance);
}

void resolver_find_instances(struct resolver *resolver, instance_vector *out)
{
    const struct pattern *name = &resolver->probe->place.function;
    struct instance_search search = {resolver, object_debug_info(resolver->object), .out = out};
    if (!search.info)
        return;
    SCOPED_BUFFER demangled = {0};
    name_matcher_start(&search.matcher, name);
    debug_each_instance(
        search.info, name->is_glob ? NULL : name_last_component(demangle(name->text, &demangled)),
        consider_instance, &search);
    name_matcher_free(&search.matcher);
    buffer_free(&search.scratch);
}

static const char *without_clone(struct pool *pool, const char *symbol)
{
    size_t length = name_length_without_clone(symbol);
    return symbol[length] ? pool_text(pool, symbol, length) : symbol;
}

const char *instance_symbol(struct resolver *resolver, struct instance instance)
{
    SCOPED_BUFFER scratch = {0};
    Dwarf_Die die = instance.frame->die;
    const char *name = die_symbol_name(&die, &scratch);
    return name == (const char *)scratch.data ? pool_text(resolver->pool, name, scratch.size)
                                              : name;
}

static bool code_is_in_source(struct resolver *resolver, const struct function *code)
{
    const struct pattern *source = &resolver->probe->place.source;
    const struct debug_function *function =
        source->text ? debug_function_at(object_debug_info(resolver->object), code->address.value)
                     : NULL;
    return is_in_source(source, (struct instance){function, function ? function->root : NULL});
}

static void match_symbols(struct resolver *resolver, match_vector *out)
{
    const struct pattern *name = &resolver->probe->place.function;
    SCOPED_NAME_MATCHER matcher;
    name_matcher_start(&matcher, name);
    size_t count;
    const struct symbol *symbols = object_symbols(resolver->object, &count);
    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        if (symbol->kind == SYMBOL_DATA || symbol->kind == SYMBOL_TLS ||
            !name_matches(&matcher, symbol->name))
            continue;
        const struct function *code = object_function_at(resolver->object, symbol->address);
        if (!code || code->address.value != symbol->address.value ||
            (out->count && VECTOR_LAST(out)->code == code) || !code_is_in_source(resolver, code))
            continue;
        bool is_as_asked = name->is_glob || strcmp(symbol->name, name->text) == 0;
        const char *shown =
            is_as_asked ? symbol->name : without_clone(resolver->pool, symbol->name);
        VECTOR_PUSH(out, (struct function_match){code, shown, shown != symbol->name,
                                                 symbol->kind == SYMBOL_IFUNC});
    }
}

void resolver_match_functions(struct resolver *resolver, const instance_vector *instances,
                              match_vector *out)
{
    match_symbols(resolver, out);
    /* A file may have been stripped of its symbols and not of its DWARF. */
    VECTOR_EACH (instance, instances) {
        const struct function *code =
            object_function_at(resolver->object, FILE_ADDRESS(instance->frame->entry));
        if (!instance->frame->parent && code && code->symbol == NO_SYMBOL &&
            code->address.value == instance->frame->entry)
            VECTOR_PUSH(
                out, (struct function_match){code, .symbol = instance_symbol(resolver, *instance)});
    }
}

bool resolver_has_symbol(struct resolver *resolver)
{
    SCOPED_FREE match_vector matches = {0};
    match_symbols(resolver, &matches);
    return matches.count;
}
