#include "stream/tracepoint_names.h"

#include <string.h>

/* The kernel calls them sys_enter_read and sys_exit_read, or just sys_enter and sys_exit. */
static const char *system_call_name(const char *type_name, const char *marker)
{
    const char *found = strstr(type_name, marker);
    if (!found)
        return NULL;
    found += strlen(marker);
    if (!*found)
        return "syscall";
    return *found == '_' ? found + 1 : NULL;
}

void type_mark_system_call(struct event_type *type)
{
    if (type->role != ROLE_PLAIN)
        return;
    const char *entered = system_call_name(type->name, "syscalls:sys_enter");
    type->system_call = entered ? entered : system_call_name(type->name, "syscalls:sys_exit");
    type->ends_system_call = type->system_call && !entered;
}
