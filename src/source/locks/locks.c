#include "source/locks/locks.h"

#include "base/page.h"
#include "engine/arming/stack_tables.h"
#include "source/locks/futexes.h"
#include "source/locks/hooks.h"
#include "source/locks/lockers.h"
#include "source/locks/records.h"
#include "source/locks/snapshots.h"
#include "target/selection.h"

/* A thread that waits for room may hold a lock, so this outlasts the naming of the first stacks. */
#define RING_SIZE (8 << 20)

static void begin_lane(struct inner_source *inner, const struct lane *lane)
{
    struct lock_thread *thread = lock_thread_of(lane);
    /* Most threads take no lock, and need not be given the pages of their slots. */
    memset(thread, 0, thread->is_used ? sizeof *thread : offsetof(struct lock_thread, slots));
    thread->epochs = IN_AREA(&lane->image->history, locks).value;
    lock_source_instruct(lock_source_of(inner), thread);
    snapshot_take(lock_source_of(inner), lane);
}

/* Tells a thread where in which file the mapping lies that holds one of its locks. */
static void tell_mapping(struct inner_source *inner, struct tracer *tracer, struct thread *thread)
{
    (void)inner, (void)tracer;
    struct lock_thread *asking = lock_thread_of(thread->lane);
    uint64_t address = asking->wanted_mapping;
    asking->wanted_mapping = 0;
    if (address)
        asking->mappings[asking->next_mapping++ % LOCK_MAPPINGS] =
            lock_mapping_at(thread->tid, address);
}

static void warn(const struct inner_source *inner)
{
    const struct lock_source *source = lock_source_of(inner);
    if (!source->has_found_library)
        catalog_warn(source->setup->catalog,
                     "no mutexes of glibc or musl were found, so only sleeps on futexes are seen; "
                     "in a stripped program, idle ones may be among them");
}

static void end_lane(struct inner_source *inner, const struct lane *lane)
{
    snapshots_forget(lock_source_of(inner), lane);
    lockers_end_lane(lock_source_of(inner), lane);
}

static void end_image(struct inner_source *inner, const struct image *image)
{
    lock_table_forget_image(&lock_source_of(inner)->table, image);
}

static void free_source(struct inner_source *inner)
{
    struct lock_source *source = lock_source_of(inner);
    snapshots_free(source);
    python_reader_free(source->python_reader);
    lock_table_free(&source->table);
    map_free(&source->function_points);
    pool_free(&source->sites);
    VECTOR_FREE(&source->waiting_functions);
    map_free(&source->threads);
    map_free(&source->first_stacks);
    map_free(&source->futex_verdicts);
    free(source);
}

static void open_window(struct inner_source *inner, struct interpreter *interpreter)
{
    lock_source_of(inner)->interpreter = interpreter;
    snapshots_begin(lock_source_of(inner));
    /* The system calls that are open are about to be entered, and the waits lie round them. */
    if (lock_source_of(inner)->setup->selection->system_calls.count)
        snapshots_read(lock_source_of(inner));
}

static void poll_threads(struct inner_source *inner, struct interpreter *interpreter)
{
    lock_source_of(inner)->interpreter = interpreter;
    lockers_poll(lock_source_of(inner));
    snapshots_read(lock_source_of(inner));
}

static const struct inner_source_operations operations = {
    .plan_module = locks_plan_module,
    .begin_lane = begin_lane,
    .answer = tell_mapping,
    .warn = warn,
    .interpret = locks_interpret,
    .see_gap = lockers_see_gap,
    .poll = poll_threads,
    .open_window = open_window,
    .close_window = lockers_close_window,
    .end_lane = end_lane,
    .end_image = end_image,
    .free = free_source,
};

static uint32_t add_type(struct catalog *catalog, enum lock_event_type which)
{
    struct event_type type = lock_event_type(which);
    return catalog_add_type(catalog, &type);
}

static uint32_t add_point(struct catalog *catalog, enum lock_event_type which)
{
    return catalog_add_point(catalog,
                             &(struct point){.type = add_type(catalog, which), .implicit = true});
}

struct sonde_error *locks_add_source(const struct run_setup *setup, struct inner_sources *sources)
{
    if (!setup->selection->locks)
        return NULL;
    if (run_is_system_wide(setup))
        return error_hint(error_new("the locks event needs a command or -p, not -a, -C or -G"),
                          "Attach to the processes of interest with -p PID,PID.");
    struct catalog *catalog = setup->catalog;
    struct lock_source *source = NEW(struct lock_source);
    *source = (struct lock_source){
        .inner = {&operations, INNER_SOURCE_LOCKS, offsetof(struct stack_area, heap),
                  .ring_size = RING_SIZE, .block_size = align_up(sizeof(struct lock_thread), PAGE)},
        .setup = setup,
        .hold_point = add_point(catalog, LOCK_HOLD_TYPE),
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    source->table = (struct lock_table){catalog, .wait_type = add_type(catalog, LOCK_WAIT_TYPE)};
    source->holder_point = add_point(catalog, LOCK_HOLDER_TYPE);
    sources->all[source->inner.id] = &source->inner;
    sources->count++;
    futexes_listen(source, sources);
    return NULL;
}
