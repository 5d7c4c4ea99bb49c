#include "source/kernel/system/kernel_symbols.h"

#include "arch/kernel.h"
#include "base/sort.h"
#include "source/kernel/system/settings.h"

#include <ctype.h>
#include <inttypes.h>

/* kallsyms gives no sizes, so past this an address is taken for code that it does not list. */
#define LONGEST_FUNCTION (256U << 10)

struct module_image {
    struct object *object; /* the file's; both are NULL without DWARF */
    struct code_file *file;
};

struct module_range {
    uint64_t start, size;
    const char *name;
};

struct kernel_symbols {
    struct catalog *catalog;
    char *path;
    const char *why_no_path;
    VECTOR(struct module_range) module_ranges;
    uint64_t text; /* where _text was when the events happened */
    bool loaded;
    struct buffer file; /* which the names point into */
    VECTOR(struct kernel_symbol) all;
    struct code_file *image;
    module_opener *open_module;
    struct map modules;        /* of struct module_image, by a hash of the name */
    struct map frame_lists[2]; /* by address: of return addresses, and of exact ones */
    struct pool pool;
};

struct kernel_symbols *kernel_symbols_new(struct catalog *catalog)
{
    struct kernel_symbols *symbols = NEW(struct kernel_symbols);
    symbols->catalog = catalog;
    symbols->path = text_copy(KALLSYMS_PATH);
    return symbols;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
    if (!symbols)
        return;
    if (symbols->image)
        code_file_free(symbols->image);
    MAP_EACH (entry, &symbols->modules) {
        const struct module_image *module = map_value_pointer(entry->value);
        if (module->file)
            code_file_free(module->file);
    }
    map_free(&symbols->modules);
    for (size_t i = 0; i < COUNT_OF(symbols->frame_lists); i++)
        map_free(&symbols->frame_lists[i]);
    VECTOR_FREE(&symbols->all);
    VECTOR_FREE(&symbols->module_ranges);
    buffer_free(&symbols->file);
    pool_free(&symbols->pool);
    free(symbols->path);
    free(symbols);
}

void kernel_symbols_use_file(struct kernel_symbols *symbols, const char *path, uint64_t text)
{
    free(symbols->path);
    symbols->path = path ? text_copy(path) : NULL;
    symbols->text = text;
}

void kernel_symbols_explain(struct kernel_symbols *symbols, const char *reason)
{
    symbols->why_no_path = reason;
}

void kernel_symbols_add_module(struct kernel_symbols *symbols, const char *name, uint64_t start,
                               uint64_t size)
{
    VECTOR_PUSH(&symbols->module_ranges,
                (struct module_range){start, size, pool_text(&symbols->pool, name, strlen(name))});
}

static const char *recorded_module_at(const struct kernel_symbols *symbols, uint64_t address)
{
    for (size_t i = symbols->module_ranges.count; i-- > 0;) {
        const struct module_range *range = &symbols->module_ranges.items[i];
        if (address - range->start < range->size)
            return range->name;
    }
    return NULL;
}

void kernel_symbols_use_images(struct kernel_symbols *symbols, struct object *vmlinux,
                               module_opener *open_module)
{
    symbols->open_module = open_module;
    symbols->image = code_file_new(symbols->catalog, KERNEL_OBJECT, vmlinux);
}

/* ADDRESS KIND NAME, and for a module's a tab and [MODULE]. */
static void add_line(struct kernel_symbols *symbols, char *line)
{
    char *rest;
    uint64_t address = strtoull(line, &rest, 16);
    if (rest[0] != ' ' || !rest[1] || rest[2] != ' ')
        return;
    unsigned char kind = (unsigned char)rest[1];
    rest += 3;
    const char *name = strsep(&rest, "\t");
    /* The padding before a function has a symbol of its own. */
    if (strncmp(name, "__pfx_", strlen("__pfx_")) == 0)
        return;
    const char *module = rest && *rest++ == '[' ? strsep(&rest, "]") : NULL;
    bool is_code = tolower(kind) == 't' || tolower(kind) == 'w';
    VECTOR_PUSH(&symbols->all,
                (struct kernel_symbol){address, name, module, is_code, isupper(kind)});
}

