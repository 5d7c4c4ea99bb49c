#include "source/kernel/probes/evaluate.h"

/* The kernel stops reading a string here, and does not say that it did. */
#define LONGEST_STRING 4095

struct result {
    uint64_t number;
    bool missing; /* `number` is then an enum unavailable */
};

#define KNOWN(number) ((struct result){(number), false})
#define MISSING(reason) ((struct result){(reason), true})

static struct result evaluate(const struct fetched *fetched, const struct ir *node);

static struct cursor bytes_of(const struct fetched *fetched, int index)
{
    if (index < 0 || (uint32_t)index >= fetched->format->field_count)
        return (struct cursor){.failed = true};
    return tracepoint_field_bytes(&fetched->format->fields[index], fetched->raw);
}

static struct result number_of(const struct fetched *fetched, const struct ir *node)
{
    int index = fetch_find(fetched->list, node, false);
    struct cursor bytes = bytes_of(fetched, index);
    if (bytes.failed)
        return MISSING(UNAVAILABLE_FAULT);
    uint32_t guard = fetched->list->items[index].guard;
    if (guard && tracepoint_text_faulted(bytes_of(fetched, (int)guard - 1)))
        return MISSING(UNAVAILABLE_FAULT);
    return KNOWN(cursor_number(&bytes, cursor_left(&bytes)));
}

static struct result load(const struct fetched *fetched, const struct ir *node)
{
    struct result address = evaluate(fetched, node->operands[0]);
    return address.missing ? address : number_of(fetched, node);
}

/* The address of a string, with its bytes before the NUL or `length`, which may be NULL. */
static struct result read_string(const struct fetched *fetched, const struct ir *pointer,
                                 const struct ir *length, struct cursor *out)
{
    struct result address = evaluate(fetched, pointer);
    struct result most = length ? evaluate(fetched, length) : KNOWN(UINT64_MAX);
    if (address.missing || most.missing)
        return address.missing ? address : most;
    if (!address.number)
        return address;
    struct cursor bytes = bytes_of(fetched, fetch_find(fetched->list, pointer, true));
    if (tracepoint_text_faulted(bytes))
        return MISSING(UNAVAILABLE_FAULT);
    const char *text = (const char *)bytes.at;
    *out = cursor_over(text, strnlen(text, MIN(cursor_left(&bytes), most.number)));
    return address;
}

static bool is_text_of(const struct ir *node, const void *text, size_t length)
{
    return length == node->number && memcmp(text, node->text, length) == 0;
}

static struct result compare_string(const struct fetched *fetched, const struct ir *node)
{
    struct cursor text = {0};
    struct result address = read_string(fetched, node->operands[0], node->operands[1], &text);
    return address.missing ? address
                           : KNOWN(text.at && is_text_of(node, text.at, cursor_left(&text)));
}

static struct result operate(const struct fetched *fetched, const struct ir *node)
{
    struct result left = evaluate(fetched, node->operands[0]);
    if (left.missing)
        return left;
    if (node->kind == IR_SELECT)
        return evaluate(fetched, node->operands[left.number ? 1 : 2]);
    if (node->kind == IR_EXTEND)
        return KNOWN(fetch_extend(left.number, (unsigned)node->number, node->is_signed));
    struct result right = node->kind == IR_BINARY ? evaluate(fetched, node->operands[1]) : KNOWN(0);
    if (right.missing)
        return right;
    if (fetch_is_division(node->operation) && !right.number)
        return MISSING(UNAVAILABLE_FAULT);
    return KNOWN(fetch_operate(node->operation, left.number, right.number));
}

static struct result evaluate(const struct fetched *fetched, const struct ir *node)
{
    switch (node->kind) {
    case IR_CONSTANT:
        return KNOWN(node->number);
    case IR_REGISTER:
        return number_of(fetched, node);
    case IR_ADDRESS:
        return KNOWN(node->number +
                     (fetched->in_kernel ? kernel_symbols_slide(fetched->context->symbols) : 0));
    case IR_DURATION:
        return KNOWN(fetched->duration);
    case IR_UNAVAILABLE:
        return MISSING(node->number);
    case IR_AT_ENTRY:
        return fetched->entry ? evaluate(fetched->entry, node->operands[0])
                              : MISSING(UNAVAILABLE_OPTIMIZED_OUT);
    case IR_LOAD:
        return load(fetched, node);
    case IR_EXTEND:
    case IR_UNARY:
    case IR_BINARY:
    case IR_SELECT:
        return operate(fetched, node);
    case IR_STRING_EQUAL:
        return compare_string(fetched, node);
    case IR_COMM_EQUAL:
        return KNOWN(is_text_of(node, fetched->comm, strlen(fetched->comm)));
    default:
        return MISSING(UNAVAILABLE_OPTIMIZED_OUT);
    }
}

bool fetched_passes(const struct fetched *fetched, const struct fetch_program *program)
{
    if (!program || !program->condition)
        return true;
    struct result result = evaluate(fetched, program->condition);
    return !result.missing && result.number;
}

