/*
 * The shape of a text is the text with a `?` for each literal, so that queries, URLs and paths
 * which differ only in their literals can be counted together:
 *
 *     SELECT * FROM t1 WHERE id IN (4, -5) AND name = 'bob'    ... WHERE id IN (?) AND name = ?
 *     /users/42/files/9f86d081884c?sort=name                   /users/?/files/??sort=?
 *
 * It calls no library and has no state, since it runs in the target as well as in sonde.
 */
#ifndef RUNTIME_TEXT_SHAPE_H
#define RUNTIME_TEXT_SHAPE_H

#include <stdbool.h>
#include <stddef.h>

#define SHAPE_SHORTEST_ID 6        /* hex digits, of which one at least is 0 to 9 */
#define SHAPE_SHORTEST_LETTER_ID 8 /* hex digits that are all letters, unlike "facade" */
#define SHAPE_UUID_LENGTH 36

struct shaper {
    const char *at, *end; /* what is left of the text */
    char *shape;
    size_t length; /* of the shape so far */
    bool is_sql;
    bool is_in_url_query;
};

static inline bool shape_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool shape_is_hex(char c)
{
    return shape_is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'f');
}

static inline bool shape_is_word(char c)
{
    return shape_is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' ||
           (unsigned char)c >= 0x80;
}

static inline bool shape_is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static inline bool shape_is_among(char c, const char *set)
{
    while (*set && *set != c)
        set++;
    return *set;
}

/* The character `ahead` of the next one, or NUL beyond the end. */
static inline char shape_peek(const struct shaper *shaper, size_t ahead)
{
    return (char)(ahead < (size_t)(shaper->end - shaper->at) ? shaper->at[ahead] : 0);
}

/* The offset at which the word ends that goes on at the offset `from`. */
static inline size_t shape_word_end(const struct shaper *shaper, size_t from)
{
    while (shape_is_word(shape_peek(shaper, from)))
        from++;
    return from;
}

/* The length of the shape's first `length` characters without the spaces at their end. */
static inline size_t shape_trimmed(const struct shaper *shaper, size_t length)
{
    while (length && shape_is_space(shaper->shape[length - 1]))
        length--;
    return length;
}

/* The last of the shape's first `length` characters, or NUL. */
static inline char shape_last(const struct shaper *shaper, size_t length)
{
    return (char)(length ? shaper->shape[length - 1] : 0);
}

static inline bool shape_begins_as_sql(const struct shaper *shaper)
{
    size_t start = 0;
    while (shape_is_space(shape_peek(shaper, start)) || shape_peek(shaper, start) == '(')
        start++;
    if (shape_peek(shaper, start) == '/' && shape_peek(shaper, start + 1) == '*')
        return true;
    const char *verb = "select insert update delete with create alter drop merge copy explain "
                       "truncate lock declare vacuum analyze ";
    for (; *verb; verb++) {
        size_t same = 0;
        while (verb[same] != ' ' && (shape_peek(shaper, start + same) | 0x20) == verb[same])
            same++;
        if (verb[same] == ' ' && shape_is_space(shape_peek(shaper, start + same)))
            return true;
        while (*verb != ' ')
            verb++;
    }
    return false;
}

/* Where the string ends whose quote is at `start`. One that was cut takes the rest of the text. */
static inline size_t shape_string_end(const struct shaper *shaper, size_t start)
{
    const size_t left = (size_t)(shaper->end - shaper->at);
    const char quote = shaper->at[start];
    for (size_t i = start + 1; i < left; i++) {
        char next = shape_peek(shaper, i + 1), after = shape_peek(shaper, i + 2);
        /* Standard SQL has no escapes, so there 'C:\' is a whole string. */
        bool ends_in_backslash = quote == '\'' && next == quote && shaper->is_sql &&
                                 (!after || shape_is_among(after, " \n,);"));
        if (shaper->at[i] == quote && next != quote)
            return i + 1;
        i += shaper->at[i] == quote || (shaper->at[i] == '\\' && !ends_in_backslash);
    }
    return left;
}

/* Whether the next `length` characters, in double quotes, are a name of SQL or a key of JSON. */
static inline bool shape_is_quoted_name(const struct shaper *shaper, size_t length)
{
    if (!shaper->is_sql)
        return shape_peek(shaper, length) == ':' &&
               shape_is_among(shape_last(shaper, shape_trimmed(shaper, shaper->length)), "{,");
    return shape_peek(shaper, length) == '.' ||
           !shape_is_among(shape_last(shaper, shape_trimmed(shaper, shaper->length)), "=<>");
}

/* Each of the next four gives the length of the literal that comes next, or 0 if none does. */

static inline size_t shape_uuid_length(const struct shaper *shaper)
{
    for (size_t i = 0; i < SHAPE_UUID_LENGTH; i++) {
        bool is_dash = i == 8 || i == 13 || i == 18 || i == 23;
        if (is_dash ? shape_peek(shaper, i) != '-' : !shape_is_hex(shape_peek(shaper, i)))
            return 0;
    }
    return shape_is_word(shape_peek(shaper, SHAPE_UUID_LENGTH)) ? 0 : SHAPE_UUID_LENGTH;
}

