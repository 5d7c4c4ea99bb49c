/* Which objects a process has loaded, and in what order its loader searches them. */
#include "source/probes/tracer/tracer.h"

#include <errno.h>
#include <link.h>

enum {
    MOST_LIBRARIES = 65536
};

static bool is_still_mapped(const struct module *module, const struct process_maps *maps)
{
    const struct process_mapping *mapping = process_maps_find(maps, module->range.start);
    return mapping && (mapping->inode == module->binary->inode || module->is_main);
}

/* The mappings of an undumpable process cannot be read, but its memory can, if it is open. */
void process_drop_unpatched(struct process *process)
{
    for (size_t i = process->image->modules.count; process->memory.fd >= 0 && i-- > 0;) {
        const struct patching *patching = process->image->modules.items[i]->patching;
        if (patching && !patching_is_in_memory(patching, &process->memory))
            process_drop_module(process, i, NULL);
    }
}

void process_drop_module(struct process *process, size_t index, range_list *orphans)
{
    const struct module *module = process->image->modules.items[index];
    /* The process may never have had the arenas of a broken one. */
    const struct patching *patching = module->broken ? NULL : module->patching;
    for (size_t i = 0; orphans && patching && i < patching->arenas.count; i++) {
        const struct arena *arena = &patching->arenas.items[i];
        VECTOR_PUSH(orphans,
                    (struct memory_range){arena->start, {arena->start.value + arena->size}});
    }
    image_remove(process->image, index);
}

void process_drop_unloaded(struct process *process, const struct process_maps *maps,
                           range_list *orphans)
{
    process_drop_stale_copies(process, maps, orphans);
    for (size_t i = process->image->modules.count; i-- > 0;)
        if (!is_still_mapped(process->image->modules.items[i], maps))
            process_drop_module(process, i, orphans);
}

/* V8 maps a part of its code again, amid anonymous memory that could pass for the rest. */
static bool is_whole(const struct binary *binary, uint64_t bias, const struct process_maps *maps)
{
    const struct process_mapping *first = process_maps_find(maps, binary_range(binary, bias).start);
    return first && first->inode == binary->inode;
}

static void add_loaded(struct tracer *tracer, struct process *process, pid_t tid,
                       const struct process_maps *maps)
{
    struct live_address entry = {proc_auxiliary(tid, AT_ENTRY)};
    struct live_address loader = {proc_auxiliary(tid, AT_BASE)};
    /* Later mappings have lower addresses, as a rule. */
    for (size_t i = maps->mappings.count; i-- > 0;) {
        const struct process_mapping *mapping = &maps->mappings.items[i];
        if (!mapping->executable || mapping->shared ||
            (!mapping->inode && strcmp(mapping->path, "[vdso]") != 0) ||
            image_module_at(process->image, mapping->range.start) != NO_MODULE)
            continue;
        struct binary *binary;
        uint64_t bias;
        struct sonde_error *error =
            binaries_find(&tracer->binaries, tid, &process->memory, maps, mapping, &binary);
        if (error)
            catalog_warn(tracer->setup->catalog, "%s, so nothing in it is probed",
                         sonde_error_message(error));
        sonde_error_free(error);
        if (!binary || !binary_find_bias(binary, maps, mapping, &bias) ||
            !is_whole(binary, bias, maps))
            continue;
        struct module *module = image_add(process->image, binary, bias);
        module->is_main = range_holds(module->range, entry);
        module->is_loader = loader.value && range_holds(module->range, loader);
    }
}

static bool read_loader_state(const struct process *process, struct r_debug *out)
{
    VECTOR_EACH (item, &process->image->modules) {
        const struct module *module = *item;
        if (!module->is_loader && !(module->is_main && process->is_static))
            continue;
        const struct symbol *symbol = object_find_symbol(module->binary->object, "_r_debug");
        return symbol &&
               memory_read(&process->memory, address_to_live(symbol->address, module->bias), out,
                           sizeof *out);
    }
    return false;
}

bool process_loader_is_settled(const struct process *process)
{
    struct r_debug state;
    return !read_loader_state(process, &state) || state.r_state == RT_CONSISTENT;
}

static void move_to(struct image *image, size_t index, size_t *next)
{
    if (index != NO_MODULE && index >= *next)
        image_move(image, index, (*next)++);
}

/* The executable, the libraries as glibc lists them, the rest, and last the loader and the vDSO. */
static void put_in_order(struct process *process)
{
    struct image *image = process->image;
    size_t next = 0;
    for (size_t i = 0; i < image->modules.count; i++)
        if (image->modules.items[i]->is_main)
            move_to(image, i, &next);
    struct r_debug state;
    struct link_map entry = {.l_next = read_loader_state(process, &state) ? state.r_map : NULL};
    for (unsigned i = 0; entry.l_next && i < MOST_LIBRARIES; i++) {
        if (!memory_read(&process->memory, LIVE_ADDRESS((uintptr_t)entry.l_next), &entry,
                         sizeof entry))
            break;
        move_to(image, image_module_at(image, LIVE_ADDRESS((uintptr_t)entry.l_ld)), &next);
    }
    for (int last = 0; last < 2; last++)
        for (size_t i = 0; i < image->modules.count; i++) {
            const struct module *module = image->modules.items[i];
            if (last ? !module->binary->inode : module->is_loader) {
                image_move(image, i, image->modules.count - 1);
                break;
            }
        }
}

void process_scan(struct tracer *tracer, struct process *process, pid_t tid, range_list *orphans)
{
    SCOPED_PROCESS_MAPS maps = {0};
    errno = 0;
    if (!process_maps_read(&maps, tid)) {
        if (errno == EACCES)
            catalog_warn(tracer->setup->catalog,
                         "process %d has made itself undumpable, so libraries that it loads from "
                         "now on are not probed",
                         tid);
        process_drop_unpatched(process);
        return;
    }
    process_drop_unloaded(process, &maps, orphans);
    process_add_copies(process, &maps);
    add_loaded(tracer, process, tid, &maps);
    put_in_order(process);
}
