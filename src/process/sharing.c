#include "process/sharing.h"

#include "base/kernel_names.h"
#include "base/map.h"
#include "process/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#define FILE_NAME "sonde"
#define FILE_PATH "/memfd:" FILE_NAME
#define LOAN_NAME "sonde maps"
#define LOAN_PATH "/memfd:" LOAN_NAME
#define DELETED " (deleted)"
#define SEGMENT_PATH "/SYSV00000000"

enum {
    FD_NAME_SIZE = 16,
    FD_INFO_SIZE = 256,
};

static bool failed(long result)
{
    if (result >= 0 || result < -LARGEST_ERRNO)
        return false;
    errno = (int)-result;
    return true;
}

static const char *fd_name(char space[FD_NAME_SIZE], int fd)
{
    (void)snprintf(space, FD_NAME_SIZE, "fd/%d", fd);
    return space;
}

#define FD_NAME(fd) fd_name((char[FD_NAME_SIZE]){0}, fd)

/*
 * Another thread may have put any file under that number, which our privileges must not open. The
 * seal, which only a memory file takes, keeps the process from making our own reads fault.
 */
static bool adopt_file(pid_t tid, int remote_fd, size_t size, int *fd)
{
    SCOPED_FD int handle = open(PROC_PATH(tid, FD_NAME(remote_fd)), O_PATH | O_CLOEXEC);
    struct stat status;
    struct statfs system;
    if (handle < 0 || fstat(handle, &status) != 0 || fstatfs(handle, &system) != 0)
        return false;
    errno = EBADF;
    if (!S_ISREG(status.st_mode) || status.st_nlink || status.st_size ||
        system.f_type != TMPFS_MAGIC)
        return false;
    *fd = proc_open_lasting(gettid(), FD_NAME(handle));
    return *fd >= 0 && fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0 &&
           ftruncate(*fd, (off_t)size) == 0 &&
           fcntl(*fd, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SEAL) == 0;
}

