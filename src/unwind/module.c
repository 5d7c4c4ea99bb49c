#include "unwind/module.h"

#include "arch/elf.h"
#include "base/demangle.h"
#include "base/sort.h"
#include "unwind/source_index.h"
#include "unwind/table.h"

#define DEFAULT_PLT_ENTRY_SIZE 16

struct module {
    struct catalog *catalog;
    struct object *object;
    const char *path;
    uint32_t id; /* given on first use, so that a recording lists only the objects it needs */
    struct unwind_table *table;
    struct source_index *source;
    struct map frame_lists; /* by address, with STACK_EXACT */
    struct map slot_names;  /* by the address of a slot in the GOT */
    bool slots_named;
    struct pool pool;
};

struct module *module_new(struct catalog *catalog, const char *path, struct object *object)
{
    struct module *module = NEW(struct module);
    module->catalog = catalog;
    module->object = object;
    module->path = catalog_string(catalog, path);
    return module;
}

void module_free(struct module *module)
{
    source_index_free(module->source);
    object_close(module->object);
    free(module->table);
    map_free(&module->frame_lists);
    map_free(&module->slot_names);
    pool_free(&module->pool);
    free(module);
}

struct object *module_object(const struct module *module)
{
    return module->object;
}

struct unwind_rule module_rule(struct module *module, struct file_address address)
{
    if (!module->object)
        return unwind_rule_by_frame_pointer();
    if (!module->table)
        module->table = unwind_table_compile(module->object);
    return unwind_table_find(module->table, address.value);
}

static uint32_t catalog_id(struct module *module)
{
    if (module->id)
        return module->id;
    struct object *object = module->object;
    if (!object && module->path[0] == '/')
        catalog_warn(module->catalog,
                     "%s is unreadable, gone or replaced, so its code has no names", module->path);
    if (object && object_refused_debug_file(object))
        catalog_warn(module->catalog, "%s is not used: it is of another build than %s",
                     object_refused_debug_file(object), module->path);
    module->id = catalog_intern_object(module->catalog, module->path,
                                       object ? object_build_id(object) : NULL);
    return module->id;
}

static void name_slot(void *data, const struct relocation *relocation)
{
    struct module *module = data;
    const char *name = relocation->kind == RELOCATION_SLOT ? relocation->symbol : NULL;
    if (relocation->kind == RELOCATION_IRELATIVE) {
        size_t count;
        const struct symbol *symbols = object_symbols(module->object, &count);
        size_t at = count_keys_up_to(symbols, count, sizeof *symbols, relocation->target.value);
        for (; at && symbols[at - 1].address.value == relocation->target.value; at--)
            name = symbols[at - 1].kind == SYMBOL_IFUNC ? symbols[at - 1].name : name;
    }
    if (name)
        map_put_pointer(&module->slot_names, relocation->place.value, name);
}

static void name_plt_entry(struct module *module, struct function_place *place)
{
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got"};
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        GElf_Shdr header;
        if (!object_section(module->object, sections[i], &header) ||
            place->address.value - header.sh_addr >= header.sh_size)
            continue;
        uint64_t size = header.sh_entsize ? header.sh_entsize : DEFAULT_PLT_ENTRY_SIZE;
        place->address.value -= (place->address.value - header.sh_addr) % size;
        if (!module->slots_named)
            object_each_relocation(module->object, name_slot, module);
        module->slots_named = true;

        struct file_address slot;
        if (!arch_plt_slot(object_bytes_at(module->object, place->address), place->address, &slot))
            return;
        const char *name = map_get_pointer(&module->slot_names, slot.value);
        SCOPED_BUFFER scratch = {0};
        SCOPED_FREE char *text = name ? text_format("%s@plt", demangle(name, &scratch)) : NULL;
        place->symbol = catalog_string(module->catalog, text);
    }
}

struct function_place module_function(struct module *module, struct file_address address)
{
    struct function_place place = {.address = address, .object = catalog_id(module)};
    if (!module->object)
        return place;
    const struct function *function = object_function_at(module->object, address);
    if (function) {
        place.address = function->address;
        place.symbol =
            catalog_string(module->catalog, object_function_name(module->object, function));
    } else {
        name_plt_entry(module, &place);
    }
    return place;
}

/* The symbol is the name that users call; DWARF's is better only for a part or a clone. */
static const char *best_name(const char *symbol, const char *described)
{
    if (!symbol || !described)
        return symbol ? symbol : described;
    size_t length = strlen(described);
    return strncmp(symbol, described, length) == 0 && symbol[length] == '.' ? described : symbol;
}

static const struct frame_list *name_frames(struct module *module, struct file_address address,
                                            bool exact)
{
    struct file_address within = FILE_ADDRESS(address.value - !exact);
    struct function_place function = module_function(module, within);
    size_t count = 1;
    const struct source_place *places = &(struct source_place){0};
    if (module->object && !module->source)
        module->source = source_index_new(module->object);
    if (module->source)
        places = source_index_find(module->source, within, &count);

    struct frame_list *list = pool_allocate(&module->pool, sizeof *list + count * sizeof(uint32_t));
    list->count = (uint32_t)count;
    for (size_t i = 0; i < count; i++) {
        struct frame frame = {
            .address = address,
            .symbol = i ? places[i].function : best_name(function.symbol, places[i].function),
            .file = places[i].file,
            .line = places[i].line,
            .object = function.object,
            .flags = i ? FRAME_INLINED : 0,
        };
        list->frames[i] = catalog_intern_frame(module->catalog, &frame);
    }
    return list;
}

const struct frame_list *module_frames(struct module *module, struct file_address address,
                                       bool exact)
{
    uint64_t key = exact ? address.value | STACK_EXACT : address.value;
    const struct frame_list *list = map_get_pointer(&module->frame_lists, key);
    if (!list) {
        list = name_frames(module, address, exact);
        map_put_pointer(&module->frame_lists, key, list);
    }
    return list;
}
