#include "engine/hiding/handlers.h"

#include "arch/runtime.h"
#include "base/page.h"
#include "runtime/stacks.h"

#include <sys/syscall.h>

enum {
    MOST_STACK_SEARCHED = 256 << 10,
    PATIENCE_WITH_HANDLER = 4096 /* system calls */
};

static struct frame_place place_of(const struct registers *registers)
{
    return (struct frame_place){registers_pc(registers), registers_sp(registers)};
}

static bool is_same(struct frame_place a, struct frame_place b)
{
    return a.pc.value == b.pc.value && a.sp.value == b.sp.value;
}

/* A frame is known by where it has the PC. */
static bool read_frame(const struct memory *memory, struct live_address frame,
                       struct frame_place *out)
{
    return memory_read(memory, frame, &out->pc, sizeof out->pc) &&
           memory_read(memory, signal_frame_sp(frame), &out->sp, sizeof out->sp);
}

static void write_frame(const struct memory *memory, struct live_address frame,
                        struct frame_place place)
{
    memory_write(memory, signal_frame_sp(frame), &place.sp, sizeof place.sp);
    memory_write(memory, frame, &place.pc, sizeof place.pc);
}

/* Returns what it stood for, which is then forgotten, or NULL. */
static const struct frame_place *take_disguise(struct handlers *handlers, struct frame_place shown)
{
    for (size_t i = 0; i < COUNT_OF(handlers->disguises); i++) {
        struct disguise *disguise = &handlers->disguises[i];
        if (shown.sp.value && is_same(disguise->shown, shown)) {
            disguise->shown = (struct frame_place){0};
            return &disguise->actual;
        }
    }
    return NULL;
}

static void add_disguise(struct handlers *handlers, struct disguise disguise)
{
    take_disguise(handlers, disguise.shown);
    if (handlers->disguises[handlers->latest].shown.sp.value)
        handlers->latest = (handlers->latest + 1) % COUNT_OF(handlers->disguises);
    handlers->disguises[handlers->latest] = disguise;
}

void thread_note_signal(struct thread *thread, const struct registers *registers)
{
    struct handlers *handlers = &thread->handlers;
    handlers->open += handlers->open > 0;
    /* If the thread is there itself, the handler that was shown it has left in another way. */
    take_disguise(handlers, place_of(registers));
}

bool thread_show_origin(struct thread *thread, struct registers *registers)
{
    const struct arena *arena;
    struct live_address pc = registers_pc(registers);
    const struct module *module = image_stub_owner(thread->process->image, pc, &arena);
    struct stub_place place;
    if (!module || !patching_find_origin(module->patching, pc, &place))
        return false;
    if (place.in_hook)
        runtime_rewind_hook(registers, &thread->process->memory, place.within, place.hooks_size);
    struct handlers *handlers = &thread->handlers;
    struct frame_place actual = place_of(registers);
    /* The red zone keeps that return address meanwhile. */
    if (place.pushed)
        registers_set_sp(registers, LIVE_ADDRESS(registers_sp(registers).value + sizeof(uint64_t)));
    registers_set_pc(registers, place.origin);
    add_disguise(handlers, (struct disguise){actual, place_of(registers)});
    handlers->open = MAX(handlers->open, 1);
    handlers->system_calls = 0;
    return true;
}

void thread_defer_origin(struct thread *thread, const struct registers *registers)
{
    thread->handlers.unshown = place_of(registers);
    thread->block->header->flags |= BLOCK_HAS_STUB_FRAME;
}

/* Returns how many frames there seem to be up to and with the one that holds the place, or 0. */
static unsigned find_frame(const struct memory *memory, struct live_address sp,
                           struct frame_place wanted, struct live_address *frame)
{
    uint64_t start = sp.value & -(uint64_t)sizeof(uint64_t);
    SCOPED_FREE uint8_t *stack = memory_resize(NULL, MOST_STACK_SEARCHED + PAGE, 1);
    unsigned count = 0;
    for (size_t size = 0, from = 0; size < MOST_STACK_SEARCHED;) {
        size_t more = PAGE - (start + size) % PAGE;
        if (!memory_read(memory, LIVE_ADDRESS(start + size), stack + size, more))
            break;
        size += more;
        for (size_t at; (at = signal_frame_find_pc(stack, size, from)) != SIZE_MAX;) {
            struct frame_place place;
            *frame = LIVE_ADDRESS(start + at);
            count++;
            if (read_frame(memory, *frame, &place) && is_same(place, wanted))
                return count;
            from = at + sizeof(uint64_t);
        }
    }
    return 0;
}

void thread_will_unwind(struct thread *thread, const struct registers *registers)
{
    const struct memory *memory = &thread->process->memory;
    struct frame_place place = thread->handlers.unshown;
    thread->handlers.unshown.pc = LIVE_ADDRESS(0);
    /* Others that share the block may still need it. */
    if (thread->lane)
        thread->block->header->flags &= ~BLOCK_HAS_STUB_FRAME;
    struct live_address frame;
    unsigned count =
        place.pc.value ? find_frame(memory, registers_sp(registers), place, &frame) : 0;
    struct registers saved = *registers;
    registers_set_pc(&saved, place.pc);
    registers_set_sp(&saved, place.sp);
    if (!count || !thread_show_origin(thread, &saved))
        return;
    write_frame(memory, frame, place_of(&saved));
    /* The frame was built below whatever a hook had pushed, so that one need not start again. */
    thread->handlers.disguises[thread->handlers.latest].actual = place;
    thread->handlers.open = MAX(thread->handlers.open, count);
}

/* A handler may return to where it was shown, or to an instruction that it chose. */
static void return_to_stub(struct thread *thread, struct live_address frame)
{
    const struct process *process = thread->process;
    struct handlers *handlers = &thread->handlers;
    struct frame_place place;
    handlers->open--;
    if (!read_frame(&process->memory, frame, &place))
        return;
    const struct patching *patching = image_patching_at(process->image, place.pc);
    const struct frame_place *actual = take_disguise(handlers, place);
    if (actual)
        write_frame(&process->memory, frame, *actual);
    else if (patching && patching_find_copy(patching, place.pc, &place.pc))
        write_frame(&process->memory, frame, place);
}

void thread_watch_handlers(struct thread *thread, const struct registers *registers)
{
    struct handlers *handlers = &thread->handlers;
    if (registers_system_call(registers) == SYS_rt_sigreturn)
        return_to_stub(thread, registers_signal_return_pc(registers));
    else if (++handlers->system_calls > PATIENCE_WITH_HANDLER &&
             registers_sp(registers).value >= handlers->disguises[handlers->latest].actual.sp.value)
        handlers->open = 0; /* it has left by a longjmp */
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
