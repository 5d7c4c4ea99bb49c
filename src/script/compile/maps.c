/* Reading, assigning and adding to maps. A map has the types of the first use that tells them. */

#include "script/compile/compiler.h"

/* One entry, as an instruction names it. */
struct entry {
    struct script_map *map;
    const struct node *node;
    struct packed key;
    bool is_known; /* its key has a type */
};

static struct script_map *map_of(struct clause_compiler *c, const struct node *node)
{
    return script_map_named(c->script, node->text);
}

static struct term conflict(struct clause_compiler *c, const struct node *node, const char *what,
                            const struct script_type *given, const struct script_type *known)
{
    bool was_right = !c->error;
    mistake(c, node, "%s has %s as its %s elsewhere, but here %s", node->text,
            script_type_name(&c->scratch, known), what, script_type_name(&c->scratch, given));
    if (map_of(c, node)->is_value_guessed && known == map_of(c, node)->value)
        add_hint(c, was_right,
                 "That was a guess, since a probe that reads it was armed first. Put this clause "
                 "before that one, or give the map a first value in BEGIN.");
    else if (given->kind == KIND_REAL && known->kind == KIND_INTEGER)
        add_hint(c, was_right, "Give it a real number from the start, such as 0.0.");
    return keep_error(c, NULL);
}

static void learn(struct clause_compiler *c, const struct script_type *_Atomic *place,
                  const struct script_type *type)
{
    *place = type;
    c->has_learned = true;
}

/* A map of the kernel's has room for the longest text that any clause gives it. */
static void make_room(struct clause_compiler *c, const struct script_map *map,
                      const struct script_type *_Atomic *place, const struct script_type *given)
{
    if (!map->is_in_kernel || !*place || c->script->has_fixed_sizes ||
        !(c->is_in_kernel || map->is_mirrored))
        return;
    const struct script_type *wider = script_widest(c->pool, *place, given);
    if (wider != *place)
        learn(c, place, wider);
}

static void check_key(struct clause_compiler *c, const struct node *node, struct term *parts,
                      uint32_t count)
{
    const struct script_type *key = map_of(c, node)->key;
    if (count != key->count)
        mistake(c, node, "%s has a key of %u part%s elsewhere, but here of %u", node->text,
                key->count, key->count == 1 ? "" : "s", count);
    for (uint32_t i = 0; i < count && !c->error; i++) {
        if (script_type_fits(parts[i].type, key->members[i]))
            parts[i] = convert(c, parts[i], key->members[i]);
        else
            conflict(c, node, "key", parts[i].type, key->members[i]);
    }
}

static bool uses_own_entry(const struct clause_compiler *c, const struct script_map *map)
{
    return map->is_by_thread && c->is_in_target && map->value && !map->value->has_texts;
}

/* @m[(a, b)] is the same entry as @m[a, b]. */
static struct entry find_entry(struct clause_compiler *c, const struct node *node,
                               const struct node *const *nodes, uint32_t count)
{
    struct entry entry = {map_of(c, node), node, .is_known = true};
    if (uses_own_entry(c, entry.map) && entry.map->key && entry.map->key->count == 1 &&
        entry.map->key->members[0]->kind == KIND_INTEGER)
        return entry;
    struct term *parts = pool_allocate(&c->scratch, count * sizeof *parts);
    for (uint32_t i = 0; i < count; i++)
        parts[i] = compile_kept(c, nodes[i]);
    if (count == 1 && parts->type->kind == KIND_TUPLE) {
        struct term tuple = *parts;
        count = tuple.type->count;
        parts = pool_allocate(&c->scratch, count * sizeof *parts);
        for (uint32_t i = 0; i < count; i++)
            parts[i] = member_of(c, tuple, i);
    }
    const struct script_type **types = pool_allocate(&c->scratch, count * sizeof(void *));
    for (uint32_t i = 0; i < count; i++)
        types[i] = parts[i].type;
    const struct script_type *type = script_tuple(c->pool, types, count);
    if (!entry.map->key && script_is_known(type))
        learn(c, &entry.map->key, type);
    make_room(c, entry.map, &entry.map->key, type);
    entry.is_known = entry.map->key && (script_is_known(type) || count == entry.map->key->count);
    if (entry.is_known)
        check_key(c, node, parts, count);
    entry.key = pack_terms(c, parts, entry.is_known ? count : 0, false);
    return entry;
}

static struct entry entry_of(struct clause_compiler *c, const struct node *node)
{
    return find_entry(c, node, node->children, node->count);
}

