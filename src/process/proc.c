#include "process/proc.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/page.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

char *proc_path(char space[PROC_PATH_SIZE], pid_t tid, const char *name)
{
    (void)snprintf(space, PROC_PATH_SIZE, "/proc/%d/%s", tid, name);
    return space;
}

int proc_open_lasting(pid_t tid, const char *name)
{
    enum {
        SPARE_FILES = 16
    };
    struct rlimit limit;
    int fd = open(PROC_PATH(tid, name), O_RDWR | O_CLOEXEC);
    if (fd < 0 || getrlimit(RLIMIT_NOFILE, &limit) != 0 ||
        (rlim_t)fd + SPARE_FILES < limit.rlim_cur)
        return fd;
    close(fd);
    errno = EMFILE;
    return -1;
}

/* What follows the colon on the line that starts with `key`; "" if there is none. */
static const char *value_of(const char *text, const char *key)
{
    const char *line = strstr(text, key);
    const char *colon = line ? strchr(line, ':') : NULL;
    return colon ? colon + 1 + strspn(colon + 1, " \t") : "";
}

static uint64_t number_of(const char *text, const char *key)
{
    return strtoull(value_of(text, key), NULL, 10);
}

static uint64_t last_number_of(const char *text, const char *key, uint64_t otherwise)
{
    char *end;
    for (const char *at = value_of(text, key); *at && *at != '\n'; at = end) {
        uint64_t number = strtoull(at, &end, 10);
        if (end == at)
            break;
        otherwise = number;
    }
    return otherwise;
}

bool proc_read_status(pid_t tid, struct proc_status *out)
{
    SCOPED_BUFFER file = {0};
    if (!buffer_read_file(&file, PROC_PATH(tid, "status")))
        return false;
    const char *text = buffer_string(&file);
    const char *features = value_of(text, "_Thread_features:");
    *out = (struct proc_status){
        .state = *value_of(text, "\nState:"),
        .pid = (pid_t)number_of(text, "\nTgid:"),
        .inner_tid = (pid_t)last_number_of(text, "\nNSpid:", (uint64_t)tid),
        .parent = (pid_t)number_of(text, "\nPPid:"),
        .tracer = (pid_t)number_of(text, "\nTracerPid:"),
        .user = (uid_t)number_of(text, "\nUid:"),
        .ignored_signals = strtoull(value_of(text, "\nSigIgn:"), NULL, 16),
        .caught_signals = strtoull(value_of(text, "\nSigCgt:"), NULL, 16),
        .seccomp = (enum seccomp_mode)number_of(text, "\nSeccomp:"),
        .seccomp_filters = (unsigned)number_of(text, "\nSeccomp_filters:"),
        .switches = number_of(text, "\nvoluntary_ctxt_switches:") +
                    number_of(text, "\nnonvoluntary_ctxt_switches:"),
        .sleeps = number_of(text, "\nvoluntary_ctxt_switches:"),
        .code_size = number_of(text, "\nVmExe:") + number_of(text, "\nVmLib:"),
        .has_locked_memory = number_of(text, "\nVmLck:"),
        .knows_shadow_stacks = *features,
        .has_shadow_stack = strncmp(features, "shstk", strlen("shstk")) == 0,
    };
    return true;
}

bool proc_ignores_signal(const struct proc_status *status, int signal)
{
    bool is_idle = signal == SIGCHLD || signal == SIGURG || signal == SIGWINCH || signal == SIGCONT;
    return (status->ignored_signals >> (signal - 1) & 1) ||
           (is_idle && !(status->caught_signals >> (signal - 1) & 1));
}

bool proc_read_comm(pid_t tid, char out[COMM_SIZE])
{
    SCOPED_BUFFER file = {0};
    out[0] = 0;
    if (!buffer_read_file(&file, PROC_PATH(tid, "comm")) || !file.size)
        return false;
    file.size--;
    (void)snprintf(out, COMM_SIZE, "%s", buffer_string(&file));
    return true;
}

void comm_file_close(struct comm_file *file)
{
    if (file->tid)
        cleanup_fd(&file->fd);
    file->tid = 0;
}

bool comm_file_read(struct comm_file *file, pid_t tid, char out[COMM_SIZE])
{
    if (file->tid != tid) {
        comm_file_close(file);
        *file = (struct comm_file){tid, proc_open_lasting(tid, "comm")};
    }
    ssize_t size = pread(file->fd, out, COMM_SIZE, 0);
    if (size <= 0) {
        comm_file_close(file);
        return proc_read_comm(tid, out);
    }
    out[size - 1] = 0;
    return true;
}

