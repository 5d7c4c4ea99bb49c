/* Where a variable is at a site, when its DWARF alone does not say. */
#include "fetch/site.h"

#include "arch/abi.h"
#include "base/demangle.h"
#include "fetch/go_call.h"
#include "object/dwarf/die.h"
#include "object/dwarf/index.h"
#include "object/relocations.h"

bool site_has_variables(const struct fetch_site *site)
{
    return site->scope && !object_has_only_lines(site->object);
}

bool site_is_entry(const struct fetch_site *site)
{
    if (site->function)
        return site->address == site->function->root->entry;
    return site->code && site->address == site->code->address.value;
}

struct location site_integer_argument(const struct fetch_site *site, struct pool *pool,
                                      uint64_t index)
{
    struct location at_entry = abi_integer_argument(pool, index);
    if (site->import_way == NO_IMPORT || site->import_way == IMPORT_BY_JUMP)
        return at_entry;
    struct location at_call = abi_outgoing_argument(pool, index);
    bool is_same = ir_equal(location_read(pool, at_entry, 64), location_read(pool, at_call, 64));
    return is_same || site->import_way == IMPORT_BY_CALL ? at_call : (struct location){0};
}

uint64_t site_prologue_end(const struct fetch_site *site)
{
    uint64_t entry = site->function->root->entry;
    const struct function *code = object_function_at(site->object, FILE_ADDRESS(entry));
    struct code_range range = {entry, code ? code->address.value + code->size : entry};
    size_t count;
    const struct line_row *rows = unit_rows_in(site->function->unit, range, &count);
    for (size_t i = 0; i < count; i++)
        if (rows[i].ends_prologue)
            return rows[i].address;
    /* gcc marks no row, but starts a new one after the prologue. */
    for (size_t i = 1; i < count; i++)
        if (!rows[i - 1].ends_sequence)
            return rows[i].address;
    return entry;
}

static bool frame_base_is_frame_address(const struct fetch_site *site)
{
    Dwarf_Die function = site->function->root->die;
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    return dwarf_getlocation(
               attribute_as_expression(dwarf_attr(&function, DW_AT_frame_base, &attribute)),
               &operations, &count) == 0 &&
           count == 1 && operations[0].atom == DW_OP_call_frame_cfa;
}

/* One location for a whole function means: once its frame is made. A list says exactly when. */
bool site_awaits_prologue(const struct fetch_site *site, Dwarf_Die *variable)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *first;
    size_t count;
    if (!site->function || !dwarf_attr(variable, DW_AT_location, &attribute) ||
        dwarf_getlocation(attribute_as_expression(&attribute), &first, &count) != 0 || !count)
        return false;
    bool is_relative = first->atom >= DW_OP_breg0 && first->atom <= DW_OP_breg31 &&
                       first[count - 1].atom != DW_OP_stack_value;
    if (first->atom != DW_OP_fbreg && !is_relative)
        return false;
    if (first->atom == DW_OP_fbreg && (int64_t)first->number >= 0 &&
        frame_base_is_frame_address(site) &&
        (first->number >= abi_foreign_spill_size || !site_has_foreign_convention(site)))
        return false;
    return site_is_entry(site) ||
           (site->address > site->function->root->entry && site->address < site_prologue_end(site));
}

/* A C function without a prototype is passed a double for a float. */
static bool is_promoted(const struct fetch_site *site, const struct type *type)
{
    Dwarf_Die function = site->function->root->die;
    return type->kind == TYPE_FLOAT && type->size == sizeof(float) &&
           language_is_c(die_language(&function)) && !die_flag(&function, DW_AT_prototyped);
}

