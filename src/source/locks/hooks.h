/* Hooks on the functions of locks: at each entry, and at the returns of those that take one. */
#ifndef SOURCE_LOCKS_HOOKS_H
#define SOURCE_LOCKS_HOOKS_H

#include "engine/program/inner_source.h"

void locks_plan_module(struct inner_source *inner, struct round *round, size_t index);

#endif
