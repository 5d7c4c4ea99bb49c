/* Why a probe's place is in none of the objects, and what may have been meant. */
#include "base/demangle.h"
#include "base/nearest.h"
#include "object/dwarf/index.h"
#include "object/markers.h"
#include "resolve/resolver.h"
#include "stream/names.h"

/* `members` gets those whose last component is just what was asked for. */
static void offer_functions(struct object *object, struct nearest *nearest, struct nearest *members)
{
    SCOPED_BUFFER scratch = {0};
    size_t count;
    const struct symbol *symbols = object_symbols(object, &count);
    for (size_t i = 0; i < count; i++) {
        if (symbols[i].kind > SYMBOL_IFUNC || name_is_cold_part(symbols[i].name))
            continue;
        const char *name = demangle(symbols[i].name, &scratch);
        bool is_member =
            name != symbols[i].name && strcmp(name_last_component(name), nearest->wanted) == 0;
        nearest_offer(is_member ? members : nearest, name);
    }
}

static void offer_inlined(void *nearest, Dwarf_Die *die)
{
    if (dwarf_tag(die) == DW_TAG_inlined_subroutine &&
        !dwarf_hasattr_integrate(die, DW_AT_linkage_name))
        nearest_offer(nearest, dwarf_diename(die));
}

/* Only files with code are offered, and not the many headers that declare things. */
static void offer_files(struct debug_info *info, struct nearest *nearest)
{
    size_t unit_count = 0;
    struct unit *const *units = info ? debug_units(info, &unit_count) : NULL;
    for (size_t i = 0; i < unit_count; i++) {
        size_t count;
        const struct line_row *rows = unit_rows(units[i], &count);
        for (size_t j = 0; j < count; j++)
            if (rows[j].file && (!j || rows[j].file != rows[j - 1].file))
                nearest_offer(nearest, path_file_name(rows[j].file));
    }
}

static struct sonde_error *no_marker(const struct probe *probe, struct object *const *objects,
                                     size_t count, const char *where)
{
    SCOPED_FREE char *wanted =
        text_format("sdt_%s:%s", probe->place.provider.text, probe->place.marker.text);
    SCOPED_FREE marker_vector markers = {0};
    struct nearest nearest = {.wanted = wanted};
    for (size_t i = 0; i < count; i++)
        object_list_markers(objects[i], &markers);
    VECTOR_EACH (marker, &markers) {
        SCOPED_FREE char *name = text_format("sdt_%s:%s", marker->provider, marker->name);
        nearest_offer(&nearest, name);
    }
    struct sonde_error *error =
        probe_error(probe, probe->place.span, "there is no marker %s in %s", wanted, where);
    return error_hint(nearest_hint(&nearest, error),
                      "`sonde probe -x OBJECT -F 'sdt_*'` lists an object's markers.");
}

static struct sonde_error *no_source(const struct probe *probe, struct object *object,
                                     const char *where)
{
    const struct pattern *source = &probe->place.source;
    struct nearest nearest = {.wanted = path_file_name(source->text)};
    offer_files(object_debug_info(object), &nearest);
    struct sonde_error *error = probe_error(
        probe, source->span, "no code in %s is known to come from %s", where, source->text);
    return hint_debug_information(nearest_hint(&nearest, error), object);
}

/* DTrace writes a marker's two underscores as a dash. */
static char *marker_named(const char *name, struct object *const *objects, size_t count)
{
    SCOPED_BUFFER wanted = {0};
    for (; *name; name++)
        buffer_append(&wanted, *name == '-' ? "__" : name, *name == '-' ? 2 : 1);
    SCOPED_FREE marker_vector markers = {0};
    for (size_t i = 0; i < count; i++)
        object_list_markers(objects[i], &markers);
    VECTOR_EACH (marker, &markers)
        if (strcmp(marker->name, buffer_string(&wanted)) == 0)
            return text_format("sdt_%s:%s", marker->provider, marker->name);
    return NULL;
}

static struct sonde_error *no_function(const struct probe *probe, struct object *const *objects,
                                       size_t count, const char *where)
{
    const struct place *place = &probe->place;
    const char *name = place->function.text;
    struct sonde_error *error =
        probe_error(probe, place->function.span, "there is no function %s%s%s%s in %s",
                    place->function.is_glob ? "like " : "", name, place->source.text ? " of " : "",
                    place->source.text ? place->source.text : "", where);
    if (has_source_suffix(name, strlen(name)))
        return error_hint(
            error, "For the lines of a file write %s:LINE or '%s:*'; for its functions, '*@%s'.",
            name, name, name);
    SCOPED_FREE char *marker = marker_named(name, objects, count);
    if (marker)
        return error_hint(error, "It is a marker: write %s", marker);
    SCOPED_FREE char *wanted = text_copy(name + strspn(name, "*"));
    wanted[place->function.is_glob ? strcspn(wanted, "*?[") : strlen(wanted)] = 0;
    struct nearest nearest = {.wanted = wanted};
    struct nearest members = nearest;
    for (size_t i = 0; i < count; i++)
        offer_functions(objects[i], &nearest, &members);
    if (object_debug_info(objects[0]))
        debug_each_instance(object_debug_info(objects[0]), NULL, offer_inlined, &nearest);
    bool has_names = nearest.count || members.count;
    nearest_hint(members.count ? &nearest : &members, NULL);
    error = nearest_hint(members.count ? &members : &nearest, error);
    if (place->function.is_glob && !probe->object.text)
        error = error_hint(
            error, "A glob covers only the executable. For its libraries too, write '*!%s'.", name);
    return has_names && !place->source.text && !object_debug_refusal(objects[0])
               ? error
               : hint_debug_information(error, objects[0]);
}

struct sonde_error *resolve_not_found(const struct probe *probe, struct object *const *objects,
                                      size_t count)
{
    if (!count)
        return probe_error(probe, probe->place.span, "there is no object to look for this in");
    SCOPED_FREE char *where =
        text_format("%s%s", object_path(objects[0]), count > 1 ? " or its libraries" : "");
    if (probe->place.is_import)
        return no_import(probe, objects[0]);
    if (probe->place.kind == PLACE_MARKER)
        return no_marker(probe, objects, count, where);
    if (probe->place.function.text)
        return no_function(probe, objects, count, where);
    if (probe->place.source.text)
        return no_source(probe, objects[0], where);
    return probe_error(probe, probe->place.span, "no function of %s is at this address", where);
}
