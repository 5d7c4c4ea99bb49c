#include "fetch/decode.h"

#include "base/text.h"
#include "fetch/interpret.h"

#include <math.h>

struct decoder {
    const struct fetch_record *record;
    struct cursor bytes;
    struct buffer *payload;
    /* What has been found so far, so that a struct with nothing to show can say so once. */
    uint32_t found[FETCH_NULL + 1];
};

static enum fetch_status read_status(struct decoder *decoder)
{
    uint8_t status = cursor_u8(&decoder->bytes);
    return decoder->bytes.failed || status > FETCH_NULL ? FETCH_FAULT : status;
}

static uint64_t read_bytes(struct cursor *bytes, uint64_t size)
{
    uint64_t word;
    if (UNLIKELY(cursor_left(bytes) < sizeof word))
        return cursor_number(bytes, size);
    /* Copying just `size` bytes would make the next load wait for the stores. */
    memcpy(&word, bytes->at, sizeof word);
    cursor_take(bytes, size);
    return fetch_extend(word, (unsigned)size * 8, false);
}

static struct ir_result read_put_number(struct decoder *decoder, uint64_t size)
{
    struct ir_result result = {0, read_status(decoder)};
    if (result.status == FETCH_OK)
        result.number = read_bytes(&decoder->bytes, MIN(size, sizeof result.number));
    return decoder->bytes.failed ? IR_MISSING(FETCH_FAULT) : result;
}

/*
 * For a tree that needs the duration, the target puts each largest part that does not, in order.
 * Reads those up to `wanted`, and gives false if that is none of them.
 */
static bool find_part(struct decoder *decoder, const struct ir *tree, const struct ir *wanted,
                      struct ir_result *out)
{
    if (ir_is_known(tree))
        return false;
    if (!ir_contains(tree, IR_DURATION)) {
        *out = read_put_number(decoder, sizeof(uint64_t));
        return tree == wanted;
    }
    for (size_t i = 0; i < COUNT_OF(tree->operands) && tree->operands[i]; i++)
        if (find_part(decoder, tree->operands[i], wanted, out))
            return true;
    return false;
}

struct late_tree {
    const struct ir *tree;
    const struct decoder *decoder; /* at the first of its parts */
};

static bool late_value(const void *data, const struct ir *node, struct ir_result *out)
{
    const struct late_tree *late = data;
    if (ir_contains(node, IR_DURATION)) {
        *out = IR_KNOWN(late->decoder->record->duration);
        return node->kind == IR_DURATION;
    }
    struct decoder ahead = *late->decoder;
    return find_part(&ahead, late->tree, node, out);
}

static struct ir_result finish_in_controller(struct decoder *decoder, const struct ir *tree)
{
    struct ir_inputs inputs = {&(struct late_tree){tree, decoder}, .value = late_value};
    struct ir_result result = ir_interpret(tree, &inputs);
    find_part(decoder, tree, NULL, &(struct ir_result){0}); /* steps over them all */
    return result;
}

static struct ir_result read_number(struct decoder *decoder, const struct ir *ir, uint64_t size)
{
    return ir_is_known(ir) || ir_contains(ir, IR_DURATION) ? finish_in_controller(decoder, ir)
                                                           : read_put_number(decoder, size);
}

/* Writes why a value is not there, if it is not. */
static bool is_present(struct decoder *decoder, enum fetch_status status)
{
    decoder->found[status == FETCH_NULL ? FETCH_OK : status]++;
    if (status == FETCH_NULL)
        value_write_number(decoder->payload, VALUE_NULL, 0);
    else if (status != FETCH_OK)
        value_write_number(decoder->payload, VALUE_UNAVAILABLE, fetch_reason_of(status));
    return status == FETCH_OK;
}

static double wide_real(uint64_t low, uint64_t high, bool is_quad)
{
    enum {
        EXPONENT_MASK = 0x7fff,
        BIAS = 16383
    };
    uint64_t top = is_quad ? high >> 48 : high;
    int exponent = (int)(top & EXPONENT_MASK);
    uint64_t digits =
        is_quad ? (uint64_t)(exponent != 0) << 63 | (high << 16 >> 1) | low >> 49 : low;
    double size = exponent != EXPONENT_MASK ? ldexp((double)digits, exponent - BIAS - 63)
                  : digits << 1             ? NAN
                                            : INFINITY;
    return top & (EXPONENT_MASK + 1) ? -size : size;
}

