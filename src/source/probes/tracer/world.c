/* What needs every thread of a process stopped: changing code that runs, and letting go. */
#include "source/probes/tracer/tracer.h"

#include "base/clock.h"

/* A thread in an uninterruptible sleep cannot stop until it wakes. */
#define PATIENCE_NS (5 * NS_PER_SECOND)
#define MOST_STACK_SEARCHED (1 << 20)

/* One that waits for the child of its vfork will stop before it runs again. */
static bool can_run(const struct thread *thread)
{
    return !thread->in_vfork && !thread->exiting;
}

bool process_hold(struct tracer *tracer, const struct process *process)
{
    SCOPED_FREE thread_list threads = {0};
    process_list_threads(tracer, process, &threads);
    struct stop stop;
    VECTOR_EACH (item, &threads) {
        struct thread *thread = *item;
        if (can_run(thread) && !stop_peek(thread->tid, &stop)) {
            wait_note_sleep(&thread->wait, thread->tid);
            thread_interrupt(thread->tid);
        }
    }
    uint64_t deadline = clock_now() + PATIENCE_NS;
    VECTOR_EACH (thread, &threads)
        if (can_run(*thread) && !stop_await((*thread)->tid, deadline, &stop) &&
            clock_now() >= deadline)
            return false;
    return true;
}

static bool visit_saved_pcs(const struct memory *memory, const struct process_maps *maps,
                            struct live_address sp, pc_visitor *visit, const void *data)
{
    const struct process_mapping *stack = process_maps_find(maps, sp);
    struct live_address start = {align_up(sp.value, sizeof(uint64_t))};
    size_t size = stack ? MIN(stack->range.end.value - start.value, MOST_STACK_SEARCHED) : 0;
    SCOPED_FREE uint8_t *copy = memory_resize(NULL, size, 1);
    if (!memory_read(memory, start, copy, size))
        return false;
    bool any = false;
    for (size_t at = 0; (at = signal_frame_find_pc(copy, size, at)) != SIZE_MAX;
         at += sizeof(uint64_t)) {
        struct live_address pc;
        memcpy(&pc, copy + at, sizeof pc);
        if (visit(data, &pc)) {
            memory_write(memory, LIVE_ADDRESS(start.value + at), &pc, sizeof pc);
            any = true;
        }
    }
    return any;
}

bool process_visit_pcs(struct tracer *tracer, const struct process *process, pc_visitor *visit,
                       const void *data)
{
    SCOPED_FREE thread_list threads = {0};
    SCOPED_PROCESS_MAPS maps = {0};
    process_list_threads(tracer, process, &threads);
    bool any = false;
    VECTOR_EACH (thread, &threads) {
        struct registers registers;
        if (!registers_read((*thread)->tid, &registers))
            continue;
        struct live_address pc = registers_pc(&registers);
        if (visit(data, &pc)) {
            registers_set_pc(&registers, pc);
            registers_write((*thread)->tid, &registers);
            any = true;
        }
        if (maps.mappings.count || process_maps_read(&maps, (*thread)->tid))
            any |= visit_saved_pcs(&process->memory, &maps, registers_sp(&registers), visit, data);
    }
    return any;
}

static bool leave_island(const void *image, struct live_address *pc)
{
    const struct patching *patching = image_patching_at(image, *pc);
    return patching && patching_leave_island(patching, *pc, pc);
}

static void restore_code(struct tracer *tracer, struct process *process, pid_t pid)
{
    SCOPED_PROCESS_MAPS maps = {0};
    if (process_maps_read(&maps, process->memory.stopped_thread))
        process_drop_unloaded(process, &maps, NULL);
    else
        process_drop_unpatched(process);
    process_visit_pcs(tracer, process, leave_island, process->image);
    VECTOR_EACH (item, &process->image->modules) {
        const struct module *module = *item;
        for (size_t i = 0; i < module->raised_semaphores; i++)
            process_count_semaphore(process, module->semaphores.items[i], -1);
        struct proc_status status;
        if (module->patching && !patching_restore(module->patching, &process->memory) &&
            proc_read_status(pid, &status) && status.state == 't')
            catalog_warn(
                tracer->setup->catalog,
                "the probes in %s could not be removed from process %d; they do nothing now",
                binary_path(module->binary), pid);
    }
}

