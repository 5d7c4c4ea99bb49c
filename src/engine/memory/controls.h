/*
 * Tells the traced programs whether sonde is still alive. Each family of processes has a control
 * page with a robust futex, which the kernel marks when the thread of sonde that holds it ends.
 */
#ifndef ENGINE_MEMORY_CONTROLS_H
#define ENGINE_MEMORY_CONTROLS_H

#include "engine/memory/blocks.h"
#include "process/bell.h"
#include "stream/catalog.h"

struct controls {
    struct catalog *catalog;
    VECTOR(struct slab *) slabs;     /* the first of each family, which has its control page */
    VECTOR(struct warden *) wardens; /* the threads that hold the futexes; the tracer is first */
    struct bell bell; /* watches the pages' doorbells, so it is cancelled at a change */
};

/* For the tracer's thread, on a zeroed struct. */
void controls_begin(struct controls *controls, struct catalog *catalog);
/* Takes the first slab of a process. */
void controls_add(struct controls *controls, struct slab *slab);
/* Marks the slab's page as if sonde had died, so that the hooks go quiet. */
void controls_remove(struct controls *controls, struct slab *slab);
/* Due once every slab has been removed. */
void controls_end(struct controls *controls);

#endif
