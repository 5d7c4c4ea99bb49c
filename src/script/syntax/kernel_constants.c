/* BTF has no macros. These are the ones that scripts use, and that kernels agree on. */
#include "script/syntax/kernel_types.h"

#include "base/memory.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <linux/if_ether.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>

#define LAST_ERRNO 255

/* One that programs know too. */
// clang-format off
#define SHARED(name) {#name, (name)}
// clang-format on

static const struct {
    const char *name;
    int64_t value;
} macros[] = {
    SHARED(AF_UNSPEC),
    SHARED(AF_UNIX),
    SHARED(AF_LOCAL),
    SHARED(AF_INET),
    SHARED(AF_INET6),
    SHARED(AF_NETLINK),
    SHARED(AF_PACKET),
    SHARED(AF_BRIDGE),
    SHARED(AF_VSOCK),
    SHARED(AF_XDP),
    SHARED(PF_UNIX),
    SHARED(PF_INET),
    SHARED(PF_INET6),
    SHARED(PF_NETLINK),
    SHARED(PF_PACKET),
    SHARED(SOL_SOCKET),
    SHARED(SOMAXCONN),
    SHARED(MSG_PEEK),
    SHARED(MSG_DONTWAIT),
    SHARED(MSG_WAITALL),
    SHARED(MSG_NOSIGNAL),
    SHARED(ETH_P_IP),
    SHARED(ETH_P_IPV6),
    SHARED(ETH_P_ARP),
    SHARED(ETH_P_8021Q),
    SHARED(ETH_ALEN),
    SHARED(ETH_HLEN),
    SHARED(IFNAMSIZ),
    SHARED(O_RDONLY),
    SHARED(O_WRONLY),
    SHARED(O_RDWR),
    SHARED(O_ACCMODE),
    SHARED(O_CREAT),
    SHARED(O_EXCL),
    SHARED(O_TRUNC),
    SHARED(O_APPEND),
    SHARED(O_NONBLOCK),
    SHARED(O_SYNC),
    SHARED(O_DSYNC),
    SHARED(O_DIRECT),
    SHARED(O_DIRECTORY),
    SHARED(O_NOFOLLOW),
    SHARED(O_CLOEXEC),
    SHARED(O_PATH),
    SHARED(AT_FDCWD),
    SHARED(SEEK_SET),
    SHARED(SEEK_CUR),
    SHARED(SEEK_END),
    SHARED(S_IFMT),
    SHARED(S_IFREG),
    SHARED(S_IFDIR),
    SHARED(S_IFLNK),
    SHARED(S_IFSOCK),
    SHARED(S_IFIFO),
    SHARED(S_IFBLK),
    SHARED(S_IFCHR),
    SHARED(S_ISUID),
    SHARED(S_ISGID),
    SHARED(PATH_MAX),
    SHARED(NAME_MAX),
    SHARED(PROT_NONE),
    SHARED(PROT_READ),
    SHARED(PROT_WRITE),
    SHARED(PROT_EXEC),
    SHARED(MAP_SHARED),
    SHARED(MAP_PRIVATE),
    SHARED(MAP_FIXED),
    SHARED(MAP_ANONYMOUS),
    SHARED(CLONE_VM),
    SHARED(CLONE_VFORK),
    SHARED(CLONE_THREAD),
    SHARED(CLONE_NEWNS),
    SHARED(CLONE_NEWPID),
    SHARED(CLONE_NEWNET),
    SHARED(CLONE_NEWUSER),
    SHARED(FUTEX_WAIT),
    SHARED(FUTEX_WAKE),
    SHARED(FUTEX_WAIT_BITSET),
    SHARED(FUTEX_PRIVATE_FLAG),
    SHARED(FUTEX_CMD_MASK),
    SHARED(CLOCK_REALTIME),
    SHARED(CLOCK_MONOTONIC),
    {"TASK_RUNNING", 0},
    {"TASK_INTERRUPTIBLE", 1},
    {"TASK_UNINTERRUPTIBLE", 2},
    {"__TASK_STOPPED", 4},
    {"__TASK_TRACED", 8},
    {"EXIT_DEAD", 0x10},
    {"EXIT_ZOMBIE", 0x20},
    {"TASK_PARKED", 0x40},
    {"TASK_DEAD", 0x80},
    {"TASK_WAKEKILL", 0x100},
    {"TASK_WAKING", 0x200},
    {"TASK_NOLOAD", 0x400},
    {"TASK_NEW", 0x800},
    {"TASK_KILLABLE", 0x102},
    {"TASK_IDLE", 0x402},
    {"TASK_REPORT", 0x7f},
    {"TASK_REPORT_MAX", 0x100},
    {"TASK_COMM_LEN", 16},
    {"PF_IDLE", 2},
    {"PF_EXITING", 4},
    {"PF_WQ_WORKER", 0x20},
    {"PF_KTHREAD", 0x200000},
    {"MAX_ERRNO", 4095},
    {"ERESTARTSYS", 512},
    {"MINORBITS", 20},
    {"MINORMASK", 0xfffff},
    {"SECTOR_SHIFT", 9},
    {"SECTOR_SIZE", 512},
    {"DISK_NAME_LEN", 32},
    {"REQ_OP_BITS", 8},
    {"REQ_OP_MASK", 0xff},
    {"FMODE_READ", 1},
    {"FMODE_WRITE", 2},
    {"VM_READ", 1},
    {"VM_WRITE", 2},
    {"VM_EXEC", 4},
    {"VM_SHARED", 8},
    {"TCPHDR_FIN", 1},
    {"TCPHDR_SYN", 2},
    {"TCPHDR_RST", 4},
    {"TCPHDR_PSH", 8},
    {"TCPHDR_ACK", 0x10},
    {"NSEC_PER_USEC", 1000},
    {"NSEC_PER_MSEC", 1000000},
    {"NSEC_PER_SEC", 1000000000},
    {"USEC_PER_SEC", 1000000},
    {"MSEC_PER_SEC", 1000},
};

const char kernel_macro_functions[] = "#define MAJOR(device) ((device) >> 20)\n"
                                      "#define MINOR(device) ((device) & 0xfffff)\n"
                                      "#define MKDEV(major, minor) ((major) << 20 | (minor))\n"
                                      "#define S_ISREG(mode) (((mode) & 0170000) == 0100000)\n"
                                      "#define S_ISDIR(mode) (((mode) & 0170000) == 0040000)\n"
                                      "#define S_ISSOCK(mode) (((mode) & 0170000) == 0140000)\n";

/* Finds the number from 1 to `last` that has this name. */
static bool find_numbered(const char *name, const char *(*name_of)(int), int last, uint64_t *out)
{
    for (*out = 1; *out <= (uint64_t)last; ++*out)
        if (name_of((int)*out) && strcmp(name_of((int)*out), name) == 0)
            return true;
    return false;
}

bool kernel_macro_named(const char *name, uint64_t *out)
{
    for (size_t i = 0; i < COUNT_OF(macros); i++) {
        *out = (uint64_t)macros[i].value;
        if (strcmp(macros[i].name, name) == 0)
            return true;
    }
    *out = (uint64_t)sysconf(_SC_PAGESIZE);
    if (strcmp(name, "PAGE_SIZE") == 0)
        return true;
    *out = (uint64_t)__builtin_ctzll(*out);
    if (strcmp(name, "PAGE_SHIFT") == 0)
        return true;
    return strncmp(name, "SIG", 3) == 0 ? find_numbered(name + 3, sigabbrev_np, NSIG - 1, out)
                                        : find_numbered(name, strerrorname_np, LAST_ERRNO, out);
}