/* Whatever is in a stub finishes there, so the thread keeps its block, which has gone quiet. */
static void release_thread(struct tracer *tracer, struct thread *thread)
{
    if (thread->lane) {
        thread->block->given_away = true;
        thread->block->header->flags |= BLOCK_IS_QUIET;
    } else if (thread->block && thread->process->memory.fd < 0) {
        /* Its jumps stay, and it would wait at the next notice for as long as the run lasts. */
        thread->block->header->flags |= BLOCK_IS_QUIET;
    }
    struct stop stop;
    struct registers registers;
    if (stop_peek(thread->tid, &stop) && stop.kind != STOP_DEAD) {
        bool in_wait = stop.kind == STOP_INTERRUPT || stop.kind == STOP_SIGNAL;
        if (in_wait && thread->process && registers_read(thread->tid, &registers)) {
            wait_restart(&thread->wait, thread->tid, &registers, &thread->process->memory);
            wait_shorten_for_good(&thread->wait, &registers);
            registers_write(thread->tid, &registers);
        }
        stop_detach(&stop);
    }
    struct command *command = tracer->setup->command;
    if (command && command->pid == thread->tid)
        command->traced = false;
    thread_remove(tracer, thread);
}

/* Deals with the stops that change who is in the process, or that must not be left. */
static bool settle_one(struct tracer *tracer, const struct process *process)
{
    SCOPED_FREE thread_list threads = {0};
    process_list_threads(tracer, process, &threads);
    VECTOR_EACH (item, &threads) {
        struct thread *thread = *item;
        struct stop stop;
        if (!stop_peek(thread->tid, &stop))
            continue;
        if (stop.kind == STOP_CLONE || stop.kind == STOP_VFORK) {
            if (thread_cloned(tracer, thread, &stop))
                return true;
        } else if (stop.kind == STOP_DEAD) {
            thread_died(tracer, &stop);
            return true;
        } else if (stop.kind == STOP_EXIT) {
            /* An exec, or the end of the process, may be waiting for it. */
            tracer_dispatch(tracer, &stop);
            return true;
        } else if (stop.kind == STOP_EXEC) {
            thread_leave_process(tracer, thread);
            return true;
        } else if (stop.kind == STOP_SYSTEM_CALL) {
            thread_at_system_call(thread, &stop);
            thread_interrupt(thread->tid);
            stop_resume(&stop, thread->wait.shortened);
            return true;
        }
    }
    return false;
}

/* At once, so that an interrupted wait goes on even if we are killed while the thread is held. */
static void restart_waits(struct tracer *tracer, const struct process *process)
{
    SCOPED_FREE thread_list threads = {0};
    process_list_threads(tracer, process, &threads);
    VECTOR_EACH (item, &threads) {
        struct thread *thread = *item;
        struct stop stop;
        struct registers registers;
        if (stop_peek(thread->tid, &stop) && stop.kind == STOP_INTERRUPT &&
            registers_read(thread->tid, &registers) &&
            wait_restart(&thread->wait, thread->tid, &registers, &process->memory))
            registers_write(thread->tid, &registers);
    }
}

bool process_settle(struct tracer *tracer, const struct process *process)
{
    do {
        if (!process_hold(tracer, process))
            return false;
    } while (process && settle_one(tracer, process));
    if (process)
        restart_waits(tracer, process);
    return true;
}

void process_let_go(struct tracer *tracer, struct process *process)
{
    /* A stand-in, so that the process outlives its last thread. */
    struct thread keeper = {.process = process};
    if (process)
        process->thread_count++;
    bool held = process_settle(tracer, process);

    SCOPED_FREE thread_list threads = {0};
    process_list_threads(tracer, process, &threads);
    if (process && threads.count && held) {
        process->memory.stopped_thread = threads.items[0]->tid;
        restore_code(tracer, process, threads.items[0]->tid);
    } else if (process && threads.count) {
        catalog_warn(
            tracer->setup->catalog,
            "a thread of process %d would not stop, so its probes stay; they do nothing now",
            threads.items[0]->pid);
    }
    VECTOR_EACH (thread, &threads)
        release_thread(tracer, *thread);
    thread_leave_process(tracer, &keeper);
}

void tracer_let_go(struct tracer *tracer)
{
    while (tracer->threads.count) {
        struct process *process = NULL;
        MAP_EACH (entry, &tracer->threads)
            process = ((struct thread *)map_value_pointer(entry->value))->process;
        process_let_go(tracer, process);
    }
}
