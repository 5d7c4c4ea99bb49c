#include "unwind/code_file.h"

#include "arch/elf.h"
#include "base/demangle.h"
#include "base/sort.h"
#include "languages/machine.h"
#include "languages/python/python.h"
#include "unwind/source_index.h"
#include "unwind/table.h"

#define DEFAULT_PLT_ENTRY_SIZE 16

struct code_file {
    struct catalog *catalog;
    struct object *object;
    const char *path;
    uint32_t id; /* given on first use, so that a recording lists only the objects it needs */
    struct unwind_table *table;
    struct source_index *source;
    struct map frame_lists; /* by address, with STACK_EXACT */
    struct map slot_names;  /* by the address of a slot in the GOT */
    bool slots_named;
    bool is_rebuilt;
    const char *refusal; /* the latest that was warned of */
    struct python_object python;
    bool knows_of_python;
    struct pool pool;
};

struct code_file *code_file_new(struct catalog *catalog, const char *path, struct object *object)
{
    struct code_file *file = NEW(struct code_file);
    file->catalog = catalog;
    file->object = object;
    file->path = catalog_string(catalog, path);
    if (object)
        object_keep_symbols(object);
    return file;
}

void code_file_set_rebuilt(struct code_file *file)
{
    file->is_rebuilt = true;
}

void code_file_free(struct code_file *file)
{
    source_index_free(file->source);
    object_close(file->object);
    free(file->table);
    map_free(&file->frame_lists);
    map_free(&file->slot_names);
    pool_free(&file->pool);
    free(file);
}

const char *code_file_path(const struct code_file *file)
{
    return file->path;
}

struct object *code_file_object(const struct code_file *file)
{
    return file->object;
}

bool code_file_has_python(struct code_file *file)
{
    if (file->object && !file->knows_of_python)
        file->python = python_find(file->object);
    file->knows_of_python = true;
    return file->python.interpreter.runtime;
}

struct unwind_rule code_file_rule(struct code_file *file, struct file_address address)
{
    if (!file->object)
        return unwind_rule_by_frame_pointer();
    if (!file->table)
        file->table = unwind_table_compile(file->object);
    return unwind_table_find(file->table, address.value);
}

static uint32_t catalog_id(struct code_file *file)
{
    if (file->id)
        return file->id;
    struct object *object = file->object;
    if (!object && file->path[0] == '/')
        catalog_warn(file->catalog, "%s is unreadable, gone or replaced, so its code has no names",
                     file->path);
    if (object && file->is_rebuilt && !object_debug_elf(object))
        catalog_warn(
            file->catalog,
            "%s is unreadable, gone or replaced, so only its exported functions have names",
            file->path);
    if (!code_file_has_python(file) && file->python.refusal &&
        file->catalog->view != SONDE_FRAMES_NATIVE)
        catalog_warn(file->catalog, "the Python in %s has only native frames: %s", file->path,
                     file->python.refusal);
    file->id =
        catalog_intern_object(file->catalog, file->path, object ? object_build_id(object) : NULL);
    return file->id;
}

/* Symbols and DWARF are read on first use, so any lookup may be the one to find them unusable. */
static void warn_of_refusal(struct code_file *file)
{
    const char *refusal = file->object ? object_debug_refusal(file->object) : NULL;
    if (refusal && refusal != file->refusal)
        catalog_warn(file->catalog, "%s", refusal);
    file->refusal = refusal;
}

static void name_slot(void *data, const struct relocation *relocation)
{
    struct code_file *file = data;
    const char *name = relocation->kind == RELOCATION_SLOT ? relocation->symbol : NULL;
    if (relocation->kind == RELOCATION_IRELATIVE) {
        size_t count;
        const struct symbol *symbols = object_symbols(file->object, &count);
        size_t at = count_keys_up_to(symbols, count, sizeof *symbols, relocation->target.value);
        for (; at && symbols[at - 1].address.value == relocation->target.value; at--)
            name = symbols[at - 1].kind == SYMBOL_IFUNC ? symbols[at - 1].name : name;
    }
    if (name)
        map_put_pointer(&file->slot_names, relocation->place.value, name);
}

static void name_plt_entry(struct code_file *file, struct function_place *place)
{
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got"};
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        GElf_Shdr header;
        if (!object_section(file->object, sections[i], &header) ||
            place->address.value - header.sh_addr >= header.sh_size)
            continue;
        uint64_t size = header.sh_entsize ? header.sh_entsize : DEFAULT_PLT_ENTRY_SIZE;
        place->address.value -= (place->address.value - header.sh_addr) % size;
        if (!file->slots_named)
            object_each_relocation(file->object, name_slot, file);
        file->slots_named = true;

        struct file_address slot;
        if (!arch_plt_slot(object_bytes_in(file->object, place->address, size), place->address,
                           &slot))
            return;
        const char *name = map_get_pointer(&file->slot_names, slot.value);
        SCOPED_BUFFER scratch = {0};
        SCOPED_FREE char *text = name ? text_format("%s@plt", demangle(name, &scratch)) : NULL;
        place->symbol = catalog_string(file->catalog, text);
    }
}

struct function_place code_file_function(struct code_file *file, struct file_address address)
{
    struct function_place place = {.address = address, .object = catalog_id(file)};
    if (!file->object)
        return place;
    const struct function *function = object_function_at(file->object, address);
    if (function) {
        place.address = function->address;
        place.symbol = catalog_string(file->catalog, object_function_name(file->object, function));
    } else {
        name_plt_entry(file, &place);
    }
    warn_of_refusal(file);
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

static const struct frame_list *name_frames(struct code_file *file, struct file_address address,
                                            bool exact)
{
    struct file_address within = FILE_ADDRESS(address.value - !exact);
    struct function_place function = code_file_function(file, within);
    size_t count = 1;
    const struct source_place *places = &(struct source_place){0};
    SCOPED_FREE char *home = NULL;
    if (file->object && !file->source)
        file->source = source_index_new(file->object);
    if (file->source) {
        const char *borrowed = source_index_find(file->source, function.address, &count)->file;
        home = borrowed ? text_copy(borrowed) : NULL;
        places = source_index_find(file->source, within, &count);
    }
    bool is_abroad = home && places->file && strcmp(home, places->file) != 0;
    warn_of_refusal(file);

    struct frame_list *list = pool_allocate(&file->pool, sizeof *list + count * sizeof(uint32_t));
    list->count = (uint32_t)count;
    for (size_t i = 0; i < count; i++) {
        struct frame frame = {
            .address = address,
            .symbol = i ? places[i].function : best_name(function.symbol, places[i].function),
            .file = places[i].file,
            .line = places[i].line,
            .object = function.object,
            .flags = i           ? FRAME_INLINED
                     : is_abroad ? 0
                                 : FRAME_AT_HOME,
        };
        if (python_owns_function(&file->python, function.symbol) ||
            language_find_machine(file->path))
            frame.flags |= FRAME_OF_INTERPRETER;
        list->frames[i] = catalog_intern_frame(file->catalog, &frame);
    }
    return list;
}

const struct frame_list *code_file_frames(struct code_file *file, struct file_address address,
                                          bool exact)
{
    uint64_t key = exact ? address.value | STACK_EXACT : address.value;
    const struct frame_list *list = map_get_pointer(&file->frame_lists, key);
    if (!list) {
        list = name_frames(file, address, exact);
        map_put_pointer(&file->frame_lists, key, list);
    }
    return list;
}
