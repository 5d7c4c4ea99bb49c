/* What a hit of a kprobe or a uprobe becomes: an event, one end of a call, or just a count. */
#ifndef SOURCE_KERNEL_PROBES_HITS_H
#define SOURCE_KERNEL_PROBES_HITS_H

#include "source/kernel/decode/decoder.h"
#include "source/kernel/probes/fetch.h"

/* One probe in the kernel's list. */
struct kernel_site {
    uint32_t point;
    struct fetch_list fetches;
    const struct fetch_program *program; /* or NULL */
    /* An entry is remembered if its return needs it: for a call, a duration or an entry value. */
    bool is_remembered;
    const struct kernel_site *entry; /* of a return that needs it; else NULL */
    bool is_call;
    bool is_silent;
    bool in_kernel;
    bool needs_records; /* a plain count of its hits would be wrong */
};

/* Whether a thread is in a call whose entry was a hit of this site. */
bool kernel_site_is_open(const struct kernel_site *entry, const struct seen_thread *thread);

extern const struct probe_handler kernel_probe_handler;

#endif
