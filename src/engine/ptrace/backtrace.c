#include "engine/ptrace/backtrace.h"

#include "arch/snapshot.h"
#include "base/page.h"
#include "engine/ptrace/pcs.h"
#include "unwind/namer.h"

enum {
    /* Of a deeper stack both ends are kept: after an overflow, the outer one tells how it began. */
    INNER_FRAMES = 900,
    OUTER_FRAMES = 100,
    MOST_FRAMES = 4 << 20,
    CHUNK = 16 * PAGE,
    LOOK_BEHIND = 2048, /* a step reads saved registers below the return address */
    MOST_READS_A_STEP = 4,
};

struct walk {
    const struct thread *thread;
    struct namer *namer;
    struct space *space;
    struct process_maps maps; /* empty for an undumpable process */
    struct stack_window window;
    uint8_t *copy;
};

static void map_module(struct walk *walk, const struct module *module)
{
    const struct binary *binary = module->binary;
    struct code_mapping whole = {
        module->range.start, module->range.end.value - module->range.start.value,
        .path = binary_path(binary), .build_id = object_build_id(binary->object)};
    space_map_file(walk->space, whole.start, whole.size, module->bias,
                   namer_code_file(walk->namer, walk->thread->pid, &whole, -1));
}

/* Opening a file copies it, so only those are mapped that the stack passes through. */
static bool find_code(struct walk *walk, struct live_address address)
{
    if (space_has_code(walk->space, address, 1))
        return true;
    const struct process_mapping *mapping = process_maps_find(&walk->maps, address);
    const struct image *image = walk->thread->process->image;
    size_t module = image_module_at(image, address);
    if (mapping && !mapping->executable)
        return false;
    if (mapping && (mapping->inode || module == NO_MODULE)) {
        struct code_mapping code = code_mapping_of(mapping);
        space_map_fd(walk->space, &code, -1);
    } else if (module != NO_MODULE) {
        map_module(walk, image->modules.items[module]);
    }
    return mapping || module != NO_MODULE;
}

/* Copies the part of the stack around an address. A page that cannot be read ends it. */
static bool read_around(struct walk *walk, uint64_t address)
{
    const struct memory *memory = &walk->thread->process->memory;
    uint64_t low = align_down(address - MIN(address, LOOK_BEHIND), PAGE);
    if (!memory_read(memory, LIVE_ADDRESS(low), walk->copy, 1))
        low = align_down(address, PAGE);
    uint64_t size = memory_read(memory, LIVE_ADDRESS(low), walk->copy, CHUNK) ? CHUNK : 0;
    while (size < CHUNK && memory_read(memory, LIVE_ADDRESS(low + size), walk->copy + size, PAGE))
        size += PAGE;
    walk->window = (struct stack_window){low, size, (uintptr_t)walk->copy - low, 0};
    return stack_holds(&walk->window, address);
}

static bool step(struct walk *walk, struct unwind_frame *frame, struct unwind_rule rule)
{
    for (unsigned reads = 0;; reads++) {
        struct unwind_frame caller = *frame;
        walk->window.missed = 0;
        bool found = unwind_step(&caller, rule, &walk->window);
        if (!walk->window.missed || reads == MOST_READS_A_STEP ||
            !read_around(walk, walk->window.missed)) {
            *frame = caller;
            return found;
        }
    }
}

void process_leave_stub(const struct process *process, struct registers *registers)
{
    const struct arena *arena;
    struct live_address pc = registers_pc(registers);
    const struct module *module = image_stub_owner(process->image, pc, &arena);
    struct stub_place place;
    if (module && patching_find_origin(module->patching, pc, &place)) {
        if (place.in_hook)
            runtime_rewind_hook(registers, &process->memory, place.within, place.hooks_size);
        if (place.pushed)
            registers_set_sp(registers, LIVE_ADDRESS(registers_sp(registers).value + UNWIND_WORD));
        registers_set_pc(registers, place.origin);
    } else if (process_leave_island(process, &pc)) {
        registers_set_pc(registers, pc);
    }
}

static void leave_stub_of_signal(const struct process *process, struct unwind_frame *frame)
{
    struct registers saved = {0};
    registers_set_pc(&saved, LIVE_ADDRESS(frame->pc));
    registers_set_sp(&saved, LIVE_ADDRESS(frame->sp));
    process_leave_stub(process, &saved);
    frame->pc = registers_pc(&saved).value;
    frame->sp = registers_sp(&saved).value;
}

