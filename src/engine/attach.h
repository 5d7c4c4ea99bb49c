/* Arms a process that is running. It is planned for first, and stopped only to be written to. */
#ifndef ENGINE_ATTACH_H
#define ENGINE_ATTACH_H

#include "engine/arming/tracer.h"

/* Attaches to the run's targets. Leaves the last one held, and retained in `*held`, even on
 * failure. */
struct sonde_error *tracer_attach(struct tracer *tracer, struct process **held);

#endif
