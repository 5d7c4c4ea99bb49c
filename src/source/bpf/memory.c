/* Makes the kernel's maps: the script's own, and those that its programs need. */
#include "source/bpf/state.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/utsname.h>

enum {
    WORD = sizeof(uint64_t),
    RING_SIZE = 4 << 20,
    USUAL_MOST_KEYS = 32768,
    MOST_RESERVED_BYTES = 32 << 20, /* of one map, unless the script says how many keys it needs */
    RESERVE_ENTRIES = 1024,
    MOST_STACKS = 32768,
    MOST_CALLS = 16384,
    ENTRY_OVERHEAD = 64,
    LONG_KEY_WORDS = 128,
    LEAST_SCRATCH = 2048,
};

static struct sonde_error *make(struct ebpf_tracer *tracer, enum bpf_map_type type,
                                struct ebpf_map_shape shape, uint32_t entries, uint32_t flags,
                                int *out)
{
    const uint32_t key_size =
        shape.is_array ? sizeof(uint32_t) : (shape.has_head + shape.key_words) * WORD;
    const struct bpf_map_create_opts options = {sizeof options, .map_flags = flags};
    *out = bpf_map_create(type, "sonde", key_size, shape.value_words * WORD, entries, &options);
    if (*out >= 0) {
        ebpf_keep(tracer, *out);
        return NULL;
    }
    const int failure = errno;
    return error_hint(error_from_errno("cannot make a map in the kernel"),
                      failure == EINVAL ? "Scripts for the kernel need Linux 5.12 or later."
                                        : "A lower max_map_keys or max_strlen takes less memory.");
}

struct sonde_error *ebpf_make_control(struct ebpf_tracer *tracer)
{
    const struct ebpf_map_shape shape = {true, .value_words = sizeof *tracer->control / WORD};
    TRY(make(tracer, BPF_MAP_TYPE_ARRAY, shape, 1, BPF_F_MMAPABLE, &tracer->control_fd));
    void *memory = mmap(NULL, sizeof *tracer->control, PROT_READ | PROT_WRITE, MAP_SHARED,
                        tracer->control_fd, 0);
    if (memory == MAP_FAILED)
        return error_from_errno("cannot map the memory that is shared with the kernel");
    tracer->control = memory;
    const struct bpf_map_create_opts options = {sizeof options,
                                                .inner_map_fd = (uint32_t)tracer->control_fd};
    tracer->barrier_fd = ebpf_keep(tracer, bpf_map_create(BPF_MAP_TYPE_ARRAY_OF_MAPS, "sonde",
                                                          sizeof(int), sizeof(int), 1, &options));
    return tracer->barrier_fd < 0 ? error_from_errno("cannot make a map in the kernel") : NULL;
}

/* The kernel promises that for a change to a map of maps. */
void ebpf_await_programs(struct ebpf_tracer *tracer)
{
    if (tracer->is_started)
        bpf_map_update_elem(tracer->barrier_fd, &(uint32_t){0}, &tracer->control_fd, BPF_ANY);
}

bool ebpf_kernel_is_from(const char *release)
{
    struct utsname system;
    return uname(&system) == 0 && strverscmp(system.release, release) >= 0;
}

/* Before Linux 6.1 that could deadlock in a probe. */
static bool may_allocate_in_probes(void)
{
    return ebpf_kernel_is_from("6.1");
}

/*
 * The kernel gets more memory for a map in an interrupt of its own. A generated script must give
 * what records would, so it may not cause hits in that way, but for the rare keys that are long.
 */
static bool may_see_its_own_allocations(const struct ebpf_tracer *tracer,
                                        struct ebpf_map_shape shape)
{
    if (!tracer->script->options.is_generated || shape.key_words > LONG_KEY_WORDS)
        return false;
    VECTOR_EACH (hook, &tracer->hooks)
        if (hook->place.may_be_in_interrupt)
            return true;
    return false;
}

