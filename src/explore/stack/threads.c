/*
 * Takes the snapshots. Those of threads that sleep come first, and are unwound, which loads all the
 * debug information. Only then is anything stopped: the threads that run, and those sleepers whose
 * registers are needed. Each is let go as soon as its registers and stack have been copied.
 */
#include "base/clock.h"
#include "base/thread.h"
#include "base/units.h"
#include "engine/ptrace/visits.h"
#include "explore/stack/survey.h"
#include "process/stop.h"

#define USUAL_STACK_BYTES ((size_t)256 << 10)
#define MOST_STACK_BYTES ((size_t)16 << 20)
/* For a thread that was running to stop. It may have gone into an uninterruptible sleep instead. */
#define PATIENCE_NS (2 * NS_PER_SECOND)
#define PATIENCE_STEP_NS (20 * NS_PER_MS)
/* For a thread that another tracer has, to be seen asleep or free. */
#define SLEEP_PATIENCE_NS (200 * NS_PER_MS)

typedef VECTOR(struct surveyed_thread *) thread_pointers;

struct pass {
    struct survey *survey;
    struct surveyed_process *process;
    size_t most_bytes;
    thread_pointers threads;
};

static bool read_code(struct surveyed_process *process)
{
    pid_t tid = process_maps_read_living(&process->maps, process->pid);
    if (!tid || process_maps_are_narrow(&process->maps))
        return false;
    memory_close(&process->memory);
    memory_open(&process->memory, tid);
    live_code_update(&process->code, &process->maps);
    return true;
}

static void look_at(const struct pass *pass, struct surveyed_thread *thread)
{
    thread->snapshot.python_reader = pass->survey->python_reader;
    if (!snapshot_look(&thread->snapshot, thread->snapshot.tid, pass->most_bytes))
        thread->snapshot.state = THREAD_EXITED;
}

static void understand(const struct pass *pass, struct surveyed_thread *thread)
{
    snapshot_unwind(&thread->snapshot, &pass->process->code, &thread->stack);
    survey_find_awaited(pass->survey, thread);
    survey_find_file(pass->survey, thread);
}

static bool is_in_c_library(const struct surveyed_thread *thread)
{
    struct file_address unused;
    const struct code_file *file = space_module(thread->process->code.space,
                                                registers_pc(&thread->snapshot.registers), &unused);
    struct object *object = file ? code_file_object(file) : NULL;
    return object && object_find_symbol(object, "__libc_start_main") &&
           !object_find_symbol(object, "main");
}

static bool should_stop(const struct pass *pass, const struct surveyed_thread *thread)
{
    const struct snapshot *snapshot = &thread->snapshot;
    if (snapshot->state == THREAD_EXITED || snapshot->status.tracer)
        return false;
    return snapshot->state == THREAD_RUNNING ||
           ((pass->survey->options.locals || thread->stack.wants_registers) &&
            visit_is_harmless(snapshot, is_in_c_library(thread)));
}

static bool is_in_uninterruptible_sleep(pid_t tid)
{
    struct proc_status status;
    return proc_read_status(tid, &status) && status.state == 'D';
}

static void visit_threads(struct pass *pass, struct visits *visits, bool also_running)
{
    SCOPED_VECTOR(struct snapshot *) chosen = {0};
    VECTOR_EACH (item, &pass->threads) {
        struct surveyed_thread *thread = *item;
        if (thread->snapshot.known == KNOWS_ALL_REGISTERS ||
            visits_are_awaiting(visits, thread->snapshot.tid))
            continue;
        if (!snapshot_still_holds(&thread->snapshot))
            look_at(pass, thread);
        if ((also_running || thread->snapshot.state != THREAD_RUNNING) && should_stop(pass, thread))
            VECTOR_PUSH(&chosen, &thread->snapshot);
    }
    visits_begin(visits, chosen.items, chosen.count);
    uint64_t start = clock_now();
    for (bool may_stop = true; may_stop && clock_now() - start < PATIENCE_NS;) {
        visits_await(visits, clock_now() + PATIENCE_STEP_NS);
        may_stop = false;
        VECTOR_EACH (snapshot, &chosen)
            may_stop |= visits_are_awaiting(visits, (*snapshot)->tid) &&
                        (clock_now() - start < SLEEP_PATIENCE_NS ||
                         !is_in_uninterruptible_sleep((*snapshot)->tid));
    }
}

/* The sleepers go first and by themselves, so that no running thread waits for its turn. */
static void *stop_threads(void *data)
{
    struct pass *pass = data;
    struct visits *visits = visits_new(pass->survey->catalog, pass->most_bytes);
    if (pass->survey->options.locals)
        visit_threads(pass, visits, false);
    visit_threads(pass, visits, true);
    visits_free(visits);
    return NULL;
}

static bool is_unseen(const struct surveyed_thread *thread)
{
    return thread->snapshot.state == THREAD_RUNNING && thread->snapshot.known == KNOWS_NO_REGISTER;
}

