/* From the fields of an event to the slots in which a clause finds them. */
#ifndef OUTPUT_SCRIPT_INPUTS_H
#define OUTPUT_SCRIPT_INPUTS_H

#include "source/script/machine.h"

/* Gives each value that has no kind yet the one that it has in this event. Whether any got one. */
bool inputs_learn(struct event_shape *shape, const struct event *event);
/* For a program that was compiled since the shape last learned anything. */
void inputs_fill(struct script_thread *thread, const struct script_program *program,
                 const struct event_shape *shape, const struct event *event);

#endif
