#include "engine/arming/goroutines.h"

#include "base/page.h"
#include "engine/ptrace/pcs.h"

/* The process is held while they are read. */
#define MOST_STACK_BYTES (256 << 20)

bool process_study_go(const struct process *process)
{
    bool any = false;
    VECTOR_EACH (module, &process->image->modules)
        any |= object_is_go((*module)->binary->object) &&
               object_find_symbol((*module)->binary->object, "runtime.allgs") &&
               binary_code((*module)->binary);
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
                      struct memory_range stack)
{
    size_t count = (stack.end.value - stack.start.value) / sizeof(struct live_address);
    SCOPED_FREE struct live_address *words = memory_resize(NULL, count, sizeof *words);
    if (!memory_read(memory, stack.start, words, count * sizeof *words))
        return false;
    for (size_t i = 0; i < count; i++)
        pin(module, &words[i]);
    return true;
}

/* `allgs` is a slice of pointers to goroutines, each of which starts with its stack's bounds. */
static bool pin_goroutines(const struct module *module, const struct memory *memory)
{
    const struct symbol *symbol = object_find_symbol(module->binary->object, "runtime.allgs");
    struct {
        struct live_address items;
        uint64_t count;
    } all;
    if (!symbol ||
        !memory_read(memory, address_to_live(symbol->address, module->bias), &all, sizeof all) ||
        !all.count || all.count > MOST_STACK_BYTES / PAGE)
        return false;
    SCOPED_FREE struct live_address *goroutines = NEW_ARRAY(struct live_address, all.count);
    if (!memory_read(memory, all.items, goroutines, all.count * sizeof *goroutines))
        return false;
    uint64_t budget = MOST_STACK_BYTES;
    for (size_t i = 0; i < all.count; i++) {
        struct memory_range stack = {0};
        if (goroutines[i].value && !memory_read(memory, goroutines[i], &stack, sizeof stack))
            return false;
        uint64_t size = stack.end.value - stack.start.value;
        if (size > budget || !pin_stack(module, memory, stack))
            return false;
        budget -= size;
    }
    return true;
}

void process_pin_goroutines(struct tracer *tracer, struct process *process)
{
    for (size_t i = 0; i < process->image->modules.count; i++) {
        bool is_go = object_is_go(process->image->modules.items[i]->binary->object);
        struct module *module = is_go ? image_edit_code(process->image, i) : NULL;
        if (!module)
            continue;
        /* A signal's handler may be about to preempt one. */
        bool knows_all = process_visit_pcs(&tracer->tracees, process, pin, module).is_whole &&
                         pin_goroutines(module, &process->memory);
        module->patching->plan.one_instruction_a_window = !knows_all;
    }
}

void process_unpin_goroutines(struct process *process)
{
    VECTOR_EACH (module, &process->image->modules)
        if ((*module)->patching && (*module)->binary->code->is_go)
            (*module)->patching->plan.one_instruction_a_window = true;
}
