#include "source/system_calls/forms.h"

#include "runtime/call_pieces.h"

#include <assert.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/openat2.h>
#include <linux/sched.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/utsname.h>
#include <time.h>

struct kernel_sigaction {
    uint64_t handler, flags, restorer, mask;
};

struct described_member {
    const char *name;
    uint16_t offset, size;
    const char *form;
};

struct described_form {
    const char *name;
    struct form form;
    const struct described_member *members; /* ended by one without a form */
};

// clang-format off
#define MEMBERS(...) (const struct described_member[]){__VA_ARGS__, {0}}
#define NUMBER(name, kind, bytes) {name, {kind, PIECE_FIXED, .size = (bytes)}, NULL}
#define POINTED(name, kind, piece) {name, {kind, .piece_kind = (piece)}, NULL}
#define STRUCT(name, bytes, ...) \
    {name, {FORM_STRUCT, PIECE_FIXED, .size = (bytes)}, MEMBERS(__VA_ARGS__)}
#define DEPENDING(name, kind, piece, bytes, ...) \
    {name, {kind, piece, .size = (bytes)}, MEMBERS(__VA_ARGS__)}
#define AS(name, type, member, form) {name, offsetof(type, member), sizeof(((type *)0)->member), form}
#define MEMBER(type, member, form) AS(#member, type, member, form)
#define CHOICE(form) {NULL, 0, 0, form}
// clang-format on

