/* The memory that a script's maps are in, with its clock and its locks. */
#include "arch/ticks.h"
#include "base/clock.h"
#include "base/page.h"
#include "process/sharing.h"
#include "source/script/machine.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define LARGEST_PRIVATE_STORE (8ULL << 30)
#define SMALL_STORE (32 << 20) /* what lies beyond this is worth huge pages */
#define CONTROLLER_TURNS 50000000
#define CONTROLLER_ID UINT32_MAX /* as the owner of a lock */
#define LOCK_PATIENCE_NS (2 * NS_PER_SECOND)

#define FIRST_BASELINE_NS (300 * NS_PER_US)
#define LONGEST_STEERING_NS (100 * NS_PER_MS)
#define LARGEST_DRIFT_NS (10 * NS_PER_MS) /* as after a suspend; it is made up in one step */
#define GENTLEST_STEERING 2000            /* the slope is off by no more than one part in this */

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
    uint64_t size = MIN(least + MIN(room, own_limit(RLIMIT_AS) / 16), own_limit(RLIMIT_FSIZE));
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

static void set_clock(struct store_header *header, uint64_t ticks, uint64_t ns, uint64_t slope)
{
    uint64_t next = (header->clock + 1) % STORE_CLOCKS;
    header->clocks[next] =
        (struct script_clock){slope, ns - (uint64_t)((__uint128_t)ticks * slope >> 32)};
    __atomic_store_n(&header->clock, next, __ATOMIC_RELEASE);
}

static void start_clock(struct machine *machine)
{
    while (clock_now() - machine->clock.latest.ns < FIRST_BASELINE_NS)
        raw_pause();
    tick_clock_update(&machine->clock, ticks_now());
    set_clock(machine->shared, machine->clock.latest.ticks, machine->clock.latest.ns,
              (uint64_t)machine->clock.slope);
    machine->shared->start_ns = machine_now(machine);
}

struct sonde_error *machine_open(struct machine *machine, struct script *script,
                                 struct catalog *catalog, bool is_live, uint64_t shared_size)
{
    *machine = (struct machine){script, catalog, .shared_fd = -1, .is_live = is_live,
                                .stacks_lag = script->names_code};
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
        start_clock(machine);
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
}

uint64_t machine_now(const struct machine *machine)
{
    return machine->is_live && !machine->event ? script_clock_ns(machine->shared, ticks_now())
                                               : machine->time;
}

void machine_steer_clock(struct machine *machine)
{
    uint64_t now = clock_now();
    if (now < machine->steering_due)
        return;
    machine->steering_due = now + MIN(now - machine->clock.older.ns, LONGEST_STEERING_NS);
    tick_clock_update(&machine->clock, ticks_now());
    uint64_t ticks = ticks_now(), own = script_clock_ns(machine->shared, ticks);
    int64_t lag = (int64_t)(tick_clock_ns(&machine->clock, ticks) - own);
    if (imaxabs(lag) > (int64_t)LARGEST_DRIFT_NS) {
        own += (uint64_t)lag;
        lag = 0;
    }
    /* It aims to have caught up in a second. */
    int64_t slope = machine->clock.slope, most = slope / GENTLEST_STEERING;
    int64_t change = slope * lag / (int64_t)NS_PER_SECOND;
    set_clock(machine->shared, ticks, own, (uint64_t)(slope + MAX(MIN(change, most), -most)));
}

/* A thread never waits while it has a lock. One that keeps it all the same is frozen, or was hit
 * by a stray write. */
static void take_lock(struct stripe *stripe, uint64_t *deadline)
{
    enum {
        SPINS = 256
    };
    for (unsigned tries = 0;; tries++) {
        uint64_t nobody = 0;
        if (__atomic_compare_exchange_n(&stripe->owner, &nobody, CONTROLLER_ID, false,
                                        __ATOMIC_ACQUIRE, __ATOMIC_RELAXED) ||
            nobody == CONTROLLER_ID)
            break;
        if (tries < SPINS)
            continue;
        *deadline = *deadline ? *deadline : clock_now() + LOCK_PATIENCE_NS;
        if (clock_now() > *deadline)
            stripe->owner = CONTROLLER_ID;
        else
            clock_sleep(20 * NS_PER_US);
    }
    stripe->turn++;
}

void machine_lock(struct machine *machine, uint16_t map)
{
    uint64_t deadline = 0;
    for (size_t i = 0; map < MAP_IS_PRIVATE && i < STORE_STRIPES; i++)
        take_lock(&store_stripes(machine->thread, map)[i], &deadline);
}

void machine_unlock(struct machine *machine, uint16_t map)
{
    for (size_t i = 0; map < MAP_IS_PRIVATE && i < STORE_STRIPES; i++) {
        struct stripe *stripe = &store_stripes(machine->thread, map)[i];
        if (stripe->owner == CONTROLLER_ID)
            __atomic_store_n(&stripe->owner, 0, __ATOMIC_RELEASE);
    }
}
