/*
 * What a language's runtime does that plain machine code does not. Each has a folder here. The rest
 * of sonde asks through this header, and knows none by name.
 */
#ifndef LANGUAGES_LANGUAGE_H
#define LANGUAGES_LANGUAGE_H

#include "arch/frame_inference.h"
#include "base/pool.h"
#include "base/vector.h"
#include "object/object.h"

/* Reads a live process. */
struct process_reader {
    bool (*read)(const void *data, struct live_address from, void *to, size_t size);
    const void *data;
};

struct task_stack {
    struct live_address start;
    struct live_address end;
};

typedef VECTOR(struct task_stack) task_stack_list;

/* One task at one moment. */
struct task {
    uint64_t id;
    const char *state;
    const char *wait_reason; /* or NULL */
    struct task_stack stack;
    /* An address within the instruction that it stands at, and its stack pointer. 0 if it runs. */
    struct live_address pc, sp;
    struct live_address creator; /* within the instruction that started it, or 0 */
    bool has_thread;             /* it runs, or is in a system call */
    bool is_of_runtime;          /* the runtime started it for its own work */
};

struct task_request {
    struct object *object;
    uint64_t bias;
    struct process_reader reader;
    struct pool *pool; /* for the tasks' texts */
    size_t most;
    /* `stack` is a copy from the task's stack pointer up, which lasts until this returns. */
    void (*visit)(void *data, const struct task *task, struct cursor stack);
    void *data;
};

/*
 * Runs tasks on stacks of their own, which it may move while they wait. It preempts them between
 * any two instructions, and keeps the PC on that stack.
 */
struct scheduler {
    const char *resumer;        /* ends in the one jump to a task */
    const char *const *leavers; /* each leaves a task for the thread's own stack; ends with NULL */
    uint8_t task_register;      /* by its DWARF number; holds the task at the resumer's jump */
    uint8_t stack_top_offset;   /* within a task */
    /* The variable that list_stacks is given, or 0 if it cannot be found. */
    struct file_address (*find_list)(struct object *object);
    /* Of every task. False if they are more than `most`, or cannot be read. */
    bool (*list_stacks)(struct process_reader reader, struct live_address list, size_t most,
                        task_stack_list *out);
    const char *task_noun;
    /* Visits each live task of a process that runs on meanwhile. Gives NULL, or why it could not.
     */
    const char *(*list_tasks)(const struct task_request *request);
};

/* A heap that a runtime keeps without malloc, and whose blocks it frees unseen. */
struct collected_heap {
    const char *name;
    const char *allocator;
    /* How the names start of its variants for one size, which it and programs call. */
    const char *const *variants;
    uint8_t size_register; /* by its DWARF number, at the entry of any of them */
};

/* All zero for C and its like. Lists end with NULL, or are NULL. */
struct language_traits {
    const char *const *untouchable_functions; /* that are returned into at an offset */
    const char *const *root_functions;        /* that begin a stack without a table saying so */
    bool retries_from_start;  /* a jump to a function's own start is never a tail call */
    bool resumes_at_any_call; /* control may arrive at a call that no instruction leads to */
    /* Gives the unwind rules of some code, in place of .debug_frame and of the instructions. */
    void (*describe_frames)(struct object *object, struct file_address start, size_t size,
                            inferred_rule_visitor *visit, void *data);
    const struct scheduler *scheduler;
    const struct collected_heap *collected_heap;
    const char *own_locks; /* what to call its locks, which neither libc nor futexes show */
};

/* Functions that are run from copies too, which the runtime makes as it goes. */
struct copied_code {
    const char *name;   /* for messages; NULL if there are none */
    const char *prefix; /* of their names */
    /* Returns the address of each copy. 0 if copies cannot be followed, so that none is probed. */
    struct file_address copier;
    struct file_address start;
    struct file_address end;
};

struct catalog;
struct jit_function;

/* Any part may be left out. */
struct language {
    bool (*is_in)(const struct object *object);
    struct language_traits traits;

    bool (*find_copied_code)(struct object *object, struct copied_code *out);

    /* Of a runtime that generates code, none of which makes system calls; and a symbol of it. */
    const char *generator_name;
    const char *generator_symbol;

    /* How its generated code is named: see languages/machine.h. */
    const struct machine_operations *machine;
    bool (*read_jit_name)(struct catalog *catalog, const char *name, struct jit_function *out);
    const char *naming_advice;
};

/* Never NULL. */
const struct language_traits *language_traits_of(const struct object *object);

/* The name of a runtime in the object whose generated code makes no system calls, or NULL. */
const char *language_find_generator(struct object *object);

/* This reads the name of every function. */
struct copied_code language_find_copied_code(struct object *object);

#endif
