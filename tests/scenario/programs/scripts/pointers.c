/*
 * pointers WAY COUNT: hands work() addresses that cannot be read, or that can only sometimes. Each
 * word that can be read is 7. It checks that its own handler for SIGSEGV stays and never runs.
 *
 *   bad        NULL, a page without access, one that is not mapped, a kernel's address, in turn
 *   blocked    the same with every signal blocked
 *   vanishing  one page, which it takes away for one call in each 5,000, and then has again
 *   racing     one page, which another thread keeps taking away and giving back
 */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"

enum {
    PAGE = 4096
};

static long *page;
static atomic_bool is_done;

TRACED void work(const void *address)
{
    __asm__ volatile("" ::"r"(address) : "memory");
}

static void on_fault(int number)
{
    _exit(number);
}

static void allow(int access)
{
    CHECK(mprotect(page, PAGE, access) == 0);
}

static void *flicker(void *unused)
{
    while (!is_done) {
        allow(PROT_NONE);
        allow(PROT_READ);
        usleep(100);
    }
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    long count = atol(argv[2]), bad = 0;
    signal(SIGSEGV, on_fault);
    page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *page = 7;
    if (strcmp(argv[1], "vanishing") == 0) {
        for (long i = 1; i <= count; i++) {
            if (i % 5000 == 0)
                allow(PROT_NONE);
            work(page);
            if (i % 5000 == 0)
                allow(PROT_READ), bad++;
        }
    } else if (strcmp(argv[1], "racing") == 0) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, flicker, NULL) == 0);
        for (long i = 0; i < count; i++)
            work(page);
        is_done = 1;
        pthread_join(thread, NULL);
    } else {
        sigset_t all;
        sigfillset(&all);
        CHECK(strcmp(argv[1], "blocked") != 0 || sigprocmask(SIG_BLOCK, &all, NULL) == 0);
        allow(PROT_NONE);
        const void *addresses[] = {NULL, page, (void *)0x7000, (void *)-8L};
        for (; bad < count; bad++)
            work(addresses[bad % 4]);
    }
    CHECK(signal(SIGSEGV, SIG_DFL) == on_fault);
    printf("bad=%ld\n", bad);
    return 0;
}
