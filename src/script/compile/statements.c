/* Statements, and the script's own variables. */
#include "base/nearest.h"
#include "script/compile/compiler.h"

enum {
    MOST_UNROLLED = 100
};

static bool has_step(const struct node *node)
{
    bool found = node->kind == NODE_STEP;
    for (uint32_t i = 0; i < node->count && !found; i++)
        found = node->children[i]->kind != NODE_BLOCK && has_step(node->children[i]);
    return found;
}

void note_inner_steps(struct clause_compiler *c, const struct node *node)
{
    c->has_inner_steps = has_step(node);
}

static struct script_variable *find_variable(struct clause_compiler *c, const char *name)
{
    for (size_t i = c->variables.count; i-- > 0;)
        if (strcmp(c->variables.items[i].name, name) == 0 && !c->variables.items[i].is_hidden)
            return &c->variables.items[i];
    return NULL;
}

static struct script_variable *add_variable(struct clause_compiler *c, const char *name)
{
    VECTOR_PUSH(&c->variables, (struct script_variable){.name = name});
    return VECTOR_LAST(&c->variables);
}

/* It is 0 wherever the clause may come without having assigned it. */
static void give_type(struct clause_compiler *c, struct script_variable *variable,
                      const struct script_type *type, bool may_be_unset)
{
    variable->type = type;
    variable->slot = new_lasting_slots(c, type->words);
    if (may_be_unset)
        VECTOR_PUSH(&c->preparations,
                    (struct script_instruction){SCRIPT_CLEAR, .to = variable->slot,
                                                .number = words_to_clear(c, type)});
}

struct term compile_variable(struct clause_compiler *c, const struct node *node)
{
    struct script_variable *variable = find_variable(c, node->text);
    if (variable && !variable->type)
        give_type(c, variable, SCRIPT_INT64, true);
    if (variable) {
        struct term term = term_in(c, variable->type, variable->slot);
        term.ir = term.ir && c->has_inner_steps ? settle_number(c, term.ir) : term.ir;
        return term;
    }
    struct nearest nearest = {.wanted = node->text};
    VECTOR_EACH (other, &c->variables)
        nearest_offer(&nearest, other->name);
    struct sonde_error *error = script_error(&c->script->tree, node->span,
                                             "%s has not been assigned in this clause", node->text);
    return keep_error(c, nearest_hint(&nearest, error));
}

static const struct ir *wrapped(struct clause_compiler *c, struct term term)
{
    return ir_extend(&c->scratch, term.ir, (unsigned)term.type->size * 8, term.type->is_signed);
}

static bool will_be_real(const struct clause_compiler *c, const char *name)
{
    VECTOR_EACH (each, &c->script->clauses[c->at.clause].real_variables)
        if (strcmp(*each, name) == 0)
            return true;
    return false;
}

/* After `$total = 0; $total += price;` the clause is compiled again, with $total as 0.0. */
static void start_again_with_real(struct clause_compiler *c, const char *name)
{
    if (c->error || will_be_real(c, name))
        return;
    VECTOR_PUSH(&c->script->clauses[c->at.clause].real_variables, name);
    c->must_start_again = c->has_learned = true;
}

static struct wide_variable *find_wide(struct clause_compiler *c, const char *name,
                                       const struct script_type *type)
{
    VECTOR_EACH (each, &c->script->clauses[c->at.clause].wide_variables)
        if (strcmp(each->name, name) == 0 && script_type_fits(type, each->type))
            return each;
    return NULL;
}

/* Gives the type of a new variable. In the kernel, sizes are fixed before the first assignment. */
static const struct script_type *with_room(struct clause_compiler *c, const char *name,
                                           const struct script_type *type)
{
    const struct wide_variable *wide = type->has_texts ? find_wide(c, name, type) : NULL;
    return wide ? script_widest(c->pool, type, wide->type) : type;
}

static void start_again_if_longer(struct clause_compiler *c, const struct script_variable *variable,
                                  const struct script_type *given)
{
    const struct script_type *wider = script_widest(c->pool, variable->type, given);
    if (!c->script->uses_kernel || wider == variable->type || c->error)
        return;
    struct wide_variable *wide = find_wide(c, variable->name, wider);
    if (wide)
        wide->type = script_widest(c->pool, wide->type, wider);
    else
        VECTOR_PUSH(&c->script->clauses[c->at.clause].wide_variables,
                    (struct wide_variable){variable->name, wider});
    c->must_start_again = c->has_learned = true;
}

