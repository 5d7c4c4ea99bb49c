/*
 * A child process that runs made-up stubs with the real runtime, one instruction at a time. Its
 * clock is made up too: each reading is TICKS_A_READING later than the last.
 */
#ifndef TESTS_STEPPED_THREAD_H
#define TESTS_STEPPED_THREAD_H

#include "arch/emit.h"
#include "arch/runtime.h"
#include "engine/memory/lobby.h"
#include "patch/patching.h"

#define TICKS_A_READING 100
/* What a function gives that `emit_ending` has ended, unless a verdict gives something else. */
#define USUAL_RESULT 7

struct stepped_thread {
    pid_t tid;
    struct memory memory;
    struct control *control;
    struct block block;
    struct block lobby_block;
    struct lobby lobby; /* if it is open, the thread starts there, with `block` for its spare */
    struct lane spare;
    struct block *seat;
    struct emitter code; /* starts with the runtime */
    mark_list marks;     /* of its shortcuts */
    /* Optional: more memory that the thread changes, and what follows its leaving the runtime. */
    void *store;
    size_t store_size;
    void (*settle)(struct stepped_thread *thread, bool is_done);
    size_t shared_size;
    uint8_t *stack;
    uint8_t *snapshot;
    uint64_t ticks, snapshot_ticks;
    struct registers at_call, snapshot_registers;
};

/* Code is to be emitted between the first two. `room` is what the block has after its scratch. */
void stepped_prepare(struct stepped_thread *thread, size_t room);
void stepped_start(struct stepped_thread *thread);
void stepped_free(struct stepped_thread *thread);

void stepped_open_lobby(struct stepped_thread *thread);

void emit_ending(struct emitter *code);

/* Keeps the thread, its memory and the clock as they are, and goes back to that. */
void stepped_save(struct stepped_thread *thread);
void stepped_restore(struct stepped_thread *thread);

/* Sets the thread at the start of a function of two arguments. */
void stepped_enter(struct stepped_thread *thread, struct live_address function, uint64_t first,
                   uint64_t second);
/* False if the function returned within so many instructions. */
bool stepped_advance(struct stepped_thread *thread, unsigned instructions);
/* As the tracer does for a signal, takes the thread out of the runtime. */
void stepped_interrupt(struct stepped_thread *thread);
/* Runs a function to its end as a signal's handler would, with the same arguments. */
void stepped_run_handler(struct stepped_thread *thread, struct live_address function);
/* Gives the function's result. Fails the test if it has changed any other register. */
uint64_t stepped_finish(struct stepped_thread *thread);

#endif
