/*
 * The events of -e locks. Each starts with the fields lock, kind, address and id.
 *
 * LOCK_EVENT is a hold, at its end. LOCK_WAIT_EVENT is a call that lasts as long as its thread
 * waits. Just before the exit of a wait, its thread has a LOCK_HOLDER_EVENT for each holder that it
 * waited for, with that holder's stack.
 */
#ifndef STREAM_LOCK_EVENTS_H
#define STREAM_LOCK_EVENTS_H

#include "stream/catalog.h"
#include "stream/event.h"
#include "stream/value.h"

#define LOCK_EVENT "locks"
#define LOCK_WAIT_EVENT "locks:wait"
#define LOCK_HOLDER_EVENT "locks:holder"

/* A later lock at the address of an earlier one has this and its number after its name. */
#define LOCK_LIFE_MARK '#'

enum lock_event_type {
    NO_LOCK_EVENT,
    LOCK_HOLD_TYPE,
    LOCK_WAIT_TYPE,
    LOCK_HOLDER_TYPE,
    LOCK_TYPE_END,
};

enum lock_field {
    LOCK_FIELD_NAME, /* of its variable, or else its address as text */
    LOCK_FIELD_KIND,
    LOCK_FIELD_ADDRESS,
    LOCK_FIELD_ID, /* from 1, and different for each lock of a run */
    LOCK_COMMON_FIELDS,

    LOCK_FIELD_HOLD_NS = LOCK_COMMON_FIELDS, /* 0 if no release was seen to end it */
    LOCK_FIELD_WAIT_NS,
    LOCK_FIELD_UNFINISHED, /* true if it was still held when its thread or the run ended */

    LOCK_FIELD_FAILED = LOCK_COMMON_FIELDS, /* true at the exit of a wait that did not get it */

    LOCK_FIELD_HOLDER = LOCK_COMMON_FIELDS, /* a thread's id */
    LOCK_FIELD_CAUSED_NS,

    LOCK_MOST_FIELDS = LOCK_FIELD_UNFINISHED + 1
};

struct event_type lock_event_type(enum lock_event_type which);
enum lock_event_type lock_type_of(const struct event_type *type);
/* Any of their names, given to -e, asks for them all. */
bool lock_event_is_named(const char *name);
bool catalog_has_locks(const struct catalog *catalog);

/* Those that the event does not have are absent. False if it names no lock. */
bool lock_event_read(const struct event *event, struct value out[LOCK_MOST_FIELDS]);

#endif
