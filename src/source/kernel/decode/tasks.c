#include "source/kernel/decode/tasks.h"

#include "source/kernel/system/settings.h"
#include "target/stub_log.h"

#include <fcntl.h>
#include <sys/mman.h>

/* A thread has events after its exit record, so it is forgotten only after this many more. */
#define ENDED_THREADS_KEPT 1024

void tasks_init(struct tasks *tasks, struct catalog *catalog, bool live)
{
    *tasks = (struct tasks){
        .catalog = catalog, .namer = namer_new(catalog), .live = live, .narrow_vdso = -1};
}

static struct seen_process *process_of(struct tasks *tasks, pid_t pid)
{
    struct seen_process *process = map_get_pointer(&tasks->processes, (uint32_t)pid);
    if (!process) {
        process = NEW(struct seen_process);
        process->pid = pid;
        process->space = space_new(tasks->namer, tasks->live ? MAX(pid, 0) : 0);
        map_put_pointer(&tasks->processes, (uint32_t)pid, process);
    }
    return process;
}

static void free_process(struct seen_process *process)
{
    space_free(process->space);
    VECTOR_FREE(&process->our_code);
    free(process);
}

static void free_thread(struct seen_thread *thread)
{
    buffer_free(&thread->calls);
    free(thread);
}

static void forget_thread(struct tasks *tasks, uint64_t key)
{
    struct seen_thread *thread = map_value_pointer(map_remove(&tasks->threads, key));
    if (!thread)
        return;
    struct seen_process *process = thread->process;
    if (!--process->thread_count) {
        map_remove(&tasks->processes, (uint32_t)process->pid);
        free_process(process);
    }
    free_thread(thread);
}

void tasks_free(struct tasks *tasks)
{
    MAP_EACH (entry, &tasks->threads)
        free_thread(map_value_pointer(entry->value));
    MAP_EACH (entry, &tasks->processes)
        free_process(map_value_pointer(entry->value));
    map_free(&tasks->threads);
    map_free(&tasks->processes);
    VECTOR_FREE(&tasks->ended);
    namer_free(tasks->namer);
    cleanup_fd(&tasks->narrow_vdso);
}

struct seen_thread *tasks_thread(struct tasks *tasks, pid_t pid, pid_t tid, int32_t cpu)
{
    /* So is the id -1, of whatever task is in the last moments of its exit there. */
    uint64_t key = (uint32_t)tid | (tid > 0 ? 0 : (uint64_t)(uint32_t)cpu << 32);
    struct seen_thread *thread = map_get_pointer(&tasks->threads, key);
    if (LIKELY(thread && (thread->process->pid == pid || tid <= 0)))
        return thread;
    forget_thread(tasks, key);
    thread = NEW(struct seen_thread);
    *thread = (struct seen_thread){.process = process_of(tasks, pid), .tid = tid, .last_cpu = -1};
    thread->process->thread_count++;
    map_put_pointer(&tasks->threads, key, thread);
    return thread;
}

uint32_t tasks_context(struct tasks *tasks, struct seen_thread *thread)
{
    if (LIKELY(thread->context))
        return thread->context;
    pid_t pid = thread->process->pid, tid = thread->tid;
    SCOPED_FREE char *nameless = text_format(":%d", tid);
    const char *comm = thread->comm ? thread->comm : tid ? nameless : "swapper";
    thread->context = tid > 0 ? catalog_thread_context(tasks->catalog, pid, tid, comm)
                              : catalog_add_context(tasks->catalog, pid, tid, 0, 0, comm);
    return thread->context;
}

void tasks_fork(struct tasks *tasks, pid_t pid, pid_t tid, pid_t parent_pid, pid_t parent_tid)
{
    if (tid == parent_tid || tid <= 0)
        return;
    forget_thread(tasks, (uint32_t)tid);
    const struct seen_thread *parent = tasks_thread(tasks, parent_pid, parent_tid, 0);
    struct seen_thread *child = tasks_thread(tasks, pid, tid, 0);
    child->comm = parent->comm;
    if (child->process == parent->process)
        return;
    struct seen_process *process = child->process;
    space_free(process->space);
    process->space = space_copy(parent->process->space, tasks->live ? pid : 0);
    VECTOR_FREE(&process->our_code);
    process->our_code = parent->process->our_code;
    VECTOR_UNSHARE(&process->our_code);
}

