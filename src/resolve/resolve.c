#include "resolve/resolver.h"

#include "base/demangle.h"
#include "base/nearest.h"
#include "stream/names.h"

#include <inttypes.h>

static void read_exclusions(struct resolver *resolver)
{
    for (const char *const *text = resolver->request->excludes; text && *text; text++) {
        const char *name = *text;
        const char *bang = strchr(name, '!');
        if (bang && !strstr(name, "operator!") && !memchr(name, '[', (size_t)(bang - name))) {
            struct pattern object = pattern_parse(resolver->pool, name, (size_t)(bang - name));
            if (!pattern_matches_object(&object, object_path(resolver->object)))
                continue;
            name = bang + 1;
        }
        struct exclusion exclusion = {pattern_parse(resolver->pool, name, strlen(name)),
                                      {.identifier = NULL}};
        name_matcher_start(&exclusion.name, &exclusion.source);
        VECTOR_PUSH(&resolver->exclusions, exclusion);
    }
}

static bool is_excluded(struct resolver *resolver, const struct resolved_point *point)
{
    VECTOR_EACH (exclusion, &resolver->exclusions)
        if (point->symbol && name_matches(&exclusion->name, point->symbol))
            return true;
    return false;
}

void resolver_emit(struct resolver *resolver, struct resolved_point *point)
{
    const struct probe *probe = resolver->probe;
    resolver->found = true;
    if (is_excluded(resolver, point))
        return;
    if (!resolver->plain_type) {
        static const char *const suffixes[] = {"", "%return", "%call"};
        struct event_type *type = POOL_NEW(resolver->pool, struct event_type);
        type->name = probe->event ? probe->event : suffixes[probe->place.trigger];
        type->naming = probe->event ? NAMING_FIXED : NAMING_BY_SYMBOL;
        type->role = probe->place.trigger == TRIGGER_CALL ? ROLE_CALL : ROLE_PLAIN;
        resolver->plain_type = type;
    }
    point->type = resolver->plain_type;
    point->trigger = probe->place.trigger;
    resolver->request->visit(resolver->request->data, point);
}

struct sonde_error *resolve_probe(const struct resolve_request *request, bool *found)
{
    const struct probe *probe = request->probe;
    *found = false;
    if (probe->place.kind != PLACE_FUNCTION || probe->argument_count || probe->condition)
        return probe_error(probe, probe->place.span, "only whole functions can be probed");
    struct resolver resolver = {request, probe, request->object, request->pool, .found = false};
    read_exclusions(&resolver);
    struct sonde_error *error = resolve_functions(&resolver);
    VECTOR_EACH (exclusion, &resolver.exclusions)
        name_matcher_free(&exclusion->name);
    VECTOR_FREE(&resolver.exclusions);
    *found = resolver.found;
    return error;
}

struct sonde_error *resolve_not_found(const struct probe *probe, struct object *const *objects,
                                      size_t count)
{
    const struct pattern *name = &probe->place.function;
    struct nearest nearest = {.wanted = name->text};
    SCOPED_BUFFER scratch = {0};
    for (size_t i = 0; i < count; i++) {
        size_t symbol_count;
        const struct symbol *symbols = object_symbols(objects[i], &symbol_count);
        for (size_t j = 0; j < symbol_count; j++)
            if (symbols[j].kind <= SYMBOL_IFUNC)
                nearest_offer(&nearest, demangle(symbols[j].name, &scratch));
    }
    return nearest_hint(&nearest,
                        probe_error(probe, name->span, "there is no function %s", name->text));
}
