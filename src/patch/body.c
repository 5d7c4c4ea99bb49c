#include "patch/body.h"

#include "base/sort.h"
#include "object/frames.h"

static bool has_part(const struct body *body, uint32_t function)
{
    VECTOR_EACH (part, &body->parts)
        if (*part == function)
            return true;
    return false;
}

/* Whether a place belongs to the body. A cold part joins it when first seen. */
static bool reaches_own_code(struct body *body, const struct code_map *map, uint32_t at)
{
    uint32_t function = at == NO_OFFSET ? NO_FUNCTION : code_map_function_at(map, at);
    if (function == NO_FUNCTION)
        return false;
    if (has_part(body, function))
        return true;
    if (!(map->function_facts[function] & FUNCTION_COLD))
        return false;
    VECTOR_PUSH(&body->parts, function);
    return true;
}

/* Reads the slot out of a PLT entry. */
static bool find_slot(const struct code_map *map, struct file_address *address)
{
    struct cursor code = object_bytes_at(map->object, *address);
    uint64_t at = address->value;
    struct instruction instruction = instruction_decode(map->decoder, code.at, cursor_left(&code));
    if (instruction.traits & TRAIT_BRANCH_MARKER) {
        cursor_take(&code, instruction.length);
        at += instruction.length;
        instruction = instruction_decode(map->decoder, code.at, cursor_left(&code));
    }
    if (instruction.flow != FLOW_JUMP_INDIRECT || instruction.reference != REFERENCE_MEMORY)
        return false;
    *address = FILE_ADDRESS(instruction_reference(instruction, code.at, at));
    return true;
}

static void add_jump(struct body *body, const struct code_map *map, uint32_t at,
                     struct file_address to)
{
    uint32_t offset = code_offset(map, to);
    if (reaches_own_code(body, map, offset))
        return;
    bool is_known = offset != NO_OFFSET && code_map_function_at(map, offset) != NO_FUNCTION;
    bool through_slot = !is_known && find_slot(map, &to);
    VECTOR_PUSH(&body->exits, (struct exit){to, at, through_slot ? EXIT_SLOT : EXIT_JUMP});
}

/* Whether an indirect jump is certain to stay inside the function. */
static bool is_switch(const struct code_map *map, uint32_t part, uint32_t at,
                      struct instruction instruction)
{
    if (map->function_facts[part] & FUNCTION_HAS_TABLE) {
        uint32_t previous = code_map_previous(map, at);
        if (!instruction.reference && previous != NO_OFFSET &&
            (code_decode(map, previous).traits & TRAIT_ADDS_REGISTERS))
            return true;
        if (instruction.reference == REFERENCE_CONSTANT) {
            struct cursor table =
                object_bytes_at(map->object, code_reference(map, at, instruction));
            uint32_t first = code_offset(map, FILE_ADDRESS(cursor_u64(&table)));
            if (first > function_start(map, part) && first < function_end(map, part))
                return true;
        }
    }
    bool known;
    return !object_frame_is_empty_at(map->object, code_address(map, at), &known) && known;
}

static void add_indirect_jump(struct body *body, const struct code_map *map, uint32_t part,
                              uint32_t at, struct instruction instruction)
{
    struct exit exit = {.at = at, .kind = EXIT_INDIRECT};
    if (instruction.reference == REFERENCE_MEMORY)
        exit = (struct exit){code_reference(map, at, instruction), at, EXIT_SLOT};
    else if (is_switch(map, part, at, instruction))
        return;
    VECTOR_PUSH(&body->exits, exit);
}

/* Hand-written code may run on into the next function. A compiler's only seems to. */
static void add_fall(struct body *body, const struct code_map *map, uint32_t part)
{
    uint32_t last = code_map_previous(map, function_end(map, part));
    while (last != NO_OFFSET && (code_decode(map, last).traits & TRAIT_PADDING))
        last = last == function_start(map, part) ? NO_OFFSET : code_map_previous(map, last);
    if (last == NO_OFFSET)
        return;
    struct instruction instruction = code_decode(map, last);
    if (!instruction_falls_through(instruction) || instruction_is_call(instruction) ||
        (instruction.traits & TRAIT_SYSTEM_CALL))
        return;
    uint32_t next = part + 1;
    uint32_t at = function_end(map, part);
    while (at < map->size && !(map->facts[at] & BYTE_ROOT) &&
           (code_decode(map, at).traits & (TRAIT_PADDING | TRAIT_FIXED)) == TRAIT_PADDING)
        at += code_decode(map, at).length;
    if (next < map->function_count && at == function_start(map, next))
        VECTOR_PUSH(&body->exits, (struct exit){code_address(map, at), last, EXIT_FALL});
}

