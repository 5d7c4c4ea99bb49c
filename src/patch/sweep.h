/* The passes over a whole object that fill a code map. */
#ifndef PATCH_SWEEP_H
#define PATCH_SWEEP_H

#include "patch/code_map.h"

/* An address that code computes or holds, which may be a jump table or a label. */
struct mention {
    struct file_address address;
    uint32_t function;
};

typedef VECTOR(struct mention) mention_list;

/* Adds facts to those of `size` bytes from an address on that lie within the code. */
static inline void code_map_note(struct code_map *map, struct file_address address, uint64_t size,
                                 unsigned facts)
{
    uint32_t at = code_offset(map, address);
    for (uint64_t i = 0; at != NO_OFFSET && i < size && at + i < map->size; i++)
        map->facts[at + i] |= facts;
}

/* Decodes every byte. The mentions come out in the order of their functions. */
void sweep_code(struct code_map *map, mention_list *mentions);

/* Pins what symbols, relocations, exception tables and data point to. */
void pin_outside_references(struct code_map *map);

/* Keeps restartable sequences where they are, and finds the code that their aborts lead to. */
void pin_restartable_sequences(struct code_map *map);

void pin_jump_tables(struct code_map *map, const mention_list *mentions);

#endif
