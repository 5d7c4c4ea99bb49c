/* The bytecode that evaluates a probe's condition and reads its values inside the target. */
#ifndef RUNTIME_FETCH_H
#define RUNTIME_FETCH_H

#include "runtime/operation.h"
#include "runtime/safe_read.h"

#define FETCH_MAX_STRING 1024 /* bytes of one string */
#define FETCH_MAX_ELEMENTS 256
#define FETCH_MAX_NESTING 8 /* of structs and arrays */
#define FETCH_STACK_SIZE 96
#define FETCH_MAX_STEPS 16384 /* of all the searches of one hit */

/* A record has room for all that is not text, and besides for so much text in all. */
#define FETCH_FIXED_ROOM 16000
#define FETCH_TEXT_ROOM 16000
#define FETCH_MAX_RECORD (FETCH_FIXED_ROOM + FETCH_TEXT_ROOM + 16)

/* Each value in a record starts with one of these, and has nothing more unless it is the first. */
enum fetch_status {
    FETCH_OK,
    FETCH_OPTIMIZED_OUT,
    FETCH_FAULT,
    FETCH_OTHER_VARIANT,
    FETCH_NO_ELEMENT,
    FETCH_LONG_SEARCH,
    FETCH_NULL, /* of a string */
};

/* In the 16-bit length of a string or an array: there was more. */
#define FETCH_CUT 0x8000

/*
 * The machine has one `value`, a stack, and a status that stays from the first failure until the
 * next FETCH_PUT* or FETCH_KEEP. A jump is to the instruction with the index `operand`.
 */
enum fetch_opcode {
    FETCH_END,
    FETCH_REQUIRE, /* ends without a record unless the value is there and not zero */

    FETCH_CONSTANT,
    FETCH_REGISTER, /* register `small` + operand */
    FETCH_VECTOR,   /* word `operand` of the wide register `small` */
    FETCH_ADDRESS,
    FETCH_THREAD_POINTER, /* `small`: the CPU lets us read it without a system call */
    FETCH_ELEMENT,        /* of the array at depth `small` */
    FETCH_FAIL,           /* with the status `small` */
    FETCH_KEPT, /* the one with the key `operand`, in the frame whose address is the value */

    FETCH_LOAD, /* `small` bytes at value + operand */
    FETCH_LOAD_TRUSTED,
    FETCH_EXTEND, /* the low `small` bits; with the sign if `operand` */
    FETCH_PUSH,
    FETCH_PICK,             /* the word `operand` of the stack, from its bottom */
    FETCH_DROP,             /* `small` words of the stack */
    FETCH_OPERATE,          /* popped `small` value */
    FETCH_OPERATE_CONSTANT, /* value `small` operand */
    FETCH_JUMP,
    FETCH_JUMP_IF_ZERO,
    FETCH_JUMP_IF_FOUND, /* if the value is not zero, or is not there */
    /* A search has its cursor and the steps left on the stack. Makes the value the cursor; jumps.
     */
    FETCH_STEP,
    /* The `operand` bytes to compare with fill the instructions that follow. */
    FETCH_STRING_EQUAL, /* popped: address; value: length; `small`: a NUL does not end it */
    FETCH_COMM_EQUAL,

    FETCH_PUT, /* the low `small` bytes */
    /* The same of register `second` + operand, or of what is there. */
    FETCH_PUT_REGISTER,
    FETCH_PUT_LOADED,
    FETCH_PUT_TRUSTED,
    FETCH_PUT_STRING, /* operands as for FETCH_STRING_EQUAL */
    FETCH_PUT_COMM,
    FETCH_SPARE_ROOM, /* the record has `operand` bytes for the elements of arrays that grow */
    /*
     * Popped: the first element's cursor; value: length, of which at most `second` are put. Each
     * but the first takes `third` bytes of the spare room. Jumps if there are none.
     */
    FETCH_PUT_ARRAY,
    FETCH_NEXT_ELEMENT, /* moves on by the value, and jumps unless that was the last */
    /* The same, to the cursor in the value. That must be 0 just after the last; else nothing is
     * put. */
    FETCH_NEXT_LINK,
    /* Puts a value below `small`, and skips that many instructions. Else puts a failure and jumps.
     */
    FETCH_PUT_CHOICE,

    FETCH_OPEN_FRAME, /* forgets what earlier calls of this point kept at the frame in the value */
    FETCH_KEEP,

    /* At an entry: the function is not to run, but to return the value, if that is there. */
    FETCH_RETURN,
};

struct fetch_instruction {
    uint8_t opcode;
    uint8_t small;
    uint16_t second;
    uint32_t third;
    uint64_t operand;
};

static inline bool fetch_is_direct(const struct fetch_instruction *instruction)
{
    return instruction->opcode >= FETCH_PUT_REGISTER && instruction->opcode <= FETCH_PUT_TRUSTED;
}

/* How many elements an array shows. It leaves a quarter of the spare room to those that follow. */
static inline uint64_t fetch_take_elements(uint64_t length, uint64_t limit, uint64_t each,
                                           uint64_t *spare_room)
{
    uint64_t count = (int64_t)length < 0 ? 0 : length < limit ? length : limit;
    if (!each || !count)
        return count;
    uint64_t affordable = 1 + *spare_room * 3 / 4 / each;
    count = count < affordable ? count : affordable;
    *spare_room -= (count - 1) * each;
    return count;
}

/* A key is a number for the point, shifted by this, plus the value's index. */
#define FETCH_KEY_SHIFT 16
#define FETCH_KEPT_COUNT 2048

struct kept_value {
    uint64_t frame;
    uint64_t key;
    uint64_t value;
    uint64_t status;
};

/* One for each thread; all zero at first. */
struct fetch_thread {
    struct safe_reader reader;
    /* A stack of the entry values of open calls. When it is full, the oldest give way. */
    uint64_t kept_bottom, kept_top;
    struct kept_value kept[FETCH_KEPT_COUNT];
};

struct fetch_verdict {
    bool returns;
    uint64_t result;
};

struct fetch_input {
    const struct fetch_instruction *code;
    const uint64_t *registers; /* by DWARF number; the vector registers must still be untouched */
    uint64_t bias;
    struct fetch_thread *thread;
    struct fetch_verdict *verdict; /* may be NULL if there is no FETCH_RETURN */
};

#define FETCH_NO_RECORD (-1) /* the condition is false */
#define FETCH_UNDECIDED (-2) /* it needs a value that cannot be had */

/* Gives the size of the record, for which there must be FETCH_MAX_RECORD bytes. */
int32_t fetch_run(const struct fetch_input *input, uint8_t *record);

#endif
