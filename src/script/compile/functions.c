/* The table of all functions, and those for addresses, registers and the network's numbers. */
#include "arch/abi.h"
#include "base/nearest.h"
#include "script/compile/compiler.h"

#include <arpa/inet.h>

enum {
    MAC_BYTES = 6,
    INET_BYTES = 4,
    INET6_BYTES = 16
};

static struct term compile_usym(struct clause_compiler *c, const struct node *call)
{
    const struct ir *address = compile_whole_number(c, call->children[0]).ir;
    return symbol_term(c, address, fact_of(c, FACT_SPACE));
}

static struct term compile_uaddr(struct clause_compiler *c, const struct node *call)
{
    const char *name = compile_literal(c, call->children[0]);
    if (!c->is_in_target)
        mistake(c, call, "uaddr is only for a probe in the program");
    if (c->error || !c->at.site)
        return term_for_missing_type(c);
    const struct symbol *symbol = object_find_symbol(c->at.site->object, name);
    if (!symbol) {
        size_t count;
        const struct symbol *symbols = object_symbols(c->at.site->object, &count);
        struct nearest nearest = {.wanted = name};
        for (size_t i = 0; i < count; i++)
            nearest_offer(&nearest, symbols[i].name);
        return keep_error(
            c,
            nearest_hint(&nearest, script_error(&c->script->tree, call->span, "%s has no symbol %s",
                                                object_path(c->at.site->object), name)));
    }
    uint64_t size = symbol->size == 1 || symbol->size == 2 || symbol->size == 4 ? symbol->size : 8;
    const struct ir *address =
        location_address(&c->scratch, site_symbol_location(c->at.site, symbol), 0, NULL);
    return term_of(
        script_pointer(c->pool, type_pointer_to(c->pool, type_integer(size, true)), false),
        settle_number(c, address ? address : ir_optimized_out()));
}

static struct term compile_reg(struct clause_compiler *c, const struct node *call)
{
    const char *name = compile_literal(c, call->children[0]);
    struct named_register found;
    if (!c->is_in_target && !attach_has_registers(c->at.point->kind))
        return mistake(c, call, "this kind of probe has no registers");
    if (!c->is_in_target && !c->is_in_kernel)
        return mistake(c, call, "reg is only for a probe in the program or the kernel");
    if (!name || !abi_find_register(name, &found))
        return mistake(c, call->children[0],
                       "there is no such register; they are named as in \"%s\" and \"%s\"",
                       abi_register_name(0), abi_wide_register_name(0));
    struct location location =
        location_advance(abi_register(&c->scratch, found.number), found.bit_offset);
    return (struct term){
        .place = operand_at(
            &c->front, found.is_vector ? &type_double : type_integer(found.size, false), location)};
}

static struct term compile_ntop(struct clause_compiler *c, const struct node *call)
{
    const struct node *node = call->children[call->count - 1];
    const struct ir *family =
        call->count == 2 ? compile_whole_number(c, call->children[0]).ir : NULL;
    struct term term = compile_term(c, node);
    uint64_t size = size_if_array(term);
    uint32_t slot = new_slots(c, 3);
    EMIT(c, SCRIPT_CLEAR, .to = slot, .number = 3);
    if (size == INET_BYTES || size == INET6_BYTES)
        EMIT(c, SCRIPT_READ_BYTES, .to = slot + WORD_SIZE, .a = lower(c, address_of(c, term)),
             .number = size);
    else if (!size &&
             ((term = read_place(c, node, term)).type->kind == KIND_INTEGER || !KNOWN(term)))
        lower_into(c, ir_extend(&c->scratch, term.ir, INET_BYTES * 8, false), slot + WORD_SIZE);
    else
        return mistake(c, node, "ntop takes an integer, or an array of 4 or 16 bytes");
    lower_into(c, family ? family : number_of(c, size == INET6_BYTES ? AF_INET6 : AF_INET), slot);
    return term_in(c, script_type_of(KIND_INET), slot);
}

