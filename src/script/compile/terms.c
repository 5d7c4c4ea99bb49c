/* Values as a whole: making, converting, copying and packing them. */
#include "script/compile/compiler.h"

struct term term_of(const struct script_type *type, const struct ir *ir)
{
    return (struct term){.type = type, .ir = ir};
}

struct term unknown_term(struct clause_compiler *c, struct term a, struct term b)
{
    bool is_awaited =
        (a.type && a.type->kind == KIND_AWAITED) || (b.type && b.type->kind == KIND_AWAITED);
    return term_of(script_type_of(is_awaited ? KIND_AWAITED : KIND_UNKNOWN), number_of(c, 0));
}

struct term void_term(void)
{
    return term_of(script_type_of(KIND_VOID), NULL);
}

const char *name_of(struct clause_compiler *c, struct term term)
{
    return term.type ? script_type_name(&c->scratch, term.type) : term.place.type->name;
}

struct term as_number(struct term term)
{
    return term.number ? term_of(SCRIPT_INT64, term.number) : term;
}

struct term term_in(struct clause_compiler *c, const struct script_type *type, uint32_t slot)
{
    if (!script_is_known(type))
        return term_of(type, number_of(c, 0));
    return (struct term){type, script_is_word(type) ? slot_value(c, slot) : NULL, .slot = slot};
}

struct term string_term(struct clause_compiler *c, const char *text, size_t length)
{
    if (length > SCRIPT_MAX_TEXT)
        return mistake(c, NULL, "a string may have at most %d bytes", SCRIPT_MAX_TEXT);
    length = strnlen(text, length);
    struct term term = {script_string(c->pool, length + 1),
                        .slot = new_slots(c, 2 + length / WORD_SIZE),
                        .literal = pool_text(&c->scratch, text, length)};
    emit_text(c, term.slot, text, length);
    return term;
}

uint32_t words_to_clear(const struct clause_compiler *c, const struct script_type *type)
{
    return !script_is_text(type) ? type->words : c->is_in_kernel ? 1 + script_text_room(type) : 1;
}

struct term zero_term(struct clause_compiler *c, const struct script_type *type)
{
    /* In a trial it may stand for any number, so it must not be judged as a constant. */
    if (script_is_word(type) && c->is_trial)
        return term_in(c, type, SCRIPT_SLOT_OF(frame));
    if (script_is_word(type) || !script_is_known(type))
        return term_of(type, number_of(c, 0));
    uint32_t words = words_to_clear(c, type), slot = new_slots(c, words);
    EMIT(c, SCRIPT_CLEAR, .to = slot, .number = words);
    return term_in(c, type, slot);
}

void put_term(struct clause_compiler *c, struct term term, uint32_t slot)
{
    if (term.ir) {
        lower_into(c, term.ir, slot);
    } else if (c->is_in_kernel && term.type->has_texts) {
        fixed_copy(c, term.type, slot, false, term.slot, false);
    } else if (term.type->kind == KIND_TUPLE && term.type->has_texts) {
        for (uint32_t i = 0; i < term.type->count && !c->error; i++) {
            put_term(c, member_of(c, term, i), slot);
            slot += term.type->members[i]->words * WORD_SIZE;
        }
    } else if (term.type->kind != KIND_VOID) {
        EMIT(c, SCRIPT_COPY, .to = slot, .a = term.slot,
             .number = script_is_text(term.type) ? SCRIPT_VARIABLE_SIZE : term.type->words);
    }
}

struct term tuple_of(struct clause_compiler *c, const struct term *members, size_t count)
{
    const struct script_type **types = pool_allocate(&c->scratch, count * sizeof(void *));
    for (size_t i = 0; i < count; i++)
        types[i] = members[i].type;
    const struct script_type *type = script_tuple(c->pool, types, count);
    struct term tuple = term_in(c, type, new_slots(c, type->words));
    for (size_t i = 0, slot = tuple.slot; i < count && KNOWN(tuple) && !c->error; i++) {
        put_term(c, members[i], (uint32_t)slot);
        slot += (size_t)types[i]->words * WORD_SIZE;
    }
    return c->error ? keep_error(c, NULL) : tuple;
}

struct term member_of(struct clause_compiler *c, struct term tuple, uint32_t index)
{
    uint32_t slot = tuple.slot;
    for (uint32_t i = 0; i < index; i++)
        slot += tuple.type->members[i]->words * WORD_SIZE;
    return term_in(c, tuple.type->members[index], slot);
}