/* Of aliases the last is the one that is found: a global one, with the fewest underscores. */
static int compare_symbols(const void *left_item, const void *right_item)
{
    const struct kernel_symbol *left = left_item, *right = right_item;
    if (left->address != right->address)
        return COMPARE(left->address, right->address);
    if (left->is_global != right->is_global)
        return COMPARE(left->is_global, right->is_global);
    int order = COMPARE(strspn(right->name, "_"), strspn(left->name, "_"));
    if (!order)
        order = COMPARE(strlen(left->name), strlen(right->name));
    return order ? order : strcmp(right->name, left->name);
}

static const struct kernel_symbol *find_name(const struct kernel_symbols *symbols, const char *name)
{
    VECTOR_EACH (symbol, &symbols->all) {
        if (strcmp(symbol->name, name) == 0)
            return symbol;
    }
    return NULL;
}

static void move_to_recorded_text(struct kernel_symbols *symbols)
{
    const struct kernel_symbol *text = find_name(symbols, "_text");
    if (!text || !text->address)
        return;
    uint64_t shift = symbols->text ? symbols->text - text->address : 0;
    symbols->text = text->address + shift;
    /* In another boot the modules were somewhere else. */
    VECTOR_EACH (symbol, &symbols->all)
        symbol->address = shift && symbol->module ? 0 : symbol->address + shift;
}

static void load(struct kernel_symbols *symbols)
{
    if (symbols->loaded)
        return;
    symbols->loaded = true;
    if (!symbols->path || !buffer_read_file(&symbols->file, symbols->path))
        return;
    for (char *rest = buffer_string(&symbols->file), *line; (line = strsep(&rest, "\n"));)
        add_line(symbols, line);
    move_to_recorded_text(symbols);
    VECTOR_SORT(&symbols->all, compare_symbols);
}

const struct kernel_symbol *kernel_symbols_all(struct kernel_symbols *symbols, size_t *count)
{
    load(symbols);
    *count = symbols->all.count;
    return symbols->all.items;
}

const struct kernel_symbol *kernel_symbol_at(struct kernel_symbols *symbols, uint64_t address)
{
    size_t count;
    const struct kernel_symbol *all = kernel_symbols_all(symbols, &count);
    size_t before = count_keys_up_to(all, count, sizeof *all, address);
    const struct kernel_symbol *symbol = before ? &all[before - 1] : NULL;
    if (!symbol || !symbol->address || address - symbol->address >= LONGEST_FUNCTION)
        return NULL;
    /* Another module may have been loaded there since. */
    const char *module = recorded_module_at(symbols, address);
    return !module || (symbol->module && strcmp(symbol->module, module) == 0) ? symbol : NULL;
}

const struct kernel_symbol *kernel_symbol_named(struct kernel_symbols *symbols, const char *name)
{
    load(symbols);
    return find_name(symbols, name);
}

bool kernel_has_module(struct kernel_symbols *symbols, const char *module)
{
    load(symbols);
    VECTOR_EACH (symbol, &symbols->all) {
        if (symbol->module && strcmp(symbol->module, module) == 0)
            return true;
    }
    return false;
}

bool kernel_name_address(struct kernel_symbols *symbols, uint64_t address, struct buffer *name)
{
    const struct kernel_symbol *symbol = kernel_symbol_at(symbols, address);
    if (!symbol)
        return false;
    buffer_text(name, symbol->name);
    if (address != symbol->address)
        buffer_format(name, "+0x%" PRIx64, address - symbol->address);
    return true;
}

uint64_t kernel_symbols_slide(struct kernel_symbols *symbols)
{
    load(symbols);
    return symbols->text ? symbols->text - arch_kernel_text() : 0;
}

static void warn_if_nameless(struct kernel_symbols *symbols)
{
    if (symbols->all.count && VECTOR_LAST(&symbols->all)->address)
        return;
    catalog_warn(symbols->catalog, "kernel functions have no names: %s",
                 symbols->path ? "the kernel hides its addresses from this user (sysctl "
                                 "kernel.kptr_restrict=0 kernel.perf_event_paranoid=1)"
                               : symbols->why_no_path);
}

