#include "source/kernel/probes/fetch.h"

#include "arch/kernel.h"
#include "stream/value.h"

#include <inttypes.h>

/* The kernel's limits. */
#define MOST_ITEMS 120
#define LONGEST_TEXT 63

int fetch_find(const struct fetch_list *list, const struct ir *node, bool is_string)
{
    VECTOR_EACH (item, list) {
        if (item->is_string == is_string && (item->node == node || ir_equal(item->node, node)))
            return (int)(item - list->items);
    }
    return -1;
}

static struct sonde_error *why_not(const struct ir *node)
{
    if (ir_contains(node, IR_UNAVAILABLE))
        return error_new("it is optimized out there");
    if (ir_contains(node, IR_VECTOR))
        return error_new("it is in a vector register");
    if (ir_contains(node, IR_THREAD_POINTER))
        return error_new("it is thread-local");
    if (ir_contains(node, IR_AT_ENTRY))
        return error_new("it depends on a value from the function's entry");
    return error_new("it has to be computed, or its address does");
}

struct sonde_error *fetch_memory_text(const struct fetch_place *site, const struct ir *address,
                                      struct buffer *out)
{
    if (address->kind == IR_CONSTANT) {
        buffer_format(out, "@0x%" PRIx64, address->number);
        return NULL;
    }
    if (address->kind == IR_ADDRESS) {
        buffer_byte(out, '@');
        return host_name_data(site->host, FILE_ADDRESS(address->number), site->address, out)
                   ? NULL
                   : error_new("its address has no name");
    }
    int64_t offset;
    const struct ir *base = ir_base(address, &offset);
    if (base->kind == IR_LOAD && base->number != sizeof(uint64_t))
        return why_not(base);
    buffer_format(out, "%+" PRId64 "(", offset);
    TRY(fetch_value_text(site, base, out));
    buffer_byte(out, ')');
    return NULL;
}

struct sonde_error *fetch_value_text(const struct fetch_place *site, const struct ir *node,
                                     struct buffer *out)
{
    if (node->kind == IR_LOAD)
        return fetch_memory_text(site, node->operands[0], out);
    const char *name =
        node->kind == IR_REGISTER ? arch_fetch_register((unsigned)node->number) : NULL;
    if (!name)
        return why_not(node);
    buffer_format(out, "%%%s", name);
    return NULL;
}

/* Of a node whose operands have been replaced. */
static const struct ir *fold(struct pool *pool, struct ir node)
{
    return node.kind == IR_BINARY
               ? ir_binary(pool, node.operation, node.operands[0], node.operands[1])
               : ir_node(pool, node);
}

/* The tree without the arms of its choices that have no value, such as a Rust enum's other
 * variants. */
static const struct ir *where_available(struct pool *pool, const struct ir *node)
{
    if (!node || !ir_contains(node, IR_UNAVAILABLE))
        return node;
    for (size_t arm = 1; arm <= 2 && node->kind == IR_SELECT; arm++)
        if (node->operands[arm]->kind == IR_UNAVAILABLE)
            return where_available(pool, node->operands[3 - arm]);
    struct ir copy = *node;
    for (size_t i = 0; i < COUNT_OF(copy.operands); i++)
        copy.operands[i] = where_available(pool, node->operands[i]);
    return fold(pool, copy);
}

static struct sonde_error *add_item(const struct fetch_place *site, struct fetch_item item)
{
    if (fetch_find(site->list, item.node, item.is_string) >= 0)
        return NULL;
    SCOPED_BUFFER text = {0};
    const struct ir *fetched = where_available(site->pool, item.node);
    TRY(item.is_string ? fetch_memory_text(site, fetched, &text)
                       : fetch_value_text(site, fetched, &text));
    if (item.is_string)
        buffer_text(&text, ":string");
    else
        buffer_format(&text, ":x%" PRIu64, item.node->kind == IR_LOAD ? 8 * item.node->number : 64);
    if (text.size > LONGEST_TEXT)
        return error_new("it lies behind more pointers than the kernel follows");
    if (site->list->count == MOST_ITEMS)
        return error_new("the probe would need more than %d values", MOST_ITEMS);
    item.text = pool_text(site->pool, buffer_string(&text), text.size);
    VECTOR_PUSH(site->list, item);
    return NULL;
}