/* A struct lists only the members that people look for. */
static const struct described_form described[] = {
    NUMBER("int", FORM_SIGNED, 4),
    NUMBER("long", FORM_SIGNED, 8),
    NUMBER("uint", FORM_UNSIGNED, 4),
    NUMBER("size", FORM_UNSIGNED, 8),
    NUMBER("hex32", FORM_HEX, 4),
    NUMBER("hex", FORM_HEX, 8),
    NUMBER("oct", FORM_OCTAL, 4),
    NUMBER("fd", FORM_DESCRIPTOR, 4),
    NUMBER("file_mode", FORM_FILE_MODE, 4),
    NUMBER("signal", FORM_SIGNAL, 4),
    NUMBER("signals", FORM_SIGNALS, 8),
    NUMBER("status", FORM_STATUS, 4),
    NUMBER("limit", FORM_LIMIT, 8),

    POINTED("text", FORM_TEXT, PIECE_TEXT),
    POINTED("chars", FORM_TEXT, PIECE_WHOLE),
    POINTED("texts", FORM_TEXTS, PIECE_TEXTS),
    POINTED("bytes", FORM_BYTES, PIECE_BUFFER),
    POINTED("iov", FORM_BYTES, PIECE_SCATTERED),
    POINTED("address", FORM_ADDRESS, PIECE_MEASURED),
    POINTED("option_value", FORM_OPTION_VALUE, PIECE_MEASURED),
    POINTED("message", FORM_MESSAGE, PIECE_MESSAGE),
    POINTED("set", FORM_SET, PIECE_SET),
    POINTED("cpus", FORM_SET, PIECE_RESULT_BYTES),

    STRUCT("pair", 2 * sizeof(int), {NULL, 0, sizeof(int), "int"},
           {NULL, sizeof(int), sizeof(int), "int"}),
    STRUCT("times", 2 * sizeof(struct timespec), {NULL, 0, sizeof(struct timespec), "timespec"},
           {NULL, sizeof(struct timespec), sizeof(struct timespec), "timespec"}),
    STRUCT("timespec", sizeof(struct timespec), MEMBER(struct timespec, tv_sec, "long"),
           MEMBER(struct timespec, tv_nsec, "long")),
    STRUCT("timeval", sizeof(struct timeval), MEMBER(struct timeval, tv_sec, "long"),
           MEMBER(struct timeval, tv_usec, "long")),
    STRUCT("itimerspec", sizeof(struct itimerspec),
           MEMBER(struct itimerspec, it_interval, "timespec"),
           MEMBER(struct itimerspec, it_value, "timespec")),
    STRUCT("itimerval", sizeof(struct itimerval), MEMBER(struct itimerval, it_interval, "timeval"),
           MEMBER(struct itimerval, it_value, "timeval")),
    STRUCT("stat", offsetof(struct stat, st_blksize), MEMBER(struct stat, st_mode, "file_mode"),
           MEMBER(struct stat, st_size, "long")),
    STRUCT("statx", offsetof(struct statx, stx_blocks), MEMBER(struct statx, stx_mode, "file_mode"),
           MEMBER(struct statx, stx_size, "size")),
    STRUCT("statfs", offsetof(struct statfs, f_files), MEMBER(struct statfs, f_type, "hex"),
           MEMBER(struct statfs, f_bsize, "long"), MEMBER(struct statfs, f_blocks, "size"),
           MEMBER(struct statfs, f_bavail, "size")),
    STRUCT("open_how", sizeof(struct open_how), MEMBER(struct open_how, flags, "open"),
           MEMBER(struct open_how, mode, "oct"), MEMBER(struct open_how, resolve, "hex")),
    STRUCT("flock_range", sizeof(struct flock), MEMBER(struct flock, l_type, "lock_type"),
           MEMBER(struct flock, l_whence, "seek"), MEMBER(struct flock, l_start, "long"),
           MEMBER(struct flock, l_len, "long")),
    STRUCT("held_range", sizeof(struct flock), MEMBER(struct flock, l_type, "lock_type"),
           MEMBER(struct flock, l_start, "long"), MEMBER(struct flock, l_len, "long"),
           MEMBER(struct flock, l_pid, "int")),
    STRUCT("pollfd", sizeof(struct pollfd), MEMBER(struct pollfd, fd, "int"),
           MEMBER(struct pollfd, events, "poll")),
    {"ready",
     {FORM_STRUCT, PIECE_FIXED, sizeof(struct pollfd), .hides_zeros = true},
     MEMBERS(MEMBER(struct pollfd, fd, "int"), MEMBER(struct pollfd, revents, "poll"))},
    STRUCT("epoll_event", sizeof(struct epoll_event), MEMBER(struct epoll_event, events, "epoll"),
           MEMBER(struct epoll_event, data, "hex")),
    STRUCT("sembuf", sizeof(struct sembuf), MEMBER(struct sembuf, sem_num, "uint"),
           MEMBER(struct sembuf, sem_op, "int"), MEMBER(struct sembuf, sem_flg, "hex")),
    STRUCT("sigaction", sizeof(struct kernel_sigaction),
           AS("sa_handler", struct kernel_sigaction, handler, "handler"),
           AS("sa_mask", struct kernel_sigaction, mask, "signals"),
           AS("sa_flags", struct kernel_sigaction, flags, "handling")),
    STRUCT("stack", sizeof(stack_t), MEMBER(stack_t, ss_sp, "hex"),
           MEMBER(stack_t, ss_flags, "stack_flags"), MEMBER(stack_t, ss_size, "size")),
    STRUCT("child", offsetof(siginfo_t, si_utime), MEMBER(siginfo_t, si_code, "child_code"),
           AS("si_pid", siginfo_t, si_pid, "int"), AS("si_status", siginfo_t, si_status, "int")),
    STRUCT("rlimit", sizeof(struct rlimit), MEMBER(struct rlimit, rlim_cur, "limit"),
           MEMBER(struct rlimit, rlim_max, "limit")),
    STRUCT("rusage", offsetof(struct rusage, ru_ixrss), MEMBER(struct rusage, ru_utime, "timeval"),
           MEMBER(struct rusage, ru_stime, "timeval"), MEMBER(struct rusage, ru_maxrss, "long")),
    STRUCT("clone_args", CLONE_ARGS_SIZE_VER0, MEMBER(struct clone_args, flags, "clone"),
           MEMBER(struct clone_args, exit_signal, "signal"),
           MEMBER(struct clone_args, stack, "hex"), MEMBER(struct clone_args, stack_size, "size")),
    STRUCT("utsname", sizeof(struct utsname), MEMBER(struct utsname, sysname, "text"),
           MEMBER(struct utsname, nodename, "text"), MEMBER(struct utsname, release, "text")),
    STRUCT("sysinfo", offsetof(struct sysinfo, sharedram), MEMBER(struct sysinfo, uptime, "long"),
           MEMBER(struct sysinfo, totalram, "size"), MEMBER(struct sysinfo, freeram, "size")),

    /* form_choose knows the order of these choices. */
    DEPENDING("creation", FORM_CREATION_MODE, PIECE_NONE, 0, CHOICE("oct")),
    DEPENDING("remap_address", FORM_REMAP_ADDRESS, PIECE_NONE, 0, CHOICE("hex")),
    DEPENDING("fcntl_argument", FORM_FCNTL_ARGUMENT, PIECE_FILE_LOCK, sizeof(struct flock),
              CHOICE("long"), CHOICE("descriptor_flags"), CHOICE("open"), CHOICE("flock_range")),
    DEPENDING("fcntl_answer", FORM_FCNTL_ANSWER, PIECE_FILE_LOCK, sizeof(struct flock),
              CHOICE("held_range")),
    DEPENDING("futex_time", FORM_FUTEX_TIME, PIECE_FUTEX_TIME, sizeof(struct timespec),
              CHOICE("timespec")),
    DEPENDING("futex_second", FORM_FUTEX_SECOND, PIECE_NONE, 0, CHOICE("hex")),
    DEPENDING("futex_third", FORM_FUTEX_THIRD, PIECE_NONE, 0, CHOICE("hex32")),
    DEPENDING("option", FORM_OPTION, PIECE_NONE, 0, CHOICE("int"), CHOICE("socket_option"),
              CHOICE("tcp_option"), CHOICE("ip_option"), CHOICE("ipv6_option")),
};

