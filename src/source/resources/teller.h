/* Makes the events of one resource, for the listener that finds them. */
#ifndef SOURCE_RESOURCES_TELLER_H
#define SOURCE_RESOURCES_TELLER_H

#include "source/system_calls/listener.h"
#include "stream/allocation.h"

struct teller {
    const struct run_setup *setup;
    enum resource resource;
    uint32_t type;
    uint32_t process_point;
    struct map points;      /* by the address of an op's name */
    VECTOR(uint32_t) ended; /* a context of each process that has ended and is yet to be told of */
};

/* A process's part in the events. All zero is that of one which has had none. */
struct told_process {
    uint32_t first_context;
    bool inherits; /* descriptors from before a fork or an attach */
};

struct sonde_error *teller_init(struct teller *teller, const struct run_setup *setup,
                                enum resource resource);
void teller_free(struct teller *teller);

/* The mode of a call whose events need a stack for the report, or have one only on request. */
unsigned teller_mode(const struct teller *teller, bool needs_stack);

/* `op` must outlive the teller. `heard` may lack its call. */
void teller_add(struct teller *teller, struct told_process *process, const struct heard_call *heard,
                const char *op, struct holding_event event);

void teller_end_process(struct teller *teller, const struct told_process *process);

#endif
