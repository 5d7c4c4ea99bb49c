/* The two formats in which JITs list their code, and the table that is made of them. */
#ifndef UNWIND_JIT_ENTRIES_H
#define UNWIND_JIT_ENTRIES_H

#include "base/cursor.h"
#include "base/map.h"
#include "base/pool.h"
#include "base/vector.h"

struct jit_line {
    uint64_t offset; /* from the start of the code */
    const char *file;
    uint32_t line;
};

struct jit_entry {
    uint64_t start;
    uint64_t size;
    uint64_t serial; /* code is moved and replaced, and the latest entry holds */
    uint64_t time;   /* from when on; 0 if the file does not say */
    const char *name;
    const struct jit_line *lines;
    size_t line_count;
};

/* All zero is an empty one. */
struct jit_entries {
    VECTOR(struct jit_entry) all;
    size_t sorted;
    uint64_t largest;
    struct pool pool;

    /* Of a jitdump file. */
    bool has_header;
    bool has_times; /* by our clock */
    uint64_t latest_time;
    uint64_t lines_start; /* of the code that the pending lines are for */
    VECTOR(struct jit_line) lines;
};

/* Each takes the whole lines or records from the front of `bytes`. False if the file is damaged. */
bool jit_entries_add_map(struct jit_entries *entries, struct cursor *bytes);
bool jit_entries_add_dump(struct jit_entries *entries, struct cursor *bytes);

/* The code at an address and a time, or NULL. Borrowed until the next call. */
const struct jit_entry *jit_entries_find(struct jit_entries *entries, uint64_t address,
                                         uint64_t time);
/* NULL if the entry has no line for the address. */
const struct jit_line *jit_entry_line(const struct jit_entry *entry, uint64_t address);

void jit_entries_free(struct jit_entries *entries);

#endif
