/*
 * Writes to argv[2] an object file of argv[1] functions, which is far quicker than assembling them.
 * Function N is named fN, lies 16 * N bytes after `functions`, and adds N to its argument.
 */
#include <elf.h>
#include <string.h>

#include "check.h"

enum {
    NOTHING,
    TEXT,
    SYMBOLS,
    NAMES,
    STACK_NOTE,
    SECTION_COUNT
};

static const char fixed_names[] = "\0.text\0.symtab\0.strtab\0.note.GNU-stack\0functions";
enum {
    TEXT_NAME = 1,
    SYMBOLS_NAME = 7,
    NAMES_NAME = 15,
    STACK_NAME = 23,
    FUNCTIONS_NAME = 39
};

static FILE *out;

#define WRITE(value) CHECK(fwrite(&(value), sizeof(value), 1, out) == 1)

static void write_text(unsigned count)
{
    /* lea N(%rdi), %eax; ret; and padding */
    unsigned char code[16] = {0x8d, 0x87, 0, 0, 0, 0, 0xc3, 0x66, 0x0f, 0x1f, 0x84};
    for (unsigned i = 0; i < count; i++) {
        memcpy(code + 2, &i, sizeof(i));
        WRITE(code);
    }
}

static void write_symbols(unsigned count)
{
    Elf64_Sym symbol = {0};
    WRITE(symbol);
    symbol = (Elf64_Sym){sizeof(fixed_names), STT_FUNC, .st_shndx = TEXT, .st_size = 7};
    for (unsigned i = 0; i < count; i++, symbol.st_value += 16) {
        WRITE(symbol);
        symbol.st_name += snprintf(NULL, 0, "f%u", i) + 1;
    }
    symbol = (Elf64_Sym){FUNCTIONS_NAME, ELF64_ST_INFO(STB_GLOBAL, STT_NOTYPE), .st_shndx = TEXT};
    WRITE(symbol);
}

static void write_names(unsigned count)
{
    WRITE(fixed_names);
    for (unsigned i = 0; i < count; i++)
        fprintf(out, "f%u%c", i, 0);
}

static void add_section(Elf64_Shdr *section, void (*write)(unsigned), unsigned count)
{
    section->sh_offset = ftell(out);
    write(count);
    section->sh_size = ftell(out) - section->sh_offset;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3 && (out = fopen(argv[2], "w")));
    unsigned count = atoi(argv[1]);
    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_REL,
        .e_machine = EM_X86_64,
        .e_version = EV_CURRENT,
        .e_shoff = sizeof(header),
        .e_ehsize = sizeof(header),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = SECTION_COUNT,
        .e_shstrndx = NAMES,
    };
    Elf64_Shdr sections[SECTION_COUNT] = {
        [TEXT] = {TEXT_NAME, SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, .sh_addralign = 16},
        [SYMBOLS] = {SYMBOLS_NAME, SHT_SYMTAB, .sh_link = NAMES, .sh_info = count + 1,
                     .sh_addralign = 8, .sh_entsize = sizeof(Elf64_Sym)},
        [NAMES] = {NAMES_NAME, SHT_STRTAB},
        [STACK_NOTE] = {STACK_NAME, SHT_PROGBITS},
    };
    CHECK(fseek(out, sizeof(header) + sizeof(sections), SEEK_SET) == 0);
    add_section(&sections[TEXT], write_text, count);
    add_section(&sections[SYMBOLS], write_symbols, count);
    add_section(&sections[NAMES], write_names, count);
    rewind(out);
    WRITE(header);
    WRITE(sections);
    return fclose(out) != 0;
}
