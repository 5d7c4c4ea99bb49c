/* The list of names that one -e gives. */
#ifndef SPEC_EVENT_NAMES_H
#define SPEC_EVENT_NAMES_H

/*
 * The next name, which the caller frees. A {group} and a pmu/with,terms/ are one name each.
 * `*rest` becomes NULL after the last.
 */
char *event_names_next(const char **rest);

#endif
