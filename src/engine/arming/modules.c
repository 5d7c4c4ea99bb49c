#include "engine/arming/modules.h"

#include "engine/arming/aside.h"
#include "engine/arming/copies.h"
#include "process/placement.h"

#include <errno.h>
#include <link.h>

enum {
    MOST_LIBRARIES = 65536
};

static bool is_still_mapped(const struct module *module, const struct process_maps *maps)
{
    const struct process_mapping *mapping = process_maps_find(maps, module->range.start);
    if (!mapping || mapping->inode == module->binary->inode || module->is_main)
        return mapping;
    /* Its first segment may have been moved to huge pages. */
    uint64_t bias;
    for (const struct process_mapping *part = mapping;
         part <= VECTOR_LAST(&maps->mappings) && range_holds(module->range, part->range.start);
         part++)
        if (part->inode == module->binary->inode)
            return placement_find_bias(module->binary->object, maps, part, mapping, &bias) &&
                   bias == module->bias;
    return false;
}

static void drop_module(struct process *process, size_t index, range_list *orphans)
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

/* The mappings of an undumpable process cannot be read, but its memory can, if it is open. */
void process_drop_unpatched(struct process *process)
{
    for (size_t i = process->image->modules.count; process->memory.fd >= 0 && i-- > 0;) {
        const struct patching *patching = process->image->modules.items[i]->patching;
        if (patching && !patching_is_in_memory(patching, &process->memory))
            drop_module(process, i, NULL);
    }
}

void process_drop_unloaded(struct process *process, const struct process_maps *maps,
                           range_list *orphans)
{
    for (size_t i = process->image->modules.count; i-- > 0;) {
        const struct module *module = process->image->modules.items[i];
        if ((module->is_copy && !process_has_copy(process, maps, module)) ||
            !is_still_mapped(module, maps))
            drop_module(process, i, orphans);
    }
}

struct opening {
    struct binaries *binaries;
    pid_t tid;
    const struct memory *memory;
    const struct process_maps *maps;
    const struct process_mapping *part;
    struct binary *binary;
    struct sonde_error *error;
};

static void open_binary(void *data)
{
    struct opening *opening = data;
    opening->error = binaries_find(opening->binaries, opening->tid, opening->memory, opening->maps,
                                   opening->part, &opening->binary);
}

/* Opening a file copies it, the first time. */
static bool is_new_file(const struct binaries *binaries, const struct process_mapping *mapping)
{
    VECTOR_EACH (binary, &binaries->known)
        if ((*binary)->inode == mapping->inode && (*binary)->device == mapping->device)
            return false;
    return true;
}

/* `part` is a mapping of the object's file, and `code` one that may hold its code. */
static void add_module(struct tracer *tracer, struct process *process, pid_t tid,
                       const struct process_maps *maps, const struct process_mapping *part,
                       const struct process_mapping *code)
{
    if (image_module_at(process->image, part->range.start) != NO_MODULE ||
        image_module_at(process->image, code->range.start) != NO_MODULE)
        return;
    struct opening opening = {&tracer->binaries, tid, &process->memory, maps, .part = part};
    tracer_work_aside(tracer, process, part == code && is_new_file(&tracer->binaries, part),
                      open_binary, &opening);
    struct binary *binary = opening.binary;
    struct sonde_error *error = opening.error;
    uint64_t bias;
    if (error && part == code)
        catalog_warn_of_omission(tracer->setup->catalog, "%s, so nothing in it is probed",
                                 sonde_error_message(error));
    sonde_error_free(error);
    if (binary && placement_find_bias(binary->object, maps, part, code, &bias))
        image_add(process->image, binary, bias);
}

static void add_loaded(struct tracer *tracer, struct process *process, pid_t tid,
                       const struct process_maps *maps)
{
    /* Later mappings have lower addresses, as a rule. */
    for (size_t i = maps->mappings.count; i-- > 0;) {
        const struct process_mapping *code = &maps->mappings.items[i];
        if (code->executable && !code->shared &&
            (code->inode || strcmp(code->path, VDSO_PATH) == 0))
            add_module(tracer, process, tid, maps, code, code);
    }
    VECTOR_EACH (code, &maps->mappings) {
        const struct process_mapping *parts[2];
        size_t count =
            code->executable && !code->shared ? placement_neighbours(maps, code, parts) : 0;
        for (size_t i = 0; i < count; i++)
            add_module(tracer, process, tid, maps, parts[i], code);
    }
}

/* In `ld.so ./app` the kernel starts the loader as it would a static program. */
static void assign_roles(struct process *process, pid_t tid, size_t first_new)
{
    struct image *image = process->image;
    if (first_new == image->modules.count)
        return;
    struct live_address entry = {proc_auxiliary(tid, AT_ENTRY)};
    struct live_address base = {proc_auxiliary(tid, AT_BASE)};
    for (size_t i = first_new; i < image->modules.count; i++) {
        struct module *module = image->modules.items[i];
        bool was_started = range_holds(module->range, entry);
        module->is_loader = base.value ? range_holds(module->range, base)
                                       : was_started && object_is_loader(module->binary->object);
        module->is_main = was_started && !module->is_loader;
        if (was_started)
            process->is_static = !base.value && !module->is_loader;
    }
    bool has_main = false;
    VECTOR_EACH (module, &image->modules)
        has_main |= (*module)->is_main;
    for (size_t i = first_new; i < image->modules.count && !has_main && !base.value; i++) {
        struct module *module = image->modules.items[i];
        has_main = module->is_main =
            !module->is_loader && object_is_executable(module->binary->object);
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
            catalog_warn_of_omission(
                tracer->setup->catalog,
                "process %d has made itself undumpable, so libraries that it loads from "
                "now on are not probed",
                tid);
        process_drop_unpatched(process);
        return;
    }
    process_drop_unloaded(process, &maps, orphans);
    process_add_copies(process, &maps);
    size_t first_new = process->image->modules.count;
    add_loaded(tracer, process, tid, &maps);
    assign_roles(process, tid, first_new);
    put_in_order(process);
}
