/* Computes a probe's condition and fields from what the kernel fetched. */
#ifndef SOURCE_KERNEL_PROBES_EVALUATE_H
#define SOURCE_KERNEL_PROBES_EVALUATE_H

#include "source/kernel/decode/tracepoint.h"
#include "source/kernel/probes/fetch.h"

struct fetched {
    const struct fetch_list *list;
    const struct tracepoint_format *format; /* a field for each item, and LAST_STRING */
    struct cursor raw;
    const struct fetched *entry; /* at a return, what was fetched at the entry; else NULL */
    uint64_t duration;
    const char *comm;
    bool in_kernel;
    struct kernel_symbols *symbols;
    struct cursor entry_payload; /* at a return, the fields that were taken at the entry */
};

enum verdict {
    VERDICT_FALSE,
    VERDICT_TRUE,
    VERDICT_UNDECIDED, /* the condition needs a value that cannot be had */
};

/* Whether a string was given no room at all, so that it reads as a fault. */
bool fetched_lacks_strings(const struct fetched *fetched);

/* Appends the fields if the condition is true. */
enum verdict fetched_write(const struct fetched *fetched, const struct fetch_program *program,
                           struct buffer *payload);

#endif
