/* The tracer's thread: it attaches, serves events until the run ends, and lets the targets go. */
#ifndef ENGINE_ENGINE_H
#define ENGINE_ENGINE_H

#include "engine/changes.h"

struct engine {
    struct tracer tracer;
    struct handover handover;      /* to the reader */
    struct change *_Atomic change; /* that another thread asks for; it then rings the summons */
    pid_list survivors;            /* a process for each thread that was let go at the end */
};

/* In place, since its parts point at each other. Takes the definitions. */
void engine_init(struct engine *engine, const struct run_setup *setup,
                 struct definitions definitions);
void engine_free(struct engine *engine);

/* The body of the thread, which takes a `struct engine`. */
void *engine_main(void *data);

#endif
