#include "arch/disassemble.h"

#include <Zydis/Zydis.h>
#include <elf.h>

bool arch_can_disassemble(unsigned machine)
{
    return machine == EM_X86_64 || machine == EM_386;
}

static void set_up_formatter(ZydisFormatter *formatter, bool in_intel_syntax)
{
    static const struct {
        ZydisFormatterProperty property;
        ZyanUPointer value;
    } settings[] = {
        {ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE},
        {ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE},
        {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED},
    };
    ZydisFormatterInit(formatter,
                       in_intel_syntax ? ZYDIS_FORMATTER_STYLE_INTEL : ZYDIS_FORMATTER_STYLE_ATT);
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        ZydisFormatterSetProperty(formatter, settings[i].property, settings[i].value);
}

static uint64_t target_of(const ZydisDecodedInstruction *head, const ZydisDecodedOperand *operands,
                          uint64_t address)
{
    for (const ZydisDecodedOperand *operand = operands;
         operand < operands + head->operand_count_visible; operand++) {
        bool is_relative = operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE
                               ? operand->imm.is_relative
                               : operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                                     operand->mem.base == ZYDIS_REGISTER_RIP;
        ZyanU64 target;
        if (is_relative && ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(head, operand, address, &target)))
            return target;
    }
    return 0;
}

/* Zydis has its own names for some conditions, such as jnle for what compilers write as jg. */
static void append_mnemonic(struct buffer *out, const char *name)
{
    static const char *const starts[] = {"j", "set", "cmov"};
    static const char *const conditions[][2] = {{"z", "e"},   {"nz", "ne"}, {"nbe", "a"},
                                                {"nb", "ae"}, {"nl", "ge"}, {"nle", "g"}};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        size_t length = strlen(starts[i]);
        for (size_t k = 0; strncmp(name, starts[i], length) == 0 && k < COUNT_OF(conditions); k++) {
            if (strcmp(name + length, conditions[k][0]) == 0) {
                buffer_format(out, "%s%s", starts[i], conditions[k][1]);
                return;
            }
        }
    }
    buffer_text(out, name);
}

static char size_letter(const ZydisDecodedOperand *operand)
{
    return (char)(operand->size == 8    ? 'b'
                  : operand->size == 16 ? 'w'
                  : operand->size == 32 ? 'l'
                                        : 'q');
}

/* Rewrites Zydis's text where it differs from what other tools print in a way that could mislead.
 */
static void append_as_usual(struct buffer *out, const char *text,
                            const ZydisDecodedInstruction *head,
                            const ZydisDecodedOperand *operands, bool in_intel_syntax)
{
    const char *name = ZydisMnemonicGetString(head->mnemonic), *start = strstr(text, name);
    if (!start) {
        buffer_text(out, text);
        return;
    }
    const char *rest = start + strlen(name), *space = strchrnul(rest, ' ');
    bool extends = head->mnemonic == ZYDIS_MNEMONIC_MOVZX ||
                   head->mnemonic == ZYDIS_MNEMONIC_MOVSX ||
                   head->mnemonic == ZYDIS_MNEMONIC_MOVSXD;
    buffer_append(out, text, (size_t)(start - text));
    if (extends && !in_intel_syntax) {
        buffer_format(out, "%.4s%c%c%s", name, size_letter(&operands[1]), size_letter(&operands[0]),
                      space);
        return;
    }
    append_mnemonic(out, name);
    /* A vector instruction's name has its size already, unless it converts an integer. */
    if (strstr(space, "mm") && !strstr(name, "cvt"))
        rest = space;
    buffer_append(out, rest, (size_t)(space - rest));
    bool is_indirect =
        (head->mnemonic == ZYDIS_MNEMONIC_CALL || head->mnemonic == ZYDIS_MNEMONIC_JMP) &&
        operands[0].type != ZYDIS_OPERAND_TYPE_IMMEDIATE;
    if (*space)
        buffer_format(out, " %s%s", is_indirect && !in_intel_syntax ? "*" : "", space + 1);
}

struct disassembled arch_disassemble(struct buffer *out, struct cursor code, uint64_t address,
                                     bool is_narrow, bool in_intel_syntax)
{
    ZydisDecoder decoder;
    ZydisFormatter formatter;
    ZydisDecodedInstruction head;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    char text[256];
    ZydisDecoderInit(&decoder,
                     is_narrow ? ZYDIS_MACHINE_MODE_LEGACY_32 : ZYDIS_MACHINE_MODE_LONG_64,
                     is_narrow ? ZYDIS_STACK_WIDTH_32 : ZYDIS_STACK_WIDTH_64);
    set_up_formatter(&formatter, in_intel_syntax);
    if (ZYAN_FAILED(
            ZydisDecoderDecodeFull(&decoder, code.at, cursor_left(&code), &head, operands)) ||
        ZYAN_FAILED(ZydisFormatterFormatInstruction(&formatter, &head, operands,
                                                    head.operand_count_visible, text, sizeof text,
                                                    address, NULL))) {
        buffer_format(out, ".byte 0x%02x", *code.at);
        return (struct disassembled){.length = 1};
    }
    append_as_usual(out, text, &head, operands, in_intel_syntax);
    return (struct disassembled){head.length, target_of(&head, operands, address)};
}
