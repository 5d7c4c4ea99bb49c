#include "source/system_calls/choices.h"

#include "base/kernel_names.h"
#include "base/nearest.h"
#include "fetch/compile/filter.h"
#include "spec/system_calls.h"
#include "stream/system_calls.h"
#include "target/selection.h"

#define DURATION "duration"

/* A part of a filter between its && and ||. Each is false for a call that lacks one of its fields.
 */
struct filter_term {
    const struct expression *expression;
    struct field_condition fields;
    struct condition condition;
    VECTOR(struct value) constants; /* for each of its names; absent for a field */
    bool takes_names_as_text;
};

struct call_choice {
    bool has_call[CALL_NUMBERS];
    struct probe source;
    const struct expression *filter; /* or NULL */
    VECTOR(struct filter_term *) terms;
};

/* What a filter is tested on. */
struct tested_call {
    const struct event_type *type;
    struct cursor fields;
    uint64_t duration;
};

static bool joins_terms(const struct expression *expression)
{
    return expression->kind == EXPRESSION_BINARY &&
           (expression->operation == OPERATION_AND || expression->operation == OPERATION_OR);
}

static struct sonde_error *check_glob(const struct call_kinds *kinds, const char *glob)
{
    for (uint32_t number = 0; number < CALL_NUMBERS; number++)
        if (kinds->all[number].name && glob_matches(glob, kinds->all[number].name))
            return NULL;
    struct nearest nearest = {.wanted = glob};
    for (uint32_t number = 0; number < CALL_NUMBERS; number++)
        if (kinds->all[number].name)
            nearest_offer(&nearest, kinds->all[number].name);
    return nearest_hint(&nearest, error_new("there is no system call '%s'", glob));
}

static uint32_t add_type(struct catalog *catalog, const struct call_kind *kind)
{
    const char *names[SYSTEM_CALL_FIRST_ARGUMENT + 2 * MOST_PARAMETERS] = {
        [SYSTEM_CALL_ERROR] = "error", [SYSTEM_CALL_RESULT] = "ret"};
    struct event_type type = {SYSTEM_CALLS_EVENT, .field_names = names,
                              .field_count = SYSTEM_CALL_FIRST_ARGUMENT, .role = ROLE_CALL};
    for (size_t i = 0; i < kind->parameter_count; i++) {
        const struct parameter *parameter = &kind->parameters[i];
        names[type.field_count++] = parameter->name;
        if (parameter->form->kind != FORM_DESCRIPTOR)
            continue;
        SCOPED_FREE char *name = text_format("%s" DESCRIPTOR_PATH_SUFFIX, parameter->name);
        names[type.field_count++] = catalog_string(catalog, name);
    }
    return catalog_add_type(catalog, &type);
}

/* Calls without a name share the last type. */
static const struct event_type *type_of(const struct call_choices *choices, uint32_t number)
{
    uint32_t type = choices->types[call_slot(number)];
    return catalog_type(choices->catalog, type ? type : choices->types[CALL_NUMBERS - 1]);
}

static bool find_field(const struct event_type *type, const char *name, uint32_t *out)
{
    for (*out = 0; *out < type->field_count; ++*out)
        if (strcmp(type->field_names[*out], name) == 0)
            return true;
    return false;
}

static struct sonde_error *unknown_name(const struct call_choices *choices,
                                        const struct call_choice *choice,
                                        const struct field_condition *term, size_t index)
{
    struct nearest nearest = {.wanted = term->fields.items[index]->text};
    for (uint32_t number = 0; number < CALL_NUMBERS; number++) {
        const struct event_type *type = type_of(choices, number);
        for (uint32_t i = 0; choice->has_call[number] && i < type->field_count; i++)
            nearest_offer(&nearest, type->field_names[i]);
    }
    return error_hint(nearest_hint(&nearest, field_condition_unknown(term, index)),
                      "A filter has the arguments of its calls, ret, error, " DURATION
                      ", and constants such as ENOENT and O_CREAT.");
}

