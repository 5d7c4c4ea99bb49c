#include "output/trace/tracepoint_text.h"

#include "base/text.h"
#include "output/fields.h"
#include "output/trace/pointer_text.h"

#include <inttypes.h>

#define WIDEST 256

struct printing {
    const struct event_type *type;
    struct cursor payload;
    bool failed;
    bool is_unknown; /* the conversion in hand needs a variable of the kernel */
};

/* With the elements that follow it, if it is an array. */
struct operand {
    struct value value;
    struct cursor elements;
};

static struct print_number typed_number_of(struct printing *printing,
                                           const struct print_node *node);

static uint64_t number_of(struct printing *printing, const struct print_node *node)
{
    return typed_number_of(printing, node).bits;
}

static struct operand field_named(struct printing *printing, const char *name)
{
    const struct event_type *type = printing->type;
    uint32_t index = 0;
    while (index < type->field_count && strcmp(type->field_names[index], name) != 0)
        index++;
    if (index == type->field_count) {
        printing->failed |= !tracepoint_is_probe_place(name);
        index += strcmp(name, PROBE_CALLER_FIELD) == 0;
    }
    struct operand field = {.elements = printing->payload};
    while (index--)
        value_skip(&field.elements);
    field.value = value_read(&field.elements);
    return field;
}

static struct operand element_of(struct operand array, uint64_t index)
{
    if (array.value.kind == VALUE_STRING) {
        uint8_t byte = index < array.value.length ? (uint8_t)array.value.text[index] : 0;
        return (struct operand){.value = {VALUE_UNSIGNED, .number = byte}};
    }
    if (array.value.kind != VALUE_ARRAY || index >= array.value.number)
        return (struct operand){0};
    while (index-- && cursor_left(&array.elements))
        value_skip(&array.elements);
    return (struct operand){.value = value_read(&array.elements)};
}

static struct operand evaluate(struct printing *printing, const struct print_node *node)
{
    const struct print_node *const *operands = node->operands;
    struct print_number number = {node->number, node->is_signed};
    switch (node->kind) {
    case PRINT_UNKNOWN:
        printing->is_unknown = true;
        break;
    case PRINT_NUMBER:
        break;
    case PRINT_TEXT:
        return (struct operand){
            .value = {VALUE_STRING, .text = node->text, .length = strlen(node->text)}};
    case PRINT_FIELD:
        return field_named(printing, node->text);
    case PRINT_ELEMENT:
        return element_of(evaluate(printing, operands[0]), number_of(printing, operands[1]));
    case PRINT_CHOICE:
        return evaluate(printing, operands[number_of(printing, operands[0]) ? 1 : 2]);
    case PRINT_CAST:
        number.bits =
            fetch_extend(number_of(printing, operands[0]), (unsigned)node->number, node->is_signed);
        break;
    case PRINT_BINARY:
        number = print_operate(node->operation, typed_number_of(printing, operands[0]),
                               typed_number_of(printing, operands[1]));
        break;
    default:
        return (struct operand){0};
    }
    return (struct operand){
        .value = {number.is_signed ? VALUE_SIGNED : VALUE_UNSIGNED, .number = number.bits}};
}

static bool is_number(enum value_kind kind)
{
    return (kind >= VALUE_UNSIGNED && kind <= VALUE_CHAR) || kind == VALUE_NAME;
}

static struct print_number typed_number_of(struct printing *printing, const struct print_node *node)
{
    struct value value = evaluate(printing, node).value;
    printing->failed |= !is_number(value.kind);
    return (struct print_number){value.number, value.kind == VALUE_SIGNED};
}

/* Those of a number, of a text, or of an array whose elements are bytes. */
static void append_bytes(struct printing *printing, struct operand operand, struct buffer *out)
{
    struct value value = operand.value;
    if (is_number(value.kind))
        buffer_append(out, &value.number, sizeof value.number);
    else if (value.kind == VALUE_STRING)
        buffer_append(out, value.text, value.length);
    else if (value.kind != VALUE_ARRAY)
        printing->failed = true;
    while (value.kind == VALUE_ARRAY && value.number-- && cursor_left(&operand.elements)) {
        uint64_t byte = value_read(&operand.elements).number;
        printing->failed |= byte + 128 > UINT8_MAX + 128;
        buffer_byte(out, (uint8_t)byte);
    }
}