static struct unwind_rule find_rule(struct walk *walk, const struct unwind_frame *frame)
{
    struct live_address address = {unwind_lookup_address(frame)};
    struct file_address within;
    if (find_code(walk, address)) {
        struct code_file *file = space_module(walk->space, address, &within);
        return file ? code_file_rule(file, within) : unwind_rule_by_frame_pointer();
    }
    /* A call through a bad pointer has left its return address, and no frame. */
    struct unwind_frame caller = *frame;
    if (unwind_is_exact(frame) && step(walk, &caller, unwind_rule_at_entry()) &&
        find_code(walk, LIVE_ADDRESS(caller.pc)))
        return unwind_rule_at_entry();
    return unwind_rule_by_frame_pointer();
}

static void walk_stack(struct walk *walk, const uint64_t *registers, struct backtrace *out)
{
    struct unwind_frame frame = unwind_first_frame(registers);
    struct unwind_rule rule;
    do {
        if (frame.signal_context)
            leave_stub_of_signal(walk->thread->process, &frame);
        rule = find_rule(walk, &frame);
        VECTOR_PUSH(&out->frames, (struct native_frame){frame.sp, unwind_stack_item(&frame, rule)});
    } while (out->frames.count < MOST_FRAMES && step(walk, &frame, rule));
    out->is_truncated = !unwind_is_root(&frame, rule, &walk->window);
    out->depth = out->frames.count;
    if (out->depth <= INNER_FRAMES + OUTER_FRAMES)
        return;
    struct native_frame *gap = &out->frames.items[INNER_FRAMES];
    gap->item = STACK_GAP;
    memmove(gap + 1, out->frames.items + out->depth - OUTER_FRAMES, OUTER_FRAMES * sizeof *gap);
    out->frames.count = INNER_FRAMES + 1 + OUTER_FRAMES;
    out->has_gap = true;
}

/* SIGKILL can find a thread in the runtime, where no other signal is let in. */
static void leave_runtime(const struct thread *thread, struct registers *registers)
{
    const struct arena *arena;
    struct live_address pc = registers_pc(registers);
    if (thread->block && image_stub_owner(thread->process->image, pc, &arena) &&
        arena_runtime_offset(arena, pc) != NOT_IN_RUNTIME)
        thread_unwind_hook(thread, registers, arena_runtime_offset(arena, pc),
                           &(struct interruption){0});
}

struct python_reader *tracees_python_reader(struct tracees *tracees)
{
    if (!tracees->incidents->python_reader)
        tracees->incidents->python_reader = python_reader_new(tracees->setup->catalog);
    return tracees->incidents->python_reader;
}

struct backtrace thread_backtrace(struct tracees *tracees, const struct thread *thread)
{
    struct backtrace backtrace = {0};
    struct registers registers;
    if (!thread->process || !registers_read(thread->tid, &registers))
        return backtrace;
    leave_runtime(thread, &registers);
    process_leave_stub(thread->process, &registers);
    uint64_t values[UNWIND_REGISTERS];
    registers_for_unwinding(&registers, values);

    struct incidents *incidents = tracees->incidents;
    pthread_mutex_lock(&incidents->namer_lock);
    if (!incidents->namer)
        incidents->namer = namer_new(tracees->setup->catalog);
    backtrace.space = space_new(incidents->namer, thread->pid);
    SCOPED_FREE uint8_t *copy = memory_resize(NULL, CHUNK, 1);
    struct walk walk = {thread, incidents->namer, backtrace.space, .copy = copy};
    process_maps_read(&walk.maps, thread->tid);
    walk_stack(&walk, values, &backtrace);
    process_maps_free(&walk.maps);
    pthread_mutex_unlock(&incidents->namer_lock);
    python_reader_look_again(tracees_python_reader(tracees));
    python_reader_take(
        tracees_python_reader(tracees),
        (struct python_thread_clues){thread->pid, thread->tid, values[UNWIND_SP],
                                     .thread_pointer = registers_thread_pointer(&registers).value},
        &backtrace.python);
    return backtrace;
}
