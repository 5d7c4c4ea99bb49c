/*
 * The kernel aborts a restartable sequence when it preempts a thread between two addresses, so an
 * instruction that ran in a stub instead would commit on another CPU's data.
 */
#include "patch/sweep.h"

#include "arch/elf.h"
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

/* A handler is often in a section of its own, and only jumps back. Returns where it goes on. */
static uint64_t follow_abort(struct code_map *map, uint64_t address)
{
    struct cursor signature = arch_restart_signature();
    size_t signature_size = cursor_left(&signature);
    code_map_note(map, FILE_ADDRESS(address - signature_size), signature_size, BYTE_DATA);
    code_map_note(map, FILE_ADDRESS(address), 1, BYTE_PINNED | BYTE_ROOT);
    for (struct cursor code = object_bytes_at(map->object, FILE_ADDRESS(address));;) {
        struct instruction instruction =
            instruction_decode(map->decoder, code.at, cursor_left(&code));
        if (instruction.flow == FLOW_JUMP) {
            address = instruction_reference(instruction, code.at, address);
            code_map_note(map, FILE_ADDRESS(address), 1, BYTE_PINNED | BYTE_ROOT);
        }
        if (instruction.flow != FLOW_NEXT)
            return address;
        cursor_take(&code, instruction.length);
        address += instruction.length;
    }
}

static void pin_described_sequences(struct code_map *map, struct map *aborts)
{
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
        follow_abort(map, sequence->abort);
        map_put(aborts, sequence->abort, 1);
    }
}

/* Of a sequence that is described elsewhere only the handler shows, so all its function is kept. */
static void pin_signed_handlers(struct code_map *map, const struct map *known)
{
    struct cursor signature = arch_restart_signature();
    size_t size = cursor_left(&signature);
    size_t count;
    const GElf_Phdr *segments = object_segments(map->object, &count);
    for (const GElf_Phdr *segment = segments; segment < segments + count; segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        uint64_t from = segment->p_vaddr;
        struct cursor code = object_bytes_at(map->object, FILE_ADDRESS(from));
        const uint8_t *end = code.at + cursor_left(&code);
        for (const uint8_t *at = code.at;
             (at = memmem(at, (size_t)(end - at), signature.at, size));) {
            at += size;
            uint64_t handler = from + (uint64_t)(at - code.at);
            uint32_t inside = code_offset(map, FILE_ADDRESS(handler));
            /* One that nothing points to is a constant, as in the code that registers it. */
            if (map_get(known, handler) ||
                (inside != NO_OFFSET && !(map->facts[inside] & BYTE_PINNED)))
                continue;
            uint32_t next = code_offset(map, FILE_ADDRESS(follow_abort(map, handler)));
            uint32_t function = code_map_function_at(map, next);
            if (function != NO_FUNCTION)
                map->function_facts[function] |= FUNCTION_UNTOUCHABLE;
        }
    }
}

void pin_restartable_sequences(struct code_map *map)
{
    struct map aborts = {0};
    pin_described_sequences(map, &aborts);
    pin_signed_handlers(map, &aborts);
    map_free(&aborts);
}
