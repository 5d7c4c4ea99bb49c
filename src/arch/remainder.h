/*
 * Code that makes the rest of a system call which was cut short, and returns to the program as if
 * the call had been whole. It needs no tracer, so it goes on after sonde has left.
 */
#ifndef ARCH_REMAINDER_H
#define ARCH_REMAINDER_H

#include "arch/registers.h"

#define REMAINDER_STEPS 2
#define REMAINDER_LAST INT64_MIN

/* The next step is made only if this one gives `expected`. */
struct remainder_step {
    int64_t expected;
    uint64_t adds;       /* to what is done, in that case */
    uint64_t is_prelude; /* its result is no part of the work */
    struct system_call call;
};

/*
 * The program gets the result of the step that ends it, added to what is done; after an error, what
 * is done if that is anything.
 */
struct remainder {
    uint64_t at; /* the offset of the present step */
    uint64_t done;
    int64_t if_not_ready;       /* the result if a prelude ends it without an error */
    int64_t least_hidden_error; /* one below this is the result, whatever is done */
    struct remainder_step steps[REMAINDER_STEPS];
    /* The code does not read the rest. */
    uint64_t step_count;
    uint64_t deadline_ns; /* or 0 */
    uint64_t data[7];     /* for the calls to point to */
};

static inline void remainder_add(struct remainder *remainder, struct remainder_step step)
{
    remainder->steps[remainder->step_count++] = step;
}

static inline void remainder_add_last(struct remainder *remainder, struct system_call call)
{
    remainder_add(remainder, (struct remainder_step){REMAINDER_LAST, .call = call});
}

const uint8_t *remainder_code(size_t *size);

/* Where on the stack a member will be, for a thread that is at the end of the short call. */
struct live_address remainder_place(const struct registers *registers);
#define REMAINDER_PLACE_OF(registers, member) \
    (remainder_place(registers).value + offsetof(struct remainder, member))

/*
 * Makes it look as if the thread had been interrupted in the first step, and fills the frame that
 * belongs at its new stack pointer.
 */
void remainder_enter(struct registers *registers, struct live_address code,
                     const struct remainder *remainder, struct buffer *frame);

/* How far into the code its system calls end. */
size_t remainder_call_offset(void);
size_t remainder_frame_size(void);
/* From the frame at the stack pointer: puts back the program's own call, all but its result.
 * Returns the step of `out` that the thread was in; NULL if the frame is damaged. */
const struct remainder_step *remainder_leave(struct registers *registers, const void *frame,
                                             struct remainder *out);

/* Whether the registers are still those of a system call's end, and not yet a handler's. */
bool registers_end_system_call(const struct registers *registers);

#endif
