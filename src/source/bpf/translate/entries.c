/* The instructions that read, assign, delete and add to the entries of maps. */
#include "source/bpf/translate/translator.h"

#include <errno.h>

enum {
    EXCHANGE_TRIES = 8
};

struct entry {
    enum ebpf_reference reference;
    struct ebpf_map_shape shape;
    const struct script_map *map; /* NULL for MAP_OF_CALLS */
    struct area key;
};

struct ebpf_map_shape ebpf_shape_of(const struct script_map *map)
{
    const uint32_t key_words = map->key ? script_flat_words(map->key) : 0;
    const bool is_array = !map->is_mirrored && !key_words && !map->has_bars;
    const bool has_head = !map->is_mirrored || !key_words || map->has_bars;
    return (struct ebpf_map_shape){is_array, has_head, key_words,
                                   map->kind != MAP_PLAIN ? 2
                                   : map->value           ? script_flat_words(map->value)
                                                          : 1};
}

enum script_opcode entry_opcode(const struct script_instruction *instruction)
{
    const enum script_opcode opcode = instruction->opcode;
    if (opcode >= SCRIPT_CALL_LOAD && opcode <= SCRIPT_CALL_DELETE)
        return opcode - SCRIPT_CALL_LOAD + SCRIPT_MAP_LOAD;
    if (opcode == SCRIPT_CACHE_ADD)
        return SCRIPT_MAP_ADD;
    return opcode >= SCRIPT_MAP_LOAD && opcode <= SCRIPT_MAP_ADD ? opcode : SCRIPT_END;
}

static struct entry entry_of(const struct translator *t, const struct script_instruction *now)
{
    const struct script_map *map = script_map_numbered(t->request->script, now->map);
    if (!map)
        return (struct entry){REFERENCE_CALLS, .shape = {.key_words = CALL_KEY_WORDS}};
    return (struct entry){REFERENCE_FIRST_MAP + map->number % MAP_IS_PRIVATE - HIDDEN_MAP_COUNT,
                          ebpf_shape_of(map), .map = map};
}

uint32_t key_area_words(const struct translator *t, const struct script_instruction *instruction)
{
    if (!entry_opcode(instruction))
        return 0;
    return entry_of(t, instruction).shape.has_head ? 1 + instruction->c : 1;
}

/* A key without a head is used where it is, unless it is in a register. */
static void put_key(struct translator *t, struct entry *entry)
{
    const struct script_instruction *now = t->now;
    const bool has_bar = entry_opcode(now) == SCRIPT_MAP_ADD && now->small == ADD_TO_BAR;
    if (!entry->shape.has_head && is_in_frame(now->a)) {
        entry->key = area_of(t, now->a);
        return;
    }
    entry->key = t->key;
    if (has_bar) {
        take_slot(t, R2, now->b);
        OPERATE_WITH(t, BPF_LSH, R2, 1);
    }
    if (entry->shape.has_head) {
        if (entry->map->is_mirrored)
            OPERATE_WITH(t, BPF_MOV, R1, 0);
        else if (is_generated(t))
            LOAD_WORD(t, R1, t->side.base, t->side.offset);
        else
            LOAD_WORD(t, R1, R_CONTROL, CONTROL(side));
        if (has_bar)
            OPERATE(t, BPF_OR, R1, R2);
        STORE_WORD(t, t->key.base, t->key.offset, R1);
    }
    put_slots(t, area_after(t->key, entry->shape.has_head ? WORD : 0), now->a, now->c);
}

static void call_on(struct translator *t, const struct entry *entry, enum bpf_func_id helper)
{
    put_reference(t, R1, entry->reference);
    put_address(t, R2, entry->key);
    put_call(t, helper);
}

