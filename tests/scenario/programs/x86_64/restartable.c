/* The kernel knows a restartable sequence by its addresses, so it has to run where it is. */
#include <signal.h>
#include <string.h>
#include <sys/rseq.h>
#include <sys/time.h>

#include "check.h"

int commit(void *slot, int spins, int *total), commit_apart(void *slot, int spins, int *total);
extern const unsigned char sequence[];

static void interrupt(int number)
{
    (void)number;
}

int main(void)
{
    static const unsigned char code[] = {0x85, 0xf6, 0x75, 0xfc, 0xff, 0x02};
    const void *volatile place = sequence;
    CHECK(memcmp(place, code, sizeof code) == 0);
    struct rseq *area = (struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset);
    signal(SIGALRM, interrupt);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
    int total = 0, committed = 0;
    for (int i = 0; i < 6; i++) {
        int spins = __rseq_size && i % 2;
        committed += !commit(&area->rseq_cs, spins, &total);
        committed += !commit_apart(&area->rseq_cs, spins, &total);
    }
    CHECK(total == committed);
    return 0;
}
