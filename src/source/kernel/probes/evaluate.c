#include "source/kernel/probes/evaluate.h"

#include "fetch/decode.h"
#include "fetch/interpret.h"
#include "runtime/fetch.h"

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

static struct ir_result number_of(const struct fetched *fetched, const struct ir *node)
{
    int index = fetch_find(fetched->list, node, false);
    struct cursor bytes = bytes_of(fetched, index);
    if (bytes.failed)
        return IR_MISSING(FETCH_FAULT);
    uint32_t guard = fetched->list->items[index].guard;
    if (guard && tracepoint_text_faulted(bytes_of(fetched, (int)guard - 1)))
        return IR_MISSING(FETCH_FAULT);
    return IR_KNOWN(cursor_number(&bytes, cursor_left(&bytes)));
}

struct string {
    struct cursor text; /* without the NUL */
    bool is_cut;
    bool has_nul; /* after the text, and the program's string ends there */
};

/* At most `most` bytes of the string at a pointer. False if the kernel could not read it. */
static bool read_string(const struct fetched *fetched, const struct ir *pointer, uint64_t most,
                        struct string *out)
{
    int index = fetch_find(fetched->list, pointer, true);
    struct cursor bytes = bytes_of(fetched, index);
    if (tracepoint_text_faulted(bytes))
        return false;
    const char *text = (const char *)bytes.at;
    size_t size = strnlen(text, MIN(MIN(cursor_left(&bytes), most), LONGEST_FETCHED_STRING));
    out->text = cursor_over(text, size);
    out->is_cut = size < most && (size == LONGEST_FETCHED_STRING || took_last_room(fetched, index));
    out->has_nul = !out->is_cut && size < most && size < cursor_left(&bytes);
    return true;
}

static bool fetched_value(const void *data, const struct ir *node, struct ir_result *out)
{
    const struct fetched *fetched = data;
    if (node->kind == IR_REGISTER)
        *out = number_of(fetched, node);
    else if (node->kind == IR_ADDRESS)
        *out = IR_KNOWN(node->number +
                        (fetched->in_kernel ? kernel_symbols_slide(fetched->symbols) : 0));
    else if (node->kind == IR_DURATION)
        *out = IR_KNOWN(fetched->duration);
    else
        return false;
    return true;
}

/* The kernel has followed the pointers itself, so the next two functions need no address. */

static struct ir_result fetched_load(const void *fetched, const struct ir *load, uint64_t address)
{
    (void)address;
    return number_of(fetched, load);
}

static struct cursor fetched_bytes(const void *fetched, const struct ir *pointer, uint64_t address)
{
    (void)address;
    struct string string;
    if (!read_string(fetched, pointer, UINT64_MAX, &string))
        return cursor_over(NULL, 0);
    return cursor_over(string.text.at, cursor_left(&string.text) + string.has_nul);
}

static struct ir_inputs inputs_of(const struct fetched *fetched, const struct ir_inputs *entry)
{
    return (struct ir_inputs){fetched,       fetched_value, fetched_load,
                              fetched_bytes, fetched->comm, .entry = entry};
}

static struct ir_result evaluate(const struct fetched *fetched, const struct ir *tree)
{
    struct ir_inputs entry =
        fetched->entry ? inputs_of(fetched->entry, NULL) : (struct ir_inputs){0};
    struct ir_inputs inputs = inputs_of(fetched, fetched->entry ? &entry : NULL);
    return ir_interpret(tree, &inputs);
}

/* What follows writes the record that the runtime would have, so that both have one decoder. */

static bool put_status(struct buffer *record, enum fetch_status status)
{
    buffer_byte(record, status);
    return status == FETCH_OK;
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
    struct ir_result result = evaluate(fetched, node);
    if (put_status(record, result.status))
        buffer_append(record, &result.number, MIN(size, sizeof result.number));
}

static enum fetch_status string_of_shape(const struct fetched *fetched, const struct shape *shape,
                                         struct string *out)
{
    if (shape->kind == SHAPE_COMM) {
        *out = (struct string){.text = cursor_over(fetched->comm, strlen(fetched->comm))};
        return FETCH_OK;
    }
    struct ir_result address = evaluate(fetched, shape->value);
    struct ir_result most = shape->length ? evaluate(fetched, shape->length) : IR_KNOWN(UINT64_MAX);
    if (address.status != FETCH_OK || most.status != FETCH_OK)
        return address.status != FETCH_OK ? address.status : most.status;
    if (!address.number)
        return FETCH_NULL;
    return read_string(fetched, shape->value, most.number, out) ? FETCH_OK : FETCH_FAULT;
}

static void put_string(const struct fetched *fetched, const struct shape *shape,
                       struct buffer *record)
{
    struct string string = {0};
    if (!put_status(record, string_of_shape(fetched, shape, &string)))
        return;
    size_t size = cursor_left(&string.text);
    uint16_t length = (uint16_t)(string.is_cut ? size | FETCH_CUT : size);
    buffer_append(record, &length, sizeof length);
    buffer_append(record, string.text.at, size);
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
    struct ir_result verdict =
        program->condition ? evaluate(fetched, program->condition) : IR_KNOWN(true);
    if (!verdict.number)
        return verdict.status != FETCH_OK ? VERDICT_UNDECIDED : VERDICT_FALSE;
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
