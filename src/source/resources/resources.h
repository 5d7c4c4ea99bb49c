/* The events fds and mmap, which listen to the system calls that change descriptors and mappings.
 */
#ifndef SOURCE_RESOURCES_RESOURCES_H
#define SOURCE_RESOURCES_RESOURCES_H

#include "engine/program/inner_source.h"
#include "target/setup.h"

/* Each does nothing if the run lacks its event. */
struct sonde_error *descriptors_add_source(const struct run_setup *setup,
                                           struct inner_sources *sources);
struct sonde_error *mappings_add_source(const struct run_setup *setup,
                                        struct inner_sources *sources);

#endif