static double half_real(uint16_t bits)
{
    enum {
        DIGITS = 10,
        EXPONENT_MASK = 0x1f,
        BIAS = 15
    };
    int exponent = bits >> DIGITS & EXPONENT_MASK;
    int fraction = bits & ((1 << DIGITS) - 1);
    double size = exponent != EXPONENT_MASK ? ldexp(fraction | (exponent != 0) << DIGITS,
                                                    MAX(exponent, 1) - BIAS - DIGITS)
                  : fraction                ? NAN
                                            : INFINITY;
    return bits >> 15 ? -size : size;
}

static void write_real(struct buffer *payload, const struct shape *shape, uint64_t low,
                       uint64_t high)
{
    struct value value = {.kind = shape->size <= sizeof(float) ? VALUE_FLOAT : VALUE_DOUBLE};
    if (shape->size == sizeof(float))
        low = fetch_operate(FETCH_REAL_FROM_FLOAT, low, 0);
    memcpy(&value.real, &low, sizeof low);
    if (shape->size == sizeof(uint16_t))
        value.real = half_real((uint16_t)low);
    if (shape->high)
        value.real = wide_real(low, high, shape->is_quad);
    value_write(payload, &value);
}

static void write_wide_integer(struct buffer *payload, __uint128_t number, bool is_signed)
{
    char digits[48];
    char *first = digits + sizeof digits;
    bool is_negative = is_signed && (__int128_t)number < 0;
    for (number = is_negative ? -number : number; number; number /= 10)
        *--first = (char)('0' + number % 10);
    if (is_negative)
        *--first = '-';
    value_write_text(payload, VALUE_DIGITS, first, (size_t)(digits + sizeof digits - first));
}

static void write_name(struct buffer *payload, const char *name, size_t length, uint64_t number)
{
    value_write(payload,
                &(struct value){VALUE_NAME, .number = number, .text = name, .length = length});
}

static bool write_by_name(struct decoder *decoder, const struct shape *shape, uint64_t number)
{
    const struct fetch_record *record = decoder->record;
    for (uint32_t i = 0; i < shape->count; i++) {
        const struct enumerator *enumerator = &shape->enumerators[i];
        if (enumerator->value == number) {
            write_name(decoder->payload, enumerator->name, strlen(enumerator->name), number);
            return true;
        }
    }
    SCOPED_BUFFER name = {0};
    if (shape->kind != SHAPE_SYMBOL || !record->name_address ||
        !record->name_address(record->data, number, &name))
        return false;
    write_name(decoder->payload, buffer_string(&name), name.size, number);
    return true;
}

static void decode_number(struct decoder *decoder, const struct shape *shape)
{
    static const enum value_kind kinds[] = {
        [SHAPE_SIGNED] = VALUE_SIGNED, [SHAPE_UNSIGNED] = VALUE_UNSIGNED,
        [SHAPE_HEX] = VALUE_HEX,       [SHAPE_BOOL] = VALUE_BOOL,
        [SHAPE_CHAR] = VALUE_CHAR,     [SHAPE_ENUM] = VALUE_UNSIGNED,
        [SHAPE_SYMBOL] = VALUE_HEX};
    struct ir_result low = read_number(decoder, shape->value, shape->size);
    struct ir_result high = {0};
    if (shape->high)
        high = read_number(decoder, shape->high, sizeof high.number);
    if (!is_present(decoder, low.status != FETCH_OK ? low.status : high.status))
        return;
    if (shape->kind == SHAPE_FLOAT) {
        write_real(decoder->payload, shape, low.number, high.number);
        return;
    }
    bool is_signed = shape->kind == SHAPE_SIGNED || shape->kind == SHAPE_CHAR || shape->is_signed;
    uint64_t number = fetch_extend(low.number, MIN(shape->size, sizeof number) * 8, is_signed);
    bool has_names = shape->kind == SHAPE_ENUM || shape->kind == SHAPE_SYMBOL;
    if (shape->high && high.number != (is_signed && (int64_t)number < 0 ? UINT64_MAX : 0))
        write_wide_integer(decoder->payload, (__uint128_t)high.number << 64 | number, is_signed);
    else if (!has_names || !write_by_name(decoder, shape, number))
        value_write_number(decoder->payload, shape->is_signed ? VALUE_SIGNED : kinds[shape->kind],
                           shape->kind == SHAPE_BOOL ? number != 0 : number);
}

static void decode_string(struct decoder *decoder)
{
    enum fetch_status status = read_status(decoder);
    uint16_t length = status == FETCH_OK ? cursor_u16(&decoder->bytes) : 0;
    const uint8_t *text = cursor_take(&decoder->bytes, length & ~FETCH_CUT);
    if (is_present(decoder, decoder->bytes.failed ? FETCH_FAULT : status))
        value_write_text(decoder->payload, length & FETCH_CUT ? VALUE_CUT_STRING : VALUE_STRING,
                         (const char *)text, length & ~FETCH_CUT);
}

