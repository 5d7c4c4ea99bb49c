/* The bytecode of scripts. A thread of the target runs it, and so does the controller. */
#ifndef RUNTIME_SCRIPT_CODE_H
#define RUNTIME_SCRIPT_CODE_H

#include "arch/jump_operand.h"
#include "runtime/probe.h"

/*
 * Values lie in slots, which are offsets into the thread's block, so a register of the program is
 * one too. A text is a word with its length, and then its bytes, with zeros up to the next word.
 * A pack has the same shape, and holds other values one after the other.
 */
#define SCRIPT_MAX_TEXT 1024
#define SCRIPT_TEXT_WORDS (1 + SCRIPT_MAX_TEXT / 8)
#define SCRIPT_MAX_PACK_WORDS 4095
#define SCRIPT_LAST_SIGNAL 64

/* In place of a number of words: as many as the text or the pack there has. */
#define SCRIPT_VARIABLE_SIZE UINT32_MAX

/* Unless it says otherwise, each puts its result in the slot `to`, and reads the slots a, b, c. */
enum script_opcode {
    SCRIPT_END,
    SCRIPT_JUMP, /* to the instruction with the index `number` */
    SCRIPT_JUMP_IF_ZERO,
    SCRIPT_JUMP_UNLESS_ZERO,
    SCRIPT_LOOP, /* a jump backwards, of which one hit has only so many */

    SCRIPT_CONSTANT,
    SCRIPT_MOVE,
    SCRIPT_COPY,             /* `number` words */
    SCRIPT_CLEAR,            /* likewise */
    SCRIPT_OPERATE,          /* a `small` b, which is an enum fetch_operation */
    SCRIPT_OPERATE_CONSTANT, /* a `small` number */
    SCRIPT_EXTEND,           /* the low `small` bits of a; with the sign if `number` */
    SCRIPT_BAR,              /* of hist(a, small) */

    SCRIPT_FACT,         /* `small` is an enum script_fact */
    SCRIPT_ADDRESS,      /* where the file address `number` is in the process */
    SCRIPT_SLOT_ADDRESS, /* of a */
    SCRIPT_VECTOR,       /* word `number` of the wide register `small` */
    SCRIPT_LOAD,         /* `small` bytes at a + number. With `c` it cannot fault */
    SCRIPT_READ_BYTES,   /* `number` of them, at a */
    /* At most b bytes at a, and no more than `number`. `small` is an enum script_reading. */
    SCRIPT_READ_TEXT,
    /* Runs the text b as bytecode of runtime/fetch.h, with a as register 0. Its record is a pack.
     */
    SCRIPT_FETCH,
    SCRIPT_NAME, /* `small` is an enum script_name */
    /*
     * A number that stands for the innermost `number` frames. a is the PC, `small` a stack_start.
     * With `c` it is the kernel's stack.
     */
    SCRIPT_STACK,

    SCRIPT_TEXT,          /* `number` bytes, which fill the instructions that follow */
    SCRIPT_TEXTS_DIFFER,  /* a and b, in their first c bytes */
    SCRIPT_TEXT_CONTAINS, /* whether a has b in it */
    SCRIPT_TEXT_SHAPE,    /* a without its literals */
    SCRIPT_PACK,          /* appends `number` words at a to the pack `to` */
    SCRIPT_UNPACK,        /* `number` words of the pack a from word b on, which moves past them */

    /* The key is `c` words at a. A value is `number` words. A missing entry reads as zeros. */
    SCRIPT_MAP_LOAD, /* into a pack, at most `b` words */
    SCRIPT_MAP_HAS,
    SCRIPT_MAP_STORE,  /* the value at b */
    SCRIPT_MAP_DELETE, /* with each of its `number` bars. Gives whether there was anything */
    SCRIPT_MAP_ADD,    /* as SCRIPT_CACHE_ADD, but at once */
    SCRIPT_MAP_COUNT,  /* how many keys it has. `small` if some may be pinned */
    /*
     * Whether there is another entry after the place in a. Its key and value go to the packs b and
     * c, whose room is in the low and the high half of `number`.
     */
    SCRIPT_MAP_NEXT,
    SCRIPT_CACHE_ADD, /* b, by the enum script_addition `small` */

    /* The same for a map whose key is the thread, and which is number `small` among those. */
    SCRIPT_OWN_LOAD,
    SCRIPT_OWN_HAS,
    SCRIPT_OWN_STORE,
    SCRIPT_OWN_DELETE,
    /* And for MAP_OF_CALLS, where the value has a fixed size. */
    SCRIPT_CALL_LOAD,
    SCRIPT_CALL_HAS,
    SCRIPT_CALL_STORE,
    SCRIPT_CALL_DELETE,

    /* Has the controller do the action `number` with the pack a; and waits for that if `small`. */
    SCRIPT_ACT,
    SCRIPT_TROUBLE,      /* counts the trouble `small`, and gives 0 */
    SCRIPT_KEPT_TROUBLE, /* counts the trouble a - 1, unless a is 0 */
    /* Has the returns of the code at a hooked for the program `number`. Gives an enum tail_state.
     */
    SCRIPT_FOLLOW,
    SCRIPT_NOTE_RENAME, /* a thread may be getting another name */
    SCRIPT_EXIT,        /* ends the run, with the status a */

    /* These change the program, once the hit is certain to count. */
    SCRIPT_SET_ERRNO, /* at the address a, to b */
    SCRIPT_SIGNAL,
    SCRIPT_RETURN,     /* a; in a vector register if b */
    SCRIPT_WAIT_UNTIL, /* starts the hit again once the time is a */

