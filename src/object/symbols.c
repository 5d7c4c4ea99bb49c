#include "base/map.h"
#include "base/sort.h"
#include "object/go_module.h"
#include "object/internal.h"

/* A version that only programs linked long ago are bound to. */
#define VERSION_HIDDEN 0x8000

struct symbol_table {
    struct cursor symbols;
    struct cursor names;
    struct cursor versions; /* perhaps empty */
    bool dynamic;
};

static bool classify(const GElf_Sym *symbol, uint8_t *kind)
{
    switch (GELF_ST_TYPE(symbol->st_info)) {
    case STT_FUNC:
        *kind = SYMBOL_FUNCTION;
        break;
    case STT_GNU_IFUNC:
        *kind = SYMBOL_IFUNC;
        break;
    case STT_OBJECT:
        *kind = SYMBOL_DATA;
        break;
    case STT_TLS:
        *kind = SYMBOL_TLS;
        break;
    case STT_NOTYPE:
        *kind = SYMBOL_LABEL;
        break;
    default:
        return false;
    }
    return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS &&
           symbol->st_shndx != SHN_COMMON;
}

/* NULL for an empty or damaged one. */
static const char *name_without_version(struct object *object, struct cursor names, size_t offset)
{
    if (offset >= cursor_left(&names))
        return NULL;
    const char *name = (const char *)names.at + offset;
    size_t length = (size_t)(strchrnul(name, '@') - name);
    if (!length)
        return NULL;
    return name[length] ? pool_text(&object->pool, name, length) : name;
}

static bool read_symbol(const struct object *object, struct cursor *table, GElf_Sym *out)
{
    bool is_wide = object->header.e_ident[EI_CLASS] == ELFCLASS64;
    Elf32_Sym narrow;
    const uint8_t *bytes = cursor_take(table, is_wide ? sizeof *out : sizeof narrow);
    if (bytes && is_wide) {
        memcpy(out, bytes, sizeof *out);
    } else if (bytes) {
        memcpy(&narrow, bytes, sizeof narrow);
        *out = (GElf_Sym){narrow.st_name,  narrow.st_info,  narrow.st_other,
                          narrow.st_shndx, narrow.st_value, narrow.st_size};
    }
    return bytes;
}

static void add_table(struct object *object, struct symbol_table table)
{
    if (!cursor_left(&table.names) || table.names.end[-1])
        return;

    VECTOR_RESERVE(&object->symbols, cursor_left(&table.symbols) / sizeof(GElf_Sym));
    for (GElf_Sym raw; read_symbol(object, &table.symbols, &raw);) {
        bool is_hidden = cursor_number(&table.versions, sizeof(GElf_Versym)) & VERSION_HIDDEN;
        VECTOR_RESERVE(&object->symbols, 1);
        struct symbol *symbol = &object->symbols.items[object->symbols.count];
        if (!classify(&raw, &symbol->kind))
            continue;
        symbol->address = FILE_ADDRESS(raw.st_value);
        symbol->size = (uint32_t)MIN(raw.st_size, UINT32_MAX);
        symbol->global = GELF_ST_BIND(raw.st_info) != STB_LOCAL;
        symbol->weak = GELF_ST_BIND(raw.st_info) == STB_WEAK;
        symbol->name = name_without_version(object, table.names, raw.st_name);
        symbol->exported = table.dynamic && symbol->global && !is_hidden;
        if (symbol->name)
            object->symbols.count++;
    }
}

static struct cursor section_of_type(const struct elf_file *file, GElf_Word type, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (gelf_getshdr(section, header) && header->sh_type == type)
            return elf_file_bytes(file, header->sh_offset, header->sh_size);
    }
    return cursor_over(NULL, 0);
}

static struct symbol_table find_table(const struct elf_file *file, GElf_Word type)
{
    GElf_Shdr header;
    struct symbol_table table = {section_of_type(file, type, &header),
                                 .dynamic = type == SHT_DYNSYM};
    if (!cursor_left(&table.symbols) ||
        !gelf_getshdr(elf_getscn(file->elf, header.sh_link), &header))
        return table;
    table.names = elf_file_bytes(file, header.sh_offset, header.sh_size);
    if (table.dynamic)
        table.versions = section_of_type(file, SHT_GNU_versym, &header);
    return table;
}

