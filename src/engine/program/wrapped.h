/*
 * A command is often a wrapper, as in `sh -c ./app`, `env A=1 ./app` or `./start.sh`. A name that
 * it lacks is then no typing mistake, if the program that it is going to start has that name.
 */
#ifndef ENGINE_PROGRAM_WRAPPED_H
#define ENGINE_PROGRAM_WRAPPED_H

#include "spec/probe.h"
#include "target/setup.h"

/* Looks in each program that a word of the command names, or a word of a script among those. */
bool wrapped_program_has(const struct run_setup *setup, const struct probe *probe);

#endif
