#include "object/dwarf/index.h"

#include "base/sort.h"
#include "object/dwarf/internal.h"
#include "object/dwarf/sieve.h"

#define MOST_SIEVED 8

static uint64_t key_of(const char *name)
{
    return hash_bytes(name, strcspn(name, "<[ "));
}

const char *name_last_component(const char *name)
{
    const char *last = name;
    int depth = 0;
    for (const char *at = name; *at && strncmp(last, "operator", 8) != 0; at++) {
        depth +=
            (*at == '<' || *at == '(' || *at == '[') - (*at == '>' || *at == ')' || *at == ']');
        if (!depth && at[0] == ':' && at[1] == ':')
            last = at + 2;
    }
    return last;
}

static void add(die_index *index, Dwarf_Die *die)
{
    const char *name = dwarf_diename(die);
    if (name)
        VECTOR_PUSH(index, (struct indexed_die){key_of(name), *die});
}

static int compare_entries(const void *first, const void *second)
{
    const struct indexed_die *a = first;
    const struct indexed_die *b = second;
    return COMPARE((uintptr_t)a->die.addr, (uintptr_t)b->die.addr);
}

static void visit_matches(die_index *index, const char *name, die_visitor *visit, void *data)
{
    size_t first = 0;
    size_t end = index->count;
    if (name && end) {
        uint64_t key = key_of(name);
        end = count_keys_up_to(index->items, index->count, sizeof *index->items, key);
        for (first = end; first && index->items[first - 1].key == key;)
            first--;
        /* In the order of the file, which sorting by key has lost. */
        qsort(index->items + first, end - first, sizeof *index->items, compare_entries);
    }
    for (size_t i = first; i < end; i++) {
        Dwarf_Die die = index->items[i].die;
        visit(data, &die);
    }
}

static void index_instances(die_index *index, Dwarf_Die *parent, int depth)
{
    DIE_EACH_CHILD (child, parent) {
        int tag = dwarf_tag(&child);
        bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
        if (tag == DW_TAG_subprogram && dwarf_hasattr(&child, DW_AT_declaration))
            continue;
        if (is_function &&
            (dwarf_hasattr(&child, DW_AT_low_pc) || dwarf_hasattr(&child, DW_AT_ranges) ||
             dwarf_hasattr(&child, DW_AT_entry_pc)))
            add(index, &child);
        if (depth < DIE_MAX_DEPTH && (is_function || tag == DW_TAG_lexical_block ||
                                      tag == DW_TAG_namespace || tag_is_aggregate(tag)))
            index_instances(index, &child, depth + 1);
    }
}

/* Only the units that may have the name are indexed, until so many names were sought that all may
 * as well be. */
void debug_each_instance(struct debug_info *info, const char *name, die_visitor *visit, void *data)
{
    if (!info->loaded.instances) {
        SCOPED_SIEVE sieve =
            sieve_for(info, SIEVE_ENTRIES, ++info->instance_searches <= MOST_SIEVED ? name : NULL);
        info->loaded.instances = true;
        VECTOR_EACH (unit, &info->units) {
            if (!(*unit)->loaded.instances && sieve_passes(&sieve, *unit)) {
                (*unit)->loaded.instances = true;
                index_instances(&info->instances, unit_die(*unit), 0);
            }
            info->loaded.instances &= (*unit)->loaded.instances;
        }
        sort_by_key(info->instances.items, info->instances.count, sizeof(struct indexed_die));
    }
    visit_matches(&info->instances, name, visit, data);
}

static bool is_global(Dwarf_Die *die, int tag)
{
    if (tag == DW_TAG_variable || tag == DW_TAG_enumerator || tag == DW_TAG_typedef ||
        tag == DW_TAG_base_type)
        return true;
    if (tag == DW_TAG_member)
        return dwarf_hasattr(die, DW_AT_const_value);
    return (tag_is_aggregate(tag) || tag == DW_TAG_enumeration_type) &&
           !dwarf_hasattr(die, DW_AT_declaration);
}

static void index_globals(die_index *index, Dwarf_Die *parent, int depth)
{
    DIE_EACH_CHILD (child, parent) {
        int tag = dwarf_tag(&child);
        if (is_global(&child, tag))
            add(index, &child);
        if (depth < DIE_MAX_DEPTH &&
            (tag == DW_TAG_namespace || tag == DW_TAG_enumeration_type || tag_is_aggregate(tag)))
            index_globals(index, &child, depth + 1);
    }
}

/* The units of a dwz file, and the type units beside a split one, are not among the object's. */
static void index_file(struct debug_info *info, Dwarf *dwarf)
{
    Dwarf_Die head;
    for (Dwarf_CU *cu = NULL; dwarf_get_units(dwarf, cu, &cu, NULL, NULL, &head, NULL) == 0;) {
        if (!head.cu)
            continue;
        Dwarf_Die *die = dwarf == info->dwarf ? unit_die(debug_unit_of(info, &head)) : &head;
        if (die->cu == head.cu)
            index_globals(&info->globals, die, 0);
        else
            index_file(info, dwarf_cu_getdwarf(die->cu));
    }
}

void debug_each_global(struct debug_info *info, const char *name, die_visitor *visit, void *data)
{
    if (!info->loaded.globals) {
        info->loaded.globals = true;
        index_file(info, info->dwarf);
        if (dwarf_getalt(info->dwarf))
            index_file(info, dwarf_getalt(info->dwarf));
        sort_by_key(info->globals.items, info->globals.count, sizeof(struct indexed_die));
    }
    visit_matches(&info->globals, name, visit, data);
}
