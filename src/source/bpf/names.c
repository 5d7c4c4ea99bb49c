/* Names for the addresses that programs give: in the kernel, or in any process of the system. */
#include "base/demangle.h"
#include "process/mapped_file.h"
#include "source/bpf/state.h"

#include <inttypes.h>

/* A process as it was last seen. */
struct process {
    struct process_maps maps;
    uint64_t poll; /* at which that was */
};

struct place_name {
    const char *symbol; /* or NULL */
    uint64_t offset;
    const char *object; /* or NULL */
};

struct named_stack {
    uint64_t number;
    struct shown styles[2];
};

/* NULL if it cannot be read, now or when it was first asked for. */
static struct object *object_of(struct ebpf_tracer *tracer, pid_t pid,
                                const struct process_mapping *mapping)
{
    const uint64_t identity = hash_number(mapping->inode) ^ mapping->device;
    struct object **known = map_get_pointer(&tracer->objects, identity);
    if (!known) {
        known = POOL_NEW(&tracer->pool, struct object *);
        SCOPED_FD int fd = mapped_file_open(pid, mapping);
        if (fd >= 0)
            sonde_error_free(object_open_fd(fd, mapping->path, known));
        map_put_pointer(&tracer->objects, identity, known);
    }
    return *known;
}

static const struct process *find_process(struct ebpf_tracer *tracer, pid_t pid)
{
    struct process *process = map_get_pointer(&tracer->processes, (uint64_t)pid);
    if (!process) {
        process = POOL_NEW(&tracer->pool, struct process);
        map_put_pointer(&tracer->processes, (uint64_t)pid, process);
    }
    struct process_maps fresh = {0};
    if (process->poll != tracer->polls && process_maps_read_living(&fresh, pid) &&
        fresh.mappings.count) {
        process_maps_free(&process->maps);
        process->maps = fresh;
    } else {
        process_maps_free(&fresh);
    }
    process->poll = tracer->polls;
    return process;
}

void ebpf_learn_target(struct ebpf_tracer *tracer)
{
    const struct run_setup *setup = tracer->setup;
    if (setup->command)
        find_process(tracer, setup->command->pid);
    for (const pid_t *pid = setup->options.pids; pid && *pid; pid++)
        find_process(tracer, *pid);
}

static struct place_name name_in_process(struct ebpf_tracer *tracer, pid_t pid, uint64_t address)
{
    const struct process_mapping *mapping =
        process_maps_find(&find_process(tracer, pid)->maps, LIVE_ADDRESS(address));
    struct object *object = mapping && mapping->inode ? object_of(tracer, pid, mapping) : NULL;
    struct file_address within;
    if (!object || !object_address_of_offset(
                       object, address - mapping->range.start.value + mapping->offset, &within))
        return (struct place_name){0};
    const struct function *function = object_function_at(object, within);
    const char *name = function ? object_function_name(object, function) : NULL;
    SCOPED_BUFFER scratch = {0};
    return (struct place_name){
        name ? pool_format(&tracer->pool, "%s", demangle(name, &scratch)) : NULL,
        name ? within.value - function->address.value : 0, object_path(object)};
}

/* `pid` is 0 for the kernel. */
static struct place_name name_of_place(struct ebpf_tracer *tracer, pid_t pid, uint64_t address)
{
    if (pid && (int64_t)address >= 0)
        return name_in_process(tracer, pid, address);
    const struct kernel_symbol *symbol = kernel_symbol_at(tracer->hosts.symbols, address);
    return symbol ? (struct place_name){symbol->name, .offset = address - symbol->address}
                  : (struct place_name){0};
}

const char *ebpf_name_symbol(struct ebpf_tracer *tracer, uint64_t address, uint64_t space)
{
    return name_of_place(tracer, (pid_t)(space % SPACE_OF_KERNEL), address).symbol;
}

static struct shown frame_named(uint64_t address, const char *text)
{
    return (struct shown){SHOWN_NAME, .number = address, .text = text, .length = strlen(text)};
}

void ebpf_learn_stack(struct ebpf_tracer *tracer, uint64_t number, pid_t pid,
                      const uint64_t *frames, size_t count)
{
    struct pool *pool = &tracer->pool;
    if (map_get(&tracer->stacks, number))
        return;
    struct shown *plain = pool_allocate(pool, 2 * count * sizeof *plain), *perf = plain + count;
    uint64_t hash = count;
    for (size_t i = 0; i < count; i++) {
        const struct place_name name = name_of_place(tracer, pid, frames[i]);
        const char *text = name.symbol ? pool_format(pool, "%s+%" PRIu64, name.symbol, name.offset)
                                       : pool_format(pool, "%#" PRIx64, frames[i]);
        plain[i] = frame_named(frames[i], text);
        perf[i] = frame_named(frames[i],
                              name.object ? pool_format(pool, "%s (%s)", text, name.object) : text);
        hash = hash_number(hash ^ hash_bytes(perf[i].text, perf[i].length));
    }
    struct named_stack *stack = map_get_pointer(&tracer->stacks_by_names, hash);
    if (!stack) {
        stack = POOL_NEW(pool, struct named_stack);
        *stack = (struct named_stack){
            number,
            {{SHOWN_STACK, .members = plain, .count = count},
             {SHOWN_STACK, .members = perf, .count = count, .is_perf_style = true}}};
        map_put_pointer(&tracer->stacks_by_names, hash, stack);
    }
    map_put_pointer(&tracer->stacks, number, stack);
}

bool ebpf_is_stack(uint64_t number)
{
    return number / EBPF_STACK_MARK == 1;
}

/* NULL if its frames were in a record that was lost. */
static const struct named_stack *stack_numbered(struct ebpf_tracer *tracer, uint64_t number)
{
    const uint64_t index = number - EBPF_STACK_MARK - 1;
    uint64_t frames[EBPF_TABLE_DEPTH + 1];
    if (index < EBPF_TABLE_STACKS && !map_get(&tracer->stacks, number) &&
        bpf_map_lookup_elem(tracer->stack_table_fd, &(uint32_t){(uint32_t)index}, frames) == 0) {
        size_t count = frames[EBPF_TABLE_DEPTH] = 0;
        while (frames[count])
            count++;
        ebpf_learn_stack(tracer, number, 0, frames, count);
    }
    return map_get_pointer(&tracer->stacks, number);
}

uint64_t ebpf_find_stack(struct ebpf_tracer *tracer, uint64_t number)
{
    const struct named_stack *stack = stack_numbered(tracer, number);
    return stack ? stack->number : EBPF_STACK_MARK;
}

struct shown ebpf_name_stack(struct ebpf_tracer *tracer, uint64_t number, bool is_perf_style)
{
    static const struct shown lost = {SHOWN_NAME, .text = "[lost]", .length = sizeof "[lost]" - 1};
    const struct named_stack *stack = stack_numbered(tracer, number);
    return stack ? stack->styles[is_perf_style]
                 : (struct shown){SHOWN_STACK, .members = &lost, .count = 1};
}

void ebpf_free_names(struct ebpf_tracer *tracer)
{
    MAP_EACH (entry, &tracer->processes)
        process_maps_free(&((struct process *)map_value_pointer(entry->value))->maps);
    MAP_EACH (entry, &tracer->objects)
        if (*(struct object **)map_value_pointer(entry->value))
            object_close(*(struct object **)map_value_pointer(entry->value));
    map_free(&tracer->processes);
    map_free(&tracer->objects);
    map_free(&tracer->stacks);
    map_free(&tracer->stacks_by_names);
}
