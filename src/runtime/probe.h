/* What the C code of a hook is given, and what it records. */
#ifndef RUNTIME_PROBE_H
#define RUNTIME_PROBE_H

#include "runtime/fetch.h"
#include "runtime/stacks.h"

/* Follows a struct probe_site. The instructions of runtime/fetch.h follow in turn. */
struct probe_task {
    /*
     * A record's data is this number and then what the instructions put; 0 for no data. A stack
     * note may follow, and then its size in 16 bits.
     */
    uint32_t reading;
    uint32_t flags;
    uint64_t bias; /* of the probe's object; a tail call may return from another */
};

/* A record's whole data, in place of that, when its condition could not be evaluated. */
#define READING_UNDECIDED UINT32_MAX

enum probe_task_flag {
    TASK_UNWINDS = 1 << 0,
    TASK_HAS_EMPTY_FRAME = 1 << 1, /* at an entry or a return */
};

/* The start of a block's scratch space. */
struct probe_scratch {
    struct fetch_thread fetch;
    uint8_t record[RECORD_MAX_DATA + RECORD_SIZE];
};

_Static_assert(sizeof(uint64_t) + STACK_NOTE_MAX_SIZE + FETCH_MAX_RECORD <= RECORD_MAX_DATA,
               "a record fits");
_Static_assert(sizeof(struct probe_scratch) <= BLOCK_SCRATCH_SIZE / 2, "the scratch fits");

#endif
