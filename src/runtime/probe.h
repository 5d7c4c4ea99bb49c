/* What the C code of a hook is given, and what it records. */
#ifndef RUNTIME_PROBE_H
#define RUNTIME_PROBE_H

#include "runtime/fetch.h"
#include "runtime/layout.h"

/* Follows a struct probe_site. The instructions of runtime/fetch.h follow in turn. */
struct probe_task {
    /* A record's data is this number and then what the instructions put. 0 for no data. */
    uint32_t reading;
    uint32_t flags;
};

/* The start of a block's scratch space. */
struct probe_scratch {
    struct fetch_thread fetch;
    uint8_t record[RECORD_MAX_DATA + RECORD_SIZE];
};

_Static_assert(sizeof(uint32_t) + FETCH_MAX_RECORD <= RECORD_MAX_DATA, "a record fits");
_Static_assert(sizeof(struct probe_scratch) <= BLOCK_SCRATCH_SIZE / 2, "the scratch fits");

#endif
