#include "engine/arming/tasks.h"

#include "base/page.h"
#include "engine/ptrace/pcs.h"

/* The process is held while they are read. */
#define MOST_STACK_BYTES (256 << 20)

static const struct scheduler *scheduler_of(const struct module *module)
{
    return language_traits_of(module->binary->object)->scheduler;
}

/* 0 if it has no tasks that can be listed. */
static struct file_address find_task_list(const struct module *module)
{
    const struct scheduler *scheduler = scheduler_of(module);
    return scheduler ? scheduler->find_list(module->binary->object) : FILE_ADDRESS(0);
}

bool process_study_tasks(const struct process *process)
{
    bool any = false;
    VECTOR_EACH (module, &process->image->modules)
        any |= find_task_list(*module).value && binary_code((*module)->binary);
    return any;
}

static bool pin(const void *data, struct live_address *pc)
{
    const struct module *module = data;
    struct code_map *code = module->binary->code;
    uint32_t at = code_offset(code, address_to_file(*pc, module->bias));
    uint32_t function = at == NO_OFFSET ? NO_FUNCTION : code_map_function_at(code, at);
    if (function == NO_FUNCTION)
        return false;
    code_map_trace(code, function);
    if (code->facts[at] & BYTE_CODE)
        code->facts[at] |= BYTE_PINNED;
    return false;
}

/* All of it, since only the runtime knows how much is in use. */
static bool pin_stack(const struct module *module, const struct memory *memory,
                      struct task_stack stack)
{
    size_t count = (stack.end.value - stack.start.value) / sizeof(struct live_address);
    SCOPED_FREE struct live_address *words = memory_resize(NULL, count, sizeof *words);
    if (!memory_read(memory, stack.start, words, count * sizeof *words))
        return false;
    for (size_t i = 0; i < count; i++)
        pin(module, &words[i]);
    return true;
}

static bool read_memory(const void *memory, struct live_address from, void *to, size_t size)
{
    return memory_read(memory, from, to, size);
}

static bool pin_stacks(const struct module *module, const struct memory *memory)
{
    struct file_address list = find_task_list(module);
    SCOPED_FREE task_stack_list stacks = {0};
    if (!list.value || !scheduler_of(module)->list_stacks(
                           (struct process_reader){read_memory, memory},
                           address_to_live(list, module->bias), MOST_STACK_BYTES / PAGE, &stacks))
        return false;
    uint64_t budget = MOST_STACK_BYTES;
    VECTOR_EACH (stack, &stacks) {
        uint64_t size = stack->end.value - stack->start.value;
        if (size > budget || !pin_stack(module, memory, *stack))
            return false;
        budget -= size;
    }
    return true;
}

void process_pin_tasks(struct tracer *tracer, struct process *process)
{
    for (size_t i = 0; i < process->image->modules.count; i++) {
        bool has_tasks = scheduler_of(process->image->modules.items[i]);
        struct module *module = has_tasks ? image_edit_code(process->image, i) : NULL;
        if (!module)
            continue;
        /* A signal's handler may be about to preempt one. */
        bool knows_all = process_visit_pcs(&tracer->tracees, process, pin, module).is_whole &&
                         pin_stacks(module, &process->memory);
        module->patching->plan.one_instruction_a_window = !knows_all;
    }
}

void process_unpin_tasks(struct process *process)
{
    VECTOR_EACH (module, &process->image->modules)
        if ((*module)->patching && (*module)->binary->code->language->scheduler)
            (*module)->patching->plan.one_instruction_a_window = true;
}
