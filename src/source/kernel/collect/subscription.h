/* One event, open on every task and CPU of the target. */
#ifndef SOURCE_KERNEL_COLLECT_SUBSCRIPTION_H
#define SOURCE_KERNEL_COLLECT_SUBSCRIPTION_H

#include "source/kernel/collect/rings.h"
#include "source/kernel/collect/target.h"
#include "source/kernel/events/event.h"

enum delivery {
    DELIVERY_COUNT, /* read when it is wanted */
    DELIVERY_RECORDS,
    DELIVERY_SIDE_BAND, /* names, mappings, forks and exits */
};

struct reading {
    uint64_t count;
    uint64_t enabled_ns;
    uint64_t running_ns;
    uint64_t lost;
};

struct subscription {
    struct channel channel;
    enum delivery delivery;
    struct kernel_event *event;        /* NULL for one that serves the others */
    const struct subscription *leader; /* of its group, or NULL */
    struct subscription *witnessed;    /* the probe whose hits it counts, or NULL */
    VECTOR(int) descriptors;           /* by task, then by CPU; -1 where it is not open */
    struct reading reported;
    bool misses_kernel; /* for want of privilege, and that makes a difference */
};

/* After a failure it is closed. `*is_mistake` tells a wrong request from one that is not met. */
struct sonde_error *subscription_open(struct subscription *subscription,
                                      const struct target *target, struct rings *rings,
                                      bool *is_mistake);
void subscription_close(struct subscription *subscription);

static inline bool subscription_is_open(const struct subscription *subscription)
{
    return subscription->descriptors.count > 0;
}

void subscription_enable(const struct subscription *subscription, bool enable);

/* The sum over all descriptors since the last call. */
struct reading subscription_read(struct subscription *subscription);

#endif
