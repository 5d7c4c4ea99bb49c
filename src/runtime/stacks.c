#include "runtime/stacks.h"

#include "arch/inline.h"

#include <asm/errno.h>
#include <asm/unistd.h>

#define SIGNAL_SET_SIZE 8

bool unwinder_can_read(uint64_t page)
{
    /* It copies the set before it refuses the operation, and changes nothing. */
    return page && raw_system_call(__NR_rt_sigprocmask, (uint64_t)-1, page, 0, SIGNAL_SET_SIZE, 0,
                                   0) == -EINVAL;
}
