/* Gives a process what its hooks need to unwind: tables, and the map that leads to them. */
#include "engine/arming/tracer.h"

#include "arch/runtime.h"
#include "base/page.h"
#include "runtime/stacks.h"
#include "unwind/table.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define TABLE_ALIGNMENT 64

#define IN_AREA(history, member) \
    LIVE_ADDRESS((history)->area.value + offsetof(struct stack_area, member))

/* It has an arena's label, so that a later run can take it away. */
static struct sonde_error *map_private(struct tracer *tracer, struct thread *thread, uint64_t size,
                                       struct live_address *out)
{
    if (!thread_may_inject(tracer, thread))
        return seccomp_refusal(thread->pid);
    size = align_up(size, PAGE);
    struct injection injection;
    thread_begin_injection(thread, &injection);
    long result = injection_map(&injection, 0, size, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    if (result >= 0)
        arena_write_label(injection.memory, LIVE_ADDRESS((uint64_t)result), size);
    injection_end(&injection);
    thread->has_run |= injection.has_run;
    if (result < 0) {
        errno = (int)-result;
        return error_from_errno("cannot map unwind tables into process %d", thread->pid);
    }
    *out = LIVE_ADDRESS((uint64_t)result);
    VECTOR_PUSH(&thread->process->image->history.mapped,
                (struct memory_range){*out, {out->value + size}});
    return NULL;
}

struct sonde_error *process_map_stack_area(struct tracer *tracer, struct thread *thread)
{
    struct code_history *history = &thread->process->image->history;
    const struct heap_source *heap = tracer->definitions.heap;
    if (!tracer->binaries.unwinds || history->area.value)
        return NULL;
    TRY(map_private(tracer, thread,
                    heap ? sizeof(struct stack_area) : offsetof(struct stack_area, heap),
                    &history->area));
    if (heap)
        memory_write(&thread->process->memory, IN_AREA(history, heap.settings), &heap->settings,
                     sizeof heap->settings);
    return NULL;
}

void thread_reset_stack_scratch(const struct thread *thread)
{
    struct live_address area = thread->process->image->history.area;
    if (!area.value)
        return;
    struct stack_scratch *scratch = stack_scratch_of(thread->block->header);
    memset(scratch, 0, offsetof(struct stack_scratch, unwinder.cache));
    scratch->area = area.value;
}

void process_compile_tables(const struct tracer *tracer, const struct process *process)
{
    VECTOR_EACH (module, &process->image->modules) {
        struct binary *binary = (*module)->binary;
        if (tracer->binaries.unwinds && !binary->unwind_table)
            binary->unwind_table = unwind_table_compile(binary->object);
    }
}

static void copy_tables(struct tracer *tracer, struct thread *thread)
{
    struct process *process = thread->process;
    struct code_history *history = &process->image->history;
    uint64_t size = TABLE_ALIGNMENT;
    VECTOR_EACH (module, &process->image->modules) {
        const struct binary *binary = (*module)->binary;
        if (!map_get(&history->tables, (uintptr_t)binary))
            size += align_up(unwind_table_size(binary->unwind_table), TABLE_ALIGNMENT);
    }
    if (size == TABLE_ALIGNMENT)
        return;
    struct live_address at = {0};
    struct sonde_error *error = map_private(tracer, thread, size, &at);
    if (error) {
        catalog_warn(tracer->setup->catalog, "some stacks are cut short: %s",
                     sonde_error_message(error));
        sonde_error_free(error);
        return;
    }
    at.value += TABLE_ALIGNMENT;
    VECTOR_EACH (module, &process->image->modules) {
        const struct binary *binary = (*module)->binary;
        uint64_t length = unwind_table_size(binary->unwind_table);
        if (map_get(&history->tables, (uintptr_t)binary))
            continue;
        if (memory_write(&process->memory, at, binary->unwind_table, length))
            map_put(&history->tables, (uintptr_t)binary, at.value);
        at.value += align_up(length, TABLE_ALIGNMENT);
    }
}

/* Other threads may be reading the slot, and take its size to say that the rest is there. */
static void write_slot(const struct process *process, size_t index)
{
    const struct code_history *history = &process->image->history;
    const struct code_load *load = &history->slots.items[index];
    struct unwind_module module = {load->range.start.value, 0, load->bias,
                                   map_get(&history->tables, (uintptr_t)load->binary)};
    struct live_address slot = {IN_AREA(history, map.modules).value + index * sizeof module};
    struct live_address size = {slot.value + offsetof(struct unwind_module, size)};
    if (module.table) {
        memory_write(&process->memory, slot, &module, sizeof module);
        module.size = load->range.end.value - load->range.start.value;
    }
    memory_write(&process->memory, size, &module.size, sizeof module.size);
}

static bool is_loaded(const struct image *image, const struct code_load *load)
{
    size_t index = image_module_at(image, load->range.start);
    return index != NO_MODULE && image->modules.items[index]->binary == load->binary &&
           image->modules.items[index]->bias == load->bias;
}

static bool clear_unloaded_slots(const struct process *process)
{
    struct code_history *history = &process->image->history;
    bool changed = false;
    VECTOR_EACH (slot, &history->slots) {
        if (!slot->binary || is_loaded(process->image, slot))
            continue;
        slot->binary = NULL;
        write_slot(process, (size_t)(slot - history->slots.items));
        changed = true;
    }
    return changed;
}

static bool add_slot(const struct process *process, const struct module *module)
{
    struct image *image = process->image;
    struct code_history *history = &image->history;
    size_t index = history->slots.count;
    VECTOR_EACH (slot, &history->slots) {
        if (slot->binary == module->binary && slot->bias == module->bias)
            return false;
        if (!slot->binary)
            index = (size_t)(slot - history->slots.items);
    }
    if (index == UNWIND_MAX_MODULES)
        return false;
    struct code_load load = {module->binary, module->bias, history->generation + 1, module->range};
    VECTOR_EXTEND(&history->slots, index + 1);
    history->slots.items[index] = load;
    write_slot(process, index);
    pthread_mutex_lock(&image->lock);
    VECTOR_PUSH(&history->loads, load);
    pthread_mutex_unlock(&image->lock);
    return true;
}

void process_update_tables(struct tracer *tracer, struct thread *thread)
{
    struct process *process = thread->process;
    struct code_history *history = &process->image->history;
    if (!history->area.value)
        return;
    process_compile_tables(tracer, process);
    copy_tables(tracer, thread);
    bool changed = clear_unloaded_slots(process);
    static const uint64_t no_tails[HEAP_TAILS];
    if (changed && tracer->definitions.heap)
        memory_write(&process->memory, IN_AREA(history, heap.tails), no_tails, sizeof no_tails);
    VECTOR_EACH (module, &process->image->modules)
        changed |= add_slot(process, *module);
    if (!changed)
        return;
    uint32_t count = (uint32_t)history->slots.count;
    history->generation++;
    memory_write(&process->memory, IN_AREA(history, map.count), &count, sizeof count);
    memory_write(&process->memory, IN_AREA(history, map.generation), &history->generation,
                 sizeof history->generation);
}

void thread_note_stub_frame(const struct thread *thread, const struct registers *registers)
{
    const struct process *process = thread->process;
    const struct arena *arena;
    struct live_address pc = registers_pc(registers);
    const struct module *module = image_stub_owner(process->image, pc, &arena);
    struct stub_place place;
    if (!thread->lane || !process->image->history.area.value || !module ||
        !patching_find_origin(module->patching, pc, &place))
        return;
    struct registers outside = *registers;
    if (place.in_hook)
        runtime_rewind_hook(&outside, &process->memory, place.within, place.hooks_size);
    uint64_t pushed = registers_sp(&outside).value - registers_sp(registers).value;
    struct unwinder *unwinder = &stack_scratch_of(thread->block->header)->unwinder;
    unwinder->stub_frames[unwinder->next_stub_frame++ % UNWIND_STUB_FRAMES] = (struct stub_frame){
        pc.value, place.origin.value, pushed + (place.pushed ? sizeof(uint64_t) : 0)};
}

void thread_follow_heap_tail(struct tracer *tracer, struct thread *thread)
{
    struct process *process = thread->process;
    struct heap_thread *asking = &stack_scratch_of(thread->block->header)->heap;
    uint64_t target = asking->wanted_tail;
    if (!target)
        return;
    asking->wanted_tail = 0;
    SCOPED_ROUND round = process_round(tracer, process);
    bool followed = round_arm_heap_tail(&round, LIVE_ADDRESS(target));
    process_commit(tracer, thread, &round);
    size_t index = image_module_at(process->image, LIVE_ADDRESS(target));
    followed = followed && !process->image->modules.items[index]->broken;
    if (!followed) {
        catalog_set_property(tracer->setup->catalog, PROPERTY_HEAP_PARTIAL, "yes");
        catalog_warn_of_omission(
            tracer->setup->catalog,
            "an allocator ends in a jump to code that cannot be probed, so the "
            "allocations that go that way are lost");
    }

    uint64_t tails[HEAP_TAILS] = {0};
    struct live_address table = IN_AREA(&process->image->history, heap.tails);
    memory_read(&process->memory, table, tails, sizeof tails);
    table.value += (uint64_t)(heap_tail_slot(tails, target) - tails) * sizeof target;
    target |= followed ? 0 : HEAP_TAIL_IS_LOST;
    memory_write(&process->memory, table, &target, sizeof target);
}
