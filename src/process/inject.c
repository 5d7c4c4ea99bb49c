#include "process/inject.h"

#include "arch/detours.h"
#include "arch/remainder.h"
#include "base/page.h"
#include "object/object.h"
#include "process/proc.h"
#include "process/stop.h"

#include <elf.h>
#include <errno.h>
#include <linux/rseq.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

/* How many of the vDSO's bytes are loaded; the rest are for debuggers, or zero. */
static uint64_t loaded_size(const struct memory *memory, struct live_address image)
{
    Elf64_Ehdr header;
    if (!memory_read(memory, image, &header, sizeof header))
        return UINT64_MAX;
    uint64_t size = 0;
    for (unsigned i = 0; i < header.e_phnum; i++) {
        Elf64_Phdr segment;
        struct live_address at = {image.value + header.e_phoff + i * sizeof segment};
        if (!memory_read(memory, at, &segment, sizeof segment))
            return UINT64_MAX;
        size = MAX(size, segment.p_offset + segment.p_filesz);
    }
    return size;
}

static const struct process_mapping *find_vdso(const struct process_maps *maps)
{
    VECTOR_EACH (mapping, &maps->mappings)
        if (strcmp(mapping->path, VDSO_PATH) == 0)
            return mapping;
    return NULL;
}

bool injection_place_trampoline(const struct memory *memory, const struct process_maps *maps,
                                struct live_address *out)
{
    size_t size;
    const uint8_t *code = trampoline_code(&size);
    const struct process_mapping *vdso = find_vdso(maps);
    if (!vdso)
        return false;
    out->value = vdso->range.end.value - size;
    return loaded_size(memory, vdso->range.start) <= out->value - vdso->range.start.value &&
           memory_write(memory, *out, code, size);
}

struct live_address injection_find_trampoline(const struct memory *memory,
                                              const struct process_maps *maps)
{
    size_t size;
    const uint8_t *code = trampoline_code(&size);
    const struct process_mapping *vdso = find_vdso(maps);
    struct live_address place = {vdso ? vdso->range.end.value - size : 0};
    SCOPED_FREE uint8_t *found = memory_resize(NULL, size, 1);
    bool is_there = memory_read(memory, place, found, size) && memcmp(found, code, size) == 0;
    return is_there ? place : LIVE_ADDRESS(0);
}

/* From the end of the vDSO, which is that of a page. */
static uint64_t remainder_distance(void)
{
    size_t own, above;
    remainder_code(&own);
    trampoline_code(&above);
    return own + above;
}

/* `distance` is from the end of the vDSO. */
static struct live_address place_code(const struct memory *memory, const struct process_maps *maps,
                                      const uint8_t *code, size_t size, uint64_t distance)
{
    const struct process_mapping *vdso = find_vdso(maps);
    struct live_address place = {vdso ? vdso->range.end.value - distance : 0};
    bool fits =
        vdso && loaded_size(memory, vdso->range.start) <= place.value - vdso->range.start.value;
    return fits && memory_write(memory, place, code, size) ? place : LIVE_ADDRESS(0);
}

struct live_address injection_place_remainder(const struct memory *memory,
                                              const struct process_maps *maps)
{
    size_t size;
    const uint8_t *code = remainder_code(&size);
    return place_code(memory, maps, code, size, remainder_distance());
}

struct live_address injection_place_detours(const struct memory *memory,
                                            const struct process_maps *maps)
{
    size_t size;
    const uint8_t *code = detour_code(&size);
    return place_code(memory, maps, code, size, remainder_distance() + size);
}

bool injection_is_in_remainder(const struct memory *memory, struct live_address pc)
{
    struct live_address place = {align_up(pc.value, PAGE) - remainder_distance()};
    if (pc.value - place.value != remainder_call_offset())
        return false;
    size_t size;
    const uint8_t *code = remainder_code(&size);
    SCOPED_FREE uint8_t *found = memory_resize(NULL, size, 1);
    return memory_read(memory, place, found, size) && memcmp(found, code, size) == 0;
}

/*
 * The kernel aborts a restartable sequence as the thread resumes in it. It would see the trampoline
 * instead, and the sequence would later go on as if nothing had come between.
 */
static void abort_restartable_sequence(struct injection *injection)
{
    enum {
        GET_RSEQ_CONFIGURATION = 0x420f
    };
    struct live_address area = {0}, current;
    struct rseq_cs sequence;
    if (syscall(SYS_ptrace, GET_RSEQ_CONFIGURATION, injection->tid, sizeof area, &area) > 0 &&
        area.value &&
        memory_read(injection->memory, LIVE_ADDRESS(area.value + offsetof(struct rseq, rseq_cs)),
                    &current, sizeof current) &&
        current.value && memory_read(injection->memory, current, &sequence, sizeof sequence) &&
        registers_pc(&injection->original).value - sequence.start_ip < sequence.post_commit_offset)
        registers_set_pc(&injection->original, LIVE_ADDRESS(sequence.abort_ip));
}

