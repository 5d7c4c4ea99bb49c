/* What assembly code needs of runtime/fold.h, which checks these. */
#ifndef RUNTIME_FOLD_OFFSETS_H
#define RUNTIME_FOLD_OFFSETS_H

#include "runtime/layout.h"

#define FOLD_OFFSET_BITS 24
#define FOLD_HASH_TURN 29
#define FOLD_HASH_FACTOR 0x9e3779b97f4a7c15

#define FOLD_ENTRY_KIND 14
#define OPEN_ENTRY_KIND 2

#define FOLD_BASE 16
#define FOLD_TOP 64
#define FOLD_ENDED_TICKS 72
#define FOLD_FIRST_SP 80
#define FOLD_HAS_ENDED 1

/* The traits of a call, among those in the same fold. */
#define CALL_IS_OUTERMOST (1 << 16)      /* of its point */
#define CALL_IS_OUTERMOST_PAIR (1 << 17) /* of its point under the same caller */
#define CALL_IS_IN_FIRST (1 << 18)       /* inside a call of its point that has no caller here */
#define CALL_MAY_JUMP (1 << 19)          /* its entry is a RECORD_ENTER_OPEN */

#define CALLEE_TYPE 1
#define CALLEE_SIZE 32
#define CALLEE_OUTERMOST 16
#define CALLEE_FUNCTION 24

#define FRAME_START_TICKS 16
#define FRAME_INNER_NS 24
#define FRAME_TIMES 32
#define FRAME_PARENT 40
#define FRAME_CHILD 44

#define TIMES_TYPE 2
#define TIMES_SIZE 64
#define TIMES_COUNT 16
#define TIMES_TOTAL_NS 24
#define TIMES_INNER_NS 32
#define TIMES_MAX_NS 40
#define TIMES_INVERTED_MIN_NS 48

#define SPAN_TYPE 7
#define SPAN_SIZE 48
#define SPAN_START_TICKS 16
#define SPAN_TIMES 24
#define SPAN_END_TICKS 32

/* From the start of a site whose task is a struct fold_task. */
#define SITE_READING 24
#define SITE_SPAN 48

/* From the start of the block. */
#define BLOCK_INDEX (BLOCK_HEADER_SIZE + BLOCK_STACK_SIZE + BLOCK_SCRATCH_SIZE)
#define INDEX_TAG BLOCK_INDEX
#define INDEX_FOLD (BLOCK_INDEX + 8)
#define INDEX_SLOT_MASK (BLOCK_INDEX + 24)
#define INDEX_SLOTS (BLOCK_INDEX + 48)
#define INDEX_SLOT_BITS 16

#endif
