#include "source/kernel/images/btf.h"
#include "source/kernel/images/images.h"

/* For the last function before a gap, since kallsyms has no sizes. */
#define LONGEST_SIZE (64U << 10)
#define AMBIGUOUS UINT64_MAX

struct functions {
    VECTOR(struct symbol) all;
    struct map by_name; /* an index plus one, or AMBIGUOUS */
};

static uint64_t key_of(const char *module, const char *name)
{
    return hash_bytes(name, strlen(name)) +
           (module ? hash_number(hash_bytes(module, strlen(module))) : 0);
}

static const struct symbol *find_function(void *data, const char *module, const char *name)
{
    const struct functions *functions = data;
    uint64_t found = map_get(&functions->by_name, key_of(module, name));
    return found && found != AMBIGUOUS ? &functions->all.items[found - 1] : NULL;
}

static uint32_t size_of(const struct kernel_symbol *symbol, const struct kernel_symbol *end)
{
    const struct kernel_symbol *next = symbol;
    while (next < end && next->address == symbol->address)
        next++;
    return next < end ? (uint32_t)MIN(next->address - symbol->address, LONGEST_SIZE) : 1;
}

struct sonde_error *kernel_running_open(struct kernel_symbols *symbols, const char *module,
                                        bool with_types, struct object **out)
{
    size_t count;
    const struct kernel_symbol *all = kernel_symbols_all(symbols, &count), *end = all + count;
    if (!count)
        return kernel_symbols_check();
    /* Where the addresses are hidden, the names can still be listed and probed. */
    bool hidden = !end[-1].address;
    uint64_t slide = kernel_symbols_slide(symbols);

    struct image_builder builder = {0};
    struct functions functions = {0};
    for (const struct kernel_symbol *each = all; each < end; each++) {
        /* The lowest are offsets of per-CPU data. */
        if (!hidden && each->address <= UINT32_MAX)
            continue;
        if (module && (!each->module || strcmp(each->module, module) != 0))
            continue;
        struct symbol symbol = {
            .address = {hidden ? (uint64_t)(each - all + 1) * LONGEST_SIZE : each->address - slide},
            .name = each->name,
            .size = hidden ? LONGEST_SIZE : size_of(each, end),
            .kind = each->is_code ? SYMBOL_FUNCTION : SYMBOL_DATA,
            .global = each->is_global,
        };
        /* Its size would be a guess, and is what a value is read by. */
        if (!each->is_code)
            symbol.size = 0;
        image_add_symbol(&builder, &symbol);
        if (!with_types || !each->is_code)
            continue;
        VECTOR_PUSH(&functions.all, symbol);
        uint64_t key = key_of(each->module, each->name);
        map_put(&functions.by_name, key,
                map_get(&functions.by_name, key) ? AMBIGUOUS : functions.all.count);
    }
    if (with_types)
        btf_describe(&builder, find_function, &functions);
    VECTOR_FREE(&functions.all);
    map_free(&functions.by_name);
    return image_finish(&builder, KERNEL_OBJECT, out);
}
