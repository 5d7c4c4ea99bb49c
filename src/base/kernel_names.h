/* The kernel's errors, signals and socket addresses, as people know them. */
#ifndef BASE_KERNEL_NAMES_H
#define BASE_KERNEL_NAMES_H

#include "base/buffer.h"
#include "base/cursor.h"

#define LARGEST_ERRNO 4095

/* What the kernel leaves as the result of a call that a signal interrupted, for a tracer to see. */
enum restart_code {
    RESTART_IF_HANDLER_ALLOWS = 512,
    RESTART_ALWAYS = 513,
    RESTART_UNLESS_HANDLED = 514,
    RESTART_BY_OTHER_CALL = 516, /* the same, through restart_syscall */
};

static inline bool result_is_restart_code(int64_t result)
{
    return (result <= -RESTART_IF_HANDLER_ALLOWS && result >= -RESTART_UNLESS_HANDLED) ||
           result == -RESTART_BY_OTHER_CALL;
}

/* The errno in a system call's result, or 0 if it is no failure. */
static inline int error_in_result(int64_t result)
{
    return result < 0 && result >= -LARGEST_ERRNO ? (int)-result : 0;
}

/* As "ENOENT"; NULL for a number without a name. */
const char *errno_name(int number);

/* As "SIGSEGV", "SIGRTMIN+3" or "SIG32". The number is not 0. */
void signal_as_text(struct buffer *out, uint64_t number);

/* A struct sockaddr, as "127.0.0.1:80", "[::1]:80", a path, or "@name". The text is not safe. */
void socket_address_as_text(struct buffer *out, struct cursor address);

/* As "TCP", "UDPv6" or "UNIX", given the first two arguments of socket. */
const char *socket_kind_name(int family, int type);

#endif
