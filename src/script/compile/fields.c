/* The fields of an event that the controller runs a clause for. */
#include "base/nearest.h"
#include "script/builtins.h"
#include "script/compile/compiler.h"
#include "stream/names.h"
#include "stream/system_calls.h"

#include <inttypes.h>

/* Both ways to a member are alike in a script, whichever of them a probe has recorded. */
static bool is_same_path(const char *a, const char *b)
{
    while (*a && *b) {
        bool a_has_arrow = strncmp(a, "->", 2) == 0, b_has_arrow = strncmp(b, "->", 2) == 0;
        if ((a_has_arrow ? '.' : *a) != (b_has_arrow ? '.' : *b))
            return false;
        a += 1 + a_has_arrow;
        b += 1 + b_has_arrow;
    }
    return *a == *b;
}

static bool find_field(const struct event_type *type, const char *name, uint32_t *out)
{
    if (type_find_field(type, name, out))
        return true;
    for (*out = 0; *out < type->field_count; ++*out)
        if (is_same_path(type->field_names[*out], name))
            return true;
    return false;
}

struct named_field {
    uint32_t index;
    const char *name;
};

/* A system call has the fields of all the others too, as values that are absent. */
static bool find_event_field(const struct event_shape *event, const char *name,
                             struct named_field *out)
{
    uint32_t index;
    if (find_field(event->type, name, &index)) {
        *out = (struct named_field){index, event->type->field_names[index]};
        return true;
    }
    for (uint32_t id = 1; type_is_system_call(event->type) && id < catalog_type_end(event->catalog);
         id++) {
        const struct event_type *other = catalog_type(event->catalog, id);
        if (type_is_system_call(other) && find_field(other, name, &index)) {
            *out = (struct named_field){event->type->field_count, other->field_names[index]};
            return true;
        }
    }
    return false;
}

static uint32_t index_of_value(struct clause_compiler *c, struct named_field field,
                               const char *path)
{
    struct event_shape *event = c->at.event;
    for (uint32_t i = 0; i < event->values.count; i++)
        if (event->values.items[i].field == field.index &&
            event->values.items[i].name == field.name &&
            strcmp(event->values.items[i].path, path) == 0)
            return i;
    VECTOR_PUSH(&event->values,
                (struct event_value){field.index, field.name,
                                     pool_text(c->pool, path, strlen(path)), .kind = KIND_AWAITED});
    return (uint32_t)event->values.count - 1;
}

static uint32_t input_for(struct clause_compiler *c, uint32_t value, const struct script_type *type)
{
    VECTOR_EACH (input, &c->inputs)
        if (input->value == value)
            return input->slot;
    uint32_t slot = new_lasting_slots(c, 2 + type->words);
    VECTOR_PUSH(&c->inputs, (struct field_input){value, slot});
    return slot;
}

static const struct script_type *type_of_value(struct clause_compiler *c, struct event_value value)
{
    if (value.kind == KIND_INTEGER)
        return value.is_signed ? SCRIPT_INT64 : &script_own_uint64;
    if (value.kind == KIND_POINTER)
        return script_pointer(c->pool, type_pointer_to(c->pool, &type_void), false);
    return value.is_float ? &script_float : script_type_of(value.kind);
}

/* False if the field has turned out to have nothing at that path. */
static bool compile_event_value(struct clause_compiler *c, struct named_field field,
                                const char *path, struct term *out)
{
    uint32_t index = index_of_value(c, field, path);
    struct event_value value = c->at.event->values.items[index];
    if (value.kind == KIND_VOID)
        return false;
    if (value.kind == KIND_RECORD) {
        *out = mistake(c, NULL,
                       "this is a whole struct or array, and a script takes only numbers and "
                       "strings from an event; name a member or an element");
        return true;
    }
    const struct script_type *type = type_of_value(c, value);
    uint32_t slot = input_for(c, index, type);
    EMIT(c, SCRIPT_KEPT_TROUBLE, .a = slot);
    *out = term_in(c, type, slot + 2 * WORD_SIZE);
    out->number = value.is_name ? slot_value(c, slot + WORD_SIZE) : NULL;
    return true;
}

bool compile_field_named(struct clause_compiler *c, const char *name, struct term *out)
{
    struct named_field field;
    if (find_event_field(c->at.event, name, &field))
        return compile_event_value(c, field, "", out);
    uint64_t constant;
    if (c->at.event->find_constant && c->at.event->find_constant(name, &constant)) {
        *out = term_of(SCRIPT_INT64, number_of(c, constant));
        return true;
    }
    /* A sample has how much it stands for in the place of a call's duration. */
    bool is_period = c->at.event->type->role == ROLE_COUNTER && strcmp(name, "period") == 0;
    if (is_period)
        *out = term_of(SCRIPT_UINT64, fact_of(c, FACT_DURATION));
    return is_period;
}

