/*
 * starter threads COUNT: starts that many threads, one after the other, which each call work().
 * starter execs COUNT: becomes itself that many times over.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

__attribute__((noipa)) void *work(void *argument)
{
    __asm__ volatile("nop; nop; nop; nop; nop");
    return argument;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long count = strtol(argv[2], NULL, 10);
    if (strcmp(argv[1], "execs") == 0 && count) {
        char rest[32];
        (void)snprintf(rest, sizeof rest, "%ld", count - 1);
        return execl(argv[0], argv[0], argv[1], rest, NULL);
    }
    for (pthread_t thread; count--; pthread_join(thread, NULL))
        pthread_create(&thread, NULL, work, NULL);
    return 0;
}
