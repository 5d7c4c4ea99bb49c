/* The memory that a script's maps are in. */
#include "arch/ticks.h"
#include "base/page.h"
#include "process/sharing.h"
#include "source/script/machine.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define LARGEST_PRIVATE_STORE (8ULL << 30)
#define SMALL_STORE (32 << 20) /* what lies beyond this is worth huge pages */
#define ADDRESS_SHARE 16       /* a process gives the maps one part in this of its `ulimit -v` */
#define CONTROLLER_TURNS 50000000

#define BLOCK_SIZE (SCRIPT_THREAD_OFFSET + sizeof(struct script_thread))

static uint64_t header_size(const struct script *script)
{
    size_t maps = HIDDEN_MAP_COUNT + script->maps.count;
    return align_up(sizeof(struct store_header) + maps * STORE_STRIPES * sizeof(struct stripe),
                    PAGE);
}

static bool map_store(struct machine *machine, struct script_store *store, uint64_t size, int fd)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_NORESERVE | (fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED), fd, 0);
    if (memory == MAP_FAILED)
        return false;
    madvise(memory, size, MADV_DONTFORK);
    if (fd < 0 && size > SMALL_STORE)
        madvise((char *)memory + SMALL_STORE, size - SMALL_STORE, MADV_HUGEPAGE);
    *store = (struct script_store){memory, size};
    store->header->used = header_size(machine->script) / sizeof(uint64_t);
    store->header->room = size / sizeof(uint64_t);
    store->header->most_keys = machine->script->most_keys;
    return true;
}

static uint64_t own_limit(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

static bool map_private_store(struct machine *machine)
{
    uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * PAGE;
    uint64_t size = MIN(MIN(LARGEST_PRIVATE_STORE, memory / 4), own_limit(RLIMIT_AS) / 8);
    for (; size > header_size(machine->script); size /= 2)
        if (map_store(machine, &machine->thread->stores[1], align_up(size, PAGE), -1))
            return true;
    errno = ENOMEM;
    return false;
}

static struct sonde_error *map_shared_store(struct machine *machine, uint64_t room)
{
    uint64_t least = header_size(machine->script);
    uint64_t size =
        MIN(least + MIN(room, own_limit(RLIMIT_AS) / ADDRESS_SHARE), own_limit(RLIMIT_FSIZE));
    size = room ? align_down(size, PAGE) : least;
    if (size < least)
        return error_hint(error_new("cannot make the memory for the script's maps"),
                          "Raise `ulimit -f`, which holds for shared memory too.");
    if ((room && (machine->shared_fd = sharing_create(size)) < 0) ||
        !map_store(machine, &machine->thread->stores[0], size, machine->shared_fd))
        return error_from_errno("cannot make the memory for the script's maps");
    machine->shared = machine->thread->stores[0].header;
    return NULL;
}

uint64_t machine_fit_store(struct machine *machine, pid_t pid)
{
    const uint64_t size = machine->thread->stores[0].size, least = header_size(machine->script);
    struct store_header *header = machine->shared;
    struct rlimit limit;
    if (prlimit(pid, RLIMIT_AS, NULL, &limit) != 0 ||
        limit.rlim_cur / ADDRESS_SHARE >= size - least)
        return size;
    const uint64_t before = header->room;
    const uint64_t room = MIN(before, (least + limit.rlim_cur / ADDRESS_SHARE) / sizeof(uint64_t));
    /* In this order, so that `used` has whatever a thread has taken beyond the new room. */
    __atomic_store_n(&header->room, room, __ATOMIC_SEQ_CST);
    const uint64_t used = __atomic_load_n(&header->used, __ATOMIC_SEQ_CST);
    return MIN(size, align_up(MAX(room, used) * sizeof(uint64_t), PAGE));
}

struct sonde_error *machine_open(struct machine *machine, struct script *script,
                                 struct catalog *catalog, bool is_live, uint64_t shared_size)
{
    *machine = (struct machine){script, catalog, .shared_fd = -1, .is_live = is_live,
                                .stacks_lag = script->names_code};
    machine->stacks = catalog_new();
    tick_clock_start(&machine->clock);
    machine->memory = memory_zeroed(1, BLOCK_SIZE + _Alignof(struct script_thread));
    uintptr_t aligned = align_up((uintptr_t)machine->memory, _Alignof(struct script_thread));
    machine->thread = script_thread_of(map_value_pointer(aligned));
    machine->thread->controller = machine;
    machine->thread->change_count = SCRIPT_MOST_CHANGES;
    machine->thread->most_turns = CONTROLLER_TURNS;
    machine->thread->random = hash_number(ticks_now());
    TRY(map_shared_store(machine, shared_size));
    if (!map_private_store(machine))
        return error_from_errno("cannot make the memory for the script's maps");
    if (is_live)
        machine_start_clock(machine);
    return NULL;
}

void machine_free(struct machine *machine)
{
    if (!machine->thread)
        return;
    /* A process that lives on keeps its mapping, but not the memory behind it. */
    uint64_t kept = header_size(machine->script), size = machine->thread->stores[0].size;
    if (machine->shared && machine->shared_fd >= 0 && size > kept)
        madvise((char *)machine->shared + kept, size - kept, MADV_REMOVE);
    for (size_t i = 0; i < COUNT_OF(machine->thread->stores); i++)
        if (machine->thread->stores[i].header)
            munmap(machine->thread->stores[i].header, machine->thread->stores[i].size);
    cleanup_fd(&machine->shared_fd);
    free(machine->memory);
    VECTOR_FREE(&machine->deeds);
    map_free(&machine->troubles);
    map_free(&machine->plain_stacks);
    catalog_free(machine->stacks);
}
