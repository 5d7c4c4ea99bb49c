/*
 * The functions that change the program. A delay or an override is left in a map for a later hook
 * at the same place, so that a signal cannot undo it, and the other clauses there still run.
 */
#include "arch/abi.h"
#include "script/compile/compiler.h"

#include <signal.h>

static bool is_in_program(struct clause_compiler *c, const struct node *call)
{
    if (c->is_in_kernel)
        mistake(c, call, "%s is not supported in a clause that runs in the kernel", call->text);
    else if (!c->is_in_target)
        mistake(c, call, "%s is only for a probe in a program that is running", call->text);
    return !c->error;
}

uint32_t pending_key(struct clause_compiler *c, enum pending_kind kind)
{
    uint32_t key = new_slots(c, PENDING_KEY_WORDS);
    EMIT(c, SCRIPT_FACT, FACT_TID, .to = key);
    lower_into(c, ir_leaf(&c->scratch, IR_REGISTER, abi_stack_pointer), key + WORD_SIZE);
    EMIT(c, SCRIPT_CONSTANT, .to = key + 2 * WORD_SIZE, .number = kind);
    return key;
}

static struct term leave_pending(struct clause_compiler *c, enum pending_kind kind,
                                 const struct ir *value, bool is_real)
{
    uint32_t slot = new_slots(c, PENDING_VALUE_WORDS);
    EMIT(c, SCRIPT_CONSTANT, .to = slot, .number = 1);
    lower_into(c, value, slot + WORD_SIZE);
    EMIT(c, SCRIPT_CONSTANT, .to = slot + 2 * WORD_SIZE, .number = is_real);
    EMIT(c, SCRIPT_MAP_STORE, .map = MAP_OF_PENDING, .a = pending_key(c, kind), .b = slot,
         .c = PENDING_KEY_WORDS, .number = PENDING_VALUE_WORDS);
    return void_term();
}

/* NULL without debug information. */
static const struct type *result_type(struct clause_compiler *c, const struct node *call)
{
    const struct fetch_site *site = c->at.site;
    struct signature signature;
    if (!site || !site->function || site_is_assembly(site) || site_is_go(site))
        return NULL;
    site_signature(site, &signature);
    const struct type *type = signature.result;
    if (type_is_aggregate(type) || type->kind == TYPE_ARRAY || type->size > WORD_SIZE)
        mistake(c, call,
                "%s returns %s, and override can give only an integer, a pointer, a float "
                "or a double",
                c->at.function, type->name);
    return type;
}

struct term compile_override(struct clause_compiler *c, const struct node *call)
{
    if (!is_in_program(c, call))
        return keep_error(c, NULL);
    if (c->trigger != TRIGGER_HIT || c->at.point->kind == ATTACH_USDT)
        return mistake(c, call, "override is only for the entry of a function, as with uprobe");
    if (c->at.site && c->at.site->import_way)
        return mistake(c, call, "override is not for @plt; use it on the function in its library");
    if (c->at.site && !site_is_entry(c->at.site))
        return mistake(c, call,
                       "override is only for the entry of a function that is really "
                       "called, and this place is inside one, or was inlined");
    struct term value = compile_value(c, call->children[0]);
    if (KNOWN(value) && !script_is_number(value.type))
        return mistake(c, call->children[0], "override takes a number");
    const struct type *type = result_type(c, call);
    bool is_real = type ? type->kind == TYPE_FLOAT : value.type->kind == KIND_REAL;
    if (value.type->kind == KIND_REAL && !is_real)
        return mistake(c, call->children[0], "%s does not return a real number", c->at.function);
    const struct ir *ir = is_real ? convert(c, value, script_type_of(KIND_REAL)).ir : value.ir;
    if (is_real && type && type->size == sizeof(float))
        ir = ir_unary(&c->scratch, FETCH_REAL_TO_FLOAT, ir);
    else if (type && type->kind == TYPE_BOOL)
        ir = ir_with(&c->scratch, FETCH_NOT_EQUAL, ir, 0);
    else if (type && type_is_integral(type))
        ir = ir_extend(&c->scratch, ir, (unsigned)type->size * 8, type->is_signed);
    return leave_pending(c, PENDING_OVERRIDE, ir, is_real);
}

struct term compile_set_errno(struct clause_compiler *c, const struct node *call)
{
    const struct ir *value = compile_whole_number(c, call->children[0]).ir;
    if (!is_in_program(c, call) || !c->at.site)
        return void_term();
    struct term own = compile_own_name(c, call, "errno");
    const struct ir *address = own.type ? NULL : operand_address(&c->front, own.place);
    if (!address || !ir_contains(address, IR_THREAD_POINTER)) {
        sonde_error_free(TAKE(c->error));
        return mistake(c, call,
                       "set_errno is not supported here: it needs the errno of glibc or musl, and "
                       "this program's cannot be found");
    }
    EMIT(c, SCRIPT_SET_ERRNO, .a = lower(c, address), .b = lower(c, value));
    return void_term();
}

struct term compile_delay(struct clause_compiler *c, const struct node *call)
{
    struct pool *pool = &c->scratch;
    const struct ir *ns = settle_number(c, compile_whole_number(c, call->children[0]).ir);
    if (!is_in_program(c, call))
        return keep_error(c, NULL);
    c->delays = true;
    uint32_t earlier = new_slots(c, PENDING_VALUE_WORDS);
    EMIT(c, SCRIPT_MAP_LOAD, .map = MAP_OF_PENDING, .to = earlier,
         .a = pending_key(c, PENDING_DELAY), .c = PENDING_KEY_WORDS, .number = PENDING_VALUE_WORDS);
    /* Two delays add up, but not with one that a longjmp has left behind long ago. */
    const struct ir *now = fact_of(c, FACT_TIME), *end = slot_value(c, earlier + WORD_SIZE);
    const struct ir *from = ir_select(pool, ir_binary(pool, FETCH_GREATER, end, now), end, now);
    ns = ir_select(pool, ir_with(pool, FETCH_LESS_SIGNED, ns, 0), number_of(c, 0), ns);
    return leave_pending(c, PENDING_DELAY, ir_binary(pool, FETCH_ADD, from, ns), false);
}

static const struct ir *signal_named(struct clause_compiler *c, const struct node *node)
{
    const char *name = node->text + (strncasecmp(node->text, "SIG", 3) == 0 ? 3 : 0);
    for (int number = 1; number < NSIG; number++)
        if (sigabbrev_np(number) && strcasecmp(sigabbrev_np(number), name) == 0)
            return number_of(c, (uint64_t)number);
    return mistake(c, node, "there is no such signal").ir;
}

struct term compile_signal(struct clause_compiler *c, const struct node *call)
{
    const struct node *node = call->children[0];
    const struct ir *number =
        node->kind == NODE_STRING ? signal_named(c, node) : compile_whole_number(c, node).ir;
    if (c->is_in_kernel || is_in_program(c, call))
        EMIT(c, SCRIPT_SIGNAL, .a = lower(c, number));
    return void_term();
}
