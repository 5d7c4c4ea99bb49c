/*
 * Texts in a clause for the kernel, whose verifier must know each size. There a text fills all the
 * room of its type, with zeros after its end, and a string's length is not kept.
 */
#include "script/compile/compiler.h"

static const struct ir *word_of(struct clause_compiler *c, struct term text, uint32_t index)
{
    return index < script_text_room(text.type) ? slot_value(c, text.slot + (1 + index) * WORD_SIZE)
                                               : number_of(c, 0);
}

struct term empty_text(struct clause_compiler *c, enum script_kind kind)
{
    return zero_term(c, c->is_in_kernel ? script_text(c->pool, kind, 1) : script_type_of(kind));
}

const struct ir *text_length(struct clause_compiler *c, struct term text)
{
    if (text.literal && c->is_in_kernel)
        return number_of(c, strlen(text.literal));
    if (!c->is_in_kernel || text.type->kind == KIND_BUFFER)
        return slot_value(c, text.slot);
    return COMPUTE(c, SCRIPT_MEASURE, .a = text.slot + WORD_SIZE, .number = text.type->size);
}

void fixed_copy(struct clause_compiler *c, const struct script_type *type, uint32_t to,
                bool is_to_flat, uint32_t from, bool is_from_flat)
{
    for (uint32_t i = 0; type->kind == KIND_TUPLE && i < type->count && !c->error; i++) {
        const struct script_type *member = type->members[i];
        fixed_copy(c, member, to, is_to_flat, from, is_from_flat);
        to += (is_to_flat ? script_flat_words(member) : member->words) * WORD_SIZE;
        from += (is_from_flat ? script_flat_words(member) : member->words) * WORD_SIZE;
    }
    uint32_t skip = type->kind == KIND_STRING ? WORD_SIZE : 0;
    if (type->kind != KIND_TUPLE)
        EMIT(c, SCRIPT_COPY, .to = to + (is_to_flat ? 0 : skip),
             .a = from + (is_from_flat ? 0 : skip), .number = script_flat_words(type));
}

struct term fixed_resize(struct clause_compiler *c, struct term text,
                         const struct script_type *type)
{
    uint32_t had = script_text_room(text.type), room = script_text_room(type);
    uint32_t slot = new_slots(c, 1 + MAX(room, had));
    fixed_copy(c, text.type, slot, false, text.slot, false);
    if (room > had)
        EMIT(c, SCRIPT_CLEAR, .to = slot + (1 + had) * WORD_SIZE, .number = room - had);
    return term_in(c, type, slot);
}

struct packed fixed_pack(struct clause_compiler *c, const struct term *terms, size_t count,
                         uint32_t head_words)
{
    uint64_t words = head_words;
    for (size_t i = 0; i < count; i++)
        words += script_flat_words(terms[i].type);
    if (count == 1 && !head_words && terms->ir)
        return (struct packed){lower(c, terms->ir), 1};
    if (count == 1 && !head_words && terms->type->kind != KIND_TUPLE)
        return (struct packed){terms->slot + (terms->type->kind == KIND_STRING ? WORD_SIZE : 0),
                               (uint32_t)words};
    struct packed packed = {new_slots(c, words), (uint32_t)words};
    uint32_t slot = packed.slot + head_words * WORD_SIZE;
    for (size_t i = 0; i < count && !c->error; i++) {
        if (terms[i].ir)
            lower_into(c, terms[i].ir, slot);
        else
            fixed_copy(c, terms[i].type, slot, true, terms[i].slot, false);
        slot += script_flat_words(terms[i].type) * WORD_SIZE;
    }
    return packed;
}

/* The bits of the word at an index that are among a text's first `length` bytes. */
static const struct ir *mask_of(struct clause_compiler *c, const struct ir *length, uint32_t index)
{
    struct pool *pool = &c->scratch;
    const uint64_t start = (uint64_t)index * WORD_SIZE;
    const struct ir *bits = ir_with(pool, FETCH_MULTIPLY, ir_with(pool, FETCH_AND, length, 7), 8);
    const struct ir *part =
        ir_with(pool, FETCH_SUBTRACT, ir_binary(pool, FETCH_SHIFT_LEFT, number_of(c, 1), bits), 1);
    part = ir_select(pool, ir_with(pool, FETCH_GREATER, length, start), part, number_of(c, 0));
    return settle_number(c, ir_select(pool, ir_with(pool, FETCH_LESS, length, start + WORD_SIZE),
                                      part, number_of(c, UINT64_MAX)));
}

/* Adds to `sum` the bits of `mask` in which two words differ. Either of those may be NULL. */
static const struct ir *add_difference(struct clause_compiler *c, const struct ir *sum,
                                       const struct ir *a, const struct ir *b,
                                       const struct ir *mask)
{
    struct pool *pool = &c->scratch;
    const struct ir *bits = ir_binary(pool, FETCH_XOR, a, b);
    bits = mask ? ir_binary(pool, FETCH_AND, bits, mask) : bits;
    return settle_number(c, sum ? ir_binary(pool, FETCH_OR, bits, sum) : bits);
}

