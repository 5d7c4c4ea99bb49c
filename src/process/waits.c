#include "process/waits.h"

#include "base/clock.h"
#include "base/kernel_names.h"

#include <errno.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>

#define BELOW_RED_ZONE 256

enum timeout_form {
    NO_ARGUMENT,
    MILLISECONDS,
    TIMESPEC,
    FUTEX_TIMESPEC, /* for most operations a deadline */
    URING_ARGUMENT, /* a struct that points to the timespec */
};

struct breakable {
    long number;
    enum timeout_form form;
    unsigned argument;
};

/* Those on sockets break only with SO_RCVTIMEO or SO_SNDTIMEO: see short_calls.h. */
static const struct breakable breakables[] = {
#ifdef SYS_epoll_wait
    {SYS_epoll_wait, MILLISECONDS, 3},
#endif
    {SYS_epoll_pwait, MILLISECONDS, 3}, {SYS_epoll_pwait2, TIMESPEC, 3},
    {SYS_rt_sigtimedwait, TIMESPEC, 2}, {SYS_semtimedop, TIMESPEC, 3},
    {SYS_io_getevents, TIMESPEC, 4},    {SYS_io_uring_enter, URING_ARGUMENT, 4},
    {SYS_io_pgetevents, TIMESPEC, 4},   {SYS_semop, NO_ARGUMENT, 0},
    {SYS_accept, NO_ARGUMENT, 0},       {SYS_accept4, NO_ARGUMENT, 0},
    {SYS_read, NO_ARGUMENT, 0},         {SYS_readv, NO_ARGUMENT, 0},
    {SYS_recvfrom, NO_ARGUMENT, 0},     {SYS_recvmsg, NO_ARGUMENT, 0},
    {SYS_recvmmsg, NO_ARGUMENT, 0},     {SYS_write, NO_ARGUMENT, 0},
    {SYS_writev, NO_ARGUMENT, 0},       {SYS_sendto, NO_ARGUMENT, 0},
    {SYS_sendmsg, NO_ARGUMENT, 0},      {SYS_sendmmsg, NO_ARGUMENT, 0},
    {SYS_connect, NO_ARGUMENT, 0},      {SYS_sendfile, NO_ARGUMENT, 0},
    {SYS_splice, NO_ARGUMENT, 0},       {SYS_preadv2, NO_ARGUMENT, 0},
    {SYS_pwritev2, NO_ARGUMENT, 0},
/* The rest break only by wait_break. */
#ifdef SYS_poll
    {SYS_poll, MILLISECONDS, 2},
#endif
    {SYS_nanosleep, TIMESPEC, 0},       {SYS_clock_nanosleep, TIMESPEC, 2},
    {SYS_futex, FUTEX_TIMESPEC, 3},
};

static const struct breakable *find_breakable(long number)
{
    for (size_t i = 0; i < COUNT_OF(breakables); i++)
        if (breakables[i].number == number)
            return &breakables[i];
    return NULL;
}

void wait_note_sleep(struct broken_wait *wait, pid_t tid)
{
    if (!proc_read_schedule(tid, &wait->before) || !wait->before.is_asleep)
        wait->before = (struct proc_schedule){0};
}

/* Each CPU's clock leaves out what was stolen from it, so two of them drift apart by any amount. */
static uint64_t scheduler_time_on(int cpu)
{
    cpu_set_t usual, only;
    struct proc_schedule own = {0};
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    if (sched_getaffinity(0, sizeof usual, &usual) != 0 ||
        sched_setaffinity(0, sizeof only, &only) != 0)
        return 0;
    sched_yield(); /* brings the time up to date */
    bool is_known = proc_read_schedule(gettid(), &own) && own.cpu == cpu;
    sched_setaffinity(0, sizeof usual, &usual);
    return is_known ? own.last_ran_ns : 0;
}

/* 0 if it is not known, so that a wait never ends early. */
static uint64_t time_asleep(const struct broken_wait *wait, pid_t tid)
{
    const struct proc_schedule *before = &wait->before;
    struct proc_schedule now;
    if (!before->sleeps || !proc_read_schedule(tid, &now) || now.sleeps != before->sleeps + 1)
        return 0;
    uint64_t time = now.cpu == before->cpu ? now.last_ran_ns : scheduler_time_on(before->cpu);
    return time - MIN(time, before->last_ran_ns + NS_PER_MS);
}