/* `opcode` is one of those for a map in a store. */
static uint32_t emit_on(struct clause_compiler *c, const struct entry *entry,
                        enum script_opcode opcode, struct script_instruction instruction)
{
    const struct script_map *map = entry->map;
    instruction.opcode = opcode;
    instruction.map = map->number;
    instruction.a = entry->key.slot;
    instruction.c = entry->key.words;
    if (uses_own_entry(c, map)) {
        instruction.opcode = opcode - SCRIPT_MAP_LOAD + SCRIPT_OWN_LOAD;
        instruction.small = map->own_index;
        instruction.number = map->value->words;
    }
    emit(c, instruction);
    return instruction.to;
}

#define EMIT_ON(c, entry, opcode, ...) \
    emit_on(c, entry, opcode, (struct script_instruction){__VA_ARGS__})

/* A probe cannot wait for another one to tell the type of a map, since it is compiled only once. */
static void guess_value(struct clause_compiler *c, struct script_map *map,
                        const struct script_type *type)
{
    if (map->value || !c->is_in_target || c->is_trial)
        return;
    learn(c, &map->value, type);
    map->is_value_guessed = true;
}

void expect_string(struct clause_compiler *c, const struct node *node)
{
    if (node->kind == NODE_MAP && map_of(c, node)->kind == MAP_PLAIN)
        guess_value(c, map_of(c, node), script_type_of(KIND_STRING));
}

static const struct script_type *type_to_read(struct clause_compiler *c, struct script_map *map)
{
    guess_value(c, map, SCRIPT_INT64);
    return map->value ? map->value
                      : script_type_of(map->awaits_value ? KIND_AWAITED : KIND_UNKNOWN);
}

/* What the two words of an entry that adds things up come to. */
static struct term total_of(struct clause_compiler *c, const struct node *node,
                            const struct script_map *map, uint32_t cell)
{
    struct term count = term_in(c, SCRIPT_INT64, cell);
    struct term value = term_in(c, map->value, cell + WORD_SIZE);
    if (script_value_bias(map))
        value.ir = ir_select(&c->scratch, count.ir,
                             ir_with(&c->scratch, FETCH_XOR, value.ir, script_value_bias(map)),
                             number_of(c, 0));
    if (map->kind != MAP_AVG)
        return map->kind == MAP_COUNT ? count : value;
    count.ir = ir_select(&c->scratch, count.ir, count.ir, number_of(c, 1));
    return apply_binary(c, node, OPERATION_DIVIDE, value, count);
}

static bool has_one_value(struct clause_compiler *c, const struct node *node)
{
    if (map_of(c, node)->kind >= MAP_STATS)
        mistake(c, node, "%s has no one value for a key, so it can only be printed", node->text);
    return !c->error;
}

static struct term read_entry(struct clause_compiler *c, const struct entry *entry)
{
    const struct script_map *map = entry->map;
    const struct script_type *type = type_to_read(c, entry->map);
    if (!has_one_value(c, entry->node) || !script_is_known(type) || !entry->is_known)
        return zero_term(c, type);
    if (map->kind != MAP_PLAIN)
        return total_of(c, entry->node, map,
                        EMIT_ON(c, entry, SCRIPT_MAP_LOAD, .to = new_slots(c, 2), .number = 2));
    if (c->is_in_kernel && type->has_texts) {
        uint32_t words = script_flat_words(type), pack = new_slots(c, 1 + words);
        EMIT_ON(c, entry, SCRIPT_MAP_LOAD, .to = pack + WORD_SIZE, .number = words);
        return type->kind == KIND_STRING ? term_in(c, type, pack) : unpack_term(c, type, pack);
    }
    uint32_t slot =
        EMIT_ON(c, entry, SCRIPT_MAP_LOAD, .to = new_slots(c, type->words + type->has_texts),
                .number = type->has_texts ? SCRIPT_VARIABLE_SIZE : type->words, .b = type->words);
    return type->has_texts ? unpack_term(c, type, slot) : term_in(c, type, slot);
}

struct term compile_map_read(struct clause_compiler *c, const struct node *node)
{
    type_to_read(c, map_of(c, node));
    struct entry entry = entry_of(c, node);
    return read_entry(c, &entry);
}

/* Gives the value as the map keeps it; unknown if nothing can be kept. */
static struct term fit_value(struct clause_compiler *c, const struct node *node, struct term value)
{
    struct script_map *map = map_of(c, node);
    if (value.type->kind == KIND_AWAITED && !map->awaits_value)
        c->has_learned = map->awaits_value = true;
    bool becomes_real = c->is_trial && !map->is_value_fixed && value.type->kind == KIND_REAL &&
                        map->value && map->value->kind == KIND_INTEGER;
    if (KNOWN(value) && (!map->value || becomes_real))
        learn(c, &map->value,
              value.type->kind == KIND_INTEGER && !value.type->enumerators
                  ? script_integer(WORD_SIZE, value.type->is_signed)
                  : value.type);
    if (!map->value)
        return value;
    make_room(c, map, &map->value, value.type);
    if (!script_type_fits(value.type, map->value))
        return conflict(c, node, "value", value.type, map->value);
    return convert(c, value, map->value);
}

