#include "engine/inject/injector.h"

#include "arch/runtime.h"
#include "base/page.h"
#include "engine/ptrace/filters.h"
#include "target/stub_log.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>

void thread_end_injection(struct thread *thread, struct injection *injection)
{
    injection_end(injection);
    thread->has_run |= injection->has_run;
}

void thread_begin_injection(struct thread *thread, struct injection *injection)
{
    struct process *process = thread->process;
    process->memory.stopped_thread = thread->tid;
    injection_begin(injection, thread->tid, &process->memory, process->trampoline);
    injection->filters = thread->filters;
}

struct sonde_error *process_place_trampoline(struct tracees *tracees, struct process *process,
                                             pid_t tid)
{
    SCOPED_PROCESS_MAPS maps = {0};
    process->memory.stopped_thread = tid;
    if (!process_maps_read(&maps, tid) ||
        !injection_place_trampoline(&process->memory, &maps, &process->trampoline))
        return error_new("process %d has no vDSO with room for the code that sets up probes", tid);
    stub_log_add_trampoline(tracees->setup->stubs, tid, process->trampoline);
    return NULL;
}

struct live_address process_place_detours(struct process *process, pid_t tid)
{
    SCOPED_PROCESS_MAPS maps = {0};
    process->memory.stopped_thread = tid;
    if (!process->detours.value && process_maps_read(&maps, tid))
        process->detours = injection_place_detours(&process->memory, &maps);
    return process->detours;
}

void process_unmap(struct tracees *tracees, struct thread *thread, const range_list *ranges)
{
    if (!ranges->count || !thread_may_inject(tracees, thread))
        return;
    struct injection injection;
    thread_begin_injection(thread, &injection);
    VECTOR_EACH (range, ranges)
        INJECT(&injection, SYS_munmap, range->start.value, range->end.value - range->start.value);
    thread_end_injection(thread, &injection);
}

void arena_write_label(const struct memory *memory, struct live_address start, uint64_t size)
{
    struct arena_label label = {.is_spent = true, .size = (uint32_t)size};
    memcpy(label.name, runtime_image().at, sizeof label.name);
    memory_write(memory, start, &label, sizeof label);
}

struct sonde_error *process_map_private(struct tracees *tracees, struct thread *thread,
                                        uint64_t size, struct live_address *out)
{
    if (!thread_may_inject(tracees, thread))
        return seccomp_refusal(thread->pid);
    size = align_up(size, PAGE);
    struct injection injection;
    thread_begin_injection(thread, &injection);
    long result = injection_map(&injection, 0, size, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    if (result >= 0)
        arena_write_label(injection.memory, LIVE_ADDRESS((uint64_t)result), size);
    thread_end_injection(thread, &injection);
    if (result < 0) {
        errno = (int)-result;
        return error_from_errno("cannot map unwind tables into process %d", thread->pid);
    }
    *out = LIVE_ADDRESS((uint64_t)result);
    thread->process->image->added_bytes += size;
    VECTOR_PUSH(&thread->process->image->history.mapped,
                (struct memory_range){*out, {out->value + size}});
    return NULL;
}
