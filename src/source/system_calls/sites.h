/* Finds the `syscall` instructions of each object, and plans the hooks round them. */
#ifndef SOURCE_SYSTEM_CALLS_SITES_H
#define SOURCE_SYSTEM_CALLS_SITES_H

#include "source/system_calls/source.h"

struct module;

enum call_cover {
    COVER_NONE,  /* only the tracer can see its calls */
    COVER_ENTRY, /* a hook records the call, and has the tracer see it end */
    COVER_BOTH,
    COVER_OURS, /* it is sonde's own code, whose calls are not the program's */
};

void call_sites_plan(struct inner_source *inner, struct round *round, size_t index);
void call_sites_free(struct call_source *source);

/* How the instruction at an address is hooked. */
enum call_cover call_cover_at(const struct process *process, struct live_address instruction);

/* An instruction in it whose calls would be missed unless its threads stop at each; or 0. */
struct file_address module_find_uncovered(const struct module *module);

#endif