/* Whether DWARF has a parameter, at the entry, where the usual convention cannot have put it. */
static bool is_misplaced(const struct fetch_site *site, Dwarf_Die *parameter, struct location usual)
{
    struct pool *pool = site->pool;
    const struct ir *expected = location_read(pool, usual, 64);
    Dwarf_Attribute attribute;
    if ((expected->kind != IR_REGISTER && expected->kind != IR_VECTOR) ||
        !dwarf_attr(parameter, DW_AT_location, &attribute))
        return false;
    struct fetch_site entry = {site->object, pool, site->function->root->entry,
                               .function = site->function};
    struct location described = site_evaluate(&entry, &attribute, NULL);
    const struct ir *address = location_address(pool, described, 0, NULL);
    int64_t offset;
    if (address) {
        const struct ir *base = ir_base(address, &offset);
        return base->kind == IR_REGISTER && base->number == abi_stack_pointer && offset > 0 &&
               frame_base_is_frame_address(site);
    }
    const struct ir *found = location_read(pool, described, 64);
    return site->function->is_optimized && found->kind == expected->kind &&
           !ir_equal(found, expected);
}

bool site_signature(const struct fetch_site *site, struct signature *out)
{
    struct debug_info *info = site->function->unit->info;
    Dwarf_Die function = site->function->root->die;
    SCOPED_FREE variable_vector parameters = {0};
    frame_list_parameters(site->function->root, &parameters);
    const struct type **types = pool_allocate(site->pool, parameters.count * sizeof(struct type *));
    for (size_t i = 0; i < parameters.count; i++)
        types[i] = type_of(info, &parameters.items[i].die);
    *out = (struct signature){type_of(info, &function), types, parameters.count,
                              site->function->is_from_gcc,
                              .is_rust = die_language(&function) == DW_LANG_Rust};
    if (die_number(&function, DW_AT_calling_convention, DW_CC_normal) != DW_CC_normal) {
        out->is_foreign = true;
        return false;
    }
    if (!die_is_c_family(&function))
        return out->is_rust;
    /* gcc does not say that a function has another convention. */
    size_t telling = out->is_from_gcc && !site_has_changed_signature(site)
                         ? MIN(parameters.count, abi_foreign_spill_size / sizeof(uint64_t))
                         : 0;
    for (size_t i = 0; i < telling && !out->is_foreign; i++)
        out->is_foreign =
            is_misplaced(site, &parameters.items[i].die, abi_parameter(site->pool, out, i));
    bool has_told = out->is_foreign || (telling && !site->function->is_optimized);
    if (out->is_from_gcc && !has_told && site->code && !site_has_changed_signature(site)) {
        struct cursor code = object_bytes_at(site->object, site->code->address);
        out->is_foreign = abi_code_is_foreign(
            out, cursor_over(code.at, MIN(cursor_left(&code), site->code->size)));
    }
    return true;
}

bool site_has_foreign_convention(const struct fetch_site *site)
{
    struct signature signature;
    site_signature(site, &signature);
    return signature.is_foreign;
}

/* Without optimisation, clang does not mention a class that is passed by reference and not used. */
static bool omits_parameters(const struct fetch_site *site, const variable_vector *parameters)
{
    Dwarf_Die function = site->function->root->die;
    const char *symbol = die_text(&function, DW_AT_linkage_name);
    size_t count = 0;
    VECTOR_EACH (parameter, parameters)
        count += !die_flag(&parameter->die, DW_AT_artificial);
    return !site->function->is_from_gcc && symbol && mangled_parameter_count(symbol) > count;
}

static struct location as_passed(const struct fetch_site *site, Dwarf_Die *variable)
{
    struct signature signature;
    if (site_has_changed_signature(site) || !site_signature(site, &signature))
        return (struct location){0};
    SCOPED_FREE variable_vector parameters = {0};
    frame_list_parameters(site->function->root, &parameters);
    if (omits_parameters(site, &parameters))
        return (struct location){0};
    for (size_t i = 0; i < parameters.count; i++) {
        if (parameters.items[i].die.addr != variable->addr)
            continue;
        struct pool *pool = site->pool;
        struct location passed = abi_parameter(pool, &signature, i);
        if (!is_promoted(site, signature.parameters[i]))
            return passed;
        return location_of_value(
            pool, ir_unary(pool, FETCH_REAL_TO_FLOAT, location_read(pool, passed, 64)));
    }
    return (struct location){0};
}

