/*
 * Has a traced thread make system calls for sonde, to map and unmap memory in its process. The
 * thread must be at a clean stop.
 */
#ifndef ENGINE_INJECT_INJECTOR_H
#define ENGINE_INJECT_INJECTOR_H

#include "engine/ptrace/tracees.h"
#include "process/inject.h"

/* Writes the code through which calls are injected into the unused end of the process's vDSO. */
struct sonde_error *process_place_trampoline(struct tracees *tracees, struct process *process,
                                             pid_t tid);

/* Where the process has the code of arch/detours.h, which is written at the first call; or 0. */
struct live_address process_place_detours(struct process *process, pid_t tid);

/* Between these two, INJECT makes calls. Ask thread_may_inject first. */
void thread_begin_injection(struct thread *thread, struct injection *injection);
void thread_end_injection(struct thread *thread, struct injection *injection);

/* Maps zeroed, writable memory with a label, and adds it to the image's own mappings. */
struct sonde_error *process_map_private(struct tracees *tracees, struct thread *thread,
                                        uint64_t size, struct live_address *out);
/* Does nothing if a seccomp filter may forbid it. */
void process_unmap(struct tracees *tracees, struct thread *thread, const range_list *ranges);

/* Marks new memory as sonde's, since a later run takes away only what has a label. */
void arena_write_label(const struct memory *memory, struct live_address start, uint64_t size);

#endif
