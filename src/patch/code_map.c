#include "patch/code_map.h"

#include "arch/elf.h"
#include "base/sort.h"
#include "object/frames.h"
#include "patch/sweep.h"

enum {
    FUNCTION_ALIGNMENT = 16,
    LARGEST_CODE = INT32_MAX
};

/* Code that is spread over several segments is gathered, with zeros in between. */
static void load_bytes(struct code_map *map, uint64_t end)
{
    struct cursor last = object_bytes_at(map->object, FILE_ADDRESS(end));
    end += MIN(align_up(end, FUNCTION_ALIGNMENT) - end, cursor_left(&last));
    map->size = (uint32_t)(end - map->base.value);

    struct cursor first = object_bytes_at(map->object, map->base);
    map->bytes = cursor_take(&first, map->size);
    if (map->bytes)
        return;
    map->bytes = map->gathered_bytes = memory_zeroed(map->size, 1);
    size_t count;
    const GElf_Phdr *segments = object_segments(map->object, &count);
    for (const GElf_Phdr *segment = segments; segment < segments + count; segment++) {
        struct file_address from = {MAX(segment->p_vaddr, map->base.value)};
        struct cursor part = object_bytes_at(map->object, from);
        uint32_t at = code_offset(map, from);
        if (segment->p_type == PT_LOAD && at != NO_OFFSET && cursor_left(&part))
            memcpy(map->gathered_bytes + at, part.at, MIN(cursor_left(&part), map->size - at));
    }
}

/* The bytes between one section and the next are all the room that its last function has. */
static void mark_section_gaps(struct code_map *map)
{
    Elf *elf = object_elf(map->object);
    GElf_Shdr before = {0};
    GElf_Shdr header;
    for (Elf_Scn *section = NULL;
         (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header); before = header) {
        uint32_t at = code_offset(map, FILE_ADDRESS(before.sh_addr + before.sh_size));
        uint32_t end = code_offset(map, FILE_ADDRESS(header.sh_addr));
        if (!(before.sh_flags & SHF_EXECINSTR) || end == NO_OFFSET ||
            end - at >= FUNCTION_ALIGNMENT)
            continue;
        for (; at < end && code_map_function_at(map, at) == NO_FUNCTION; at++)
            map->facts[at] = (map->facts[at] & BYTE_SWEPT) | BYTE_DEAD;
    }
}

static bool is_cold(const struct code_map *map, uint32_t function)
{
    const struct function *item = &map->functions[function];
    unsigned facts = map->facts[function_start(map, function)];
    const char *name = object_function_name(map->object, item);
    if (name) {
        /* clang gives such names to real functions that it calls. */
        name = strchr(name, '.');
        return name && strstr(name, ".cold") && !(strstr(name, ".cold.") && (facts & BYTE_PINNED));
    }
    bool known;
    return !object_frame_is_empty_at(map->object, item->address, &known) && known &&
           !object_frame_is_outermost_at(map->object, item->address);
}

/* Without a name or a frame, a cold part shows by a conditional jump to it, and by no call. */
static void find_frameless_cold_parts(struct code_map *map)
{
    VECTOR_EACH (crossing, &map->crossings) {
        if (code_decode(map, crossing->from).flow != FLOW_BRANCH)
            continue;
        uint32_t function = code_map_function_at(map, crossing->to);
        if (function != NO_FUNCTION && map->functions[function].symbol == NO_SYMBOL &&
            !(map->facts[function_start(map, function)] & BYTE_PINNED))
            map->function_facts[function] |= FUNCTION_COLD;
    }
}

static void find_copied_code(struct code_map *map)
{
    map->copies = language_find_copied_code(map->object);
    map->copier = map->copies.copier.value
                      ? code_map_function_at(map, code_offset(map, map->copies.copier))
                      : NO_FUNCTION;
    if (map->copier == NO_FUNCTION)
        return;
    map->copied_start = code_offset(map, map->copies.start);
    map->copied_end = (uint32_t)MIN(map->copies.end.value - map->base.value, map->size);
}

static bool is_signal_return(const struct code_map *map, uint32_t at)
{
    struct cursor code = arch_signal_return_code();
    return map->bytes[at] == *code.at && map->size - at >= cursor_left(&code) &&
           memcmp(map->bytes + at, code.at, cursor_left(&code)) == 0;
}

