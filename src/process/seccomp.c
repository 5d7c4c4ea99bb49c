#include "process/seccomp.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* The kernel refuses a thread more instructions, so one that asks cannot use up our memory. */
#define MOST_INSTRUCTIONS 32768

static unsigned total_length(const struct filter *filter)
{
    return filter ? filter->total_length : 0;
}

static struct filter *filter_new(struct pool *pool, const struct filter *older, uint16_t length)
{
    struct filter *filter = pool_allocate(pool, sizeof *filter + length * sizeof *filter->code);
    filter->older = older;
    filter->count = filter_count(older) + 1;
    filter->total_length = total_length(older) + length;
    filter->length = length;
    return filter;
}

const struct filter *filter_read(struct pool *pool, const struct filter *older,
                                 const struct memory *memory, struct live_address program)
{
    struct sock_fprog header;
    if (!memory_read(memory, program, &header, sizeof header) || !header.len ||
        header.len > BPF_MAXINSNS || total_length(older) + header.len > MOST_INSTRUCTIONS)
        return older;
    struct filter *filter = filter_new(pool, older, header.len);
    return memory_read(memory, LIVE_ADDRESS((uintptr_t)header.filter), filter->code,
                       header.len * sizeof *filter->code)
               ? filter
               : older;
}

const struct filter *filter_fetch(struct pool *pool, pid_t tid)
{
    const struct filter *list = NULL;
    for (long length;
         (length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, filter_count(list), NULL)) > 0;) {
        struct filter *filter = filter_new(pool, list, (uint16_t)length);
        if (ptrace(PTRACE_SECCOMP_GET_FILTER, tid, filter_count(list), filter->code) != length)
            return NULL;
        list = filter;
    }
    return list;
}

static bool compare(unsigned operation, uint32_t a, uint32_t b)
{
    switch (operation) {
    case BPF_JEQ:
        return a == b;
    case BPF_JGT:
        return a > b;
    case BPF_JGE:
        return a >= b;
    default:
        return a & b;
    }
}

/* The part of classic BPF that filters are written in. Anything else counts as a refusal. */
static uint32_t run(const struct filter *filter, const struct seccomp_data *data)
{
    uint32_t value = 0;
    uint32_t scratch[BPF_MEMWORDS] = {0};
    for (size_t at = 0; at < filter->length; at++) {
        struct sock_filter step = filter->code[at];
        if (step.code == (BPF_LD | BPF_W | BPF_ABS) && step.k <= sizeof *data - sizeof value)
            memcpy(&value, (const char *)data + step.k, sizeof value);
        else if (step.code == (BPF_LD | BPF_MEM))
            value = scratch[step.k % BPF_MEMWORDS];
        else if (step.code == BPF_ST)
            scratch[step.k % BPF_MEMWORDS] = value;
        else if (step.code == (BPF_ALU | BPF_AND | BPF_K))
            value &= step.k;
        else if (step.code == (BPF_JMP | BPF_JA))
            at += step.k;
        else if (BPF_CLASS(step.code) == BPF_JMP && BPF_SRC(step.code) == BPF_K)
            at += compare(BPF_OP(step.code), value, step.k) ? step.jt : step.jf;
        else
            return step.code == (BPF_RET | BPF_K) ? step.k : SECCOMP_RET_KILL;
    }
    return SECCOMP_RET_KILL;
}

static bool survives_rehearsal(long number)
{
    /* Without a signal at its end, it is unseen by whoever waits for other children. */
    pid_t child = (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);
    if (!child) {
        prctl(PR_SET_DUMPABLE, 0);
        /* These arguments make every call that we make fail at once. */
        syscall(number, -1L, -1L, 0, 0, 0, 0);
        _exit(0);
    }
    int status;
    return child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, __WALL)) < 0 ||
           !WIFSIGNALED(status) || WTERMSIG(status) != SIGSYS;
}

bool filter_spares_us(long number)
{
    enum verdict {
        UNKNOWN,
        SPARES,
        KILLS
    };
    static _Atomic uint8_t verdicts[1024];
    _Atomic uint8_t *verdict = &verdicts[(size_t)number % COUNT_OF(verdicts)];
    if (*verdict == UNKNOWN)
        *verdict = !prctl(PR_GET_SECCOMP) || survives_rehearsal(number) ? SPARES : KILLS;
    return *verdict == SPARES;
}

bool filter_allows(const struct filter *filter, long number,
                   const uint64_t arguments[SYSTEM_CALL_ARGUMENTS], struct live_address pc)
{
    struct seccomp_data data = {(int)number, system_call_architecture(), pc.value, {0}};
    memcpy(data.args, arguments, sizeof data.args);
    for (; filter; filter = filter->older) {
        uint32_t action = run(filter, &data) & SECCOMP_RET_ACTION_FULL;
        if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG)
            return false;
    }
    return filter_spares_us(number);
}
