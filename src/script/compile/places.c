/* The data of C: members, elements and pointers, and reading what they lead to. */
#include "base/nearest.h"
#include "fetch/compile/access.h"
#include "script/compile/compiler.h"

#include <inttypes.h>

enum {
    LARGEST_RECORD = 16384,
    DEEPEST_BASE = 16
};

static struct term place_of(struct operand operand, struct term origin)
{
    return (struct term){.place = operand,
                         .is_own = origin.is_own || (origin.type && origin.type->is_own),
                         .is_from_args =
                             origin.is_from_args || (origin.type && origin.type->is_from_args),
                         .is_at_entry = origin.is_at_entry};
}

/* Has the tree computed where its place is to be read. */
static const struct ir *timed(struct clause_compiler *c, struct term term, const struct ir *ir)
{
    return term.is_at_entry ? ir_at_entry(&c->scratch, ir) : ir;
}

static const struct ir *slot_address(struct clause_compiler *c, uint32_t slot)
{
    return ir_leaf(&c->scratch, IR_SLOT_ADDRESS, slot);
}

static void emit_text_read(struct clause_compiler *c, uint32_t slot, const struct ir *address,
                           const struct ir *length, uint64_t most, enum script_reading reading)
{
    uint32_t from = lower(c, address);
    EMIT(c, SCRIPT_READ_TEXT, reading, .to = slot, .a = from,
         .b = lower(c, length ? length : number_of(c, UINT64_MAX)), .number = most);
}

struct term read_text(struct clause_compiler *c, const struct ir *address, const struct ir *length,
                      uint64_t most, enum script_reading reading)
{
    if (c->script->options.is_generated && length && length->kind == IR_CONSTANT)
        most = MIN(most, length->number);
    uint32_t slot = new_slots(c, 2 + most / WORD_SIZE);
    emit_text_read(c, slot, address, length, most, reading);
    if (reading == READ_UP_TO_NUL)
        return term_in(c, script_string(c->pool, most + 1), slot);
    return term_in(
        c, c->is_in_kernel ? script_text(c->pool, KIND_BUFFER, most) : script_type_of(KIND_BUFFER),
        slot);
}

static struct term read_own_text(struct clause_compiler *c, struct term term, struct text text)
{
    uint64_t size = term.place.type->kind == TYPE_ARRAY ? term.place.type->size : SCRIPT_MAX_TEXT;
    /* An array may be full, and a string in the kernel always has its NUL. */
    if (c->is_in_kernel)
        size = size ? MIN(size + 1, SCRIPT_MAX_TEXT) : c->script->string_size;
    const struct script_type *type = script_string(c->pool, size);
    uint32_t words = c->is_in_kernel ? 1 + script_text_room(type) : SCRIPT_VARIABLE_SIZE;
    uint32_t slot = term.is_at_entry ? begin_at_entry(c, words) : new_slots(c, SCRIPT_TEXT_WORDS);
    emit_text_read(c, slot, text.address, text.length, c->is_in_kernel ? size - 1 : SCRIPT_MAX_TEXT,
                   READ_UP_TO_NUL);
    if (term.is_at_entry)
        end_at_entry(c, slot, words, true);
    return term_in(c, type, slot);
}

struct term read_record(struct clause_compiler *c, const struct node *node, struct term term)
{
    const struct type *c_type = term.place.type;
    if (!c_type->size || c_type->size > LARGEST_RECORD)
        return mistake(c, node,
                       c_type->size ? "%s is too large to copy: the most is 16 KiB"
                                    : "the size of %s is not known, so it cannot be read",
                       c_type->name);
    const struct script_type *type =
        script_record(c->pool, c_type, term.is_own && !term.is_from_args);
    uint32_t slot = term.is_at_entry ? begin_at_entry(c, type->words) : new_slots(c, type->words);
    const struct ir *address = operand_address(&c->front, term.place);
    if (address)
        EMIT(c, SCRIPT_READ_BYTES, .to = slot, .a = lower(c, address), .number = c_type->size);
    for (uint64_t at = 0; !address && at < c_type->size; at += WORD_SIZE) {
        unsigned bits = (unsigned)MIN(c_type->size - at, WORD_SIZE) * 8;
        const struct ir *word =
            location_read(&c->scratch, location_advance(term.place.location, at * 8), bits);
        lower_into(c, ir_extend(&c->scratch, word, bits, false), slot + (uint32_t)at);
    }
    if (term.is_at_entry)
        end_at_entry(c, slot, type->words, true);
    return term_in(c, type, slot);
}

