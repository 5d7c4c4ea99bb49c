#include "object/dwarf/sieve.h"

#include "object/dwarf/internal.h"
#include "object/internal.h"

#define MOST_OFFSETS 64

/* libdw has already expanded it, if it was compressed. */
static struct cursor section_bytes(const struct debug_info *info, const char *name)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_find_section(dwarf_getelf(info->dwarf), name, &header);
    const Elf_Data *data =
        section && !(header.sh_flags & SHF_COMPRESSED) ? elf_getdata(section, NULL) : NULL;
    return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}

static const uint8_t *find_bytes(struct cursor in, const void *bytes, size_t size)
{
    return cursor_left(&in) ? memmem(in.at, cursor_left(&in), bytes, size) : NULL;
}

/* A linker merges a string with the end of a longer one, so a path may start at any byte before. */
static void add_offsets(struct sieve *sieve, struct cursor strings)
{
    struct cursor rest = strings;
    for (const uint8_t *at; (at = find_bytes(rest, sieve->name, strlen(sieve->name) + 1));
         rest.at = at + 1) {
        const uint8_t *start = at;
        do
            VECTOR_PUSH(&sieve->offsets, (uint32_t)(start - strings.at));
        while (sieve->kind == SIEVE_FILES && start-- > strings.at && *start);
    }
}

struct sieve sieve_for(struct debug_info *info, enum sieve_kind kind, const char *name)
{
    struct sieve sieve = {
        kind, name,
        .section = section_bytes(info, kind == SIEVE_FILES ? ".debug_line" : ".debug_info")};
    if (name) {
        add_offsets(&sieve, section_bytes(info, ".debug_line_str"));
        add_offsets(&sieve, section_bytes(info, ".debug_str"));
    }
    if (!cursor_left(&sieve.section) || dwarf_getalt(info->dwarf) ||
        (kind == SIEVE_ENTRIES && sieve.offsets.count > MOST_OFFSETS))
        sieve.name = NULL;
    return sieve;
}

/* Whether every name that its entries have, or inherit, is in its own bytes or pointed to by them.
 */
static bool stands_alone(struct unit *unit)
{
    if (!language_is_c(dwarf_srclang(&unit->head)))
        return false;
    size_t size;
    Dwarf_Abbrev *abbreviation;
    for (Dwarf_Off at = 0;
         (abbreviation = dwarf_getabbrev(&unit->head, at, &size)) != DWARF_END_ABBREV; at += size) {
        unsigned name, form;
        for (size_t i = 0; dwarf_getabbrevattr(abbreviation, i, &name, &form, NULL) == 0; i++) {
            if (form == DW_FORM_ref_addr || form == DW_FORM_indirect ||
                (name == DW_AT_name && form != DW_FORM_strp && form != DW_FORM_string &&
                 form != DW_FORM_line_strp))
                return false;
        }
        if (!abbreviation)
            return false;
    }
    return true;
}

/* Those that hold its names; failed if they cannot be told. */
static struct cursor bytes_of(const struct sieve *sieve, struct unit *unit)
{
    struct cursor rest = sieve->section;
    Dwarf_Attribute attribute;
    Dwarf_Word offset = dwarf_dieoffset(&unit->head) - dwarf_cuoffset(&unit->head);
    if (sieve->kind == SIEVE_FILES
            ? dwarf_formudata(dwarf_attr(&unit->head, DW_AT_stmt_list, &attribute), &offset) != 0
            : !stands_alone(unit))
        cursor_fail(&rest);
    cursor_take(&rest, offset);
    /* The 64-bit format has a length here that no section has, so it fails too. */
    struct cursor whole = cursor_part(&rest, cursor_u32(&rest));
    if (sieve->kind == SIEVE_ENTRIES)
        return whole;
    cursor_take(&whole, cursor_u16(&whole) >= 5 ? 2 : 0);
    return cursor_part(&whole, cursor_u32(&whole));
}

bool sieve_passes(const struct sieve *sieve, struct unit *unit)
{
    if (!sieve->name || unit->is_skeleton || unit->head.cu != unit->die.cu)
        return true;
    struct cursor bytes = bytes_of(sieve, unit);
    if (bytes.failed || find_bytes(bytes, sieve->name, strlen(sieve->name) + 1))
        return true;
    VECTOR_EACH (offset, &sieve->offsets) {
        if (find_bytes(bytes, offset, sizeof *offset))
            return true;
    }
    return false;
}

void sieve_free(struct sieve *sieve)
{
    VECTOR_FREE(&sieve->offsets);
}