static void write_enum(const struct shape *shape, uint64_t number, struct buffer *payload)
{
    unsigned bits = 8 * (unsigned)shape->size;
    struct value value = {.kind = shape->is_signed ? VALUE_SIGNED : VALUE_UNSIGNED,
                          .number = fetch_extend(number, bits, shape->is_signed)};
    for (uint32_t i = 0; i < shape->count && value.kind != VALUE_NAME; i++) {
        if (fetch_extend(shape->enumerators[i].value, bits, shape->is_signed) != value.number)
            continue;
        value.kind = VALUE_NAME;
        value.text = shape->enumerators[i].name;
        value.length = strlen(value.text);
    }
    value_write(payload, &value);
}

static void write_real(const struct shape *shape, uint64_t bits, struct buffer *payload)
{
    struct value value = {.kind = shape->size == sizeof(float) ? VALUE_FLOAT : VALUE_DOUBLE};
    if (value.kind == VALUE_FLOAT)
        bits = fetch_operate(FETCH_REAL_FROM_FLOAT, bits, 0);
    memcpy(&value.real, &bits, sizeof bits);
    value_write(payload, &value);
}

static void write_number(const struct fetched *fetched, const struct shape *shape,
                         struct buffer *payload)
{
    struct result result = evaluate(fetched, shape->value);
    if (result.missing)
        return value_write_number(payload, VALUE_UNAVAILABLE, result.number);
    unsigned bits = 8 * (unsigned)shape->size;
    uint64_t plain = fetch_extend(result.number, bits, false);
    switch (shape->kind) {
    case SHAPE_SIGNED:
        return value_write_number(payload, VALUE_SIGNED, fetch_extend(plain, bits, true));
    case SHAPE_CHAR:
        return value_write_number(payload, VALUE_CHAR, fetch_extend(plain, bits, shape->is_signed));
    case SHAPE_HEX:
        return value_write_number(payload, VALUE_HEX, plain);
    case SHAPE_BOOL:
        return value_write_number(payload, VALUE_BOOL, plain != 0);
    case SHAPE_ENUM:
        return write_enum(shape, plain, payload);
    case SHAPE_SYMBOL:
        return tracepoint_write_symbol(payload, plain, fetched->context);
    case SHAPE_FLOAT:
        return write_real(shape, plain, payload);
    default:
        return value_write_number(payload, VALUE_UNSIGNED, plain);
    }
}

static void write_string(const struct fetched *fetched, const struct shape *shape,
                         struct buffer *payload)
{
    struct cursor text = {0};
    struct result address = read_string(fetched, shape->value, shape->length, &text);
    size_t length = cursor_left(&text);
    if (address.missing || !address.number)
        value_write_number(payload, address.missing ? VALUE_UNAVAILABLE : VALUE_NULL,
                           address.number);
    else
        value_write_text(payload, length >= LONGEST_STRING ? VALUE_CUT_STRING : VALUE_STRING,
                         (const char *)text.at, length);
}

static void write_chars(const struct fetched *fetched, const struct shape *shape,
                        struct buffer *payload)
{
    SCOPED_BUFFER words = {0};
    for (uint32_t i = 0; i < shape->count; i++) {
        struct result word = evaluate(fetched, shape->members[i]->value);
        if (word.missing)
            return value_write_number(payload, VALUE_UNAVAILABLE, word.number);
        buffer_append(&words, &word.number, sizeof word.number);
    }
    const char *text = buffer_string(&words);
    value_write_text(payload, VALUE_STRING, text, strnlen(text, shape->size));
}

static void write_shape(const struct fetched *fetched, const struct shape *shape,
                        struct buffer *payload)
{
    switch (shape->kind) {
    case SHAPE_STRING:
        return write_string(fetched, shape, payload);
    case SHAPE_CHARS:
        return write_chars(fetched, shape, payload);
    case SHAPE_COMM:
        return value_write_text(payload, VALUE_STRING, fetched->comm, strlen(fetched->comm));
    case SHAPE_OMITTED:
    case SHAPE_VARIANT:
        return value_write_text(payload, VALUE_CUT_STRING, "", 0);
    case SHAPE_STRUCT:
    case SHAPE_LIST:
        break;
    default:
        return write_number(fetched, shape, payload);
    }
    value_write_number(payload, shape->kind == SHAPE_STRUCT ? VALUE_STRUCT : VALUE_ARRAY,
                       shape->count);
    for (uint32_t i = 0; i < shape->count; i++) {
        const struct shape *member = shape->members[i];
        const char *name = member->name ? member->name : "";
        if (shape->kind == SHAPE_STRUCT)
            value_write_text(payload, VALUE_STRING, name, strlen(name));
        write_shape(fetched, member, payload);
    }
}

void fetched_write(const struct fetched *fetched, const struct fetch_program *program,
                   struct buffer *payload)
{
    for (uint32_t i = 0; program && i < program->field_count; i++) {
        if (program->fields[i])
            write_shape(fetched, program->fields[i], payload);
        else
            value_write_number(payload, VALUE_ABSENT, 0);
    }
}