void injection_begin(struct injection *injection, pid_t tid, const struct memory *memory,
                     struct live_address trampoline)
{
    *injection = (struct injection){.tid = tid, .memory = memory, .trampoline = trampoline};
    injection->failed = !trampoline.value || !registers_read(tid, &injection->original) ||
                        !thread_read_signal_mask(tid, &injection->signal_mask);
    if (injection->failed)
        return;
    abort_restartable_sequence(injection);
    SCOPED_BUFFER frame = {0};
    injection->frame = trampoline_frame(&injection->original, injection->signal_mask, &frame);
    injection->failed = !memory_write(memory, injection->frame, frame.data, frame.size);
}

struct live_address injection_data(struct injection *injection, const void *data, size_t size)
{
    struct live_address place = {injection->frame.value - size};
    injection->failed = injection->failed || !memory_write(injection->memory, place, data, size);
    return place;
}

/* Only SIGSTOP and SIGKILL get through. A group stop is put off until the thread is itself again.
 */
static bool run_to_system_call_stop(pid_t tid)
{
    struct stop stop = {.kind = STOP_INTERRUPT};
    do {
        long signal = stop.kind == STOP_SIGNAL && stop.signal == SIGSTOP ? SIGSTOP : 0;
        if (ptrace(PTRACE_SYSCALL, tid, NULL, signal) != 0 || !stop_await(tid, &stop))
            return false;
    } while (stop_is_clean(&stop) || (stop.kind == STOP_SIGNAL && stop.signal == SIGSTOP));
    return stop.kind == STOP_SYSTEM_CALL;
}

long injection_call(struct injection *injection, long number,
                    const uint64_t arguments[SYSTEM_CALL_ARGUMENTS])
{
    if (injection->failed)
        return -ESRCH;
    if (!filter_allows(injection->filters, number, arguments, injection->trampoline))
        return -EPERM;
    pid_t tid = injection->tid;
    struct registers registers = injection->original;
    trampoline_prepare(&registers, injection->trampoline, injection->frame, number, arguments);
    injection->has_run = true;
    injection->failed = !registers_write(tid, &registers) ||
                        !thread_set_signal_mask(tid, UINT64_MAX) || !run_to_system_call_stop(tid) ||
                        !run_to_system_call_stop(tid) || !registers_read(tid, &registers);
    return injection->failed ? -ESRCH : (long)registers_result(&registers);
}

bool injection_launch(struct injection *injection, const struct system_call *call)
{
    long number = (long)call->number;
    if (injection->failed ||
        !filter_allows(injection->filters, number, call->arguments, injection->trampoline))
        return false;
    struct registers registers = injection->original;
    trampoline_prepare(&registers, injection->trampoline, injection->frame, number,
                       call->arguments);
    return registers_write(injection->tid, &registers) &&
           thread_set_signal_mask(injection->tid, UINT64_MAX);
}

/* A mapping that grows stays as locked or unlocked as it was. */
static long map_unlocked(struct injection *injection, uint64_t place, uint64_t size, int protection,
                         int flags, int fd)
{
    long page = INJECT(injection, SYS_mmap, place, PAGE, protection, flags, (uint64_t)fd, 0);
    if (page < 0)
        return page;
    INJECT(injection, SYS_munlock, page, PAGE);
    long result = INJECT(injection, SYS_mremap, page, PAGE, size, place ? 0 : MREMAP_MAYMOVE);
    if (result < 0)
        INJECT(injection, SYS_munmap, page, PAGE);
    return result;
}

long injection_map(struct injection *injection, uint64_t place, uint64_t size, int protection,
                   int flags, int fd)
{
    struct proc_status status;
    if (!injection->knows_locks)
        injection->has_locks =
            proc_read_status(injection->tid, &status) && status.has_locked_memory;
    injection->knows_locks = true;
    bool locks = injection->has_locks;
    long result = locks ? map_unlocked(injection, place, size, protection, flags, fd) : -1;
    if (result < 0)
        result = INJECT(injection, SYS_mmap, place, size, protection, flags, (uint64_t)fd, 0);
    return result == -EAGAIN && !locks ? map_unlocked(injection, place, size, protection, flags, fd)
                                       : result;
}

/* At an interrupt, the kernel has yet to decide whether to restart the thread's own system call. */
void injection_end(struct injection *injection)
{
    pid_t tid = injection->tid;
    struct stop stop;
    if (!injection->has_run || !stop_peek(tid, &stop) || stop_is_final(&stop) ||
        stop.kind == STOP_EXEC)
        return;
    thread_interrupt(tid);
    if (ptrace(PTRACE_CONT, tid, NULL, NULL) != 0 || !stop_await(tid, &stop) ||
        !stop_is_clean(&stop))
        return;
    thread_set_signal_mask(tid, injection->signal_mask);
    registers_write(tid, &injection->original);
}
