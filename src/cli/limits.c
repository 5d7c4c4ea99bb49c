#include "cli/limits.h"

#include "base/memory.h"
#include "base/thread.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>
#include <unistd.h>

static int exhaustion_status;

static bool is_below(int resource, rlim_t wanted)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur < wanted;
}

static bool is_limited;

static void die_of_exhaustion(void)
{
    const char *text = is_limited ? "sonde: out of memory\nRaise `ulimit -v` and `ulimit -d`. To "
                                    "limit only the program, put prlimit after the --.\n"
                                  : "sonde: out of memory\n";
    (void)!write(STDERR_FILENO, text, strlen(text));
    _exit(exhaustion_status);
}

/* libdw does not check all of its allocations, and crashes soon after one has failed. */
void limits_explain_crash(void)
{
    const size_t some = 16 << 20;
    if (is_limited &&
        mmap(NULL, some, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
        die_of_exhaustion();
}

void limits_watch_memory(int status)
{
    exhaustion_status = status;
    memory_on_exhaustion = die_of_exhaustion;
    is_limited = is_below(RLIMIT_AS, RLIM_INFINITY) || is_below(RLIMIT_DATA, RLIM_INFINITY);
    /* Each further arena would reserve 64 MiB of addresses. */
    if (is_limited)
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
    /* A stack that cannot grow for lack of addresses leaves no way to say so. */
    if (!is_below(RLIMIT_STACK, THREAD_STACK_SIZE) && !is_limited)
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
