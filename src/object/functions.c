/* Merges function symbols and the entries of .eh_frame into one list. */
#include "arch/elf.h"
#include "arch/frame_inference.h"
#include "base/sort.h"
#include "object/internal.h"
#include "object/static_musl.h"

#define FUNCTION_ALIGNMENT 16

static const char *const plt_sections[] = {".plt", ".plt.got", ".plt.sec", ".iplt"};

struct range {
    uint64_t start;
    uint64_t size;
};

struct merge {
    struct object *object;
    const struct symbol *symbols;
    size_t symbol_count, next_symbol;
    struct range plts[COUNT_OF(plt_sections)];
};

/* glibc starts the entry of its signal return a byte early, for unwinders that look at pc - 1. */
static struct range code_of_fde(struct object *object, const struct fde_entry *entry)
{
    struct range range = {entry->address.value, entry->size};
    struct fde fde;
    if ((range.start + 1) % FUNCTION_ALIGNMENT == 0 && range.size > 1 &&
        eh_frame_read(object_eh_frame(object), entry, &fde) && fde.cie->is_signal_frame)
        return (struct range){range.start + 1, range.size - 1};
    return range;
}

static bool may_be_function(const struct merge *merge, uint64_t address)
{
    for (size_t i = 0; i < COUNT_OF(merge->plts); i++) {
        if (address - merge->plts[i].start < merge->plts[i].size)
            return false;
    }
    return object_is_code(merge->object, FILE_ADDRESS(address));
}

/* How much of its section, or else of its segment, lies at and after an address. */
static uint32_t room_after(const struct object *object, struct file_address address)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(object->file.elf, section));) {
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR) &&
            address.value - header.sh_addr < header.sh_size)
            return (uint32_t)MIN(header.sh_addr + header.sh_size - address.value, UINT32_MAX);
    }
    struct cursor bytes = object_bytes_at(object, address);
    return object->header.e_shnum ? 0 : (uint32_t)MIN(cursor_left(&bytes), UINT32_MAX);
}

/* A size of 0 stands for "up to the next one" until that one is known. */
static void append(struct merge *merge, struct function function, bool has_symbol)
{
    struct object *object = merge->object;
    if (!may_be_function(merge, function.address.value))
        return;
    if (object->functions.count) {
        struct function *last = VECTOR_LAST(&object->functions);
        uint64_t distance = function.address.value - last->address.value;
        if (!distance)
            return;
        if (distance < last->size) {
            /* Hand-written functions, such as clone, have several entries in .eh_frame. */
            if (!has_symbol)
                return;
            function.size = MAX(function.size, last->size - (uint32_t)distance);
            last->size = (uint32_t)distance;
        }
    }
    VECTOR_PUSH(&object->functions, function);
}

/* Takes the symbols at an address, if any, with the size of the FDE there, if any. */
static void merge_at(struct merge *merge, uint64_t address, uint32_t fde_size)
{
    struct function function = {FILE_ADDRESS(address), fde_size, NO_SYMBOL};
    const struct symbol *best = NULL;
    for (; merge->next_symbol < merge->symbol_count; merge->next_symbol++) {
        const struct symbol *symbol = &merge->symbols[merge->next_symbol];
        if (symbol->address.value != address)
            break;
        bool is_code = symbol->kind == SYMBOL_FUNCTION || symbol->kind == SYMBOL_IFUNC ||
                       (symbol->kind == SYMBOL_LABEL && fde_size);
        if (is_code && !best)
            best = symbol;
    }
    if (best && best->size)
        function.size = best->size;
    if (best && best->kind != SYMBOL_IFUNC)
        function.symbol = (uint32_t)(best - merge->symbols);
    if (best || fde_size)
        append(merge, function, best && best->kind != SYMBOL_LABEL);
}

static void merge_symbols_before(struct merge *merge, uint64_t end)
{
    while (merge->next_symbol < merge->symbol_count &&
           merge->symbols[merge->next_symbol].address.value < end)
        merge_at(merge, merge->symbols[merge->next_symbol].address.value, 0);
}