static const struct script_type *type_of_scalar(struct clause_compiler *c, struct term place)
{
    const struct type *c_type = place.place.type;
    const struct script_type *plain = script_type_for(c, c_type);
    if (!place.is_own)
        return plain;
    if (c_type->kind != TYPE_POINTER && c_type->kind != TYPE_ENUM)
        return plain == SCRIPT_UINT64 ? &script_own_uint64 : plain;
    struct script_type *type = pool_copy(c->pool, plain, sizeof *plain);
    type->is_own = true;
    type->is_from_args = place.is_from_args;
    if (c_type->kind == TYPE_ENUM && c_type->info)
        type->enumerators = enumerators_of_type(c->pool, c_type, &type->count);
    return type;
}

/* The result keeps its place, so that the text of a char * can still be read at the entry. */
static struct term read_scalar(struct clause_compiler *c, const struct node *node, struct term term)
{
    const struct type *c_type = term.place.type;
    const struct ir *bits = operand_bits(&c->front, term.place);
    if (bits->kind == IR_UNAVAILABLE && node && node->kind == NODE_NAME)
        c->lost_name = node->text;
    term.ir = timed(c, term, bits);
    /* Reads are made now, so that a fault is counted for this part of the script. */
    if (term.ir->weight > 1 || term.ir->kind == IR_UNAVAILABLE)
        term.ir = slot_value(c, lower(c, term.ir));
    term.type = type_of_scalar(c, term);
    if (c_type->kind == TYPE_FLOAT && c_type->size == sizeof(float))
        term.ir = ir_unary(&c->scratch, FETCH_REAL_FROM_FLOAT, term.ir);

    return term;
}

struct term read_place(struct clause_compiler *c, const struct node *node, struct term term)
{
    if (term.type)
        return term;
    term.place = operand_content(&c->front, term.place);
    const struct type *type = term.place.type;
    struct text text;
    if (type->kind == TYPE_FUNCTION)
        term.place = operand_pointer_to(&c->front, term.place);
    else if (type->kind == TYPE_VOID)
        return mistake(c, node, "this is void, which cannot be read; cast the pointer first");
    else if (type->kind != TYPE_POINTER && (type->kind == TYPE_ARRAY || type->info) &&
             operand_as_text(&c->front, term.place, false, &text))
        return read_own_text(c, term, text);
    else if (type->kind == TYPE_ARRAY || type_is_aggregate(type))
        return read_record(c, node, term);
    else if (type->size > WORD_SIZE || (type->kind == TYPE_FLOAT && !type_is_float_or_double(type)))
        return mistake(c, node,
                       "a script cannot read %s: it has integers of up to 64 bits, floats "
                       "and doubles",
                       type->name);
    return read_scalar(c, node, term);
}

bool is_char_pointer(struct term term)
{
    return term.type->kind == KIND_POINTER && term.type->c_type->target->is_text &&
           term.type->c_type->target->size == 1;
}

struct term as_kept(struct clause_compiler *c, struct term term)
{
    if (!is_char_pointer(term) || !term.type->is_own || !term.type->c_type->target->is_char)
        return term;
    struct text text = {term.is_at_entry ? operand_bits(&c->front, term.place) : term.ir, NULL, 0};
    term.place.type = term.type->c_type;
    return read_own_text(c, term, text);
}

