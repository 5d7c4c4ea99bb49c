#include "source/wall/sampler.h"

#include "base/clock.h"
#include "base/thread.h"
#include "engine/ptrace/visits.h"
#include "source/wall/census.h"
#include "target/stop_desk.h"

#include <semaphore.h>

#define USUAL_STACK_BYTES ((size_t)256 << 10)
#define MOST_QUEUED_BYTES ((size_t)256 << 20)
/* A library may be replaced by one of the same size, which no figure in /proc shows. */
#define OLDEST_MAPS_NS NS_PER_SECOND
/* At the end, for the threads that have been asked to stop. */
#define LAST_PATIENCE_NS (500 * NS_PER_MS)
/* Looking for sleeps takes at most this share of a CPU, however many threads there are. */
#define ROUNDS_OF_REST 4

struct sampler {
    struct census census;
    enum sampling what;
    uint64_t period_ns;
    size_t most_bytes;
    struct stop_desk *desk;
    struct visits *visits;
    struct python_reader *python_reader;
    uint64_t last_round; /* when it began */
    sighting_list round; /* not yet handed over */
    size_t round_bytes;

    pthread_t thread;
    bool has_thread;
    sem_t dismissal;

    pthread_mutex_t lock; /* guards the rest */
    sighting_list ready;
    _Atomic size_t ready_bytes;
    _Atomic uint64_t lost;
    bool has_ended;
};

static void discard(struct snapshot *snapshot)
{
    if (snapshot)
        snapshot_free(snapshot);
    free(snapshot);
}

static bool maps_are_stale(const struct counted_process *process, const struct snapshot *snapshot)
{
    const struct process_mapping *code =
        process_maps_find(&process->maps, registers_pc(&snapshot->registers));
    return !process->maps_read_at || snapshot->status.code_size != process->code_size ||
           (snapshot->known && !(code && code->executable)) ||
           clock_now() - process->maps_read_at > OLDEST_MAPS_NS;
}

static void refresh_maps(struct sampler *sampler, struct counted_process *process,
                         const struct snapshot *snapshot)
{
    SCOPED_PROCESS_MAPS fresh = {0};
    if (!maps_are_stale(process, snapshot) || !process_maps_read(&fresh, snapshot->tid) ||
        !fresh.mappings.count)
        return;
    if (process->code_size != snapshot->status.code_size)
        python_reader_look_again(sampler->python_reader);
    process->code_size = snapshot->status.code_size;
    process->maps_read_at = clock_now();
    /* The process keeps the ranges, without the text that their paths are in. */
    process_maps_free(&process->maps);
    process->maps.mappings = fresh.mappings;
    VECTOR_UNSHARE(&process->maps.mappings);
    sampler->round_bytes += fresh.text.size;
    VECTOR_PUSH(&sampler->round, (struct sighting){SIGHTING_MAPS, process->pid,
                                                   .maps = memory_copy(&fresh, sizeof fresh)});
    fresh = (struct process_maps){0};
}

/* Takes the snapshot, which is NULL for a thread that is as it was. */
static void pass_on(struct sampler *sampler, struct counted_process *process,
                    struct counted_thread *thread, struct snapshot *snapshot, uint64_t time)
{
    struct sighting sighting = {
        SIGHTING_THREAD,     process->pid, thread->tid, time, time - MIN(time, thread->sampled_at),
        .snapshot = snapshot};
    thread->sampled_at = MAX(time, thread->sampled_at);
    if (sampler->ready_bytes > MOST_QUEUED_BYTES) {
        sampler->lost++;
        thread->is_settled = false;
        return discard(snapshot);
    }
    if (snapshot) {
        refresh_maps(sampler, process, snapshot);
        if (process_maps_are_narrow(&process->maps)) {
            snapshot->known = KNOWS_NO_REGISTER;
            snapshot->is_in_system_call = false;
        }
        proc_read_comm(thread->tid, sighting.comm);
        thread->is_settled = snapshot->state != THREAD_RUNNING;
        sampler->round_bytes += sizeof *snapshot + snapshot->stacks[0].bytes.capacity;
    }
    sampler->round_bytes += sizeof sighting;
    VECTOR_PUSH(&sampler->round, sighting);
}

