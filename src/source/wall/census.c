#include "source/wall/census.h"

#include "engine/ptrace/seize.h"
#include "process/family.h"
#include "target/scope.h"

#include <fcntl.h>
#include <sys/resource.h>

static char *task_path(char space[PROC_PATH_SIZE], pid_t pid, pid_t tid, const char *name)
{
    (void)snprintf(space, PROC_PATH_SIZE, "/proc/%d/task/%d/%s", pid, tid, name);
    return space;
}

#define TASK_PATH(pid, tid, name) task_path((char[PROC_PATH_SIZE]){0}, pid, tid, name)

static bool may_keep_open(int fd)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd < limit.rlim_cur / 2;
}

/* The file has a thread's time on a CPU and how often it has got one. It is cheap to read again. */
static void check_thread(const struct counted_process *process, struct counted_thread *thread)
{
    bool is_open = thread->schedule_file >= 0;
    int fd = is_open
                 ? thread->schedule_file
                 : open(TASK_PATH(process->pid, thread->tid, "schedstat"), O_RDONLY | O_CLOEXEC);
    char text[64];
    ssize_t size = pread(fd, text, sizeof text, 0);
    if (!is_open && fd >= 0 && may_keep_open(fd))
        thread->schedule_file = fd;
    else if (!is_open)
        cleanup_fd(&fd);
    /* A kernel that does not keep these figures says 0. */
    uint64_t schedule = size > 0 && text[0] != '0' ? hash_bytes(text, (size_t)size) : 0;
    thread->has_run = !schedule || schedule != thread->schedule;
    thread->schedule = schedule;
}

static void add_thread(struct census *census, struct counted_process *process, pid_t tid)
{
    if (map_get(&census->threads, (uint64_t)tid))
        return;
    map_put(&census->threads, (uint64_t)tid, true);
    VECTOR_PUSH(&process->threads, (struct counted_thread){tid, .schedule_file = -1});
    check_thread(process, VECTOR_LAST(&process->threads));
}

static void add_new_threads(struct census *census, struct counted_process *process)
{
    SCOPED_FREE pid_list tids = {0};
    proc_list_threads(process->pid, &tids);
    struct proc_status status;
    VECTOR_EACH (tid, &tids)
        if (!map_get(&census->threads, (uint64_t)*tid) && proc_read_status(*tid, &status) &&
            status.state != 'Z' && status.state != 'X')
            add_thread(census, process, *tid);
}

static struct counted_process *add_process(struct census *census, pid_t pid, bool is_whole)
{
    VECTOR_EACH (process, &census->processes)
        if ((*process)->pid == pid)
            return *process;
    struct counted_process *process = NEW(struct counted_process);
    *process = (struct counted_process){.pid = pid, .is_whole = is_whole};
    VECTOR_PUSH(&census->processes, process);
    map_put(&census->known, (uint64_t)pid, true);
    if (is_whole)
        add_new_threads(census, process);
    return process;
}

static void list_children(const struct counted_process *process, bool of_all, pid_list *out)
{
    VECTOR_EACH (thread, &process->threads) {
        SCOPED_BUFFER file = {0};
        if (!thread->has_run && !of_all)
            continue;
        if (!buffer_read_file(&file, TASK_PATH(process->pid, thread->tid, "children")) &&
            access("/proc/thread-self/children", F_OK) != 0)
            return family_list_descendants((pid_t[]){process->pid, 0}, out);
        char *at = buffer_string(&file);
        for (pid_t child; (child = (pid_t)strtol(at, &at, 10));)
            VECTOR_PUSH(out, child);
    }
}

static void add_new_children(struct census *census, const struct counted_process *process,
                             bool of_all)
{
    SCOPED_FREE pid_list children = {0};
    list_children(process, of_all, &children);
    struct proc_status status;
    VECTOR_EACH (child, &children)
        if (!map_get(&census->known, (uint64_t)*child) && *child != getpid() &&
            process_lives(*child, &status))
            add_process(census, *child, true)->is_new = true;
}

/* Returns whether there were any. */
static bool drop_gone_threads(struct census *census, struct counted_process *process)
{
    size_t kept = 0, before = process->threads.count;
    VECTOR_EACH (thread, &process->threads) {
        if (!thread->is_gone || thread->visited) {
            process->threads.items[kept++] = *thread;
            continue;
        }
        cleanup_fd(&thread->schedule_file);
        map_remove(&census->threads, (uint64_t)thread->tid);
    }
    process->threads.count = kept;
    return kept < before;
}

static void update_process(struct census *census, struct counted_process *process)
{
    bool has_lost = drop_gone_threads(census, process), has_run = has_lost;
    VECTOR_EACH (thread, &process->threads) {
        check_thread(process, thread);
        /* The figures of a thread that is on a CPU move only with the kernel's tick. */
        thread->has_run |= !thread->is_settled;
        has_run |= thread->has_run;
    }
    if (!has_run || !process->is_whole)
        return;
    add_new_threads(census, process);
    /* The children of a thread that has exited go to another. */
    if (!census->setup->options.no_inherit)
        add_new_children(census, process, has_lost);
}

static void free_process(struct counted_process *process)
{
    VECTOR_EACH (thread, &process->threads) {
        cleanup_fd(&thread->schedule_file);
        if (thread->visited)
            snapshot_free(thread->visited);
        free(thread->visited);
    }
    VECTOR_FREE(&process->threads);
    process_maps_free(&process->maps);
    free(process);
}

void census_update(struct census *census)
{
    for (size_t i = 0; i < census->processes.count;) {
        struct counted_process *process = census->processes.items[i];
        update_process(census, process);
        if (process->threads.count) {
            i++;
            continue;
        }
        VECTOR_PUSH(&census->ended, process->pid);
        map_remove(&census->known, (uint64_t)process->pid);
        census->processes.items[i] = census->processes.items[--census->processes.count];
        free_process(process);
    }
}

static struct sonde_error *add_named(struct census *census, pid_t id, bool is_whole)
{
    struct proc_status status;
    if (!process_lives(id, &status))
        return error_new("there is no %s %d", is_whole ? "process" : "thread", id);
    TRY(seize_check_reading(status.pid));
    struct counted_process *process = add_process(census, status.pid, is_whole);
    if (!is_whole)
        add_thread(census, process, id);
    return NULL;
}

struct sonde_error *census_begin(struct census *census)
{
    const struct run_setup *setup = census->setup;
    if (setup->command_is_target) {
        add_process(census, setup->command->pid, true);
        return NULL;
    }
    for (const pid_t *pid = setup->options.pids; pid && *pid; pid++)
        TRY(add_named(census, *pid, true));
    for (const pid_t *tid = setup->options.tids; tid && *tid; tid++)
        TRY(add_named(census, *tid, false));
    if (!setup->options.pids)
        return NULL;
    SCOPED_FREE pid_list descendants = {0};
    if (setup->options.descendants)
        scope_list_descendants(setup, &descendants);
    VECTOR_EACH (pid, &descendants)
        add_process(census, *pid, true);
    family_list_descendants(setup->options.pids, &descendants);
    VECTOR_EACH (pid, &descendants)
        map_put(&census->known, (uint64_t)*pid, true);
    return NULL;
}

bool census_target_is_gone(const struct census *census)
{
    return !census->processes.count;
}

void census_free(struct census *census)
{
    VECTOR_EACH (process, &census->processes)
        free_process(*process);
    VECTOR_FREE(&census->processes);
    VECTOR_FREE(&census->ended);
    map_free(&census->known);
    map_free(&census->threads);
}
