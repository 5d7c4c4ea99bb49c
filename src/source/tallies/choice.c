#include "source/tallies/choice.h"

#include "source/bpf/tracer.h"
#include "source/kernel/features/features.h"
#include "target/selection.h"

#include <sys/stat.h>

#define FIRST_PID_NAMESPACE 0xeffffffcU /* its inode */

/*
 * The kernel skips a tracepoint's program, and before Linux 6.7 does not count that, on a CPU that
 * is in another program or is reading a map. Only an interrupt can bring a hit there, and these
 * tracepoints are never hit in one.
 */
static const char *const outside_interrupts[] = {
    "exceptions:page_fault_user",
    "filemap:mm_filemap_add_to_page_cache",
    "mmap:vm_unmapped_area",
    "raw_syscalls:*",
    "sched:sched_process_exec",
    "sched:sched_process_exit",
    "sched:sched_process_fork",
    "sched:sched_process_wait",
    "sched:sched_switch",
    "signal:signal_deliver",
    "syscalls:*",
    "task:*",
};

struct sonde_error *tallies_check_run(const struct armed *armed)
{
    const struct event_plan *plan = &armed->plan;
    const struct sonde_run_options *options = &plan->setup->options;
    struct stat namespace;
    if (!options->adds_up_in_kernel)
        return error_new("eBPF is turned off");
    if (!plan->setup->tallies->takes_hits || options->spans)
        return error_new("spans need each hit");
    if (plan->stacks)
        return error_new("stacks are unwound in sonde");
    if (plan->beside_probes || options->source || plan->setup->probes->probes.count)
        return error_new("its hits must be put in order with those of probes");
    if (options->cgroup)
        return error_new("-G is left to perf events");
    if (options->totals_interval_ns && options->totals_interval_ns < TALLY_PERIOD_NS)
        return error_new("the interval is too short for reading eBPF's maps");
    TRY(feature_check(FEATURE_BPF));
    if (stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino != FIRST_PID_NAMESPACE)
        return error_new("eBPF does not have the ids of this PID namespace");
    return NULL;
}

static bool is_outside_interrupts(const struct tracepoint_format *format)
{
    SCOPED_FREE char *name = text_format("%s:%s", format->system, format->name);
    for (size_t i = 0; i < COUNT_OF(outside_interrupts); i++)
        if (glob_matches(outside_interrupts[i], name))
            return true;
    return false;
}

struct sonde_error *tallies_check_event(const struct armed *armed,
                                        const struct subscription *subscription)
{
    const struct kernel_event *event = subscription->event;
    if (event->probe || event->heap || !event->format || event->format->place_count)
        return error_new("eBPF adds up only tracepoints");
    if (!is_outside_interrupts(event->format))
        return error_new("it may be hit in an interrupt, where eBPF can miss it");
    /* perf events begin and end in the middle of an exec and an exit, where no program can. */
    if (!armed->target.system_wide && !tracepoint_is_system_call(event->format))
        return error_new("eBPF follows processes only for their system calls");
    if (event->levels_given)
        return error_new("it has a modifier");
    VECTOR_EACH (each, &armed->plan.subscriptions)
        if ((*each)->leader && (*each == subscription || (*each)->leader == subscription))
            return error_new("it is in a group");
    return NULL;
}
