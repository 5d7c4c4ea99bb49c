/* The events of signals: each that is delivered, for -e signals, and each that kills, as a crash.
 */
#ifndef ENGINE_PTRACE_DELIVERIES_H
#define ENGINE_PTRACE_DELIVERIES_H

#include "engine/ptrace/tracees.h"

/* Adds the points that -e asks for, so that they are there even if no signal comes. */
void deliveries_add_points(struct tracees *tracees);

/* The thread is about to be resumed with a signal. */
void thread_note_delivery(struct tracees *tracees, struct thread *thread, int signal);

/*
 * Due at a thread's last stop, and at its death. If a signal has killed its process, one of the
 * threads gets a crash, with a stack unless it made no last stop.
 */
void thread_note_crash(struct tracees *tracees, struct thread *thread, int wait_status);

#endif