struct function_place kernel_function(struct kernel_symbols *symbols, uint64_t address)
{
    const struct kernel_symbol *symbol = kernel_symbol_at(symbols, address);
    if (!symbol)
        warn_if_nameless(symbols);
    const char *module = symbol ? symbol->module : recorded_module_at(symbols, address);
    if (module) {
        SCOPED_FREE char *name = text_format("[%s]", module);
        return (struct function_place){
            FILE_ADDRESS(symbol ? symbol->address : address),
            symbol ? catalog_string(symbols->catalog, symbol->name) : NULL,
            catalog_intern_object(symbols->catalog, name, NULL), .file = NULL};
    }
    return (struct function_place){
        FILE_ADDRESS(symbol ? symbol->address - kernel_symbols_slide(symbols) : address),
        symbol ? catalog_string(symbols->catalog, symbol->name) : NULL,
        catalog_intern_object(symbols->catalog, KERNEL_OBJECT, NULL), .file = NULL};
}

static const struct module_image *module_named(struct kernel_symbols *symbols, const char *name)
{
    uint64_t key = hash_bytes(name, strlen(name));
    struct module_image *module = map_get_pointer(&symbols->modules, key);
    if (module)
        return module;
    module = POOL_NEW(&symbols->pool, struct module_image);
    map_put_pointer(&symbols->modules, key, module);
    module->object = symbols->open_module(name);
    if (module->object)
        module->file = code_file_new(symbols->catalog, object_path(module->object), module->object);
    return module;
}

/* A module's sections are loaded apart, so a place in its file is found from its function's name.
 */
static const struct frame_list *module_frames(struct kernel_symbols *symbols,
                                              const struct kernel_symbol *symbol, uint64_t address,
                                              bool exact)
{
    const struct module_image *module = module_named(symbols, symbol->module);
    size_t count = 0;
    const struct symbol *all = module->object ? object_symbols(module->object, &count) : NULL;
    const struct symbol *found = NULL;
    for (size_t i = 0; i < count; i++) {
        if (strcmp(all[i].name, symbol->name) != 0)
            continue;
        if (found)
            return NULL;
        found = &all[i];
    }
    if (!found)
        return NULL;
    return code_file_frames(module->file,
                            FILE_ADDRESS(found->address.value + address - symbol->address), exact);
}

static struct frame_list *name_frames(struct kernel_symbols *symbols, uint64_t address, bool exact)
{
    const struct kernel_symbol *symbol = kernel_symbol_at(symbols, address - !exact);
    struct function_place place = kernel_function(symbols, address - !exact);
    bool in_image = symbol && !symbol->module;
    struct file_address where = {address - (in_image ? kernel_symbols_slide(symbols) : 0)};
    const struct frame_list *detailed = NULL;
    if (symbol && symbols->image)
        detailed = in_image ? code_file_frames(symbols->image, where, exact)
                            : module_frames(symbols, symbol, address, exact);

    uint32_t count = detailed ? detailed->count : 1;
    struct frame_list *list =
        pool_allocate(&symbols->pool, sizeof *list + count * sizeof(uint32_t));
    for (; list->count < count; list->count++) {
        struct frame frame = {0};
        if (detailed)
            frame = *catalog_frame(symbols->catalog, detailed->frames[list->count]);
        if (!list->count)
            frame.symbol = place.symbol;
        frame.address = where;
        frame.object = place.object;
        frame.flags |= FRAME_KERNEL;
        list->frames[list->count] = catalog_intern_frame(symbols->catalog, &frame);
    }
    return list;
}

const struct frame_list *kernel_frames(struct kernel_symbols *symbols, uint64_t address, bool exact)
{
    struct frame_list *list = map_get_pointer(&symbols->frame_lists[exact], address);
    if (!list) {
        list = name_frames(symbols, address, exact);
        map_put_pointer(&symbols->frame_lists[exact], address, list);
    }
    return list;
}

struct sonde_error *kernel_symbols_check(void)
{
    SCOPED_FILE FILE *symbols = fopen(KALLSYMS_PATH, "re");
    if (!symbols)
        return error_hint(error_from_errno("cannot read " KALLSYMS_PATH),
                          "The kernel needs CONFIG_KALLSYMS.");
    /* The first ones can be offsets of per-CPU data, and the very first is then truly zero. */
    char line[1024];
    for (int i = 0; i < 10 && fgets(line, sizeof line, symbols); i++) {
        if (strtoull(line, NULL, 16))
            return NULL;
    }
    return error_hint(error_new("the kernel hides its addresses from this user"),
                      "%s, or: sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1",
                      way_to("Add CAP_SYSLOG"));
}