bool wait_was_woken(const struct broken_wait *wait, pid_t tid)
{
    return time_asleep(wait, tid) > 0;
}

uint64_t wait_deadline(const struct broken_wait *wait, pid_t tid, uint64_t timeout)
{
    return clock_now() + timeout - MIN(time_asleep(wait, tid), timeout);
}

struct system_call wait_call_of(const struct registers *registers)
{
    struct system_call call = {.number = (uint64_t)registers_system_call(registers)};
    for (unsigned i = 0; i < SYSTEM_CALL_ARGUMENTS; i++)
        call.arguments[i] = registers_system_call_argument(registers, i);
    return call;
}

struct uring_argument {
    uint64_t others[2];
    uint64_t timeout;
};

static bool read_uring_argument(const struct system_call *call, const struct memory *memory,
                                struct uring_argument *out)
{
    enum {
        HAS_STRUCT = 1 << 3,
        HAS_DEADLINE = 1 << 5,
        HAS_REGISTERED_STRUCT = 1 << 6,
    };
    uint64_t flags = call->arguments[3] & (HAS_STRUCT | HAS_DEADLINE | HAS_REGISTERED_STRUCT);
    return flags == HAS_STRUCT &&
           memory_read(memory, LIVE_ADDRESS(call->arguments[4]), out, sizeof *out);
}

bool wait_read_timeout(const struct system_call *call, const struct memory *memory, uint64_t *out)
{
    const struct breakable *kind = find_breakable((long)call->number);
    uint64_t argument = call->arguments[kind->argument];
    if (kind->form == MILLISECONDS) {
        *out = (uint32_t)argument * NS_PER_MS;
        return (int32_t)argument > 0;
    }
    struct uring_argument uring;
    struct timespec span;
    if (kind->form == URING_ARGUMENT)
        argument = read_uring_argument(call, memory, &uring) ? uring.timeout : 0;
    if (kind->form == NO_ARGUMENT || !argument ||
        (kind->form == FUTEX_TIMESPEC &&
         ((int)call->arguments[1] & FUTEX_CMD_MASK) != FUTEX_WAIT) ||
        !memory_read(memory, LIVE_ADDRESS(argument), &span, sizeof span))
        return false;
    *out = (uint64_t)span.tv_sec * NS_PER_SECOND + (uint64_t)span.tv_nsec;
    return span.tv_sec < INT32_MAX;
}

void wait_set_timeout(struct system_call *call, const struct memory *memory, uint64_t timeout,
                      uint64_t data[WAIT_DATA_WORDS], struct live_address place)
{
    const struct breakable *kind = find_breakable((long)call->number);
    struct {
        struct timespec span;
        struct uring_argument uring;
    } written = {.span = timespec_of(timeout)};
    uint64_t argument = place.value;
    if (kind->form == MILLISECONDS) {
        argument = (timeout + NS_PER_MS - 1) / NS_PER_MS;
    } else if (kind->form == URING_ARGUMENT) {
        if (!read_uring_argument(call, memory, &written.uring))
            return;
        written.uring.timeout = place.value;
        argument += sizeof written.span;
    }
    memcpy(data, &written, sizeof written);
    call->arguments[kind->argument] = argument;
}

static bool is_same_call(const struct broken_wait *wait, const struct registers *registers)
{
    return wait->watching && wait->number == registers_system_call(registers) &&
           wait->pc.value == registers_pc(registers).value;
}

bool wait_needs_restart_call(const struct registers *registers)
{
    return find_breakable(registers_system_call(registers)) &&
           (long)registers_result(registers) == -RESTART_BY_OTHER_CALL;
}

void wait_break(struct registers *registers)
{
    registers_set_result(registers, (uint64_t)-EINTR);
}

/* The kernel makes io_pgetevents again by itself, but with all of its timeout. */
static bool is_broken(const struct registers *registers)
{
    long result = (long)registers_result(registers);
    return result == -EINTR || (result == -RESTART_UNLESS_HANDLED &&
                                registers_system_call(registers) == SYS_io_pgetevents);
}