static void give_missing_sizes(struct object *object)
{
    struct function *functions = object->functions.items;
    size_t count = object->functions.count;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        struct function function = functions[i];
        if (!function.size) {
            uint64_t next = i + 1 < count ? functions[i + 1].address.value : UINT64_MAX;
            uint32_t room = room_after(object, function.address);
            function.size = (uint32_t)MIN(room, next - function.address.value);
        }
        if (function.size)
            functions[kept++] = function;
    }
    object->functions.count = kept;
}

struct discovery {
    struct object *object;
    struct range text;
    VECTOR(struct function) found;
};

static void note_target(void *data, struct file_address from, struct file_address to, bool is_jump)
{
    struct discovery *discovery = data;
    if (to.value - discovery->text.start < discovery->text.size &&
        !object_function_at(discovery->object, to) &&
        (!is_jump || object_function_at(discovery->object, from)))
        VECTOR_PUSH(&discovery->found, (struct function){to, 0, NO_SYMBOL});
}

/*
 * musl has no unwind tables, so once it is stripped only calls and jumps show its inner functions,
 * malloc's among them. It keeps no data in its code, which cannot be said of just any object.
 */
static void discover_musls_functions(struct object *object)
{
    GElf_Shdr text;
    if (!strstr(object->path, "musl") || !object_find_symbol(object, "__freadahead") ||
        !arch_is_native(&object->header) || !object_section(object, ".text", &text))
        return;
    struct discovery discovery = {object, {text.sh_addr, text.sh_size}, {0}};
    struct cursor bytes = object_bytes_at(object, FILE_ADDRESS(text.sh_addr));
    arch_each_code_target(cursor_part(&bytes, text.sh_size), FILE_ADDRESS(text.sh_addr),
                          note_target, &discovery);
    sort_by_key(discovery.found.items, discovery.found.count, sizeof(struct function));
    VECTOR_EACH (function, &discovery.found) {
        if (function == discovery.found.items ||
            function[-1].address.value != function->address.value)
            VECTOR_PUSH(&object->functions, *function);
    }
    VECTOR_FREE(&discovery.found);
    sort_by_key(object->functions.items, object->functions.count, sizeof(struct function));
    give_missing_sizes(object);
}

static void load_functions(struct object *object)
{
    struct merge merge = {.object = object};
    merge.symbols = object_symbols(object, &merge.symbol_count);
    for (size_t i = 0; i < COUNT_OF(plt_sections); i++) {
        GElf_Shdr header;
        if (object_section(object, plt_sections[i], &header))
            merge.plts[i] = (struct range){header.sh_addr, header.sh_size};
    }
    VECTOR_EACH (entry, &object_eh_frame(object)->entries) {
        struct range code = code_of_fde(object, entry);
        merge_symbols_before(&merge, code.start);
        merge_at(&merge, code.start, (uint32_t)code.size);
    }
    merge_symbols_before(&merge, UINT64_MAX);
    give_missing_sizes(object);
    object->loaded.functions = true;
    discover_musls_functions(object);
    discover_static_musls_functions(object);
}

const struct function *object_functions(struct object *object, size_t *count)
{
    if (!object->loaded.functions)
        load_functions(object);
    *count = object->functions.count;
    return object->functions.items;
}

const struct function *object_function_at(struct object *object, struct file_address address)
{
    size_t count;
    const struct function *functions = object_functions(object, &count);
    /* Millions of symbols are looked up in the order of their addresses. */
    size_t before = object->latest_function + 2;
    if (before > count || functions[before - 1].address.value != address.value)
        before = count_keys_up_to(functions, count, sizeof *functions, address.value);
    if (!before)
        return NULL;
    object->latest_function = before - 1;
    const struct function *function = &functions[before - 1];
    return address.value - function->address.value < function->size ? function : NULL;
}

const char *object_function_name(struct object *object, const struct function *function)
{
    return function->symbol == NO_SYMBOL ? NULL : object->symbols.items[function->symbol].name;
}
