#include "arch/elf.h"

#define DWARF_RSP 7
#define RETURN_ADDRESS_SIZE 8

bool arch_is_native(const GElf_Ehdr *header)
{
    return header->e_machine == EM_X86_64 && header->e_ident[EI_CLASS] == ELFCLASS64;
}

enum relocation_kind arch_relocation_kind(uint32_t type)
{
    switch (type) {
    case R_X86_64_RELATIVE:
        return RELOCATION_RELATIVE;
    case R_X86_64_IRELATIVE:
        return RELOCATION_IRELATIVE;
    case R_X86_64_JUMP_SLOT:
    case R_X86_64_GLOB_DAT:
        return RELOCATION_SLOT;
    default:
        return RELOCATION_OTHER;
    }
}

bool arch_is_entry_cfa(unsigned column, int64_t offset)
{
    return column == DWARF_RSP && offset == RETURN_ADDRESS_SIZE;
}
