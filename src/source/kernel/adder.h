/* What takes events from their subscriptions, has the kernel add them up, and gives tallies. */
#ifndef SOURCE_KERNEL_ADDER_H
#define SOURCE_KERNEL_ADDER_H

#include "source/kernel/collect/arm.h"
#include "source/kernel/decode/decoder.h"

struct kernel_adder {
    const struct adder_operations *operations;
    uint64_t due; /* the time of its next tallies, which the decoder must not pass before them */
};

struct adder_operations {
    /* The second may be called while another thread is in `give`. */
    void (*start)(struct kernel_adder *adder);
    void (*stop)(struct kernel_adder *adder);
    /* Gives the decoder what has been added up since the last time, and adds to `*lost`. */
    struct sonde_error *(*give)(struct kernel_adder *adder, bool is_last, uint64_t *lost);
    void (*destroy)(struct kernel_adder *adder);
};

/* Closes the subscriptions whose events it takes. Gives NULL if it takes none. */
typedef struct kernel_adder *adder_factory(struct armed *armed, struct perf_decoder *decoder);

#endif