typedef VECTOR(struct snapshot *) snapshot_pointers;

/* A hook may wait for room in its ring, and only the engine can find the way back from there. */
static bool may_be_in_hook(struct sampler *sampler, struct counted_process *process,
                           const struct snapshot *snapshot)
{
    if (snapshot->state != THREAD_BLOCKED || sampler->what != SAMPLE_ALL)
        return false;
    refresh_maps(sampler, process, snapshot);
    const struct process_mapping *code =
        process_maps_find(&process->maps, registers_pc(&snapshot->registers));
    return code && !code->inode;
}

/*
 * A child that has only just been forked is likely to be in its exec, where a tracer would keep a
 * setuid program from getting its privileges. Its time is added to its next sample.
 */
static bool may_be_about_to_exec(const struct counted_process *process)
{
    enum {
        FIELDS_FROM_STATE_TO_FLAGS = 6,
        FORKED_WITHOUT_EXEC = 0x40,
    };
    SCOPED_BUFFER file = {0};
    if (!process->is_new || !buffer_read_file(&file, PROC_PATH(process->pid, "stat")))
        return false;
    const char *field = strrchr(buffer_string(&file), ')');
    for (int i = 0; field && i <= FIELDS_FROM_STATE_TO_FLAGS; i++)
        field = strchr(field + 1, ' ');
    return field && (strtoul(field, NULL, 10) & FORKED_WITHOUT_EXEC);
}

/* A running thread is left to be stopped, by a visit or by the engine. */
static void look_at(struct sampler *sampler, struct counted_process *process,
                    struct counted_thread *thread, snapshot_pointers *to_visit, pid_list *to_ask)
{
    struct snapshot *snapshot = NEW(struct snapshot);
    snapshot->python_reader = sampler->python_reader;
    if (!snapshot_look(snapshot, thread->tid, sampler->most_bytes) ||
        snapshot->state == THREAD_EXITED || snapshot->status.pid != process->pid) {
        thread->is_gone = true;
        VECTOR_PUSH(&sampler->round,
                    (struct sighting){SIGHTING_THREAD_END, process->pid, .tid = thread->tid});
        return discard(snapshot);
    }
    bool is_engines = stop_desk_serves(sampler->desk, snapshot->status.tracer);
    /* Only the engine can tell its own stops from those of a signal. */
    bool is_at_our_stop = snapshot->status.state == 't' && (thread->visited || is_engines);
    thread->is_settled = false;
    if (snapshot->state != THREAD_RUNNING && !is_at_our_stop &&
        !(is_engines && may_be_in_hook(sampler, process, snapshot)))
        return pass_on(sampler, process, thread, snapshot, snapshot->time);
    if (sampler->what == SAMPLE_NEW_SLEEPS || thread->visited)
        return discard(snapshot);
    refresh_maps(sampler, process, snapshot);
    if (is_engines) {
        VECTOR_PUSH(to_ask, thread->tid);
        return discard(snapshot);
    }
    if (snapshot->status.tracer || process_maps_are_narrow(&process->maps))
        return pass_on(sampler, process, thread, snapshot, snapshot->time);
    if (may_be_about_to_exec(process))
        return discard(snapshot);
    thread->visited = snapshot;
    VECTOR_PUSH(to_visit, snapshot);
}