/* A thread that could not be stopped can still be read if it goes to sleep. */
static void wait_for_sleep(const struct pass *pass)
{
    uint64_t start = clock_now();
    for (bool any = true; any && clock_now() - start < SLEEP_PATIENCE_NS; stop_pause(start)) {
        any = false;
        VECTOR_EACH (thread, &pass->threads) {
            if (is_unseen(*thread))
                look_at(pass, *thread);
            any |= is_unseen(*thread);
        }
    }
}

static struct sonde_error *make_pass(struct pass *pass)
{
    VECTOR_EACH (thread, &pass->threads)
        look_at(pass, *thread);
    VECTOR_EACH (thread, &pass->threads)
        snapshot_unwind(&(*thread)->snapshot, &pass->process->code, &(*thread)->stack);
    pthread_t tracer;
    TRY(thread_start(&tracer, stop_threads, pass));
    pthread_join(tracer, NULL);
    wait_for_sleep(pass);
    read_code(pass->process);
    VECTOR_EACH (thread, &pass->threads)
        understand(pass, *thread);
    return NULL;
}

static void warn_of_unseen(struct survey *survey, const struct surveyed_process *process)
{
    size_t unseen = 0, unstopped = 0;
    pid_t tracer = 0;
    VECTOR_EACH (thread, &process->threads) {
        unseen += is_unseen(thread);
        unstopped += thread->snapshot.known == KNOWS_PLACE && thread->locals.count;
        tracer = MAX(tracer, thread->snapshot.status.tracer);
    }
    struct proc_status status;
    char name[COMM_SIZE];
    if (unseen && tracer && proc_read_status(tracer, &status) && proc_read_comm(status.pid, name))
        catalog_warn(survey->catalog,
                     "process %d is already being traced, by %s (process %d), so %zu running "
                     "thread%s could not be stopped for a stack",
                     process->pid, name, status.pid, unseen, plural(unseen));
    else if (unseen)
        catalog_warn(survey->catalog,
                     "%zu running thread%s of process %d could not be stopped for a stack: ptrace "
                     "is forbidden, or no CPU was free",
                     unseen, plural(unseen), process->pid);
    if (unstopped)
        catalog_warn(survey->catalog,
                     "%zu thread%s of process %d could not be stopped%s, so values in registers "
                     "are shown as optimized out",
                     unstopped, plural(unstopped), process->pid,
                     tracer ? " under its tracer" : " without disturbing a system call");
}

static void warn_of_inferred(struct survey *survey, const struct surveyed_process *process)
{
    size_t count = 0;
    VECTOR_EACH (thread, &process->threads)
        count += thread->stack.is_inferred;
    if (count)
        catalog_warn(
            survey->catalog,
            "%zu thread%s of process %d could not be stopped, so the callers of a function "
            "that uses alloca are inferred from the stack's contents",
            count, plural(count), process->pid);
}

static void list_threads(struct surveyed_process *process)
{
    SCOPED_FREE pid_list tids = {0};
    proc_list_threads(process->pid, &tids);
    VECTOR_EACH (tid, &tids) {
        struct surveyed_thread thread = {process, .snapshot.tid = *tid};
        if (proc_read_comm(*tid, thread.comm))
            VECTOR_PUSH(&process->threads, thread);
    }
}

static struct sonde_error *take_process(struct survey *survey, struct surveyed_process *process)
{
    list_threads(process);
    SCOPED_FREE thread_pointers threads = {0};
    VECTOR_EACH (thread, &process->threads)
        VECTOR_PUSH(&threads, thread);
    TRY(make_pass(&(struct pass){survey, process, USUAL_STACK_BYTES, threads}));
    threads.count = 0;
    VECTOR_EACH (thread, &process->threads)
        if (thread->snapshot.is_cut && thread->stack.is_truncated)
            VECTOR_PUSH(&threads, thread);
    if (threads.count)
        TRY(make_pass(&(struct pass){survey, process, MOST_STACK_BYTES, threads}));
    VECTOR_EACH (thread, &process->threads)
        if (survey->options.locals)
            survey_read_locals(survey, thread);
    warn_of_unseen(survey, process);
    warn_of_inferred(survey, process);
    survey_take_tasks(survey, process);
    return NULL;
}

struct sonde_error *survey_take_threads(struct survey *survey)
{
    VECTOR_EACH (item, &survey->processes) {
        struct surveyed_process *process = *item;
        if (read_code(process)) {
            TRY(take_process(survey, process));
            continue;
        }
        const char *why = process->maps.mappings.count
                              ? "is a 32-bit program, whose threads sonde cannot read"
                              : "has exited, or is a thread of the kernel";
        if (survey->processes.count == 1)
            return error_new("process %d %s", process->pid, why);
        catalog_warn(survey->catalog, "process %d %s", process->pid, why);
    }
    return NULL;
}
