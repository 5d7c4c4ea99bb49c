#include "script/types.h"

#include "runtime/script/code.h"

enum {
    WORD = sizeof(uint64_t)
};

const struct script_type *script_type_of(enum script_kind kind)
{
    static const struct script_type types[] = {
        {KIND_UNKNOWN, .words = 1},
        {KIND_AWAITED, .words = 1},
        {KIND_VOID, .words = 1},
        {KIND_INTEGER, 1, WORD, .is_signed = true},
        {KIND_POINTER, 1, .size = WORD},
        {KIND_REAL, 1, WORD, .is_signed = true},
        {KIND_STACK, 1, .size = WORD},
        {KIND_USER, 1, .size = WORD},
        {KIND_ERROR, 1, .size = WORD},
        {KIND_CGROUP, 1, .size = WORD},
        {KIND_MAC, 1, .size = 6},
        {KIND_STRING, SCRIPT_TEXT_WORDS, SCRIPT_MAX_TEXT, .has_texts = true},
        {KIND_BUFFER, SCRIPT_TEXT_WORDS, SCRIPT_MAX_TEXT, .has_texts = true},
        {KIND_SYMBOL, 2, .size = 2 * WORD},
        {KIND_TIME, 2, .size = 2 * WORD},
        {KIND_INET, 3, .size = 3 * WORD},
    };
    return &types[kind];
}

const struct script_type *script_integer(uint64_t size, bool is_signed)
{
#define BOTH_SIGNS(bytes)                               \
    {                                                   \
        {KIND_INTEGER, 1, .size = (bytes)},             \
        {                                               \
            KIND_INTEGER, 1, (bytes), .is_signed = true \
        }                                               \
    }
    static const struct script_type types[][2] = {BOTH_SIGNS(1), BOTH_SIGNS(2), BOTH_SIGNS(4),
                                                  BOTH_SIGNS(8)};
    return &types[(size > 1) + (size > 2) + (size > 4)][is_signed];
}

const struct script_type script_own_uint64 = {KIND_INTEGER, 1, WORD, .is_own = true};

const struct script_type script_float = {KIND_REAL, 1, sizeof(float), .is_signed = true};

static const struct script_type *keep(struct pool *pool, struct script_type type)
{
    return pool_copy(pool, &type, sizeof type);
}

const struct script_type *script_text(struct pool *pool, enum script_kind kind, uint64_t size)
{
    /* Only a generated script has longer ones. */
    const uint32_t words =
        size > SCRIPT_MAX_TEXT + 1 ? 2 + (uint32_t)size / WORD : SCRIPT_TEXT_WORDS;
    return keep(pool, (struct script_type){kind, words, size, .has_texts = true});
}

const struct script_type *script_pointer(struct pool *pool, const struct type *c_type, bool is_own)
{
    return keep(pool,
                (struct script_type){KIND_POINTER, 1, WORD, .is_own = is_own, .c_type = c_type});
}

/* As C would align it in a struct. It matters only to sizeof. */
static uint64_t alignment_of(const struct script_type *type)
{
    return script_is_number(type) ? type->size : MAX(type->alignment, 1);
}

const struct script_type *script_tuple(struct pool *pool, const struct script_type *const *members,
                                       size_t count)
{
    struct script_type tuple = {KIND_TUPLE, .count = (uint32_t)count};
    const struct script_type *unknown = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!script_is_known(members[i]) && (!unknown || members[i]->kind == KIND_AWAITED))
            unknown = members[i];
        /* So large a tuple is refused for want of slots. */
        tuple.words = MIN(tuple.words + members[i]->words, 1U << 24);
        tuple.size = align_up(tuple.size, alignment_of(members[i])) + members[i]->size;
        tuple.alignment = MAX(tuple.alignment, (uint8_t)alignment_of(members[i]));
        tuple.has_texts |= members[i]->has_texts;
    }
    tuple.size = align_up(tuple.size, alignment_of(&tuple));
    tuple.members = pool_copy(pool, members, count * sizeof(struct script_type *));
    return unknown ? unknown : keep(pool, tuple);
}

uint32_t script_flat_words(const struct script_type *type)
{
    if (script_is_text(type))
        return script_text_room(type) + (type->kind == KIND_BUFFER);
    uint64_t words = 0;
    for (uint32_t i = 0; type->kind == KIND_TUPLE && type->has_texts && i < type->count; i++)
        words += script_flat_words(type->members[i]);
    return words ? (uint32_t)MIN(words, type->words) : type->words;
}

const struct script_type *script_widest(struct pool *pool, const struct script_type *type,
                                        const struct script_type *other)
{
    if (!type->has_texts || type->kind != other->kind || type->count != other->count)
        return type;
    if (type->kind != KIND_TUPLE)
        return other->size > type->size ? other : type;
    SCOPED_FREE const struct script_type **members =
        memory_zeroed(type->count, sizeof(struct script_type *));
    bool is_same = true;
    for (uint32_t i = 0; i < type->count; i++) {
        members[i] = script_widest(pool, type->members[i], other->members[i]);
        is_same &= members[i] == type->members[i];
    }
    return is_same ? type : script_tuple(pool, members, type->count);
}

bool script_type_fits(const struct script_type *value, const struct script_type *place)
{
    if (!script_is_known(value) || !script_is_known(place))
        return true;
    if (script_is_whole_number(value))
        return script_is_number(place);
    if (value->kind != place->kind || (value->kind == KIND_TUPLE && value->count != place->count))
        return false;
    for (uint32_t i = 0; value->kind == KIND_TUPLE && i < value->count; i++)
        if (!script_type_fits(value->members[i], place->members[i]))
            return false;
    return value->kind != KIND_RECORD ||
           (value->size == place->size && value->shape->kind == place->shape->kind &&
            value->shape->count == place->shape->count);
}

const char *script_type_name(struct pool *pool, const struct script_type *type)
{
    static const char *const names[] = {
        "a value",   "a value",         "no value",      "an integer",
        "a pointer", "a real number",   "a stack",       "a user's name",
        "an error",  "a control group", "a MAC address", "a string",
        "a buffer",  "a symbol",        "a time",        "an IP address",
    };
    if (type->kind == KIND_RECORD)
        return pool_format(pool, "a%s%s", type->c_type->kind == TYPE_ARRAY ? "n array " : " ",
                           type->c_type->name ? type->c_type->name : "struct");
    if (type->kind != KIND_TUPLE)
        return names[type->kind];
    const char *list = "";
    for (uint32_t i = 0; i < MIN(type->count, 8); i++)
        list = pool_format(pool, "%s%s%s", list, i ? ", " : "",
                           script_type_name(pool, type->members[i]));
    return pool_format(pool, "(%s%s)", list, type->count > 8 ? ", ..." : "");
}
