#include "arch/hotspot.h"

/* The words of an interpreted frame, from its frame pointer. */
enum {
    SLOT_RETURN = 1,
    SLOT_CALLERS_FP = 0,
    SLOT_CALLERS_SP = -1,
    SLOT_METHOD = -3,
    SLOT_POOL_CACHE = -6,
    SLOT_BYTECODE = -8,
};

/* The interpreter's register for the bytecode. On the way into a method it has the caller's sp. */
#define R13 (UNWIND_R8 + 5)
#define LARGEST_INTERPRETED_FRAME (1U << 20)

#define PUSH_RBP "\x55"
#define POP_RBP "\x5d"
#define RET "\xc3"
#define MOV_RSP_TO_RBP "\x48\x8b\xec"
#define SUB_BYTE_FROM_RSP "\x48\x83\xec"
#define SUB_LONG_FROM_RSP "\x48\x81\xec"
/* A method polls for a safepoint between taking its frame down and returning. */
#define POLL_NEAR "\x49\x3b\x67"
#define POLL_FAR "\x49\x3b\xa7"
#define JUMP_IF_ABOVE "\x0f\x87"

static uint64_t word_at(const struct hotspot_view *view, uint64_t base, int8_t slot)
{
    uint64_t word;
    return stack_read(view->stack, unwind_slot(base, slot), &word) ? word : 0;
}

static uint64_t register_of(const struct hotspot_view *view, const struct unwind_frame *frame,
                            unsigned number)
{
    uint64_t value;
    return unwind_register(frame, view->stack, number, &value) ? value : 0;
}

static bool return_to(const struct hotspot_view *view, struct unwind_frame *frame, uint64_t pc,
                      uint64_t sp, uint64_t fp)
{
    if (sp < frame->sp || (sp == frame->sp && !unwind_is_exact(frame)) ||
        !view->is_return_address(view->data, pc))
        return false;
    *frame = (struct unwind_frame){.pc = pc, .sp = sp, .fp = fp, .rbx = 1};
    return true;
}

/* For a frame that has `size` bytes, and has not changed the frame pointer. */
static bool leave_partial(const struct hotspot_view *view, struct unwind_frame *frame,
                          uint64_t size)
{
    uint64_t top = frame->sp + size;
    return return_to(view, frame, word_at(view, top, -1), top, frame->fp);
}

/* For a frame that ends at `top`, and has saved the frame pointer below the return address. */
static bool leave_whole(const struct hotspot_view *view, struct unwind_frame *frame, uint64_t top)
{
    return return_to(view, frame, word_at(view, top, -1), top, word_at(view, top, -2));
}

bool hotspot_read_interpreted(const struct hotspot_view *view, const struct unwind_frame *frame,
                              struct interpreted_frame *out)
{
    *out = (struct interpreted_frame){
        word_at(view, frame->fp, SLOT_METHOD), word_at(view, frame->fp, SLOT_POOL_CACHE),
        word_at(view, frame->fp, SLOT_BYTECODE), register_of(view, frame, R13)};
    uint64_t callers_sp = word_at(view, frame->fp, SLOT_CALLERS_SP);
    return out->method && unwind_slot(frame->fp, SLOT_BYTECODE) >= frame->sp &&
           callers_sp > frame->fp && callers_sp - frame->fp < LARGEST_INTERPRETED_FRAME;
}

bool hotspot_leave_interpreted(const struct hotspot_view *view, struct unwind_frame *frame)
{
    return return_to(view, frame, word_at(view, frame->fp, SLOT_RETURN),
                     word_at(view, frame->fp, SLOT_CALLERS_SP),
                     word_at(view, frame->fp, SLOT_CALLERS_FP));
}

bool hotspot_leave_unbuilt(const struct hotspot_view *view, struct unwind_frame *frame)
{
    uint64_t r13 = register_of(view, frame, R13), top = word_at(view, frame->sp, 0);
    if (frame->fp == frame->sp)
        return return_to(view, frame, word_at(view, frame->fp, SLOT_RETURN), r13, top);
    if (frame->fp > frame->sp && unwind_slot(frame->fp, SLOT_BYTECODE) < frame->sp)
        return hotspot_leave_interpreted(view, frame);
    /* While the locals are pushed, the return address is in rax. */
    if (r13 - frame->sp < LARGEST_INTERPRETED_FRAME && !(frame->fp > frame->sp && frame->fp < r13))
        return return_to(view, frame, top, r13, frame->fp) ||
               return_to(view, frame, register_of(view, frame, UNWIND_RAX), r13, frame->fp);
    /* On the way out, rbx has the caller's sp, and the return address goes through r13. */
    if (frame->rbx - frame->sp >= LARGEST_INTERPRETED_FRAME)
        return false;
    return (!view->is_in_interpreter(view->data, r13) &&
            return_to(view, frame, r13, frame->rbx, frame->fp)) ||
           (!view->is_in_interpreter(view->data, top) &&
            return_to(view, frame, top, frame->rbx, frame->fp));
}

