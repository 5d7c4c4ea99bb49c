#include "base/sort.h"
#include "object/dwarf/data_names.h"
#include "process/mapped_file.h"
#include "process/placement.h"
#include "unwind/generated.h"
#include "unwind/namer.h"

#define MAX_SAMPLE_FRAMES 8192

struct region {
    uint64_t start;
    uint64_t end;
    uint64_t bias;
    struct code_file *file; /* NULL for code without a file */
};

struct space {
    struct namer *namer;
    pid_t pid;
    uint64_t layout;
    VECTOR(struct region) regions;    /* by address */
    struct generated_code *generated; /* made when it is first needed */
    bool has_sought_jit;
};

struct space *space_new(struct namer *namer, pid_t pid)
{
    struct space *space = NEW(struct space);
    space->namer = namer;
    space->pid = pid;
    space->layout = ++namer->layouts;
    return space;
}

struct space *space_copy(const struct space *space, pid_t pid)
{
    struct space *copy = space_new(space->namer, pid);
    copy->regions = space->regions;
    VECTOR_UNSHARE(&copy->regions);
    return copy;
}

void space_free(struct space *space)
{
    if (!space)
        return;
    VECTOR_FREE(&space->regions);
    generated_free(space->generated);
    free(space);
}

static struct generated_code *generated_of(struct space *space)
{
    if (space->generated)
        return space->generated;
    space->generated = generated_new(space->namer, space->pid);
    VECTOR_EACH (region, &space->regions)
        generated_add_file(space->generated, region->file, region->bias);
    return space->generated;
}

/* The same, for naming code. The search for a JIT reads the symbols of every object. */
static struct generated_code *generated_for_names(struct space *space)
{
    struct generated_code *code = generated_of(space);
    if (space->has_sought_jit || generated_has_machine(code))
        return code;
    space->has_sought_jit = true;
    VECTOR_EACH (region, &space->regions)
        if (code_file_object(region->file))
            generated_add_advice(code, language_find_naming_advice(code_file_object(region->file)));
    return code;
}

uint64_t code_mapping_bias(const struct object *object, const struct code_mapping *mapping)
{
    return mapped_file_bias(object, mapping->start, mapping->size, mapping->offset);
}

static const struct region *region_at(const struct space *space, uint64_t address)
{
    const struct region *regions = space->regions.items;
    size_t before = count_keys_up_to(regions, space->regions.count, sizeof *regions, address);
    return before && address < regions[before - 1].end ? &regions[before - 1] : NULL;
}

static void insert_region(struct space *space, struct region added)
{
    __typeof__(space->regions) kept = {0};
    VECTOR_EACH (old, &space->regions) {
        if (old->start < added.start)
            VECTOR_PUSH(&kept, (struct region){old->start, MIN(old->end, added.start), old->bias,
                                               old->file});
    }
    if (added.file)
        VECTOR_PUSH(&kept, added);
    VECTOR_EACH (old, &space->regions) {
        if (old->end > added.end)
            VECTOR_PUSH(
                &kept, (struct region){MAX(old->start, added.end), old->end, old->bias, old->file});
    }
    VECTOR_FREE(&space->regions);
    space->regions = kept;
    space->layout = ++space->namer->layouts;
    if (added.file && generated_wants_file(added.file))
        generated_add_file(generated_of(space), added.file, added.bias);
}

static bool has_object(const struct region *region)
{
    return region && region->file && code_file_object(region->file);
}

static void map_if_moved(struct space *space, const struct process_maps *maps,
                         const struct process_mapping *code)
{
    const struct process_mapping *neighbours[2];
    size_t count = placement_neighbours(maps, code, neighbours);
    for (size_t i = 0; i < count; i++) {
        struct code_mapping part = code_mapping_of(neighbours[i]);
        struct region region = {code->range.start.value, code->range.end.value,
                                .file = namer_code_file(space->namer, space->pid, &part, -1)};
        if (has_object(&region) && placement_find_bias(code_file_object(region.file), maps,
                                                       neighbours[i], code, &region.bias)) {
            insert_region(space, region);
            return;
        }
    }
}

