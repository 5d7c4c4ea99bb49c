#include "output/script/naming.h"

#include "base/demangle.h"
#include "base/sort.h"
#include "output/builds.h"
#include "stream/names.h"

#include <inttypes.h>

/* Stands for the frames of a stack that were in a line that was lost. */
#define LOST_FRAME UINT32_MAX

struct named_object {
    struct object *object; /* or NULL */
    uint64_t bias;         /* in the first process that had it, if that is known */
    bool is_ours;
};

static const struct named_object *find_object(struct naming *naming, uint32_t id)
{
    struct named_object *named = map_get_pointer(&naming->objects, id);
    if (named)
        return named;
    named = POOL_NEW(&naming->pool, struct named_object);
    struct code_load load = script_source_find_object(naming->source, id);
    named->bias = load.bias;
    named->is_ours = !load.binary || !load.binary->names;
    named->object = named->is_ours
                        ? builds_open(catalog_object(naming->source->machine->catalog, id))
                        : code_file_object(load.binary->names);
    map_put_pointer(&naming->objects, id, named);
    return named;
}

uint64_t naming_find_stack(struct naming *naming, uint64_t number)
{
    if (naming->kernel && ebpf_is_stack(number))
        return ebpf_find_stack(naming->kernel, number);
    struct machine *machine = naming->source->machine;
    uint64_t told = map_get(&naming->source->stacks, number);
    if (told)
        return machine_plain_stack(machine, (uint32_t)(told - 1), UINT32_MAX);
    if (number < catalog_stack_end(machine->stacks))
        return (uint32_t)number;
    return catalog_intern_stack(machine->stacks, LOST_FRAME, 0);
}

static struct shown name_frame(struct naming *naming, uint32_t id, bool is_perf_style)
{
    if (id == LOST_FRAME)
        return (struct shown){SHOWN_NAME, .text = "[truncated]", .length = strlen("[truncated]")};
    const struct catalog *catalog = naming->source->machine->catalog;
    const struct frame *frame = catalog_frame(catalog, id);
    const struct named_object *named = find_object(naming, frame->object);
    SCOPED_BUFFER scratch = {0};
    SCOPED_BUFFER text = {0};
    buffer_text(&text, frame_symbol_name(catalog, id, false, &scratch));
    const struct function *function = NULL;
    if (named->object && frame->symbol) {
        /* A call can be the last instruction of its function. */
        function = object_function_at(named->object, frame->address);
        const struct function *before =
            object_function_at(named->object, FILE_ADDRESS(frame->address.value - 1));
        const char *name = before ? object_function_name(named->object, before) : NULL;
        function = !function || (name && strcmp(name, frame->symbol) == 0) ? before : function;
    }
    if (function)
        buffer_format(&text, "+%" PRIu64, frame->address.value - function->address.value);
    if (is_perf_style && frame->object)
        buffer_format(&text, " (%s)", catalog_object(catalog, frame->object)->path);
    return (struct shown){SHOWN_NAME, .number = frame->address.value + named->bias,
                          .text = pool_text(&naming->pool, buffer_string(&text), text.size),
                          .length = text.size};
}

static struct shown known_frame(struct naming *naming, uint32_t id, bool is_perf_style)
{
    uint64_t key = (uint64_t)id << 1 | is_perf_style;
    struct shown *shown = map_get_pointer(&naming->frames, key);
    if (!shown) {
        *(shown = POOL_NEW(&naming->pool, struct shown)) = name_frame(naming, id, is_perf_style);
        map_put_pointer(&naming->frames, key, shown);
    }
    return *shown;
}

struct shown naming_stack(struct naming *naming, uint64_t number, bool is_perf_style)
{
    if (naming->kernel && ebpf_is_stack(number))
        return ebpf_name_stack(naming->kernel, number, is_perf_style);
    const struct catalog *catalog = naming->source->machine->stacks;
    uint32_t stack = (uint32_t)naming_find_stack(naming, number);
    uint64_t key = (uint64_t)stack << 1 | is_perf_style;
    struct shown *shown = map_get_pointer(&naming->stacks, key);
    if (shown)
        return *shown;
    SCOPED_VECTOR(struct shown) frames = {0};
    for (; stack; stack = catalog_stack(catalog, stack)->caller)
        VECTOR_PUSH(&frames,
                    known_frame(naming, catalog_stack(catalog, stack)->frame, is_perf_style));
    shown = POOL_NEW(&naming->pool, struct shown);
    *shown = (struct shown){
        SHOWN_STACK,
        .members = pool_copy(&naming->pool, frames.items, frames.count * sizeof *shown),
        .count = frames.count, .is_perf_style = is_perf_style};
    map_put_pointer(&naming->stacks, key, shown);
    return *shown;
}

static const char *variable_at(struct object *object, struct file_address address)
{
    size_t count;
    const struct symbol *symbols = object_symbols(object, &count);
    size_t end = count_keys_up_to(symbols, count, sizeof *symbols, address.value);
    const char *name = NULL;
    for (size_t i = end; i-- > 0 && symbols[i].address.value == symbols[end - 1].address.value;)
        if (symbols[i].kind == SYMBOL_DATA &&
            address.value - symbols[i].address.value < symbols[i].size)
            name = symbols[i].name;
    return name;
}

const char *naming_symbol(struct naming *naming, uint64_t address, uint64_t space,
                          struct buffer *scratch)
{
    if (naming->kernel && space >= SPACE_OF_KERNEL)
        return ebpf_name_symbol(naming->kernel, address, space);
    struct code_load load = script_source_find_load(naming->source, space, address);
    struct object *object =
        load.binary ? find_object(naming, load.binary->catalog_object)->object : NULL;
    if (!object)
        return NULL;
    struct file_address within = address_to_file(LIVE_ADDRESS(address), load.bias);
    const struct function *function = object_function_at(object, within);
    const char *name =
        function ? object_function_name(object, function) : variable_at(object, within);
    return name ? demangle(name, scratch) : NULL;
}

void naming_free(struct naming *naming)
{
    MAP_EACH (entry, &naming->objects) {
        const struct named_object *named = map_value_pointer(entry->value);
        if (named->is_ours && named->object)
            object_close(named->object);
    }
    map_free(&naming->objects);
    map_free(&naming->frames);
    map_free(&naming->stacks);
    pool_free(&naming->pool);
}
