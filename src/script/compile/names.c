/* Bare names: the builtins, the script's constants, and the program's own variables. */
#include "fetch/compile/names.h"
#include "arch/abi.h"
#include "script/builtins.h"
#include "script/compile/compiler.h"

#include <inttypes.h>

enum {
    USUAL_STACK_DEPTH = 127,
    COMM_BYTES = 16
};

const struct ir *fact_of(struct clause_compiler *c, enum script_fact fact)
{
    return COMPUTE(c, SCRIPT_FACT, fact);
}

static bool has_event(const struct clause_compiler *c)
{
    return !c->is_in_target && !c->is_in_kernel && c->at.point->kind >= ATTACH_PROFILE;
}

/* The front end underlines its own text. The message and the hints go under the script's instead.
 */
static struct term retell(struct clause_compiler *c, const struct node *node,
                          struct sonde_error *error, struct nearest *nearest)
{
    const char *message = sonde_error_message(error);
    struct sonde_error *own =
        script_error(&c->script->tree, node->span, "%.*s", (int)strcspn(message, "\n"), message);
    own = nearest_hint(nearest, own);
    for (const char *line = strchr(message, '\n'); line; line = strchr(line + 1, '\n'))
        if (line[1] != ' ' && strncmp(line + 1, "Without it", strlen("Without it")) != 0)
            own = error_hint(own, "%.*s", (int)strcspn(line + 1, "\n"), line + 1);
    sonde_error_free(error);
    return keep_error(c, own);
}

static struct nearest near_builtins(const struct clause_compiler *c, const char *name)
{
    struct nearest nearest = {.wanted = name};
    uint64_t number;
    if (builtin_named(name, &number) == BUILTIN_NONE)
        builtin_offer_names(&nearest);
    script_offer_names(&c->script->tree, false, &nearest);
    VECTOR_EACH (variable, &c->variables)
        nearest_offer(&nearest, variable->name);
    return nearest;
}

/* As in a probe's arguments, what depends on a parameter is read at the entry. */
static struct term ask_front_end(struct clause_compiler *c, const struct node *node,
                                 struct expression expression)
{
    struct probe probe = *c->at.probe;
    probe.origin = NULL;
    probe.text = expression.text ? expression.text : "";
    struct compiler front = compiler_at_site(&probe, c->at.site, c->trigger != TRIGGER_HIT);
    struct term term = {.is_own = true};
    struct sonde_error *error = compile_expression(&front, &expression, &term.place);
    struct site_scope *scope = site_scope_of(&front);
    term.is_at_entry = scope->at_exit && scope->uses_parameters;
    if (!error && term.is_at_entry) {
        scope->at_exit = false;
        error = compile_expression(&front, &expression, &term.place);
    }
    if (!error)
        return term;
    struct nearest nearest =
        expression.text ? near_builtins(c, expression.text) : (struct nearest){.wanted = ""};
    return retell(c, node, error, &nearest);
}

struct term compile_own_name(struct clause_compiler *c, const struct node *node, const char *name)
{
    struct term term;
    if (c->at.event)
        return compile_field_named(c, name, &term) ? term : no_such_field(c, node, name);
    if (c->at.site)
        return ask_front_end(c, node, (struct expression){EXPRESSION_NAME, .text = name});
    /* An event's fields are known once it comes, and a sample of `profile` has only its period. */
    if (c->is_in_target ||
        (has_event(c) && (c->at.point->kind != ATTACH_PROFILE || strcmp(name, "period") == 0)))
        return term_for_missing_type(c);
    struct nearest nearest = near_builtins(c, name);
    struct sonde_error *error = nearest_hint(
        &nearest, script_error(&c->script->tree, node->span, "there is no %s here", name));
    return keep_error(
        c, error_hint(error, c->is_in_kernel
                                 ? "A probe's arguments are in args, and kaddr() finds a variable."
                                 : "The program's variables are known only in its probes."));
}

