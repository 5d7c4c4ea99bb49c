#include "engine/ptrace/pcs.h"

#include "base/page.h"
#include "object/relocations.h"

#include <signal.h>

/* How far to search a stack whose top is not known: a fiber's, or one for signals. */
#define FOREIGN_STACK (1 << 20)
/* The same if the thread blocks a signal, as it does in a handler. */
#define FOREIGN_STACK_IN_HANDLER (8 << 20)
/* A thread pointer that is further above the stack pointer is not at the top of that stack. */
#define LARGEST_THREAD_STACK (256 << 20)
#define MOST_MEMORY (1ULL << 30)

enum {
    CHUNK = 64 << 10,
    MOST_STACKS = 16 /* that one thread's frames lead to */
};

struct search {
    const struct memory *memory;
    const struct process_maps *maps; /* empty for an undumpable process */
    pc_visitor *visitor;
    const void *data;
    bool skips_doubtful;
    struct pc_findings findings;
};

/* The stacks of one thread. A handler may run on another stack than the code that it interrupted.
 */
struct stacks {
    uint64_t signal_mask;
    struct live_address thread_pointer;
    struct memory_range ranges[MOST_STACKS];
    size_t count;
};

/* A stack pointer may lie below its mapping: the kernel grows that at the first touch. */
static const struct process_mapping *mapping_from(const struct process_maps *maps,
                                                  struct live_address sp)
{
    VECTOR_EACH (mapping, &maps->mappings)
        if (mapping->range.end.value > sp.value)
            return mapping;
    return NULL;
}

static uint64_t end_of_stack(const struct process_maps *maps, const struct stacks *stacks,
                             struct live_address sp)
{
    uint64_t furthest = sp.value + (stacks->signal_mask ? FOREIGN_STACK_IN_HANDLER : FOREIGN_STACK);
    const struct process_mapping *mapping = mapping_from(maps, sp);
    if (!maps->mappings.count)
        return furthest;
    if (!mapping || mapping->range.start.value >= sp.value + FOREIGN_STACK_IN_HANDLER)
        return sp.value;
    if (strcmp(mapping->path, "[stack]") == 0)
        return mapping->range.end.value;
    /* C libraries keep a thread's own data just above its stack. */
    if (range_holds(mapping->range, stacks->thread_pointer) &&
        stacks->thread_pointer.value - sp.value < LARGEST_THREAD_STACK)
        return stacks->thread_pointer.value;
    /* A page with other permissions splits a stack into several mappings. */
    uint64_t end = mapping->range.end.value;
    for (const struct process_mapping *next = mapping + 1;
         next <= VECTOR_LAST(&maps->mappings) && next->range.start.value == end && !next->inode &&
         next->range.start.value < sp.value + FOREIGN_STACK;
         next++)
        end = MIN(next->range.end.value, sp.value + FOREIGN_STACK);
    return MIN(end, furthest);
}

static void add_stack(const struct search *search, struct stacks *stacks, struct live_address sp)
{
    sp.value = align_up(sp.value, sizeof(uint64_t));
    for (size_t i = 0; i < stacks->count; i++)
        if (range_holds(stacks->ranges[i], sp))
            return;
    uint64_t end = end_of_stack(search->maps, stacks, sp);
    if (stacks->count < MOST_STACKS)
        stacks->ranges[stacks->count++] = (struct memory_range){sp, {MAX(end, sp.value)}};
}

/*
 * A frame outlasts its handler where no later call writes over it. A handler that still runs has
 * more signals blocked than its frame, unless it has SA_NODEFER or has unblocked them.
 */
static bool is_doubtful(const struct search *search, const struct stacks *stacks,
                        struct live_address frame)
{
    uint64_t before;
    frame.value += signal_frame_mask_distance();
    return memory_read(search->memory, frame, &before, sizeof before) &&
           before == stacks->signal_mask;
}

/* A frame is known by where it has the PC. */
static void visit_frame(struct search *search, struct stacks *stacks, struct live_address frame,
                        struct live_address pc)
{
    if (search->skips_doubtful && is_doubtful(search, stacks, frame))
        return;
    if (search->visitor(search->data, &pc)) {
        search->findings.any = true;
        search->findings.is_whole &= memory_write(search->memory, frame, &pc, sizeof pc);
    }
    struct live_address sp;
    if (memory_read(search->memory, signal_frame_sp(frame), &sp, sizeof sp))
        add_stack(search, stacks, sp);
}

/* Returns whether any of it could be read. Guard pages, which cannot, hold no frame. */
static bool search_range(struct search *search, struct stacks *stacks, struct memory_range range)
{
    const size_t overlap = signal_frame_mask_distance();
    SCOPED_FREE uint8_t *copy = memory_resize(NULL, CHUNK + overlap, 1);
    bool could_read = false;
    for (struct live_address from = range.start; from.value < range.end.value;
         from.value += CHUNK) {
        size_t size = MIN(range.end.value - from.value, CHUNK + overlap);
        memset(copy, 0, size);
        could_read |= memory_read_sparse(search->memory, from, copy, size) > 0;
        for (size_t at = 0; (at = signal_frame_find_pc(copy, size, at)) < CHUNK;
             at += sizeof(uint64_t)) {
            struct live_address pc;
            memcpy(&pc, copy + at, sizeof pc);
            visit_frame(search, stacks, LIVE_ADDRESS(from.value + at), pc);
        }
    }
    return could_read;
}

