/* The handler checks where each fault was, and then does what argv[1] says: mend, skip or divert.
 */
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "check.h"

int load_first(int *), load_last(int *), divide(int, int), illegal(void), recovery(void);

enum {
    FAULTING_LENGTH = 2
};

static enum {
    MEND,
    SKIP,
    DIVERT
} action;
static char *volatile expected;
static volatile int faults;
static int *page;

static void on_fault(int number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    CHECK((char *)registers[REG_RIP] == expected);
    CHECK(info->si_addr == (number == SIGSEGV ? (void *)page : expected));
    faults++;
    if (action == MEND) {
        CHECK(mprotect(page, 4096, PROT_READ) == 0);
    } else if (action == SKIP) {
        registers[REG_RIP] += FAULTING_LENGTH;
        registers[REG_RAX] = 40;
    } else {
        registers[REG_RIP] = (greg_t)recovery;
    }
}

static void expect_fault(void *function, int offset)
{
    expected = (char *)function + offset;
    CHECK(mprotect(page, 4096, PROT_NONE) == 0);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    action = !strcmp(argv[1], "mend") ? MEND : !strcmp(argv[1], "skip") ? SKIP : DIVERT;
    page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct sigaction handler = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &handler, NULL);
    sigaction(SIGFPE, &handler, NULL);
    sigaction(SIGILL, &handler, NULL);

    for (int i = 0; i < 3; i++) {
        expect_fault(load_first, 0);
        CHECK(load_first(page) == ((int[]){2, 42, -1})[action]);
        expect_fault(load_last, 12);
        CHECK(load_last(page) == ((int[]){11, 40, -1})[action]);
        if (action == MEND)
            continue;
        expect_fault(divide, 3);
        CHECK(divide(1, 0) == (action == SKIP ? 40 : -1));
        expect_fault(illegal, 2);
        CHECK(illegal() == (action == SKIP ? 41 : -1));
    }
    CHECK(faults == (action == MEND ? 6 : 12));
    return 0;
}
