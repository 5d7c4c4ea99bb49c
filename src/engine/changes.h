/* Adds and removes probes while the targets run. */
#ifndef ENGINE_CHANGES_H
#define ENGINE_CHANGES_H

#include "engine/arming/tracer.h"

/* A definition to add, or else points to remove. */
struct change {
    const char *definition;
    const uint32_t *points;
    size_t point_count;
    struct sonde_error *error;
    size_t removed;
    bool done;
};

/* Holds each process in turn, and sets the change's `error` or `removed`. */
void tracer_make_change(struct tracer *tracer, struct change *change);

#endif
