/* Threads that keep the name which their creator had at the time, or take another as they end. */
#include <pthread.h>
#include <sys/prctl.h>

#include "check.h"

TRACED void *work(void *last_name)
{
    if (last_name)
        CHECK(prctl(PR_SET_NAME, last_name) == 0);
    return NULL;
}

int main(void)
{
    for (int i = 0; i < 100; i++) {
        char name[16];
        snprintf(name, sizeof name, "thread-%d", i);
        CHECK(prctl(PR_SET_NAME, i % 2 ? name : "creator") == 0);
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, work, i % 2 ? NULL : name) == 0);
        CHECK(prctl(PR_SET_NAME, "main") == 0 && pthread_join(thread, NULL) == 0);
    }
    return 0;
}