static struct term compile_pton(struct clause_compiler *c, const struct node *call)
{
    const char *text = compile_literal(c, call->children[0]);
    uint64_t words[2] = {0};
    bool is_long = text && strchr(text, ':');
    if (!text || inet_pton(is_long ? AF_INET6 : AF_INET, text, words) != 1)
        return mistake(c, call->children[0], "this is no IP address");
    uint32_t slot = new_slots(c, 2);
    for (uint32_t i = 0; i < 2; i++)
        EMIT(c, SCRIPT_CONSTANT, .to = slot + i * WORD_SIZE, .number = words[i]);
    const struct type *bytes =
        type_array_of(c->pool, type_integer(1, false), is_long ? INET6_BYTES : INET_BYTES);
    return term_in(c, script_record(c->pool, bytes, false), slot);
}

static struct term compile_macaddr(struct clause_compiler *c, const struct node *call)
{
    const struct ir *address = address_of(c, compile_term(c, call->children[0]));
    if (!address)
        return mistake(c, call->children[0], "macaddr takes an array of 6 bytes, or a pointer");
    return term_of(script_type_of(KIND_MAC),
                   COMPUTE(c, SCRIPT_READ_BYTES, .a = lower(c, address), .number = MAC_BYTES));
}

static struct term compile_bswap(struct clause_compiler *c, const struct node *call)
{
    struct pool *pool = &c->scratch;
    struct term term = compile_whole_number(c, call->children[0]);
    if (!KNOWN(term))
        return term;
    const struct ir *number = settle_number(c, term.ir), *swapped = number_of(c, 0);
    for (uint64_t i = 0; i < term.type->size; i++) {
        const struct ir *byte =
            ir_extend(pool, ir_with(pool, FETCH_SHIFT_RIGHT, number, 8 * i), 8, false);
        swapped = ir_binary(pool, FETCH_OR, ir_with(pool, FETCH_SHIFT_LEFT, swapped, 8), byte);
    }
    return term_of(script_integer(term.type->size, false), settle_number(c, swapped));
}

static struct term compile_strerror(struct clause_compiler *c, const struct node *call)
{
    return term_of(script_type_of(KIND_ERROR), compile_whole_number(c, call->children[0]).ir);
}

/* And kptr. A read tells the two apart by the address. */
static struct term compile_uptr(struct clause_compiler *c, const struct node *call)
{
    return compile_whole_number(c, call->children[0]);
}

static struct term compile_cgroupid(struct clause_compiler *c, const struct node *call)
{
    const char *path = compile_literal(c, call->children[0]);
    struct stat status;
    if (!path || stat(path, &status) != 0)
        return mistake(c, call->children[0], "there is no such control group");
    return term_of(SCRIPT_UINT64, number_of(c, status.st_ino));
}

static struct term compile_cgroup_path(struct clause_compiler *c, const struct node *call)
{
    if (c->script->options.is_over_recording)
        return mistake(c, call, "a recording does not have the paths of control groups");
    return term_of(script_type_of(KIND_CGROUP), compile_whole_number(c, call->children[0]).ir);
}

/* The later spellings of builtins, as pid(). */
static struct term compile_as_name(struct clause_compiler *c, const struct node *call)
{
    const struct node *mode = call->count ? call->children[0] : NULL;
    if (mode && (mode->kind != NODE_NAME || strcmp(mode->text, "monotonic") != 0))
        return mistake(c, mode, "only the monotonic clock is supported");
    struct node name = {NODE_NAME, .span = call->span, .text = call->text};
    return compile_name(c, &name);
}

static struct term refuse(struct clause_compiler *c, const struct node *call)
{
    return mistake(c, call, "%s is not supported", call->text);
}

static struct term refuse_addition(struct clause_compiler *c, const struct node *call)
{
    return mistake(c, call, "%s() can only be assigned to a map, as in @name = %s(%s)", call->text,
                   call->text, call->count ? "..." : "");
}

#define ANY 255

