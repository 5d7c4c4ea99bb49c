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

static void add_call(struct search *search, Dwarf_Die *call, Dwarf_Attribute *value)
{
    struct pool *pool = search->site->pool;
    Dwarf_Attribute attribute;
    uint64_t after;
    if (dwarf_formaddr(dwarf_attr(call, DW_AT_call_return_pc, &attribute), &after) != 0 &&
        dwarf_lowpc(call, &after) != 0)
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
                            ir_optimized_out()};
    search_calls(&search, unit_die(site->function->unit), 0);
    return site_is_entry(site) ? search.value : ir_at_entry(site->pool, search.value);
}
