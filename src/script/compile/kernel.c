/* What only a clause in the kernel has: its probe's arguments, and the kernel's own data. */
#include "arch/abi.h"
#include "base/nearest.h"
#include "script/compile/compiler.h"

#include <ctype.h>

enum {
    MOST_RAW_ARGUMENTS = 12,
};

bool require_kernel(struct clause_compiler *c, const struct node *node)
{
    if (!c->is_in_kernel)
        mistake(c, node, "%s is only for a clause that runs in the kernel, %s", node->text,
                c->script->options.is_over_recording ? "and not for a recording"
                                                     : "which one for an event does not");
    return !c->error;
}

static const struct ir *context_value(struct clause_compiler *c, uint64_t offset, uint64_t size)
{
    return COMPUTE(c, SCRIPT_CONTEXT, (uint8_t)size, .number = offset);
}

static struct term value_of_type(struct clause_compiler *c, const struct type *type,
                                 const struct ir *bits)
{
    return term_of(script_type_for(c, type),
                   ir_extend(&c->scratch, bits, (unsigned)type->size * 8, type->is_signed));
}

static struct term place_at(struct clause_compiler *c, const struct type *type,
                            const struct ir *address)
{
    return (struct term){
        .place = operand_at(&c->front, type, location_in_memory(&c->scratch, address, false))};
}

static struct term parameter_value(struct clause_compiler *c, const struct member *parameter)
{
    const uint64_t offset = parameter->bit_offset / 8;
    if (type_is_aggregate(parameter->type))
        return place_at(c, parameter->type,
                        ir_with(&c->scratch, FETCH_ADD, fact_of(c, FACT_CONTEXT), offset));
    return value_of_type(c, parameter->type, context_value(c, offset, WORD_SIZE));
}

struct term compile_kernel_argument(struct clause_compiler *c, const struct node *node,
                                    uint64_t index)
{
    const enum attach_kind kind = c->at.point->kind;
    const struct kernel_place *place = c->at.kernel;
    if (kind == ATTACH_KPROBE) {
        struct location location = abi_integer_argument(&c->scratch, index);
        return term_of(SCRIPT_UINT64, settle_number(c, location_read(&c->scratch, location, 64)));
    }
    if (kind == ATTACH_RAW_TRACEPOINT && index >= MOST_RAW_ARGUMENTS)
        return mistake(c, node, "a tracepoint has at most %d arguments", MOST_RAW_ARGUMENTS);
    if ((kind == ATTACH_FENTRY || kind == ATTACH_FEXIT) && place && index >= place->function.words)
        return mistake(c, node, "%s has no such argument", c->at.function);
    if (kind == ATTACH_RAW_TRACEPOINT || kind == ATTACH_FENTRY || kind == ATTACH_FEXIT)
        return term_of(SCRIPT_UINT64, context_value(c, index * WORD_SIZE, WORD_SIZE));
    bool was_right = !c->error;
    mistake(c, node, "there is no %s in this kind of probe", node->text);
    if (kind == ATTACH_TRACEPOINT)
        add_hint(c, was_right, "A tracepoint's fields have names, as in args.filename.");
    if (kind == ATTACH_KRETPROBE)
        add_hint(c, was_right,
                 "Keep it in a map by tid in a kprobe, or use fexit, which has both.");
    return keep_error(c, NULL);
}

struct term compile_kernel_result(struct clause_compiler *c, const struct node *node)
{
    if (c->at.point->kind == ATTACH_KRETPROBE) {
        struct signature signature = {.result = &type_unsigned_long};
        return term_of(SCRIPT_UINT64,
                       location_read(&c->scratch, abi_result(&c->scratch, &signature), 64));
    }
    if (c->at.point->kind != ATTACH_FEXIT)
        return mistake(c, node,
                       "retval is only for kretprobe and fexit; a tracepoint has args.ret");
    if (!c->at.kernel)
        return term_for_missing_type(c);
    const struct kernel_function *function = &c->at.kernel->function;
    if (function->result->kind == TYPE_VOID)
        return mistake(c, node, "%s returns nothing", c->at.function);
    return parameter_value(
        c, &(struct member){.type = function->result, .bit_offset = function->words * 64ULL});
}

