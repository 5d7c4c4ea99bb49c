#include "spec/recorded.h"

#include "spec/pattern.h"
#include "stream/names.h"

bool point_is_at_place(const struct catalog *catalog, uint32_t point, const char *place)
{
    const struct event_type *type = catalog_type(catalog, catalog_point(catalog, point)->type);
    SCOPED_BUFFER scratch = {0};
    const char *name = point_event_name(catalog, point, &scratch);
    if (type->naming == NAMING_BY_SYMBOL && type->place && strcmp(type->place, place) == 0)
        return true;
    /* The glob `f*` is for entries, though it would match `f%return` too. */
    return strcmp(place, name) == 0 ||
           (glob_matches(place, name) && !strchr(place, '%') == !strchr(name, '%'));
}

static bool has_plain_point_at(const struct catalog *catalog, const char *place,
                               struct plain_search *search)
{
    while (!search->is_found && search->last_point + 1 < catalog_point_end(catalog)) {
        const uint32_t id = ++search->last_point;
        const struct event_type *type = catalog_type(catalog, catalog_point(catalog, id)->type);
        search->is_found =
            type->role != ROLE_CALL && !type->span && point_is_at_place(catalog, id, place);
    }
    return search->is_found;
}

bool point_is_call_for(const struct catalog *catalog, uint32_t point, const char *place,
                       struct plain_search *search)
{
    SCOPED_FREE char *call = text_format("%.*s%%call", (int)strcspn(place, "%"), place);
    return point_is_at_place(catalog, point, call) && !has_plain_point_at(catalog, place, search);
}
