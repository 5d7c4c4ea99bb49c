#include "engine/ptrace/visits.h"

#include "base/clock.h"
#include "engine/ptrace/seize.h"
#include "engine/ptrace/waits.h"
#include "process/descriptor.h"

#include <linux/capability.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

struct visit {
    struct snapshot *snapshot;
    struct broken_wait wait;
};

struct visits {
    struct run_setup setup;
    struct tracees tracees; /* has a thread only while its system call is being mended */
    size_t most_bytes;
    struct map awaited; /* a struct visit for each tid */
    /* To end it takes a while, so that is left until no thread is waiting for us. */
    struct reaper reaper;
    bool has_reaper;
};

struct visits *visits_new(struct catalog *catalog, size_t most_bytes)
{
    struct visits *visits = NEW(struct visits);
    visits->setup.catalog = catalog;
    visits->tracees.setup = &visits->setup;
    visits->most_bytes = most_bytes;
    proc_read_status(gettid(), &visits->tracees.own_status);
    return visits;
}

static void dismiss_reaper(struct visits *visits)
{
    if (visits->has_reaper)
        reaper_stop(&visits->reaper);
    visits->has_reaper = false;
}

void visits_free(struct visits *visits)
{
    dismiss_reaper(visits);
    tracees_free(&visits->tracees);
    MAP_EACH (entry, &visits->awaited)
        free(map_value_pointer(entry->value));
    map_free(&visits->awaited);
    free(visits);
}

static bool is_in_epoll_wait(const struct snapshot *snapshot)
{
#ifdef SYS_epoll_wait
    if (snapshot->call.number == SYS_epoll_wait)
        return snapshot->is_in_system_call;
#endif
    return snapshot->is_in_system_call && snapshot->call.number == SYS_epoll_pwait;
}

static bool has_timeout_in_register(const struct snapshot *snapshot)
{
    return is_in_epoll_wait(snapshot) && (int)snapshot->call.arguments[3] >= 0;
}

/* Only a thread that is seized while another of its process is can need the reaper. */
static bool prepare_reaper(struct visits *visits, pid_t pid, size_t count)
{
    MAP_EACH (entry, &visits->awaited)
        count += ((struct visit *)map_value_pointer(entry->value))->snapshot->status.pid == pid;
    if (count == 1 || (visits->has_reaper && visits->reaper.pid == pid))
        return true;
    dismiss_reaper(visits);
    struct sonde_error *error = reaper_start(&visits->reaper, pid);
    visits->has_reaper = !error;
    sonde_error_free(error);
    return visits->has_reaper;
}

void visits_begin(struct visits *visits, struct snapshot *const *snapshots, size_t count)
{
    if (!count || !prepare_reaper(visits, snapshots[0]->status.pid, count))
        return;
    for (size_t i = 0; i < count; i++) {
        pid_t tid = snapshots[i]->tid;
        if (!thread_seize_briefly(tid))
            continue;
        struct visit *visit = NEW(struct visit);
        visit->snapshot = snapshots[i];
        if (has_timeout_in_register(snapshots[i]))
            wait_note_sleep(&visit->wait, tid);
        thread_interrupt(tid);
        map_put_pointer(&visits->awaited, (uint64_t)tid, visit);
    }
}

/* A thread that was running may have been in a system call, or have begun one since. */
static void mend_system_call(struct visits *visits, const struct visit *visit,
                             const struct stop *stop, struct registers registers)
{
    const struct snapshot *seen = visit->snapshot;
    if (stop->kind == STOP_GROUP || registers_system_call(&registers) < 0)
        return;
    struct thread *thread =
        thread_add(&visits->tracees, stop->tid, seen->status.pid, process_new(stop->tid));
    thread->wait = visit->wait;
    if (thread_restart_wait(&visits->tracees, thread, &registers, stop)) {
        if (has_timeout_in_register(seen) &&
            registers_pc(&registers).value == registers_pc(&seen->registers).value)
            wait_shorten_for_good(&thread->wait, &registers);
        registers_write(stop->tid, &registers);
    }
    thread_remove(&visits->tracees, thread);
}

/* The kernel withholds a program's privileges if its exec finds a tracer that lacks them. */
static void warn_of_lost_privileges(const struct visits *visits, pid_t tid,
                                    const struct registers *registers)
{
    long number = registers_system_call(registers);
    struct stat program;
    char name[COMM_SIZE];
    if ((number == SYS_execve || number == SYS_execveat) && !registers_result(registers) &&
        !has_capability(CAP_SYS_PTRACE) && stat(PROC_PATH(tid, "exe"), &program) == 0 &&
        (program.st_mode & (S_ISUID | S_ISGID)) && proc_read_comm(tid, name))
        catalog_warn(visits->setup.catalog,
                     "process %d was stopped in its exec of %s, which is setuid or setgid and so "
                     "may have run without its privileges",
                     tid, name);
}

