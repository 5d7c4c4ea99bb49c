#include "fetch/compile/point.h"

#include "fetch/compile/names.h"
#include "object/dwarf/die.h"
#include "object/markers.h"
#include "runtime/fetch.h"

#include <stdatomic.h>

enum {
    MAX_FIELDS = 512,
    RESERVED_ROOM = 256,
    CONDITION_ROOM = 2000, /* of a record, for the parts of a late condition */
};

/* An argument, or one of the variables that $params or $vars stands for. */
struct field {
    struct argument argument;
    bool is_parameter;
};

struct point_compiler {
    const struct probe *probe;
    const struct fetch_site *sites;
    size_t site_count;
    struct pool *pool;
    VECTOR(struct field) fields;
    uint64_t room;                  /* that is left in a record */
    struct fetch_program *programs; /* for the sites, and then for the exits */
    struct compiled_point *out;
};

static bool has_field(const struct point_compiler *point, const char *name)
{
    for (size_t i = 0; i < point->probe->argument_count; i++)
        if (strcmp(point->probe->arguments[i].name, name) == 0)
            return true;
    VECTOR_EACH (field, &point->fields)
        if (strcmp(field->argument.name, name) == 0)
            return true;
    return false;
}

static void add_marker_arguments(struct point_compiler *point, struct span span)
{
    size_t count = 0;
    for (size_t i = 0; i < point->site_count; i++)
        count = MAX(count, marker_argument_count(point->sites[i].marker_arguments));
    for (uint64_t number = 1; number <= count; number++) {
        struct expression *expression = POOL_NEW(point->pool, struct expression);
        *expression = (struct expression){EXPRESSION_ARGUMENT, .span = span, .number = number};
        struct argument argument = {.name = pool_format(point->pool, "arg%u", (unsigned)number),
                                    .expression = expression,
                                    .span = span};
        if (!has_field(point, argument.name))
            VECTOR_PUSH(&point->fields, (struct field){.argument = argument});
    }
}

static bool belongs_to(const struct point_compiler *point, const struct argument *set,
                       const struct fetch_site *site, struct variable *variable)
{
    if (!variable->name || variable->is_parameter)
        return variable->name && variable->name[0] != '~';
    return set->kind == ARGUMENT_VARS && point->probe->place.trigger == TRIGGER_HIT &&
           !die_flag(&variable->die, DW_AT_artificial) &&
           (!site->line || die_number(&variable->die, DW_AT_decl_line, 0) <= site->line);
}

static struct sonde_error *add_variables(struct point_compiler *point, const struct argument *set)
{
    bool has_scope = false;
    for (const struct fetch_site *site = point->sites; site < point->sites + point->site_count;
         site++) {
        SCOPED_FREE variable_vector variables = {0};
        has_scope |= site_has_variables(site);
        site_list_variables(site, &variables);
        VECTOR_EACH (variable, &variables) {
            if (!belongs_to(point, set, site, variable) || has_field(point, variable->name))
                continue;
            struct field field = {*set, variable->is_parameter && set->kind == ARGUMENT_PARAMS};
            field.argument.name = pool_text(point->pool, variable->name, strlen(variable->name));
            VECTOR_PUSH(&point->fields, field);
        }
    }
    if (has_scope)
        return NULL;
    struct sonde_error *error = probe_error(point->probe, set->span,
                                            "%s needs the function's debug information", set->name);
    return error_hint(hint_debug_information(error, point->sites->object),
                      "Without it there are $arg1 and up.");
}

static struct sonde_error *list_fields(struct point_compiler *point)
{
    const struct probe *probe = point->probe;
    bool is_marker = probe->place.kind == PLACE_MARKER;
    if (is_marker && !probe->argument_count)
        add_marker_arguments(point, probe->place.span);
    for (size_t i = 0; i < probe->argument_count; i++) {
        const struct argument *argument = &probe->arguments[i];
        if (argument->kind == ARGUMENT_EXPRESSION)
            VECTOR_PUSH(&point->fields, (struct field){.argument = *argument});
        else if (is_marker && argument->kind == ARGUMENT_PARAMS)
            add_marker_arguments(point, argument->span);
        else
            TRY(add_variables(point, argument));
        if (point->fields.count > MAX_FIELDS)
            return probe_error(probe, argument->span, "this makes more than %d values", MAX_FIELDS);
    }
    return NULL;
}

static struct compiler compiler_for(const struct point_compiler *point, size_t site, bool at_exit)
{
    return compiler_at_site(point->probe, &point->sites[site], at_exit);
}

