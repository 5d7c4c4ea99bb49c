/*
 * What is known of each byte of an object's code: where instructions start, and where control can
 * arrive. In doubt, control can arrive. Places are offsets from the object's first function.
 */
#ifndef PATCH_CODE_MAP_H
#define PATCH_CODE_MAP_H

#include "arch/instruction.h"
#include "base/map.h"
#include "languages/language.h"

enum byte_fact {
    BYTE_CODE = 1 << 0,    /* start of an instruction that control reaches; see code_map_trace */
    BYTE_TARGET = 1 << 1,  /* of a direct jump from the same function */
    BYTE_CROSSED = 1 << 2, /* target of a direct jump from another function */
    BYTE_PINNED = 1 << 3,  /* control may arrive in a way that cannot be redirected */
    BYTE_ROOT = 1 << 4,    /* and certainly does, so this is code */
    BYTE_DATA = 1 << 5,    /* is read or written, and must stay as it is */
    BYTE_DEAD = 1 << 6,    /* padding that never runs; see code_map_trace */
    BYTE_SWEPT = 1 << 7,   /* start of an instruction, when decoding straight through */
};

enum function_fact {
    FUNCTION_JUMPS_INDIRECTLY = 1 << 0,
    FUNCTION_HAS_TABLE = 1 << 1,
    FUNCTION_TAKES_LABELS = 1 << 2,
    FUNCTION_LOADS_SP = 1 << 3,
    FUNCTION_TRACED = 1 << 4,
    FUNCTION_UNDECODABLE = 1 << 5,
    FUNCTION_HIDES_EXITS = 1 << 6, /* in code that only an unknown jump reaches */
    FUNCTION_UNTOUCHABLE = 1 << 7,
    FUNCTION_COLD = 1 << 8, /* no function, but a part of the one that jumps to it */
    FUNCTION_MAY_USE_THREAD_REGISTER = 1 << 9, /* or has data that looks so */
    FUNCTION_RESTORES_FLAGS = 1 << 10, /* for code that it interrupted, as Go's preemption does */
};

typedef VECTOR(uint32_t) offset_list;

/* A jump from one function into another. */
struct crossing {
    uint32_t from;
    uint32_t to;
};

/* In a list sorted by `to`, the index of the first that leads to this place or a later one. */
size_t crossings_first_to(const struct crossing *crossings, size_t count, uint32_t to);

struct code_map {
    struct object *object;
    struct decoder *decoder;
    struct file_address base;
    uint32_t size;
    const uint8_t *bytes;
    uint8_t *gathered_bytes; /* holds `bytes`, if they span several segments */
    uint8_t *facts;
    offset_list *far_pins; /* in a share: takes what tracing would pin in other functions */

    const struct function *functions;
    size_t function_count;
    uint16_t *function_facts;

    VECTOR(struct crossing) crossings;       /* direct jumps, by `to` */
    VECTOR(struct crossing) table_crossings; /* from a function's start, by `from` */
    struct map slots;                        /* the address of a GOT entry, to its symbol's name */

    const struct language_traits *language;
    struct copied_code copies;
    /* The same as places here. Both 0 without any that can be followed. */
    uint32_t copied_start;
    uint32_t copied_end;
    uint32_t copier; /* the function that returns a copy's address */

    bool passes_flags;   /* some caller reads the flags that its callee left */
    bool restores_flags; /* some function does */
    bool uses_thread_register;
    bool lacks_landing_pads; /* an exception table could not be read */
};

/* Borrows both. NULL for an object without code, or with more than fits an offset. */
struct code_map *code_map_new(struct object *object, struct decoder *decoder);
void code_map_free(struct code_map *map);

/* Follows a function's control flow, once, to settle BYTE_CODE, BYTE_DEAD and its own facts. */
void code_map_trace(struct code_map *map, uint32_t function);

/* Whether the flags may be read, from this instruction on, before they are set. */
bool code_map_flags_are_live(const struct code_map *map, uint32_t at);

#define NO_FUNCTION UINT32_MAX
#define NO_OFFSET UINT32_MAX

/* The first function that ends after an offset; function_count if there is none. */
uint32_t code_map_function_from(const struct code_map *map, uint32_t at);
uint32_t code_map_function_at(const struct code_map *map, uint32_t at);

/* The instruction of BYTE_CODE that ends at an offset, or NO_OFFSET. */
uint32_t code_map_previous(const struct code_map *map, uint32_t at);

/* NO_OFFSET outside the code. */
static inline uint32_t code_offset(const struct code_map *map, struct file_address address)
{
    uint64_t offset = address.value - map->base.value;
    return offset < map->size ? (uint32_t)offset : NO_OFFSET;
}

static inline struct file_address code_address(const struct code_map *map, uint32_t at)
{
    return FILE_ADDRESS(map->base.value + at);
}

static inline uint32_t function_start(const struct code_map *map, uint32_t function)
{
    return (uint32_t)(map->functions[function].address.value - map->base.value);
}

static inline uint32_t function_end(const struct code_map *map, uint32_t function)
{
    uint64_t end = (uint64_t)function_start(map, function) + map->functions[function].size;
    return (uint32_t)MIN(end, map->size);
}

static inline struct instruction code_decode(const struct code_map *map, uint32_t at)
{
    return instruction_decode(map->decoder, map->bytes + at, map->size - at);
}

/* Where a function's hooks go: after its branch marker, which has to stay. */
static inline uint32_t function_entry(const struct code_map *map, uint32_t function)
{
    uint32_t start = function_start(map, function);
    struct instruction first = code_decode(map, start);
    return start + (first.traits & TRAIT_BRANCH_MARKER ? first.length : 0);
}

static inline bool code_is_swept(const struct code_map *map, uint32_t at)
{
    return map->facts[at] & BYTE_SWEPT;
}

/* The first byte before `end` with any of the bits, else `end`. It reads whole words. */
static inline uint32_t bytes_find(const uint8_t *bytes, uint32_t at, uint32_t end, unsigned bits)
{
    for (uint64_t word; at < end; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        word &= bits * (UINT64_MAX / UINT8_MAX);
        if (word)
            return MIN(at + (uint32_t)__builtin_ctzll(word) / 8, end);
    }
    return end;
}

static inline uint32_t code_find(const struct code_map *map, uint32_t at, uint32_t end,
                                 unsigned facts)
{
    return bytes_find(map->facts, at, end, facts);
}

static inline struct file_address code_reference(const struct code_map *map, uint32_t at,
                                                 struct instruction instruction)
{
    return FILE_ADDRESS(instruction_reference(instruction, map->bytes + at, map->base.value + at));
}

#endif