static void sample_process(struct sampler *sampler, struct counted_process *process,
                           pid_list *to_ask)
{
    SCOPED_FREE snapshot_pointers to_visit = {0};
    VECTOR_EACH (thread, &process->threads) {
        thread->sampled_at = thread->sampled_at ? thread->sampled_at : sampler->last_round;
        if (thread->has_run && !thread->is_gone)
            look_at(sampler, process, thread, &to_visit, to_ask);
        else if (!thread->is_gone && sampler->what == SAMPLE_ALL)
            pass_on(sampler, process, thread, NULL, clock_now());
        /* So that a thread which has stopped does not wait for the whole round. */
        if (thread->has_run && sampler->visits)
            visits_serve(sampler->visits);
    }
    process->is_new = false;
    if (to_visit.count && stop_desk_set_visiting(sampler->desk, true))
        visits_begin(sampler->visits, to_visit.items, to_visit.count);
}

static void pass_on_visited(struct sampler *sampler, struct counted_process *process,
                            struct counted_thread *thread)
{
    if (!thread->visited || visits_are_awaiting(sampler->visits, thread->tid))
        return;
    struct snapshot *snapshot = TAKE(thread->visited);
    struct proc_status status;
    bool has_exited = !snapshot->known && (!proc_read_status(thread->tid, &status) ||
                                           status.state == 'Z' || !status.code_size);
    if (thread->is_gone || has_exited)
        return discard(snapshot);
    pass_on(sampler, process, thread, snapshot, MAX(snapshot->time, sampler->last_round));
}

/* Gathers the snapshots of the threads that have stopped. Returns a time that none is after. */
static uint64_t gather_stops(struct sampler *sampler)
{
    uint64_t now = clock_now();
    if (sampler->what != SAMPLE_ALL)
        return now;
    SCOPED_FREE snapshot_list answers = stop_desk_take_answers(sampler->desk, &now);
    SCOPED(map_free) struct map by_thread = {0};
    VECTOR_EACH (answer, &answers)
        map_put_pointer(&by_thread, (uint64_t)answer->tid, answer);
    VECTOR_EACH (process, &sampler->census.processes) {
        VECTOR_EACH (thread, &(*process)->threads) {
            pass_on_visited(sampler, *process, thread);
            struct snapshot *answer = map_get_pointer(&by_thread, (uint64_t)thread->tid);
            if (!answer || thread->is_gone)
                continue;
            answer->status.code_size = (*process)->code_size;
            pass_on(sampler, *process, thread, memory_copy(answer, sizeof *answer), answer->time);
            *answer = (struct snapshot){0};
        }
    }
    VECTOR_EACH (answer, &answers)
        snapshot_free(answer);
    return now;
}

static uint64_t end_round(struct sampler *sampler)
{
    uint64_t now = gather_stops(sampler);
    VECTOR_PUSH(&sampler->round, (struct sighting){SIGHTING_ROUND, .time = now});
    pthread_mutex_lock(&sampler->lock);
    VECTOR_MOVE_ALL(&sampler->ready, &sampler->round);
    sampler->ready_bytes += sampler->round_bytes;
    pthread_mutex_unlock(&sampler->lock);
    sampler->round_bytes = 0;
    return now;
}

static void make_round(struct sampler *sampler)
{
    uint64_t start = end_round(sampler);
    census_update(&sampler->census);
    VECTOR_EACH (pid, &sampler->census.ended)
        VECTOR_PUSH(&sampler->round, (struct sighting){SIGHTING_PROCESS_END, .pid = *pid});
    sampler->census.ended.count = 0;
    SCOPED_FREE pid_list to_ask = {0};
    VECTOR_EACH (process, &sampler->census.processes)
        sample_process(sampler, *process, &to_ask);
    if (to_ask.count)
        stop_desk_ask(sampler->desk, &to_ask);
    sampler->last_round = start;
}

static void serve_visits(struct sampler *sampler, uint64_t deadline_ns)
{
    if (!sampler->visits)
        return;
    visits_await(sampler->visits, deadline_ns);
    if (!visits_serve(sampler->visits))
        stop_desk_set_visiting(sampler->desk, false);
}

