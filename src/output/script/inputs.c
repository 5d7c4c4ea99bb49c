#include "output/script/inputs.h"

#include "runtime/script/values.h"
#include "source/system_calls/field_kinds.h"
#include "stream/system_calls.h"
#include "stream/value.h"

#include <inttypes.h>

static enum script_kind kind_of(const struct value *value)
{
    switch (value->kind) {
    case VALUE_ABSENT:
    case VALUE_UNAVAILABLE:
        return KIND_AWAITED;
    case VALUE_UNSIGNED:
    case VALUE_SIGNED:
    case VALUE_BOOL:
    case VALUE_CHAR:
        return KIND_INTEGER;
    case VALUE_HEX:
        return KIND_POINTER;
    case VALUE_FLOAT:
    case VALUE_DOUBLE:
        return KIND_REAL;
    case VALUE_ARRAY:
    case VALUE_STRUCT:
        return KIND_RECORD;
    default:
        return KIND_STRING;
    }
}

/* `payload` is just after the head of a struct. Leaves it at the member's value, if it has one. */
static bool seek_member(struct cursor *payload, uint64_t count, const char *name, size_t length)
{
    for (; count; count--) {
        struct value each = value_read(payload);
        if (each.kind != VALUE_STRING)
            return false;
        if (each.length == length && memcmp(each.text, name, length) == 0)
            return true;
        value_skip(payload);
    }
    return false;
}

/* Likewise for an array. */
static bool seek_element(struct cursor *payload, uint64_t count, uint64_t index)
{
    for (uint64_t i = 0; index < count && i < index && cursor_left(payload); i++)
        value_skip(payload);
    return index < count;
}

/*
 * False if the path does not suit the field's type. What lies inside a value that is missing is
 * missing in the same way, and an element beyond an array's end counts as a bad pointer.
 */
static bool find_value(const struct event *event, const struct event_value *wanted,
                       struct value *out)
{
    struct cursor payload = cursor_over(event->payload, event->payload_size);
    for (uint32_t i = 0; i < wanted->field; i++)
        value_skip(&payload);
    *out = value_read(&payload);
    for (const char *step = wanted->path; *step && kind_of(out) != KIND_AWAITED;) {
        size_t length = strcspn(step + 1, ".[");
        if (out->kind != (*step == '.' ? VALUE_STRUCT : VALUE_ARRAY) ||
            (*step == '.' && !seek_member(&payload, out->number, step + 1, length)))
            return false;
        *out = *step == '.' || seek_element(&payload, out->number, strtoull(step + 1, NULL, 10))
                   ? value_read(&payload)
                   : (struct value){VALUE_UNAVAILABLE, .number = UNAVAILABLE_FAULT};
        step += 1 + length;
    }
    return true;
}

bool inputs_learn(struct event_shape *shape, const struct event *event)
{
    bool has_learned = false;
    VECTOR_EACH (each, &shape->values) {
        struct value value;
        if (each->kind != KIND_AWAITED)
            continue;
        /* A map needs one type for a field of all system calls, even before any has had it. */
        value.kind = type_is_system_call(shape->type)
                         ? system_call_field_kind(each->name, each->path)
                         : VALUE_ABSENT;
        each->kind = value.kind != VALUE_ABSENT || find_value(event, each, &value) ? kind_of(&value)
                                                                                   : KIND_VOID;
        each->is_signed = value.kind == VALUE_SIGNED || value.kind == VALUE_CHAR;
        each->is_float = value.kind == VALUE_FLOAT;
        each->is_name = value.kind == VALUE_NAME;
        has_learned |= each->kind != KIND_AWAITED;
    }
    return has_learned;
}

/* Gives what went wrong, plus 1; or 0. */
static uint64_t put_text(uint64_t *to, const struct value *value)
{
    char digits[32];
    const char *text = value->text;
    size_t length = value->kind == VALUE_NULL ? 0 : value->length;
    if (kind_of(value) != KIND_STRING) {
        text = digits;
        length = (size_t)snprintf(digits, sizeof digits,
                                  value->kind == VALUE_SIGNED ? "%" PRId64
                                  : value->kind == VALUE_HEX  ? "0x%" PRIx64
                                                              : "%" PRIu64,
                                  value->number);
    }
    to[0] = length ? strnlen(text, MIN(length, SCRIPT_MAX_TEXT)) : 0;
    if (to[0]) {
        to[script_text_words(to) - 1] = 0;
        memcpy(to + 1, text, to[0]);
    }
    return value->kind == VALUE_CUT_STRING || length > SCRIPT_MAX_TEXT ? TROUBLE_CUT + 1 : 0;
}

/* As struct field_input lays it out. */
static void put_input(uint64_t *slot, enum script_kind wanted, const struct value *value)
{
    uint64_t *trouble = slot, *to = slot + 2;
    enum script_kind kind = kind_of(value);
    bool is_whole = kind == KIND_INTEGER || kind == KIND_POINTER;
    bool has_number = is_whole || value->kind == VALUE_NAME;
    *trouble = *to = 0;
    slot[1] = has_number ? value->number : 0;
    if (wanted == KIND_STRING && (kind == KIND_STRING || is_whole))
        *trouble = put_text(to, value);
    else if (wanted == KIND_REAL && kind == KIND_REAL)
        memcpy(to, &value->real, sizeof *to);
    else if ((wanted == KIND_INTEGER || wanted == KIND_POINTER) && has_number)
        *to = value->number;
    else if (value->kind != VALUE_ABSENT && value->kind != VALUE_NULL)
        *trouble = 1 + (value->kind == VALUE_UNAVAILABLE && value->number == UNAVAILABLE_FAULT
                            ? TROUBLE_FAULT
                            : TROUBLE_UNAVAILABLE);
}

void inputs_fill(struct script_thread *thread, const struct script_program *program,
                 const struct event_shape *shape, const struct event *event)
{
    for (uint32_t i = 0; i < program->input_count; i++) {
        const struct event_value *wanted = &shape->values.items[program->inputs[i].value];
        struct value value;
        if (!find_value(event, wanted, &value))
            value = (struct value){VALUE_UNAVAILABLE, .number = UNAVAILABLE_OTHER_VARIANT};
        put_input(script_slot(thread, program->inputs[i].slot), wanted->kind, &value);
    }
}
