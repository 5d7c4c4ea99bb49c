#include "source/kernel/collect/plan.h"

#include "source/kernel/decode/decoder.h"
#include "source/kernel/features/features.h"
#include "source/kernel/heap/tracepoints.h"
#include "source/kernel/probes/hits.h"
#include "target/selection.h"

#include <inttypes.h>

/* Prime to a second, so that it does not beat with the program's own timers. */
#define DEFAULT_FREQUENCY 997
/* A record has 16 bits for its size, and the kernel shortens the copy to fit. */
#define LARGEST_STACK_COPY 65528U
/* Events that come in bursts get less, since each takes all its room in the ring. */
#define BURST_STACK_COPY (32U << 10)
/* Enough to find the hook that called the runtime. */
#define STACK_COPY_FOR_HOOKS 2048
#define FEWEST_SAMPLES_A_RING 8
#define RING_SIZE ((size_t)4 << 20)
#define RING_SIZE_WITH_STACKS ((size_t)16 << 20)
#define ALL_RINGS_SIZE ((size_t)256 << 20)

#define PARTS_OF_EVERY_RECORD \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)

/* What was found out once, for all events. */
struct planner {
    struct event_plan *plan;
    const struct sonde_run_options *options;
    struct catalog *catalog;
    bool kernel_level;
    bool loss_counts;
    struct subscription *leader;
};

static bool can_sample_cycles(void)
{
    struct perf_event_attr attr = idle_event();
    attr.type = PERF_TYPE_HARDWARE;
    attr.config = PERF_COUNT_HW_CPU_CYCLES;
    attr.freq = 1;
    attr.sample_freq = 1;
    return event_can_be_opened(attr);
}

struct sonde_error *event_plan_add_default_events(struct event_plan *plan)
{
    if (!plan->setup->options.counts_suffice) {
        plan->stacks = true;
        return event_list_parse(&plan->events, can_sample_cycles() ? "cycles" : "cpu-clock", NULL);
    }
    const char *clock = run_is_system_wide(plan->setup) ? "cpu-clock" : "task-clock";
    TRY(event_list_parse(&plan->events, clock, NULL));
    TRY(event_list_parse(&plan->events,
                         "context-switches,cpu-migrations,page-faults,cycles,instructions,"
                         "branches,branch-misses",
                         NULL));
    if (!plan->setup->options.cache_counters)
        return NULL;
    return event_list_parse(
        &plan->events, "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses", NULL);
}

