#include "process/descriptor.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "process/proc.h"
#include "process/seccomp.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/major.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <termios.h>

static bool read_details(pid_t tid, int fd, struct buffer *out)
{
    SCOPED_FREE char *name = text_format("fdinfo/%d", fd);
    return buffer_read_file(out, PROC_PATH(tid, name));
}

static enum descriptor_kind kind_of(pid_t tid, int fd)
{
    enum {
        ZERO = 5,
        RANDOM = 8,
        URANDOM = 9,
        PTY_MASTER = 2,
        USB_MODEM_MAJOR = 166,
        USB_SERIAL_MAJOR = 188,
    };
    SCOPED_BUFFER details = {0};
    if (!read_details(tid, fd, &details))
        return errno == ENOENT ? DESCRIPTOR_OTHER : DESCRIPTOR_UNKNOWN;
    const char *flags = strstr(buffer_string(&details), "flags:");
    SCOPED_FREE char *name = text_format("fd/%d", fd);
    struct statx status;
    /* A file system's server may be the very process that is stopped, so it is not asked. */
    if (!flags || (strtoul(flags + strlen("flags:"), NULL, 8) & O_NONBLOCK) ||
        statx(AT_FDCWD, PROC_PATH(tid, name), AT_STATX_DONT_SYNC, STATX_TYPE, &status) != 0)
        return DESCRIPTOR_OTHER;
    unsigned major = S_ISCHR(status.stx_mode) ? status.stx_rdev_major : 0;
    unsigned minor = status.stx_rdev_minor;
    if (major == MEM_MAJOR && (minor == ZERO || minor == RANDOM || minor == URANDOM))
        return DESCRIPTOR_ENDLESS;
    /* The master side of a terminal has no settings of its own. */
    if (S_ISFIFO(status.stx_mode) || (major == TTYAUX_MAJOR && minor == PTY_MASTER))
        return DESCRIPTOR_PIPE;
    if (major == TTY_MAJOR || major == TTYAUX_MAJOR ||
        major - UNIX98_PTY_SLAVE_MAJOR < UNIX98_PTY_MAJOR_COUNT || major == USB_SERIAL_MAJOR ||
        major == USB_MODEM_MAJOR)
        return DESCRIPTOR_TERMINAL;
    return S_ISSOCK(status.stx_mode) ? DESCRIPTOR_SOCKET : DESCRIPTOR_OTHER;
}

static char *traffic_class_of(pid_t tid)
{
    SCOPED_BUFFER groups = {0};
    buffer_read_file(&groups, PROC_PATH(tid, "cgroup"));
    const char *line = strstr(buffer_string(&groups), ":net_");
    return line ? text_copy_part(line, strcspn(line, "\n")) : text_copy("");
}

static uint64_t timeout_of(int socket, int name)
{
    struct timeval span = {0};
    getsockopt(socket, SOL_SOCKET, name, &span, &(socklen_t){sizeof span});
    return (uint64_t)span.tv_sec * NS_PER_SECOND + (uint64_t)span.tv_usec * NS_PER_US;
}

/* -1 if it cannot be had. */
static int copy_of(pid_t pid, int fd)
{
    if (!filter_spares_us(SYS_pidfd_open) || !filter_spares_us(SYS_pidfd_getfd))
        return -1;
    SCOPED_FD int process = (int)syscall(SYS_pidfd_open, pid, 0);
    return process < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, process, fd, 0);
}

static void read_settings(pid_t pid, int fd, struct descriptor *out)
{
    SCOPED_FD int terminal = copy_of(pid, fd);
    struct termios settings;
    if (tcgetattr(terminal, &settings) != 0 || (settings.c_lflag & ICANON))
        return;
    out->is_stream = true;
    out->least_bytes = settings.c_cc[VMIN];
    out->has_byte_timer = settings.c_cc[VTIME];
}

static void read_options(pid_t pid, int fd, struct descriptor *out)
{
    /* Taking a copy of a socket moves it to our class of traffic. */
    SCOPED_FREE char *theirs = traffic_class_of(pid);
    SCOPED_FREE char *ours = traffic_class_of(getpid());
    SCOPED_FD int socket = strcmp(theirs, ours) == 0 ? copy_of(pid, fd) : -1;
    int type, least;
    out->has_options =
        socket >= 0 &&
        getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) == 0 &&
        getsockopt(socket, SOL_SOCKET, SO_RCVLOWAT, &least, &(socklen_t){sizeof least}) == 0;
    if (!out->has_options)
        return;
    out->is_stream = type == SOCK_STREAM;
    out->least_bytes = (uint64_t)least;
    out->receive_timeout_ns = timeout_of(socket, SO_RCVTIMEO);
    out->send_timeout_ns = timeout_of(socket, SO_SNDTIMEO);
}

struct descriptor descriptor_of(pid_t pid, pid_t tid, int fd)
{
    struct descriptor descriptor = {.kind = kind_of(tid, fd)};
    if (descriptor.kind == DESCRIPTOR_TERMINAL)
        read_settings(pid, fd, &descriptor);
    if (descriptor.kind != DESCRIPTOR_SOCKET)
        return descriptor;
    SCOPED_FREE char *name = text_format("fd/%d", fd);
    char protocol[32] = "";
    getxattr(PROC_PATH(tid, name), "system.sockprotoname", protocol, sizeof protocol - 1);
    descriptor.is_tcp = strstr(protocol, "TCP");
    descriptor.is_stream = descriptor.is_tcp || strstr(protocol, "STREAM");
    read_options(pid, fd, &descriptor);
    return descriptor;
}

bool descriptor_has_timed_out(pid_t tid, int fd)
{
    SCOPED_BUFFER details = {0};
    return read_details(tid, fd, &details) && strstr(buffer_string(&details), "res:-62");
}
