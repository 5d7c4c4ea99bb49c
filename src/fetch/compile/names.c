#include "fetch/compile/names.h"

#include "base/nearest.h"
#include "fetch/compile/go.h"
#include "fetch/rust_result.h"
#include "object/dwarf/die.h"
#include "object/dwarf/index.h"
#include "object/markers.h"

#include <inttypes.h>

enum {
    MAX_VARIABLES_LISTED = 40
};

static struct sonde_error *compile_name(struct compiler *compiler,
                                        const struct expression *expression, struct operand *out);

static const struct fetch_site *site_of(const struct compiler *compiler)
{
    return site_scope_of(compiler)->site;
}

static bool is_at_exit(const struct compiler *compiler)
{
    return site_scope_of(compiler)->at_exit;
}

struct operand operand_of_variable(struct compiler *compiler, Dwarf_Die *variable)
{
    struct location location = site_locate(site_of(compiler), variable);
    if (dwarf_tag(variable) == DW_TAG_formal_parameter) {
        site_scope_of(compiler)->uses_parameters = true;
        location.at_entry = is_at_exit(compiler);
    }
    const struct type *type = type_of(object_debug_info(site_of(compiler)->object), variable);
    struct operand operand = operand_of_declared(compiler, type, location);
    return variable_is_on_heap(variable) && type->kind == TYPE_POINTER
               ? operand_target(compiler, operand)
               : operand;
}

static struct operand untyped(struct location location)
{
    return (struct operand){&type_long, location, .is_untyped = true};
}

static bool find_register(struct compiler *compiler, const char *name, struct operand *out)
{
    struct named_register found;
    if (!abi_find_register(name, &found))
        return false;
    site_scope_of(compiler)->uses_registers = true;
    *out = untyped(location_advance(abi_register(compiler->pool, found.number), found.bit_offset));
    out->type = found.is_vector ? &type_double : type_integer(found.size, true);
    return true;
}

static struct sonde_error *compile_marker_argument(struct compiler *compiler,
                                                   const struct expression *expression,
                                                   struct operand *out)
{
    const char *text = site_of(compiler)->marker_arguments;
    size_t count = marker_argument_count(text);
    if (expression->number > count)
        return compile_error(compiler, expression, "this marker has %zu argument%s", count,
                             count == 1 ? "" : "s");
    for (uint64_t i = 1; i < expression->number; i++)
        text = marker_next_argument(text);
    SCOPED_FREE char *word = text_copy_part(text, strcspn(text, " "));
    const char *at = strchr(word, '@');
    long size = at ? strtol(word, NULL, 10) : (long)sizeof(uint64_t);
    const struct type *type = type_integer((uint64_t)labs(size), size < 0);
    if (at && at > word && at[-1] == 'f')
        type = type->size == sizeof(float) ? &type_float : &type_double;
    struct location location =
        abi_marker_operand(compiler->pool, site_of(compiler)->object, at ? at + 1 : word);
    *out = operand_of_value(compiler, type,
                            operand_bits(compiler, operand_at(compiler, type, location)));
    out->is_untyped = type->kind == TYPE_INTEGER && type->size == sizeof(uint64_t);
    return NULL;
}

/* Go's DWARF leaves out parameters that have no name, so their order there proves nothing. */
static bool arrives_as_go_argument(struct compiler *compiler, struct variable *parameter,
                                   uint64_t index)
{
    struct fetch_site entry = *site_of(compiler);
    entry.address = entry.code->address.value;
    struct pool *pool = compiler->pool;
    const struct ir *actual = location_read(pool, site_locate(&entry, &parameter->die), 64);
    const struct ir *expected = location_read(pool, abi_go_argument(pool, index), 64);
    return actual->kind == IR_REGISTER && expected->kind == IR_REGISTER &&
           actual->number == expected->number;
}

/* The parameter that has, or would have had, an argument's register. Without a type if unknown. */
static struct operand declared_argument(struct compiler *compiler, uint64_t number)
{
    uint64_t seen = 0;
    SCOPED_FREE variable_vector variables = {0};
    site_list_variables(site_of(compiler), &variables);
    VECTOR_EACH (variable, &variables) {
        const struct type *type = type_of(site_of(compiler)->function->unit->info, &variable->die);
        if (!variable->is_parameter || type_is_aggregate(type) || type->size > sizeof(uint64_t))
            break;
        if (type->kind == TYPE_FLOAT || ++seen < number)
            continue;
        if (site_is_go(site_of(compiler)) &&
            !arrives_as_go_argument(compiler, variable, number - 1))
            break;
        return (struct operand){.type = type,
                                .location = site_locate(site_of(compiler), &variable->die)};
    }
    return (struct operand){0};
}

