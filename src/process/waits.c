#include "process/waits.h"

#include "base/clock.h"

#include <errno.h>
#include <sys/syscall.h>

/* The kernel's own code for "again, unless a handler runs". */
#define RESTART_WITHOUT_HANDLER 514
/* And for "again through restart_syscall, unless a handler runs". */
#define RESTART_BY_OTHER_CALL 516
#define BELOW_RED_ZONE 256

enum timeout_form {
    NO_ARGUMENT,
    MILLISECONDS,
    TIMESPEC
};

struct breakable {
    long number;
    enum timeout_form form;
    unsigned argument;
};

/* Those on sockets break only with SO_RCVTIMEO or SO_SNDTIMEO, which then starts afresh. */
static const struct breakable breakables[] = {
#ifdef SYS_epoll_wait
    {SYS_epoll_wait, MILLISECONDS, 3},
#endif
    {SYS_epoll_pwait, MILLISECONDS, 3}, {SYS_epoll_pwait2, TIMESPEC, 3},
    {SYS_rt_sigtimedwait, TIMESPEC, 2}, {SYS_semtimedop, TIMESPEC, 3},
    {SYS_io_getevents, TIMESPEC, 4},    {SYS_io_uring_enter, NO_ARGUMENT, 0},
    {SYS_semop, NO_ARGUMENT, 0},        {SYS_accept, NO_ARGUMENT, 0},
    {SYS_accept4, NO_ARGUMENT, 0},      {SYS_read, NO_ARGUMENT, 0},
    {SYS_readv, NO_ARGUMENT, 0},        {SYS_recvfrom, NO_ARGUMENT, 0},
    {SYS_recvmsg, NO_ARGUMENT, 0},      {SYS_recvmmsg, NO_ARGUMENT, 0},
    {SYS_write, NO_ARGUMENT, 0},        {SYS_writev, NO_ARGUMENT, 0},
    {SYS_sendto, NO_ARGUMENT, 0},       {SYS_sendmsg, NO_ARGUMENT, 0},
    {SYS_sendmmsg, NO_ARGUMENT, 0},     {SYS_connect, NO_ARGUMENT, 0},
    {SYS_sendfile, NO_ARGUMENT, 0},     {SYS_splice, NO_ARGUMENT, 0},
    {SYS_preadv2, NO_ARGUMENT, 0},      {SYS_pwritev2, NO_ARGUMENT, 0},
/* The rest break only by wait_break. A futex's timeout is mostly a deadline already. */
#ifdef SYS_poll
    {SYS_poll, MILLISECONDS, 2},
#endif
    {SYS_nanosleep, TIMESPEC, 0},       {SYS_clock_nanosleep, TIMESPEC, 2},
    {SYS_futex, NO_ARGUMENT, 0},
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
    if (!proc_read_schedule(tid, &wait->before))
        wait->before = (struct proc_schedule){0};
}

/* 0 if it is not known, so that a wait never ends early. */
static uint64_t time_asleep(const struct broken_wait *wait, pid_t tid)
{
    struct proc_schedule now;
    if (!wait->before.sleeps || !proc_read_schedule(tid, &now) ||
        now.sleeps != wait->before.sleeps + 1 || now.last_ran_ns < wait->before.last_ran_ns)
        return 0;
    /* The clocks of two CPUs differ a little. */
    uint64_t asleep = now.last_ran_ns - wait->before.last_ran_ns;
    return asleep - MIN(asleep, NS_PER_MS);
}

static bool read_timeout(const struct breakable *call, uint64_t argument,
                         const struct memory *memory, uint64_t *out)
{
    struct timespec span;
    if (call->form == MILLISECONDS) {
        *out = (uint32_t)argument * NS_PER_MS;
        return (int32_t)argument > 0;
    }
    if (call->form != TIMESPEC || !memory_read(memory, LIVE_ADDRESS(argument), &span, sizeof span))
        return false;
    *out = (uint64_t)span.tv_sec * NS_PER_SECOND + (uint64_t)span.tv_nsec;
    return span.tv_sec < INT32_MAX;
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

bool wait_is_interrupted(const struct registers *registers)
{
    return (long)registers_result(registers) == -EINTR || wait_needs_restart_call(registers);
}

bool wait_restart(struct broken_wait *wait, pid_t tid, struct registers *registers,
                  const struct memory *memory)
{
    const struct breakable *call = find_breakable(registers_system_call(registers));
    if (!call || (long)registers_result(registers) != -EINTR)
        return false;
    registers_set_result(registers, (uint64_t)-RESTART_WITHOUT_HANDLER);
    uint64_t argument = registers_system_call_argument(registers, call->argument);
    uint64_t timeout;
    if (!is_same_call(wait, registers) && read_timeout(call, argument, memory, &timeout))
        *wait = (struct broken_wait){
            .watching = true,
            .number = call->number,
            .pc = registers_pc(registers),
            .deadline_ns = clock_now() + timeout - MIN(time_asleep(wait, tid), timeout),
            .own_timeout = argument,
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

bool wait_enter(struct broken_wait *wait, struct registers *registers, const struct memory *memory)
{
    wait->watching = is_same_call(wait, registers);
    if (!wait->watching)
        return false;
    wait->shortened = wait_shorten_for_good(wait, registers);
    if (wait->shortened)
        return true;
    struct timespec left = timespec_of(time_left(wait));
    struct live_address place = {registers_sp(registers).value - BELOW_RED_ZONE};
    wait->shortened = memory_write(memory, place, &left, sizeof left);
    if (wait->shortened)
        registers_set_system_call_argument(registers, find_breakable(wait->number)->argument,
                                           place.value);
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