static inline size_t shape_hex_id_length(const struct shaper *shaper)
{
    bool has_prefix = shape_peek(shaper, 0) == '0' && (shape_peek(shaper, 1) | 0x20) == 'x';
    bool has_digit = false;
    size_t length = has_prefix ? 2 : 0;
    for (; shape_is_hex(shape_peek(shaper, length)); length++)
        has_digit |= shape_is_digit(shaper->at[length]);
    size_t least = has_prefix ? 3 : has_digit ? SHAPE_SHORTEST_ID : SHAPE_SHORTEST_LETTER_ID;
    return length >= least && !shape_is_word(shape_peek(shaper, length)) ? length : 0;
}

/* A number may have a sign, an exponent, and several points, as an IP address has. */
static inline size_t shape_number_length(const struct shaper *shaper)
{
    size_t length = 0;
    char before = shape_last(shaper, shaper->length);
    bool follows_operand = shape_is_word(before) || shape_is_among(before, "?)]");
    length += !follows_operand && shape_peek(shaper, 0) == '-';
    length += !follows_operand && before != '.' && shape_peek(shaper, length) == '.';
    if (!shape_is_digit(shape_peek(shaper, length)))
        return 0;
    while (shape_is_digit(shape_peek(shaper, length)) ||
           (shape_peek(shaper, length) == '.' && shape_is_digit(shape_peek(shaper, length + 1))))
        length++;
    size_t exponent = length + 1 + shape_is_among(shape_peek(shaper, length + 1), "+-");
    if ((shape_peek(shaper, length) | 0x20) == 'e' && shape_is_digit(shape_peek(shaper, exponent)))
        for (length = exponent; shape_is_digit(shape_peek(shaper, length));)
            length++;
    return shape_is_word(shape_peek(shaper, length)) ? 0 : length;
}

static inline size_t shape_literal_length(const struct shaper *shaper)
{
    const size_t left = (size_t)(shaper->end - shaper->at);
    const char first = *shaper->at, before = shape_last(shaper, shaper->length);
    size_t length = 0;
    if (shaper->is_in_url_query && before == '=') {
        while (length < left && !shape_is_among(shaper->at[length], "&#\" \t\r\n"))
            length++;
        return length;
    }
    if (first == '\'')
        return shape_is_word(before) ? 0 : shape_string_end(shaper, 0);
    if (first == '"')
        return shape_string_end(shaper, 0);
    if (shape_peek(shaper, 1) == '\'' && shape_is_among(first, "EeNnBbXx") && shaper->is_sql)
        return shape_string_end(shaper, 1);
    if (first == '$' && shape_peek(shaper, 1) == '$' && shaper->is_sql) {
        for (length = 4; length < left; length++)
            if (shaper->at[length - 2] == '$' && shaper->at[length - 1] == '$')
                return length;
        return left;
    }
    if (before == '$') /* a parameter, such as $1 */
        return 0;
    length = shape_uuid_length(shaper);
    size_t number = length ? 0 : shape_number_length(shaper);
    size_t id = length ? 0 : shape_hex_id_length(shaper);
    return length ? length : number > id ? number : id;
}

/* Where `item` ends, if the shape's first `length` characters end with it and a comma; else 0. */
static inline size_t shape_list_end(const struct shaper *shaper, size_t length, const char *item,
                                    size_t item_length)
{
    length = shape_trimmed(shaper, length);
    if (shape_last(shaper, length) != ',')
        return 0;
    length = shape_trimmed(shaper, length - 1);
    for (size_t i = 0; i < item_length; i++)
        if (length < item_length || shaper->shape[length - item_length + i] != item[i])
            return 0;
    return length;
}

/* If the shape ends with `item` twice, with a comma between, drops the comma and the second. */
static inline void shape_join_list(struct shaper *shaper, const char *item, size_t item_length)
{
    for (size_t i = 0; i < item_length; i++)
        if (shaper->length < item_length ||
            shaper->shape[shaper->length - item_length + i] != item[i])
            return;
    size_t end = shape_list_end(shaper, shaper->length - item_length, item, item_length);
    if (end)
        shaper->length = end;
}

/* Copies the next word or other character, or `length` characters if that is not 0. */
static inline void shape_keep(struct shaper *shaper, size_t length)
{
    const char first = *shaper->at;
    if (first == '?' && !shaper->is_sql && shape_is_word(shape_peek(shaper, 1)))
        shaper->is_in_url_query = true;
    else if (shape_is_space(first) || first == '#')
        shaper->is_in_url_query = false;
    if (!length)
        length = shape_is_word(first) ? shape_word_end(shaper, 0) : 1;
    while (length--) {
        /* Through a volatile pointer, or the compiler might call memmove. */
        *(volatile char *)&shaper->shape[shaper->length++] = *shaper->at++;
    }
    if (first == ')')
        shape_join_list(shaper, "(?)", 3);
}

/*
 * Writes the shape of `length` bytes to `to`, which may be `from`, and returns its length. That is
 * never more than `length`. No NUL is added.
 */
static inline size_t text_shape(char *to, const char *from, size_t length)
{
    if (!length)
        return 0;
    struct shaper shaper = {.at = from, .end = from + length};
    shaper.shape = to;
    shaper.is_sql = shape_begins_as_sql(&shaper);
    while (shaper.at < shaper.end) {
        size_t literal = shape_literal_length(&shaper);
        if (!literal || (*shaper.at == '"' && shape_is_quoted_name(&shaper, literal))) {
            shape_keep(&shaper, literal);
            continue;
        }
        shaper.at += literal;
        shaper.shape[shaper.length++] = '?';
        shape_join_list(&shaper, "?", 1);
    }
    return shaper.length;
}

#endif