/* The bits of a register above a narrow parameter mean nothing. */
static const struct type *argument_type(const struct fetch_site *site, const struct type *declared)
{
    if (!declared || !type_is_integral(declared))
        return &type_long;
    Dwarf_Die function = site->scope->frame->die;
    bool is_certain =
        site_is_go(site) || (die_is_c_family(&function) &&
                             !type_is_aggregate(type_of(site->function->unit->info, &function)));
    return is_certain ? type_integer(declared->size, declared->is_signed) : &type_long;
}

static struct operand argument_operand(struct compiler *compiler, uint64_t number)
{
    const struct fetch_site *site = site_of(compiler);
    struct pool *pool = compiler->pool;
    struct operand declared = declared_argument(compiler, number);
    if (!declared.type && site_is_go(site) && site_is_entry(site) &&
        !(site->scope && site->scope->frame->parent)) {
        site_scope_of(compiler)->uses_parameters = true;
        declared = go_argument(compiler, number);
        declared.location.at_entry = is_at_exit(compiler);
        return declared;
    }
    struct location location = site_integer_argument(site, pool, number - 1);
    location.at_entry = !site_is_entry(site);
    /* The usual convention does not apply to these. */
    if (site_is_go(site) ||
        (site->scope && (site_has_foreign_convention(site) || site->scope->frame->parent ||
                         site_has_changed_signature(site))))
        location = location_of_value(pool, declared.type ? operand_bits(compiler, declared)
                                                         : ir_optimized_out());
    location.at_entry |= is_at_exit(compiler);
    site_scope_of(compiler)->uses_parameters = true;
    return (struct operand){argument_type(site, declared.type),
                            location_of_value(pool, location_read(pool, location, 64)),
                            .is_untyped = true};
}

static struct sonde_error *compile_result(struct compiler *compiler,
                                          const struct expression *expression, struct operand *out)
{
    if (!is_at_exit(compiler))
        return error_hint(compile_error(compiler, expression, "there is no return value here yet"),
                          "Probe FUNCTION%%return or FUNCTION%%call.");
    site_scope_of(compiler)->uses_result = true;
    if (site_is_go(site_of(compiler)))
        return go_compile_result(compiler, expression, out);
    if (expression->number > 1 && probe_is_plain(compiler->probe))
        return compile_error(compiler, expression, "only a Go function has several results");
    if (expression->number > 1) {
        *out = (struct operand){.type = &type_void};
        return NULL;
    }
    struct signature signature = {.result = &type_long};
    bool is_typed = site_of(compiler)->function && !site_is_assembly(site_of(compiler));
    bool is_known = !is_typed || site_signature(site_of(compiler), &signature);
    if (signature.result->kind == TYPE_VOID && !is_known)
        signature.result = &type_long;
    if (signature.result->kind == TYPE_VOID && probe_is_plain(compiler->probe))
        return compile_error(compiler, expression, "this function returns nothing");
    *out = operand_at(compiler, signature.result, abi_result(compiler->pool, &signature));
    if (signature.is_rust && !out->location.count)
        out->location = site_rust_result(site_of(compiler), out->type);
    out->is_untyped = signature.result == &type_long;
    if (!is_known && !out->is_untyped)
        out->location = (struct location){0};
    if (out->type->kind == TYPE_REFERENCE)
        *out = operand_target(compiler, *out);
    return NULL;
}

static struct operand untyped_data(struct location location, uint64_t size)
{
    struct operand operand = untyped(location);
    operand.type = size ? type_integer(size, true) : operand.type;
    operand.may_be_pointer = size == sizeof(uint64_t);
    return operand;
}

static bool find_in_neighbours(struct compiler *compiler, const char *name,
                               const struct pattern *source, struct operand *out)
{
    struct neighbour_variable found;
    if (!site_find_in_neighbours(site_of(compiler), name, source, &found))
        return false;
    *out = found.type ? operand_of_declared(compiler, found.type, found.location)
                      : untyped_data(found.location, found.size);
    return true;
}

static bool find_symbol(struct compiler *compiler, const char *name, struct operand *out)
{
    static const struct type function = {.kind = TYPE_FUNCTION, .name = "function"};
    const struct symbol *symbol = object_find_symbol(site_of(compiler)->object, name);
    if (!symbol)
        return false;
    *out = untyped_data(site_symbol_location(site_of(compiler), symbol), symbol->size);
    if (symbol->kind == SYMBOL_FUNCTION)
        *out = (struct operand){.type = &function, .location = out->location};
    return true;
}

