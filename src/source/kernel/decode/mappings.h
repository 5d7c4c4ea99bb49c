/* The code that a running process has mapped. */
#ifndef SOURCE_KERNEL_DECODE_MAPPINGS_H
#define SOURCE_KERNEL_DECODE_MAPPINGS_H

#include "unwind/space.h"

struct code_mappings {
    struct code_mapping *items;
    size_t count;
    size_t capacity;
    char *text; /* which the paths point into */
};

/* Empty if the process is gone, or is not ours to look at. */
struct code_mappings code_mappings_read(pid_t pid);
void code_mappings_free(struct code_mappings *mappings);

#define SCOPED_CODE_MAPPINGS SCOPED(code_mappings_free) struct code_mappings

#endif