static bool can_write(struct clause_compiler *c, const struct entry *entry, struct term value)
{
    if (entry->is_known && KNOWN(value))
        return true;
    EMIT(c, SCRIPT_TROUBLE, TROUBLE_UNAVAILABLE, .to = new_slots(c, 1));
    return false;
}

static void write_entry(struct clause_compiler *c, const struct entry *entry, struct term value)
{
    if (!can_write(c, entry, value))
        return;
    struct packed packed = pack_terms(c, &value, 1, false);
    EMIT_ON(c, entry, SCRIPT_MAP_STORE, .b = packed.slot, .number = packed.words);
}

static void add_to_entry(struct clause_compiler *c, const struct node *node,
                         enum script_addition addition, struct term value)
{
    struct entry entry = entry_of(c, node);
    if (!can_write(c, &entry, value))
        return;
    EMIT(c, entry.map->is_cached && c->is_in_target ? SCRIPT_CACHE_ADD : SCRIPT_MAP_ADD, addition,
         entry.map->number, .a = entry.key.slot, .c = entry.key.words,
         .b = addition == ADD_NOTHING ? entry.key.slot : lower(c, value.ir),
         .number = entry.map->kind == MAP_PLAIN ? 1 : 2);
}

static void compile_addition(struct clause_compiler *c, const struct node *node,
                             const struct node *call)
{
    struct script_map *map = map_of(c, node);
    uint32_t least = map->kind == MAP_COUNT ? 0 : map->kind == MAP_LHIST ? 4 : 1;
    if (call->count < least || call->count > least + (map->kind == MAP_HIST)) {
        mistake(c, call, "%s takes %u argument%s", call->text, least, least == 1 ? "" : "s");
        return;
    }
    struct term value =
        least ? as_number(compile_value(c, call->children[0])) : zero_term(c, SCRIPT_UINT64);
    if (KNOWN(value) && !script_is_number(value.type))
        value = mistake(c, call->children[0], "%s takes a number, and this is %s", call->text,
                        script_type_name(&c->scratch, value.type));
    if (map->kind == MAP_COUNT) {
        add_to_entry(c, node, ADD_NOTHING, fit_value(c, node, value));
    } else if (map->kind < MAP_HIST) {
        /* As in bpftrace, a register is unsigned only in a sum. A variable's own type holds in all.
         */
        if (script_is_whole_number(value.type))
            value.type =
                script_integer(WORD_SIZE, value.type != &script_own_uint64 &&
                                              (value.type->is_signed || map->kind != MAP_SUM));
        else if (value.type->kind == KIND_REAL && map->kind != MAP_MIN && map->kind != MAP_MAX)
            value.type = script_type_of(KIND_REAL);
        value = fit_value(c, node, value);
        if (KNOWN(value) && script_value_bias(map))
            value.ir = ir_with(&c->scratch, FETCH_XOR, value.ir, script_value_bias(map));
        add_to_entry(c, node, script_addition_for(map->kind, value.type), value);
    } else if (read_bars(c, call, map)) {
        add_to_entry(c, node, ADD_TO_BAR,
                     fit_value(c, node, term_of(SCRIPT_UINT64, bar_of(c, map, value))));
    }
}

/* Gives the value from before if `wants_old`. */
static struct term change_entry(struct clause_compiler *c, const struct node *change,
                                struct term operand, bool wants_old, bool is_statement)
{
    const struct node *node = change->children[0];
    struct script_map *map = map_of(c, node);
    if (!map->value || operand.type->kind == KIND_REAL)
        fit_value(c, node,
                  script_is_number(operand.type) || !KNOWN(operand) ? operand
                                                                    : zero_term(c, SCRIPT_INT64));
    const struct script_type *type = type_to_read(c, map);
    bool adds = change->operation == OPERATION_ADD || change->operation == OPERATION_SUBTRACT;
    if (adds && is_statement && (c->is_in_kernel || (map->is_cached && c->is_in_target))) {
        struct term step = fit_value(
            c, node, apply_binary(c, change, change->operation, zero_term(c, type), operand));
        add_to_entry(c, node, script_addition_for(MAP_SUM, type), step);
        return void_term();
    }
    struct entry entry = entry_of(c, node);
    struct term old = read_entry(c, &entry);
    struct term value =
        fit_value(c, node, apply_binary(c, change, change->operation, old, operand));
    value.ir = value.ir ? settle_number(c, value.ir) : NULL;
    write_entry(c, &entry, value);
    return wants_old ? old : value;
}

void compile_map_assignment(struct clause_compiler *c, const struct node *node)
{
    const struct node *target = node->children[0], *source = node->children[1];
    if (node->is_compound) {
        change_entry(c, node, as_number(compile_value(c, source)), false, true);
    } else if (map_kind_of_call(source)) {
        compile_addition(c, target, source);
    } else {
        struct term value = fit_value(c, target, compile_kept(c, source));
        struct entry entry = entry_of(c, target);
        write_entry(c, &entry, value);
    }
}

