/* The frames of the code that HotSpot generates. */
#ifndef ARCH_HOTSPOT_H
#define ARCH_HOTSPOT_H

#include "arch/unwind.h"
#include "base/cursor.h"

/* What the ways of crossing a frame need to know of the JVM. */
struct hotspot_view {
    struct stack_window *stack;
    /* Whether generated code that was called can return to the address. */
    bool (*is_return_address)(void *data, uint64_t address);
    bool (*is_in_interpreter)(void *data, uint64_t address);
    void *data;
};

struct interpreted_frame {
    uint64_t method;
    uint64_t pool_cache;
    uint64_t saved_bytecode;   /* the address of the one that it was at when it last made a call */
    uint64_t current_bytecode; /* what the register for that holds, if known; else 0 */
};

/* False unless the frame's pointer leads to a complete frame of the interpreter. */
bool hotspot_read_interpreted(const struct hotspot_view *view, const struct unwind_frame *frame,
                              struct interpreted_frame *out);

/* Each of these turns a frame into its caller. False, with the frame as it was, if there is none.
 */
bool hotspot_leave_interpreted(const struct hotspot_view *view, struct unwind_frame *frame);
/* For the innermost frame, if the interpreter has not yet built it, or has just taken it down. */
bool hotspot_leave_unbuilt(const struct hotspot_view *view, struct unwind_frame *frame);
/* `code` is all of a method's, in which the frame stands at `offset`. It is built from `ready` on.
 */
bool hotspot_leave_compiled(const struct hotspot_view *view, struct unwind_frame *frame,
                            uint64_t frame_size, struct cursor code, size_t offset, size_t ready);
/* `frame_size` is 0 if it is not known. */
bool hotspot_leave_stub(const struct hotspot_view *view, struct unwind_frame *frame,
                        uint64_t frame_size);

/* Whether these bytes may end with a call. */
#define HOTSPOT_CALL_BYTES 8
bool hotspot_ends_with_call(const uint8_t bytes[HOTSPOT_CALL_BYTES]);

#endif
