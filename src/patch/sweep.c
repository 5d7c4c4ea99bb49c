#include "patch/sweep.h"

/* An instruction that reads flags which nothing has set since a call. */
struct flag_reader {
    uint32_t after_call;
    uint32_t at;
};

struct sweep {
    struct code_map *map;
    mention_list *mentions;
    VECTOR(struct flag_reader) flag_readers;
    bool is_relocatable;
    uint32_t function; /* NO_FUNCTION between functions */
    uint32_t start;
    uint32_t end;
    unsigned function_facts;
};

static bool is_inside(const struct sweep *sweep, uint32_t at)
{
    return at >= sweep->start && at < sweep->end;
}

static void note_branch(struct sweep *sweep, uint32_t at, struct instruction instruction,
                        uint32_t to)
{
    struct code_map *map = sweep->map;
    if (sweep->function == NO_FUNCTION) {
        map->facts[to] |= BYTE_PINNED;
    } else if (instruction.flow == FLOW_CALL && to != sweep->start && is_inside(sweep, to)) {
        /* Data can look like this. If it is a call, tracing the function will follow it. */
        map->facts[to] |= BYTE_PINNED;
    } else if (instruction.flow == FLOW_CALL || (instruction.traits & TRAIT_FIXED)) {
        map->facts[to] |= BYTE_PINNED | BYTE_ROOT;
    } else if (is_inside(sweep, to)) {
        map->facts[to] |= BYTE_TARGET;
    } else {
        map->facts[to] |= BYTE_CROSSED;
        VECTOR_PUSH(&map->crossings, (struct crossing){at, to});
    }
}

static void note_address(struct sweep *sweep, struct file_address address, uint32_t to)
{
    if (to != NO_OFFSET) {
        sweep->map->facts[to] |= BYTE_PINNED;
        if (to != sweep->start && is_inside(sweep, to))
            sweep->function_facts |= FUNCTION_TAKES_LABELS;
    }
    if (sweep->function != NO_FUNCTION)
        VECTOR_PUSH(sweep->mentions, (struct mention){address, sweep->function});
}

static void note_reference(struct sweep *sweep, uint32_t at, struct instruction instruction)
{
    enum {
        WIDEST_PLAIN_LOAD = 8,
        LOWEST_LOAD_ADDRESS = 0x10000
    };
    struct code_map *map = sweep->map;
    struct file_address address = code_reference(map, at, instruction);
    uint32_t to = code_offset(map, address);
    switch (instruction.reference) {
    case REFERENCE_CONSTANT:
        if (!sweep->is_relocatable && address.value >= LOWEST_LOAD_ADDRESS)
            note_address(sweep, address, to);
        break;
    case REFERENCE_ADDRESS:
        note_address(sweep, address, to);
        break;
    case REFERENCE_MEMORY:
        if (to != NO_OFFSET && sweep->function != NO_FUNCTION)
            for (uint32_t i = to; i < MIN(to + WIDEST_PLAIN_LOAD, map->size); i++)
                map->facts[i] |= BYTE_DATA;
        break;
    default:
        if (to != NO_OFFSET)
            note_branch(sweep, at, instruction, to);
    }
}

/* Returns where the latest call ended if its flags are still untouched, else NO_OFFSET. */
static uint32_t follow_flags(struct sweep *sweep, uint32_t after_call, uint32_t at,
                             struct instruction instruction)
{
    if (instruction.traits & TRAIT_READS_FLAGS)
        VECTOR_PUSH(&sweep->flag_readers, (struct flag_reader){after_call, at});
    bool over = instruction.traits & (TRAIT_READS_FLAGS | TRAIT_CHANGES_FLAGS) ||
                !instruction_falls_through(instruction);
    return over ? NO_OFFSET : after_call;
}

static void sweep_range(struct sweep *sweep, uint32_t function, uint32_t start, uint32_t end)
{
    struct code_map *map = sweep->map;
    sweep->function = function;
    sweep->start = start;
    sweep->end = end;
    sweep->function_facts = 0;
    unsigned traits = 0;
    uint32_t after_call = NO_OFFSET;
    for (uint32_t at = start; at < end;) {
        struct instruction instruction = code_decode(map, at);
        map->facts[at] |= BYTE_START;
        traits |= instruction.traits;
        if (instruction.reference)
            note_reference(sweep, at, instruction);
        if (instruction.flow == FLOW_JUMP_INDIRECT)
            sweep->function_facts |= FUNCTION_JUMPS_INDIRECTLY;
        if (after_call != NO_OFFSET && function != NO_FUNCTION)
            after_call = follow_flags(sweep, after_call, at, instruction);
        at += instruction.length;
        if (instruction_is_call(instruction))
            after_call = at;
    }
    if (function == NO_FUNCTION)
        return;
    if (traits & TRAIT_LOADS_SP)
        sweep->function_facts |= FUNCTION_LOADS_SP;
    map->function_facts[function] |= sweep->function_facts;
    /* Tracing tells an instruction from data that only looks like one. */
    if (traits & TRAIT_USES_THREAD_BLOCK)
        VECTOR_PUSH(&map->thread_register_suspects, function);
}

/* What follows a call that never returns is another block, with flags from its own branch. */
static bool reads_flags_of_callee(const struct code_map *map, struct flag_reader reader)
{
    for (uint32_t at = reader.after_call; at <= reader.at; at++)
        if (map->facts[at] & (BYTE_TARGET | BYTE_CROSSED))
            return false;
    return true;
}

void sweep_code(struct code_map *map, mention_list *mentions)
{
    struct sweep sweep = {
        .map = map,
        .mentions = mentions,
        .is_relocatable = object_header(map->object)->e_type == ET_DYN,
    };
    uint32_t done = 0;
    for (uint32_t function = 0; function < map->function_count; function++) {
        sweep_range(&sweep, NO_FUNCTION, done, function_start(map, function));
        done = function_end(map, function);
        sweep_range(&sweep, function, function_start(map, function), done);
    }
    VECTOR_EACH (reader, &sweep.flag_readers)
        map->passes_flags |= reads_flags_of_callee(map, *reader);
    VECTOR_FREE(&sweep.flag_readers);
}
