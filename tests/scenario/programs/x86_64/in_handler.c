/*
 * Waits for a line in the handler of a fault three bytes into `divide`, and then returns there.
 * argv[1] says where that leaves the signal's frame, seen from the stack pointer.
 */
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <ucontext.h>

#include "check.h"

enum {
    PAGE = 4096,
    STACK = 64 * PAGE,
    INSTALL_GUARD = 102 /* for madvise, from Linux 6.13 */
};

int divide(int, int);

static const char *place;

static int is(const char *name)
{
    return strcmp(place, name) == 0;
}

static char *map(size_t size)
{
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

static void wait_for_line(void)
{
    char line[8];
    CHECK(puts("ready") >= 0 && fgets(line, sizeof line, stdin));
}

static void wait_in_handler(int number)
{
    (void)number;
    wait_for_line();
}

TRACED static void wait_below(size_t size, int protection)
{
    char room[size];
    char *page = room + size / 2 - (unsigned long)(room + size / 2) % PAGE;
    memset(room, 0, size);
    CHECK(mprotect(page, PAGE, protection) == 0);
    wait_for_line();
    CHECK(mprotect(page, PAGE, PROT_READ | PROT_WRITE) == 0);
}

static void wait_on_signal_stack(void)
{
    CHECK(sigaltstack(&(stack_t){.ss_sp = map(STACK), .ss_size = STACK}, NULL) == 0);
    struct sigaction action = {.sa_handler = wait_in_handler, .sa_flags = SA_ONSTACK};
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0 && raise(SIGUSR1) == 0);
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    if (is("far"))
        wait_below(3 << 20, PROT_READ | PROT_WRITE);
    else if (is("in_another_mapping"))
        wait_below(8 * PAGE, PROT_READ);
    else if (is("on_another_stack"))
        wait_on_signal_stack();
    else
        wait_for_line();
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_RSI] = 2;
}

static void *run(void *unused)
{
    CHECK(divide(14, 0) == 7 && divide(15, 5) == 3);
    return unused;
}

/* As glibc 2.42 lays stacks out: the next one's guard page is a hole in the same mapping. */
static void run_below_guard(void)
{
    char *stacks = map(2 * STACK);
    madvise(stacks + STACK, PAGE, INSTALL_GUARD);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstack(&attributes, stacks, STACK) == 0);
    CHECK(pthread_create(&thread, &attributes, run, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    place = argv[1];
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    setlinebuf(stdout);
    sigaction(SIGFPE, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
    if (is("below_a_guard_page"))
        run_below_guard();
    else
        run(NULL);
    puts("done");
    CHECK(getchar() == EOF);
    return 0;
}
