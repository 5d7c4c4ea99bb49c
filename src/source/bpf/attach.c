/* Gives a loaded program to its probe. All that is made here ends with its descriptor. */
#include "source/bpf/state.h"
#include "source/kernel/features/features.h"
#include "source/kernel/system/settings.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>

#define PMU_FOLDER "/sys/bus/event_source/devices/"
#define SEMAPHORE_SHIFT 32

/* Each gives an errno, or 0. */
static int keep_attachment(struct ebpf_tracer *tracer, int fd)
{
    if (fd < 0)
        return errno;
    VECTOR_PUSH(&tracer->attachments, fd);
    return 0;
}

static int attach_event(struct ebpf_tracer *tracer, const struct ebpf_hook *hook,
                        struct perf_event_attr attr, pid_t tid, int cpu)
{
    attr.size = sizeof attr;
    attr.disabled = true;
    SCOPED_FD int fd = perf_event_open(&attr, tid, cpu, -1, 0);
    if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, hook->fd) < 0 ||
        (attr.type != PERF_TYPE_TRACEPOINT && ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) < 0))
        return errno;
    return keep_attachment(tracer, take_fd(&fd));
}

/* The run's processes, or their threads. It stays empty if the run is of the whole system. */
static void list_targets(const struct run_setup *setup, bool as_threads, pid_list *out)
{
    if (setup->command_is_target)
        VECTOR_PUSH(out, setup->command->pid);
    for (const pid_t *tid = setup->options.tids; tid && *tid; tid++)
        VECTOR_PUSH(out, *tid);
    for (const pid_t *pid = setup->options.pids; pid && *pid; pid++) {
        if (as_threads)
            proc_list_threads(*pid, out);
        else
            VECTOR_PUSH(out, *pid);
    }
}

static int attach_counter(struct ebpf_tracer *tracer, const struct ebpf_hook *hook,
                          struct perf_event_attr attr)
{
    SCOPED_FREE pid_list threads = {0};
    SCOPED_FREE struct cpu_list cpus = {0};
    list_targets(tracer->setup, true, &threads);
    if (!threads.count && tracer->setup->options.cpus)
        cpu_list_parse(tracer->setup->options.cpus, &cpus);
    else if (!threads.count)
        sonde_error_free(cpu_list_online(&cpus));
    attr.inherit = threads.count != 0;
    int failure = 0;
    for (size_t i = 0; i < threads.count + cpus.count && (!failure || failure == ESRCH); i++)
        failure = attach_event(tracer, hook, attr, threads.count ? threads.items[i] : -1,
                               threads.count ? -1 : cpus.items[i]);
    return failure == ESRCH ? 0 : failure;
}

static struct perf_event_attr counter_of(const struct ebpf_place *place)
{
    const struct attach_point *point = place->point->point;
    struct perf_event_attr attr = {place->event_type, .config = place->event_config,
                                   .sample_period = place->event_period};
    if (point->kind != ATTACH_WATCHPOINT)
        return attr;
    attr.bp_addr = point->address;
    attr.bp_type = (strchr(point->definition, 'r') ? HW_BREAKPOINT_R : 0) |
                   (strchr(point->definition, 'w') ? HW_BREAKPOINT_W : 0) |
                   (strchr(point->definition, 'x') ? HW_BREAKPOINT_X : 0);
    attr.bp_len = attr.bp_type == HW_BREAKPOINT_X ? sizeof(long) : point->count;
    return attr;
}

/* An event that a child inherits would make its fork fail, so a uprobe is for one process. */
static int attach_uprobe(struct ebpf_tracer *tracer, const struct ebpf_hook *hook)
{
    SCOPED_FREE char *path = text_format("/proc/self/fd/%d", hook->host->fd);
    uint64_t offset, semaphore = 0;
    if (!host_file_offset(hook->host, hook->address, &offset))
        return ERANGE;
    if (hook->semaphore.value)
        host_file_offset(hook->host, hook->semaphore, &semaphore);
    struct perf_event_attr attr = {(uint32_t)setting_number(PMU_FOLDER "uprobe/type", -1),
                                   .config = semaphore << SEMAPHORE_SHIFT | hook->is_uretprobe,
                                   .uprobe_path = (uintptr_t)path, .probe_offset = offset};
    SCOPED_FREE pid_list processes = {0};
    list_targets(tracer->setup, false, &processes);
    int failure = processes.count ? 0 : attach_event(tracer, hook, attr, -1, 0);
    for (size_t i = 0; i < processes.count && !failure; i++)
        failure = attach_event(tracer, hook, attr, processes.items[i], -1);
    return failure;
}