void space_map_moved_code(struct space *space, const struct process_maps *maps)
{
    VECTOR_EACH (mapping, &maps->mappings)
        if (mapping->executable && !has_object(region_at(space, mapping->range.start.value)))
            map_if_moved(space, maps, mapping);
}

void space_map_fd(struct space *space, const struct code_mapping *mapping, int fd)
{
    struct region region = {
        .start = mapping->start.value,
        .end = mapping->start.value + mapping->size,
        .file = namer_code_file(space->namer, space->pid, mapping, fd),
    };
    if (region.file)
        region.bias = code_mapping_bias(code_file_object(region.file), mapping);
    else
        generated_add_memory(generated_of(space), region.start, region.end);
    if (region.start >= region.end)
        return;
    bool displaces_code =
        !has_object(&region) && space_has_code(space, mapping->start, mapping->size);
    insert_region(space, region);
    SCOPED_PROCESS_MAPS maps = {0};
    if (displaces_code && space->pid && process_maps_read_living(&maps, space->pid))
        space_map_moved_code(space, &maps);
}

void space_map_file(struct space *space, struct live_address start, uint64_t size, uint64_t bias,
                    struct code_file *file)
{
    insert_region(space, (struct region){start.value, start.value + size, bias, file});
}

bool space_has_code(const struct space *space, struct live_address start, uint64_t size)
{
    const struct region *regions = space->regions.items;
    size_t before =
        count_keys_up_to(regions, space->regions.count, sizeof *regions, start.value + size - 1);
    return before && regions[before - 1].end > start.value;
}

bool space_has_python(const struct space *space)
{
    VECTOR_EACH (region, &space->regions)
        if (code_file_has_python(region->file))
            return true;
    return false;
}

struct code_file *space_module(const struct space *space, struct live_address address,
                               struct file_address *within)
{
    const struct region *region = region_at(space, address.value);
    if (!region)
        return NULL;
    *within = address_to_file(address, region->bias);
    return region->file;
}

bool space_name_data(const struct space *space, struct live_address address, struct buffer *out)
{
    VECTOR_EACH (region, &space->regions) {
        struct object *object = code_file_object(region->file);
        struct file_address within = address_to_file(address, region->bias);
        size_t count = 0;
        const GElf_Phdr *segments = object ? object_segments(object, &count) : NULL;
        for (size_t i = 0; i < count; i++)
            if (segments[i].p_type == PT_LOAD &&
                within.value - segments[i].p_vaddr < segments[i].p_memsz)
                return object_name_data(object, within, out);
    }
    return false;
}

static uint32_t generated_frame(struct space *space, struct live_address address)
{
    struct machine_frames found;
    generated_frames(generated_for_names(space), address.value | STACK_EXACT, &found);
    return found.frames[0];
}

struct function_place space_function(struct space *space, struct live_address address)
{
    const struct region *region = region_at(space, address.value);
    if (region)
        return code_file_function(region->file, address_to_file(address, region->bias));
    const struct frame *frame =
        catalog_frame(space->namer->catalog, generated_frame(space, address));
    bool is_unnamed = frame->symbol && strcmp(frame->symbol, UNNAMED_CODE) == 0;
    return (struct function_place){is_unnamed ? FILE_ADDRESS(0) : frame->address, frame->symbol,
                                   frame->object, frame->file};
}

void space_describe_function(struct space *space, struct live_address address, struct point *point)
{
    struct function_place place = space_function(space, address);
    point->address = place.address;
    point->symbol = place.symbol;
    point->object = place.object;
    point->file = place.file;
    const struct region *region = region_at(space, address.value);
    if (!region)
        return;
    const struct frame *start = catalog_frame(
        space->namer->catalog, code_file_frames(region->file, place.address, true)->frames[0]);
    point->symbol = start->symbol;
    point->file = start->file;
    point->line = start->line;
}

uint32_t space_frame(struct space *space, struct live_address address)
{
    const struct region *region = region_at(space, address.value);
    if (!region)
        return generated_frame(space, address);
    const struct frame_list *list =
        code_file_frames(region->file, address_to_file(address, region->bias), true);
    return list->frames[list->count - 1];
}

