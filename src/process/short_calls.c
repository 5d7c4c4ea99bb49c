#include "process/short_calls.h"

#include "base/clock.h"
#include "base/map.h"
#include "process/descriptor.h"

#include <errno.h>
#include <fcntl.h>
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
    PIPE_BYTES,
    AIO_EVENTS,
    COMPLETIONS,
    NO_PARTS,
    CLOSING,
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
    {SYS_preadv2, BUFFERS, false, 0},
    {SYS_pwritev2, BUFFERS, true, 0},
    {SYS_recvmsg, MESSAGE, false, 2},
    {SYS_sendmsg, MESSAGE, true, 2},
    {SYS_recvmmsg, MESSAGES, false, 3},
    {SYS_sendmmsg, MESSAGES, true, 3},
    {SYS_accept, NO_PARTS, false, 0},
    {SYS_connect, NO_PARTS, true, 0},
    {SYS_accept4, NO_PARTS, false, 0},
    {SYS_getrandom, RANDOM_BYTES, false, 0},
    {SYS_sendfile, FILE_BYTES, true, 0},
    {SYS_splice, PIPE_BYTES, true, 0},
    {SYS_close, CLOSING, true, 0},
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
    if (transfer->form == CLOSING)
        return result == 0;
    if (result == -EINTR)
        return transfer->form != AIO_EVENTS && transfer->form != RANDOM_BYTES;
    return result > 0 && transfer->form != NO_PARTS &&
           (transfer->form != ONE_BUFFER ||
            (uint64_t)result < registers_system_call_argument(registers, 2));
}

static uint64_t data_place(const struct short_call *call)
{
    return REMAINDER_PLACE_OF(call->registers, data);
}

static uint64_t time_left(struct short_call *call, uint64_t timeout)
{
    if (!call->rest.deadline_ns)
        call->rest.deadline_ns = wait_deadline(call->wait, call->tid, timeout);
    return call->rest.deadline_ns - MIN(clock_now(), call->rest.deadline_ns);
}

/* What is known of a call on a descriptor. */
struct flow {
    const struct transfer *transfer;
    struct descriptor file;
    int fd;
    uint64_t timeout;
};

