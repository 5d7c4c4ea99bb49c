#include "engine/samples.h"

#include "engine/ptrace/backtrace.h"
#include "target/stop_desk.h"

void samples_interrupt(struct tracees *tracees, struct map *wanted)
{
    SCOPED_FREE pid_list tids = stop_desk_take_questions(tracees->setup->stops);
    VECTOR_EACH (tid, &tids) {
        struct thread *thread = thread_find(tracees, *tid);
        if (!thread || !thread->process || thread->exiting)
            continue;
        map_put(wanted, (uint64_t)*tid, true);
        wait_note_sleep(&thread->wait, *tid);
        thread_interrupt(*tid);
    }
}

/* The time in a hook counts for the place in the program that it was put at. */
static void leave_our_code(const struct thread *thread, struct registers *registers)
{
    const struct process *process = thread->process;
    const struct arena *arena;
    struct live_address pc = registers_pc(registers);
    if (thread->block && image_stub_owner(process->image, pc, &arena) &&
        arena_runtime_offset(arena, pc) != NOT_IN_RUNTIME)
        runtime_find_hook(registers, arena_runtime_offset(arena, pc), &process->memory,
                          thread->block->header);
    process_leave_stub(process, registers);
}

void samples_take(struct tracees *tracees, struct map *wanted, const struct tracee_event *event)
{
    const struct thread *thread = event->thread;
    struct registers registers;
    if (!wanted->count || !map_remove(wanted, (uint64_t)thread->tid) || !thread->process ||
        !registers_read(thread->tid, &registers))
        return;
    leave_our_code(thread, &registers);
    struct stop_desk *desk = tracees->setup->stops;
    struct snapshot snapshot = {
        .tid = thread->tid,
        .status.pid = thread->pid,
        .python_reader = tracees_python_reader(tracees),
        .state = event->stop.kind == STOP_GROUP ? THREAD_STOPPED : THREAD_RUNNING,
    };
    snapshot_add_registers(&snapshot, &registers, desk->most_bytes);
    stop_desk_answer(desk, &snapshot);
}
