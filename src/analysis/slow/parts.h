/* The things that can happen inside a call, each with a number and a name. */
#ifndef ANALYSIS_SLOW_PARTS_H
#define ANALYSIS_SLOW_PARTS_H

#include "analysis/heap/sites.h"
#include "stream/waits.h"

enum part_kind {
    /* The time of a call is divided among these, and the call's own code. */
    PART_CALL,
    PART_SYSTEM_CALL,
    PART_LOCK_WAIT,
    PART_OFF_CPU,
    /* These overlap the others, or take no time. */
    PART_SPAN,
    PART_SAMPLE,
    PART_ALLOCATION,
    PART_EVENT,
};

static inline bool part_divides_time(enum part_kind kind)
{
    return kind <= PART_OFF_CPU;
}

struct part {
    const char *name;
    enum part_kind kind;
    bool weighs_time; /* its total is in ns */
};

/* Set the catalog. The rest start as zero. Parts are numbered from 0. */
struct part_table {
    const struct catalog *catalog;
    VECTOR(struct part) all;
    VECTOR(uint32_t) of_points; /* each plus one; 0 where the point alone does not say */
    struct map by_origin, by_name;
    size_t named_locks;
    struct wrappers wrappers;
    struct buffer name, scratch;
    struct pool pool;
};

/* The part that an enter begins, or that a sample, an allocation or any other event is. */
uint32_t part_of_event(struct part_table *table, const struct event *event);

/* `inside` is the part of the innermost call that was open. */
uint32_t part_of_wait(struct part_table *table, const struct wait *wait, uint32_t inside);

void part_table_free(struct part_table *table);

/* As JSON has it: "call", "system_call"... */
const char *part_kind_name(enum part_kind kind);

#endif
