/*
 * Brief stops of threads that the engine does not trace. Each is seized, read and let go by itself,
 * so the other threads of its process run on. All calls must come from one thread, which should end
 * after visits_free: only that lets go of a thread that has not stopped by then.
 */
#ifndef ENGINE_PTRACE_VISITS_H
#define ENGINE_PTRACE_VISITS_H

#include "process/snapshot.h"
#include "stream/catalog.h"

struct visits;

/* Warnings go to the catalog. A snapshot gets at most `most_bytes` of its stack. */
struct visits *visits_new(struct catalog *catalog, size_t most_bytes);
void visits_free(struct visits *visits);

/*
 * Asks some threads of one process to stop. Their snapshots, from snapshot_look, are borrowed for
 * as long as they are awaited. Those that cannot be traced are never awaited.
 */
void visits_begin(struct visits *visits, struct snapshot *const *snapshots, size_t count);

/* Completes the snapshot of each thread that has stopped, and lets it go. Returns how many remain.
 */
size_t visits_serve(struct visits *visits);

/* Serves until no thread remains, or until a time. */
void visits_await(struct visits *visits, uint64_t deadline_ns);

bool visits_are_awaiting(const struct visits *visits, pid_t tid);

/*
 * Whether a thread that sleeps would go on with its system call after a stop, for the rest of its
 * time. The C library's wrappers do not mind if the register with their timeout is changed for
 * that.
 */
bool visit_is_harmless(const struct snapshot *snapshot, bool is_in_c_library);

#endif