static bool has_at(struct cursor code, size_t offset, const char *bytes)
{
    cursor_take(&code, offset);
    const uint8_t *found = cursor_take(&code, strlen(bytes));
    return found && memcmp(found, bytes, strlen(bytes)) == 0;
}

/* What the instruction at an offset subtracts from the stack pointer, or 0. */
static uint64_t room_made_at(struct cursor code, size_t offset)
{
    size_t size = has_at(code, offset, SUB_BYTE_FROM_RSP)   ? 1
                  : has_at(code, offset, SUB_LONG_FROM_RSP) ? 4
                                                            : 0;
    cursor_take(&code, offset + strlen(SUB_BYTE_FROM_RSP));
    return cursor_number(&code, size);
}

/* How many bytes a frame has before the instruction at an offset in its prologue. */
static uint64_t size_in_prologue(struct cursor code, size_t offset, uint64_t frame_size)
{
    const size_t longest_prologue = 96;
    for (size_t at = offset - MIN(offset, longest_prologue); at < offset; at++) {
        uint64_t room = room_made_at(code, at);
        if (room && (room == frame_size - UNWIND_WORD || room == frame_size - 2ULL * UNWIND_WORD))
            return frame_size;
    }
    bool has_pushed =
        has_at(code, offset - 1, PUSH_RBP) ||
        has_at(code, offset - strlen(PUSH_RBP MOV_RSP_TO_RBP), PUSH_RBP MOV_RSP_TO_RBP);
    return has_pushed ? 2 * UNWIND_WORD : UNWIND_WORD;
}

static bool has_taken_frame_down(struct cursor code, size_t offset)
{
    const size_t near_size = 4, far_size = 7;
    return has_at(code, offset, RET) || has_at(code, offset, POLL_NEAR) ||
           has_at(code, offset, POLL_FAR) ||
           (has_at(code, offset, JUMP_IF_ABOVE) && (has_at(code, offset - near_size, POLL_NEAR) ||
                                                    has_at(code, offset - far_size, POLL_FAR)));
}

bool hotspot_leave_compiled(const struct hotspot_view *view, struct unwind_frame *frame,
                            uint64_t frame_size, struct cursor code, size_t offset, size_t ready)
{
    if (!unwind_is_exact(frame))
        return leave_whole(view, frame, frame->sp + frame_size);
    if (!frame_size || has_taken_frame_down(code, offset))
        return leave_partial(view, frame, UNWIND_WORD);
    if (has_at(code, offset, POP_RBP))
        return leave_whole(view, frame, frame->sp + 2ULL * UNWIND_WORD);
    if (offset >= ready)
        return leave_whole(view, frame, frame->sp + frame_size);
    uint64_t size = size_in_prologue(code, offset, frame_size);
    /* The frame pointer is still the caller's, unless it has been made to point at its copy. */
    return frame->fp == frame->sp + size - 2ULL * UNWIND_WORD
               ? leave_whole(view, frame, frame->sp + size)
               : leave_partial(view, frame, size);
}

bool hotspot_leave_stub(const struct hotspot_view *view, struct unwind_frame *frame,
                        uint64_t frame_size)
{
    if (unwind_is_exact(frame) && (leave_partial(view, frame, UNWIND_WORD) ||
                                   (word_at(view, frame->sp, 0) == frame->fp &&
                                    leave_partial(view, frame, 2ULL * UNWIND_WORD))))
        return true;
    if (frame_size && leave_whole(view, frame, frame->sp + frame_size))
        return true;
    /* A stub's own frame is small, so a distant frame pointer is that of a frame further up. */
    const uint64_t largest_stub_frame = 4096;
    return frame->fp - frame->sp < largest_stub_frame &&
           !hotspot_read_interpreted(view, frame, &(struct interpreted_frame){0}) &&
           leave_whole(view, frame, frame->fp + 2ULL * UNWIND_WORD);
}

bool hotspot_ends_with_call(const uint8_t bytes[HOTSPOT_CALL_BYTES])
{
    const uint8_t *end = bytes + HOTSPOT_CALL_BYTES;
    const uint8_t call_direct = 0xe8, call_indirect = 0xff, to_register = 0xd0;
    return end[-5] == call_direct || (end[-2] == call_indirect && (end[-1] & 0xf8) == to_register);
}
