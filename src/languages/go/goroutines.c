/* The runtime's list of all goroutines. */
#include "arch/instruction.h"
#include "base/map.h"
#include "languages/go/go.h"
#include "object/go/module.h"

/*
 * Without its symbol, the list is known by the function that appends to it: it is the only variable
 * there that holds pointers and has three words, as a slice does.
 */
static struct file_address find_appended_slice(struct object *object)
{
    const struct go_module *module = object_go_module(object);
    const struct symbol *appender = object_find_symbol(object, "runtime.allgadd");
    if (!module || !appender)
        return FILE_ADDRESS(0);
    SCOPED(map_free) struct map used = {0};
    struct decoder decoder = {0};
    struct cursor code = object_bytes_in(object, appender->address, appender->size);
    for (uint64_t at = appender->address.value; cursor_left(&code);) {
        struct instruction step = instruction_decode(&decoder, code.at, cursor_left(&code));
        uint64_t address =
            step.reference == REFERENCE_MEMORY ? instruction_reference(step, code.at, at) : 0;
        if (address >= module->zeroed_data.start && address < module->zeroed_data.end)
            map_put(&used, address, true);
        at += step.length;
        cursor_take(&code, MAX(step.length, 1));
    }
    VECTOR_FREE(&decoder.entries);
    uint64_t slice = 0;
    unsigned count = 0;
    MAP_EACH (entry, &used) {
        if (map_get(&used, entry->key + sizeof(uint64_t)) &&
            map_get(&used, entry->key + 2 * sizeof(uint64_t))) {
            slice = entry->key;
            count++;
        }
    }
    return FILE_ADDRESS(count == 1 ? slice : 0);
}

struct file_address go_find_goroutines(struct object *object)
{
    const struct symbol *symbol = object_find_symbol(object, "runtime.allgs");
    return symbol ? symbol->address : find_appended_slice(object);
}

/* `runtime.allgs` is a slice of pointers to goroutines, each of which starts with its stack's
 * bounds. */
bool go_list_stacks(struct process_reader reader, struct live_address list, size_t most,
                    task_stack_list *out)
{
    struct {
        struct live_address items;
        uint64_t count;
    } all;
    if (!reader.read(reader.data, list, &all, sizeof all) || !all.count || all.count > most)
        return false;
    SCOPED_FREE struct live_address *goroutines = NEW_ARRAY(struct live_address, all.count);
    if (!reader.read(reader.data, all.items, goroutines, all.count * sizeof *goroutines))
        return false;
    for (size_t i = 0; i < all.count; i++) {
        struct task_stack stack = {0};
        if (goroutines[i].value && !reader.read(reader.data, goroutines[i], &stack, sizeof stack))
            return false;
        VECTOR_PUSH(out, stack);
    }
    return true;
}
