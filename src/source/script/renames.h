/* The hooks that tell threads to ask for their names again: see struct known_name. */
#ifndef SOURCE_SCRIPT_RENAMES_H
#define SOURCE_SCRIPT_RENAMES_H

#include "engine/plan/round.h"

/* Gives whether the module is a C library in which all the ways to rename a thread now have one. */
bool script_watch_renames(struct round *round, size_t module);

#endif