/* For a declaration such as `const char *const *`. NULL if it is not known. */
static const struct type *declared_type(struct clause_compiler *c, const char *declaration)
{
    SCOPED_BUFFER name = {0};
    unsigned stars = 0;
    for (const char *at = declaration; *at;) {
        int length = 0;
        while (isalnum((unsigned char)at[length]) || at[length] == '_')
            length++;
        const char *word = pool_text(&c->scratch, at, (size_t)length);
        if (length && strcmp(word, "const") != 0 && strcmp(word, "volatile") != 0)
            buffer_format(&name, "%s%s", name.size ? " " : "", word);
        stars += *at == '*';
        at += MAX(length, 1);
    }
    /* BTF is not read for a pointer's sake until the script follows it. */
    const char *text = pool_text(c->pool, buffer_string(&name), name.size);
    const struct type *type = type_builtin(text);
    if (!type && stars)
        type = pool_copy(c->pool,
                         &(struct type){.kind = TYPE_STRUCT, .name = text, .is_incomplete = true},
                         sizeof *type);
    for (; type && stars; stars--)
        type = type_pointer_to(c->pool, type);
    return type;
}

static struct term dynamic_field(struct clause_compiler *c, const struct kernel_field *field)
{
    struct pool *pool = &c->scratch;
    const struct ir *offset =
        ir_with(pool, FETCH_ADD, context_value(c, field->offset, sizeof(uint16_t)), field->base);
    const struct ir *address = ir_binary(pool, FETCH_ADD, fact_of(c, FACT_CONTEXT), offset);
    const struct type *element =
        field->is_text ? &type_char : type_integer(field->width, field->is_signed);
    /* As a program's own char *, a text is kept and compared as a string, and not by its address.
     */
    struct script_type *type = pool_copy(
        c->pool, script_pointer(c->pool, type_pointer_to(c->pool, element), field->is_text),
        sizeof *type);
    type->is_from_args = true;
    return term_of(type, settle_number(c, address));
}

static struct term field_value(struct clause_compiler *c, const struct kernel_field *field)
{
    if (field->is_dynamic)
        return dynamic_field(c, field);
    const struct type *type = type_integer(field->width, field->is_signed);
    if (field->is_array || field->is_text) {
        type = field->is_text ? &type_char : field->width == 1 ? type_builtin("uint8_t") : type;
        return place_at(c, type_array_of(c->pool, type, field->size / type->size),
                        ir_with(&c->scratch, FETCH_ADD, fact_of(c, FACT_CONTEXT), field->offset));
    }
    if (strchr(field->type, '*') && field->width == WORD_SIZE)
        type = declared_type(c, field->type);
    if (field->offset % field->width)
        return place_at(c, type,
                        ir_with(&c->scratch, FETCH_ADD, fact_of(c, FACT_CONTEXT), field->offset));
    return value_of_type(c, type, context_value(c, field->offset, field->width));
}

struct term compile_kernel_field(struct clause_compiler *c, const struct node *node,
                                 const char *name)
{
    const enum attach_kind kind = c->at.point->kind;
    const struct kernel_place *place = c->at.kernel;
    if (kind != ATTACH_TRACEPOINT && kind != ATTACH_FENTRY && kind != ATTACH_FEXIT)
        return mistake(c, node, "args is only for tracepoint, fentry and fexit%s",
                       kind == ATTACH_KPROBE || kind == ATTACH_RAW_TRACEPOINT
                           ? "; this probe has arg0, arg1 and so on"
                           : "");
    if (!place)
        return term_for_missing_type(c);
    struct nearest nearest = {.wanted = name};
    SCOPED_BUFFER list = {0};
    for (uint32_t i = 0; i < place->field_count + place->function.parameter_count; i++) {
        const char *own =
            place->field_count ? place->fields[i].name : place->function.parameters[i].name;
        if (own && strcmp(own, name) == 0)
            return place->field_count ? field_value(c, &place->fields[i])
                                      : parameter_value(c, &place->function.parameters[i]);
        nearest_offer(&nearest, own ? own : "");
        buffer_format(&list, "%s%s", i ? ", " : "", own ? own : "...");
    }
    struct sonde_error *error =
        nearest_hint(&nearest, script_error(&c->script->tree, node->span, "%s has no %s",
                                            c->at.probe_name, name));
    return keep_error(
        c, error_hint(error, "Its arguments: %s", list.size ? buffer_string(&list) : "none"));
}