/* Code that is recognised by its bytes, copied out of our sight, or returned into at an offset. */
static bool is_untouchable(const struct code_map *map, uint32_t function)
{
    const char *const *listed = map->language->untouchable_functions;
    const char *prefix = map->copied_end ? NULL : map->copies.prefix;
    const char *name =
        listed || prefix ? object_function_name(map->object, &map->functions[function]) : NULL;
    for (; name && listed && *listed; listed++)
        if (strcmp(name, *listed) == 0)
            return true;
    return (name && prefix && strncmp(name, prefix, strlen(prefix)) == 0) ||
           is_signal_return(map, function_start(map, function));
}

static void classify_functions(struct code_map *map)
{
    find_copied_code(map);
    find_frameless_cold_parts(map);
    for (uint32_t function = 0; function < map->function_count; function++) {
        if (is_cold(map, function))
            map->function_facts[function] |= FUNCTION_COLD;
        map->restores_flags |= map->function_facts[function] & FUNCTION_RESTORES_FLAGS;
        if (is_untouchable(map, function))
            map->function_facts[function] |= FUNCTION_UNTOUCHABLE;
        map->facts[function_start(map, function)] |= BYTE_PINNED | BYTE_ROOT;
    }
}

/* The first place from `at` on with one of the facts that the sweep passed over, else the end. */
static uint32_t find_unswept(const struct code_map *map, uint32_t at, unsigned facts)
{
    const uint64_t each = UINT64_MAX / UINT8_MAX;
    for (uint64_t word; at < map->size; at += sizeof word) {
        memcpy(&word, map->facts + at, sizeof word);
        uint64_t unswept = (~word & each * BYTE_SWEPT) / BYTE_SWEPT;
        word &= unswept * facts;
        if (word)
            return at + (uint32_t)__builtin_ctzll(word) / 8;
    }
    return map->size;
}

static void add_missed_crossings(struct code_map *map, uint32_t function)
{
    uint32_t start = function_start(map, function);
    uint32_t end = function_end(map, function);
    for (uint32_t at = start; (at = code_find(map, at, end, BYTE_CODE)) < end; at++) {
        struct instruction instruction = code_decode(map, at);
        if (code_is_swept(map, at) || !instruction_is_direct_jump(instruction))
            continue;
        uint32_t to = code_offset(map, code_reference(map, at, instruction));
        if (to == NO_OFFSET || (to >= start && to < end))
            continue;
        map->facts[to] |= BYTE_CROSSED;
        VECTOR_PUSH(&map->crossings, (struct crossing){at, to});
    }
}

/* If this is code, whatever it calls or takes the address of, until it meets the sweep, is pinned.
 */
static void pin_missed_references(struct code_map *map, uint32_t at, bool with_jumps)
{
    while (at < map->size && !code_is_swept(map, at)) {
        struct instruction instruction = code_decode(map, at);
        bool refers = instruction.flow == FLOW_CALL || instruction.reference == REFERENCE_ADDRESS ||
                      (with_jumps && instruction_is_direct_jump(instruction));
        if (refers)
            code_map_note(map, code_reference(map, at, instruction), 1, BYTE_PINNED);
        if (!instruction_falls_through(instruction))
            return;
        at += instruction.length;
    }
}

/* Where data put the sweep out of step, it may have missed a jump into any other function. */
static void trace_misread_functions(struct code_map *map)
{
    const unsigned certain = BYTE_TARGET | BYTE_CROSSED | BYTE_ROOT;
    size_t known = map->crossings.count;
    for (uint32_t at = 0; (at = find_unswept(map, at, certain | BYTE_PINNED)) < map->size; at++)
        pin_missed_references(map, at, !(map->facts[at] & certain));
    for (uint32_t at = 0; (at = find_unswept(map, at, certain)) < map->size; at++) {
        uint32_t function = code_map_function_at(map, at);
        if (function == NO_FUNCTION)
            continue;
        code_map_trace(map, function);
        add_missed_crossings(map, function);
        at = function_end(map, function) - 1;
    }
    if (map->crossings.count > known)
        sort_by_key(map->crossings.items, map->crossings.count, sizeof(struct crossing));
}