static long share_file(struct injection *injection, void *view, size_t size, int *fd)
{
    struct live_address name = injection_data(injection, FILE_NAME, sizeof FILE_NAME);
    long remote_fd =
        INJECT(injection, SYS_memfd_create, name.value, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (remote_fd < 0)
        return remote_fd;
    bool is_here =
        adopt_file(injection->tid, (int)remote_fd, size, fd) &&
        mmap(view, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, *fd, 0) != MAP_FAILED;
    long address = is_here ? injection_map(injection, 0, size, PROT_READ | PROT_WRITE,
                                           MAP_SHARED | MAP_NORESERVE, (int)remote_fd)
                           : -errno;
    INJECT(injection, SYS_close, (uint64_t)remote_fd);
    return address;
}

/* In another namespace its number would be that of another segment. */
static bool can_share_segment(const struct injection *injection)
{
    pid_t tid = injection->tid;
    struct stat own, theirs;
    return filter_spares_us(SYS_shmget) && filter_spares_us(SYS_shmctl) &&
           FILTER_ALLOWS(injection->filters, SYS_shmat, 0) &&
           stat(PROC_PATH(gettid(), "ns/ipc"), &own) == 0 &&
           stat(PROC_PATH(tid, "ns/ipc"), &theirs) == 0 && own.st_ino == theirs.st_ino;
}

static void give_segment_to(int id, pid_t tid)
{
    struct proc_status status;
    struct shmid_ds segment;
    if (!proc_read_status(tid, &status) || shmctl(id, IPC_STAT, &segment) != 0)
        return;
    segment.shm_perm.uid = status.user;
    shmctl(id, IPC_SET, &segment);
}

/* It is removed at once, and so lasts for as long as it is attached. */
static long share_segment(struct injection *injection, void *view, size_t size)
{
    int id = shmget(IPC_PRIVATE, size, SHM_NORESERVE | S_IRUSR | S_IWUSR);
    if (id < 0)
        return -errno;
    long error = shmat(id, view, SHM_REMAP) == view ? 0 : -errno;
    shmctl(id, IPC_RMID, NULL);
    give_segment_to(id, injection->tid);
    return error ? error : INJECT(injection, SYS_shmat, (uint64_t)id);
}

bool sharing_begin(struct injection *injection, void *view, size_t size, bool may_use_file, int *fd,
                   struct live_address *address)
{
    /* `ulimit -f` holds for memory files too, but not for System V's memory. */
    struct rlimit limit;
    bool is_too_large = getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size;
    long result = (is_too_large || !may_use_file) && can_share_segment(injection)
                      ? share_segment(injection, view, size)
                  : may_use_file ? share_file(injection, view, size, fd)
                                 : -ENOTSUP;
    address->value = (uint64_t)result;
    return !failed(result);
}

int sharing_create(size_t size)
{
    SCOPED_FD int fd = memfd_create(LOAN_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || ftruncate(fd, (off_t)size) != 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0 ||
        fcntl(fd, F_SETLK, &(struct flock){.l_type = F_RDLCK}) != 0) /* for is_lender */
        return -1;
    return take_fd(&fd);
}

/* In another namespace the same path may lead to any other file, which must not be opened. */
static long open_through_proc(struct injection *injection, int fd)
{
    SCOPED_FREE char *path = text_format("/proc/%d/fd/%d", getpid(), fd);
    SCOPED_FREE char *as_seen = text_format("/proc/%d/root%s", injection->tid, path);
    struct stat own, seen;
    if (fstat(fd, &own) != 0 || stat(as_seen, &seen) != 0 || own.st_dev != seen.st_dev ||
        own.st_ino != seen.st_ino)
        return -ENOENT;
    return INJECT(injection, SYS_openat, (uint64_t)AT_FDCWD,
                  injection_data(injection, path, strlen(path) + 1).value, O_RDWR | O_CLOEXEC);
}

/* A message that has a descriptor, as it lies at one address. */
struct parcel {
    struct msghdr message;
    _Alignas(struct cmsghdr) char head[CMSG_LEN(0)];
    int fd;
};

static struct parcel parcel_at(uint64_t address, int fd)
{
    struct parcel parcel = {
        {.msg_control = map_value_pointer(address + offsetof(struct parcel, head)),
         .msg_controllen = CMSG_SPACE(sizeof fd)},
        .fd = fd};
    const struct cmsghdr head = {
        .cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(parcel.head, &head, sizeof head);
    return parcel;
}

static bool send_file(pid_t tid, int remote_socket, int fd)
{
    struct proc_status status;
    if (!proc_read_status(tid, &status) || !filter_spares_us(SYS_pidfd_getfd))
        return false;
    SCOPED_FD int process = (int)syscall(SYS_pidfd_open, status.pid, 0);
    SCOPED_FD int socket = (int)syscall(SYS_pidfd_getfd, process, remote_socket, 0);
    struct parcel parcel = parcel_at((uintptr_t)&parcel, fd);
    return sendmsg(socket, &parcel.message, MSG_DONTWAIT | MSG_NOSIGNAL) == 0;
}

/* For a process that may not look at our descriptors: it makes a socket, and is sent the file. */
static long open_through_socket(struct injection *injection, int fd)
{
    struct parcel parcel = {0};
    int pair[2];
    struct live_address place = injection_data(injection, &parcel, sizeof parcel);
    long result =
        INJECT(injection, SYS_socketpair, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, place.value);
    if (result < 0 || !memory_read(injection->memory, place, pair, sizeof pair))
        return result < 0 ? result : -EFAULT;
    parcel = parcel_at(place.value, -1);
    injection_data(injection, &parcel, sizeof parcel);
    result = send_file(injection->tid, pair[0], fd)
                 ? INJECT(injection, SYS_recvmsg, (uint64_t)pair[1], place.value,
                          MSG_DONTWAIT | MSG_CMSG_CLOEXEC)
                 : -EPERM;
    if (result >= 0)
        result = memory_read(injection->memory, place, &parcel, sizeof parcel) && parcel.fd >= 0
                     ? parcel.fd
                     : -EMFILE;
    INJECT(injection, SYS_close, (uint64_t)pair[0]);
    INJECT(injection, SYS_close, (uint64_t)pair[1]);
    return result;
}

bool sharing_lend(struct injection *injection, int fd, size_t size, struct live_address *address)
{
    long remote_fd = open_through_proc(injection, fd);
    if (remote_fd < 0)
        remote_fd = open_through_socket(injection, fd);
    if (failed(remote_fd))
        return false;
    long result = injection_map(injection, 0, size, PROT_READ | PROT_WRITE,
                                MAP_SHARED | MAP_NORESERVE, (int)remote_fd);
    INJECT(injection, SYS_close, (uint64_t)remote_fd);
    address->value = (uint64_t)result;
    /* A core dump would fill all of it. */
    if (result > 0)
        INJECT(injection, SYS_madvise, address->value, size, MADV_DONTDUMP);
    return !failed(result);
}

enum sharing_kind sharing_kind_of(const struct process_mapping *mapping)
{
    if (!mapping->shared || !mapping->deleted || mapping->offset)
        return SHARED_BY_OTHERS;
    if (strcmp(mapping->path, LOAN_PATH) == 0)
        return SHARED_LOAN;
    if (strcmp(mapping->path, FILE_PATH) == 0)
        return SHARED_FILE;
    return strcmp(mapping->path, SEGMENT_PATH) == 0 ? SHARED_SEGMENT : SHARED_BY_OTHERS;
}

/* A controller that is traced itself still needs the file that it lends, and has a lock on it. */
static bool is_lender(pid_t tid, int fd)
{
    SCOPED_FREE char *name = text_format("fdinfo/%d", fd);
    SCOPED_FD int info = open(PROC_PATH(tid, name), O_RDONLY | O_CLOEXEC);
    char text[FD_INFO_SIZE] = "";
    return read(info, text, sizeof text - 1) <= 0 || strstr(text, "\nlock:");
}

bool sharing_is_file(pid_t tid, int fd)
{
    char path[sizeof LOAN_PATH DELETED + 1] = "";
    return readlink(PROC_PATH(tid, FD_NAME(fd)), path, sizeof path - 1) > 0 &&
           (strcmp(path, FILE_PATH DELETED) == 0 ||
            (strcmp(path, LOAN_PATH DELETED) == 0 && !is_lender(tid, fd)));
}

void sharing_list_files(pid_t tid, fd_list *out)
{
    DIR *folder = opendir(PROC_PATH(tid, "fd"));
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && sharing_is_file(tid, fd))
            VECTOR_PUSH(out, fd);
    }
    closedir(folder);
}
