#include "engine/arming/release.h"

#include "arch/runtime.h"
#include "engine/arming/commit.h"
#include "engine/arming/modules.h"
#include "engine/arming/settle.h"
#include "engine/hiding/locking.h"
#include "engine/hiding/signals.h"
#include "engine/ptrace/pcs.h"
#include "engine/ptrace/programs.h"
#include "engine/ptrace/waits.h"

/* It spares a later run the search for jumps. */
static void mark_arenas_spent(const struct module *module, const struct memory *memory)
{
    const uint8_t is_spent = true;
    /* The process may never have had the arenas of a broken one. */
    for (size_t i = 0; !module->broken && i < module->patching->arenas.count; i++) {
        struct live_address at = module->patching->arenas.items[i].start;
        at.value += offsetof(struct arena_label, is_spent);
        memory_write(memory, at, &is_spent, sizeof is_spent);
    }
}

/* Returns whether all of it is as it was. */
static bool restore_code(struct tracer *tracer, struct process *process, pid_t pid)
{
    SCOPED_PROCESS_MAPS maps = {0};
    if (process_maps_read(&maps, process->memory.stopped_thread))
        process_drop_unloaded(process, &maps, NULL);
    else
        process_drop_unpatched(process);
    /* A handler that returned to an island which had been removed would run other code. */
    bool is_safe =
        process_visit_pcs(&tracer->tracees, process, process_leave_island, process).is_whole;
    bool restored = true;
    VECTOR_EACH (item, &process->image->modules) {
        const struct module *module = *item;
        for (size_t i = 0; i < module->raised_semaphores; i++)
            process_count_semaphore(process, module->semaphores.items[i], -1);
        struct proc_status status;
        if (!module->patching)
            continue;
        if (is_safe && patching_restore(module->patching, &process->memory)) {
            mark_arenas_spent(module, &process->memory);
            continue;
        }
        restored = false;
        if (proc_read_status(pid, &status) && status.state == 't')
            catalog_warn(
                tracer->setup->catalog,
                "the probes in %s could not be removed from process %d; they do nothing now",
                binary_path(module->binary), pid);
    }
    return restored;
}

/* Whatever is in a stub finishes there, so the thread keeps its block, which has gone quiet. */
static void release_thread(struct tracer *tracer, struct thread *thread, bool is_restored)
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
    bool is_stopped = stop_peek(thread->tid, &stop);
    if (is_stopped && thread->duty == DUTY_LOCK_MEMORY && stop_is_clean(&stop))
        thread_finish_lock(thread);
    if (is_stopped && is_restored && thread->block)
        is_stopped = thread_finish_fault(&tracer->tracees, thread, &stop);
    if (is_stopped && stop.kind != STOP_DEAD) {
        bool in_wait = stop.kind == STOP_INTERRUPT || stop.kind == STOP_SIGNAL;
        if (in_wait && thread->process && registers_read(thread->tid, &registers)) {
            thread_leave_wait(&tracer->tracees, thread, &registers, &stop);
            registers_write(thread->tid, &registers);
        }
        stop_detach(&stop);
    }
    thread_leave_process(&tracer->tracees, thread);
    program_abandon(&tracer->tracees, thread);
    thread_remove(&tracer->tracees, thread);
}

void process_let_go(struct tracer *tracer, struct process *process)
{
    process_retain(process);
    bool held = process_settle(&tracer->tracees, process);

    SCOPED_FREE thread_list threads = {0};
    process_list_threads(&tracer->tracees, process, &threads);
    const struct thread *living = process ? threads_find_living(&threads) : NULL;
    bool is_restored = false;
    if (living && held) {
        process->memory.stopped_thread = living->tid;
        /* How a wait is handed back depends on the libraries that the program has. */
        if (process->is_bare)
            process_scan(tracer, process, living->tid, NULL);
        INNER_SOURCES_CALL(&tracer->definitions.inner, let_go, process);
        is_restored = restore_code(tracer, process, living->tid);
    } else if (living) {
        catalog_warn(
            tracer->setup->catalog,
            "a thread of process %d would not stop, so its probes stay; they do nothing now",
            living->pid);
    }
    if (process)
        lobby_give_away(&process->lobby);
    VECTOR_EACH (thread, &threads)
        release_thread(tracer, *thread, is_restored);
    process_release(&tracer->tracees, process);
}

void tracer_let_go(struct tracer *tracer)
{
    while (tracer->tracees.threads.count) {
        struct process *process = NULL;
        MAP_EACH (entry, &tracer->tracees.threads)
            process = ((struct thread *)map_value_pointer(entry->value))->process;
        process_let_go(tracer, process);
    }
}
