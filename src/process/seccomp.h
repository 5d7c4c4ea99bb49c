/* Asking a thread's seccomp filters about a system call, without making it. */
#ifndef PROCESS_SECCOMP_H
#define PROCESS_SECCOMP_H

#include "arch/registers.h"
#include "base/pool.h"
#include "process/memory.h"

#include <linux/filter.h>

/* A list, newest first, which never changes. NULL is the empty one. */
struct filter {
    const struct filter *older;
    unsigned count; /* with the older ones, as is the next */
    unsigned total_length;
    uint16_t length;
    struct sock_filter code[];
};

/* With the filter that a thread is about to install from `program`, if that can be read. */
const struct filter *filter_read(struct pool *pool, const struct filter *older,
                                 const struct memory *memory, struct live_address program);

/* All those of a stopped thread. The kernel tells only a privileged tracer. */
const struct filter *filter_fetch(struct pool *pool, pid_t tid);

/*
 * Whether the filters that sonde is under itself, and that its targets share, let a call be made or
 * fail, rather than kill. They cannot be read, so a child tries it, once.
 */
bool filter_spares_us(long number);

/* Those too. */
bool filter_allows(const struct filter *filter, long number,
                   const uint64_t arguments[SYSTEM_CALL_ARGUMENTS], struct live_address pc);

#define FILTER_ALLOWS(filter, number, ...)                                              \
    filter_allows(filter, number, (const uint64_t[SYSTEM_CALL_ARGUMENTS]){__VA_ARGS__}, \
                  LIVE_ADDRESS(0))

static inline unsigned filter_count(const struct filter *filter)
{
    return filter ? filter->count : 0;
}

#endif
