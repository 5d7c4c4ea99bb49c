/*
 * Some JITs write their names only as they exit, or through a large buffer. Where a run's consumer
 * shows nothing before the end, such code gets a frame that is only a promise. The run holds its
 * events back from the first promise on, and gives them their names at its end.
 */
#ifndef UNWIND_LATE_NAMES_H
#define UNWIND_LATE_NAMES_H

#include "stream/event.h"
#include "unwind/jit_map.h"

struct late_names;

struct late_names *late_names_new(struct catalog *catalog);
void late_names_free(struct late_names *late);

/* Until this is called, no promise is made. */
void late_names_allow(struct late_names *late);

/* For any thread: a frame for an instruction that the map may name later; or 0. Accepts NULL. */
uint32_t late_names_promise(struct late_names *late, const struct jit_map *map, pid_t pid,
                            struct live_address address);

/* Takes the events of a batch away, if promises have been made. */
void late_names_hold(struct late_names *late, struct batch *batch);
/* Gives some of the events that were held, if it is time. They are borrowed until the next call. */
bool late_names_give(struct late_names *late, struct batch *out);

#endif