static bool needs_conversion(const struct clause_compiler *c, const struct script_type *from,
                             const struct script_type *to)
{
    if (script_is_text(from))
        return c->is_in_kernel && script_text_room(from) != script_text_room(to);
    for (uint32_t i = 0; from->kind == KIND_TUPLE && i < from->count; i++)
        if (needs_conversion(c, from->members[i], to->members[i]))
            return true;
    return to->kind == KIND_REAL && from->kind != KIND_REAL;
}

struct term convert(struct clause_compiler *c, struct term term, const struct script_type *type)
{
    if (!KNOWN(term) || !script_is_known(type))
        return zero_term(c, type);
    if (type->kind == KIND_TUPLE && needs_conversion(c, term.type, type)) {
        struct term *members = pool_allocate(&c->scratch, type->count * sizeof *members);
        for (uint32_t i = 0; i < type->count; i++)
            members[i] = convert(c, member_of(c, term, i), type->members[i]);
        return tuple_of(c, members, type->count);
    }
    if (script_is_text(type) && needs_conversion(c, term.type, type))
        return fixed_resize(c, term, type);
    if (needs_conversion(c, term.type, type))
        term.ir = term.type->is_signed ? ir_unary(&c->scratch, FETCH_REAL_FROM_SIGNED, term.ir)
                                       : ir_real_from_unsigned(&c->scratch, term.ir);
    term.type = type;
    return term;
}

static void append_to_pack(struct clause_compiler *c, struct term term, uint32_t pack)
{
    const struct script_type *type = term.type;
    if (type->kind == KIND_TUPLE && type->has_texts)
        for (uint32_t i = 0; i < type->count && !c->error; i++)
            append_to_pack(c, member_of(c, term, i), pack);
    else
        EMIT(c, SCRIPT_PACK, .to = pack, .a = term.ir ? lower(c, term.ir) : term.slot,
             .number = script_is_text(type) ? SCRIPT_VARIABLE_SIZE : type->words);
}

struct packed pack_terms(struct clause_compiler *c, const struct term *terms, size_t count,
                         bool needs_pack)
{
    if (c->is_in_kernel)
        return fixed_pack(c, terms, count, needs_pack ? KERNEL_ACTION_HEAD : 0);
    uint64_t words = 0;
    for (size_t i = 0; i < count; i++) {
        words += terms[i].literal ? 2 + strlen(terms[i].literal) / WORD_SIZE : terms[i].type->words;
        needs_pack |= terms[i].type->has_texts;
    }
    if (words > SCRIPT_MAX_PACK_WORDS)
        mistake(c, NULL, "these values may take more than 32 KiB, of which each string takes one");
    if (c->error || (!count && !needs_pack))
        return (struct packed){SCRIPT_SLOT_OF(frame), 0};
    if (!needs_pack && count == 1)
        return (struct packed){terms->ir ? lower(c, terms->ir) : terms->slot, (uint32_t)words};
    struct packed packed = {new_slots(c, words + needs_pack),
                            needs_pack ? SCRIPT_VARIABLE_SIZE : (uint32_t)words};
    if (needs_pack)
        EMIT(c, SCRIPT_CONSTANT, .to = packed.slot);
    for (size_t i = 0, slot = packed.slot; i < count; i++) {
        if (needs_pack)
            append_to_pack(c, terms[i], packed.slot);
        else
            put_term(c, terms[i], (uint32_t)slot);
        slot += (size_t)terms[i].type->words * WORD_SIZE;
    }
    return packed;
}

static void unpack_into(struct clause_compiler *c, struct term term, uint32_t pack, uint32_t place)
{
    const struct script_type *type = term.type;
    if (type->kind == KIND_TUPLE && type->has_texts)
        for (uint32_t i = 0; i < type->count && !c->error; i++)
            unpack_into(c, member_of(c, term, i), pack, place);
    else
        EMIT(c, SCRIPT_UNPACK, .to = term.slot, .a = pack, .b = place,
             .number = script_is_text(type) ? SCRIPT_VARIABLE_SIZE : type->words);
}

struct term unpack_term(struct clause_compiler *c, const struct script_type *type, uint32_t pack)
{
    struct term term = term_in(c, type, new_slots(c, type->words));
    if (c->is_in_kernel) {
        fixed_copy(c, type, term.slot, false, pack + WORD_SIZE, true);
        return term;
    }
    uint32_t place = new_slots(c, 1);
    EMIT(c, SCRIPT_CONSTANT, .to = place);
    unpack_into(c, term, pack, place);
    return term;
}