/*
 * A parameter is taken at the entry, and so is all else of a %call. `trial` has compiled the
 * expression for the exit.
 */
static bool belongs_at_exit(const struct compiler *trial)
{
    const struct site_scope *scope = site_scope_of(trial);
    return scope->uses_result || (trial->probe->place.trigger == TRIGGER_RETURN &&
                                  (scope->uses_registers || !scope->uses_parameters));
}

static void note_doubts(struct point_compiler *point, const struct compiler *compiler)
{
    point->out->guessed_string |= compiler->guessed_string;
    point->out->counted_registers |= compiler->counted_registers;
}

static struct shape *optimized_out(struct pool *pool)
{
    return pool_copy(pool, &(struct shape){SHAPE_HEX, .value = ir_optimized_out(), .size = 1},
                     sizeof(struct shape));
}

static struct sonde_error *compile_shape(struct compiler *compiler, const struct field *field,
                                         uint64_t room, struct shape **out)
{
    if (field->argument.kind == ARGUMENT_EXPRESSION)
        return compile_field(compiler, &field->argument, room, out);
    SCOPED_FREE variable_vector variables = {0};
    const struct fetch_site *site = site_scope_of(compiler)->site;
    Dwarf_Die die = {0};
    if (field->is_parameter)
        site_list_variables(site, &variables);
    else
        site_find_local(site, field->argument.name, &die);
    VECTOR_EACH (variable, &variables)
        if (variable->is_parameter && variable->name &&
            strcmp(variable->name, field->argument.name) == 0)
            die = variable->die;
    *out = die.addr ? shape_of_operand(compiler, operand_of_variable(compiler, &die), room)
                    : optimized_out(compiler->pool);
    return NULL;
}

static void set_field(struct point_compiler *point, size_t program, size_t index,
                      struct shape *shape)
{
    shape->name = point->out->field_names[index];
    ((const struct shape **)point->programs[program].fields)[index] = shape;
}

static bool shape_is_available(const struct shape *shape)
{
    if (shape->value)
        return shape->value->kind != IR_UNAVAILABLE;
    for (uint32_t i = 0; i < shape->count; i++)
        if (shape_is_available(shape->members[i]))
            return true;
    return !shape->count;
}

const struct shape *compile_variable_at(const struct fetch_site *site, Dwarf_Die *variable)
{
    struct compiler compiler = compiler_at_site(NULL, site, false);
    const struct shape *shape =
        shape_of_operand(&compiler, operand_of_variable(&compiler, variable), FETCH_FIXED_ROOM);
    return shape_is_available(shape) ? shape : NULL;
}

const struct shape *compile_marker_argument_at(const struct fetch_site *site, uint64_t number,
                                               const struct type **type)
{
    struct compiler compiler = compiler_at_site(NULL, site, false);
    struct operand operand;
    sonde_error_free(compile_expression(
        &compiler, &(struct expression){EXPRESSION_ARGUMENT, .number = number}, &operand));
    *type = operand.type;
    const struct shape *shape = shape_of_operand(&compiler, operand, FETCH_FIXED_ROOM);
    return shape_is_available(shape) ? shape : NULL;
}

/* All that is left, but for a little for each of the fields to come. */
static uint64_t room_for_field(const struct point_compiler *point, size_t index)
{
    uint64_t later = point->fields.count - index - 1;
    return point->room - later * MIN(point->room / (later + 1), RESERVED_ROOM);
}

static void charge_for_field(struct point_compiler *point, size_t index)
{
    uint64_t most = 0;
    for (size_t i = 0; i <= point->site_count; i++) {
        const struct shape *shape = point->programs[i].fields[index];
        most = MAX(most, shape ? shape_record_size(shape) : 0);
    }
    point->room -= MIN(point->room, most);
}

