/* Which bytes of a function run. What control does not reach may be data, and is left alone. */
#include "patch/code_map.h"

#define ARRIVALS (BYTE_TARGET | BYTE_CROSSED | BYTE_PINNED | BYTE_ROOT)

struct walk {
    struct code_map *map;
    uint32_t function;
    uint32_t start;
    uint32_t end;
    VECTOR(uint32_t) pending;
};

/* A branch into the middle of an instruction, as over a lock prefix, fixes both readings. */
static void protect_overlap(struct code_map *map, uint32_t at, uint32_t length)
{
    uint32_t inner =
        code_find(map, at + 1, at + length, BYTE_CODE | BYTE_TARGET | BYTE_CROSSED | BYTE_ROOT);
    if (UNLIKELY(inner < at + length))
        map->facts[inner] |= BYTE_DATA;
}

/* A call within a function may only be after an address, with data where it would return. */
static bool follow_inner_call(struct walk *walk, uint32_t at, struct instruction instruction)
{
    struct code_map *map = walk->map;
    uint32_t to = code_offset(map, code_reference(map, at, instruction));
    if (to <= walk->start || to >= walk->end)
        return false;
    map->facts[to] |= BYTE_PINNED | BYTE_ROOT;
    VECTOR_PUSH(&walk->pending, to);
    if (to != at + instruction.length)
        map->function_facts[walk->function] |= FUNCTION_HIDES_EXITS;
    return true;
}

/* A signal handler may step over a trap, to code that nothing else leads to. */
static bool may_go_on(const struct code_map *map, uint32_t next, struct instruction instruction)
{
    if (instruction.flow != FLOW_TRAP)
        return instruction_falls_through(instruction);
    struct instruction following = code_decode(map, next);
    return !(map->facts[next] & (BYTE_PINNED | BYTE_DATA)) && following.flow != FLOW_INVALID &&
           !(following.traits & TRAIT_PADDING);
}

static void pin(struct code_map *map, uint32_t at, bool is_inside)
{
    if (is_inside || !map->far_pins)
        map->facts[at] |= BYTE_PINNED;
    else
        VECTOR_PUSH(map->far_pins, at);
}

static void pin_callee(struct walk *walk, uint32_t to)
{
    if (to != NO_OFFSET)
        pin(walk->map, to, to >= walk->start && to < walk->end);
}

static void walk_from(struct walk *walk, uint32_t at)
{
    struct code_map *map = walk->map;
    while (at < walk->end && !(map->facts[at] & BYTE_CODE)) {
        struct instruction instruction = code_decode(map, at);
        if (instruction.flow == FLOW_INVALID) {
            map->function_facts[walk->function] |= FUNCTION_UNDECODABLE;
            return;
        }
        map->facts[at] |= BYTE_CODE;
        protect_overlap(map, at, instruction.length);
        if (instruction_is_direct_jump(instruction)) {
            uint32_t to = code_offset(map, code_reference(map, at, instruction));
            bool inside = to >= walk->start && to < walk->end;
            /* The sweep misses a jump where data has put it out of step. */
            if (to != NO_OFFSET && !code_is_swept(map, at))
                pin(map, to, inside);
            if (inside && !(map->facts[to] & BYTE_CODE))
                VECTOR_PUSH(&walk->pending, to);
        }
        if (instruction.flow == FLOW_CALL && !code_is_swept(map, at))
            pin_callee(walk, code_offset(map, code_reference(map, at, instruction)));
        if (instruction.flow == FLOW_CALL && follow_inner_call(walk, at, instruction))
            return;
        at += instruction.length;
        if (!may_go_on(map, at, instruction))
            return;
    }
}

static void root_unreached_calls(struct walk *walk)
{
    struct code_map *map = walk->map;
    bool is_reached = true;
    for (uint32_t at = walk->start; at < walk->end;) {
        struct instruction instruction = code_decode(map, at);
        is_reached |= map->facts[at] & ARRIVALS;
        if (!is_reached && instruction.flow == FLOW_CALL)
            map->facts[at] |= BYTE_PINNED | BYTE_ROOT;
        if (!(instruction.traits & TRAIT_PADDING))
            is_reached = instruction_falls_through(instruction);
        at += instruction.length;
    }
}

