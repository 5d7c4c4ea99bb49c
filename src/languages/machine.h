/*
 * A virtual machine that keeps tables of the code that it generates. sonde reads those from
 * outside, a moment after a stack was taken, to name that code and to cross its frames.
 */
#ifndef LANGUAGES_MACHINE_H
#define LANGUAGES_MACHINE_H

#include "arch/unwind.h"
#include "languages/language.h"
#include "stream/catalog.h"

/* The object of generated code that is no function of a language, such as a stub. */
#define GENERATED_OBJECT "[jit]"
#define MOST_MACHINE_FRAMES 64

/* A stack was taken at some time in this range, by CLOCK_MONOTONIC. */
struct moment {
    uint64_t from; /* UINT64_MAX if the thread has not run since */
    uint64_t until;
};

/* The catalog's frames for one place in generated code: the innermost first. */
struct machine_frames {
    uint32_t count;
    uint32_t frames[MOST_MACHINE_FRAMES];
    bool keeps_frame_pointer; /* so that a walk by frame pointers finds its true caller */
};

enum machine_step {
    MACHINE_STEP_NOT_OURS, /* the code is not the machine's */
    MACHINE_STEP_DONE,
    MACHINE_STEP_STUCK,
};

struct machine;

struct machine_operations {
    const char *library; /* the name of the file that holds the machine */
    /* Never NULL. The machine need not have started yet. `bias` is that of the library. */
    struct machine *(*open)(struct catalog *catalog, struct object *library, uint64_t bias,
                            struct process_reader reader);
    void (*close)(struct machine *machine);
    /* Names an item of a stack (unwind/space.h) by its address alone. False if it is not ours. */
    bool (*name)(struct machine *machine, struct moment moment, uint64_t item,
                 struct machine_frames *out);
    /* Names a frame, and turns it into its caller. */
    enum machine_step (*cross)(struct machine *machine, struct moment moment,
                               struct unwind_frame *frame, struct stack_window *stack,
                               struct machine_frames *out);
};

/* The machine that a file with this path holds, or NULL. */
const struct machine_operations *language_find_machine(const char *path);

/* What a JIT's name for some code, in a perf map or a jitdump file, says. */
struct jit_function {
    const char *language;
    const char *symbol;
    const char *file; /* or NULL */
    uint32_t line;
};

/* False if no language is known to write such names. The texts are the catalog's. */
bool language_read_jit_name(struct catalog *catalog, const char *name, struct jit_function *out);

/* How to make the runtime in an object name its code, as a sentence; or NULL. */
const char *language_find_naming_advice(struct object *object);

#endif
