#include "runtime/python_frames.h"

#include "runtime/unwind_table.h"

enum {
    /* These bound a walk through lists that are corrupt, or that another thread is changing. */
    MOST_STATES = 16384,
    MOST_LINKS = 2 * PYTHON_MOST_FRAMES,

    OWNED_BY_GENERATOR = 1,
    FIRST_OWNER_ON_STACK =
        3,             /* from 3.12, each loop begins with such a frame, which runs no code */
    CODE_TAG_BITS = 3, /* of the reference to a frame's code, from 3.14 */
    INSTRUCTION_SIZE = 2,
};

/* Goes through the threads of every interpreter, the newest interpreter first. */
struct state_search {
    uint64_t interpreter;
    uint64_t state;
    unsigned steps;
};

static struct state_search search_states(struct python_memory *memory,
                                         const struct python_interpreter *python)
{
    return (struct state_search){
        .interpreter = python_word(memory, python->runtime + python->layout.runtime_interpreters)};
}

static bool next_state(struct python_memory *memory, const struct python_layout *layout,
                       struct state_search *search)
{
    if (search->state)
        search->state = python_word(memory, search->state + layout->thread_next);
    while (++search->steps < MOST_STATES && !search->state && search->interpreter) {
        search->state = python_word(memory, search->interpreter + layout->interpreter_threads);
        search->interpreter = python_word(memory, search->interpreter + layout->interpreter_next);
    }
    return search->state && search->steps < MOST_STATES;
}

uint64_t python_guess_thread_pointer(struct python_memory *memory,
                                     const struct python_interpreter *python, uint64_t sp,
                                     bool is_first)
{
    if (is_first)
        return python_word(memory, python->runtime + python->layout.runtime_main_thread);
    uint64_t nearest = 0;
    struct state_search search = search_states(memory, python);
    while (next_state(memory, &python->layout, &search)) {
        uint64_t pointer = python_word(memory, search.state + python->layout.thread_id);
        if (pointer > sp && (!nearest || pointer < nearest))
            nearest = pointer;
    }
    return nearest;
}

struct listing {
    struct python_memory *memory;
    const struct python_layout *layout;
    struct python_frame *frames;
    uint32_t count;
    uint32_t anchored; /* how many of them have their anchors */
    uint32_t links;    /* that have been followed, for all of the thread's states */
    uint64_t loop;
};

static ALWAYS_INLINE void end_loop(struct listing *listing, uint64_t anchor)
{
    while (listing->anchored < listing->count)
        listing->frames[listing->anchored++].anchor = anchor;
}

static ALWAYS_INLINE void leave_loop(struct listing *listing)
{
    end_loop(listing, listing->loop);
    if (listing->loop)
        listing->loop =
            python_word(listing->memory, listing->loop + listing->layout->loop_previous);
}

/* Up to 3.10, a frame is an object, and has a loop of its own. */
static ALWAYS_INLINE void add_frame_object(struct listing *listing, uint64_t frame)
{
    const struct python_layout *layout = listing->layout;
    uint32_t instruction =
        (uint32_t)python_part(listing->memory, frame + layout->frame_instruction);
    listing->frames[listing->count++] = (struct python_frame){
        python_word(listing->memory, frame + layout->frame_code),
        .offset = (int32_t)(layout->minor == 9 ? instruction : instruction * INSTRUCTION_SIZE)};
    leave_loop(listing);
}

static ALWAYS_INLINE void add_frame(struct listing *listing, uint64_t frame)
{
    struct python_memory *memory = listing->memory;
    const struct python_layout *layout = listing->layout;
    uint8_t owner = (uint8_t)python_part(memory, frame + layout->frame_owner);
    if (owner >= FIRST_OWNER_ON_STACK && layout->minor >= 12)
        return end_loop(listing, frame);
    uint64_t code = python_word(memory, frame + layout->frame_code) & ~(uint64_t)CODE_TAG_BITS;
    uint64_t offset =
        python_word(memory, frame + layout->frame_instruction) - code - layout->code_instructions;
    bool is_in_reach = (int64_t)offset >= -INSTRUCTION_SIZE && (int64_t)offset <= INT32_MAX;
    listing->frames[listing->count++] = (struct python_frame){
        is_in_reach ? code : 0, 0, (int32_t)offset, 0, owner == OWNED_BY_GENERATOR};
    if (layout->frame_is_entry && (uint8_t)python_part(memory, frame + layout->frame_is_entry))
        leave_loop(listing);
}