static struct operand global_operand(struct compiler *compiler, Dwarf_Die *die)
{
    if (dwarf_tag(die) == DW_TAG_enumerator) {
        Dwarf_Attribute attribute;
        uint64_t value = 0;
        attribute_constant(dwarf_attr(die, DW_AT_const_value, &attribute), &value);
        const struct type *type = (int64_t)value == (int32_t)value ? &type_int : &type_long;
        return operand_of_value(compiler, type, ir_constant(compiler->pool, value));
    }
    struct operand operand = operand_of_variable(compiler, die);
    if (site_locate(site_of(compiler), die).count || !die_flag(die, DW_AT_external))
        return operand;
    SCOPED_BUFFER scratch = {0};
    const char *name = die_symbol_name(die, &scratch);
    struct operand symbol = {.location = site_imported_location(site_of(compiler), name)};
    if (!symbol.location.count && !find_symbol(compiler, name, &symbol))
        find_in_neighbours(compiler, name, &(struct pattern){0}, &symbol);
    const struct type *type = type_of(object_debug_info(site_of(compiler)->object), die);
    return operand_of_declared(compiler, type, symbol.location);
}

static bool find_in_this(struct compiler *compiler, const char *name, struct operand *out)
{
    Dwarf_Die die;
    if (!site_find_local(site_of(compiler), "this", &die))
        return false;
    bool used_parameters = site_scope_of(compiler)->uses_parameters;
    struct operand self = operand_of_variable(compiler, &die);
    if (self.type->kind == TYPE_POINTER &&
        operand_find_member(compiler, operand_target(compiler, self), name, out))
        return true;
    site_scope_of(compiler)->uses_parameters = used_parameters;
    return false;
}

static bool is_static(struct compiler *compiler, Dwarf_Die *variable)
{
    const struct ir *address =
        location_address(compiler->pool, site_locate(site_of(compiler), variable), 0, NULL);
    return address && (ir_contains(address, IR_ADDRESS) || ir_contains(address, IR_THREAD_POINTER));
}

static bool find_local(struct compiler *compiler, const char *name, struct operand *out)
{
    Dwarf_Die die;
    if (is_at_exit(compiler) && site_is_go(site_of(compiler)) &&
        go_find_named_result(compiler, name, out)) {
        site_scope_of(compiler)->uses_result = true;
        return true;
    }
    if (!site_find_local(site_of(compiler), name, &die))
        return find_in_this(compiler, name, out);
    if (is_at_exit(compiler) && dwarf_tag(&die) != DW_TAG_formal_parameter &&
        !is_static(compiler, &die))
        return false;
    *out = operand_of_variable(compiler, &die);
    return true;
}

/* The optimiser moves code out of its block; and a probe on many lines meets many blocks. */
static bool find_out_of_scope(struct compiler *compiler, const char *name, struct operand *out)
{
    const struct fetch_site *site = site_of(compiler);
    enum place_kind kind = compiler->probe->place.kind;
    Dwarf_Die die;
    if (is_at_exit(compiler) || !site_find_elsewhere(site, name, &die))
        return false;
    bool is_declared = die_number(&die, DW_AT_decl_line, 0) <= site->line;
    if (kind != PLACE_EVERY_LINE && kind != PLACE_TEXT &&
        !(site->function->is_optimized && is_declared))
        return false;
    *out = operand_of_variable(compiler, &die);
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    bool has_list =
        dwarf_attr(&die, DW_AT_location, &attribute) &&
        dwarf_getlocation(attribute_as_expression(&attribute), &operations, &count) != 0;
    if (!has_list && !is_static(compiler, &die))
        out->location = (struct location){0};
    return true;
}

static bool find_builtin(struct compiler *compiler, const char *name, struct operand *out)
{
    struct pool *pool = compiler->pool;
    if (strcmp(name, "NULL") == 0 || strcmp(name, "nullptr") == 0 || strcmp(name, "nil") == 0) {
        *out = operand_of_value(compiler, type_pointer_to(pool, &type_void), ir_constant(pool, 0));
    } else if (strcmp(name, "true") == 0 || strcmp(name, "false") == 0) {
        *out = operand_of_value(compiler, &type_bool, ir_constant(pool, name[0] == 't'));
    } else if (strcmp(name, "duration") == 0 && compiler->probe->place.trigger == TRIGGER_CALL) {
        site_scope_of(compiler)->uses_result = true;
        *out = operand_of_value(compiler, &type_long, ir_leaf(pool, IR_DURATION, 0));
    } else {
        return find_register(compiler, name, out);
    }
    return true;
}

