/* Reaches `target` through each kind of frame that is hard to unwind. */
#include "check.h"

#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>

#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static volatile int hits;

TRACED void target(void)
{
    hits++;
}

static inline __attribute__((always_inline)) void inner_inlined(void)
{
    target();
    BARRIER();
}

static inline __attribute__((always_inline)) void outer_inlined(void)
{
    inner_inlined();
    BARRIER();
}

TRACED static void large_frame(void)
{
    char bytes[65536];
    ESCAPE(bytes);
    outer_inlined();
}

TRACED static void growing_frame(size_t size)
{
    ESCAPE(alloca(size));
    large_frame();
    BARRIER();
}

TRACED static void realigned_frame(size_t size)
{
    _Alignas(64) char bytes[64];
    ESCAPE(bytes);
    ESCAPE(alloca(size));
    growing_frame(size);
    BARRIER();
}

TRACED static void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    else
        target();
    BARRIER();
}

TRACED static void handler(int number)
{
    growing_frame((size_t)number);
    BARRIER();
}

TRACED static int compare(const void *a, const void *b)
{
    target();
    return memcmp(a, b, 1);
}

TRACED static void *in_thread(void *nothing)
{
    recurse(2);
    return nothing;
}

__attribute__((noreturn)) TRACED static void leave(void)
{
    target();
    exit(0);
}

__attribute__((constructor)) TRACED static void before_main(void)
{
    target();
    BARRIER();
}

int main(void)
{
    realigned_frame(100);
    realigned_frame(5000);
    recurse(1000);

    static char other_stack[1 << 18];
    CHECK(!sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL));
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    raise(SIGUSR2);

    char letters[] = "ba";
    qsort(letters, 2, 1, compare);
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, in_thread, NULL) && !pthread_join(thread, NULL));
    leave();
}