bool site_has_changed_signature(const struct fetch_site *site)
{
    uint64_t entry = site->function ? site->function->root->entry : site->address;
    const struct function *code = object_function_at(site->object, FILE_ADDRESS(entry));
    const char *symbol = code ? object_function_name(site->object, code) : NULL;
    return symbol && (strstr(symbol, ".isra.") || strstr(symbol, ".constprop.") ||
                      strstr(symbol, ".part.") || symbol_is_coroutine_part(symbol));
}

struct instance_search {
    void *origin;
    Dwarf_Die found;
};

static void consider_instance(void *data, Dwarf_Die *die)
{
    struct instance_search *search = data;
    if (dwarf_hasattr(die, DW_AT_location) && die_origin(die).addr == search->origin)
        search->found = *die;
}

/* Link-time optimisation gives the address of a function's static in an entry of its own. */
static bool find_detached_static(const struct fetch_site *site, Dwarf_Die *variable,
                                 Dwarf_Attribute *out)
{
    Dwarf_Die origin = die_origin(variable);
    if (!site->function || dwarf_tag(variable) != DW_TAG_variable || !dwarf_diename(variable) ||
        origin.cu == site->function->root->die.cu)
        return false;
    struct instance_search search = {.origin = origin.addr};
    debug_each_global(site->function->unit->info, dwarf_diename(variable), consider_instance,
                      &search);
    return search.found.addr && dwarf_attr(&search.found, DW_AT_location, out);
}

static struct location as_described(const struct fetch_site *site, Dwarf_Die *variable)
{
    Dwarf_Attribute attribute;
    if (dwarf_attr(variable, DW_AT_const_value, &attribute) ||
        dwarf_attr_integrate(variable, DW_AT_location, &attribute) ||
        dwarf_attr_integrate(variable, DW_AT_const_value, &attribute) ||
        find_detached_static(site, variable, &attribute))
        return site_evaluate(site, &attribute, NULL);
    return (struct location){0};
}

static struct location as_go_passes(const struct fetch_site *site, Dwarf_Die *variable)
{
    struct go_call call;
    if (!site->function || !site_is_entry(site) || !site_is_go(site) || !go_call_at(site, &call))
        return (struct location){0};
    for (size_t i = 0; i < call.parameter_count; i++)
        if (call.parameters[i].die.addr == variable->addr)
            return call.parameters[i].location;
    return (struct location){0};
}

struct location site_locate(const struct fetch_site *site, Dwarf_Die *variable)
{
    struct location in_go = as_go_passes(site, variable);
    if (in_go.count)
        return in_go;
    if (site_awaits_prologue(site, variable))
        return site_is_entry(site) ? as_passed(site, variable) : (struct location){0};
    struct location described = as_described(site, variable);
    if (!site->function || !site_is_entry(site) || !site->starts_frame)
        return described;
    /* gcc passes even what a function ignores, unless it makes a clone. clang passes garbage. */
    bool is_passed = site->function->is_from_gcc ||
                     (!site->function->is_optimized && dwarf_hasattr(variable, DW_AT_location));
    if (!is_passed ||
        location_is_whole(described, type_of(site->function->unit->info, variable)->size))
        return described;
    struct location passed = as_passed(site, variable);
    return passed.count ? passed : described;
}

/* A constant, a variable or an expression. NULL if there is no such attribute. */
static const struct ir *read_bound(const struct fetch_site *site, Dwarf_Die *subrange,
                                   unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Die variable;
    uint64_t constant;
    if (!dwarf_attr(subrange, name, &attribute))
        return NULL;
    if (attribute_constant(&attribute, &constant))
        return ir_constant(site->pool, constant);
    if (dwarf_formref_die(&attribute, &variable))
        return location_read_integer(site->pool, site_locate(site, &variable),
                                     type_of(object_debug_info(site->object), &variable));
    const struct ir *bound =
        location_address(site->pool, site_evaluate(site, &attribute, NULL), 0, NULL);
    return bound ? bound : ir_optimized_out();
}

