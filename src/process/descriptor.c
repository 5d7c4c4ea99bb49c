#include "process/descriptor.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/kernel_names.h"
#include "process/proc.h"
#include "process/seccomp.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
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

/* Taking a copy of a socket moves it to our class of traffic. */
static bool may_copy_sockets(pid_t pid)
{
    SCOPED_FREE char *theirs = traffic_class_of(pid);
    SCOPED_FREE char *ours = traffic_class_of(getpid());
    return strcmp(theirs, ours) == 0;
}

/* NULL if the socket cannot be asked. */
static char *name_socket(pid_t pid, int fd)
{
    SCOPED_FD int socket = copy_of(pid, fd);
    int family, type;
    if (getsockopt(socket, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family}) != 0 ||
        getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) != 0)
        return NULL;
    SCOPED_BUFFER text = {0};
    buffer_text(&text, socket_kind_name(family, type));
    for (int is_peer = 0; is_peer < 2; is_peer++) {
        struct sockaddr_storage address;
        socklen_t size = sizeof address;
        if ((is_peer ? getpeername : getsockname)(socket, (struct sockaddr *)&address, &size) !=
                0 ||
            size <= sizeof address.ss_family)
            continue;
        buffer_text(&text, is_peer ? "->" : ":");
        socket_address_as_text(&text, cursor_over(&address, MIN(size, sizeof address)));
    }
    return text_copy(buffer_string(&text));
}

static char *read_link(int directory, const char *name)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(directory, name, target, sizeof target);
    return length > 0 ? text_copy_part(target, (size_t)length) : NULL;
}

static bool names_a_socket(const char *link)
{
    return strncmp(link, "socket:", strlen("socket:")) == 0;
}

char *descriptor_name(pid_t pid, pid_t tid, int fd)
{
    SCOPED_FREE char *path = text_format("/proc/%d/fd/%d", tid, fd);
    SCOPED_FREE char *link = read_link(AT_FDCWD, path);
    char *fuller =
        link && names_a_socket(link) && may_copy_sockets(pid) ? name_socket(pid, fd) : NULL;
    return fuller ? fuller : TAKE(link);
}

named_descriptors descriptors_list(pid_t pid, pid_t tid)
{
    /* The process is stopped meanwhile, so any further sockets keep the kernel's plain names. */
    enum {
        MOST_SOCKETS_ASKED = 1024
    };
    named_descriptors list = {0};
    char *name = read_link(AT_FDCWD, PROC_PATH(tid, "cwd"));
    if (name)
        VECTOR_PUSH(&list, (struct named_descriptor){AT_FDCWD, name});
    DIR *directory = opendir(PROC_PATH(tid, "fd"));
    if (!directory)
        return list;
    unsigned sockets = 0;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (!(name = read_link(dirfd(directory), entry->d_name)))
            continue;
        bool is_socket = names_a_socket(name);
        if (is_socket && !sockets++ && !may_copy_sockets(pid))
            sockets = MOST_SOCKETS_ASKED + 1;
        char *fuller = is_socket && sockets <= MOST_SOCKETS_ASKED ? name_socket(pid, fd) : NULL;
        if (fuller)
            free(name);
        VECTOR_PUSH(&list, (struct named_descriptor){fd, fuller ? fuller : name});
    }
    closedir(directory);
    return list;
}

static void read_options(pid_t pid, int fd, struct descriptor *out)
{
    SCOPED_FD int socket = may_copy_sockets(pid) ? copy_of(pid, fd) : -1;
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
