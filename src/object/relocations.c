#include "object/relocations.h"

#include "arch/elf.h"
#include "object/internal.h"

/* glibc's header has these from 2.36 on. */
#ifndef DT_RELR
#define DT_RELRSZ 35
#define DT_RELR 36
#endif

#define WORD sizeof(uint64_t)
#define BITMAP_WORDS 63

struct walk {
    struct object *object;
    uint64_t symbols; /* the address of the table, whose size is not stated */
    struct cursor names;
    relocation_visitor *visit;
    void *data;
};

static struct cursor table_at(const struct object *object, uint64_t address, uint64_t size)
{
    return address ? object_bytes_in(object, FILE_ADDRESS(address), size) : cursor_over(NULL, 0);
}

static struct cursor dynamic_table(const struct object *object, int64_t tag, int64_t size_tag)
{
    return table_at(object, object_dynamic_value(object, tag),
                    object_dynamic_value(object, size_tag));
}

static void resolve_symbol(const struct walk *walk, const Elf64_Rela *raw, struct relocation *out)
{
    Elf64_Sym symbol;
    if (!walk->symbols)
        return;
    struct cursor symbols = table_at(
        walk->object, walk->symbols + ELF64_R_SYM(raw->r_info) * sizeof symbol, sizeof symbol);
    const uint8_t *bytes = cursor_take(&symbols, sizeof symbol);
    if (!bytes)
        return;
    memcpy(&symbol, bytes, sizeof symbol);

    struct cursor names = walk->names;
    cursor_take(&names, symbol.st_name);
    const char *name = cursor_string(&names);
    out->symbol = *name ? name : NULL;
    out->is_undefined = symbol.st_shndx == SHN_UNDEF;
    unsigned type = ELF64_ST_TYPE(symbol.st_info);
    out->is_of_function = type == STT_FUNC || type == STT_GNU_IFUNC;
    out->is_of_data = !out->is_of_function && type != STT_NOTYPE;
    out->has_plt_address = out->is_undefined && out->is_of_function && symbol.st_value;
    out->thread_offset += symbol.st_value;
    out->has_target = symbol.st_shndx != SHN_UNDEF && symbol.st_shndx != SHN_ABS &&
                      ELF64_ST_TYPE(symbol.st_info) != STT_TLS;
    if (out->has_target)
        out->target.value = symbol.st_value + (uint64_t)raw->r_addend;
}

static void walk_explicit(const struct walk *walk, struct cursor table)
{
    Elf64_Rela raw;
    for (const uint8_t *bytes; (bytes = cursor_take(&table, sizeof raw));) {
        memcpy(&raw, bytes, sizeof raw);
        if (!raw.r_info)
            continue;
        struct relocation relocation = {
            .place = FILE_ADDRESS(raw.r_offset),
            .kind = arch_relocation_kind(ELF64_R_TYPE(raw.r_info)),
            .type = ELF64_R_TYPE(raw.r_info),
            .thread_offset = (uint64_t)raw.r_addend,
        };
        if (relocation.kind == RELOCATION_RELATIVE || relocation.kind == RELOCATION_IRELATIVE) {
            relocation.target.value = (uint64_t)raw.r_addend;
            relocation.has_target = true;
        } else if (ELF64_R_SYM(raw.r_info)) {
            resolve_symbol(walk, &raw, &relocation);
        }
        walk->visit(walk->data, &relocation);
    }
}

static void visit_packed(const struct walk *walk, uint64_t place)
{
    struct cursor bytes = object_bytes_at(walk->object, FILE_ADDRESS(place));
    struct relocation relocation = {.place = FILE_ADDRESS(place), .kind = RELOCATION_RELATIVE};
    relocation.target.value = cursor_u64(&bytes);
    relocation.has_target = !bytes.failed;
    walk->visit(walk->data, &relocation);
}

/* An even entry is a place; an odd one is a bitmap of the words that follow. */
static void walk_packed(const struct walk *walk, struct cursor table)
{
    for (uint64_t next = 0; cursor_left(&table) >= WORD;) {
        uint64_t entry = cursor_u64(&table);
        if (entry % 2 == 0) {
            visit_packed(walk, entry);
            next = entry + WORD;
            continue;
        }
        for (uint64_t bits = entry >> 1; bits; bits &= bits - 1)
            visit_packed(walk, next + WORD * (unsigned)__builtin_ctzll(bits));
        next += BITMAP_WORDS * WORD;
    }
}

/* A static program has no dynamic segment, but applies its own IFUNC relocations. */
static void walk_sections(const struct walk *walk)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(walk->object->file.elf, section));) {
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
            (header.sh_flags & SHF_ALLOC))
            walk_explicit(walk, table_at(walk->object, header.sh_addr, header.sh_size));
    }
}

void object_each_relocation(struct object *object, relocation_visitor *visit, void *data)
{
    if (!arch_is_native(&object->header))
        return;
    uint64_t symbols = object_dynamic_value(object, DT_SYMTAB);
    struct walk walk = {
        .object = object,
        .symbols = symbols,
        .names = dynamic_table(object, DT_STRTAB, DT_STRSZ),
        .visit = visit,
        .data = data,
    };
    if (!symbols) {
        walk_sections(&walk);
        return;
    }
    struct cursor general = dynamic_table(object, DT_RELA, DT_RELASZ);
    struct cursor slots = dynamic_table(object, DT_JMPREL, DT_PLTRELSZ);
    walk_explicit(&walk, general);
    /* Some linkers count the slots into the general table. */
    if (!cursor_left(&general) || slots.end != general.end)
        walk_explicit(&walk, slots);
    walk_packed(&walk, dynamic_table(object, DT_RELR, DT_RELRSZ));
}

bool object_mentions(const struct object *object, const char *prefix)
{
    struct cursor names = dynamic_table(object, DT_STRTAB, DT_STRSZ);
    while (cursor_left(&names))
        if (strncmp(cursor_string(&names), prefix, strlen(prefix)) == 0)
            return true;
    return false;
}

bool object_imports(struct object *object, const char *name)
{
    struct cursor names = dynamic_table(object, DT_STRTAB, DT_STRSZ);
    /* The linker lets a name be the end of a longer one, so the start is not looked at. */
    return cursor_left(&names) && memmem(names.at, cursor_left(&names), name, strlen(name) + 1) &&
           !object_find_symbol(object, name);
}
