/*
 * Code that makes the rest of a system call which was cut short, and returns to the program as if
 * the call had been whole. It needs no tracer, so it goes on after sonde has left.
 */
#ifndef ARCH_REMAINDER_H
#define ARCH_REMAINDER_H

#include "arch/registers.h"

#define REMAINDER_NO_SECOND INT64_MIN

/*
 * The second call is made only if the first gives `expected`. The program gets the last one's
 * result added to what is done; after an error, what is done if that is anything.
 */
struct remainder {
    int64_t expected;
    int64_t if_zero; /* replaces a 0 from the first call */
    struct system_call second;
    uint64_t done_after_first;
    uint64_t done;
    /* The code does not read the rest. */
    uint64_t deadline_ns;      /* or 0 */
    uint64_t first_is_prelude; /* its result is no part of the work */
    uint64_t data[7];          /* for the calls to point to */
};

const uint8_t *remainder_code(size_t *size);

/* Where on the stack `data` will be, for a thread that is at the end of the short call. */
struct live_address remainder_data_place(const struct registers *registers);

/*
 * Makes it look as if the thread had been interrupted in the first call, and fills the frame that
 * belongs at its new stack pointer.
 */
void remainder_enter(struct registers *registers, struct live_address code,
                     const struct system_call *first, const struct remainder *remainder,
                     struct buffer *frame);

/* Which of the two calls ends this far into the code: 1, 2, or 0 for neither. */
unsigned remainder_call_at(uint64_t offset);
size_t remainder_frame_size(void);
/* From the frame at the stack pointer: puts back the program's own call, all but its result. */
void remainder_leave(struct registers *registers, const void *frame, struct remainder *out);

/* Whether the registers are still those of a system call's end, and not yet a handler's. */
bool registers_end_system_call(const struct registers *registers);

#endif