static uint32_t intern_item(struct space *space, uint64_t item, uint32_t stack)
{
    struct catalog *catalog = space->namer->catalog;
    uint32_t of_python =
        item & STACK_GAP ? python_names_frame(&space->namer->python, catalog, item) : 0;
    if (of_python)
        return catalog_intern_stack(catalog, of_python, stack);
    bool exact = item & STACK_EXACT;
    uint64_t address = item & ~STACK_EXACT;
    const struct region *region = region_at(space, address - !exact);
    if (!region)
        return generated_push(generated_for_names(space), item, stack);
    const struct frame_list *list =
        code_file_frames(region->file, FILE_ADDRESS(address - region->bias), exact);
    for (uint32_t i = 0; i < list->count; i++)
        stack = catalog_intern_stack(catalog, list->frames[i], stack);
    return stack;
}

uint32_t space_push_far(struct space *space, uint64_t item, uint32_t caller, struct pushed *near)
{
    uint64_t hash = hash_number(item ^ (uint64_t)caller << 32);
    struct pushed *seen = &space->namer->pushed[hash % PUSH_CACHE_SIZE];
    bool is_known = is_push_of(seen, space->layout, item, caller);
    uint32_t stack = is_known ? seen->stack : intern_item(space, item, caller);
    /* The address of generated code may have another name the next time. */
    if (is_known || (item & ~STACK_EXACT) >= STACK_NAMED || region_at(space, item & ~STACK_EXACT))
        *near = *seen = (struct pushed){item, space->layout, caller, stack};
    return stack;
}

struct namer *space_namer(const struct space *space)
{
    return space->namer;
}

uint64_t space_layout(const struct space *space)
{
    return space->layout;
}

uint32_t space_stack(struct space *space, const uint64_t *items, size_t count, bool truncated)
{
    uint32_t stack = truncated ? namer_truncated(space->namer) : 0;
    while (count)
        stack = namer_push(space->namer, space, space->layout, items[--count], stack,
                           &(uint64_t){stack});
    return stack;
}

struct unwind_rule space_rule(const struct space *space, uint64_t address)
{
    const struct region *region = region_at(space, address);
    return region ? code_file_rule(region->file, FILE_ADDRESS(address - region->bias))
                  : unwind_rule_by_frame_pointer();
}

bool space_has_machine(const struct space *space)
{
    return generated_has_machine(space->generated);
}

enum machine_step space_cross(struct space *space, struct unwind_frame *frame,
                              struct stack_window *stack, struct machine_frames *out)
{
    return space_has_machine(space) && !region_at(space, frame->pc)
               ? generated_cross(space->generated, frame, stack, out)
               : MACHINE_STEP_NOT_OURS;
}

uint32_t space_unwind(struct space *space, const uint64_t registers[UNWIND_REGISTERS],
                      const void *stack, size_t size)
{
    return space_unwind_with_python(space, registers, stack, size, NULL);
}

uint32_t space_unwind_with_python(struct space *space, const uint64_t *registers, const void *stack,
                                  size_t size, struct python_stack *python)
{
    struct namer *namer = space->namer;
    struct unwind_frame frame = unwind_first_frame(registers);
    struct stack_window window = {frame.sp, size, (uintptr_t)stack - frame.sp, 0};
    struct unwind_rule rule;
    namer->frames.count = 0;
    do {
        struct machine_frames named;
        for (enum machine_step crossing;
             (crossing = space_cross(space, &frame, &window, &named));) {
            for (uint32_t i = 0; i < named.count; i++)
                VECTOR_PUSH(&namer->frames,
                            (struct native_frame){frame.sp, STACK_NAMED | named.frames[i]});
            if (crossing == MACHINE_STEP_STUCK || namer->frames.count >= MAX_SAMPLE_FRAMES)
                return space_stack_with_python(space, namer->frames.items, namer->frames.count,
                                               true, python);
        }
        rule = space_rule(space, unwind_lookup_address(&frame));
        VECTOR_PUSH(&namer->frames,
                    (struct native_frame){frame.sp, unwind_stack_item(&frame, rule)});
    } while (namer->frames.count < MAX_SAMPLE_FRAMES && unwind_step(&frame, rule, &window));
    return space_stack_with_python(space, namer->frames.items, namer->frames.count,
                                   !unwind_is_root(&frame, rule, &window), python);
}
