/* Where the threads of a held process will go on: their PCs, and those in signal frames. */
#include "source/probes/tracer/tracer.h"

#define MOST_STACK_SEARCHED (1 << 20)

struct visit {
    const struct memory *memory;
    pc_visitor *visitor;
    const void *data;
    bool skips_doubtful;
};

/*
 * A frame outlasts its handler where no later call writes over it. A handler that still runs has
 * more signals blocked than its frame, unless it has SA_NODEFER or has unblocked them.
 */
static bool is_doubtful(const struct visit *visit, pid_t tid, struct live_address saved_pc)
{
    uint64_t before, now;
    saved_pc.value += signal_frame_mask_distance();
    return memory_read(visit->memory, saved_pc, &before, sizeof before) &&
           thread_read_signal_mask(tid, &now) && before == now;
}

static bool visit_saved_pcs(const struct visit *visit, const struct process_maps *maps, pid_t tid,
                            struct live_address sp)
{
    const struct process_mapping *stack = process_maps_find(maps, sp);
    struct live_address start = {align_up(sp.value, sizeof(uint64_t))};
    size_t size = stack ? MIN(stack->range.end.value - start.value, MOST_STACK_SEARCHED) : 0;
    SCOPED_FREE uint8_t *copy = memory_resize(NULL, size, 1);
    if (!memory_read(visit->memory, start, copy, size))
        return false;
    bool any = false;
    for (size_t at = 0; (at = signal_frame_find_pc(copy, size, at)) != SIZE_MAX;
         at += sizeof(uint64_t)) {
        struct live_address pc, slot = {start.value + at};
        memcpy(&pc, copy + at, sizeof pc);
        if (visit->skips_doubtful && is_doubtful(visit, tid, slot))
            continue;
        if (visit->visitor(visit->data, &pc)) {
            memory_write(visit->memory, slot, &pc, sizeof pc);
            any = true;
        }
    }
    return any;
}

static bool visit_pcs(struct tracer *tracer, const struct process *process,
                      const struct visit *visit)
{
    SCOPED_FREE thread_list threads = {0};
    SCOPED_PROCESS_MAPS maps = {0};
    process_list_threads(tracer, process, &threads);
    bool any = false;
    VECTOR_EACH (thread, &threads) {
        pid_t tid = (*thread)->tid;
        struct registers registers;
        if (!registers_read(tid, &registers))
            continue;
        struct live_address pc = registers_pc(&registers);
        if (visit->visitor(visit->data, &pc)) {
            registers_set_pc(&registers, pc);
            registers_write(tid, &registers);
            any = true;
        }
        if (maps.mappings.count || process_maps_read(&maps, tid))
            any |= visit_saved_pcs(visit, &maps, tid, registers_sp(&registers));
    }
    return any;
}

bool process_visit_pcs(struct tracer *tracer, const struct process *process, pc_visitor *visit,
                       const void *data)
{
    return visit_pcs(tracer, process, &(struct visit){&process->memory, visit, data, false});
}

bool process_visit_certain_pcs(struct tracer *tracer, const struct process *process,
                               pc_visitor *visit, const void *data)
{
    return visit_pcs(tracer, process, &(struct visit){&process->memory, visit, data, true});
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
