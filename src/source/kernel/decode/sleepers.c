#include "source/kernel/decode/sleepers.h"

#include "stream/value.h"
#include "unwind/snapshot_stack.h"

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

static uint32_t stack_of(const struct sleeper *sleeper, struct space *space,
                         struct python_reader *python)
{
    SCOPED(snapshot_free) struct snapshot snapshot = {.python_reader = python};
    if (!snapshot_look(&snapshot, sleeper->tid, MOST_STACK_BYTES) ||
        snapshot.status.switches != sleeper->switches)
        return 0;
    struct live_code code = {.space = space};
    struct snapshot_stack stack = {0};
    snapshot_unwind(&snapshot, &code, &stack);
    frame_cache_free(&code.frames);
    VECTOR_FREE(&stack.frames);
    return stack.id;
}

void sleepers_emit(struct sleepers *sleepers, struct perf_decoder *decoder, uint32_t point,
                   bool with_stacks)
{
    struct python_reader *python = python_reader_new(decoder->tasks.catalog);
    VECTOR_EACH (sleeper, &sleepers->all) {
        struct seen_thread *thread = tasks_thread(&decoder->tasks, sleeper->pid, sleeper->tid, 0);
        struct event *event = perf_decoder_emit(decoder, thread, EVENT_NO_CPU, point, EVENT_POINT);
        event->flags = EVENT_BEGAN_EARLIER;
        event->stack = with_stacks ? stack_of(sleeper, thread->process->space, python) : 0;
        value_write_number(&decoder->payloads, VALUE_BOOL, true);
        value_write_number(&decoder->payloads, VALUE_BOOL, false);
    }
    python_reader_free(python);
    VECTOR_FREE(&sleepers->all);
}
