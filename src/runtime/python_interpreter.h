/* A CPython in a process: where it is, and where its version keeps what a stack is made of. */
#ifndef RUNTIME_PYTHON_INTERPRETER_H
#define RUNTIME_PYTHON_INTERPRETER_H

#include <stdbool.h>
#include <stdint.h>

/* Offsets in bytes, each named after its struct and then its member. 0 where a version has none. */
struct python_layout {
    uint16_t minor; /* of the version */
    uint16_t runtime_interpreters, runtime_main_thread, runtime_gil;
    uint16_t interpreter_next, interpreter_threads, interpreter_gil;
    uint16_t gil_holder, gil_is_locked, gil_mutex, gil_size;
    uint16_t thread_next, thread_id, thread_frame, thread_loop;
    /* A loop is one call of the evaluator. From 3.10 to 3.12, each has a struct on the C stack. */
    uint16_t loop_previous, loop_frame;
    uint16_t frame_previous, frame_code, frame_instruction, frame_owner, frame_is_entry;
    uint16_t code_name, code_file, code_lines, code_first_line;
    uint16_t code_first_traceable, code_instructions;
    uint16_t text_of_ascii, text_of_others;
    /* From 3.13, the runtime starts with a table of offsets. These are places in that table. */
    uint16_t described_interpreters, described_next, described_threads;
};

struct python_code_range {
    uint64_t start;
    uint64_t size;
};

static inline bool python_range_holds(struct python_code_range range, uint64_t address)
{
    return address - range.start < range.size;
}

struct python_interpreter {
    uint64_t runtime;                      /* the address of _PyRuntime; 0 if there is no Python */
    struct python_code_range object;       /* empty once it has been unloaded */
    struct python_code_range evaluator[2]; /* the second is its cold part */
    struct python_layout layout;
};

static inline bool python_evaluator_holds(const struct python_interpreter *python, uint64_t address)
{
    return python_range_holds(python->evaluator[0], address) ||
           python_range_holds(python->evaluator[1], address);
}

#endif