/* Its owner can remove such a kprobe only once it is closed, so that is not left for later. */
static int attach_to_kprobe_event(struct ebpf_tracer *tracer, const struct ebpf_hook *hook)
{
    const int failure = attach_event(tracer, hook, counter_of(&hook->place), -1, 0);
    if (!failure)
        ebpf_keep(tracer, tracer->attachments.items[--tracer->attachments.count]);
    return failure;
}

static int attach_kprobe(struct ebpf_tracer *tracer, const struct ebpf_hook *hook)
{
    const struct ebpf_place *place = &hook->place;
    if (place->event_type == PERF_TYPE_TRACEPOINT)
        return attach_to_kprobe_event(tracer, hook);
    const bool has_module = place->module && strcmp(place->module, "vmlinux") != 0;
    SCOPED_FREE char *name = text_format("%s%s%s", has_module ? place->module : "",
                                         has_module ? ":" : "", place->function);
    struct perf_event_attr attr = {(uint32_t)setting_number(PMU_FOLDER "kprobe/type", -1),
                                   .config = place->point->point->kind == ATTACH_KRETPROBE,
                                   .kprobe_func = (uintptr_t)name,
                                   .probe_offset = place->point->point->offset};
    return attach_event(tracer, hook, attr, -1, 0);
}

static int attach_by_kind(struct ebpf_tracer *tracer, const struct ebpf_hook *hook)
{
    const enum attach_kind kind = hook->place.point->point->kind;
    if (kind <= ATTACH_INTERVAL)
        return 0;
    if (hook->is_fexit || kind == ATTACH_FENTRY || kind == ATTACH_FEXIT)
        return keep_attachment(tracer, bpf_raw_tracepoint_open(NULL, hook->fd));
    if (kind == ATTACH_RAW_TRACEPOINT || hook->busy_variable)
        return keep_attachment(tracer, bpf_raw_tracepoint_open(hook->place.function, hook->fd));
    if (hook->host)
        return attach_uprobe(tracer, hook);
    if (attach_is_at_function(kind))
        return attach_kprobe(tracer, hook);
    /* A program on a tracepoint runs on every CPU, though its event stays disabled. */
    return kind == ATTACH_TRACEPOINT ? attach_event(tracer, hook, counter_of(&hook->place), -1, 0)
                                     : attach_counter(tracer, hook, counter_of(&hook->place));
}

static const char *reason_for(const struct ebpf_hook *hook, int failure)
{
    const enum attach_kind kind = hook->place.point->point->kind;
    const bool is_kprobe = attach_is_at_function(kind);
    if ((is_kprobe || hook->host) &&
        setting_number(is_kprobe ? PMU_FOLDER "kprobe/type" : PMU_FOLDER "uprobe/type", -1) < 0)
        return is_kprobe ? "the kernel was built without CONFIG_KPROBE_EVENTS"
                         : "the kernel was built without CONFIG_UPROBE_EVENTS";
    if (is_kprobe && (failure == ENOENT || failure == EINVAL))
        return "the kernel has no such function, has inlined it, or allows no probe there";
    if (is_kprobe && failure == EILSEQ)
        return "no instruction starts at that offset";
    if (is_kprobe && failure == EADDRNOTAVAIL)
        return "several functions have that name";
    if (kind == ATTACH_RAW_TRACEPOINT && failure == EINVAL)
        return "it has fewer arguments than the clause reads";
    if (kind == ATTACH_HARDWARE && (failure == ENOENT || failure == EOPNOTSUPP))
        return "this CPU has no such counter, or its hypervisor hides it";
    if (kind == ATTACH_WATCHPOINT && failure == EINVAL)
        return "the CPU has no such mode, or the address is no multiple of the length";
    return strerror(failure);
}

struct sonde_error *ebpf_attach_hook(struct ebpf_tracer *tracer, const struct ebpf_hook *hook)
{
    int failure = attach_by_kind(tracer, hook);
    return failure
               ? script_error(&tracer->script->tree, hook->place.point->point->span,
                              "cannot attach %s: %s", hook->place.name, reason_for(hook, failure))
               : NULL;
}