/* Returns false if the sampler is to end instead. */
static bool rest_until(struct sampler *sampler, uint64_t time)
{
    serve_visits(sampler, time);
    struct timespec until = timespec_of(time);
    return sem_clockwait(&sampler->dismissal, CLOCK_MONOTONIC, &until) != 0;
}

static void *sample(void *data)
{
    struct sampler *sampler = data;
    bool samples_all = sampler->what == SAMPLE_ALL;
    if (samples_all)
        sampler->visits = visits_new(sampler->census.setup->catalog, sampler->most_bytes);
    sampler->last_round = clock_now();
    uint64_t due = sampler->last_round + (samples_all ? sampler->period_ns / 2 : 0);
    while (!census_target_is_gone(&sampler->census) && rest_until(sampler, due)) {
        uint64_t start = clock_now();
        make_round(sampler);
        uint64_t now = clock_now();
        due += sampler->period_ns * (1 + (now - MIN(now, due)) / sampler->period_ns);
        if (!samples_all)
            due = MAX(due, now + MIN(ROUNDS_OF_REST * (now - start), 10 * sampler->period_ns));
    }
    serve_visits(sampler, clock_now() + LAST_PATIENCE_NS);
    end_round(sampler);
    if (sampler->visits)
        visits_free(TAKE(sampler->visits));
    pthread_mutex_lock(&sampler->lock);
    sampler->has_ended = true;
    pthread_mutex_unlock(&sampler->lock);
    return NULL;
}

struct sonde_error *sampler_new(const struct run_setup *setup, enum sampling what,
                                uint64_t period_ns, struct sampler **out)
{
    struct sampler *sampler = NEW(struct sampler);
    *sampler = (struct sampler){
        .census.setup = setup,
        .what = what,
        .period_ns = period_ns,
        .most_bytes = setup->options.stack_bytes ? setup->options.stack_bytes : USUAL_STACK_BYTES,
        .desk = setup->stops,
        .python_reader = python_reader_new(setup->catalog),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    setup->stops->most_bytes = sampler->most_bytes;
    sem_init(&sampler->dismissal, false, 0);
    struct sonde_error *error = census_begin(&sampler->census);
    if (error)
        sampler_free(sampler);
    else
        *out = sampler;
    return error;
}

struct sonde_error *sampler_start(struct sampler *sampler)
{
    TRY(thread_start(&sampler->thread, sample, sampler));
    sampler->has_thread = true;
    return NULL;
}

void sampler_stop(struct sampler *sampler)
{
    sem_post(&sampler->dismissal);
    if (sampler->has_thread)
        pthread_join(sampler->thread, NULL);
    sampler->has_thread = false;
    pthread_mutex_lock(&sampler->lock);
    sampler->has_ended = true;
    pthread_mutex_unlock(&sampler->lock);
}

bool sampler_take(struct sampler *sampler, sighting_list *out, uint64_t *lost)
{
    pthread_mutex_lock(&sampler->lock);
    *out = sampler->ready;
    sampler->ready = (sighting_list){0};
    sampler->ready_bytes = 0;
    *lost = atomic_exchange(&sampler->lost, 0);
    bool has_ended = sampler->has_ended;
    pthread_mutex_unlock(&sampler->lock);
    return has_ended;
}

void sightings_free(sighting_list *sightings)
{
    VECTOR_EACH (sighting, sightings) {
        discard(sighting->snapshot);
        if (sighting->maps)
            process_maps_free(sighting->maps);
        free(sighting->maps);
    }
    VECTOR_FREE(sightings);
}

void sampler_list_processes(const struct sampler *sampler, pid_list *out)
{
    VECTOR_EACH (process, &sampler->census.processes)
        VECTOR_PUSH(out, (*process)->pid);
}

void sampler_free(struct sampler *sampler)
{
    if (!sampler)
        return;
    sampler_stop(sampler);
    sightings_free(&sampler->ready);
    census_free(&sampler->census);
    python_reader_free(sampler->python_reader);
    free(sampler);
}
