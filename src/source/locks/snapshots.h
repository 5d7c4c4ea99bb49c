/*
 * What threads are doing as sonde attaches. One that waits for a lock has passed no hook, and one
 * that holds a lock may never pass one, so the tracer copies each stack for the reader to unwind.
 */
#ifndef SOURCE_LOCKS_SNAPSHOTS_H
#define SOURCE_LOCKS_SNAPSHOTS_H

#include "source/locks/lock_source.h"

/* For the tracer, while the lane's thread is held. It does nothing once the run has begun. */
void snapshot_take(struct lock_source *source, const struct lane *lane);

/* For the reader, as the run begins. The threads are still held, so it does nothing slow. */
void snapshots_begin(struct lock_source *source);
/* Due before any record after that: starts the waits that are under way, and fills in
 * `first_stacks`. */
void snapshots_read(struct lock_source *source);
/* For a lane that has ended, perhaps before the run began. */
void snapshots_forget(struct lock_source *source, const struct lane *lane);
void snapshots_free(struct lock_source *source);

#endif
