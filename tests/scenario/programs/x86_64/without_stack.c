/* A thread waits for a byte with its stack pointer in memory that is not mapped. */
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "check.h"

static volatile char has_left_stack;

TRACED long work(long value)
{
    return value + 1;
}

static void *wait_for_byte(void *unused)
{
    char byte;
    long result = SYS_read, nowhere = 1L << 40;
    __asm__ volatile("xchg %%rsp, %1; movb $1, %2; syscall; xchg %%rsp, %1"
                     : "+a"(result), "+b"(nowhere), "=m"(has_left_stack)
                     : "D"(0), "S"(&byte), "d"(1)
                     : "rcx", "r11", "memory");
    CHECK(work(result) == 1);
    return unused;
}

int main(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    setlinebuf(stdout);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, wait_for_byte, NULL) == 0);
    while (!has_left_stack)
        sched_yield();
    puts("ready");
    return pthread_join(thread, NULL);
}