static struct sonde_error *add_terms(struct call_choices *choices, struct call_choice *choice,
                                     const struct expression *expression)
{
    if (joins_terms(expression)) {
        TRY(add_terms(choices, choice, expression->operands[0]));
        return add_terms(choices, choice, expression->operands[1]);
    }
    struct filter_term *term = POOL_NEW(&choices->pool, struct filter_term);
    VECTOR_PUSH(&choice->terms, term);
    term->expression = expression;
    term->fields = field_condition_of(&choices->pool, &choice->source, expression);
    term->condition.source = &term->fields;
    for (size_t i = 0; i < term->fields.fields.count; i++) {
        const char *name = term->fields.fields.items[i]->text;
        struct value constant = {.kind = VALUE_ABSENT};
        bool is_known = strcmp(name, DURATION) == 0;
        for (uint32_t number = 0, field; number < CALL_NUMBERS; number++)
            is_known |=
                choice->has_call[number] && find_field(type_of(choices, number), name, &field);
        if (strcmp(name, "NULL") == 0 || constant_find(name, &constant.number))
            constant.kind = VALUE_SIGNED;
        else if (!is_known)
            return unknown_name(choices, choice, &term->fields, i);
        VECTOR_PUSH(&term->constants, constant);
    }
    return NULL;
}

static bool is_known_at_exit(const struct call_kind *kind, const char *name)
{
    for (size_t i = 0; i < kind->parameter_count; i++)
        if (kind->parameters[i].is_at_exit && strcmp(kind->parameters[i].name, name) == 0)
            return true;
    return strcmp(name, "ret") == 0 || strcmp(name, "error") == 0 || strcmp(name, DURATION) == 0;
}

static enum call_showing showing_of(const struct call_choices *choices, uint32_t number,
                                    const struct call_kind *kind)
{
    enum call_showing showing = SHOW_NEVER;
    VECTOR_EACH (each, &choices->all) {
        const struct call_choice *choice = *each;
        if (!choice->has_call[number])
            continue;
        if (choices->failed_only)
            return SHOW_BY_EXIT;
        if (!choice->filter)
            return SHOW_ALWAYS;
        showing = MAX(showing, SHOW_BY_ENTRY);
        VECTOR_EACH (term, &choice->terms)
            VECTOR_EACH (name, &(*term)->fields.fields)
                if (is_known_at_exit(kind, (*name)->text))
                    showing = SHOW_BY_EXIT;
    }
    return showing;
}

static struct sonde_error *add_choice(struct call_choices *choices, const struct call_kinds *kinds,
                                      const struct sonde_event_selection *event)
{
    for (const char *rest = NULL;;) {
        SCOPED_FREE char *glob = system_calls_next_glob(event->names, &rest);
        if (!glob)
            break;
        TRY(check_glob(kinds, glob));
    }
    struct call_choice *choice = POOL_NEW(&choices->pool, struct call_choice);
    VECTOR_PUSH(&choices->all, choice);
    for (uint32_t number = 0; number < CALL_NUMBERS; number++) {
        const struct call_kind *kind = &kinds->all[number];
        choice->has_call[number] = system_calls_chosen(event->names, kind->name ? kind->name : "");
        if (choice->has_call[number] && !choices->types[number] &&
            (kind->name || number == CALL_NUMBERS - 1))
            choices->types[number] = add_type(choices->catalog, kind);
    }
    if (!event->filter)
        return NULL;
    choice->source.text = event->filter;
    TRY(event_filter_parse(&choices->pool, &choice->source, &choice->filter));
    return add_terms(choices, choice, choice->filter);
}

struct sonde_error *call_choices_read(struct call_choices *choices, const struct run_setup *setup,
                                      const struct call_kinds *kinds)
{
    choices->catalog = setup->catalog;
    choices->failed_only = setup->options.failed_only;
    VECTOR_EACH (event, &setup->selection->system_calls)
        TRY(add_choice(choices, kinds, event));
    for (uint32_t number = 0; number < CALL_NUMBERS; number++)
        choices->showing[number] = showing_of(choices, number, &kinds->all[number]);
    return NULL;
}

