#include "process/snapshot.h"

#include "arch/kernel.h"
#include "arch/remainder.h"
#include "arch/snapshot.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/page.h"
#include "process/inject.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>

/* A function that calls nothing may keep its variables below the stack pointer. */
#define RED_ZONE_BYTES 128
#define FIRST_READ_BYTES ((size_t)32 << 10)
/* A thread that wakes while it is read is read again, and after this many times counts as running.
 */
#define MOST_LOOKS 3

/* Unlike the memory file, process_vm_readv ends at the guard page of the next thread's stack. */
static size_t read_some(const struct memory *memory, uint64_t from, void *to, size_t size)
{
    struct iovec here = {to, size}, there = {map_value_pointer(from), size};
    ssize_t done = filter_spares_us(SYS_process_vm_readv)
                       ? process_vm_readv(memory->stopped_thread, &here, 1, &there, 1, 0)
                       : -1;
    if (done < 0 && errno != EFAULT)
        done = pread(memory->fd, to, size, (off_t)from);
    return (size_t)MAX(done, 0);
}

/* Returns whether there may be more than `most` bytes. */
static bool copy_stack(struct stack_copy *copy, const struct memory *memory, uint64_t sp,
                       size_t most)
{
    uint8_t first;
    copy->start.value =
        read_some(memory, sp - RED_ZONE_BYTES, &first, 1) ? sp - RED_ZONE_BYTES : sp;
    most += sp - copy->start.value;
    struct buffer *bytes = &copy->bytes;
    for (size_t wanted = FIRST_READ_BYTES; bytes->size < most; wanted = bytes->size) {
        wanted = MIN(wanted, most - bytes->size);
        size_t done = read_some(memory, copy->start.value + bytes->size,
                                buffer_reserve(bytes, wanted), wanted);
        bytes->size += done;
        if (done < wanted)
            return false;
    }
    return true;
}

/* The stack pointer of a signal frame that leads out of the first copy, or 0. */
static uint64_t find_interrupted_stack(const struct snapshot *snapshot)
{
    const struct stack_copy *copy = &snapshot->stacks[0];
    size_t at = registers_sp(&snapshot->registers).value - copy->start.value;
    for (uint64_t sp;
         (at = signal_frame_find_pc(copy->bytes.data, copy->bytes.size, at)) != SIZE_MAX;
         at += sizeof sp) {
        struct live_address slot = signal_frame_sp(LIVE_ADDRESS(copy->start.value + at));
        if (snapshot_read(snapshot, slot, &sp, sizeof sp) &&
            sp - copy->start.value >= copy->bytes.size)
            return sp;
    }
    return 0;
}

/* A thread may be finishing a system call in code that a run has left (arch/remainder.h). */
static void leave_remainder(struct snapshot *snapshot, const struct memory *memory)
{
    struct registers *registers = &snapshot->registers;
    if (!injection_is_in_remainder(memory, registers_pc(registers)))
        return;
    SCOPED_FREE uint8_t *frame = memory_zeroed(remainder_frame_size(), 1);
    struct registers own = *registers;
    struct remainder rest;
    if (!memory_read(memory, registers_sp(registers), frame, remainder_frame_size()) ||
        !remainder_leave(&own, frame, &rest))
        return;
    *registers = own;
    snapshot->call.number = (uint64_t)registers_system_call(registers);
    for (unsigned i = 0; i < SYSTEM_CALL_ARGUMENTS; i++)
        snapshot->call.arguments[i] = registers_system_call_argument(registers, i);
}

static void drop_stacks(struct snapshot *snapshot)
{
    for (size_t i = 0; i < COUNT_OF(snapshot->stacks); i++)
        buffer_free(&snapshot->stacks[i].bytes);
    python_stack_free(&snapshot->python);
}

static void copy_stacks(struct snapshot *snapshot, size_t most)
{
    SCOPED(memory_close) struct memory memory;
    memory_open(&memory, snapshot->tid);
    memory.stopped_thread = snapshot->tid;
    leave_remainder(snapshot, &memory);
    drop_stacks(snapshot);
    uint64_t sp = registers_sp(&snapshot->registers).value;
    /* The C libraries put a thread's own data just above its stack. */
    uint64_t to_top = registers_thread_pointer(&snapshot->registers).value - sp;
    snapshot->is_cut =
        copy_stack(&snapshot->stacks[0], &memory, sp, MIN(most, to_top)) && most < to_top;
    uint64_t interrupted = find_interrupted_stack(snapshot);
    if (interrupted)
        snapshot->is_cut |= copy_stack(&snapshot->stacks[1], &memory, interrupted, most);
    if (!snapshot->python_reader)
        return;
    struct python_thread_clues clues = {snapshot->status.pid, snapshot->tid,
                                        .sp = interrupted ? interrupted : sp};
    if (snapshot->known == KNOWS_ALL_REGISTERS)
        clues.thread_pointer = registers_thread_pointer(&snapshot->registers).value;
    python_reader_take(snapshot->python_reader, clues, &snapshot->python);
}