/* What one site cannot see is unavailable there. It is a mistake only if none can. */
static struct sonde_error *place_field(struct point_compiler *point, size_t index)
{
    const struct field *field = &point->fields.items[index];
    uint64_t room = room_for_field(point, index);
    struct shape *shape;
    if (point->probe->place.trigger != TRIGGER_HIT) {
        struct compiler trial = compiler_for(point, 0, true);
        TRY(compile_shape(&trial, field, room, &shape));
        note_doubts(point, &trial);
        if (belongs_at_exit(&trial)) {
            if (shape)
                set_field(point, point->site_count, index, shape);
            return NULL;
        }
    }
    struct sonde_error *first = NULL;
    size_t failures = 0;
    bool is_available = false;
    for (size_t site = 0; site < point->site_count; site++) {
        struct compiler compiler = compiler_for(point, site, false);
        struct sonde_error *error = compile_shape(&compiler, field, room, &shape);
        note_doubts(point, &compiler);
        failures += error != NULL;
        shape = error ? optimized_out(point->pool) : shape;
        first = error_first(first, error);
        is_available |= shape_is_available(shape);
        set_field(point, site, index, shape);
    }
    if (failures == point->site_count)
        return first;
    sonde_error_free(first);
    if (!is_available && field->argument.kind == ARGUMENT_EXPRESSION)
        point->out->lost_field = field->argument.name;
    return NULL;
}

static void require(struct pool *pool, const struct ir **condition, const struct ir *part)
{
    bool never = part->kind == IR_UNAVAILABLE || !*condition;
    *condition = never ? part : ir_select(pool, *condition, part, ir_constant(pool, 0));
}

/* Each part of `a && b` is tested as early as it can be. */
static struct sonde_error *place_call_condition(struct point_compiler *point,
                                                const struct expression *condition)
{
    if (condition->kind == EXPRESSION_BINARY && condition->operation == OPERATION_AND) {
        TRY(place_call_condition(point, condition->operands[0]));
        return place_call_condition(point, condition->operands[1]);
    }
    struct fetch_program *exit = &point->programs[point->site_count];
    struct compiler compiler = compiler_for(point, 0, true);
    const struct ir *part;
    TRY(compile_truth(&compiler, condition, &part));
    if (belongs_at_exit(&compiler)) {
        require(point->pool,
                ir_contains(part, IR_DURATION) ? &exit->late_condition : &exit->condition, part);
    } else {
        site_scope_of(&compiler)->at_exit = false;
        TRY(compile_truth(&compiler, condition, &part));
        require(point->pool, &point->programs[0].condition, part);
    }
    if (exit->late_condition &&
        exit->late_condition->weight * (1 + sizeof(uint64_t)) > CONDITION_ROOM)
        return probe_error(point->probe, condition->span,
                           "this is too much to compare with a duration");
    note_doubts(point, &compiler);
    point->out->undecided_count |= part->kind == IR_UNAVAILABLE;
    return NULL;
}

static struct sonde_error *place_hit_condition(struct point_compiler *point)
{
    struct sonde_error *first = NULL;
    for (size_t site = 0; site < point->site_count; site++) {
        struct compiler compiler = compiler_for(point, site, false);
        const struct ir *truth = ir_optimized_out();
        first = error_first(first, compile_truth(&compiler, point->probe->condition, &truth));
        point->programs[site].condition = truth;
        note_doubts(point, &compiler);
        point->out->undecided_count += truth->kind == IR_UNAVAILABLE;
    }
    if (point->out->undecided_count == point->site_count)
        return first;
    sonde_error_free(first);
    return NULL;
}

static struct sonde_error *place_condition(struct point_compiler *point)
{
    const struct expression *condition = point->probe->condition;
    if (!condition)
        return NULL;
    TRY(point->probe->place.trigger == TRIGGER_HIT ? place_hit_condition(point)
                                                   : place_call_condition(point, condition));
    if (point->out->undecided_count < point->site_count)
        return NULL;
    return error_hint(probe_error(point->probe, condition->span,
                                  "this condition needs a value that is optimized out here"),
                      "`sonde probe -V` shows which variables are available at a line.");
}

typedef VECTOR(const struct ir *) ir_vector;

/* Whether it has any. */
static bool collect_kept(const struct ir *ir, ir_vector *kept)
{
    if (!ir || !ir_contains(ir, IR_AT_ENTRY))
        return false;
    if (ir->kind != IR_AT_ENTRY) {
        for (size_t i = 0; i < COUNT_OF(ir->operands); i++)
            collect_kept(ir->operands[i], kept);
        return true;
    }
    VECTOR_EACH (known, kept)
        if (ir_equal(*known, ir->operands[0]))
            return true;
    VECTOR_PUSH(kept, ir->operands[0]);
    return true;
}

static bool collect_kept_of_shape(const struct shape *shape, ir_vector *kept)
{
    if (!shape)
        return false;
    bool any = collect_kept(shape->value, kept);
    any |= collect_kept(shape->high, kept);
    any |= collect_kept(shape->length, kept);
    any |= collect_kept(shape->next, kept);
    for (uint32_t i = 0; shape->members && i < shape->count; i++)
        any |= collect_kept_of_shape(shape->members[i], kept);
    return any;
}