const struct ir *address_of(struct clause_compiler *c, struct term term)
{
    if (!term.type && (term.place.type->kind == TYPE_ARRAY || type_is_aggregate(term.place.type))) {
        const struct ir *address = operand_address(&c->front, term.place);
        return timed(c, term, address ? address : ir_optimized_out());
    }
    term = read_place(c, NULL, term);
    if (term.type->kind == KIND_RECORD || script_is_text(term.type))
        return slot_address(c, term.slot + (script_is_text(term.type) ? WORD_SIZE : 0));
    return script_is_whole_number(term.type) || !KNOWN(term) ? term.ir : NULL;
}

/* A pointer or a record, as the object of C that it is. Passes all else through. */
static struct term as_place(struct clause_compiler *c, struct term term)
{
    if (term.type && term.type->kind == KIND_POINTER)
        return place_of(operand_of_value(&c->front, term.type->c_type, term.ir),
                        term_of(term.type, NULL));
    if (term.type && term.type->kind == KIND_RECORD)
        return (struct term){
            .place = operand_at(&c->front, term.type->c_type,
                                location_in_memory(&c->scratch, slot_address(c, term.slot), true)),
            .is_own = term.type->is_own};
    return term;
}

static struct term target_of(struct clause_compiler *c, struct term pointer)
{
    struct operand target = operand_target(&c->front, pointer.place);
    target.type = completed(c, target.type);
    return place_of(target, pointer);
}

static void offer_members(const struct type *type, unsigned depth, struct nearest *nearest,
                          struct buffer *list)
{
    size_t count;
    const struct member *members = type_members(type, &count);
    for (size_t i = 0; i < count && depth < DEEPEST_BASE; i++) {
        if (members[i].is_base || !members[i].name) {
            offer_members(members[i].type, depth + 1, nearest, list);
            continue;
        }
        nearest_offer(nearest, members[i].name);
        if (list->size < 400)
            buffer_format(list, "%s%s", list->size ? ", " : "", members[i].name);
    }
}

static struct term no_such_member(struct clause_compiler *c, const struct node *node,
                                  const struct type *type)
{
    if (type->is_incomplete)
        return c->is_trial && c->is_in_target
                   ? term_for_missing_type(c)
                   : mistake(c, node, "%s is only declared%s, so its members are not known",
                             type->name,
                             c->is_in_kernel && !kernel_has_types() ? ", and the kernel has no BTF"
                                                                    : "");
    struct nearest nearest = {.wanted = node->text};
    SCOPED_BUFFER list = {0};
    offer_members(type, 0, &nearest, &list);
    struct sonde_error *error =
        script_error(&c->script->tree, node->span, "%s has no member %s", type->name, node->text);
    return keep_error(c, error_hint(nearest_hint(&nearest, error), "Its members: %s",
                                    list.size ? buffer_string(&list) : "none"));
}

static struct term tuple_member(struct clause_compiler *c, const struct node *node,
                                struct term tuple, uint64_t index)
{
    if (index >= tuple.type->count)
        return mistake(c, node, "this tuple has only the members .0 to .%u", tuple.type->count - 1);
    return member_of(c, tuple, (uint32_t)index);
}

struct term compile_member(struct clause_compiler *c, const struct node *node)
{
    const struct node *left = node->children[0];
    struct term named;
    if (left->kind == NODE_NAME && strcmp(left->text, "args") == 0) {
        if (c->is_in_kernel && !c->is_in_target)
            return compile_kernel_field(c, node, node->text);
        named = compile_own_name(c, node, node->text);
        named.is_from_args = c->at.point->kind != ATTACH_AT && !c->at.point->line;
        return named;
    }
    if (compile_dotted_name(c, node, &named))
        return named;
    struct term outer = as_place(c, compile_term(c, left));
    if (outer.type && !KNOWN(outer))
        return outer;
    if (outer.type && outer.type->kind == KIND_TUPLE)
        return tuple_member(c, node, outer,
                            node->text[0] <= '9' ? strtoull(node->text, NULL, 10) : UINT64_MAX);
    struct operand inner;
    if (!outer.type && operand_select(&c->front, outer.place, node->text, &inner))
        return place_of(inner, outer);
    if (!outer.type) {
        outer.place = operand_referent(&c->front, outer.place);
        outer.place.type = completed(c, outer.place.type);
    }
    if (outer.type || !type_is_aggregate(outer.place.type)) {
        bool was_right = !c->error;
        mistake(c, left, "this is %s, which has no members",
                outer.type ? script_type_name(&c->scratch, outer.type) : outer.place.type->name);
        add_hint(c, was_right, "Cast it first, as in ((struct name *)arg0)->member.");
        return keep_error(c, NULL);
    }
    if (!operand_find_member(&c->front, outer.place, node->text, &inner))
        return no_such_member(c, node, outer.place.type);
    return place_of(inner, outer);
}

