/*
 * The events of -e syscalls. Each system call has a type and a point of its own, whose symbol is
 * its name. All those types are called "syscalls". Their fields are these two, and then the
 * arguments.
 */
#ifndef STREAM_SYSTEM_CALLS_H
#define STREAM_SYSTEM_CALLS_H

#include "stream/catalog.h"
#include "stream/event.h"
#include "stream/value.h"

#define SYSTEM_CALLS_EVENT "syscalls"

enum system_call_field {
    SYSTEM_CALL_ERROR,  /* a VALUE_NAME with its errno; absent unless the call has failed */
    SYSTEM_CALL_RESULT, /* -1 for a failure; absent until the call has returned */
    SYSTEM_CALL_FIRST_ARGUMENT,
};

/* An argument that is a descriptor is followed by what that refers to, as `fd` is by `fd_path`. */
#define DESCRIPTOR_PATH_SUFFIX "_path"

static inline bool type_is_system_call(const struct event_type *type)
{
    return type->role == ROLE_CALL && type->field_count >= SYSTEM_CALL_FIRST_ARGUMENT &&
           strcmp(type->name, SYSTEM_CALLS_EVENT) == 0 &&
           strcmp(type->field_names[SYSTEM_CALL_ERROR], "error") == 0;
}

static inline bool point_is_system_call(const struct catalog *catalog, uint32_t point)
{
    return type_is_system_call(catalog_type(catalog, catalog_point(catalog, point)->type));
}

static inline bool exit_is_failed_system_call(const struct catalog *catalog,
                                              const struct event *exit)
{
    return exit->payload_size && *exit->payload == VALUE_NAME &&
           point_is_system_call(catalog, exit->point);
}

#endif
