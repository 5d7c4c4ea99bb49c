/* Hands a probe to the part that resolves its kind of place. */
#include "resolve/resolver.h"

static bool is_about_lines(const struct place *place)
{
    if (place->kind == PLACE_FUNCTION_LINE)
        return place->number > 0;
    return place->kind == PLACE_SOURCE_LINE || place->kind == PLACE_EVERY_LINE ||
           place->kind == PLACE_TEXT;
}

/* Whether it is worth waiting for a server. Start-up libraries are searched only on the off chance.
 */
static bool wants_download(const struct resolver *resolver)
{
    const struct probe *probe = resolver->probe;
    GElf_Shdr header;
    if (pattern_matches_everything(&probe->object) ||
        (!probe->object.text && !object_is_executable(resolver->object)))
        return probe->place.function.text && resolver_reads_values(resolver) &&
               probe_is_plain(probe) &&
               object_find_symbol(resolver->object, probe->place.function.text);
    return is_about_lines(&probe->place) || resolver_reads_values(resolver) ||
           (probe->place.function.text && !pattern_matches_everything(&probe->place.function) &&
            !object_section(resolver->object, ".symtab", &header));
}

static struct sonde_error *resolve_place(struct resolver *resolver)
{
    const struct place *place = &resolver->probe->place;
    if (place->is_import)
        return resolve_imports(resolver);
    if (wants_download(resolver))
        object_download_debug_info(resolver->object);
    if (is_about_lines(place))
        return resolve_lines(resolver);
    if (place->kind == PLACE_MARKER)
        return resolve_markers(resolver);
    if (place->kind == PLACE_OFFSET || place->kind == PLACE_ADDRESS)
        return resolve_instructions(resolver);
    return resolve_functions(resolver);
}

struct sonde_error *resolve_probe(const struct resolve_request *request, bool *found)
{
    SCOPED_RESOLVER resolver;
    resolver_start(&resolver, request);
    struct sonde_error *error = resolve_place(&resolver);
    *found = resolver.found || error;
    /* What suits one object of many need not suit the rest, whose points are skipped. */
    if (!error && !resolver.compiled_count && !pattern_matches_everything(&request->probe->object))
        return TAKE(resolver.first_failure);
    return error;
}
