#include "process/short_calls.h"

#include "base/clock.h"
#include "base/map.h"
#include "process/descriptor.h"

#include <errno.h>
#include <limits.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>

/* The kernel moves no more than this in one call. */
#define LARGEST_TRANSFER 0x7ffff000ULL
/* With any other, a second call is not the same as more of the first. */
#define PLAIN_FLAGS (MSG_NOSIGNAL | MSG_MORE | MSG_WAITALL | MSG_CMSG_CLOEXEC)

enum form {
    ONE_BUFFER,
    BUFFERS,
    MESSAGE,
    MESSAGES,
    RANDOM_BYTES,
    FILE_BYTES,
    AIO_EVENTS,
    COMPLETIONS,
    NO_PARTS,
};

static const struct transfer {
    long number;
    enum form form;
    bool sends;
    unsigned flags_argument; /* or 0 */
} transfers[] = {
    {SYS_read, ONE_BUFFER, false, 0},
    {SYS_write, ONE_BUFFER, true, 0},
    {SYS_recvfrom, ONE_BUFFER, false, 3},
    {SYS_sendto, ONE_BUFFER, true, 3},
    {SYS_readv, BUFFERS, false, 0},
    {SYS_writev, BUFFERS, true, 0},
    {SYS_recvmsg, MESSAGE, false, 2},
    {SYS_sendmsg, MESSAGE, true, 2},
    {SYS_recvmmsg, MESSAGES, false, 3},
    {SYS_sendmmsg, MESSAGES, true, 3},
    {SYS_accept, NO_PARTS, false, 0},
    {SYS_accept4, NO_PARTS, false, 0},
    {SYS_getrandom, RANDOM_BYTES, false, 0},
    {SYS_sendfile, FILE_BYTES, true, 0},
    {SYS_io_getevents, AIO_EVENTS, false, 0},
    {SYS_io_pgetevents, AIO_EVENTS, false, 0},
    {SYS_io_uring_enter, COMPLETIONS, false, 0},
};

static const struct transfer *find_transfer(const struct registers *registers)
{
    for (size_t i = 0; i < COUNT_OF(transfers); i++)
        if (transfers[i].number == registers_system_call(registers))
            return &transfers[i];
    return NULL;
}

bool call_may_be_short(const struct registers *registers)
{
    const struct transfer *transfer = find_transfer(registers);
    long result = (long)registers_result(registers);
    if (!transfer || !registers_end_system_call(registers))
        return false;
    if (transfer->form == COMPLETIONS)
        return result >= 0 && (uint32_t)registers_system_call_argument(registers, 2) &&
               (registers_system_call_argument(registers, 3) & IORING_ENTER_GETEVENTS);
    if (result == -EINTR)
        return transfer->form != AIO_EVENTS && transfer->form != RANDOM_BYTES;
    return result > 0 && transfer->form != NO_PARTS &&
           (transfer->form != ONE_BUFFER ||
            (uint64_t)result < registers_system_call_argument(registers, 2));
}

static uint64_t data_place(const struct short_call *call)
{
    return remainder_data_place(call->registers).value;
}

static uint64_t time_left(struct short_call *call, uint64_t timeout)
{
    if (!call->rest.deadline_ns)
        call->rest.deadline_ns = wait_deadline(call->wait, call->tid, timeout);
    return call->rest.deadline_ns - MIN(clock_now(), call->rest.deadline_ns);
}

/* The plan so far becomes the second call. */
static void put_first(struct short_call *call, struct system_call prelude, int64_t expected)
{
    call->rest.second = call->first;
    call->rest.expected = expected;
    call->rest.first_is_prelude = true;
    call->first = prelude;
}

/* The call has done nothing yet. It is made again if the socket is ready in time. */
static enum shortness plan_socket_wait(struct short_call *call, bool sends, uint64_t timeout)
{
    const struct {
        struct timespec left;
        struct pollfd socket;
    } data = {timespec_of(time_left(call, timeout)),
              {(int)call->first.arguments[0], sends ? POLLOUT : POLLIN, 0}};
    memcpy(call->rest.data, &data, sizeof data);
    put_first(
        call,
        (struct system_call){SYS_ppoll, {data_place(call) + sizeof data.left, 1, data_place(call)}},
        1);
    call->rest.if_zero = -EAGAIN;
    return CALL_HAS_PLAN;
}

