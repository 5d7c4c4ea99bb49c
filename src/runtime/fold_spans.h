/*
 * Timing the spans without a key in a fold. It holds one open span for each definition, and adds
 * that up as a call when its END comes. A START inside that span, or an END without one, needs a
 * plain record, which hands the fold over; sonde then pairs them as it does any events.
 */
#ifndef RUNTIME_FOLD_SPANS_H
#define RUNTIME_FOLD_SPANS_H

#include "runtime/fold_table.h"

/* In an open fold. `key` has room for one more word. False if a plain record is needed. */
bool fold_begin_span(struct thread_block *block, const struct probe_site *site, uint64_t *key,
                     uint64_t key_words);

/* False if a plain record is needed. */
bool fold_end_span(struct thread_block *block, const struct probe_site *site);

#endif