static bool collect_kept_of_program(const struct fetch_program *program, ir_vector *kept)
{
    bool any = collect_kept(program->condition, kept);
    any |= collect_kept(program->late_condition, kept);
    for (uint32_t i = 0; i < program->field_count; i++)
        any |= collect_kept_of_shape(program->fields[i], kept);
    return any;
}

/* Has the entry of one function keep what its sites need. */
static void arrange_keeping(struct point_compiler *point, uint64_t entry)
{
    static atomic_uint_fast64_t last_id;
    SCOPED_FREE ir_vector values = {0};
    struct kept_values *kept = POOL_NEW(point->pool, struct kept_values);
    struct fetch_program *keeper = NULL;
    for (size_t i = 0; i <= point->site_count; i++) {
        const struct fetch_site *site = &point->sites[i % point->site_count];
        struct fetch_program *program = &point->programs[i];
        if (site_function_entry(site) != entry)
            continue;
        if (!keeper && site_is_entry(site) && site->starts_frame &&
            !(site->scope && site->scope->frame->parent))
            keeper = program;
        if (collect_kept_of_program(program, &values))
            program->frame = site_frame_address(site);
        program->kept = kept;
    }
    if (!values.count)
        return;
    *kept = (struct kept_values){
        pool_copy(point->pool, values.items, values.count * VECTOR_ITEM_SIZE(&values)),
        (uint32_t)values.count, ++last_id};
    bool is_silent = !keeper;
    if (is_silent) {
        keeper = POOL_NEW(point->pool, struct fetch_program);
        *keeper = (struct fetch_program){ir_constant(point->pool, 0), .kept = kept};
        point->out->keepers[point->out->keeper_count++] = (struct keeper){entry, keeper};
    }
    point->out->keeps_across_threads |= site_is_go(point->sites);
    keeper->keeps = true;
    keeper->frame = abi_entry_frame_address(point->pool);
    if (is_silent)
        fetch_assemble(point->pool, keeper);
}

static const struct fetch_program *finish_program(struct pool *pool, struct fetch_program *program)
{
    bool is_needed = program->condition || program->late_condition || program->keeps;
    for (uint32_t i = 0; i < program->field_count; i++)
        is_needed |= program->fields[i] != NULL;
    if (is_needed)
        fetch_assemble(pool, program);
    return is_needed ? program : NULL;
}

static struct sonde_error *compile_programs(struct point_compiler *point, bool drops_fields)
{
    struct pool *pool = point->pool;
    struct compiled_point *out = point->out;
    size_t count = point->site_count;
    TRY(list_fields(point));
    out->field_count = (uint32_t)point->fields.count;
    out->field_names = pool_allocate(pool, out->field_count * sizeof *out->field_names);
    point->programs = pool_allocate(pool, (count + 1) * sizeof *point->programs);
    for (size_t i = 0; i <= count; i++) {
        point->programs[i].fields = pool_allocate(pool, out->field_count * sizeof(struct shape *));
        point->programs[i].field_count = drops_fields ? 0 : out->field_count;
    }
    for (size_t i = 0; i < out->field_count; i++) {
        out->field_names[i] = point->fields.items[i].argument.name;
        TRY(place_field(point, i));
        charge_for_field(point, i);
    }
    TRY(place_condition(point));

    out->keepers = pool_allocate(pool, count * sizeof *out->keepers);
    out->programs = pool_allocate(pool, count * sizeof(struct fetch_program *));
    for (size_t i = 0; i < count; i++) {
        if (!point->programs[i].kept)
            arrange_keeping(point, site_function_entry(&point->sites[i]));
        out->programs[i] = finish_program(pool, &point->programs[i]);
    }
    if (point->probe->place.trigger != TRIGGER_HIT)
        out->exit_program = finish_program(pool, &point->programs[count]);
    return NULL;
}

struct sonde_error *compile_point(const struct probe *probe, const struct fetch_site *sites,
                                  size_t site_count, bool drops_fields, struct compiled_point *out)
{
    *out = (struct compiled_point){0};
    struct point_compiler point = {
        probe,     sites, site_count, sites->pool, .room = FETCH_FIXED_ROOM - CONDITION_ROOM,
        .out = out};
    struct sonde_error *error = compile_programs(&point, drops_fields);
    VECTOR_FREE(&point.fields);
    return error;
}