void tasks_rename(struct tasks *tasks, pid_t pid, pid_t tid, const char *comm)
{
    struct seen_thread *thread = tasks_thread(tasks, pid, tid, 0);
    thread->comm = catalog_string(tasks->catalog, comm);
    thread->context = 0;
}

void tasks_exec(struct tasks *tasks, pid_t pid)
{
    struct seen_process *process = process_of(tasks, pid);
    space_free(process->space);
    process->space = space_new(tasks->namer, tasks->live ? pid : 0);
    process->our_code.count = 0;
    /* After an exec by another thread, that thread has the id of the first, which has exited. */
    struct seen_thread *first = tasks_thread(tasks, pid, pid, 0);
    first->has_ended = false;
    first->has_execed = true;
}

void tasks_exit(struct tasks *tasks, pid_t tid)
{
    struct seen_thread *thread = map_get_pointer(&tasks->threads, (uint32_t)tid);
    if (!thread)
        return;
    thread->has_ended = true;
    VECTOR_PUSH(&tasks->ended, tid);
    if (tasks->ended.count < 2 * (size_t)ENDED_THREADS_KEPT)
        return;
    pid_t *ended = tasks->ended.items;
    for (size_t i = 0; i < ENDED_THREADS_KEPT; i++) {
        thread = map_get_pointer(&tasks->threads, (uint32_t)ended[i]);
        /* The first thread keeps its process's mappings for those that have had no event yet. */
        if (thread && thread->has_ended &&
            (thread->tid != thread->process->pid || thread->process->thread_count == 1))
            forget_thread(tasks, (uint32_t)ended[i]);
    }
    tasks->ended.count -= ENDED_THREADS_KEPT;
    memmove(ended, ended + ENDED_THREADS_KEPT, tasks->ended.count * sizeof *ended);
}

/* Our own vDSO is the 64-bit one, so this one has to come from a process that has it. */
static int copy_narrow_vdso(pid_t pid, const struct code_mapping *mapping)
{
    SCOPED_FREE char *path = text_format("/proc/%d/mem", pid);
    SCOPED_FD int memory = open(path, O_RDONLY | O_CLOEXEC);
    SCOPED_FD int copy = memfd_create("vdso", MFD_CLOEXEC);
    SCOPED_FREE void *image = memory_zeroed(mapping->size, 1);
    ssize_t size = (ssize_t)mapping->size;
    if (pread(memory, image, mapping->size, (off_t)mapping->start.value) != size ||
        write(copy, image, mapping->size) != size)
        return -1;
    return take_fd(&copy);
}

void tasks_map(struct tasks *tasks, pid_t pid, const struct code_mapping *mapping, int fd)
{
    struct seen_process *process = process_of(tasks, pid);
    struct code_mapping named = *mapping;
    if (strcmp(mapping->path, VDSO_PATH) == 0 && mapping->start.value <= UINT32_MAX) {
        if (tasks->live && tasks->narrow_vdso < 0)
            tasks->narrow_vdso = copy_narrow_vdso(pid, mapping);
        named.path = "[vdso32]";
        fd = tasks->narrow_vdso;
    }
    space_map_fd(process->space, &named, fd);
}

void tasks_read_names(struct tasks *tasks, pid_t pid)
{
    SCOPED_FOLDER threads = folder_list("/proc/%d/task", pid);
    for (size_t i = 0; i < threads.count; i++) {
        SCOPED_FREE char *comm = setting_text("/proc/%d/task/%s/comm", pid, threads.names[i]);
        if (comm)
            tasks_rename(tasks, pid, (pid_t)strtol(threads.names[i], NULL, 10), comm);
    }
}

void tasks_read_mappings(struct tasks *tasks, pid_t pid)
{
    SCOPED_PROCESS_MAPS maps = {0};
    process_maps_read_living(&maps, pid);
    VECTOR_EACH (mapping, &maps.mappings) {
        struct code_mapping code = code_mapping_of(mapping);
        if (mapping->executable)
            tasks_map(tasks, pid, &code, -1);
    }
    if (maps.mappings.count)
        space_map_moved_code(process_of(tasks, pid)->space, &maps);
}

void tasks_add_our_code(struct tasks *tasks, const struct stub_stretch *stretch)
{
    const struct seen_thread *thread = map_get_pointer(&tasks->threads, (uint32_t)stretch->tid);
    struct seen_process *process = thread ? thread->process : process_of(tasks, stretch->tid);
    VECTOR_PUSH(&process->our_code, stretch);
}
