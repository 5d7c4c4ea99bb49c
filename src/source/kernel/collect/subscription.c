#include "source/kernel/collect/subscription.h"

#include "source/kernel/features/features.h"

#include <errno.h>
#include <sys/ioctl.h>

#define ANY_CPU (-1)
#define LARGEST_GROUP_READING (16 << 10)

static const char *name_of(const struct subscription *subscription)
{
    return subscription->event ? subscription->event->name : "kernel events";
}

static struct sonde_error *explain_refusal(const struct subscription *subscription,
                                           const struct target_task *task)
{
    const struct perf_event_attr *attr = &subscription->channel.attr;
    TRY(feature_check(FEATURE_PERF_EVENTS));
    if (!attr->exclude_kernel)
        TRY(feature_check(FEATURE_KERNEL_LEVEL));
    /* A system call's fields are open to the owner of the task. */
    if ((attr->sample_type & PERF_SAMPLE_RAW) &&
        (task->pid < 0 || !tracepoint_is_system_call(subscription->channel.format)))
        return too_paranoid(READING_FIELDS, -1);
    return error_hint(error_new("this user may not watch process %d", task->pid),
                      "Run as its owner, as root, or with CAP_PERFMON.");
}

static struct sonde_error *explain_breakpoint(int cause)
{
    if (cause == ENOSPC)
        return error_hint(error_new("the CPU has no breakpoint register left"),
                          "Ask for fewer breakpoints at a time.");
    TRY(feature_check(FEATURE_BREAKPOINTS));
    return error_hint(error_new("the CPU cannot watch this address in this way"),
                      "It must be a multiple of the length; and try :rw in place of :r.");
}

static struct sonde_error *explain(const struct subscription *subscription,
                                   const struct target_task *task, int cause)
{
    const struct perf_event_attr *attr = &subscription->channel.attr;
    bool generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE ||
                   attr->type == PERF_TYPE_RAW;
    if (generic)
        TRY(feature_check(FEATURE_HARDWARE));
    if (cause == EACCES || cause == EPERM)
        return explain_refusal(subscription, task);
    if (cause == EMFILE || cause == ENFILE)
        return error_hint(error_new("it needs more open files than this user may have"),
                          "Raise `ulimit -n`, or name fewer events, threads or CPUs.");
    struct perf_event_attr threads_only = idle_event();
    threads_only.inherit = threads_only.inherit_thread = 1;
    if (task->following == FOLLOW_THREADS && !event_can_be_opened(threads_only))
        return error_hint(error_new("this kernel cannot follow threads without their children"),
                          "Leave out --no-inherit, which needs Linux 5.13.");
    if (attr->type == PERF_TYPE_BREAKPOINT)
        return explain_breakpoint(cause);
    if (cause == ENOENT && task->pid < 0 && task->tid >= 0 && event_can_be_opened(*attr))
        return error_hint(error_new("the control group has no perf_event controller"),
                          "The kernel adds it with any other: echo +pids > cgroup.subtree_control, "
                          "in the group above.");
    if (cause != ENOENT && cause != EOPNOTSUPP && cause != EINVAL && cause != ENODEV) {
        errno = cause;
        return error_from_errno("the kernel refused it");
    }
    if (subscription->leader)
        return error_hint(error_new("it is not supported here, or does not fit in its group"),
                          "Try it outside the braces, or put :W after them.");
    if (attr->sample_period && attr->type != PERF_TYPE_TRACEPOINT && cause != ENOENT)
        return error_hint(error_new("this machine cannot sample it"), "`sonde stat` may count it.");
    return error_new("it is not supported on this machine");
}

/* Gives up one thing that an older kernel or a plainer PMU may have choked on. */
static bool ask_for_less(struct subscription *subscription)
{
    struct perf_event_attr *attr = &subscription->channel.attr;
    if (attr->precise_ip && subscription->event && subscription->event->most_precise)
        attr->precise_ip--;
    else if (attr->remove_on_exec)
        attr->remove_on_exec = 0;
    else
        return false;
    return true;
}

/* The descriptor that leads the one at an index, or -1 where that stands alone. */
static int leader_at(const struct subscription *subscription, size_t index)
{
    const struct subscription *leader = subscription->leader;
    return leader && index < leader->descriptors.count ? leader->descriptors.items[index] : -1;
}

static int open_one(struct subscription *subscription, const struct target *target,
                    const struct target_task *task, int cpu)
{
    int group = leader_at(subscription, subscription->descriptors.count);
    for (;;) {
        struct perf_event_attr attr = subscription->channel.attr;
        attr.inherit = task->following != FOLLOW_NOTHING;
        attr.inherit_thread = task->following == FOLLOW_THREADS;
        if (group >= 0)
            attr.disabled = attr.enable_on_exec = 0;
        unsigned long flags = target->cgroup >= 0 ? PERF_FLAG_PID_CGROUP : 0;
        int fd = perf_event_open(&attr, task->tid, cpu, group, flags);
        if (fd >= 0 || (errno != EINVAL && errno != EOPNOTSUPP) || !ask_for_less(subscription))
            return fd;
    }
}