static void assign(struct clause_compiler *c, const struct node *node, const char *name,
                   struct term value)
{
    struct script_variable *variable = find_variable(c, name);
    const struct script_type *type = variable ? variable->type : NULL;
    if (type && type->kind == KIND_STRING)
        value = as_kept(c, value);
    if (!variable || (variable->has_ended && type && !script_type_fits(value.type, type)))
        variable = add_variable(c, name);
    if (value.type->kind == KIND_INTEGER && !variable->has_fixed_size && will_be_real(c, name))
        value = convert(c, value, script_type_of(KIND_REAL));
    if (!variable->type || (!script_is_known(variable->type) && KNOWN(value)))
        give_type(c, variable, with_room(c, name, value.type),
                  c->depth > 1 || variable->type || variable->is_declared);
    type = variable->type;
    if (!script_type_fits(value.type, type)) {
        if (value.type->kind == KIND_REAL && type->kind == KIND_INTEGER &&
            !variable->has_fixed_size)
            start_again_with_real(c, name);
        mistake(c, node, "%s has been given %s, so it cannot take %s", name,
                script_type_name(&c->scratch, type), script_type_name(&c->scratch, value.type));

        return;
    }
    start_again_if_longer(c, variable, value.type);
    /* No bits are lost unless the script has said how many it is to have. */
    if (type->kind == KIND_INTEGER && value.type->size > type->size && !variable->has_fixed_size)
        type = variable->type = script_integer(WORD_SIZE, type->is_signed);
    value = convert(c, value, type);
    if (type->kind == KIND_INTEGER && variable->has_fixed_size)
        value.ir = wrapped(c, value);
    put_term(c, value, variable->slot);
}

struct term compile_step(struct clause_compiler *c, const struct node *node, bool is_statement)
{
    const struct node *target = node->children[0];
    if (target->kind == NODE_MAP)
        return compile_map_step(c, node, is_statement);
    struct term old = compile_value(c, target);
    struct term value =
        apply_binary(c, node, node->operation, old, term_of(SCRIPT_INT64, number_of(c, 1)));
    if (!KNOWN(value))
        return value;
    value.type = old.type;
    value.ir = settle_number(c, old.type->kind == KIND_INTEGER ? wrapped(c, value) : value.ir);
    assign(c, node, target->text, value);
    return node->is_postfix ? old : value;
}

static void compile_assignment(struct clause_compiler *c, const struct node *node)
{
    const struct node *target = node->children[0];
    if (target->kind == NODE_MAP)
        return compile_map_assignment(c, node);
    struct term old = node->is_compound ? compile_value(c, target) : void_term();
    struct term value = compile_value(c, node->children[1]);
    assign(c, node, target->text,
           node->is_compound ? apply_binary(c, node, node->operation, old, value) : value);
}

static void compile_let(struct clause_compiler *c, const struct node *node)
{
    bool is_string = node->type.text && strcmp(node->type.text, "string") == 0;
    const struct type *c_type = node->type.text && !is_string ? find_c_type(c, node) : NULL;
    struct term value = node->count ? compile_value(c, node->children[0]) : void_term();
    struct script_variable *variable = add_variable(c, node->text);
    variable->is_declared = true;
    if (node->type.text) {
        variable->has_fixed_size = true;
        give_type(c, variable,
                  is_string ? script_type_of(KIND_STRING)
                  : c_type  ? script_type_for(c, c_type)
                            : term_for_missing_type(c).type,
                  false);
        value = node->count ? value : zero_term(c, variable->type);
    }
    if (value.type->kind != KIND_VOID)
        assign(c, node, node->text, value);
}

static void end_variables(struct clause_compiler *c, size_t first)
{
    for (size_t i = first; i < c->variables.count; i++) {
        c->variables.items[i].has_ended = true;
        c->variables.items[i].is_hidden = c->variables.items[i].is_declared;
    }
}

static void compile_block(struct clause_compiler *c, const struct node *block)
{
    size_t outer_variables = c->variables.count;
    c->depth++;
    for (uint32_t i = 0; i < block->count && !c->error; i++)
        compile_statement(c, block->children[i]);
    c->depth--;
    end_variables(c, outer_variables);
}

static void compile_if(struct clause_compiler *c, const struct node *node)
{
    uint32_t slots = c->next_slot;
    size_t to_else = emit_jump_if(c, compile_condition(c, node->children[0]), false);
    c->next_slot = slots;
    compile_statement(c, node->children[1]);
    size_t to_end = node->count > 2 ? EMIT(c, SCRIPT_JUMP) : to_else;
    land(c, to_else);
    if (node->count > 2)
        compile_statement(c, node->children[2]);
    land(c, to_end);
}

