/*
 * `syscalls` in a list of events, or `syscalls/open*,connect/` for some of them. Between the
 * slashes are names and globs, each of which takes calls away if it starts with `!`.
 */
#ifndef SPEC_SYSTEM_CALLS_H
#define SPEC_SYSTEM_CALLS_H

#include <stdbool.h>

bool names_system_calls(const char *event);

/* Whether the event is one that names them, and has this call. */
bool system_calls_chosen(const char *event, const char *call);

/* The event's words in turn, without any `!`; NULL after the last. `*rest` starts as NULL. Free it.
 */
char *system_calls_next_glob(const char *event, const char **rest);

#endif
