#include "source/heap/python.h"

#include "arch/emit.h"
#include "base/page.h"
#include "engine/arming/stack_tables.h"
#include "languages/python/allocator.h"
#include "stream/allocation.h"

_Static_assert(HEAP_REDIRECTIONS == PYTHON_DOMAINS * PYTHON_ALLOCATION_COUNT, "redirections");

static const struct {
    const char *name;
    struct heap_signature signature;
} functions[PYTHON_ALLOCATION_COUNT] = {
    [PYTHON_MALLOC] = {"PyObject_Malloc", {.size = 2}},
    [PYTHON_CALLOC] = {"PyObject_Calloc", {.count = 2, .size = 3}},
    [PYTHON_REALLOC] = {"PyObject_Realloc", {.pointer = 2, .size = 3}},
    [PYTHON_FREE] = {"PyObject_Free", {.pointer = 2}},
};

static uint64_t end_of_code(const struct python_interpreter *python)
{
    return python->object.start + python->object.size;
}

/* Whoever names allocators, or asks for native stacks, gets Python as any other program in C. */
void heap_find_python(struct heap_source *source, struct object *object,
                      struct found_allocators *found)
{
    if (source->allocators.own.count || source->catalog->view == SONDE_FRAMES_NATIVE)
        return;
    struct python_object python = python_find(object);
    struct python_allocator allocator;
    uint64_t end = end_of_code(&python.interpreter);
    if (!python.interpreter.runtime)
        return;
    if (align_up(end, PAGE) - end < (uint64_t)PYTHON_ALLOCATION_COUNT * JUMP_SIZE ||
        !python_find_allocator(object, &python, &allocator))
        return catalog_warn(
            source->catalog,
            "the small objects of %s are seen only with PYTHONMALLOC=malloc: its own "
            "allocator cannot be probed",
            object_path(object));
    map_put_pointer(&source->python_allocators, (uintptr_t)object,
                    pool_copy(&source->pool, &allocator, sizeof allocator));
    for (unsigned i = 0; i < PYTHON_ALLOCATION_COUNT; i++)
        VECTOR_PUSH(&found->all, (struct found_allocator){
                                     allocator.functions[i],
                                     functions[i].name,
                                     functions[i].name,
                                     {HEAP_SITE_ENTRY, .signature = functions[i].signature}});
}

/* Writes the jumps, and says how the tables are to change. */
static bool prepare(const struct process *process, const struct module *module,
                    const struct python_allocator *allocator, struct heap_redirection *out)
{
    uint64_t bias = module->bias;
    for (uint64_t i = 0; i < PYTHON_ALLOCATION_COUNT; i++) {
        struct live_address function = {allocator->functions[i].value + bias};
        struct live_address jump = {end_of_code(&module->binary->python.interpreter) + bias +
                                    i * JUMP_SIZE};
        uint8_t bytes[JUMP_SIZE];
        encode_jump(bytes, jump, function);
        if (!memory_write(&process->memory, jump, bytes, sizeof bytes))
            return false;
        for (size_t domain = 0; domain < PYTHON_DOMAINS; domain++)
            out[domain * PYTHON_ALLOCATION_COUNT + i] = (struct heap_redirection){
                allocator->tables[domain].value + bias + i * sizeof(uint64_t), function.value,
                jump.value};
    }
    return true;
}

static void replace_pointer(const struct process *process, uint64_t slot, uint64_t from,
                            uint64_t to)
{
    uint64_t now;
    if (memory_read(&process->memory, LIVE_ADDRESS(slot), &now, sizeof now) && now == from)
        memory_write(&process->memory, LIVE_ADDRESS(slot), &to, sizeof to);
}

static void set_redirecting(const struct process *process, bool redirects)
{
    memory_write(&process->memory, IN_AREA(&process->image->history, heap.redirects), &redirects,
                 sizeof redirects);
}

/* The hooks change the tables, since the loader may have yet to fill them in. */
void heap_redirect_python(struct inner_source *inner, struct tracer *tracer, struct thread *thread)
{
    (void)tracer;
    struct heap_source *source = heap_source_of(inner);
    const struct process *process = thread->process;
    const struct code_history *history = &process->image->history;
    if (!source->python_allocators.count || !history->area.value)
        return;
    VECTOR_EACH (module, &process->image->modules) {
        const struct python_allocator *allocator =
            map_get_pointer(&source->python_allocators, (uintptr_t)(*module)->binary->object);
        struct heap_redirection all[HEAP_REDIRECTIONS] = {0};
        if (!allocator)
            continue;
        memory_read(&process->memory, IN_AREA(history, heap.redirections), all, sizeof all[0]);
        if (all[0].slot != allocator->tables[0].value + (*module)->bias) {
            set_redirecting(process, false);
            if (!prepare(process, *module, allocator, all)) {
                catalog_set_property(source->catalog, PROPERTY_HEAP_PARTIAL, "yes");
                return catalog_warn_of_omission(
                    source->catalog,
                    "the calls of Python's allocator that are inlined are not seen");
            }
            memory_write(&process->memory, IN_AREA(history, heap.redirections), all, sizeof all);
        }
        return set_redirecting(process, true);
    }
    const struct heap_redirection none = {0};
    set_redirecting(process, false);
    memory_write(&process->memory, IN_AREA(history, heap.redirections), &none, sizeof none);
}

void heap_restore_python(struct inner_source *source, const struct process *process)
{
    const struct code_history *history = &process->image->history;
    struct heap_redirection all[HEAP_REDIRECTIONS];
    if (!heap_source_of(source)->python_allocators.count || !history->area.value ||
        !memory_read(&process->memory, IN_AREA(history, heap.redirections), all, sizeof all) ||
        !all[0].slot)
        return;
    set_redirecting(process, false);
    for (size_t i = 0; i < COUNT_OF(all); i++)
        replace_pointer(process, all[i].slot, all[i].to, all[i].from);
}
