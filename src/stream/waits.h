/* Joins the two events that begin and end a system call, or a time off the CPU, into one wait. */
#ifndef STREAM_WAITS_H
#define STREAM_WAITS_H

#include "stream/catalog.h"
#include "stream/event.h"

enum wait_kind {
    WAIT_OFF_CPU,
    WAIT_SYSTEM_CALL,
    WAIT_KINDS,
};

#define OFF_CPU_NAME "[off CPU]"

struct wait {
    enum wait_kind kind;
    const char *name; /* NULL for an event whose other half is missing; `end` is then a copy */
    struct event begin;
    struct event end;
};

static inline uint64_t wait_duration(const struct wait *wait)
{
    return wait->end.time - wait->begin.time;
}

/* The wait and its payloads are borrowed for the call. */
typedef void wait_visitor(void *data, const struct wait *wait);

/* Set the first three members, of which `visit` may be NULL. The rest start as zero. */
struct waits {
    const struct catalog *catalog;
    wait_visitor *visit;
    void *data;

    VECTOR(struct wait_half) halves; /* by type */
    bool has_halves;
    VECTOR(struct open_wait) open;
    struct map slots; /* by thread: the index of its first entry in `open`, plus one */
};

/* Whether the events of a type begin or end waits, rather than stand alone. */
bool type_is_half_of_wait(const struct event_type *type);

/* Visits each wait as it ends. Events of other types are passed over. */
void waits_add(struct waits *waits, const struct event *events, size_t count);

/* Visits the waits that are under way as if they ended at `time`, and leaves them open. */
void waits_visit_open(const struct waits *waits, uint64_t time, wait_visitor *visit, void *data);

/* The same with its own visitor, and it forgets them. */
void waits_cut(struct waits *waits, uint64_t time);

void waits_free(struct waits *waits);

#endif