/* After any stop, the kernel goes on with some timed waits under the number of restart_syscall. */
static uint64_t restarted_call(const struct snapshot *snapshot)
{
    SCOPED_BUFFER file = {0};
    buffer_read_file(&file, PROC_PATH(snapshot->tid, "wchan"));
    const char *function = buffer_string(&file);
    bool starts_with_clock = snapshot->call.arguments[0] < PAGE;
    if (strstr(function, "futex"))
        return SYS_futex;
    if (strstr(function, "nanosleep"))
        return starts_with_clock ? SYS_clock_nanosleep : SYS_nanosleep;
#ifdef SYS_poll
    if (strstr(function, "poll"))
        return SYS_poll;
#endif
    return SYS_restart_syscall;
}

/* The file has the call's number, or -1; its arguments, if there is one; the sp and the PC. */
static bool read_place(struct snapshot *snapshot)
{
    SCOPED_BUFFER file = {0};
    if (!buffer_read_file(&file, PROC_PATH(snapshot->tid, "syscall")))
        return false;
    snapshot->time = clock_now();
    char *at;
    long number = strtol(buffer_string(&file), &at, 10);
    if (*at != ' ') {
        snapshot->state = THREAD_RUNNING;
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(snapshot->registers.words); i++)
        snapshot->registers.words[i] = UNWIND_NO_VALUE;
    snapshot->is_in_system_call = number >= 0;
    snapshot->call.number = (uint64_t)number;
    for (unsigned i = 0; number >= 0 && i < SYSTEM_CALL_ARGUMENTS; i++) {
        snapshot->call.arguments[i] = strtoull(at, &at, 16);
        registers_set_system_call_argument(&snapshot->registers, i, snapshot->call.arguments[i]);
    }
    if (number == SYS_restart_syscall)
        snapshot->call.number = restarted_call(snapshot);
    registers_set_sp(&snapshot->registers, LIVE_ADDRESS(strtoull(at, &at, 16)));
    registers_set_pc(&snapshot->registers, LIVE_ADDRESS(strtoull(at, &at, 16)));
    return registers_pc(&snapshot->registers).value;
}

static enum thread_state state_of(char letter)
{
    return letter == 'R'                    ? THREAD_RUNNING
           : letter == 'T' || letter == 't' ? THREAD_STOPPED
           : letter == 'Z' || letter == 'X' ? THREAD_EXITED
                                            : THREAD_BLOCKED;
}

bool snapshot_still_holds(const struct snapshot *snapshot)
{
    struct proc_status now;
    return snapshot->state != THREAD_RUNNING && proc_read_status(snapshot->tid, &now) &&
           now.state == snapshot->status.state && now.switches == snapshot->status.switches;
}

bool snapshot_look(struct snapshot *snapshot, pid_t tid, size_t most_bytes)
{
    for (unsigned looks = 0;; looks++) {
        snapshot_free(snapshot);
        snapshot->tid = tid;
        snapshot->time = clock_now();
        if (!proc_read_status(tid, &snapshot->status))
            return false;
        snapshot->state = state_of(snapshot->status.state);
        if (looks == MOST_LOOKS && snapshot->state != THREAD_EXITED)
            snapshot->state = THREAD_RUNNING;
        if (snapshot->state == THREAD_RUNNING || snapshot->state == THREAD_EXITED ||
            !read_place(snapshot))
            return true;
        snapshot->known = KNOWS_PLACE;
        copy_stacks(snapshot, most_bytes);
        /* A thread may still sleep on its way out, when it has already given up its memory. */
        if (!snapshot->status.code_size && !snapshot->stacks[0].bytes.size)
            snapshot->state = THREAD_EXITED;
        if (snapshot_still_holds(snapshot))
            return true;
    }
}

void snapshot_add_registers(struct snapshot *snapshot, const struct registers *registers,
                            size_t most_bytes)
{
    snapshot->known = KNOWS_ALL_REGISTERS;
    snapshot->registers = *registers;
    long number = registers_system_call(registers);
    if (number != SYS_restart_syscall || !snapshot->is_in_system_call)
        snapshot->call.number = (uint64_t)number;
    snapshot->is_in_system_call = number >= 0;
    for (unsigned i = 0; i < SYSTEM_CALL_ARGUMENTS; i++)
        snapshot->call.arguments[i] = registers_system_call_argument(registers, i);
    copy_stacks(snapshot, most_bytes);
}

bool snapshot_read(const struct snapshot *snapshot, struct live_address from, void *to, size_t size)
{
    for (size_t i = 0; i < COUNT_OF(snapshot->stacks); i++) {
        const struct stack_copy *copy = &snapshot->stacks[i];
        uint64_t offset = from.value - copy->start.value;
        if (offset < copy->bytes.size && size <= copy->bytes.size - offset) {
            memcpy(to, copy->bytes.data + offset, size);
            return true;
        }
    }
    return false;
}

char *snapshot_name_call(const struct snapshot *snapshot)
{
    if (!snapshot->is_in_system_call)
        return NULL;
    char *name = arch_system_call_name((int)snapshot->call.number, false);
    return name ? name : text_format("syscall_%d", (int)snapshot->call.number);
}

void snapshot_free(struct snapshot *snapshot)
{
    drop_stacks(snapshot);
    *snapshot = (struct snapshot){.python_reader = snapshot->python_reader};
}

const char *thread_state_name(enum thread_state state)
{
    static const char *const names[] = {[THREAD_RUNNING] = "running",
                                        [THREAD_BLOCKED] = "blocked",
                                        [THREAD_STOPPED] = "stopped",
                                        [THREAD_EXITED] = "exited"};
    return names[state];
}
