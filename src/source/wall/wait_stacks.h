/*
 * Stacks for `--off-cpu` without privileges. The kernel then tells when each thread leaves its CPU
 * and returns, but not where it is. So a sampler reads the stack of each thread that it finds
 * asleep, and the departures are held back until it has had its turn.
 */
#ifndef SOURCE_WALL_WAIT_STACKS_H
#define SOURCE_WALL_WAIT_STACKS_H

#include "source/source.h"

/* Takes the source of the switches, and is to be read in the background as that would be. */
struct source *source_with_wait_stacks(struct source *inner, const struct run_setup *setup);

#endif