struct buffers {
    struct iovec all[IOV_MAX];
    size_t count;
    uint64_t place; /* of their list */
    bool has_control;
};

static bool read_buffers(const struct short_call *call, enum form form, struct buffers *out)
{
    const uint64_t *arguments = call->first.arguments;
    struct msghdr message = {.msg_iov = map_value_pointer(arguments[1]),
                             .msg_iovlen = arguments[2]};
    if (form == MESSAGE &&
        !memory_read(call->memory, LIVE_ADDRESS(arguments[1]), &message, sizeof message))
        return false;
    out->has_control = message.msg_control;
    out->place = (uintptr_t)message.msg_iov;
    out->count = form == ONE_BUFFER ? 1 : message.msg_iovlen;
    out->all[0] = (struct iovec){message.msg_iov, message.msg_iovlen};
    return form == ONE_BUFFER ||
           (out->count <= IOV_MAX && memory_read(call->memory, LIVE_ADDRESS(out->place), out->all,
                                                 out->count * sizeof *out->all));
}

/* The rest of the buffer that it stopped in, and then those that follow. */
static enum shortness plan_bytes(struct short_call *call, const struct transfer *transfer,
                                 bool is_socket, uint64_t flags, uint64_t most)
{
    SCOPED_FREE struct buffers *buffers = NEW(struct buffers);
    if (!read_buffers(call, transfer->form, buffers))
        return CALL_IS_WHOLE;
    size_t at = 0;
    uint64_t skipped = call->rest.done, fd = call->first.arguments[0];
    for (; at < buffers->count && skipped >= buffers->all[at].iov_len; at++)
        skipped -= buffers->all[at].iov_len;
    if (at == buffers->count || call->rest.done >= most)
        return CALL_IS_WHOLE;
    /* What comes with the later bytes would have nowhere to go. */
    if (!transfer->sends && buffers->has_control)
        return CALL_STAYS_SHORT;

    bool sends = transfer->sends;
    uint64_t size = MIN(buffers->all[at].iov_len - skipped, most - call->rest.done);
    flags = is_socket ? flags | (sends ? MSG_NOSIGNAL : MSG_WAITALL) : 0;
    call->first = (struct system_call){
        is_socket ? (sends ? SYS_sendto : SYS_recvfrom) : (sends ? SYS_write : SYS_read),
        {fd, (uintptr_t)buffers->all[at].iov_base + skipped, size, flags}};
    if (++at == buffers->count || most < LARGEST_TRANSFER)
        return CALL_HAS_PLAN;
    uint64_t list = buffers->place + at * sizeof(struct iovec), count = buffers->count - at;
    struct msghdr message = {.msg_iov = map_value_pointer(list), .msg_iovlen = count};
    memcpy(call->rest.data, &message, sizeof message);
    call->rest.second =
        is_socket
            ? (struct system_call){sends ? SYS_sendmsg : SYS_recvmsg, {fd, data_place(call), flags}}
            : (struct system_call){sends ? SYS_writev : SYS_readv, {fd, list, count}};
    call->rest.expected = (int64_t)size;
    call->rest.done_after_first += size;
    return CALL_HAS_PLAN;
}

static enum shortness plan_messages(struct short_call *call, bool sends)
{
    uint64_t *arguments = call->first.arguments;
    uint64_t count = MIN((uint32_t)arguments[2], sends ? IOV_MAX : UINT32_MAX);
    if (call->rest.done >= count)
        return CALL_IS_WHOLE;
    arguments[1] += call->rest.done * sizeof(struct mmsghdr);
    arguments[2] = count - call->rest.done;
    if (sends)
        return CALL_HAS_PLAN;
    /* The kernel has left the interruption on the socket, as an error for the next call. */
    call->rest.data[1] = sizeof(int);
    put_first(call,
              (struct system_call){SYS_getsockopt,
                                   {arguments[0], SOL_SOCKET, SO_ERROR, data_place(call),
                                    data_place(call) + sizeof(uint64_t)}},
              0);
    return CALL_HAS_PLAN;
}