bool proc_read_schedule(pid_t tid, struct proc_schedule *out)
{
    SCOPED_BUFFER file = {0};
    if (!buffer_read_file(&file, PROC_PATH(tid, "sched")))
        return false;
    const char *text = buffer_string(&file);
    char *fraction;
    out->last_ran_ns = strtoull(value_of(text, "\nse.exec_start"), &fraction, 10) * NS_PER_MS;
    if (*fraction != '.')
        return false;
    out->last_ran_ns += strtoull(fraction + 1, NULL, 10);
    out->sleeps = number_of(text, "\nnr_voluntary_switches");

    enum {
        FIELDS_FROM_STATE_TO_CPU = 36
    };
    SCOPED_BUFFER status = {0};
    buffer_read_file(&status, PROC_PATH(tid, "stat"));
    const char *field = strrchr(buffer_string(&status), ')');
    out->is_asleep = field && strncmp(field, ") S", 3) == 0;
    for (int i = 0; field && i <= FIELDS_FROM_STATE_TO_CPU; i++)
        field = strchr(field + 1, ' ');
    out->cpu = field ? (int)strtol(field, NULL, 10) : -1;
    return field;
}

long proc_system_call(pid_t tid)
{
    SCOPED_BUFFER file = {0};
    if (!buffer_read_file(&file, PROC_PATH(tid, "syscall")))
        return -1;
    char *end;
    long number = strtol(buffer_string(&file), &end, 10);
    return *end == ' ' ? number : -1;
}

/* The line ends with the stack pointer and the PC. */
bool proc_read_sleeping_place(pid_t tid, uint64_t *sp, uint64_t *pc)
{
    SCOPED_BUFFER file = {0};
    if (!buffer_read_file(&file, PROC_PATH(tid, "syscall")))
        return false;
    const char *text = buffer_string(&file);
    const char *last = strrchr(text, ' ');
    const char *before = last ? memrchr(text, ' ', (size_t)(last - text)) : NULL;
    *sp = before ? strtoull(before, NULL, 16) : 0;
    *pc = before ? strtoull(last, NULL, 16) : 0;
    return before;
}

uint64_t proc_auxiliary(pid_t tid, uint64_t type)
{
    SCOPED_BUFFER file = {0};
    if (!buffer_read_file(&file, PROC_PATH(tid, "auxv")))
        return 0;
    struct cursor entries = cursor_over(file.data, file.size);
    while (cursor_left(&entries)) {
        uint64_t found = cursor_u64(&entries);
        uint64_t value = cursor_u64(&entries);
        if (found == type)
            return value;
    }
    return 0;
}

void proc_list_threads(pid_t pid, pid_list *out)
{
    DIR *folder = opendir(PROC_PATH(pid, "task"));
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            VECTOR_PUSH(out, (pid_t)strtol(entry->d_name, NULL, 10));
    closedir(folder);
}

bool has_capability(unsigned capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    return syscall(SYS_capget, &header, sets) == 0 &&
           (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

static const char *const cgroup_roots[] = {"/sys/fs/cgroup/unified", "/sys/fs/cgroup"};

bool proc_private_bytes(pid_t pid, uint64_t *out)
{
    SCOPED_BUFFER text = {0};
    if (!buffer_read_file(&text, PROC_PATH(pid, "statm")))
        return false;
    char *rest = strchrnul(buffer_string(&text), ' ');
    uint64_t resident = strtoull(rest, &rest, 10), shared = strtoull(rest, NULL, 10);
    *out = (resident - MIN(shared, resident)) * PAGE;
    return true;
}

uint64_t proc_cgroup_id(pid_t pid)
{
    SCOPED_BUFFER text = {0};
    buffer_byte(&text, '\n');
    const char *line = buffer_read_file(&text, PROC_PATH(pid, "cgroup"))
                           ? strstr(buffer_string(&text), "\n0::")
                           : NULL;
    for (size_t i = 0; line && i < COUNT_OF(cgroup_roots); i++) {
        const char *group = line + strlen("\n0::");
        SCOPED_FREE char *path =
            text_format("%s%.*s", cgroup_roots[i], (int)strcspn(group, "\n"), group);
        struct stat status;
        if (stat(path, &status) == 0)
            return status.st_ino;
    }
    return 0;
}

/* The path of the folder with an inode, in or below `path`; or NULL. */
static char *find_folder(const char *path, uint64_t inode)
{
    DIR *folder = opendir(path);
    char *found = NULL;
    for (const struct dirent *entry; folder && !found && (entry = readdir(folder));) {
        if (entry->d_type != DT_DIR || strcmp(entry->d_name, "..") == 0)
            continue;
        const bool is_itself = strcmp(entry->d_name, ".") == 0;
        SCOPED_FREE char *inner = text_format("%s/%s", path, entry->d_name);
        if (!is_itself)
            found = find_folder(inner, inode);
        else if (entry->d_ino == inode)
            found = text_copy(path);
    }
    if (folder)
        closedir(folder);
    return found;
}

char *proc_cgroup_path(uint64_t id)
{
    for (size_t i = 0; i < COUNT_OF(cgroup_roots); i++) {
        struct statfs system;
        if (statfs(cgroup_roots[i], &system) != 0 || system.f_type != CGROUP2_SUPER_MAGIC)
            continue;
        SCOPED_FREE char *path = find_folder(cgroup_roots[i], id);
        const char *within = path ? path + strlen(cgroup_roots[i]) : NULL;
        return within
                   ? text_format("%s:%s", strrchr(cgroup_roots[i], '/') + 1, *within ? within : "/")
                   : NULL;
    }
    return NULL;
}