/* The body of a loop that has its test at `top`. `counter` is a slot to count turns in, or 0. */
static void finish_loop(struct clause_compiler *c, const struct node *node, size_t top,
                        size_t way_out, uint32_t counter)
{
    struct loop loop = {0}, *outer = c->loop;
    c->loop = &loop;
    compile_statement(c, node->children[node->count - 1]);
    c->loop = outer;
    VECTOR_EACH (jump, &loop.continues)
        land(c, *jump);
    if (counter)
        EMIT(c, SCRIPT_OPERATE_CONSTANT, FETCH_ADD, .to = counter, .a = counter, .number = 1);
    EMIT(c, SCRIPT_LOOP, .number = top);
    land(c, way_out);
    VECTOR_EACH (jump, &loop.breaks)
        land(c, *jump);
    VECTOR_FREE(&loop.continues);
    VECTOR_FREE(&loop.breaks);
}

static void compile_while(struct clause_compiler *c, const struct node *node)
{
    size_t top = c->code.count;
    finish_loop(c, node, top, emit_jump_if(c, compile_condition(c, node->children[0]), false), 0);
}

static void compile_for(struct clause_compiler *c, const struct node *node)
{
    uint32_t place = new_slots(c, 1);
    size_t top, way_out, outer_variables = c->variables.count;
    struct term item;
    if (node->kind == NODE_FOR_RANGE) {
        lower_into(c, compile_whole_number(c, node->children[0]).ir, place);
        const struct ir *end = settle_number(c, compile_whole_number(c, node->children[1]).ir);
        top = c->code.count;
        item = term_in(c, SCRIPT_INT64, place);
        way_out = emit_jump_if(c, ir_binary(&c->scratch, FETCH_LESS_SIGNED, item.ir, end), false);
    } else {
        top = EMIT(c, SCRIPT_CONSTANT, .to = place) + 1;
        item = compile_next_entry(c, node->children[0], place, &way_out);
    }
    add_variable(c, node->text)->is_declared = true;
    assign(c, node, node->text, item);
    finish_loop(c, node, top, way_out, node->kind == NODE_FOR_RANGE ? place : 0);
    end_variables(c, outer_variables);
}

static void compile_unroll(struct clause_compiler *c, const struct node *node)
{
    int64_t times;
    if (compile_constant(c, node->children[0], 1, MOST_UNROLLED, &times))
        while (times-- && !c->error) {
            /* Counts towards the limit even if the body is empty. */
            land(c, EMIT(c, SCRIPT_JUMP));
            compile_statement(c, node->children[1]);
        }
}

static void compile_jump(struct clause_compiler *c, const struct node *node)
{
    size_t jump = EMIT(c, SCRIPT_JUMP);
    if (!c->loop)
        mistake(c, node, "this is only for the inside of a loop");
    else if (node->kind == NODE_BREAK)
        VECTOR_PUSH(&c->loop->breaks, jump);
    else
        VECTOR_PUSH(&c->loop->continues, jump);
}

static void compile_by_kind(struct clause_compiler *c, const struct node *node)
{
    switch (node->kind) {
    case NODE_BLOCK:
        return compile_block(c, node);
    case NODE_ASSIGN:
        return compile_assignment(c, node);
    case NODE_LET:
        return compile_let(c, node);
    case NODE_IF:
        return compile_if(c, node);
    case NODE_WHILE:
        return compile_while(c, node);
    case NODE_UNROLL:
        return compile_unroll(c, node);
    case NODE_FOR_MAP:
    case NODE_FOR_RANGE:
        return compile_for(c, node);
    case NODE_BREAK:
    case NODE_CONTINUE:
        return compile_jump(c, node);
    case NODE_RETURN:
        EMIT(c, SCRIPT_END);
        return;
    case NODE_STEP:
        compile_step(c, node, true);
        return;
    default:
        compile_term(c, node);
    }
}

void compile_statement(struct clause_compiler *c, const struct node *node)
{
    struct span outer = c->span;
    uint32_t slots = c->next_slot;
    c->span = node->span;
    if (node->kind != NODE_BLOCK)
        note_inner_steps(c, node);
    compile_by_kind(c, node);
    c->next_slot = slots;
    c->span = outer;
}