static struct sonde_error *make_script_map(struct ebpf_tracer *tracer, size_t index)
{
    const struct script *script = tracer->script;
    const struct script_map *map = script->maps.items[index];
    struct ebpf_map *own = &tracer->maps[index];
    const struct ebpf_map_shape shape = own->shape = ebpf_shape_of(map);
    const bool grows = !map->is_mirrored && !shape.is_array && may_allocate_in_probes() &&
                       !may_see_its_own_allocations(tracer, shape);
    const uint64_t each =
        ENTRY_OVERHEAD + (shape.key_words + (uint64_t)shape.value_words *
                                                (map->is_mirrored ? 1 : tracer->cpu_count)) *
                             WORD;
    uint64_t keys = script->has_key_limit ? script->most_keys
                    : grows               ? USUAL_MOST_KEYS
                                          : MIN(USUAL_MOST_KEYS, MOST_RESERVED_BYTES / each);
    keys = shape.key_words ? keys : script_bar_count(map);
    /* A map that is only added to has two sides, but one of them is nearly always empty. */
    own->most_entries =
        (uint32_t)MIN(keys * (shape.key_words || map->is_mirrored ? 1 : 2), INT32_MAX);
    return make(tracer,
                shape.is_array     ? BPF_MAP_TYPE_PERCPU_ARRAY
                : map->is_mirrored ? BPF_MAP_TYPE_HASH
                                   : BPF_MAP_TYPE_PERCPU_HASH,
                shape, own->most_entries, grows ? BPF_F_NO_PREALLOC : 0, &own->fd);
}

/* A map that grows takes from a small stock, which the kernel refills only between interrupts. */
static struct sonde_error *find_reserve(struct ebpf_tracer *tracer, struct ebpf_map *own, int *out)
{
    if (own->reserve_fd < 0)
        TRY(make(tracer, BPF_MAP_TYPE_PERCPU_HASH, own->shape,
                 MIN(own->most_entries, RESERVE_ENTRIES), 0, &own->reserve_fd));
    *out = own->reserve_fd;
    return NULL;
}

static struct sonde_error *find_other(struct ebpf_tracer *tracer,
                                      const struct script_program *program,
                                      const struct ebpf_code *code, bool is_scratch, int *out)
{
    uint32_t size = LEAST_SCRATCH;
    while (size < code->scratch_size)
        size *= 2;
    const uint64_t key = is_scratch ? size : (uint64_t)(program->number + 1) << 32;
    *out = (int)map_get(&tracer->other_fds, key) - 1;
    if (*out < 0 && is_scratch)
        TRY(make(tracer, BPF_MAP_TYPE_ARRAY,
                 (struct ebpf_map_shape){true, .value_words = size / WORD},
                 tracer->cpu_count * (tracer->may_nest ? EBPF_SCRATCH_LEVELS : 1), 0, out));
    else if (*out < 0)
        TRY(make(
            tracer, BPF_MAP_TYPE_HASH,
            (struct ebpf_map_shape){.key_words = CALL_KEY_WORDS, .value_words = code->call_words},
            MOST_CALLS, may_allocate_in_probes() ? BPF_F_NO_PREALLOC : 0, out));
    map_put(&tracer->other_fds, key, (uint64_t)*out + 1);
    return NULL;
}

struct sonde_error *ebpf_find_map(struct ebpf_tracer *tracer, const struct script_program *program,
                                  const struct ebpf_code *code, enum ebpf_reference reference,
                                  int *out)
{
    if (reference & REFERENCE_RESERVE)
        return find_reserve(
            tracer, &tracer->maps[reference - REFERENCE_RESERVE - REFERENCE_FIRST_MAP], out);
    if (reference == REFERENCE_SCRATCH || reference == REFERENCE_CALLS)
        return find_other(tracer, program, code, reference == REFERENCE_SCRATCH, out);
    int *fd = reference == REFERENCE_CONTROL       ? &tracer->control_fd
              : reference == REFERENCE_CGROUP      ? &tracer->scope.cgroup_fd
              : reference == REFERENCE_RING        ? &tracer->ring_fd
              : reference == REFERENCE_STACK_TABLE ? &tracer->stack_table_fd
              : reference == REFERENCE_STACKS      ? &tracer->stacks_fd
                                              : &tracer->maps[reference - REFERENCE_FIRST_MAP].fd;
    if (*fd < 0 && reference == REFERENCE_RING) {
        TRY(make(tracer, BPF_MAP_TYPE_RINGBUF, (struct ebpf_map_shape){0}, RING_SIZE, 0, fd));
        TRY(ebpf_map_ring(tracer));
    } else if (*fd < 0 && reference == REFERENCE_STACKS) {
        TRY(make(tracer, BPF_MAP_TYPE_HASH,
                 (struct ebpf_map_shape){.key_words = 1, .value_words = 1}, MOST_STACKS, 0, fd));
    } else if (*fd < 0 && reference == REFERENCE_STACK_TABLE) {
        TRY(make(tracer, BPF_MAP_TYPE_STACK_TRACE,
                 (struct ebpf_map_shape){true, .value_words = EBPF_TABLE_DEPTH}, EBPF_TABLE_STACKS,
                 0, fd));
    } else if (*fd < 0) {
        TRY(make_script_map(tracer, reference - REFERENCE_FIRST_MAP));
    }
    *out = *fd;
    return NULL;
}