/* A signed field is wider here than it was in the kernel. */
static bool is_named_by(uint64_t number, const struct print_name *name)
{
    return number == name->number ||
           (number == fetch_extend(number, 32, true) && (uint32_t)number == name->number);
}

static void append_symbolic(struct printing *printing, const struct print_node *node,
                            struct buffer *out)
{
    uint64_t number = number_of(printing, node->operands[0]);
    for (size_t i = 0; i < node->name_count; i++) {
        if (is_named_by(number, &node->names[i])) {
            buffer_text(out, node->names[i].text);
            return;
        }
    }
    text_append_hex(out, number);
}

static void append_flags(struct printing *printing, const struct print_node *node,
                         struct buffer *out)
{
    uint64_t bits = number_of(printing, node->operands[0]);
    const struct print_node *separator = node->operands[1];
    const char *before = "";
    printing->failed |= separator->kind != PRINT_TEXT;
    for (size_t i = 0; i < node->name_count && !printing->failed; i++) {
        const struct print_name *name = &node->names[i];
        if (!name->number || (bits & name->number) != name->number)
            continue;
        buffer_format(out, "%s%s", before, name->text);
        before = separator->text;
        bits &= ~name->number;
    }
    if (bits)
        buffer_format(out, "%s%#" PRIx64, before, bits);
}

static void append_hex(struct printing *printing, const struct print_node *node, struct buffer *out)
{
    SCOPED_BUFFER bytes = {0};
    append_bytes(printing, evaluate(printing, node->operands[0]), &bytes);
    const struct print_node *length = node->operands[1];
    uint64_t count = length->kind == PRINT_LENGTH ? bytes.size : number_of(printing, length);
    printing->failed |= count > bytes.size;
    for (size_t i = 0; i < count && !printing->failed; i++)
        buffer_format(out, "%s%02x", i && node->kind == PRINT_HEX ? " " : "", bytes.data[i]);
}

static void append_in_braces(struct printing *printing, const struct print_node *node,
                             struct buffer *out)
{
    SCOPED_BUFFER bytes = {0};
    append_bytes(printing, field_named(printing, node->text), &bytes);
    buffer_byte(out, '{');
    for (size_t i = 0; i < bytes.size; i++)
        buffer_format(out, "%s0x%x", i ? "," : "", bytes.data[i]);
    buffer_byte(out, '}');
}

static void append_array(struct printing *printing, const struct print_node *node,
                         struct buffer *out)
{
    struct operand array = evaluate(printing, node->operands[0]);
    uint64_t count = number_of(printing, node->operands[1]);
    /* An array of a type that is not known was taken for bytes, and so has more elements. */
    printing->failed |= array.value.kind != VALUE_ARRAY || count != array.value.number;
    for (size_t i = 0; i < count && !printing->failed && cursor_left(&array.elements); i++)
        buffer_format(out, "%s%" PRIu64, i ? " " : "", value_read(&array.elements).number);
}

static void append_string(struct printing *printing, const struct print_node *node,
                          struct buffer *out)
{
    switch (node->kind) {
    case PRINT_CHOICE:
        return append_string(printing,
                             node->operands[number_of(printing, node->operands[0]) ? 1 : 2], out);
    case PRINT_SYMBOLIC:
        return append_symbolic(printing, node, out);
    case PRINT_FLAGS:
        return append_flags(printing, node, out);
    case PRINT_HEX:
    case PRINT_HEX_STRING:
        return append_hex(printing, node, out);
    case PRINT_BYTES:
        return append_in_braces(printing, node, out);
    case PRINT_ARRAY:
        return append_array(printing, node, out);
    default:
        break;
    }
    struct operand operand = evaluate(printing, node);
    if (operand.value.kind == VALUE_UNAVAILABLE)
        buffer_text(out, "(fault)");
    else if (is_number(operand.value.kind)) /* a pointer to a text that stayed in the kernel */
        buffer_format(out, "%" PRIx64, operand.value.number);
    else
        append_bytes(printing, operand, out);
}

