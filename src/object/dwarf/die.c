#include "object/dwarf/die.h"

enum {
    MAX_LINKS = 8
};

bool die_reference(Dwarf_Die *die, unsigned name, Dwarf_Die *out)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), out) != NULL;
}

uint64_t die_number(Dwarf_Die *die, unsigned name, uint64_t otherwise)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value) ? otherwise : value;
}

bool die_flag(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    bool value;
    return dwarf_formflag(dwarf_attr_integrate(die, name, &attribute), &value) == 0 && value;
}

const char *die_text(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static bool follow(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Die target;
    if (!dwarf_formref_die(dwarf_attr(die, name, &attribute), &target))
        return false;
    *die = target;
    return true;
}

Dwarf_Die die_origin(Dwarf_Die *die)
{
    Dwarf_Die origin = *die;
    for (int links = 0; links < MAX_LINKS && follow(&origin, DW_AT_abstract_origin);)
        links++;
    return origin;
}

int die_language(Dwarf_Die *die)
{
    Dwarf_Die origin = die_origin(die);
    Dwarf_Die unit;
    int language = dwarf_diecu(&origin, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
    /* The units that dwz makes have no language. */
    return language < 0 && dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : language;
}

bool language_is_c(int language)
{
    enum {
        LANGUAGE_C17 = 0x2c
    };
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11 || language == LANGUAGE_C17;
}

bool die_is_c_family(Dwarf_Die *die)
{
    int language = die_language(die);
    enum {
        LANGUAGE_CPP17 = 0x2a,
        LANGUAGE_CPP20 = 0x2b
    };
    static const int others[] = {
        DW_LANG_C_plus_plus,    DW_LANG_C_plus_plus_03, DW_LANG_C_plus_plus_11,
        DW_LANG_C_plus_plus_14, LANGUAGE_CPP17,         LANGUAGE_CPP20,
        DW_LANG_ObjC,           DW_LANG_ObjC_plus_plus, DW_LANG_Mips_Assembler,
    };
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (language == others[i])
            return true;
    return language_is_c(language);
}

bool tag_is_aggregate(int tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/* Entries have no link to their parent, but children lie in order after it. */
static bool step_towards(Dwarf_Die *from, const Dwarf_Die *target)
{
    Dwarf_Die parent = *from;
    bool found = false;
    DIE_EACH_CHILD (child, &parent) {
        if ((const char *)child.addr > (const char *)target->addr)
            break;
        *from = child;
        found = true;
    }
    return found && from->addr != target->addr;
}

const char *die_qualified_name(Dwarf_Die *die, struct buffer *out)
{
    Dwarf_Die declaration = die_origin(die);
    follow(&declaration, DW_AT_specification);
    out->size = 0;
    Dwarf_Die outer;
    bool has_scopes =
        !language_is_c(die_language(die)) && dwarf_diecu(&declaration, &outer, NULL, NULL);
    while (has_scopes && step_towards(&outer, &declaration)) {
        int tag = dwarf_tag(&outer);
        bool qualifies = tag == DW_TAG_namespace || tag_is_aggregate(tag) ||
                         (tag == DW_TAG_enumeration_type && die_flag(&outer, DW_AT_enum_class));
        if (qualifies && dwarf_diename(&outer))
            buffer_format(out, "%s::", dwarf_diename(&outer));
    }
    const char *name = dwarf_diename(die);
    buffer_text(out, name ? name : "");
    return buffer_string(out);
}

const char *die_symbol_name(Dwarf_Die *die, struct buffer *scratch)
{
    const char *name = die_text(die, DW_AT_linkage_name);
    if (!name)
        name = die_text(die, DW_AT_MIPS_linkage_name);
    /* In C it is an assembler name, such as glibc's __GI_ aliases, which nobody would ask for. */
    return name && name[0] == '_' && (name[1] == 'Z' || name[1] == 'R')
               ? name
               : die_qualified_name(die, scratch);
}

Dwarf_Attribute *attribute_as_expression(Dwarf_Attribute *attribute)
{
    /* A length below this is the same byte in either form. */
    const unsigned longest = 0x80;
    Dwarf_Block block;
    if (attribute && attribute->form == DW_FORM_block1 && dwarf_formblock(attribute, &block) == 0 &&
        block.length < longest)
        attribute->form = DW_FORM_exprloc;
    return attribute;
}

uint64_t die_entry(Dwarf_Die *die)
{
    Dwarf_Addr base;
    Dwarf_Addr start;
    Dwarf_Addr end;
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    if (dwarf_formaddr(dwarf_attr(die, DW_AT_entry_pc, &attribute), &start) == 0)
        return start;
    if (dwarf_lowpc(die, &start) != 0 && dwarf_ranges(die, 0, &base, &start, &end) <= 0)
        return 0;
    /* A constant counts from the start of the first range. */
    bool has_offset = dwarf_formudata(dwarf_attr(die, DW_AT_entry_pc, &attribute), &offset) == 0;
    return has_offset ? start + offset : start;
}
