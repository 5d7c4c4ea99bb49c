#include "source/kernel/decode/sleepers.h"

#include "base/page.h"
#include "process/memory.h"
#include "process/proc.h"
#include "stream/value.h"

#define MOST_STACK_BYTES ((size_t)256 << 10)

struct sleeper {
    pid_t pid, tid;
    uint64_t switches;
};

/* A zombie is off the CPU too, but it waits for nothing. */
static bool is_asleep(const struct proc_status *status)
{
    return status->state && strchr("SDTtI", status->state);
}

void sleepers_look_at(struct sleepers *sleepers, pid_t pid, pid_t tid)
{
    struct proc_status status;
    if (proc_read_status(tid, &status) && is_asleep(&status))
        VECTOR_PUSH(&sleepers->all, (struct sleeper){pid, tid, status.switches});
}

static void copy_stack(pid_t tid, uint64_t sp, struct buffer *copy)
{
    struct memory memory;
    if (!memory_open(&memory, tid))
        return;
    while (copy->size < MOST_STACK_BYTES) {
        uint64_t from = sp + copy->size, size = PAGE - from % PAGE;
        if (!memory_read(&memory, LIVE_ADDRESS(from), buffer_reserve(copy, size), size))
            break;
        copy->size += size;
    }
    memory_close(&memory);
}

/* /proc gives only two registers, so a frame that needs another ends the stack as truncated. */
static uint32_t stack_of(const struct sleeper *sleeper, struct space *space)
{
    uint64_t registers[UNWIND_REGISTERS] = {0};
    if (!proc_read_sleeping_place(sleeper->tid, &registers[UNWIND_SP], &registers[UNWIND_PC]))
        return 0;
    SCOPED_BUFFER copy = {0};
    copy_stack(sleeper->tid, registers[UNWIND_SP], &copy);
    struct proc_status status;
    if (!copy.size || !proc_read_status(sleeper->tid, &status) || !is_asleep(&status) ||
        status.switches != sleeper->switches)
        return 0;
    return space_unwind(space, registers, copy.data, copy.size);
}

void sleepers_emit(struct sleepers *sleepers, struct perf_decoder *decoder, uint32_t point,
                   bool with_stacks)
{
    VECTOR_EACH (sleeper, &sleepers->all) {
        struct seen_thread *thread = tasks_thread(&decoder->tasks, sleeper->pid, sleeper->tid, 0);
        struct event *event = perf_decoder_emit(decoder, thread, EVENT_NO_CPU, point, EVENT_POINT);
        event->flags = EVENT_BEGAN_EARLIER;
        event->stack = with_stacks ? stack_of(sleeper, thread->process->space) : 0;
        value_write_number(&decoder->payloads, VALUE_BOOL, true);
        value_write_number(&decoder->payloads, VALUE_BOOL, false);
    }
    VECTOR_FREE(&sleepers->all);
}