static void offer_global(void *nearest, Dwarf_Die *die)
{
    if (dwarf_tag(die) == DW_TAG_variable || dwarf_tag(die) == DW_TAG_enumerator)
        nearest_offer(nearest, dwarf_diename(die));
}

static struct sonde_error *hint_scope(struct compiler *compiler, const char *name,
                                      struct sonde_error *error)
{
    SCOPED_FREE variable_vector variables = {0};
    SCOPED_BUFFER list = {0};
    struct nearest nearest = {.wanted = name};
    size_t count = 0;
    site_list_variables(site_of(compiler), &variables);
    VECTOR_EACH (variable, &variables) {
        if (!variable->name || (is_at_exit(compiler) && !variable->is_parameter))
            continue;
        nearest_offer(&nearest, variable->name);
        if (count++ < MAX_VARIABLES_LISTED)
            buffer_format(&list, "%s%s", list.size ? ", " : "", variable->name);
    }
    if (count > MAX_VARIABLES_LISTED)
        buffer_format(&list, " and %zu more", count - MAX_VARIABLES_LISTED);
    if (!nearest.count)
        debug_each_global(site_of(compiler)->function->unit->info, NULL, offer_global, &nearest);
    return error_hint(nearest_hint(&nearest, error), "In scope here: %s",
                      count ? buffer_string(&list) : "only globals");
}

static struct sonde_error *no_such_variable(struct compiler *compiler,
                                            const struct expression *expression)
{
    const struct fetch_site *site = site_of(compiler);
    const char *name = expression->text;
    struct sonde_error *error =
        compile_error(compiler, expression, "there is no variable %s %s%s", name,
                      expression->source.text ? "in " : "here",
                      expression->source.text ? expression->source.text : "");
    Dwarf_Die die;
    if (strcmp(name, "duration") == 0)
        error = error_hint(error, "Only FUNCTION%%call has a duration.");
    if (site_find_elsewhere(site, name, &die))
        error = error_hint(error, "The local %s of line %" PRIu64 " %s.", name,
                           die_number(&die, DW_AT_decl_line, 0),
                           is_at_exit(compiler) ? "is gone when the function returns"
                                                : "is in another block");
    if (site_has_variables(site))
        return hint_scope(compiler, name, error);
    error = hint_debug_information(error, site->object);
    if (object_debug_info(site->object) && !object_has_only_lines(site->object) &&
        !debug_missing_split_file(object_debug_info(site->object)))
        error = error_hint(error, "This function has no debug information. Build it with -g.");
    return error_hint(error,
                      "Without it there are $arg1 and up, $retval, %%REGISTER and +OFFSET(...), "
                      "each with a :TYPE.");
}

static struct sonde_error *compile_variable(struct compiler *compiler,
                                            const struct expression *expression,
                                            struct operand *out)
{
    const char *name = expression->text;
    bool may_be_local = expression->kind == EXPRESSION_NAME && !expression->source.text;
    if (may_be_local && find_local(compiler, name, out))
        return NULL;
    /* It is a second result, unlike other globals. */
    site_scope_of(compiler)->uses_result |= is_at_exit(compiler) && strcmp(name, "errno") == 0;
    Dwarf_Die die;
    enum global_search search =
        site_find_global(site_of(compiler), name, &expression->source, &die);
    if (may_be_local && search != GLOBAL_FOUND && find_out_of_scope(compiler, name, out))
        return NULL;
    if (search == GLOBAL_AMBIGUOUS)
        return error_hint(
            compile_error(compiler, expression, "several files have a static %s", name),
            "Say which: %s@FILE.", name);
    if (search == GLOBAL_FOUND) {
        *out = global_operand(compiler, &die);
        if (!out->location.count && die_flag(&die, DW_AT_external) &&
            die_flag(&die, DW_AT_declaration))
            return compile_error(compiler, expression,
                                 "%s is not defined in %s, nor in an object loaded with it", name,
                                 object_path(site_of(compiler)->object));
        return NULL;
    }
    struct expression special = *expression;
    if (may_be_local && expression_from_special_name(name, &special))
        return compile_name(compiler, &special, out);
    if (may_be_local && find_builtin(compiler, name, out))
        return NULL;
    if ((expression->source.text || !find_symbol(compiler, name, out)) &&
        !find_in_neighbours(compiler, name, &expression->source, out))
        return no_such_variable(compiler, expression);
    /* @SYMBOL is the memory there, as in the kernel's probes. */
    out->may_be_pointer &= expression->kind == EXPRESSION_NAME;
    return NULL;
}