static void decode_chars(struct decoder *decoder, const struct shape *shape)
{
    SCOPED_BUFFER text = {0};
    enum fetch_status status = FETCH_OK;
    for (uint32_t i = 0; i < shape->count; i++) {
        const struct shape *word = shape->members[i];
        struct ir_result chars = read_number(decoder, word->value, word->size);
        if (status == FETCH_OK && strlen(buffer_string(&text)) == text.size)
            status = chars.status;
        buffer_append(&text, &chars.number, word->size);
    }
    size_t length = strlen(buffer_string(&text));
    if (is_present(decoder, status))
        value_write_text(decoder->payload,
                         length == text.size && length < shape->size ? VALUE_CUT_STRING
                                                                     : VALUE_STRING,
                         buffer_string(&text), length);
}

static void decode_shape(struct decoder *decoder, const struct shape *shape);

static void write_ellipsis(struct decoder *decoder)
{
    value_write_text(decoder->payload, VALUE_CUT_STRING, "", 0);
}

static void decode_member(struct decoder *decoder, const struct shape *member)
{
    value_write_text(decoder->payload, VALUE_STRING, member->name, strlen(member->name));
    decode_shape(decoder, member);
}

/* Makes the array of pairs at `start` a struct, if each of its keys is a whole text without a NUL.
 */
static void turn_into_object(struct decoder *decoder, size_t start, uint32_t count, bool is_cut)
{
    SCOPED_BUFFER object = {0};
    struct buffer *payload = decoder->payload;
    struct cursor pairs = cursor_over(payload->data + start, payload->size - start);
    value_write_number(&object, VALUE_STRUCT, value_read(&pairs).number);
    for (uint32_t i = 0; i < count; i++) {
        if (value_read(&pairs).kind != VALUE_ARRAY)
            return;
        const uint8_t *pair = pairs.at;
        struct value key = value_read(&pairs);
        if (key.kind != VALUE_STRING || memchr(key.text, 0, key.length))
            return;
        value_skip(&pairs);
        if (pairs.failed)
            return;
        buffer_append(&object, pair, (size_t)(pairs.at - pair));
    }
    if (is_cut) {
        value_write_text(&object, VALUE_STRING, ELLIPSIS, strlen(ELLIPSIS));
        value_write_text(&object, VALUE_CUT_STRING, "", 0);
    }
    payload->size = start;
    buffer_append(payload, object.data, object.size);
}

static void decode_array(struct decoder *decoder, const struct shape *shape)
{
    enum fetch_status status = read_status(decoder);
    if (status != FETCH_OK) {
        is_present(decoder, status);
        return;
    }
    uint16_t length = cursor_u16(&decoder->bytes);
    uint32_t count = MIN((uint32_t)(length & ~FETCH_CUT), shape->limit);
    size_t start = decoder->payload->size;
    decoder->found[FETCH_OK] += !count;
    value_write_number(decoder->payload, VALUE_ARRAY, count + !!(length & FETCH_CUT));
    for (uint32_t i = 0; i < count; i++)
        decode_shape(decoder, shape->members[0]);
    if (length & FETCH_CUT)
        write_ellipsis(decoder);
    if (shape->is_object)
        turn_into_object(decoder, start, count, length & FETCH_CUT);
}

/* The target has read every variant; only the one that the value holds is kept. */
static void decode_variant(struct decoder *decoder, const struct shape *shape)
{
    struct ir_result selector = read_number(decoder, shape->value, shape->size);
    uint32_t chosen = shape->count;
    for (uint32_t i = 0; i < shape->count; i++) {
        const struct enumerator *case_ = &shape->enumerators[i];
        if (case_->name ? case_->value == selector.number : chosen == shape->count)
            chosen = i;
    }
    bool is_valid = is_present(decoder, selector.status == FETCH_OK && chosen == shape->count
                                            ? FETCH_FAULT
                                            : selector.status);
    for (uint32_t i = 0; i < shape->count; i++) {
        const struct shape *variant = shape->members[i];
        struct decoder before = *decoder;
        size_t start = decoder->payload->size;
        if (shape->is_bare) {
            decode_shape(decoder, variant);
        } else if (variant->kind == SHAPE_STRUCT && !variant->count) {
            write_name(decoder->payload, variant->name, strlen(variant->name), selector.number);
        } else {
            value_write_number(decoder->payload, VALUE_STRUCT, 1);
            decode_member(decoder, variant);
        }
        if (!is_valid || i != chosen) {
            decoder->payload->size = start;
            memcpy(decoder->found, before.found, sizeof before.found);
        }
    }
}

