/*
 * A shortcut is machine code for the usual way through one program of a script: arithmetic, reading
 * what is known to be readable, and changing entries that the thread has used before. Its hook
 * calls it in place of ROUTINE_PROBE. At anything else it undoes its changes and goes on to that
 * routine.
 */
#ifndef ARCH_SHORTCUT_H
#define ARCH_SHORTCUT_H

#include "arch/emit.h"

struct script_task;

struct shortcut {
    const void *code;
    uint32_t size;
    uint32_t commit; /* from this offset on, its hit has taken effect */
};

/* More than emit_shortcut appends beside the code. */
#define SHORTCUT_EXTRA_SIZE 96

/*
 * For a task, with its instructions after it, at a hook whose flags are dead. The result borrows
 * `code`, and has no size if no way through the program can do without the runtime's C code.
 */
struct shortcut shortcut_compile(const struct script_task *task, struct live_address site,
                                 struct buffer *code);

/* Gives where it starts. */
struct live_address emit_shortcut(struct emitter *emitter, struct shortcut shortcut,
                                  struct live_address arena);

/* The offset in the runtime at which a thread could go on that is `within` bytes into a shortcut.
 */
uint32_t shortcut_runtime_offset(uint32_t within, uint32_t commit);

/* Whether that offset stands for a shortcut's own work, where a fault means that it is to give up.
 */
bool shortcut_is_at_work(uint32_t runtime_offset);

#endif
