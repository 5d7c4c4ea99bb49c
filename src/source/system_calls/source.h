/* What the parts of the source of system calls share. */
#ifndef SOURCE_SYSTEM_CALLS_SOURCE_H
#define SOURCE_SYSTEM_CALLS_SOURCE_H

#include "engine/program/inner_source.h"
#include "source/system_calls/choices.h"
#include "source/system_calls/listener.h"
#include "target/setup.h"

/* A call that was open before the run's window, as its record had it. */
struct early_call {
    const struct lane *lane;
    uint32_t stack;
    struct buffer entry;
};

struct call_source {
    struct inner_source inner;
    const struct run_setup *setup;
    struct call_kinds kinds;
    struct call_plan plan;
    VECTOR(struct call_listener *) listeners;
    bool needs_every_call; /* even at the price of stopping a process at each */
    struct call_choices choices;

    /* The tracer's. */
    const atomic_bool *must_stop;
    struct map instructions; /* by binary: its instruction_list */
    struct map sites;        /* each different struct call_site, once */
    bool has_shown_command;
    pid_t attached_pid;        /* the latest process to be attached to */
    bool has_attached_threads; /* whose open calls are yet to be looked at */

    /* The reader's. */
    struct map points;      /* by number */
    struct map descriptors; /* by pid */
    bool is_early;          /* the run's window has yet to open */
    VECTOR(struct early_call) early_calls;
    struct buffer scratch, entry_fields;
};

static inline struct call_source *call_source_of(const struct inner_source *source)
{
    return CONTAINER_OF(source, struct call_source, inner);
}

/* For a process with threads that -t or --no-inherit leaves out. */
static inline void warn_of_unseen_threads(const struct call_source *source)
{
    if (source->choices.all.count)
        catalog_warn(source->setup->catalog,
                     "threads that are not traced may close and open descriptors unseen, so a "
                     "descriptor's path may be out of date; trace the whole process to be sure");
}

#endif