bool wait_is_interrupted(const struct registers *registers)
{
    return is_broken(registers) || wait_needs_restart_call(registers);
}

/* A sleep may have told the program what is left of it, perhaps in place of its request. Else 0. */
static uint64_t told_deadline(const struct system_call *call, const struct memory *memory)
{
    uint64_t place = call->number == SYS_nanosleep         ? call->arguments[1]
                     : call->number == SYS_clock_nanosleep ? call->arguments[3]
                                                           : 0;
    struct timespec left;
    if (!place || !memory_read(memory, LIVE_ADDRESS(place), &left, sizeof left))
        return 0;
    return clock_now() + (uint64_t)left.tv_sec * NS_PER_SECOND + (uint64_t)left.tv_nsec;
}

bool wait_restart(struct broken_wait *wait, pid_t tid, struct registers *registers,
                  const struct memory *memory, uint64_t deadline_ns)
{
    const struct breakable *kind = find_breakable(registers_system_call(registers));
    if (!kind || !is_broken(registers))
        return false;
    registers_set_result(registers, (uint64_t)-RESTART_UNLESS_HANDLED);
    struct system_call call = wait_call_of(registers);
    uint64_t timeout;
    deadline_ns = deadline_ns ? deadline_ns : told_deadline(&call, memory);
    if (!is_same_call(wait, registers) && wait_read_timeout(&call, memory, &timeout))
        *wait = (struct broken_wait){
            .watching = true,
            .number = kind->number,
            .pc = registers_pc(registers),
            .deadline_ns = deadline_ns ? deadline_ns : wait_deadline(wait, tid, timeout),
            .own_timeout = call.arguments[kind->argument],
        };
    return true;
}

static uint64_t time_left(const struct broken_wait *wait)
{
    uint64_t now = clock_now();
    return wait->deadline_ns - MIN(now, wait->deadline_ns);
}

bool wait_shorten_for_good(struct broken_wait *wait, struct registers *registers)
{
    const struct breakable *call = find_breakable(wait->number);
    if (!is_same_call(wait, registers) || call->form != MILLISECONDS)
        return false;
    registers_set_system_call_argument(registers, call->argument,
                                       (time_left(wait) + NS_PER_MS - 1) / NS_PER_MS);
    return true;
}

bool wait_plan_rest(const struct broken_wait *wait, const struct registers *registers,
                    const struct memory *memory, struct remainder *rest)
{
    if (!is_same_call(wait, registers) ||
        (long)registers_result(registers) != -RESTART_UNLESS_HANDLED)
        return false;
    struct system_call call = wait_call_of(registers);
    *rest = (struct remainder){.deadline_ns = wait->deadline_ns};
    wait_set_timeout(&call, memory, time_left(wait), rest->data,
                     LIVE_ADDRESS(REMAINDER_PLACE_OF(registers, data)));
    remainder_add_last(rest, call);
    return true;
}

bool wait_enter(struct broken_wait *wait, struct registers *registers, const struct memory *memory)
{
    wait->watching = is_same_call(wait, registers);
    if (!wait->watching)
        return false;
    struct system_call call = wait_call_of(registers);
    uint64_t data[WAIT_DATA_WORDS] = {0};
    struct live_address place = {registers_sp(registers).value - BELOW_RED_ZONE};
    wait_set_timeout(&call, memory, time_left(wait), data, place);
    const struct breakable *kind = find_breakable(wait->number);
    wait->shortened = kind->form == MILLISECONDS || memory_write(memory, place, data, sizeof data);
    if (wait->shortened)
        registers_set_system_call_argument(registers, kind->argument,
                                           call.arguments[kind->argument]);
    return wait->shortened;
}

bool wait_leave(struct broken_wait *wait, struct registers *registers)
{
    if (!wait->shortened)
        return false;
    wait->shortened = false;
    wait->watching = wait_is_interrupted(registers);
    registers_set_system_call_argument(registers, find_breakable(wait->number)->argument,
                                       wait->own_timeout);
    return true;
}