static bool is_fault(const struct kernel_event *event)
{
    return event_is_software(event, PERF_COUNT_SW_PAGE_FAULTS) ||
           event_is_software(event, PERF_COUNT_SW_PAGE_FAULTS_MIN) ||
           event_is_software(event, PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

static bool has_address(const struct kernel_event *event)
{
    return is_fault(event) || event->attr.type == PERF_TYPE_BREAKPOINT;
}

static enum switch_use stand_in_for(const struct kernel_event *event)
{
    if (event_is_software(event, PERF_COUNT_SW_CONTEXT_SWITCHES))
        return SWITCHES_AS_DEPARTURES;
    return event_is_software(event, PERF_COUNT_SW_CPU_MIGRATIONS) ? SWITCHES_AS_MIGRATIONS
                                                                  : SWITCHES_UNUSED;
}

/* Without the kernel's part, such an event would read as zero. */
static bool happens_only_in_kernel(const struct kernel_event *event)
{
    if (event->attr.type == PERF_TYPE_TRACEPOINT)
        return !tracepoint_is_system_call(event->format) && !event->in_user_code;
    return event_is_software(event, PERF_COUNT_SW_CGROUP_SWITCHES);
}

static uint32_t add_point(struct catalog *catalog, const struct kernel_event *event,
                          const struct channel *channel)
{
    if (event->probe)
        return event->probe->point;
    if (event->heap)
        return event->heap->point;
    uint32_t type;
    if (event->attr.type == PERF_TYPE_TRACEPOINT && channel->samples != SAMPLES_OF_COUNTER)
        type = tracepoint_add_type(catalog, event->name, event->format);
    else if (event->attr.context_switch)
        type = switches_add_type(catalog, event->name);
    else
        type = counter_add_type(catalog, event->name, event->unit, &channel->attr);
    return catalog_add_point(catalog, &(struct point){.type = type});
}

static struct subscription *subscribe(struct planner *planner, struct kernel_event *event,
                                      struct perf_event_attr attr, enum delivery delivery)
{
    attr.disabled = 1;
    attr.enable_on_exec = planner->plan->setup->command_is_target;
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    if (delivery == DELIVERY_COUNT) {
        attr.sample_period = attr.freq = 0;
    } else {
        attr.read_format |= planner->loss_counts ? PERF_FORMAT_LOST : 0;
        attr.sample_type = PARTS_OF_EVERY_RECORD;
        attr.sample_id_all = attr.use_clockid = 1;
        attr.clockid = idle_event().clockid;
    }
    struct subscription *subscription = NEW(struct subscription);
    *subscription =
        (struct subscription){.channel.attr = attr, .delivery = delivery, .event = event};
    VECTOR_PUSH(&planner->plan->subscriptions, subscription);
    return subscription;
}

static void ask_for_pc(struct perf_event_attr *attr)
{
    attr->sample_type |= PERF_SAMPLE_REGS_USER;
    attr->sample_regs_user |= arch_sampled_pc_mask();
}

static void ask_for_kernel_chain(struct perf_event_attr *attr)
{
    attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    attr->exclude_callchain_user = 1;
    attr->sample_max_stack =
        (uint16_t)MIN(setting_number("/proc/sys/kernel/perf_event_max_stack", 0), UINT16_MAX);
}

static void ask_for_stack(struct planner *planner, struct channel *channel)
{
    struct perf_event_attr *attr = &channel->attr;
    channel->gives_stacks = true;
    attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr->sample_regs_user = arch_sampled_registers_mask();
    attr->sample_stack_user =
        attr->freq || attr->sample_period > 1 ? LARGEST_STACK_COPY : BURST_STACK_COPY;
    if (planner->options->stack_bytes)
        attr->sample_stack_user =
            (uint32_t)align_up(MIN(planner->options->stack_bytes, LARGEST_STACK_COPY), 8);
    if (!attr->exclude_kernel)
        ask_for_kernel_chain(attr);
    planner->plan->needs_mappings = true;
}

static uint64_t allowed_frequency(struct planner *planner, uint64_t wanted)
{
    uint64_t most = (uint64_t)setting_number("/proc/sys/kernel/perf_event_max_sample_rate", 1000);
    if (wanted > most && wanted != SONDE_HIGHEST_FREQUENCY)
        catalog_warn(planner->catalog,
                     "sampling at %" PRIu64 " Hz, not %" PRIu64
                     ": kernel.perf_event_max_sample_rate allows no more",
                     most, wanted);
    return MIN(wanted, most);
}

static void choose_rate(struct planner *planner, const struct kernel_event *event,
                        struct perf_event_attr *attr)
{
    const struct sonde_run_options *options = planner->options;
    bool each_matters = attr->type == PERF_TYPE_BREAKPOINT ||
                        (attr->type == PERF_TYPE_SOFTWARE && !attr_is_clock(&event->attr));
    if (!attr->sample_period) {
        attr->freq = !options->period && (options->frequency || !each_matters);
        uint64_t frequency = options->frequency ? options->frequency : DEFAULT_FREQUENCY;
        attr->sample_period = attr->freq ? frequency : MAX(options->period, 1);
    }
    /* Asked for the period of a software event that has a fixed one, the kernel ignores that. */
    if (attr->freq) {
        attr->sample_freq = allowed_frequency(planner, attr->sample_freq);
        attr->sample_type |= PERF_SAMPLE_PERIOD;
    }
}

static struct subscription *subscribe_to_switches(struct planner *planner,
                                                  struct kernel_event *event, enum switch_use use)
{
    struct perf_event_attr attr = idle_event();
    attr.context_switch = 1;
    struct subscription *subscription = subscribe(planner, event, attr, DELIVERY_RECORDS);
    struct channel *channel = &subscription->channel;
    channel->switches = use;
    channel->tallies = planner->options->counts_suffice && use != SWITCHES_AS_THEY_ARE;
    channel->switches_a_sample = planner->options->period;
    if (!planner->plan->stacks)
        return subscription;
    if (!planner->kernel_level && use == SWITCHES_AS_THEY_ARE) {
        planner->plan->lacks_wait_stacks = true;
        return subscription;
    }
    if (!planner->kernel_level) {
        catalog_warn(planner->catalog,
                     "%s has no stacks: they need root, CAP_PERFMON or "
                     "kernel.perf_event_paranoid=1",
                     event->name);
        return subscription;
    }
    attr = (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof attr,
                                    .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
                                    .sample_period = 1};
    channel = &subscribe(planner, NULL, attr, DELIVERY_RECORDS)->channel;
    channel->samples = SAMPLES_FOR_SWITCHES;
    ask_for_stack(planner, channel);
    return subscription;
}

static enum cause cause_of(const struct kernel_event *event)
{
    const char *system = event->format ? event->format->system : NULL;
    if (is_fault(event) || (system && strcmp(system, "exceptions") == 0))
        return CAUSE_FAULT;
    /* The scheduler's events pair up, so none may be left out. */
    return system && strcmp(system, "sched") != 0 ? CAUSE_RUNNING_CODE : CAUSE_ANYTHING;
}

static void ask_for_samples(struct planner *planner, struct subscription *subscription)
{
    const struct kernel_event *event = subscription->event;
    struct channel *channel = &subscription->channel;
    struct perf_event_attr *attr = &channel->attr;
    channel->samples = event->format ? SAMPLES_OF_TRACEPOINT : SAMPLES_OF_COUNTER;
    channel->format = event->format;
    channel->probe = event->probe;
    channel->ignored_pid = event->in_user_code ? getpid() : 0;
    if (event->format) {
        attr->freq = 0;
        attr->sample_period = 1;
        attr->sample_type |= PERF_SAMPLE_RAW | PERF_SAMPLE_PERIOD;
        /* For whether the thread is a 32-bit one, whose calls have other numbers. */
        if (strcmp(event->format->system, "raw_syscalls") == 0)
            ask_for_pc(attr);
    } else if (channel->tallies) {
        attr->freq = 0;
        attr->sample_period = 1;
    } else {
        attr->sample_type |= PERF_SAMPLE_IP | (has_address(event) ? PERF_SAMPLE_ADDR : 0);
        choose_rate(planner, event, attr);
        planner->plan->needs_mappings = true;
    }
    if (planner->plan->beside_probes) {
        ask_for_pc(attr);
        if (channel->cause == CAUSE_ANYTHING && !event->format) {
            attr->sample_type |= PERF_SAMPLE_STACK_USER;
            attr->sample_stack_user = STACK_COPY_FOR_HOOKS;
        }
    }
    if (planner->plan->stacks && !channel->tallies && !(event->probe && event->probe->is_silent))
        ask_for_stack(planner, channel);
}

static void leave_kernel_out(struct subscription *subscription)
{
    const struct kernel_event *event = subscription->event;
    subscription->channel.attr.exclude_kernel = subscription->channel.attr.exclude_hv = 1;
    subscription->misses_kernel = !event->format && !(attr_is_clock(&event->attr) &&
                                                      subscription->delivery == DELIVERY_COUNT);
}

static struct subscription *subscribe_to_event(struct planner *planner, struct kernel_event *event)
{
    const struct kernel_site *probe = event->probe;
    bool counts = planner->options->counts_suffice && !(probe && probe->is_call);
    enum cause cause = cause_of(event);
    bool sifted = (planner->plan->beside_probes && cause != CAUSE_ANYTHING) ||
                  (probe && probe->needs_records);
    struct subscription *subscription = subscribe(
        planner, event, event->attr, counts && !sifted ? DELIVERY_COUNT : DELIVERY_RECORDS);
    subscription->channel.cause = cause;
    subscription->channel.tallies = counts && sifted;
    if (event->most_precise)
        subscription->channel.attr.precise_ip = 3;
    if (!planner->kernel_level && !event->levels_given)
        leave_kernel_out(subscription);
    if (subscription->delivery == DELIVERY_RECORDS)
        ask_for_samples(planner, subscription);
    return subscription;
}

static void subscribe_to_heap(struct planner *planner, struct kernel_event *event)
{
    const struct heap_tracepoint *tracepoint = event->heap;
    struct subscription *subscription = subscribe(planner, event, event->attr, DELIVERY_RECORDS);
    struct channel *channel = &subscription->channel;
    struct perf_event_attr *attr = &channel->attr;
    channel->heap = tracepoint;
    channel->format = event->format;
    channel->point = tracepoint->point;
    planner->plan->needs_mappings |= planner->options->vmlinux != NULL;
    if (!tracepoint->frees) {
        channel->cause = cause_of(event);
        ask_for_samples(planner, subscription);
        channel->samples = SAMPLES_OF_ALLOCATIONS;
        ask_for_kernel_chain(attr);
        return;
    }
    channel->samples = SAMPLES_OF_FREES;
    attr->sample_period = 1;
    attr->sample_type |= PERF_SAMPLE_RAW | PERF_SAMPLE_PERIOD;
    /* No exec enables an event of a CPU. */
    attr->disabled = !attr->enable_on_exec;
    attr->enable_on_exec = 0;
    if (planner->plan->stacks)
        ask_for_kernel_chain(attr);
}

static bool can_sample_inherited_groups(void)
{
    struct perf_event_attr attr = idle_event();
    attr.inherit = attr.sample_period = 1;
    attr.sample_type = PARTS_OF_EVERY_RECORD | PERF_SAMPLE_READ;
    return event_can_be_opened(attr);
}

/* For :S. Whether the leader's samples will have the counts of the other members. */
static bool ask_for_group(struct planner *planner, struct subscription *leader)
{
    struct channel *channel = &leader->channel;
    if (!leader->event->samples_group || !channel->samples || channel->tallies)
        return false;
    bool inherits = planner->plan->setup->command_is_target || planner->options->pids;
    if (inherits && !can_sample_inherited_groups()) {
        catalog_warn(planner->catalog, "each event of the group is sampled by itself: before Linux "
                                       "6.12, the modifier S needs -t, -a, -C or -G");
        return false;
    }
    channel->attr.inherit = inherits;
    channel->attr.sample_type |= PERF_SAMPLE_READ | PERF_SAMPLE_IP;
    channel->attr.read_format |= PERF_FORMAT_GROUP | PERF_FORMAT_ID;
    planner->plan->needs_mappings = true;
    return true;
}

static struct subscription *subscribe_as_member(struct planner *planner, struct kernel_event *event)
{
    struct subscription *subscription = subscribe(planner, event, event->attr, DELIVERY_RECORDS);
    subscription->channel.attr.sample_period = subscription->channel.attr.freq = 0;
    subscription->channel.samples = SAMPLES_OF_COUNTER;
    if (!planner->kernel_level && !event->levels_given)
        leave_kernel_out(subscription);
    return subscription;
}

static void refuse_what_cannot_work(struct planner *planner, struct kernel_event *event)
{
    struct event_list *events = &planner->plan->events;
    struct sonde_error *why = NULL;
    if (event->needs_cpus && !run_is_system_wide(planner->plan->setup))
        why = error_hint(error_new("its PMU is outside the cores, and cannot follow a process"),
                         "Add -a.");
    else if (event->is_wall_clock && !planner->options->counts_suffice)
        why = error_hint(error_new("it has no samples"), "A plain `sonde stat` counts it.");
    else if (!planner->kernel_level && !event->levels_given && happens_only_in_kernel(event))
        why = event->heap || (event->format && !planner->options->counts_suffice)
                  ? too_paranoid(READING_FIELDS, -1)
                  : feature_check(FEATURE_KERNEL_LEVEL);
    if (why)
        event_refuse(events, event, why);
}

static void plan_event(struct planner *planner, struct kernel_event *event)
{
    if (!event->follows_leader)
        planner->leader = NULL;
    if (!event->refusal)
        refuse_what_cannot_work(planner, event);
    if (event->refusal) {
        catalog_skip(planner->catalog, add_point(planner->catalog, event, &(struct channel){0}),
                     event->refusal);
        return;
    }

    if (event->heap)
        return subscribe_to_heap(planner, event);
    if (event->is_witness) {
        struct subscription *probe = *VECTOR_LAST(&planner->plan->subscriptions);
        struct subscription *witness = subscribe(planner, event, event->attr, DELIVERY_COUNT);
        witness->witnessed = probe;
        witness->channel.point = probe->channel.point;
        return;
    }

    enum switch_use switches = event->attr.context_switch ? SWITCHES_AS_THEY_ARE : SWITCHES_UNUSED;
    if (!switches && !planner->kernel_level && !event->levels_given)
        switches = stand_in_for(event);
    bool is_member = !switches && planner->leader && ask_for_group(planner, planner->leader);
    struct subscription *subscription = switches ? subscribe_to_switches(planner, event, switches)
                                        : is_member ? subscribe_as_member(planner, event)
                                                    : subscribe_to_event(planner, event);
    struct channel *channel = &subscription->channel;
    channel->point = channel->switch_point = add_point(planner->catalog, event, channel);

    if (planner->leader && planner->leader->delivery == subscription->delivery)
        subscription->leader = planner->leader;
    else if (!planner->leader)
        planner->leader = subscription;
}

static void subscribe_to_side_band(struct planner *planner)
{
    struct perf_event_attr attr = idle_event();
    attr.comm = attr.comm_exec = attr.task = 1;
    attr.mmap = attr.mmap2 = planner->plan->needs_mappings;
    planner->plan->side_band = subscribe(planner, NULL, attr, DELIVERY_SIDE_BAND);
}

void event_plan_subscribe(struct event_plan *plan)
{
    struct planner planner = {
        .plan = plan,
        .options = &plan->setup->options,
        .catalog = plan->setup->catalog,
        .kernel_level = feature_works(FEATURE_KERNEL_LEVEL),
        .loss_counts = feature_works(FEATURE_LOSS_COUNTS),
    };
    VECTOR_EACH (event, &plan->events)
        plan_event(&planner, event);
    bool has_records = plan->has_graph;
    VECTOR_EACH (each, &plan->subscriptions)
        has_records |= (*each)->delivery == DELIVERY_RECORDS;
    if (has_records)
        subscribe_to_side_band(&planner);
}

size_t event_plan_ring_size(const struct event_plan *plan, size_t cpu_count)
{
    size_t size =
        plan->stacks || plan->setup->selection->kernel_heap ? RING_SIZE_WITH_STACKS : RING_SIZE;
    while (size * cpu_count > ALL_RINGS_SIZE)
        size /= 2;
    return size;
}

void event_plan_fit_rings(struct event_plan *plan, size_t ring_size)
{
    uint32_t most = (uint32_t)(ring_size / FEWEST_SAMPLES_A_RING);
    VECTOR_EACH (each, &plan->subscriptions) {
        struct perf_event_attr *attr = &(*each)->channel.attr;
        if (attr->sample_stack_user <= most)
            continue;
        attr->sample_stack_user = most;
        catalog_warn(plan->setup->catalog,
                     "stacks are cut at %" PRIu32 " KiB, as little memory may be locked. %s",
                     most >> 10, MORE_LOCKED_MEMORY);
    }
}

void event_plan_free(struct event_plan *plan)
{
    /* Members before their leader, or the kernel would make each a group of its own. */
    for (size_t i = plan->subscriptions.count; i-- > 0;) {
        subscription_close(plan->subscriptions.items[i]);
        free(plan->subscriptions.items[i]);
    }
    VECTOR_FREE(&plan->subscriptions);
    event_list_free(&plan->events);
}
