/* The Python frames of a thread, and their places among its native ones. */
#ifndef RUNTIME_PYTHON_FRAMES_H
#define RUNTIME_PYTHON_FRAMES_H

#include "runtime/python_interpreter.h"
#include "runtime/python_memory.h"

#include <stddef.h>

/* Python's own limit on recursion is 1,000 unless a program raises it. */
#define PYTHON_MOST_FRAMES 1024

struct python_frame {
    uint64_t code;   /* 0 stands for callers that could not be found */
    uint64_t anchor; /* an address in the native frame that runs it, or 0 if none is known */
    int32_t offset;  /* of its instruction, in bytes; negative before the first */
    uint16_t host;   /* see python_place_frames */
    bool is_of_generator;
};

struct python_thread {
    uint64_t pointer; /* what pthread_self gives it */
    uint64_t state;   /* its PyThreadState at the last look, which saves a search; or 0 */
};

/* Fills up to PYTHON_MOST_FRAMES, innermost first, and returns how many. */
uint32_t python_list_frames(struct python_memory *memory, const struct python_interpreter *python,
                            struct python_thread *thread, struct python_frame *out);

/*
 * For a thread that is known only by its stack pointer. The C libraries put a thread's own data
 * just above its stack, but for that of a process's first thread. It may be another's, or 0.
 */
uint64_t python_guess_thread_pointer(struct python_memory *memory,
                                     const struct python_interpreter *python, uint64_t sp,
                                     bool is_first);

struct native_frame {
    uint64_t sp;
    uint64_t item; /* as in runtime/unwind_table.h */
};

struct native_stack {
    const void *innermost; /* starts as a struct native_frame does */
    ptrdiff_t stride;      /* from a frame to its caller, in bytes */
    uint32_t count;
    bool is_truncated;
};

static inline struct native_frame native_stack_at(const struct native_stack *stack, uint32_t index)
{
    struct native_frame frame;
    __builtin_memcpy(&frame, (const char *)stack->innermost + stack->stride * (ptrdiff_t)index,
                     sizeof frame);
    return frame;
}

bool python_is_in_stack(const struct python_interpreter *python, const struct native_stack *stack);

/*
 * Sets each frame's host: the index of the native frame that runs it, or the count of those if it
 * lies beyond them. False if the frames are not those of this stack.
 */
bool python_place_frames(const struct python_interpreter *python, const struct native_stack *stack,
                         struct python_frame *frames, uint32_t count);

#endif
