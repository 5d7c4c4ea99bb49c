/* Records that carry a probe's values, and the calls that hold on to them until they end. */
#ifndef ENGINE_READER_VALUES_H
#define ENGINE_READER_VALUES_H

#include "engine/reader/records.h"

/* For a point, the entry of a call or its result. `data` starts with the reading's number. */
void interpret_values(struct interpreter *interpreter, const struct lane *lane, uint32_t word,
                      uint64_t sp, struct cursor data);

/* The part of that which begins a call. `data` is only the values. */
void interpret_entry(struct interpreter *interpreter, const struct lane *lane, uint32_t word,
                     uint64_t sp, const struct reading *reading, uint32_t callers,
                     struct cursor data);

/*
 * For an inner source's call. It keeps the stack and the payload for an exit that the engine may
 * make, as after a longjmp, and some bytes for the source itself.
 */
void call_keep(struct begun_call *call, uint32_t stack, struct cursor payload, struct cursor own);

/* What call_keep was given. False for any other call. Borrowed until the call's values are freed.
 */
bool call_kept(const struct begun_call *call, uint32_t *stack, struct cursor *payload,
               struct cursor *own);

#endif
