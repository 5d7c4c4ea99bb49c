/* The functions that read, compare and reshape strings and buffers. */
#include "script/compile/compiler.h"

/* The text of $1, or of $1 + 2; NULL for anything else. */
static const char *parameter_text(const struct node *node)
{
    if (node->kind == NODE_PARAMETER)
        return node->text ? node->text : "";
    if (node->kind != NODE_BINARY || node->operation != OPERATION_ADD ||
        node->children[1]->kind != NODE_INTEGER)
        return NULL;
    const char *text = parameter_text(node->children[0]);
    return text ? text + MIN(node->children[1]->number, strlen(text)) : NULL;
}

/* The second argument, where a negative one is 0; or NULL. */
static const struct ir *compile_length(struct clause_compiler *c, const struct node *call)
{
    if (call->count < 2)
        return NULL;
    struct pool *pool = &c->scratch;
    const struct ir *length = compile_whole_number(c, call->children[1]).ir;
    if (length->kind != IR_CONSTANT) {
        length = slot_value(c, lower(c, length));
        return ir_select(pool, ir_with(pool, FETCH_LESS_SIGNED, length, 0), number_of(c, 0),
                         length);
    }
    if ((int64_t)length->number < 0)
        mistake(c, call->children[1], "a length cannot be negative");
    return length;
}

/* max_strlen is for what bpftrace can read too, and not for the program's own variables. */
static bool has_no_string_limit(struct term term)
{
    return term.type ? term.type->is_own && !term.type->is_from_args
                     : term.is_own && !term.is_from_args;
}

struct term compile_str(struct clause_compiler *c, const struct node *call)
{
    const struct node *node = call->children[0];
    const char *parameter = parameter_text(node);
    struct term term =
        parameter ? string_term(c, parameter, strlen(parameter)) : compile_term(c, node);
    bool is_array = !term.type && term.place.type->kind == TYPE_ARRAY;
    const struct ir *address = is_array ? address_of(c, term) : NULL;
    bool is_own = has_no_string_limit(term);
    if (!is_array || call->count == 1)
        term = read_place(c, node, term);
    if (term.type && term.type->kind == KIND_STRING && call->count == 1)
        return term;
    if (term.type && !KNOWN(term))
        return empty_text(c, KIND_STRING);
    uint64_t most = is_own || (term.type && script_is_text(term.type)) ? SCRIPT_MAX_TEXT
                                                                       : c->script->string_size - 1;
    const struct ir *length = compile_length(c, call);
    if (term.type && script_is_text(term.type)) {
        most = c->is_in_kernel ? term.type->size - (term.type->kind == KIND_STRING) : most;
        const struct ir *whole = text_length(c, term);
        length = length ? ir_select(&c->scratch, ir_binary(&c->scratch, FETCH_LESS, length, whole),
                                    length, whole)
                        : whole;
    } else if (is_array && !length && term.type->size) {
        length = number_of(c, term.type->size);
    }
    address = address ? address : address_of(c, term);
    if (!address)
        return mistake(c, node, "str takes a pointer, and this is %s", name_of(c, term));
    return read_text(c, address, length, most, READ_UP_TO_NUL);
}

uint64_t size_if_array(struct term term)
{
    if (term.type)
        return term.type->kind == KIND_RECORD ? term.type->size : 0;
    return term.place.type->kind == TYPE_ARRAY || type_is_aggregate(term.place.type)
               ? term.place.type->size
               : 0;
}

struct term compile_buf(struct clause_compiler *c, const struct node *call)
{
    struct term term = compile_term(c, call->children[0]);
    const struct ir *address = address_of(c, term);
    uint64_t most = has_no_string_limit(term) ? SCRIPT_MAX_TEXT : c->script->string_size;
    const struct ir *length = compile_length(c, call);
    if (term.type && !KNOWN(term))
        return empty_text(c, KIND_BUFFER);
    if (term.type && script_is_text(term.type)) {
        const struct ir *whole = text_length(c, term);
        length = length ? ir_select(&c->scratch, ir_binary(&c->scratch, FETCH_LESS, length, whole),
                                    length, whole)
                        : whole;
        most = c->is_in_kernel ? term.type->size : SCRIPT_MAX_TEXT;
    }
    if (!address || (!length && !size_if_array(term)))
        return mistake(c, call, "buf takes an array, or a pointer and a length");
    return read_text(c, address, length ? length : number_of(c, size_if_array(term)), most,
                     READ_EXACTLY);
}

static struct term compile_string(struct clause_compiler *c, const struct node *node)
{
    expect_string(c, node);
    struct term term = compile_kept(c, node);
    if (KNOWN(term) && term.type->kind != KIND_STRING)
        mistake(c, node, "this is %s, where a string is needed; str(POINTER) reads one",
                name_of(c, term));
    return term.type->kind == KIND_STRING ? term : empty_text(c, KIND_STRING);
}

struct term compile_comparison(struct clause_compiler *c, const struct node *call)
{
    struct term first = compile_string(c, call->children[0]);
    struct term second = compile_string(c, call->children[1]);
    if (c->is_in_kernel && call->count == 2)
        return term_of(SCRIPT_UINT64, fixed_text_contains(c, first, second));
    if (c->is_in_kernel)
        return term_of(
            SCRIPT_UINT64,
            fixed_texts_differ(c, first, second, compile_whole_number(c, call->children[2]).ir));
    uint32_t a = first.slot, b = second.slot;
    if (call->count == 2)
        return term_of(SCRIPT_UINT64, COMPUTE(c, SCRIPT_TEXT_CONTAINS, .a = a, .b = b));
    uint32_t length = lower(c, compile_whole_number(c, call->children[2]).ir);
    return term_of(SCRIPT_UINT64, COMPUTE(c, SCRIPT_TEXTS_DIFFER, .a = a, .b = b, .c = length));
}

struct term compile_strlen(struct clause_compiler *c, const struct node *call)
{
    const struct ir *length = text_length(c, compile_string(c, call->children[0]));
    return term_of(SCRIPT_UINT64, settle_number(c, length));
}

struct term compile_shape(struct clause_compiler *c, const struct node *call)
{
    if (c->is_in_kernel)
        return mistake(c, call, "shape is not supported in the kernel");
    uint32_t text = compile_string(c, call->children[0]).slot;
    uint32_t slot = new_slots(c, SCRIPT_TEXT_WORDS);
    EMIT(c, SCRIPT_TEXT_SHAPE, .to = slot, .a = text);
    return term_in(c, script_type_of(KIND_STRING), slot);
}
