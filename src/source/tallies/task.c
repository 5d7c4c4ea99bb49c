#include "source/tallies/task.h"

#include "fetch/compile/compiler.h"
#include "source/kernel/probes/hits.h"
#include "source/tallies/filter.h"
#include "spec/span.h"
#include "stream/names.h"
#include "stream/tally.h"

static const struct event_type *type_of_side(const struct run_setup *setup,
                                             const struct tally_side *side)
{
    const struct point *point = catalog_point(setup->catalog, side_channel(side)->point);
    return catalog_type(setup->catalog, point->type);
}

static bool names_cpu(const char *const *names)
{
    for (; names && *names; names++)
        if (strcmp(*names, "cpu") == 0 || strcmp(*names, "common_cpu") == 0)
            return true;
    return false;
}

static struct sonde_error *add_condition(struct tally_task *task, struct tally_side *side,
                                         const struct ir *tree)
{
    struct expression_place place = parts_place(&task->parts, side_channel(side));
    SCOPED_BUFFER text = {0};
    if (!tree)
        return NULL;
    TRY(error_prefix(expression_write(&place, tree, &text), "its condition"));
    side->condition = pool_format(task->parts.pool, "%s", buffer_string(&text));
    return NULL;
}

static struct sonde_error *add_tests(struct tally_task *task, struct tally_side *side)
{
    const struct kernel_event *event = side->subscription->event;
    const struct fetch_program *program = event->probe ? event->probe->program : NULL;
    struct pool *pool = task->parts.pool;
    SCOPED_BUFFER text = {0};
    if (event->filter) {
        TRY(filter_as_script(event->filter, event->format, &text));
        side->filter = pool_format(pool, "(%s)", buffer_string(&text));
    }
    if (!program)
        return NULL;
    const struct ir *early = program->condition, *late = program->late_condition;
    return add_condition(task, side,
                         early && late ? ir_select(pool, early, late, ir_constant(pool, 0))
                         : early       ? early
                                       : late);
}

/* Which field of a side's events a name means there: one of their own, or an argument's. */
static bool find_side_field(const struct span_side *side, const struct event_type *type,
                            const char *name, uint32_t *out)
{
    const struct argument *argument = span_side_argument(side, name);
    if (argument && argument->kind == ARGUMENT_EXPRESSION && side->source != SIDE_OF_OWN_PROBE) {
        SCOPED_FREE char *source = span_argument_source(side, argument);
        if (type_find_field(type, source, out))
            return true;
    }
    return type_find_field(type, name, out);
}

struct side_scope {
    struct name_scope names;
    const struct span_side *side;
    const struct event_type *type;
    const struct tracepoint_format *format;
};

/* With the types that spans/condition.c gives such values. */
static struct sonde_error *find_value(struct compiler *compiler, const struct expression *name,
                                      struct operand *out)
{
    const struct side_scope *scope = (const struct side_scope *)compiler->scope;
    uint32_t index;
    if (!find_side_field(scope->side, scope->type, name->text, &index))
        return error_new("%s is no field of its event", name->text);
    const struct tracepoint_field *field = &scope->format->fields[index];
    const bool is_text = field->shape == FIELD_TEXT && field->place == PLACE_INLINE;
    if (!is_text && !field_is_plain_number(field))
        return error_new("its condition needs %s as sonde shows it", name->text);
    *out = operand_of_value(compiler,
                            is_text ? type_pointer_to(compiler->pool, &type_char)
                            : field->shape == FIELD_SIGNED ? &type_long
                                                           : &type_unsigned_long,
                            ir_leaf(compiler->pool, IR_REGISTER, index));
    return NULL;
}

static struct sonde_error *find_type(struct compiler *compiler, const struct expression *cast,
                                     const struct type **out)
{
    (void)compiler;
    *out = type_builtin(cast->text);
    return *out ? NULL : error_new("%s is no type of C", cast->text);
}

static struct sonde_error *add_side_condition(struct tally_task *task, struct tally_side *own,
                                              const struct span_side *side,
                                              const struct event_type *type)
{
    if (!side->condition.expression || side->source == SIDE_OF_OWN_PROBE)
        return NULL;
    if (side_channel(own)->probe)
        return error_new("a named probe has a condition in the span");
    struct side_scope scope = {
        {find_value, find_type, .has_long_literals = true}, side, type, side_channel(own)->format};
    struct compiler compiler = {side->condition.probe, &scope.names, .pool = task->parts.pool};
    const struct ir *tree;
    TRY(compile_truth(&compiler, side->condition.expression, &tree));
    return add_condition(task, own, tree);
}

static uint8_t needs_of_name(const struct run_setup *setup, const char *name)
{
    uint8_t needs;
    tally_find_needs(setup->tallies, &(struct event_type){.field_names = &name, .field_count = 1},
                     &needs);
    return needs;
}