static struct sonde_error *compile_name(struct compiler *compiler,
                                        const struct expression *expression, struct operand *out)
{
    struct pool *pool = compiler->pool;
    const struct ir *stack = ir_leaf(pool, IR_REGISTER, abi_stack_pointer);
    switch (expression->kind) {
    case EXPRESSION_RETVAL:
        return compile_result(compiler, expression, out);
    case EXPRESSION_ARGUMENT:
        if (site_of(compiler)->marker_arguments)
            return compile_marker_argument(compiler, expression, out);
        *out = argument_operand(compiler, expression->number);
        return NULL;
    case EXPRESSION_REGISTER:
        if (find_register(compiler, expression->text, out))
            return NULL;
        return error_hint(
            compile_error(compiler, expression, "there is no register %s", expression->text),
            "Registers are named as in %%%s and %%%s.", abi_register_name(0),
            abi_wide_register_name(0));
    case EXPRESSION_STACK:
        site_scope_of(compiler)->uses_registers = true;
        *out = operand_of_value(compiler, type_pointer_to(pool, &type_void), stack);
        return NULL;
    case EXPRESSION_STACK_SLOT:
        site_scope_of(compiler)->uses_registers = true;
        stack = ir_with(pool, FETCH_ADD, stack, expression->number * sizeof(uint64_t));
        *out =
            operand_of_value(compiler, &type_long, ir_load(pool, stack, sizeof(uint64_t), false));
        out->is_untyped = true;
        return NULL;
    case EXPRESSION_COMM:
        *out = (struct operand){type_array_of(pool, &type_char, 0), .is_comm = true};
        return NULL;
    default:
        return compile_variable(compiler, expression, out);
    }
}

static bool find_dotted(struct compiler *compiler, const struct expression *member,
                        struct operand *out)
{
    const struct fetch_site *site = site_of(compiler);
    const struct expression *package = member->operands[0];
    Dwarf_Die die;
    if (package->kind != EXPRESSION_NAME || !site_is_go(site) ||
        site_find_local(site, package->text, &die))
        return false;
    SCOPED_FREE char *name = text_format("%s.%s", package->text, member->text);
    if (site_find_global(site, name, NULL, &die) != GLOBAL_FOUND)
        return false;
    *out = global_operand(compiler, &die);
    return true;
}

static void offer_type(void *nearest, Dwarf_Die *die)
{
    int tag = dwarf_tag(die);
    if (tag != DW_TAG_variable && tag != DW_TAG_enumerator && tag != DW_TAG_member)
        nearest_offer(nearest, dwarf_diename(die));
}

static struct sonde_error *no_such_type(struct compiler *compiler, const struct expression *cast)
{
    struct sonde_error *error = compile_error(compiler, cast, "there is no type %s", cast->text);
    struct debug_info *info = object_debug_info(site_of(compiler)->object);
    Dwarf_Die variable;
    if (site_find_local(site_of(compiler), cast->text, &variable))
        return error_hint(error,
                          "%s is a variable. Without the parentheses it will not read as a cast.",
                          cast->text);
    const char *space = strrchr(cast->text, ' ');
    struct nearest nearest = {.wanted = space ? space + 1 : cast->text};
    if (info)
        debug_each_global(info, NULL, offer_type, &nearest);
    return hint_debug_information(nearest_hint(&nearest, error), site_of(compiler)->object);
}

static struct sonde_error *find_type(struct compiler *compiler, const struct expression *cast,
                                     const struct type **out)
{
    *out = site_find_type(site_of(compiler), cast->text);
    return *out ? NULL : no_such_type(compiler, cast);
}

static const struct ir *array_length(struct compiler *compiler, const struct type *array)
{
    return site_array_length(site_of(compiler), array);
}

static struct location locate_member(struct compiler *compiler, const struct member *member,
                                     const struct ir *outer)
{
    Dwarf_Die die = member->die;
    Dwarf_Attribute attribute;
    dwarf_attr(&die, DW_AT_data_member_location, &attribute);
    return site_evaluate(site_of(compiler), &attribute, outer);
}

struct compiler compiler_at_site(const struct probe *probe, const struct fetch_site *site,
                                 bool at_exit)
{
    struct site_scope *scope = POOL_NEW(site->pool, struct site_scope);
    *scope = (struct site_scope){.site = site, .at_exit = at_exit};
    scope->names = (struct name_scope){.find_value = compile_name,
                                       .find_type = find_type,
                                       .object = site->object,
                                       .find_dotted = find_dotted,
                                       .array_length = array_length,
                                       .locate_member = locate_member};
    return (struct compiler){probe, &scope->names, .pool = site->pool};
}
