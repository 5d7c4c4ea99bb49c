/* The functions that have the controller do something: print, clear a map, end the run. */
#include "script/compile/compiler.h"
#include "script/format.h"

enum {
    MOST_JOINED = 30
};

static uint32_t add_action(struct clause_compiler *c, struct script_action action)
{
    return c->is_trial ? 0 : stable_append(&c->script->actions, &action, sizeof action);
}

static struct term act(struct clause_compiler *c, struct script_action action,
                       const struct term *arguments, size_t count)
{
    const struct script_type **types = pool_allocate(&c->scratch, count * sizeof(void *));
    for (size_t i = 0; i < count; i++)
        types[i] = arguments[i].type;
    action.arguments = script_tuple(c->pool, types, count);
    struct packed pack = pack_terms(c, arguments, count, true);
    EMIT(c, SCRIPT_ACT, action.map != NULL, .a = pack.slot, .c = c->is_in_kernel ? pack.words : 0,
         .number = add_action(c, action));
    return void_term();
}

static struct term compile_argument(struct clause_compiler *c, const struct node *node,
                                    enum conversion_kind kind)
{
    static const char *const wanted[] = {"an integer", "a number", "a string", "a buffer"};
    if (kind == CONVERSION_TEXT)
        expect_string(c, node);
    struct term term = kind == CONVERSION_TEXT ? compile_kept(c, node) : compile_value(c, node);
    term = kind < CONVERSION_TEXT ? as_number(term) : term;
    if (kind == CONVERSION_TEXT && is_char_pointer(term))
        term = read_text(c, term.ir, NULL, c->script->string_size - 1, READ_UP_TO_NUL);
    const struct script_type *type = term.type;
    if (!KNOWN(term))
        return kind >= CONVERSION_TEXT ? empty_text(c, KIND_STRING) : zero_term(c, SCRIPT_INT64);
    bool fits = kind == CONVERSION_INTEGER ? script_is_whole_number(type)
                : kind == CONVERSION_REAL  ? script_is_number(type)
                : kind == CONVERSION_TEXT  ? !script_is_number(type) || type->enumerators
                                           : script_is_text(type);
    if (!fits) {
        bool was_right = !c->error && kind == CONVERSION_TEXT && script_is_whole_number(type);
        mistake(c, node, "the format asks for %s here, and this is %s", wanted[kind],
                script_type_name(&c->scratch, type));
        add_hint(c, was_right, "str(POINTER) reads the string at an address.");
    }
    /* The conversion decides whether an enum is shown by its name. */
    if (type->enumerators) {
        struct script_type *shown = pool_copy(c->pool, type, sizeof *type);
        shown->is_from_args = kind != CONVERSION_TEXT;
        term.type = shown;
    }
    return term;
}

struct term compile_formatted(struct clause_compiler *c, const struct node *call)
{
    const char *format = compile_literal(c, call->children[0]);
    SCOPED_FREE conversion_list conversions = {0};
    SCOPED_FREE char *problem = format ? format_check(format, &conversions) : NULL;
    if (!format || problem)
        return mistake(c, call->children[0], "%s", problem ? problem : "");
    if (conversions.count != call->count - 1)
        return mistake(c, call, "the format takes %zu value%s, and is given %u", conversions.count,
                       conversions.count == 1 ? "" : "s", call->count - 1);
    struct term *arguments = pool_allocate(&c->scratch, conversions.count * sizeof *arguments);
    for (size_t i = 0; i < conversions.count; i++)
        arguments[i] = compile_argument(c, call->children[i + 1], conversions.items[i]);
    enum action_kind kind = call->text[0] == 'p'   ? ACTION_PRINTF
                            : call->text[0] == 's' ? ACTION_SYSTEM
                                                   : ACTION_CAT;
    return act(c, (struct script_action){kind, .format = format}, arguments, conversions.count);
}

static bool is_whole_map(const struct node *node)
{
    return node->kind == NODE_MAP && !node->count;
}

struct term compile_print(struct clause_compiler *c, const struct node *call)
{
    const struct node *node = call->children[0];
    if (is_whole_map(node))
        return compile_map_action(c, call);
    if (call->count > 1)
        return mistake(c, call->children[1], "only a whole map is printed with a top or a divisor");
    uint32_t pack;
    struct term term = compile_term(c, node);
    const struct shape *shape = read_library_value(c, term, &pack);
    if (shape) {
        struct script_action action = {ACTION_PRINT_FETCHED, .shape = shape};
        EMIT(c, SCRIPT_ACT, .a = pack, .number = add_action(c, action));
        return void_term();
    }
    struct span outer = c->span;
    c->span = node->span;
    term = as_kept(c, read_value(c, node, term));
    c->span = outer;
    term = KNOWN(term) ? term : zero_term(c, SCRIPT_INT64);
    return act(c, (struct script_action){.kind = ACTION_PRINT}, &term, 1);
}

