#include "engine/hiding/locking.h"

#include "base/page.h"
#include "base/sort.h"
#include "engine/inject/injector.h"
#include "engine/ptrace/filters.h"
#include "process/sharing.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>

void thread_begin_lock(struct tracees *tracees, struct thread *thread, struct registers *registers)
{
    uint64_t flags = registers_system_call_argument(registers, 0);
    SCOPED_PROCESS_MAPS maps = {0};
    if (!(flags & MCL_CURRENT) || ((int)flags & ~(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT)) ||
        !thread_may_call(tracees, thread, &(struct system_call){.number = SYS_mlock2}) ||
        !process_maps_read(&maps, thread->tid))
        return;
    thread->lock_flags = flags;
    registers_set_system_call_argument(registers, 0, 0);
    registers_write(thread->tid, registers);
}

static void list_ours(const struct process *process, range_list *out)
{
    VECTOR_EACH (slab, &process->slabs)
        VECTOR_PUSH(
            out, (struct memory_range){(*slab)->address, {(*slab)->address.value + (*slab)->size}});
    VECTOR_EACH (range, &process->image->history.mapped)
        VECTOR_PUSH(out, *range);
    VECTOR_EACH (module, &process->image->modules) {
        for (size_t i = 0; (*module)->patching && i < (*module)->patching->arenas.count; i++) {
            const struct arena *arena = &(*module)->patching->arenas.items[i];
            VECTOR_PUSH(out,
                        (struct memory_range){arena->start, {arena->start.value + arena->size}});
        }
    }
    sort_by_key(out->items, out->count, sizeof *out->items);
}

/* The kernel may have joined a mapping of ours with its neighbour. */
static void list_own_mappings(const struct thread *thread, range_list *out)
{
    SCOPED_FREE range_list ours = {0};
    SCOPED_PROCESS_MAPS maps = {0};
    list_ours(thread->process, &ours);
    process_maps_read(&maps, thread->tid);
    out->count = 0;
    VECTOR_EACH (mapping, &maps.mappings) {
        struct memory_range rest = mapping->range;
        if (strncmp(mapping->path, "[v", 2) == 0 || sharing_kind_of(mapping) == SHARED_LOAN)
            continue;
        VECTOR_EACH (range, &ours) {
            if (range->end.value <= rest.start.value || range->start.value >= rest.end.value)
                continue;
            if (range->start.value > rest.start.value)
                VECTOR_PUSH(out, (struct memory_range){rest.start, range->start});
            rest.start.value = align_up(range->end.value, PAGE);
        }
        if (rest.start.value < rest.end.value)
            VECTOR_PUSH(out, rest);
    }
}

static long lock_range(struct injection *injection, struct memory_range range, int flags)
{
    return INJECT(injection, SYS_mlock2, range.start.value, range.end.value - range.start.value,
                  flags);
}

/* prlimit cannot read that of a process which has changed its user. */
static bool is_within_limit(const struct thread *thread, const range_list *ranges)
{
    static const char name[] = "Max locked memory";
    uint64_t size = 0;
    VECTOR_EACH (range, ranges)
        size += range->end.value - range->start.value;
    SCOPED_BUFFER limits = {0};
    buffer_read_file(&limits, PROC_PATH(thread->tid, "limits"));
    const char *line = strstr(buffer_string(&limits), name);
    return line && size <= strtoull(line + strlen(name), NULL, 10);
}

static long lock_all(struct injection *injection, const struct thread *thread, int flags)
{
    SCOPED_FREE range_list ranges = {0};
    list_own_mappings(thread, &ranges);
    /* Only the kernel knows whether the limit applies. This asks it, and reads nothing in. */
    if (!is_within_limit(thread, &ranges)) {
        long answer = INJECT(injection, SYS_mlockall, MCL_CURRENT | MCL_ONFAULT);
        if (answer < 0)
            return answer;
        SCOPED_FREE range_list ours = {0};
        list_ours(thread->process, &ours);
        VECTOR_EACH (range, &ours)
            INJECT(injection, SYS_munlock, range->start.value,
                   range->end.value - range->start.value);
    } else if (!(flags & MCL_FUTURE)) {
        INJECT(injection, SYS_munlockall, 0); /* the call also ends an earlier MCL_FUTURE */
    }
    /* First, so that what other threads map meanwhile is locked too. */
    long answer = flags & MCL_FUTURE ? INJECT(injection, SYS_mlockall, flags & ~MCL_CURRENT) : 0;
    list_own_mappings(thread, &ranges);
    bool works = ranges.count;
    for (size_t i = 0; !answer && works && i < ranges.count; i++) {
        long result =
            lock_range(injection, ranges.items[i], flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0);
        /* mlockall does not mind pages that cannot be read in, either. */
        works = !result || result == -ENOMEM || result == -EAGAIN;
    }
    return answer || works ? answer : INJECT(injection, SYS_mlockall, flags);
}

void thread_finish_lock(struct thread *thread)
{
    struct injection injection;
    thread_begin_injection(thread, &injection);
    long result = lock_all(&injection, thread, (int)thread->lock_flags);
    thread_end_injection(thread, &injection);
    thread->lock_flags = 0;
    struct registers registers;
    if (!registers_read(thread->tid, &registers))
        return;
    registers_set_result(&registers, (uint64_t)result);
    registers_write(thread->tid, &registers);
}