struct term compile_map_step(struct clause_compiler *c, const struct node *node, bool is_statement)
{
    return change_entry(c, node, term_of(SCRIPT_INT64, number_of(c, 1)), node->is_postfix,
                        is_statement);
}

static bool is_map(struct clause_compiler *c, const struct node *call, const struct node *node)
{
    if (node->kind != NODE_MAP)
        mistake(c, node, "%s takes a map", call->text);
    return !c->error;
}

static bool has_separate_key(struct clause_compiler *c, const struct node *call)
{
    const struct node *first = call->children[0];
    if (call->count != 2 || first->kind != NODE_MAP || first->count)
        return false;
    const struct script_type *key = map_of(c, first)->key;
    return call->children[1]->kind != NODE_MAP || !key || key->count;
}

/* For (@m, key), or else for the argument at an index, which is @m[key]. */
static struct term test_entry(struct clause_compiler *c, const struct node *call, uint32_t index,
                              enum script_opcode opcode)
{
    const struct node *node = call->children[index];
    if (!is_map(c, call, node))
        return keep_error(c, NULL);
    type_to_read(c, map_of(c, node));
    struct entry entry =
        has_separate_key(c, call) ? find_entry(c, node, call->children + 1, 1) : entry_of(c, node);
    if (!entry.is_known)
        return zero_term(c, SCRIPT_UINT64);
    uint32_t slot =
        EMIT_ON(c, &entry, opcode, .to = new_slots(c, 1), .number = script_bar_count(entry.map));
    return term_in(c, SCRIPT_UINT64, slot);
}

struct term compile_delete(struct clause_compiler *c, const struct node *call)
{
    struct term result = test_entry(c, call, 0, SCRIPT_MAP_DELETE);
    for (uint32_t i = 1; i < call->count && !has_separate_key(c, call); i++)
        result = test_entry(c, call, i, SCRIPT_MAP_DELETE);
    return result;
}

struct term compile_has_key(struct clause_compiler *c, const struct node *call)
{
    return test_entry(c, call, 0, SCRIPT_MAP_HAS);
}

struct term compile_len(struct clause_compiler *c, const struct node *call)
{
    const struct node *node = call->children[0];
    if (node->kind != NODE_MAP || node->count)
        return mistake(c, node, "len takes a whole map; for a string there is strlen");
    if (map_of(c, node)->kind >= MAP_HIST)
        return mistake(c, node, "len of a histogram is not supported");
    if (c->is_in_kernel)
        return mistake(c, call, "len is not supported in the kernel; use it in interval or END");
    return term_of(SCRIPT_INT64, COMPUTE(c, SCRIPT_MAP_COUNT, map_of(c, node)->is_by_thread,
                                         .map = map_of(c, node)->number));
}

struct term compile_next_entry(struct clause_compiler *c, const struct node *node, uint32_t place,
                               size_t *jump_at_end)
{
    struct script_map *map = node->kind == NODE_MAP && !node->count ? map_of(c, node) : NULL;
    if (!map)
        mistake(c, node, "a for loop goes over a whole map, or over a range such as 0..10");
    if (c->is_in_kernel)
        mistake(c, node, "a loop over a map is not supported in the kernel; use interval or END");
    const struct script_type *type = map && has_one_value(c, node) ? type_to_read(c, map) : NULL;
    if (type && map->key && !map->key->count)
        mistake(c, node, "%s has no keys to go over", map->name);
    /* A probe is compiled only once, so its loop would never run. */
    if (type && !map->key && c->is_in_target && !c->is_trial)
        mistake(c, node,
                "the type of this map's keys is not known yet; put the clause that assigns to it "
                "before this one");
    if (c->error || !type || !map->key || !script_is_known(type)) {
        *jump_at_end = EMIT(c, SCRIPT_JUMP);
        c->is_provisional = true;
        return term_for_missing_type(c);
    }
    uint32_t words = map->kind == MAP_PLAIN ? type->words : 2;
    uint32_t key = new_slots(c, 1 + map->key->words), value = new_slots(c, 1 + words);
    *jump_at_end =
        emit_jump_if(c,
                     COMPUTE(c, SCRIPT_MAP_NEXT, .map = map->number, .a = place, .b = key,
                             .c = value, .number = (uint64_t)words << 32 | map->key->words),
                     false);
    struct term pair[] = {
        unpack_term(c, map->key->count == 1 ? map->key->members[0] : map->key, key),
        map->kind == MAP_PLAIN ? unpack_term(c, type, value)
                               : total_of(c, node, map, value + WORD_SIZE)};
    return tuple_of(c, pair, 2);
}
