/* The numbers in an ELF file whose meaning depends on the CPU. */
#ifndef ARCH_ELF_H
#define ARCH_ELF_H

#include "arch/unwind.h"
#include "object/cfi.h"
#include "object/relocations.h"

/* Whether the file is for the CPU and word size that sonde was built for. */
bool arch_is_native(const GElf_Ehdr *header);

enum relocation_kind arch_relocation_kind(uint32_t type);

/* Whether a DWARF register plus an offset is the CFA at a function's first instruction. */
bool arch_is_entry_cfa(unsigned column, int64_t offset);

/* The rule for the current row; of the kind UNWIND_UNKNOWN if none can say what it says. */
struct unwind_rule arch_unwind_rule(const struct cfi_rows *rows);

/* The instructions to which a signal handler returns, which some C libraries give no table. */
struct cursor arch_signal_return_code(void);

/* What glibc has the kernel expect just before the abort handler of a restartable sequence. */
struct cursor arch_restart_signature(void);

/* The slot that the PLT entry in `code` jumps through; false if it is no such entry. */
bool arch_plt_slot(struct cursor code, struct file_address entry, struct file_address *out);

#endif
