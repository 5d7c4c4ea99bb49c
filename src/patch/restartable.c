/*
 * The kernel aborts a restartable sequence when it preempts a thread between two addresses, so an
 * instruction that ran in a stub instead would commit on another CPU's data.
 */
#include "patch/sweep.h"

#include "object/relocations.h"

/* The kernel's struct rseq_cs. */
struct sequence {
    uint64_t version_and_flags;
    uint64_t start;
    uint64_t size;
    uint64_t abort;
};

struct sequences {
    struct file_address address;
    size_t size;
    struct sequence *items;
};

static void relocate(void *data, const struct relocation *relocation)
{
    const struct sequences *sequences = data;
    uint64_t at = relocation->place.value - sequences->address.value;
    if (relocation->has_target && at <= sequences->size - sizeof(uint64_t))
        memcpy((char *)sequences->items + at, &relocation->target.value, sizeof(uint64_t));
}

/* A handler is often in a section of its own, and only jumps back into its function. */
static void follow_abort(struct code_map *map, uint64_t address)
{
    code_map_note(map, FILE_ADDRESS(address), 1, BYTE_PINNED | BYTE_ROOT);
    for (struct cursor code = object_bytes_at(map->object, FILE_ADDRESS(address));;) {
        struct instruction instruction =
            instruction_decode(map->decoder, code.at, cursor_left(&code));
        if (instruction.flow == FLOW_JUMP)
            code_map_note(map, FILE_ADDRESS(instruction_reference(instruction, code.at, address)),
                          1, BYTE_PINNED | BYTE_ROOT);
        if (instruction.flow != FLOW_NEXT)
            return;
        cursor_take(&code, instruction.length);
        address += instruction.length;
    }
}

void pin_restartable_sequences(struct code_map *map)
{
    enum {
        SIGNATURE_SIZE = 4 /* which the kernel checks, just before the handler */
    };
    GElf_Shdr section;
    if (!object_section(map->object, "__rseq_cs", &section))
        return;
    struct cursor bytes = object_bytes_at(map->object, FILE_ADDRESS(section.sh_addr));
    size_t count = MIN(section.sh_size, cursor_left(&bytes)) / sizeof(struct sequence);
    if (!count)
        return;
    SCOPED_FREE struct sequence *items = NEW_ARRAY(struct sequence, count);
    struct sequences sequences = {FILE_ADDRESS(section.sh_addr), count * sizeof *items, items};
    memcpy(items, bytes.at, sequences.size);
    object_each_relocation(map->object, relocate, &sequences);
    for (const struct sequence *sequence = items; sequence < items + count; sequence++) {
        code_map_note(map, FILE_ADDRESS(sequence->start), sequence->size, BYTE_DATA);
        code_map_note(map, FILE_ADDRESS(sequence->abort - SIGNATURE_SIZE), SIGNATURE_SIZE,
                      BYTE_DATA);
        follow_abort(map, sequence->abort);
    }
}
