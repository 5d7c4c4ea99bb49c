/*
 * What a code object says: its function's name, its file, and the line of each instruction. Code is
 * freed and its address is used again, so it is known by a hash of what it says.
 */
#ifndef RUNTIME_PYTHON_CODE_H
#define RUNTIME_PYTHON_CODE_H

#include "runtime/python_frames.h"

/* In bytes of UTF-8. A longer one is cut, and ends with "...". */
#define PYTHON_LONGEST_NAME 400
#define PYTHON_LONGEST_FILE 1000
#define PYTHON_CACHED_LINES 256

struct python_code {
    uint64_t function; /* a hash of the name and the file */
    uint64_t identity; /* of those and the lines */
};

struct python_cached_line {
    uint64_t key;
    int64_t line;
};

/* All zero at first. */
struct python_code_cache {
    uint64_t code_type;
    struct python_cached_line lines[PYTHON_CACHED_LINES];
};

/* For one walk, during which no string goes away. Set the first three. */
struct python_code_reader {
    struct python_memory *memory;
    const struct python_layout *layout;
    struct python_code_cache *cache;
    uint64_t file, file_hash; /* of the latest code */
};

/* False if there is no sound code object at the address. */
bool python_read_code(struct python_code_reader *reader, uint64_t address, struct python_code *out);

#define PYTHON_NOT_STARTED (-1) /* Python's own tracebacks leave such a frame out */
#define PYTHON_BAD_LINE (-2)

/* The line that a frame is at, 0 if its instruction has none, or one of those two. */
int32_t python_find_line(struct python_code_reader *reader, const struct python_frame *frame,
                         const struct python_code *code);

/* Each writes UTF-8 without a zero at its end, and returns the length. */
uint32_t python_copy_name(struct python_code_reader *reader, uint64_t code,
                          uint8_t out[PYTHON_LONGEST_NAME]);
uint32_t python_copy_file(struct python_code_reader *reader, uint64_t code,
                          uint8_t out[PYTHON_LONGEST_FILE]);

/* A hash of the file of the code at an address. */
uint64_t python_hash_file(struct python_code_reader *reader, uint64_t code);

#endif
