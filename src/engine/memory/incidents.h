/*
 * An incident is an event that the tracer sees by itself, without a hook: a signal, a crash, or the
 * start or end of a program. The reader puts it among the records of the rings, by its time.
 */
#ifndef ENGINE_MEMORY_INCIDENTS_H
#define ENGINE_MEMORY_INCIDENTS_H

#include "process/python_reader.h"
#include "stream/event.h"
#include "unwind/space.h"

#include <pthread.h>

/* A stack that has yet to be named. That reads DWARF, for which no thread should be kept stopped.
 */
struct backtrace {
    struct space *space;                /* NULL for no stack at all */
    VECTOR(struct native_frame) frames; /* innermost first */
    struct python_stack python;
    bool has_gap;   /* one of them stands for many that are left out */
    uint64_t depth; /* with those that are left out */
    bool is_truncated;
};

struct incident {
    uint64_t ticks;
    struct event event;    /* an exit has only its kind, context and flags */
    struct buffer payload; /* of an exit, only what follows the fields of its enter */
    struct backtrace backtrace;
};

typedef VECTOR(struct incident) incident_list;

struct incidents {
    pthread_mutex_t lock;
    incident_list posted;
    atomic_bool has_news;
    uint64_t held_ticks; /* 0, or see incidents_hold_time */

    pthread_mutex_t namer_lock;          /* for the namer and all its spaces */
    struct namer *namer;                 /* made for the first stack */
    struct python_reader *python_reader; /* likewise; the tracer's */
};

#define INCIDENTS_INITIALIZER                                                      \
    {                                                                              \
        .lock = PTHREAD_MUTEX_INITIALIZER, .namer_lock = PTHREAD_MUTEX_INITIALIZER \
    }

/* For the tracer. Gives the incident the present time, and takes what it holds. */
void incidents_post(struct incidents *incidents, struct incident incident);
/*
 * Unwinding takes a while, which is not to look like the program's doing. Between these two calls
 * the reader does not pass the present time, which the first returns, and incidents are given that.
 */
uint64_t incidents_hold_time(struct incidents *incidents);
void incidents_release_time(struct incidents *incidents);
/*
 * For the reader: appends all that were posted before it read the clock. Returns the latest time
 * that it may pass.
 */
uint64_t incidents_take(struct incidents *incidents, incident_list *out);
void incidents_free(struct incidents *incidents);

void backtrace_free(struct backtrace *backtrace);
void incident_free(struct incident *incident);

#endif
