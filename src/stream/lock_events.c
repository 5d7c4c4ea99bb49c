#include "stream/lock_events.h"

#define COMMON_NAMES "lock", "kind", "address", "id"

static const char *const hold_fields[] = {COMMON_NAMES, "hold_ns", "wait_ns", "unfinished"};
static const char *const wait_fields[] = {COMMON_NAMES, "failed"};
static const char *const holder_fields[] = {COMMON_NAMES, "holder", "caused_ns"};

static const struct event_type types[LOCK_TYPE_END] = {
    [LOCK_HOLD_TYPE] = {LOCK_EVENT, .field_names = hold_fields,
                        .field_count = COUNT_OF(hold_fields)},
    [LOCK_WAIT_TYPE] = {LOCK_WAIT_EVENT, .field_names = wait_fields,
                        .field_count = COUNT_OF(wait_fields), .role = ROLE_CALL},
    [LOCK_HOLDER_TYPE] = {LOCK_HOLDER_EVENT, .field_names = holder_fields,
                          .field_count = COUNT_OF(holder_fields)},
};

struct event_type lock_event_type(enum lock_event_type which)
{
    return types[which];
}

enum lock_event_type lock_type_of(const struct event_type *type)
{
    if (type->naming != NAMING_FIXED || type->field_count <= LOCK_COMMON_FIELDS ||
        strcmp(type->field_names[LOCK_FIELD_NAME], hold_fields[LOCK_FIELD_NAME]) != 0)
        return NO_LOCK_EVENT;
    for (enum lock_event_type which = LOCK_HOLD_TYPE; which < LOCK_TYPE_END; which++)
        if (type->role == types[which].role && strcmp(type->name, types[which].name) == 0)
            return which;
    return NO_LOCK_EVENT;
}

bool lock_event_is_named(const char *name)
{
    for (enum lock_event_type which = LOCK_HOLD_TYPE; which < LOCK_TYPE_END; which++)
        if (strcmp(name, types[which].name) == 0)
            return true;
    return false;
}

bool catalog_has_locks(const struct catalog *catalog)
{
    for (uint32_t id = 1; id < catalog_type_end(catalog); id++)
        if (lock_type_of(catalog_type(catalog, id)))
            return true;
    return false;
}

bool lock_event_read(const struct event *event, struct value out[LOCK_MOST_FIELDS])
{
    struct cursor payload = cursor_over(event->payload, event->payload_size);
    for (size_t i = 0; i < LOCK_MOST_FIELDS; i++)
        out[i] = value_read(&payload);
    return out[LOCK_FIELD_NAME].kind == VALUE_STRING && out[LOCK_FIELD_KIND].kind == VALUE_STRING &&
           out[LOCK_FIELD_ID].kind == VALUE_UNSIGNED;
}