static struct sonde_error *add_guard(const struct fetch_place *site, const struct ir *address,
                                     uint32_t *out)
{
    int64_t offset, other_offset;
    const struct ir *base = ir_base(address, &offset);
    VECTOR_EACH (item, site->list) {
        if (item->guard && ir_equal(ir_base(item->node->operands[0], &other_offset), base)) {
            *out = item->guard;
            return NULL;
        }
    }
    TRY(add_item(site, (struct fetch_item){.node = address, .is_string = true}));
    *out = (uint32_t)fetch_find(site->list, address, true) + 1;
    return NULL;
}

static struct sonde_error *add_value(const struct fetch_place *site, const struct ir *node);

/* What lies behind a value that is known to be missing needs no fetching. */
static bool is_missing(const struct fetch_place *site, const struct ir *address)
{
    return address->kind == IR_UNAVAILABLE || (!site->entry && ir_contains(address, IR_AT_ENTRY));
}

static struct sonde_error *add_pointer(const struct fetch_place *site, const struct ir *address)
{
    return address->kind == IR_ADDRESS ? NULL : add_value(site, address);
}

static struct sonde_error *add_string(const struct fetch_place *site, const struct ir *address)
{
    TRY(add_pointer(site, address));
    return is_missing(site, address)
               ? NULL
               : add_item(site, (struct fetch_item){.node = address, .is_string = true});
}

static struct sonde_error *add_load(const struct fetch_place *site, const struct ir *load)
{
    const struct ir *address = load->operands[0];
    TRY(add_pointer(site, address));
    if (is_missing(site, address))
        return NULL;
    if (__builtin_popcountll(load->number) != 1)
        return error_new("it has a part of %" PRIu64 " bytes", load->number);
    struct fetch_item item = {.node = load};
    if (!load->is_trusted)
        TRY(add_guard(site, address, &item.guard));
    return add_item(site, item);
}

static struct sonde_error *add_value(const struct fetch_place *site, const struct ir *node)
{
    if (!node)
        return NULL;
    switch (node->kind) {
    case IR_REGISTER:
    case IR_VECTOR:
    case IR_THREAD_POINTER:
        return add_item(site, (struct fetch_item){.node = node});
    case IR_ADDRESS:
        return site->host->kind == HOST_VMLINUX || site->host->kind == HOST_RUNNING_KERNEL
                   ? NULL
                   : error_new("it depends on where the object is loaded");
    case IR_AT_ENTRY:
        return site->entry ? add_value(site->entry, node->operands[0]) : NULL;
    case IR_LOAD:
        return add_load(site, node);
    case IR_LET:
    case IR_FIND:
        return error_new("it needs a search of a container");
    case IR_STRING_EQUAL:
        if (node->is_counted)
            return error_new("its text does not end with a NUL");
        TRY(add_string(site, node->operands[0]));
        return add_value(site, node->operands[1]);
    default:
        for (size_t i = 0; i < COUNT_OF(node->operands); i++)
            TRY(add_value(site, node->operands[i]));
        return NULL;
    }
}

/* The addresses of the elements in hand, from the outermost array in. */
struct elements {
    const struct ir *addresses[VALUE_MAX_DEPTH];
    size_t depth;
};

static const struct ir *substitute(struct pool *pool, const struct ir *node,
                                   const struct elements *elements)
{
    if (!node || !ir_contains(node, IR_ELEMENT))
        return node;
    if (node->kind == IR_ELEMENT)
        return node->number < elements->depth ? elements->addresses[node->number] : node;
    struct ir copy = *node;
    for (size_t i = 0; i < COUNT_OF(copy.operands); i++)
        copy.operands[i] = substitute(pool, node->operands[i], elements);
    return fold(pool, copy);
}

