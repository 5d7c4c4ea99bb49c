/* Each address space has its own type, so that mixing them does not compile. */
#ifndef BASE_ADDRESS_H
#define BASE_ADDRESS_H

#include <stdint.h>

/* As nm prints it. */
struct file_address {
    uint64_t value;
};

/* In the running process. */
struct live_address {
    uint64_t value;
};

#define FILE_ADDRESS(number) ((struct file_address){number})
#define LIVE_ADDRESS(number) ((struct live_address){number})

/* `bias` is how far the loader moved the object. */
static inline struct live_address address_to_live(struct file_address address, uint64_t bias)
{
    return LIVE_ADDRESS(address.value + bias);
}

static inline struct file_address address_to_file(struct live_address address, uint64_t bias)
{
    return FILE_ADDRESS(address.value - bias);
}

#endif
