#include "spec/span.h"

#include "base/text.h"
#include "spec/parser.h"

static bool is_computed(const struct expression *expression)
{
    enum expression_kind kind = expression->kind;
    return kind <= EXPRESSION_STRING || kind == EXPRESSION_BINARY ||
           kind == EXPRESSION_CONDITIONAL || (kind == EXPRESSION_CAST && !expression->number) ||
           (kind == EXPRESSION_UNARY && expression->operation <= OPERATION_COMPLEMENT) ||
           (kind == EXPRESSION_NAME && strcmp(expression->text, "NULL") == 0);
}

/* The program's memory is gone by then, so `$arg1` or `p->size` can only be a field's name. */
static const struct expression *over_fields(struct pool *pool, struct field_condition *condition,
                                            const struct expression *expression)
{
    struct expression *copy = pool_copy(pool, expression, sizeof *expression);
    if (!is_computed(expression)) {
        struct span at = expression->span;
        *copy = (struct expression){
            EXPRESSION_NAME, .span = at, .number = condition->fields.count,
            .text = pool_text(pool, condition->probe->text + at.start, at.length)};
        VECTOR_PUSH(&condition->fields, copy);
    }
    for (size_t i = 0; i < COUNT_OF(copy->operands); i++)
        if (copy->operands[i])
            copy->operands[i] = over_fields(pool, condition, copy->operands[i]);
    return copy;
}

struct field_condition field_condition_of(struct pool *pool, const struct probe *probe,
                                          const struct expression *expression)
{
    struct field_condition condition = {.probe = probe};
    if (expression)
        condition.expression = over_fields(pool, &condition, expression);
    return condition;
}

struct sonde_error *field_condition_unknown(const struct field_condition *condition, size_t field)
{
    const struct expression *name = condition->fields.items[field];
    return probe_error(condition->probe, name->span,
                       "this condition is tested on the fields of events, and none is called %s",
                       name->text);
}

static bool uses_duration(const struct expression *expression)
{
    for (size_t i = 0; i < COUNT_OF(expression->operands); i++)
        if (expression->operands[i] && uses_duration(expression->operands[i]))
            return true;
    return expression->kind == EXPRESSION_NAME && strcmp(expression->text, SPAN_DURATION) == 0;
}

static const char *place_without_quotes(struct pool *pool, const struct probe *probe)
{
    char *place = pool_allocate(pool, probe->place.span.length + 1), *end = place;
    for (uint32_t i = 0; i < probe->place.span.length; i++)
        if (probe->text[probe->place.span.start + i] != '"')
            *end++ = probe->text[probe->place.span.start + i];
    return place;
}

static struct sonde_error *parse_side(struct pool *pool, const char *from, const char *to,
                                      struct span_side *side)
{
    SCOPED_FREE char *text = text_copy_part(from, (size_t)(to - from));
    side->probe = POOL_NEW(pool, struct probe);
    side->probe->may_name_event = true;
    TRY(probe_read(side->probe, pool, text));
    const struct place *place = &side->probe->place;
    side->place = place_without_quotes(pool, side->probe);
    side->names_event = place->kind == PLACE_EVENT;
    if (place->trigger == TRIGGER_CALL)
        return error_hint(probe_error(side->probe, place->span, "a side of a span is one moment"),
                          "Write FUNC for the entry, or FUNC%%return for the return.");
    return NULL;
}

static struct sonde_error *parse_span(struct pool *pool, const char *text,
                                      struct span_definition *out)
{
    const char *separator = text_find_dots(text);
    const char *second = separator ? separator + strlen(" ..") : NULL;
    if (!separator || text_find_dots(second) || strspn(text, " \t") >= (size_t)(separator - text) ||
        !second[strspn(second, " \t")])
        return error_hint(error_new("'%s' is not a span", text),
                          "Write 'START .. END', with a space on each side of the two dots.");
    struct span_side *start = &out->sides[SPAN_START], *end = &out->sides[SPAN_END];
    TRY(parse_side(pool, text, separator, start));
    TRY(parse_side(pool, second, strchr(second, 0), end));
    out->text = pool_text(pool, text, strlen(text));
    out->name = start->probe->event ? start->probe->event : start->place;

    if (end->probe->condition && uses_duration(end->probe->condition)) {
        out->condition = field_condition_of(pool, end->probe, end->probe->condition);
        end->probe->condition = NULL;
    }
    start->condition = field_condition_of(pool, start->probe, start->probe->condition);
    end->condition = field_condition_of(pool, end->probe, end->probe->condition);
    return NULL;
}

struct sonde_error *span_list_add_all(struct span_list *list, const char *const *texts)
{
    for (; texts && *texts; texts++) {
        if (list->all.count == MOST_SPAN_DEFINITIONS)
            return error_new("there may be at most %d definitions of spans", MOST_SPAN_DEFINITIONS);
        VECTOR_PUSH(&list->all, (struct span_definition){0});
        TRY(parse_span(&list->pool, *texts, VECTOR_LAST(&list->all)));
    }
    return NULL;
}

void span_list_free(struct span_list *list)
{
    VECTOR_EACH (definition, &list->all) {
        VECTOR_FREE(&definition->condition.fields);
        for (size_t edge = 0; edge < SPAN_EDGES; edge++)
            VECTOR_FREE(&definition->sides[edge].condition.fields);
    }
    VECTOR_FREE(&list->all);
    pool_free(&list->pool);
}

char *span_argument_source(const struct span_side *side, const struct argument *argument)
{
    struct span at = argument->expression ? argument->expression->span : argument->span;
    return text_copy_part(side->probe->text + at.start, at.length);
}

const char *span_name_at_end(const char *name)
{
    size_t length = strlen(SPAN_END_PREFIX);
    return strncmp(name, SPAN_END_PREFIX, length) == 0 ? name + length : name;
}

const struct argument *span_side_argument(const struct span_side *side, const char *name)
{
    const struct argument *found = NULL;
    for (size_t i = 0; i < side->probe->argument_count; i++) {
        const struct argument *argument = &side->probe->arguments[i];
        SCOPED_FREE char *source = span_argument_source(side, argument);
        if (strcmp(argument->name, name) == 0)
            return argument;
        if (!found && strcmp(source, name) == 0)
            found = argument;
    }
    return found;
}

bool span_side_lists_its_fields(const struct span_side *side)
{
    const struct probe *probe = side->probe;
    for (size_t i = 0; i < probe->argument_count; i++)
        if (probe->arguments[i].kind != ARGUMENT_EXPRESSION)
            return false;
    return side->source == SIDE_OF_OWN_PROBE &&
           (probe->argument_count || probe->place.kind != PLACE_MARKER);
}
