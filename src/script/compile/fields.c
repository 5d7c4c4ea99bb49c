/* The fields of an event that the controller runs a clause for. */
#include "base/nearest.h"
#include "script/compile/compiler.h"
#include "stream/names.h"

#include <inttypes.h>

static uint32_t input_for(struct clause_compiler *c, uint32_t field, const struct script_type *type)
{
    VECTOR_EACH (input, &c->inputs)
        if (input->field == field)
            return input->slot;
    uint32_t slot = new_lasting_slots(c, 1 + type->words);
    VECTOR_PUSH(&c->inputs, (struct field_input){field, slot, type->kind});
    return slot;
}

bool compile_field_named(struct clause_compiler *c, const char *name, struct term *out)
{
    const struct event_shape *event = c->at.event;
    uint32_t field;
    if (!type_find_field(event->type, name, &field))
        return false;
    enum script_kind kind = event->kinds[field];
    if (kind == KIND_RECORD) {
        *out = mistake(c, NULL,
                       "%s was recorded whole, and a script takes only numbers and strings "
                       "from an event; record the members that it needs",
                       name);
        return true;
    }
    const struct script_type *type = script_type_of(kind);
    if (kind == KIND_INTEGER)
        type = event->are_signed[field] ? SCRIPT_INT64 : &script_own_uint64;
    else if (kind == KIND_POINTER)
        type = script_pointer(c->pool, type_pointer_to(c->pool, &type_void), false);
    uint32_t slot = input_for(c, field, type);
    EMIT(c, SCRIPT_KEPT_TROUBLE, .a = slot);
    *out = term_in(c, type, slot + WORD_SIZE);
    return true;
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
        bool is_args = inner->kind == NODE_NAME && strcmp(inner->text, "args") == 0;
        if (!is_args && !append_path(text, inner))
            return false;
        buffer_format(text, "%s%s", is_args ? "" : node->is_arrow ? "->" : ".", node->text);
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

bool compile_recorded(struct clause_compiler *c, const struct node *node, struct term *out)
{
    SCOPED_BUFFER path = {0};
    if (!node->count || !append_path(&path, node))
        return false;
    if (!compile_field_named(c, buffer_string(&path), out)) {
        /* A string's characters need no field of their own. */
        if (node->kind == NODE_INDEX)
            return false;
        *out = no_such_field(c, node, buffer_string(&path));
    }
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
