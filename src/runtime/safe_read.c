#include "runtime/safe_read.h"

#include <asm/errno.h>
#include <asm/unistd.h>

enum {
    QUESTIONS_BEFORE_REMEMBERING = 48,
    SIGNAL_SET_SIZE = 8,
    FAULT_SIGNALS = 1 << (7 - 1) | 1 << (11 - 1), /* SIGBUS and SIGSEGV */
};

static bool blocks_faults(void)
{
    uint64_t blocked = FAULT_SIGNALS;
    raw_system_call(__NR_rt_sigprocmask, 0, 0, (uint64_t)&blocked, SIGNAL_SET_SIZE, 0, 0);
    return blocked & FAULT_SIGNALS;
}

bool safe_ask_kernel(struct safe_reader *reader, uint64_t address)
{
    uint64_t page = address >> PAGE_BITS;
    if (!page)
        return false;
    if (reader->no_system_calls)
        return true;
    /* It copies the set before it refuses the operation, and changes nothing. */
    if (raw_system_call(__NR_rt_sigprocmask, (uint64_t)-1, address, 0, SIGNAL_SET_SIZE, 0, 0) !=
        -EINVAL)
        return false;

    if (reader->asked_in != reader->period) {
        reader->asked_in = reader->period;
        reader->questions = 0;
    }
    if (++reader->questions == QUESTIONS_BEFORE_REMEMBERING)
        reader->distrusts |= blocks_faults();
    if (reader->questions >= QUESTIONS_BEFORE_REMEMBERING && !reader->distrusts)
        reader->pages[page % SAFE_PAGE_SLOTS] = (struct readable_page){page, reader->period};
    return true;
}
