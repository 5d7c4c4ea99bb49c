#include "engine/arming/bare.h"

#include "engine/inject/injector.h"
#include "object/relocations.h"

#include <fcntl.h>
#include <signal.h>

enum verdict {
    NOT_LOOKED_AT,
    IS_PLAIN,
    CHECKS_FOR_LEAKS,
};

bool tracer_has_no_hooks(const struct tracer *tracer)
{
    return !tracer->definitions.capacity && !tracer->definitions.inner.count;
}

static bool has_leak_checker(const char *path)
{
    struct object *object = NULL;
    sonde_error_free(object_open(path, &object));
    bool found =
        object && (object_mentions(object, "libasan") || object_mentions(object, "liblsan") ||
                   object_mentions(object, "__asan_") || object_mentions(object, "__lsan_") ||
                   object_find_symbol(object, "__lsan_init"));
    object_close(object);
    return found;
}

static bool preloads_leak_checker(pid_t tid)
{
    SCOPED_BUFFER environment = {0};
    buffer_read_file(&environment, PROC_PATH(tid, "environ"));
    const char *entry = buffer_string(&environment), *end = entry + environment.size;
    for (; entry < end; entry += strlen(entry) + 1)
        if (strncmp(entry, "LD_PRELOAD=", strlen("LD_PRELOAD=")) == 0)
            return strstr(entry, "san");
    return false;
}

/* A leak checker fails under ptrace, and it takes a hook to let its process go in time. */
bool program_may_stay_bare(struct tracer *tracer, pid_t tid)
{
    if (!tracer_has_no_hooks(tracer))
        return false;
    const char *path = PROC_PATH(tid, "exe");
    struct stat status;
    if (stat(path, &status) != 0)
        return true;
    uint64_t identity[] = {status.st_dev, status.st_ino, (uint64_t)status.st_size,
                           (uint64_t)status.st_ctim.tv_sec, (uint64_t)status.st_ctim.tv_nsec};
    uint64_t key = hash_bytes(identity, sizeof identity);
    if (map_get(&tracer->program_verdicts, key) == NOT_LOOKED_AT)
        map_put(&tracer->program_verdicts, key,
                has_leak_checker(path) ? CHECKS_FOR_LEAKS : IS_PLAIN);
    return map_get(&tracer->program_verdicts, key) == IS_PLAIN && !preloads_leak_checker(tid);
}

void thread_prepare_bare(struct tracer *tracer, const struct thread *thread, int signal)
{
    struct process *process = thread->process;
    if (process && process->is_bare && !process->trampoline.value && signal != SIGCHLD &&
        signal == thread->ticks.signal)
        sonde_error_free(process_place_trampoline(&tracer->tracees, process, thread->tid));
}
