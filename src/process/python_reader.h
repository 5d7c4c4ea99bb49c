/*
 * Python's frames, as seen from outside the process. They change within microseconds, so the caller
 * must see to it that the thread does not run meanwhile. A reader belongs to one thread of sonde.
 */
#ifndef PROCESS_PYTHON_READER_H
#define PROCESS_PYTHON_READER_H

#include "base/vector.h"
#include "runtime/python_frames.h"
#include "stream/catalog.h"

#include <sys/types.h>

/* All zero is an empty one. */
struct python_stack {
    struct python_interpreter python;
    VECTOR(struct python_frame) frames; /* innermost first */
    VECTOR(uint32_t) names;             /* the catalog's frame for each of those */
    bool is_late; /* they are of a later moment than the native frames that they are to go with */
};

void python_stack_free(struct python_stack *stack);
/* For one that is on the heap itself. Accepts NULL. */
void python_stack_delete(struct python_stack *stack);

struct python_reader;

struct python_reader *python_reader_new(struct catalog *catalog);
/* Accepts NULL. */
void python_reader_free(struct python_reader *reader);

struct python_thread_clues {
    pid_t pid, tid;
    uint64_t sp;
    uint64_t thread_pointer; /* 0 if it is not known */
    /* Optional: asked once the frames are listed. To name them may take locks, and so let it run.
     */
    bool (*has_moved_on)(const void *data);
    const void *data;
};

/* Replaces the contents of `out`. False if the thread has no Python frames. */
bool python_reader_take(struct python_reader *reader, struct python_thread_clues clues,
                        struct python_stack *out);

/* A process without Python is looked at ever more rarely, until this says that it may have some. */
void python_reader_look_again(struct python_reader *reader);

#endif
