#pragma once
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The call's result. A negative one ends the program. */
#define MUST(call) must((long)(call), #call)

static inline long must(long result, const char *call)
{
    if (result < 0) {
        perror(call);
        exit(1);
    }
    return result;
}

static inline void tell(const char *fact, long value)
{
    dprintf(STDOUT_FILENO, "%s %ld\n", fact, value);
}

static inline int status_of(pid_t child)
{
    int status;
    MUST(waitpid(child, &status, 0));
    return status;
}

void do_files(void), do_syncs(void), do_block(void), do_md(void), do_xfs(void), do_swap(void),
    do_oom(void);
void do_tcp(void), do_backlog(void), do_drop(void), do_unix(void), do_lookups(void), do_tls(void);
