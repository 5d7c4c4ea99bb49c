/*
 * The strings of system calls, on a kernel whose tracepoints have only their addresses. A kprobe at
 * the start of the call's function stands in for such a tracepoint. It fetches the same fields, and
 * then the strings, under the names that newer kernels give them.
 */
#ifndef SOURCE_KERNEL_COLLECT_CALL_STRINGS_H
#define SOURCE_KERNEL_COLLECT_CALL_STRINGS_H

#include "source/kernel/collect/plan.h"

/* All zero is none. */
struct call_strings {
    char *group;
    char *file;              /* the kernel's list of kprobes */
    VECTOR(char *) removals; /* the lines to write there */
};

/* Changes the plan's events, before they are subscribed to. Warns of those that stay as they are.
 */
void call_strings_add(struct call_strings *strings, struct event_plan *plan);

/* Appends the names of a tracepoint's fields, with those of the strings that it would be given. */
typedef VECTOR(const char *) field_name_list;
void call_strings_list_fields(const struct tracepoint_format *format, struct pool *pool,
                              field_name_list *out);

/* The field of such an event that has the address of a FIELD_CALL_STRING. */
const struct tracepoint_field *call_strings_pointer_of(const struct tracepoint_format *format,
                                                       const struct tracepoint_field *string);

/* Once the events are closed. It is fit to be a closer's chore. */
void call_strings_remove(const struct call_strings *strings);

void call_strings_free(struct call_strings *strings);

#endif
