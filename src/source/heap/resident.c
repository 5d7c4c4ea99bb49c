#include "source/heap/resident.h"

#include "base/clock.h"
#include "process/proc.h"
#include "stream/allocation.h"

#include <inttypes.h>

#define POLL_NS (5 * NS_PER_MS)
#define PROCESSES_IN_A_POLL 4
/* A smaller growth is of no interest, and each new figure takes room in the catalog. */
#define LEAST_GROWTH (4 << 20)
#define STEPS_IN_A_DOUBLING 64
#define NO_BASELINE (-1)

struct watched {
    const struct image *image;
    pid_t pid;
    int64_t baseline;
};

struct resident_watch {
    struct catalog *catalog;
    pthread_mutex_t lock;
    VECTOR(struct watched) processes;
    struct map images; /* the same, as a set */
    size_t next;
    uint64_t due_ns;
    uint64_t told_peak;
};

struct resident_watch *resident_watch_new(struct catalog *catalog)
{
    struct resident_watch *watch = NEW(struct resident_watch);
    watch->catalog = catalog;
    pthread_mutex_init(&watch->lock, NULL);
    return watch;
}

void resident_watch_free(struct resident_watch *watch)
{
    if (!watch)
        return;
    VECTOR_FREE(&watch->processes);
    map_free(&watch->images);
    pthread_mutex_destroy(&watch->lock);
    free(watch);
}

/* Since the first reading that succeeded; 0 if this one fails. */
static uint64_t growth_of(struct watched *process)
{
    uint64_t resident;
    if (!proc_private_bytes(process->pid, &resident))
        return 0;
    /* Of sonde's part, only an upper bound is known. Rings are shared, and so not in it. */
    int64_t own = (int64_t)resident - (int64_t)process->image->added_bytes;
    if (process->baseline == NO_BASELINE)
        process->baseline = MAX(own, 0);
    return own > process->baseline ? (uint64_t)(own - process->baseline) : 0;
}

void resident_watch_begin(struct resident_watch *watch, const struct lane *lane)
{
    pthread_mutex_lock(&watch->lock);
    if (!map_get(&watch->images, (uintptr_t)lane->image)) {
        struct watched process = {lane->image, lane->strand->pid, NO_BASELINE};
        growth_of(&process);
        VECTOR_PUSH(&watch->processes, process);
        map_put(&watch->images, (uintptr_t)lane->image, true);
    }
    pthread_mutex_unlock(&watch->lock);
}

static void state_growth(const struct resident_watch *watch, const char *key, uint64_t growth,
                         pid_t pid)
{
    SCOPED_FREE char *text = text_format("%" PRIu64 " %d", growth, pid);
    catalog_set_property(watch->catalog, key, text);
}

static uint64_t read_process(struct resident_watch *watch, struct watched *process)
{
    uint64_t growth = growth_of(process);
    if (growth >= LEAST_GROWTH &&
        growth > watch->told_peak + watch->told_peak / STEPS_IN_A_DOUBLING) {
        watch->told_peak = growth;
        state_growth(watch, PROPERTY_HEAP_RESIDENT_PEAK, growth, process->pid);
    }
    return growth;
}

void resident_watch_see_exit(struct resident_watch *watch, const struct image *image)
{
    pthread_mutex_lock(&watch->lock);
    VECTOR_EACH (process, &watch->processes)
        if (process->image == image)
            read_process(watch, process);
    pthread_mutex_unlock(&watch->lock);
}

void resident_watch_poll(struct resident_watch *watch)
{
    uint64_t now = clock_now();
    if (now < watch->due_ns)
        return;
    watch->due_ns = now + POLL_NS;
    pthread_mutex_lock(&watch->lock);
    for (size_t i = 0; i < MIN(watch->processes.count, PROCESSES_IN_A_POLL); i++)
        read_process(watch, &watch->processes.items[watch->next++ % watch->processes.count]);
    pthread_mutex_unlock(&watch->lock);
}

void resident_watch_end(struct resident_watch *watch, const struct image *image)
{
    pthread_mutex_lock(&watch->lock);
    map_remove(&watch->images, (uintptr_t)image);
    for (size_t i = watch->processes.count; i--;)
        if (watch->processes.items[i].image == image)
            watch->processes.items[i] = watch->processes.items[--watch->processes.count];
    pthread_mutex_unlock(&watch->lock);
}

void resident_watch_close(struct resident_watch *watch)
{
    uint64_t largest = LEAST_GROWTH;
    pthread_mutex_lock(&watch->lock);
    VECTOR_EACH (process, &watch->processes) {
        uint64_t growth = read_process(watch, process);
        if (growth > largest)
            state_growth(watch, PROPERTY_HEAP_RESIDENT_END, largest = growth, process->pid);
    }
    watch->due_ns = UINT64_MAX;
    pthread_mutex_unlock(&watch->lock);
}
