#include "source/kernel/collect/target.h"

#include "target/scope.h"

#include <fcntl.h>
#include <mntent.h>

static struct sonde_error *choose_cpus(const char *wanted, struct cpu_list *out)
{
    if (!wanted)
        return cpu_list_online(out);
    if (!cpu_list_parse(wanted, out))
        return error_hint(error_new("'%s' is not a list of CPUs", wanted), "Write it as 0,2-3.");
    SCOPED_FREE struct cpu_list online = {0};
    TRY(cpu_list_online(&online));
    VECTOR_EACH (cpu, out) {
        if (!cpu_list_has(&online, *cpu))
            return error_hint(error_new("CPU %d is not online", *cpu),
                              "/sys/devices/system/cpu/online lists those that are.");
    }
    return NULL;
}

/* Where the old hierarchy has the perf_event controller, the unified one has not. */
static char *cgroup_root(void)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    if (!mounts)
        return NULL;
    char *root = NULL, line[4096];
    for (struct mntent entry; getmntent_r(mounts, &entry, line, sizeof line);) {
        bool old = strcmp(entry.mnt_type, "cgroup") == 0 && hasmntopt(&entry, "perf_event");
        if (old || (!root && strcmp(entry.mnt_type, "cgroup2") == 0)) {
            free(root);
            root = text_copy(entry.mnt_dir);
        }
    }
    endmntent(mounts);
    return root;
}

static struct sonde_error *open_cgroup(const char *name, int *out)
{
    SCOPED_FREE char *root = cgroup_root();
    if (!root)
        return error_hint(error_new("no hierarchy of control groups is mounted"),
                          "mount -t cgroup2 none /sys/fs/cgroup");
    SCOPED_FREE char *path = strncmp(name, root, strlen(root)) == 0
                                 ? text_copy(name)
                                 : text_format("%s/%s", root, name + (*name == '/'));
    *out = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return *out < 0 ? error_from_errno("cannot open the control group %s", path) : NULL;
}

/* A number from /proc/TID/status; 0 if the task is not there. */
static long status_number(const char *status, const char *key)
{
    const char *found = status ? strstr(status, key) : NULL;
    return found ? strtol(found + strlen(key), NULL, 10) : 0;
}

pid_t target_process_of(pid_t tid)
{
    SCOPED_FREE char *status = setting_text("/proc/%d/status", tid);
    return (pid_t)status_number(status, "\nTgid:");
}

static bool has_ended(pid_t id, bool whole_process)
{
    SCOPED_FREE char *status = setting_text("/proc/%d/status", id);
    if (!status)
        return true;
    /* A process's first thread is a zombie from its own end, while others may run on. */
    bool dead = strstr(status, "\nState:\tZ") || strstr(status, "\nState:\tX");
    return dead && (!whole_process || status_number(status, "\nThreads:") <= 1);
}

static bool add_task(struct target *target, struct target_task task)
{
    VECTOR_EACH (known, &target->tasks) {
        if (known->tid == task.tid)
            return false;
    }
    VECTOR_PUSH(&target->tasks, task);
    return true;
}

static enum following following_of(const struct target *target)
{
    return target->setup->options.no_inherit ? FOLLOW_THREADS : FOLLOW_ALL;
}

static bool add_process(struct target *target, pid_t pid)
{
    bool grew = false;
    SCOPED_FOLDER threads = folder_list("/proc/%d/task", pid);
    for (size_t i = 0; i < threads.count; i++) {
        pid_t tid = (pid_t)strtol(threads.names[i], NULL, 10);
        grew |= add_task(target, (struct target_task){pid, tid, following_of(target)});
    }
    return grew;
}

bool target_refresh(struct target *target)
{
    bool grew = false;
    for (const pid_t *named = target->setup->options.pids; named && *named; named++)
        grew |= add_process(target, target_process_of(*named));
    if (!target->setup->options.descendants)
        return grew;
    SCOPED_FREE pid_list descendants = {0};
    scope_list_descendants(target->setup, &descendants);
    VECTOR_EACH (pid, &descendants)
        grew |= add_process(target, *pid);
    return grew;
}

static struct sonde_error *find_tasks(struct target *target)
{
    const struct sonde_run_options *options = &target->setup->options;
    for (const pid_t *pid = options->pids; pid && *pid; pid++) {
        if (has_ended(*pid, true))
            return error_new("there is no process %d", *pid);
    }
    target_refresh(target);
    for (const pid_t *tid = options->tids; tid && *tid; tid++) {
        if (has_ended(*tid, false))
            return error_new("there is no thread %d", *tid);
        add_task(target, (struct target_task){target_process_of(*tid), *tid, FOLLOW_NOTHING});
    }
    return NULL;
}

struct sonde_error *target_find(const struct run_setup *setup, struct target *out)
{
    *out = (struct target){.setup = setup, .cgroup = -1, .system_wide = run_is_system_wide(setup)};
    TRY(choose_cpus(setup->options.cpus, &out->cpus));
    if (setup->options.cgroup)
        TRY(open_cgroup(setup->options.cgroup, &out->cgroup));
    if (out->system_wide) {
        add_task(out, (struct target_task){-1, out->cgroup, FOLLOW_NOTHING});
    } else if (setup->command_is_target) {
        pid_t pid = setup->command->pid;
        add_task(out, (struct target_task){pid, pid, following_of(out)});
    } else {
        return find_tasks(out);
    }
    return NULL;
}

void target_free(struct target *target)
{
    if (target->setup)
        cleanup_fd(&target->cgroup);
    VECTOR_FREE(&target->tasks);
    VECTOR_FREE(&target->cpus);
}

bool target_is_gone(const struct target *target)
{
    const struct sonde_run_options *options = &target->setup->options;
    for (const pid_t *pid = options->pids; pid && *pid; pid++) {
        if (!has_ended(*pid, true))
            return false;
    }
    for (const pid_t *tid = options->tids; tid && *tid; tid++) {
        if (!has_ended(*tid, false))
            return false;
    }
    VECTOR_EACH (task, &target->tasks) {
        if (options->descendants && !has_ended(task->pid, true))
            return false;
    }
    return options->pids || options->tids;
}