struct term compile_task(struct clause_compiler *c, const struct node *node)
{
    static const struct type task = {TYPE_STRUCT, "struct task_struct", .is_incomplete = true};
    if (!require_kernel(c, node))
        return keep_error(c, NULL);
    return term_of(script_pointer(c->pool, type_pointer_to(c->pool, &task), false),
                   fact_of(c, FACT_TASK));
}

static struct term compile_context(struct clause_compiler *c, const struct node *node)
{
    static const struct type registers = {TYPE_STRUCT, "struct pt_regs", .is_incomplete = true};
    const enum attach_kind kind = c->at.point->kind;
    if (kind != ATTACH_KPROBE && kind != ATTACH_TRACEPOINT)
        return mistake(c, node, "ctx is only for kprobe and tracepoint");
    const struct type *target = kind == ATTACH_KPROBE ? &registers : &type_void;
    return term_of(script_pointer(c->pool, type_pointer_to(c->pool, target), false),
                   fact_of(c, FACT_CONTEXT));
}

/* The names that only a script which `is_generated` has. */
static bool compile_private_name(struct clause_compiler *c, const char *name, struct term *out)
{
    static const char prefix[] = "this_cpu_";
    uint64_t variable = 0;
    if (strncmp(name, prefix, strlen(prefix)) == 0)
        variable = kernel_cpu_int_named(c->script->tree.kernel_types, name + strlen(prefix));
    if (!variable && strcmp(name, "failed") != 0)
        return false;
    *out = term_of(SCRIPT_UINT64, COMPUTE(c, SCRIPT_FACT, variable ? FACT_CPU_INT : FACT_TROUBLE,
                                          .number = variable));
    return true;
}

bool compile_kernel_name(struct clause_compiler *c, const struct node *node, struct term *out)
{
    if (!c->is_in_kernel || c->is_in_target)
        return false;
    if (strcmp(node->text, "ctx") == 0)
        *out = compile_context(c, node);
    else if (strcmp(node->text, "jiffies") == 0)
        *out = term_of(SCRIPT_UINT64, fact_of(c, FACT_JIFFIES));
    else
        return c->script->options.is_generated && compile_private_name(c, node->text, out);
    return true;
}

struct term compile_kaddr(struct clause_compiler *c, const struct node *call)
{
    const char *name = compile_literal(c, call->children[0]);
    const struct kernel_place *place = c->at.kernel;
    if (!require_kernel(c, call) || !place)
        return zero_term(c, SCRIPT_UINT64);
    uint64_t address = place->find_symbol(place->data, name);
    return address ? term_of(SCRIPT_UINT64, number_of(c, address))
                   : mistake(c, call, "the kernel has no symbol %s, or hides its address", name);
}

struct term symbol_term(struct clause_compiler *c, const struct ir *address, const struct ir *space)
{
    uint32_t slot = new_slots(c, 2);
    lower_into(c, address, slot);
    lower_into(c, space, slot + WORD_SIZE);
    return term_in(c, script_type_of(KIND_SYMBOL), slot);
}

struct term compile_ksym(struct clause_compiler *c, const struct node *call)
{
    if (!require_kernel(c, call))
        return keep_error(c, NULL);
    return symbol_term(c, compile_whole_number(c, call->children[0]).ir,
                       number_of(c, SPACE_OF_KERNEL));
}