static void decode_choice(struct decoder *decoder, const struct shape *shape)
{
    struct ir_result choice = read_put_number(decoder, 1);
    if (choice.status == FETCH_OK && choice.number < shape->count)
        decode_shape(decoder, shape->members[choice.number]);
    else
        is_present(decoder, choice.status == FETCH_OK ? FETCH_FAULT : choice.status);
}

static void decode_composite(struct decoder *decoder, const struct shape *shape)
{
    struct decoder before = *decoder;
    size_t start = decoder->payload->size;
    if (shape->kind == SHAPE_ARRAY) {
        decode_array(decoder, shape);
    } else {
        bool is_struct = shape->kind == SHAPE_STRUCT;
        value_write_number(decoder->payload, is_struct ? VALUE_STRUCT : VALUE_ARRAY, shape->count);
        for (uint32_t i = 0; i < shape->count; i++)
            (is_struct ? decode_member : decode_shape)(decoder, shape->members[i]);
    }
    /* The later a status is listed, the more it explains. */
    enum fetch_status whole = FETCH_LONG_SEARCH;
    while (whole != FETCH_OK && decoder->found[whole] == before.found[whole])
        whole--;
    if (decoder->found[FETCH_OK] == before.found[FETCH_OK] && whole != FETCH_OK) {
        decoder->payload->size = start;
        is_present(decoder, whole);
    }
}

static void decode_shape(struct decoder *decoder, const struct shape *shape)
{
    if (shape->kind <= SHAPE_FLOAT)
        decode_number(decoder, shape);
    else if (shape->kind == SHAPE_CHARS)
        decode_chars(decoder, shape);
    else if (shape->kind <= SHAPE_COMM)
        decode_string(decoder);
    else if (shape->kind == SHAPE_OMITTED)
        write_ellipsis(decoder);
    else if (shape->kind == SHAPE_NULL)
        is_present(decoder, FETCH_NULL);
    else if (shape->kind == SHAPE_VARIANT)
        decode_variant(decoder, shape);
    else if (shape->kind == SHAPE_CHOICE)
        decode_choice(decoder, shape);
    else
        decode_composite(decoder, shape);
}

/* Steps over the entry's value of a field, and repeats it if the exit has none of its own. */
static void pass_entry_value(struct cursor *entry, bool repeats, struct buffer *payload)
{
    const uint8_t *start = entry->at;
    size_t left = cursor_left(entry);
    if (cursor_left(entry))
        value_skip(entry);
    if (repeats && entry->at == start)
        value_write_number(payload, VALUE_ABSENT, 0);
    else if (repeats)
        buffer_append(payload, start, left - cursor_left(entry));
}

static bool passes_late_condition(struct decoder *decoder)
{
    const struct ir *condition = decoder->record->program->late_condition;
    if (!condition)
        return true;
    struct ir_result verdict = read_number(decoder, condition, sizeof(uint64_t));
    return verdict.number && verdict.status == FETCH_OK;
}

bool fetch_is_undecided(const struct fetch_record *record)
{
    const struct ir *condition = record->program->late_condition;
    struct decoder decoder = {record, .bytes = record->bytes};
    return condition && read_number(&decoder, condition, sizeof(uint64_t)).status != FETCH_OK;
}

bool fetch_decode(const struct fetch_record *record, struct buffer *payload)
{
    const struct fetch_program *program = record->program;
    struct decoder decoder = {record, record->bytes, .payload = payload};
    if (!passes_late_condition(&decoder))
        return false;
    struct cursor entry = record->entry_payload;
    for (uint32_t i = 0; i < program->field_count; i++) {
        pass_entry_value(&entry, !program->fields[i], payload);
        if (program->fields[i])
            decode_shape(&decoder, program->fields[i]);
    }
    return true;
}

bool fetch_decode_missing(const struct fetch_record *record, const struct value *missing,
                          struct buffer *payload)
{
    const struct fetch_program *program = record->program;
    struct decoder decoder = {record, .payload = payload};
    if (program->condition || !passes_late_condition(&decoder))
        return false;
    struct cursor entry = record->entry_payload;
    for (uint32_t i = 0; i < program->field_count; i++) {
        const struct shape *field = program->fields[i];
        pass_entry_value(&entry, !field, payload);
        if (field && field->value && ir_contains(field->value, IR_DURATION))
            decode_shape(&decoder, field);
        else if (field)
            value_write(payload, missing);
    }
    return true;
}