static struct sonde_error *apply_filter(const struct kernel_event *event, int fd)
{
    if (!event || !event->filter || ioctl(fd, PERF_EVENT_IOC_SET_FILTER, event->filter) == 0)
        return NULL;
    SCOPED_BUFFER fields = {0};
    for (uint32_t i = 0; i < event->format->field_count; i++) {
        const struct tracepoint_field *field = &event->format->fields[i];
        if (field->shape != FIELD_SYSTEM_CALL && field->shape != FIELD_ERROR)
            buffer_format(&fields, "%s, ", field->name);
    }
    return error_hint(error_new("the kernel does not accept the filter '%s'", event->filter),
                      "Compare a field with a constant, by == != < <= > >= & or ~, and join with "
                      "&& and ||. The fields are %scomm and common_pid.",
                      buffer_string(&fields));
}

static struct sonde_error *open_on(struct subscription *subscription, const struct target *target,
                                   const struct target_task *task, int cpu, struct rings *rings,
                                   bool *is_mistake)
{
    int fd = open_one(subscription, target, task, cpu), cause = errno;
    VECTOR_PUSH(&subscription->descriptors, fd);
    if (fd < 0)
        return cause == ESRCH ? NULL : explain(subscription, task, cause);
    struct sonde_error *error = apply_filter(subscription->event, fd);
    *is_mistake = error != NULL;
    if (error || subscription->delivery == DELIVERY_COUNT)
        return error_prefix(error, "%s", name_of(subscription));
    enum ring_kind kind = subscription->delivery == DELIVERY_RECORDS ? RING_EVENTS : RING_SIDE_BAND;
    return rings_connect(rings, kind, cpu, fd, &subscription->channel);
}

static struct sonde_error *open_everywhere(struct subscription *subscription,
                                           const struct target *target, struct rings *rings,
                                           bool *is_mistake)
{
    SCOPED_FREE struct cpu_list able = {0};
    const char *cpus = subscription->event ? subscription->event->cpus : NULL;
    bool limited = cpus && cpu_list_parse(cpus, &able);
    /* An event that follows a task's children can write only to a ring of one CPU. */
    bool by_cpu = target->system_wide || subscription->delivery != DELIVERY_COUNT;
    VECTOR_EACH (task, &target->tasks) {
        for (size_t i = 0; i < (by_cpu ? target->cpus.count : 1); i++) {
            int cpu = by_cpu ? target->cpus.items[i] : ANY_CPU;
            if (by_cpu && limited && !cpu_list_has(&able, cpu))
                VECTOR_PUSH(&subscription->descriptors, -1);
            else
                TRY(open_on(subscription, target, task, cpu, rings, is_mistake));
        }
    }
    VECTOR_EACH (fd, &subscription->descriptors) {
        if (*fd >= 0)
            return NULL;
    }
    return limited ? error_hint(error_new("its PMU is on none of these CPUs"), "Add -C %s.", cpus)
                   : error_new("the target has ended");
}

static struct sonde_error *open_for_all_tasks(struct subscription *subscription,
                                              struct rings *rings, bool *is_mistake)
{
    struct target_task any = {-1, -1, FOLLOW_NOTHING};
    struct target all = {.tasks = {.items = &any, .count = 1}, .cgroup = -1, .system_wide = true};
    SCOPED_FREE struct cpu_list online = {0};
    TRY(cpu_list_online(&online));
    all.cpus = online;
    return open_everywhere(subscription, &all, rings, is_mistake);
}

struct sonde_error *subscription_open(struct subscription *subscription,
                                      const struct target *target, struct rings *rings,
                                      bool *is_mistake)
{
    *is_mistake = false;
    struct sonde_error *error = subscription->channel.samples == SAMPLES_OF_FREES
                                    ? open_for_all_tasks(subscription, rings, is_mistake)
                                    : open_everywhere(subscription, target, rings, is_mistake);
    if (error)
        subscription_close(subscription);
    return error;
}

void subscription_close(struct subscription *subscription)
{
    VECTOR_EACH (fd, &subscription->descriptors)
        cleanup_fd(fd);
    VECTOR_FREE(&subscription->descriptors);
}

void subscription_enable(const struct subscription *subscription, bool enable)
{
    for (size_t i = 0; i < subscription->descriptors.count; i++) {
        int fd = subscription->descriptors.items[i];
        if (fd >= 0 && leader_at(subscription, i) < 0)
            ioctl(fd, enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    }
}

static bool read_one(const struct channel *channel, int fd, struct reading *out)
{
    if (!channel_reads_group(channel))
        return read(fd, out, sizeof *out) > 0;
    uint8_t counts[LARGEST_GROUP_READING];
    ssize_t size = read(fd, counts, sizeof counts);
    uint64_t format = channel->attr.read_format;
    struct cursor members = record_group_members(format, cursor_over(counts, (size_t)MAX(size, 0)));
    out->lost = record_next_member(format, &members).lost;
    return size > 0;
}

struct reading subscription_read(struct subscription *subscription)
{
    struct reading sum = {0}, before = subscription->reported;
    VECTOR_EACH (fd, &subscription->descriptors) {
        struct reading one = {0};
        if (*fd < 0)
            continue;
        /* A pinned event that lost its counter reads as the end of a file. */
        if (!read_one(&subscription->channel, *fd, &one))
            return (struct reading){0};
        sum.count += one.count;
        sum.enabled_ns += one.enabled_ns;
        sum.running_ns += one.running_ns;
        sum.lost += one.lost;
    }
    subscription->reported = sum;
    return (struct reading){sum.count - before.count, sum.enabled_ns - before.enabled_ns,
                            sum.running_ns - before.running_ns, sum.lost - before.lost};
}
