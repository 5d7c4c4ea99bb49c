#include "base/kernel_names.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <linux/netlink.h>
#include <signal.h>
#include <sys/un.h>

const char *errno_name(int number)
{
    static const char *const restarts[] = {"ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND",
                                           "ENOIOCTLCMD", "ERESTART_RESTARTBLOCK"};
    size_t restart = (size_t)number - RESTART_IF_HANDLER_ALLOWS;
    if (restart < COUNT_OF(restarts))
        return restarts[restart];
    return number ? strerrorname_np(number) : NULL;
}

void signal_as_text(struct buffer *out, uint64_t number)
{
    const char *name = number < NSIG ? sigabbrev_np((int)number) : NULL;
    const uint64_t first_real_time = (uint64_t)SIGRTMIN;
    buffer_text(out, "SIG");
    if (name)
        return buffer_text(out, number == SIGIO ? "IO" : name);
    if (number >= first_real_time && number < NSIG) {
        number -= first_real_time;
        buffer_text(out, number ? "RTMIN+" : "RTMIN");
    }
    if (number)
        text_append_unsigned(out, number);
}

static void append_path(struct buffer *out, const char *path, size_t size)
{
    bool is_abstract = size && !*path;
    buffer_text(out, is_abstract ? "@" : "");
    /* An abstract name is all of its bytes, but many are padded with zeros. */
    while (is_abstract && size > 1 && !path[size - 1])
        size--;
    buffer_append(out, path + is_abstract, is_abstract ? size - 1 : strnlen(path, size));
}

void socket_address_as_text(struct buffer *out, struct cursor address)
{
    union {
        struct sockaddr_storage any;
        struct sockaddr_in in;
        struct sockaddr_in6 in6;
        struct sockaddr_un local;
        struct sockaddr_nl netlink;
    } copy = {0};
    size_t size = MIN(cursor_left(&address), sizeof copy);
    char host[INET6_ADDRSTRLEN];
    if (size < sizeof copy.any.ss_family)
        return;
    memcpy(&copy, address.at, size);
    const int family = copy.any.ss_family;
    if (family == AF_INET && size >= offsetof(struct sockaddr_in, sin_zero))
        buffer_format(out, "%s:%u", inet_ntop(family, &copy.in.sin_addr, host, sizeof host),
                      ntohs(copy.in.sin_port));
    else if (family == AF_INET6 && size >= offsetof(struct sockaddr_in6, sin6_scope_id))
        buffer_format(out, "[%s]:%u", inet_ntop(family, &copy.in6.sin6_addr, host, sizeof host),
                      ntohs(copy.in6.sin6_port));
    else if (family == AF_UNIX)
        append_path(out, copy.local.sun_path, MIN(size, sizeof copy.local) - sizeof(sa_family_t));
    else if (family == AF_NETLINK && size >= sizeof copy.netlink)
        buffer_format(out, "netlink:%u", copy.netlink.nl_pid);
    else
        buffer_format(out, "family %d, %zu bytes", family, size);
}

const char *socket_kind_name(int family, int type)
{
    type &= ~(SOCK_CLOEXEC | SOCK_NONBLOCK);
    if ((family == AF_INET || family == AF_INET6) && type == SOCK_STREAM)
        return family == AF_INET ? "TCP" : "TCPv6";
    if ((family == AF_INET || family == AF_INET6) && type == SOCK_DGRAM)
        return family == AF_INET ? "UDP" : "UDPv6";
    if (family == AF_NETLINK)
        return "NETLINK";
    return family == AF_UNIX ? "UNIX" : "socket";
}
