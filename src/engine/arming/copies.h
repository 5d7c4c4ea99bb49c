/*
 * A runtime such as V8 makes copies of some of its code (languages/language.h). It maps the file
 * again if it can: that copy is a module of its own, with the same points. Otherwise it copies the
 * bytes, with our jumps in them, and that copy is put right.
 */
#ifndef ENGINE_ARMING_COPIES_H
#define ENGINE_ARMING_COPIES_H

#include "engine/arming/tracer.h"

/* Adds a module for each new mapping of such a copy. */
void process_add_copies(struct process *process, const struct process_maps *maps);
/* Whether a copy's module still stands for what is mapped there. */
bool process_has_copy(const struct process *process, const struct process_maps *maps,
                      const struct module *copy);
/* It has just made a copy at `start`. If it copied the bytes, this takes our jumps out of them. */
void process_mend_copy(struct tracer *tracer, const struct thread *thread,
                       const struct module *original, struct live_address start);

#endif
