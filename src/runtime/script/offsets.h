/* Where assembly code finds the parts of a struct script_thread, from the start of its block. */
#ifndef RUNTIME_SCRIPT_OFFSETS_H
#define RUNTIME_SCRIPT_OFFSETS_H

#include "runtime/layout.h"

#define SCRIPT_THREAD_OFFSET (BLOCK_HEADER_SIZE + BLOCK_STACK_SIZE + BLOCK_SCRATCH_SIZE)
#define SCRIPT_CHANGE_COUNT (SCRIPT_THREAD_OFFSET + 136)
#define SCRIPT_CHANGES (SCRIPT_THREAD_OFFSET + 2048)

#endif
