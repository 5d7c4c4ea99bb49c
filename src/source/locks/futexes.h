/*
 * Sleeps on futexes, for the locks that are not the C library's: Rust's, those inside glibc and
 * inside Go's runtime, and a program's own. They have waiters, but no holds and no holders.
 */
#ifndef SOURCE_LOCKS_FUTEXES_H
#define SOURCE_LOCKS_FUTEXES_H

#include "source/locks/lock_source.h"

void futexes_listen(struct lock_source *source, struct inner_sources *sources);

#endif
