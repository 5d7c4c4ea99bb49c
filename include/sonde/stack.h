/* Where every thread of a running process is now, and what it waits for. */
#ifndef SONDE_STACK_H
#define SONDE_STACK_H

#include <sonde/error.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sonde_stack_options {
    size_t size;       /* set to sizeof(struct sonde_stack_options) */
    const pid_t *pids; /* ended by 0 */
    bool descendants;  /* also the processes below those */
    bool locals;       /* the parameters and local variables of each frame */
    bool json;
    /* Optional: told of whatever is missing from the answer. The JSON has the same texts. */
    void (*warn)(void *data, const char *text);
    void *data;
    bool native; /* without the frames of Python */
};

/*
 * Prints the stacks, the locks that are waited for, and any deadlock. A thread that is running is
 * stopped for a moment with ptrace. If it is of the caller's own child, no other thread of the
 * caller may wait for that child meanwhile.
 */
SONDE_API struct sonde_error *sonde_stack(const struct sonde_stack_options *options, FILE *to);

#ifdef __cplusplus
}
#endif

#endif
