/* From the records of system calls, to events and to what listeners hear. On the reader's side. */
#ifndef SOURCE_SYSTEM_CALLS_RECORDS_H
#define SOURCE_SYSTEM_CALLS_RECORDS_H

#include "source/system_calls/source.h"

/* These are operations of engine/program/inner_source.h. */
bool call_records_interpret(struct inner_source *inner, struct interpreter *interpreter,
                            const struct lane *lane, uint32_t word, struct cursor data);
void call_records_see_gap(struct inner_source *inner, struct interpreter *interpreter,
                          const struct lane *lane);
void call_records_open_window(struct inner_source *inner, struct interpreter *interpreter);
void call_records_end_lane(struct inner_source *inner, const struct lane *lane);

void call_records_end_image(struct inner_source *inner, const struct image *image);
void call_records_free(struct call_source *source);

#endif