static bool is_variable(struct clause_compiler *c, const char *name)
{
    struct compiler front = compiler_at_site(c->at.probe, c->at.site, c->trigger != TRIGGER_HIT);
    struct operand operand;
    struct sonde_error *error =
        compile_expression(&front, &(struct expression){EXPRESSION_NAME, .text = name}, &operand);
    bool is_there = !error;
    sonde_error_free(error);
    return is_there;
}

bool compile_dotted_name(struct clause_compiler *c, const struct node *node, struct term *out)
{
    const struct node *package = node->children[0];
    uint64_t number;
    if (!c->at.site || !site_is_go(c->at.site) || node->is_arrow || package->kind != NODE_NAME ||
        builtin_named(package->text, &number) != BUILTIN_NONE || is_variable(c, package->text))
        return false;
    const char *name = pool_format(&c->scratch, "%s.%s", package->text, node->text);
    if (!is_variable(c, name))
        return false;
    *out = compile_own_name(c, node, name);
    return true;
}

static bool has_registers(struct clause_compiler *c, const struct node *node)
{
    if (c->at.point->kind < ATTACH_UPROBE)
        mistake(c, node, "%s is only for a probe in the program", node->text);
    return !c->error;
}

/* Whether it has the register's 64 bits, as in bpftrace, rather than the program's own type. */
static bool is_raw(const struct clause_compiler *c)
{
    return c->at.point->kind != ATTACH_AT;
}

static struct term as_raw(struct clause_compiler *c, const struct node *node, struct term term)
{
    term = read_place(c, node, term);
    return script_is_whole_number(term.type) ? term_of(SCRIPT_UINT64, term.ir) : term;
}

static struct term recorded_value(struct clause_compiler *c, const struct node *node,
                                  const char *name)
{
    struct term term;
    if (!c->at.event)
        return term_for_missing_type(c);
    if (!compile_field_named(c, name, &term))
        return no_such_field(c, node, name);
    return is_raw(c) && c->at.point->kind != ATTACH_EVENT ? as_raw(c, node, as_number(term)) : term;
}

static struct term compile_argument(struct clause_compiler *c, const struct node *node,
                                    uint64_t index)
{
    if (c->is_in_kernel && !c->is_in_target)
        return compile_kernel_argument(c, node, index);
    if (!has_registers(c, node))
        return keep_error(c, NULL);
    if (!c->is_in_target)
        return recorded_value(c, node, pool_format(&c->scratch, "$arg%" PRIu64, index + 1));
    const struct fetch_site *site = c->at.site;
    if (!site)
        return is_raw(c) && c->at.point->kind != ATTACH_USDT ? zero_term(c, SCRIPT_UINT64)
                                                             : term_for_missing_type(c);
    if (is_raw(c) && !site->marker_arguments && !site_is_go(site) && !c->at.point->line) {
        const struct ir *ir =
            location_read(&c->scratch, site_integer_argument(site, &c->scratch, index), 64);
        ir = c->trigger == TRIGGER_HIT ? ir : ir_at_entry(&c->scratch, ir);
        return term_of(SCRIPT_UINT64, ir->weight > 1 ? slot_value(c, lower(c, ir)) : ir);
    }
    if (is_raw(c) && site_is_go(site) && site->starts_frame) {
        const struct ir *ir = location_read(&c->scratch, abi_go_argument(&c->scratch, index), 64);
        return term_of(SCRIPT_UINT64,
                       c->trigger == TRIGGER_HIT ? ir : ir_at_entry(&c->scratch, ir));
    }
    struct term term =
        ask_front_end(c, node, (struct expression){EXPRESSION_ARGUMENT, .number = index + 1});
    return is_raw(c) ? as_raw(c, node, term) : term;
}

static struct term compile_stack_argument(struct clause_compiler *c, const struct node *node,
                                          uint64_t index)
{
    if (!c->is_in_target && c->at.point->kind != ATTACH_KPROBE)
        return mistake(c, node, "%s is only for a probe in the program, or a kprobe", node->text);
    if (c->at.site && c->at.site->import_way)
        return mistake(c, node, "at @plt, the arguments on the stack are arg6 and up");
    const struct ir *address =
        ir_with(&c->scratch, FETCH_ADD, abi_entry_frame_address(&c->scratch), index * WORD_SIZE);
    return term_of(SCRIPT_UINT64,
                   settle_number(c, ir_load(&c->scratch, address, WORD_SIZE, false)));
}