static bool uses_thread_register(struct code_map *map)
{
    for (uint32_t function = 0; function < map->function_count; function++) {
        if (!(map->function_facts[function] & FUNCTION_MAY_USE_THREAD_REGISTER))
            continue;
        code_map_trace(map, function);
        if (map->function_facts[function] & FUNCTION_UNDECODABLE)
            continue;
        for (uint32_t at = function_start(map, function); at < function_end(map, function); at++)
            if ((map->facts[at] & BYTE_CODE) &&
                (code_decode(map, at).traits & TRAIT_USES_THREAD_BLOCK))
                return true;
    }
    return false;
}

struct code_map *code_map_new(struct object *object, struct decoder *decoder)
{
    size_t count;
    const struct function *functions = object_functions(object, &count);
    if (!count)
        return NULL;
    uint64_t end = functions[count - 1].address.value + functions[count - 1].size;
    if (end - functions->address.value > LARGEST_CODE)
        return NULL;

    struct code_map *map = NEW(struct code_map);
    *map = (struct code_map){
        .object = object,
        .decoder = decoder,
        .base = functions->address,
        .functions = functions,
        .function_count = count,
        .function_facts = NEW_ARRAY(uint16_t, count),
        .language = language_traits_of(object),
    };
    load_bytes(map, end);
    map->facts = memory_zeroed(map->size + INSTRUCTION_MAX_LENGTH + 1, 1);

    SCOPED_FREE mention_list mentions = {0};
    sweep_code(map, &mentions);
    pin_outside_references(map);
    pin_restartable_sequences(map);
    pin_jump_tables(map, &mentions);
    sort_by_key(map->crossings.items, map->crossings.count, sizeof(struct crossing));
    classify_functions(map);
    mark_section_gaps(map);
    trace_misread_functions(map);
    map->uses_thread_register = uses_thread_register(map);
    return map;
}

void code_map_free(struct code_map *map)
{
    if (!map)
        return;
    free(map->gathered_bytes);
    free(map->facts);
    free(map->function_facts);
    VECTOR_FREE(&map->crossings);
    VECTOR_FREE(&map->table_crossings);
    map_free(&map->slots);
    free(map);
}

size_t crossings_first_to(const struct crossing *crossings, size_t count, uint32_t to)
{
    return COUNT_LEADING(count, i, crossings[i].to < to);
}

uint32_t code_map_function_from(const struct code_map *map, uint32_t at)
{
    return (uint32_t)COUNT_LEADING(map->function_count, i, function_end(map, (uint32_t)i) <= at);
}

uint32_t code_map_function_at(const struct code_map *map, uint32_t at)
{
    uint32_t function = code_map_function_from(map, at);
    bool found = function < map->function_count && function_start(map, function) <= at;
    return found ? function : NO_FUNCTION;
}

uint32_t code_map_previous(const struct code_map *map, uint32_t at)
{
    for (uint32_t length = 1; length <= MIN(at, INSTRUCTION_MAX_LENGTH); length++)
        if (map->facts[at - length] & BYTE_CODE)
            return code_decode(map, at - length).length == length ? at - length : NO_OFFSET;
    return NO_OFFSET;
}

static bool returns_flags(const struct code_map *map, uint32_t at)
{
    uint32_t function = map->restores_flags ? code_map_function_at(map, at) : NO_FUNCTION;
    return map->passes_flags ||
           (function != NO_FUNCTION && (map->function_facts[function] & FUNCTION_RESTORES_FLAGS));
}

bool code_map_flags_are_live(const struct code_map *map, uint32_t at)
{
    enum {
        PATIENCE = 48
    };
    for (unsigned step = 0; step < PATIENCE && at < map->size; step++) {
        struct instruction instruction = code_decode(map, at);
        if (instruction.traits & (TRAIT_READS_FLAGS | TRAIT_SYSTEM_CALL))
            return true;
        if (instruction.traits & TRAIT_SETS_ALL_FLAGS)
            return false;
        switch (instruction.flow) {
        case FLOW_NEXT:
            at += instruction.length;
            break;
        case FLOW_JUMP:
            at = code_offset(map, code_reference(map, at, instruction));
            if (at == NO_OFFSET)
                return map->passes_flags;
            break;
        case FLOW_RETURN:
            return returns_flags(map, at);
        case FLOW_CALL:
        case FLOW_CALL_INDIRECT:
            return map->passes_flags;
        default:
            return true;
        }
    }
    return true;
}
