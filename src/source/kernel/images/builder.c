#include "source/kernel/images/builder.h"

#include "arch/kernel.h"

enum {
    SECTION_TEXT = 1,
    SECTION_SYMBOLS,
    SECTION_NAMES,
    FIXED_SECTIONS
};

struct headers {
    Elf64_Ehdr file;
    Elf64_Phdr code;
};

static void start(struct image_builder *builder)
{
    if (builder->file.size)
        return;
    buffer_append(&builder->file, &(struct headers){0}, sizeof(struct headers));
    buffer_append(&builder->symbols, &(Elf64_Sym){0}, sizeof(Elf64_Sym));
    buffer_byte(&builder->names, 0);
    VECTOR_EXTEND(&builder->sections, FIXED_SECTIONS);
    builder->code_start = UINT64_MAX;
}

static uint32_t add_name(struct image_builder *builder, const char *name)
{
    size_t offset = builder->names.size;
    buffer_append(&builder->names, name, strlen(name) + 1);
    return (uint32_t)offset;
}

void image_add_symbol(struct image_builder *builder, const struct symbol *symbol)
{
    start(builder);
    bool is_code = symbol->kind == SYMBOL_FUNCTION;
    Elf64_Sym entry = {
        .st_name = add_name(builder, symbol->name),
        .st_info =
            ELF64_ST_INFO(symbol->global ? STB_GLOBAL : STB_LOCAL, is_code ? STT_FUNC : STT_OBJECT),
        .st_shndx = SECTION_TEXT,
        .st_value = symbol->address.value,
        .st_size = symbol->size,
    };
    buffer_append(&builder->symbols, &entry, sizeof entry);
    if (is_code) {
        builder->code_start = MIN(builder->code_start, entry.st_value);
        builder->code_end = MAX(builder->code_end, entry.st_value + entry.st_size);
    }
}

/* Returns where the bytes are in the file. */
static uint64_t add_bytes(struct image_builder *builder, const void *data, size_t size)
{
    while (builder->file.size % sizeof(uint64_t))
        buffer_byte(&builder->file, 0);
    buffer_append(&builder->file, data, size);
    return builder->file.size - size;
}

static Elf64_Shdr section_of(struct image_builder *builder, uint32_t name, uint32_t type,
                             const void *data, size_t size)
{
    return (Elf64_Shdr){.sh_name = name,
                        .sh_type = type,
                        .sh_offset = add_bytes(builder, data, size),
                        .sh_size = size,
                        .sh_addralign = 1};
}

void image_add_section(struct image_builder *builder, const char *name, const void *data,
                       size_t size)
{
    start(builder);
    VECTOR_PUSH(&builder->sections,
                section_of(builder, add_name(builder, name), SHT_PROGBITS, data, size));
}

static void add_fixed_sections(struct image_builder *builder, const Elf64_Phdr *code)
{
    Elf64_Shdr *sections = builder->sections.items;
    sections[SECTION_TEXT] = (Elf64_Shdr){.sh_name = add_name(builder, ".text"),
                                          .sh_type = SHT_NOBITS,
                                          .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                                          .sh_addr = code->p_vaddr,
                                          .sh_size = code->p_memsz};
    sections[SECTION_SYMBOLS] = section_of(builder, add_name(builder, ".symtab"), SHT_SYMTAB,
                                           builder->symbols.data, builder->symbols.size);
    sections[SECTION_SYMBOLS].sh_link = SECTION_NAMES;
    sections[SECTION_SYMBOLS].sh_entsize = sizeof(Elf64_Sym);
    uint32_t name = add_name(builder, ".strtab");
    sections[SECTION_NAMES] =
        section_of(builder, name, SHT_STRTAB, builder->names.data, builder->names.size);
}

struct sonde_error *image_finish(struct image_builder *builder, const char *name,
                                 struct object **out)
{
    start(builder);
    uint64_t code_start = MIN(builder->code_start, builder->code_end);
    struct headers headers = {.code = {.p_type = PT_LOAD,
                                       .p_flags = PF_R | PF_X,
                                       .p_vaddr = code_start,
                                       .p_memsz = builder->code_end - code_start}};
    add_fixed_sections(builder, &headers.code);
    headers.file = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_EXEC,
        .e_machine = arch_elf_machine(),
        .e_version = EV_CURRENT,
        .e_phoff = offsetof(struct headers, code),
        .e_shoff = add_bytes(builder, builder->sections.items,
                             builder->sections.count * sizeof(Elf64_Shdr)),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = 1,
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = (uint16_t)builder->sections.count,
        .e_shstrndx = SECTION_NAMES,
    };
    memcpy(builder->file.data, &headers, sizeof headers);

    struct sonde_error *error =
        object_open_image(builder->file.data, builder->file.size, name, out);
    buffer_free(&builder->file);
    buffer_free(&builder->symbols);
    buffer_free(&builder->names);
    VECTOR_FREE(&builder->sections);
    return error;
}