/* A call that is overridden has its result from there, and not from a register. */
static struct term unless_overridden(struct clause_compiler *c, const struct node *node,
                                     struct term result)
{
    if (!c->override_slot || (!result.type && type_is_aggregate(result.place.type)))
        return result;
    result = read_place(c, node, result);
    if (!script_is_number(result.type))
        return result;
    struct pool *pool = &c->scratch;
    const struct ir *value = slot_value(c, c->override_slot + WORD_SIZE);
    if (result.place.type && result.place.type->kind == TYPE_FLOAT && result.place.type->size == 4)
        value = ir_unary(pool, FETCH_REAL_FROM_FLOAT, value);
    return term_of(result.type, ir_select(pool, slot_value(c, c->override_slot), value, result.ir));
}

static struct term compile_result(struct clause_compiler *c, const struct node *node)
{
    if (c->is_in_kernel && !c->is_in_target)
        return compile_kernel_result(c, node);
    if (c->at.point->kind == ATTACH_EVENT || (!c->is_in_target && c->trigger != TRIGGER_HIT))
        return recorded_value(c, node, "$retval");
    if (c->trigger == TRIGGER_HIT)
        return mistake(c, node, "retval is only for uretprobe, %%return and %%call");
    if (!c->at.site)
        return term_for_missing_type(c);
    struct term term = {0};
    if (!is_raw(c))
        return unless_overridden(
            c, node, ask_front_end(c, node, (struct expression){.kind = EXPRESSION_RETVAL}));
    struct signature signature;
    bool is_real = c->at.site->function && !site_is_assembly(c->at.site) &&
                   site_signature(c->at.site, &signature) &&
                   type_is_float_or_double(signature.result);
    if (!is_real)
        signature = (struct signature){.result = &type_unsigned_long};
    term.place = operand_at(&c->front, signature.result, abi_result(&c->scratch, &signature));
    return unless_overridden(c, node, term);
}

static struct term compile_duration(struct clause_compiler *c, const struct node *node)
{
    if (c->is_in_target && c->trigger != TRIGGER_HIT) {
        c->duration_slot = c->duration_slot ? c->duration_slot : new_lasting_slots(c, 1);
        return term_of(SCRIPT_INT64, slot_value(c, c->duration_slot));
    }
    if (c->at.event && c->at.event->is_exit)
        return term_of(SCRIPT_INT64, fact_of(c, FACT_DURATION));
    if (has_event(c) && !c->at.event)
        return term_for_missing_type(c);
    /* The program, or the event, may have one of its own. */
    return compile_own_name(c, node, node->text);
}

struct term compile_stack(struct clause_compiler *c, const struct node *node)
{
    struct script_type *type =
        pool_copy(c->pool, script_type_of(KIND_STACK), sizeof(struct script_type));
    type->is_perf_style = c->script->is_perf_style;
    int64_t depth = USUAL_STACK_DEPTH;
    for (uint32_t i = 0; i < node->count; i++) {
        const struct node *argument = node->children[i];
        const char *mode = argument->kind == NODE_NAME && !i ? argument->text : "";
        if (strcmp(mode, "perf") == 0 || strcmp(mode, "bpftrace") == 0)
            type->is_perf_style = mode[0] == 'p';
        else if (strcmp(mode, "raw") == 0)
            return mistake(c, argument, "raw stacks are not supported");
        else if (!compile_constant(c, argument, 1, UNWIND_MAX_DEPTH, &depth))
            return keep_error(c, NULL);
    }
    bool is_kernels = node->text[0] == 'k';
    if (is_kernels && !require_kernel(c, node))
        return keep_error(c, NULL);
    bool is_at_entry = c->at.site && site_is_entry(c->at.site);
    enum stack_start start = c->at.point->kind == ATTACH_URETPROBE ? STACK_FROM_CALLER
                             : is_at_entry                         ? STACK_FROM_ENTRY
                                                                   : STACK_FROM_HERE;
    if (c->is_in_kernel)
        return term_of(type,
                       COMPUTE(c, SCRIPT_STACK, start, .c = is_kernels, .number = (uint64_t)depth));
    uint32_t pc = lower(c, fact_of(c, c->trigger == TRIGGER_HIT ? FACT_PC : FACT_ENTRY));
    return term_of(type, COMPUTE(c, SCRIPT_STACK, start, .a = pc, .number = (uint64_t)depth));
}

