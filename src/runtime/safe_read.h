/*
 * Reading through a pointer that may be bad. A fault is no way to find out: in a thread that blocks
 * SIGSEGV the kernel resets the program's handler before a tracer hears of it. So the kernel is
 * asked first. Only a thread that asks very often, and does not block the signal, remembers the
 * answers for a moment; if such a page goes meanwhile, the controller steps over the load.
 */
#ifndef RUNTIME_SAFE_READ_H
#define RUNTIME_SAFE_READ_H

#include "arch/inline.h"
#include "base/compiler.h"
#include "base/page.h"

#define SAFE_PAGE_SLOTS 256

struct readable_page {
    uint64_t page;
    uint64_t period; /* the one in which it was found so */
};

/* All zero at first. The caller keeps the first three current. */
struct safe_reader {
    uint64_t tenant;      /* different for each thread that has had it, in the high half */
    uint64_t period;      /* the tenant, and a low half that changes every millisecond or so */
    bool no_system_calls; /* under a seccomp filter, the controller is the only guard */
    bool distrusts;       /* remembering has been found unsafe in this thread */
    uint32_t questions;   /* in the period `asked_in` */
    uint64_t asked_in;
    struct readable_page pages[SAFE_PAGE_SLOTS];
};

bool safe_ask_kernel(struct safe_reader *reader, uint64_t address);

static inline bool safe_is_known(const struct safe_reader *reader, uint64_t address,
                                 uint64_t period)
{
    uint64_t page = address >> PAGE_BITS;
    const struct readable_page *known = &reader->pages[page % SAFE_PAGE_SLOTS];
    return known->page == page && known->period == period;
}

/* The aligned word at an address. */
static ALWAYS_INLINE bool safe_read_word(struct safe_reader *reader, uint64_t address,
                                         uint64_t *out)
{
    if (!safe_is_known(reader, address, reader->period) && !safe_ask_kernel(reader, address))
        return false;
    if (guarded_load(address, out))
        return true;
    reader->distrusts = true;
    reader->pages[(address >> PAGE_BITS) % SAFE_PAGE_SLOTS].period = 0;
    return false;
}

#endif