/* The call has done nothing yet. It is made again if the socket is ready in time. */
static enum shortness plan_socket_wait(struct short_call *call, const struct flow *flow)
{
    const struct {
        struct timespec left;
        struct pollfd socket;
    } data = {timespec_of(time_left(call, flow->timeout)),
              {flow->fd, flow->transfer->sends ? POLLOUT : POLLIN, 0}};
    memcpy(call->rest.data, &data, sizeof data);
    struct system_call poll = {SYS_ppoll,
                               {data_place(call) + sizeof data.left, 1, data_place(call)}};
    remainder_add(&call->rest, (struct remainder_step){1, .is_prelude = true, .call = poll});
    remainder_add_last(&call->rest, call->own);
    call->rest.if_not_ready = call->own.number == SYS_connect ? -EINPROGRESS : -EAGAIN;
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
    const uint64_t *arguments = call->own.arguments;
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
static enum shortness plan_bytes(struct short_call *call, const struct flow *flow, uint64_t flags,
                                 uint64_t most)
{
    SCOPED_FREE struct buffers *buffers = NEW(struct buffers);
    if (!read_buffers(call, flow->transfer->form, buffers))
        return CALL_STAYS_SHORT;
    size_t at = 0;
    uint64_t skipped = call->rest.done, fd = (uint64_t)flow->fd;
    for (; at < buffers->count && skipped >= buffers->all[at].iov_len; at++)
        skipped -= buffers->all[at].iov_len;
    if (at == buffers->count)
        return CALL_IS_WHOLE;
    bool sends = flow->transfer->sends, is_socket = flow->file.kind == DESCRIPTOR_SOCKET;
    /* What comes with the later bytes would have nowhere to go. */
    if (!sends && buffers->has_control)
        return CALL_STAYS_SHORT;

    uint64_t size = MIN(buffers->all[at].iov_len - skipped, most - call->rest.done);
    flags = is_socket ? flags | (sends ? MSG_NOSIGNAL : MSG_WAITALL) : 0;
    struct system_call first = {is_socket ? (sends ? SYS_sendto : SYS_recvfrom)
                                          : (sends ? SYS_write : SYS_read),
                                {fd, (uintptr_t)buffers->all[at].iov_base + skipped, size, flags}};
    for (at++; at < buffers->count && !buffers->all[at].iov_len;)
        at++;
    if (at == buffers->count || most < LARGEST_TRANSFER) {
        remainder_add_last(&call->rest, first);
        return CALL_HAS_PLAN;
    }
    remainder_add(&call->rest, (struct remainder_step){(int64_t)size, size, .call = first});
    uint64_t list = buffers->place + at * sizeof(struct iovec), count = buffers->count - at;
    struct msghdr message = {.msg_iov = map_value_pointer(list), .msg_iovlen = count};
    memcpy(call->rest.data, &message, sizeof message);
    remainder_add_last(
        &call->rest,
        is_socket
            ? (struct system_call){sends ? SYS_sendmsg : SYS_recvmsg, {fd, data_place(call), flags}}
            : (struct system_call){sends ? SYS_writev : SYS_readv, {fd, list, count}});
    return CALL_HAS_PLAN;
}

static enum shortness plan_messages(struct short_call *call, const struct flow *flow)
{
    uint64_t *arguments = call->own.arguments;
    bool sends = flow->transfer->sends;
    uint64_t count = MIN((uint32_t)arguments[2], sends ? IOV_MAX : UINT32_MAX);
    if (call->rest.done >= count)
        return CALL_IS_WHOLE;
    /* On a stream, the last of the messages that count as sent may have gone in part. */
    if (sends && flow->file.is_stream)
        return CALL_STAYS_SHORT;
    arguments[1] += call->rest.done * sizeof(struct mmsghdr);
    arguments[2] = count - call->rest.done;
    if (!sends) {
        /* The kernel has left the interruption on the socket, as an error for the next call. */
        call->rest.data[1] = sizeof(int);
        struct system_call clear = {SYS_getsockopt,
                                    {arguments[0], SOL_SOCKET, SO_ERROR, data_place(call),
                                     data_place(call) + sizeof(uint64_t)}};
        remainder_add(&call->rest, (struct remainder_step){.is_prelude = true, .call = clear});
    }
    remainder_add_last(&call->rest, call->own);
    return CALL_HAS_PLAN;
}

/* For a call with a count of bytes, which moves its own place on. */
static enum shortness plan_count(struct short_call *call, unsigned argument)
{
    uint64_t count = MIN(call->own.arguments[argument], LARGEST_TRANSFER);
    if (call->rest.done >= count)
        return CALL_IS_WHOLE;
    call->own.arguments[argument] = count - call->rest.done;
    remainder_add_last(&call->rest, call->own);
    return CALL_HAS_PLAN;
}

/* Into a pipe, these move what fits and no more. Only a socket makes them wait on. */
static enum shortness plan_copy(struct short_call *call, const struct flow *flow)
{
    if (flow->file.kind != DESCRIPTOR_SOCKET)
        return CALL_IS_WHOLE;
    if (flow->transfer->form == FILE_BYTES)
        return plan_count(call, 3);
    /* It ends when its pipe is empty. */
    call->own.arguments[5] |= SPLICE_F_NONBLOCK;
    return plan_count(call, 4);
}

static enum shortness plan_on_descriptor(struct short_call *call, const struct transfer *transfer)
{
    const uint64_t *arguments = call->own.arguments;
    bool sends = transfer->sends;
    uint32_t flags = transfer->flags_argument ? arguments[transfer->flags_argument] : 0;
    if (call->rest.done && (flags & (MSG_DONTWAIT | MSG_WAITFORONE)))
        return CALL_IS_WHOLE;
    struct flow flow = {transfer, .fd = (int)arguments[transfer->form == PIPE_BYTES ? 2 : 0]};
    flow.file = descriptor_of(call->pid, call->tid, flow.fd);
    flow.timeout = sends ? flow.file.send_timeout_ns : flow.file.receive_timeout_ns;
    enum descriptor_kind kind = flow.file.kind;
    bool can_poll =
        transfer->form != PIPE_BYTES && (transfer->number != SYS_connect || flow.file.is_tcp);
    if (!call->rest.done)
        return flow.timeout && can_poll                              ? plan_socket_wait(call, &flow)
               : kind == DESCRIPTOR_SOCKET && !flow.file.has_options ? CALL_STAYS_SHORT
                                                                     : CALL_IS_WHOLE;
    bool is_unknown = kind == DESCRIPTOR_UNKNOWN;
    bool wants_all = sends || transfer->form == MESSAGES || kind == DESCRIPTOR_ENDLESS ||
                     ((flags & MSG_WAITALL) && (flow.file.is_stream || is_unknown));
    uint64_t most = wants_all ? LARGEST_TRANSFER : flow.file.is_stream ? flow.file.least_bytes : 0;
    if (kind == DESCRIPTOR_OTHER || call->rest.done >= most ||
        (flow.timeout && !time_left(call, flow.timeout)))
        return CALL_IS_WHOLE;

    /*
     * The program's call would have left a reset for its next one, but a fresh call takes it. So it
     * is told at once, and never sees a clean end or a SIGPIPE in its place.
     */
    if (flow.file.is_tcp)
        call->rest.least_hidden_error = -EPIPE;
    enum shortness verdict = transfer->form == MESSAGES ? plan_messages(call, &flow)
                             : transfer->form == FILE_BYTES || transfer->form == PIPE_BYTES
                                 ? plan_copy(call, &flow)
                                 : plan_bytes(call, &flow, flags, most);
    bool has_options = (transfer->number == SYS_preadv2 || transfer->number == SYS_pwritev2) &&
                       (uint32_t)arguments[5];
    bool is_risky =
        is_unknown || has_options || (flags & ~PLAIN_FLAGS) || (!sends && flow.file.has_byte_timer);
    return verdict == CALL_HAS_PLAN && is_risky ? CALL_STAYS_SHORT : verdict;
}

static enum shortness plan_timed(struct short_call *call)
{
    uint64_t timeout;
    if (wait_read_timeout(&call->own, call->memory, &timeout))
        wait_set_timeout(&call->own, call->memory, time_left(call, timeout), call->rest.data,
                         LIVE_ADDRESS(data_place(call)));
    remainder_add_last(&call->rest, call->own);
    return CALL_HAS_PLAN;
}

enum shortness short_call_plan(struct short_call *call)
{
    const struct transfer *transfer = find_transfer(call->registers);
    uint64_t done = (uint64_t)MAX((long)registers_result(call->registers), 0);
    call->own = wait_call_of(call->registers);
    call->rest = (struct remainder){
        .done = done, .least_hidden_error = INT64_MIN, .deadline_ns = call->rest.deadline_ns};
    uint64_t *arguments = call->own.arguments;
    switch (transfer->form) {
    case CLOSING:
        /* It lingered for a socket's data to be taken, which the kernel now does by itself. */
        return wait_was_woken(call->wait, call->tid) ? CALL_STAYS_SHORT : CALL_IS_WHOLE;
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