static void load(struct translator *t, const struct entry *entry)
{
    const struct area to = area_of(t, t->now->to);
    const uint64_t mask = entry->map ? ebpf_extreme_mask(entry->map->kind) : 0;
    call_on(t, entry, BPF_FUNC_map_lookup_elem);
    size_t is_missing = put_jump_if(t, BPF_JEQ, R0, 0);
    if (t->now->number == 1) {
        LOAD_WORD(t, R0, R0, 0);
        land_here(t, is_missing);
        return give_result(t);
    }
    put_copy(t, to, (struct area){R0, 0}, t->now->number);
    size_t is_empty = 0;
    if (mask) {
        LOAD_WORD(t, R2, to.base, to.offset);
        is_empty = put_jump_if(t, BPF_JEQ, R2, 0);
        put_number(t, R2, mask);
        OPERATE(t, BPF_XOR, R1, R2);
        STORE_WORD(t, to.base, to.offset + WORD, R1);
    }
    size_t is_done = put_jump(t);
    land_here(t, is_missing);
    if (mask)
        land_here(t, is_empty);
    put_zeros(t, to, t->now->number);
    land_here(t, is_done);
}

static void store(struct translator *t, const struct entry *entry)
{
    if (!is_in_frame(t->now->b))
        put_slots(t, t->spare, t->now->b, 1);
    put_address(t, R3, is_in_frame(t->now->b) ? area_of(t, t->now->b) : t->spare);
    OPERATE_WITH(t, BPF_MOV, R4, BPF_ANY);
    call_on(t, entry, BPF_FUNC_map_update_elem);
    put_trouble_if(t, BPF_JNE, R0, 0, TROUBLE_FULL_MAP);
}

/* R0 becomes 1 if it meets the condition against 0, and else 0. */
static void put_truth(struct translator *t, unsigned condition)
{
    OPERATE(t, BPF_MOV, R1, R0);
    OPERATE_WITH(t, BPF_MOV, R0, 1);
    size_t is_true = put_jump_if(t, condition, R1, 0);
    OPERATE_WITH(t, BPF_MOV, R0, 0);
    land_here(t, is_true);
}

/* The errors that a helper gives are negative, so and-ing them leaves 0 only if one call found a
 * bar. */
static void delete_bars(struct translator *t, const struct entry *entry)
{
    STORE_NUMBER(t, t->spare.base, t->spare.offset, -1);
    OPERATE_WITH(t, BPF_MOV, R_KEPT, 0);
    size_t top = t->out->instructions.count;
    STORE_WORD(t, entry->key.base, entry->key.offset, R_KEPT);
    call_on(t, entry, BPF_FUNC_map_delete_elem);
    LOAD_WORD(t, R1, t->spare.base, t->spare.offset);
    OPERATE(t, BPF_AND, R0, R1);
    STORE_WORD(t, t->spare.base, t->spare.offset, R0);
    OPERATE_WITH(t, BPF_ADD, R_KEPT, 2);
    land_at(t, put_jump_if(t, BPF_JLT, R_KEPT, (int32_t)t->now->number * 2), top);
}

static void add_word(struct translator *t, bool is_atomic, int64_t offset, unsigned from)
{
    if (is_atomic)
        return ATOMICALLY(t, BPF_ADD, R0, offset, from);
    LOAD_WORD(t, R2, R0, offset);
    OPERATE(t, BPF_ADD, R2, from);
    STORE_WORD(t, R0, offset, R2);
}

/* Raises the entry's second word to R_KEPT. */
static void raise_extreme(struct translator *t, const struct entry *entry, bool is_atomic)
{
    put_number(t, R1, ebpf_extreme_mask(entry->map->kind));
    OPERATE(t, BPF_XOR, R_KEPT, R1);
    OPERATE(t, BPF_MOV, R3, R0);
    size_t exits[EXCHANGE_TRIES + 1], count = 0;
    for (;;) {
        LOAD_WORD(t, R0, R3, WORD);
        exits[count++] = put_jump_on(t, BPF_JGE, R0, R_KEPT);
        if (!is_atomic || count > EXCHANGE_TRIES)
            break;
        ATOMICALLY(t, BPF_CMPXCHG, R3, WORD, R_KEPT);
    }
    STORE_WORD(t, R3, WORD, R_KEPT);
    while (count)
        land_here(t, exits[--count]);
    OPERATE(t, BPF_MOV, R0, R3);
}