static struct term character_of(struct clause_compiler *c, struct term text, const struct ir *index)
{
    struct pool *pool = &c->scratch;
    const struct ir *address = ir_binary(pool, FETCH_ADD, address_of(c, text), index);
    const struct ir *is_inside = ir_binary(pool, FETCH_LESS, index, text_length(c, text));
    return term_of(script_integer(1, false),
                   settle_number(c, ir_select(pool, is_inside, ir_load(pool, address, 1, true),
                                              number_of(c, 0))));
}

/* An array that is in registers has no address, so only a constant can choose among it. */
static struct term element_of(struct clause_compiler *c, const struct node *node, struct term whole,
                              const struct ir *index)
{
    struct pool *pool = &c->scratch;
    bool is_text;
    operand_as_sequence(&c->front, whole.place, &whole.place, &is_text);
    const struct type *type = whole.place.type;
    if (type->kind != TYPE_ARRAY && type->kind != TYPE_POINTER)
        return mistake(c, node->children[0], "this is %s, not a pointer or an array", type->name);
    /* An array of one at the end of a struct is the old way to say "as long as need be". */
    uint64_t count = type->kind == TYPE_ARRAY && type->count > 1 ? type->count : 0;
    struct term element =
        type->kind == TYPE_POINTER
            ? target_of(c, whole)
            : place_of(operand_at(&c->front, type->target, whole.place.location), whole);
    uint64_t size = element.place.type->size;
    if (!size)
        return mistake(c, node->children[0], "the size of %s is not known",
                       element.place.type->name);
    if (index->kind == IR_CONSTANT && count && index->number >= count)
        return mistake(c, node->children[1], "this array has only %" PRIu64 " elements", count);
    if (index->kind == IR_CONSTANT && count) {
        element.place.location = location_advance(element.place.location, index->number * size * 8);
        return element;
    }
    const struct ir *first = operand_address(&c->front, element.place);
    first = first ? first : ir_optimized_out();
    const struct ir *length = count ? number_of(c, count) : whole.place.length;
    if (index->kind != IR_CONSTANT) {
        first = timed(c, element, first);
        length = length ? timed(c, element, length) : NULL;
        element.is_at_entry = false;
    }
    const struct ir *address =
        ir_binary(pool, FETCH_ADD, first, ir_with(pool, FETCH_MULTIPLY, index, size));
    /* What is beyond the end counts as a bad pointer. */
    if (length)
        address =
            ir_select(pool, ir_binary(pool, FETCH_LESS, index, length), address, number_of(c, 0));
    element.place.location = location_in_memory(pool, address, false);
    return element;
}

/* Gives false after a mistake. A key that only the call's end knows is looked up then. */
static bool compile_key(struct clause_compiler *c, const struct node *node, struct term *whole,
                        struct key *out)
{
    *out = (struct key){NULL, node->text, node->number};
    if (node->kind == NODE_STRING)
        return true;
    struct term number = compile_whole_number(c, node);
    *out = (struct key){.number = number.ir};
    if (whole->is_at_entry && KNOWN(number) && number.ir->kind != IR_CONSTANT) {
        whole->place.location.at_entry = true;
        whole->is_at_entry = false;
    }
    return KNOWN(number);
}

