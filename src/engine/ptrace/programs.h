/* -e processes: a call for each program, from its exec to its end. */
#ifndef ENGINE_PTRACE_PROGRAMS_H
#define ENGINE_PTRACE_PROGRAMS_H

#include "engine/ptrace/tracees.h"

/* At an exec, once the old program's lanes have ended. That program ends here, if there was one. */
void program_begin(struct tracees *tracees, struct thread *thread);
/* For a process that was attached to. */
void program_begin_earlier(struct tracees *tracees, const thread_list *threads);
/* The CPU time of its process, which can be read until that is reaped. 0 without a program. */
uint64_t program_read_cpu_clock(const struct thread *thread);
/* A thread has died and its lane has ended. The last of its process takes the program with it. */
void program_note_death(struct tracees *tracees, struct thread *thread, int wait_status,
                        uint64_t cpu_clock);
/* The thread is let go, so the end of its program will not be seen. */
void program_abandon(struct tracees *tracees, struct thread *thread);

#endif
