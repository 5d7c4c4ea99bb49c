/*
 * A parameter that gcc has removed from a clone is not passed at all, but each call says what it
 * would have been. At the clone's entry, the return address tells which call this is.
 */
#include "fetch/site.h"
#include "object/dwarf/die.h"

struct search {
    const struct fetch_site *site;
    const void *parameter;
    const struct ir *return_address;
    const struct ir *value;
    bool is_jumped_to, jumps_away; /* by tail calls, which keep the return address */
};

/* The same value, from the callee's first instruction. Calls mention only registers that survive.
 */
static const struct ir *seen_from_callee(struct pool *pool, const struct ir *ir)
{
    if (ir->kind == IR_REGISTER && ir->number == abi_stack_pointer)
        return abi_entry_frame_address(pool);
    if (ir->kind == IR_AT_ENTRY)
        return ir_optimized_out();
    struct ir copy = *ir;
    for (size_t i = 0; i < COUNT_OF(ir->operands) && ir->operands[i]; i++)
        copy.operands[i] = seen_from_callee(pool, ir->operands[i]);
    return ir_node(pool, copy);
}

static bool find_return_address(Dwarf_Die *call, uint64_t *out)
{
    Dwarf_Attribute attribute;
    return dwarf_formaddr(dwarf_attr(call, DW_AT_call_return_pc, &attribute), out) == 0 ||
           dwarf_lowpc(call, out) == 0;
}

static void note_tail_call(struct search *search, Dwarf_Die *call)
{
    const struct scope *root = search->site->function->root;
    Dwarf_Die function = root->die;
    Dwarf_Die callee;
    uint64_t after;
    if (die_reference(call, DW_AT_call_origin, &callee) ||
        die_reference(call, DW_AT_abstract_origin, &callee))
        search->is_jumped_to |= die_origin(&callee).addr == die_origin(&function).addr;
    search->jumps_away |= find_return_address(call, &after) && scope_contains(root, after - 1);
}

static void add_call(struct search *search, Dwarf_Die *call, Dwarf_Attribute *value)
{
    struct pool *pool = search->site->pool;
    uint64_t after;
    if (!find_return_address(call, &after))
        return;
    struct fetch_site caller = {search->site->object, pool, .address = after - 1};
    caller.function = debug_function_at(search->site->function->unit->info, caller.address);
    const struct ir *result = location_address(pool, site_evaluate(&caller, value, NULL), 0, NULL);
    if (result && caller.function)
        search->value = ir_select(
            pool,
            ir_binary(pool, FETCH_EQUAL, search->return_address, ir_leaf(pool, IR_ADDRESS, after)),
            seen_from_callee(pool, result), search->value);
}

static void search_calls(struct search *search, Dwarf_Die *parent, int depth)
{
    DIE_EACH_CHILD (child, parent) {
        int tag = dwarf_tag(&child);
        bool is_standard = tag == DW_TAG_call_site_parameter;
        Dwarf_Die parameter;
        Dwarf_Attribute value;
        if ((tag == DW_TAG_call_site && die_flag(&child, DW_AT_call_tail_call)) ||
            (tag == DW_TAG_GNU_call_site && die_flag(&child, DW_AT_GNU_tail_call)))
            note_tail_call(search, &child);
        if (!is_standard && tag != DW_TAG_GNU_call_site_parameter) {
            if (depth < DIE_MAX_DEPTH)
                search_calls(search, &child, depth + 1);
        } else if (die_reference(&child, is_standard ? DW_AT_call_parameter : DW_AT_abstract_origin,
                                 &parameter) &&
                   parameter.addr == search->parameter &&
                   dwarf_attr(&child, is_standard ? DW_AT_call_value : DW_AT_GNU_call_site_value,
                              &value)) {
            add_call(search, parent, &value);
        }
    }
}

const struct ir *site_removed_parameter(const struct fetch_site *site, Dwarf_Die *parameter)
{
    struct search search = {site, parameter->addr, abi_entry_return_address(site->pool),
                            .value = ir_optimized_out()};
    search_calls(&search, unit_die(site->function->unit), 0);
    /* It may then be entered again with the return address of an earlier call. */
    if (search.is_jumped_to && search.jumps_away)
        return ir_optimized_out();
    return site_is_entry(site) ? search.value : ir_at_entry(site->pool, search.value);
}
