#include "engine/arming/thread_blocks.h"

#include "base/clock.h"
#include "engine/arming/stack_tables.h"
#include "engine/inject/injector.h"
#include "engine/ptrace/filters.h"
#include "engine/ptrace/hold.h"

#include <errno.h>
#include <sys/resource.h>

#define LARGE_RING (2 << 20)
#define MEDIUM_RING (1 << 20)
#define SMALL_RING (128 << 10)
#define PLENTY_OF_ADDRESSES (1 << 30)
/* A fold's first uses take page faults, which in a short life would be most of a thread's times. */
#define RECORDS_BEFORE_FOLDING (96 << 10) /* bytes */

enum {
    FIRST_BLOCKS = 8,
    FIRST_LARGE_RINGS = 4,
    MOST_BLOCKS = 256,
    SPARE_COUNTERS = 32768
};

static rlim_t address_limit(pid_t pid)
{
    struct rlimit limit;
    return prlimit(pid, RLIMIT_AS, NULL, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

/* The first threads get the large rings: in most programs they are the only ones. */
static struct slab_shape shape_for(const struct tracer *tracer, const struct thread *thread)
{
    const struct process *process = thread->process;
    uint32_t blocks = 0;
    VECTOR_EACH (slab, &process->slabs)
        if ((*slab)->shape.counter_capacity >= process->counter_capacity)
            blocks += (*slab)->shape.block_count;
    struct slab_shape shape = {
        .block_count = MIN(MAX(MAX(blocks, process->thread_count), FIRST_BLOCKS), MOST_BLOCKS),
        .counters_offset = process->counters_offset,
        .has_folds = process->has_folds,
        .counter_capacity = process->counter_capacity,
        .ring_size = SMALL_RING,
    };
    if (!tracer->definitions.use_rings || address_limit(thread->pid) < PLENTY_OF_ADDRESSES)
        return shape;
    if (blocks + shape.block_count <= 2 * FIRST_BLOCKS)
        shape.ring_size = MEDIUM_RING;
    shape.large_rings = blocks ? 0 : FIRST_LARGE_RINGS;
    shape.large_ring_size = LARGE_RING;
    INNER_SOURCES_EACH (source, &tracer->definitions.inner)
        shape.large_ring_size = MAX(shape.large_ring_size, source->ring_size);
    return shape;
}

void process_lay_out_blocks(const struct tracer *tracer, struct process *process, pid_t tid)
{
    const struct definitions *definitions = &tracer->definitions;
    /* Folds take a megabyte of addresses for each thread, which the program may need. */
    process->has_folds = definitions->folds_hits && address_limit(tid) == RLIM_INFINITY;
    bool has_scratch = definitions->run_c_code || process->has_folds;
    process->counters_offset = BLOCK_HEADER_SIZE +
                               (has_scratch ? BLOCK_STACK_SIZE + BLOCK_SCRATCH_SIZE : 0) +
                               (process->has_folds ? BLOCK_INDEX_SIZE : 0);
    INNER_SOURCES_EACH (source, &definitions->inner)
        process->counters_offset += source->block_size;
    process_size_counters(tracer, process);
}

void process_size_counters(const struct tracer *tracer, struct process *process)
{
    if (tracer->setup->options.counts_suffice)
        process->counter_capacity = catalog_point_end(tracer->setup->catalog) + SPARE_COUNTERS;
}

static struct slab *create_slab(struct thread *thread, const struct slab_shape *shape,
                                bool may_use_file)
{
    struct injection injection;
    thread_begin_injection(thread, &injection);
    struct slab *slab = slab_create(&injection, shape, may_use_file);
    int cause = errno;
    thread_end_injection(thread, &injection);
    errno = cause;
    return slab;
}

static struct sonde_error *share_source_memory(struct tracer *tracer, struct thread *thread,
                                               struct live_address *out)
{
    struct sonde_error *error = NULL;
    INNER_SOURCES_EACH (source, &tracer->definitions.inner) {
        if (!source->operations->share)
            continue;
        struct injection injection;
        thread_begin_injection(thread, &injection);
        error = error_first(error, source->operations->share(source, &injection, out));
        thread_end_injection(thread, &injection);
    }
    return error;
}

struct sonde_error *process_add_slab(struct tracer *tracer, struct thread *thread)
{
    struct process *process = thread->process;
    if (!thread_may_inject(&tracer->tracees, thread))
        return seccomp_refusal(thread->pid);
    TRY(process_map_stack_area(tracer, thread));
    struct live_address source_memory = {0};
    if (!process->slabs.count)
        TRY(share_source_memory(tracer, thread, &source_memory));
    struct slab_shape shape = shape_for(tracer, thread);
    /* A file takes the lowest free descriptor for a moment, which a running thread may count on. */
    bool others_run =
        process->thread_count > 1 && process->slabs.count && tracer->milestones.started;
    struct slab *slab = create_slab(thread, &shape, !others_run);
    if (!slab && others_run && process_hold(&tracer->tracees, process))
        slab = create_slab(thread, &shape, true);
    bool is_too_large = !slab && errno == EFBIG;
    struct sonde_error *error =
        slab ? NULL : error_from_errno("cannot share memory with process %d", thread->pid);
    if (is_too_large)
        error = error_hint(error, "Raise `ulimit -f`, which holds for shared memory too.");
    if (error)
        return error;

    slab->processes = 1;
    slab_control(slab)->source_memory = source_memory.value;
    if (!process->slabs.count)
        controls_add(&tracer->tracees.controls, slab);
    VECTOR_PUSH(&process->slabs, slab);
    block_reset(slab_shared_block(slab), process->slabs.items[0]->address,
                BLOCK_IS_SHARED | BLOCK_IS_LOSSY);
    pthread_mutex_lock(&tracer->handover->lock);
    VECTOR_PUSH(&tracer->handover->slabs, slab);
    tracer->handover->has_news = true;
    pthread_mutex_unlock(&tracer->handover->lock);
    return NULL;
}

/* From the process's slabs up to `last`, or from all if that is NULL. */
static struct block *take_block(const struct process *process, const struct slab *last)
{
    VECTOR_EACH (slab, &process->slabs) {
        bool fits = (*slab)->shape.counter_capacity >= process->counter_capacity;
        struct block *block = fits ? slab_take(*slab) : NULL;
        if (block || *slab == last)
            return block;
    }
    return NULL;
}

/* Nothing else takes a thread away from the stop that it is held at. */
static bool was_killed(const struct thread *thread)
{
    struct stop stop;
    return !stop_peek(thread->tid, &stop) || stop_is_final(&stop) || stop.kind == STOP_EXEC;
}

static struct block *find_block(struct tracer *tracer, struct thread *thread)
{
    enum {
        TRIES = 20
    };
    struct block *block = take_block(thread->process, NULL);
    if (block)
        return block;
    struct sonde_error *error = process_add_slab(tracer, thread);
    if (error && was_killed(thread)) {
        sonde_error_free(error);
        return NULL;
    }
    /* The reader may be about to give back the block of a thread that has ended. */
    bool waits = !tracer->handover->blocks_ran_out;
    for (unsigned i = 0; !(block = take_block(thread->process, NULL)) && waits && i < TRIES; i++)
        clock_sleep(NS_PER_MS);
    if (!block && error) {
        tracer->handover->blocks_ran_out = true;
        catalog_warn_of_omission(tracer->setup->catalog, "the events of some threads are lost: %s",
                                 sonde_error_message(error));
    }
    sonde_error_free(error);
    return block;
}

static uint32_t new_context(struct tracer *tracer, const struct thread *thread)
{
    char comm[COMM_SIZE];
    memcpy(comm, thread->first_name, sizeof comm);
    if (!comm[0])
        proc_read_comm(thread->tid, comm);
    return catalog_thread_context(tracer->setup->catalog, thread->pid, thread->tid, comm);
}

static struct strand *new_strand(const struct tracer *tracer, pid_t pid)
{
    struct strand *strand = NEW(struct strand);
    strand->pid = pid;
    strand->known_filters = tracer->tracees.own_status.seccomp_filters;
    return strand;
}

static struct lane *new_lane(struct tracer *tracer, const struct process *process,
                             struct block *block, struct strand *strand)
{
    block_reset(block, process->slabs.items[0]->address,
                tracer->setup->options.lossy ? BLOCK_IS_LOSSY : 0);
    block->header->fold_from = process->has_folds ? RECORDS_BEFORE_FOLDING : UINT64_MAX;
    struct lane *lane = NEW(struct lane);
    lane->block = block;
    lane->first_slab = process->slabs.items[0];
    lane->first_slab->lanes++;
    lane->control = slab_control(lane->first_slab);
    lane->image = image_share(process->image);
    lane->strand = strand;
    lane->inner = &tracer->definitions.inner;
    lane_reset_stack_scratch(lane);
    INNER_SOURCES_CALL(lane->inner, begin_lane, lane);
    pthread_mutex_lock(&tracer->handover->lock);
    VECTOR_PUSH(&tracer->handover->lanes, lane);
    tracer->handover->has_news = true;
    pthread_mutex_unlock(&tracer->handover->lock);
    return lane;
}

static void begin_lane(struct tracer *tracer, struct thread *thread, struct block *block)
{
    struct strand *strand = thread->lane ? thread->lane->strand : new_strand(tracer, thread->pid);
    if (thread->lane) {
        thread->lane->strand_goes_on = true;
    } else {
        strand->tid = thread->tid;
        strand->context = thread->context = new_context(tracer, thread);
    }
    bool is_first = !thread->lane;
    thread_end_lane(thread);
    thread->lane = new_lane(tracer, thread->process, block, strand);
    thread->block = block;
    if (is_first) {
        INNER_SOURCES_CALL(&tracer->definitions.inner, begin_thread, tracer, thread);
    }
}

static void point_at_block(struct tracer *tracer, const struct thread *thread)
{
    thread_apply_filters(&tracer->tracees, thread);
    struct registers registers;
    if (!registers_read(thread->tid, &registers))
        return;
    registers_set_thread_block(&registers, thread->block->address);
    registers_write(thread->tid, &registers);
}

static bool is_wanted(const struct tracer *tracer, const struct thread *thread)
{
    return !thread->muted && !tracer->milestones.must_stop;
}

void thread_give_block(struct tracer *tracer, struct thread *thread)
{
    struct process *process = thread->process;
    if (!process || !process->slabs.count)
        return;
    struct block *block = is_wanted(tracer, thread) ? find_block(tracer, thread) : NULL;
    if (block) {
        begin_lane(tracer, thread, block);
    } else {
        thread_end_lane(thread);
        thread->block = slab_shared_block(*VECTOR_LAST(&process->slabs));
        thread->block->used = true;
    }
    point_at_block(tracer, thread);
}

static bool open_lobby(struct process *process, pid_t pid)
{
    struct lobby *lobby = &process->lobby;
    if (lobby->block)
        return lobby->pid == pid;
    struct block *block =
        runtime_can_claim() ? slab_take_for_seats(*VECTOR_LAST(&process->slabs)) : NULL;
    if (block)
        lobby_open(lobby, block, pid);
    return block;
}

/* Whether there is then a spare for this thread too. */
static bool make_room_in_lobby(struct tracer *tracer, struct thread *thread)
{
    struct process *process = thread->process;
    struct lobby *lobby = &process->lobby;
    INNER_SOURCES_EACH (source, &tracer->definitions.inner)
        if (source->needs_lanes)
            return false;
    if (!process->slabs.count || thread->tid == thread->pid || thread->filters ||
        tracer->definitions.may_count || !is_wanted(tracer, thread) ||
        !open_lobby(process, thread->pid))
        return false;
    if (lobby->spare_count > lobby->waiting)
        return true;
    /* A seated thread's untraced child may not have the slabs that came after the lobby's. */
    struct block *block =
        lobby->spare_count < LOBBY_SEATS ? take_block(process, lobby->block->slab) : NULL;
    if (block)
        lobby_add_spare(lobby, new_lane(tracer, process, block, new_strand(tracer, thread->pid)));
    return lobby->spare_count > lobby->waiting;
}

void thread_welcome(struct tracer *tracer, struct thread *thread)
{
    struct process *process = thread->process;
    if (process && make_room_in_lobby(tracer, thread))
        thread->seat =
            lobby_take_seat(&process->lobby, process->slabs.items[0]->address, thread->tid);
    if (!process || !thread->seat)
        return thread_give_block(tracer, thread);
    thread->context = new_context(tracer, thread);
    thread->block = thread->seat;
    process->lobby.waiting++;
    point_at_block(tracer, thread);
}
