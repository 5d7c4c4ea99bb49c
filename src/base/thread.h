/* The library's own threads. */
#ifndef BASE_THREAD_H
#define BASE_THREAD_H

#include "base/error.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>

/* It blocks every signal, so that those of the process go to the caller's own threads. */
static inline struct sonde_error *thread_start(pthread_t *out, void *(*run)(void *), void *data)
{
    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    int failure = pthread_create(out, NULL, run, data);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    errno = failure;
    return failure ? error_from_errno("cannot start a thread") : NULL;
}

#endif
