#include "output/script/matching.h"

#include "spec/event_names.h"
#include "spec/system_calls.h"
#include "stream/names.h"
#include "stream/system_calls.h"

#include <inttypes.h>

/* Each rate of `profile` has a name of its own, so that a clause sees only its own samples. */
const char *script_event_name(struct pool *pool, const struct attach_point *point)
{
    if (point->kind == ATTACH_PROFILE)
        return pool_format(pool, "cpu-clock/period=%" PRIu64 ",name=profile-%" PRIu64 "/",
                           point->period_ns, point->period_ns);
    return point->kind == ATTACH_EVENT ? point->definition : NULL;
}

/* A counter's events are named without its /terms/, unless one of those gives them a name. */
static bool is_counter_called(const char *wanted, const char *name)
{
    const char *term = strstr(wanted, "name=");
    const char *start = term ? term + strlen("name=") : wanted;
    start += *start == '\'';
    size_t length = strcspn(start, "/,'");
    /* The kernel's share may have been left out, with :u after the name. */
    return strncmp(start, name, length) == 0 && (!name[length] || name[length] == ':');
}

/* A named probe is asked for as GROUP:NAME, and its events have only the NAME. */
static bool is_named_probe_called(const char *wanted, const char *name)
{
    const char *colon = strchr(wanted, ':');
    return colon && !strchr(name, ':') &&
           (strncmp(wanted, "probe", strlen("probe")) == 0 ? glob_matches(colon + 1, name)
                                                           : strcmp(colon + 1, name) == 0);
}

/* `list` is as -e takes it. */
static bool is_among(const char *list, const char *name, const char *symbol,
                     const struct event_type *type)
{
    bool found = false;
    while (list && !found) {
        SCOPED_FREE char *wanted = event_names_next(&list);
        if (*wanted == '{') {
            *strchrnul(wanted, '}') = 0;
            found = is_among(wanted + strspn(wanted, "{"), name, symbol, type);
        } else {
            found = glob_matches(wanted, name) ||
                    (type_is_system_call(type) && system_calls_chosen(wanted, symbol)) ||
                    (type->role == ROLE_COUNTER ? is_counter_called(wanted, name)
                                                : is_named_probe_called(wanted, name));
        }
    }
    return found;
}

static bool is_probe_for(const struct catalog *catalog, const struct probe *probe, uint32_t point,
                         struct plain_search *search)
{
    const char *path = catalog_object(catalog, catalog_point(catalog, point)->object)->path;
    if (probe->object.text &&
        !(path && (pattern_matches_object(&probe->object, path) ||
                   strcmp(path_file_name(path), path_file_name(probe->object.text)) == 0)))
        return false;
    SCOPED_FREE char *place =
        text_copy_part(probe->text + probe->place.span.start, probe->place.span.length);
    place[strcspn(place, "%")] = 0;
    static const char *const triggers[] = {"", "%return", "%call"};
    SCOPED_FREE char *whole =
        text_format("%s%s", place + (*place == '@'), triggers[probe->place.trigger]);
    return point_is_at_place(catalog, point, whole) ||
           point_is_call_for(catalog, point, whole, search);
}

bool script_point_matches(const struct script_point *point, const struct catalog *catalog,
                          uint32_t id, bool is_live, struct plain_search *search)
{
    if (point->probe)
        return is_probe_for(catalog, point->probe, id, search);
    const struct event_type *type = catalog_type(catalog, catalog_point(catalog, id)->type);
    /* A recording has its samples at the rate that it was made with. */
    if (point->point->kind == ATTACH_PROFILE && !is_live)
        return type->role == ROLE_COUNTER &&
               (strstr(type->name, "-clock") || strstr(type->name, "cycles"));
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED_BUFFER scratch = {0};
    return is_among(script_event_name(&pool, point->point), point_event_name(catalog, id, &scratch),
                    catalog_point(catalog, id)->symbol, type);
}
