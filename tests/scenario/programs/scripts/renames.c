/* Gives a busy thread another name in each of three ways, and passes work() the name that it has.
 */
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "check.h"

static char name[16];

TRACED void work(const char *expected)
{
    __asm__ volatile("" ::"r"(expected) : "memory");
}

static void *rename_other(void *thread)
{
    CHECK(pthread_setname_np(*(pthread_t *)thread, name) == 0);
    return NULL;
}

int main(void)
{
    pthread_t self = pthread_self(), other;
    for (int round = 0; round < 300; round++) {
        snprintf(name, sizeof name, "name-%d", round);
        if (round % 3 == 0)
            CHECK(prctl(PR_SET_NAME, name) == 0);
        else if (round % 3 == 1)
            CHECK(syscall(SYS_prctl, PR_SET_NAME, name) == 0);
        else
            CHECK(pthread_create(&other, NULL, rename_other, &self) == 0 &&
                  pthread_join(other, NULL) == 0);
        for (int i = 0; i < 100; i++)
            work(name);
    }
    return 0;
}