static ALWAYS_INLINE void add_frames_of(struct listing *listing, uint64_t state)
{
    struct python_memory *memory = listing->memory;
    const struct python_layout *layout = listing->layout;
    memory->has_failed = false;
    listing->loop = layout->thread_loop ? python_word(memory, state + layout->thread_loop) : 0;
    uint64_t frame = python_word(memory, layout->thread_frame ? state + layout->thread_frame
                                                              : listing->loop + layout->loop_frame);
    for (; frame && listing->links < MOST_LINKS && listing->count < PYTHON_MOST_FRAMES - 1;
         listing->links++) {
        if (layout->frame_owner)
            add_frame(listing, frame);
        else
            add_frame_object(listing, frame);
        frame = python_word(memory, frame + layout->frame_previous);
    }
    bool is_marked = listing->count && !listing->frames[listing->count - 1].code;
    if ((frame || memory->has_failed) && !is_marked && listing->count < PYTHON_MOST_FRAMES)
        listing->frames[listing->count++] = (struct python_frame){0};
    end_loop(listing, layout->frame_is_entry && listing->count ? listing->loop : 0);
}

uint32_t python_list_frames(struct python_memory *memory, const struct python_interpreter *python,
                            struct python_thread *thread, struct python_frame *out)
{
    const struct python_layout *layout = &python->layout;
    struct listing listing = {memory, layout, .frames = out};
    struct state_search search = search_states(memory, python);
    /* The runtime has the main interpreter just after the newest. */
    bool has_others =
        search.interpreter !=
        python_word(memory, python->runtime + layout->runtime_interpreters + sizeof(uint64_t));
    if (thread->state && !has_others &&
        python_word(memory, thread->state + layout->thread_id) == thread->pointer) {
        add_frames_of(&listing, thread->state);
        if (listing.count && out[0].code)
            return listing.count;
        listing.count = listing.anchored = listing.links = 0;
    }
    thread->state = 0;
    while ((has_others || !listing.count) && next_state(memory, layout, &search)) {
        if (python_word(memory, search.state + layout->thread_id) != thread->pointer)
            continue;
        add_frames_of(&listing, search.state);
        thread->state = search.state;
    }
    return listing.count;
}

static ALWAYS_INLINE uint64_t address_in(const struct native_stack *stack, uint32_t index)
{
    uint64_t item = native_stack_at(stack, index).item;
    return item & STACK_EXACT ? item & ~STACK_EXACT : item - 1;
}

bool python_is_in_stack(const struct python_interpreter *python, const struct native_stack *stack)
{
    for (uint32_t i = 0; i < stack->count; i++)
        if (python_range_holds(python->object, address_in(stack, i)))
            return true;
    /* The frames that could not be found may be the interpreter's. */
    return stack->is_truncated && python->object.size;
}

static uint32_t find_evaluator(const struct python_interpreter *python,
                               const struct native_stack *stack, uint32_t from)
{
    while (from < stack->count && !python_evaluator_holds(python, address_in(stack, from)))
        from++;
    return from;
}

static uint32_t find_anchor(const struct native_stack *stack, uint32_t from, uint64_t anchor)
{
    for (; from + 1 < stack->count; from++)
        if (native_stack_at(stack, from).sp <= anchor &&
            anchor < native_stack_at(stack, from + 1).sp)
            return from;
    return stack->count;
}

/* 3.9 has no anchors, but a call of the evaluator for each frame. The innermost may have none yet.
 */
static bool place_by_counting(const struct python_interpreter *python,
                              const struct native_stack *stack, struct python_frame *frames,
                              uint32_t count)
{
    uint32_t loops = 0, host = find_evaluator(python, stack, 0);
    for (uint32_t at = host; at < stack->count; at = find_evaluator(python, stack, at + 1))
        loops++;
    if (!stack->is_truncated && loops == count + 1)
        host = find_evaluator(python, stack, host + 1);
    for (uint32_t i = 0; i < count; i++) {
        frames[i].host = (uint16_t)host;
        host = host < stack->count ? find_evaluator(python, stack, host + 1) : host;
    }
    return loops || stack->is_truncated;
}

bool python_place_frames(const struct python_interpreter *python, const struct native_stack *stack,
                         struct python_frame *frames, uint32_t count)
{
    if (python->layout.minor == 9)
        return place_by_counting(python, stack, frames, count);
    uint32_t host = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (!i || (frames[i].anchor != frames[i - 1].anchor && frames[i].code))
            host = frames[i].anchor ? find_anchor(stack, host, frames[i].anchor)
                                    : find_evaluator(python, stack, host);
        frames[i].host = (uint16_t)host;
    }
    return !count || frames[0].host < stack->count || stack->is_truncated ||
           find_evaluator(python, stack, 0) < stack->count;
}