void call_choices_free(struct call_choices *choices)
{
    VECTOR_EACH (choice, &choices->all) {
        VECTOR_EACH (term, &(*choice)->terms) {
            VECTOR_FREE(&(*term)->fields.fields);
            VECTOR_FREE(&(*term)->constants);
            condition_free(&(*term)->condition);
        }
        VECTOR_FREE(&(*choice)->terms);
    }
    VECTOR_FREE(&choices->all);
    pool_free(&choices->pool);
}

static struct value value_named(const struct tested_call *call, const char *name)
{
    uint32_t field;
    if (strcmp(name, DURATION) == 0)
        return (struct value){VALUE_UNSIGNED, .number = call->duration};
    if (!find_field(call->type, name, &field))
        return (struct value){.kind = VALUE_ABSENT};
    struct cursor rest = call->fields;
    for (uint32_t skipped = 0; skipped < field; skipped++)
        value_skip(&rest);
    struct value value = value_read(&rest);
    bool has_succeeded = field == SYSTEM_CALL_ERROR && value.kind == VALUE_ABSENT;
    return has_succeeded ? (struct value){VALUE_NAME, .text = ""} : value;
}

/* False if the call lacks one. */
static bool gather_values(struct filter_term *term, const struct tested_call *call)
{
    term->condition.values.count = 0;
    for (size_t i = 0; i < term->constants.count; i++) {
        struct value value = term->constants.items[i];
        if (value.kind == VALUE_ABSENT)
            value = value_named(call, term->fields.fields.items[i]->text);
        if (value.kind == VALUE_ABSENT)
            return false;
        if (value.kind == VALUE_NAME && term->takes_names_as_text)
            value.kind = VALUE_STRING;
        VECTOR_PUSH(&term->condition.values, value);
    }
    return true;
}

/* A name is its number or, where that makes no sense, its text: as in `error == "ENOENT"`. */
static enum verdict test_term(struct catalog *catalog, struct filter_term *term,
                              const struct tested_call *call)
{
    enum verdict verdict = VERDICT_FALSE;
    for (unsigned tries = 0; tries < 2 && gather_values(term, call); tries++) {
        struct sonde_error *error = condition_test(&term->condition, &verdict);
        if (!error)
            break;
        if (tries)
            catalog_warn_of_omission(catalog, "%s", sonde_error_message(error));
        sonde_error_free(error);
        term->takes_names_as_text = !term->takes_names_as_text;
        verdict = VERDICT_UNDECIDED;
    }
    return verdict;
}

static enum verdict test_filter(struct catalog *catalog, const struct call_choice *choice,
                                const struct expression *part, const struct tested_call *call)
{
    VECTOR_EACH (term, &choice->terms)
        if ((*term)->expression == part)
            return test_term(catalog, *term, call);
    const enum verdict decisive = part->operation == OPERATION_OR ? VERDICT_TRUE : VERDICT_FALSE;
    enum verdict left = test_filter(catalog, choice, part->operands[0], call);
    if (left == decisive)
        return left;
    enum verdict right = test_filter(catalog, choice, part->operands[1], call);
    return right == decisive || left != VERDICT_UNDECIDED ? right : left;
}

bool call_is_chosen(struct call_choices *choices, const struct made_call *call, uint32_t point,
                    struct cursor fields, uint64_t duration, struct undecided *undecided)
{
    const int error = error_in_result(call->result);
    if (choices->failed_only && (!error || error >= RESTART_IF_HANDLER_ALLOWS))
        return false;
    const struct tested_call tested = {type_of(choices, call->number), fields, duration};
    bool is_undecided = false;
    VECTOR_EACH (each, &choices->all) {
        const struct call_choice *choice = *each;
        if (!choice->has_call[call_slot(call->number)])
            continue;
        enum verdict verdict = choice->filter
                                   ? test_filter(choices->catalog, choice, choice->filter, &tested)
                                   : VERDICT_TRUE;
        if (verdict == VERDICT_TRUE)
            return true;
        is_undecided |= verdict == VERDICT_UNDECIDED;
    }
    if (is_undecided)
        undecided_add(undecided, point);
    return false;
}