static const struct {
    const char *name;
    uint8_t least, most; /* arguments */
    bool is_unsafe;
    struct term (*compile)(struct clause_compiler *c, const struct node *call);
} functions[] = {
    {"avg", 0, ANY, false, refuse_addition},
    {"bswap", 1, 1, false, compile_bswap},
    {"buf", 1, 2, false, compile_buf},
    {"cat", 1, ANY, false, compile_formatted},
    {"cgroup_path", 1, 1, false, compile_cgroup_path},
    {"cgroupid", 1, 1, false, compile_cgroupid},
    {"clear", 1, 1, false, compile_map_action},
    {"count", 0, ANY, false, refuse_addition},
    {"delay", 1, 1, true, compile_delay},
    {"delete", 1, ANY, false, compile_delete},
    {"exit", 0, 1, false, compile_exit},
    {"has_key", 2, 2, false, compile_has_key},
    {"hist", 0, ANY, false, refuse_addition},
    {"join", 1, 2, false, compile_join},
    {"kaddr", 1, 1, false, compile_kaddr},
    {"kptr", 1, 1, false, compile_uptr},
    {"kstack", 0, 2, false, compile_stack},
    {"ksym", 1, 1, false, compile_ksym},
    {"len", 1, 1, false, compile_len},
    {"lhist", 0, ANY, false, refuse_addition},
    {"macaddr", 1, 1, false, compile_macaddr},
    {"max", 0, ANY, false, refuse_addition},
    {"min", 0, ANY, false, refuse_addition},
    {"nsecs", 0, 1, false, compile_as_name},
    {"ntop", 1, 2, false, compile_ntop},
    {"override", 1, 1, true, compile_override},
    {"path", 0, ANY, false, refuse},
    {"pid", 0, 0, false, compile_as_name},
    {"print", 1, 3, false, compile_print},
    {"printf", 1, ANY, false, compile_formatted},
    {"pton", 1, 1, false, compile_pton},
    {"reg", 1, 1, false, compile_reg},
    {"set_errno", 1, 1, true, compile_set_errno},
    {"shape", 1, 1, false, compile_shape},
    {"signal", 1, 1, true, compile_signal},
    {"skboutput", 0, ANY, false, refuse},
    {"stats", 0, ANY, false, refuse_addition},
    {"str", 1, 2, false, compile_str},
    {"strcontains", 2, 2, false, compile_comparison},
    {"strerror", 1, 1, false, compile_strerror},
    {"strftime", 2, 2, false, compile_strftime},
    {"strlen", 1, 1, false, compile_strlen},
    {"strncmp", 3, 3, false, compile_comparison},
    {"sum", 0, ANY, false, refuse_addition},
    {"system", 1, ANY, true, compile_formatted},
    {"tid", 0, 0, false, compile_as_name},
    {"time", 0, 1, false, compile_time},
    {"uaddr", 1, 1, false, compile_uaddr},
    {"uptr", 1, 1, false, compile_uptr},
    {"ustack", 0, 2, false, compile_stack},
    {"usym", 1, 1, false, compile_usym},
    {"zero", 1, 1, false, compile_map_action},
};

struct term compile_call(struct clause_compiler *c, const struct node *call)
{
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        unsigned least = functions[i].least, most = functions[i].most;
        if (strcmp(call->text, functions[i].name) != 0)
            continue;
        if (functions[i].is_unsafe && !c->script->options.is_unsafe)
            return mistake(c, call, "%s needs --unsafe, since it %s", call->text,
                           strcmp(call->text, "system") == 0 ? "runs a command"
                                                             : "changes what the program does");
        if (call->count >= least && call->count <= most)
            return functions[i].compile(c, call);
        unsigned wanted = call->count < least ? least : most;
        return mistake(c, call, "%s takes %s%u argument%s", call->text,
                       least == most     ? ""
                       : wanted == least ? "at least "
                                         : "at most ",
                       wanted, wanted == 1 ? "" : "s");
    }
    struct nearest nearest = {.wanted = call->text};
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        nearest_offer(&nearest, functions[i].name);
    struct span name = {call->span.start, MIN((uint32_t)strlen(call->text), call->span.length)};
    return keep_error(c,
                      nearest_hint(&nearest, script_error(&c->script->tree, name,
                                                          "there is no function %s", call->text)));
}
