#include "stream/value.h"

enum {
    HAS_NUMBER = 1,
    HAS_SIGNED = 2,
    HAS_REAL = 4,
    HAS_TEXT = 8
};

static const uint8_t parts_of[VALUE_KIND_COUNT] = {
    [VALUE_UNSIGNED] = HAS_NUMBER, [VALUE_SIGNED] = HAS_SIGNED,
    [VALUE_HEX] = HAS_NUMBER,      [VALUE_BOOL] = HAS_NUMBER,
    [VALUE_CHAR] = HAS_SIGNED,     [VALUE_FLOAT] = HAS_REAL,
    [VALUE_DOUBLE] = HAS_REAL,     [VALUE_STRING] = HAS_TEXT,
    [VALUE_CUT_STRING] = HAS_TEXT, [VALUE_NAME] = HAS_SIGNED | HAS_TEXT,
    [VALUE_DIGITS] = HAS_TEXT,     [VALUE_ARRAY] = HAS_NUMBER,
    [VALUE_STRUCT] = HAS_NUMBER,   [VALUE_UNAVAILABLE] = HAS_NUMBER,
};

void value_write(struct buffer *payload, const struct value *value)
{
    unsigned parts = parts_of[value->kind];
    buffer_byte(payload, value->kind);
    if (parts & HAS_NUMBER)
        buffer_varint(payload, value->number);
    if (parts & HAS_SIGNED)
        buffer_varint(payload, zigzag_encode((int64_t)value->number));
    if (parts & HAS_REAL)
        buffer_append(payload, &value->real, sizeof value->real);
    if (parts & HAS_TEXT) {
        buffer_varint(payload, value->length);
        buffer_append(payload, value->text, value->length);
    }
}

struct value value_read(struct cursor *payload)
{
    static const struct value absent = {.kind = VALUE_ABSENT};
    if (!cursor_left(payload))
        return absent;
    struct value value = {.kind = cursor_u8(payload)};
    if (value.kind >= VALUE_KIND_COUNT) {
        cursor_fail(payload);
        return absent;
    }
    unsigned parts = parts_of[value.kind];
    if (parts & HAS_NUMBER)
        value.number = cursor_varint(payload);
    if (parts & HAS_SIGNED)
        value.number = (uint64_t)zigzag_decode(cursor_varint(payload));
    if (parts & HAS_REAL) {
        uint64_t bits = cursor_u64(payload);
        memcpy(&value.real, &bits, sizeof bits);
    }
    if (parts & HAS_TEXT) {
        value.length = cursor_varint(payload);
        value.text = (const char *)cursor_take(payload, value.length);
    }
    bool has_members = value.kind == VALUE_ARRAY || value.kind == VALUE_STRUCT;
    if ((has_members && value.number > cursor_left(payload)) ||
        (value.kind == VALUE_UNAVAILABLE && value.number >= UNAVAILABLE_COUNT))
        cursor_fail(payload);
    return payload->failed ? absent : value;
}

void value_skip(struct cursor *payload)
{
    for (uint64_t left = cursor_left(payload) > 0; left; left--) {
        if (!cursor_left(payload)) {
            cursor_fail(payload);
            return;
        }
        struct value value = value_read(payload);
        if (value.kind == VALUE_ARRAY)
            left += value.number;
        else if (value.kind == VALUE_STRUCT)
            left += 2 * value.number;
    }
}

const char *unavailable_text(enum unavailable reason)
{
    static const char *const texts[UNAVAILABLE_COUNT] = {"optimized out",   "fault",
                                                         "tail call",       "other variant",
                                                         "no such element", "search too long"};
    return texts[reason];
}
