#include "resolve/resolver.h"

static void emit(struct resolver *resolver, const struct function *function, const char *symbol,
                 bool is_ifunc)
{
    struct resolved_site site = {function->address, function, .kind = SITE_ENTRY};
    resolver_emit(resolver, &(struct resolved_point){.address = function->address,
                                                     .symbol = symbol,
                                                     .is_ifunc = is_ifunc,
                                                     .sites = &site,
                                                     .site_count = 1});
}

struct sonde_error *resolve_functions(struct resolver *resolver)
{
    size_t count;
    if (pattern_matches_everything(&resolver->probe->place.function)) {
        const struct function *functions = object_functions(resolver->object, &count);
        for (size_t i = 0; i < count; i++) {
            const char *name = object_function_name(resolver->object, &functions[i]);
            if (!name || !name_is_cold_part(name))
                emit(resolver, &functions[i], name, false);
        }
        return NULL;
    }
    SCOPED_NAME_MATCHER matcher;
    name_matcher_start(&matcher, &resolver->probe->place.function);
    const struct symbol *symbols = object_symbols(resolver->object, &count);
    const struct function *last = NULL;
    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        if (symbol->kind == SYMBOL_DATA || symbol->kind == SYMBOL_TLS ||
            !name_matches(&matcher, symbol->name))
            continue;
        const struct function *function = object_function_at(resolver->object, symbol->address);
        if (function && function != last && function->address.value == symbol->address.value)
            emit(resolver, last = function, symbol->name, symbol->kind == SYMBOL_IFUNC);
    }
    return NULL;
}
