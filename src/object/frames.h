/* What the unwind and exception tables say about control flow. */
#ifndef OBJECT_FRAMES_H
#define OBJECT_FRAMES_H

#include "object/eh_frame.h"
#include "object/object.h"

/*
 * Whether the stack at an address is as it is at a function's first instruction. Where the tables
 * are silent, `*known` and the result are both false.
 */
bool object_frame_is_empty_at(struct object *object, struct file_address address, bool *known);

/* Whether the tables say that there is no return address, as in _start and a new thread. */
bool object_frame_is_outermost_at(struct object *object, struct file_address address);

typedef void landing_pad_visitor(void *data, struct file_address pad);

/*
 * Every address at which an exception can resume, in no order and perhaps more than once. False
 * if some table could not be read, so that there may be others.
 */
bool object_each_landing_pad(struct object *object, landing_pad_visitor *visit, void *data);
/* The same for the table of one function. */
bool exception_table_each_pad(struct placed_bytes table, const struct fde *fde,
                              landing_pad_visitor *visit, void *data);

#endif
