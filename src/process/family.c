#include "process/family.h"

#include "base/buffer.h"
#include "base/text.h"
#include "process/seccomp.h"

#include <dirent.h>
#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MOST_NAMED = 8
};

struct birth {
    pid_t pid;
    pid_t parent;
};

typedef VECTOR(struct birth) birth_list;

bool pid_list_has(const pid_list *list, pid_t pid)
{
    VECTOR_EACH (known, list)
        if (*known == pid)
            return true;
    return false;
}

bool process_lives(pid_t pid, struct proc_status *status)
{
    if (!proc_read_status(pid, status))
        return false;
    if (status->state != 'Z' && status->state != 'X')
        return true;
    SCOPED_FREE pid_list threads = {0};
    proc_list_threads(pid, &threads);
    return threads.count > 1;
}

static void list_others(pid_list *out)
{
    DIR *folder = opendir("/proc");
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid && pid != getpid())
            VECTOR_PUSH(out, pid);
    }
    closedir(folder);
}

static void list_births(birth_list *out)
{
    SCOPED_FREE pid_list others = {0};
    list_others(&others);
    struct proc_status status;
    VECTOR_EACH (pid, &others)
        if (process_lives(*pid, &status))
            VECTOR_PUSH(out, (struct birth){*pid, status.parent});
}

void family_list_sharers(pid_t tid, pid_list *out)
{
    SCOPED_FREE pid_list others = {0};
    if (filter_spares_us(SYS_kcmp))
        list_others(&others);
    VECTOR_EACH (pid, &others)
        if (syscall(SYS_kcmp, tid, *pid, KCMP_VM, 0, 0) == 0)
            VECTOR_PUSH(out, *pid);
}

void family_list_descendants(const pid_t *roots, pid_list *out)
{
    SCOPED_FREE birth_list births = {0};
    list_births(&births);
    SCOPED_FREE pid_list family = {0};
    struct proc_status status;
    for (; *roots; roots++)
        if (proc_read_status(*roots, &status))
            VECTOR_PUSH(&family, status.pid);
    for (size_t i = 0; i < family.count; i++) {
        VECTOR_EACH (birth, &births) {
            if (birth->parent != family.items[i] || pid_list_has(&family, birth->pid))
                continue;
            VECTOR_PUSH(&family, birth->pid);
            VECTOR_PUSH(out, birth->pid);
        }
    }
}

char *family_describe(const pid_list *pids)
{
    SCOPED_BUFFER text = {0};
    size_t count = 0;
    VECTOR_EACH (pid, pids) {
        char name[COMM_SIZE];
        struct proc_status status;
        if (process_lives(*pid, &status) && proc_read_comm(*pid, name) && count++ < MOST_NAMED)
            buffer_format(&text, "%s%d (%s)", text.size ? ", " : "", *pid, name);
    }
    if (count > MOST_NAMED)
        buffer_format(&text, " and %zu more", count - MOST_NAMED);
    return count ? text_copy(buffer_string(&text)) : NULL;
}