struct term compile_method(struct clause_compiler *c, const struct node *node)
{
    struct term whole = as_place(c, compile_term(c, node->children[0]));
    struct key key;
    struct operand result;
    if (whole.type && !KNOWN(whole))
        return whole;
    if (whole.type)
        return mistake(c, node->children[0], "this is %s, which has no methods", name_of(c, whole));
    if (node->count > 1 && !compile_key(c, node->children[1], &whole, &key))
        return keep_error(c, NULL);
    const char *problem =
        operand_call(&c->front, whole.place, node->text, node->count > 1 ? &key : NULL, &result);
    if (!problem)
        return place_of(result, whole);
    bool was_right = !c->error;
    mistake(c, node, "%s", problem);
    add_hint(c, was_right, METHODS_HINT);
    return keep_error(c, NULL);
}

static struct term element_of_container(struct clause_compiler *c, const struct node *node,
                                        struct term whole)
{
    struct key key;
    struct operand element;
    if (!compile_key(c, node->children[1], &whole, &key))
        return keep_error(c, NULL);
    const char *problem = operand_subscript(&c->front, whole.place, key, &element);
    return problem ? mistake(c, node, "%s", problem) : place_of(element, whole);
}

struct term as_presence(struct clause_compiler *c, struct term term)
{
    const struct ir *is_present = term.type ? NULL : operand_presence(&c->front, term.place);
    return is_present ? place_of(operand_of_value(&c->front, &type_bool, is_present), term) : term;
}

bool compile_variant_test(struct clause_compiler *c, const struct node *name, struct term *term)
{
    if (term->type || (name->kind != NODE_NAME && name->kind != NODE_STRING))
        return false;
    const struct ir *holds =
        operand_is_variant(&c->front, term->place, name->text, name->kind == NODE_STRING);
    if (holds)
        *term = place_of(operand_of_value(&c->front, &type_bool, holds), *term);
    return holds;
}

struct term compile_index(struct clause_compiler *c, const struct node *node)
{
    struct term whole = as_place(c, compile_term(c, node->children[0]));
    if (!whole.type && operand_is_container(&c->front, whole.place))
        return element_of_container(c, node, whole);
    /* A map's key may be a string, and the program's types may not be known yet. */
    if (whole.type && !KNOWN(whole) && node->children[1]->kind == NODE_STRING)
        return whole;
    struct term index = compile_whole_number(c, node->children[1]);
    if ((whole.type && !KNOWN(whole)) || !KNOWN(index))
        return unknown_term(c, whole, index);
    if (!whole.type)
        return element_of(c, node, whole, index.ir);
    if (script_is_text(whole.type))
        return character_of(c, whole, index.ir);
    if (whole.type->kind == KIND_TUPLE && index.ir->kind == IR_CONSTANT)
        return tuple_member(c, node, whole, index.ir->number);
    return mistake(c, node->children[0], "this is %s, not a pointer or an array",
                   script_type_name(&c->scratch, whole.type));
}

struct term compile_indirection(struct clause_compiler *c, const struct node *node)
{
    struct term term = compile_term(c, node->children[0]);
    if (term.type && !KNOWN(term))
        return term;
    if (node->operation == OPERATION_ADDRESS)
        return term.type ? mistake(c, node->children[0], "only the program's data has an address")
                         : place_of(operand_pointer_to(&c->front, term.place), term);
    term = as_place(c, term);
    struct operand content;
    if (!term.type && term.place.type->kind == TYPE_POINTER)
        return target_of(c, term);
    if (!term.type && operand_dereference(&c->front, term.place, &content))
        return place_of(content, term);
    if (!term.type && term.place.type->kind == TYPE_ARRAY)
        return element_of(c, node, term, number_of(c, 0));
    term = read_place(c, node->children[0], term);
    if (term.type->kind != KIND_INTEGER)
        return mistake(c, node->children[0], "this is %s, not a pointer",
                       script_type_name(&c->scratch, term.type));
    return (struct term){.place = operand_at(&c->front, &type_unsigned_long,
                                             location_in_memory(&c->scratch, term.ir, false))};
}
