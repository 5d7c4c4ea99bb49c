/* Writing a record from a probe's C code. */
#ifndef RUNTIME_RING_H
#define RUNTIME_RING_H

#include "runtime/layout.h"

#include <stdbool.h>

/*
 * A signal makes the controller abandon the C code at any instruction. Before this call has
 * written its record, the hook then runs again from its start; afterwards it does not. So a hook
 * writes at most one record, as the last thing that it does.
 *
 * `data` must be readable up to the next multiple of RECORD_SIZE past its end. False if the record
 * was dropped.
 */
bool ring_write(struct thread_block *block, uint32_t word, const void *data, uint32_t size);

#endif
