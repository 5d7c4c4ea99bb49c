/* Decoding straight through an object. Large ones are split between the cores. */
#include "patch/sweep.h"

#include "patch/shares.h"

/* An instruction that reads flags which nothing has set since a call. */
struct flag_reader {
    uint32_t after_call;
    uint32_t at;
};

struct far_fact {
    uint32_t at;
    uint8_t facts;
};

/* What a share learns of the others' bytes waits until all are done. */
struct sweep {
    struct share share;
    mention_list mentions;
    VECTOR(struct far_fact) far_facts;
    VECTOR(struct flag_reader) flag_readers;
    bool is_relocatable;

    uint32_t function; /* NO_FUNCTION between functions */
    uint32_t start;
    uint32_t end;
    unsigned function_facts;
};

static void note(struct sweep *sweep, uint32_t at, unsigned facts)
{
    if (at >= sweep->share.start && at < sweep->share.end)
        sweep->share.map.facts[at] |= facts;
    else
        VECTOR_PUSH(&sweep->far_facts, (struct far_fact){at, (uint8_t)facts});
}

static bool is_inside(const struct sweep *sweep, uint32_t at)
{
    return at >= sweep->start && at < sweep->end;
}

static void note_branch(struct sweep *sweep, uint32_t at, struct instruction instruction,
                        uint32_t to)
{
    if (sweep->function == NO_FUNCTION) {
        note(sweep, to, BYTE_PINNED);
    } else if (instruction.flow == FLOW_CALL && to != sweep->start && is_inside(sweep, to)) {
        /* Data can look like this. If it is a call, tracing the function will follow it. */
        note(sweep, to, BYTE_PINNED);
    } else if (instruction.flow == FLOW_CALL || (instruction.traits & TRAIT_FIXED)) {
        note(sweep, to, BYTE_PINNED | BYTE_ROOT);
    } else if (is_inside(sweep, to)) {
        note(sweep, to, BYTE_TARGET);
    } else {
        note(sweep, to, BYTE_CROSSED);
        VECTOR_PUSH(&sweep->share.map.crossings, (struct crossing){at, to});
    }
}

static void note_address(struct sweep *sweep, struct file_address address, uint32_t to)
{
    if (to != NO_OFFSET) {
        note(sweep, to, BYTE_PINNED);
        if (to != sweep->start && is_inside(sweep, to))
            sweep->function_facts |= FUNCTION_TAKES_LABELS;
    }
    if (sweep->function != NO_FUNCTION)
        VECTOR_PUSH(&sweep->mentions, (struct mention){address, sweep->function});
}

static void note_constant(struct sweep *sweep, struct file_address address)
{
    enum {
        LOWEST_LOAD_ADDRESS = 0x10000
    };
    if (!sweep->is_relocatable && address.value >= LOWEST_LOAD_ADDRESS)
        note_address(sweep, address, code_offset(&sweep->share.map, address));
}

static void note_reference(struct sweep *sweep, uint32_t at, struct instruction instruction)
{
    enum {
        WIDEST_PLAIN_LOAD = 8
    };
    const struct code_map *map = &sweep->share.map;
    struct file_address address = code_reference(map, at, instruction);
    uint32_t to = code_offset(map, address);
    switch (instruction.reference) {
    case REFERENCE_CONSTANT:
        note_constant(sweep, address);
        break;
    case REFERENCE_ADDRESS:
        note_address(sweep, address, to);
        break;
    case REFERENCE_MEMORY:
        note_constant(sweep, FILE_ADDRESS(instruction_constant(instruction, map->bytes + at)));
        if (to != NO_OFFSET && sweep->function != NO_FUNCTION)
            for (uint32_t i = to; i < MIN(to + WIDEST_PLAIN_LOAD, map->size); i++)
                note(sweep, i, BYTE_DATA);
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
    struct code_map *map = &sweep->share.map;
    sweep->function = function;
    sweep->start = start;
    sweep->end = end;
    sweep->function_facts = 0;
    unsigned traits = 0;
    uint32_t after_call = NO_OFFSET;
    for (uint32_t at = start; at < end;) {
        struct instruction instruction = code_decode(map, at);
        map->facts[at] |= BYTE_SWEPT;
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
    if (traits & TRAIT_RESTORES_FLAGS)
        sweep->function_facts |= FUNCTION_RESTORES_FLAGS;
    if (traits & TRAIT_USES_THREAD_BLOCK)
        sweep->function_facts |= FUNCTION_MAY_USE_THREAD_REGISTER;
    map->function_facts[function] |= sweep->function_facts;
}

static void *sweep_share(void *data)
{
    struct sweep *sweep = data;
    uint32_t done = sweep->share.start;
    for (uint32_t function = sweep->share.first_function; function < sweep->share.end_function;
         function++) {
        sweep_range(sweep, NO_FUNCTION, done, function_start(&sweep->share.map, function));
        done = function_end(&sweep->share.map, function);
        sweep_range(sweep, function, function_start(&sweep->share.map, function), done);
    }
    sweep_range(sweep, NO_FUNCTION, done, sweep->share.end);
    return NULL;
}

static void gather(struct code_map *map, mention_list *mentions, struct sweep *sweep)
{
    VECTOR_EACH (fact, &sweep->far_facts)
        map->facts[fact->at] |= fact->facts;
    VECTOR_FREE(&sweep->far_facts);
    VECTOR_MOVE_ALL(mentions, &sweep->mentions);
    VECTOR_MOVE_ALL(&map->crossings, &sweep->share.map.crossings);
}

/* What follows a call that never returns is another block, with flags from its own branch. */
static bool reads_flags_of_callee(const struct code_map *map, struct flag_reader reader)
{
    return code_find(map, reader.after_call, reader.at + 1, BYTE_TARGET | BYTE_CROSSED) > reader.at;
}

void sweep_code(struct code_map *map, mention_list *mentions)
{
    SCOPED(shares_free) struct shares shares = shares_divide(map, sizeof(struct sweep));
    SHARES_EACH (struct sweep, sweep, &shares)
        sweep->is_relocatable = object_header(map->object)->e_type == ET_DYN;
    shares_run(&shares, sweep_share);
    SHARES_EACH (struct sweep, sweep, &shares)
        gather(map, mentions, sweep);
    SHARES_EACH (struct sweep, sweep, &shares) {
        VECTOR_EACH (reader, &sweep->flag_readers)
            map->passes_flags |= reads_flags_of_callee(map, *reader);
        VECTOR_FREE(&sweep->flag_readers);
    }
}