static void add_members(struct forms *forms, struct form *form,
                        const struct described_member *listed)
{
    while (listed[form->member_count].form)
        form->member_count++;
    struct form_member *members = pool_allocate(&forms->pool, form->member_count * sizeof *members);
    for (size_t i = 0; i < form->member_count; i++)
        members[i] = (struct form_member){listed[i].name, listed[i].offset, listed[i].size,
                                          forms_find(forms, listed[i].form)};
    form->members = members;
}

const struct form *forms_find(struct forms *forms, const char *name)
{
    uint64_t key = hash_bytes(name, strlen(name));
    struct form *form = map_get_pointer(&forms->by_name, key);
    if (form)
        return form;
    form = POOL_NEW(&forms->pool, struct form);
    map_put_pointer(&forms->by_name, key, form);
    for (size_t i = 0; i < COUNT_OF(described); i++) {
        if (strcmp(described[i].name, name) != 0)
            continue;
        *form = described[i].form;
        if (described[i].members)
            add_members(forms, form, described[i].members);
        if (form->kind == FORM_FILE_MODE)
            form->constants = constants_named("file_type");
        return form;
    }
    *form = (struct form){FORM_NAMED, PIECE_FIXED, sizeof(int), .constants = constants_named(name)};
    assert(form->constants);
    return form;
}

void forms_free(struct forms *forms)
{
    pool_free(&forms->pool);
    map_free(&forms->by_name);
}

enum {
    NO_CHOICE = -1
};

static int choose_for_fcntl(uint32_t command)
{
    if (command == F_GETFD || command == F_GETFL || command == F_GETOWN ||
        command == F_GETPIPE_SZ || command == F_GET_SEALS)
        return NO_CHOICE;
    if (command == F_SETFD)
        return 1;
    if (command == F_SETFL)
        return 2;
    return fcntl_has_lock(command) ? 3 : 0;
}

static int choose_for_level(uint32_t level)
{
    static const uint32_t levels[] = {SOL_SOCKET, IPPROTO_TCP, IPPROTO_IP, IPPROTO_IPV6};
    for (size_t i = 0; i < COUNT_OF(levels); i++)
        if (levels[i] == level)
            return (int)i + 1;
    return 0;
}

static bool futex_has_second(uint32_t command)
{
    return command == FUTEX_REQUEUE || command == FUTEX_CMP_REQUEUE || command == FUTEX_WAKE_OP ||
           command == FUTEX_WAIT_REQUEUE_PI || command == FUTEX_CMP_REQUEUE_PI;
}

static int choose(enum form_kind kind, const uint64_t *arguments, unsigned index)
{
    const uint32_t before = (uint32_t)arguments[index - 1];
    const uint32_t command = (uint32_t)arguments[1] & FUTEX_CMD_MASK;
    switch (kind) {
    case FORM_CREATION_MODE:
        return (before & O_CREAT) || (before & O_TMPFILE) == O_TMPFILE ? 0 : NO_CHOICE;
    case FORM_REMAP_ADDRESS:
        return before & MREMAP_FIXED ? 0 : NO_CHOICE;
    case FORM_FCNTL_ARGUMENT:
        return choose_for_fcntl(before);
    case FORM_FCNTL_ANSWER:
        return before == F_GETLK || before == F_OFD_GETLK ? 0 : NO_CHOICE;
    case FORM_FUTEX_TIME:
        return futex_has_time(arguments[1]) ? 0 : NO_CHOICE;
    case FORM_FUTEX_SECOND:
        return futex_has_second(command) ? 0 : NO_CHOICE;
    case FORM_FUTEX_THIRD:
        return futex_has_second(command) ||
                       ((command == FUTEX_WAIT_BITSET || command == FUTEX_WAKE_BITSET) &&
                        (uint32_t)arguments[index] != FUTEX_BITSET_MATCH_ANY)
                   ? 0
                   : NO_CHOICE;
    default:
        return choose_for_level(before);
    }
}

const struct form *form_choose(const struct form *form, const uint64_t *arguments, unsigned index)
{
    if (form->kind < FORM_CREATION_MODE)
        return form;
    int choice = choose(form->kind, arguments, index);
    return choice == NO_CHOICE ? NULL : form->members[choice].form;
}