static void append_pointer(struct printing *printing, const struct print_piece *piece,
                           struct buffer *out)
{
    struct operand operand = evaluate(printing, piece->argument);
    struct value value = operand.value;
    char form = *piece->extension;
    if (value.kind == VALUE_NAME && print_piece_is_symbol(piece)) {
        const char *offset = memchr(value.text, '+', value.length);
        bool with_offset = form == 'S' || form == 'F';
        buffer_append(out, value.text,
                      offset && !with_offset ? (size_t)(offset - value.text) : value.length);
        buffer_text(out, with_offset && !offset ? "+0x0" : "");
    } else if (!form || form == 'K' || form == 'x' || print_piece_is_symbol(piece)) {
        printing->failed |= !is_number(value.kind);
        buffer_format(out, value.number ? "%#" PRIx64 : "(nil)", value.number);
    } else {
        SCOPED_BUFFER bytes = {0};
        append_bytes(printing, operand, &bytes);
        printing->failed |=
            !pointer_text_append(out, piece->extension, cursor_over(bytes.data, bytes.size));
    }
}

static void append_integer(struct printing *printing, const struct print_piece *piece, int width,
                           int precision, struct buffer *out)
{
    char conversion = piece->conversion;
    bool is_signed = conversion == 'd' || conversion == 'i';
    uint64_t number = fetch_extend(number_of(printing, piece->argument), piece->bits, is_signed);
    char format[sizeof "%-+ #0*.*llx"];
    (void)snprintf(format, sizeof format, "%%%.5s*.*ll%c", piece->flags, conversion);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    buffer_format(out, format, width, precision, (unsigned long long)number);
#pragma GCC diagnostic pop
}

static void append_conversion(struct printing *printing, const struct print_piece *piece,
                              struct buffer *out)
{
    int width = piece->width ? (int)number_of(printing, piece->width) : 0;
    int precision = piece->precision ? (int)number_of(printing, piece->precision) : -1;
    width = MAX(MIN(width, WIDEST), -WIDEST);
    SCOPED_BUFFER text = {0};
    if (piece->conversion == 's')
        append_string(printing, piece->argument, &text);
    else if (piece->conversion == 'p')
        append_pointer(printing, piece, &text);
    else if (piece->conversion == 'c')
        buffer_byte(&text, (uint8_t)number_of(printing, piece->argument));
    else if (piece->conversion == '%')
        buffer_byte(&text, '%');
    else
        return append_integer(printing, piece, width, MIN(precision, WIDEST), out);
    buffer_format(out, "%*.*s", strchr(piece->flags, '-') ? -abs(width) : width, precision,
                  buffer_string(&text));
}

/* They are sonde's own fields, so the kernel's format knows nothing of them. */
static void append_system_call_names(const struct event_type *type, struct cursor payload,
                                     struct buffer *out)
{
    for (uint32_t i = 0; i < type->field_count; i++, value_skip(&payload)) {
        const char *name = type->field_names[i];
        struct cursor field = payload;
        if (cursor_left(&field) && *field.at == VALUE_NAME &&
            (strcmp(name, SYSTEM_CALL_FIELD) == 0 || strcmp(name, ERROR_FIELD) == 0)) {
            buffer_format(out, " %s=", name);
            value_as_text(out, &field);
        }
    }
}

const struct print_piece *tracepoint_text_format(struct pool *pool, const struct catalog *catalog,
                                                 const struct event_type *type)
{
    SCOPED_FREE char *key = text_format(PROPERTY_PRINT_FORMAT "%s", type->name);
    const char *text = catalog_find_property(catalog, key);
    return text ? print_format_parse(pool, text) : NULL;
}

bool tracepoint_text_append(struct buffer *out, const struct print_piece *format,
                            const struct event_type *type, struct cursor payload)
{
    struct printing printing = {.type = type, .payload = payload};
    SCOPED_BUFFER text = {0};
    for (const struct print_piece *piece = format; piece && !printing.failed; piece = piece->next) {
        buffer_text(&text, piece->text);
        size_t start = text.size;
        printing.is_unknown = false;
        if (piece->conversion)
            append_conversion(&printing, piece, &text);
        if (printing.is_unknown) {
            text.size = start;
            buffer_byte(&text, '?');
        }
    }
    if (printing.failed)
        return false;
    while (text.size && text.data[text.size - 1] == '\n')
        text.size--;
    text_append_safe(out, buffer_string(&text));
    append_system_call_names(type, payload, out);
    return true;
}