    /* Only a clause for the kernel has these, and no interpreter does. */
    SCRIPT_CONTEXT, /* `small` bytes at the offset `number` in what the probe is given */
    SCRIPT_MEASURE, /* the length of the string in the `number` bytes at a */
    SCRIPT_JOIN,    /* the action `number`, with the first `c` strings of the array at a */
};

enum script_fact {
    FACT_TIME,
    FACT_PID,
    FACT_TID,
    FACT_UID,
    FACT_GID,
    FACT_CPU,
    FACT_NODE,
    FACT_CGROUP,
    FACT_RANDOM,
    FACT_SPACE, /* tells the controller in which address space an address is */
    FACT_PC,
    FACT_ENTRY,          /* of the function whose return this is */
    FACT_JUMP_TARGET,    /* of the jump at this hook; 0 if it stays in its function */
    FACT_DURATION,       /* of the event in hand */
    FACT_TROUBLE,        /* that a read at SPOT_OF_ENTRY has just had, plus 1; or 0 */
    FACT_THREAD_POINTER, /* `number` is as for FETCH_THREAD_POINTER */
    FACT_START_TIME,
    FACT_COMMAND_PID,
    FACT_RELOADS, /* how often code has been loaded where other code was */
    FACT_TASK,    /* in the kernel: the address of the thread's task_struct */
    FACT_CONTEXT, /* and that of what the probe is given */
    FACT_JIFFIES, /* and the ticks of the kernel's timer */
    FACT_CPU_INT, /* and a variable of this CPU; `number` is as kernel_cpu_int_named gives it */
};

/* In the kernel, FACT_SPACE is the first with the process's id. The second is for ksym(). */
#define SPACE_OF_PROCESS (1U << 30)
#define SPACE_OF_KERNEL (1U << 29)

/* In the kernel, a pack for SCRIPT_ACT has `c` words, of which these are for the back end. */
#define KERNEL_ACTION_HEAD 2

enum script_name {
    NAME_OF_THREAD,
    NAME_OF_FUNCTION, /* of the event in hand */
};

enum tail_state {
    TAIL_IS_FOLLOWED = 1,
    TAIL_IS_LOST,
};

enum script_reading {
    READ_UP_TO_NUL,
    READ_EXACTLY,
};

/* An entry that adds things up has two words: how many there were, and what they came to. */
enum script_addition {
    ADD_NOTHING,
    ADD_TO_BAR, /* also only a count, in the entry of that bar */
    ADD_SUM,
    ADD_REAL_SUM,
    ADD_MIN,
    ADD_MAX,
    ADD_REAL_MIN,
    ADD_REAL_MAX,
};

/* A map with this in its number is in the controller's own store. */
#define MAP_IS_PRIVATE 0x8000

/* Each store's first maps are not the script's. */
enum hidden_map {
    MAP_OF_TROUBLES = MAP_IS_PRIVATE, /* how often each kind went wrong at each place */
    MAP_OF_CALLS = 0,                 /* what a call's exit needs from its entry */
    MAP_OF_PENDING = 1,               /* the delays and overrides that later hooks carry out */
    MAP_OF_TAILS = 2,                 /* the answers to SCRIPT_FOLLOW */
    HIDDEN_MAP_COUNT,
};

/* The space and the program, the goroutine, and the frame. */
#define CALL_KEY_WORDS 3
/* Where it jumps to, the space, the program, and FACT_RELOADS. */
#define TAIL_KEY_WORDS 4

/* What can go wrong at one place in a script. An instruction's `spot` has room for it. */
enum script_trouble {
    TROUBLE_FAULT,
    TROUBLE_UNAVAILABLE,
    TROUBLE_DIVISION,
    TROUBLE_CUT,
    TROUBLE_FULL_MAP,
    TROUBLE_LOST_LINE,
    TROUBLE_TOO_LONG,
    TROUBLE_SWITCHED_OFF,
    TROUBLE_NO_ENTRY,
    TROUBLE_NO_RETURN,
    TROUBLE_LOST_RETURN,
    TROUBLE_LATE_ACTION,
    TROUBLE_NO_SUCH_SIGNAL,
    TROUBLE_KERNEL_LOOP,
    TROUBLE_KERNEL_BUSY,
    TROUBLE_COUNT,
};

#define SPOT_SHIFT 4
/* Of what is read at a call's entry for its exit. Its troubles are kept, and not yet counted. */
#define SPOT_OF_ENTRY (UINT32_MAX << SPOT_SHIFT)
_Static_assert(TROUBLE_COUNT <= 1 << SPOT_SHIFT, "a spot has room for a trouble");

struct script_instruction {
    uint8_t opcode;
    uint8_t small;
    uint16_t map;
    uint32_t spot; /* the number of a place in the script, shifted */
    uint32_t to, a, b, c;
    uint64_t number;
};

static inline uint64_t script_instructions_for(uint64_t text_size)
{
    return (text_size + sizeof(struct script_instruction) - 1) / sizeof(struct script_instruction);
}

/* The action that tells which frames a stack's number stands for. It has a stack note. */
#define ACTION_OF_STACK 0

/* Follows a struct probe_site. The instructions follow in turn. */
struct script_task {
    uint64_t bias;   /* of the probe's object; a tail call may return from another */
    uint64_t entry;  /* of its function, in the process */
    uint32_t start;  /* the index of the first instruction to run */
    uint32_t clause; /* also its spot, unshifted */
    /* At a jump: where it goes, and the file addresses of the function that it is in. */
    struct jump_operand jump;
    uint64_t code_start, code_end;
};

#endif
