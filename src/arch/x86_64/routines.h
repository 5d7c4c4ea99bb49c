/* The frame of the routines in routines.S, which the controller must be able to undo. */
#ifndef ARCH_X86_64_ROUTINES_H
#define ARCH_X86_64_ROUTINES_H

/*
 * A hook steps over the red zone, pushes one or two words and calls a routine, which returns past
 * all that. Until then the stack pointer stays put, and registers are kept in slots below it.
 */
#define RED_ZONE 128
#define HOOK_CALL_SIZE 5
/* From the end of the call to the `ret` that follows a hook which may return. */
#define RETURN_DISTANCE 2

#define SLOT_RAX (-8)
#define SLOT_RDX (-16)
#define SLOT_RCX (-24)
#define SLOT_FLAGS (-32) /* as lahf and seto leave them */
#define SLOT_RDI (-40)
#define SLOT_RSI (-48)
#define SLOT_R10 (-56)
#define SLOT_R11 (-64)
#define SLOT_COUNT 8

/* In a block: the return address of the routine's call of the C code. That of the hook is above. */
#define C_CODE_RETURN_SLOT (BLOCK_HEADER_SIZE + BLOCK_STACK_SIZE - 24)

#define SAVES_FLAGS 1
#define SAVES_ALL 2
#define PUSHES_TARGET 4
#define CLAIMS_RECORD 8
#define RUNS_C_CODE 16
#define REPEATS_HOOK 32 /* once it is done, its return address is that of the hook's call */
#define RUNS_SCRIPT 64

#ifndef __ASSEMBLER__

#include "arch/runtime.h"

/* Offsets into the runtime, in this order. */
struct routine_stages {
    uint16_t start;
    uint16_t saved;       /* the slots hold the registers */
    uint16_t flags_saved; /* and the flags */
    uint16_t in_c_code;   /* up to `done`, the block has the registers, and its stack is in use */
    uint16_t done;        /* its work has taken effect */
    uint16_t end;
    uint16_t traits;
};

enum {
    INNER_ROUTINES = 4 /* that only other routines go to */
};

struct runtime_header {
    struct arena_label label;
    struct routine_stages routines[ROUTINE_COUNT + INNER_ROUTINES];
    uint16_t shortcut_refused; /* for a shortcut that has not begun its hit */
    uint16_t c_code;
};

const struct runtime_header *runtime_header(void);

/* The routine at an offset before the C code. */
const struct routine_stages *routine_around(uint32_t offset);

/* How far a thread is through the hook that it is in. All zero between hooks. */
struct hook_progress {
    uint32_t bytes;
    uint32_t depth; /* of the stack */
};

struct hook_progress hook_progress(struct cursor hooks, uint32_t within);

#endif
#endif