static struct term compile_function(struct clause_compiler *c, const struct node *node)
{
    if (c->at.point->kind < ATTACH_PROFILE)
        return mistake(c, node, "there is no function here");
    if (c->is_in_kernel && !c->is_in_target && !attach_is_at_function(c->at.point->kind))
        return attach_has_registers(c->at.point->kind)
                   ? symbol_term(c, fact_of(c, FACT_PC), fact_of(c, FACT_SPACE))
                   : mistake(c, node, "there is no function here; `probe` names the tracepoint");
    if (c->is_in_target || c->is_in_kernel)
        return string_term(c, c->at.function, strnlen(c->at.function, SCRIPT_MAX_TEXT));
    uint32_t slot = new_slots(c, SCRIPT_TEXT_WORDS);
    EMIT(c, SCRIPT_NAME, NAME_OF_FUNCTION, .to = slot);
    return term_in(c, script_type_of(KIND_STRING), slot);
}

static struct term compile_comm(struct clause_compiler *c)
{
    uint32_t slot = new_slots(c, 1 + COMM_BYTES / WORD_SIZE);
    EMIT(c, SCRIPT_NAME, NAME_OF_THREAD, .to = slot);
    return term_in(c, script_string(c->pool, COMM_BYTES), slot);
}

/* The kernel's constants do not hide the variables of a program, or the fields of an event. */
static bool find_constant(struct clause_compiler *c, const char *name, uint64_t *out)
{
    const struct script_tree *tree = &c->script->tree;
    return script_find_constant(tree, name, out) ||
           (tree->kernel_types && !c->is_in_target && !has_event(c) &&
            kernel_constant_named(tree->kernel_types, name, out));
}

struct term compile_name(struct clause_compiler *c, const struct node *node)
{
    uint64_t number;
    struct term term;
    switch (builtin_named(node->text, &number)) {
    case BUILTIN_CONSTANT:
        return term_of(SCRIPT_INT64, number_of(c, number));
    case BUILTIN_FACT:
        return term_of(script_integer(number == FACT_COMMAND_PID ? 4 : WORD_SIZE, false),
                       fact_of(c, number));
    case BUILTIN_ARGUMENT:
        return compile_argument(c, node, number);
    case BUILTIN_STACK_ARGUMENT:
        return compile_stack_argument(c, node, number);
    case BUILTIN_ARGS:
        return mistake(c, node, "args needs a name, as in args.size");
    case BUILTIN_RESULT:
        return compile_result(c, node);
    case BUILTIN_DURATION:
        return compile_duration(c, node);
    case BUILTIN_ELAPSED: {
        const struct ir *now = fact_of(c, FACT_TIME);
        return term_of(SCRIPT_UINT64,
                       ir_binary(&c->scratch, FETCH_SUBTRACT, now, fact_of(c, FACT_START_TIME)));
    }
    case BUILTIN_COMM:
        return compile_comm(c);
    case BUILTIN_USER:
        return term_of(script_type_of(KIND_USER), fact_of(c, FACT_UID));
    case BUILTIN_FUNCTION:
        return compile_function(c, node);
    case BUILTIN_PROBE:
        return string_term(c, c->at.probe_name, strnlen(c->at.probe_name, SCRIPT_MAX_TEXT));
    case BUILTIN_STACK:
        return compile_stack(c, node);
    case BUILTIN_TASK:
        return compile_task(c, node);
    default:
        if (find_constant(c, node->text, &number))
            return term_of(script_integer(WORD_SIZE, (int64_t)number < 0), number_of(c, number));
        return compile_kernel_name(c, node, &term) ? term : compile_own_name(c, node, node->text);
    }
}
