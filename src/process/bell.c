#include "process/bell.h"

#include "arch/inline.h"
#include "base/clock.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* futex_waitv, which older headers lack. */
enum {
    WAIT_FOR_ANY = 449,
    MOST_WAITED = 128,
    WORD_OF_32_BITS = 2
};

struct waited {
    uint64_t value;
    uint64_t address;
    uint32_t flags;
    uint32_t reserved;
};

enum {
    STACK_SIZE = 32768
};

/* A thread under a seccomp filter sets its word without a wake-up. */
#define CHECK_NS (20 * NS_PER_MS)
#define POLL_NS NS_PER_MS

/* The child shares the tracer's memory and errno, so it calls nothing in libc. */
#define CHILD_CODE __attribute__((no_sanitize("address", "undefined")))

CHILD_CODE static bool wait_for_any(const struct bell *bell)
{
    struct waited waited[MOST_WAITED];
    if (bell->word_count > MOST_WAITED)
        return false;
    for (size_t i = 0; i < bell->word_count; i++)
        waited[i] = (struct waited){0, (uintptr_t)bell->words[i], WORD_OF_32_BITS, 0};
    struct timespec until = {0};
    raw_system_call(SYS_clock_gettime, CLOCK_MONOTONIC, (uintptr_t)&until, 0, 0, 0, 0);
    until =
        timespec_of((uint64_t)until.tv_sec * NS_PER_SECOND + (uint64_t)until.tv_nsec + CHECK_NS);
    long result = raw_system_call(WAIT_FOR_ANY, (uintptr_t)waited, bell->word_count, 0,
                                  (uintptr_t)&until, CLOCK_MONOTONIC, 0);
    return result >= 0 || result == -EAGAIN || result == -ETIMEDOUT || result == -EINTR;
}

CHILD_CODE static int watch(void *data)
{
    const struct bell *bell = data;
    raw_system_call(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0, 0);
    raw_system_call(SYS_prctl, PR_SET_NAME, (uintptr_t) "sonde-bell", 0, 0, 0, 0);
    while (raw_system_call(SYS_getppid, 0, 0, 0, 0, 0, 0) == bell->owner) {
        for (size_t i = 0; i < bell->word_count; i++)
            if (*bell->words[i])
                return 0;
        const struct timespec pause = {.tv_nsec = POLL_NS};
        if (!wait_for_any(bell))
            raw_system_call(SYS_futex, (uintptr_t)bell->words[bell->word_count - 1], FUTEX_WAIT, 0,
                            (uintptr_t)&pause, 0, 0);
    }
    return 0;
}

bool bell_set(struct bell *bell, volatile uint32_t *const *words, size_t count)
{
    *bell = (struct bell){
        .owner = getpid(),
        .stack = memory_resize(NULL, STACK_SIZE, 1),
        .words = memory_copy(words, count * sizeof *words),
        .word_count = count,
    };
    bell->pid = clone(watch, (char *)bell->stack + STACK_SIZE, CLONE_VM | CLONE_FILES, bell);
    if (bell->pid > 0)
        return true;
    int cause = errno;
    bell_cancel(bell);
    errno = cause;
    return false;
}

void bell_cancel(struct bell *bell)
{
    if (bell->pid > 0) {
        kill(bell->pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(bell->pid, NULL, __WALL));
    }
    free(bell->stack);
    free(bell->words);
    *bell = (struct bell){0};
}

void futex_wake_all(volatile uint32_t *word)
{
    raw_system_call(SYS_futex, (uintptr_t)word, FUTEX_WAKE, INT_MAX, 0, 0, 0);
}

void bell_ring(volatile uint32_t *word)
{
    __atomic_store_n(word, 1, __ATOMIC_SEQ_CST);
    futex_wake_all(word);
}
