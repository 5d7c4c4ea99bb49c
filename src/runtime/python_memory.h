/*
 * The interpreter's memory, which may be half built or corrupt. The same code walks it in a hook
 * and from outside, and only the reading of a word differs.
 */
#ifndef RUNTIME_PYTHON_MEMORY_H
#define RUNTIME_PYTHON_MEMORY_H

#include "base/compiler.h"

#include <stdbool.h>
#include <stdint.h>

#if __STDC_HOSTED__
struct python_memory {
    bool (*read)(void *data, uint64_t address, uint64_t *out); /* an aligned word */
    void *data;
    bool has_failed;
};

static inline bool python_load(struct python_memory *memory, uint64_t address, uint64_t *out)
{
    return memory->read(memory->data, address, out);
}
#else
#include "runtime/safe_read.h"

#define PYTHON_RECENT_PAGES 32

struct python_memory {
    struct safe_reader *reader;
    bool has_failed;
    bool has_asked;                       /* until then, `recent` is not set */
    uint64_t recent[PYTHON_RECENT_PAGES]; /* found readable during this walk; ~0 for none */
};

bool python_may_read(struct python_memory *memory, uint64_t address);

static ALWAYS_INLINE bool python_load(struct python_memory *memory, uint64_t address, uint64_t *out)
{
    return (LIKELY(safe_is_known(memory->reader, address, memory->reader->period)) ||
            python_may_read(memory, address)) &&
           guarded_load(address, out);
}
#endif

/* What cannot be read is 0, and fails the memory until the caller clears that. */
static ALWAYS_INLINE uint64_t python_word(struct python_memory *memory, uint64_t address)
{
    uint64_t word;
    if (LIKELY(address % sizeof word == 0 && python_load(memory, address, &word)))
        return word;
    memory->has_failed = true;
    return 0;
}

/* For a smaller member: the bytes from its address to the end of their word. */
static ALWAYS_INLINE uint64_t python_part(struct python_memory *memory, uint64_t address)
{
    return python_word(memory, address & ~7ULL) >> address % 8 * 8;
}

#endif