static void add_table_parts(struct body *body, const struct code_map *map, uint32_t part)
{
    uint32_t start = function_start(map, part);
    const struct crossing *crossings = map->table_crossings.items;
    size_t count = map->table_crossings.count;
    size_t next = COUNT_LEADING(count, i, crossings[i].from < start);
    for (; next < count && crossings[next].from == start; next++)
        reaches_own_code(body, map, crossings[next].to);
}

/* A jump to the function's own start is no loop if the frame has just been taken down. */
static bool follows_epilogue(const struct code_map *map, uint32_t at)
{
    bool known = true;
    for (uint32_t previous; known && (previous = code_map_previous(map, at)) != NO_OFFSET;
         at = previous) {
        if (code_decode(map, previous).flow != FLOW_NEXT)
            return false;
        if (!object_frame_is_empty_at(map->object, code_address(map, previous), &known))
            return known;
    }
    return false;
}

static void scan_part(struct body *body, const struct code_map *map, uint32_t part)
{
    uint32_t first = function_start(map, body->parts.items[0]);
    uint32_t start = function_start(map, part);
    uint32_t end = function_end(map, part);
    for (uint32_t at = start; (at = code_find(map, at, end, BYTE_CODE)) < end; at++) {
        struct instruction instruction = code_decode(map, at);
        if (instruction_is_direct_jump(instruction)) {
            struct file_address to = code_reference(map, at, instruction);
            uint32_t offset = code_offset(map, to);
            if (offset == first && instruction.flow == FLOW_JUMP &&
                !map->language->retries_from_start && follows_epilogue(map, at))
                VECTOR_PUSH(&body->exits, (struct exit){to, at, EXIT_JUMP});
            else if (offset == first || offset == body->entry)
                VECTOR_PUSH(&body->loops, at);
            else if (offset < start || offset >= end)
                add_jump(body, map, at, to);
        } else if (instruction.flow == FLOW_RETURN) {
            VECTOR_PUSH(&body->exits, (struct exit){.at = at, .kind = EXIT_RETURN});
        } else if (instruction.flow == FLOW_JUMP_INDIRECT) {
            add_indirect_jump(body, map, part, at, instruction);
        }
    }
    if (!(map->function_facts[part] & FUNCTION_COLD))
        add_fall(body, map, part);
    if (map->function_facts[part] & FUNCTION_JUMPS_INDIRECTLY)
        add_table_parts(body, map, part);
}

static enum skip_reason check_part(struct code_map *map, uint32_t part, enum body_detail detail)
{
    code_map_trace(map, part);
    unsigned facts = map->function_facts[part];
    if (facts & FUNCTION_UNTOUCHABLE)
        return SKIP_UNTOUCHABLE;
    if (facts & FUNCTION_UNDECODABLE)
        return SKIP_UNDECODABLE;
    if ((facts & FUNCTION_HIDES_EXITS) && detail == BODY_ENTRY_AND_EXITS)
        return SKIP_UNKNOWN_JUMP;
    return map->lacks_landing_pads ? SKIP_UNKNOWN_LANDING_PADS : SKIP_NONE;
}

enum skip_reason body_find(struct body *body, struct code_map *map, uint32_t function,
                           enum body_detail detail)
{
    body->parts.count = body->loops.count = body->exits.count = 0;
    VECTOR_PUSH(&body->parts, function);
    uint32_t start = function_start(map, function);
    body->entry = function_entry(map, function);

    bool may_loop = (map->facts[start] | map->facts[body->entry]) & (BYTE_TARGET | BYTE_CROSSED);
    for (size_t i = 0; i < body->parts.count; i++) {
        enum skip_reason reason = check_part(map, body->parts.items[i], detail);
        if (reason)
            return reason;
        if (may_loop || detail == BODY_ENTRY_AND_EXITS)
            scan_part(body, map, body->parts.items[i]);
    }
    return SKIP_NONE;
}

bool body_is_entered_midway(const struct body *body, const struct code_map *map)
{
    VECTOR_EACH (part, &body->parts) {
        uint32_t start = function_start(map, *part);
        uint32_t end = function_end(map, *part);
        const struct crossing *last = map->crossings.items + map->crossings.count;
        const struct crossing *crossing =
            map->crossings.items + crossings_first_to(map->crossings.items, map->crossings.count,
                                                      start + (part == body->parts.items));
        for (; crossing < last && crossing->to < end; crossing++)
            if (!has_part(body, code_map_function_at(map, crossing->from)))
                return true;
    }
    return false;
}

void body_free(struct body *body)
{
    VECTOR_FREE(&body->parts);
    VECTOR_FREE(&body->loops);
    VECTOR_FREE(&body->exits);
}
