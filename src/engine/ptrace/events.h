/*
 * The ptrace loop. It sees to clones, execs and exits by itself, and yields the stops that need a
 * decision. It calls nothing of its caller's, so one event is never served inside another.
 */
#ifndef ENGINE_PTRACE_EVENTS_H
#define ENGINE_PTRACE_EVENTS_H

#include "engine/ptrace/tracees.h"

enum tracee_event_kind {
    TRACEE_SIGNALLED,      /* a signal is about to be delivered */
    TRACEE_AT_CLEAN_STOP,  /* between two instructions, so calls can be injected */
    TRACEE_AT_SYSTEM_CALL, /* at its entry or its exit */
    /* These two have no thread. */
    TRACER_SUMMONED, /* the run's thread may have asked for something */
    TRACER_FINISHED, /* no wanted thread is left, or the run is to stop */
};

struct tracee_event {
    enum tracee_event_kind kind;
    struct thread *thread;
    struct stop stop; /* clearing its signal keeps that from the program */
};

/* Set `tracees`; the rest starts as zero. */
struct event_loop {
    struct tracees *tracees;
    size_t stops;   /* since every thread last had a turn */
    pid_list turns; /* the threads that are still to have theirs */
};

void event_loop_free(struct event_loop *loop);

/* Waits for the next event. Its thread stays stopped until tracee_resume. */
struct sonde_error *event_loop_next(struct event_loop *loop, struct tracee_event *out);

/* The same for one thread, without waiting. False if it runs, or needed no decision. */
bool tracee_take_event(struct tracees *tracees, pid_t tid, struct tracee_event *out);

/* The same for a stop that has just been seen. */
bool tracee_make_event(struct tracees *tracees, const struct stop *stop, struct tracee_event *out);

/* Does nothing if the thread has been let go, or has moved on to another stop, meanwhile. */
void tracee_resume(struct tracees *tracees, const struct stop *stop);

#endif
