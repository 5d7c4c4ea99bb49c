/*
 * mlockall would count sonde's mappings against the program's limit, and fill them all. So the call
 * is made to do nothing, and the program's own mappings are locked one by one in its place.
 */
#ifndef ENGINE_HIDING_LOCKING_H
#define ENGINE_HIDING_LOCKING_H

#include "engine/ptrace/tracees.h"

/* At the entry of an mlockall: makes it do nothing, if it can be made for the thread later. */
void thread_begin_lock(struct tracees *tracees, struct thread *thread, struct registers *registers);
/* At a clean stop after that: locks the program's mappings, and sets the call's result. */
void thread_finish_lock(struct thread *thread);

#endif