/* A span's field goes by its own name or an argument's, and one of END perhaps with a prefix. */
static void add_needs_of_side(const struct run_setup *setup, const struct span_side *side,
                              bool is_end, const struct event_type *type, uint8_t *needs)
{
    for (size_t i = 0; i < type->field_count + side->probe->argument_count; i++) {
        const char *name = i < type->field_count
                               ? type->field_names[i]
                               : side->probe->arguments[i - type->field_count].name;
        uint32_t field;
        if (!name || !find_side_field(side, type, name, &field))
            continue;
        SCOPED_FREE char *prefixed = text_format(SPAN_END_PREFIX "%s", name);
        needs[field] |= needs_of_name(setup, name) | (is_end ? needs_of_name(setup, prefixed) : 0);
    }
}

static bool is_plain_key(const struct part *part)
{
    return part->shape ? part->shape->kind <= SHAPE_HEX
                       : field_is_plain_number(&part->channel->format->fields[part->field]);
}

/* `side` is NULL but for a span. `key` is a field, or NO_PART_FIELD. */
static struct sonde_error *add_fields(struct tally_task *task, struct tally_side *own,
                                      const struct span_side *side, uint32_t key,
                                      const struct run_setup *setup)
{
    const struct event_type *type = type_of_side(setup, own);
    SCOPED_FREE uint8_t *needs = NEW_ARRAY(uint8_t, type->field_count + 1);
    tally_find_needs(setup->tallies, type, needs);
    if (side)
        add_needs_of_side(setup, side, own == &task->second, type, needs);
    TRY(side ? add_side_condition(task, own, side, type) : NULL);
    TRY(add_tests(task, own));
    own->key = -1;
    for (uint32_t i = 0; i < type->field_count; i++) {
        TRY(needs[i] || i == key ? parts_add(&task->parts, side_channel(own), i, needs[i]) : NULL);
        if (i == key && !is_plain_key(VECTOR_LAST(&task->parts)))
            return error_new("its key is no plain number");
        own->key = i == key ? (int)task->parts.count - 1 : own->key;
    }
    return NULL;
}

static struct sonde_error *add_span(struct tally_task *task, const struct span_definition *span,
                                    const struct run_setup *setup)
{
    const struct event_type *start = type_of_side(setup, &task->first);
    uint32_t keys[SPAN_EDGES];
    if (!find_side_field(&span->sides[SPAN_START], start, SPAN_KEY, &keys[SPAN_START]) ||
        !find_side_field(&span->sides[SPAN_END], type_of_side(setup, &task->second), SPAN_KEY,
                         &keys[SPAN_END]))
        keys[SPAN_START] = keys[SPAN_END] = NO_PART_FIELD;
    else if (side_channel(&task->first)->probe &&
             (span->sides[SPAN_START].probe->place.trigger != TRIGGER_HIT ||
              span->sides[SPAN_START].source != SIDE_OF_OWN_PROBE))
        return error_new("its key may be a function's result");
    else
        task->key_is_result =
            start->ends_system_call && strcmp(start->field_names[keys[SPAN_START]], "ret") == 0;
    TRY(add_fields(task, &task->first, &span->sides[SPAN_START], keys[SPAN_START], setup));
    return add_fields(task, &task->second, &span->sides[SPAN_END], keys[SPAN_END], setup);
}

static struct sonde_error *too_many_sums(void)
{
    return error_new("eBPF adds up at most %d fields", TALLY_MOST_SUMS);
}

static struct sonde_error *check_parts(const struct tally_task *task)
{
    unsigned sums = 0;
    VECTOR_EACH (part, &task->parts) {
        sums += part->is_summed;
        if (part->use >= PART_AS_TEXT && part->channel != side_channel(task_last_side(task)))
            return error_new("eBPF keeps only numbers from the start of a call or a span");
    }
    return sums > TALLY_MOST_SUMS ? too_many_sums() : NULL;
}

struct sonde_error *task_lay_out(struct tally_task *task, const struct span_definition *span,
                                 const struct run_setup *setup)
{
    const struct grouping_fields *fields = &setup->tallies->fields;
    task->has_cpu = names_cpu(fields->by) || names_cpu(fields->per) || names_cpu(fields->sums) ||
                    names_cpu((const char *[]){fields->histogram, NULL});
    size_t sums = 0;
    while (fields->sums && fields->sums[sums])
        sums++;
    if (span && sums > TALLY_MOST_SUMS)
        return too_many_sums();
    if (task->has_cpu && task_has_times(task))
        return error_new("it may end on another CPU");
    if (span) {
        TRY(add_span(task, span, setup));
        return check_parts(task);
    }
    TRY(add_fields(task, &task->first, NULL, NO_PART_FIELD, setup));
    if (task->kind != TALLY_OF_HITS) {
        task->parts.entry = side_channel(&task->first);
        TRY(add_fields(task, &task->second, NULL, NO_PART_FIELD, setup));
    }
    return check_parts(task);
}

size_t frame_value_count(const tally_tasks *tasks)
{
    size_t most = 0;
    for (size_t i = 0; i < tasks->count && tasks->items[i].kind != TALLY_OF_HITS; i++) {
        size_t values = 0;
        VECTOR_EACH (part, &tasks->items[i].parts)
            values += part->channel == side_channel(&tasks->items[i].first);
        most = MAX(most, values);
    }
    return most;
}