static bool add_section(struct object *object, const struct elf_file *file, GElf_Word type)
{
    struct symbol_table table = find_table(file, type);
    add_table(object, table);
    if (!table.dynamic)
        elf_file_forget(file, table.symbols);
    return cursor_left(&table.symbols);
}

void object_keep_symbols(struct object *object)
{
    if (object->file.is_from_package)
        return;
    find_table(&object->file, SHT_DYNSYM);
    if (!find_table(&object->file, SHT_SYMTAB).symbols.at)
        object_go_module(object);
}

/* Only the hash tables say how many symbols the loader has. */
static uint64_t count_loader_symbols(const struct object *object)
{
    uint64_t address = object_dynamic_value(object, DT_HASH);
    if (address) {
        struct cursor table = object_bytes_at(object, FILE_ADDRESS(address));
        cursor_take(&table, sizeof(uint32_t));
        return cursor_u32(&table);
    }
    address = object_dynamic_value(object, DT_GNU_HASH);
    if (!address)
        return 0;
    struct cursor table = object_bytes_at(object, FILE_ADDRESS(address));
    uint32_t buckets = cursor_u32(&table);
    uint32_t first = cursor_u32(&table);
    uint32_t filter_words = cursor_u32(&table);
    cursor_take(&table, sizeof(uint32_t));
    cursor_take(&table, gelf_fsize(object->file.elf, ELF_T_ADDR, filter_words, EV_CURRENT));

    uint64_t last = 0;
    for (uint32_t i = 0; i < buckets && !table.failed; i++) {
        uint32_t chain = cursor_u32(&table);
        last = MAX(last, chain);
    }
    if (last < first)
        return 0;
    cursor_take(&table, (last - first) * sizeof(uint32_t));
    while (!(cursor_u32(&table) & 1) && !table.failed)
        last++;
    return last + 1;
}

static struct cursor loader_table(const struct object *object, int64_t tag, Elf_Type type,
                                  uint64_t count)
{
    uint64_t address = object_dynamic_value(object, tag);
    size_t size = gelf_fsize(object->file.elf, type, count, EV_CURRENT);
    return address ? object_bytes_in(object, FILE_ADDRESS(address), size) : cursor_over(NULL, 0);
}

/* For a file whose section headers were stripped. */
static void add_loader_symbols(struct object *object)
{
    uint64_t count = count_loader_symbols(object);
    uint64_t names_size = object_dynamic_value(object, DT_STRSZ);
    add_table(object, (struct symbol_table){
                          .symbols = loader_table(object, DT_SYMTAB, ELF_T_SYM, count),
                          .names = loader_table(object, DT_STRTAB, ELF_T_BYTE, names_size),
                          .versions = loader_table(object, DT_VERSYM, ELF_T_HALF, count),
                          .dynamic = true,
                      });
}

static int compare_names(const void *first, const void *second)
{
    const struct symbol *a = first;
    const struct symbol *b = second;
    return a->kind != b->kind ? COMPARE(a->kind, b->kind) : strcmp(a->name, b->name);
}

static int compare_aliases(const void *first, const void *second)
{
    const struct symbol *a = first;
    const struct symbol *b = second;
    const int orders[] = {
        COMPARE(a->kind, b->kind),           COMPARE(!a->size, !b->size),
        COMPARE(!a->global, !b->global),     COMPARE(strspn(a->name, "_"), strspn(b->name, "_")),
        COMPARE(!a->exported, !b->exported), COMPARE(strlen(a->name), strlen(b->name)),
    };
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        if (orders[i])
            return orders[i];
    }
    return strcmp(a->name, b->name);
}

/* Merges what two tables both define, and puts the best name first. Returns how many remain. */
static size_t order_aliases(struct symbol *aliases, size_t count)
{
    if (count == 1)
        return 1;
    qsort(aliases, count, sizeof *aliases, compare_names);
    size_t kept = 1;
    for (size_t i = 1; i < count; i++) {
        struct symbol *last = &aliases[kept - 1];
        if (compare_names(last, &aliases[i]) == 0) {
            last->global |= aliases[i].global;
            last->exported |= aliases[i].exported;
        } else {
            aliases[kept++] = aliases[i];
        }
    }
    qsort(aliases, kept, sizeof *aliases, compare_aliases);
    return kept;
}

