/* What a stub does at one instruction, besides running it. */
#ifndef PATCH_HOOK_H
#define PATCH_HOOK_H

#include "arch/shortcut.h"

/* The hooks of an instruction run in this order, and within a stage by their words. */
enum hook_stage {
    /* Not for a jump from inside the function. */
    STAGE_ENTRY,
    STAGE_ENTER,
    STAGE_SUSPEND,
    /* For every arrival. */
    STAGE_INSTRUCTION,
    /* At a conditional jump, only if it is taken. */
    STAGE_RESUME,
    STAGE_RESULT,
    STAGE_EXIT,
    /* Once it has run, on the way to the next one. Not for a call. */
    STAGE_AFTER,
};

enum hook_action {
    HOOK_COUNT,           /* `word` is the counter's offset in the thread's block */
    HOOK_RECORD,          /* `word` is the record's */
    HOOK_RECORD_TARGET,   /* with where this indirect jump goes */
    HOOK_RECORD_SLOT,     /* with what the slot holds whose file address is in `data` */
    HOOK_RECORD_REGISTER, /* with the register whose DWARF number is `data` */
    HOOK_RECORD_MEMBER,   /* or the word at that, plus the offset in the second byte of `data` */
    HOOK_PROBE,           /* the runtime's C code, given `word` and the program numbered `data` */
    HOOK_NOTICE,          /* waits for the controller; `word` is the notice's */
    HOOK_GUARD,           /* the same, if the function's first argument is the notice's number */
    HOOK_BIT_GUARD,       /* or if its third has the bit of that number */
    HOOK_STUB_GUARD,      /* or if the block has BLOCK_HAS_STUB_FRAME */
};

struct hook {
    uint32_t at;
    uint32_t word;
    uint32_t data;
    uint8_t stage;
    uint8_t action;
    bool may_fold; /* rather than record, where it can: see runtime/fold.h */
};

/* Whether a program does nothing but begin or end a span, for which there are quicker routines. */
enum bare_side {
    NO_BARE_SIDE,
    BARE_START,
    BARE_END,
};

/* The bytes that follow a struct probe_site, which only the runtime's C code understands. */
struct hook_program {
    const void *bytes;
    uint32_t size;
    /* Machine code that skips the hook if it has nothing to do, and changes the flags. */
    const void *filter;
    uint32_t filter_size;
    bool may_return; /* it has a FETCH_RETURN, and is for a function's entry */
    enum bare_side bare_side;
    struct shortcut shortcut; /* which changes the flags; of no size if there is none */
};

#endif
