/*
 * Three threads and a fork post the same made-up entries in every run, with values of many kinds.
 *
 *   bank ENTRIES
 */
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

#define CLERKS 3

enum kind {
    DEBIT = -1,
    CREDIT = 1,
    FEE
};

struct entry {
    short branch;
    bool is_late;
    char grade;
    enum kind kind;
    double rate;
};

static long entries;
static char essay[3000];

TRACED void post(int account, long amount, unsigned long serial, const char *memo,
                 const struct entry *entry)
{
    __asm__ volatile(""
                     :
                     : "r"(account), "r"(amount), "r"(serial), "r"(memo), "r"(entry)
                     : "memory");
}

static uint64_t next_random(uint64_t *state)
{
    *state = (*state * 6364136223846793005U) + 1442695040888963407U;
    return *state >> 20;
}

TRACED void forward(int desks, uint64_t *state)
{
    static const char *const memos[] = {"rent", "", "wages", "caf\xc3\xa9", essay, NULL};
    static const long extremes[] = {LONG_MAX, LONG_MIN, -1, 0};
    static const enum kind kinds[] = {DEBIT, CREDIT, FEE, (enum kind)9};
    if (desks) {
        forward(desks - 1, state);
        BARRIER();
        return;
    }
    uint64_t bits = next_random(state);
    struct entry entry = {(short)((bits % 5) - 2), bits & 32, (char)('a' + (bits % 3)),
                          kinds[(bits >> 6) % 4], (double)(bits % 7) / 10};
    long amount = (long)(next_random(state) >> (bits % 44)) * (bits & 256 ? -1 : 1);
    bool is_odd = bits % 1009 == 0;
    post((int)(bits % 13) - 6, bits % 11 ? amount : extremes[(bits >> 9) % 4],
         ULONG_MAX - next_random(state), is_odd ? (char *)8 : memos[(bits >> 12) % 6],
         is_odd ? NULL : &entry);
    BARRIER();
}

static void *clerk(void *seed)
{
    uint64_t state = (uintptr_t)seed;
    for (long i = 0; i < entries; i++) {
        forward((int)(i % 4), &state);
        if (i == entries / 10)
            usleep(5000);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    entries = atol(argv[1]);
    memset(essay, 'x', sizeof essay - 1);
    pthread_t threads[CLERKS];
    for (size_t i = 0; i < CLERKS; i++)
        CHECK(pthread_create(&threads[i], NULL, clerk, (char *)NULL + i + 1) == 0);
    clerk(NULL);
    for (size_t i = 0; i < CLERKS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    /* The parent's table is half full, and must not count for the child too. */
    pid_t child = fork();
    clerk(NULL);
    return child && waitpid(child, NULL, 0) != child;
}