struct term compile_map_action(struct clause_compiler *c, const struct node *call)
{
    const struct node *node = call->children[0];
    if (!is_whole_map(node))
        return mistake(c, node, "%s takes a whole map; delete removes one key", call->text);
    struct term numbers[2];
    for (uint32_t i = 0; i < 2; i++)
        numbers[i] = term_of(SCRIPT_UINT64, i + 1 < call->count
                                                ? compile_whole_number(c, call->children[i + 1]).ir
                                                : number_of(c, 0));
    enum action_kind kind = call->text[0] == 'p'   ? ACTION_PRINT_MAP
                            : call->text[0] == 'c' ? ACTION_CLEAR
                                                   : ACTION_ZERO;
    return act(c, (struct script_action){kind, .map = script_map_named(c->script, node->text)},
               numbers, 2);
}

struct term compile_time(struct clause_compiler *c, const struct node *call)
{
    const char *format = call->count ? compile_literal(c, call->children[0]) : "%H:%M:%S\n";
    struct term now = term_of(SCRIPT_UINT64, fact_of(c, FACT_TIME));
    return act(c, (struct script_action){ACTION_TIME, .format = format}, &now, 1);
}

struct term compile_strftime(struct clause_compiler *c, const struct node *call)
{
    struct script_action action = {ACTION_TIME, .format = compile_literal(c, call->children[0])};
    uint32_t slot = new_slots(c, 2);
    lower_into(c, compile_whole_number(c, call->children[1]).ir, slot);
    /* Equal formats must make equal keys, wherever they stand. */
    uint64_t key = action.format ? hash_bytes(action.format, strlen(action.format)) : 0;
    uint64_t number = map_get(&c->script->time_formats, key);
    if (!number && !c->is_trial && !c->error)
        map_put(&c->script->time_formats, key, number = add_action(c, action));
    EMIT(c, SCRIPT_CONSTANT, .to = slot + WORD_SIZE, .number = number);
    return term_in(c, script_type_of(KIND_TIME), slot);
}

struct term compile_join(struct clause_compiler *c, const struct node *call)
{
    struct pool *pool = &c->scratch;
    const struct ir *list = address_of(c, compile_term(c, call->children[0]));
    const char *separator = call->count > 1 ? compile_literal(c, call->children[1]) : " ";
    if (!list)
        return mistake(c, call->children[0], "join takes an array of pointers to strings");
    uint32_t action = add_action(c, (struct script_action){ACTION_JOIN, .format = separator});
    if (c->is_in_kernel) {
        EMIT(c, SCRIPT_JOIN, .a = lower(c, list), .c = MOST_JOINED, .number = action);
        return void_term();
    }
    uint32_t pack = new_slots(c, 1 + (uint64_t)MOST_JOINED * SCRIPT_TEXT_WORDS);
    uint32_t at = new_slots(c, 1);
    lower_into(c, list, at);
    const struct ir *end = settle_number(
        c, ir_with(pool, FETCH_ADD, slot_value(c, at), (uint64_t)MOST_JOINED * WORD_SIZE));
    size_t top = EMIT(c, SCRIPT_CONSTANT, .to = pack) + 1;
    const struct ir *string = settle_number(c, ir_load(pool, slot_value(c, at), WORD_SIZE, false));
    size_t at_null = emit_jump_if(c, string, false);
    size_t at_limit = emit_jump_if(c, ir_binary(pool, FETCH_EQUAL, slot_value(c, at), end), true);
    EMIT(c, SCRIPT_PACK, .to = pack,
         .a = read_text(c, string, NULL, SCRIPT_MAX_TEXT, READ_UP_TO_NUL).slot,
         .number = SCRIPT_VARIABLE_SIZE);
    EMIT(c, SCRIPT_OPERATE_CONSTANT, FETCH_ADD, .to = at, .a = at, .number = WORD_SIZE);
    EMIT(c, SCRIPT_JUMP, .number = top);
    land(c, at_limit);
    EMIT(c, SCRIPT_TROUBLE, TROUBLE_CUT, .to = at);
    land(c, at_null);
    EMIT(c, SCRIPT_ACT, .a = pack, .number = action);
    return void_term();
}

struct term compile_exit(struct clause_compiler *c, const struct node *call)
{
    EMIT(c, SCRIPT_EXIT,
         .a = lower(c,
                    call->count ? compile_whole_number(c, call->children[0]).ir : number_of(c, 0)));
    return void_term();
}