/* While a probe's C code runs, on a stack in the thread's block, it has put the program's aside. */
static struct live_address own_sp(const struct thread *thread, struct live_address sp)
{
    bool in_block = thread->lane &&
                    sp.value - thread->block->address.value <= BLOCK_HEADER_SIZE + BLOCK_STACK_SIZE;
    return in_block ? LIVE_ADDRESS(thread->block->header->frame) : sp;
}

static void search_thread(struct search *search, const struct thread *thread)
{
    struct stacks stacks = {0};
    struct registers registers;
    struct live_address sp;
    if (registers_read(thread->tid, &registers)) {
        struct live_address pc = registers_pc(&registers);
        if (search->visitor(search->data, &pc)) {
            registers_set_pc(&registers, pc);
            registers_write(thread->tid, &registers);
            search->findings.any = true;
        }
        sp = own_sp(thread, registers_sp(&registers));
        stacks.thread_pointer = registers_thread_pointer(&registers);
        thread_read_signal_mask(thread->tid, &stacks.signal_mask);
    } else if (!thread->in_vfork ||
               !proc_read_sleeping_place(thread->tid, &sp.value, &(uint64_t){0})) {
        return; /* it has died */
    }
    add_stack(search, &stacks, sp);
    uint64_t word; /* a new thread's stack is empty, and may have nothing above it */
    if (!search_range(search, &stacks, stacks.ranges[0]) && !thread->exiting &&
        !memory_read(search->memory, LIVE_ADDRESS(sp.value - sizeof word), &word, sizeof word))
        search->findings.is_whole = false;
    /* A dead frame may lead to a stack that has been unmapped since. */
    for (size_t i = 1; i < stacks.count; i++)
        search_range(search, &stacks, stacks.ranges[i]);
}

/* A library of user-level threads may switch them in a timer's handler. */
static bool may_preempt_fibers(const struct process *process, pid_t tid)
{
    const uint64_t timers = 1ULL << (SIGALRM - 1) | 1ULL << (SIGVTALRM - 1) |
                            1ULL << (SIGPROF - 1) | UINT64_MAX << (SIGRTMIN - 1);
    struct proc_status status;
    if (!proc_read_status(tid, &status) || !(status.caught_signals & timers))
        return false;
    VECTOR_EACH (module, &process->image->modules) {
        struct object *object = (*module)->binary->object;
        if (object_imports(object, "makecontext") ||
            ((*module)->is_main && object_find_symbol(object, "makecontext")))
            return true;
    }
    return false;
}

/* Such a fiber's signal frame is on a stack that no thread is on, and that may be anywhere. */
static void search_all_memory(struct tracees *tracees, struct search *search, pid_t pid)
{
    uint64_t size = 0;
    VECTOR_EACH (mapping, &search->maps->mappings) {
        if (!mapping->writable || mapping->shared)
            continue;
        size += mapping->range.end.value - mapping->range.start.value;
        struct stacks stacks = {.count = MOST_STACKS};
        if (size <= MOST_MEMORY)
            search_range(search, &stacks, mapping->range);
    }
    if (size > MOST_MEMORY)
        catalog_warn(tracees->setup->catalog,
                     "process %d has too much memory to search for fibers that were switched in a "
                     "signal handler; if it does that, one may crash",
                     pid);
}

static struct pc_findings visit_pcs(struct tracees *tracees, const struct process *process,
                                    struct search search)
{
    SCOPED_FREE thread_list threads = {0};
    SCOPED_PROCESS_MAPS maps = {0};
    process_list_threads(tracees, process, &threads);
    search.memory = &process->memory;
    search.maps = &maps;
    search.findings.is_whole = true;
    VECTOR_EACH (thread, &threads) {
        if (!maps.mappings.count)
            process_maps_read(&maps, (*thread)->tid);
        search_thread(&search, *thread);
    }
    const struct thread *living = threads_find_living(&threads);
    /* Nothing tells such a frame from one whose handler has returned. */
    if (living && !search.skips_doubtful && may_preempt_fibers(process, living->tid))
        search_all_memory(tracees, &search, living->pid);
    return search.findings;
}

struct pc_findings process_visit_pcs(struct tracees *tracees, const struct process *process,
                                     pc_visitor *visit, const void *data)
{
    return visit_pcs(tracees, process, (struct search){.visitor = visit, .data = data});
}

struct pc_findings process_visit_certain_pcs(struct tracees *tracees, const struct process *process,
                                             pc_visitor *visit, const void *data)
{
    return visit_pcs(tracees, process,
                     (struct search){.visitor = visit, .data = data, .skips_doubtful = true});
}

bool process_leave_island(const void *data, struct live_address *pc)
{
    const struct process *process = data;
    const struct patching *patching = image_patching_at(process->image, *pc);
    struct live_address hop;
    if (!patching || !patching_leave_island(patching, *pc, &hop))
        return false;
    /* Where a plan has not been carried out, the island's place still holds the program's code. */
    const struct code_map *code = patching->plan.map;
    const uint8_t *own = code->bytes + code_offset(code, address_to_file(*pc, patching->bias));
    uint8_t found[JUMP_SIZE];
    if (memory_read(&process->memory, *pc, found, JUMP_SIZE) && memcmp(found, own, JUMP_SIZE) == 0)
        return false;
    *pc = hop;
    return true;
}