static enum shortness plan_count(struct short_call *call, unsigned argument)
{
    uint64_t count = MIN(call->first.arguments[argument], LARGEST_TRANSFER);
    call->first.arguments[argument] = count - call->rest.done;
    return call->rest.done < count ? CALL_HAS_PLAN : CALL_IS_WHOLE;
}

static enum shortness plan_on_descriptor(struct short_call *call, const struct transfer *transfer)
{
    bool sends = transfer->sends;
    uint32_t flags = transfer->flags_argument ? call->first.arguments[transfer->flags_argument] : 0;
    if (call->rest.done && (flags & (MSG_DONTWAIT | MSG_WAITFORONE)))
        return CALL_IS_WHOLE;
    struct descriptor file = descriptor_of(call->pid, call->tid, (int)call->first.arguments[0]);
    bool is_socket = file.kind == DESCRIPTOR_SOCKET;
    uint64_t timeout = sends ? file.send_timeout_ns : file.receive_timeout_ns;
    if (!call->rest.done)
        return timeout                          ? plan_socket_wait(call, sends, timeout)
               : is_socket && !file.has_options ? CALL_STAYS_SHORT
                                                : CALL_IS_WHOLE;
    bool wants_all = sends || transfer->form == MESSAGES || file.kind == DESCRIPTOR_ENDLESS ||
                     ((flags & MSG_WAITALL) && file.is_stream);
    uint64_t most = wants_all ? LARGEST_TRANSFER : file.is_stream ? file.least_bytes : 0;
    if (file.kind == DESCRIPTOR_OTHER || call->rest.done >= most ||
        (timeout && !time_left(call, timeout)))
        return CALL_IS_WHOLE;

    enum shortness verdict = transfer->form == MESSAGES ? plan_messages(call, sends)
                             : transfer->form == FILE_BYTES
                                 ? plan_count(call, 3)
                                 : plan_bytes(call, transfer, is_socket, flags, most);
    /* On a stream, the last of the messages that count as sent may have gone in part. */
    bool is_risky = transfer->form == MESSAGES && sends && file.is_stream;
    return verdict == CALL_HAS_PLAN && (is_risky || (flags & ~PLAIN_FLAGS)) ? CALL_STAYS_SHORT
                                                                            : verdict;
}

static enum shortness plan_timed(struct short_call *call)
{
    uint64_t timeout;
    if (wait_read_timeout(&call->first, call->memory, &timeout))
        wait_set_timeout(&call->first, call->memory, time_left(call, timeout), call->rest.data,
                         LIVE_ADDRESS(data_place(call)));
    return CALL_HAS_PLAN;
}

enum shortness short_call_plan(struct short_call *call)
{
    const struct transfer *transfer = find_transfer(call->registers);
    uint64_t done = (uint64_t)MAX((long)registers_result(call->registers), 0);
    call->first = wait_call_of(call->registers);
    call->rest = (struct remainder){REMAINDER_NO_SECOND, .done_after_first = done, .done = done,
                                    .deadline_ns = call->rest.deadline_ns};
    uint64_t *arguments = call->first.arguments;
    switch (transfer->form) {
    case RANDOM_BYTES:
        arguments[0] += done;
        return plan_count(call, 1);
    case AIO_EVENTS:
        if (done >= arguments[1])
            return CALL_IS_WHOLE;
        arguments[1] -= done;
        arguments[2] -= done;
        arguments[3] += done * sizeof(struct io_event);
        return plan_timed(call);
    case COMPLETIONS:
        /* Its result does not say whether it has waited. If it has, this returns at once. */
        if (done < (uint32_t)arguments[1] || descriptor_has_timed_out(call->tid, (int)arguments[0]))
            return CALL_IS_WHOLE;
        arguments[1] = 0;
        return plan_timed(call);
    default:
        return plan_on_descriptor(call, transfer);
    }
}
