/*
 * What a language's runtime does that plain machine code does not. Each has a folder here. The rest
 * of sonde asks through this header, and knows none by name.
 */
#ifndef LANGUAGES_LANGUAGE_H
#define LANGUAGES_LANGUAGE_H

#include "arch/frame_inference.h"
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
    const char *own_heap;  /* what to call the heap that it keeps without malloc */
    const char *own_locks; /* the same for locks that neither those nor futexes show */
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