static void insert_zeros(struct translator *t, const struct entry *entry)
{
    put_address(t, R3, (struct area){R_CONTROL, CONTROL(zeros)});
    OPERATE_WITH(t, BPF_MOV, R4, BPF_NOEXIST);
    call_on(t, entry, BPF_FUNC_map_update_elem);
}

/* R0 becomes the new entry, or 0. */
static void insert(struct translator *t, const struct entry *entry)
{
    struct entry reserve = *entry;
    reserve.reference |= REFERENCE_RESERVE;
    if (is_generated(t)) {
        OPERATE_WITH(t, BPF_MOV, R1, 1);
        ATOMICALLY(t, BPF_ADD, R_CONTROL, CONTROL(new_keys), R1);
    }
    insert_zeros(t, entry);
    if (entry->map->is_mirrored)
        return call_on(t, entry, BPF_FUNC_map_lookup_elem);
    /* Some kernels leave the upper half of the result clear. */
    OPERATE_WITH(t, BPF_LSH, R0, 32);
    OPERATE_WITH(t, BPF_ARSH, R0, 32);
    size_t had_memory = put_jump_if(t, BPF_JNE, R0, -ENOMEM);
    insert_zeros(t, &reserve);
    call_on(t, &reserve, BPF_FUNC_map_lookup_elem);
    size_t is_done = put_jump(t);
    land_here(t, had_memory);
    call_on(t, entry, BPF_FUNC_map_lookup_elem);
    land_here(t, is_done);
}

static void add(struct translator *t, const struct entry *entry)
{
    const enum script_addition addition = t->now->small;
    const bool is_atomic = entry->map->is_mirrored || t->request->may_nest;
    call_on(t, entry, BPF_FUNC_map_lookup_elem);
    if (!entry->shape.is_array) {
        size_t is_there = put_jump_if(t, BPF_JNE, R0, 0);
        insert(t, entry);
        put_trouble_if(t, BPF_JEQ, R0, 0, TROUBLE_FULL_MAP);
        land_here(t, is_there);
    }
    size_t has_no_room = put_jump_if(t, BPF_JEQ, R0, 0);
    if (addition == ADD_SUM)
        add_word(t, is_atomic, entry->shape.value_words > 1 ? WORD : 0, R_KEPT);
    else if (addition == ADD_MIN || addition == ADD_MAX)
        raise_extreme(t, entry, is_atomic);
    else if (addition > ADD_TO_BAR)
        refuse_instruction(t, "has no real numbers");
    if (entry->shape.value_words > 1) {
        OPERATE_WITH(t, BPF_MOV, R1, 1);
        add_word(t, is_atomic, 0, R1);
    }
    land_here(t, has_no_room);
}

void translate_entry(struct translator *t)
{
    const enum script_opcode opcode = entry_opcode(t->now);
    struct entry entry = entry_of(t, t->now);
    if (!entry.map)
        t->out->call_words = MAX(t->out->call_words, (uint32_t)t->now->number);
    if (opcode == SCRIPT_MAP_ADD && t->now->small > ADD_TO_BAR)
        take_slot(t, R_KEPT, t->now->b);
    put_key(t, &entry);
    if (opcode == SCRIPT_MAP_LOAD)
        return load(t, &entry);
    if (opcode == SCRIPT_MAP_STORE)
        return store(t, &entry);
    if (opcode == SCRIPT_MAP_ADD)
        return add(t, &entry);
    if (opcode == SCRIPT_MAP_DELETE && entry.map && entry.map->has_bars)
        delete_bars(t, &entry);
    else
        call_on(t, &entry,
                opcode == SCRIPT_MAP_HAS ? BPF_FUNC_map_lookup_elem : BPF_FUNC_map_delete_elem);
    if (is_dead_from(t, t->at + 1, t->now->to))
        return;
    put_truth(t, opcode == SCRIPT_MAP_HAS ? BPF_JNE : BPF_JEQ);
    give_result(t);
}
