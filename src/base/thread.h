/* The library's own threads. */
#ifndef BASE_THREAD_H
#define BASE_THREAD_H

#include "base/error.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>

/* Whatever `ulimit -s` says. libdw alone takes a few hundred KiB. */
#define THREAD_STACK_SIZE ((size_t)4 << 20)

/* That this process may run on. */
static inline size_t core_count(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
}

/* It blocks every signal, so that those of the process go to the caller's own threads. */
static inline struct sonde_error *thread_start(pthread_t *out, void *(*run)(void *), void *data)
{
    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
    int failure = pthread_create(out, &attributes, run, data);
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    errno = failure;
    return failure ? error_from_errno("cannot start a thread") : NULL;
}

#endif
