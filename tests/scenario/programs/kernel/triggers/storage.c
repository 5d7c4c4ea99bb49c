/* Files, disks and memory. The test has made the devices, /xfs and the swap space. */
#include "triggers.h"

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#define PAGE 4096
#define GROUP "/sys/fs/cgroup/small"

static _Alignas(PAGE) char buffer[16 * PAGE];

static void put(const char *path, const char *text)
{
    int fd = MUST(open(path, O_WRONLY));
    MUST(write(fd, text, strlen(text)));
    close(fd);
}

void do_files(void)
{
    struct stat status;
    struct statx extended;
    struct statfs system;
    for (int i = 0; i < 7; i++) {
        unlink("own-file");
        MUST(mknod("own-file", S_IFREG | 0600, 0));
    }
    tell("fd", MUST(open("own-file", O_RDONLY)));
    syscall(SYS_open, "own-missing", O_RDONLY);
    MUST(syscall(SYS_stat, "own-file", &status));
    syscall(SYS_lstat, "own-missing", &status);
    statx(AT_FDCWD, "own-file/below", 0, STATX_SIZE, &extended);
    MUST(statfs("own-file", &system));
}

void do_syncs(void)
{
    struct stat status;
    int fd = MUST(open("/dirty", O_RDWR | O_CREAT, 0600));
    MUST(fstat(fd, &status));
    tell("major", major(status.st_dev));
    MUST(write(fd, buffer, sizeof buffer));
    sync();
    MUST(syncfs(fd));
    MUST(fsync(fd));
    MUST(fdatasync(fd));
    MUST(sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE));
    MUST(msync((void *)MUST(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0)), PAGE, MS_SYNC));
}

/* A write that waits would leave it to a kernel thread to issue its request. */
void do_block(void)
{
    aio_context_t context = 0;
    MUST(syscall(SYS_io_setup, 1, &context));
    int fd = MUST(open("/dev/loop0", O_RDWR | O_DIRECT));
    for (int i = 0; i < 50; i++) {
        struct iocb request = {.aio_lio_opcode = IOCB_CMD_PWRITE,
                               .aio_fildes = fd,
                               .aio_buf = (uintptr_t)buffer,
                               .aio_nbytes = i < 30 ? PAGE : 16 * PAGE};
        struct io_event done;
        MUST(syscall(SYS_io_submit, context, 1, &(struct iocb *){&request}));
        MUST(syscall(SYS_io_getevents, context, 1, 1, &done, NULL));
        MUST(done.res);
    }
}

void do_md(void)
{
    int fd = MUST(open("/dev/md0", O_RDWR));
    for (int i = 0; i < 3; i++)
        MUST(fsync(fd));
}

void do_xfs(void)
{
    int fd = MUST(open("/xfs/file", O_RDWR | O_CREAT, 0600));
    for (int i = 0; i < 5; i++)
        MUST(write(fd, buffer, PAGE));
    for (int i = 0; i < 3; i++)
        MUST(pread(fd, buffer, PAGE, 0));
    for (int i = 0; i < 2; i++)
        MUST(fsync(fd));
}

void do_swap(void)
{
    struct rusage before, after;
    memset(buffer, 1, sizeof buffer);
    MUST(madvise(buffer, sizeof buffer, MADV_PAGEOUT));
    getrusage(RUSAGE_SELF, &before);
    for (size_t at = 0; at < sizeof buffer; at += PAGE)
        (void)*(volatile char *)&buffer[at];
    getrusage(RUSAGE_SELF, &after);
    tell("faults", after.ru_majflt - before.ru_majflt);
}

/* The group may have 1,024 pages. */
void do_oom(void)
{
    put("/sys/fs/cgroup/cgroup.subtree_control", "+memory");
    MUST(mkdir(GROUP, 0700));
    put(GROUP "/memory.max", "4M");
    put(GROUP "/memory.swap.max", "0");
    pid_t child = MUST(fork());
    if (!child) {
        put(GROUP "/cgroup.procs", "0");
        for (;;)
            *(volatile char *)malloc(PAGE) = 1;
    }
    tell("child", child);
    if (status_of(child) != SIGKILL)
        exit(1);
    MUST(rmdir(GROUP));
}
