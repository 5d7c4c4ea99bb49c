/*
 * The stack note of a hook in a process that has Python. Python's frames are items among the native
 * ones, and the note tells how that whole stack differs from the last.
 *
 * An item has a hash of its function, and its line. The code may be gone by the time the record is
 * read, so the first note in which a thread has a function is followed by its name and its file.
 */
#ifndef RUNTIME_PYTHON_NOTE_H
#define RUNTIME_PYTHON_NOTE_H

#include "runtime/python_code.h"
#include "runtime/unwind.h"

/* Every item of Python's has this bit. */
#define STACK_OF_PYTHON STACK_GAP
#define PYTHON_LINE_BITS 20
#define PYTHON_TOLD_SLOTS 512

static inline uint64_t python_item_function(uint64_t item)
{
    return item >> PYTHON_LINE_BITS;
}

static inline uint32_t python_item_line(uint64_t item)
{
    return item % (1U << PYTHON_LINE_BITS);
}

/* The name and then the file follow. The file is left out if the thread has told it before. */
struct __attribute__((packed)) python_naming {
    uint64_t function; /* as python_item_function gives it; 0 ends the list, and is all there is */
    uint64_t file;
    uint16_t name_size;
    uint16_t file_size;
};

/* The part of a thread's state that is zero for a new thread. */
struct python_notes {
    struct python_thread thread;
    uint64_t last_ticks; /* at the end of its last note */
    uint32_t frame_count, item_count;
    bool is_truncated; /* the native stack */
    bool was_too_deep; /* the whole one */
    bool knows_told;   /* the reader has all that `told` says it has */
    bool is_telling;   /* in a note that is not yet written */
};

struct python_known_frame {
    struct python_code code;
    uint64_t address;
    int32_t offset;
    int32_t line;
};

struct python_scratch {
    struct python_code_cache cache;
    uint64_t told[PYTHON_TOLD_SLOTS]; /* hashes of functions and of files */
    /* The last stack, outermost first. */
    struct python_known_frame frames[PYTHON_MOST_FRAMES];
    uint64_t items[UNWIND_MAX_DEPTH];
};

struct thread_block;

/*
 * As stack_note_write. Unless `may_tell`, it returns NULL for a stack with a function that is new
 * to the reader; the note is then to be taken as not written.
 */
uint8_t *python_write_note(uint8_t *to, struct thread_block *block, enum stack_start start,
                           bool may_tell);

#endif
