#include "engine/arming/commit.h"

#include "engine/arming/aside.h"
#include "engine/arming/stack_tables.h"
#include "engine/inject/injector.h"
#include "engine/ptrace/filters.h"
#include "engine/ptrace/hold.h"
#include "engine/ptrace/pcs.h"
#include "target/stub_log.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* Making and writing the stubs of so many windows takes some milliseconds. */
#define MANY_WINDOWS 30000

static bool has_work(const struct module *module)
{
    return module->patching && !module->broken && patching_has_work(module->patching);
}

static void give_up(struct tracer *tracer, struct round *round, size_t index,
                    enum skip_reason reason)
{
    struct module *module = round->image->modules.items[index];
    module->broken = reason;
    module->semaphores.count = module->raised_semaphores;
    if (!module->patching->written_sets)
        memset(module->exits, EXITS_IMPOSSIBLE, module->binary->code->function_count);
    VECTOR_EACH (planned, &round->points)
        for (uint32_t point = planned->first; planned->module == index && point < planned->end;
             point++)
            catalog_skip(tracer->setup->catalog, point, skip_reason_text(reason));
}

/* By its new arena, and by the pages of its code that become private as jumps are written. */
static uint64_t most_bytes_added(const struct module *module)
{
    enum {
        SMALLEST_STUB = 64
    };
    return module->arena_needed + MIN(module->arena_needed / SMALLEST_STUB * PAGE,
                                      module->range.end.value - module->range.start.value);
}

/* `maps` is empty, or as the last call left it. */
static enum skip_reason map_arena(struct injection *injection, struct process_maps *maps,
                                  struct module *module, uint64_t size)
{
    enum {
        TRIES = 4
    };
    /* Another thread may take the place first. */
    for (unsigned i = 0; i < TRIES; i++) {
        struct live_address place;
        if (size > INT32_MAX ||
            ((i || !maps->mappings.count) && !process_maps_read(maps, injection->tid)) ||
            !process_maps_find_room(maps, module->range, size, JUMP_REACH, &place))
            return SKIP_OUT_OF_REACH;
        long result =
            injection_map(injection, place.value, size, PROT_READ | PROT_EXEC,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1);
        if ((uint64_t)result == place.value) {
            arena_write_label(injection->memory, place, size);
            process_maps_add(maps, (struct memory_range){place, {place.value + size}});
            patching_add_arena(module->patching, place, size);
            return SKIP_NONE;
        }
        if (result == -EACCES || result == -EPERM)
            return SKIP_NO_EXECUTABLE_MEMORY;
        if (result != -EEXIST)
            break;
    }
    return SKIP_NO_MEMORY;
}

static void size_stubs(void *data)
{
    const struct process *process = data;
    VECTOR_EACH (module, &process->image->modules)
        if (has_work(*module))
            (*module)->arena_needed = patching_close_round((*module)->patching);
}

static void map_stubs(struct tracer *tracer, struct thread *thread, struct round *round)
{
    struct injection injection = {0};
    SCOPED_PROCESS_MAPS maps = {0};
    bool is_forbidden = false;
    for (size_t i = 0; i < round->image->modules.count; i++) {
        struct module *module = round->image->modules.items[i];
        if (!has_work(module) || !module->arena_needed)
            continue;
        if (!injection.tid && thread_may_inject(&tracer->tracees, thread))
            thread_begin_injection(thread, &injection);
        round->image->added_bytes += most_bytes_added(module);
        enum skip_reason reason = injection.tid
                                      ? map_arena(&injection, &maps, module, module->arena_needed)
                                      : SKIP_SECCOMP;
        if (reason)
            give_up(tracer, round, i, reason);
        is_forbidden |= reason == SKIP_NO_EXECUTABLE_MEMORY;
    }
    thread_end_injection(thread, &injection);
    if (is_forbidden && thread->process->is_first && !tracer->milestones.started &&
        !tracer->setup->options.descendants)
        milestones_report_start(&tracer->milestones,
                                error_new("process %d cannot be probed: %s", thread->pid,
                                          skip_reason_text(SKIP_NO_EXECUTABLE_MEMORY)));
}

static void write_stubs(struct tracer *tracer, struct process *process, struct round *round)
{
    for (size_t i = 0; i < round->image->modules.count; i++) {
        struct module *module = round->image->modules.items[i];
        if (has_work(module) && !patching_fits_memory(module->patching, &process->memory))
            give_up(tracer, round, i, SKIP_CHANGED);
        if (!has_work(module))
            continue;
        uint32_t from = VECTOR_LAST(&module->patching->arenas)->used;
        if (patching_write_stubs(module->patching, &process->memory))
            stub_log_add_stubs(tracer->setup->stubs, module->patching, from, &process->memory);
        else
            give_up(tracer, round, i, SKIP_UNWRITABLE);
    }
}

