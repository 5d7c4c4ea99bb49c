#include "engine/ptrace/tracees.h"

#include "arch/ticks.h"
#include "runtime/effect.h"

static bool is_waiting(const struct thread *thread)
{
    return thread->seat && !thread->lane;
}

/* A child that is not traced may still be there, and follows it. */
static void leave_seat(struct thread *thread)
{
    struct block *seat = TAKE(thread->seat);
    if (thread->lane)
        seat->header->claimed_block = thread->block->address.value;
    else
        seat->header->flags |= BLOCK_IS_QUIET;
    seat->taken = false;
}

void process_note_claims(struct tracees *tracees, struct process *process)
{
    pid_t tid;
    for (struct lane *lane; process && (lane = lobby_take_claimed(&process->lobby, &tid));) {
        struct thread *thread = thread_find(tracees, tid);
        if (!thread || thread->process != process || !is_waiting(thread) ||
            !lobby_confirm_claim(&process->lobby, thread->seat, lane->block)) {
            lane->block->given_away = true;
            VECTOR_PUSH(&process->strays, lane);
            continue;
        }
        lane->strand->tid = tid;
        lane->strand->context = thread->context;
        thread->lane = lane;
        thread->block = lane->block;
        process->lobby.waiting--;
    }
}

void thread_leave_lobby(struct tracees *tracees, struct thread *thread, struct registers *registers)
{
    if (is_waiting(thread)) {
        lobby_claim_for(&thread->process->lobby, thread->tid);
        process_note_claims(tracees, thread->process);
    }
    if (!thread->seat || !thread->lane)
        return;
    leave_seat(thread);
    registers_set_thread_block(registers, thread->block->address);
}

bool thread_unwind_hook(const struct thread *thread, struct registers *registers, uint32_t offset,
                        struct interruption *out)
{
    if (!runtime_unwind(registers, offset, &thread->process->memory, block_shared(thread->block),
                        out))
        return false;
    if (thread->lane) {
        INNER_SOURCES_CALL(thread->lane->inner, settle, thread->lane, out->done);
    }
    return true;
}

void thread_show_stop(struct thread *thread, const struct stop *stop)
{
    if (thread->lane) {
        INNER_SOURCES_CALL(thread->lane->inner, see_stop, thread, stop);
    }
}

/* Others may be waiting for what a thread held when it was killed. */
static void settle_last_hook(const struct lane *lane)
{
    struct shared_block block = block_shared(lane->block);
    if (!lane->inner->count || lane->block->given_away || !block.header->hook_state)
        return;
    bool is_done = effect_finish(block.header, block.address.value, block.size);
    INNER_SOURCES_CALL(lane->inner, settle, lane, is_done);
    block.header->hook_state = 0;
}

void thread_end_lane(struct thread *thread)
{
    thread_end_lane_at(thread, 0);
}

void thread_end_lane_at(struct thread *thread, uint64_t ticks)
{
    if (thread->lane)
        settle_last_hook(thread->lane);
    if (is_waiting(thread))
        thread->process->lobby.waiting--;
    if (thread->seat)
        leave_seat(thread);
    if (thread->lane)
        thread->lane->ended_ticks = ticks ? ticks : ticks_now();
    thread->lane = NULL;
    thread->block = NULL;
}

static void release_slabs(struct tracees *tracees, struct process *process)
{
    VECTOR_EACH (slab, &process->slabs) {
        if (--(*slab)->processes)
            continue;
        if (slab == process->slabs.items)
            controls_remove(&tracees->controls, *slab);
        (*slab)->abandoned = true;
    }
    VECTOR_FREE(&process->slabs);
}

struct process *process_new(pid_t tid)
{
    struct process *process = NEW(struct process);
    process->image = image_new();
    process->start_up = START_UP_OVER;
    memory_open(&process->memory, tid);
    return process;
}

void thread_enter_process(struct thread *thread, struct process *process)
{
    thread->process = process;
    if (process)
        process->thread_count++;
}

static void free_if_unused(struct tracees *tracees, struct process *process)
{
    if (process->thread_count || process->holders)
        return;
    lobby_close(&process->lobby);
    VECTOR_EACH (lane, &process->strays) {
        (*lane)->block->header->flags |= BLOCK_IS_QUIET;
        (*lane)->ended_ticks = ticks_now();
    }
    VECTOR_FREE(&process->strays);
    release_slabs(tracees, process);
    image_release(process->image);
    memory_close(&process->memory);
    free(process);
}

void thread_leave_process(struct tracees *tracees, struct thread *thread)
{
    process_note_claims(tracees, thread->process);
    thread_end_lane(thread);
    struct process *process = TAKE(thread->process);
    if (!process)
        return;
    process->thread_count--;
    free_if_unused(tracees, process);
}

void process_retain(struct process *process)
{
    if (process)
        process->holders++;
}

void process_release(struct tracees *tracees, struct process *process)
{
    if (!process)
        return;
    process->holders--;
    free_if_unused(tracees, process);
}

struct thread *thread_add(struct tracees *tracees, pid_t tid, pid_t pid, struct process *process)
{
    struct thread *thread = NEW(struct thread);
    thread->tid = tid;
    thread->pid = pid;
    thread_enter_process(thread, process);
    map_put_pointer(&tracees->threads, (uint64_t)tid, thread);
    return thread;
}

struct thread *thread_find(const struct tracees *tracees, pid_t tid)
{
    return map_get_pointer(&tracees->threads, (uint64_t)tid);
}

void thread_remove(struct tracees *tracees, struct thread *thread)
{
    struct command *command = tracees->setup->command;
    if (command && command->pid == thread->tid)
        command->traced = false;
    thread_leave_process(tracees, thread);
    map_remove(&tracees->threads, (uint64_t)thread->tid);
    free(thread);
}

void process_list_threads(const struct tracees *tracees, const struct process *process,
                          thread_list *out)
{
    MAP_EACH (entry, &tracees->threads) {
        struct thread *thread = map_value_pointer(entry->value);
        if (thread->process == process)
            VECTOR_PUSH(out, thread);
    }
}

struct thread *threads_find_living(const thread_list *threads)
{
    VECTOR_EACH (thread, threads)
        if (!(*thread)->exiting)
            return *thread;
    return NULL;
}

void tracees_free(struct tracees *tracees)
{
    map_free(&tracees->threads);
    map_free(&tracees->incident_points.programs);
    VECTOR_FREE(&tracees->early_threads);
    comm_file_close(&tracees->creator_name);
    pool_free(&tracees->filters);
}
