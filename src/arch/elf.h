/* The numbers in an ELF file whose meaning depends on the CPU. */
#ifndef ARCH_ELF_H
#define ARCH_ELF_H

#include "object/relocations.h"

/* Whether the file is for the CPU and word size that sonde was built for. */
bool arch_is_native(const GElf_Ehdr *header);

enum relocation_kind arch_relocation_kind(uint32_t type);

/* Whether a DWARF register plus an offset is the CFA at a function's first instruction. */
bool arch_is_entry_cfa(unsigned column, int64_t offset);

#endif