const struct ir *fixed_texts_differ(struct clause_compiler *c, struct term a, struct term b,
                                    const struct ir *length)
{
    const struct ir *sum = NULL;
    length = length ? settle_number(c, length) : NULL;
    /* The shorter room has a NUL, so what is beyond it cannot matter. */
    for (uint32_t i = 0; i < MIN(script_text_room(a.type), script_text_room(b.type)); i++)
        if (!i || !length || length->kind != IR_CONSTANT || length->number > i * WORD_SIZE)
            sum = add_difference(c, sum, word_of(c, a, i), word_of(c, b, i),
                                 length ? mask_of(c, length, i) : NULL);
    return ir_with(&c->scratch, FETCH_NOT_EQUAL, sum, 0);
}

const struct ir *fixed_values_differ(struct clause_compiler *c, struct term a, struct term b)
{
    if (a.type->kind == KIND_STRING)
        return fixed_texts_differ(c, a, b, NULL);
    const struct script_type *type = script_widest(c->pool, a.type, b.type);
    a = convert(c, a, type);
    b = convert(c, b, type);
    struct packed first = fixed_pack(c, &a, 1, 0), second = fixed_pack(c, &b, 1, 0);
    const struct ir *sum = number_of(c, 0);
    for (uint32_t at = 0; at < first.words * WORD_SIZE && !c->error; at += WORD_SIZE)
        sum = add_difference(c, sum, slot_value(c, first.slot + at),
                             slot_value(c, second.slot + at), NULL);
    return ir_with(&c->scratch, FETCH_NOT_EQUAL, sum, 0);
}

/* The eight bytes of a text from an offset on. */
static const struct ir *window_of(struct clause_compiler *c, struct term text, uint32_t offset)
{
    struct pool *pool = &c->scratch;
    const struct ir *low = word_of(c, text, offset / WORD_SIZE);
    const uint64_t bits = offset % WORD_SIZE * 8ULL;
    if (!bits)
        return low;
    const struct ir *high = word_of(c, text, offset / WORD_SIZE + 1);
    return ir_binary(pool, FETCH_OR, ir_with(pool, FETCH_SHIFT_RIGHT, low, bits),
                     ir_with(pool, FETCH_SHIFT_LEFT, high, 64 - bits));
}

/* The bits of a word's bytes that are not 0. It takes no branch, unlike mask_of. */
static const struct ir *mask_of_bytes(struct clause_compiler *c, const struct ir *word)
{
    struct pool *pool = &c->scratch;
    const uint64_t low = 0x7f7f7f7f7f7f7f7f;
    const struct ir *carried = ir_with(pool, FETCH_ADD, ir_with(pool, FETCH_AND, word, low), low);
    const struct ir *tops =
        ir_with(pool, FETCH_AND, ir_binary(pool, FETCH_OR, carried, word), ~low);
    return settle_number(
        c, ir_with(pool, FETCH_MULTIPLY, ir_with(pool, FETCH_SHIFT_RIGHT, tops, 7), UINT8_MAX));
}

const struct ir *fixed_text_contains(struct clause_compiler *c, struct term text, struct term part)
{
    const uint32_t room = script_text_room(part.type), found = new_slots(c, 1);
    const struct ir **masks = pool_allocate(&c->scratch, room * sizeof(void *));
    for (uint32_t i = 0; i < room; i++)
        masks[i] = part.literal ? mask_of(c, text_length(c, part), i)
                                : mask_of_bytes(c, word_of(c, part, i));
    EMIT(c, SCRIPT_CONSTANT, .to = found);
    for (uint32_t offset = 0; offset < text.type->size && !c->error; offset++) {
        const uint32_t slots = c->next_slot;
        const struct ir *sum = NULL;
        /* A part that goes beyond the text's room differs from it at its NUL. */
        for (uint32_t i = 0; i < room && offset + i * WORD_SIZE < text.type->size; i++)
            sum = add_difference(c, sum, window_of(c, text, offset + i * WORD_SIZE),
                                 word_of(c, part, i), masks[i]);
        /* The top bit is set if `sum` is 0. A branch here would multiply the verifier's work. */
        const struct ir *is_equal =
            ir_binary(&c->scratch, FETCH_AND, ir_with(&c->scratch, FETCH_SUBTRACT, sum, 1),
                      ir_with(&c->scratch, FETCH_XOR, sum, UINT64_MAX));
        lower_into(c, ir_binary(&c->scratch, FETCH_OR, is_equal, slot_value(c, found)), found);
        c->next_slot = slots;
    }
    return ir_with(&c->scratch, FETCH_SHIFT_RIGHT, slot_value(c, found), 63);
}