const struct ir *site_array_length(const struct fetch_site *site, const struct type *array)
{
    struct pool *pool = site->pool;
    Dwarf_Die subrange = array->die;
    if (!subrange.addr)
        return NULL;
    const struct ir *length = read_bound(site, &subrange, DW_AT_count);
    const struct ir *last = length ? NULL : read_bound(site, &subrange, DW_AT_upper_bound);
    if (last) {
        const struct ir *first = read_bound(site, &subrange, DW_AT_lower_bound);
        first = first ? first : ir_constant(pool, subrange_lower_bound(&subrange));
        length = ir_with(pool, FETCH_ADD, ir_binary(pool, FETCH_SUBTRACT, last, first), 1);
    }
    return length && (length->kind != IR_CONSTANT || length->number) ? length : NULL;
}

struct slot_search {
    uint64_t target;
    uint64_t slot;
};

static void consider_slot(void *data, const struct relocation *relocation)
{
    struct slot_search *search = data;
    if (relocation->kind == RELOCATION_SLOT && relocation->has_target &&
        relocation->target.value == search->target)
        search->slot = relocation->place.value;
}

static bool is_loaded(const struct object *object, uint64_t address)
{
    size_t count;
    const GElf_Phdr *segments = object_segments(object, &count);
    for (size_t i = 0; i < count; i++)
        if (segments[i].p_type == PT_LOAD && address - segments[i].p_vaddr <= segments[i].p_memsz)
            return true;
    return !count;
}

struct location site_static_location(const struct fetch_site *site, uint64_t address)
{
    /* The linker leaves a discarded variable at address 0. */
    if (!address && object_header(site->object)->e_type != ET_REL)
        return (struct location){0};
    struct slot_search search = {.target = address};
    if (!object_is_executable(site->object))
        object_each_relocation(site->object, consider_slot, &search);
    const struct ir *place = ir_leaf(site->pool, IR_ADDRESS, search.slot ? search.slot : address);
    if (search.slot)
        return location_in_memory(site->pool, ir_load(site->pool, place, 8, true), false);
    return location_in_memory(site->pool, place, is_loaded(site->object, address));
}

const struct ir *site_thread_local(const struct fetch_site *site, uint64_t offset)
{
    size_t count;
    const GElf_Phdr *segments = object_segments(site->object, &count);
    /* In split DWARF gcc gives the address of the variable's initial value instead. */
    for (size_t i = 0; i < count; i++)
        if (segments[i].p_type == PT_TLS && offset >= segments[i].p_memsz)
            offset -= segments[i].p_vaddr;
    return ir_with(site->pool, FETCH_ADD, abi_thread_block(site->pool, site->object), offset);
}

struct location site_symbol_location(const struct fetch_site *site, const struct symbol *symbol)
{
    if (symbol->kind != SYMBOL_TLS)
        return site_static_location(site, symbol->address.value);
    return location_in_memory(site->pool, site_thread_local(site, symbol->address.value), false);
}

bool site_is_assembly(const struct fetch_site *site)
{
    Dwarf_Die function = site->function->root->die;
    return die_language(&function) == DW_LANG_Mips_Assembler;
}

bool site_is_go(const struct fetch_site *site)
{
    if (site->function) {
        Dwarf_Die function = site->function->root->die;
        return die_language(&function) == DW_LANG_Go;
    }
    /* C that is linked into such a program has no package in its names. */
    const char *name = site->code ? object_function_name(site->object, site->code) : NULL;
    return !site->import_way && object_is_go(site->object) && (!name || strchr(name, '.'));
}

uint64_t site_function_entry(const struct fetch_site *site)
{
    return site->function ? site->function->root->entry
           : site->code   ? site->code->address.value
                          : 0;
}
