/* The types that a definition can name without any debug information. */
#include "object/dwarf/types.h"

#define INTEGER(text, bytes, signedness)                                                 \
    {                                                                                    \
        .kind = TYPE_INTEGER, .name = (text), .size = (bytes), .is_signed = (signedness) \
    }

const struct type type_void = {.kind = TYPE_VOID, .name = "void"};
const struct type type_bool = {.kind = TYPE_BOOL, .name = "bool", .size = 1};
const struct type type_char = {.kind = TYPE_INTEGER,
                               .name = "char",
                               .size = 1,
                               .is_signed = true,
                               .is_char = true,
                               .is_text = true};
const struct type type_int = INTEGER("int", 4, true);
const struct type type_unsigned = INTEGER("unsigned int", 4, false);
const struct type type_long = INTEGER("long", 8, true);
const struct type type_unsigned_long = INTEGER("unsigned long", 8, false);
const struct type type_float = {.kind = TYPE_FLOAT, .name = "float", .size = 4};
const struct type type_double = {.kind = TYPE_FLOAT, .name = "double", .size = 8};

static const struct type long_double = {.kind = TYPE_FLOAT, .name = "long double", .size = 16};
static const struct type small_integers[] = {
    INTEGER("unsigned char", 1, false),
    INTEGER("signed char", 1, true),
    INTEGER("unsigned short", 2, false),
    INTEGER("short", 2, true),
};

const struct type *type_integer(uint64_t size, bool is_signed)
{
    if (size <= 2)
        return &small_integers[2 * (size == 2) + is_signed];
    if (size <= 4)
        return is_signed ? &type_int : &type_unsigned;
    return is_signed ? &type_long : &type_unsigned_long;
}

/* C's keywords for an integer come in any order. */
static const struct type *integer_of_keywords(const char *name)
{
    static const struct {
        const char *word;
        uint8_t size;
    } keywords[] = {{"char", 1}, {"short", 2},  {"long", 8},
                    {"int", 0},  {"signed", 0}, {"unsigned", 0}};
    uint64_t size = 4;
    for (const char *at = name; *at; at += strspn(at, " ")) {
        size_t length = strcspn(at, " ");
        size_t i = 0;
        while (i < COUNT_OF(keywords) &&
               (strlen(keywords[i].word) != length || strncmp(at, keywords[i].word, length) != 0))
            i++;
        if (i == COUNT_OF(keywords))
            return NULL;
        size = keywords[i].size ? keywords[i].size : size;
        at += length;
    }
    return type_integer(size, !strstr(name, "unsigned"));
}

const struct type *type_builtin(const char *name)
{
    const struct type *const named[] = {&type_void,  &type_bool,   &type_char,
                                        &type_float, &type_double, &long_double};
    static const struct type aliases[] = {
        INTEGER("int8_t", 1, true),    INTEGER("uint8_t", 1, false),   INTEGER("s8", 1, true),
        INTEGER("int16_t", 2, true),   INTEGER("uint16_t", 2, false),  INTEGER("s16", 2, true),
        INTEGER("int32_t", 4, true),   INTEGER("uint32_t", 4, false),  INTEGER("s32", 4, true),
        INTEGER("int64_t", 8, true),   INTEGER("uint64_t", 8, false),  INTEGER("s64", 8, true),
        INTEGER("intptr_t", 8, true),  INTEGER("uintptr_t", 8, false), INTEGER("ssize_t", 8, true),
        INTEGER("ptrdiff_t", 8, true), INTEGER("size_t", 8, false),    INTEGER("u8", 1, false),
        INTEGER("u16", 2, false),      INTEGER("u32", 4, false),       INTEGER("u64", 8, false),
    };
    for (size_t i = 0; i < COUNT_OF(named); i++)
        if (strcmp(name, named[i]->name) == 0)
            return named[i];
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        if (strcmp(name, aliases[i].name) == 0)
            return &aliases[i];
    return strcmp(name, "_Bool") == 0 ? &type_bool : integer_of_keywords(name);
}