static struct sonde_error *add_shape(const struct fetch_place *site, const struct shape *shape,
                                     struct elements *elements, const struct shape **out);

static struct sonde_error *add_members(const struct fetch_place *site, struct shape *shape,
                                       struct elements *elements)
{
    const struct shape **members = pool_allocate(site->pool, shape->count * sizeof(void *));
    for (uint32_t i = 0; i < shape->count; i++)
        TRY(add_shape(site, shape->members[i], elements, &members[i]));
    shape->members = members;
    return NULL;
}

static struct sonde_error *add_array(const struct fetch_place *site, struct shape *shape,
                                     struct elements *elements)
{
    if (shape->length->kind != IR_CONSTANT)
        return error_new("its length is not a constant");
    if (shape->length->number > MOST_ITEMS || elements->depth == VALUE_MAX_DEPTH)
        return error_new("the probe would need more than %d values", MOST_ITEMS);
    uint32_t count = (uint32_t)shape->length->number;
    const struct shape **members = pool_allocate(site->pool, count * sizeof(void *));
    size_t depth = elements->depth++;
    for (uint32_t i = 0; i < count; i++) {
        elements->addresses[depth] = ir_with(site->pool, FETCH_ADD, shape->value, i * shape->size);
        TRY(add_shape(site, shape->members[0], elements, &members[i]));
    }
    elements->depth--;
    *shape =
        (struct shape){.kind = SHAPE_LIST, .name = shape->name, .members = members, .count = count};
    return NULL;
}

static struct sonde_error *add_shape(const struct fetch_place *site, const struct shape *shape,
                                     struct elements *elements, const struct shape **out)
{
    struct shape *copy = POOL_NEW(site->pool, struct shape);
    *copy = *shape;
    copy->value = substitute(site->pool, shape->value, elements);
    copy->length = substitute(site->pool, shape->length, elements);
    *out = copy;
    copy->high = substitute(site->pool, shape->high, elements);
    switch (shape->kind) {
    case SHAPE_STRING:
        TRY(add_string(site, copy->value));
        return add_value(site, copy->length);
    case SHAPE_TEXT:
        return error_new("its text does not end with a NUL");
    case SHAPE_CHOICE:
        return error_new("the kernel cannot read an interface");
    case SHAPE_CHARS:
    case SHAPE_STRUCT:
    case SHAPE_LIST:
    case SHAPE_VARIANT:
        TRY(add_value(site, copy->value));
        return add_members(site, copy, elements);
    case SHAPE_ARRAY:
        return add_array(site, copy, elements);
    default:
        TRY(add_value(site, copy->high));
        return add_value(site, copy->value);
    }
}

struct sonde_error *fetch_add_program(const struct fetch_place *site,
                                      const struct fetch_program *program,
                                      const struct fetch_program **out)
{
    *out = NULL;
    if (!program)
        return NULL;
    TRY(error_prefix(add_value(site, program->condition), "the kernel cannot fetch the condition"));
    TRY(error_prefix(add_value(site, program->late_condition),
                     "the kernel cannot fetch the condition"));
    const struct shape **fields = pool_allocate(site->pool, program->field_count * sizeof(void *));
    for (uint32_t i = 0; i < program->field_count; i++) {
        const struct shape *field = program->fields[i];
        if (field)
            TRY(error_prefix(add_shape(site, field, &(struct elements){0}, &fields[i]),
                             "the kernel cannot fetch %s", field->name));
    }
    struct fetch_program *copy = POOL_NEW(site->pool, struct fetch_program);
    *copy = (struct fetch_program){program->condition, program->late_condition, .fields = fields,
                                   .field_count = program->field_count};
    *out = copy;
    return NULL;
}