/* An event has only the names that came up, so there is no list to look this one up in. */
bool compile_enumerator_name(struct clause_compiler *c, const struct node *node, struct term other,
                             struct term *out)
{
    uint64_t number;
    struct named_field field;
    if (!c->at.event || node->kind != NODE_NAME ||
        (!other.number && other.type->kind != KIND_AWAITED) ||
        builtin_named(node->text, &number) != BUILTIN_NONE ||
        script_find_constant(&c->script->tree, node->text, &number) ||
        find_event_field(c->at.event, node->text, &field))
        return false;
    const char *colon = strrchr(node->text, ':'), *name = colon ? colon + 1 : node->text;
    *out = string_term(c, name, strlen(name));
    return true;
}

static bool is_member_of_args(const struct node *node)
{
    return node->kind == NODE_MEMBER && node->children[0]->kind == NODE_NAME &&
           strcmp(node->children[0]->text, "args") == 0;
}

/* As a probe's argument would be typed. False for what is more than a way to a variable. */
static bool append_path(struct buffer *text, const struct node *node)
{
    const struct node *inner = node->count ? node->children[0] : NULL;
    if (node->kind == NODE_NAME) {
        buffer_text(text, node->text);
    } else if (node->kind == NODE_INTEGER) {
        buffer_format(text, "%" PRIu64, node->number);
    } else if (node->kind == NODE_MEMBER) {
        bool is_args = is_member_of_args(node);
        if (!is_args && !append_path(text, inner))
            return false;
        buffer_format(text, "%s%s", is_args ? "" : node->is_arrow ? "->" : ".", node->text);
    } else if (node->kind == NODE_METHOD && node->count == 1 && append_path(text, inner)) {
        buffer_format(text, "%s%s()", node->is_arrow ? "->" : ".", node->text);
    } else if (node->kind == NODE_INDEX && append_path(text, inner)) {
        buffer_byte(text, '[');
        bool is_path = append_path(text, node->children[1]);
        buffer_byte(text, ']');
        return is_path;
    } else if (node->kind == NODE_UNARY && node->operation == OPERATION_DEREFERENCE) {
        buffer_byte(text, '*');
        return append_path(text, inner);
    } else {
        return false;
    }
    return true;
}

/* Finds the field that is the node or that has it inside, and appends the path from there. */
static bool locate(const struct event_shape *event, const struct node *node,
                   struct named_field *field, struct buffer *path)
{
    SCOPED_BUFFER name = {0};
    if (!append_path(&name, node))
        return false;
    if (find_event_field(event, buffer_string(&name), field))
        return true;
    if (node->kind == NODE_INDEX) {
        if (node->children[1]->kind != NODE_INTEGER ||
            !locate(event, node->children[0], field, path))
            return false;
        buffer_format(path, "[%" PRIu64 "]", node->children[1]->number);
        return true;
    }
    if (node->kind != NODE_MEMBER)
        return false;
    /* order->id is a member of *order. */
    name.size = 0;
    buffer_byte(&name, '*');
    append_path(&name, node->children[0]);
    if (!find_event_field(event, buffer_string(&name), field) &&
        !locate(event, node->children[0], field, path))
        return false;
    buffer_format(path, ".%s", node->text);
    return true;
}

bool compile_recorded(struct clause_compiler *c, const struct node *node, struct term *out)
{
    SCOPED_BUFFER whole = {0};
    SCOPED_BUFFER path = {0};
    struct named_field field;
    if (!node->count || is_member_of_args(node) || !append_path(&whole, node))
        return false;
    if (locate(c->at.event, node, &field, &path) &&
        compile_event_value(c, field, buffer_string(&path), out))
        return true;
    /* A string's characters need no field of their own. */
    if (node->kind == NODE_INDEX)
        return false;
    *out = no_such_field(c, node, buffer_string(&whole));
    return true;
}

struct term no_such_field(struct clause_compiler *c, const struct node *node, const char *name)
{
    const struct event_type *type = c->at.event->type;
    struct nearest nearest = {.wanted = name};
    SCOPED_BUFFER list = {0};
    for (uint32_t i = 0; i < type->field_count; i++) {
        nearest_offer(&nearest, type->field_names[i]);
        buffer_format(&list, "%s%s", i ? ", " : "", type->field_names[i]);
    }
    struct sonde_error *error =
        script_error(&c->script->tree, node->span, "these events have no field %s", name);
    error = error_hint(nearest_hint(&nearest, error), "Their fields: %s",
                       list.size ? buffer_string(&list) : "none");
    if (c->at.probe)
        error = error_hint(error,
                           "A recording has what its probes asked for, as in "
                           "sonde record -P 'FUNCTION %s'.",
                           name);
    return keep_error(c, error);
}
