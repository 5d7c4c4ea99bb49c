#include "arch/elf.h"

#include <Zydis/Zydis.h>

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
    return column == UNWIND_SP && offset == UNWIND_WORD;
}

struct cursor arch_signal_return_code(void)
{
    /* mov $SYS_rt_sigreturn, %rax; syscall */
    static const uint8_t code[] = {0x48, 0xc7, 0xc0, 0x0f, 0x00, 0x00, 0x00, 0x0f, 0x05};
    return cursor_over(code, sizeof code);
}

struct cursor arch_restart_signature(void)
{
    static const uint8_t bytes[] = {0x53, 0x30, 0x05, 0x53};
    return cursor_over(bytes, sizeof bytes);
}

/* Before its jump, an entry of mold's puts its number in r11. */
static bool is_preamble(const ZydisDecodedInstruction *instruction)
{
    enum {
        MOVE_TO_R11 = 0xbb
    };
    return instruction->mnemonic == ZYDIS_MNEMONIC_ENDBR64 ||
           (instruction->mnemonic == ZYDIS_MNEMONIC_MOV && instruction->opcode == MOVE_TO_R11 &&
            instruction->raw.rex.B);
}

bool arch_plt_slot(struct cursor code, struct file_address entry, struct file_address *out)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecodedInstruction instruction;
    do {
        if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code.at, cursor_left(&code),
                                                        &instruction)))
            return false;
        cursor_take(&code, instruction.length);
        entry.value += instruction.length;
    } while (is_preamble(&instruction));
    out->value = entry.value + (uint64_t)instruction.raw.disp.value;
    return instruction.mnemonic == ZYDIS_MNEMONIC_JMP && instruction.raw.disp.size;
}
