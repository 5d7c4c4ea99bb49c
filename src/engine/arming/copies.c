#include "engine/arming/copies.h"

static struct memory_range copied_range(const struct code_map *code, struct live_address start)
{
    return (struct memory_range){start, {start.value + code->copied_end - code->copied_start}};
}

static bool is_mapped_copy(const struct binary *binary, const struct process_mapping *mapping)
{
    const struct code_map *code = binary->code;
    struct file_address address;
    return mapping && mapping->executable && !mapping->shared && mapping->inode == binary->inode &&
           object_address_of_offset(binary->object, mapping->offset, &address) &&
           code_offset(code, address) == code->copied_start;
}

/* A heap may be freed, and another take its place, without a word to us. */
bool process_has_copy(const struct process *process, const struct process_maps *maps,
                      const struct module *copy)
{
    const struct process_mapping *mapping = process_maps_find(maps, copy->range.start);
    return is_mapped_copy(copy->binary, mapping) &&
           mapping->range.start.value == copy->range.start.value &&
           (!copy->patching || patching_is_in_memory(copy->patching, &process->memory));
}

void process_add_copies(struct process *process, const struct process_maps *maps)
{
    struct image *image = process->image;
    for (size_t i = 0; i < image->modules.count; i++) {
        const struct module *original = image->modules.items[i];
        const struct code_map *code = original->binary->code;
        if (original->is_copy || !code || !code->copied_end)
            continue;
        VECTOR_EACH (mapping, &maps->mappings) {
            struct live_address start = mapping->range.start;
            if (!is_mapped_copy(original->binary, mapping) ||
                image_module_at(image, start) != NO_MODULE)
                continue;
            image_add_copy(image, original, copied_range(code, start));
        }
    }
}

void process_mend_copy(struct tracer *tracer, const struct thread *thread,
                       const struct module *original, struct live_address start)
{
    SCOPED_PROCESS_MAPS maps = {0};
    const struct code_map *code = original->binary->code;
    if (!process_maps_read(&maps, thread->tid) ||
        is_mapped_copy(original->binary, process_maps_find(&maps, start)))
        return;
    memory_write(&thread->process->memory, start, code->bytes + code->copied_start,
                 code->copied_end - code->copied_start);
    catalog_warn_of_omission(tracer->setup->catalog,
                             "%s run from a copy that is not probed, so their counts are too low",
                             code->copies.name);
}
