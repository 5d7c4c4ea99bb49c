#include "engine/ptrace/deliveries.h"

#include "base/clock.h"
#include "engine/ptrace/backtrace.h"
#include "process/signal_codes.h"
#include "stream/signals.h"
#include "target/selection.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

static uint32_t add_point(struct catalog *catalog, enum type_role role, bool is_asked)
{
    static const char *const fields[SIGNAL_FIELD_COUNT] = {"signal", "code", "addr", "sender",
                                                           "frames"};
    struct event_type type = {role == ROLE_CRASH ? CRASH_EVENT : SIGNALS_EVENT,
                              .field_names = fields, .field_count = SIGNAL_FIELD_COUNT,
                              .role = role, .is_named = is_asked};
    return catalog_add_point(
        catalog, &(struct point){.type = catalog_add_type(catalog, &type), .implicit = !is_asked});
}

void deliveries_add_points(struct tracees *tracees)
{
    const struct run_setup *setup = tracees->setup;
    if (setup->selection->signals)
        tracees->incident_points.signals = add_point(setup->catalog, ROLE_SIGNAL, true);
    if (setup->selection->crashes)
        tracees->incident_points.crash = add_point(setup->catalog, ROLE_CRASH, true);
}

/* Takes the backtrace. */
static void post(struct tracees *tracees, struct thread *thread, uint32_t point,
                 const struct delivery *delivery, struct backtrace backtrace)
{
    char comm[COMM_SIZE] = "";
    if (!thread->context) {
        proc_read_comm(thread->tid, comm);
        thread->context =
            catalog_thread_context(tracees->setup->catalog, thread->pid, thread->tid, comm);
    }
    struct incident incident = {
        .event = {.kind = EVENT_POINT, .point = point, .context = thread->context},
        .backtrace = backtrace};
    struct buffer *payload = &incident.payload;
    const char *code = delivery->order ? signal_code_name(delivery->signal, delivery->code) : NULL;
    signal_write(payload, delivery->signal);
    if (code)
        value_write(payload, &(struct value){VALUE_NAME, (uint64_t)delivery->code, .text = code,
                                             .length = strlen(code)});
    else
        value_write_number(payload, delivery->order ? VALUE_SIGNED : VALUE_ABSENT,
                           (uint64_t)delivery->code);
    value_write_number(payload, delivery->has_address ? VALUE_HEX : VALUE_ABSENT,
                       delivery->address);
    value_write_number(payload, delivery->sender ? VALUE_SIGNED : VALUE_ABSENT,
                       (uint64_t)delivery->sender);
    value_write_number(payload, backtrace.has_gap ? VALUE_UNSIGNED : VALUE_ABSENT, backtrace.depth);
    incidents_post(tracees->incidents, incident);
}

static bool may_kill(int signal)
{
    return signal != SIGCHLD && signal != SIGURG && signal != SIGWINCH && signal != SIGCONT;
}

void thread_note_delivery(struct tracees *tracees, struct thread *thread, int signal)
{
    uint32_t point = thread->muted ? 0 : tracees->incident_points.signals;
    /* A thread that is being helped past a fast timer has no time to spare, and the tick is known.
     */
    if (!point && thread->ticks.help_left && signal == thread->delivery.signal)
        return;
    siginfo_t info;
    if (!signal || !thread->process || (!point && !may_kill(signal)) ||
        ptrace(PTRACE_GETSIGINFO, thread->tid, NULL, &info) != 0)
        return;
    struct delivery delivery = {
        .order = ++tracees->deliveries,
        .signal = signal,
        .code = info.si_code,
        .sender = signal_sender(&info),
        .has_address = signal_has_address(&info),
        .address = (uintptr_t)info.si_addr,
    };
    struct registers registers;
    if (may_kill(signal))
        thread->delivery = delivery;
    if (info.si_code > 0 && signal_means_bug(signal) && registers_read(thread->tid, &registers)) {
        thread->fault = delivery;
        thread->fault_pc = registers_pc(&registers);
    }
    if (point)
        post(tracees, thread, point, &delivery,
             tracees->setup->options.stacks ? thread_backtrace(tracees, thread)
                                            : (struct backtrace){0});
}

static void list_siblings(const struct tracees *tracees, pid_t pid, thread_list *out)
{
    MAP_EACH (entry, &tracees->threads) {
        struct thread *thread = map_value_pointer(entry->value);
        if (thread->pid == pid)
            VECTOR_PUSH(out, thread);
    }
}