static void walk_roots(struct walk *walk)
{
    struct code_map *map = walk->map;
    bool has_labels =
        map->function_facts[walk->function] & (FUNCTION_JUMPS_INDIRECTLY | FUNCTION_COLD);
    for (uint32_t at = walk->start;
         (at = code_find(map, at, walk->end, BYTE_PINNED | BYTE_ROOT | BYTE_CROSSED)) < walk->end;
         at++) {
        unsigned facts = map->facts[at];
        bool is_label = has_labels && code_is_swept(map, at) && !(facts & BYTE_DATA);
        if (!is_label && !(facts & (BYTE_ROOT | BYTE_CROSSED)))
            continue;
        walk_from(walk, at);
        while (walk->pending.count)
            walk_from(walk, walk->pending.items[--walk->pending.count]);
    }
}

/* Returns where the padding ends. */
static uint32_t mark_padding(struct code_map *map, uint32_t at)
{
    while (at < map->size) {
        struct instruction instruction = code_decode(map, at);
        if (!(instruction.traits & TRAIT_PADDING))
            break;
        for (uint32_t i = at; i < at + instruction.length; i++)
            if (map->facts[i] & (ARRIVALS | BYTE_CODE | BYTE_DATA))
                return at;
        for (uint32_t end = at + instruction.length; at < end; at++)
            map->facts[at] |= BYTE_DEAD;
    }
    return at;
}

/* Code that nothing known reaches, in a function with an indirect jump, has an unknown table. */
static bool has_unknown_targets(struct walk *walk, uint32_t at, uint32_t *end)
{
    struct code_map *map = walk->map;
    bool is_code = true;
    bool has_exit = false;
    bool has_label = false;
    while (at < walk->end && !(map->facts[at] & BYTE_CODE)) {
        struct instruction instruction = code_decode(map, at);
        is_code &= !(map->facts[at] & BYTE_DATA) && instruction.flow != FLOW_INVALID;
        has_exit |= instruction.flow == FLOW_RETURN;
        has_label |= map->facts[at] & BYTE_PINNED;
        do
            at++;
        while (at < walk->end && !code_is_swept(map, at) && !(map->facts[at] & BYTE_CODE));
    }
    *end = at;
    uint16_t *facts = &map->function_facts[walk->function];
    bool has_table = is_code && (*facts & FUNCTION_JUMPS_INDIRECTLY);
    /* Another function may jump to a label that this one handed out, as __builtin_longjmp does. */
    if (has_exit && (has_table || (is_code && has_label && (*facts & FUNCTION_TAKES_LABELS))))
        *facts |= FUNCTION_HIDES_EXITS;
    return has_table;
}

/* Returns whether control can arrive anywhere in the function. */
static bool examine_gaps(struct walk *walk)
{
    struct code_map *map = walk->map;
    unsigned facts = map->function_facts[walk->function];
    bool opaque = (facts & FUNCTION_JUMPS_INDIRECTLY) && (facts & FUNCTION_TAKES_LABELS) &&
                  !(facts & FUNCTION_HAS_TABLE);
    for (uint32_t at = walk->start; at < walk->end;) {
        if (!(map->facts[at] & BYTE_CODE)) {
            opaque |= has_unknown_targets(walk, at, &at);
            continue;
        }
        struct instruction instruction = code_decode(map, at);
        at += instruction.length;
        if (!instruction_falls_through(instruction) ||
            (at == walk->end && instruction_is_call(instruction)))
            at = mark_padding(map, at);
    }
    return opaque;
}

void code_map_trace(struct code_map *map, uint32_t function)
{
    if (map->function_facts[function] & (FUNCTION_TRACED | FUNCTION_UNTOUCHABLE))
        return;
    map->function_facts[function] |= FUNCTION_TRACED;
    struct walk walk = {
        .map = map,
        .function = function,
        .start = function_start(map, function),
        .end = function_end(map, function),
    };
    if (map->language->resumes_at_any_call)
        root_unreached_calls(&walk);
    walk_roots(&walk);
    VECTOR_FREE(&walk.pending);
    bool opaque = examine_gaps(&walk) || (map->function_facts[function] & FUNCTION_UNDECODABLE);
    for (uint32_t at = walk.start; opaque && at < walk.end; at++)
        if (map->facts[at] & BYTE_CODE)
            map->facts[at] |= BYTE_PINNED;
}
