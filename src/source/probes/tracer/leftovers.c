#include "source/probes/tracer/leftovers.h"

#include "arch/runtime.h"
#include "base/page.h"

static bool any_holds(const range_list *ranges, struct live_address address)
{
    VECTOR_EACH (range, ranges)
        if (range_holds(*range, address))
            return true;
    return false;
}

/* Arenas that touch make one mapping. */
static void find_arenas(struct leftovers *leftovers, const struct memory *memory,
                        struct memory_range rest)
{
    struct arena_label label;
    while (rest.start.value < rest.end.value &&
           memory_read(memory, rest.start, &label, sizeof label) &&
           memcmp(label.name, runtime_image().at, sizeof label.name) == 0 && label.size &&
           label.size <= rest.end.value - rest.start.value) {
        struct live_address end = {rest.start.value + label.size};
        VECTOR_PUSH(&leftovers->arenas, (struct memory_range){rest.start, end});
        rest.start = end;
    }
}

struct comparison {
    struct leftovers *leftovers;
    struct decoder *decoder;
    struct live_address start;
    const uint8_t *file;
    const uint8_t *memory;
    size_t size;
};

/* The length of the branch at an offset if it leads into an arena, else 0. */
static size_t leads_to_stub(const struct comparison *code, size_t at)
{
    struct instruction branch =
        instruction_decode(code->decoder, code->memory + at, code->size - at);
    struct live_address to = {0};
    if (branch.reference == REFERENCE_LONG_BRANCH)
        to.value = instruction_reference(branch, code->memory + at, code->start.value + at);
    return any_holds(&code->leftovers->arenas, to) ? branch.length : 0;
}

/* Notes the jump of ours that a changed byte belongs to, if any. Returns where to go on. */
static size_t note_jump(const struct comparison *code, size_t changed)
{
    for (size_t at = changed + 1; at-- > changed - MIN(changed, JUMP_SIZE);) {
        struct leftover_jump jump = {
            {code->start.value + at}, code->file + at, (uint32_t)leads_to_stub(code, at), {0}};
        struct instruction hop =
            instruction_decode(code->decoder, code->memory + at, code->size - at);
        if (hop.flow == FLOW_JUMP && hop.length == HOP_SIZE) {
            size_t island = instruction_reference(hop, code->memory + at, at);
            jump.island.value = code->start.value + island;
            jump.size = island < code->size && leads_to_stub(code, island) ? HOP_SIZE : 0;
        }
        if (at + jump.size > changed) {
            VECTOR_PUSH(&code->leftovers->jumps, jump);
            return at + jump.size;
        }
    }
    return changed + 1;
}

static void find_jumps(struct leftovers *leftovers, const struct memory *memory,
                       const struct module *module, const GElf_Phdr *segment)
{
    enum {
        STRIDE = 256
    };
    struct file_address address = {segment->p_vaddr};
    struct cursor file = object_bytes_at(module->binary->object, address);
    size_t size = cursor_left(&file);
    SCOPED_FREE uint8_t *copy = memory_resize(NULL, size, 1);
    struct comparison code = {
        leftovers, module->binary->decoder, address_to_live(address, module->bias), file.at, copy,
        size};
    if (!memory_read(memory, code.start, copy, size))
        return;
    for (size_t at = 0; at < size;) {
        if (at % STRIDE == 0 && memcmp(copy + at, file.at + at, MIN(STRIDE, size - at)) == 0)
            at += STRIDE;
        else
            at = copy[at] == file.at[at] ? at + 1 : note_jump(&code, at);
    }
}

void leftovers_find(struct leftovers *leftovers, const struct process *process, pid_t tid)
{
    SCOPED_PROCESS_MAPS maps = {0};
    process_maps_read(&maps, tid);
    VECTOR_EACH (mapping, &maps.mappings) {
        if (!mapping->shared && !*mapping->path)
            find_arenas(leftovers, &process->memory, mapping->range);
        else if (mapping->shared && strcmp(mapping->path, "/memfd:" SLAB_NAME) == 0)
            VECTOR_PUSH(&leftovers->slabs, mapping->range);
    }
    for (size_t i = 0; leftovers->arenas.count && i < process->image->modules.count; i++) {
        const struct module *module = process->image->modules.items[i];
        size_t count;
        const GElf_Phdr *segments = object_segments(module->binary->object, &count);
        for (const GElf_Phdr *segment = segments; segment < segments + count; segment++)
            if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
                find_jumps(leftovers, &process->memory, module, segment);
    }
}

static bool leave_island(const void *data, struct live_address *pc)
{
    const struct leftovers *leftovers = data;
    VECTOR_EACH (jump, &leftovers->jumps)
        if (jump->island.value && jump->island.value == pc->value) {
            *pc = jump->address;
            return true;
        }
    return false;
}

/* A page at a time, since a write of one is all or nothing; the hops go before their islands. */
static bool undo_jumps(const struct leftovers *leftovers, const struct memory *memory, bool hops)
{
    uint8_t bytes[PAGE + INSTRUCTION_MAX_LENGTH];
    const struct leftover_jump *end = leftovers->jumps.items + leftovers->jumps.count;
    for (const struct leftover_jump *first = leftovers->jumps.items, *next; first < end;
         first = next) {
        for (next = first + 1;
             next < end && next->address.value / PAGE == first->address.value / PAGE;)
            next++;
        size_t size = next[-1].address.value + next[-1].size - first->address.value;
        if (!memory_read(memory, first->address, bytes, size))
            return false;
        for (const struct leftover_jump *jump = first; jump < next; jump++)
            if ((jump->size == HOP_SIZE) == hops)
                memcpy(bytes + (jump->address.value - first->address.value), jump->original,
                       jump->size);
        if (!memory_write(memory, first->address, bytes, size))
            return false;
    }
    return true;
}

bool leftovers_remove_jumps(struct leftovers *leftovers, struct tracer *tracer,
                            const struct process *process)
{
    if (!leftovers->jumps.count)
        return true;
    process_visit_pcs(tracer, process, leave_island, leftovers);
    bool removed = undo_jumps(leftovers, &process->memory, true) &&
                   undo_jumps(leftovers, &process->memory, false);
    leftovers->jumps.count = 0;
    return removed;
}

static bool is_in_arena(const void *data, struct live_address *pc)
{
    return any_holds(&((const struct leftovers *)data)->arenas, *pc);
}

bool leftovers_are_in_use(const struct leftovers *leftovers, struct tracer *tracer,
                          const struct process *process)
{
    return leftovers->arenas.count && process_visit_pcs(tracer, process, is_in_arena, leftovers);
}

bool leftovers_hold_block(const struct leftovers *leftovers, struct live_address block)
{
    return any_holds(&leftovers->slabs, block);
}

void leftovers_free(struct leftovers *leftovers)
{
    VECTOR_FREE(&leftovers->arenas);
    VECTOR_FREE(&leftovers->slabs);
    VECTOR_FREE(&leftovers->jumps);
}
