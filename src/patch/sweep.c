/* Decoding straight through an object. Large ones are split between the cores. */
#include "patch/sweep.h"

#include <pthread.h>
#include <sched.h>

enum {
    SMALLEST_SHARE = 400 << 10,
    MOST_WORKERS = 16
};

/* An instruction that reads flags which nothing has set since a call. */
struct flag_reader {
    uint32_t after_call;
    uint32_t at;
};

struct far_fact {
    uint32_t at;
    uint8_t facts;
};

/* One worker's part. It writes only to its own bytes; the rest waits until all are done. */
struct sweep {
    struct code_map map; /* a copy, with a decoder of its own */
    struct decoder decoder;
    pthread_t thread;
    bool has_thread;
    uint32_t first_function;
    uint32_t end_function;
    uint32_t own_start;
    uint32_t own_end;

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
    if (at >= sweep->own_start && at < sweep->own_end)
        sweep->map.facts[at] |= facts;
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
        VECTOR_PUSH(&sweep->map.crossings, (struct crossing){at, to});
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
        note_address(sweep, address, code_offset(&sweep->map, address));
}

static void note_reference(struct sweep *sweep, uint32_t at, struct instruction instruction)
{
    enum {
        WIDEST_PLAIN_LOAD = 8
    };
    const struct code_map *map = &sweep->map;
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
    struct code_map *map = &sweep->map;
    sweep->function = function;
    sweep->start = start;
    sweep->end = end;
    sweep->function_facts = 0;
    unsigned traits = 0;
    uint32_t after_call = NO_OFFSET;
    for (uint32_t at = start; at < end;) {
        struct instruction instruction = code_decode(map, at);
        map->outlines[at] = outline_of(instruction);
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
    uint32_t done = sweep->own_start;
    for (uint32_t function = sweep->first_function; function < sweep->end_function; function++) {
        sweep_range(sweep, NO_FUNCTION, done, function_start(&sweep->map, function));
        done = function_end(&sweep->map, function);
        sweep_range(sweep, function, function_start(&sweep->map, function), done);
    }
    sweep_range(sweep, NO_FUNCTION, done, sweep->own_end);
    return NULL;
}

#define APPEND_ALL(to, from)         \
    do {                             \
        VECTOR_EACH (item_, from)    \
            VECTOR_PUSH(to, *item_); \
        VECTOR_FREE(from);           \
    } while (0)

static void gather(struct code_map *map, mention_list *mentions, struct sweep *sweep)
{
    VECTOR_EACH (fact, &sweep->far_facts)
        map->facts[fact->at] |= fact->facts;
    VECTOR_FREE(&sweep->far_facts);
    APPEND_ALL(mentions, &sweep->mentions);
    APPEND_ALL(&map->crossings, &sweep->map.crossings);
    VECTOR_FREE(&sweep->decoder.entries);
}

/* What follows a call that never returns is another block, with flags from its own branch. */
static bool reads_flags_of_callee(const struct code_map *map, struct flag_reader reader)
{
    return code_find(map, reader.after_call, reader.at + 1, BYTE_TARGET | BYTE_CROSSED) > reader.at;
}

static size_t count_workers(const struct code_map *map)
{
    cpu_set_t cores;
    size_t count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
    return MAX(MIN(MIN(count, MOST_WORKERS), map->size / SMALLEST_SHARE), 1);
}

static void divide(const struct code_map *map, struct sweep *sweeps, size_t count)
{
    for (size_t i = count; i-- > 0;) {
        struct sweep *sweep = &sweeps[i];
        bool is_last = i + 1 == count;
        sweep->map = *map;
        sweep->map.decoder = i ? &sweep->decoder : map->decoder;
        sweep->is_relocatable = object_header(map->object)->e_type == ET_DYN;
        sweep->first_function = MIN(code_map_function_from(map, (uint32_t)(map->size / count * i)),
                                    (uint32_t)map->function_count - 1);
        sweep->end_function = is_last ? (uint32_t)map->function_count : sweep[1].first_function;
        sweep->own_start = function_start(map, sweep->first_function);
        sweep->own_end = is_last ? map->size : sweep[1].own_start;
    }
}

void sweep_code(struct code_map *map, mention_list *mentions)
{
    size_t count = count_workers(map);
    SCOPED_FREE struct sweep *sweeps = NEW_ARRAY(struct sweep, count);
    struct sweep *end = sweeps + count;
    divide(map, sweeps, count);
    for (struct sweep *sweep = sweeps + 1; sweep < end; sweep++)
        sweep->has_thread = pthread_create(&sweep->thread, NULL, sweep_share, sweep) == 0;
    for (struct sweep *sweep = sweeps; sweep < end; sweep++) {
        if (sweep->has_thread)
            pthread_join(sweep->thread, NULL);
        else
            sweep_share(sweep);
    }
    for (struct sweep *sweep = sweeps; sweep < end; sweep++)
        gather(map, mentions, sweep);
    for (struct sweep *sweep = sweeps; sweep < end; sweep++) {
        VECTOR_EACH (reader, &sweep->flag_readers)
            map->passes_flags |= reads_flags_of_callee(map, *reader);
        VECTOR_FREE(&sweep->flag_readers);
    }
}
