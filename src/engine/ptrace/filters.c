#include "engine/ptrace/filters.h"

#include <linux/capability.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

bool filters_allow_sharing(const struct filter *filters)
{
    return FILTER_ALLOWS(filters, SYS_memfd_create, 0, MFD_CLOEXEC | MFD_ALLOW_SEALING) &&
           FILTER_ALLOWS(filters, SYS_close, 3) && FILTER_ALLOWS(filters, SYS_rt_sigprocmask, 0) &&
           FILTER_ALLOWS(filters, SYS_mmap, 0, 1, PROT_READ | PROT_WRITE, MAP_SHARED) &&
           FILTER_ALLOWS(filters, SYS_mmap, 0, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE);
}

static bool allows_runtime(const struct filter *filters)
{
    return FILTER_ALLOWS(filters, SYS_futex, 0, FUTEX_WAIT) &&
           FILTER_ALLOWS(filters, SYS_futex, 0, FUTEX_WAKE) &&
           FILTER_ALLOWS(filters, SYS_rt_sigprocmask, UINT64_MAX, 0, 0, sizeof(uint64_t));
}

static bool allows_questions(const struct filter *filters)
{
    return FILTER_ALLOWS(filters, SYS_prctl, PR_GET_NAME) &&
           FILTER_ALLOWS(filters, SYS_getuid, 0) && FILTER_ALLOWS(filters, SYS_getgid, 0) &&
           FILTER_ALLOWS(filters, SYS_gettid, 0) && FILTER_ALLOWS(filters, SYS_tkill, 1, 1);
}

static bool knows_filters(struct tracees *tracees, struct thread *thread)
{
    struct proc_status status;
    if (!proc_read_status(thread->tid, &status) || status.seccomp == SECCOMP_STRICT)
        return false;
    if (status.seccomp == SECCOMP_OFF)
        return true;
    unsigned known = tracees->own_status.seccomp_filters + filter_count(thread->filters);
    if (status.seccomp_filters ? status.seccomp_filters <= known : tracees->own_status.seccomp)
        return true;
    const struct filter *fetched = filter_fetch(&tracees->filters, thread->tid);
    if (fetched)
        thread->filters = fetched;
    return fetched;
}

bool filters_are_unreadable(const struct tracees *tracees, pid_t tid)
{
    struct proc_status status;
    return proc_read_status(tid, &status) &&
           status.seccomp_filters > tracees->own_status.seccomp_filters &&
           !has_capability(CAP_SYS_ADMIN);
}

bool thread_may_inject(struct tracees *tracees, struct thread *thread)
{
    return knows_filters(tracees, thread) && filters_allow_sharing(thread->filters);
}

bool thread_may_call(struct tracees *tracees, struct thread *thread, const struct system_call *call)
{
    return knows_filters(tracees, thread) &&
           filter_allows(thread->filters, (long)call->number, call->arguments,
                         thread->process->trampoline);
}

void thread_apply_filters(const struct tracees *tracees, const struct thread *thread)
{
    if (!allows_runtime(thread->filters))
        slab_control(thread->process->slabs.items[0])->no_system_calls = true;
    if (!allows_questions(thread->filters))
        slab_control(thread->process->slabs.items[0])->no_questions = true;
    unsigned known = tracees->own_status.seccomp_filters + filter_count(thread->filters);
    if (thread->lane)
        thread->lane->strand->known_filters = known;
    /* Any of them may become its own. */
    const struct lobby *lobby = &thread->process->lobby;
    for (size_t i = 0; thread->seat && !thread->lane && i < lobby->spare_count; i++)
        lobby->spares[i]->strand->known_filters =
            MAX(known, lobby->spares[i]->strand->known_filters);
}

/* It may be for the other threads too, so they are all taken to have it. */
void thread_expect_filters(struct tracees *tracees, struct thread *thread,
                           const struct filter *filters)
{
    SCOPED_FREE thread_list threads = {0};
    process_list_threads(tracees, thread->process, &threads);
    const struct filter *before = thread->filters;
    VECTOR_EACH (other, &threads) {
        if ((*other)->filters != before || (*other)->pid != thread->pid)
            continue;
        (*other)->filters = filters;
        thread_apply_filters(tracees, *other);
    }
}

void thread_forget_filter(struct tracees *tracees, struct thread *thread)
{
    SCOPED_FREE thread_list threads = {0};
    process_list_threads(tracees, thread->process, &threads);
    /* If another thread's has come on top, there are more than the kernel has: they are unknown. */
    const struct filter *failed = thread->announced_filter;
    VECTOR_EACH (other, &threads) {
        if ((*other)->filters != failed)
            continue;
        (*other)->filters = failed->older;
        thread_apply_filters(tracees, *other);
    }
}

/* The oldest ancestor that has all of our filters. What descends from it has them too. */
static pid_t first_with_our_filters(const struct tracees *tracees)
{
    pid_t first = getpid();
    struct proc_status status = tracees->own_status;
    for (pid_t parent; (parent = status.parent) && proc_read_status(parent, &status) &&
                       status.seccomp_filters == tracees->own_status.seccomp_filters;)
        first = parent;
    return first;
}

bool thread_has_strange_filters(struct tracees *tracees, struct thread *thread)
{
    struct proc_status status;
    if (!tracees->own_status.seccomp || !proc_read_status(thread->tid, &status) || !status.seccomp)
        return false;
    /* A container gives the same ones to each process that is started in it. */
    struct proc_status init;
    if (proc_read_status(1, &init) && init.seccomp &&
        init.seccomp_filters == tracees->own_status.seccomp_filters)
        return false;
    pid_t first = first_with_our_filters(tracees);
    while (status.pid != first && status.parent && proc_read_status(status.parent, &status))
        continue;
    return status.pid != first && !(thread->filters = filter_fetch(&tracees->filters, thread->tid));
}

struct sonde_error *seccomp_refusal(pid_t pid)
{
    return error_new("process %d has a seccomp filter that may kill it for the system calls that "
                     "set up probes",
                     pid);
}