static void add_embedded_symbols(struct object *object)
{
    GElf_Shdr header;
    if (elf_file_open_embedded(&object->file, &object->embedded_file))
        add_section(object, &object->embedded_file, SHT_SYMTAB);
    else if (object_section(object, ".gnu_debugdata", &header))
        object->refusal = pool_format(
            &object->pool, "the symbols in .gnu_debugdata of %s are damaged", object->path);
}

static void load_symbols(struct object *object)
{
    if (!add_section(object, &object->file, SHT_DYNSYM))
        add_loader_symbols(object);
    /* A partial strip leaves a table, but the debug file has the whole one. */
    if (!object_debug_elf(object) || !add_section(object, &object->debug_file, SHT_SYMTAB)) {
        if (!add_section(object, &object->file, SHT_SYMTAB))
            object_add_go_symbols(object);
        add_embedded_symbols(object);
    }

    struct symbol *symbols = object->symbols.items;
    size_t count = object->symbols.count;
    sort_by_key(symbols, count, sizeof *symbols);
    size_t kept = 0;
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && symbols[end].address.value == symbols[start].address.value)
            end++;
        size_t distinct = order_aliases(symbols + start, end - start);
        for (size_t i = 0; i < distinct; i++)
            symbols[kept++] = symbols[start + i];
    }
    object->symbols.count = kept;
}

const struct symbol *object_symbols(struct object *object, size_t *count)
{
    if (!object->loaded.symbols)
        load_symbols(object);
    object->loaded.symbols = true;
    *count = object->symbols.count;
    return object->symbols.items;
}

static uint32_t *name_slot(const struct object *object, const char *name)
{
    size_t mask = object->name_slot_count - 1;
    size_t at = hash_bytes(name, strlen(name)) & mask;
    while (object->name_slots[at] &&
           strcmp(object->symbols.items[object->name_slots[at] - 1].name, name) != 0)
        at = (at + 1) & mask;
    return &object->name_slots[at];
}

static int visibility(const struct symbol *symbol)
{
    return symbol->exported + symbol->global;
}

static void index_names(struct object *object)
{
    size_t count;
    const struct symbol *symbols = object_symbols(object, &count);
    object->name_slot_count = 2;
    while (object->name_slot_count < 2 * count)
        object->name_slot_count *= 2;
    object->name_slots = NEW_ARRAY(uint32_t, object->name_slot_count);
    for (size_t i = 0; i < count; i++) {
        uint32_t *slot = name_slot(object, symbols[i].name);
        if (!*slot || visibility(&symbols[i]) > visibility(&symbols[*slot - 1]))
            *slot = (uint32_t)i + 1;
    }
}

static const struct symbol *search_symbols(struct object *object, const char *name)
{
    size_t count;
    const struct symbol *symbols = object_symbols(object, &count);
    const struct symbol *best = NULL;
    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++)
        if (symbol->name[0] == name[0] && strcmp(symbol->name, name) == 0 &&
            (!best || visibility(symbol) > visibility(best)))
            best = symbol;
    return best;
}

const struct symbol *object_find_symbol(struct object *object, const char *name)
{
    /* The index costs as much as a few dozen searches, and most objects see only a few. */
    enum {
        SEARCHES_WITHOUT_INDEX = 16
    };
    if (!object->name_slots && object->name_searches++ < SEARCHES_WITHOUT_INDEX)
        return search_symbols(object, name);
    if (!object->name_slots)
        index_names(object);
    uint32_t found = *name_slot(object, name);
    return found ? &object->symbols.items[found - 1] : NULL;
}

bool object_is_loader(struct object *object)
{
    if (object_is_executable(object) || object_names_interpreter(object))
        return false;
    const struct symbol *announcer = object_find_symbol(object, "_dl_debug_state");
    return announcer && announcer->exported;
}
