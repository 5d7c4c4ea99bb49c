#include "engine/arming/stack_tables.h"

#include "base/page.h"
#include "engine/inject/injector.h"
#include "unwind/table.h"

#define TABLE_ALIGNMENT 64

struct sonde_error *process_map_stack_area(struct tracer *tracer, struct thread *thread)
{
    struct code_history *history = &thread->process->image->history;
    if (!tracer->binaries.unwinds || history->area.value)
        return NULL;
    size_t size = offsetof(struct stack_area, map) + sizeof(struct unwind_map);
    INNER_SOURCES_EACH (source, &tracer->definitions.inner)
        size = MAX(size, source->area_size);
    TRY(process_map_private(&tracer->tracees, thread, size, &history->area));
    INNER_SOURCES_CALL(&tracer->definitions.inner, prepare_area, thread->process);
    return NULL;
}

void lane_reset_stack_scratch(const struct lane *lane)
{
    struct live_address area = lane->image->history.area;
    if (!area.value)
        return;
    struct stack_scratch *scratch = stack_scratch_of(lane->block->header);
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
    struct sonde_error *error = process_map_private(&tracer->tracees, thread, size, &at);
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

/* Hooks take `runtime` to say that the rest is there, and a size of 0 that the code has gone. */
static void tell_of_python(const struct process *process, const struct code_load *load,
                           bool is_there)
{
    const struct code_history *history = &process->image->history;
    if (!load->binary->python.interpreter.runtime)
        return;
    struct python_interpreter python = python_loaded(&load->binary->python, load->bias),
                              before = {0};
    memory_read(&process->memory, IN_AREA(history, python), &before, sizeof before);
    if (before.object.size && before.runtime != python.runtime)
        return;
    uint64_t runtime = python.runtime;
    python.runtime = before.runtime;
    python.object.size *= is_there;
    memory_write(&process->memory, IN_AREA(history, python), &python, sizeof python);
    memory_write(&process->memory, IN_AREA(history, python.runtime), &runtime, sizeof runtime);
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
        tell_of_python(process, slot, false);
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
    tell_of_python(process, &load, true);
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
    if (changed) {
        INNER_SOURCES_CALL(&tracer->definitions.inner, forget_code, process);
    }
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