/* A seccomp filter kills without a delivery, and leaves the call's number as its result. */
static bool was_refused_a_call(const struct thread *thread)
{
    struct registers registers;
    return registers_read(thread->tid, &registers) && registers_system_call(&registers) >= 0 &&
           (long)registers_result(&registers) == registers_system_call(&registers);
}

static bool comes_to_last_stop(const struct thread *thread)
{
    struct stop stop;
    return !thread->exiting && stop_await(thread->tid, &stop) && stop.kind == STOP_EXIT;
}

/* The thread that took the signal. SIGKILL goes to none, and is shown in the first. */
static struct thread *find_receiver(const thread_list *threads, struct thread *dying, int signal)
{
    struct thread *receiver = NULL, *first = dying;
    VECTOR_EACH (item, threads) {
        struct thread *thread = *item;
        if (thread->delivery.signal == signal &&
            (!receiver || thread->delivery.order > receiver->delivery.order))
            receiver = thread;
        if (thread->tid == thread->pid && !thread->exiting)
            first = thread;
    }
    return receiver ? receiver : first;
}

/* Whether the thread is at its latest fault, or in the handler for that. */
static bool shows_fault(const struct thread *thread, const struct backtrace *backtrace)
{
    VECTOR_EACH (frame, &backtrace->frames)
        if (frame->item == (thread->fault_pc.value | STACK_EXACT))
            return true;
    return false;
}

/* Takes the backtrace. */
static void post_crash(struct tracees *tracees, const thread_list *threads, struct thread *culprit,
                       const struct delivery *delivery, struct backtrace backtrace)
{
    bool is_wanted = false;
    VECTOR_EACH (thread, threads) {
        (*thread)->has_crash_event = true;
        is_wanted |= !(*thread)->muted;
    }
    if (!is_wanted)
        return backtrace_free(&backtrace);
    uint32_t *point = &tracees->incident_points.crash;
    if (!*point)
        *point = add_point(tracees->setup->catalog, ROLE_CRASH, false);
    post(tracees, culprit, *point, delivery, backtrace);
    if (signal_means_bug(delivery->signal))
        *tracees->setup->latest_crash_ns = clock_now();
}

/*
 * A handler that reports a fault often sends the same signal again, which any thread may take. The
 * crash is then the fault. Returns whether it is this thread's, and has been posted.
 */
static bool post_if_raised_again(struct tracees *tracees, const thread_list *threads,
                                 struct thread *thread, const struct delivery *fatal)
{
    if (fatal->code > 0 || thread->fault.signal != fatal->signal || !comes_to_last_stop(thread))
        return false;
    struct backtrace backtrace = thread_backtrace(tracees, thread);
    if (!shows_fault(thread, &backtrace)) {
        backtrace_free(&backtrace);
        return false;
    }
    struct delivery fault = thread->fault;
    fault.sender = fatal->sender;
    post_crash(tracees, threads, thread, &fault, backtrace);
    return true;
}

static bool is_last(const thread_list *threads, const struct thread *dying)
{
    VECTOR_EACH (thread, threads)
        if (*thread != dying && !(*thread)->exiting)
            return false;
    return true;
}

void thread_note_crash(struct tracees *tracees, struct thread *thread, int wait_status)
{
    int signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
    if (!signal || thread->has_crash_event || tracees->milestones->failed_to_start)
        return;
    SCOPED_FREE thread_list threads = {0};
    list_siblings(tracees, thread->pid, &threads);
    struct thread *receiver = find_receiver(&threads, thread, signal);
    bool was_delivered = receiver->delivery.signal == signal;
    const struct delivery fatal =
        was_delivered ? receiver->delivery : (struct delivery){.signal = signal};
    if (signal == SIGSYS && !was_delivered)
        receiver = was_refused_a_call(thread) ? thread : NULL;
    if (post_if_raised_again(tracees, &threads, thread, &fatal))
        return;
    /* The receiver is never waited for, since it may first write a core file. */
    if (receiver != thread && !is_last(&threads, thread))
        return;
    VECTOR_EACH (other, &threads)
        if (*other != thread && post_if_raised_again(tracees, &threads, *other, &fatal))
            return;
    post_crash(tracees, &threads, thread, &fatal, thread_backtrace(tracees, thread));
}
