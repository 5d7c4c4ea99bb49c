#include "cli/limits.h"

#include "base/memory.h"
#include "base/thread.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>

static int exhaustion_status;

static bool is_below(int resource, rlim_t wanted)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur < wanted;
}

static void die_of_exhaustion(void)
{
    bool is_limited = is_below(RLIMIT_AS, RLIM_INFINITY) || is_below(RLIMIT_DATA, RLIM_INFINITY);
    (void)fputs(is_limited
                    ? "sonde: out of memory\nRaise `ulimit -v` and `ulimit -d`. To limit only "
                      "the program, put prlimit after the --.\n"
                    : "sonde: out of memory\n",
                stderr);
    _exit(exhaustion_status);
}

void limits_watch_memory(int status)
{
    exhaustion_status = status;
    memory_on_exhaustion = die_of_exhaustion;
    /* Each further arena would reserve 64 MiB of addresses. */
    if (is_below(RLIMIT_AS, RLIM_INFINITY))
        mallopt(M_ARENA_MAX, 1);
}

static struct {
    int (*run)(void *data);
    void *data;
    int result;
} call;

static void make_call(void)
{
    call.result = call.run(call.data);
}

/* The thread stays the same, since signals and children belong to it. */
int limits_run_with_stack(int (*run)(void *data), void *data)
{
    static ucontext_t here, there;
    if (!is_below(RLIMIT_STACK, THREAD_STACK_SIZE))
        return run(data);
    void *stack = mmap(NULL, THREAD_STACK_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED)
        die_of_exhaustion();
    call.run = run;
    call.data = data;
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = THREAD_STACK_SIZE};
    there.uc_link = &here;
    makecontext(&there, make_call, 0);
    swapcontext(&here, &there);
    return call.result;
}
