#include "source/kernel/probes/evaluate.h"

#include "fetch/decode.h"
#include "runtime/fetch.h"

/* A string may come longer, in the room of others. */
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

/* Whether the room ran out in this string, or before it. */
static bool took_last_room(const struct fetched *fetched, int index)
{
    const struct fetch_list *list = fetched->list;
    for (int later = (int)list->count; later > index; later--) {
        struct cursor bytes = bytes_of(fetched, later);
        if ((later == (int)list->count || list->items[later].is_string) && cursor_left(&bytes))
            return false;
    }
    return true;
}

bool fetched_lacks_strings(const struct fetched *fetched)
{
    for (int i = (int)fetched->list->count; i-- > 0;) {
        struct cursor bytes = bytes_of(fetched, i);
        if (fetched->list->items[i].is_string)
            return !cursor_left(&bytes) && took_last_room(fetched, i);
    }
    return false;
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

struct string {
    struct cursor text;
    bool is_cut;
};

/* The address of a string, with its bytes before the NUL or `length`, which may be NULL. */
static struct result read_string(const struct fetched *fetched, const struct ir *pointer,
                                 const struct ir *length, struct string *out)
{
    struct result address = evaluate(fetched, pointer);
    struct result most = length ? evaluate(fetched, length) : KNOWN(UINT64_MAX);
    if (address.missing || most.missing)
        return address.missing ? address : most;
    if (!address.number)
        return address;
    int index = fetch_find(fetched->list, pointer, true);
    struct cursor bytes = bytes_of(fetched, index);
    if (tracepoint_text_faulted(bytes))
        return MISSING(UNAVAILABLE_FAULT);
    const char *text = (const char *)bytes.at;
    size_t size = strnlen(text, MIN(MIN(cursor_left(&bytes), most.number), LONGEST_STRING));
    out->text = cursor_over(text, size);
    out->is_cut = size < most.number && (size == LONGEST_STRING || took_last_room(fetched, index));
    return address;
}

static bool is_text_of(const struct ir *node, const void *text, size_t length)
{
    return length == node->number && memcmp(text, node->text, length) == 0;
}

static struct result compare_string(const struct fetched *fetched, const struct ir *node)
{
    struct string string = {0};
    struct result address = read_string(fetched, node->operands[0], node->operands[1], &string);
    size_t size = cursor_left(&string.text);
    if (address.missing)
        return address;
    if (string.is_cut && size <= node->number && memcmp(string.text.at, node->text, size) == 0)
        return MISSING(UNAVAILABLE_FAULT);
    return KNOWN(string.text.at && is_text_of(node, string.text.at, size));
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
                     (fetched->in_kernel ? kernel_symbols_slide(fetched->symbols) : 0));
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

/* What follows writes the record that the runtime would have, so that both have one decoder. */

static bool put_status(struct buffer *record, struct result result)
{
    buffer_byte(record, result.missing ? fetch_status_of(result.number) : FETCH_OK);
    return !result.missing;
}

static void put_number(const struct fetched *fetched, const struct ir *node, uint64_t size,
                       struct buffer *record)
{
    if (!node || ir_is_known(node))
        return;
    if (ir_contains(node, IR_DURATION)) {
        for (size_t i = 0; i < COUNT_OF(node->operands); i++)
            put_number(fetched, node->operands[i], sizeof(uint64_t), record);
        return;
    }
    struct result result = evaluate(fetched, node);
    if (put_status(record, result))
        buffer_append(record, &result.number, MIN(size, sizeof result.number));
}

static void put_string(const struct fetched *fetched, const struct shape *shape,
                       struct buffer *record)
{
    struct string string = {.text = cursor_over(fetched->comm, strlen(fetched->comm))};
    struct result address = shape->kind == SHAPE_COMM
                                ? KNOWN(1)
                                : read_string(fetched, shape->value, shape->length, &string);
    if (!address.missing && !address.number) {
        buffer_byte(record, FETCH_NULL);
    } else if (put_status(record, address)) {
        size_t size = cursor_left(&string.text);
        uint16_t length = (uint16_t)(string.is_cut ? size | FETCH_CUT : size);
        buffer_append(record, &length, sizeof length);
        buffer_append(record, string.text.at, size);
    }
}

static void put_shape(const struct fetched *fetched, const struct shape *shape,
                      struct buffer *record)
{
    if (shape->kind == SHAPE_STRING || shape->kind == SHAPE_COMM) {
        put_string(fetched, shape, record);
        return;
    }
    put_number(fetched, shape->value, shape->size, record);
    put_number(fetched, shape->high, sizeof(uint64_t), record);
    for (uint32_t i = 0; shape->members && i < shape->count; i++)
        put_shape(fetched, shape->members[i], record);
}

static bool name_address(void *symbols, uint64_t address, struct buffer *name)
{
    return kernel_name_address(symbols, address, name);
}

enum verdict fetched_write(const struct fetched *fetched, const struct fetch_program *program,
                           struct buffer *payload)
{
    if (!program) {
        buffer_append(payload, fetched->entry_payload.at, cursor_left(&fetched->entry_payload));
        return VERDICT_TRUE;
    }
    struct result verdict =
        program->condition ? evaluate(fetched, program->condition) : KNOWN(true);
    if (verdict.missing || !verdict.number)
        return verdict.missing ? VERDICT_UNDECIDED : VERDICT_FALSE;
    SCOPED_BUFFER bytes = {0};
    put_number(fetched, program->late_condition, sizeof(uint64_t), &bytes);
    for (uint32_t i = 0; i < program->field_count; i++) {
        if (program->fields[i])
            put_shape(fetched, program->fields[i], &bytes);
    }
    struct fetch_record record = {program,
                                  cursor_over(bytes.data, bytes.size),
                                  fetched->duration,
                                  fetched->entry_payload,
                                  fetched->in_kernel ? name_address : NULL,
                                  fetched->symbols};
    if (fetch_decode(&record, payload))
        return VERDICT_TRUE;
    return fetch_is_undecided(&record) ? VERDICT_UNDECIDED : VERDICT_FALSE;
}