void process_count_semaphore(const struct process *process, struct live_address semaphore,
                             int change)
{
    uint16_t count;
    if (!memory_read(&process->memory, semaphore, &count, sizeof count))
        return;
    count += change;
    memory_write(&process->memory, semaphore, &count, sizeof count);
}

static bool has_jumps_to_write(const struct module *module)
{
    return module->patching && patching_has_jumps_to_write(module->patching);
}

static void write_jumps(struct tracer *tracer, struct process *process, struct round *round)
{
    process->image->generation++;
    for (size_t i = 0; i < round->image->modules.count; i++) {
        struct module *module = round->image->modules.items[i];
        if (has_jumps_to_write(module) && !patching_write_jumps(module->patching, &process->memory))
            give_up(tracer, round, i, SKIP_UNWRITABLE);
        for (; module->raised_semaphores < module->semaphores.count; module->raised_semaphores++)
            process_count_semaphore(process, module->semaphores.items[module->raised_semaphores],
                                    1);
    }
}

/* Code that has not been announced by the loader yet cannot be running. */
static bool changes_running_code(struct image *image)
{
    bool running = false;
    VECTOR_EACH (module, &image->modules) {
        running |= (*module)->may_be_running && has_jumps_to_write(*module);
        if (!(*module)->may_be_running)
            (*module)->may_be_running = true;
    }
    return running;
}

static bool move_into_stub(const void *image, struct live_address *pc)
{
    const struct patching *patching = image_patching_at(image, *pc);
    return patching && patching_find_copy(patching, *pc, pc);
}

/* Holds the process, and sees to it that no thread will go on in the middle of a planned jump. */
static enum skip_reason clear_the_way(struct tracer *tracer, const struct process *process)
{
    if (!process_hold(&tracer->tracees, process))
        return SKIP_UNSTOPPABLE;
    return process_visit_pcs(&tracer->tracees, process, move_into_stub, process->image).is_whole
               ? SKIP_NONE
               : SKIP_UNSEARCHABLE;
}

/* Writes none of the planned jumps, and lists their points as skipped. */
static void drop_jumps(struct tracer *tracer, struct round *round, enum skip_reason reason)
{
    for (size_t i = 0; i < round->image->modules.count; i++) {
        struct module *module = round->image->modules.items[i];
        if (!has_jumps_to_write(module))
            continue;
        patching_drop_jumps(module->patching);
        give_up(tracer, round, i, reason);
    }
}

static bool is_large(const struct image *image)
{
    size_t windows = 0;
    VECTOR_EACH (module, &image->modules)
        windows += has_work(*module) ? (*module)->patching->plan.changed_windows.count : 0;
    return windows >= MANY_WINDOWS;
}

struct writing {
    void (*write)(struct tracer *tracer, struct process *process, struct round *round);
    struct tracer *tracer;
    struct process *process;
    struct round *round;
    bool is_done;
};

static void try_writing(void *data)
{
    struct writing *writing = data;
    writing->is_done =
        memory_can_write_code(&writing->process->memory, writing->process->trampoline);
    if (writing->is_done)
        writing->write(writing->tracer, writing->process, writing->round);
}

static void write_aside(struct writing writing, bool is_long)
{
    if (is_long)
        tracer_work_aside(writing.tracer, writing.process, true, try_writing, &writing);
    if (!writing.is_done)
        writing.write(writing.tracer, writing.process, writing.round);
}

void process_commit(struct tracer *tracer, struct thread *thread, struct round *round)
{
    struct process *process = thread->process;
    process->memory.stopped_thread = thread->tid;
    process_update_tables(tracer, thread);
    bool is_long = is_large(process->image);
    tracer_work_aside(tracer, process, is_long, size_stubs, process);
    map_stubs(tracer, thread, round);
    write_aside((struct writing){write_stubs, tracer, process, .round = round}, is_long);
    enum skip_reason obstacle =
        changes_running_code(process->image) ? clear_the_way(tracer, process) : SKIP_NONE;
    if (obstacle)
        drop_jumps(tracer, round, obstacle);
    else
        write_aside((struct writing){write_jumps, tracer, process, .round = round}, is_long);
    INNER_SOURCES_CALL(&tracer->definitions.inner, committed, tracer, thread);
}
