#include "resolve/import_calls.h"

#include "arch/elf.h"
#include "arch/instruction.h"
#include "base/map.h"
#include "object/relocations.h"

enum {
    LONGEST_PLT_ENTRY = 32,
    NO_SLOT = 1, /* in `entries`, for a place that is no PLT entry */
};

struct search {
    struct object *object;
    import_list imports;
    struct map by_name; /* these two give an index plus 1 */
    struct map by_slot;
    struct map entries; /* from a target outside all functions to the slot that it jumps through */
    struct decoder decoder;
};

static struct import *import_named(struct search *search, const struct relocation *relocation)
{
    uint64_t key = hash_bytes(relocation->symbol, strlen(relocation->symbol));
    if (!map_get(&search->by_name, key)) {
        VECTOR_PUSH(&search->imports,
                    (struct import){relocation->symbol, .address = relocation->place});
        map_put(&search->by_name, key, search->imports.count);
    }
    return &search->imports.items[map_get(&search->by_name, key) - 1];
}

static void take_relocation(void *data, const struct relocation *relocation)
{
    struct search *search = data;
    if (!relocation->symbol || relocation->is_of_data ||
        (relocation->kind != RELOCATION_SLOT && !relocation->is_undefined))
        return;
    struct import *import = import_named(search, relocation);
    if (relocation->kind == RELOCATION_SLOT)
        map_put(&search->by_slot, relocation->place.value,
                (uint64_t)(import - search->imports.items) + 1);
    import->has_other_uses |= relocation->kind != RELOCATION_SLOT || relocation->has_plt_address;
    import->is_function |= relocation->is_of_function && relocation->is_undefined;
}

static uint64_t slot_of_entry(struct search *search, struct file_address entry)
{
    if (object_function_at(search->object, entry))
        return NO_SLOT;
    uint64_t known = map_get(&search->entries, entry.value);
    if (known)
        return known;
    struct file_address slot;
    if (!arch_plt_slot(object_bytes_in(search->object, entry, LONGEST_PLT_ENTRY), entry, &slot) ||
        !map_get(&search->by_slot, slot.value))
        slot.value = NO_SLOT;
    else
        search->imports.items[map_get(&search->by_slot, slot.value) - 1].address = entry;
    map_put(&search->entries, entry.value, slot.value);
    return slot.value;
}

/* `function` is NULL between functions, where the PLT itself lies too. */
static void take_instruction(struct search *search, const struct function *function,
                             struct instruction instruction, struct file_address at,
                             uint64_t target)
{
    bool is_direct = instruction.flow == FLOW_CALL || instruction_is_direct_jump(instruction);
    if (is_direct && function && target - function->address.value < function->size)
        return;
    if (!is_direct && instruction.reference != REFERENCE_MEMORY &&
        instruction.reference != REFERENCE_ADDRESS)
        return;
    uint64_t slot = instruction.reference == REFERENCE_MEMORY
                        ? target
                        : slot_of_entry(search, FILE_ADDRESS(target));
    uint64_t index = map_get(&search->by_slot, slot);
    if (!index || (!function && instruction.flow == FLOW_JUMP_INDIRECT))
        return;
    struct import *import = &search->imports.items[index - 1];
    bool only_compares = instruction.traits & TRAIT_SETS_ALL_FLAGS;
    if (function && instruction.flow != FLOW_NEXT)
        VECTOR_PUSH(&import->calls, (struct import_call){at, FILE_ADDRESS(slot), function,
                                                         !instruction_is_call(instruction)});
    else if (!only_compares)
        import->has_other_uses = true;
}

static void scan(struct search *search, const struct function *function, struct file_address at,
                 uint64_t size)
{
    struct cursor code = object_bytes_in(search->object, at, size);
    while (cursor_left(&code)) {
        struct instruction instruction =
            instruction_decode(&search->decoder, code.at, cursor_left(&code));
        if (instruction.reference)
            take_instruction(search, function, instruction, at,
                             instruction_reference(instruction, code.at, at.value));
        cursor_take(&code, instruction.length);
        at.value += instruction.length;
    }
}

import_list imports_find(struct object *object)
{
    struct search search = {.object = object};
    object_each_relocation(object, take_relocation, &search);
    size_t count = 0;
    const struct function *functions =
        search.imports.count ? object_functions(object, &count) : NULL;
    for (size_t i = 0; i < count; i++) {
        struct file_address end = {functions[i].address.value + functions[i].size};
        scan(&search, &functions[i], functions[i].address, functions[i].size);
        if (i + 1 < count && object_is_code(object, end))
            scan(&search, NULL, end, functions[i + 1].address.value - end.value);
    }
    map_free(&search.by_name);
    map_free(&search.by_slot);
    map_free(&search.entries);
    VECTOR_FREE(&search.decoder.entries);
    return search.imports;
}

void import_list_free(import_list *imports)
{
    VECTOR_EACH (import, imports)
        VECTOR_FREE(&import->calls);
    VECTOR_FREE(imports);
}
