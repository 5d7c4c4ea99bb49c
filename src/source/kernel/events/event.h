/* What one -e name, or one probe in the kernel, asks of perf_event_open. */
#ifndef SOURCE_KERNEL_EVENTS_EVENT_H
#define SOURCE_KERNEL_EVENTS_EVENT_H

#include "base/error.h"
#include "source/kernel/decode/tracepoint.h"
#include "source/kernel/system/perf_interface.h"

/* The event whose records are each departure of a thread from its CPU, and each return. */
#define SWITCHES_EVENT "switches"

struct kernel_event {
    const char *name;
    /* What the name says: the encoding, the modifiers, and perhaps a period of its own. */
    struct perf_event_attr attr;
    const struct tracepoint_format *format; /* NULL for a counter */
    const char *filter;
    const char *unit;
    double scale;         /* of a count, to give `unit`; 0 for none */
    const char *cpus;     /* where its PMU is; NULL if everywhere */
    const char *variable; /* a breakpoint's, while its address is not known */
    const char *refusal;  /* why it cannot be armed */
    const struct kernel_site *probe;
    const struct heap_tracepoint *heap; /* if it is a part of kernel-heap */
    bool follows_leader;                /* it is in one group with the event before it */
    bool levels_given;                  /* by :u, :k or :h */
    bool most_precise;                  /* :P */
    bool samples_group;                 /* :S */
    bool is_weak;                       /* :W */
    bool is_wall_clock;                 /* it counts the run's time, and is a dummy to the kernel */
    bool is_witness;   /* it counts the hits of the probe before it, and fetches nothing */
    bool in_user_code; /* a uprobe */
    bool needs_cpus;   /* its PMU is outside the cores, and cannot follow a task */
};

struct event_list {
    struct kernel_event *items;
    size_t count;
    size_t capacity;
    struct pool pool; /* for all that the events point to */
};

/* Adds the events of one -e: names, globs and {groups}, separated by commas. */
struct sonde_error *event_list_parse(struct event_list *list, const char *names,
                                     const char *filter);
void event_list_free(struct event_list *list);

/* The result is borrowed until the list grows. */
struct kernel_event *event_list_add(struct event_list *list, const char *name, uint32_t type,
                                    uint64_t config);
struct sonde_error *event_list_add_tracepoint(struct event_list *list, const char *system,
                                              const char *name);
/* From tracefs. It lives as long as the list. */
struct sonde_error *event_list_read_format(struct event_list *list, const char *system,
                                           const char *name, const struct tracepoint_format **out);
const char *event_list_text(struct event_list *list, const char *text);

/* Takes the error, and keeps its message as one line. */
void event_refuse(struct event_list *list, struct kernel_event *event, struct sonde_error *why);

static inline bool event_is_software(const struct kernel_event *event, uint64_t config)
{
    return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == config;
}

static inline bool attr_is_clock(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE &&
           (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

#endif
