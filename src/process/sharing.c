#include "process/sharing.h"

#include "process/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#define FILE_NAME "sonde"
#define FILE_PATH "/memfd:" FILE_NAME
#define SEGMENT_PATH "/SYSV00000000"

enum {
    LARGEST_ERRNO = 4095,
    FD_NAME_SIZE = 16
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

enum sharing_kind sharing_kind_of(const struct process_mapping *mapping)
{
    if (!mapping->shared || !mapping->deleted || mapping->offset)
        return SHARED_BY_OTHERS;
    if (strcmp(mapping->path, FILE_PATH) == 0)
        return SHARED_FILE;
    return strcmp(mapping->path, SEGMENT_PATH) == 0 ? SHARED_SEGMENT : SHARED_BY_OTHERS;
}

bool sharing_is_file(pid_t tid, int fd)
{
    static const char ours[] = FILE_PATH " (deleted)";
    char path[sizeof ours];
    return readlink(PROC_PATH(tid, FD_NAME(fd)), path, sizeof path) == sizeof ours - 1 &&
           memcmp(path, ours, sizeof ours - 1) == 0;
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