/* To collect the end of our own child would take its status from whoever waits for it. */
static void pass_on_death(const struct snapshot *snapshot, const struct stop *stop)
{
    if (stop->tid != snapshot->status.pid || snapshot->status.parent != getpid())
        stop_collect(stop);
}

/* Returns whether the visit is over. */
static bool serve(struct visits *visits, const struct visit *visit)
{
    struct snapshot *snapshot = visit->snapshot;
    struct stop stop;
    pid_t pid = snapshot->status.pid;
    /* A thread that calls exec takes the id of its process. */
    pid_t tid = thread_is_traced(snapshot->tid) ? snapshot->tid : pid;
    if (tid != snapshot->tid && map_get(&visits->awaited, (uint64_t)pid))
        return true;
    if (!stop_peek(tid, &stop))
        return !thread_is_traced(tid);
    if (stop.kind == STOP_DEAD) {
        pass_on_death(snapshot, &stop);
        return true;
    }
    struct registers registers;
    if (registers_read(tid, &registers)) {
        mend_system_call(visits, visit, &stop, registers);
        warn_of_lost_privileges(visits, tid, &registers);
        if (tid == snapshot->tid)
            snapshot_add_registers(snapshot, &registers, visits->most_bytes);
    }
    /* This fails for a thread that has just been killed, whose end is then yet to be passed on. */
    stop_detach(&stop);
    return !thread_is_traced(tid) || (tid == pid && snapshot->status.parent == getpid());
}

size_t visits_serve(struct visits *visits)
{
    SCOPED_FREE pid_list over = {0};
    MAP_EACH (entry, &visits->awaited)
        if (serve(visits, map_value_pointer(entry->value)))
            VECTOR_PUSH(&over, (pid_t)entry->key);
    VECTOR_EACH (tid, &over)
        free(map_value_pointer(map_remove(&visits->awaited, (uint64_t)*tid)));
    if (!visits->awaited.count)
        dismiss_reaper(visits);
    return visits->awaited.count;
}

void visits_await(struct visits *visits, uint64_t deadline_ns)
{
    for (uint64_t start = clock_now(); visits_serve(visits) && clock_now() < deadline_ns;)
        stop_pause(start);
}

bool visits_are_awaiting(const struct visits *visits, pid_t tid)
{
    return map_get(&visits->awaited, (uint64_t)tid);
}

static bool waits_without_timeout(const struct snapshot *snapshot)
{
    struct descriptor file =
        descriptor_of(snapshot->status.pid, snapshot->tid, (int)snapshot->call.arguments[0]);
    return file.kind == DESCRIPTOR_PIPE ||
           ((file.kind == DESCRIPTOR_TERMINAL || file.has_options) && file.least_bytes <= 1 &&
            !file.has_byte_timer && !file.receive_timeout_ns);
}

bool visit_is_harmless(const struct snapshot *snapshot, bool is_in_c_library)
{
    /* The kernel makes these again by itself, with what is left of their time. */
    static const long restarted[] = {
#ifdef SYS_poll
        SYS_poll,     SYS_select,    SYS_pause,
#endif
        SYS_futex,    SYS_nanosleep, SYS_clock_nanosleep, SYS_ppoll,
        SYS_pselect6, SYS_wait4,     SYS_waitid,          SYS_rt_sigsuspend,
        SYS_flock,    SYS_fcntl,     SYS_restart_syscall,
    };
    struct proc_status own;
    long number = (long)snapshot->call.number;
    if (snapshot->state == THREAD_STOPPED)
        return true;
    /* A seccomp filter of its own may forbid restart_syscall. */
    if (snapshot->status.state != 'S' || !snapshot->is_in_system_call ||
        (snapshot->status.seccomp && (!proc_read_status(gettid(), &own) || !own.seccomp ||
                                      snapshot->status.seccomp_filters > own.seccomp_filters)))
        return false;
    for (size_t i = 0; i < COUNT_OF(restarted); i++)
        if (number == restarted[i])
            return true;
    struct proc_schedule schedule;
    if (is_in_epoll_wait(snapshot))
        return !has_timeout_in_register(snapshot) ||
               (is_in_c_library && proc_read_schedule(snapshot->tid, &schedule));
    bool receives_any_part =
        (number == SYS_recvfrom && !(snapshot->call.arguments[3] & MSG_WAITALL)) ||
        (number == SYS_recvmsg && !(snapshot->call.arguments[2] & MSG_WAITALL));
    return (number == SYS_read || number == SYS_readv || number == SYS_accept ||
            number == SYS_accept4 || receives_any_part) &&
           waits_without_timeout(snapshot);
}
