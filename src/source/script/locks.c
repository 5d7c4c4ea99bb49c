/* How the controller takes the locks of a map that it shares with the target's threads. */
#include "base/clock.h"
#include "source/script/machine.h"

#define CONTROLLER_ID UINT32_MAX /* as the owner of a lock */
#define PATIENCE_NS (4 * NS_PER_SECOND)
#define LATER_PATIENCE_NS (20 * NS_PER_MS) /* once the user has been told that it ran out */

enum {
    SPINS = 256
};

static bool try_lock(struct stripe *stripe)
{
    uint64_t owner = 0;
    return __atomic_compare_exchange_n(&stripe->owner, &owner, CONTROLLER_ID, false,
                                       __ATOMIC_ACQUIRE, __ATOMIC_RELAXED) ||
           owner == CONTROLLER_ID;
}

/*
 * A thread never waits while it has a lock. One that keeps it all the same is frozen, or the lock
 * was hit by a stray write. The lock is then taken by force, and this gives false.
 */
static bool take_lock(struct stripe *stripe, uint64_t patience_ns)
{
    bool is_free = try_lock(stripe);
    if (!is_free) {
        stripe->is_wanted = true;
        const uint64_t deadline = clock_now() + patience_ns;
        for (unsigned tries = 0; !(is_free = try_lock(stripe)) && clock_now() < deadline; tries++)
            if (tries >= SPINS)
                clock_sleep(20 * NS_PER_US);
        stripe->owner = CONTROLLER_ID;
    }
    stripe->is_wanted = false;
    stripe->turn++;
    return is_free;
}

void machine_lock(struct machine *machine, uint16_t map)
{
    if (machine->partner)
        machine->partner->pull(machine->partner, script_map_numbered(machine->script, map));
    for (size_t i = 0; map < MAP_IS_PRIVATE && i < STORE_STRIPES; i++) {
        if (take_lock(&store_stripes(machine->thread, map)[i],
                      machine->has_forced_lock ? LATER_PATIENCE_NS : PATIENCE_NS))
            continue;
        machine->has_forced_lock = true;
        catalog_warn_of_omission(machine->catalog,
                                 "a thread kept a map locked for seconds, as one does that is "
                                 "frozen in mid-update, so the values of maps may be wrong");
    }
}

void machine_unlock(struct machine *machine, uint16_t map)
{
    if (machine->partner)
        machine->partner->push(machine->partner, script_map_numbered(machine->script, map));
    for (size_t i = 0; map < MAP_IS_PRIVATE && i < STORE_STRIPES; i++) {
        struct stripe *stripe = &store_stripes(machine->thread, map)[i];
        if (stripe->owner == CONTROLLER_ID)
            __atomic_store_n(&stripe->owner, 0, __ATOMIC_RELEASE);
    }
}
